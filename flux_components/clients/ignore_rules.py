"""Ignore patterns, matched as Flux matches them.

That differs from Git in three ways: `!` can bring back a file inside an ignored folder, a class is negated by `^`
alone, and `**` takes the first folder that fits and tries no other.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

Parts = tuple[str, ...]

IGNORE_FILE = ".sourceignore"

_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^]\\])+\]|\*+|.", re.DOTALL)
_NOTHING = re.compile(r"(?!)")


@dataclass(frozen=True)
class Rule:
    folder: Parts
    steps: tuple[re.Pattern[str] | None, ...]
    """A pattern for each name along the path, or None for `**`."""
    anchored: bool
    only_folders: bool
    keeps: bool

    def matches(self, path: Parts, is_folder: bool) -> bool:
        names = path[len(self.folder) :]
        position, searching = 0, not self.anchored
        for step in self.steps:
            if step is None:
                searching = True
                continue
            last = len(names) if searching else min(position + 1, len(names))
            position = next((index + 1 for index in range(position, last) if step.fullmatch(names[index])), 0)
            if not position:
                return False
            searching = False
        return position > 0 and (is_folder or not self.only_folders or position < len(names))


def parse(text: str, folder: Parts = ()) -> list[Rule]:
    """Read the rules of an ignore file. They must be asked only about paths inside `folder`."""
    # In a file that has line feeds, a carriage return can belong to a name, as in macOS's "Icon\r".
    line_end = "\n" if "\n" in text else "\r"
    lines = (line.removesuffix("\r") for line in unicodedata.normalize("NFC", text).split(line_end))
    return [_rule(line, folder) for line in lines if line.strip() and not line.startswith("#")]


def ignores(rules: Sequence[Rule], path: Parts, is_folder: bool) -> bool:
    return next((not rule.keeps for rule in reversed(rules) if rule.matches(path, is_folder)), False)


def ignores_all_inside(rules: Sequence[Rule], folder: Parts) -> bool:
    return not any(rule.keeps for rule in rules) and ignores(rules, folder, is_folder=True)


def _rule(line: str, folder: Parts) -> Rule:
    pattern = line.removeprefix("!")
    if not pattern.endswith("\\ "):
        pattern = pattern.rstrip(" ")
    names = pattern.removesuffix("/").split("/")
    anchored = len(names) > 1
    steps = tuple(_step(name, anchored) for name in names if name)
    return Rule(folder, steps, anchored, only_folders=pattern.endswith("/"), keeps=line.startswith("!"))


def _step(name: str, anchored: bool) -> re.Pattern[str] | None:
    if anchored and "**" in name:
        return None if name == "**" else _NOTHING
    tokens = _TOKEN.findall(name)
    if "[" in tokens or "\\" in tokens:
        return _NOTHING
    expression = _name_expression(tokens)
    # To Flux, a class with "--" is malformed. Python would warn of it.
    if re.search(r"(?<!\\)--", expression):
        return _NOTHING
    try:
        return re.compile(expression, re.DOTALL)
    except re.error:
        return _NOTHING


def _name_expression(tokens: list[str]) -> str:
    """What stands between two stars takes the first place that fits. Trying every other could take for ever."""
    runs = [""]
    for token in tokens:
        if token.startswith("*"):
            runs.append("")
        else:
            runs[-1] += _expression(token)
    if len(runs) == 1:
        return runs[0]
    first, *between, last = runs
    return first + "".join(f"(?>.*?{run})" for run in between) + f".*{last}"


def _expression(token: str) -> str:
    if token.startswith("["):
        negation = "^" if token.startswith("[^") else ""
        members = re.findall(r"\\.|.", token[1 + len(negation) : -1], re.DOTALL)
        return f"[{negation}{''.join(member if member == '-' else re.escape(member[-1]) for member in members)}]"
    return "." if token == "?" else re.escape(token[-1])
