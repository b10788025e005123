"""What fetching a source and building a Kustomization come to."""

from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.model.objects import Object
from flux_components.render.field_paths import FieldPath as FieldPath


class NotForeseenError(Exception):
    """Flux may well manage what we cannot. The text ends the sentence "not foreseen: ...", and holds no secret."""


class FluxFailsError(NotForeseenError):
    """Flux is certain to fail here too, and so to apply and prune nothing. The text ends "fails: ..."."""


class KeyTakenError(FluxFailsError):
    def __init__(self, what: object) -> None:
        super().__init__(f"{what} opens only with an age key that this run takes away")


@dataclass(frozen=True, repr=False)
class Artifact:
    """What source-controller would store."""

    revision: str
    """In Flux's form."""
    files: Mapping[str, bytes]
    """By path, with slashes and no leading dot."""


@dataclass(frozen=True, repr=False)
class Variable:
    value: str
    """As its ConfigMap, Secret or Kustomization holds it, with any line breaks."""
    is_secret: bool = False


@dataclass(frozen=True)
class VariableUse:
    """A place where a manifest names a variable, be that set or not, and whether or not Flux substitutes at all."""

    name: str
    field: FieldPath
    has_default: bool
    damage: str | None = None
    """Why the value does not arrive there as it was given, and a way to write it. It never quotes the value."""


@dataclass(frozen=True, repr=False)
class Built:
    """One object as kustomize-controller would apply it, with the labels that name its Kustomization."""

    item: Object
    secret_fields: frozenset[FieldPath] = frozenset()
    """What a secret variable or a decrypted file feeds, with all that lies below. The empty path is the whole."""
    unknown_fields: frozenset[FieldPath] = frozenset()
    """What stays encrypted, for lack of a key."""
    uses: tuple[VariableUse, ...] = ()
