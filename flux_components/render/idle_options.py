"""What in a `Controllers` has no effect on one kind of component. `Controllers` itself refuses what has none on any."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flux_components.errors import OptionError
from flux_components.options.controllers import OPERATOR, Controllers
from flux_components.options.profiles import APPLIERS, deployment_name
from flux_components.options.scalars import release_numbers
from flux_components.render.install import CRD, OWN_LABELS
from flux_components.render.instance_controllers import users_patch
from flux_components.render.patch_targets import Candidate, unmatched
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.profiles import is_identity_always_on
from flux_components.render.release import Manifest
from flux_components.render.shards import FIRST_WITH_SHARDED_WATCHER

_WATCHER = "source-watcher"
_RBAC = "rbac.authorization.k8s.io"
_BY_CONTROLLER = ("overrides", "image_digests")
# An option comes before those that it implies.
_ONLY_FOR_FLUX = (
    "components",
    "components_extra",
    "watch_all_namespaces",
    "network_policy",
    "cluster_domain",
    "size",
    "multitenant",
    "multitenant_workload_identity",
    "object_level_workload_identity",
    "tenant_service_account",
    "tenant_decryption_service_account",
    "tenant_kubeconfig_service_account",
    "sharding",
    "storage",
)


@dataclass(frozen=True)
class Setting:
    """A field of `Controllers` that is not at its default, or one entry of such a field."""

    field: str
    key: str | int | None
    value: Any = dataclasses.field(repr=False)

    @property
    def argument(self) -> str:
        entry = "" if self.key is None else f"[{self.key}]" if isinstance(self.key, int) else f'["{self.key}"]'
        return f"Controllers.{self.field}{entry}"

    def is_same(self, other: "Setting") -> bool:
        has_same_key = self.field == "patches" or self.key == other.key
        return has_same_key and (self.field, self.value) == (other.field, other.value)


@dataclass(frozen=True)
class Use:
    """What one component makes of its settings. Each idle one comes with the reason and the way on."""

    effective: list[Setting]
    idle: list[tuple[Setting, str]]

    def refuse_idle(self, partner: "Use | None" = None) -> None:
        """A `Controllers` may serve an operator and its instance, each the other's `partner`."""
        for setting, problem in self.idle:
            if not (partner and any(map(setting.is_same, partner.effective))):
                raise OptionError(setting.argument, problem)


def use_by_install(controllers: Controllers, version: str, unmatched_patches: Iterable[int]) -> Use:
    _refuse_own_labels(controllers)
    _refuse_missing_shards(controllers, version)
    _refuse_retired_gate(controllers, version)
    no_operator = "this component does not run Flux Operator. Drop this entry, or pass it to FluxOperator."
    no_object = (
        "selects no object of the install, as render() lists them. Correct its target, or drop it. "
        "A source or a Kustomization is changed through the arguments of its sync."
    )
    return _use(
        controllers, _for_operator(no_operator) | {("patches", index): no_object for index in unmatched_patches}
    )


def use_by_operator(controllers: Controllers, unmatched_patches: Iterable[int], *, own_namespace: bool) -> Use:
    only_flux = "has no effect on FluxOperator, and its FluxInstance does not get it. Pass it to that, or drop it."
    no_object = (
        "selects none of the operator's objects, and serves no FluxInstance either. "
        "Correct its target, pass it to the component that has the object, or drop it."
    )
    fields = [*_ONLY_FOR_FLUX, *(() if own_namespace else ["cluster_type"])]
    problems: dict[tuple[str, str | int | None], str] = {(field, None): only_flux for field in fields}
    for field in _BY_CONTROLLER:
        problems |= {(field, name): only_flux for name in getattr(controllers, field) if name != OPERATOR}
    return _use(controllers, problems | {("patches", index): no_object for index in unmatched_patches})


def use_by_instance(controllers: Controllers, newest_version: str | None, sync: Sequence[Manifest]) -> Use:
    """`sync` holds the source and the Kustomization that the operator makes."""
    if newest_version:
        _refuse_missing_shards(controllers, newest_version)
        _refuse_retired_gate(controllers, newest_version)
    only_operator = "has no effect on FluxInstance, and its FluxOperator does not get it. Pass it to that, or drop it."
    no_object = (
        "selects nothing that the operator makes for this instance, and does not serve its FluxOperator either. "
        "Select by kind and name, pass it to the component that has the object, or drop it."
    )
    patches = [*map(users_patch, Placeholders().hide(controllers.patches))]
    idle = unmatched(patches, [*_made_by_operator(controllers, sync)])
    return _use(controllers, _for_operator(only_operator) | {("patches", index): no_object for index in idle})


def _for_operator(problem: str) -> dict[tuple[str, str | int | None], str]:
    return {(field, OPERATOR): problem for field in _BY_CONTROLLER}


def _use(controllers: Controllers, problems: dict[tuple[str, str | int | None], str]) -> Use:
    settings = {(one.field, one.key): one for one in _settings(controllers)}
    idle = [(settings.pop(key), problem) for key, problem in problems.items() if key in settings]
    return Use(list(settings.values()), idle)


def _settings(controllers: Controllers) -> Iterator[Setting]:
    """Outputs are hidden, so that any two compare as equal."""
    defaults = Controllers()
    for field in (*_ONLY_FOR_FLUX, "cluster_type"):
        if (value := getattr(controllers, field)) != getattr(defaults, field):
            yield Setting(field, None, Placeholders().hide(value))
    for field in _BY_CONTROLLER:
        yield from (Setting(field, key, Placeholders().hide(one)) for key, one in getattr(controllers, field).items())
    yield from (Setting("patches", index, Placeholders().hide(one)) for index, one in enumerate(controllers.patches))


def _refuse_own_labels(controllers: Controllers) -> None:
    layers = {"Controllers": controllers} | {
        f'Controllers.overrides["{name}"]': controllers.layers(name)[-1] for name in controllers.overrides
    }
    for argument, options in layers.items():
        if taken := [key for key in OWN_LABELS if key in options.labels]:
            raise OptionError(f"{argument}.labels", f'the install sets "{taken[0]}" itself. Use another key.')


def _refuse_missing_shards(controllers: Controllers, version: str) -> None:
    if release_numbers(version.replace(".x", ".0")) >= FIRST_WITH_SHARDED_WATCHER:
        return
    names = (deployment_name(_WATCHER, shard) for shard in controllers.shards_of(_WATCHER))
    idle = [f'overrides["{name}"]' for name in names if name in controllers.overrides]
    if [name for name in controllers.selected if controllers.shards_of(name)] == [_WATCHER]:
        idle.append("sharding")
    if idle:
        raise OptionError(
            f"Controllers.{idle[0]}", f"{_WATCHER} has no shards in Flux {version}. Drop this, or raise version to 2.9."
        )


def _refuse_retired_gate(controllers: Controllers, version: str) -> None:
    administrators = " and ".join(name for name in APPLIERS if name in controllers.selected)
    if controllers.object_level_workload_identity is False and is_identity_always_on(version) and administrators:
        raise OptionError(
            "Controllers.object_level_workload_identity",
            f"is False, but Flux {version} cannot turn it off for {administrators}, since a cluster administrator may "
            "make any token. Drop this: the other controllers have no such right from Flux 2.10 on.",
        )


def _made_by_operator(controllers: Controllers, sync: Sequence[Manifest]) -> Iterator[Candidate]:
    """As far as every release agrees. The operator patches them before it adds labels of its own."""
    yield Candidate(CRD, "apiextensions.k8s.io", r".*\.fluxcd\.io", is_pattern=True)
    yield Candidate("ClusterRole", _RBAC, "(crd-controller|flux-edit|flux-view)(-.*)?", is_pattern=True)
    yield Candidate("ClusterRoleBinding", _RBAC, "(crd-controller|cluster-reconciler)(-.*)?", is_pattern=True)
    yield Candidate("ResourceQuota", "", "critical-pods(-.*)?", is_pattern=True)
    for name in ("allow-egress", "allow-scraping", "allow-webhooks") * controllers.network_policy:
        yield Candidate("NetworkPolicy", "networking.k8s.io", name)
    for controller in controllers.selected:
        yield from _made_for(controller, controllers)
    for item in sync:
        name = ".*" if item["metadata"]["name"] == NAMESPACE_PLACEHOLDER else re.escape(item["metadata"]["name"])
        yield Candidate(item["kind"], Candidate.of(item).group, name, is_pattern=True)


def _made_for(controller: str, controllers: Controllers) -> Iterator[Candidate]:
    yield Candidate("ServiceAccount", "", controller)
    if controller == "notification-controller":
        yield Candidate("Service", "", "webhook-receiver")
    for shard in (None, *controllers.shards_of(controller)):
        name = deployment_name(controller, shard)
        labels = {
            "app.kubernetes.io/component": controller,
            "app.kubernetes.io/part-of": "flux",
            "control-plane": "controller",
        }
        has_more = any(options.labels for options in controllers.layers(controller, shard))
        yield Candidate("Deployment", "apps", name, labels=None if has_more else labels)
        if controller in ("source-controller", "notification-controller", _WATCHER):
            yield Candidate("Service", "", name)
        if controller == "source-controller" and controllers.storage:
            yield Candidate("PersistentVolumeClaim", "", name)
