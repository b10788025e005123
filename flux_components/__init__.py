"""Pulumi components that install, sync and remove Flux CD, and never take over or delete what is not theirs."""

import ast
import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from flux_components.steps import start as _start

_start.speed_up_this_run()

if TYPE_CHECKING:
    from flux_components.public import *  # noqa: F403
else:
    # Each name is loaded on first use. A program needs few of them, and the steps' process none.

    # Python binds a package to its name once, when it is first imported, and this name belongs to the function.
    importlib.import_module("flux_components.render")
    del render  # noqa: F821

    @functools.cache
    def _modules() -> dict[str, str]:
        """By name, as `public.py` imports them."""
        lines = ast.parse(Path(__file__).with_name("public.py").read_bytes()).body
        return {one.name: line.module for line in lines if isinstance(line, ast.ImportFrom) for one in line.names}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return importlib.import_module("flux_components.public").__all__
        if name not in _modules():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module(_modules()[name]), name))

    def __dir__() -> list[str]:
        return sorted({*_modules(), *globals()})
