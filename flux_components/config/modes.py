"""The key `flux`: a mode, and the arguments of the components that it stands for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi

from flux_components.components.flux_bootstrap_git import FluxBootstrapGit
from flux_components.components.flux_bootstrap_oci import FluxBootstrapOci
from flux_components.components.flux_install import FluxInstall
from flux_components.components.flux_instance import FluxInstance
from flux_components.components.flux_operator import FluxOperator
from flux_components.components.flux_sync import FluxSync
from flux_components.components.installer import Installer
from flux_components.config import platform
from flux_components.config.nodes import Node
from flux_components.config.offline import unknown_secret
from flux_components.config.platform import Arguments
from flux_components.config.shapes import TEXT, Field, Record, Shape, Variants, fields_of, with_meanings
from flux_components.config.values import Secrets, located, parse
from flux_components.errors import OptionError
from flux_components.options.arguments import (
    DeliveryArgs,
    InstallArgs,
    InstanceArgs,
    LifecycleArgs,
    OperatorArgs,
    SyncArgs,
)
from flux_components.options.bootstrap import ordered_syncs
from flux_components.options.controllers import Controllers
from flux_components.options.instance import FOR_THE_OPERATOR, instance_settings
from flux_components.options.kustomization import Dependency
from flux_components.options.receiver import ReceiverResource
from flux_components.options.scalars import operator_version
from flux_components.options.settings import (
    DeliverySettings,
    LifecycleSettings,
    delivery_settings,
    install_settings,
    lifecycle_settings,
)
from flux_components.options.sources import kind_of
from flux_components.releases.distribution import DISTRIBUTION_VARIABLE

# Stacks store these names, and clusters the sync's.
_INSTALLER = "flux"
_OPERATOR = "operator"
_SYNC = platform.ROOT


@dataclass(frozen=True)
class Deployed:
    """`sync` is the name of the first Kustomization, if there is one."""

    installer: Installer
    sync: Any
    outputs: dict[str, Any]
    sources: Mapping[str, Any] = field(default_factory=dict)
    """What stands for the source of each sync, by its name."""


@dataclass(frozen=True)
class FluxConfig:
    """The arguments as given, and some of them with their defaults."""

    mode: str
    arguments: Arguments
    version: str
    controllers: Controllers
    lifecycle: LifecycleSettings
    delivery: DeliverySettings
    with_keys: Callable[[Callable[[str], Any]], Arguments]
    """The arguments again, given the private half of each of `age_keys`. Without it those are unknown."""

    def deploy(self) -> Deployed:
        keys = platform.make_age_keys(self.arguments)
        arguments = self.with_keys(lambda name: keys[name].private_key) if keys else self.arguments
        mode, lifecycle = _MODES[self.mode], _only(arguments, LifecycleArgs)
        first = pulumi.ResourceOptions(depends_on=platform.make_prerequisites(arguments))
        flux = mode.deploy({key: value for key, value in arguments.items() if key in mode.fields}, first)
        releases = platform.make_releases(arguments, flux.installer, lifecycle)
        receivers = platform.make_receivers(arguments, flux.installer, lifecycle, flux.sources, releases)
        return replace(flux, outputs=flux.outputs | platform.outputs(keys, releases, receivers))


def _only(arguments: Arguments, *groups: type) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if any(key in group.__annotations__ for group in groups)}


def _install(arguments: Arguments, opts: pulumi.ResourceOptions) -> Deployed:
    installer = FluxInstall(_INSTALLER, opts, **_only(arguments, InstallArgs))
    if "source" not in arguments:
        return Deployed(installer, None, {})
    root = FluxSync(_SYNC, install=installer, **_only(arguments, SyncArgs, LifecycleArgs))
    syncs = _make_further_syncs(installer, arguments, root)
    return Deployed(installer, root.object_name, {"revision": root.revision}, syncs)


def _git(arguments: Arguments, opts: pulumi.ResourceOptions) -> Deployed:
    flux = FluxBootstrapGit(_INSTALLER, opts, **arguments)
    return Deployed(flux, flux.namespace, {"revision": flux.revision, "commit": flux.commit}, _sources(flux, arguments))


def _oci(arguments: Arguments, opts: pulumi.ResourceOptions) -> Deployed:
    flux = FluxBootstrapOci(_INSTALLER, opts, **arguments)
    return Deployed(flux, flux.namespace, {"revision": flux.revision, "digest": flux.digest}, _sources(flux, arguments))


def _sources(bootstrap: Installer, arguments: Arguments) -> dict[str, Any]:
    further = {
        sync.name: ReceiverResource(kind_of(sync.source), sync.name) if sync.source else sync.source_ref or bootstrap
        for sync in ordered_syncs(arguments.get("syncs"))
    }
    return {_SYNC: bootstrap} | further


def _operator(arguments: Arguments, opts: pulumi.ResourceOptions) -> Deployed:
    managed = {key: arguments[key] for key in _MANAGED_BY if key in arguments}
    operator = FluxOperator(_OPERATOR, opts, **_only(arguments, LifecycleArgs) | arguments["operator"])
    flux = FluxInstance(_INSTALLER, operator=operator, **_only(arguments, InstanceArgs) | managed)
    if "source" not in arguments:
        return Deployed(flux, None, {})
    sources = {_SYNC: flux, **_make_further_syncs(flux, arguments)}
    return Deployed(flux, arguments.get("sync_name", flux.namespace), {"revision": flux.revision}, sources)


def _make_further_syncs(
    installer: Installer, arguments: Arguments, root: FluxSync | None = None
) -> dict[str, FluxSync]:
    made: dict[str, FluxSync] = {_SYNC: root} if root else {}
    sources = {_SYNC: arguments["source"]} if root else {}
    for sync in ordered_syncs(arguments.get("syncs")):
        own: dict[str, Any] = {**sync.arguments, **_only(arguments, LifecycleArgs)}
        shared = next((made[name] for name, source in sources.items() if sync.reads(name, source)), None)
        own["source"] = shared or sync.source_ref or sources.setdefault(sync.name, sync.source or arguments["source"])
        own["variables"] = {**arguments.get("variables", {}), **sync.settings.variables}
        own["variables_from"] = [*arguments.get("variables_from", ()), *sync.settings.variables_from]
        known = {Dependency(name): other for name, other in made.items()}
        after = [known.get(other, other) for other in sync.dependencies]
        made[sync.name] = FluxSync(f"sync-{sync.name}", install=installer, object_name=sync.name, after=after, **own)
    return made


@dataclass(frozen=True)
class _Mode:
    fields: Mapping[str, Field]
    deploy: Callable[[Arguments, pulumi.ResourceOptions], Deployed]


_OPTIONAL_SYNC = {key: replace(one, is_required=False) for key, one in fields_of(SyncArgs).items()}
_FURTHER_SYNCS = {"syncs": fields_of(FluxBootstrapGit)["syncs"]}
_MANAGED_BY = {"managed_by": fields_of(FluxInstance)["managed_by"]}
_OPERATOR_FIELDS = fields_of(OperatorArgs) | {"managed_by": fields_of(FluxOperator)["managed_by"]}
_OPERATOR_KEY = {
    "operator": Field(
        (Record("OperatorArgs", _OPERATOR_FIELDS, dict),), True, "The operator itself, with its own version."
    )
}
_MODES = {
    "install": _Mode(fields_of(InstallArgs) | _OPTIONAL_SYNC | _FURTHER_SYNCS, _install),
    "git": _Mode(fields_of(FluxBootstrapGit), _git),
    "oci": _Mode(fields_of(FluxBootstrapOci), _oci),
    "operator": _Mode(_OPERATOR_KEY | fields_of(InstanceArgs) | _MANAGED_BY | _FURTHER_SYNCS, _operator),
}


def _record(mode: _Mode, name: str) -> Record:
    choice = Field((replace(TEXT, choices=(name,)),), True, "How Flux is run.")
    explained = with_meanings(mode.fields, LifecycleArgs, InstallArgs, DeliveryArgs, SyncArgs)
    return Record(name, {"mode": choice} | explained | platform.FIELDS)


FLUX: Shape = (Variants("mode", {name: _record(mode, name) for name, mode in _MODES.items()}),)


def flux_config(node: Node, path: str, secrets: Secrets, declared: Collection[str] = ()) -> FluxConfig:
    """Checks each option. How they go together is for the components to check. `declared` are the secrets' names."""

    def with_keys(private_key: Callable[[str], Any]) -> Any:
        return parse(node, FLUX, path, lambda name: private_key(name) if name in keys else secrets(name))

    keys = node.at("age_keys").entries
    for name in (name for name in keys if name in declared):
        raise keys[name].error(f"{path}.age_keys.{name}", "is the name of a secret too. Rename the secret.")
    arguments = with_keys(lambda _: unknown_secret())
    mode = arguments.pop("mode")
    if mode == "operator":
        with located(node.at("operator"), f"{path}.operator"):
            _refuse_login(install_settings(arguments["operator"], operator_version).distribution)
            lifecycle_settings(arguments["operator"])
    with located(node, path):
        flux = instance_settings(arguments) if mode == "operator" else install_settings(arguments)
        _refuse_login(arguments.get("distribution"))
        syncs = ordered_syncs(arguments.get("syncs"))
        of_sync = [key for key in _only(arguments, DeliveryArgs) if mode != "operator" or key not in FOR_THE_OPERATOR]
        if "source" not in arguments and (stray := [*of_sync, *(["syncs"] if syncs else [])]):
            raise OptionError(stray[0], "has no effect without a source. Add one, or remove this.")
        if mode == "install" and any(sync.name == _SYNC for sync in syncs):
            raise OptionError("syncs", f'"{_SYNC}" is the name of the first sync. Use another.')
        lifecycle, delivery = lifecycle_settings(arguments), delivery_settings(arguments)
    names = [_SYNC, *(sync.name for sync in syncs)] if "source" in arguments else []
    platform.check(
        node, path, arguments, syncs=names, controllers=flux.controllers.selected, secrets=[*declared, *keys]
    )
    return FluxConfig(mode, arguments, flux.version, flux.controllers, lifecycle, delivery, with_keys)


def _refuse_login(distribution: object) -> None:
    """Pulumi would store it unencrypted, and `fleet export` would print it."""
    if isinstance(distribution, str) and (url := re.match(r"\s*(https?|oci)://[^/]*@", distribution, re.IGNORECASE)):
        way_on = "use `docker login`" if url[1].lower() == "oci" else f"set {DISTRIBUTION_VARIABLE} to the URL"
        raise OptionError("distribution", f"holds a login, which must not be in the file. Leave it out, and {way_on}.")
