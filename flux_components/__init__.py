"""Pulumi components that install, sync and remove Flux CD, and never take over or delete what is not theirs."""

import gc
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flux_components.public import *  # noqa: F403
else:
    from flux_components.clients import imports as _imports

    if _imports.IS_PROGRAM_PROCESS or _imports.IS_STEPS_PROCESS:
        # A run makes many objects and little garbage.
        gc.set_threshold(max(gc.get_threshold()[0], 100_000))
    if _imports.IS_PROGRAM_PROCESS:
        importlib.import_module("flux_components.steps.interpreter").start_early()

    # The API is loaded on first use, because every run also starts a process that needs only the steps.

    # Python binds a package to its name once, when it is first imported, and this name belongs to the function.
    importlib.import_module("flux_components.render")
    del render  # noqa: F821

    def __getattr__(name: str) -> object:
        if name[:1].isupper() or name in ("render", "public", "__all__"):
            public = _imports.load("flux_components.public")
            globals().update({each: getattr(public, each) for each in public.__all__}, __all__=public.__all__)
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
