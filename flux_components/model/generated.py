"""The records of the steps that make a secret, which then lives only in the state."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class AgeKeysRecord:
    rotation: str
    names: tuple[str, ...] = ()
    """Those of the keys. A preview that adds a key knows these, and not the keys."""
    identities: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Every key that was ever made, by name."""


@dataclass(frozen=True, kw_only=True)
class TokenRecord:
    rotation: str
    token: str | None = field(default=None, repr=False)
