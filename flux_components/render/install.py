"""The objects of an install: what `flux install --export` prints, with our further options."""

from collections.abc import Mapping

from flux_components.errors import OptionError
from flux_components.options.controllers import Controllers
from flux_components.options.scalars import release_numbers
from flux_components.render import network, pods, profiles
from flux_components.render.fields import merge
from flux_components.render.network_policies import narrow_to_flux
from flux_components.render.release import EXTERNAL_ARTIFACT_GATE, KINDS_NAMED_AFTER_NAMESPACE, Manifest, Release
from flux_components.render.release_shape import CLUSTER_SCOPED, refuse_unknown_shape
from flux_components.render.shards import split_into_shards
from flux_components.render.storage import attach_volume

CRD = "CustomResourceDefinition"
PRUNE = "kustomize.toolkit.fluxcd.io/prune"
# No other level admits such pods, and some distributions enforce one by default.
HOST_NETWORK_LABELS = {
    "pod-security.kubernetes.io/enforce": "privileged",
    "pod-security.kubernetes.io/warn": "privileged",
}
OWN_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/part-of", "app.kubernetes.io/version")
_READ_EXTERNAL_ARTIFACTS = ("kustomize-controller", "helm-controller")
_LAST_WITH_LITERAL_EVENTS_NAMESPACE = (2, 7, 0)


def render_install(
    release: Release,
    namespace: str,
    controllers: Controllers,
    *,
    own_namespace: bool,
    pull_secret: str | None,
    api_server: Mapping[str, str],
) -> list[Manifest]:
    """Turn the release's objects, in place, into those of one install. Patches are not applied here."""
    refuse_unknown_shape(release, controllers, own_namespace=own_namespace)
    objects = [namespace_object(namespace, controllers)] if own_namespace else []
    objects += [item for item in release.shared if controllers.network_policy or item["kind"] != "NetworkPolicy"]
    for name, component in release.components.items():
        for account in (item for item in component if item["kind"] == "ServiceAccount"):
            pods.configure_service_account(account, controllers.layers(name))
        for shard, items in split_into_shards(name, component, controllers, release.version).items():
            objects += items
            for deployment in (item for item in items if item["kind"] == "Deployment"):
                _apply_install_flags(deployment, name, release, namespace, controllers, pull_secret)
                profiles.apply_profiles(deployment, name, controllers, release.version)
                objects += attach_volume(deployment, name, shard, controllers)
                ports = network.port_numbers(deployment)
                configure_pods(deployment, name, shard, controllers, api_server)
                network.admit_ports(release.shared, ports, network.port_numbers(deployment))
    profiles.settle_token_right(objects, controllers, release.version)
    if not own_namespace:
        narrow_to_flux(objects)
    own_roles = {item["metadata"]["name"] for item in objects if item["kind"] == "ClusterRole"}
    for item in objects:
        _place(item, namespace, own_roles)
        _label(item, namespace, release.version)
    return objects


def configure_pods(
    deployment: Manifest, controller: str, shard: str | None, controllers: Controllers, api_server: Mapping[str, str]
) -> None:
    """Apply the options that decide where and how the pods run, whichever release they are from."""
    pods.tolerate(deployment, controllers.toleration_keys)
    network.configure_network(deployment, controller, shard, controllers, api_server)
    pods.configure_deployment(deployment, controllers.layers(controller, shard))


def base_name(item: Manifest, namespace: str) -> str:
    """An object's name without the namespace's name in it."""
    name: str = item["metadata"]["name"]
    if item["kind"] == "Namespace":
        return "namespace"
    return name.removesuffix(f"-{namespace}") if item["kind"] in KINDS_NAMED_AFTER_NAMESPACE else name


def namespace_object(name: str, controllers: Controllers) -> Manifest:
    labels = {"pod-security.kubernetes.io/warn": "restricted", "pod-security.kubernetes.io/warn-version": "latest"}
    if controllers.cluster_type == "openshift":
        # OpenShift sets them itself, from what the namespace's accounts may do.
        labels = {}
    if controllers.host_network:
        labels |= HOST_NETWORK_LABELS
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def _place(item: Manifest, namespace: str, own_roles: set[str]) -> None:
    if item["kind"] not in CLUSTER_SCOPED:
        item["metadata"]["namespace"] = namespace
    if item["kind"] in KINDS_NAMED_AFTER_NAMESPACE:
        item["metadata"]["name"] += f"-{namespace}"
    role = item.get("roleRef", {})
    if role.get("kind") == "ClusterRole" and role["name"] in own_roles:
        role["name"] += f"-{namespace}"
    for subject in item.get("subjects", ()):
        if subject["kind"] == "ServiceAccount":
            subject["namespace"] = namespace


def _label(item: Manifest, namespace: str, version: str) -> None:
    labels = dict(zip(OWN_LABELS, (namespace, "flux", f"v{version}"), strict=True))
    merge(item["metadata"], {"labels": labels})
    if item["kind"] == "Deployment":
        merge(item["spec"]["template"]["metadata"], {"labels": labels})


def _apply_install_flags(
    deployment: Manifest, name: str, release: Release, namespace: str, controllers: Controllers, pull_secret: str | None
) -> None:
    service, container = deployment["metadata"]["name"], pods.main_container(deployment)
    container["image"] = f"{controllers.registry}/{container['image'].rpartition('/')[2]}"
    if pin := controllers.image_digests.get(name):
        container["image"] = pinned(container["image"], name, str(pin), f"Flux {release.version}")
    flags = {
        "--watch-all-namespaces": str(controllers.watch_all_namespaces).lower(),
        "--log-level": controllers.log_level,
        "--storage-adv-addr": f"{service}.$(RUNTIME_NAMESPACE).svc.{controllers.cluster_domain}.",
    }
    if name != "notification-controller":
        # There, the flag says where to listen.
        flags["--events-addr"] = _events_address(release, namespace, controllers)
    container["args"] = [
        f"{flag}={flags[flag]}" if (flag := argument.partition("=")[0]) in flags else argument
        for argument in container.get("args", ())
    ]
    # A release need not spell out a flag that it leaves at its default.
    container["args"] += [flag for flag in unusual_flags(controllers) if flag not in container["args"]]
    if name in _READ_EXTERNAL_ARTIFACTS and "source-watcher" in release.components:
        container["args"].append(EXTERNAL_ARTIFACT_GATE)
    merge(
        deployment["spec"]["template"]["spec"],
        {
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "imagePullSecrets": [{"name": pull_secret}] if pull_secret else [],
        },
    )


def unusual_flags(controllers: Controllers) -> list[str]:
    """Those that every controller takes, where they are not at their defaults."""
    flags = [] if controllers.watch_all_namespaces else ["--watch-all-namespaces=false"]
    return flags if controllers.log_level == "info" else [*flags, f"--log-level={controllers.log_level}"]


def pinned(image: str, controller: str, pin: str, release: str) -> str:
    """The digest decides what runs, so one that was left from another release would keep that release running."""
    named = image.partition("@")[0]
    tag, (pinned_tag, _, digest) = named.rpartition(":")[2], pin.rpartition("@")
    if pinned_tag and pinned_tag != tag:
        raise OptionError(
            f'Controllers.image_digests["{controller}"]',
            f"is for {pinned_tag}, and {release} has {controller} {tag}. Pass that tag with its digest.",
        )
    return f"{named}@{digest}"


def _events_address(release: Release, namespace: str, controllers: Controllers) -> str:
    if "notification-controller" not in release.components:
        return ""
    is_literal = release_numbers(release.version) <= _LAST_WITH_LITERAL_EVENTS_NAMESPACE
    where = namespace if is_literal else "$(RUNTIME_NAMESPACE)"
    return f"http://notification-controller.{where}.svc.{controllers.cluster_domain}./"
