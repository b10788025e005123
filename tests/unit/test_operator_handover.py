"""Who sets the operator's objects and the FluxInstance, as tables and under the mocks."""

import copy
import json
from dataclasses import replace

import pulumi
import pytest
import yaml

from flux_components import BasicAuth, FluxInstance, FluxOperator, GitSource, testing
from flux_components.errors import OptionError, OwnershipError
from flux_components.flux_operator import handover_rules
from flux_components.flux_operator.additions import additions_among
from flux_components.flux_operator.handover_rules import Snapshot
from flux_components.flux_operator.instance_removal import tenant_of
from flux_components.flux_operator.seeding import plan_seeding
from flux_components.model.connection import Connection
from flux_components.model.marks import Owner, marks
from flux_components.model.objects import PRUNE, Ref
from flux_components.model.operator_handover import SKIPPED, OperatorSeedRecord, Seed, Settings, with_restored_marks
from flux_components.model.stored import UNKNOWN

HERE, OWNER = "flux-system", "org/urn:pulumi:test::story::flux-components:index:FluxInstance::flux"
SOURCE = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))
ROOT = Ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", HERE, HERE)
CRD_API, RBAC = "apiextensions.k8s.io/v1", "rbac.authorization.k8s.io/v1"
SEEDED = {"flux-components/managed-by": "git"}
PATCH = {"patch": json.dumps([{"op": "add", "path": "/spec/replicas", "value": 2}]), "target": {"kind": "Deployment"}}
SAME_PATCH = PATCH | {"patch": "- op: add\n  path: /spec/replicas\n  value: 2\n"}


def named(api_version, kind, name, namespace=HERE, labels=None, annotations=None, **body):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata | {"namespace": namespace}, **body}


def instance(version="2.8.3", **spec):
    spec = {"distribution": {"version": version, "registry": "ghcr.io/fluxcd"}, **spec}
    return named("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=spec)


def root(**spec):
    return named(ROOT.api_version, ROOT.kind, HERE, spec={"path": "./prod", **spec})


def operator(version="0.58.1", **container):
    container = {"name": "manager", "image": f"mirror.test:5000/flux-operator:v{version}", **container}
    return named("apps/v1", "Deployment", "flux-operator", spec={"template": {"spec": {"containers": [container]}}})


def fields(value):
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        return {f'k:{{"name":"{item["name"]}"}}': fields(item) for item in value}
    return {f"f:{key}": fields(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


def live(item, *, by=ROOT, annotations=None, defaults=None, running=None):
    """As that Kustomization has applied it, or as it was seeded."""
    item = copy.deepcopy(item)
    held = fields({"spec": item.get("spec", {})})
    if by:
        item["metadata"]["labels"] |= {f"{by.group}/name": by.name, f"{by.group}/namespace": by.namespace}
    item["metadata"]["annotations"] |= annotations or {}
    item["metadata"]["managedFields"] = [{"manager": "kustomize-controller", "fieldsV1": held}]
    item["spec"] = item.get("spec", {}) | (defaults or {})
    return item | ({"status": {"lastAppliedRevision": f"v{running}@sha256:0"}} if running else {})


def cluster(*items, listed=None):
    refs = [*map(Ref.of, items if listed is None else listed)]
    entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in refs]
    deliverer = root() | {"status": {"inventory": {"entries": entries}}}
    return Snapshot(live={Ref.of(item): item for item in items}, deliverers={ROOT: deliverer})


def settings(*items):
    first = items[0]
    version = first["spec"].get("distribution", {}).get("version") or handover_rules.running_version(first)
    return Settings(version=version, manifests=items)


def refusal(rule, *arguments):
    try:
        rule(*arguments)
    except OwnershipError as error:
        return str(error)
    return None


def says(message, phrase):
    return message is None if phrase is None else phrase in (message or "")


def patched(*patches):
    return instance(kustomize={"patches": list(patches)})


def with_sync(path):
    whole = {"patch": json.dumps([{"op": "replace", "path": "/spec", "value": {"path": path}}])}
    return instance(sync={"path": path}, kustomize={"patches": [whole | {"target": {"kind": "Kustomization"}}]})


OF_THE_ROOT = PATCH | {"target": {"kind": "Kustomization"}}
LIMITS = {"resources": {"limits": {"cpu": "2"}}}
EDITS = {
    "none, though Git has moved on": ([instance()], [instance()], [live(instance("2.9.4", wait=False))], None),
    "of what Git does not hold": ([instance()], [instance("2.9.4", wait=False)], [live(instance(), by=None)], None),
    "another release": ([instance()], [instance("2.9.4")], [live(instance("2.8.8"))], 'keep "2.8.3" or pass "2.8.8"'),
    "to Git's release": ([instance()], [instance("2.8.8")], [live(instance("2.8.8", wait=False))], None),
    "to what Git's range runs": ([instance()], [instance("2.8.8")], [live(instance("2.x"), running="2.8.8")], None),
    "a new field": ([instance()], [instance(wait=False)], [live(instance())], "spec.wait"),
    "a field that Git has": ([instance()], [instance(wait=False)], [live(instance(wait=False))], None),
    "dropping what Git has": ([instance(wait=True)], [instance()], [live(instance(wait=True))], "spec.wait"),
    "dropping a default": ([instance(wait=True)], [instance()], [live(instance(), defaults={"wait": True})], None),
    "a new patch": ([patched()], [patched(PATCH)], [live(patched())], "spec.kustomize.patches"),
    "a patch of the root": ([patched()], [patched(OF_THE_ROOT)], [live(patched())], "spec.kustomize.patches"),
    "a patch that Git spells in YAML": ([patched()], [patched(PATCH)], [live(patched(OF_THE_ROOT, SAME_PATCH))], None),
    "dropping a patch that Git has": ([patched(PATCH)], [patched()], [live(patched(SAME_PATCH))], "patches"),
    "an unknown patch": ([patched(PATCH)], [patched(PATCH | {"patch": UNKNOWN})], [live(patched(PATCH))], None),
    "another path": (
        [with_sync("./prod"), root()],
        [with_sync("./next"), root(path="./next")],
        [live(with_sync("./prod")), root()],
        "Kustomization flux-system/flux-system: spec.path",
    ),
    "the path that Git has set in its own way": (
        [with_sync("./prod"), root()],
        [with_sync("./next"), root(path="./next")],
        [live(instance(sync={"path": "next"})), root(path="./next")],
        None,
    ),
    "dropping the sync": ([with_sync("./prod"), root()], [instance()], [live(instance()), live(root())], "spec.path"),
    "the operator's release": ([operator()], [operator("0.60.0")], [live(operator("0.59.0"))], 'pass "0.59.0"'),
    "to the operator's in Git": ([operator()], [operator("0.59.0")], [live(operator("0.59.0", **LIMITS))], None),
    "the operator's pod": ([operator()], [operator(**LIMITS)], [live(operator())], "containers[manager].resources"),
}


@pytest.mark.parametrize(("old", "new", "found", "phrase"), EDITS.values(), ids=EDITS)
def test_an_edit_may_only_follow_git(old, new, found, phrase):
    assert says(refusal(handover_rules.refuse_edits, settings(*old), settings(*new), cluster(*found)), phrase)


TENANTS = instance() | {"spec": {"sync": {"path": "./theirs"}}}
RIVALS = {
    "applied from Git": (cluster(live(instance())), 'pass managed_by="git"'),
    "it would be pruned": (cluster(live(instance())), f"{PRUNE}: disabled"),
    "ours alone": (cluster(live(instance(), by=None)), None),
    "taken out of Git": (cluster(live(instance()), listed=[]), None),
    "its Kustomization is gone": (replace(cluster(live(instance())), deliverers={}), None),
    "Flux is told to skip it": (cluster(live(instance(), annotations={SKIPPED: "disabled"})), None),
    "Git sets only what the program leaves open": (cluster(live(TENANTS)), None),
}


@pytest.mark.parametrize(("found", "phrase"), RIVALS.values(), ids=RIVALS)
def test_the_default_mode_stops_for_a_copy_in_git(found, phrase):
    ours = instance()
    ours["metadata"] = {"name": "flux", "namespace": HERE}
    assert says(refusal(handover_rules.refuse_rival, {Ref.of(ours): ours}, found), phrase)


@pytest.mark.parametrize(
    ("coming", "phrase"),
    [
        (live(instance("2.9.4")), "take it out of the source first"),
        (live(TENANTS), None),
        (live(instance(), annotations={"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}), None),
    ],
)
def test_the_default_mode_stops_for_a_copy_that_the_run_would_bring(coming, phrase):
    assert says(refusal(handover_rules.refuse_coming_rival, {Ref.of(instance()): instance()}, coming), phrase)


@pytest.mark.parametrize(
    ("in_git", "seeded"),
    [
        (instance("2.9.x", components=["a", "b"], wait=True), instance("2.9.x", components=["a", "b"], wait=False)),
        (instance("2.9.x"), instance("2.9.x", wait=False)),
        (TENANTS, instance(components=["a"], wait=False)),
    ],
)
def test_a_new_cluster_starts_with_the_release_and_the_controllers_in_git(in_git, seeded):
    assert handover_rules.with_release_of(in_git, instance(components=["a"], wait=False)) == seeded


def test_taking_back_keeps_the_release_and_tells_what_else_changes():
    found = cluster(live(instance("2.8.8", wait=True), annotations=SEEDED), listed=[])
    assert 'Pass version="2.8.8" first' in refusal(handover_rules.plan_taking_back, settings(instance()), found)
    refs, notice = handover_rules.plan_taking_back(settings(instance("2.8.8", wait=False)), found)
    assert refs == (Ref.of(instance()),)
    assert "FluxInstance flux-system/flux: spec.wait" in notice
    never_in_git = cluster(live(instance("2.7.5"), by=None, annotations=SEEDED))
    assert handover_rules.plan_taking_back(settings(instance()), never_in_git) == (refs, None)
    assert handover_rules.plan_taking_back(settings(instance()), cluster(live(instance("2.7.5")))) == ((), None)


def test_only_what_exists_is_handed_over():
    ours = settings(with_sync("./prod"), root())
    handover_rules.refuse_handing_over_part(ours, cluster(live(instance(), by=None)))
    assert "FluxInstance flux-system/flux does not exist" in refusal(
        handover_rules.refuse_handing_over_part, ours, cluster()
    )


def test_marks_that_were_copied_into_git_are_refused():
    item = live(instance(), annotations=marks(Ref.of(instance()), OWNER, "id", retained=False))
    handover_rules.refuse_marks_in_git(cluster(item))
    item["metadata"]["managedFields"][0]["fieldsV1"] |= fields({"metadata": item["metadata"]})
    assert "copied from the cluster" in refusal(handover_rules.refuse_marks_in_git, cluster(item))


def test_the_sync_of_an_instance_that_git_manages_is_no_tenants():
    assert tenant_of(live(with_sync("./prod"))) == "kustomize-controller"
    assert tenant_of(live(with_sync("./prod"), annotations=SEEDED)) is None
    assert tenant_of(live(with_sync("./prod"), by=None, annotations=SEEDED)) is None


SERVICE = named("v1", "Service", "flux-operator", labels={"app.kubernetes.io/name": "flux-operator"})
SEEDINGS = {
    "an empty cluster": (operator(), cluster(), ["Deployment", "Service"]),
    "no edit": (operator(), cluster(live(operator("0.1.0"), by=None), live(SERVICE, by=None)), []),
    "an edit": (operator("0.59.0"), cluster(live(operator(), by=None), live(SERVICE, by=None)), ["Deployment"]),
    "an edit of what Git holds": (operator("0.59.0"), cluster(live(operator()), live(SERVICE)), []),
    "Git has dropped an object": (operator(), cluster(live(operator())), []),
    "nothing would bring it back": (operator(), cluster(live(operator()), listed=[]), ["Service"]),
}


@pytest.mark.parametrize(("deployment", "found", "kinds"), SEEDINGS.values(), ids=SEEDINGS)
def test_only_what_git_has_not_set_is_seeded(deployment, found, kinds):
    def record(*items):
        seeds = tuple(Seed(manifest=item) for item in items)
        return OperatorSeedRecord(connection=Connection(), cluster="uid", owner=OWNER, claim_id="id", seeds=seeds)

    planned = plan_seeding(record(operator(), SERVICE).objects, record(deployment, SERVICE), found)
    assert [ref.kind for ref in planned.to_apply or ()] == kinds


def test_only_what_a_release_has_counts_as_added_to_the_operator():
    added = [live(named(CRD_API, "CustomResourceDefinition", "more.fluxcd.controlplane.io", "")), live(SERVICE)]
    others = [
        live(named(CRD_API, "CustomResourceDefinition", "widgets.example.test", "")),
        live(named(RBAC, "ClusterRoleBinding", "flux-web-admins", "")),
        live(
            named(CRD_API, "CustomResourceDefinition", "kept.fluxcd.controlplane.io", ""),
            annotations={PRUNE: "disabled"},
        ),
    ]
    unlisted = live(named(CRD_API, "CustomResourceDefinition", "copy.fluxcd.controlplane.io", ""))
    assert additions_among(cluster(*added, *others, unlisted, listed=added + others)) == [*map(Ref.of, added)]


@pytest.mark.parametrize(
    ("item", "more", "is_ours"),
    [
        (live(SERVICE), SEEDED, True),
        (live(SERVICE), {}, False),
        (live(SERVICE, by=None), SEEDED, False),
        (live(SERVICE, by=replace(ROOT, name="other")), SEEDED, False),
        (live(named("v1", "Secret", "pull")), SEEDED, False),
    ],
)
def test_what_flux_has_made_anew_beside_the_operator_is_ours(item, more, is_ours):
    ours = live(operator(), annotations=marks(Ref.of(operator()), OWNER, "id", retained=False) | more)
    restored = with_restored_marks(cluster(ours, item).live)[Ref.of(item)]
    assert Owner(owners=(OWNER,), claim_id="id").owns(restored) == is_ours


def program(managed_by, **arguments):
    made = FluxOperator("operator", version="0.58.1", managed_by=managed_by)
    flux = FluxInstance("flux", operator=made, version="2.8.x", source=SOURCE, managed_by=managed_by, **arguments)
    for name, value in {"operator": made.version, "flux": flux.version, "manifest": flux.manifest}.items():
        pulumi.export(name, value)
    pulumi.export("revision", flux.revision)


def test_the_mocks_show_the_same_objects_and_outputs_in_both_modes():
    ours, gits = (testing.run(lambda mode=mode: program(mode)) for mode in ("pulumi", "git"))
    assert [(item.kind, item.name) for item in gits.objects] == [(item.kind, item.name) for item in ours.objects]
    assert gits.outputs == ours.outputs
    assert {one.type.rpartition(":")[2] for one in gits.resources if one.type.startswith("kubernetes:")} == {
        "Namespace",
        "Secret",
    }
    assert yaml.safe_load(gits.outputs["manifest"])["metadata"] == {"name": "flux", "namespace": HERE}


def test_bad_arguments():
    with pytest.raises(OptionError, match="managed_by"):
        testing.run(lambda: program("flux"))

    def keeps_only_the_sync():
        made = FluxOperator("operator", version="0.58.1", managed_by="git", retain=["namespace"])
        FluxInstance("flux", operator=made, version="2.x", source=SOURCE, retain=["sync"])

    with pytest.raises(OptionError, match="would bring back what destroy removes"):
        testing.run(keeps_only_the_sync)
