"""What configuration may hold, derived from the annotations of the Python API.

With `in_program`, it is what a program in another language may pass: Outputs and components too, and no `SECRET`.
"""

import collections.abc
import dataclasses
import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import pulumi

from flux_components.options.controllers import ControllerOptions
from flux_components.options.credentials import WorkloadIdentity
from flux_components.options.existing import Existing
from flux_components.options.sources import SourceMaker


@dataclass(frozen=True)
class Scalar:
    kind: Literal["string", "boolean", "integer", "number"]
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Listing:
    item: "Shape"


@dataclass(frozen=True)
class Table:
    """A mapping whose keys are the user's."""

    item: "Shape"


@dataclass(frozen=True)
class Free:
    """A piece of a manifest, which its option checks."""


@dataclass(frozen=True)
class Given:
    """An object of a running program: an Output, or a component."""

    kind: type


@dataclass(frozen=True)
class Field:
    shape: "Shape"
    is_required: bool = False
    meaning: str = ""
    is_credential: bool = False


@dataclass(frozen=True, eq=False)
class Record:
    """A mapping with keys of ours. `build` takes them as keyword arguments."""

    name: str
    fields: Mapping[str, Field]
    build: Callable[..., Any] = dict
    meaning: str = ""


@dataclass(frozen=True)
class Variants:
    """Records of which the value under `key` picks one."""

    key: str
    records: Mapping[str, Record]


Form = Scalar | Listing | Table | Free | Given | Record | Variants
Shape = tuple[Form, ...]
"""The forms that a value may take."""

TEXT = Scalar("string")
LATE = Given(pulumi.Output)
SECRET = Record("secret", {"secret": Field((TEXT,), True, "The name of a secret.")})
_EXISTING = Record(
    "existing",
    {"existing": Field((TEXT,), True, "The name of an object that is used as it is, and never changed or deleted.")},
    lambda existing: Existing(existing),
)
_SCALARS = {str: TEXT, bool: Scalar("boolean"), int: Scalar("integer"), float: Scalar("number")}
# Every other field that a value type hides from its repr is a credential.
_HIDDEN_BUT_PUBLIC = ("access_key", "ca", "certificate", "known_hosts", "username", "verify")


class Toleration(TypedDict, total=False):
    key: str
    operator: str
    value: str
    effect: str
    tolerationSeconds: int


# These options of the controllers take a number as text. `Any` would let one through that YAML has changed.
_NARROWER: dict[str, Any] = {
    "env": Mapping[str, pulumi.Input[str] | Mapping[str, Any]],
    "tolerations": Sequence[Toleration],
}


def shape_of(annotation: Any, in_program: bool = False) -> Shape:
    """Members that cannot be given, such as Kubernetes resources, are left out."""
    members = _members(annotation)
    forms = [form for member in members if (form := _form_of(member, in_program))]
    if len(lists := [form for form in forms if isinstance(form, Listing)]) > 1:
        forms = [form for form in forms if form not in lists]
        forms.append(Listing(tuple(item for listing in lists for item in listing.item)))
    if any(isinstance(form, Record) for form in forms):
        # The dict that Python takes in place of a value type is that type's record here.
        forms = [form for form in forms if form != Table((Free(),))]
    may_be_output = any(typing.get_origin(member) is collections.abc.Awaitable for member in members)
    return (*forms, LATE if in_program else SECRET) if may_be_output else tuple(forms)


def fields_of(described: type, in_program: bool = False) -> dict[str, Field]:
    """The keys of a TypedDict, or the arguments of a class."""
    if typing.is_typeddict(described):
        required = vars(described)["__required_keys__"]
        given = {name: (annotation, name in required) for name, annotation in described.__annotations__.items()}
        inherited: dict[str, Field] = {}
    else:
        given, inherited = _arguments(described, in_program)
    hidden = _hidden_fields(described)
    narrower = _NARROWER if ControllerOptions in described.__mro__ else {}
    fields = {}
    for name, (annotation, is_required) in given.items():
        shape = shape_of(narrower.get(name, resolved(annotation, described) if in_program else annotation), in_program)
        is_credential = name in ("signing", "remote_kubeconfig", "token") or (
            name in hidden and name not in _HIDDEN_BUT_PUBLIC and (SECRET in shape or LATE in shape)
        )
        if is_credential and not in_program:
            shape = tuple(form for form in shape if form != TEXT)
        if shape:
            fields[name] = Field(shape, is_required, meanings(described).get(name, ""), is_credential)
    return fields | inherited


def resolved(annotation: Any, owner: type) -> Any:
    """With what it names in quotes. `pulumi.Input` does that too."""
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    of_input = {"Input": pulumi.Input, "Output": pulumi.Output, "T": Any}
    return typing.get_type_hints(holder, vars(sys.modules[owner.__module__]), of_input, include_extras=True)["value"]


def summary(described: type) -> str:
    return " ".join(inspect.cleandoc(described.__doc__ or "").partition("\n\n")[0].split())


def with_meanings(fields: Mapping[str, Field], *described: type) -> dict[str, Field]:
    """A TypedDict keeps no trace of the bases whose docstrings explain its keys."""
    known = {name: text for one in described for name, text in meanings(one).items()}
    return {name: replace(field, meaning=field.meaning or known.get(name, "")) for name, field in fields.items()}


@functools.cache
def meanings(described: type) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in reversed(described.__mro__):
        text = re.sub(r"\n {8}", " ", inspect.cleandoc(base.__doc__ or ""))
        has_outputs = issubclass(base, pulumi.Resource)
        found |= dict(re.findall(r"(?m)^ {4}(\w+): (.*)", text.partition("Attributes:")[0] if has_outputs else text))
    return found


def _arguments(described: type, in_program: bool) -> tuple[dict[str, tuple[Any, bool]], dict[str, Field]]:
    given, unpacked = {}, {}
    for name, parameter in inspect.signature(described).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            for group in typing.get_args(resolved(parameter.annotation, described)):
                unpacked = fields_of(group, in_program)
        elif name not in ("name", "opts") or not issubclass(described, pulumi.Resource):
            given[name] = (parameter.annotation, parameter.default is parameter.empty)
    return given, unpacked


def _hidden_fields(described: type) -> Iterable[str]:
    fields = dataclasses.fields(described) if dataclasses.is_dataclass(described) else ()
    return [field.name for field in fields if not field.repr]


def _members(annotation: Any) -> list[Any]:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType, typing.Required, typing.NotRequired):
        return [member for inner in typing.get_args(annotation) for member in _members(inner)]
    return [annotation]


def _form_of(member: Any, in_program: bool) -> Form | None:
    origin, arguments = typing.get_origin(member), typing.get_args(member)
    if member is Any:
        return Free()
    if origin is Literal:
        return replace(_SCALARS[type(arguments[0])], choices=arguments)
    if origin in (Sequence, list):
        return Listing(shape_of(arguments[0], in_program))
    if origin in (Mapping, dict):
        return Table(shape_of(arguments[1], in_program))
    if member is Existing:
        return _EXISTING
    if isinstance(member, type) and (dataclasses.is_dataclass(member) or typing.is_typeddict(member)):
        return _record_of(member, in_program)
    if in_program and isinstance(member, type) and issubclass(member, pulumi.ComponentResource | SourceMaker):
        return Given(member)
    return _SCALARS.get(member) if isinstance(member, type) else None


@functools.cache
def _record_of(value_type: type, in_program: bool) -> Record:
    """Sources and credentials come in kinds, so each stands under the name of its kind: `git`, `github_app`."""
    name = value_type.__name__
    record = Record(name, fields_of(value_type, in_program), value_type, summary(value_type))
    if not name.endswith(("Source", "Auth")) and value_type is not WorkloadIdentity:
        return record
    words = re.findall("[A-Z][a-z0-9]*", re.sub("(Source|Auth)$", "", name).replace("GitHub", "Github"))
    kind = "_".join(words).lower()
    return Record(kind, {kind: Field((record,), True, record.meaning)}, lambda **one: one[kind])
