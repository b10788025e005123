"""Applies the user's patches with real kustomize, and explains the one that fails."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flux_components.errors import OptionError, PatchError
from flux_components.render.fields import with_whole_numbers
from flux_components.render.install import CRD, base_name
from flux_components.render.patch_targets import Candidate, unmatched
from flux_components.render.patch_targets import Patch as Patch
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER
from flux_components.render.release import KINDS_NAMED_AFTER_NAMESPACE, Manifest

Kustomize = Callable[[Mapping[str, str | bytes]], list[Manifest]]
"""Builds a folder, given as file names and contents. Raises PatchError with kustomize's message."""

_TYPED_OPTIONS = {
    "tolerations": "tolerations=[...]",
    "topologySpreadConstraints": "topology_spread=[...]",
    "affinity": "affinity={...}",
    "imagePullSecrets": "image_pull_secret=...",
    "env": "env={...}",
    "args": "extra_args=[...]",
    "annotations": "annotations={...} or service_account_annotations={...}",
    "nodeSelector": "node_selector={...}",
}


def apply_patches(
    objects: list[Manifest], patches: Sequence[Patch], namespace: str, kustomize: Kustomize
) -> list[Manifest]:
    if not patches:
        return objects
    patches = _targeted(objects, patches, namespace)
    # The CRDs are nearly all of the text, and slow to pass through kustomize.
    with_crds = any(_may_match_crds(patch) for patch in patches)
    exposed = [item for item in objects if with_crds or item["kind"] != CRD]
    try:
        built = kustomize(_folder(exposed, patches))
    except PatchError as error:
        raise _explained(exposed, patches, kustomize, error) from None
    patched = {object_key(item): with_whole_numbers(item) for item in built}
    if renamed := patched.keys() - map(object_key, objects):
        kind, _, name = min(renamed)
        raise OptionError("Controllers.patches", f'a patch renames or moves the {kind} "{name}". Keep Flux\'s names.')
    patched |= {object_key(item): item for item in objects if not with_crds and item["kind"] == CRD}
    return [patched[object_key(item)] for item in objects if object_key(item) in patched]


def unmatched_patches(objects: list[Manifest], patches: Sequence[Patch], namespace: str) -> list[int]:
    """The positions of those that select no object."""
    return [*unmatched(_targeted(objects, patches, namespace), [*map(Candidate.of, objects)])]


def object_key(item: Manifest) -> tuple[str, str, str]:
    return item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"]


def _folder(objects: list[Manifest], patches: Sequence[Patch]) -> dict[str, str]:
    """JSON is YAML in which text can never be taken for anything else."""
    entries = []
    for index, patch in enumerate(patches):
        try:
            entry: dict[str, Any] = {"patch": json.dumps(patch["patch"], ensure_ascii=False)}
        except (TypeError, ValueError) as error:
            raise OptionError(
                f"Controllers.patches[{index}]", f"{error}. Use dicts, lists, text and numbers."
            ) from None
        entries.append(entry | {"target": patch["target"]} if patch["target"] else entry)
    return {
        "objects.yaml": "\n---\n".join(json.dumps(item, ensure_ascii=False) for item in objects),
        "kustomization.yaml": json.dumps({"resources": ["objects.yaml"], "patches": entries}, ensure_ascii=False),
    }


def _targeted(objects: list[Manifest], patches: Sequence[Patch], namespace: str) -> list[Patch]:
    if namespace == NAMESPACE_PLACEHOLDER:
        patches = [_for_late_namespace(patch, objects) for patch in patches]
    return [{**patch, "target": dict(patch["target"]) or _named_target(patch, objects)} for patch in patches]


def _named_target(patch: Patch, objects: list[Manifest]) -> dict[str, str]:
    """A patch that names its object but not the namespace can only mean ours, where kustomize would find none."""
    named = {"kind": patch["patch"].get("kind")} | {key: _metadata(patch).get(key) for key in ("name", "namespace")}
    target = {key: value for key, value in named.items() if value and isinstance(value, str)}
    if (target.get("kind", ""), "", target.get("name", "")) in map(object_key, objects):
        target.pop("namespace", None)
    return target | {"name": re.escape(target["name"])} if target.keys() >= {"kind", "name"} else {}


def _metadata(patch: Patch) -> Mapping[str, Any]:
    metadata = patch["patch"].get("metadata") if isinstance(patch["patch"], Mapping) else None
    return metadata if isinstance(metadata, Mapping) else {}


def _may_match_crds(patch: Patch) -> bool:
    kind = patch["target"].get("kind", "") if patch["target"] else patch["patch"].get("kind", "")
    return not str(kind).isalpha() or kind == CRD


def _for_late_namespace(patch: Patch, objects: list[Manifest]) -> Patch:
    """The user wrote the namespace's real name, which the objects do not carry yet."""

    def with_placeholder(named: Mapping[str, Any], kind: object) -> dict[str, Any]:
        fields = {key: value for key, value in named.items() if key != "namespace"}
        for item in objects:
            base = base_name(item, NAMESPACE_PLACEHOLDER)
            is_suffixed = item["kind"] in KINDS_NAMED_AFTER_NAMESPACE and str(named.get("name")).startswith(f"{base}-")
            if item["kind"] == kind and "name" in named and (is_suffixed or kind == "Namespace"):
                fields["name"] = item["metadata"]["name"]
        return fields

    if patch["target"]:
        return {**patch, "target": with_placeholder(patch["target"], patch["target"].get("kind")) or {"name": ".*"}}
    body = patch["patch"]
    return {**patch, "patch": {**body, "metadata": with_placeholder(_metadata(patch), body.get("kind"))}}


def _explained(
    objects: list[Manifest], patches: Sequence[Patch], kustomize: Kustomize, error: PatchError
) -> OptionError:
    good, bad = 0, len(patches)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            kustomize(_folder(objects, patches[:middle]))
            good = middle
        except PatchError as earlier:
            bad, error = middle, earlier
    return OptionError(f"Controllers.patches[{good}]", _advice(patches[good], str(error)))


def _advice(patch: Patch, complaint: str) -> str:
    steps = patch["patch"] if isinstance(patch["patch"], list) else []
    additions = [step["path"] for step in steps if step["op"] == "add"]
    if additions and "missing" in complaint:
        path = next((path for path in additions if path in complaint), additions[0])
        parent = path.rpartition("/")[0]
        options = [_TYPED_OPTIONS[field] for field in parent.split("/") if field in _TYPED_OPTIONS]
        way_on = f"Use Controllers({options[0]}) instead of this patch" if options else f"Add {parent} whole instead"
        return f"the patch adds {path}, but {parent} does not exist in its target. {way_on}."
    return f"kustomize cannot apply this patch: {complaint.rstrip('.')}. Compare it with the objects from render()."
