"""Turns configuration into the value types, and lays one piece of it over another."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from flux_components.config.nodes import Node
from flux_components.config.shapes import (
    LATE,
    SECRET,
    TEXT,
    Form,
    Free,
    Given,
    Listing,
    Record,
    Scalar,
    Shape,
    Table,
    Variants,
)
from flux_components.errors import OptionError
from flux_components.options.inputs import plain, suggestion

Secrets = Callable[[str], Any]
"""Gives the value of a secret by its name, or raises OptionError."""

SECRET_NAME = re.compile(r"[A-Za-z][-_A-Za-z0-9]*")
_KINDS = {str: ("string",), bool: ("boolean",), int: ("integer", "number"), float: ("number",)}
_WORDS = {"string": "text", "boolean": "true or false", "integer": "a whole number", "number": "a number"}
# What Pulumi makes of a date without quotes.
_DATE_FROM_PULUMI = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? [-+]\d{4} \S+")


def parse(node: Node, shape: Shape, path: str, secrets: Secrets) -> Any:
    form = _form(node, shape)
    if node.output is not None and LATE in shape and not isinstance(form, Record | Listing):
        return node.output
    match form:
        case None:
            plain(path, node.value)
            raise node.error(path, _mismatch(node, shape))
        case Variants() as variants:
            return parse(node, (_variant(node, variants, path),), path, secrets)
        case Record() as record:
            return _record(node, record, shape, path, secrets)
        case Listing(item):
            return [parse(one, item, f"{path}[{index}]", secrets) for index, one in enumerate(node.value)]
        case Table(item):
            return {key: parse(one, item, f"{path}.{key}", secrets) for key, one in node.value.items()}
        case Free() if isinstance(node.value, dict | list):
            return parse(node, (Table(shape), Listing(shape)), path, secrets)
    if isinstance(node.value, str) and _DATE_FROM_PULUMI.fullmatch(node.value):
        raise node.error(path, "was read as a date, and Pulumi has rewritten it. Write it again, in quotes.")
    return node.value


def overlaid(base: Node, override: Node, shape: Shape) -> Node:
    """Mappings of one form are merged, null takes a key out, and anything else replaces."""
    if not isinstance(base.value, dict) or not isinstance(override.value, dict):
        return override
    form, base_form = _form(override, shape), _form(base, shape)
    # What only takes keys out has no form of its own.
    form = form if override.entries else base_form
    if form is None or form != base_form:
        return override
    merged = dict(base.value)
    for key, item in override.value.items():
        if key not in merged:
            merged[key] = item
        elif item.is_blank:
            # What is left when all the lines under a key are commented out must not take the defaults away.
            if not isinstance(merged[key].value, dict | None):
                raise item.error(key, "has no value. Give it one, or write null to take the default out.")
        elif item.value is None:
            del merged[key]
        else:
            merged[key] = overlaid(merged[key], item, _shape_under(form, key))
    return Node(merged, override.place)


@contextlib.contextmanager
def located(node: Node, path: str) -> Iterator[None]:
    """Has an error about an argument of the Python API name its key, and its line, instead."""
    try:
        yield
    except OptionError as error:
        argument = re.sub(r"^[A-Z]\w*\.?", "", error.argument)
        key = re.split(r"[.\[ ]", argument)[0]
        raise node.at(key).error(_joined(path, argument), error.problem) from None


def _joined(path: str, key: str) -> str:
    return ".".join(filter(None, (path, key)))


def _form(node: Node, shape: Shape) -> Form | None:
    if isinstance(node.value, dict):
        records = [form for form in shape if isinstance(form, Record)]
        best = max(records, key=lambda record: _fit(node, record), default=None)
        if best and best.fields.keys() & node.entries.keys():
            return best
        others: list[Form] = [form for form in shape if isinstance(form, Table | Free | Variants)]
        return next(iter([*others, *(record for record in records if len(record.fields) > 1), *records]), None)
    kinds = _KINDS.get(type(node.value), ())
    for form in shape:
        is_list = isinstance(form, Listing) and isinstance(node.value, list)
        is_given = isinstance(form, Given) and isinstance(node.value, form.kind)
        if is_list or is_given or isinstance(form, Free) or (isinstance(form, Scalar) and form.kind in kinds):
            return form
    return None


def _fit(node: Node, record: Record) -> tuple[int, int]:
    """Of records with the same keys, one whose `kind` has the value among its choices is the better."""
    shared = record.fields.keys() & node.entries.keys()
    forms = [(form, node.entries[key].value) for key in shared for form in record.fields[key].shape]
    return len(shared), sum(isinstance(form, Scalar) and value in form.choices for form, value in forms)


def _shape_under(form: Form, key: str) -> Shape:
    if isinstance(form, Table):
        return form.item
    records = form.records.values() if isinstance(form, Variants) else [form] if isinstance(form, Record) else []
    return next((record.fields[key].shape for record in records if key in record.fields), (Free(),))


def _variant(node: Node, variants: Variants, path: str) -> Record:
    chosen = node.at(variants.key)
    if not isinstance(chosen.value, str) or chosen.value not in variants.records:
        _refuse_unknown(node, [key for record in variants.records.values() for key in record.fields], path)
        cause = "is missing" if chosen.value is None else f'"{chosen.data}" is not known'
        raise chosen.error(_joined(path, variants.key), f"{cause}. {suggestion(chosen.data, variants.records)}")
    for key, item in node.entries.items():
        owners = [name for name, record in variants.records.items() if key in record.fields]
        if owners and chosen.value not in owners:
            raise item.error(
                _joined(path, key),
                f"belongs to the {variants.key} {' or '.join(owners)}, and this is {chosen.value}. Remove it.",
            )
    return variants.records[chosen.value]


def _record(node: Node, record: Record, shape: Shape, path: str, secrets: Secrets) -> Any:
    known = [key for form in shape if isinstance(form, Record) for key in form.fields]
    _refuse_unknown(node, known, path)
    for key, item in node.entries.items():
        if key not in record.fields:
            other = next(name for name in node.entries if name in record.fields)
            raise item.error(_joined(path, key), f'cannot be used with "{other}". Keep one of them.')
    for key, field in record.fields.items():
        if field.is_required and key not in node.entries:
            if len(record.fields) == 1:
                raise node.error(path, f"is empty. Write {_expected(shape)}.")
            raise node.error(path, f'lacks "{key}". {field.meaning or "Add it."}')
    for key, item in node.value.items():
        # Such as a template leaves for a variable that is not set. A blank `path` would apply the whole source.
        if item.is_blank and key in record.fields and _takes_one_value(record.fields[key].shape):
            raise item.error(_joined(path, key), _mismatch(item, record.fields[key].shape))
    arguments = {
        key: parse(item, record.fields[key].shape, _joined(path, key), secrets) for key, item in node.entries.items()
    }
    with located(node, path):
        if record is not SECRET:
            return record.build(**arguments)
        if not SECRET_NAME.fullmatch(arguments["secret"]):
            raise OptionError("secret", 'takes the name of a secret, not its value. Use letters, digits, "_" and "-".')
        return secrets(arguments["secret"])


def _takes_one_value(shape: Shape) -> bool:
    """A list or a mapping may be blank, as it is when all its lines are commented out."""
    kinds = {type(form) for form in shape}
    return Scalar in kinds and kinds.isdisjoint((Listing, Table))


def _refuse_unknown(node: Node, known: list[str], path: str) -> None:
    for key, item in node.value.items():
        if key == "secure":
            raise node.error(path, "is encrypted in place. Keep the secret apart, and write {secret: NAME} here.")
        if key not in known:
            raise item.error(_joined(path, key), f"is not a known key. {suggestion(key, dict.fromkeys(known))}")


def _mismatch(node: Node, shape: Shape) -> str:
    """It quotes no value, since that may be a credential."""
    takes_text = any(isinstance(form, Scalar) and form.kind == TEXT.kind for form in shape)
    if node.value is None:
        return f"has no value. Write {_expected(shape)}, or leave it out."
    if isinstance(node.value, int | float) and takes_text:
        if isinstance(node.value, bool):
            return "expected text, got true or false. Put it in quotes."
        return "expected text, got a number. Put it in quotes: without them, YAML reads 1.10 as 1.1 and 010 as 8."
    if not isinstance(node.value, dict | list | bool) and SECRET in shape and not takes_text:
        return "is a credential, which must not be in the file. Keep it as a secret, and write {secret: NAME} here."
    is_quoted = isinstance(node.value, str) and re.fullmatch(r"true|false|[0-9]+", node.value)
    takes_scalar = any(isinstance(form, Scalar) for form in shape)
    return f"expected {_expected(shape)}." + " Write it without quotes." * bool(is_quoted and takes_scalar)


def _expected(shape: Shape) -> str:
    def words(form: Form) -> str:
        if isinstance(form, Scalar):
            return _WORDS[form.kind]
        if isinstance(form, Given):
            return f"a component of the kind {form.kind.__name__}"
        if isinstance(form, Record) and len(form.fields) == 1:
            return f"{{{next(iter(form.fields))}: ...}}"
        return "a list" if isinstance(form, Listing) else "a mapping"

    return " or ".join(dict.fromkeys(words(form) for form in shape if form != LATE))
