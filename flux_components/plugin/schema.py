"""The package's schema, from which Pulumi generates an SDK for each language."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flux_components.config.shapes import LATE, TEXT, Field, Form, Given, Listing, Record, Scalar, Shape, Table
from flux_components.errors import OptionError
from flux_components.plugin.package import Component, Package, camel, is_kind
from flux_components.plugin.wording import reworded

Schema = dict[str, Any]
_ANY = {"$ref": "pulumi.json#/Any"}


def package_schema(package: Package) -> Schema:
    writer = _Writer(package)
    resources = {package.token(kind.__name__): writer.resource(kind) for kind in package.components}
    module = package.name.replace("-", "")
    return {
        "name": package.name,
        "version": package.version,
        # The default for a path. For a Git URL it is the repository's owner, and imports would differ by origin.
        "namespace": "pulumi",
        "resources": resources,
        "types": dict(sorted(writer.types.items())),
        "language": {
            **{language: {"respectSchemaVersion": True} for language in ("csharp", "nodejs", "python")},
            "go": {
                "respectSchemaVersion": True,
                "importBasePath": f"example.com/pulumi-{package.name}/sdk/go/{module}",
            },
        },
    }


class _Writer:
    """`place` names the types that Python has no name for, as `GitSourceAuth` does the kinds of `GitSource.auth`."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self.types: dict[str, Schema] = {}

    def resource(self, kind: Component) -> Schema:
        arguments = self._package.arguments(kind)
        inputs = self._object(arguments.fields, kind.__name__, arguments.meaning)
        outputs = {camel(name): field for name, field in self._package.outputs(kind).items()}
        return self._object(outputs, f"{kind.__name__}Result", arguments.meaning) | {
            "isComponent": True,
            "inputProperties": inputs["properties"],
            "requiredInputs": inputs["required"],
        }

    def _object(self, fields: Mapping[str, Field], owner: str, meaning: str) -> Schema:
        properties = {}
        for name, field in fields.items():
            spec = self._shape(field.shape, owner + name[0].upper() + name[1:])
            # An SDK would make all of an object secret, with its plain fields.
            spec |= {"secret": True} if field.is_credential and spec == {"type": "string"} else {}
            properties[name] = spec | self._description(field.meaning)
        required = [name for name, field in fields.items() if field.is_required]
        return {"type": "object", "properties": properties, "required": required} | self._description(meaning)

    def _description(self, text: str) -> Schema:
        return {"description": reworded(text, self._package.python_names)} if text else {}

    def _shape(self, shape: Shape, place: str) -> Schema:
        forms = [form for form in shape if form != LATE and not isinstance(form, Record)]
        if TEXT in forms:
            # A duration or a label is written as text, which leaves Go and Java a field with a type.
            forms = [form for form in forms if form not in (Scalar("integer"), Scalar("number"))]
        specs = [self._form(form, place + "Item" * isinstance(form, Listing | Table)) for form in forms]
        if records := [form for form in shape if isinstance(form, Record)]:
            specs.append(self._records(records, place))
        specs = [spec for index, spec in enumerate(specs) if spec not in specs[:index]]
        return dict(_ANY) if _ANY in specs or not specs else specs[0] if len(specs) == 1 else {"oneOf": specs}

    def _form(self, form: Form, place: str) -> Schema:
        match form:
            case Scalar("string", choices) if choices:
                return self._type(place, {"type": "string", "enum": [{"value": choice} for choice in choices]})
            case Scalar(kind):
                return {"type": kind}
            case Listing(item):
                return {"type": "array", "items": self._shape(item, place)}
            case Table(item):
                return {"type": "object", "additionalProperties": self._shape(item, place)}
            case Given(kind):
                return {"$ref": f"#/resources/{self._package.token(kind.__name__)}"}
        return dict(_ANY)

    def _records(self, records: list[Record], place: str) -> Schema:
        """Several become one object, in which the fields of only one are set."""
        if len(records) == 1 and not is_kind(only := records[0]):
            return self._type(only.name, self._object(only.fields, only.name, only.meaning))
        fields: dict[str, Field] = {}
        for name, field in (entry for record in records for entry in record.fields.items()):
            shape = (*fields[name].shape, *field.shape) if name in fields else field.shape
            fields[name] = replace(field, shape=_without_rival_choices(shape), is_required=False)
        groups = "; or ".join(", ".join(f"`{name}`" for name in record.fields) for record in records)
        return self._type(place, self._object(fields, place, f"Set only: {groups}."))

    def _type(self, name: str, spec: Schema) -> Schema:
        token = self._package.token(name)
        if self.types.setdefault(token, spec) != spec or any(name == one.__name__ for one in self._package.components):
            raise OptionError("components", f'two types would both be called "{name}". Rename one.')
        return {"$ref": f"#/types/{token}"}


def _without_rival_choices(shape: Shape) -> Shape:
    """Where two records have a field of the same name, as `kind`, it takes what either does."""
    texts = [form for form in shape if isinstance(form, Scalar) and form.kind == TEXT.kind]
    if len(texts) < 2:
        return shape
    choices = () if TEXT in texts else tuple(dict.fromkeys(choice for text in texts for choice in text.choices))
    return (replace(TEXT, choices=choices), *(form for form in shape if form not in texts))
