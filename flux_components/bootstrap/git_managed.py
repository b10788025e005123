"""The folder of a Flux that Git manages: what the program may still seed there, and what it takes to start Flux."""

import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence

from flux_components.bootstrap import file_changes, root_files
from flux_components.bootstrap.overlay import Build
from flux_components.bootstrap.root_files import COMPONENTS_FILE, Files, Root, root_among
from flux_components.errors import OptionError
from flux_components.model.git_folders import GitFolder
from flux_components.model.objects import (
    COMPONENT_LABEL,
    CRD,
    NEEDED_TO_SYNC,
    PRUNE,
    Object,
    Ref,
    annotations,
    labels_of,
    namespace_ref,
)
from flux_components.model.publishing import GENERATION
from flux_components.render.placeholders import has_placeholder
from flux_components.render.substitution import SUBSTITUTE
from flux_components.render.text import to_yaml

# A tool that writes the files anew leaves these out.
_OUR_ANNOTATIONS = (PRUNE, GENERATION, SUBSTITUTE)


def refuse_edits(place: GitFolder, present: Files, wanted: Files, last_digests: Mapping[str, str]) -> None:
    """An edit of the program would have no effect, unless it only catches up with Git."""
    digests = root_files.digests_of(wanted)
    for name in (name for name, last in last_digests.items() if digests.get(name) != last):
        theirs, ours = _bare(present.get(name, b"")), _bare(wanted[name])
        if not root_files.are_same_objects(theirs, ours):
            path = f"{place.folder}/{name}"
            arguments = "version and controllers" if name == COMPONENTS_FILE else "the root's options and syncs"
            raise OptionError(
                "managed_by",
                f"Git manages this Flux, so {arguments} only seed what Git lacks. They have changed, and differ from "
                f"Git:\n{file_changes.describe({path: theirs}, {path: ours})}\n"
                'Make the change in Git, and undo it in the program. Or pass managed_by="pulumi" to take Flux back.',
            )


def refuse_other_place(place: GitFolder, root: Root | None) -> None:
    """For a root that runs, or that Git holds, as in a folder that was copied from another cluster's."""
    if root and not follows(root, place) and "${" not in str(root):
        raise OptionError(
            "managed_by",
            f"Git manages this Flux, whose root syncs {root}, and the program names {place}.\n"
            "Move the root by a commit to its gotk-sync.yaml, and give source and path the same values.",
        )


def follows(root: Root, place: GitFolder) -> bool:
    return root.address == (root_files.repository_of(place.url), place.branch, posixpath.dirname(place.folder))


def objects_to_start(file: str, namespace: str, built: Build, *, is_namespace_ours: bool) -> list[Object]:
    """Flux's own objects in a build of its folder, with what they need. The root applies the rest."""
    root = root_among(built.objects.values(), namespace)
    lacking = [name for name in NEEDED_TO_SYNC if Ref("apps/v1", "Deployment", namespace, name) not in built.objects]
    if not root or lacking:
        what = lacking[0] if lacking else f'Kustomization "{namespace}" with a GitRepository'
        raise OptionError(file, f'it has no {what} in the namespace "{namespace}". Add that in Git.')
    if not is_namespace_ours and namespace_ref(namespace) in built.objects:
        raise OptionError(
            "namespace",
            f"is Existing, and {file} has that Namespace, which Flux would label and could prune. Take it out in Git, "
            "with a patch that says `$patch: delete`, or let the component own the namespace.",
        )
    own = {
        ref: item
        for ref, item in built.objects.items()
        if ref == namespace_ref(namespace)
        or (labels_of(item).get("app.kubernetes.io/part-of") == "flux" and not ref.is_flux_kind)
        if ref not in built.encrypted or ref.kind == "Deployment"
    }
    return [*own.values(), *built.seeds(namespace, own), root.source, root.kustomization]


def refuse_unused(file: str, planned: Sequence[Object], built: Build, exists: Callable[[Ref], bool]) -> None:
    """For a first run on files that are there. A credential or a sync that they lack would have no effect."""
    for item in planned:
        ref = Ref.of(item)
        if ref not in built.objects and not exists(ref):
            lacking = f"it lacks {ref}"
        elif ref in built.objects and (names := _read_by(item) - _read_by(built.objects[ref])):
            lacking = f'its {ref} does not read "{min(names)}"'
        else:
            continue
        raise OptionError(
            "managed_by",
            f"Git manages this Flux, and {file} has no place for one of the program's options: {lacking}.\n"
            'Add that in Git, take the option out, or run `pulumi up` with managed_by="pulumi" first.',
        )


def as_seeded(content: bytes) -> bytes:
    """A sync or a further controller that someone takes out in Git must go, and only Flux can then remove it."""

    def seeded(text: str) -> str:
        [item] = root_files.documents(text.encode()) or [None]
        if not item or item["kind"] == CRD or item["metadata"]["name"] == item["metadata"].get("namespace"):
            return text
        if not Ref.of(item).is_flux_kind and labels_of(item).get(COMPONENT_LABEL) in (None, *NEEDED_TO_SYNC):
            return text
        metadata = {key: value for key, value in item["metadata"].items() if key != "annotations"}
        kept = {key: value for key, value in annotations(item).items() if key != PRUNE}
        return to_yaml([item | {"metadata": metadata | ({"annotations": kept} if kept else {})}])

    return "".join(
        one if one == "---\n" else seeded(one) for one in re.split(r"(?m)^(---\n)", content.decode())
    ).encode()


def _read_by(value: object, key: str = "") -> set[str]:
    """The names of the Secrets and ConfigMaps in a source or a Kustomization."""
    if isinstance(value, list):
        return {name for item in value for name in _read_by(item, key)}
    if not isinstance(value, dict):
        return set()
    if key == "substituteFrom" or key.lower().endswith("secretref"):
        # A late name is not known here.
        return {name for name in [str(value.get("name"))] if not has_placeholder(name)}
    return {name for inner_key, inner in value.items() for name in _read_by(inner, str(inner_key))}


def _bare(content: bytes) -> bytes:
    def bare(item: Object) -> Object:
        if not isinstance(item, dict) or not isinstance(metadata := item.get("metadata"), dict):
            return item
        given = metadata.get("annotations")
        kept = {key: given[key] for key in given if key not in _OUR_ANNOTATIONS} if isinstance(given, dict) else {}
        return item | {"metadata": metadata | {"annotations": kept}}

    return "\n---\n".join(json.dumps(bare(item), default=str) for item in root_files.documents(content) or ()).encode()
