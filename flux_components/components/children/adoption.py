"""The child that `adopt=True` adds."""

import json

import pulumi

from flux_components.components.children.children import Children
from flux_components.model.objects import CRD
from flux_components.model.stored import inputs
from flux_components.options.parts import Part
from flux_components.render.release import Manifest
from flux_components.steps.adopt import Adopt


def adopt_if_asked(children: Children, *, compares: bool = True) -> Children:
    """Call it after publishing, so that a failed push leaves the old install be.

    `compares` says that the objects become what the program has.
    """
    if not children.parent.lifecycle.adopt:
        return children
    claim = children.claim
    compared = [
        _without_secret_values(item)
        for part, item in children.contents.objects
        if item["kind"] != CRD and (compares or part is Part.SECRETS)
    ]
    manifests = [children.as_applied(item).apply(json.dumps) for item in compared]
    checks = inputs(
        manifests=manifests,
        are_secret=pulumi.Output.from_input([manifest.is_secret() for manifest in manifests]),
        namespace=claim.namespace,
        objects=claim.objects,
        borrowed=claim.borrowed,
        scope=claim.output("scope"),
    )
    step, children = children.gate(Adopt, "adopt", checks=checks)
    step.report.apply(children.parent.warn)
    return children


def _without_secret_values(manifest: Manifest) -> Manifest:
    return manifest | {"data": dict.fromkeys(manifest["data"], "")} if manifest["kind"] == "Secret" else manifest
