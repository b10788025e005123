"""What a component gives for a forecast, and what it gets back. Neither is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.model.objects import Ref

FORECAST_VARIABLE = "FLUX_COMPONENTS_FORECAST_DIR"
EVERYTHING = "*"


@dataclass(frozen=True, kw_only=True, repr=False)
class Syncs:
    objects: tuple[Any, ...]
    """Sources, Kustomizations, and the Secrets and ConfigMaps that they read. In a preview, parts may be unknown."""
    allow_prune: Mapping[Ref, tuple[str, ...]]
    """By Kustomization: the names that the user has let through, or `EVERYTHING`."""
    namespace_placeholder: str


@dataclass(frozen=True, kw_only=True)
class ForecastText:
    text: str
    has_blind_spots: bool = False


@dataclass(frozen=True, kw_only=True)
class PublishReceipt:
    forecast: ForecastText | None = None
