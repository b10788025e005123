"""Sees what the caller's transforms do to children. They run in the caller's process, and only the engine calls them.

So this is a transform too, of the whole stack, which the engine calls after those. It calls the stack's in the order of
their registration, tells nobody of a new one, and never forgets one. So this is registered anew for each component.
"""

import asyncio
import contextlib
import contextvars
from dataclasses import dataclass
from typing import Any

import grpc
from pulumi.runtime import rpc
from pulumi.runtime.proto import callback_pb2, callback_pb2_grpc, resource_pb2
from pulumi.runtime.settings import get_monitor

from flux_components.components.children.retention import marked_as_retained
from flux_components.errors import FluxError


@dataclass
class _Rehearsal:
    ends_at: str
    """The token of our last registration."""
    result: Any = None


class Transforms(callback_pb2_grpc.CallbacksServicer):
    address: str
    """Where this is served."""

    def __init__(self) -> None:
        self._rehearsals: dict[tuple[str, str, str], _Rehearsal] = {}
        self._registering = asyncio.Lock()
        self._begun = self._last = 0
        self._program = contextvars.copy_context()

    async def come_last(self) -> None:
        """Calls that wait together share a registration, since each costs every later resource of the stack a call."""
        begun = self._begun
        async with self._registering:
            if self._last > begun:
                return
            if not self._last:
                self._program = contextvars.copy_context()
            self._begun += 1
            monitor: Any = get_monitor()
            callback = callback_pb2.Callback(target=self.address, token=str(self._begun))
            await asyncio.to_thread(monitor.RegisterStackTransform, callback)
            self._last = self._begun

    async def rehearse(self, token: str, name: str, parent: str, properties: Any) -> Any:
        """What the transforms make of a child. It is registered in a way that the engine rejects after them."""
        request = resource_pb2.RegisterResourceRequest(
            type=token, name=name, parent=parent, custom=True, object=properties, packageRef="rehearsal"
        )
        monitor: Any = get_monitor()
        self._rehearsals[token, name, parent] = _Rehearsal(ends_at=str(self._last))
        with contextlib.suppress(grpc.RpcError):
            await asyncio.to_thread(monitor.RegisterResource, request)
        if (transformed := self._rehearsals.pop((token, name, parent)).result) is None:
            raise FluxError(f"A transform fails on {name}.")
        return transformed

    async def Invoke(self, request: Any, context: Any) -> Any:
        child = resource_pb2.TransformRequest.FromString(request.request)
        rehearsal = self._rehearsals.get((child.type, child.name, child.parent))
        if rehearsal and request.token == rehearsal.ends_at:
            rehearsal.result = child.properties
            await context.abort(grpc.StatusCode.ABORTED, "only a rehearsal")
        changed = None
        if child.custom and child.options.retain_on_delete and not rehearsal:
            changed = await asyncio.create_task(_marked(child), context=self._program.copy())
        response = resource_pb2.TransformResponse(properties=changed)
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString())


async def _marked(child: Any) -> Any:
    props = marked_as_retained(child.type, rpc.deserialize_properties(child.properties, keep_unknowns=True))
    return await rpc.serialize_properties(props, {}, keep_output_values=True) if props else None
