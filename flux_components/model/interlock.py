"""The record of the step `Interlock`."""

from dataclasses import dataclass

from flux_components.model.connection import InCluster
from flux_components.model.objects import VOLUME_CLAIM

IRREPLACEABLE_KINDS = ("Namespace", "Kustomization", "HelmRelease", "FluxInstance", VOLUME_CLAIM, "ServiceAccount")
"""Deleting one takes other objects along, or cuts running controllers off."""


@dataclass(frozen=True, kw_only=True)
class InterlockRecord(InCluster):
    owner: str
    irreplaceable: bool | None = None
    """Always true, and depends on the children of those kinds. A step that 0.1.0 stored lacks it, and stops nothing."""
    replaceable: bool | None = None
    """Likewise, on all other children."""
