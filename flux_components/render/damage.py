"""Whether a variable arrives in a field as it was given, and if not, how to write it so that it does."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from flux_components.bounded_yaml import YamlError
from flux_components.render import envsubst, go_yaml
from flux_components.render.field_paths import ABSENT, IDENTITY, FieldPath, at, spelt

_QUOTES = ("'", '"')
_HARMLESS = "x"
_ORDINARY = re.compile(r"[\w./-]*")
_MAPS_OF_TEXT = ("labels", "annotations", "matchLabels", "nodeSelector")
_LAST_RESORT = "Give it in base64 for a key under a Secret's `data`, and have the workload read it from there."


@dataclass(frozen=True)
class Place:
    """A text that names variables: the value at `path`, or the last key of that path."""

    kind: str
    path: FieldPath
    text: str
    is_key: bool = False

    @property
    def template(self) -> envsubst.Template:
        return envsubst.parse(self.text, is_lenient=True)

    @property
    def takes_only_text(self) -> bool:
        """Without the schema, this knows the commonest of such fields."""
        match self.kind, self.path:
            case ("ConfigMap" | "Secret", ("data" | "stringData" | "binaryData", _)) | (_, (*_, "env", int(), "value")):
                return True
            case _, (*_, "containers" | "initContainers", int(), "args" | "command", int()):
                return True
        return self.is_key or self.path in IDENTITY or (len(self.path) > 1 and self.path[-2] in _MAPS_OF_TEXT)


def without_line_breaks(values: Mapping[str, str]) -> dict[str, str]:
    return {name: value.replace("\n", "") for name, value in values.items()}


def damages(place: Place, values: Mapping[str, str]) -> dict[str, str]:
    """For each of `values` that does not arrive as given: why not, and a way that was tried and works."""
    if _is_intact(place, values) or not values:
        return {}
    suspects = [name for name, value in values.items() if value not in _QUOTES] or list(values)
    if not _is_intact(place, {**values, **dict.fromkeys(suspects, _HARMLESS)}):
        # The manifest's own text or default is at fault.
        return {}
    guilty = (
        [name for name in suspects if _is_intact(place, {**values, name: _HARMLESS})]
        or [name for name in suspects if not _ORDINARY.fullmatch(values[name])]
        or suspects
    )
    ways = (way for way, changed, given in _ways(place, values, guilty) if _is_intact(changed, given))
    way, arrived = next(ways, _LAST_RESORT), arrival(place, values)
    return {name: f"{_cause(place, values, name, arrived)}. {way}" for name in guilty}


def arrival(place: Place, values: Mapping[str, str]) -> Any:
    """ABSENT if Flux cannot read it. Tries the field alone, at its own indentation, since long lines are folded."""
    path = tuple(0 if isinstance(step, int) else step.replace("$", "_") for step in place.path)
    path, alone = (path[:-1], {place.text: 0}) if place.is_key else (path, place.text)
    for step in reversed(path):
        alone = [alone] if isinstance(step, int) else {step: alone}  # type: ignore[assignment,dict-item]
    try:
        text = envsubst.expand(envsubst.parse(go_yaml.dump(alone)), without_line_breaks(values))
        arrived = at(go_yaml.load(text), path)
    except (YamlError, envsubst.BadExpressionError):
        return ABSENT
    return (next(iter(arrived)) if isinstance(arrived, dict) and arrived else ABSENT) if place.is_key else arrived


def _is_intact(place: Place, values: Mapping[str, str]) -> bool:
    if (arrived := arrival(place, values)) is ABSENT:
        return False
    meant = envsubst.expand(template := place.template, values)
    if arrived == meant or (arrived is None and not meant):
        return True
    if isinstance(arrived, str):
        if meant[:1] not in _QUOTES or meant.rstrip("\n")[-1] != meant[0]:
            return False
        # The quotes are on purpose: put around the field, or part of a value that fills it.
        return arrived == meant[1:-1] or (len(template) == 1 and arrived == _read(meant))
    if place.takes_only_text:
        return False
    if isinstance(arrived, dict | list):
        return meant.strip()[:1] + meant.strip()[-1:] in ("{}", "[]") and arrived == _read(meant)
    return spelt(arrived) == meant


def _read(text: str) -> Any:
    try:
        return go_yaml.load(text)
    except YamlError:
        return ABSENT


def _cause(place: Place, values: Mapping[str, str], name: str, arrived: Any) -> str:
    if "\n" in values[name]:
        return "Flux removes its line breaks"
    if arrived is ABSENT:
        return "it makes the YAML invalid"
    if isinstance(arrived, dict | list):
        return f"YAML reads it as a {'mapping' if isinstance(arrived, dict) else 'list'}"
    if "#" in values[name] and "#" not in spelt(arrived):
        return 'YAML cuts it at "#", where a comment starts'
    if isinstance(arrived, str):
        return "YAML reads some of its spaces or signs as syntax"
    kind = "null" if arrived is None else "a boolean" if isinstance(arrived, bool) else "a number"
    return f"YAML reads it as {kind}, " + (
        "where text is needed" if place.takes_only_text else "which changes its text"
    )


def _ways(place: Place, values: Mapping[str, str], guilty: list[str]) -> Iterator[tuple[str, Place, Mapping[str, str]]]:
    """Quotes in the manifest are no way: kustomize drops them before Flux substitutes."""
    for quote in _QUOTES:
        mark = f"${{quote:={quote}}}"
        way = f"Write {mark} at the start and at the end of the field, which quotes it after substitution."
        yield way, replace(place, text=mark + place.text + mark), values
    stripped = {name: values[name].rstrip("\n") for name in guilty}
    yield "Remove the line break at its end.", place, {**values, **stripped}
    if len(place.template) == 1:
        quoted = {name: json.dumps(values[name], ensure_ascii=False) for name in guilty}
        yield "Give the value as a JSON string, with its quotes and escapes.", place, {**values, **quoted}
