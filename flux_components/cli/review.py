"""A fleet's preview for a reader: each change once, and then how other clusters differ from that."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from flux_components.fleet.changes import Change
from flux_components.fleet.groups import Group
from flux_components.fleet.results import Result, State
from flux_components.forecast.layout import fenced, printable

T = TypeVar("T")

_MOST_NAMES = 5
_MOST_REVISIONS = 3
_HEADINGS = {State.PENDING: "to change", State.CURRENT: "with no change"}


@dataclass(frozen=True)
class _Section:
    title: str
    clusters: list[str]
    lines: list[str]


def on_screen(fleet: str, groups: Sequence[Group]) -> str:
    """Only of the largest group are some names left out, so every cluster's group can be told."""
    blocks = [f"Fleet preview: {fleet}, {totals([result for group in groups for result in group.results])}"]
    for index, section in enumerate(_sections(groups, is_brief=True)):
        clusters = ", ".join(section.clusters) if index else some(section.clusters)
        blocks.append("\n".join((f"{section.title}: {clusters}", *(f"  {line}" for line in section.lines))))
    return "\n\n".join(blocks)


def as_markdown(fleet: str, groups: Sequence[Group]) -> str:
    """The names of fleets and clusters are checked. All other text from users is in code blocks."""
    blocks = [f"### Fleet preview: `{fleet}`, {totals([result for group in groups for result in group.results])}"]
    for section in _sections(groups, is_brief=False):
        clusters = ", ".join(f"`{name}`" for name in section.clusters)
        if len(section.clusters) > _MOST_NAMES:
            clusters = f"<details><summary>Clusters</summary>\n\n{clusters}\n\n</details>"
        blocks += [f"#### {section.title}", clusters, *[fenced(section.lines, "diff")] * bool(section.lines)]
    return "\n\n".join(blocks)


def totals(results: Sequence[Result]) -> str:
    return ", ".join(f"{count} {state}" for state, count in Counter(result.state for result in results).items())


def some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _sections(groups: Sequence[Group], *, is_brief: bool) -> Iterator[_Section]:
    first = next((group for group in groups if group.outcome.state is State.PENDING), None)
    for group in groups:
        outcome, count = group.outcome, len(group.results)
        title = f"{count} cluster{'s' * (count > 1)} {_HEADINGS.get(outcome.state, outcome.state)}"
        if first and group is not first and outcome.state is State.PENDING:
            title, lines = f"{title} in another way", _beside(group, first)
        else:
            lines = _whole(group, is_brief=is_brief)
        lines = printable("\n".join([*(outcome.message or "").splitlines(), *lines])).splitlines()
        yield _Section(title, [result.cluster for result in group.results], lines)


def _whole(group: Group, *, is_brief: bool = False) -> list[str]:
    outcome = group.outcome
    lines = _listed(outcome.changes, outcome.notes, group, is_brief=is_brief)
    if outcome.state is State.PENDING and not outcome.changes:
        lines.insert(0, "No object changes, only what the stack records.")
    return lines


def _beside(group: Group, first: Group) -> list[str]:
    """As its differences from the first change, if that is shorter. What may delete is repeated all the same."""
    own, theirs = group.outcome, first.outcome
    same = {one for one in own.changes if one.is_harmless} & {*theirs.changes}
    parts = {
        "Also:": _listed([one for one in own.changes if one not in same], _without(own.notes, theirs.notes), group),
        "But not:": _listed(_without(theirs.changes, own.changes), _without(theirs.notes, own.notes), None),
    }
    lines = [f"As for {some([result.cluster for result in first.results], 1)}."]
    for heading, listed in parts.items():
        lines += [heading, *(f"  {line}" if heading == "But not:" else line for line in listed)] if listed else []
    return min(_whole(group), lines, key=len)


def _without(entries: Sequence[T], others: Collection[T]) -> list[T]:
    left_out = {*others}
    return [one for one in entries if one not in left_out]


def _listed(
    changes: Sequence[Change], notes: Sequence[str], group: Group | None, *, is_brief: bool = False
) -> list[str]:
    lines: list[str] = []
    for by, found in groupby(changes, lambda one: one.by):
        if by:
            revisions = sorted({one.revisions[by] for one in group.results if by in one.revisions}) if group else []
            lines.append(f"Flux will then, in {by}{f' at {some(revisions, _MOST_REVISIONS)}' * bool(revisions)}:")
        # What one change does to many objects is one line.
        rows: dict[tuple[bool, str, str, str], list[str]] = {}
        for one in found:
            apart = "" if one.is_harmless else one.subject
            apart = apart or ("" if one.detail else one.subject.partition("/")[0])
            rows.setdefault((one.is_harmless, one.sign, apart, one.detail), []).append(one.subject)
        # The fields of new objects come after all of those, or they would read as further objects.
        order = sorted(rows, key=lambda row: (*row[:2], row[1] == "+" and bool(row[3]), rows[row]))
        for (_, sign, _, detail), subjects in ((row, rows[row]) for row in order):
            line = f"{sign} {_subjects(subjects, is_brief=is_brief)}   {detail}".rstrip()
            lines.append(line.replace("\n", "\\n"))
    return [*lines, *(line for note in notes for line in note.splitlines())]


def _subjects(subjects: Sequence[str], *, is_brief: bool) -> str:
    kinds = {subject.partition("/")[0] for subject in subjects}
    if is_brief and len(subjects) > _MOST_NAMES:
        return f"{len(subjects)} {f'{min(kinds)} ' * (len(kinds) == 1)}objects"
    return ", ".join(subjects)
