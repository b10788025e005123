"""Takes the place of Pulumi's engine: answers for our resources, asks the user's mocks about the rest, and records."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
import pulumi
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import MockCallArgs, MockResourceArgs, Mocks, rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import callback_pb2, engine_pb2, provider_pb2, resource_pb2

from flux_components import pulumi_internals
from flux_components.components.children.providers import is_derived_provider
from flux_components.errors import OptionError, PatchError
from flux_components.flux_operator import seeding
from flux_components.model.marks import is_retained
from flux_components.model.objects import Ref
from flux_components.program import Program
from flux_components.testing import patches, stand_in_keys, wire
from flux_components.testing.result import KubernetesObject, Resource, Result
from flux_components.testing.stand_in_steps import STEP_PREFIX, StandInSteps, crd_manifests

T = TypeVar("T")
Values = dict[str, Any]

_STACK = "pulumi:pulumi:Stack"
_OUR_COMPONENTS = "flux-components:index:"
_OUR_TYPES = (_OUR_COMPONENTS, STEP_PREFIX, "kubernetes:", "pulumi:providers:kubernetes", stand_in_keys.PRIVATE_KEY)
_OUR_KUSTOMIZE = "::pulumi:providers:kubernetes::flux-components-kustomize::"


@dataclass(frozen=True)
class _Registration:
    resource: Resource
    parent: str
    transforms: list[callback_pb2.Callback]
    """Its own and then its ancestors'."""


class Monitor(MockMonitor):
    """Pulumi calls it from threads. It answers on the program's event loop, so that no two answers overlap."""

    def __init__(self, mocks: Mocks | None, program: Program, *, preview: bool, patch_mode: patches.PatchMode) -> None:
        super().__init__(mocks or _NoMocks())
        self._is_preview, self._patch_mode = preview, patch_mode
        self._loop = asyncio.get_running_loop()
        self._steps = StandInSteps(program, preview=preview, manifest_of=self._manifest_of)
        self._registered: dict[str, _Registration] = {}
        self._states: dict[str, Struct] = {}
        self._transforms_of_stack: list[callback_pb2.Callback] = []
        self._objects: list[tuple[str, KubernetesObject]] = []
        self._exports = Struct()
        self._logged: list[engine_pb2.LogRequest] = []

    def result(self) -> Result:
        if errors := self._messages(engine_pb2.ERROR):
            raise pulumi.RunError("\n".join(errors))
        outputs, secret = wire.decode(self._exports)
        resources = (registration.resource for _, registration in sorted(self._registered.items()))
        return Result(
            objects=sorted((item for _, item in self._objects), key=repr),
            resources=[resource for resource in resources if resource.type != _STACK],
            published={_name_in(urn): published for urn, published in sorted(self._steps.published.items())},
            outputs=outputs,
            secret_outputs=frozenset(secret),
            warnings=self._messages(engine_pb2.WARNING),
        )

    def make_urn(self, parent: str, type_: str, name: str) -> str:
        parent_type = parent.split("::")[2] if parent else _STACK
        qualified = type_ if parent_type == _STACK else f"{parent_type}${type_}"
        return f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}::{qualified}::{name}"

    def RegisterResource(self, request: resource_pb2.RegisterResourceRequest) -> resource_pb2.RegisterResourceResponse:
        return self._on_loop(self._register(request))

    def ReadResource(self, request: resource_pb2.ReadResourceRequest) -> resource_pb2.ReadResourceResponse:
        return self._on_loop(self._read(request))

    def Invoke(self, request: resource_pb2.ResourceInvokeRequest) -> resource_pb2.ResourceInvokeResponse:
        return self._on_loop(self._invoke(request))

    def RegisterResourceOutputs(self, request: resource_pb2.RegisterResourceOutputsRequest) -> Empty:
        if request.urn.split("::")[2] == _STACK:
            self._exports = request.outputs
        return Empty()

    def RegisterStackTransform(self, request: callback_pb2.Callback) -> Empty:
        self._transforms_of_stack.append(request)
        return Empty()

    def Log(self, request: engine_pb2.LogRequest) -> None:
        if request.severity >= engine_pb2.WARNING:
            self._logged.append(request)

    def RequirePulumiVersion(self, request: object) -> None:
        """There is no CLI to be too old."""

    def _messages(self, severity: int) -> list[str]:
        return [entry.message for entry in self._logged if entry.severity == severity]

    def _on_loop(self, answer: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(answer, self._loop).result()

    async def _register(self, request: resource_pb2.RegisterResourceRequest) -> resource_pb2.RegisterResourceResponse:
        urn, parent = self.make_urn(request.parent, request.type, request.name), self._registered.get(request.parent)
        transforms = [*request.transforms, *(parent.transforms if parent else ())]
        properties, options = await self._transformed(request, [*transforms, *self._transforms_of_stack])
        inputs, secret = wire.decode(properties)
        inherited = parent.resource if parent else None
        resource = Resource(
            type=request.type,
            name=request.name,
            urn=urn,
            inputs=inputs,
            depends_on=frozenset(options.depends_on),
            retained=options.retain_on_delete
            or bool(not options.HasField("retain_on_delete") and inherited and inherited.retained),
            protected=options.protect or bool(not options.HasField("protect") and inherited and inherited.protected),
        )
        if urn in self._registered:
            raise pulumi.RunError(f"Two resources would have the URN {urn}. Give one another name.")
        self._registered[urn] = _Registration(resource, request.parent, transforms)

        id_, outputs = "" if self._is_preview else f"{request.name}-id", self._outputs(resource, request.parent)
        self._record_objects(resource, request.parent, outputs)
        if not _is_ours(resource) and request.type != _STACK:
            asked = rpc.deserialize_properties(properties)
            arguments = MockResourceArgs(
                request.type, request.name, asked, options.provider, request.importId, request.custom
            )
            given_id, given = self.mocks.new_resource(arguments)
            id_, outputs = given_id or id_, outputs | (given or {})
        state = await self._remember(urn, id_, outputs, secret | set(options.additional_secret_outputs))
        return resource_pb2.RegisterResourceResponse(urn=urn, id=id_, object=state)

    async def _transformed(
        self, request: resource_pb2.RegisterResourceRequest, transforms: list[callback_pb2.Callback]
    ) -> tuple[Struct, resource_pb2.TransformResourceOptions]:
        properties = request.object
        options = resource_pb2.TransformResourceOptions(
            depends_on=request.dependencies,
            provider=request.provider,
            additional_secret_outputs=request.additionalSecretOutputs,
            protect=request.protect if request.HasField("protect") else None,
            retain_on_delete=request.retainOnDelete if request.HasField("retainOnDelete") else None,
        )
        for transform in transforms:
            question = resource_pb2.TransformRequest(
                type=request.type,
                name=request.name,
                custom=request.custom,
                parent=request.parent,
                properties=properties,
                options=options,
            )
            answer: Any = await pulumi_internals.transform_of(transform.token)(question.SerializeToString())
            properties, options = answer.properties, answer.options if answer.HasField("options") else options
        return properties, options

    def _outputs(self, resource: Resource, parent: str) -> Values:
        inputs = resource.inputs
        if resource.type.startswith(STEP_PREFIX):
            return self._steps.outputs(resource.type.removeprefix(STEP_PREFIX), parent, inputs)
        if resource.type == stand_in_keys.PRIVATE_KEY and not self._is_preview:
            return inputs | stand_in_keys.private_key_outputs(inputs)
        if _is_object(resource) and isinstance(metadata := inputs.get("metadata", {}), dict):
            # The provider names an object that has no name.
            return inputs | {"metadata": {"name": f"{resource.name}-stand-in"} | metadata}
        return inputs

    def _record_objects(self, resource: Resource, parent: str, outputs: Values) -> None:
        if resource.type == f"{STEP_PREFIX}Crds":
            manifests = crd_manifests(outputs)
        elif resource.type == f"{STEP_PREFIX}Handover":
            manifests = self._steps.handed_over(parent, outputs)
        elif resource.type == f"{STEP_PREFIX}OperatorSeed":
            manifests = [seeding.whole(seed["manifest"]) for seed in outputs["seeds"]]
        else:
            manifests = [outputs] if _is_object(resource) else []
        for manifest in manifests:
            metadata = manifest["metadata"]
            names: Values = metadata if isinstance(metadata, dict) else dict.fromkeys(("name", "namespace"), metadata)
            item = KubernetesObject(
                kind=manifest["kind"],
                name=names["name"],
                namespace=names.get("namespace"),
                component=None if parent.split("::")[2] == _STACK else _name_in(parent),
                manifest=manifest,
                retained=resource.retained or (isinstance(metadata, dict) and is_retained(manifest)),
                protected=resource.protected,
            )
            self._objects.append((parent, item))

    def _manifest_of(self, component: str, stored: str) -> Values:
        """The component's own, or else one that it shares. Empty if the program makes none."""
        ref = Ref.parse(stored)
        named = (ref.kind, ref.namespace, ref.name)
        found = [
            (parent, one.manifest) for parent, one in self._objects if (one.kind, one.namespace, one.name) == named
        ]
        return max(found, key=lambda pair: pair[0] == component)[1] if found else {}

    async def _remember(self, urn: str, id_: str, outputs: Values, secret: set[str]) -> Struct:
        self._states[urn] = await wire.encode({"urn": urn, "id": id_}, set())
        state = await wire.encode(outputs, secret)
        self._states[urn].fields["state"].struct_value.CopyFrom(state)
        return state

    async def _read(self, request: resource_pb2.ReadResourceRequest) -> resource_pb2.ReadResourceResponse:
        urn, inputs = self.make_urn(request.parent, request.type, request.name), request.properties
        asked = rpc.deserialize_properties(inputs)
        _, given = self.mocks.new_resource(
            MockResourceArgs(request.type, request.name, asked, request.provider, request.id, custom=True)
        )
        namespace, _, name = request.id.rpartition("/")
        named = {"metadata": {"name": name, "namespace": namespace or None}}
        outputs = (named if request.type.startswith("kubernetes:") else {}) | (given or {})
        state = await self._remember(urn, request.id, outputs, set(request.additionalSecretOutputs))
        return resource_pb2.ReadResourceResponse(urn=urn, properties=state)

    async def _invoke(self, request: resource_pb2.ResourceInvokeRequest) -> resource_pb2.ResourceInvokeResponse:
        arguments = rpc.deserialize_properties(request.args)
        failures: list[tuple[str, str]] = []
        if request.tok == "pulumi:pulumi:getResource":
            return _answer(self._states[arguments["urn"]], failures)
        if _OUR_KUSTOMIZE in request.provider:
            try:
                values = {"result": patches.build(Path(arguments["directory"]), self._patch_mode)}
            except PatchError as error:
                raise _ProviderError(str(error)) from None
        else:
            given: Any = self.mocks.call(MockCallArgs(request.tok, arguments, request.provider))
            values, failures = (given, []) if isinstance(given, dict) else (given[0], given[1] or [])
        return _answer(await wire.encode(values, set()), failures)


class _ProviderError(grpc.RpcError):  # type: ignore[misc]
    """The only kind of failure that Pulumi's SDK lets a program catch without failing it."""

    def code(self) -> grpc.StatusCode:
        return grpc.StatusCode.UNKNOWN

    def details(self) -> str:
        return str(self.args[0])


class _NoMocks(Mocks):
    def new_resource(self, args: MockResourceArgs) -> tuple[str | None, Values]:
        return None, {}

    def call(self, args: MockCallArgs) -> tuple[Values, None]:
        raise OptionError("mocks", f"the program calls {args.token}. Pass pulumi.runtime.Mocks that answer it.")


def _answer(values: Struct, failures: list[tuple[str, str]]) -> resource_pb2.ResourceInvokeResponse:
    fields: Values = {"return": values}
    refusals = [provider_pb2.CheckFailure(property=name, reason=reason) for name, reason in failures]
    return resource_pb2.ResourceInvokeResponse(failures=refusals, **fields)


def _is_ours(resource: Resource) -> bool:
    is_under_ours = _OUR_COMPONENTS in resource.urn.split("::")[2]
    is_our_provider = is_derived_provider(resource.urn) or _OUR_KUSTOMIZE in f"{resource.urn}::"
    return (is_under_ours and resource.type.startswith(_OUR_TYPES)) or is_our_provider


def _is_object(resource: Resource) -> bool:
    return resource.type.startswith("kubernetes:") and {"apiVersion", "kind"} <= resource.inputs.keys()


def _name_in(urn: str) -> str:
    return urn.split("::", 3)[3]
