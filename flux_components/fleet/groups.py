"""Sorts a preview's clusters into groups that get the same change.

A cluster's own name, path and variables may stand for themselves, since the file tells what they are. A value that
the run sets never does, and nor does anything in a deletion, a blind spot or a refusal. Revisions are not compared.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from flux_components.fleet.changes import Change
from flux_components.fleet.file import Member
from flux_components.fleet.results import Result, State

T = TypeVar("T")
Words = Mapping[str, str]
"""A cluster's own values, by what stands for them."""

_PATH = "<path>"


@dataclass(frozen=True)
class Outcome:
    state: State
    message: str | None
    changes: tuple[Change, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    outcome: Outcome
    results: Sequence[Result]


def own_words(member: Member) -> Words:
    options = member.options
    variables = {f"${{{name}}}": value for name, value in options.get("variables", {}).items()}
    path = options.get("path")
    words = {_PATH: path.removeprefix("./").strip("/") if isinstance(path, str) else "", "<cluster>": member.name}
    return {word: value for word, value in (words | variables).items() if isinstance(value, str) and value.strip(".")}


def grouped(results: Sequence[Result], words: Mapping[str, Words]) -> list[Group]:
    """The largest comes first."""
    shared = {word for word, value in words[results[0].cluster].items() if _all_have(words, word, value)}
    maskers = [_masker(words[result.cluster], shared, result.plan) for result in results]
    # A variable that is not set arrives as ${name}, and must not pass for one that stands for its value.
    known = re.compile("|".join({re.escape(word) for own in words.values() for word in own}) or "(?!)")

    def as_written(text: str) -> str:
        return known.sub(r"\\\g<0>", text)

    forms, note_forms = [], []
    for result, mask in zip(results, maskers, strict=True):
        plan = [_masked(one, as_written) if one.is_harmless else one for one in result.plan]
        forms.append({one: _masked(one, mask) if one.is_harmless else one for one in plan})
        said = map(as_written, (*result.notes, *(f"Warning: {one}" for one in result.warnings)))
        note_forms.append({text: mask(text) for text in said})
    changes, notes = _without_usual_fields(_commonest_forms(forms)), _commonest_forms(note_forms)
    groups: dict[Outcome, list[Result]] = {}
    for result, own_changes, own_notes in zip(results, changes, notes, strict=True):
        outcome = Outcome(result.state, result.message, tuple(sorted(own_changes)), tuple(sorted(own_notes)))
        groups.setdefault(outcome, []).append(result)
    return sorted((Group(*pair) for pair in groups.items()), key=lambda group: -len(group.results))


def _all_have(words: Mapping[str, Words], word: str, value: str) -> bool:
    return all(own.get(word) == value for own in words.values())


def _commonest_forms(clusters: Sequence[Mapping[T, T]]) -> list[list[T]]:
    """Each entry as it is or masked, whichever more clusters have. So a chance match of a value splits no group."""
    literal = Counter(one for entries in clusters for one in entries)
    masked = Counter(one for entries in clusters for one in {*entries.values()})
    return [[mask if masked[mask] > literal[one] else one for one, mask in entries.items()] for entries in clusters]


def _without_usual_fields(clusters: list[list[Change]]) -> list[list[Change]]:
    """A new object's fields are told only where they differ among the clusters that get it."""
    count = Counter(one for changes in clusters for one in changes if one.sign == "+")
    return [
        [one for one in changes if not (count[one] and one.detail and count[one] == count[replace(one, detail="")])]
        for changes in clusters
    ]


def _masked(change: Change, mask: Callable[[str], str]) -> Change:
    return replace(change, by=mask(change.by), subject=mask(change.subject), detail=mask(change.detail))


def _masker(words: Words, shared: set[str], plan: Sequence[Change]) -> Callable[[str], str]:
    edited = [one.detail.partition(": ")[0] for one in plan if not one.by and one.sign != "+"]
    set_now = {_PATH if field.endswith(".path") else f"${{{field.removeprefix('data.')}}}" for field in edited}
    # The first word for a value wins.
    by_value = {value: word for word, value in reversed([*words.items()]) if word not in shared | set_now}
    for word in set_now & words.keys():
        by_value.pop(words[word], None)
    values = "|".join(map(re.escape, sorted(by_value, key=len, reverse=True))) or "(?!)"
    # Not inside a word or a version number.
    pattern = re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{values})(?![^\W_])(?!\.\d)")
    return lambda text: pattern.sub(lambda found: by_value[found[0]], text)
