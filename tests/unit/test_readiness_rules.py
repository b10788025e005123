"""Ready, waiting or failed, and whether the reason may be told, with no cluster."""

import pytest

from flux_components import ClusterError
from flux_components.model.marks import marks
from flux_components.model.objects import Ref
from flux_components.model.readiness import RECONCILE, REQUEST
from flux_components.model.secrecy import SECRET_FIELDS, Secrecy
from flux_components.readiness import instance_readiness, reconciliation, rollout
from flux_components.readiness.replacements import Replacements
from flux_components.readiness.verdicts import Cause, History, State, Verdict
from flux_components.run.run import Run
from flux_components.steps.ready import ControllersReadyProvider, InstanceReadyProvider, SyncReadyProvider
from tests.e2e import story

HERE = "flux-system"
OF_ROOT = {"kustomize.toolkit.fluxcd.io/name": "root", "kustomize.toolkit.fluxcd.io/namespace": HERE}
OF_INSTANCE = {"fluxcd.controlplane.io/name": "flux", "fluxcd.controlplane.io/namespace": HERE}
SOURCE = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", HERE, spec={})
INSTANCE = story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE, spec={})
CONTROLLER = story.deployment("helm-controller", HERE)
VARIABLES = Ref("v1", "Secret", HERE, "variables")


def having(item, **metadata):
    return item | {"metadata": item["metadata"] | metadata}


def reporting(item, ready, reason="Test", message="words", *, generation=2, handled="ours", also=(), **status):
    conditions = [{"type": "Ready", "status": ready, "reason": reason, "message": message}, *also]
    status |= {"conditions": [one | {"observedGeneration": generation} for one in conditions]}
    asked = having(item, generation=2, annotations={REQUEST: "ours"})
    return asked | {"status": status | {"lastHandledReconcileAt": handled}}


STALLED = [{"type": "Stalled", "status": "True"}]


@pytest.mark.parametrize(
    ("live", "state"),
    [
        (reporting(SOURCE, "True"), State.READY),
        (reporting(SOURCE, "True", handled="earlier"), State.UNANSWERED),
        (reporting(SOURCE, "True", generation=1), State.UNANSWERED),
        (reporting(SOURCE, "Unknown"), State.UNANSWERED),
        (reporting(SOURCE, "False"), State.FAILING),
        (reporting(SOURCE, "False", also=STALLED), State.FAILED),
        (reporting(SOURCE, "False", "HealthCheckFailed"), State.FAILED),
        (reporting(SOURCE, "False", "DependencyNotReady"), State.WAITING),
        (reporting(SOURCE, "False", message="failed calling webhook x"), State.WAITING),
    ],
)
def test_a_source_or_kustomization(live, state):
    assert reconciliation.judge(live).state is state


def test_an_earlier_failure_is_never_the_cause_and_a_lost_request_is_made_again():
    """It may quote a secret that the object no longer has."""
    for stale in (reporting(SOURCE, "False", handled="earlier"), reporting(SOURCE, "False", generation=1)):
        assert reconciliation.judge(stale) == Verdict(State.UNANSWERED)
    assert reconciliation.judge(having(reporting(SOURCE, "True"), annotations={})).ask_again_after == 0


def test_what_is_suspended_is_not_waited_for():
    with pytest.raises(ClusterError, match="flux resume"):
        reconciliation.judge(SOURCE | {"spec": {"suspend": True}})
    with pytest.raises(ClusterError, match="Remove its annotation"):
        instance_readiness.judge(having(INSTANCE, annotations={RECONCILE: "Disabled"}), [], None, until_applied=True)


@pytest.mark.parametrize(
    ("states", "seconds"),
    [
        ([State.FAILING, State.UNANSWERED, State.FAILING], 2),
        ([State.FAILING, State.UNANSWERED, State.UNANSWERED], 0),
        ([State.FAILING, State.WAITING, State.FAILING], 0),
    ],
)
def test_a_failure_lasts_through_retries_but_not_through_a_passing_trouble(states, seconds):
    history = History()
    for now, state in enumerate(states):
        history = history.after(Verdict(state), now)
    assert history.seconds_failing == seconds


BUILT = {"lastAttemptedRevision": "new"}
APPLIED = BUILT | {
    "inventory": {"entries": [{"id": f"{HERE}_tenant_kustomize.toolkit.fluxcd.io_Kustomization", "v": "v1"}]}
}


@pytest.mark.parametrize(
    ("live", "since_failure", "until_applied", "state", "asks_again"),
    [
        (reporting(INSTANCE, "True", lastAppliedRevision="new", **BUILT), None, False, State.READY, False),
        (reporting(INSTANCE, "True", lastAppliedRevision="old", **BUILT), None, False, State.UNANSWERED, False),
        (reporting(INSTANCE, "True", generation=1), None, False, State.WAITING, True),
        (reporting(INSTANCE, "False"), None, True, State.FAILING, False),
        (reporting(INSTANCE, "False", also=STALLED), None, True, State.FAILED, False),
        (reporting(INSTANCE, "Unknown"), None, True, State.UNANSWERED, False),
        (reporting(INSTANCE, "Unknown", **BUILT), None, True, State.WAITING, True),
        (reporting(INSTANCE, "False", "HealthCheckCanceled", **APPLIED), None, True, State.READY, False),
        (reporting(INSTANCE, "Unknown", **APPLIED), 1, True, State.UNANSWERED, True),
        (reporting(INSTANCE, "Unknown", **APPLIED), 13, True, State.READY, False),
        (reporting(INSTANCE, "Unknown", **APPLIED), None, False, State.UNANSWERED, False),
    ],
)
def test_an_instance(live, since_failure, until_applied, state, asks_again):
    verdict = instance_readiness.judge(live, ["ours"], since_failure, until_applied=until_applied)
    assert (verdict.state, verdict.ask_again_after is not None) == (state, asks_again)


def revision(number):
    return {"annotations": {"deployment.kubernetes.io/revision": number}, "labels": {"pod-template-hash": number}}


def deployment(name="helm-controller", replicas=1, available=0):
    item = having(story.deployment(name, HERE), generation=2, **revision("2"))
    status = {
        "observedGeneration": 2,
        "replicas": replicas,
        "updatedReplicas": replicas,
        "availableReplicas": available,
    }
    return item | {"spec": item["spec"] | {"replicas": replicas}, "status": status}


def replica_set(number, *conditions):
    return having(
        story.manifest("apps/v1", "ReplicaSet", number, HERE, status={"conditions": conditions}), **revision(number)
    )


def pod(number="2", *, waiting=None, unschedulable=None, **metadata):
    status = {"containerStatuses": [{"state": {"waiting": {"reason": waiting}}}]}
    if unschedulable:
        status["conditions"] = [{"type": "PodScheduled", "reason": "Unschedulable", "message": unschedulable}]
    return having(
        story.manifest("v1", "Pod", "pod", HERE, spec={}, status=status), uid="pod", **revision(number), **metadata
    )


FORBIDDEN = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "quota"}
TAINTED, BUSY = pod(unschedulable="untolerated taint"), pod(unschedulable="no free ports")


@pytest.mark.parametrize(
    ("seen", "state"),
    [
        ({"deployment": deployment(available=1)}, State.READY),
        ({"deployment": deployment(replicas=2, available=1)}, State.WAITING),
        ({"deployment": deployment("source-controller", replicas=2, available=1)}, State.READY),
        ({"replica_sets": [replica_set("2", FORBIDDEN)]}, State.FAILING),
        ({"replica_sets": [replica_set("1", FORBIDDEN), replica_set("2")]}, State.WAITING),
        ({"pods": [pod(waiting="ContainerCreating")]}, State.WAITING),
        ({"pods": [pod(waiting="ErrImagePull")]}, State.FAILING),
        ({"pods": [pod("1", waiting="ErrImagePull")]}, State.WAITING),
        ({"pods": [pod(unschedulable="no nodes available")]}, State.WAITING),
        ({"pods": [TAINTED]}, State.FAILING),
        (
            {"pods": [TAINTED], "nodes": [{"spec": {"taints": [{"key": "node.kubernetes.io/not-ready"}]}}]},
            State.WAITING,
        ),
        ({"pods": [TAINTED], "events": [{"reason": "Nominated", "involvedObject": {"uid": "pod"}}]}, State.WAITING),
        ({"pods": [BUSY]}, State.FAILING),
        ({"pods": [BUSY, pod("1", deletionTimestamp="now")]}, State.WAITING),
    ],
)
def test_a_controller(seen, state):
    usual = {"deployment": deployment(), "replica_sets": [replica_set("1"), replica_set("2")]}
    assert rollout.judge(rollout.Rollout(**usual | seen)).state is state


def sync(name="apps", variables=None, **spec):
    sources = {"postBuild": {"substituteFrom": [{"kind": variables, "name": VARIABLES.name}]}} if variables else {}
    return story.kustomization(name, ".", **sources, **spec)


def ours(item, secret=None, **labels):
    notes = marks(Ref.of(item), "us", "id", retained=False) | ({SECRET_FIELDS: secret} if secret else {})
    return having(item, annotations=notes, labels=labels)


def among(*items):
    return {Ref.of(item): item for item in items}


FILLED = {VARIABLES: {"metadata": {}, "data": {"a": "Yg=="}}}
SECRET_ROOT = among(sync("root", "Secret")) | FILLED
SECRECY = {
    "plain": (ours(sync()), None, {}, False),
    "variables from a ConfigMap": (ours(sync(variables="ConfigMap")), None, {}, False),
    "variables from a Secret": (ours(sync(variables="Secret")), None, FILLED, True),
    "an optional Secret that is absent": (ours(sync(variables="Secret")), None, {VARIABLES: None}, False),
    "an empty Secret": (ours(sync(variables="Secret")), None, {VARIABLES: {"metadata": {}}}, False),
    "a Secret that cannot be read": (ours(sync(variables="Secret")), None, {}, True),
    "SOPS": (ours(sync(decryption={"provider": "sops"})), None, {}, True),
    "a secret path": (ours(sync(), "path"), None, {}, True),
    "its source's secret branch": (ours(sync()), ours(SOURCE, "ref"), {}, True),
    "its source's secret URL": (ours(sync()), ours(SOURCE, "url"), {}, False),
    "an expression about a dependency": (ours(sync(dependsOn=[{"name": "a", "readyExpr": "x"}])), None, {}, True),
    "a plain dependency": (ours(sync(dependsOn=[{"name": "a"}])), None, {}, False),
    "an expression about health": (ours(sync(healthCheckExprs=[{"current": "x"}])), None, {}, True),
    "a source with a secret URL": (ours(SOURCE, "url"), None, {}, True),
    "a source that uses no secret variable of its root": (ours(SOURCE, **OF_ROOT), None, SECRET_ROOT, False),
    "a source that such a root made anew": (having(SOURCE, labels=OF_ROOT), None, SECRET_ROOT, True),
    "a source that a plain root made anew": (having(SOURCE, labels=OF_ROOT), None, among(sync("root")), False),
    "a source whose root cannot be read": (having(SOURCE, labels=OF_ROOT), None, {}, True),
    "a controller with a secret": (ours(CONTROLLER, "template"), None, {}, True),
    "a controller of a plain instance": (having(CONTROLLER, labels=OF_INSTANCE), None, among(ours(INSTANCE)), False),
    "one of an instance with a secret": (ours(CONTROLLER, **OF_INSTANCE), None, among(ours(INSTANCE, "sync")), True),
}


@pytest.mark.parametrize(("live", "source", "related", "is_withheld"), SECRECY.values(), ids=SECRECY)
def test_a_message_is_withheld_where_a_secret_feeds_the_object(live, source, related, is_withheld):
    assert reconciliation.may_quote_secret(live, source, Secrecy(related)) is is_withheld


def test_the_operator_may_pass_on_the_message_of_any_sync_that_it_has_applied():
    live = reporting(INSTANCE, "False", **APPLIED) | {"spec": {"sync": {"kind": "GitRepository"}}}

    def quoted(reason):
        cause = Cause(reason, "words", Ref.of(live), "")
        return {ref.name for ref in instance_readiness.quoted_syncs(live, cause, [Ref.of(SOURCE), Ref.of(sync())])}

    assert quoted("HealthCheckFailed") == {"apps", "tenant", HERE}
    assert quoted("BuildFailed") == set()


def test_a_withheld_cause_keeps_its_reason_and_our_advice():
    cause = rollout.judge(rollout.Rollout(deployment(), [replica_set("2")], [TAINTED])).cause
    assert "untolerated taint" in cause.told(withhold=False)
    told = cause.told(withhold=True)
    assert "untolerated" not in told
    assert all(part in told for part in ("unschedulable", "tolerations", f"kubectl get pod pod -n {HERE}"))


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        (ControllersReadyProvider, {"namespace": HERE, "controllers": []}),
        (SyncReadyProvider, {"source": Ref.of(SOURCE).stored, "kustomization": Ref.of(sync()).stored}),
        (InstanceReadyProvider, {"instance": Ref.of(INSTANCE).stored, "sync": []}),
    ],
)
def test_a_step_waits_again_when_an_object_in_its_cluster_is_replaced(provider, given):
    run, stored = Run(), given | {"cluster": "here", "timeout": 5, "digest": "same"}
    step = provider(run)
    run.memory(Replacements).add("elsewhere")
    assert not step.diff("id", stored, step.checked(stored, stored)).changes
    run.memory(Replacements).add("here")
    assert step.diff("id", stored, step.checked(stored, stored)).changes
