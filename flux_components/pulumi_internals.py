"""All that relies on private parts of Pulumi's Python SDK. A test of the same name notices when they move."""

import asyncio
import contextlib
import os
import pickle
import sys
import threading
import traceback
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pulumi
from pulumi import dynamic
from pulumi._utils import ContextProperty
from pulumi.provider import ConstructResult
from pulumi.provider.server import ProviderServicer
from pulumi.resource import DependencyProviderResource, DependencyResource
from pulumi.runtime import config, proto, rpc, settings
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import engine_pb2, resource_pb2
from pulumi.runtime.rpc_manager import RPCManager
from pulumi.runtime.settings import SETTINGS, Settings, _get_callbacks, get_monitor, get_root_resource
from pulumi.runtime.stack import wait_for_rpcs

Transform = Callable[[pulumi.ResourceTransformArgs], pulumi.ResourceTransformResult | None]
EngineTransform = Callable[[str, str, str, Any], Awaitable[Any]]
"""A transform as the engine calls it: with a resource's type, name, parent and serialised inputs, for new inputs."""

SIGNATURE = rpc._special_sig_key
"""The key by which the engine's protocol tells these values from a mapping."""
SECRET, OUTPUT, RESOURCE = rpc._special_secret_sig, rpc._special_output_value_sig, rpc._special_resource_sig

_MOST_STEPS_AT_ONCE = 1000


def engine_of_this_process() -> str | None:
    """What tells the run that this dynamic provider serves from every other. None in any other process."""
    return engine_at(sys.argv[-1]) if _is_dynamic_provider() else None


def engine_at(address: str) -> str:
    """The same for a plugin, from the address that it was started with."""
    import psutil

    # A script that starts this process is given the engine's address too. Addresses are used again, by later runs.
    cli = next(parent for parent in psutil.Process().parents() if address not in parent.cmdline())
    return f"{cli.pid} {cli.create_time()} {address}"


def _is_dynamic_provider() -> bool:
    return getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "") == "pulumi.dynamic.__main__"


def serve_steps_side_by_side() -> None:
    """Call it from a request. The SDK has four threads for them, which four waiting steps would hold."""
    worker: Any = threading.current_thread()
    worker._args[0]()._max_workers = _MOST_STEPS_AT_ONCE


def diff_showing(paths: Mapping[str, str]) -> dynamic.DiffResult:
    """A change for which the CLI prints only these properties, each as "ADD", "UPDATE" or "DELETE".

    The SDK passes on no detailed diff, and without one the CLI prints every input.
    """
    if _is_dynamic_provider():
        vars(sys.modules["__main__"])["proto"] = _ProtoWithDetails()
    return dynamic.DiffResult(changes=True, replaces=_NoReplacement(paths))


def diff_response(result: dynamic.DiffResult) -> Any:
    changes = proto.DiffResponse.DIFF_SOME if result.changes else proto.DiffResponse.DIFF_NONE
    return _DiffResponse()(changes=changes, replaces=result.replaces)


class _NoReplacement(list[str]):
    def __init__(self, shown: Mapping[str, str]) -> None:
        self.shown = shown


class _ProtoWithDetails:
    """Other dynamic providers of the process get what they got before."""

    def __getattr__(self, name: str) -> Any:
        return _DiffResponse() if name == "DiffResponse" else getattr(proto, name)


class _DiffResponse:
    def __getattr__(self, name: str) -> Any:
        return getattr(proto.DiffResponse, name)

    def __call__(self, **fields: Any) -> Any:
        if isinstance(replaces := fields.get("replaces"), _NoReplacement):
            details = {path: {"kind": kind} for path, kind in replaces.shown.items()}
            fields |= {"detailedDiff": details, "hasDetailedDiff": True}
        return proto.DiffResponse(**fields)


class _TracebackLimit:
    """The SDK formats stacks with no limit but the interpreter's, which is lowered only while someone needs that."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._limits: list[int] = []
        self._before: int | None = None

    def lower(self, limit: int) -> None:
        with self._lock:
            if not self._limits:
                self._before = getattr(sys, "tracebacklimit", None)
            self._limits.append(limit)
            sys.tracebacklimit = limit

    def restore(self, limit: int) -> None:
        with self._lock:
            self._limits.remove(limit)
            if self._limits:
                sys.tracebacklimit = self._limits[-1]
            elif self._before is None:
                del sys.tracebacklimit
            else:
                sys.tracebacklimit = self._before


_traceback_limit = _TracebackLimit()


def as_message(error: Exception) -> Exception:
    """Raise the result from a dynamic provider, and Pulumi shows it without a traceback."""
    if _is_dynamic_provider():
        _traceback_limit.lower(0)
        weakref.finalize(error, _traceback_limit.restore, 0)
    return error.with_traceback(None)


@contextlib.contextmanager
def without_source_position() -> Iterator[None]:
    """For a child's constructor. The component keeps its position, which is the one in the user's program.

    Pulumi stores the path of every frame with each resource, which would be a fifth of a bootstrap's state.
    """
    # The SDK records nothing of a stack this short, and fails on an empty one.
    _traceback_limit.lower(1)
    try:
        yield
    finally:
        _traceback_limit.restore(1)


def seed_of_this_check() -> bytes:
    """Random, and the same in an update as in the preview that saved its plan. The SDK does not pass it on."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "Check")
    seed: bytes = next((frame.f_locals["request"].randomSeed for frame in frames), b"")
    return seed or os.urandom(32)


def aliases_of(resource: pulumi.Resource) -> list[pulumi.Output[str]]:
    """Its former URNs."""
    return [pulumi.Output.from_input(urn) for urn in resource._aliases]


def is_protected(resource: pulumi.Resource) -> bool:
    """By its own options, or by a parent's."""
    return bool(resource._protect)


def transform_children(
    component: pulumi.Resource,
    *,
    first: Sequence[pulumi.ResourceTransformation] = (),
    last: Sequence[pulumi.ResourceTransformation] = (),
) -> None:
    """Have these run before and after all of the user's transformations."""
    component._transformations = [*first, *component._transformations, *last]


def editable_options(opts: pulumi.ResourceOptions) -> pulumi.ResourceOptions:
    """A copy for the last transformation to return. An edit of it counts until the resource's inputs have resolved."""
    editable = pulumi.ResourceOptions.merge(opts, None)
    vars(editable)["_copy"] = lambda: editable
    return editable


def resource_with_urn(urn: str | pulumi.Output[str]) -> pulumi.Resource:
    """Stands for a resource of another process, or for one that is made only later."""
    if isinstance(urn, str):
        return DependencyResource(urn)
    stand_in = DependencyResource("")
    vars(stand_in)["urn"] = urn
    return stand_in


def provider_with_reference(reference: str) -> pulumi.ProviderResource:
    return DependencyProviderResource(reference)


def output_of(value: Any, dependencies: Iterable[str]) -> pulumi.Output[Any]:
    """`dependencies` are URNs."""
    urns = [DependencyResource(urn).urn for urn in dependencies]
    return pulumi.Output.all(value, *urns).apply(lambda known: known[0])


async def join_run(request: Any, engine: str) -> None:
    """Have the SDK make resources, from this context, in the run that asks a plugin for a component."""
    settings.reset_options(
        organization=request.organization or "organization",
        project=request.project,
        stack=request.stack,
        parallel=request.parallel or None,
        engine_address=engine,
        monitor_address=request.monitorEndpoint,
        preview=request.dryRun,
    )
    await settings._load_monitor_feature_support()  # type: ignore[no-untyped-call]
    config.set_all_config(dict(request.config), list(request.configSecretKeys))


def reword_warnings(reword: Callable[[str], str]) -> None:
    """Those of the run that this context has joined."""
    engine: Any = settings.get_engine()
    log = engine.Log

    def reworded(request: Any) -> Any:
        if request.severity == engine_pb2.WARNING:
            request.message = reword(request.message)
        return log(request)

    engine.Log = reworded


def begin_outputs() -> Callable[[], None]:
    """The result has the SDK wait for all Outputs made since as for one, which fails as soon as any does.

    Whenever an Output ends, the SDK goes through all that are pending. That takes time by the square of their number.
    """
    before = set(SETTINGS.outputs)

    def end() -> None:
        with SETTINGS.lock:
            pending = {one for one in SETTINGS.outputs - before if not one.done()}
            SETTINGS.outputs.difference_update(pending)
            SETTINGS.outputs.add(asyncio.gather(*pending))

    return end


def track_work_apart() -> None:
    """From now on, `finish_work` in this context waits for what is begun in it alone."""
    SETTINGS.rpc_manager, SETTINGS.outputs = RPCManager(), set()  # type: ignore[no-untyped-call]


async def finish_work() -> None:
    """Raises what a registration or an Output raised. The SDK's own server for plugins overlooks the Outputs."""
    await wait_for_rpcs()


def construct_options(request: Any) -> pulumi.ResourceOptions:
    """The SDK's own reading has False for what is not set, which would override a component's default."""
    options = ProviderServicer._construct_options(request)
    options.protect = request.protect if request.HasField("protect") else None
    options.retain_on_delete = request.retainOnDelete if request.HasField("retainOnDelete") else None
    if options.parent:
        # The engine has passed the parent's on already.
        options.parent._protect = None
    return options


async def construct_response(component: pulumi.Resource, outputs: dict[str, Any]) -> Any:
    servicer = ProviderServicer.__new__(ProviderServicer)
    return await servicer._construct_response(ConstructResult(component.urn, outputs))


def has_program_ended() -> bool:
    """Whether the program's own code has returned. Callbacks of Outputs may still be to come."""
    return bool(getattr(get_root_resource(), "_outputs_registered", True))


def engine_supports(feature: str) -> bool:
    monitor = get_monitor()
    return monitor is None or bool(monitor.SupportsFeature(resource_pb2.SupportsFeatureRequest(id=feature)).hasSupport)


def engine_parallelism() -> int | None:
    """How many steps the engine runs at once, if it has a limit."""
    parallel = SETTINGS.parallel
    return parallel if parallel and parallel > 0 else None


def stack_transform_registrar() -> Callable[[Transform], None] | None:
    """None while the program has no transform: starting their server would slow down every resource.

    The public way to register waits for every pending resource. This one blocks until the engine has answered.
    """
    servers = (server for server in _CallbackServicer._servicers if server._monitor is get_monitor())
    return next((server.register_stack_transform for server in servers), None)


_register_stack_transform = _CallbackServicer.register_stack_transform


def follow_stack_transforms(last: Transform) -> None:
    """From now on, register `last` anew after each of the stack's transforms. The engine calls them in that order."""

    def register(server: _CallbackServicer, transform: Any) -> None:
        for one in dict.fromkeys((transform, last)):
            _register_stack_transform(server, one)

    _CallbackServicer.register_stack_transform = register  # type: ignore[method-assign,assignment]


def transform_of(token: str) -> Callable[[bytes], Awaitable[Any]]:
    """What the engine would call for a registered transform."""
    return next(server._callbacks[token] for server in _CallbackServicer._servicers if token in server._callbacks)


def transformations_of(resource: pulumi.Resource) -> list[pulumi.ResourceTransformation]:
    """Those that its children get: its own, its ancestors' and the stack's."""
    return list(resource._transformations)


class _WatchedTransform:
    """In the place of a transform's callback, to note for which of our components the engine calls it."""

    def __init__(self, server: _CallbackServicer, token: str) -> None:
        self._callback, self._calls = server._callbacks[token], _transforms_called.setdefault(server._monitor, [])

    async def __call__(self, message: bytes) -> Any:
        request = resource_pb2.TransformRequest.FromString(message)
        if request.type.startswith("flux-components:"):
            # CLI 3.125 does not name the parent.
            above = request.parent.split("::")[2] if request.parent else None
            self._calls.append((above, request.type, request.name, self))
        return await self._callback(message)

    async def run(self, token: str, name: str, parent: str, properties: Any) -> Any:
        request = resource_pb2.TransformRequest(
            type=token, name=name, custom=True, parent=parent, properties=properties
        )
        response: Any = await self._callback(request.SerializeToString())
        return response.properties

    @classmethod
    def install(cls, server: _CallbackServicer, token: str) -> "_WatchedTransform":
        if not isinstance(watched := server._callbacks[token], cls):
            watched = server._callbacks[token] = cls(server, token)
        return watched


_Call = tuple[str | None, str, str, _WatchedTransform]
"""The types of a component's ancestors as a URN spells them, its own type and name, and what was called for it."""
_transforms_called: weakref.WeakKeyDictionary[Any, list[_Call]] = weakref.WeakKeyDictionary()
"""By monitor."""
_register_transform = _CallbackServicer.register_transform


def _register_watched(server: _CallbackServicer, transform: Any) -> Any:
    callback = _register_transform(server, transform)
    _WatchedTransform.install(server, callback.token)
    return callback


def watch_transforms(component: pulumi.Resource) -> Callable[[], Awaitable[list[EngineTransform]]]:
    """Call it right after the component's constructor. The result gives the transforms of its children, in order.

    Only the engine knows which those are. It calls the same ones for the component itself.
    """
    _CallbackServicer.register_transform = _register_watched  # type: ignore[method-assign,assignment]
    for server in _CallbackServicer._servicers:
        for token in server._transforms.values():
            # Transforms of invokes are listed there too.
            if "register_transform" in getattr(server._callbacks[token], "__qualname__", ""):
                _WatchedTransform.install(server, token)

    async def transforms() -> list[EngineTransform]:
        urn, monitor = await component.urn.future() or "::", get_monitor()
        *_, types, name = urn.split("::", 3)
        above, _, token = types.rpartition("$")
        return [
            watched.run
            for parent, *called, watched in (_transforms_called.get(monitor, []) if monitor else [])
            if called == [token, name] and parent in (None, above or "pulumi:pulumi:Stack")
        ]

    return transforms


async def as_engine_transforms(transforms: Sequence[pulumi.ResourceTransform]) -> list[EngineTransform]:
    server = await _get_callbacks() if transforms else None
    return [_WatchedTransform.install(server, server.register_transform(one).token).run for one in transforms if server]


@contextlib.contextmanager
def undoing_what_a_program_leaves() -> Iterator[None]:
    # A setting that is made in one context also becomes the default of all others.
    properties = [setting for setting in vars(Settings).values() if isinstance(setting, ContextProperty)]
    places: list[tuple[object, str]] = [(setting, "_ContextProperty__default") for setting in properties]
    # Each dynamic resource wraps these once more, until pickling a dict overflows the stack.
    places += [(pickle._Pickler, method) for method in ("_batch_setitems", "save_dict")]
    places += [(_CallbackServicer, "register_transform"), (_CallbackServicer, "register_stack_transform")]
    before, monitors = [getattr(*place) for place in places], {*_transforms_called}
    try:
        yield
    finally:
        # Each entry holds its own key, through the server of its callback.
        for monitor in {*_transforms_called} - monitors:
            del _transforms_called[monitor]
        for (holder, name), value in zip(places, before, strict=True):
            setattr(holder, name, value)


def monitor() -> object:
    """What stands for the engine in the running program, or None."""
    return get_monitor()


def is_mocked() -> bool:
    return isinstance(get_monitor(), MockMonitor | None)


def all_config() -> dict[str, str]:
    """The SDK has no public way to list the keys."""
    return config.get_config_env() | config.CONFIG.get()
