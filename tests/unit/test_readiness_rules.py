"""Ready, waiting or failed, and whether the reason may be told, with no cluster."""

import pytest

from flux_components import ClusterError
from flux_components.model.marks import marks
from flux_components.model.objects import Ref
from flux_components.model.readiness import RECONCILE, REQUEST
from flux_components.model.secrecy import SECRET_FIELDS, Secrecy
from flux_components.readiness import instance_readiness, reconciliation, rollout, troubles
from flux_components.readiness.patience import credential_of
from flux_components.readiness.replacements import Replacements
from flux_components.readiness.telling import Progress
from flux_components.readiness.verdicts import Cause, History, Outlook, State, Verdict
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


PASSING, REFUSED, LASTING = Outlook
CHECKING = [{"type": "Reconciling", "message": "Running health checks"}]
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
        (reporting(SOURCE, "Unknown", also=CHECKING), State.WAITING),
    ],
)
def test_a_source_or_kustomization(live, state):
    assert reconciliation.judge(live).state is state


GIT = ("GitRepository", "GitOperationFailed", "failed to checkout and determine revision: unable to clone 'u': ")
OCI = ("OCIRepository", "OCIArtifactPullFailed", "failed to determine artifact digest: GET https://r/v2/: ")
BUCKET = ("Bucket", "BucketOperationFailed", "failed to confirm existence of 'b' bucket: ")
LOGIN = ("OCIRepository", "AuthenticationFailed", "failed to get credential from aws: ")
VERIFY = ("OCIRepository", "VerificationError", "failed to verify the signature using provider 'cosign': ")
BUILD = ("Kustomization", "BuildFailed", "")
APPLY = ("Kustomization", "ReconciliationFailed", "Deployment/shop/web dry-run failed: ")
ARTIFACT = ("Kustomization", "ArtifactFailed", "")


@pytest.mark.parametrize(
    ("context", "words", "outlook"),
    [
        (GIT, "dial tcp: lookup git.example.test on 10.96.0.10:53: no such host", PASSING),
        (GIT, "ssh: handshake failed: read tcp 10.0.0.1:4->10.0.0.2:22: connection reset by peer", PASSING),
        (GIT, 'unexpected client error: unexpected requesting "u" status code: 503', PASSING),
        (GIT, "authorization failed: API rate limit exceeded", PASSING),
        (GIT, "words of a host that we have never met", PASSING),
        (GIT, "ssh: handshake failed: ssh: unable to authenticate, attempted methods [none publickey]", REFUSED),
        (GIT, "authentication required: Invalid username or token", REFUSED),
        (GIT, "repository not found", REFUSED),
        (GIT, "ssh: handshake failed: knownhosts: key mismatch", LASTING),
        (GIT, "tls: failed to verify certificate: x509: certificate signed by unknown authority", LASTING),
        (GIT, 'couldn\'t find remote ref "refs/heads/fix-503-forbidden"', LASTING),
        (GIT, "no match found for semver: 9.x", LASTING),
        (OCI, "unexpected status code 502 Bad Gateway", PASSING),
        (OCI, "TOOMANYREQUESTS: retry later", PASSING),
        (OCI, "DENIED: requested access to the resource is denied", REFUSED),
        (OCI, "unexpected status code 401 Unauthorized (HEAD responses have no body)", REFUSED),
        (OCI, "MANIFEST_UNKNOWN: manifest unknown", LASTING),
        (BUCKET, "Access Denied.", REFUSED),
        (BUCKET, "bucket 'b' not found", LASTING),
        (LOGIN, "operation error STS: AssumeRoleWithWebIdentity", REFUSED),
        (LOGIN, 'secrets "login" not found', PASSING),
        (LOGIN, "invalid 'ssh' auth option: 'known_hosts' is required", LASTING),
        (VERIFY, "no matching signatures", LASTING),
        (VERIFY, "net/http: TLS handshake timeout", PASSING),
        (ARTIFACT, "kustomization path not found: stat /tmp/a: no such file or directory", LASTING),
        (ARTIFACT, "failed to download archive: giving up after 10 attempt(s)", PASSING),
        (ARTIFACT, 'GitRepository.source.toolkit.fluxcd.io "apps" not found', PASSING),
        (BUILD, "kustomize build failed: accumulating resources: yaml: line 503: did not find expected key", LASTING),
        (BUILD, "cannot get sops data key: AccessDeniedException", REFUSED),
        (BUILD, "cannot get sops data key: no identity matched any of the recipients", LASTING),
        (APPLY, 'failed calling webhook "x": x509: certificate signed by unknown authority', PASSING),
        (APPLY, "the server is currently unable to handle the request", PASSING),
        (APPLY, 'no matches for kind "Certificate" in version "cert-manager.io/v1"', PASSING),
        (APPLY, 'admission webhook "x" denied the request', LASTING),
        (APPLY, 'deployments.apps "web" is forbidden: User "nobody" cannot patch', LASTING),
        (APPLY, 'spec.timeout: Invalid value: "soon"', LASTING),
    ],
)
def test_what_can_heal(context, words, outlook):
    kind, reason, start = context
    assert troubles.outlook(kind, reason, start + words) is outlook


@pytest.mark.parametrize(
    ("spec", "held", "is_new"),
    [
        ({"interval": "2m", "ref": {"branch": "next"}}, {}, False),
        ({}, {"Secret": {"metadata": {"resourceVersion": "2"}, "data": {"key": "a"}}}, False),
        ({}, {"Secret": {"metadata": {}, "data": {"key": "b"}}}, True),
        ({}, {"ServiceAccount": {"metadata": {"annotations": {"role": "another"}}}}, True),
        ({"url": "oci://another"}, {}, True),
    ],
)
def test_a_credential_is_new_if_its_secret_its_role_or_its_address_is(spec, held, is_new):
    def digest(spec, held):
        objects = {"Secret": {"metadata": {}, "data": {"key": "a"}}, "ServiceAccount": {"metadata": {}}} | held
        usual = {"url": "oci://one", "provider": "aws", "secretRef": {"name": "login"}}
        return credential_of(SOURCE | {"spec": usual | spec}, lambda ref: objects[ref.kind])

    assert (digest(spec, held) != digest({}, {})) is is_new


def test_a_retry_keeps_the_cause_and_another_kind_of_failure_starts_anew():
    outage, retry = (Cause(words, "", Ref.of(SOURCE), "") for words in ("503", "Progressing"))
    history = History().after(Verdict(State.FAILING, outage, outlook=PASSING), 0)
    history = history.after(Verdict(State.FAILING, outage, outlook=PASSING), 100)
    assert history.after(Verdict(State.UNANSWERED, retry), 101).cause is outage
    assert history.after(Verdict(State.FAILING, outlook=REFUSED), 102).seconds_failing == 0


def test_only_trouble_is_shown_at_once():
    progress = Progress((lines := []).append)
    progress.show(lambda: "the usual")
    progress.show(lambda: "a node\nand a command", at_once=True)
    assert lines == ["Waiting for a node"]


def test_an_earlier_failure_is_never_the_cause_and_a_lost_request_is_made_again():
    """It may quote a secret that the object no longer has."""
    for stale in (reporting(SOURCE, "False", handled="earlier"), reporting(SOURCE, "False", generation=1)):
        assert reconciliation.judge(stale) == Verdict(State.UNANSWERED)
    assert reconciliation.judge(having(reporting(SOURCE, "True"), annotations={})).ask_again_after == 0


@pytest.mark.parametrize(
    ("live", "state", "is_asked"),
    [
        (reporting(SOURCE, "True", lastAttemptedRevision="a"), State.READY, False),
        (reporting(SOURCE, "Unknown"), State.UNANSWERED, False),
        (reporting(SOURCE, "False", "HealthCheckFailed", lastAttemptedRevision="a"), State.FAILED, False),
        (reporting(SOURCE, "False", "BuildFailed", lastAttemptedRevision="a"), State.FAILING, True),
        (reporting(SOURCE, "False", "ArtifactFailed"), State.UNANSWERED, True),
        (SOURCE, State.UNANSWERED, True),
    ],
)
def test_a_first_attempt_that_begins_during_the_wait_needs_no_request(live, state, is_asked):
    unasked = having(live, annotations={})
    verdict = reconciliation.judge(unasked, was_untried=True)
    assert (verdict.state, verdict.ask_again_after is not None) == (state, is_asked)
    assert reconciliation.judge(unasked) == Verdict(State.UNANSWERED, ask_again_after=0)


@pytest.mark.parametrize(
    ("live", "is_behind"),
    [
        (reporting(SOURCE, "True", lastAttemptedRevision="new", lastAppliedRevision="new"), False),
        (reporting(SOURCE, "True", lastAttemptedRevision="old", lastAppliedRevision="old"), True),
        (reporting(SOURCE, "True", lastAttemptedRevision="new"), True),
        (reporting(SOURCE, "False", lastAttemptedRevision="new"), False),
        (reporting(SOURCE, "False", lastAttemptedRevision="old"), True),
        (reporting(SOURCE, "False", also=STALLED), False),
    ],
)
def test_a_verdict_counts_only_with_the_revision_that_the_source_has(live, is_behind):
    assert reconciliation.is_behind(live, {"status": {"artifact": {"revision": "new"}}}) is is_behind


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
        (reporting(INSTANCE, "False", "ArtifactFailed", "no such host"), None, True, State.FAILING, True),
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


def exited(code, after):
    times = {"startedAt": "2026-01-01T00:00:00Z", "finishedAt": f"2026-01-01T00:00:{after:02}Z"}
    return pod(waiting="CrashLoopBackOff", last={"terminated": {"exitCode": code, **times}})


def pod(number="2", *, waiting=None, message="", last=None, unschedulable=None, phase="Pending", **metadata):
    container = {"state": {"waiting": {"reason": waiting, "message": message}}, "lastState": last or {}}
    status = {"phase": phase, "containerStatuses": [container]}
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
        ({"replica_sets": [replica_set("2", FORBIDDEN)]}, PASSING),
        ({"replica_sets": [replica_set("2", FORBIDDEN | {"message": 'violates PodSecurity "restricted"'})]}, LASTING),
        ({"replica_sets": [replica_set("1", FORBIDDEN), replica_set("2")]}, State.WAITING),
        ({"pods": [pod(waiting="ContainerCreating")]}, State.WAITING),
        ({"pods": [pod(waiting="ErrImagePull")]}, PASSING),
        ({"pods": [pod(waiting="ImagePullBackOff")]}, PASSING),
        ({"pods": [pod(waiting="ErrImageNeverPull")]}, LASTING),
        ({"pods": [TAINTED, pod(waiting="InvalidImageName")]}, LASTING),
        ({"pods": [pod("1", waiting="InvalidImageName")]}, State.WAITING),
        ({"pods": [pod(waiting="CreateContainerConfigError", message='secret "a" not found')]}, PASSING),
        ({"pods": [pod(waiting="CreateContainerConfigError", message="container has runAsNonRoot and")]}, LASTING),
        ({"pods": [exited(2, after=0)]}, LASTING),
        ({"pods": [exited(2, after=30)]}, PASSING),
        ({"pods": [exited(1, after=0)]}, PASSING),
        ({"pods": [pod(last={"terminated": {"exitCode": 2}}, phase="Failed")]}, State.WAITING),
        ({"pods": [pod(unschedulable="no nodes available")]}, PASSING),
        ({"pods": [TAINTED]}, PASSING),
        ({"pods": [BUSY]}, PASSING),
    ],
)
def test_a_controller(seen, state):
    usual = {"deployment": deployment(), "replica_sets": [replica_set("1"), replica_set("2")]}
    verdict = rollout.judge(rollout.Rollout(**usual | seen))
    assert (verdict.outlook if verdict.state is State.FAILING else verdict.state) is state


@pytest.mark.parametrize(
    ("unscheduled", "taint", "advice"),
    [
        (TAINTED, "example.test/dedicated", "See tolerations"),
        (TAINTED, "node.kubernetes.io/not-ready", "host_network=True"),
        (pod(), "", "kubectl describe pod -n flux-system pod"),
        (BUSY, "", "first_host_port"),
        (pod(unschedulable="pod has unbound immediate PersistentVolumeClaims"), "", "kubectl describe pvc"),
    ],
)
def test_the_advice_on_a_pod_that_does_not_run(unscheduled, taint, advice):
    nodes = [{"spec": {"taints": [{"key": taint}]}}]
    assert advice in rollout.judge(rollout.Rollout(deployment(), [replica_set("2")], [unscheduled], nodes)).cause.advice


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
