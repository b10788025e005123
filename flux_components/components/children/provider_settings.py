"""How the caller's Kubernetes provider reaches the cluster."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.components.children.engine_state import state_in_this_run
from flux_components.errors import OptionError
from flux_components.model.stored import is_known
from flux_components.program import Program

_STEP_SETTINGS = ("kubeconfig", "context", "cluster", "deleteUnreachable", "skipUpdateUnreachable")
_CARRIED_SETTINGS = (*_STEP_SETTINGS, "kubeClientSettings", "suppressDeprecationWarnings")
_RENDER_SETTING = "renderYamlToDirectory"


@dataclass(frozen=True)
class ProviderSettings:
    """With no `kubeconfig`, KUBECONFIG is read anew by each run and is never stored."""

    given: pulumi.ProviderResource | None
    values: Mapping[str, pulumi.Input[Any]]

    @classmethod
    def of(cls, provider: pulumi.ProviderResource | None) -> "ProviderSettings":
        if provider is None:
            return cls(None, _settings_from_config())
        # The engine knows the settings of every provider, also of one that another language's component made.
        state: pulumi.Output[_ProviderState] = provider.urn.apply(_ProviderState.fetch)
        getters = {name: functools.partial(_ProviderState.get, name=name) for name in _CARRIED_SETTINGS}
        return cls(provider, {name: state.apply(getter) for name, getter in getters.items()})

    @functools.cached_property
    def connection(self) -> pulumi.Output[dict[str, Any]]:
        """As steps take it."""
        given = pulumi.Output.from_input({name: self.values.get(name) for name in _STEP_SETTINGS})
        return given.apply(lambda known: {name: value for name, value in known.items() if value is not None})


@dataclass(frozen=True, repr=False)
class _ProviderState:
    """Wrapped, so that one unknown setting does not make all of them unknown."""

    values: Mapping[str, Any]

    @classmethod
    async def fetch(cls, urn: str) -> "_ProviderState":
        values = await state_in_this_run(urn)
        if values is None:
            return cls(dict.fromkeys(_CARRIED_SETTINGS, pulumi.UNKNOWN))
        if values.get(_RENDER_SETTING):
            raise _renders_yaml()
        return cls(values)

    def get(self, name: str) -> Any:
        value = self.values.get(name)
        if not is_known(value):
            return pulumi.Output.secret(pulumi.UNKNOWN) if name == "kubeconfig" else pulumi.UNKNOWN
        return _setting(name, value)


def _setting(name: str, value: Any) -> pulumi.Input[str] | None:
    if value in (None, "", "null"):
        return None
    text = value if isinstance(value, str) else json.dumps(value)
    return pulumi.Output.secret(text) if name == "kubeconfig" else text


def _settings_from_config() -> dict[str, Any]:
    if {"kubernetes", "*"} & {*(pulumi.Config("pulumi").get_object("disable-default-providers") or ())}:
        raise OptionError(
            "provider",
            "none was given, and pulumi:disable-default-providers forbids the default. Name the cluster with the "
            "resource option `providers`.",
        )
    if host := Program.current().host:
        host.refuse_ambient_cluster()
    config = pulumi.Config("kubernetes")
    if config.get(_RENDER_SETTING):
        raise _renders_yaml()
    return {name: _setting(name, pulumi.runtime.get_config(config.full_key(name))) for name in _CARRIED_SETTINGS}


def _renders_yaml() -> OptionError:
    return OptionError("provider", "renders YAML and reaches no cluster. To get Flux's manifests, call render().")
