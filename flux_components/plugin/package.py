"""What a package's components take and give, under the names that other languages know."""

import functools
import inspect
import re
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pulumi

from flux_components import public
from flux_components.config.shapes import (
    LATE,
    TEXT,
    Field,
    Form,
    Free,
    Given,
    Listing,
    Record,
    Shape,
    Table,
    fields_of,
    resolved,
    shape_of,
    summary,
    with_meanings,
)
from flux_components.errors import OptionError
from flux_components.options.existing import Existing
from flux_components.plugin.inputs import existing

Component = type[pulumi.ComponentResource]


def camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda letter: letter[1].upper(), name)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    components: tuple[Component, ...]

    def token(self, name: str) -> str:
        return f"{self.name}:index:{name}"

    def kinds_of(self, given: Given) -> list[Component]:
        return [kind for kind in self.components if issubclass(kind, given.kind)]

    def arguments(self, kind: Component) -> Record:
        """It builds the keyword arguments of the class."""
        return self._arguments[kind]

    def outputs(self, kind: Component) -> dict[str, Field]:
        """By attribute. Children are left out, since their types are other packages'."""
        values: dict[str, Any] = {}
        meanings: dict[str, str] = {}
        for base in (base for base in reversed(kind.__mro__) if base.__module__.partition(".")[0] != "pulumi"):
            described = re.sub(r"\n {8}", " ", inspect.cleandoc(base.__doc__ or "")).partition("Attributes:")[2]
            meanings |= dict(re.findall(r"(?m)^ {4}(\w+): (.*)", described))
            for name, annotation in inspect.get_annotations(base).items():
                if not name.startswith("_") and typing.get_origin(hint := resolved(annotation, base)) is pulumi.Output:
                    (values[name],) = typing.get_args(hint)
        return {
            name: Field(shape_of(value), type(None) not in typing.get_args(value), meanings.get(name, ""))
            for name, value in values.items()
        }

    @functools.cached_property
    def python_names(self) -> frozenset[str]:
        """Of all arguments, however deep."""
        return frozenset(name for record in _records(tuple(map(_signature, self.components))) for name in record.fields)

    @functools.cached_property
    def _arguments(self) -> dict[Component, Record]:
        return {kind: self._record(_signature(kind)) for kind in self.components}

    def _record(self, record: Record) -> Record:
        if record.name == "existing":
            name = replace(record.fields["existing"], shape=(TEXT, LATE))
            return Record("Existing", {"existing": name}, existing, summary(Existing))
        python_names = {camel(name): name for name in record.fields}

        def build(**given: Any) -> Any:
            return record.build(**{python_names[name]: value for name, value in given.items()})

        fields = {camel(name): replace(one, shape=self._shape(one.shape)) for name, one in _explained(record.fields)}
        return replace(record, fields={name: one for name, one in fields.items() if one.shape}, build=build)

    def _shape(self, shape: Shape) -> Shape:
        if LATE in shape:
            # An Output in there stays one once it is known, or `up` would make other children than its preview.
            shape = tuple(Table((Free(), LATE)) if form == Table((Free(),)) else form for form in shape)
        has_kinds = any(isinstance(form, Record) and is_kind(form) for form in shape)
        return tuple(named for form in shape for named in self._forms(form, has_kinds))

    def _forms(self, form: Form, has_kinds: bool) -> list[Form]:
        match form:
            case Record():
                return [self._record(form)]
            case Listing(item) | Table(item):
                return [replace(form, item=items)] if (items := self._shape(item)) else []
            case Given() if form != LATE:
                return [_as_kind(kind) if has_kinds else Given(kind) for kind in self.kinds_of(form)]
        return [form]


def _signature(kind: Component) -> Record:
    fields = fields_of(kind, in_program=True)
    for name, parameter in inspect.signature(kind).parameters.items():
        if name not in (*fields, "name", "opts") and parameter.kind is not parameter.VAR_KEYWORD:
            raise OptionError(
                f"{kind.__name__}.{name}",
                "no other language could pass this. Annotate it with text, a number, a flag, a list, a mapping, a "
                "dataclass, a TypedDict or a component of this package.",
            )
    return Record(kind.__name__, fields, dict, summary(kind))


def is_kind(record: Record) -> bool:
    """Whether it only says which kind of source or credential stands under its one key."""
    return record.name.islower() and record.name != "existing"


def _as_kind(component: Component) -> Record:
    """A component among kinds of source is one more, such as `sync` or `artifact`, so that the field has one type."""
    key = re.findall("[A-Z][a-z0-9]*", component.__name__)[-1].lower()
    return Record(key, {key: Field((Given(component),), True, summary(component))}, lambda **one: one[key])


def _explained(fields: Mapping[str, Field]) -> list[tuple[str, Field]]:
    """By the docstrings of the groups of arguments that are among the fields, of which the largest wins."""
    groups = [group for name in public.__all__ if typing.is_typeddict(group := getattr(public, name))]
    among = sorted((one for one in groups if one.__annotations__.keys() <= fields.keys()), key=_size)
    return [*with_meanings(fields, *among).items()]


def _size(group: type) -> int:
    return len(group.__annotations__)


def _records(shape: Shape) -> Iterator[Record]:
    for form in shape:
        if isinstance(form, Listing | Table):
            yield from _records(form.item)
        elif isinstance(form, Record):
            yield form
            yield from _records(tuple(inner for field in form.fields.values() for inner in field.shape))
