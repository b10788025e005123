"""Flux's objects as the user's kustomization files leave them, and which of their changes cannot work."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from flux_components.bootstrap.published_folder import OUR_FILES
from flux_components.bootstrap.repository import Repository, Way
from flux_components.bootstrap.root_files import root_among
from flux_components.errors import FluxError, OptionError
from flux_components.model.objects import CRD, VOLUME_CLAIM, Object, Ref

_NEEDED_BY_PODS = ("ConfigMap", VOLUME_CLAIM, "PriorityClass", "Secret", "ServiceAccount")
_SECRET_FIELDS = {"secretRef": "name", "secretKeyRef": "name", "secret": "secretName"}
_OF_THE_ROOT = ("patches", "images")


class BuildError(FluxError):
    """The text ends the sentence "it cannot be built: ..."."""

    def __init__(self, reason: str, *, fails_in_flux: bool) -> None:
        super().__init__(reason)
        self.fails_in_flux = fails_in_flux


@dataclass(frozen=True, repr=False)
class Build:
    objects: Mapping[Ref, Object]
    encrypted: Collection[Ref] = field(default_factory=frozenset)
    """Those that are encrypted, or that depend on a file that is."""

    def seeds(self, namespace: str, ours: Collection[Ref]) -> list[Object]:
        """The user's own objects that the pods may need to start."""
        return [
            item
            for ref, item in self.objects.items()
            if ref not in ours and ref not in self.encrypted and ref.kind in _NEEDED_BY_PODS
            if ref.namespace == ("" if ref.kind == "PriorityClass" else namespace)
        ]


Kustomize = Callable[[Mapping[str, bytes], Object], Build]
"""Builds a repository's files for the spec of a Kustomization. Raises BuildError."""


def changes_nothing(way: Way, folder: str) -> bool:
    """Whether the root applies our two files as they are, and nothing else from their folder."""
    own = [entry for file in way.files if file.folder == folder for entry in file.entries]
    return all(file.only_lists for file in way.files) and sorted(own) == [f"{folder}/{name}" for name in OUR_FILES]


def build(
    repository: Repository, way: Way, folder: str, source: Object, kustomize: Kustomize, ours: Mapping[str, bytes]
) -> tuple[str, Build]:
    """From the first file that can change Flux's objects, which it names. `ours` replace the files in Git."""
    inner = next((file for file in way.files if file.folder == folder), None)
    own = inner.path if inner else f"{folder}/kustomization.yaml"
    top = next((file.path for file in way.files if not file.only_lists), own)
    # Flux may have files that this clone lacks.
    is_whole = not (source["spec"].get("recurseSubmodules") or source["spec"].get("include"))

    def from_file(path: str) -> Build:
        spec = {"path": posixpath.dirname(path)}
        built = kustomize(files := repository.files_to_build(spec["path"]) | dict(ours), spec)
        root = root_among(built.objects.values(), posixpath.basename(folder))
        more = {key: root.kustomization["spec"][key] for key in _OF_THE_ROOT if root and root.has(key)}
        return kustomize(files, spec | more) if more else built

    try:
        return top, from_file(top)
    except BuildError as error:
        if top == own or (error.fails_in_flux and is_whole):
            raise OptionError(top, f"kustomize cannot build it: {error}. Correct it in Git.") from None
    return build(repository, Way((inner,) if inner else ()), folder, source, kustomize, ours)


def check(file: str, namespace: str, planned: Sequence[Object], built: Build) -> None:
    """Raises OptionError for an overlay under which Pulumi and Flux would disagree."""
    if missing := [ref for ref in map(Ref.of, planned) if ref not in built.objects]:
        raise OptionError(
            file,
            f'it deletes or renames the {missing[0].kind} "{missing[0].name}". Correct it in Git. To go without an '
            "object, delete it with Controllers(patches=...) instead.",
        )
    before, after = root_among(planned, namespace), root_among(built.objects.values(), namespace)
    assert before
    if not after or before.address != after.address:
        raise OptionError(
            file,
            f"it has Flux sync {after or 'from another source'}, and the program publishes to {before}. Flux would "
            "not see what is published.\nTake that patch out in Git, or give source and path the same values.",
        )
    ours = [built.objects[Ref.of(item)] for item in planned if item["kind"] != CRD]
    post_build = (root.kustomization["spec"].get("postBuild") for root in (before, after))
    if next(post_build) != next(post_build) and any("${" in json.dumps(item) for item in ours):
        raise OptionError(
            file,
            "it gives the root variables that Pulumi cannot know, and Flux's own objects hold ${...}. "
            "Take postBuild out of it, and pass the values as variables.",
        )


def refuse_ciphertext(file: str, ours: Collection[Ref], built: Build, exists: Callable[[Ref], bool]) -> None:
    """Only a running Flux decrypts, so its own pods cannot wait for that."""
    for ref in ours:
        if ref in built.encrypted:
            raise OptionError(
                file,
                f"{ref} depends on a file that is encrypted with SOPS, which only a running Flux can read.\n"
                "Make that Secret in the program instead. If Flux runs already, disableNameSuffixHash on its "
                "secretGenerator will do too.",
            )
        for name in _required_secrets(built.objects[ref].get("spec")) if ref.kind == "Deployment" else ():
            if (secret := Ref("v1", "Secret", ref.namespace, name)) in built.encrypted and not exists(secret):
                raise OptionError(
                    file,
                    f"{ref} cannot start without {secret}, which is encrypted with SOPS, and so made only by a "
                    "running Flux.\nMark the reference `optional: true`, or make that Secret in the program.",
                )


def _required_secrets(value: Any) -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in _SECRET_FIELDS and isinstance(inner, dict):
            if not inner.get("optional"):
                yield str(inner.get(_SECRET_FIELDS[str(key)]) or inner.get("name"))
        else:
            yield from _required_secrets(inner)
