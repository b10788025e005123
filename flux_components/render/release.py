"""A release's manifests, parsed and sorted by controller."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from flux_components import bounded_yaml
from flux_components.data_shapes import IfPresent, misfit
from flux_components.errors import DistributionError, OptionError
from flux_components.options.inputs import suggestion

Manifest = dict[str, Any]
Load = Callable[[str], list[Any]]

EXTERNAL_ARTIFACT_GATE = "--feature-gates=ExternalArtifact=true"
KINDS_NAMED_AFTER_NAMESPACE = ("ClusterRole", "ClusterRoleBinding", "ResourceQuota")
COMPONENTS_FILE = "gotk-components.yaml"

# What rendering reads or edits.
_TEXTS = IfPresent({str: str})
_NAMED = {"name": str}
_OBJECT = {"apiVersion": str, "kind": str, "metadata": _NAMED}
_SHARED_FIELDS = {
    "metadata": {"namespace": IfPresent(str), "labels": _TEXTS, "annotations": _TEXTS},
    "subjects": IfPresent([{"kind": str, "name": str}]),
    "roleRef": IfPresent(_NAMED),
}
_CONTAINER = {
    "name": str,
    "image": str,
    "args": IfPresent([str]),
    "env": IfPresent([_NAMED]),
    "ports": IfPresent([{"containerPort": int}]),
}
_POD = {"metadata": {"labels": _TEXTS}, "spec": {"containers": [_CONTAINER]}}
_FIELDS_BY_KIND: dict[str, dict[str, Any]] = {
    "CustomResourceDefinition": {"spec": {"group": str, "names": {"kind": str}, "versions": [_NAMED]}},
    "Deployment": {"spec": {"selector": dict, "template": _POD}},
    "NetworkPolicy": {"spec": {"ingress": IfPresent([{"ports": IfPresent([{"port": (int, str)}])}])}},
}


@dataclass(frozen=True)
class Release:
    """Objects as Flux publishes them: no namespace, no options."""

    version: str
    shared: list[Manifest]
    components: dict[str, list[Manifest]]


def parse_release(
    version: str, files: Mapping[str, str], components: Iterable[str], load: Load = bounded_yaml.load
) -> Release:
    """Read the files of a release, or an export, keeping the named controllers."""
    wanted = list(components)
    # Unused controllers' CRDs are most of the text, so their files are not parsed.
    unused = {
        name.rpartition(".")[0]: name
        for name, text in files.items()
        if name != COMPONENTS_FILE and name.rpartition(".")[0] not in wanted and "\nkind: Deployment\n" in text
    }
    used = sorted(files.keys() - unused.values())
    objects = [item for name in used for item in parse_objects(name, files[name], load)]
    if COMPONENTS_FILE in files:
        objects = _before_export(version, objects)
    shared: list[Manifest] = []
    found: dict[str, list[Manifest]] = {}
    for item in objects:
        component = item["metadata"].get("labels", {}).get("app.kubernetes.io/component")
        (found.setdefault(component, []) if component else shared).append(item)
    for name in wanted:
        if not any(item["kind"] == "Deployment" for item in found.get(name, ())):
            offered = sorted({*found, *unused} - {name})
            raise OptionError(
                "Controllers.components",
                f'the manifests of Flux {version} have no "{name}". {suggestion(name, offered)}',
            )
    if not any(item["kind"] == "ClusterRoleBinding" for item in shared):
        raise DistributionError(f"the manifests of Flux {version} lack rbac.yaml. Provide the whole release.")
    return Release(version, shared, {name: found[name] for name in wanted})


def parse_objects(name: str, text: str, load: Load = bounded_yaml.load) -> list[Manifest]:
    try:
        documents = load(text)
    except bounded_yaml.YamlError as error:
        raise DistributionError(f"{name} {error.located}. Fetch the release again.") from None
    for document in documents:
        if misfit(document, _OBJECT):
            raise DistributionError(f"{name} holds something that is not a Kubernetes object. Fetch the release again.")
        kind = document["kind"]
        wrong = misfit(document, _SHARED_FIELDS | _FIELDS_BY_KIND.get(kind, {}))
        if not wrong and kind == "Deployment" and not document["spec"]["template"]["spec"]["containers"]:
            wrong = "it has no container"
        if wrong:
            raise DistributionError(
                f"{name} holds a damaged {kind} {document['metadata']['name']}: {wrong}. Fetch the release again."
            )
    return documents


def _before_export(version: str, objects: list[Manifest]) -> list[Manifest]:
    """Undo what `flux install --export` did that rendering does not overwrite."""
    versions = {item["metadata"].get("labels", {}).get("app.kubernetes.io/version") for item in objects}
    if versions != {f"v{version}"}:
        holds = ", ".join(sorted(str(found) for found in versions if found)) or "no version label"
        raise DistributionError(
            f"{COMPONENTS_FILE} holds {holds}, and version asks for {version}. Change version, or export that release."
        )
    namespace = next((item["metadata"]["namespace"] for item in objects if "namespace" in item["metadata"]), "")
    for item in objects:
        item["metadata"].pop("namespace", None)
        if item["kind"] in KINDS_NAMED_AFTER_NAMESPACE:
            for named in (item["metadata"], item.get("roleRef", {})):
                if "name" in named:
                    named["name"] = named["name"].removesuffix(f"-{namespace}")
        if item["kind"] == "Deployment":
            for container in item["spec"]["template"]["spec"]["containers"]:
                container["args"] = [arg for arg in container.get("args", ()) if arg != EXTERNAL_ARTIFACT_GATE]
    return [item for item in objects if item["kind"] != "Namespace"]
