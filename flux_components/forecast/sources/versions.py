"""Picks the tags that a `semver` range selects, by the rules of the library that Flux uses."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import limits

_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIXES = rf"(?:-(?P<pre>{_WORDS}))?(?:\+{_WORDS})?"
_TAG = re.compile(rf"v?(?P<numbers>[0-9]{{1,20}}(?:\.[0-9]{{1,20}}){{0,2}}){_SUFFIXES}")
_TERM = re.compile(
    rf"\s*(?P<sign>[<>!]=|=[<>]|~>|[=<>~^]|)\s*v?(?P<numbers>(?:[0-9]+|[xX*])(?:\.(?:[0-9]+|[xX*])){{0,2}}){_SUFFIXES}"
    r"(?:\s*,(?=\s*\S)|\s+|$)"
)
_SPAN = re.compile(r"([^\s,|]+)\s+-\s+([^\s,|]+)")
_TAG_LENGTH_LIMIT = 256


class _Version(NamedTuple):
    """Sorts by precedence."""

    numbers: tuple[int, ...]
    is_release: bool
    prerelease: tuple[tuple[bool, int, str], ...]


@dataclass(frozen=True)
class _Term:
    sign: str
    bound: _Version
    given: int
    """How many of the three numbers come before a wildcard or the end."""

    def admits(self, version: _Version) -> bool:
        # With a wildcard, these signs compare only the numbers before it. One in the first place stands for 0.
        is_partial = self.given in (1, 2)
        head, bound_head = version.numbers[: self.given], self.bound.numbers[: self.given]
        match self.sign:
            case ">=" | "=>":
                return version >= self.bound
            case "<":
                return version < self.bound
            case ">":
                return head > bound_head if is_partial else version > self.bound
            case "<=" | "=<" if self.given == 0:
                return version.numbers[:2] == (0, 0)
            case "<=" | "=<":
                return head <= bound_head if is_partial else version <= self.bound
            case "!=" if is_partial:
                return head != bound_head or (self.given == 2 and version.prerelease != self.bound.prerelease)
            case "!=":
                return version != self.bound
            case "" | "=" if self.given == 3:
                return version == self.bound
        fixed = self._fixed_numbers()
        return version >= self.bound and version.numbers[:fixed] == self.bound.numbers[:fixed]

    def _fixed_numbers(self) -> int:
        if self.sign == "^":
            return next((place for place, number in enumerate(self.bound.numbers, 1) if number), self.given or 3)
        return 0 if self.given == 3 and not any(self.bound.numbers) else min(self.given, 2)


def highest(tags: Iterable[str], wanted: str, deadline: limits.Deadline) -> list[str]:
    """The tags of the highest version in the range. There are several if they differ in `v` or after `+`."""
    alternatives = _parse_range(wanted)
    matching = {}
    for tag in tags:
        deadline.check()
        if tag.count(".") >= 2 and len(tag) <= _TAG_LENGTH_LIMIT and (found := _TAG.fullmatch(tag)):
            version = _version(found["numbers"].split("."), found["pre"])
            if any(_admit(terms, version) for terms in alternatives):
                matching[tag] = version
    if not matching:
        raise FluxFailsError(f"no tag of its source is in the range {wanted!r}")
    best = max(matching.values())
    return sorted(tag for tag, version in matching.items() if version == best)


def _admit(terms: list[_Term], version: _Version) -> bool:
    takes_prereleases = any(not term.bound.is_release for term in terms)
    return (version.is_release or takes_prereleases) and all(term.admits(version) for term in terms)


def _parse_range(text: str) -> list[list[_Term]]:
    limits.check_count(len(text), limits.RANGE_LENGTH_LIMIT, "characters in its range of versions")
    alternatives = []
    for alternative in _SPAN.sub(r">=\1 <=\2", text).split("||"):
        found = list(_TERM.finditer(alternative))
        if not found or "".join(term[0] for term in found) != alternative:
            raise NotForeseenError("its source's range of versions cannot be read")
        alternatives.append([_term(term) for term in found])
    return alternatives


def _term(found: re.Match[str]) -> _Term:
    numbers = re.findall(r"[0-9]+", re.split(r"[xX*]", found["numbers"])[0])
    return _Term(found["sign"], _version(numbers, found["pre"]), len(numbers))


def _version(numbers: list[str], prerelease: str | None) -> _Version:
    words = prerelease.split(".") if prerelease else []
    ranks = tuple((False, int(word), "") if word.isdigit() else (True, 0, word) for word in words)
    return _Version((*map(int, numbers), 0, 0, 0)[:3], not words, ranks)
