"""What a preview would change in one cluster, as entries that can be compared with another cluster's."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from pulumi.automation import OpType, StepEventMetadata
from pulumi.runtime.rpc import UNKNOWN

from flux_components.fleet.differences import Path, differences, leaves
from flux_components.forecast import layout
from flux_components.forecast.effects import Action
from flux_components.forecast.naming import HIDDEN, FieldChange
from flux_components.forecast.report import ObjectReport
from flux_components.model import marks
from flux_components.model.objects import CRD
from flux_components.pulumi_internals import SECRET, SIGNATURE

_STEP = "pulumi-python:dynamic/flux-components:"
# What these do shows in the objects, in the forecast, or in a note of the program. Any other step is listed.
_BOOKKEEPING_STEP = re.compile(
    r"\w*(Claim|Ready|Handover)|Adopt|Anchor|Guard|Interlock|Migration|OperatorStatus|Prepare|Publish|PushRoot|Resume"
    r"|Retire|Running"
)
_BOOKKEEPING_MARKS = (marks.OWNER, marks.CLAIM, marks.OBJECT, marks.INSTALLER, "pulumi.com/")
_PATH_PART = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[]+)')
_POD = ("spec", "template", "spec")
_LONG_VALUE = 100
_CONTEXT = 30


@dataclass(frozen=True, order=True)
class Change:
    """One object, or one field of it. Its fields are keys of `--json`."""

    by: str
    """The Kustomization that will do it. Empty for what the run does itself."""
    sign: str
    """As in a forecast: + creates, ~ changes, - deletes, ! replaces or may delete, and ? is not foreseen."""
    subject: str
    detail: str = ""

    @property
    def is_harmless(self) -> bool:
        return self.sign in "+~"


def of_step(step: StepEventMetadata) -> Iterator[Change]:
    old, new = ((state.inputs or {}) if state else {} for state in (step.old, step.new))
    paths, name = [*map(_parsed, step.detailed_diff or ())], step.type.removeprefix(_STEP)
    if step.op not in (OpType.CREATE, OpType.UPDATE, OpType.REPLACE, OpType.DELETE):
        return
    if name == "Crds":
        yield from _of_crds(old.get("crds", {}), new.get("crds", {}), paths)
    elif step.type.startswith("kubernetes:"):
        parts = (step.type.rpartition(":")[2], *(_at(old or new, ("metadata", key)) for key in ("namespace", "name")))
        yield from _of_resource(step, "/".join(map(_text, filter(None, parts))), _of_object(old, new, paths))
    elif step.type.startswith(_STEP) and not _BOOKKEEPING_STEP.fullmatch(name):
        fields = [_field(path, _at(old, path), _at(new, path)) for path in paths]
        yield from _of_resource(step, f"{name}/{step.urn.rpartition('::')[2]}", fields)


def of_forecast(forecast: Mapping[str, Any]) -> Iterator[Change]:
    """From a forecast's JSON, in which secrets are hidden already."""
    for one in forecast["kustomizations"]:
        by = f"{one['namespace']}/{one['name']}"
        if one["state"] != "applies":
            said = layout.STATES.get(one["state"]) or f"{one['state']}: {one['reason']}"
            yield Change(by, "-" if one["state"] == "removed" else "?", f"Kustomization/{by}", said)
        for item in one["objects"]:
            fields = tuple(FieldChange(**field) for field in item["fields"])
            report = ObjectReport(**item | {"action": Action(item["action"]), "fields": fields})
            for detail in [*layout.details(report, is_brief=False)] or [""]:
                yield Change(by, layout.SIGNS.get(report.action, "!"), report.name, detail)


def _of_resource(step: StepEventMetadata, subject: str, fields: list[str]) -> Iterator[Change]:
    if step.op is OpType.CREATE:
        yield from (Change("", "+", subject, detail) for detail in ("", *fields))
    elif step.op is OpType.DELETE:
        is_kept = step.old and step.old.retain_on_delete
        yield Change("", "~", subject, "leaves the stack, and is retained") if is_kept else Change("", "-", subject)
    elif step.op is OpType.REPLACE:
        yield from (Change("", "!", subject, detail) for detail in ("deleted and made anew", *fields))
    else:
        yield from (Change("", "~", subject, detail) for detail in fields)


def _of_crds(old: Any, new: Any, paths: list[Path]) -> Iterator[Change]:
    """Whether one that leaves the install is deleted, a note of the program says."""
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (Change("", "+", f"{CRD}/{name}") for name in sorted(new.keys() - old.keys()))
        yield from (Change("", "!", f"{CRD}/{name}", "leaves the install") for name in sorted(old.keys() - new.keys()))
    yield from (Change("", "~", f"{CRD}/{path[1]}", "new schema") for path in paths if path[2:] == ("spec",))


def _of_object(old: Mapping[str, Any], new: Mapping[str, Any], paths: list[Path]) -> list[str]:
    """Only the provider's `paths` tell that a secret has changed, or that the cluster has drifted."""
    found = list(differences(_masked(old), _masked(new)))
    found += [(path, value, value) for path in paths if (value := _at(old, path)) == _at(new, path) is not None]
    return [
        _field(path, before, after) if old else f"{_place(path)}: {_text(after)}"
        for path, before, after in (found if old else [(path, None, value) for path, value in leaves(_masked(new))])
        if not str(path[-1]).startswith(_BOOKKEEPING_MARKS)
    ]


def _place(path: Path) -> str:
    return layout.field_path(path[len(_POD) :] if path[: len(_POD)] == _POD else path)


def _field(path: Path, old: Any, new: Any) -> str:
    place = _place(path)
    if HIDDEN in (old, new) and None not in (old, new):
        return f"{place}: {HIDDEN} changes"
    if old == new:
        return f"{place}: back to {_text(new)}"
    before, after = _text(old), _text(new)
    if min(len(before), len(after)) > _LONG_VALUE:
        before, after = _without_common_start(before, after)
        before, after = (text[::-1] for text in _without_common_start(before[::-1], after[::-1]))
    return f"{place}: {before} -> {after}"


def _without_common_start(old: str, new: str) -> list[str]:
    cut = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))) - _CONTEXT
    return [f"...{text[cut:]}" if cut > 0 else text for text in (old, new)]


def _text(value: Any) -> str:
    if (value := _masked(value)) is None:
        return "(none)"
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        if value.get("kind") == "Secret":
            # Also where a refresh has read them in.
            value = value | {key: HIDDEN for key in ("data", "stringData") if value.get(key)}
        return HIDDEN if value.get(SIGNATURE) == SECRET else {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_masked, value)]
    return "[unknown]" if value == UNKNOWN else value


def _parsed(path: str) -> Path:
    return tuple(int(index) if index else quoted or plain for quoted, index, plain in _PATH_PART.findall(path))


def _at(value: Any, path: Path) -> Any:
    value = _masked(value)
    for part in path:
        if value == HIDDEN:
            return HIDDEN
        try:
            value = value[part]
        except (LookupError, TypeError):
            return None
    return value
