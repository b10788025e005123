"""Parsers for pieces of a pod's manifest, as people write them in Python."""

import re
from collections.abc import Mapping
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.inputs import Parser, checked, is_late, refuse_unknown

_QUALIFIED_NAME = re.compile(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_QUANTITY = re.compile(r"[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|e[0-9]+)?")
_MAPS_WITH_USERS_KEYS = ("matchLabels", "limits", "requests")
_TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")
_TOLERATION_WORDS = {
    "operator": ("Exists", "Equal", "Lt", "Gt"),
    "effect": ("NoSchedule", "PreferNoSchedule", "NoExecute"),
}
_SPREAD_FIELDS = (
    "maxSkew",
    "topologyKey",
    "whenUnsatisfiable",
    "labelSelector",
    "minDomains",
    "matchLabelKeys",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
)


def _manifest_form(argument: str, value: Any, *, rename: bool = True) -> Any:
    """Turn pulumi-kubernetes `...Args` objects and snake_case keys into what Kubernetes reads."""
    if is_late(value):
        return pulumi.Output.from_input(value)
    if hasattr(type(value), "_pulumi_input_type"):
        value = vars(value)
    if isinstance(value, Mapping):
        fields = {_camel_case(key) if rename else key: item for key, item in scalars.mapping(argument, value).items()}
        return {
            key: _manifest_form(argument, item, rename=key not in _MAPS_WITH_USERS_KEYS)
            for key, item in fields.items()
            if item is not None
        }
    if isinstance(value, list | tuple):
        return [_manifest_form(argument, item) for item in value]
    if not isinstance(value, str | int | float | None):
        raise OptionError(argument, f"holds {scalars.described(value)}. Use dicts, lists, strings and numbers.")
    return value


def _camel_case(key: str) -> str:
    return re.sub(r"_([a-z])", lambda letter: letter[1].upper(), key)


def _structure(argument: str, value: Any, fields: tuple[str, ...]) -> dict[str, Any]:
    structure = scalars.mapping(argument, _manifest_form(argument, scalars.bounded(argument, value)))
    try:
        refuse_unknown("It", structure, fields)
    except OptionError as error:
        raise OptionError(argument, f'has the field "{error.argument}". {error.problem}') from None
    return structure


def qualified_name(argument: str, value: Any) -> str:
    name = scalars.text(argument, value)
    if not _QUALIFIED_NAME.fullmatch(name):
        raise OptionError(argument, f'"{name}" is not a valid key. Write it like "example.com/team" or "team".')
    return name


def _label_value(argument: str, value: Any) -> str:
    label = scalars.setting(argument, value)
    if not _LABEL_VALUE.fullmatch(label):
        raise OptionError(argument, f'"{label}" is not a valid label. Use up to 63 letters, digits, "-", "_" and ".".')
    return label


def _keyed(parse: Parser[str]) -> Parser[dict[str, pulumi.Input[str]]]:
    return lambda argument, value: {
        qualified_name(argument, key): checked(f'{argument}["{key}"]', item, parse)
        for key, item in scalars.mapping(argument, value).items()
    }


labels = _keyed(_label_value)
annotations = _keyed(scalars.setting)


def tolerations(argument: str, value: Any) -> tuple[dict[str, Any], ...]:
    return tuple(_toleration(f"{argument}[{index}]", item) for index, item in enumerate(scalars.items(argument, value)))


def _toleration(argument: str, value: Any) -> dict[str, Any]:
    toleration = _structure(argument, value, _TOLERATION_FIELDS)
    for field, words in _TOLERATION_WORDS.items():
        given = toleration.get(field)
        if not is_late(given) and given not in (None, "", *words):
            raise OptionError(argument, f'has the {field} "{given}". Use one of: {", ".join(words)}.')
    if "value" in toleration:
        toleration["value"] = checked(f"{argument}.value", toleration["value"], scalars.setting)
    if "key" not in toleration and toleration.get("operator") != "Exists":
        raise OptionError(argument, 'has no key. Add one, or tolerate every taint with {"operator": "Exists"}.')
    return toleration


def affinity(argument: str, value: Any) -> dict[str, Any]:
    return _structure(argument, value, ("nodeAffinity", "podAffinity", "podAntiAffinity"))


def topology_spread(argument: str, value: Any) -> tuple[dict[str, Any], ...]:
    constraints = []
    for index, item in enumerate(scalars.items(argument, value)):
        constraint = _structure(f"{argument}[{index}]", item, _SPREAD_FIELDS)
        if "topologyKey" not in constraint:
            raise OptionError(f"{argument}[{index}]", 'needs a topologyKey, such as "topology.kubernetes.io/zone".')
        constraints.append({"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **constraint})
        *earlier, last = ((one["topologyKey"], one["whenUnsatisfiable"]) for one in constraints)
        if last in earlier:
            raise OptionError(
                f"{argument}[{index}]", "has the topologyKey of an earlier one, which would have no effect. Keep one."
            )
    return tuple(constraints)


def resources(argument: str, value: Any) -> dict[str, dict[str, pulumi.Input[str]]]:
    return {
        group: {
            name: checked(f"{argument}.{group}.{name}", amount, quantity)
            for name, amount in scalars.mapping(f"{argument}.{group}", amounts).items()
        }
        for group, amounts in _structure(argument, value, ("limits", "requests")).items()
    }


def quantity(argument: str, value: Any) -> str:
    amount = str(value).strip()
    if not _QUANTITY.fullmatch(amount):
        raise OptionError(argument, f'"{amount}" is not a Kubernetes quantity. Write it like "500m", "2" or "1Gi".')
    return amount


def environment(argument: str, value: Any) -> dict[str, Any]:
    """Each name with its text, or with the `valueFrom` that supplies it."""
    variables: dict[str, Any] = {}
    for name, item in scalars.mapping(argument, value).items():
        where = f'{argument}["{name}"]'
        if not re.fullmatch(r"[-._a-zA-Z][-._a-zA-Z0-9]*", name):
            raise OptionError(where, 'is not a valid variable name. Use letters, digits and "_".')
        form = _manifest_form(where, scalars.bounded(where, item))
        if isinstance(form, dict):
            sources = ("secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef")
            variables[name] = _structure(where, form.get("valueFrom", form), sources)
        else:
            variables[name] = checked(where, form, scalars.setting)
    return variables


def arguments(argument: str, value: Any) -> tuple[pulumi.Input[str], ...]:
    return tuple(checked(argument, item, scalars.text) for item in scalars.items(argument, value))
