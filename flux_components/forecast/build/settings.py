"""Reads kustomization files as Go does, and makes the one that Flux writes at the top of a build."""

import posixpath
import re
from collections.abc import Collection
from typing import Any

from flux_components.bounded_yaml import YamlError
from flux_components.forecast.build.tree import Tree, shown
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.model.objects import Object
from flux_components.render import go_yaml
from flux_components.render.field_paths import spelt

KEYS = (
    *("apiVersion", "kind", "metadata", "openapi", "sortOptions", "buildMetadata", "configurations", "crds"),
    *("resources", "bases", "components", "generators", "transformers", "validators"),
    *("namePrefix", "nameSuffix", "namespace", "commonLabels", "labels", "commonAnnotations"),
    *("patches", "patchesStrategicMerge", "patchesJson6902", "images", "imageTags", "replacements", "replicas", "vars"),
    *("configMapGenerator", "secretGenerator", "generatorOptions"),
    *("helmGlobals", "helmCharts", "helmChartInflationGenerator"),
)
REMOTE = re.compile(r"(git::)?((https?|ssh|file):|[a-z][a-z0-9-]*@|github\.com[/:])", re.IGNORECASE)

_KEY = re.compile(r"[A-Za-z0-9]+")
_FLAGS_AND_COUNTS = frozenset(
    {"includeSelectors", "includeTemplates", "create", "count", "index", "immutable", "disableNameSuffixHash"}
    | {"allowNameChange", "allowKindChange"}
)


class ShapeError(Exception):
    """A kustomization file is not laid out as any kustomize that we know expects."""


def mapping(value: Any, known: Collection[str]) -> Object:
    """A copy with the `known` keys in their usual spelling. Go ignores case, so `PATH` would load a file too."""
    if not isinstance(value := {} if value is None else value, dict) or not all(map(_KEY.fullmatch, value)):
        raise ShapeError
    usual = {key.lower(): key for key in known}
    result = {usual.get(key.lower(), key): inner for key, inner in value.items()}
    if len(result) < len(value):
        raise ShapeError
    return {key: inner for key, inner in result.items() if inner is not None}


def listed(settings: Object, key: str) -> list[Any]:
    if not isinstance(value := settings.get(key, []), list):
        raise ShapeError
    return value


def read(tree: Tree, path: str) -> Any:
    try:
        return go_yaml.load(tree.files[path])
    except YamlError as error:
        raise NotForeseenError(f"{shown(path)} {error.located}") from None


def at_the_top(tree: Tree, folder: str, spec: Object) -> Object:
    """The folder's own settings or generated ones, with those of the Kustomization."""
    if path := tree.kustomization_file(folder):
        settings = _read_leniently(tree, path)
        if not settings.get("resources"):
            settings["buildMetadata"] = ["originAnnotations"]
    else:
        resources = [f"./{path.removeprefix(folder).lstrip('/')}" for path in tree.manifests(folder)]
        settings = {"resources": resources} if resources else {"namespace": "_placeholder"}
    for key in ("targetNamespace", "namePrefix", "nameSuffix", "buildMetadata"):
        if spec.get(key):
            settings["namespace" if key == "targetNamespace" else key] = spec[key]
    patches = [{"patch": patch["patch"], "target": patch.get("target")} for patch in spec.get("patches") or ()]
    added = {
        "patches": [*listed(settings, "patches"), *patches],
        "components": [*listed(settings, "components"), *_components(tree, folder, spec)],
        "images": _images(listed(settings, "images"), spec.get("images") or []),
    }
    return settings | {key: value for key, value in added.items() if value}


def _read_leniently(tree: Tree, path: str) -> Object:
    """Flux rewrites this one file, dropping unknown keys and making text of numbers, where kustomize would fail."""
    settings = read(tree, path)
    if isinstance(settings, dict):
        known = {key.lower() for key in KEYS}
        settings = {
            key: _as_text(value) for key, value in settings.items() if key.lower() in known or not key.isascii()
        }
    return mapping(settings, KEYS)


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: inner if key in _FLAGS_AND_COUNTS else _as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner) for inner in value]
    return None if value is None else spelt(value)


def _components(tree: Tree, folder: str, spec: Object) -> list[str]:
    components = []
    for component in spec.get("components") or ():
        if component.lower().startswith(("/", "http://", "https://", "ssh://", "git::", "git@", "github.com/")):
            raise FluxFailsError("one of its components is not a local, relative path")
        path = posixpath.normpath(posixpath.join("/", folder, component)).lstrip("/")
        if not spec.get("ignoreMissingComponents") or tree.is_folder(path) or path in tree.files:
            components.append(component)
    return components


def _images(own: list[Any], wanted: list[Object]) -> list[Object]:
    images = [mapping(image, ("name", "newName", "newTag", "digest")) for image in own]
    for image in wanted:
        if (entry := next((entry for entry in images if entry.get("name") == image["name"]), None)) is None:
            images.append(entry := {"name": image["name"]})
        if image.get("newName"):
            entry["newName"] = image["newName"]
        if image.get("newTag") or image.get("digest"):
            entry |= {key: image.get(key) for key in ("newTag", "digest")}
    return images
