"""A package whose components try what a plugin could get wrong."""

import threading
from dataclasses import dataclass

import pulumi

from flux_components import Controllers, FluxError, FluxInstall
from flux_components.plugin import serve
from flux_components.steps.step import Step, StepResource

CROWD = 48
meeting = threading.Barrier(CROWD)


@dataclass(frozen=True)
class Nothing:
    pass


class MeetProvider(Step):
    record = Nothing

    def apply(self, record):
        meeting.wait(60)
        return record


class Meet(StepResource, module="test", name="Meet"):
    step = MeetProvider


class Crowd(pulumi.ComponentResource):
    """Its steps end only if all of them wait at once."""

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None = None):
        super().__init__("wrapper:index:Crowd", name, None, opts)
        for number in range(CROWD):
            Meet(f"{name}-{number}", {}, pulumi.ResourceOptions(parent=self))


class Failing(pulumi.ComponentResource):
    """An Output fails that nothing waits for."""

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None = None):
        def fail(_):
            raise FluxError("refused in an Output")

        super().__init__("wrapper:index:Failing", name, None, opts)
        pulumi.log.warn("Set node_selector.")
        self.urn.apply(fail)


class Patched(pulumi.ComponentResource):
    """An install that needs kustomize."""

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None = None, *, controllers: Controllers):
        super().__init__("wrapper:index:Patched", name, None, opts)
        FluxInstall(name, pulumi.ResourceOptions(parent=self), version="2.8.8", controllers=controllers)


serve([Crowd, Failing, Patched], name="wrapper", version="1.0.0")
