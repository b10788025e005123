"""The records of the steps `Migration` and `Crds`."""

from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.model.claim import Scope
from flux_components.model.connection import InCluster
from flux_components.model.interlock import InterlockRecord
from flux_components.model.objects import Object
from flux_components.model.stored import Unknown


@dataclass(frozen=True, kw_only=True)
class MigrationChecks:
    is_in_git: bool = False
    """Whether a commit can have changed the release that runs."""
    spec_fields: Mapping[str, tuple[str, ...]] | None = None
    """Those that each CRD is going to store, by its name."""


@dataclass(frozen=True, kw_only=True)
class MigrationRecord(InCluster):
    checks: MigrationChecks | None = None
    version: str
    api_versions: Mapping[str, tuple[str, ...]]
    """Those that each CRD is going to have, by its name."""
    notice: str | None = None
    changes: str | None = None
    outdated: str | None = None


@dataclass(frozen=True, kw_only=True)
class CrdSummary:
    metadata: Object
    spec: str
    """The digest under which the CRD's bulk reaches the step through the cache."""


@dataclass(frozen=True, kw_only=True)
class CrdsChecks:
    scope: Scope
    controllers: tuple[str, ...]
    protected: bool


@dataclass(frozen=True, kw_only=True)
class CrdsRecord(InterlockRecord):
    crds: Mapping[str, CrdSummary | Unknown]
    claim_id: str | Unknown | None = None
    retained: bool
    managed_by_git: bool | None = None
    checks: CrdsChecks | None = None
    to_delete: Mapping[str, str] | None = None
    """The UID of each, by its name."""
    changes: str | None = None
    notice: str | None = None
    states: Mapping[str, str] | None = None
    """The UID and generation of each, as applied."""
    drifted: bool | None = None
