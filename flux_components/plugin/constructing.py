"""Makes the components that a program asks for. Together they are one `Program`, as they are in Python."""

import asyncio
import contextvars
import functools
from pathlib import Path
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.config.values import parse
from flux_components.errors import OptionError
from flux_components.plugin.inputs import Inputs
from flux_components.plugin.package import Package, camel
from flux_components.plugin.project import YamlProject
from flux_components.plugin.transforms import Transforms
from flux_components.plugin.wording import reworded
from flux_components.program import Host, Program
from flux_components.steps.step import StepResource


class Constructor:
    """`provider` is the reference by which the engine knows this very process."""

    def __init__(self, package: Package, engine: str, provider: str, transforms: Transforms) -> None:
        self._package, self._engine, self._provider, self._transforms = package, engine, provider, transforms
        self._made: dict[str, pulumi.ComponentResource] = {}
        # One object for each provider, as in Python, or every sync would start a Kubernetes provider of its own.
        self._given = functools.cache(pulumi_internals.provider_with_reference)
        self._joined: asyncio.Future[contextvars.Context] | None = None
        self._yaml: YamlProject | None = None

    async def construct(self, request: Any) -> Any:
        self._joined = self._joined or asyncio.ensure_future(self._join(request))
        return await asyncio.create_task(self._construct(request), context=(await self._joined).copy())

    async def _join(self, request: Any) -> contextvars.Context:
        await pulumi_internals.join_run(request, self._engine)
        provider = StepResource.served_by = pulumi_internals.provider_with_reference(self._provider)
        name = self._provider.rpartition("::")[0].split("::", 3)[3]
        self._yaml = YamlProject.of(Path.cwd(), request)
        refuse_ambient_cluster = functools.cache(self._yaml.refuse_ambient_cluster) if self._yaml else lambda: None
        Program.current().host = Host(f"{provider.package}-{name}", self._transforms.rehearse, refuse_ambient_cluster)
        pulumi_internals.reword_warnings(lambda text: reworded(text, self._package.python_names))
        if self._yaml:
            # It has no stack transforms, so once is enough.
            await self._transforms.come_last()
        return contextvars.copy_context()

    async def _construct(self, request: Any) -> Any:
        pulumi_internals.track_work_apart()
        if not self._yaml:
            await self._transforms.come_last()
        kinds = {self._package.token(kind.__name__): kind for kind in self._package.components}
        if not (kind := kinds.get(request.type)):
            raise OptionError("type", f"{self._package.name} {self._package.version} has no {request.type}.")
        inputs: Inputs = Inputs(self._made)
        try:
            arguments = parse(inputs.read(request.inputs), (self._package.arguments(kind),), "", str)
        except OptionError as error:
            raise OptionError(error.argument or kind.__name__, error.problem) from None
        make: Any = kind
        component = make(request.name, opts=self._options(request, inputs), **arguments)
        if component.pulumi_resource_type != request.type:
            # The engine would not apply the caller's transforms to it.
            raise OptionError("type", f'{kind.__name__} must give "{request.type}" as its type to ComponentResource.')
        await pulumi_internals.finish_work()
        self._made[await component.urn.future()] = component
        outputs = {camel(name): getattr(component, name) for name in self._package.outputs(kind)}
        return await pulumi_internals.construct_response(component, outputs)

    def _options(self, request: Any, inputs: Inputs) -> pulumi.ResourceOptions:
        options = pulumi_internals.construct_options(request)
        options.providers = {package: self._given(reference) for package, reference in request.providers.items()}
        options.aliases = [_former_urn(alias, request) for alias in request.aliases]
        # A component knows by itself which children of one that it is given must come first.
        earlier = sorted({*request.dependencies, *inputs.dependencies} - inputs.components)
        options.depends_on = [self._made.get(urn) or pulumi_internals.resource_with_urn(urn) for urn in earlier]
        return options


def _former_urn(alias: Any, request: Any) -> str:
    """The SDK would put the stack's type in it, as that of any other parent."""
    spec = alias.spec
    parent = "" if spec.noParent else spec.parentUrn or request.parent
    above = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
    types = f"{above}${spec.type or request.type}".removeprefix("pulumi:pulumi:Stack$")
    place = f"urn:pulumi:{spec.stack or request.stack}::{spec.project or request.project}"
    return str(alias.urn or f"{place}::{types}::{spec.name or request.name}")
