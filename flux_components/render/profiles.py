"""Size, lockdown, workload identity and OpenShift: what each does to a controller."""

from typing import NamedTuple

from flux_components.errors import OptionError
from flux_components.options.controllers import Controllers
from flux_components.options.profiles import APPLIERS, CLOUD_CLIENTS
from flux_components.options.scalars import release_numbers
from flux_components.render import pods
from flux_components.render.fields import merge
from flux_components.render.release import Manifest
from flux_components.render.release_shape import unknown_shape

_SOURCE, _KUSTOMIZE, _HELM = "source-controller", "kustomize-controller", "helm-controller"
_FIRST_WITH_IDENTITY_LOCKDOWN = (2, 7, 0)
_FIRST_WITHOUT_IDENTITY_GATE = (2, 10, 0)
_IDENTITY_GATE = "ObjectLevelWorkloadIdentity"
_TOKENS = "serviceaccounts/token"
SHARED_ROLE = "crd-controller"
TOKEN_RULE = {"apiGroups": [""], "resources": [_TOKENS], "verbs": ["create"]}


class _Size(NamedTuple):
    """Resources are (CPU, memory)."""

    applies_at_once: int
    dependency_retry: str
    fetches_at_once: int | None
    cached_indexes: int
    requests: tuple[str, str]
    applier_limits: tuple[str, str]
    other_limits: tuple[str, str]


_SIZES = {
    "small": _Size(5, "10s", None, 10, ("100m", "64Mi"), ("1000m", "512Mi"), ("1000m", "512Mi")),
    "medium": _Size(10, "5s", 5, 50, ("100m", "128Mi"), ("2000m", "1Gi"), ("2000m", "1Gi")),
    "large": _Size(20, "5s", 10, 100, ("100m", "256Mi"), ("3000m", "3Gi"), ("2000m", "2Gi")),
}


def apply_profiles(deployment: Manifest, controller: str, controllers: Controllers, version: str) -> None:
    container = pods.main_container(deployment)
    container["args"] += _lockdown_flags(controller, controllers) + _identity_flags(controller, controllers, version)
    if controllers.size:
        merge(container, _sized(controller, controllers.size))
    if controllers.cluster_type == "openshift":
        # OpenShift assigns these itself, and refuses a pod that asks for a group outside its namespace's range.
        deployment["spec"]["template"]["spec"].pop("securityContext", None)
        for field in ("runAsNonRoot", "runAsUser", "runAsGroup", "seccompProfile"):
            container.get("securityContext", {}).pop(field, None)


def settle_token_right(objects: list[Manifest], controllers: Controllers, version: str) -> None:
    """Only object-level workload identity needs tokens of other ServiceAccounts. Flux grants them until 2.9."""
    roles = {item["metadata"]["name"]: item for item in objects if item["kind"] == "ClusterRole"}
    flags = [pods.main_container(item)["args"] for item in objects if item["kind"] == "Deployment"]
    if controllers.object_level_workload_identity is False:
        for role in (role for role in roles.values() if role.get("rules")):
            for rule in (rule for rule in role["rules"] if _TOKENS in rule.get("resources", ())):
                rule["resources"].remove(_TOKENS)
            role["rules"] = [rule for rule in role["rules"] if rule.get("resources") != []]
    # Whoever opened the gate with a flag or a patch keeps what it stood for.
    elif controllers.object_level_workload_identity or f"{_IDENTITY_GATE}=true" in str((flags, controllers.patches)):
        if SHARED_ROLE not in roles:
            finding = f"no ClusterRole {SHARED_ROLE} holds the controllers' rights"
            raise unknown_shape("Controllers.object_level_workload_identity", version, finding)
        if not any(_TOKENS in rule.get("resources", ()) for rule in roles[SHARED_ROLE].get("rules") or ()):
            merge(roles[SHARED_ROLE], {"rules": [TOKEN_RULE]})


def is_identity_always_on(version: str) -> bool:
    """Such a release has no gate for it, and grants no tokens. `version` may be a minor release, as `2.10.x`."""
    return release_numbers(version.replace(".x", ".0")) >= _FIRST_WITHOUT_IDENTITY_GATE


def _sized(controller: str, name: str) -> Manifest:
    size, flags = _SIZES[name], []
    if controller in APPLIERS:
        flags = [f"--concurrent={size.applies_at_once}", f"--requeue-dependency={size.dependency_retry}"]
    elif controller == _SOURCE:
        flags = [f"--concurrent={size.fetches_at_once}"] if size.fetches_at_once else []
        flags += [
            f"--helm-cache-max-size={size.cached_indexes}",
            "--helm-cache-ttl=720m",
            "--helm-cache-purge-interval=60m",
        ]
    elif name != "small":
        return {}
    amounts = {
        "requests": size.requests,
        "limits": size.applier_limits if controller in APPLIERS else size.other_limits,
    }
    return {
        "args": flags,
        "resources": {group: {"cpu": cpu, "memory": memory} for group, (cpu, memory) in amounts.items()},
    }


def _lockdown_flags(controller: str, controllers: Controllers) -> list[str]:
    if not controllers.multitenant or controller == _SOURCE:
        return []
    flags = ["--no-cross-namespace-refs=true"]
    if controller == _KUSTOMIZE:
        flags.append("--no-remote-bases=true")
    if controller in APPLIERS:
        flags.append(f"--default-service-account={controllers.tenant_service_account or 'default'}")
    return flags


def _identity_flags(controller: str, controllers: Controllers, version: str) -> list[str]:
    has_lockdown = release_numbers(version) >= _FIRST_WITH_IDENTITY_LOCKDOWN
    if controllers.multitenant_workload_identity and not has_lockdown:
        raise OptionError(
            "Controllers.multitenant_workload_identity", f"needs Flux 2.7, and version is {version}. Raise version."
        )
    # A controller does not start with a gate that it does not know.
    has_gate = controller in (*CLOUD_CLIENTS, _KUSTOMIZE) or (controller == _HELM and has_lockdown)
    is_on = controllers.object_level_workload_identity
    if is_on is None or not has_gate or not (is_on or has_lockdown):
        return []
    flags = [] if is_identity_always_on(version) else [f"--feature-gates={_IDENTITY_GATE}={str(is_on).lower()}"]
    if controllers.multitenant_workload_identity:
        accounts = {
            "--default-service-account": (CLOUD_CLIENTS, controllers.tenant_service_account),
            "--default-decryption-service-account": ((_KUSTOMIZE,), controllers.tenant_decryption_service_account),
            "--default-kubeconfig-service-account": (APPLIERS, controllers.tenant_kubeconfig_service_account),
        }
        flags += [f"{flag}={name or 'default'}" for flag, (takers, name) in accounts.items() if controller in takers]
    return flags
