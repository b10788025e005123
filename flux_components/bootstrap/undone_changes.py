"""Which changes to a published object Flux would undo, by the rules of server-side apply.

Flux sets every field that is published, and leaves the others alone. A list or a map that Kubernetes treats as one
value counts as one field, so an addition to it is undone too.
"""

from collections.abc import Callable, Iterator
from typing import Any

from flux_components.render.field_paths import FieldPath

_WHOLE_MAPS = frozenset(
    {"nodeSelector", "selector", "podSelector", "scopeSelector", "roleRef"}
    | {"fieldRef", "resourceFieldRef", "secretKeyRef", "configMapKeyRef"}
)
# The lists that are merged, with the fields that tell their items apart. All others are one value.
_ITEM_KEYS: dict[str, dict[str, tuple[str, ...]]] = {
    "Deployment": {
        **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), ("name",)),
        "ports": ("containerPort",),
        "volumeMounts": ("mountPath",),
        "hostAliases": ("ip",),
        "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
    },
    "Service": {"ports": ("port",)},
    "ServiceAccount": {"secrets": ("name",)},
}


def undone(published: dict[str, Any], changed: dict[str, Any], is_unknown: Callable[[Any], bool]) -> list[FieldPath]:
    """The fields of `published` that `changed` is known to differ in."""
    item_keys = _ITEM_KEYS.get(published["kind"], {})

    def differences(ours: Any, theirs: Any, path: FieldPath, *, is_whole: bool) -> Iterator[FieldPath]:
        field = str(path[-1]) if path else ""
        if is_unknown(ours) or is_unknown(theirs):
            return
        if isinstance(ours, dict) and isinstance(theirs, dict):
            is_whole = is_whole or field in _WHOLE_MAPS
            for key in {**ours, **theirs} if is_whole else ours:
                yield from differences(ours.get(key), theirs.get(key), (*path, key), is_whole=is_whole)
        elif isinstance(ours, list) and isinstance(theirs, list) and not is_whole and field in item_keys:
            for index, item in enumerate(ours):
                counterpart = _counterpart(item, theirs, item_keys[field], is_unknown)
                yield from differences(item, counterpart, (*path, index), is_whole=False)
        elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            for index, item in enumerate(ours):
                yield from differences(item, theirs[index], (*path, index), is_whole=True)
        elif ours != theirs:
            yield path

    return list(differences(published, changed, (), is_whole=False))


def _counterpart(item: Any, items: list[Any], keys: tuple[str, ...], is_unknown: Callable[[Any], bool]) -> Any:
    """The last with the same keys, or else one that is not known."""

    def has_same_keys(other: Any) -> bool:
        return (
            isinstance(item, dict) and isinstance(other, dict) and all(item.get(key) == other.get(key) for key in keys)
        )

    return next((other for test in (has_same_keys, is_unknown) for other in reversed(items) if test(other)), None)
