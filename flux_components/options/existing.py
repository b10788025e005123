"""A namespace or Secret that belongs to someone else."""

from typing import Any, Literal

import pulumi

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.inputs import Value, checked, value_type


@value_type
class Existing(Value):
    """A namespace or Secret that is used as it is, and never created, changed or deleted.

    Args:
        target: Its name, or the `Namespace` or `Secret` resource of this program that makes it.
    """

    target: pulumi.Input[str] | pulumi.CustomResource

    def __post_init__(self) -> None:
        if not self.is_resource:
            self._set("target", checked("Existing", self.target, scalars.object_name))

    @property
    def is_resource(self) -> bool:
        return isinstance(self.target, pulumi.Resource)

    def name(self, argument: str, kind: Literal["Namespace", "Secret", "ConfigMap"]) -> pulumi.Input[str]:
        """The object's name. That of a resource carries the dependency on it."""
        if not isinstance(self.target, pulumi.Resource):
            return checked(argument, self.target, scalars.namespace_name) if kind == "Namespace" else self.target
        token = self.target.pulumi_resource_type
        if token not in (f"kubernetes:core/v1:{kind}", f"kubernetes:core/v1:{kind}Patch"):
            raise OptionError(argument, f"Existing(...) needs a {kind} or its name here, and got a {token}.")
        metadata: pulumi.Output[Any] = vars(self.target)["metadata"]
        return metadata.apply(lambda known: str(known["name"]))
