"""The children of a FluxOperator that Git manages."""

import pulumi

from flux_components.components.children.children import Children
from flux_components.components.children.install import InstallChildren, make_no_crds
from flux_components.components.children.operator_handover import make_seed, make_status
from flux_components.manifests import InstallPlan
from flux_components.model.objects import CRD, PRUNE
from flux_components.model.operator_handover import HandoverReceipt
from flux_components.options.controllers import OPERATOR
from flux_components.options.parts import Part
from flux_components.program import Program
from flux_components.render.install import base_name
from flux_components.render.release import Manifest
from flux_components.steps.guard import Guard
from flux_components.steps.operator_handover import OperatorSeed, SeededOperatorReady


def own_objects(plan: InstallPlan) -> list[Manifest]:
    """Those that Git may manage. The namespace and the pull Secret are always the program's."""
    return [item for item in plan.objects if item["kind"] != "Namespace"]


def agree_on_pruning(plan: InstallPlan, has_instance_in_git: pulumi.Output[bool]) -> None:
    """An instance in Git may lack our patch. The operator then writes the namespace's annotation too, its own way."""
    # A plugin is told of the instance only after the operator is made.
    may_have = Program.current().host is not None
    for annotations in (
        item["metadata"].get("annotations", {}) for item in plan.objects if item["kind"] == "Namespace"
    ):
        if annotations.get(PRUNE) == "disabled":
            spelled = has_instance_in_git.apply(lambda in_git: "Disabled" if in_git or may_have else "disabled")
            annotations[PRUNE] = plan.placeholders.hide(spelled)


def seed_operator(
    children: Children,
    plan: InstallPlan,
    handover: pulumi.Output[HandoverReceipt],
    namespace: pulumi.CustomResource | None,
) -> tuple[InstallChildren, OperatorSeed]:
    first = [*filter(None, [namespace])]
    pull_secret = children.object("pull-secret", plan.pull_secret, Part.SECRETS, first) if plan.pull_secret else None
    seeds = [
        (base_name(item, plan.namespace), Part.CRDS if item["kind"] == CRD else Part.CONTROLLERS, item)
        for item in own_objects(plan)
    ]
    seed = make_seed(children, handover, seeds, namespace, [*first, *filter(None, [pull_secret])])
    return InstallChildren(namespace, make_no_crds(children), pull_secret, deployments={}, objects={}), seed


def follow_operator(
    children: Children, plan: InstallPlan, guard: Guard, version: str
) -> tuple[SeededOperatorReady | None, pulumi.Output[str]]:
    """The wait for the operator, and the release that runs."""
    deployment = next(
        item for item in plan.objects if (item["kind"], item["metadata"]["name"]) == ("Deployment", OPERATOR)
    )
    digest, ready = children.digest([deployment]), None
    if children.parent.lifecycle.wait_for_ready:
        ready = children.step(
            SeededOperatorReady,
            "ready",
            [guard],
            namespace=children.claim.namespace,
            controllers=[OPERATOR],
            digest=digest,
            timeout=children.parent.timeout,
        )
    running = make_status(children, deployment, digest, [ready or guard])
    return ready, running.apply(lambda found: found.get("version", version))
