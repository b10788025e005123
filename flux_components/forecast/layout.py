"""A report as text for the screen, and as Markdown. What a repository wrote stays text in both."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from flux_components.forecast.effects import Action
from flux_components.forecast.naming import FieldChange
from flux_components.forecast.report import KustomizationReport, ObjectReport

HEADING = "Flux will then"
SCREEN_LINES = 20
"""For what is created or changed. What may be deleted is always listed in full."""
_SCREEN_FIELDS = 3
_SCREEN_VALUE = 60
SIGNS = {Action.CREATE: "+", Action.CHANGE: "~", Action.PRUNE: "-", Action.UNKNOWN: "?"}
_VERBS = {
    Action.REMAKE: "deleted and made anew",
    Action.UNINSTALL: "uninstalled and installed anew",
    Action.MOVE: "may be deleted and made anew",
    Action.RACE: "may be pruned",
    Action.UNKNOWN: "may change",
}
STATES = {"suspended": "is suspended. Once resumed:", "removed": "is removed."}
_HARMLESS = (Action.CREATE, Action.CHANGE, Action.UNKNOWN)


def on_screen(report: Sequence[KustomizationReport], variable: str) -> str:
    lines, left_out = _lines(report, SCREEN_LINES)
    more = [f"  and {left_out} more that are created or changed. Set {variable} to a folder for all."]
    return "\n".join([*lines, *more * bool(left_out)])


def as_markdown(title: str, report: Sequence[KustomizationReport], refusal: str | None) -> str:
    blocks = [
        [title, *_lines(report, None)[0]],
        *([_escaped(line) for line in text.splitlines()] for text in filter(None, [refusal])),
    ]
    headings = ("### Flux forecast", "### Refused")
    return "\n".join(f"{heading}\n\n{fenced(block)}\n" for heading, block in zip(headings, blocks, strict=False))


def fenced(lines: Sequence[str], language: str = "") -> str:
    """A code block that no line can end."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "\n".join(lines))), default=0))
    return "\n".join((fence + language, *lines, fence))


def printable(text: str) -> str:
    return "\n".join(map(_escaped, text.split("\n")))


def _lines(report: Sequence[KustomizationReport], room: int | None) -> tuple[list[str], int]:
    shown = [one for one in report if one.objects or one.state != "applies"]
    revisions = {one.revision for one in shown or report} - {None}
    heading = f"{HEADING}, at {min(map(str, revisions))}" if len(revisions) == 1 else HEADING
    if not shown:
        return [_escaped(f"{heading}{',' * (len(revisions) == 1)} change nothing else.")], 0
    is_ambiguous = len({one.namespace for one in report}) > 1
    labels = [f"{one.namespace}/{one.name}" if is_ambiguous else one.name for one in shown]
    lines, left_out, is_brief = [f"{heading}:"], 0, room is not None
    for label, one in zip(labels, shown, strict=True):
        at = f"   at {one.revision}" if one.revision and len(revisions) > 1 else ""
        listed = []
        for item in sorted(one.objects, key=lambda item: (item.action in _HARMLESS, item.action is Action.CREATE)):
            if item.action in _HARMLESS and room is not None and (room := room - 1) < 0:
                left_out += 1
            else:
                listed.append(item)
        if listed or one.state != "applies":
            lines.append(f"  {label:{max(map(len, labels))}}   {_summary(one)}{at}")
        width = max((len(item.name) for item in listed), default=0)
        for item in listed:
            first, *rest = [*details(item, is_brief=is_brief)] or [""]
            lines.append(f"    {SIGNS.get(item.action, '!')} {item.name:{width}}   {first}".rstrip())
            lines += [f"      {'':{width}}   {line}" for line in rest]
    return [*map(_escaped, lines)], left_out


def _summary(one: KustomizationReport) -> str:
    counts = Counter(SIGNS.get(item.action, "!") for item in one.objects)
    numbers = "   ".join(f"{sign} {counts[sign]}" for sign in "+~-!?" if counts[sign])
    if one.reason:
        return "   ".join(filter(None, (f"{one.state}: {one.reason}", numbers)))
    rest = {"suspended": "no change", "removed": "What it applied stays."}.get(one.state)
    return " ".join(filter(None, (STATES.get(one.state), numbers or rest)))


def details(item: ObjectReport, *, is_brief: bool) -> Iterator[str]:
    notes = [": ".join(filter(None, (_VERBS.get(item.action), item.reason))), _with(item.takes_along)]
    if note := "; ".join(filter(None, (*notes, "also without this run" * item.without_this_run))):
        yield note
    if not is_brief:
        yield from (f"{field_path(one.path)}: {_values(one, None)}" for one in item.fields)
        yield from (f"- {name}" for name in item.takes_along)
    elif item.fields:
        fields = [f"{_short(one)}: {_values(one, _SCREEN_VALUE)}" for one in item.fields[:_SCREEN_FIELDS]]
        more = len(item.fields) - _SCREEN_FIELDS
        yield ", ".join([*fields, f"and {more} more"] if more > 0 else fields)


def _with(names: Sequence[str]) -> str:
    claims = sum(name.startswith("PersistentVolumeClaim/") for name in names)
    counts = {"volume claim": claims, "other object" if claims else "object": len(names) - claims}
    said = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
    return said and f"with {said}"


def field_path(path: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _short(change: FieldChange) -> str:
    names = [part for part in change.path if isinstance(part, str)]
    return ".".join(names[-2:]) if names[-2:-1] in (["labels"], ["annotations"], ["data"]) else names[-1]


def _values(change: FieldChange, longest: int | None) -> str:
    def one(text: str | None) -> str:
        if not text:
            return "(none)" if text is None else '""'
        return f"{text[: longest - 3]}..." if longest and len(text) > longest else text

    return f"{one(change.old)} -> {one(change.new)}"


def _escaped(line: str) -> str:
    """Pulumi reads `<{%` as the start of a colour."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in line).replace("<{%", "<{ %")
