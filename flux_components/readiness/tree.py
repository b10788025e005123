"""What a Kustomization delivers at any depth, how far each of Flux's objects in it has got, and what holds it up."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from flux_components.model.chart_templates import templated_source
from flux_components.model.objects import (
    KUSTOMIZE_API,
    Object,
    Ref,
    condition,
    inventory_of,
    source_of,
)
from flux_components.readiness import troubles
from flux_components.readiness.reconciliation import is_answered, is_checking_health
from flux_components.readiness.verdicts import Cause, Outlook

SOURCES = ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart")
DELIVERERS = ("Kustomization", "HelmRelease", "ResourceSet")
# A missing path or a refused source ends an attempt before that.
_AFTER_NOTING_THE_REVISION = ("BuildFailed", "ReconciliationFailed", "PruneFailed", "HealthCheckFailed")


class Standing(enum.Enum):
    READY = enum.auto()
    SUSPENDED = enum.auto()
    WORKING = enum.auto()
    """It has no verdict yet on its present spec, revision or request."""
    CHECKING = enum.auto()
    """It has applied them, and checks health."""
    OCCUPIED = enum.auto()
    """It still checks the health of an earlier attempt, which older controllers do not cut short."""
    HELD = enum.auto()
    """By `dependsOn`."""
    DUE = enum.auto()
    """What held it up has passed, and its controller would notice only at the next retry."""
    STARVED = enum.auto()
    """Its source is missing, or cannot fetch."""
    LACKING = enum.auto()
    """It needs a Secret, a ConfigMap, a CRD or a namespace that is not there."""
    UNSERVED = enum.auto()
    """It needs a webhook that does not answer."""
    HINDERED = enum.auto()
    """By the network, or by a server that is down or busy."""
    REFUSED = enum.auto()
    """Its credential is."""
    UNHEALTHY = enum.auto()
    BROKEN = enum.auto()


MAY_HEAL = (Standing.LACKING, Standing.UNSERVED, Standing.HINDERED, Standing.REFUSED)


@dataclass(frozen=True)
class Tree:
    """`objects` has the members and what they wait for. It has None for what is not there, and lacks the unreadable."""

    members: Mapping[Ref, Ref | None] = field(default_factory=dict)
    """Each with the one that delivers it, and after that one."""
    objects: Mapping[Ref, Object | None] = field(default_factory=dict)
    unreadable: frozenset[Ref] = frozenset()

    def __getitem__(self, ref: Ref) -> Object:
        return self.objects.get(ref) or {}

    def source(self, ref: Ref) -> Object:
        return self[source_of(self[ref])] if ref.kind == "Kustomization" else {}

    def standing(self, ref: Ref) -> Standing:
        item = self[ref]
        if item["spec"].get("suspend"):
            return Standing.SUSPENDED
        if ref.kind == "HelmRepository" and item["spec"].get("type") == "oci":
            # No controller reconciles such a one.
            return Standing.READY
        return self._of_kustomization(ref) if ref.kind == "Kustomization" else _by_conditions(item)

    def cause(self, ref: Ref) -> Cause:
        item = self[ref]
        ready = condition(item, "Ready")
        if not item:
            return Cause("it does not exist", "", ref, "")
        if item["spec"].get("suspend"):
            return Cause("it is suspended", "", ref, "")
        # An older message may quote a secret that the object no longer has.
        if not is_handled(item):
            return Cause("its controller has not handled it", "", ref, "", "(Is that running?)")
        if ready["status"] == "True":
            return Cause("its controller has not handled it anew", "", ref, "")
        return Cause.of(item, ready if ready["status"] == "False" else condition(item, "Reconciling") or ready)

    def chain(self, ref: Ref) -> list[Ref]:
        """From the object to the last of those that it waits for."""
        chain = [ref]
        while below := next((other for other in self._blockers(chain[-1]) if other not in chain), None):
            chain.append(below)
        return chain

    def _blockers(self, ref: Ref) -> Iterator[Ref]:
        if not (item := self[ref]) or (standing := self.standing(ref)) is Standing.SUSPENDED:
            return
        is_held = condition(item, "Ready").get("reason") == "DependencyNotReady"
        others = [*sources_of(item), *(dependencies_of(item) if is_held else ())]
        # A chart only repeats the trouble of its repository.
        if standing is Standing.BROKEN or (standing in MAY_HEAL and ref.kind != "HelmChart"):
            others = []
        if standing in (Standing.CHECKING, Standing.OCCUPIED, Standing.UNHEALTHY):
            others += [other for other in checked_by(item) if is_judged(other)]
        for other in others:
            if other in self.objects and not self._is_of_use(other):
                yield other

    def _is_of_use(self, ref: Ref) -> bool:
        if not self[ref]:
            return False
        standing = self.standing(ref)
        return standing is Standing.READY or (standing is Standing.SUSPENDED and was_ready(self[ref]))

    def _of_kustomization(self, ref: Ref) -> Standing:
        item, source = self[ref], self.source(ref)
        if condition(item, "Stalled").get("observedGeneration") == item["metadata"]["generation"]:
            return _by_conditions(item)
        if source_of(item) in self.objects:
            if not source:
                return Standing.STARVED
            if (fetching := self.standing(Ref.of(source))) is Standing.WORKING:
                return Standing.WORKING
            if not revision_of(source) or fetching not in (Standing.READY, Standing.SUSPENDED):
                return Standing.STARVED
        status, ready = item.get("status", {}), condition(item, "Ready")
        is_behind = bool(source) and status.get("lastAttemptedRevision") != revision_of(source)
        progress = condition(item, "Reconciling")
        if is_checking_health(item):
            is_current = progress.get("observedGeneration") == item["metadata"]["generation"] and not is_behind
            return Standing.CHECKING if is_current else Standing.OCCUPIED
        standing = _by_conditions(item)
        if standing is Standing.HELD:
            return Standing.DUE if self._are_met(item) else standing
        is_of_a_revision = standing is Standing.READY or ready.get("reason") in _AFTER_NOTING_THE_REVISION
        return Standing.WORKING if is_behind and is_of_a_revision else standing

    def _are_met(self, item: Object) -> bool:
        """Only the controller can tell whether a `readyExpr` holds."""
        return not any("readyExpr" in other for other in item["spec"].get("dependsOn") or ()) and all(
            self[other] and _by_conditions(self[other]) is Standing.READY and self._has_revision_of(other, item)
            for other in dependencies_of(item)
        )

    def _has_revision_of(self, dependency: Ref, item: Object) -> bool:
        applied = self[dependency]["status"].get("lastAppliedRevision")
        return source_of(self[dependency]) != source_of(item) or applied == revision_of(self[source_of(item)])


def is_judged(ref: Ref) -> bool:
    return ref.is_flux_kind and ref.kind in (*DELIVERERS, *SOURCES)


def delivered_by(item: Object) -> list[Ref]:
    """The inventory of one that applies to another cluster says nothing about this one."""
    return [] if item["spec"].get("kubeConfig") else list(inventory_of(item))


def checked_by(item: Object) -> list[Ref]:
    """The objects in this cluster whose health it waits for."""
    spec, namespace = item["spec"], item["metadata"]["namespace"]
    if spec.get("wait") or spec.get("kubeConfig") or item["kind"] == "HelmRelease":
        return delivered_by(item)
    return [
        Ref(one.get("apiVersion", "apps/v1"), one["kind"], one.get("namespace", namespace), one["name"])
        for one in spec.get("healthChecks") or ()
    ]


def dependencies_of(item: Object) -> list[Ref]:
    if item["kind"] not in ("Kustomization", "HelmRelease"):
        return []
    api_version = KUSTOMIZE_API if item["kind"] == "Kustomization" else item["apiVersion"]
    return [
        Ref(api_version, item["kind"], other.get("namespace") or item["metadata"]["namespace"], other["name"])
        for other in item["spec"].get("dependsOn") or ()
    ]


def sources_of(item: Object) -> list[Ref]:
    if item["kind"] in ("Kustomization", "HelmChart"):
        return [source_of(item)]
    if item["kind"] != "HelmRelease":
        return []
    if named := item["spec"].get("chartRef"):
        return [source_of(item | {"spec": {"sourceRef": named}})]
    return [*filter(None, [templated_source(item)])]


def revision_of(source: Object) -> str | None:
    revision: str | None = source.get("status", {}).get("artifact", {}).get("revision")
    return revision


def is_handled(item: Object) -> bool:
    """Whether a controller has begun on its present spec."""
    return bool(condition(item, "Ready").get("observedGeneration") == item["metadata"]["generation"])


def last_failure(item: Object) -> str | None:
    """Why a Kustomization's last build was not applied. From Flux 2.7, this outlasts the start of the next attempt."""
    history = item.get("status", {}).get("history") or [{}]
    outcome: str | None = history[0].get("lastReconciledStatus")
    return None if outcome == "ReconciliationSucceeded" else outcome


def was_ready(item: Object) -> bool:
    """As of its last verdict. A Kustomization's Ready is Unknown during every attempt, even a routine one."""
    status, ready = item.get("status", {}), condition(item, "Ready")
    if ready.get("status") != "Unknown" or item["kind"] != "Kustomization":
        return ready.get("status") == "True"
    is_repeat = status.get("lastAppliedRevision", "") == status.get("lastAttemptedRevision")
    is_same_spec = status.get("observedGeneration") == item["metadata"]["generation"]
    return bool(is_repeat and is_same_spec and not last_failure(item))


def _is_written(item: Object) -> bool:
    """A controller writes its conditions first, and the inventory or the artifact with the rest of the status later."""
    status, generation = item["status"], item["metadata"]["generation"]
    if item["kind"] == "Kustomization" and status.get("lastAppliedRevision") != status.get("lastAttemptedRevision"):
        return False
    return bool(item["kind"] not in ("Kustomization", *SOURCES) or status.get("observedGeneration") == generation)


def _by_conditions(item: Object) -> Standing:
    ready = condition(item, "Ready")
    if item["kind"] == "ExternalArtifact":
        return Standing.READY if revision_of(item) else Standing.STARVED
    if not is_handled(item) or ready["status"] == "Unknown" or not is_answered(item):
        return Standing.WORKING
    if ready["status"] == "True":
        return Standing.READY if _is_written(item) else Standing.WORKING
    reason, message = ready.get("reason"), ready.get("message", "")
    if reason == "HealthCheckCanceled":
        return Standing.WORKING
    if reason == "DependencyNotReady":
        return Standing.HELD
    if reason == "HealthCheckFailed":
        return Standing.UNHEALTHY
    if troubles.NO_ARTIFACT.search(message) and item["kind"] == "Kustomization":
        return Standing.DUE
    if troubles.WEBHOOK.search(message):
        return Standing.UNSERVED
    if troubles.LACKS.search(message):
        return Standing.LACKING
    # helm-controller retries and rolls back by itself, and says when it has given up.
    is_stalled = condition(item, "Stalled").get("status") == "True"
    if item["kind"] == "HelmRelease" and not is_stalled:
        return Standing.WORKING
    outlook = Outlook.LASTING if is_stalled else troubles.outlook(item["kind"], reason or "", message)
    return {Outlook.PASSING: Standing.HINDERED, Outlook.REFUSED: Standing.REFUSED}.get(outlook, Standing.BROKEN)
