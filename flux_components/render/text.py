"""Writes objects as YAML in which text stays text for every reader."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from flux_components.bounded_yaml import CORE_TAG
from flux_components.render.release import Manifest

SEPARATOR = "---\n"
# PyYAML quotes what YAML 1.1 would misread. Go's readers also misread these, with underscores anywhere in a number.
_NOT_TEXT_IN_GO = re.compile(r"[yYnN]$|[-+]?(0[oOxXbB][-+]?[0-9a-fA-F]+|[0-9]*\.?[0-9]+\.?([eE][-+]?[0-9]+)?)$")
_NO_FOLDING = 2**30


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        style = "|" if "\n" in text else '"' if _NOT_TEXT_IN_GO.match(text.replace("_", "")) else None
        return self.represent_scalar(f"{CORE_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(objects: Iterable[Manifest]) -> str:
    return SEPARATOR.join(yaml.dump(item, Dumper=_Dumper, width=_NO_FOLDING, allow_unicode=True) for item in objects)
