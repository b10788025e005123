"""Takes these differences between `render()` and Flux Operator out of an object, and no others.

- The operator turns object-level workload identity off unless it is set, and pins images by its own digests.
- It puts its labels and annotations on every object, and `safe-to-evict` on pods. We label pods with their version.
- Alerts and Receivers may name its kinds, and the controllers have rights on them.
- Before Flux 2.9, its `allow-scraping` admits the host ports that source-watcher's shards would have.
- Our flags and variables follow its own, host ports get rules of their own, and a persistent shard has no scratch
  volume.
"""

import copy
import json
import re

OPERATORS_GROUP = "fluxcd.controlplane.io"
OPERATORS_KINDS = ("FluxInstance", "ResourceSet", "ResourceSetInputProvider")
OPERATORS_MARKS = (f"{OPERATORS_GROUP}/", "kustomize.toolkit.fluxcd.io/", "app.kubernetes.io/managed-by")
IDENTITY_GATE = "ObjectLevelWorkloadIdentity"


def comparable(stored, controllers):
    item = {key: copy.deepcopy(value) for key, value in stored.items() if key != "status"}
    item["metadata"] = {"name": stored["metadata"]["name"]} | {
        field: without(stored["metadata"].get(field, {}), OPERATORS_MARKS) for field in ("labels", "annotations")
    }
    if item["kind"] == "Deployment":
        level_pods(item["spec"]["template"], stored["metadata"]["namespace"], controllers)
    elif item["kind"] == "ClusterRole":
        item["rules"] = [rule for rule in item["rules"] if is_compared(rule, controllers)]
    elif item["kind"] == "NetworkPolicy":
        item["spec"]["ingress"] = admitted(item["spec"]["ingress"], idle_ports(item, controllers))
    elif item["kind"] == "CustomResourceDefinition":
        item["spec"] = without_operators_kinds(item["spec"])
    return item


def without(marks, prefixes):
    return {key: value for key, value in marks.items() if not key.startswith(prefixes)}


def level_pods(template, namespace, controllers):
    metadata, (container,) = template["metadata"], template["spec"]["containers"]
    metadata["annotations"].pop("cluster-autoscaler.kubernetes.io/safe-to-evict", None)
    metadata["labels"] = without(metadata["labels"], ("app.kubernetes.io/instance", "app.kubernetes.io/version"))
    container["args"] = effective_flags(container["args"], namespace)
    if controllers.object_level_workload_identity is None and container["args"].get(IDENTITY_GATE) == "false":
        del container["args"][IDENTITY_GATE]
    mounted = [mount["name"] for mount in container["volumeMounts"]]
    template["spec"]["volumes"] = {one["name"]: one for one in template["spec"]["volumes"] if one["name"] in mounted}
    container["env"] = effective_variables(container["env"])
    name, tag, digest = re.fullmatch(r"(.*/[-\w]+)(:[^@]+)?(@.+)?", container["image"]).groups()
    pin = controllers.image_digests.get(name.rpartition("/")[2])
    container["image"] = (name, tag if not pin or "@" in pin else None, digest if pin else None)


def effective_flags(arguments, namespace):
    """The last value of a flag wins, and feature gates add up."""
    flags = {}
    for argument in arguments:
        flag, _, value = argument.replace("$(RUNTIME_NAMESPACE)", namespace).partition("=")
        flags |= dict(gate.split("=") for gate in value.split(",")) if flag == "--feature-gates" else {flag: value}
    return flags


def effective_variables(variables):
    """Their order matters only where one refers to another."""
    seen = {}
    for variable in variables:
        assert variable["name"] not in seen
        seen[variable["name"]] = variable, [name for name in seen if f"$({name})" in variable.get("value", "")]
    return seen


def is_compared(rule, controllers):
    if rule.get("resources") == ["serviceaccounts/token"]:
        return controllers.object_level_workload_identity is not None
    return rule.get("apiGroups") != [OPERATORS_GROUP]


def idle_ports(policy, controllers):
    """The metrics ports of source-watcher's shards, in a release that has none."""
    if not policy["metadata"]["labels"]["app.kubernetes.io/version"].startswith(("v2.7.", "v2.8.")):
        return []
    return [
        controllers.first_host_port + 160 + 100 * index
        for index, _ in enumerate(controllers.shards_of("source-watcher"))
    ]


def admitted(rules, idle):
    """Who may reach which port, however the rules are cut. None stands for all ports."""
    pairs = {(json.dumps(rule["from"]), port.get("port")) for rule in rules for port in rule.get("ports", [{}])}
    return {(peers, port) for peers, port in pairs if port not in idle and (port is None or (peers, None) not in pairs)}


def without_operators_kinds(value):
    if isinstance(value, dict):
        return {key: without_operators_kinds(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_operators_kinds(item) for item in value if item not in OPERATORS_KINDS]
    return value
