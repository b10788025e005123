"""Shortens the start of the two processes that Pulumi makes for a run. Any other process is left as it is."""

import contextlib
import gc
import sys
import threading
from typing import Any

from flux_components.errors import FluxError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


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

    def call() -> None:
        # The engine starts a provider for any call of a function, even one that does not exist.
        with contextlib.suppress(grpc.RpcError):
            monitor.Invoke(resource_pb2.ResourceInvokeRequest(tok="pulumi-python:flux-components:start"), timeout=60)

    with contextlib.suppress(FluxError):
        check_project(pulumi.get_root_directory())
        # A transform of the user's must not be shown that call.
        if not pulumi_internals.is_mocked() and not pulumi_internals.stack_transform_registrar():
            threading.Thread(target=call).start()
