"""Reads a fleet file, and checks all of it before any cluster is touched."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from flux_components.config.modes import FluxConfig, flux_config
from flux_components.config.nodes import Node
from flux_components.config.offline import unknown_secret, without_engine
from flux_components.config.shapes import Field, Free, Record
from flux_components.config.values import located, overlaid, parse
from flux_components.config.yaml_files import read_yaml
from flux_components.errors import OptionError
from flux_components.fleet.format import ANCHORS_PREFIX, CLUSTER, FLEET
from flux_components.fleet.secrets import Secret
from flux_components.options import scalars
from flux_components.options.inputs import suggestion

PROJECT = "flux-components"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_LONGEST_STACK_NAME = 100


@dataclass(frozen=True)
class Member:
    """One cluster. `options` are its `flux` as data, and `secrets` only those that the options name."""

    name: str
    node: Node
    context: str | None
    kubeconfig: Path | Secret | None
    has_own_kubeconfig: bool
    wave: int | None
    labels: Mapping[str, str]
    config: FluxConfig
    options: Mapping[str, Any]
    secrets: Mapping[str, Secret]

    def error(self, key: str, problem: str) -> OptionError:
        return self.node.at(*key.split(".")).error(f"clusters.{self.name}.{key}", problem)


@dataclass(frozen=True)
class Fleet:
    name: str
    file: Path
    members: list[Member]
    backend: str | None = None
    organization: str | None = None
    secrets_provider: str | None = None
    export: Mapping[str, Any] | None = None
    soak: Mapping[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.file.absolute().parent

    def soak_seconds(self, wave: int | None) -> int:
        return math.ceil(scalars.seconds(self.soak.get(str(wave), "")))

    def stack_name(self, cluster: str) -> str:
        name = f"{self.name}.{cluster}"
        return f"{self.organization}/{PROJECT}/{name}" if self.organization else name


def read_fleet(file: Path) -> Fleet:
    """The members are in the order of their waves, and then of the file."""
    top = read_yaml(file)
    if not isinstance(top.value, dict):
        raise top.error("", "is empty, or is not a mapping. A fleet file has a name, defaults and clusters.")
    top = replace(top, value={key: item for key, item in top.value.items() if not key.startswith(ANCHORS_PREFIX)})
    settings = parse(top, (_with_unread(FLEET, "defaults", "clusters"),), "", _no_secrets)
    check_name(top.at("name"), "name", settings["name"])
    clusters, defaults = top.at("clusters"), _mapping(top.at("defaults"), "defaults")
    if not isinstance(clusters.value, dict) or not clusters.value:
        raise clusters.error("clusters", "expected a mapping of each cluster's name to its settings, as `eu-1: {}`.")
    fleet = Fleet(file=file, members=[], **{key: settings[key] for key in settings.keys() - {"defaults", "clusters"}})
    members = without_engine(lambda: [_member(fleet, name, own, defaults) for name, own in clusters.value.items()])
    _refuse_twins(members)
    soak = {wave: _soak_time(wave, node, members) for wave, node in top.at("soak").entries.items()}
    return replace(fleet, soak=soak, members=sorted(members, key=lambda member: (member.wave is None, member.wave)))


def _soak_time(wave: str, node: Node, members: list[Member]) -> str:
    soaking = [member for member in members if member.wave is not None and str(member.wave) == wave]
    if not soaking:
        raise node.error(f"soak.{wave}", "no cluster has this wave. Use the number of one, as in `1: 30m`.")
    for member in soaking:
        if not member.config.lifecycle.wait_for_ready:
            raise member.error("flux.wait_for_ready", f"is false, so wave {wave} cannot soak. Remove one of the two.")
    try:
        return scalars.duration("soak", node.value)
    except OptionError as error:
        raise node.error(f"soak.{wave}", error.problem) from None


def _member(fleet: Fleet, name: str, own: Node, defaults: Node) -> Member:
    path = f"clusters.{name}"
    check_name(own, path, name)
    if len(f"{fleet.name}.{name}") > _LONGEST_STACK_NAME:
        raise own.error(path, f"makes a stack's name of more than {_LONGEST_STACK_NAME} characters. Shorten it.")
    own = _mapping(own, path)
    node = overlaid(defaults, own, (CLUSTER,))
    given = parse(node, (_with_unread(CLUSTER, "flux", "kubeconfig"),), path, _no_secrets)
    declared = {
        key: Secret(
            origin,
            fleet.folder,
            f"{node.at('secrets', key).place}: secrets.{key}",
            key not in own.at("secrets").entries,
        )
        for key, origin in given.get("secrets", {}).items()
    }
    used: dict[str, Secret] = {}

    def find(key: str) -> Secret:
        if key not in declared:
            way_on = suggestion(key, declared) if declared else f"Add secrets: {{{key}: {{env: VARIABLE}}}}."
            raise OptionError("secret", f'"{key}" is not among the secrets. {way_on}')
        return declared[key]

    def use(key: str) -> Any:
        if key == "kubeconfig":
            raise OptionError("secret", 'the name "kubeconfig" is kept for the cluster\'s own. Use another.')
        used[key] = find(key)
        return unknown_secret()

    kubeconfig = None
    if (blank := node.value.get("kubeconfig")) and blank.is_blank:
        raise blank.error(f"{path}.kubeconfig", "has no value. Write a path or {secret: NAME}, or leave it out.")
    if "kubeconfig" in given:
        kubeconfig = parse(node.at("kubeconfig"), CLUSTER.fields["kubeconfig"].shape, f"{path}.kubeconfig", find)
    if isinstance(kubeconfig, str):
        if "\n" in kubeconfig or kubeconfig.lstrip().startswith("{") or not kubeconfig.strip():
            raise node.at("kubeconfig").error(f"{path}.kubeconfig", "takes a path, or {secret: NAME} for its text.")
        with located(node, path):
            kubeconfig = fleet.folder / scalars.local_path("kubeconfig", kubeconfig)
    has_own_kubeconfig = "kubeconfig" in own.entries or (isinstance(kubeconfig, Secret) and not kubeconfig.is_shared)
    return Member(
        name=name,
        node=node,
        # Never the current context of a shared kubeconfig, which changes under the user's hands.
        context=given.get("context") or (None if has_own_kubeconfig else name),
        kubeconfig=kubeconfig,
        has_own_kubeconfig=has_own_kubeconfig,
        wave=given.get("wave"),
        labels=given.get("labels", {}),
        config=flux_config(node.at("flux"), f"{path}.flux", use, declared),
        options=given["flux"],
        secrets=used,
    )


def _with_unread(record: Record, *keys: str) -> Record:
    """These keys are read later, once what they depend on is known."""
    unread = {key: Field((Free(),), record.fields[key].is_required, "Add it.") for key in keys}
    return replace(record, fields={**record.fields, **unread})


def _mapping(node: Node, path: str) -> Node:
    if not isinstance(node.value, dict | None):
        raise node.error(path, f"expected a mapping, with keys such as {', '.join(CLUSTER.fields)}.")
    return replace(node, value=node.value or {})


def _no_secrets(name: str) -> Any:
    raise OptionError("secret", "cannot be used here. Write the value itself.")


def check_name(node: Node, path: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise node.error(path, f'"{name}" cannot be part of a stack\'s name. Use a to z, digits and inner "-".')


def _refuse_twins(members: list[Member]) -> None:
    seen: dict[object, Member] = {}
    for member in members:
        kubeconfig = member.kubeconfig.origin if isinstance(member.kubeconfig, Secret) else member.kubeconfig
        if (first := seen.setdefault((kubeconfig, member.context), member)) is not member:
            raise member.error("context", f'leads to the same cluster as "{first.name}" does. Give each its own.')
