"""Serves the steps as the package's own custom resources, just as the SDK serves them to a Python program.

The engine hides secrets from a dynamic provider, and marks them again in its answer. It cannot do that for a plugin
that makes components, so that is done here.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from google.protobuf import empty_pb2, struct_pb2
from pulumi.runtime import proto, rpc

from flux_components import pulumi_internals
from flux_components.errors import OptionError
from flux_components.model.stored import Props
from flux_components.pulumi_internals import SECRET, SIGNATURE
from flux_components.run.run import Run
from flux_components.steps.step import Step, StepResource


class Steps:
    """The methods are those of the engine's protocol, and block."""

    def __init__(self, run: Run, reword: Callable[[str], str]) -> None:
        self._run, self._reword = run, reword

    def Check(self, request: Any) -> Any:
        result = self._step(request).check(_revealed(request.olds), _revealed(request.news))
        failures = [proto.CheckFailure(reason=self._reword(failure.reason)) for failure in result.failures]
        return proto.CheckResponse(inputs=_concealed(result.inputs, request.news), failures=failures)

    def Diff(self, request: Any) -> Any:
        result = self._step(request).diff(request.id, _revealed(request.olds), _revealed(request.news))
        return pulumi_internals.diff_response(result)

    def Create(self, request: Any) -> Any:
        result = self._step(request).create(_revealed(request.properties))
        return proto.CreateResponse(id=result.id, properties=_concealed(result.outs, request.properties))

    def Update(self, request: Any) -> Any:
        result = self._step(request).update(request.id, _revealed(request.olds), _revealed(request.news))
        return proto.UpdateResponse(properties=_concealed(result.outs, request.news))

    def Read(self, request: Any) -> Any:
        result = self._step(request).read(request.id, _revealed(request.properties))
        return proto.ReadResponse(id=result.id or "", properties=_concealed(result.outs, request.properties))

    def Delete(self, request: Any) -> Any:
        self._step(request).delete(request.id, _revealed(request.properties))
        return empty_pb2.Empty()

    def _step(self, request: Any) -> Step[Any]:
        name = request.urn.split("::")[2].rpartition(":")[2]
        if name not in StepResource.by_name:
            raise OptionError("version", f"the state has a step {name}, which only a newer release knows. Use that.")
        return StepResource.by_name[name].step(self._run)


def _revealed(properties: Any) -> Props:
    plain = struct_pb2.Value(struct_value=properties)
    _reveal(plain)
    return dict(rpc.deserialize_properties(plain.struct_value, keep_unknowns=True))


def _reveal(value: Any) -> None:
    while _is_secret(value):
        value.ParseFromString(value.struct_value.fields["value"].SerializeToString())
    for inner in _inside(value):
        _reveal(inner)


def _concealed(props: Props | None, given: Any) -> Any:
    answer = asyncio.run(rpc.serialize_properties(props or {}, {}))
    _conceal(answer, given)
    return answer


def _conceal(answer: Any, given: Any) -> None:
    """Whatever stands where a secret was given is secret."""
    for key in answer.fields.keys() & given.fields.keys():
        now, before = answer.fields[key], given.fields[key]
        if now.HasField("struct_value") and before.HasField("struct_value") and not _is_secret(before):
            _conceal(now.struct_value, before.struct_value)
        elif _holds_secret(before):
            now.CopyFrom(struct_pb2.Value(struct_value={"fields": {SIGNATURE: {"string_value": SECRET}, "value": now}}))


def _is_secret(value: Any) -> bool:
    return SIGNATURE in value.struct_value and bool(value.struct_value[SIGNATURE] == SECRET)


def _holds_secret(value: Any) -> bool:
    return _is_secret(value) or any(map(_holds_secret, _inside(value)))


def _inside(value: Any) -> list[Any]:
    return [*value.struct_value.fields.values(), *value.list_value.values]
