"""What became of each cluster."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from flux_components.fleet.changes import Change


class Exit(IntEnum):
    FAILED = 1
    WORK_LEFT = 3
    INTERRUPTED = 130


class State(StrEnum):
    CURRENT = "current"
    PENDING = "pending"
    UPDATED = "updated"
    DESTROYED = "destroyed"
    ABSENT = "absent"
    DEGRADED = "degraded"
    FAILED = "failed"
    HELD = "held"
    INTERRUPTED = "interrupted"
    UNLISTED = "unlisted"


@dataclass
class Result:
    """Its fields are the keys of `--json`. `version` and `revision` are the cluster's, not the file's."""

    cluster: str
    stack: str
    wave: int | None
    state: State
    version: str | None = None
    revision: str | None = None
    tree: dict[str, list[str]] = field(default_factory=dict)
    changes: dict[str, int] = field(default_factory=dict)
    message: str | None = None
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0
    plan: list[Change] = field(default_factory=list)
    """From a preview, as are the two below."""
    notes: list[str] = field(default_factory=list)
    revisions: dict[str, str] = field(default_factory=dict)
    """What the forecast built, by Kustomization."""
