"""The process that the engine starts: one gRPC server for the schema, the components and their steps."""

import argparse
import asyncio
import contextlib
import json
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import pulumi
from google.protobuf import empty_pb2
from pulumi.runtime import proto
from pulumi.runtime.proto import callback_pb2_grpc, provider_pb2_grpc

from flux_components import pulumi_internals
from flux_components.errors import FluxError
from flux_components.plugin.constructing import Constructor
from flux_components.plugin.package import Package
from flux_components.plugin.schema import package_schema
from flux_components.plugin.steps import Steps
from flux_components.plugin.transforms import Transforms
from flux_components.plugin.wording import reworded
from flux_components.run.run import Run

_LARGEST_MESSAGE = 400 * 1024 * 1024
# A step that waits holds one thread here, and another for its registration. Threads are made only when needed.
_MOST_THREADS = 4000


def run(package: Package) -> None:
    parser = argparse.ArgumentParser(description=f"The Pulumi plugin {package.name}. The CLI starts it.")
    parser.add_argument("engine", help="the address of Pulumi's engine")
    for option in ("--tracing", "-v"):
        parser.add_argument(option, help=argparse.SUPPRESS)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_serve(package, parser.parse_known_args()[0].engine))


async def _serve(package: Package, engine: str) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
    server, transforms = grpc.aio.server(options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)]), Transforms()
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(_Provider(package, engine, transforms), server)
    callback_pb2_grpc.add_CallbacksServicer_to_server(transforms, server)
    port = server.add_insecure_port("127.0.0.1:0")
    transforms.address = f"127.0.0.1:{port}"
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


class _RewordingRun(Run):
    def __init__(self, engine: str, reword: Callable[[str], str]) -> None:
        super().__init__(engine)
        self._reword = reword

    def report(self, line: str) -> None:
        super().report(self._reword(line))


def _of_steps(method: Callable[[Steps, Any], Any]) -> Any:
    async def call(self: "_Provider", request: Any, context: Any) -> Any:
        return await self.answer(asyncio.to_thread(method, self.steps, request), context)

    return call


class _Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, package: Package, engine: str, transforms: Transforms) -> None:
        self._package, self._engine, self._transforms = package, engine, transforms
        self._constructor: Constructor | None = None
        self.steps = Steps(_RewordingRun(pulumi_internals.engine_at(engine), self._reword), self._reword)

    async def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return proto.PluginInfo(version=self._package.version)

    async def GetSchema(self, request: Any, context: Any) -> Any:
        schema = await self.answer(asyncio.to_thread(package_schema, self._package), context)
        return proto.GetSchemaResponse(schema=json.dumps(schema))

    async def DiffConfig(self, request: Any, context: Any) -> Any:
        """No other version, or other provider of this package, is a reason to replace a step."""
        return proto.DiffResponse(changes=proto.DiffResponse.DIFF_UNKNOWN)

    async def Configure(self, request: Any, context: Any) -> Any:
        if request.urn:
            reference = f"{request.urn}::{request.id}"
            self._constructor = Constructor(self._package, self._engine, reference, self._transforms)
        return proto.ConfigureResponse(acceptSecrets=True, acceptResources=True, acceptOutputs=True)

    async def Construct(self, request: Any, context: Any) -> Any:
        return await self.answer(self._construct(request), context)

    async def Cancel(self, request: Any, context: Any) -> Any:
        return empty_pb2.Empty()

    Check, Diff, Create, Update, Read, Delete = map(
        _of_steps, (Steps.Check, Steps.Diff, Steps.Create, Steps.Update, Steps.Read, Steps.Delete)
    )

    async def answer(self, work: Awaitable[Any], context: Any) -> Any:
        """Our errors are messages for the user. Anything else is a bug, and keeps its traceback."""
        try:
            return await work
        except pulumi.RunError as error:
            message = self._reword(str(error))
        except Exception:
            message = traceback.format_exc()
        await context.abort(grpc.StatusCode.UNKNOWN, message)

    async def _construct(self, request: Any) -> Any:
        if not self._constructor:
            raise FluxError(f"This Pulumi CLI is too old for the package {self._package.name}. Upgrade it.")
        return await self._constructor.construct(request)

    def _reword(self, text: str) -> str:
        return reworded(text, self._package.python_names)
