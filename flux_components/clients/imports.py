"""Imports this package's modules in half the time. Every run does that twice: in the program, and for the steps.

Most of an import goes into compiling the methods that `dataclasses` writes, which Python's bytecode files do not hold.
So that code is kept beside those files, by its text.
"""

import contextlib
import dataclasses
import importlib
import importlib.util
import marshal
import os
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# The two processes that Pulumi starts for one run.
IS_PROGRAM_PROCESS = any(word.endswith("pulumi-language-python-exec") for word in sys.orig_argv[:4])
IS_STEPS_PROCESS = "pulumi.dynamic" in sys.orig_argv[:4]


def load(module: str) -> ModuleType:
    if "exec" in vars(dataclasses):
        return importlib.import_module(module)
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
