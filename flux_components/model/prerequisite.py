"""The records of the steps `HelmClaim` and `HelmInstall`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.model.connection import Connection, InCluster
from flux_components.model.marks import Owner
from flux_components.model.stored import Unknown


@dataclass(frozen=True, kw_only=True)
class HelmClaimChecks:
    preview: bool
    adopt: bool
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class HelmClaimRequest:
    """What the program gives."""

    connection: Connection | Unknown = field(default_factory=Connection)
    owner: str
    namespace: str | Unknown
    release_name: str | Unknown
    name_is_chosen: bool = False
    checks: HelmClaimChecks


@dataclass(frozen=True, kw_only=True)
class HelmAdmitted:
    """What the claim's check makes of a request."""

    cluster: str | Unknown
    scope: Owner
    namespace: str | Unknown
    release_name: str | Unknown


@dataclass(frozen=True, kw_only=True)
class HelmClaimRecord(InCluster):
    scope: Owner
    namespace: str
    release_name: str
    timeout: float
    retained: bool = False


@dataclass(frozen=True, kw_only=True, repr=False)
class Chart:
    """In a registry if `url` starts with `oci://`, in a Helm repository with any other, and local with none."""

    url: str | None = None
    name: str | None = None
    version: str | None = None
    """For a registry a tag or a digest, and for a local chart the digest of its files."""
    insecure: bool | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class HelmInstallRecord(HelmClaimRecord):
    chart: Chart | Unknown
    path: str | None = None
    """Of a local chart, on the machine of this run."""
    credentials: Mapping[str, str] | Unknown | None = None
    """Under the keys of Flux's Secrets."""
    values: str | Unknown
    secret_values: str | Unknown | None = None
    create_namespace: bool = False
    wait: bool = True
    checks: HelmClaimChecks | None = None
    adopt: bool = False
    repair: bool | None = None
    """Whether the release is to be upgraded although the program has not changed."""
    drifted: bool | None = None
    handed_over: bool | None = None
    """Whether Flux has ever had the release."""
    version: str | None = None
