"""Shortens the start of the two processes that Pulumi makes for a run. Any other process is left as it is."""

import base64
import contextlib
import gc
import importlib
import pickle
import sys
import threading
from typing import Any

from flux_components.errors import FluxError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# With what it takes to begin the fetch of a bootstrap's branch.
_FOR_THE_CLAIM = (
    *("flux_components.steps.claim", "flux_components.steps.migration", "urllib3"),
    *("flux_components.clients.git", "cryptography.hazmat.primitives.serialization"),
)
_FOR_LATER = (
    *("flux_components.steps.publish", "flux_components.forecast.requests"),
    *(f"flux_components.steps.{step}" for step in ("crds", "guard", "ready")),
)

claim_has_passed = threading.Event()
"""The engine then starts the Kubernetes provider, and this process has nothing to do."""


def speed_up_this_run() -> None:
    command = sys.orig_argv[:4]
    is_program = any(word.endswith("pulumi-language-python-exec") for word in command)
    if is_program or "pulumi.dynamic" in command:
        # A run makes many objects and little garbage. At the usual rate, collecting takes a sixth of its time.
        gc.set_threshold(max(gc.get_threshold()[0], _OBJECTS_BETWEEN_COLLECTIONS))
    if is_program:
        _start_steps_process()


def _start_steps_process() -> None:
    """While the program is still loading. If it cannot start, the first step says why."""
    import grpc
    import pulumi
    from pulumi.runtime.proto import resource_pb2

    from flux_components import pulumi_internals
    from flux_components.steps.interpreter import check_project

    monitor: Any = pulumi_internals.monitor()
    # Of all that reaches a dynamic provider, only this question stores nothing. Older CLIs do not know it.
    question = resource_pb2.ExistsResourceRequest(type="pulumi-python:dynamic/flux-components:Start", id="start")
    question.properties["__provider"] = base64.b64encode(pickle.dumps(_Loader())).decode()

    def ask() -> None:
        with contextlib.suppress(grpc.RpcError):
            monitor.ExistsResource(question, timeout=60)

    with contextlib.suppress(FluxError):
        check_project(pulumi.get_root_directory())
        if not pulumi_internals.is_mocked():
            threading.Thread(target=ask).start()


class _Loader:
    """A dynamic provider that only loads the others."""

    def configure(self, _request: object) -> None:
        def load_later() -> None:
            claim_has_passed.wait()
            for module in _FOR_LATER:
                importlib.import_module(module)

        for module in _FOR_THE_CLAIM:
            importlib.import_module(module)
        threading.Thread(target=load_later, daemon=True).start()

    def read(self, id_: str, _props: object) -> object:
        from pulumi import dynamic

        return dynamic.ReadResult(id_, {})
