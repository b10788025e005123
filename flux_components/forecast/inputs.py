"""What decides the result of a Kustomization's build. Credentials, intervals and timeouts do not."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.forecast.outcomes import NotForeseenError, Variable
from flux_components.forecast.world import UnknownInputError, World
from flux_components.model.objects import SOURCE_API, Object, Ref, source_of
from flux_components.model.stored import is_known
from flux_components.render.field_paths import at

_BUILD_FIELDS = (
    *("buildMetadata", "commonMetadata", "components", "ignoreMissingComponents", "images", "kubeConfig"),
    *("namePrefix", "nameSuffix", "patches", "targetNamespace"),
)
_SWITCHES = ("force", "prune", "suspend")
_CONTENT_FIELDS = (
    *("url", "ref", "endpoint", "bucketName", "prefix", "suspend"),
    *("ignore", "include", "layerSelector", "recurseSubmodules", "sparseCheckout"),
)


@dataclass(frozen=True)
class Fingerprint:
    settings: str
    """Of its spec and its variables."""
    source: str
    switches: frozenset[str]
    """They decide what is done with a build."""
    loses_keys: bool


@dataclass(frozen=True, repr=False)
class Variables:
    values: Mapping[str, Variable] = field(default_factory=dict)
    origins: Mapping[str, Ref] = field(default_factory=dict)
    """The ConfigMap or Secret that each comes from."""


def fingerprint(world: World, kustomization: Object) -> Fingerprint:
    spec = kustomization["spec"]
    values: dict[str, object] = {}
    # One that cannot be read must not hide a change in another.
    for number, entry in enumerate(_entries(world, kustomization)):
        values |= {str(number): str(entry)} if isinstance(entry, NotForeseenError) else entry[1]
    path = spec.get("path") or ""
    settings = [
        _chosen(spec, _BUILD_FIELDS),
        [part for part in path.split("/") if part not in ("", ".")] if isinstance(path, str) else path,
        bool(spec.get("decryption")),
        (spec.get("postBuild") or {}).get("substituteStrategy") == "Always",
        values,
    ]
    sources = [_content(world, ref) for ref in sources_of(world, kustomization)]
    switches = {*_chosen(spec, _SWITCHES), *map(_digest, _chosen(spec, ("ignore",)).values())}
    return Fingerprint(_digest(settings), _digest(sources), frozenset(switches), bool(keys_taken(world, kustomization)))


def keys_taken(world: World, kustomization: Object) -> frozenset[bytes]:
    """The age keys that the program takes out of its decryption Secret."""
    reader, name = Ref.of(kustomization), at(kustomization, ("spec", "decryption", "secretRef", "name"))
    if not isinstance(name, str) or not world.given.get(ref := Ref("v1", "Secret", reader.namespace, name)):
        return frozenset()
    try:
        before, after = (_age_keys(one.data(ref, reader) or {}) for one in (World(world.live), world))
    except NotForeseenError:
        return frozenset()
    # What a post-quantum key opens is not known here.
    return frozenset() if any(b"-PQ-" in key for key in after) else before - after


def _age_keys(secret: Mapping[str, bytes]) -> frozenset[bytes]:
    words = (word for name, content in secret.items() if name.endswith(".agekey") for word in content.split())
    return frozenset(word for word in words if word.startswith(b"AGE-SECRET-KEY-"))


def variables_of(world: World, kustomization: Object) -> Variables:
    values: dict[str, Variable] = {}
    origins: dict[str, Ref] = {}
    for entry in _entries(world, kustomization):
        if isinstance(entry, NotForeseenError):
            raise entry
        origin, texts = entry
        is_secret = world.holds_secrets(origin, *["postBuild"] * (origin.kind == "Kustomization"))
        values |= {name: Variable(text, is_secret) for name, text in texts.items()}
        origins |= dict.fromkeys(texts, origin)
    return Variables(values, origins)


def builds_with_secrets(world: World, kustomization: Object) -> bool:
    try:
        has_secret = any(one.is_secret for one in variables_of(world, kustomization).values.values())
        return has_secret or bool(kustomization["spec"].get("decryption")) or world.holds_secrets(Ref.of(kustomization))
    except NotForeseenError:
        return True


def _entries(world: World, kustomization: Object) -> Iterator[tuple[Ref, dict[str, str]] | NotForeseenError]:
    """A later one wins, and the Kustomization's own win over all."""
    reader, post_build = Ref.of(kustomization), kustomization["spec"].get("postBuild") or {}
    if not is_known(post_build):
        yield UnknownInputError(reader)
        return
    for entry in post_build.get("substituteFrom") or ():
        ref = Ref("v1", entry["kind"], reader.namespace, entry["name"])
        try:
            data = world.data(ref, reader)
        except NotForeseenError as error:
            yield error
            continue
        if data is None and not entry.get("optional"):
            # Flux tries again, and a controller may be about to make it.
            yield NotForeseenError(f"{ref}, which holds its variables, does not exist yet")
        elif data:
            yield ref, {name: content.decode(errors="replace") for name, content in data.items()}
    if own := post_build.get("substitute"):
        yield reader, {name: str(value) for name, value in own.items()}


def sources_of(world: World, kustomization: Object) -> list[Ref]:
    """Its own, and then those that it includes."""
    found = [source_of(kustomization)]
    for ref in found:
        for entry in _spec(world, ref).get("include") or ():
            if (included := Ref(SOURCE_API, "GitRepository", ref.namespace, entry["repository"]["name"])) not in found:
                found.append(included)
    return found


def _spec(world: World, source: Ref) -> Object:
    try:
        return dict((world.get(source) or {}).get("spec") or {})
    except NotForeseenError:
        return {}


def _content(world: World, source: Ref) -> object:
    return [source.kind, _chosen(_spec(world, source), _CONTENT_FIELDS)]


def _chosen(spec: Mapping[str, Any], fields: tuple[str, ...]) -> Object:
    """The API server fills in false, and drops what is empty."""
    return {name: spec[name] for name in fields if spec.get(name)}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=lambda _: "unknown\0").encode()).hexdigest()
