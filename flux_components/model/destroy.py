"""The records of the steps `Guard` and `Retire`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.model.claim import Scope
from flux_components.model.connection import InCluster
from flux_components.model.objects import Ref


@dataclass(frozen=True, kw_only=True)
class GuardChecks:
    """The claim's fields of these names."""

    objects: Mapping[Ref, str]
    former_objects: Mapping[Ref, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Marking:
    """What the guard has to write, beside its mark."""

    unmark: tuple[Ref, ...] = ()
    release: tuple[Ref, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GuardRecord(InCluster):
    scope: Scope
    installer_scope: Scope | None = None
    pruning: tuple[Ref, ...] = ()
    kept: tuple[Ref, ...] = ()
    """What a destroy hands over to the flux CLI."""
    keeps_all: bool = False
    objects: tuple[Ref, ...] | None = None
    """With `keeps_all`, all that a destroy releases."""
    marked: Ref | None = None
    """The object whose mark says that the guard has not made its check yet."""
    marking: Marking | None = None
    checks: GuardChecks | None = None


@dataclass(frozen=True, kw_only=True)
class RetireRecord(InCluster):
    scope: Scope
    namespace: str
    borrowed: Mapping[Ref, str] = field(default_factory=dict)
    timeout: float
