"""What `Controllers` means for a FluxInstance: its own fields, and patches for the options that it has none for.

The Flux version may be a range, so no manifests are at hand. Our own renderer edits a sketch of each Deployment
instead, and what it changed there becomes the patches.
"""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flux_components.errors import OptionError
from flux_components.options.controllers import DEFAULT_COMPONENTS, DEFAULT_DOMAIN, Controllers
from flux_components.options.profiles import DEFAULT_SHARD_KEY, deployment_name
from flux_components.render import network, pods, profiles
from flux_components.render.fields import merge
from flux_components.render.install import HOST_NETWORK_LABELS, configure_pods, unusual_flags
from flux_components.render.patches import Patch
from flux_components.render.release import Manifest
from flux_components.render.shards import ROLE

_SERVE_ARTIFACTS = ("source-controller", "source-watcher")
_NOTIFICATION = "notification-controller"
_PORTS = {"http": 9090, "http-webhook": 9292, "http-prom": 8080, "healthz": 9440}
_PORT_OF_POLICY = {"allow-scraping": "http-prom", "allow-webhooks": "http-webhook"}
_NOT_TEXT_IN_YAML = ("true", "false", "yes", "no", "y", "n", "on", "off", "null")
# Flux's pods have one container until the user's patches, which come last, add another.
_CONTAINER = "/spec/template/spec/containers/0"


def instance_fields(
    controllers: Controllers,
    newest_version: str | None,
    *,
    namespace: str,
    pull_secret: str | None,
    api_server: Mapping[str, str],
) -> tuple[Manifest, list[Patch]]:
    """The part of the instance's `spec` that `controllers` decides, and the kustomize patches, not yet as text."""
    patches: list[Patch] = []
    listening: list[dict[str, int]] = []
    for controller in controllers.selected:
        patches += _pin_patches(controller, controllers)
        patches += _account_patches(controller, controllers)
        for shard in (None, *controllers.shards_of(controller)):
            sketch = _sketch(controller, shard, controllers)
            edited = copy.deepcopy(sketch)
            # They follow the operator's own, and the last value of a flag wins.
            pods.main_container(edited)["args"] += unusual_flags(controllers)
            configure_pods(edited, controller, shard, controllers, api_server)
            listening.append(network.port_numbers(edited))
            target = _target(controller, shard, controllers)
            patches += [{"patch": body, "target": target} for body in _deployment_patches(sketch, edited)]
    if controllers.host_network:
        patches.append(_metadata_patch("Namespace", namespace, {"labels": HOST_NETWORK_LABELS}, {}))
        patches += _policy_patches(listening) if controllers.network_policy else []
    if controllers.object_level_workload_identity and (
        not newest_version or profiles.is_identity_always_on(newest_version)
    ):
        # Until 0.59 at least, the operator counts on finding this rule.
        step = {"op": "add", "path": "/rules/-", "value": profiles.TOKEN_RULE}
        patches.append({"patch": [step], "target": {"kind": "ClusterRole", "name": f"{profiles.SHARED_ROLE}(-.*)?"}})
    return _spec(controllers, pull_secret), [*patches, *map(users_patch, controllers.patches)]


def _spec(controllers: Controllers, pull_secret: str | None) -> Manifest:
    spec: Manifest = {}
    cluster = {
        "type": _unless("kubernetes", controllers.cluster_type),
        "size": controllers.size,
        "domain": _unless(DEFAULT_DOMAIN, controllers.cluster_domain),
        "networkPolicy": _unless(True, controllers.network_policy),
        "multitenant": _unless(False, controllers.multitenant),
        "objectLevelWorkloadIdentity": _unless(False, controllers.object_level_workload_identity),
        "multitenantWorkloadIdentity": _unless(False, controllers.multitenant_workload_identity),
        "tenantDefaultServiceAccount": _unless("default", controllers.tenant_service_account),
        "tenantDefaultDecryptionServiceAccount": _unless("default", controllers.tenant_decryption_service_account),
        "tenantDefaultKubeConfigServiceAccount": _unless("default", controllers.tenant_kubeconfig_service_account),
    }
    merge(
        spec,
        {
            "distribution": {"registry": controllers.registry, "imagePullSecret": pull_secret},
            "components": None if set(controllers.selected) == set(DEFAULT_COMPONENTS) else controllers.selected,
            "cluster": cluster,
        },
    )
    if sharding := controllers.sharding:
        _refuse_names_that_are_not_text(sharding.shards)
        key, kept = _unless(DEFAULT_SHARD_KEY, sharding.key), "persistent" if sharding.persistent else None
        merge(spec, {"sharding": {"shards": sharding.shards, "key": key, "storage": kept}})
    if storage := controllers.storage:
        spec["storage"] = {"class": storage.storage_class, "size": storage.size}
    return spec


def _refuse_names_that_are_not_text(shards: Sequence[str]) -> None:
    for name in shards:
        if not name[0].isalpha() or name in _NOT_TEXT_IN_YAML:
            raise OptionError(
                "Sharding.shards",
                f'the operator writes "{name}" into YAML without quotes, and may then not read it as text. '
                f'Call it "shard-{name}".',
            )


def _unless(default: object, value: object) -> object:
    return None if value == default else value


def _sketch(controller: str, shard: str | None, controllers: Controllers) -> Manifest:
    """As much of a Deployment as our options look at, and as every release has it."""
    name, ports, flags, spec = deployment_name(controller, shard), ["http-prom", "healthz"], [], {}
    if controller == _NOTIFICATION:
        ports = ["http", "http-webhook", *ports]
    elif _NOTIFICATION in controllers.selected:
        flags.append(f"--events-addr=http://{_NOTIFICATION}/")
    if controller in _SERVE_ARTIFACTS:
        ports, spec = ["http", *ports], {"strategy": {"type": "Recreate"}}
        flags.append(f"--storage-adv-addr={name}")
    listed = [{"containerPort": _PORTS[port], "name": port, "protocol": "TCP"} for port in ports]
    template = {
        "metadata": {"annotations": {"prometheus.io/port": str(_PORTS["http-prom"])}},
        "spec": {"containers": [{"name": "manager", "args": flags, "ports": listed}]},
    }
    return {
        "metadata": {"name": name},
        "spec": {**spec, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def _target(controller: str, shard: str | None, controllers: Controllers) -> dict[str, str]:
    target = {"kind": "Deployment", "name": deployment_name(controller, shard)}
    # kustomize also finds a shard under its controller's name.
    return target | {"annotationSelector": f"{ROLE}!=shard"} if controllers.sharding and not shard else target


def _deployment_patches(sketch: Manifest, edited: Manifest) -> Iterator[Manifest | list[Manifest]]:
    """A strategic merge cannot append to a list, and would blend a variable with Flux's of the same name."""
    before, after = (item["spec"]["template"]["spec"].pop("containers")[0] for item in (sketch, edited))
    variables = after.get("env", [])
    container: Manifest = {}
    dropped = [{"name": variable["name"], "$patch": "delete"} for variable in variables]
    merge(container, {"resources": after.get("resources"), "env": dropped})
    merged = _changes(sketch, edited)
    if container:
        merge(merged, {"spec": {"template": {"spec": {"containers": [{"name": "manager", **container}]}}}})
    if merged:
        merge(merged, {"metadata": sketch["metadata"]})
        yield {"apiVersion": "apps/v1", "kind": "Deployment", **merged}
    added = [("args/-", flag) for flag in after["args"] if flag not in before["args"]]
    added += [("env/-", variable) for variable in variables]
    added += [("ports", after["ports"])] if after["ports"] != before["ports"] else []
    if added:
        yield [{"op": "add", "path": f"{_CONTAINER}/{path}", "value": value} for path, value in added]


def _changes(before: Manifest, after: Manifest) -> Manifest:
    return {
        key: _changes(before[key], value) if isinstance(before.get(key), dict) else value
        for key, value in after.items()
        if value != before.get(key)
    }


def _pin_patches(controller: str, controllers: Controllers) -> list[Patch]:
    if controller not in controllers.image_digests:
        return []
    tag, _, digest = str(controllers.image_digests[controller]).rpartition("@")
    path, named = f"{_CONTAINER}/image", f"{controller}:{tag}" if tag else controller
    # The operator's build then fails for a digest that is left from another release, which would keep that running.
    steps = [{"op": "test", "path": path, "value": f"fluxcd/{named}"}] if tag else []
    # The operator would write its own digest over an image that still has Flux's short name.
    registry = "docker.io/fluxcd" if controllers.registry == "fluxcd" else controllers.registry
    steps.append({"op": "replace", "path": path, "value": f"{registry}/{named}@{digest}"})
    with_shards = f"app.kubernetes.io/component={controller}"
    return [{"patch": steps, "target": {"kind": "Deployment", "labelSelector": with_shards}}]


def _account_patches(controller: str, controllers: Controllers) -> list[Patch]:
    account: Manifest = {"metadata": {}}
    pods.configure_service_account(account, controllers.layers(controller))
    if not account["metadata"]:
        return []
    return [_metadata_patch("ServiceAccount", controller, account["metadata"], {"name": controller})]


def _metadata_patch(kind: str, name: str, metadata: Manifest, selectors: Mapping[str, str]) -> Patch:
    body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **copy.deepcopy(metadata)}}
    return {"patch": body, "target": {"kind": kind, **selectors}}


def _policy_patches(listening: list[dict[str, int]]) -> Iterator[Patch]:
    """A rule of our own, since releases differ in the ports that theirs list."""
    for policy, port in _PORT_OF_POLICY.items():
        if ports := [{"port": each[port], "protocol": "TCP"} for each in listening if port in each]:
            rule = {"from": [{"namespaceSelector": {}}], "ports": ports}
            step = {"op": "add", "path": "/spec/ingress/-", "value": rule}
            yield {"patch": [step], "target": {"kind": "NetworkPolicy", "name": policy}}


def users_patch(patch: Any) -> Patch:
    """The operator patches before it sets the namespace, so a patch that names one would find nothing."""
    body, target = patch["patch"], dict(patch["target"])
    if not target:
        name = body["metadata"].get("name") if isinstance(body.get("metadata"), Mapping) else None
        target = {"kind": body["kind"], "name": re.escape(name)} if "kind" in body and isinstance(name, str) else {}
    if target.pop("namespace", None):
        target = target or {"name": ".*"}
    return {"patch": body, "target": target}
