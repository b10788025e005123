"""Credentials, certificates and keys that Flux uses to reach and read a source."""

import json
from dataclasses import KW_ONLY, field
from typing import Any, Literal

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, keys, scalars
from flux_components.options.existing import Existing
from flux_components.options.inputs import Value, value_type


def as_password(argument: str, value: Any) -> str:
    """Spaces can belong to a password. The line end of the file that held it cannot."""
    scalars.text(argument, value)
    return str(value).removeprefix(scalars.BYTE_ORDER_MARK).rstrip("\r\n")


def _identifier(argument: str, value: Any) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return scalars.word(argument, scalars.setting(argument, whole))


def _docker_config(argument: str, value: Any) -> str:
    content = scalars.text(argument, value)
    try:
        entries = json.loads(content)["auths"].values()
        if any(entries):
            return content
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise OptionError(
        argument, 'expected JSON with credentials under "auths". Credential helpers do not run in the cluster.'
    )


@value_type
class SshAuth(Value):
    """An SSH key for a Git source, and the host keys to trust.

    Args:
        private_key: The key's text, in OpenSSH or PEM form, such as `DeployKey(...).private_key`.
        known_hosts: The Git host's lines, as `ssh-keyscan` prints them.
        passphrase: The key's passphrase, if it has one.
        scan_host_keys: Instead of `known_hosts`: ask the host once, at the first `up`, and trust that from then on.
    """

    private_key: pulumi.Input[str] = field(repr=False)
    known_hosts: pulumi.Input[str] | None = field(default=None, repr=False)
    _: KW_ONLY
    passphrase: pulumi.Input[str] | None = field(default=None, repr=False)
    scan_host_keys: bool = False

    def __post_init__(self) -> None:
        self._required("private_key", keys.private_key)
        self._optional("known_hosts", keys.known_hosts)
        self._optional("passphrase", as_password)
        self._plain("scan_host_keys", scalars.flag, False)
        if self.scan_host_keys == (self.known_hosts is not None):
            raise OptionError(
                self._argument("known_hosts"),
                "pass either the Git host's keys, as `ssh-keyscan HOST` prints them, "
                "or scan_host_keys=True to trust the keys that the host shows at the first `up`.",
            )


@value_type
class BasicAuth(Value):
    """A user name and a password or access token, for Git over HTTPS or for a registry."""

    username: pulumi.Input[str] = field(repr=False)
    password: pulumi.Input[str] = field(repr=False)

    def __post_init__(self) -> None:
        self._required("username", scalars.text)
        self._required("password", as_password)


@value_type
class BearerAuth(Value):
    """A token sent as `Authorization: Bearer`. GitHub's and GitLab's access tokens go in `BasicAuth` instead."""

    token: pulumi.Input[str] = field(repr=False)

    def __post_init__(self) -> None:
        self._required("token", scalars.word)


@value_type
class GitHubAppAuth(Value):
    """A GitHub App, for Git over HTTPS.

    Args:
        app_id: The app's ID.
        client_id: Instead of that: its client ID. A source takes it from Flux 2.10.
        private_key: The text of the app's private key.
        installation_id: The ID of the app's installation.
        installation_owner: Instead of the ID: the organisation or user that installed the app.
        base_url: The API of a GitHub Enterprise Server, such as `https://github.example.com/api/v3`.
    """

    _: KW_ONLY
    app_id: pulumi.Input[str] | pulumi.Input[int] | None = None
    client_id: pulumi.Input[str] | None = None
    private_key: pulumi.Input[str] = field(repr=False)
    installation_id: pulumi.Input[str] | pulumi.Input[int] | None = None
    installation_owner: pulumi.Input[str] | None = None
    base_url: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._optional("app_id", _identifier)
        self._optional("client_id", scalars.word)
        self._required("private_key", keys.private_key)
        self._optional("installation_id", _identifier)
        self._optional("installation_owner", scalars.word)
        self._optional("base_url", addresses.web_url)
        if (self.app_id is None) == (self.client_id is None):
            raise OptionError(self._argument("app_id"), "pass either this or client_id.")
        if (self.installation_id is None) == (self.installation_owner is None):
            raise OptionError(self._argument("installation_id"), "pass either this or installation_owner.")


@value_type
class DockerConfigAuth(Value):
    """Registry credentials as the text of a Docker `config.json`."""

    config: pulumi.Input[str] = field(repr=False)

    def __post_init__(self) -> None:
        self._required("config", _docker_config)


@value_type
class AccessKeyAuth(Value):
    """The keys of an S3-compatible bucket."""

    access_key: pulumi.Input[str] = field(repr=False)
    secret_key: pulumi.Input[str] = field(repr=False)

    def __post_init__(self) -> None:
        self._required("access_key", scalars.word)
        self._required("secret_key", as_password)


@value_type
class WorkloadIdentity(Value):
    """The cloud identity of source-controller, or of a ServiceAccount. No Secret is needed.

    Args:
        provider: The cloud.
        service_account: A ServiceAccount in the sync's namespace to act as. It needs
            `Controllers(object_level_workload_identity=True)`.
    """

    provider: Literal["aws", "azure", "gcp"]
    _: KW_ONLY
    service_account: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._set("provider", scalars.one_of("aws", "azure", "gcp")(self._argument("provider"), self.provider))
        self._optional("service_account", scalars.object_name)


@value_type
class Tls(Value):
    """A private certificate authority, a client certificate, or both, as PEM text.

    Args:
        ca: The certificates of the authority that signed the server's.
        certificate: The client certificate.
        key: The client certificate's private key.
    """

    _: KW_ONLY
    ca: pulumi.Input[str] | None = field(default=None, repr=False)
    certificate: pulumi.Input[str] | None = field(default=None, repr=False)
    key: pulumi.Input[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._optional("ca", keys.certificates)
        self._optional("certificate", keys.certificates)
        self._optional("key", keys.private_key)
        if (self.certificate is None) != (self.key is None):
            raise OptionError(self._argument("certificate"), "a client certificate and its key go together. Pass both.")

    @property
    def is_empty(self) -> bool:
        return self.ca is None and self.certificate is None


@value_type
class Proxy(Value):
    """An HTTP or SOCKS5 proxy through which Flux reaches a source."""

    address: pulumi.Input[str]
    _: KW_ONLY
    username: pulumi.Input[str] | None = field(default=None, repr=False)
    password: pulumi.Input[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._required("address", addresses.proxy_url)
        self._optional("username", scalars.text)
        self._optional("password", as_password)
        if self.password is not None and self.username is None:
            raise OptionError(self._argument("username"), "is missing. A password needs one.")


@value_type
class Sts(Value):
    """A security token service for a bucket: AWS's with `WorkloadIdentity("aws")`, or else one that takes LDAP logins.

    Args:
        endpoint: Its URL.
        auth: The LDAP login. An `Existing` Secret holds `username` and `password`.
        tls: A private CA or client certificate for the LDAP service.
    """

    endpoint: pulumi.Input[str]
    _: KW_ONLY
    auth: BasicAuth | Existing | None = None
    tls: Tls | Existing | None = None

    def __post_init__(self) -> None:
        self._required("endpoint", addresses.web_url)
        self._plain("auth", scalars.instance_of(BasicAuth, Existing))
        self._plain("tls", scalars.instance_of(Tls, Existing))


@value_type
class Sops(Value):
    """Decrypts files that SOPS encrypted. With no key, kustomize-controller uses its own cloud identity for KMS.

    Args:
        age_key: One or more private age keys, as `age-keygen` writes them.
        pgp_key: An armoured private OpenPGP key without a passphrase.
        service_account: A ServiceAccount whose cloud identity reaches the KMS. It needs
            `Controllers(object_level_workload_identity=True)`.
    """

    _: KW_ONLY
    age_key: pulumi.Input[str] | None = field(default=None, repr=False)
    pgp_key: pulumi.Input[str] | None = field(default=None, repr=False)
    service_account: pulumi.Input[str] | None = None

    def __post_init__(self) -> None:
        self._optional("age_key", keys.age_keys)
        self._optional("pgp_key", keys.private_key)
        self._optional("service_account", scalars.object_name)


@value_type
class OidcIdentity(Value):
    """Who may have signed an artifact without a key. Both fields are regular expressions in Go's syntax."""

    _: KW_ONLY
    issuer: pulumi.Input[str]
    subject: pulumi.Input[str]

    def __post_init__(self) -> None:
        self._required("issuer", scalars.text)
        self._required("subject", scalars.text)
