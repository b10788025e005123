"""Reads and writes the YAML of a release through the cache. Its CRDs would take a fifth of a second in each run.

An entry goes by its whole input and by the code that made it, so none can be out of date.
"""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from flux_components import bounded_yaml
from flux_components.clients import cache
from flux_components.model.objects import CRD
from flux_components.render import text
from flux_components.render.release import Manifest


def load(content: str) -> list[Any]:
    documents: list[Any] = json.loads(_kept("read", content, lambda: json.dumps(bounded_yaml.load(content))))
    return documents


def to_yaml(objects: list[Manifest]) -> str:
    """Only CRDs are kept. The others are small, and differ with the options."""

    def written(item: Manifest) -> str:
        write = functools.partial(text.to_yaml, [item])
        return _kept("written", json.dumps(item), write) if item["kind"] == CRD else write()

    return text.SEPARATOR.join(map(written, objects))


def _kept(conversion: str, given: str, convert: Callable[[], str]) -> str:
    name = f"{conversion} by {_converters()}\n{given}"
    if (result := cache.recall(name)) is None:
        cache.remember(name, result := convert().encode())
    return result.decode()


@functools.cache
def _converters() -> str:
    sources = (Path(file).read_bytes() for file in (bounded_yaml.__file__, text.__file__, __file__))
    return f"{yaml.__version__} {yaml.__with_libyaml__} {hashlib.sha256(b''.join(sources)).hexdigest()}"
