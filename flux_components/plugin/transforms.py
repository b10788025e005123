"""Sees what the caller's transforms do to children. They run in the caller's process, and only the engine calls them.

So this is a transform too, of the whole stack, which the engine calls after those.
"""

import asyncio
import contextlib
import contextvars
from typing import Any

import grpc
from pulumi.runtime import rpc
from pulumi.runtime.proto import callback_pb2, callback_pb2_grpc, resource_pb2
from pulumi.runtime.settings import get_monitor

from flux_components.components.children.retention import marked_as_retained
from flux_components.errors import FluxError


class Transforms(callback_pb2_grpc.CallbacksServicer):
    address: str
    """Where this is served."""

    def __init__(self) -> None:
        self._rehearsed: dict[tuple[str, str, str], Any] = {}
        self._program = contextvars.copy_context()

    async def watch(self) -> None:
        self._program = contextvars.copy_context()
        monitor: Any = get_monitor()
        await asyncio.to_thread(
            monitor.RegisterStackTransform, callback_pb2.Callback(target=self.address, token="last")
        )

    async def rehearse(self, token: str, name: str, parent: str, properties: Any) -> Any:
        """What the transforms make of a child. It is registered in a way that the engine rejects after them."""
        request = resource_pb2.RegisterResourceRequest(
            type=token, name=name, parent=parent, custom=True, object=properties, packageRef="rehearsal"
        )
        monitor: Any = get_monitor()
        self._rehearsed[token, name, parent] = None
        with contextlib.suppress(grpc.RpcError):
            await asyncio.to_thread(monitor.RegisterResource, request)
        if (transformed := self._rehearsed.pop((token, name, parent))) is None:
            raise FluxError(f"A transform fails on {name}.")
        return transformed

    async def Invoke(self, request: Any, context: Any) -> Any:
        child = resource_pb2.TransformRequest.FromString(request.request)
        if (key := (child.type, child.name, child.parent)) in self._rehearsed:
            self._rehearsed[key] = child.properties
            await context.abort(grpc.StatusCode.ABORTED, "only a rehearsal")
        changed = None
        if child.custom and child.options.retain_on_delete:
            changed = await asyncio.create_task(_marked(child), context=self._program.copy())
        response = resource_pb2.TransformResponse(properties=changed)
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString())


async def _marked(child: Any) -> Any:
    props = marked_as_retained(child.type, rpc.deserialize_properties(child.properties, keep_unknowns=True))
    return await rpc.serialize_properties(props, {}, keep_output_values=True) if props else None
