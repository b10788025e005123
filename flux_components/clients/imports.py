"""Imports this package's modules in half the time. Every run does that twice: in the program, and for the steps.

Most of an import goes into compiling the methods that `dataclasses` writes, which Python's bytecode files do not hold.
So that code is kept beside those files, by its text.
"""

import contextlib
import dataclasses
import gc
import importlib
import importlib.util
import marshal
import os
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_STARTED_BY_PULUMI = ("pulumi-language-python-exec", "pulumi.dynamic")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def load(module: str) -> ModuleType:
    if "exec" in vars(dataclasses):
        return importlib.import_module(module)
    _collect_seldom()
    file = Path(importlib.util.cache_from_source(__file__)).with_suffix(".dataclasses")
    compiled = _read(file)
    count = len(compiled)

    def run(text: str, *scopes: Any) -> None:
        if text not in compiled:
            compiled[text] = compile(text, "<string>", "exec")
        exec(compiled[text], *scopes)

    vars(dataclasses)["exec"] = run
    try:
        return importlib.import_module(module)
    finally:
        vars(dataclasses).pop("exec", None)
        if len(compiled) > count and not sys.dont_write_bytecode:
            _write(file, compiled)


def _collect_seldom() -> None:
    """A run makes many objects and little garbage. A process that Pulumi did not start for one run is left as it is."""
    if any(word.endswith(_STARTED_BY_PULUMI) for word in sys.orig_argv[:4]):
        gc.set_threshold(max(gc.get_threshold()[0], _OBJECTS_BETWEEN_COLLECTIONS))


def _read(file: Path) -> dict[str, CodeType]:
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
        magic, compiled = marshal.loads(file.read_bytes())
        if magic == importlib.util.MAGIC_NUMBER:
            return dict(compiled)
    return {}


def _write(file: Path, compiled: dict[str, CodeType]) -> None:
    draft = file.with_suffix(f".{os.urandom(8).hex()}")
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(marshal.dumps((importlib.util.MAGIC_NUMBER, compiled)))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
