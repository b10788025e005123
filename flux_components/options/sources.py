"""Where Flux fetches manifests from."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from typing import Any, Literal, get_args

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, keys, scalars
from flux_components.options.credentials import (
    AccessKeyAuth,
    BasicAuth,
    BearerAuth,
    DockerConfigAuth,
    GitHubAppAuth,
    OidcIdentity,
    Proxy,
    SshAuth,
    Sts,
    Tls,
    WorkloadIdentity,
)
from flux_components.options.existing import Existing
from flux_components.options.inputs import Parser, Value, checked, is_late, lift, plain, value_type
from flux_components.options.scalars import Duration, instance_of
from flux_components.options.usable import ssh

Verification = pulumi.Input[str] | Sequence[pulumi.Input[str]] | OidcIdentity | Sequence[OidcIdentity] | Existing | None


def git_name(prefix: str) -> Parser[str]:
    def parse(argument: str, value: Any) -> str:
        name = scalars.text(argument, value).removeprefix(prefix)
        is_visible = name and name.isprintable()
        if not is_visible or re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$", name):
            raise OptionError(argument, f'"{name}" is not a name that Git accepts. Check its spelling.')
        return name

    return parse


def _ignore_rules(argument: str, value: Any) -> str:
    return scalars.lines(
        argument, "\n".join(scalars.verbatim(argument, rule) for rule in scalars.items(argument, value))
    )


def fetch_timeout(argument: str, value: Any) -> str:
    """A source's CRD takes no hours."""
    timeout = scalars.duration(argument, value)
    return scalars.duration(argument, scalars.seconds(timeout)) if "h" in timeout else timeout


def _git_signer(argument: str, value: Any) -> str:
    text = scalars.lines(argument, value)
    if re.match(r"(ssh|ecdsa|sk)-\S+ ", text) and "PRIVATE KEY" not in text:
        return text
    if "BEGIN PGP PUBLIC KEY" not in text:
        raise OptionError(argument, "is no public key. Pass what `gpg --armor --export` prints, or an SSH key's .pub.")
    return keys.public_key(argument, text)


def _trusted_root(argument: str, value: Any) -> str:
    text = scalars.text(argument, value)
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(json.loads(text), dict):
            return text
    raise OptionError(argument, "is not JSON. Pass the contents of trusted_root.json, not its path.")


@value_type
class Include(Value):
    """A folder of another GitRepository, copied into a Git source.

    Args:
        repository: The name of that GitRepository, in the same namespace.
        from_path: The folder to copy. All of it by default.
        to_path: Where it appears. By default under the repository's name.
    """

    repository: pulumi.Input[str]
    _: KW_ONLY
    from_path: pulumi.Input[str] | None = None
    to_path: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.repository, Mapping):
            self._set("repository", self.repository.get("name"))
        self._required("repository", scalars.object_name)
        self._optional("from_path", scalars.source_path)
        self._optional("to_path", scalars.source_path)


class _Source(Value):
    tls: Tls | Existing | None

    def _clean_shared_fields(self) -> None:
        self._plain("tls", instance_of(Tls, Existing))
        if isinstance(self.tls, Tls) and self.tls.is_empty:
            self._set("tls", None)
        self._plain("proxy", instance_of(Proxy, Existing))
        self._plain("ignore", lambda argument, value: _ignore_rules(argument, value) if value else None)
        self._plain("timeout", fetch_timeout)
        self._plain("suspend", scalars.flag, False)

    def _refuse_without(self, needed: str, *fields: str) -> None:
        for name in self._given(*fields) if not self._given(needed) else ():
            raise OptionError(self._argument(name), f"has no effect without {needed}. Pass that too, or drop it.")

    def _given(self, *fields: str) -> list[str]:
        return [name for name in fields if getattr(self, name) is not None]

    def _at_most_one(self, given: list[str]) -> None:
        if len(given) > 1:
            raise OptionError(self._argument(given[0]), f"cannot be used with {given[1]}. Keep one of them.")

    def _refuse_provider_unless_existing(self, auth: object) -> None:
        if self._given("provider") and not isinstance(auth, Existing):
            raise OptionError(
                self._argument("provider"),
                "only says how to read an Existing Secret in auth. For a cloud identity, pass WorkloadIdentity.",
            )


@value_type
class GitSource(_Source):
    """A Git repository. With no ref, Flux follows the branch `main`.

    Args:
        url: `ssh://git@host/org/repo.git`, `git@host:org/repo.git` or `https://host/org/repo.git`.
        branch: A branch to follow.
        tag: A tag.
        semver: A range such as `>=1.0.0 <2.0.0`. The highest tag in it is followed.
        commit: A full commit hash. With `branch` too, only that branch is cloned.
        ref: Any other full ref, such as `refs/pull/42/head`.
        auth: The credential. An `Existing` Secret holds the keys that Flux documents for it.
        tls: A private CA or client certificate. Flux reads these from the Secret of `auth`, so an `Existing` Secret
            there must hold them itself.
        proxy: A proxy.
        provider: `"github"` when the `Existing` Secret in `auth` holds a GitHub App.
        recurse_submodules: Fetch submodules too.
        sparse_checkout: Fetch only these folders.
        ignore: Rules in the form of `.gitignore`, which replace Flux's default ones.
        include: Other GitRepositories of the namespace whose files are copied in.
        verify: Accept only what one of these public keys signed: armoured OpenPGP keys or, from Flux 2.9, SSH keys. An
            `Existing` Secret holds them as `*.asc` or `*.sshpub`.
        verify_mode: What must be signed: the `"commit"`, by default, the `"tag"`, or `"both"`.
        timeout: The longest that one fetch may take. One minute by default.
        suspend: Fetch nothing new. The last revision stays in effect.
    """

    url: pulumi.Input[str]
    _: KW_ONLY
    branch: pulumi.Input[str] | None = None
    tag: pulumi.Input[str] | None = None
    semver: pulumi.Input[str] | None = None
    commit: pulumi.Input[str] | None = None
    ref: pulumi.Input[str] | None = None
    auth: SshAuth | BasicAuth | BearerAuth | GitHubAppAuth | WorkloadIdentity | Existing | None = None
    tls: Tls | Existing | None = None
    proxy: Proxy | Existing | None = None
    provider: Literal["github"] | None = None
    recurse_submodules: bool = False
    sparse_checkout: Sequence[str] = ()
    ignore: str | Sequence[str] | None = None
    include: Sequence[Include | Mapping[str, Any]] = ()
    verify: pulumi.Input[str] | Sequence[pulumi.Input[str]] | Existing | None = field(default=None, repr=False)
    verify_mode: Literal["commit", "tag", "both"] | None = None
    timeout: Duration | None = None
    suspend: bool = False

    def __post_init__(self) -> None:
        self._required("url", addresses.git_url)
        self._clean_ref()
        self._clean_shared_fields()
        self._plain("auth", instance_of(SshAuth, BasicAuth, BearerAuth, GitHubAppAuth, WorkloadIdentity, Existing))
        self._plain("provider", scalars.one_of("github"))
        self._plain("recurse_submodules", scalars.flag, False)
        self._plain("sparse_checkout", self._folders, ())
        self._refuse_provider_unless_existing(self.auth)
        self._plain("include", scalars.each(scalars.record(Include)), ())
        self._clean_verification()
        self._check_auth()
        pinned = self.auth.known_hosts if isinstance(self.auth, SshAuth) else None
        # Late host keys may be secret, which must not make the URL so. They are checked with the Secret.
        self._set("url", lift(self._check_transport, self.url, None if is_late(pinned) else pinned))

    def _clean_ref(self) -> None:
        self._optional("branch", git_name("refs/heads/"))
        self._optional("tag", git_name("refs/tags/"))
        self._optional("semver", scalars.text)
        self._optional("commit", scalars.matching(r"[0-9a-f]{40}|[0-9a-f]{64}", "the full hash, from `git rev-parse`"))
        self._optional(
            "ref", scalars.matching(r"refs/\S+", 'a full ref, such as "refs/pull/42/head", or use branch= or tag=')
        )
        given = self._given("branch", "tag", "semver", "commit", "ref")
        if not given:
            self._set("branch", "main")
        elif given != ["branch", "commit"]:
            self._at_most_one(given)

    def _clean_verification(self) -> None:
        self._plain("verify_mode", scalars.one_of("commit", "tag", "both"))
        self._refuse_without("verify", "verify_mode")
        if self.verify_mode in ("tag", "both") and not self._given("tag", "semver", "ref"):
            raise OptionError(self._argument("verify_mode"), "needs a tag to verify. Pass tag, semver or ref.")
        if self.verify is not None and not isinstance(self.verify, Existing):
            argument = self._argument("verify")
            signers = (self.verify,) if is_late(self.verify) else scalars.items(argument, self.verify)
            if not signers:
                raise OptionError(argument, "is empty. Pass at least one public key, or leave it out.")
            self._set("verify", tuple(checked(argument, key, _git_signer) for key in signers))

    @staticmethod
    def _folders(argument: str, value: Any) -> tuple[str, ...]:
        return tuple(scalars.source_path(argument, path)[2:] or "." for path in scalars.items(argument, value))

    def _check_auth(self) -> None:
        if isinstance(self.auth, WorkloadIdentity) and self.auth.provider == "gcp":
            raise OptionError(self._argument("auth"), 'Flux has no "gcp" identity for Git. Use SshAuth or BasicAuth.')
        in_secret = self.auth is not None and not isinstance(self.auth, WorkloadIdentity)
        if in_secret and self.tls is not None and Existing in (type(self.auth), type(self.tls)):
            raise OptionError(
                self._argument("tls"),
                "Flux reads a Git source's credential and certificates from one Secret. Put ca.crt, tls.crt and "
                "tls.key in the Existing Secret and pass it as auth alone, or use Existing for neither.",
            )

    def _check_transport(self, url: str, known_hosts: Any) -> str:
        if not addresses.is_ssh(url):
            if isinstance(self.auth, SshAuth):
                raise OptionError(self._argument("auth"), "SshAuth needs an ssh:// URL. For HTTPS use BasicAuth.")
        elif not isinstance(self.auth, SshAuth | Existing):
            raise OptionError(self._argument("auth"), "an SSH URL needs SshAuth(...) or an Existing Secret.")
        elif self.tls is not None:
            raise OptionError(self._argument("tls"), "has no effect on an SSH URL. Remove it, or use https://.")
        elif known_hosts is not None:
            ssh.known_hosts(known_hosts, url)
        return url


@value_type
class OciSource(_Source):
    """An artifact in an OCI registry. With no ref, Flux follows the tag `latest`.

    Args:
        url: `oci://host/repository`, without a tag.
        tag: A tag to follow.
        semver: A range. The highest tag in it is followed.
        semver_filter: A regular expression that tags must match before `semver` is applied.
        digest: A digest, as `sha256:...`.
        auth: The credential. An `Existing` Secret is of type `kubernetes.io/dockerconfigjson`.
        verify: Accept only what cosign signed: with one of these PEM public keys, with one of the `*.pub` keys of an
            `Existing` Secret, or without a key by one of these identities.
        insecure: Use plain HTTP.
        tls: A private CA or client certificate.
        proxy: A proxy.
        ignore: Rules in the form of `.gitignore`, which replace Flux's default ones.
        verify_provider: `"notation"` when the `Existing` Secret in `verify` holds Notation's `trustpolicy.json` and
            certificates.
        trusted_root: The `trusted_root.json` of a Sigstore of your own, for `verify`. From Flux 2.9.
        service_account: Instead of `auth`: a ServiceAccount of the namespace whose image pull Secrets are used.
        layer_media_type: Take the first layer of this type, and not the first of all.
        layer_operation: `"copy"` stores the layer as it is, without unpacking it first.
        timeout: The longest that one fetch may take. One minute by default.
        suspend: Fetch nothing new. The last revision stays in effect.
    """

    url: pulumi.Input[str]
    _: KW_ONLY
    tag: pulumi.Input[str] | None = None
    semver: pulumi.Input[str] | None = None
    semver_filter: pulumi.Input[str] | None = None
    digest: pulumi.Input[str] | None = None
    auth: BasicAuth | BearerAuth | DockerConfigAuth | WorkloadIdentity | Existing | None = None
    verify: Verification = field(default=None, repr=False)
    insecure: bool = False
    tls: Tls | Existing | None = None
    proxy: Proxy | Existing | None = None
    ignore: str | Sequence[str] | None = None
    verify_provider: Literal["cosign", "notation"] | None = None
    trusted_root: pulumi.Input[str] | Existing | None = None
    service_account: pulumi.Input[str] | None = None
    layer_media_type: pulumi.Input[str] | None = None
    layer_operation: Literal["extract", "copy"] | None = None
    timeout: Duration | None = None
    suspend: bool = False

    def __post_init__(self) -> None:
        self._required("url", addresses.oci_url)
        self._optional(
            "tag", scalars.matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}", 'letters, digits, "_", "." and "-"')
        )
        self._optional("semver", scalars.text)
        self._optional("semver_filter", scalars.text)
        self._optional("digest", scalars.matching(r"sha256:[0-9a-f]{64}", '"sha256:" and 64 hexadecimal digits'))
        given = self._given("tag", "semver", "digest")
        self._at_most_one(given)
        if not given:
            self._set("tag", "latest")
        if self.semver_filter is not None and self.semver is None:
            raise OptionError(self._argument("semver_filter"), "has no effect without semver. Pass a range too.")
        self._clean_shared_fields()
        self._plain("auth", instance_of(BasicAuth, BearerAuth, DockerConfigAuth, WorkloadIdentity, Existing))
        self._plain("insecure", scalars.flag, False)
        if self.verify is not None and not isinstance(self.verify, Existing):
            self._set("verify", self._signers(self._argument("verify"), self.verify))
        self._clean_verifier()
        self._optional("service_account", scalars.object_name)
        self._at_most_one(self._given("service_account", "auth"))
        self._optional("layer_media_type", scalars.word)
        self._plain("layer_operation", scalars.one_of("extract", "copy"))
        if self.layer_operation == "copy" and self.ignore is not None:
            raise OptionError(self._argument("ignore"), 'has no effect with layer_operation="copy". Keep one of them.')

    def _clean_verifier(self) -> None:
        self._plain("verify_provider", scalars.one_of("cosign", "notation"))
        if not isinstance(self.trusted_root, Existing):
            self._optional("trusted_root", _trusted_root)
        self._refuse_without("verify", "verify_provider", "trusted_root")
        if self.verify_provider == "notation" and not isinstance(self.verify, Existing):
            raise OptionError(self._argument("verify"), "Notation's policy and certificates go in an Existing Secret.")
        if self.verify_provider == "notation" and self.trusted_root is not None:
            raise OptionError(self._argument("trusted_root"), "is for cosign, and has no effect on Notation. Drop it.")

    @staticmethod
    def _signers(argument: str, value: Any) -> tuple[Any, ...]:
        signers = (value,) if is_late(value) else scalars.items(argument, value)
        identities = [signer for signer in signers if isinstance(signer, OidcIdentity)]
        if not signers or 0 < len(identities) < len(signers):
            raise OptionError(argument, "pass public keys or OidcIdentity values: at least one, and not both kinds.")
        return signers if identities else tuple(checked(argument, key, keys.public_key) for key in signers)


@value_type
class BucketSource(_Source):
    """A bucket in S3-compatible, Azure or Google storage.

    Args:
        bucket: The bucket's name.
        endpoint: The storage server, such as `s3.amazonaws.com` or `https://acme.blob.core.windows.net`.
        region: The bucket's region.
        prefix: Fetch only objects whose key starts with this.
        auth: The credential.
        provider: Which cloud's keys the `Existing` Secret in `auth` holds, if not S3's.
        insecure: Use plain HTTP.
        tls: A private CA or client certificate.
        proxy: A proxy.
        ignore: Rules in the form of `.gitignore`, which replace Flux's default ones.
        sts: A token service that gives temporary credentials.
        timeout: The longest that one fetch may take. One minute by default.
        suspend: Fetch nothing new. The last revision stays in effect.
    """

    bucket: pulumi.Input[str]
    _: KW_ONLY
    endpoint: pulumi.Input[str]
    region: pulumi.Input[str] | None = None
    prefix: pulumi.Input[str] | None = None
    auth: AccessKeyAuth | WorkloadIdentity | Existing | None = None
    provider: Literal["aws", "azure", "gcp"] | None = None
    insecure: bool = False
    tls: Tls | Existing | None = None
    proxy: Proxy | Existing | None = None
    ignore: str | Sequence[str] | None = None
    sts: Sts | None = None
    timeout: Duration | None = None
    suspend: bool = False

    def __post_init__(self) -> None:
        self._required(
            "bucket", scalars.matching(r"[A-Za-z0-9][A-Za-z0-9._-]*", "the bucket's name alone, without s3://")
        )
        self._optional("region", scalars.word)
        self._optional("prefix", scalars.verbatim)
        self._clean_shared_fields()
        self._plain("auth", instance_of(AccessKeyAuth, WorkloadIdentity, Existing))
        self._plain("provider", scalars.one_of("aws", "azure", "gcp"))
        self._plain("insecure", scalars.flag, False)
        self._refuse_provider_unless_existing(self.auth)
        self._required("endpoint", self._endpoint)
        self._plain("sts", scalars.record(Sts))
        if self.sts:
            self._check_sts(self.sts)

    def _check_sts(self, sts: Sts) -> None:
        if self.cloud not in (None, "aws"):
            raise OptionError(self._argument("sts"), "is only for S3 and AWS. Remove it.")
        if self.auth is not None and not isinstance(self.auth, WorkloadIdentity):
            raise OptionError(self._argument("sts"), "has no effect with keys in auth. Keep one of them.")
        if self.cloud and (sts.auth or sts.tls):
            raise OptionError(self._argument("sts"), "AWS's token service takes neither auth nor tls. Remove them.")
        if not self.cloud and not sts.auth:
            raise OptionError(self._argument("sts"), 'needs an LDAP login in its auth, or WorkloadIdentity("aws").')

    @property
    def cloud(self) -> str | None:
        return self.auth.provider if isinstance(self.auth, WorkloadIdentity) else self.provider

    def _endpoint(self, argument: str, value: Any) -> str:
        endpoint = addresses.bucket_endpoint(argument, value)
        if endpoint.startswith("http://") and not self.insecure:
            raise OptionError(argument, "is plain HTTP. Add insecure=True, or use https://.")
        scheme, _, server = endpoint.rpartition("://")
        # Flux's Azure client wants a URL, and its S3 client refuses one.
        return f"{scheme or 'https'}://{server}" if self.cloud == "azure" else server


Source = GitSource | OciSource | BucketSource


@value_type
class SourceRef(Value):
    """A source object that exists apart from this sync, and that the sync neither changes nor deletes.

    Args:
        kind: `"GitRepository"`, `"OCIRepository"`, `"Bucket"` or, from Flux 2.7, `"ExternalArtifact"`. For a chart,
            also `"HelmRepository"`.
        name: Its name.
        namespace: Its namespace, if it is not the sync's.
    """

    kind: Literal["GitRepository", "OCIRepository", "Bucket", "ExternalArtifact", "HelmRepository"]
    name: pulumi.Input[str]
    _: KW_ONLY
    namespace: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        kinds = scalars.one_of_kinds("GitRepository", "OCIRepository", "Bucket", "ExternalArtifact", "HelmRepository")
        self._set("kind", kinds(self._argument("kind"), self.kind))
        self._required("name", scalars.object_name)
        self._optional("namespace", scalars.namespace_name)


def of_manifests(argument: str, source: SourceRef) -> SourceRef:
    """For a sync."""
    if source.kind == "HelmRepository":
        raise OptionError(argument, "a HelmRepository holds charts, and no manifests. Pass it to a FluxHelmRelease.")
    return source


def kind_of(source: Source) -> Literal["GitRepository", "OCIRepository", "Bucket"]:
    if isinstance(source, GitSource):
        return "GitRepository"
    return "OCIRepository" if isinstance(source, OciSource) else "Bucket"


class SourceMaker:
    """A component that fits wherever a source does: an `OciArtifact`."""

    @property
    def source(self) -> Source:
        raise NotImplementedError


def any_source(argument: str, value: Any) -> Source:
    if isinstance(value, SourceMaker):
        return value.source
    source: Source = instance_of(*get_args(Source))(argument, plain(argument, value))
    return source
