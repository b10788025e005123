"""Reads what a program has passed to a component."""

import re
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi
from google.protobuf import json_format
from pulumi.runtime import rpc

from flux_components import pulumi_internals
from flux_components.config.nodes import Node
from flux_components.errors import OptionError
from flux_components.options.existing import Existing
from flux_components.pulumi_internals import OUTPUT, RESOURCE, SECRET, SIGNATURE

_HOLDER = re.compile(r"[:$]kubernetes:core/v1:(Namespace|Secret)(Patch)?::")
_names_of_resources: weakref.WeakSet[pulumi.Output[Any]] = weakref.WeakSet()


class _ExistingResource(Existing):
    is_resource = True


def existing(existing: pulumi.Input[str]) -> Existing:
    """A name that comes from a Namespace or Secret of the program stands for it, so a preview does not look for it."""
    named = Existing(existing)
    return _ExistingResource(named.target) if existing in _names_of_resources else named


@dataclass(frozen=True)
class _Origin:
    """What holds for a value, and for all that is in it."""

    is_secret: bool = False
    dependencies: frozenset[str] = frozenset()


@dataclass
class Inputs:
    """`made` has the components of this process by URN. Reading notes what was passed, and what it came from."""

    made: Mapping[str, pulumi.ComponentResource]
    components: set[str] = field(default_factory=set)
    dependencies: set[str] = field(default_factory=set)

    def read(self, properties: Any) -> Node:
        return self._node(json_format.MessageToDict(properties), _Origin(), "")

    def _node(self, value: Any, origin: _Origin, path: str) -> Node:
        signature = value.get(SIGNATURE) if isinstance(value, dict) else None
        if signature in (SECRET, OUTPUT):
            self.dependencies.update(value.get("dependencies", ()))
            origin = _Origin(
                is_secret=origin.is_secret or signature == SECRET or value.get("secret", False),
                dependencies=origin.dependencies.union(value.get("dependencies", ())),
            )
            return self._node(value.get("value", rpc.UNKNOWN), origin, path)
        if signature == RESOURCE:
            return Node(self._component(value["urn"], path))
        if signature:
            raise OptionError(path, "got a file or an archive. Pass its text, or its path.")
        if value is None:
            return Node(None)
        if isinstance(value, dict):
            # The protocol's order differs from run to run, and would reach lists and texts, such as `env` and patches.
            node = Node({key: self._node(value[key], origin, f"{path}.{key}".lstrip(".")) for key in sorted(value)})
        elif isinstance(value, list):
            node = Node([self._node(one, origin, f"{path}[{index}]") for index, one in enumerate(value)])
        else:
            # Pulumi has only one kind of number.
            node = Node(int(value) if isinstance(value, float) and value.is_integer() else value)
        is_known = value != rpc.UNKNOWN
        if is_known and origin == _Origin():
            return node
        output = pulumi_internals.output_of(node.data if is_known else pulumi.UNKNOWN, origin.dependencies)
        output = pulumi.Output.secret(output) if origin.is_secret else output
        if any(map(_HOLDER.search, origin.dependencies)):
            _names_of_resources.add(output)
        # What is known and no secret will do as a plain value too: the component then depends on its origin.
        is_hidden = not is_known or (origin.is_secret and not isinstance(value, dict | list))
        return replace(node, value=output if is_hidden else node.value, output=output)

    def _component(self, urn: str, path: str) -> pulumi.ComponentResource:
        if urn not in self.made:
            raise OptionError(
                path,
                f'"{urn.split("::", 3)[-1]}" is no component of this package, or has another provider of it. Pass '
                "one that is, or for a Kubernetes object its name.",
            )
        self.components.add(urn)
        return self.made[urn]
