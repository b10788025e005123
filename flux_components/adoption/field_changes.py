"""Says which settings of an adopted object our version of it drops or changes."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from flux_components.adoption.field_managers import installed_fields
from flux_components.model.field_sets import Fields
from flux_components.model.objects import Object, Ref

# A tool that creates with a plain request is also recorded as the manager of all that the API server fills in.
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "apiVersion": ("v1",),
    "divisor": ("0",),
    "dnsPolicy": ("ClusterFirst",),
    "failureThreshold": (3,),
    "force": (False,),
    "internalTrafficPolicy": ("Cluster",),
    "maxSurge": ("25%",),
    "maxUnavailable": ("25%",),
    "periodSeconds": (10,),
    "progressDeadlineSeconds": (600,),
    "protocol": ("TCP",),
    "restartPolicy": ("Always",),
    "revisionHistoryLimit": (10,),
    "schedulerName": ("default-scheduler",),
    "scheme": ("HTTP",),
    "sessionAffinity": ("None",),
    "successThreshold": (1,),
    "terminationMessagePath": ("/dev/termination-log",),
    "terminationMessagePolicy": ("File",),
    "timeout": ("60s",),
    "timeoutSeconds": (1,),
    "type": ("RollingUpdate",),
}
BOOKKEEPING = (
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/version",
    "flux-components/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/name",
    "kubectl.kubernetes.io/",
    "kubernetes.io/metadata.name",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "pulumi.com/",
    "reconcile.fluxcd.io/requestedAt",
)
_ON_THE_WAY = ("spec", "template", "metadata")
_MAY_BE_SECRET = ("data", "env", "substitute", "values")
_USER_IN_URL = re.compile(r"(?<=://)(?!git@)[^/\s]+@")


def describe(pairs: Mapping[Ref, tuple[Object, Object]], secret: Collection[Ref] = ()) -> list[str]:
    """One line for each change, with the objects that share it. A pair is the live object and ours.

    Of an object in `secret`, which holds a secret value somewhere, only the names of the fields are told.
    """
    changed: dict[tuple[str, str], list[str]] = {}
    for ref, (live, ours) in pairs.items():
        changes = _changes(installed_fields(live), live, ours, ())
        for change in dict.fromkeys(f"{text.split()[0]} changes" if ref in secret else text for text in changes):
            changed.setdefault((ref.kind, _USER_IN_URL.sub("", change)), []).append(ref.name)
    return [f"{kind} {', '.join(names)}: {change}" for (kind, change), names in changed.items()]


def _changes(fields: Fields, old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if not fields.keys() - {"."}:
        yield from _value_changes(old, new, path)
        return
    for key, inner in fields.items():
        name, old_part, new_part = _parts(key, old, new)
        # The API server copies serviceAccountName to serviceAccount.
        if name.startswith(BOOKKEEPING) or name == "serviceAccount" or old_part in (None, {}, []):
            continue
        if key.startswith("k:") and new_part is None:
            yield f"{shown((*path, name))} goes"
        elif new_part is not None or not is_default(name, old_part):
            yield from _changes(inner, old_part, new_part, (*path, name))


def _parts(key: str, old: Any, new: Any) -> tuple[str, Any, Any]:
    """What a key of a field set is called, and what it stands for in each of the two values."""
    if key.startswith("f:"):
        return key[2:], (old or {}).get(key[2:]), (new or {}).get(key[2:])
    if not key.startswith("k:"):
        return key, None, None
    identity = _without_defaults(json.loads(key[2:]))
    found = [next((item for item in items or () if identity.items() <= item.items()), None) for items in (old, new)]
    return "/".join(map(str, identity.values())), *found  # type: ignore[return-value]


def _value_changes(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if any(part in _MAY_BE_SECRET for part in path):
        if new is None:
            yield f"{shown(path)} goes"
    elif isinstance(old, list):
        ours = _without_defaults(new or [])
        yield from (f"{shown(path)} loses {_text(item)}" for item in _without_defaults(old) if item not in ours)
    elif isinstance(old, dict):
        yield from _changes({f"f:{key}": {} for key in old}, old, new, path)
    elif new is None:
        yield f"{shown(path)} {_text(old)} goes"
    elif not is_stored_as(old, new):
        yield f"{shown(path)} {_text(old)} -> {_text(new)}"


def is_stored_as(stored: Any, given: Any) -> bool:
    """The API server stores a quantity in its shortest form."""
    return given in (stored, f"{stored}000m", re.sub(r"(?<=\d)k$", "000", str(stored)))


def is_default(field: str, value: Any) -> bool:
    return value in _DEFAULTS.get(field, ())


def _without_defaults(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items() if not is_default(key, item)}
    return [_without_defaults(item) for item in value] if isinstance(value, list) else value


def shown(path: tuple[str, ...]) -> str:
    return ".".join(part for part in path if part not in _ON_THE_WAY).removeprefix("containers.manager.")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
