"""Whether a source or a Kustomization has done what we asked of it."""

from flux_components.errors import ClusterError
from flux_components.model.objects import Object, Ref, annotations, condition
from flux_components.model.readiness import REQUEST
from flux_components.model.secrecy import Secrecy
from flux_components.readiness import troubles
from flux_components.readiness.verdicts import Cause, State, Verdict

RETRY_SECONDS = 3
# A source that has fetched sets its Kustomizations going by itself.
_STARTING_SECONDS = 0.2


def judge(live: Object, *, was_untried: bool = False) -> Verdict:
    """Only a status that answers the last request counts. An older one may be about an older Secret.

    A Kustomization that `was_untried` when the wait began has no older one, and a request would have it apply twice.
    """
    if live["spec"].get("suspend"):
        raise ClusterError(f"{Ref.of(live)} is suspended. Resume it with `flux resume`, or pass wait_for_ready=False.")
    ready = condition(live, "Ready")
    has_begun = was_untried and (ready.get("status") == "Unknown" or not is_untried(live))
    if REQUEST not in annotations(live) and not has_begun:
        # A root that applies this object drops the request if kubectl was the last to write it.
        return Verdict(State.UNANSWERED, ask_again_after=_STARTING_SECONDS * was_untried)
    if ready.get("observedGeneration") != live["metadata"]["generation"]:
        return Verdict(State.UNANSWERED)
    if ready["status"] == "Unknown":
        state = State.WAITING if is_checking_health(live) else State.UNANSWERED
        return Verdict(state, Cause.of(live, condition(live, "Reconciling") or ready))
    if not is_answered(live):
        return Verdict(State.UNANSWERED)
    cause = Cause.of(live, ready)
    if ready["status"] == "True":
        return Verdict(State.READY, cause)
    if condition(live, "Stalled").get("status") == "True" or cause.reason == "HealthCheckFailed":
        return Verdict(State.FAILED, cause)
    if cause.reason == "DependencyNotReady":
        return Verdict(State.WAITING, cause, RETRY_SECONDS)
    return Verdict(State.FAILING, cause, RETRY_SECONDS, troubles.outlook(live["kind"], cause.reason, cause.message))


def is_untried(kustomization: Object) -> bool:
    """Its controller notes the revision before it reads a key or a variable."""
    return not kustomization.get("status", {}).get("lastAttemptedRevision")


def is_applying(live: Object) -> bool:
    """Until it is done, a Kustomization may write objects and its inventory. For a source, it means fetching."""
    return condition(live, "Ready").get("status") == "Unknown" and not is_checking_health(live)


def is_checking_health(kustomization: Object) -> bool:
    is_at_work = condition(kustomization, "Ready").get("status") == "Unknown"
    return is_at_work and condition(kustomization, "Reconciling").get("message", "").startswith("Running health checks")


def is_behind(kustomization: Object, source: Object) -> bool:
    """Whether its verdict is about another revision than the source now has."""
    fetched = source.get("status", {}).get("artifact", {}).get("revision")
    if condition(kustomization, "Ready").get("status") == "True":
        # Its controller writes the conditions first, and the applied revision and the inventory a moment later.
        return bool(kustomization["status"].get("lastAppliedRevision") != fetched)
    return kustomization["status"].get("lastAttemptedRevision") not in (None, fetched)


def applied_revision(kustomization: Object, *, named: bool) -> str | None:
    """A revision is `<branch or tag>@<digest>`. Without `named`, it is only the digest."""
    revision: str | None = kustomization.get("status", {}).get("lastAppliedRevision")
    return revision if named or not revision else revision.rpartition("@")[2]


def may_quote_secret(live: Object, source: Object | None, secrecy: Secrecy) -> bool:
    """A Kustomization repeats the name of its `source`'s branch or tag, and a chart or release its address too."""
    spec = live["spec"]
    # An expression that fails quotes the other object that it was about.
    reads_others = spec.get("healthCheckExprs") or any("readyExpr" in other for other in spec.get("dependsOn") or ())
    return bool(
        secrecy.holds_secret(live)
        or secrecy.builds_with_secrets(live)
        or reads_others
        or secrecy.releases_with_secrets(live)
        or (source and secrecy.holds_secret(source, "ref" if live["kind"] == "Kustomization" else None))
    )


def is_answered(live: Object) -> bool:
    # Someone else's later request replaces ours, and its answer is as good.
    return annotations(live).get(REQUEST) in (None, live.get("status", {}).get("lastHandledReconcileAt"))
