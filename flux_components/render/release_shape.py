"""What rendering counts on in a release. A release that is made otherwise is refused, so that no option goes astray."""

from collections.abc import Iterator

from flux_components.errors import OptionError
from flux_components.model.objects import CRD, HELM_API, SOURCE_API, SYNC_KINDS
from flux_components.options.controllers import DEFAULT_DOMAIN, DEFAULT_REGISTRY, Controllers
from flux_components.render import network, pods, storage
from flux_components.render.release import Manifest, Release

CLUSTER_SCOPED = ("Namespace", "ClusterRole", "ClusterRoleBinding", CRD)
_NAMESPACED = (
    *("ConfigMap", "Deployment", "NetworkPolicy", "PodDisruptionBudget", "ResourceQuota", "Role", "RoleBinding"),
    *("Service", "ServiceAccount"),
)
# Our fields are those of these versions, so no other can take their place.
_APIS = (*SYNC_KINDS, (HELM_API, "HelmRelease"), (SOURCE_API, "HelmChart"), (SOURCE_API, "HelmRepository"))


def refuse_unknown_shape(release: Release, controllers: Controllers, *, own_namespace: bool) -> None:
    for argument, finding in _findings(release, controllers, own_namespace=own_namespace):
        raise unknown_shape(argument, release.version, finding)


def unknown_shape(argument: str, version: str, finding: str) -> OptionError:
    way_on = "name an older release" if argument == "version" else "do without this option"
    return OptionError(
        argument,
        f"in Flux {version}, {finding}. This package does not know that. Upgrade flux-components, or {way_on}.",
    )


def _findings(release: Release, controllers: Controllers, *, own_namespace: bool) -> Iterator[tuple[str, str]]:
    for item in (item for items in (release.shared, *release.components.values()) for item in items):
        if item["kind"] not in (*CLUSTER_SCOPED, *_NAMESPACED):
            yield "version", f"there is a {item['kind']}, {item['metadata']['name']}"
        if item["kind"] == CRD:
            yield from (("version", finding) for finding in _unserved(item["spec"]))
    for name, items in release.components.items():
        services = [item for item in items if item["kind"] == "Service"]
        for deployment in (item for item in items if item["kind"] == "Deployment"):
            for argument, lack in _lacks(name, deployment, services, controllers, own_namespace=own_namespace):
                yield argument, f"{name} {lack}"


def _unserved(crd: Manifest) -> Iterator[str]:
    served = [f"{crd['group']}/{version['name']}" for version in crd["versions"] if version.get("served", True)]
    for api, kind in _APIS:
        if (api.partition("/")[0], kind) == (crd["group"], crd["names"]["kind"]) and served and api not in served:
            yield f"{kind} is served as {' and '.join(served)}, and not as {api}"


def _lacks(
    name: str, deployment: Manifest, services: list[Manifest], controllers: Controllers, *, own_namespace: bool
) -> Iterator[tuple[str, str]]:
    pod, container = deployment["spec"]["template"]["spec"], pods.main_container(deployment)
    is_alone = len(pod["containers"]) == 1 and not pod.get("initContainers")
    has_app_label = deployment["spec"]["selector"].get("matchLabels") == {"app": deployment["metadata"]["name"]}
    ports = [port.get("name") for port in container.get("ports", ())]
    probes = [container[probe].get("httpGet", {}) for probe in container if probe.endswith("Probe")]
    targets = [port.get("targetPort") for service in services for port in service["spec"].get("ports", ())]
    named = {*ports, *(probe.get("port") for probe in probes), *targets}
    can_move_ports = {"http-prom", "healthz"} <= {*ports} and named <= {*network.PORT_NAMES}
    is_source = name == "source-controller"
    hides_address = is_source and not ("http" in ports and network.value_of(container, "--storage-adv-addr"))

    by_app, address = 'is not selected by the label "app" alone', "has no --storage-adv-addr for a port named http"
    if controllers.registry != DEFAULT_REGISTRY and not is_alone:
        yield "Controllers.registry", "has a second container"
    if controllers.host_network and not (is_alone and can_move_ports):
        yield "Controllers.host_network", "has other ports, or other names for them"
    if controllers.shards_of(name) and (hides_address or not has_app_label):
        yield "Controllers.sharding", address if hides_address else by_app
    if controllers.network_policy and not own_namespace and not has_app_label:
        yield "Controllers.network_policy", f"{by_app}, which keeps the policies off other pods of the namespace"
    if controllers.effective_dns_policy == "Default" and hides_address:
        yield "Controllers.dns_policy", address
    if controllers.cluster_domain != DEFAULT_DOMAIN and hides_address:
        yield "Controllers.cluster_domain", address
    if controllers.storage and is_source and not storage.mount_of(container):
        yield "Controllers.storage", "mounts no volume at its --storage-path"
