"""The Secrets that hold credentials, with the keys that Flux reads."""

import base64
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.model.github_apps import APP_ID_KEYS
from flux_components.options import addresses, keys
from flux_components.options.credentials import (
    AccessKeyAuth,
    BasicAuth,
    BearerAuth,
    DockerConfigAuth,
    GitHubAppAuth,
    Proxy,
    Sops,
    SshAuth,
    Tls,
)
from flux_components.options.existing import Existing
from flux_components.options.inputs import lift
from flux_components.options.usable import certificates, github_app, registries, sops, ssh
from flux_components.render.release import Manifest

Data = Mapping[str, pulumi.Input[str | None] | None]
KeySets = list[list[str]]
"""A Secret must hold all keys of one of these sets. A key may be a glob."""

DOCKER_CONFIG_KEY = ".dockerconfigjson"
SSH_KEYS: KeySets = [["identity", "known_hosts"]]
TLS_KEYS: KeySets = [["ca.crt"], ["caFile"], ["tls.crt", "tls.key"]]
HTTPS_KEYS: KeySets = [["username", "password"], ["bearerToken"], *TLS_KEYS]
GITHUB_APP_KEYS: KeySets = [[key, "githubAppPrivateKey", "githubAppInstallation*"] for key in APP_ID_KEYS]
REGISTRY_KEYS: KeySets = [[DOCKER_CONFIG_KEY], [".dockercfg"]]
PROXY_KEYS: KeySets = [["address"]]
SOPS_KEYS: KeySets = [["*.agekey"], ["*.asc"], ["sops.*"]]
COSIGN_KEYS: KeySets = [["*.pub"]]
NOTATION_KEYS: KeySets = [["trustpolicy.json", "*.crt"], ["trustpolicy.json", "*.pem"]]
TRUSTED_ROOT_KEY = "trusted_root.json"
# Flux reads any key that is not named as SSH's as an OpenPGP key ring.
GIT_SIGNER_KEYS: KeySets = [["*"]]
LOGIN_KEYS: KeySets = [["username", "password"]]
KUBECONFIG_KEYS: KeySets = [["value"], ["value.yaml"]]
BUCKET_KEYS: Mapping[str | None, KeySets] = {
    None: [["accesskey", "secretkey"]],
    "aws": [["accesskey", "secretkey"]],
    "gcp": [["serviceaccount"]],
    "azure": [["clientId"], ["accountKey"], ["sasKey"]],
}
# For a key of a Secret: its check, and the other keys which that takes.
_CHECKS: Mapping[str, tuple[Any, ...]] = {
    "identity": (ssh.private_key, "password"),
    "githubAppID": (functools.partial(github_app.number, "GitHubAppAuth.app_id"),),
    "githubAppInstallationID": (functools.partial(github_app.number, "GitHubAppAuth.installation_id"),),
    "githubAppPrivateKey": (github_app.private_key,),
    "ca.crt": (certificates.authority,),
    "tls.key": (certificates.client_key, "tls.crt"),
    "identity.agekey": (sops.age_keys,),
    "identity.asc": (sops.pgp_keys,),
}


@dataclass(frozen=True)
class Need:
    """An `Existing` object, and what it must hold."""

    argument: str
    kind: str
    name: pulumi.Input[str]
    is_resource: bool
    key_sets: pulumi.Input[KeySets]

    @classmethod
    def secret(cls, argument: str, existing: Existing, key_sets: pulumi.Input[KeySets]) -> "Need":
        return cls(argument, "Secret", existing.name(argument, "Secret"), existing.is_resource, key_sets)


def secret(name: str, namespace: str, data: Data) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "type": "kubernetes.io/dockerconfigjson" if DOCKER_CONFIG_KEY in data else "Opaque",
        "data": {key: lift(encoded, value) for key, value in data.items() if value is not None},
    }


def encoded(text: str | None) -> str | None:
    return None if text is None else base64.b64encode(text.encode()).decode()


def secret_data(value: object) -> Data:
    """The keys for a credential, once it is seen that Flux can use it. Empty for one that needs no Secret."""
    data = dict(_keys_of(value))
    for key, (check, *others) in _CHECKS.items():
        if data.get(key) is not None:
            data[key] = lift(check, data[key], *map(data.get, others))
    return data


def _keys_of(value: object) -> Data:
    match value:
        case SshAuth():
            public_key = lift(keys.ssh_public_key, "SshAuth.private_key", value.private_key, value.passphrase)
            return {
                "identity": value.private_key,
                "identity.pub": public_key,
                "known_hosts": value.known_hosts,
                "password": value.passphrase,
            }
        case BasicAuth():
            return {"username": value.username, "password": value.password}
        case BearerAuth():
            return {"bearerToken": value.token}
        case GitHubAppAuth():
            return {
                "githubAppID": None if value.app_id is None else lift(str, value.app_id),
                "githubAppClientID": value.client_id,
                "githubAppPrivateKey": value.private_key,
                "githubAppInstallationID": None if value.installation_id is None else lift(str, value.installation_id),
                "githubAppInstallationOwner": value.installation_owner,
                "githubAppBaseURL": value.base_url,
            }
        case AccessKeyAuth():
            return {"accesskey": value.access_key, "secretkey": value.secret_key}
        case Tls():
            return {"ca.crt": value.ca, "tls.crt": value.certificate, "tls.key": value.key}
        case Proxy():
            return {"address": value.address, "username": value.username, "password": value.password}
        case Sops():
            return {"identity.agekey": value.age_key, "identity.asc": value.pgp_key}
    return {}


def git_signers(signers: Sequence[pulumi.Input[str]]) -> Data:
    """Which kind an Output is shows only later, so each key has a place for both."""
    return {
        f"signer-{number}.{suffix}": lift(
            lambda key, is_pgp: key if ("BEGIN PGP" in key) == is_pgp else None, key, is_pgp
        )
        for number, key in enumerate(signers, start=1)
        for suffix, is_pgp in (("asc", True), ("sshpub", False))
    }


def push_credentials(auth: object, tls: Tls | None, proxy: Proxy | None) -> Data:
    """What the Git and registry clients take."""
    login = {DOCKER_CONFIG_KEY: auth.config} if isinstance(auth, DockerConfigAuth) else _keys_of(auth)
    return {**login, **_keys_of(tls), **{f"proxy.{key}": value for key, value in _keys_of(proxy).items()}}


def registry_data(repository: pulumi.Input[str], auth: object) -> Data:
    match auth:
        case DockerConfigAuth():
            return {DOCKER_CONFIG_KEY: lift(registries.docker_config, auth.config, repository)}
        case BasicAuth():
            return {DOCKER_CONFIG_KEY: lift(_basic_docker_config, repository, auth.username, auth.password)}
        case BearerAuth():
            config = lift(lambda url, token: _docker_config(url, {"registrytoken": token}), repository, auth.token)
            return {DOCKER_CONFIG_KEY: config}
    return {}


def _basic_docker_config(repository: str, username: str, password: str) -> str:
    entry = {"username": username, "password": password, "auth": encoded(f"{username}:{password}")}
    return _docker_config(repository, entry)


def _docker_config(repository: str, entry: Mapping[str, str | None]) -> str:
    host = addresses.registry_host(repository)
    # Clients look Docker Hub up under its old name.
    hosts = [host, "index.docker.io"] if host == "docker.io" else [host]
    return json.dumps({"auths": dict.fromkeys(hosts, entry)})
