"""Whose a root's suspension is, and whether a run that did not finish may lift its own."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.model.connection import InCluster
from flux_components.model.field_sets import Fields, within
from flux_components.model.marks import FIELD_MANAGER, PAUSED
from flux_components.model.objects import Object, Ref, annotations, condition
from flux_components.model.publishing import AWAITING_MERGE

_OUR_MANAGER = f"{FIELD_MANAGER}-steps"
_SUSPEND: Fields = {"f:spec": {"f:suspend": {}}}
# They have no bearing on what a root applies or prunes.
_IDLE_FIELDS = ("interval", "timeout", "wait", "healthChecks", "deletionPolicy")


class Suspended(enum.Enum):
    NO = enum.auto()
    BY_A_RUN = enum.auto()
    UNTIL_MERGED = enum.auto()
    BY_SOMEONE_ELSE = enum.auto()


@dataclass(frozen=True, kw_only=True)
class Pause(InCluster):
    """One run's pause of a root, and what that run wants the root to be."""

    root: Ref
    mark: str
    """The value of `PAUSED`, which no other run has."""
    root_spec: Mapping[str, Any]
    source_spec: Mapping[str, Any]
    variables: str | None = None
    """A digest of their values."""
    with_variables: tuple[str, ...] = ()
    """The names of the published Kustomizations that have variables of their own."""
    awaited_merge: bool = False
    ran_on: str | None = None
    """The source's revision, if the root was running when this run paused it."""
    published: str | None = None
    """The commit or digest, once it is out."""
    request: str | None = None
    """The token of a fetch that was asked for after publishing."""


def suspension_of(root: Object) -> Suspended:
    """A mark outlives `flux resume`. If someone then suspends the root again, they are the field's manager."""
    if not root["spec"].get("suspend"):
        return Suspended.NO
    if PAUSED not in annotations(root) or any(one["manager"] != _OUR_MANAGER for one in _suspenders(root["metadata"])):
        return Suspended.BY_SOMEONE_ELSE
    return Suspended.UNTIL_MERGED if annotations(root)[PAUSED] == AWAITING_MERGE else Suspended.BY_A_RUN


def obstacle_to_resuming(pause: Pause, root: Object, source: Object, variables: str) -> str | None:
    """Why the root could put old objects over new ones, or prune by accident. `variables` is their live digest."""
    # Pulumi applies nothing before the publisher has succeeded.
    if pause.published is None and pause.ran_on is not None and pause.ran_on == revision_of(source):
        return None
    if not _has_fields(root["spec"], pause.root_spec):
        return "its own new settings are not applied yet"
    if not _has_fields(source.get("spec"), pause.source_spec):
        return "its source's new settings are not applied yet"
    if variables != pause.variables:
        return "the new variables are not applied yet"
    return None if has_fetched(pause, source) else "its source has not fetched what was published"


def has_fetched(pause: Pause, source: Object) -> bool:
    """Whether the source holds what was published, or something later."""
    if pause.published and revision_of(source).endswith(pause.published):
        return True
    return has_answered(pause, source) and condition(source, "Ready")["status"] == "True"


def has_answered(pause: Pause, source: Object) -> bool:
    ready = condition(source, "Ready")
    return (
        pause.request is not None
        and source.get("status", {}).get("lastHandledReconcileAt") == pause.request
        and ready.get("observedGeneration") == source["metadata"]["generation"]
        and ready["status"] != "Unknown"
    )


def revision_of(source: Object) -> str:
    return str(source.get("status", {}).get("artifact", {}).get("revision", ""))


def resume_command(root: Ref) -> str:
    return f"`flux resume kustomization {root.name} -n {root.namespace}`"


def _suspenders(metadata: Object) -> list[Object]:
    return [one for one in metadata.get("managedFields") or () if within(one["fieldsV1"], _SUSPEND)]


def _has_fields(live: Any, wanted: Any) -> bool:
    """The API server's defaults and the user's overlay may add more."""
    if isinstance(wanted, Mapping):
        keys = wanted.keys() - _IDLE_FIELDS
        return isinstance(live, Mapping) and all(_has_fields(live.get(key), wanted[key]) for key in keys)
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) >= len(wanted) and all(map(_has_fields, live, wanted))
    return bool(live == wanted)
