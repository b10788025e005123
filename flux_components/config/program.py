"""The program of the ready stack."""

import importlib.metadata
import json
from collections.abc import Mapping

import pulumi
from pulumi.runtime import config as runtime_config

from flux_components import pulumi_internals
from flux_components.bounded_yaml import DEPTH_LIMIT
from flux_components.config.modes import flux_config
from flux_components.config.nodes import Node
from flux_components.errors import OptionError
from flux_components.model.digests import json_digest
from flux_components.options import scalars
from flux_components.options.inputs import guess

KEY = "flux"
SECRETS = "secrets"


def run_stack() -> None:
    """Make the components that the stack's configuration describes, and export their outputs."""
    project = pulumi.get_project()
    config = pulumi_internals.all_config()
    options, secrets = _options(config, project), _names(config, SECRETS)
    deployed = flux_config(options, KEY, lambda name: _secret(config, name), secrets).deploy()
    installer = deployed.installer
    outputs = deployed.outputs | {
        "version": installer.version,
        "namespace": installer.namespace,
        "sync": deployed.sync,
        "cluster": installer.claim.cluster,
        "fingerprint": pulumi.Output.secret(fingerprint(config, project)),
    }
    for name, value in outputs.items():
        pulumi.export(name, value)


def fingerprint(config: Mapping[str, str], project: str) -> str:
    """Changes with any setting that this program reads, secrets included, and with this package."""
    read = {key: value for key, value in config.items() if key.partition(":")[0] in (project, SECRETS, "kubernetes")}
    try:
        release = importlib.metadata.version("flux-components")
    except importlib.metadata.PackageNotFoundError:
        release = None
    return json_digest([release, read])


def _options(config: Mapping[str, str], project: str) -> Node:
    """They stand under one key because Pulumi hands over a value at the top as text, and 1.10 as "1.1"."""
    for name in _names(config, project):
        if name != KEY:
            raise OptionError(
                name,
                f'is not a known key. Options go inside "{KEY}", as with `pulumi config set --path {KEY}.version '
                f"2.9.4`, and secrets in {SECRETS}:NAME.",
            )
    if (key := f"{project}:{KEY}") not in config:
        raise OptionError(
            KEY,
            f"is not set. Start with `pulumi config set --path {KEY}.mode install` and "
            f"`pulumi config set --path {KEY}.version 2.9.4`.",
        )
    if runtime_config.is_config_secret(key):
        raise OptionError(
            KEY,
            "holds an encrypted value, and Pulumi does not tell a program which one it is. Move it with "
            f"`pulumi config set --secret {SECRETS}:NAME`, and write {{secret: NAME}} in its place.",
        )
    try:
        return Node.of(scalars.bounded(KEY, json.loads(config[key])))
    except RecursionError:
        raise OptionError(KEY, f"is nested more than {DEPTH_LIMIT} levels deep. Check its brackets.") from None
    except ValueError:
        return Node(config[key])


def _secret(config: Mapping[str, str], name: str) -> pulumi.Output[str]:
    key = f"{SECRETS}:{name}"
    way_on = f"Set it with `pulumi config set --secret {key}`."
    if key not in config:
        close = guess(name, _names(config, SECRETS))
        raise OptionError("secret", f"{key} is not set. {way_on}" + (f" {close}" if close else ""))
    if not runtime_config.is_config_secret(key):
        raise OptionError("secret", f"{key} is not encrypted. {way_on}")
    return pulumi.Output.secret(config[key])


def _names(config: Mapping[str, str], namespace: str) -> list[str]:
    return [key.partition(":")[2] for key in config if key.partition(":")[0] == namespace]
