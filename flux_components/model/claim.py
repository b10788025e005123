"""The record of the step `Claim`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.model.connection import Connection, InCluster
from flux_components.model.forecast import ForecastText, Syncs
from flux_components.model.git_folders import GitAccess, GitBranch, PublishedFiles
from flux_components.model.marks import Owner
from flux_components.model.objects import Ref
from flux_components.model.stored import Unknown


@dataclass(frozen=True, kw_only=True)
class Scope(Owner):
    """Who a component is, and what its destroy could take other objects along with. Other steps store it too."""

    objects: tuple[Ref, ...] = ()
    """Its namespace and CRDs, unless they are retained."""
    former_syncs: tuple[str, ...] = ()
    """The Kustomizations that have left the program, each as `str(Ref)`."""
    root: Ref | None = None
    force: bool = False
    sweeps_syncs: bool = False
    """Whether its destroy deletes its syncs' objects too, as that of a protected installer does."""
    is_operator: bool | None = None
    managed_by_git: bool | None = None
    instance: Ref | None = None
    """Only a FluxInstance has this, and the fields below."""
    retained: tuple[str, ...] | None = None
    pruning: tuple[Ref, ...] | None = None
    installer_scope: "Scope | None" = None


@dataclass(frozen=True, kw_only=True)
class ClaimRecord(InCluster):
    scope: Scope
    installer_scope: Scope | None = None
    namespace: str
    object_name: str | None = None
    """Only a FluxSync has one."""
    objects: Mapping[Ref, str]
    """The part that each belongs to."""
    former_objects: Mapping[Ref, str] = field(default_factory=dict)
    """A failed `up` can leave a child in the cluster that the program no longer lists."""
    borrowed: Mapping[Ref, str] = field(default_factory=dict)
    """What is `Existing`, and whether by "name" or as a "resource" of the program."""
    retained: tuple[str, ...] = ()
    pruning: tuple[Ref, ...] = ()
    """The Kustomizations that have `prune_on_destroy`."""
    timeout: float
    handed_over: bool = False
    """Whether the namespace was ours, and is now `Existing`."""
    has_moved: bool = False
    """Whether the component was in another cluster before."""
    volumes: Mapping[Ref, str] | None = None
    """A digest of each volume claim's spec when that was last checked."""
    notices: tuple[str, ...] = ()
    take_back: tuple[Ref, ...] = ()
    mark_anew: tuple[Ref, ...] = ()
    published_files: PublishedFiles | None = None
    """With `delete_files`, as is the next."""
    git_access: GitAccess | None = None


@dataclass(frozen=True, kw_only=True)
class Need:
    """An `Existing` object, and what it must hold."""

    argument: str
    kind: str
    name: str | Unknown
    is_resource: bool
    key_sets: tuple[tuple[str, ...], ...] | Unknown = ()
    """A Secret needs every key of one of these. A key may be a pattern."""


@dataclass(frozen=True, kw_only=True)
class Shards:
    key: str
    names: tuple[str, ...]
    controllers: tuple[str, ...]
    """Those that have them."""


@dataclass(frozen=True, kw_only=True)
class ClaimChecks:
    preview: bool
    adopt: bool
    aliases: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    needs_of_syncs: tuple[Need, ...] = ()
    needs_flux: bool = False
    syncs: Syncs | None = None
    """For the forecast. A bootstrap gives them to its publisher instead."""
    branch: GitBranch | Unknown | None = None
    """What its publisher will read."""
    volumes: Mapping[Ref, Any] = field(default_factory=dict)
    immutable: Mapping[Ref, Any] = field(default_factory=dict)
    shards: Shards | None = None
    name_is_chosen: bool = False
    namespace_placeholder: str
    name_placeholder: str
    installer_cluster: str | Unknown | None = None
    arrived: Any
    """Stands for every late value of the component. It is missing when one of them has failed."""
    due_since: float | None = None
    """The `time.monotonic()` by which all that the claim follows was done. The engine might have checked it then."""


@dataclass(frozen=True, kw_only=True)
class ClaimRequest:
    """What the program gives. Names in it may hold the placeholders of `checks`."""

    connection: Connection | Unknown = field(default_factory=Connection)
    owner: str
    namespace: str | Unknown
    object_name: str | None = None
    objects: Mapping[Ref, str]
    root: Ref | None = None
    instance: Ref | Unknown | None = None
    retained: tuple[str, ...] = ()
    pruning: tuple[Ref, ...] = ()
    force_destroy: bool
    sweeps_syncs: bool = False
    is_operator: bool | None = None
    managed_by_git: bool | None = None
    installer_scope: Scope | Unknown | None = None
    timeout: float
    checks: ClaimChecks


@dataclass(frozen=True, kw_only=True)
class Admitted:
    """What the claim's check makes of a request. Together the two are a `ClaimRecord`."""

    cluster: str | Unknown
    claim_id: str
    former_owners: tuple[str, ...]
    scope: Scope
    namespace: str | Unknown
    object_name: str | None
    objects: Mapping[Ref, str]
    former_objects: Mapping[Ref, str]
    borrowed: Mapping[Ref, str]
    root: Ref | str
    pruning: tuple[Ref, ...]
    handed_over: bool
    has_moved: bool | None
    volumes: Mapping[Ref, str | Unknown] | None
    notices: tuple[str, ...]
    take_back: tuple[Ref, ...] | None
    mark_anew: tuple[Ref, ...] | None


@dataclass(frozen=True, kw_only=True)
class ClaimReceipt:
    """What the program learns from the claim's check in this run. Storing it would change the claim in every run."""

    is_unreachable: bool = False
    last_owner: str | None = None
    created_first: frozenset[Ref] = frozenset()
    """Not to be deleted before a replacement: their children may stand for a former cluster's, or go with the claim."""
    let_go: frozenset[Ref] = frozenset()
    """What may still be a child in the state, although Git now manages it."""
    forecast: ForecastText | None = None
