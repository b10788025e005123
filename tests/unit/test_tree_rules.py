"""What a wait does about each member of a tree, whom it names, and which refs count as overridden."""

import json

import pytest

from flux_components.fleet.trees import findings
from flux_components.model.choices import choices_of
from flux_components.model.objects import Ref
from flux_components.model.readiness import REQUEST
from flux_components.readiness.overrides import overrides
from flux_components.readiness.rulings import Earlier, FirstAttempts, Ruling, all_healthy, ready_again
from flux_components.readiness.tree import Standing, Tree, delivered_by, was_ready
from tests.e2e import story

HERE = "flux-system"
PASS, WARN, WAIT, URGE, LINGER, RECHECK, FAIL = Ruling


def live(item, ready="True", reason="", message="", *, generation=1, also=(), **status):
    conditions = [{"type": "Ready", "status": ready, "reason": reason, "message": message}, *also] if ready else []
    status |= {"conditions": [one | {"observedGeneration": 1} for one in conditions], "observedGeneration": 1}
    return item | {"metadata": item["metadata"] | {"uid": "uid", "generation": generation}, "status": status}


def source(*state, revision="new", spec=None, **more):
    item = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", HERE, spec=spec or {})
    return live(item, *state, artifact={"revision": revision}, **more)


def child(*state, name="child", tried="new", spec=None, **more):
    item = story.kustomization(name, "./", **spec or {})
    return live(item, *state, lastAttemptedRevision=tried, lastAppliedRevision=tried, **more)


def rejected(message):
    return child("False", "ReconciliationFailed", message)


def checking(**more):
    progress = {"type": "Reconciling", "status": "True", "message": "Running health checks for revision"}
    return child("Unknown", "Progressing", also=[progress], **more)


def held(name="child", by="base"):
    return child("False", "DependencyNotReady", name=name, tried=None, spec={"dependsOn": [{"name": by}]})


def listing(*items):
    ids = [f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}" for ref in map(Ref.of, items)]
    return {"entries": [{"id": one, "v": "v1"} for one in ids]}


def tree_of(*items, missing=()):
    objects = {Ref.of(item): item for item in (source(), *items)} | dict.fromkeys(map(Ref.of, missing))
    return Tree({ref: None for ref, item in objects.items() if item}, objects)


def set_by(item, manager, *paths):
    fields = {}
    for path in paths:
        inner = fields
        for key in path.split("/"):
            inner = inner.setdefault(key if key.startswith("k:") else f"f:{key}", {})
    entries = [*item["metadata"].get("managedFields", ()), {"manager": manager, "fieldsV1": fields}]
    return item | {"metadata": item["metadata"] | {"managedFields": entries}}


CHILD = Ref.of(child())
NO_PATH = child("False", "ArtifactFailed", "kustomization path not found: stat x", tried=None)
ASKED = NO_PATH | {"metadata": NO_PATH["metadata"] | {"annotations": {REQUEST: "unanswered"}}}
DENIED = child("False", "AccessDenied", tried=None)
HALF_WRITTEN = live(child(), lastAttemptedRevision="new")
NO_VARIABLES = "post build failed: substitute from 'Secret/v' error: secrets \"v\" not found"
NO_NAMESPACE_GIVEN = "ConfigMap/a namespace not specified: the server could not find the requested resource"
NO_DATA_KEY = "cannot get sops data key: AccessDeniedException: not authorized to perform kms:Decrypt"
SUSPENDED = {"suspend": True}
NEW = {
    "ready": (tree_of(child()), PASS, PASS),
    "untried": (tree_of(child(None, tried=None)), WAIT, WAIT),
    "ready with an older revision": (tree_of(child(tried="old")), WAIT, WAIT),
    "ready with an older spec": (tree_of(child(generation=2)), WAIT, WAIT),
    "ready while its changed source is yet to fetch": (tree_of(child(), source(generation=2)), WAIT, WAIT),
    "ready before its inventory is written": (tree_of(HALF_WRITTEN), WAIT, WAIT),
    "failed on an older revision": (tree_of(child("False", "BuildFailed", tried="old")), WAIT, WAIT),
    "asked to try again": (tree_of(ASKED), WAIT, WAIT),
    "a missing path": (tree_of(NO_PATH), FAIL, FAIL),
    "a build error": (tree_of(child("False", "BuildFailed", "accumulating resources: not found")), FAIL, FAIL),
    "a rejected object": (tree_of(rejected('admission webhook "x" denied the request')), FAIL, FAIL),
    "an object with no namespace": (tree_of(rejected(NO_NAMESPACE_GIVEN)), FAIL, FAIL),
    "a missing Secret": (tree_of(child("False", "BuildFailed", NO_VARIABLES)), RECHECK, URGE),
    "a missing CRD": (tree_of(rejected('no matches for kind "Thing" in version "a/v1"')), RECHECK, URGE),
    "a missing namespace": (tree_of(rejected('ConfigMap/a/b not found: namespaces "a" not found')), RECHECK, URGE),
    "a missing webhook": (tree_of(rejected('failed calling webhook "x": service "x" not found')), RECHECK, URGE),
    "a busy API server": (tree_of(rejected("ConfigMap/a/b dry-run failed: etcdserver: request timed out")), URGE, URGE),
    "a key that its cloud refuses": (tree_of(child("False", "BuildFailed", NO_DATA_KEY)), FAIL, FAIL),
    "a missing source": (tree_of(child(None), missing=[source()]), WARN, WAIT),
    "a source that cannot fetch": (tree_of(child(), source("False", "GitOperationFailed")), WARN, WAIT),
    "a source that never ran": (tree_of(child(None), source(None, revision=None, spec=SUSPENDED)), WARN, WARN),
    "a lost artifact": (tree_of(child("False", "ArtifactFailed", "artifact not found, retrying")), URGE, URGE),
    "checking health": (tree_of(checking()), PASS, WAIT),
    "checking an older revision's health": (tree_of(checking(tried="old")), LINGER, WAIT),
    "unhealthy": (tree_of(child("False", "HealthCheckFailed")), WARN, FAIL),
    "suspended": (tree_of(child(None, spec=SUSPENDED)), PASS, WARN),
    "held back": (tree_of(held(), checking(name="base")), PASS, WAIT),
    "held back by a suspended one": (tree_of(held(), child(None, name="base", spec=SUSPENDED)), PASS, WARN),
    "held back by an older revision": (tree_of(held(), child(name="base", tried="old")), PASS, WAIT),
    "no longer held back": (tree_of(held(), child(name="base")), URGE, URGE),
}


@pytest.mark.parametrize(("tree", "by_default", "with_health_checks"), NEW.values(), ids=NEW)
def test_a_kustomization_that_the_run_brought_in(tree, by_default, with_health_checks):
    assert (FirstAttempts()(tree, CHILD), all_healthy(tree, CHILD)) == (by_default, with_health_checks)


KNOWN = {
    "broken by a new revision": (child(tried="old"), NO_PATH, FAIL),
    "broken by a new spec": (child(generation=0), rejected("invalid"), FAIL),
    "broken by something else": (child(), rejected("invalid"), RECHECK),
    "failing before": (NO_PATH, NO_PATH, RECHECK),
    "failing before, and changed": (child("False", "BuildFailed", tried="old"), rejected("invalid"), RECHECK),
    "cut off before": (rejected("no such host"), rejected("no such host"), RECHECK),
    "never handled": (child(None, tried=None), child(None, tried=None), LINGER),
    "handled at last": (child(None, tried=None), child("Unknown", tried=None), WAIT),
    "refused its source before": (DENIED, DENIED, RECHECK),
    "held back before": (held(), NO_PATH, FAIL),
    "made anew": (NO_PATH | {"metadata": NO_PATH["metadata"] | {"uid": "other"}}, NO_PATH, FAIL),
    "on its routine": (child(), child("Unknown"), PASS),
    "suspended, so that it misses the change": (child(tried="old"), child(tried="old", spec=SUSPENDED), WARN),
}


@pytest.mark.parametrize(("before", "now", "ruling"), KNOWN.values(), ids=KNOWN)
def test_a_kustomization_that_was_there_before(before, now, ruling):
    assert FirstAttempts({CHILD: Earlier.of(before)})(tree_of(now), CHILD) is ruling


def test_what_failed_the_last_run_is_no_old_trouble():
    assert FirstAttempts({CHILD: Earlier.of(NO_PATH)}, ["uid"])(tree_of(NO_PATH), CHILD) is FAIL


def test_an_attempt_under_way_counts_as_its_last_verdict():
    assert was_ready(child("Unknown"))
    assert not was_ready(child("Unknown", history=[{"lastReconciledStatus": "HealthCheckFailed"}]))
    assert not was_ready(child("Unknown", generation=2))


@pytest.mark.parametrize(
    ("state", "also", "ruling"),
    [
        ("True", [], PASS),
        (None, [], WAIT),
        ("False", [], WAIT),
        ("False", [{"type": "Stalled", "status": "True"}], FAIL),
    ],
)
def test_a_helm_release_counts_only_with_health_checks(state, also, ruling):
    release = live(story.helm_release("database"), state, "InstallFailed", also=also)
    assert all_healthy(tree_of(release), Ref.of(release)) is ruling
    assert FirstAttempts()(tree_of(release), Ref.of(release)) is PASS


@pytest.mark.parametrize(
    ("kind", "reason", "message", "standing", "ruling"),
    [
        ("GitRepository", "GitOperationFailed", "status code: 503", Standing.HINDERED, URGE),
        ("GitRepository", "GitOperationFailed", "authentication required", Standing.REFUSED, FAIL),
        ("GitRepository", "GitOperationFailed", "couldn't find remote ref", Standing.BROKEN, FAIL),
        ("HelmChart", "NoSourceArtifact", "no artifact available for HelmRepository source", Standing.HINDERED, URGE),
    ],
)
def test_a_source_that_the_tree_delivers(kind, reason, message, standing, ruling):
    tree, ref = tree_of(item := source("False", reason, message) | {"kind": kind}), Ref.of(item)
    assert (tree.standing(ref), all_healthy(tree, ref)) == (standing, ruling)


def test_a_fleet_needs_only_what_was_ready_and_expects_no_more_supplies():
    tree = tree_of(rejected("no matches for kind"))
    assert (ready_again([CHILD], tree, CHILD), ready_again([], tree, CHILD)) == (FAIL, PASS)


def test_a_chain_runs_through_health_checks_dependencies_and_charts_and_ends_on_a_cycle():
    spec = {"chart": "./db", "sourceRef": {"kind": "GitRepository", "name": "apps"}}
    chart = story.manifest("source.toolkit.fluxcd.io/v1", "HelmChart", "chart", HERE, spec=spec)
    chart = live(chart, "False", "InvalidChart")
    release = live(story.helm_release("database"), "False", "SourceNotReady", helmChart=f"{HERE}/chart")
    base = checking(name="base", spec={"wait": True}, inventory=listing(source(), release))
    top = checking(name="top", spec={"wait": True}, inventory=listing(child(name="well"), child()))
    tree = tree_of(top, child(name="well"), held(), base, release, chart)
    assert [ref.name for ref in tree.chain(Ref.of(top))] == ["top", "child", "base", "database", "chart"]
    assert tree.cause(Ref.of(chart)).reason == "InvalidChart"
    assert [ref.name for ref in tree_of(held(), held("base", by="child")).chain(CHILD)] == ["child", "base"]


def test_another_clusters_inventory_is_not_followed():
    assert delivered_by(child(inventory=listing(source()))) == [Ref.of(source())]
    assert delivered_by(child(inventory=listing(source()), spec={"kubeConfig": {"secretRef": {}}})) == []


def following(ours=(), theirs=(), manager="flux"):
    item = source(spec={"url": "ssh://example.test/a", "ref": dict(ours) | dict(theirs)})
    item = set_by(item, "flux-components", "spec/url", *(f"spec/ref/{key}" for key in dict(ours)))
    return set_by(item, manager, *(f"spec/ref/{key}" for key in dict(theirs)))


NEXT, FROZEN = {"branch": "next"}, {"tag": "frozen"}
REFS = {
    "as asked": (NEXT, following(NEXT), []),
    "a tag beside our branch": (NEXT, following(NEXT, FROZEN), [("spec.ref.tag", ("flux",))]),
    "a branch beside our tag": (FROZEN, following(FROZEN, NEXT), []),
    "another branch": (NEXT, following(theirs={"branch": "main"}), [("spec.ref.branch", ("flux",))]),
    "our branch, set again by hand": (NEXT, following(theirs=NEXT), []),
    "no ref left": (FROZEN, following(), [("spec.ref.tag", ())]),
    "a transform's tag": (NEXT, following(FROZEN), []),
    "a patch that the operator applies": (NEXT, following(theirs=FROZEN, manager="flux-operator"), []),
}


@pytest.mark.parametrize(("ref", "now", "found"), REFS.values(), ids=REFS)
def test_the_ref_in_effect(ref, now, found):
    assert [(one.path, one.setters) for one in overrides(choices_of(following(ref)), now)] == found


def test_an_instances_sync_counts_only_if_the_program_gives_one():
    def instance(**spec):
        return story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE, spec=spec)

    edited = set_by(instance(sync={"path": "theirs"}), "tenant", "spec/sync/path")
    assert overrides(choices_of(instance()), edited) == []
    assert [one.setters for one in overrides(choices_of(instance(sync={"path": "ours"})), edited)] == [("tenant",)]


@pytest.mark.parametrize(
    ("image", "is_overridden"),
    [("ghcr.io/a:v1", False), ("mirror:5000/a:v1@sha256:0", False), ("a@sha256:0", False), ("ghcr.io/a:v2", True)],
)
def test_the_release_in_effect(image, is_overridden):
    def running(*images):
        item = story.deployment("source-controller", HERE)
        named = zip(("main", "injected"), images, strict=False)
        item["spec"]["template"]["spec"]["containers"] = [{"name": name, "image": one} for name, one in named]
        key = json.dumps({"name": "main"}, separators=",:")
        return set_by(item, "kubectl-set", f"spec/template/spec/containers/k:{key}/image")

    found = overrides(choices_of(running("ghcr.io/a:v1")), running(image, "proxy:v9"))
    assert [one.setters for one in found] == [("kubectl-set",)] * is_overridden


@pytest.mark.parametrize(
    ("items", "found"),
    [
        ([child()], []),
        ([NO_PATH], [("child", "broken", True)]),
        ([child("False", "ArtifactFailed", "Source artifact not found")], []),
        ([child("Unknown", history=[{"lastReconciledStatus": "PruneFailed"}])], [("child", "broken", True)]),
        ([child("Unknown", history=[{"lastReconciledStatus": "ReconciliationSucceeded"}])], []),
        ([], [("child", "broken", True)]),
        ([child(), child("False", "BuildFailed", name="tenant")], [("tenant", "broken", False)]),
        ([set_by(child(spec=SUSPENDED), "flux", "spec/suspend")], [("child", "suspended", True)]),
        ([set_by(child(spec=SUSPENDED), "flux-components", "spec/suspend")], [("child", "suspended", False)]),
        ([child(), following(NEXT, FROZEN)], [("apps", "pinned", True)]),
        ([child(), following(NEXT, FROZEN, "kustomize-controller")], []),
    ],
)
def test_what_a_fleet_finds_in_a_cluster(items, found):
    assert [(one.ref.name, one.kind, one.is_trouble) for one in findings(tree_of(*items), [CHILD])] == found
