"""Lets the controllers run in a cluster that has no network plugin, and so no DNS, yet."""

from collections.abc import Iterable, Mapping

from flux_components.errors import OptionError
from flux_components.options.controllers import Controllers
from flux_components.render import pods
from flux_components.render.fields import merge
from flux_components.render.release import Manifest

# A controller's place here gives it its ports, so that adding or dropping another moves none. Only ever append.
_PORT_ORDER = (
    "source-controller",
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
    "flux-operator",
)
_PORTS_EACH = 10
_PORTS_EACH_SHARD = 100
PORT_NAMES = ("http-prom", "healthz", "http", "http-webhook")
_LAST_PORT = 65535
_NOT_READY_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
)
# The kubelet sets this variable from the Service, which is made before the pods.
_EVENTS_WITHOUT_DNS = "http://$(NOTIFICATION_CONTROLLER_SERVICE_HOST)/"
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


def configure_network(
    deployment: Manifest, controller: str, shard: str | None, controllers: Controllers, api_server: Mapping[str, str]
) -> None:
    """Edit the Deployment in place. `api_server` holds the variables that give its address."""
    pod, container = deployment["spec"]["template"]["spec"], pods.main_container(deployment)
    if controllers.host_network:
        _use_host_network(deployment, _first_port(controller, shard, controllers))
    if controllers.tolerates_not_ready:
        pods.tolerate(deployment, _NOT_READY_TAINTS)
    merge(pod, {"dnsPolicy": controllers.effective_dns_policy})
    if controllers.effective_dns_policy == "Default":
        _use_addresses_for_names(container)
    for variable, value in api_server.items():
        pods.set_variable(container, {"name": variable, "value": value})


def port_numbers(deployment: Manifest) -> dict[str, int]:
    ports = pods.main_container(deployment).get("ports", ())
    return {port["name"]: port["containerPort"] for port in ports if port.get("name") in PORT_NAMES}


def admit_ports(shared: Iterable[Manifest], before: Mapping[str, int], after: Mapping[str, int]) -> None:
    """The old numbers stay, since the policies may also cover other pods of the namespace."""
    moved = {before[name]: number for name, number in after.items() if number != before[name]}
    for policy in (item for item in shared if item["kind"] == "NetworkPolicy"):
        for rule in policy["spec"].get("ingress", ()):
            added = [port | {"port": moved[port["port"]]} for port in rule.get("ports", ()) if port["port"] in moved]
            merge(rule, {"ports": added})


def _first_port(controller: str, shard: str | None, controllers: Controllers) -> int:
    order = [*_PORT_ORDER, *sorted(set(controllers.selected) - set(_PORT_ORDER))]
    block = [None, *controllers.shards_of(controller)].index(shard)
    return controllers.first_host_port + _PORTS_EACH_SHARD * block + _PORTS_EACH * order.index(controller)


def _use_host_network(deployment: Manifest, first_port: int) -> None:
    """Probes and Services name their ports, and so follow."""
    template, container = deployment["spec"]["template"], pods.main_container(deployment)
    if first_port + _PORTS_EACH - 1 > _LAST_PORT:
        raise OptionError("Controllers.first_host_port", f"leaves too few ports below {_LAST_PORT}. Lower it.")
    flags = {
        "http-prom": "--metrics-addr",
        "healthz": "--health-addr",
        "http": "--storage-addr" if value_of(container, "--storage-adv-addr") else "--events-addr",
        "http-webhook": "--receiverAddr",
    }
    for port in container.get("ports", ()):
        if port.get("name") in PORT_NAMES:
            number = first_port + PORT_NAMES.index(port["name"])
            port.update(containerPort=number, hostPort=number)
            set_flag(container, flags[port["name"]], f":{number}")
    if "prometheus.io/port" in template["metadata"].get("annotations", {}):
        template["metadata"]["annotations"]["prometheus.io/port"] = str(first_port)
    template["spec"]["hostNetwork"] = True
    # The old pod must free its ports first. Kubernetes refuses to apply Recreate over a defaulted RollingUpdate.
    one_out_first = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    deployment["spec"].setdefault("strategy", one_out_first)


def _use_addresses_for_names(container: Manifest) -> None:
    if (value_of(container, "--events-addr") or "").startswith("http"):
        set_flag(container, "--events-addr", _EVENTS_WITHOUT_DNS)
    if value_of(container, "--storage-adv-addr"):
        # Not the Service's address, which a proxy that comes with the network plugin may have to serve.
        port = next(port["containerPort"] for port in container["ports"] if port["name"] == "http")
        pods.set_variable(container, _POD_IP)
        set_flag(container, "--storage-adv-addr", f"$(POD_IP):{port}")


def value_of(container: Manifest, flag: str) -> str | None:
    return next((text.partition("=")[2] for text in container.get("args", ()) if text.startswith(f"{flag}=")), None)


def set_flag(container: Manifest, flag: str, value: str) -> None:
    if value_of(container, flag) is None:
        container["args"].append(f"{flag}={value}")
    else:
        container["args"] = [f"{flag}={value}" if text.startswith(f"{flag}=") else text for text in container["args"]]
