"""Whether Flux Operator has made a FluxInstance work.

The status tells nothing while the operator waits for health. A new request makes it stop and report.
"""

from collections.abc import Collection

from flux_components.errors import ClusterError
from flux_components.model.objects import KUSTOMIZE_API, Object, Ref, condition, inventory_of
from flux_components.model.readiness import RECONCILE, is_disabled
from flux_components.readiness import troubles
from flux_components.readiness.verdicts import Cause, Outlook, State, Verdict

_INTERRUPT_SECONDS = 6
_INTERRUPTED = "HealthCheckCanceled"
_BEFORE_APPLYING = ("ArtifactFailed", "BuildFailed")


def judge(live: Object, requests: Collection[str], since_failure: float | None, *, until_applied: bool) -> Verdict:
    """`requests` are all since the wait began. With `until_applied`, it is ready once its objects are there."""
    if is_disabled(live):
        raise ClusterError(
            f"{Ref.of(live)} is suspended. Remove its annotation {RECONCILE}, or pass wait_for_ready=False."
        )
    status, ready = live.get("status", {}), condition(live, "Ready")
    is_current = ready.get("observedGeneration") == live["metadata"]["generation"]
    is_answered = is_current and status.get("lastHandledReconcileAt") in requests
    if is_answered and ready["status"] == "True":
        # The operator writes its conditions first, and the rest of the status after them.
        is_written = status.get("lastAppliedRevision") == status.get("lastAttemptedRevision")
        return Verdict(State.READY if is_written else State.UNANSWERED, Cause.of(live, ready))
    if is_answered and ready["status"] == "False" and ready.get("reason") != _INTERRUPTED:
        cause = Cause.of(live, ready)
        if condition(live, "Stalled").get("status") == "True":
            return Verdict(State.FAILED, cause)
        # It pulls the manifests as a source would.
        kind = "OCIRepository" if cause.reason == "ArtifactFailed" else live["kind"]
        outlook = troubles.outlook(kind, cause.reason, cause.message)
        return Verdict(State.FAILING, cause, None if outlook is Outlook.LASTING else _INTERRUPT_SECONDS, outlook)
    is_at_work = is_current and (ready["status"] == "Unknown" or ready.get("reason") == _INTERRUPTED)
    progress = Cause.of(live, ready) if is_at_work and since_failure is None else None
    # Before it has built anything there is no wait to interrupt, and a request would only hide its next failure.
    if is_answered and not (until_applied and status.get("lastAttemptedRevision")):
        return Verdict(State.UNANSWERED, progress)
    if since_failure is not None and since_failure <= 2 * _INTERRUPT_SECONDS:
        return Verdict(State.UNANSWERED, ask_again_after=_INTERRUPT_SECONDS)
    # It also answers when it has only added its finalizer.
    if is_answered and inventory_of(live):
        return Verdict(State.READY)
    return Verdict(State.WAITING, progress, _INTERRUPT_SECONDS)


def installed_version(instance: Object) -> str:
    return str(instance.get("status", {}).get("lastAppliedRevision", "")).partition("@")[0].removeprefix("v")


def quoted_syncs(instance: Object, cause: Cause, ours: Collection[Ref]) -> set[Ref]:
    """The Kustomizations whose messages the operator may have passed on. Someone else may have set its sync."""
    if cause.reason in _BEFORE_APPLYING:
        return set()
    namespace, sync = instance["metadata"]["namespace"], instance["spec"].get("sync")
    named = [Ref(KUSTOMIZE_API, "Kustomization", namespace, sync.get("name", namespace))] if sync else []
    return {ref for ref in (*ours, *named, *inventory_of(instance)) if ref.kind == "Kustomization"}
