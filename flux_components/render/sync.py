"""The objects of a sync: a source, its Kustomization, and the Secrets and variables that they read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, assert_never

import pulumi

from flux_components.options import addresses
from flux_components.options.credentials import GitHubAppAuth, OidcIdentity, Sops, SshAuth, WorkloadIdentity
from flux_components.options.existing import Existing
from flux_components.options.inputs import Value, is_late, lift
from flux_components.options.kustomization import KubeconfigFrom
from flux_components.options.settings import DeliverySettings
from flux_components.options.sources import BucketSource, GitSource, Include, OciSource, Source, SourceRef, kind_of
from flux_components.options.usable import registries, ssh
from flux_components.render import secrets
from flux_components.render.fields import without_none
from flux_components.render.placeholders import Placeholders
from flux_components.render.release import Manifest
from flux_components.render.secrets import Data, KeySets, Need
from flux_components.render.text import to_yaml

SOURCE_API = "source.toolkit.fluxcd.io/v1"
KUSTOMIZE_API = "kustomize.toolkit.fluxcd.io/v1"
_VERIFY_MODES = {"commit": "HEAD", "tag": "Tag", "both": "TagAndHEAD"}


@dataclass
class SyncObjects:
    """`secrets` is keyed by each Secret's role, which also ends its name unless `secret_names` has one."""

    name: str
    namespace: str
    secret_names: Mapping[str, str] = field(default_factory=dict)
    is_published: bool = False
    source: Manifest = field(default_factory=dict)
    kustomization: Manifest = field(default_factory=dict)
    config_map: Manifest = field(default_factory=dict)
    secrets: dict[str, Manifest] = field(default_factory=dict)
    variable_sources: list[Manifest] = field(default_factory=list)
    others_variables: list[Manifest] = field(default_factory=list)
    """The entries of `variables_from`, over which those of `variable_sources` win."""
    needs: list[Need] = field(default_factory=list)
    shared: "SyncObjects | None" = None
    """The sync of this program whose source it reads."""
    is_held: bool = False
    """Whether the program suspends it, its source, or a sync that it is after."""

    @property
    def flux_objects(self) -> list[Manifest]:
        return [item for item in (self.source, self.kustomization) if item]

    def manifest(self, api_version: str, kind: str, suffix: str = "", **body: Any) -> Manifest:
        metadata = {"name": self.name + suffix, "namespace": self.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    def secret_ref(
        self, role: str, argument: str, value: object, data: Data, key_sets: pulumi.Input[KeySets]
    ) -> Manifest | None:
        """Note the Secret that a value calls for, ours or existing, and return the reference to it."""
        if isinstance(value, Existing):
            self.needs.append(need := Need.secret(argument, value, key_sets))
            return {"name": need.name}
        if all(item is None for item in data.values()):
            return None
        name = self.secret_names.get(role, f"{self.name}-{role}")
        self.secrets[role] = secrets.secret(name, self.namespace, data)
        return {"name": name}


def render_source(
    objects: SyncObjects, source: Source, interval: str, scanned_hosts: pulumi.Input[str] | None = None
) -> None:
    if isinstance(source, GitSource):
        spec = _git_spec(source, objects, scanned_hosts)
    elif isinstance(source, OciSource):
        spec = _oci_spec(source, objects)
    elif isinstance(source, BucketSource):
        spec = _bucket_spec(source, objects)
    else:
        assert_never(source)
    if isinstance(source.auth, WorkloadIdentity):
        spec |= {"provider": source.auth.provider, "serviceAccountName": source.auth.service_account}
    proxy = objects.secret_ref(
        "proxy", "source.proxy", source.proxy, secrets.secret_data(source.proxy), secrets.PROXY_KEYS
    )
    spec |= {"interval": interval, "ignore": source.ignore, "proxySecretRef": proxy}
    spec |= {"timeout": source.timeout, "suspend": source.suspend or None}
    objects.source = objects.manifest(SOURCE_API, kind_of(source), spec=without_none(spec))


def render_kustomization(
    objects: SyncObjects,
    settings: DeliverySettings,
    source: Manifest | SourceRef,
    *,
    depends_on: Sequence[Mapping[str, pulumi.Input[str]]],
    health_timeout: str,
) -> None:
    checks = settings.health_checks
    kustomization = {
        "sourceRef": _source_ref(source),
        "path": settings.path,
        "interval": settings.drift_interval,
        "retryInterval": settings.retry_interval,
        "prune": settings.prune,
        "force": settings.force or None,
        "suspend": settings.suspend or None,
        "deletionPolicy": "Delete" if settings.prune_on_destroy else "Orphan",
        "dependsOn": [dict(other) for other in depends_on] or None,
        "serviceAccountName": settings.service_account,
        "kubeConfig": _kubeconfig(settings.remote_kubeconfig, objects),
        "decryption": _decryption(settings.decryption, objects),
        "postBuild": _post_build(settings, objects),
        "ignore": [
            without_none({"paths": list(one.paths), "target": one.target or None}) for one in settings.ignore_drift
        ]
        or None,
        "wait": True if checks is True else None,
        "healthChecks": list(checks) if isinstance(checks, tuple) and checks else None,
        "healthCheckExprs": [*map(as_fields, settings.health_check_expressions)] or None,
        # A running health check holds up the next revision, so it must not outlast our own wait.
        "timeout": settings.timeout or (health_timeout if checks else None),
    }
    spec = without_none(kustomization | _build_fields(settings))
    objects.kustomization = objects.manifest(KUSTOMIZE_API, "Kustomization", spec=spec)
    objects.is_held = settings.suspend or any(
        one.source.get("spec", {}).get("suspend") for one in (objects, objects.shared or objects)
    )


def as_fields(value: Value) -> Manifest:
    """For a value type whose fields are Flux's own, but for their spelling."""
    spelt = {re.sub("_([a-z])", lambda letter: letter[1].upper(), name): item for name, item in vars(value).items()}
    return without_none(spelt)


def _source_ref(source: Manifest | SourceRef) -> Manifest:
    if isinstance(source, SourceRef):
        return as_fields(source)
    return {"kind": source["kind"], "name": source["metadata"]["name"]}


def _build_fields(settings: DeliverySettings) -> Manifest:
    common = {"labels": dict(settings.common_labels), "annotations": dict(settings.common_annotations)}
    return {
        "targetNamespace": settings.target_namespace,
        "namePrefix": settings.name_prefix,
        "nameSuffix": settings.name_suffix,
        "patches": [*map(_patch, settings.patches)] or None,
        "images": [*map(as_fields, settings.images)] or None,
        "components": list(settings.components) or None,
        "ignoreMissingComponents": settings.ignore_missing_components or None,
        "commonMetadata": {name: marks for name, marks in common.items() if marks} or None,
        "buildMetadata": list(settings.build_metadata) or None,
    }


def _patch(patch: Mapping[str, Any]) -> Manifest:
    late = Placeholders()
    body = late.hide(patch["patch"])
    text = late.resolve(body).apply(lambda known: to_yaml([known])) if late.values else to_yaml([body])
    return without_none({"patch": text, "target": dict(patch["target"]) or None})


def _kubeconfig(given: pulumi.Input[str] | Existing | KubeconfigFrom | None, objects: SyncObjects) -> Manifest | None:
    if isinstance(given, KubeconfigFrom):
        reference = without_none({"name": given.name, "key": given.key})
        return {"secretRef" if given.kind == "Secret" else "configMapRef": reference}
    data = {} if isinstance(given, Existing) else {"value": given}
    secret = objects.secret_ref("remote-kubeconfig", "remote_kubeconfig", given, data, secrets.KUBECONFIG_KEYS)
    return secret and {"secretRef": secret}


def _post_build(settings: DeliverySettings, objects: SyncObjects) -> Manifest | None:
    for holder in settings.variables_from:
        name: Any = holder.name
        if isinstance(name, pulumi.CustomResource):
            name = Existing(name).name("variables_from", holder.kind)
            objects.needs.append(Need("variables_from", holder.kind, name, is_resource=True, key_sets=[]))
        entry = {"kind": holder.kind, "name": name, "optional": holder.optional or None}
        objects.others_variables.append(without_none(entry))
    _render_variables(objects, settings.variables)
    fields = {
        "substituteFrom": [*objects.others_variables, *objects.variable_sources] or None,
        "substituteStrategy": "Always" if settings.always_substitute else None,
    }
    return without_none(fields) or None


def _git_spec(source: GitSource, objects: SyncObjects, scanned_hosts: pulumi.Input[str] | None) -> Manifest:
    is_github_app = isinstance(source.auth, GitHubAppAuth) or source.provider == "github"
    data = {**secrets.secret_data(source.auth), **secrets.secret_data(source.tls)}
    if isinstance(source.auth, SshAuth):
        data["identity"] = lift(ssh.key_for_host, data["identity"], source.auth.passphrase, source.url)
    if isinstance(source.auth, SshAuth) and source.auth.scan_host_keys:
        data["known_hosts"] = scanned_hosts
    elif is_late(data.get("known_hosts")):
        data["known_hosts"] = lift(ssh.known_hosts, data["known_hosts"], source.url)
    if isinstance(source.tls, Existing):
        reference = objects.secret_ref("auth", "source.tls", source.tls, {}, secrets.TLS_KEYS)
    else:
        over_https = secrets.GITHUB_APP_KEYS if is_github_app else secrets.HTTPS_KEYS
        key_sets = lift(lambda url: secrets.SSH_KEYS if addresses.is_ssh(url) else over_https, source.url)
        reference = objects.secret_ref("auth", "source.auth", source.auth, data, key_sets)
    ref = {"branch": source.branch, "tag": source.tag, "semver": source.semver, "commit": source.commit}
    includes = [one for one in source.include if isinstance(one, Include)]
    return {
        "url": source.url,
        "ref": without_none({**ref, "name": source.ref}),
        "secretRef": reference,
        "provider": "github" if is_github_app else None,
        "recurseSubmodules": source.recurse_submodules or None,
        "sparseCheckout": list(source.sparse_checkout) or None,
        "include": [as_fields(one) | {"repository": {"name": one.repository}} for one in includes] or None,
        "verify": _git_verification(source, objects),
    }


def _oci_spec(source: OciSource, objects: SyncObjects) -> Manifest:
    ref = {"tag": source.tag, "semver": source.semver, "semverFilter": source.semver_filter, "digest": source.digest}
    # Not "auth": a Secret's type cannot change, so a switch from Git would have to delete it first.
    credential = secrets.registry_data(source.url, source.auth)
    return {
        "url": source.url,
        "ref": without_none(ref),
        "secretRef": objects.secret_ref("registry", "source.auth", source.auth, credential, secrets.REGISTRY_KEYS),
        "certSecretRef": _certificate_ref(source, objects),
        "insecure": source.insecure or None,
        "verify": _oci_verification(source, objects),
        "serviceAccountName": source.service_account,
        "layerSelector": without_none({"mediaType": source.layer_media_type, "operation": source.layer_operation})
        or None,
    }


def _bucket_spec(source: BucketSource, objects: SyncObjects) -> Manifest:
    data, key_sets = secrets.secret_data(source.auth), secrets.BUCKET_KEYS[source.provider]
    return {
        "bucketName": source.bucket,
        "endpoint": source.endpoint,
        "region": source.region,
        "prefix": source.prefix,
        "provider": source.provider,
        "secretRef": objects.secret_ref("auth", "source.auth", source.auth, data, key_sets),
        "certSecretRef": _certificate_ref(source, objects),
        "insecure": source.insecure or None,
        "sts": _sts(source, objects),
    }


def _certificate_ref(source: OciSource | BucketSource, objects: SyncObjects) -> Manifest | None:
    return objects.secret_ref("tls", "source.tls", source.tls, secrets.secret_data(source.tls), secrets.TLS_KEYS)


def _sts(source: BucketSource, objects: SyncObjects) -> Manifest | None:
    if not (sts := source.sts):
        return None
    login, tls = secrets.secret_data(sts.auth), secrets.secret_data(sts.tls)
    fields = {
        "provider": source.cloud or "ldap",
        "endpoint": sts.endpoint,
        "secretRef": objects.secret_ref("sts", "source.sts.auth", sts.auth, login, secrets.LOGIN_KEYS),
        "certSecretRef": objects.secret_ref("sts-tls", "source.sts.tls", sts.tls, tls, secrets.TLS_KEYS),
    }
    return without_none(fields)


def _git_verification(source: GitSource, objects: SyncObjects) -> Manifest | None:
    verify: Any = source.verify
    data = secrets.git_signers(verify) if isinstance(verify, tuple) else {}
    reference = objects.secret_ref("verify", "source.verify", verify, data, secrets.GIT_SIGNER_KEYS)
    return reference and {"mode": _VERIFY_MODES[source.verify_mode or "commit"], "secretRef": reference}


def _oci_verification(source: OciSource, objects: SyncObjects) -> Manifest | None:
    verify: Any = source.verify
    if verify is None:
        return None
    root = source.trusted_root
    root_data = {} if isinstance(root, Existing) else {secrets.TRUSTED_ROOT_KEY: root}
    root_ref = objects.secret_ref("trusted-root", "source.trusted_root", root, root_data, [[secrets.TRUSTED_ROOT_KEY]])
    fields = without_none({"provider": source.verify_provider or "cosign", "trustedRootSecretRef": root_ref})
    signers = () if isinstance(verify, Existing) else verify
    if signers and isinstance(signers[0], OidcIdentity):
        return fields | {"matchOIDCIdentity": [*map(as_fields, signers)]}
    data = {
        f"cosign-{number}.pub": lift(registries.verification_key, key) for number, key in enumerate(signers, start=1)
    }
    key_sets = secrets.NOTATION_KEYS if source.verify_provider == "notation" else secrets.COSIGN_KEYS
    return fields | {"secretRef": objects.secret_ref("verify", "source.verify", verify, data, key_sets)}


def _decryption(decryption: Sops | Existing | None, objects: SyncObjects) -> Manifest | None:
    if decryption is None:
        return None
    data = secrets.secret_data(decryption)
    return without_none(
        {
            "provider": "sops",
            "secretRef": objects.secret_ref("decryption", "decryption", decryption, data, secrets.SOPS_KEYS),
            "serviceAccountName": decryption.service_account if isinstance(decryption, Sops) else None,
        }
    )


def _render_variables(objects: SyncObjects, variables: Mapping[str, pulumi.Input[str]]) -> None:
    if not variables:
        return
    public = {name: _if_secrecy_is(False, value) if is_late(value) else value for name, value in variables.items()}
    objects.config_map = objects.manifest("v1", "ConfigMap", "-variables", data=public)
    object_name = objects.config_map["metadata"]["name"]
    objects.variable_sources.append({"kind": "ConfigMap", "name": object_name})
    # Whether an Output is secret shows only later, so any Output gets a Secret ready for it.
    hidden = {name: _if_secrecy_is(True, value) for name, value in variables.items() if is_late(value)}
    has_secret = objects.secret_ref("variables", "variables", None, hidden, [])
    # Clusters that share published files need not agree on whether they have secret values.
    if has_secret or objects.is_published:
        objects.variable_sources.append({"kind": "Secret", "name": object_name, "optional": objects.is_published})


def _if_secrecy_is(wanted: bool, value: pulumi.Input[str]) -> pulumi.Output[str | None]:
    """The value, or None, which leaves its key out."""
    output: pulumi.Output[Any] = pulumi.Output.from_input(value)
    is_secret: pulumi.Output[bool] = pulumi.Output.from_input(output.is_secret())
    return is_secret.apply(lambda secret: output if secret == wanted else pulumi.Output.from_input(None))
