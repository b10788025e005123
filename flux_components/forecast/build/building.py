"""Builds one Kustomization from its source's artifact, in kustomize-controller's order."""

import threading
import weakref
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Self

from flux_components.forecast.build import age, limits
from flux_components.forecast.build.decryption import decrypt_files, decrypt_object, is_left_encrypted
from flux_components.forecast.build.identity import checked_ref
from flux_components.forecast.build.kustomizing import Kustomizer
from flux_components.forecast.build.layout import lay_out
from flux_components.forecast.build.substitution import Substitution, SubstitutionFailsError
from flux_components.forecast.build.tree import Tree
from flux_components.forecast.outcomes import Artifact, Built, FluxFailsError, NotForeseenError, Variable
from flux_components.forecast.sources.contents import Fetched
from flux_components.model.objects import Object, Ref
from flux_components.render.field_paths import IDENTITY, NAMESPACE, at

__all__ = ["Builder", "SubstitutionFailsError"]


class Builder:
    """Threads may share one. It starts the provider's plugin when first needed, and stops it on exit."""

    def __init__(self) -> None:
        self._kustomizer = Kustomizer()
        self._lock = threading.Lock()
        self._trees: dict[int, Tree] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kustomizer.close()

    def warm_up(self) -> None:
        """Start the plugin while the caller fetches."""
        self._kustomizer.warm_up()

    def build(
        self,
        kustomization: Object,
        artifact: Artifact,
        *,
        variables: Mapping[str, Variable],
        decryption_keys: Mapping[str, bytes] | None,
        is_strict: bool,
        keys_taken: Collection[bytes] = (),
    ) -> tuple[Built, ...]:
        """Raises `NotForeseenError`, or one of its subclasses where Flux is certain to fail.

        Args:
            variables: Those of `substituteFrom` and `substitute`, merged.
            decryption_keys: The data of the Secret that `spec.decryption` names, if that could be read.
            is_strict: The controller's `StrictPostBuildSubstitutions`.
            keys_taken: The age keys that the run takes out of that Secret.
        """
        spec = kustomization["spec"]
        decrypts = at(spec, ("decryption", "provider")) == "sops"
        identities = age.identities_in(decryption_keys or {}, keys_taken)
        is_forced = at(spec, ("postBuild", "substituteStrategy")) == "Always"
        with limits.timed():
            layout = lay_out(self._tree(artifact), spec)
            files = decrypt_files(layout.decryptable if decrypts else {}, artifact.files, identities)
        objects = self._kustomizer.build(layout, artifact.files, files)
        with limits.timed():
            if decrypts:
                objects = [
                    decrypt_object(files.mark(built, in_pieces=layout.has_replacements), identities)
                    for built in objects
                ]
            objects = _substitute(objects, Substitution(variables, is_forced=is_forced, is_strict=is_strict))
        return tuple(_with_data(_with_metadata(built, kustomization)) for built in objects)

    def _tree(self, artifact: Artifact) -> Tree:
        """Many Kustomizations share an artifact, and each must cost only what it reads."""
        with self._lock:
            if id(artifact) not in self._trees:
                empty_folders = artifact.empty_folders if isinstance(artifact, Fetched) else ()
                self._trees[id(artifact)] = Tree(artifact.files, empty_folders)
                weakref.finalize(artifact, self._trees.pop, id(artifact))
            return self._trees[id(artifact)]


def _substitute(objects: list[Built], substitution: Substitution) -> list[Built]:
    results: dict[tuple[str, Ref], Built] = {}
    failures: list[SubstitutionFailsError] = []
    for before in objects:
        # Messages use this name, since a secret may feed the later one.
        ref = checked_ref(before.item)
        try:
            built = substitution.apply(before)
        except SubstitutionFailsError as error:
            failures.append(error)
            continue
        if _is_applied(built, ref):
            key = built.item["apiVersion"], Ref.of(built.item)
            if results.setdefault(key, built) is not built:
                raise FluxFailsError(f"{ref} gets the name of another of its objects")
    if failures:
        raise SubstitutionFailsError(str(failures[0]), tuple(use for error in failures for use in error.uses))
    return list(results.values())


def _is_applied(built: Built, ref: Ref) -> bool:
    """Flux skips an object whose name has become empty, and so prunes it."""
    item = built.item
    if any(at(item, path) in (None, "") for path in IDENTITY - {NAMESPACE}):
        return False
    if at(item, NAMESPACE) is None:
        del item["metadata"]["namespace"]
    try:
        final = checked_ref(item)
    except NotForeseenError:
        raise NotForeseenError(f"a variable turns the kind or name of {ref} into something that is not text") from None
    if isinstance(item.get("items"), list):
        raise NotForeseenError(f"{ref} has `items`, so Flux takes it for a list")
    if (final.api_version, final.kind) == ("v1", "Secret") and "sops" in item and not is_left_encrypted(item):
        raise FluxFailsError(f"{ref} is encrypted, and the Kustomization has no `decryption`")
    return (final.group, final.kind) != ("kustomize.config.k8s.io", "Kustomization")


def _with_metadata(built: Built, kustomization: Object) -> Built:
    owner = {f"kustomize.toolkit.fluxcd.io/{key}": kustomization["metadata"][key] for key in ("name", "namespace")}
    common = kustomization["spec"].get("commonMetadata") or {}
    metadata = built.item["metadata"]
    for field, added in (("labels", owner | (common.get("labels") or {})), ("annotations", common.get("annotations"))):
        own = metadata.get(field)
        # One value that is not text makes Flux lose them all.
        is_readable = isinstance(own, dict) and all(isinstance(value, str | None) for value in own.values())
        if merged := ({key: value or "" for key, value in own.items()} if is_readable else {}) | (added or {}):
            metadata[field] = merged
    return built


def _with_data(built: Built) -> Built:
    item, is_secret = built.item, built.item["kind"] == "Secret"
    field = "data" if is_secret else "binaryData"
    # kustomize folds long base64, and the API server unfolds it.
    if item["apiVersion"] == "v1" and isinstance(data := item.get(field), dict):
        item[field] = {key: text.replace("\n", "") if isinstance(text, str) else text for key, text in data.items()}
    secret = {(field,) for field in ("data", "stringData") if is_secret and field in item}
    return replace(built, secret_fields=built.secret_fields | secret)
