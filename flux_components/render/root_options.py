"""What a bootstrap's root may do to the objects that it applies, among which are Flux's own."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options.inputs import is_late, lift
from flux_components.options.selectors import selects
from flux_components.options.settings import DeliverySettings
from flux_components.options.sources import Source
from flux_components.render.fields import merge
from flux_components.render.install import CRD
from flux_components.render.placeholders import Placeholders, late_values
from flux_components.render.release import Manifest
from flux_components.render.substitution import SUBSTITUTE

_ON_A_SYNC = "Set it on one of syncs instead."
_NEVER = {
    "target_namespace": f"would move Flux itself. {_ON_A_SYNC}",
    "name_prefix": f"would rename Flux itself. {_ON_A_SYNC}",
    "name_suffix": f"would rename Flux itself. {_ON_A_SYNC}",
    "remote_kubeconfig": f"would install Flux in that cluster, and leave this one's unmanaged. {_ON_A_SYNC}",
    "components": f"could change Flux's own objects, unseen by Pulumi. {_ON_A_SYNC}",
    "suspend": f"`up` itself suspends and resumes the root. {_ON_A_SYNC} For the root, use `flux suspend`.",
}
_STEERING = re.compile(r"([^/]*\.)?(fluxcd\.io|fluxcd\.controlplane\.io|pulumi\.com|flux-components|helm\.sh)/.*")
_BUILD_INPUTS = ("patches", "images")
_EXPRESSION = re.compile(r"\$\$|\$\{#?(\w*)")


def refuse_for_any_root(source: Source, root: DeliverySettings) -> None:
    for argument, problem in _NEVER.items():
        if is_late(value := getattr(root, argument)) or value:
            raise OptionError(argument, problem)
    if source.suspend:
        raise OptionError(
            f"{type(source).__name__}.suspend",
            f"would have the root put its last revision back over what `up` applies. {_ON_A_SYNC}",
        )


def refuse_changes_to_flux(root: DeliverySettings, objects: Sequence[Manifest], placeholders: Placeholders) -> None:
    """Pulumi applies these objects too, and knows nothing of what the root's build makes of them."""
    if root.variables_from or root.always_substitute:
        _refuse_unknown_variables(root, objects)
    if not (root.patches or root.images or root.common_labels or root.common_annotations):
        return
    outlines = [{key: item[key] for key in ("apiVersion", "kind", "metadata")} for item in objects]
    given = {
        "outlines": outlines,
        "targets": [patch["target"] or _named_by(patch["patch"]) for patch in root.patches],
        "running": [image for item in objects if item["kind"] == "Deployment" for image in _images_of(item)],
        "images": [image.name for image in root.images],
    }

    def check(known: Mapping[str, Any]) -> bool:
        _refuse_patches(known["targets"], known["outlines"])
        _refuse_images(known["images"], known["running"])
        _refuse_marks("labels", root.common_labels, known["outlines"])
        _refuse_marks("annotations", root.common_annotations, known["outlines"])
        return True

    filled = placeholders.fill(given)
    if any(True for _ in late_values(filled)):
        # As one more late value, so that the claim waits for the verdict.
        placeholders.hide(placeholders.resolve(given).apply(check))
    else:
        check(filled)


def keep_for_its_own_build(kustomization: Manifest, root: DeliverySettings) -> None:
    """`${name}` in a patch or an image is for the sync that builds with it, and not for the root that delivers that."""
    spec = kustomization["spec"]
    given = {name: spec[name] for name in _BUILD_INPUTS if name in spec}
    if root.variables:
        spec |= _escaped(given)
    elif given and (root.variables_from or root.always_substitute):
        merge(kustomization["metadata"], {"annotations": {SUBSTITUTE: "disabled"}})


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _escaped(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_escaped, value)]
    return lift(lambda text: re.sub(r"\$(?=[${])|(?<=\$)\$", "$$", text), value)


def _refuse_unknown_variables(root: DeliverySettings, objects: Sequence[Manifest]) -> None:
    for item in (item for item in objects if item["kind"] != CRD):
        spec = {name: value for name, value in (item.get("spec") or {}).items() if name not in _BUILD_INPUTS}
        for found in _EXPRESSION.finditer(json.dumps(item | {"spec": spec}, default=lambda _: "")):
            if not root.variables or (found[1] is not None and found[1] not in root.variables):
                raise OptionError(
                    "variables_from" if root.variables_from else "always_substitute",
                    f'the {item["kind"]} "{item["metadata"]["name"]}" holds {found[0]}{"}" * bool(found[1])}, and '
                    "Pulumi applies it too, knowing only the values in variables. Pass that value there.",
                )


def _named_by(patch: Mapping[str, Any]) -> dict[str, pulumi.Input[str]]:
    """As a target. Kustomize finds no object in another namespace, and the root's build then fails."""
    named = {"kind": patch["kind"]} | {key: patch["metadata"].get(key) for key in ("name", "namespace")}
    return {key: lift(lambda text: re.escape(str(text)), value) for key, value in named.items() if value is not None}


def _refuse_patches(targets: Sequence[Mapping[str, str]], objects: Sequence[Manifest]) -> None:
    for index, target in enumerate(targets):
        for item in objects:
            if (is_selected := selects(target, item)) is None:
                raise OptionError(f"patches[{index}].target", "cannot be read. Check its patterns and selectors.")
            if is_selected:
                raise OptionError(
                    f"patches[{index}]",
                    f'would change Flux\'s own {item["kind"]} "{item["metadata"]["name"]}", which Pulumi applies too. '
                    "Narrow its target, as with a name or a namespace, or use Controllers(patches=...) for Flux.",
                )


def _images_of(deployment: Manifest) -> Iterator[str]:
    pod = deployment["spec"]["template"]["spec"]
    return (one["image"] for one in (*pod["containers"], *pod.get("initContainers", ())) if "image" in one)


def _refuse_images(names: Sequence[str], running: Sequence[str]) -> None:
    for index, name in enumerate(names):
        for image in running:
            repository = re.sub(r"(:[^:/@]*)?(@.*)?$", "", image, count=1)
            outline = {"apiVersion": "", "kind": "", "metadata": {"name": repository}}
            # Kustomize reads the name as a pattern.
            if name == image or selects({"name": name}, outline):
                raise OptionError(
                    f"images[{index}]",
                    f"would change Flux's own {repository}, which Pulumi applies too. Use version and Controllers.",
                )


def _refuse_marks(field: str, keys: Collection[str], objects: Sequence[Manifest]) -> None:
    """Flux adds any other to its own objects without a conflict, as it does the root's name."""
    taken = {"app.kubernetes.io/managed-by", *(key for item in objects for key in item["metadata"].get(field) or ())}
    for key in (key for key in keys if key in taken or _STEERING.fullmatch(key)):
        raise OptionError(f"common_{field}", f'"{key}" would change how Flux\'s own objects are treated. {_ON_A_SYNC}')
