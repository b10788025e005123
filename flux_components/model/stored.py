"""Turns what Pulumi stores for a step into a frozen dataclass, and back.

A field's key is its name in camel case. None stands for a key that is absent.
"""

import dataclasses
import functools
import re
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pulumi.output import UNKNOWN as UNKNOWN
from pulumi.output import Unknown as Unknown
from pulumi.output import contains_unknowns

from flux_components.errors import FluxError
from flux_components.model.objects import Ref

R = TypeVar("R")
Props = dict[str, Any]

_OTHER_KEYS = {"scope": "stake", "installer_scope": "installerStake"}


class NotKnownError(Exception):
    """A preview does not know a value whose field does not admit `Unknown`."""


class MissingKeyError(FluxError):
    """A dependency has failed and left a value out, or the state was edited."""


def key_of(field: str) -> str:
    return _OTHER_KEYS.get(field) or re.sub(r"_(\w)", lambda letter: letter[1].upper(), field)


def inputs(**fields: Any) -> Props:
    """A record as a program gives it, with Outputs among its values."""
    return {key_of(name): value for name, value in fields.items()}


def is_known(value: Any) -> bool:
    return not contains_unknowns(value)


def decode(kind: type[R], props: Mapping[str, Any]) -> R:
    values = {}
    for name, (hint, is_required) in _fields(kind).items():  # type: ignore[arg-type]
        if (value := props.get(key_of(name))) is not None:
            values[name] = _decoded(hint, value)
        elif is_required:
            raise MissingKeyError(f"A step's state lacks {key_of(name)!r}. Restore the state from before its edit.")
    return kind(**values)


def encode(record: Any) -> Props:
    values = ((field.name, getattr(record, field.name)) for field in dataclasses.fields(record))
    return {key_of(name): _encoded(value) for name, value in values if value is not None}


@functools.cache
def _fields(kind: Any) -> dict[str, tuple[Any, bool]]:
    hints = typing.get_type_hints(kind)
    return {
        field.name: (hints[field.name], field.default is field.default_factory is dataclasses.MISSING)
        for field in dataclasses.fields(kind)
    }


def _decoded(hint: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if origin in (types.UnionType, typing.Union):
        (only,) = set(arguments) - {types.NoneType, Unknown}
        # An empty text, or False, has always stood for "none" in place of a name or a record.
        if types.NoneType in arguments and (value is None or (value in ("", False) and dataclasses.is_dataclass(only))):
            return None
        try:
            return _decoded(only, value)
        except NotKnownError:
            if Unknown in arguments:
                return UNKNOWN
            raise
    if isinstance(value, Unknown):
        raise NotKnownError
    if hint is Ref:
        return Ref.parse(value)
    if dataclasses.is_dataclass(hint):
        return decode(hint, value)  # type: ignore[arg-type]
    if origin in (tuple, frozenset):
        return origin(_decoded(arguments[0], item) for item in value)
    if origin in (dict, Mapping):
        return {_decoded(arguments[0], key): _decoded(arguments[1], item) for key, item in value.items()}
    # Pulumi has only one kind of number.
    return int(value) if hint is int else value


def _encoded(value: Any) -> Any:
    if isinstance(value, Ref):
        return value.stored
    if dataclasses.is_dataclass(value):
        return encode(value)
    if isinstance(value, Mapping):
        return {_encoded(key): _encoded(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(map(_encoded, value))
    return [*map(_encoded, value)] if isinstance(value, tuple | list) else value
