"""A Kustomization's `ignore`: fields of a live object that Flux leaves as they are."""

import re

from flux_components.forecast.outcomes import FieldPath
from flux_components.model.objects import Object
from flux_components.options.selectors import selects

# A pattern from a repository can take Python for ever. Rules with others are passed over, so their fields are shown.
_SIMPLE_CHOICE = re.compile(r"\^?(?:[\w:.-]|\\\.)*(?:\.[*+](?:[\w:.-]|\\\.)*)?\$?")


def is_left_to_others(kustomization: Object, item: Object, path: FieldPath) -> bool:
    steps = [str(step) for step in path]
    for rule in kustomization["spec"].get("ignore") or ():
        pointers = (
            [step.replace("~1", "/").replace("~0", "~") for step in one.split("/")[1:]] for one in rule["paths"]
        )
        is_covered = any(pointer and steps[: len(pointer)] == pointer for pointer in pointers)
        if is_covered and selects(rule.get("target") or {}, item, _matches):
            return True
    return False


def _matches(pattern: str, text: str) -> bool | None:
    choices = (pattern[1:-1] if pattern.startswith("(") and pattern.endswith(")") else pattern).split("|")
    if len(pattern) > 1000 or not all(map(_SIMPLE_CHOICE.fullmatch, choices)):
        return None
    return any(re.fullmatch(choice, text) for choice in choices)
