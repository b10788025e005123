"""How long a failure may last before it fails the run."""

import math
from collections.abc import Callable, Collection, Iterable

from flux_components.clients.kube.cluster import Cluster, side_by_side
from flux_components.model.claim import Admitted, ClaimRequest
from flux_components.model.digests import json_digest
from flux_components.model.objects import KUSTOMIZE_API, SOURCE_API, Object, Ref, annotations
from flux_components.model.stored import Unknown
from flux_components.readiness.reconciliation import RETRY_SECONDS
from flux_components.readiness.tree_reading import unless_forbidden
from flux_components.readiness.verdicts import Outlook
from flux_components.run.run import Run

# Long enough for one retry, since a controller's first answer may come from a cache that is behind.
CONFIRM_SECONDS = RETRY_SECONDS + 1
SPREAD_SECONDS = 90
_LEAST_SECONDS = 60
_LOGGING_IN = (
    *((SOURCE_API, kind) for kind in ("GitRepository", "OCIRepository", "Bucket")),
    (KUSTOMIZE_API, "Kustomization"),
)
_LOGIN_FIELDS = ("url", "endpoint", "bucketName", "provider", "secretRef", "serviceAccountName")


class _Credentials(dict[tuple[str, str], Collection[str]]):
    """By cluster and namespace, digests of those that were in use before the run."""


class _Timeouts(dict[str, float]):
    """By component."""


class Patience:
    """`old` are the credentials that have had time to spread."""

    def __init__(self, cluster: Cluster, old: Collection[str] = ()) -> None:
        self._cluster, self._old = cluster, old
        self._is_new: dict[Ref, bool] = {}

    def seconds(self, outlook: Outlook, item: Object) -> float:
        if outlook is Outlook.PASSING:
            return math.inf
        if outlook is Outlook.REFUSED and (ref := Ref.of(item)) not in self._is_new:
            self._is_new[ref] = not any(digest in self._old for digest in _credentials(self._cluster, [item]))
        return SPREAD_SECONDS if outlook is Outlook.REFUSED and self._is_new[Ref.of(item)] else CONFIRM_SECONDS


def note(run: Run, request: ClaimRequest, claim: Admitted) -> None:
    """Call it before a component changes anything. The run's first look at a namespace counts."""
    connection, uid, namespace = request.connection, claim.cluster, claim.namespace
    # Steps that do not store it have no change when it does.
    run.memory(_Timeouts)[claim.scope.name] = request.timeout
    if isinstance(connection, Unknown) or isinstance(uid, Unknown) or isinstance(namespace, Unknown):
        return
    if (uid, namespace) not in (noted := run.memory(_Credentials)):
        cluster, digests = run.connect(connection), []
        with unless_forbidden():
            found = side_by_side(lambda kind: cluster.find(*kind, namespace), _LOGGING_IN)
            digests = _credentials(cluster, (item for items in found for item in items))
        noted.setdefault((uid, namespace), digests)


def old_credentials(run: Run, uid: str) -> set[str]:
    return {one for (cluster, _), noted in dict(run.memory(_Credentials)).items() if cluster == uid for one in noted}


def for_the_cluster(run: Run, owner: str) -> float:
    """How long the component's steps wait for what they cannot go on without."""
    return max(_LEAST_SECONDS, run.memory(_Timeouts).get(owner, 0))


def credential_of(item: Object, read: Callable[[Ref], Object | None]) -> str:
    """A digest of what a source logs in with, and where. For a Kustomization, of what it decrypts with."""
    secret, account = ((read(ref) if ref else None) or {"metadata": {}} for ref in _holders(item))
    return json_digest([[_login(item).get(key) for key in _LOGIN_FIELDS], secret.get("data"), annotations(account)])


def _credentials(cluster: Cluster, items: Iterable[Object]) -> list[str]:
    logging_in = [item for item in items if _login(item)]
    held: dict[Ref, Object | None] = {}

    def read(ref: Ref) -> None:
        with unless_forbidden():
            held[ref] = cluster.get(ref)

    side_by_side(read, {ref for item in logging_in for ref in _holders(item) if ref})
    return [credential_of(item, held.get) for item in logging_in]


def _login(item: Object) -> Object:
    return dict(item["spec"].get("decryption") or {} if item["kind"] == "Kustomization" else item["spec"])


def _holders(item: Object) -> tuple[Ref | None, Ref | None]:
    """The Secret, and the ServiceAccount whose annotations name a cloud's role."""
    login, namespace = _login(item), item["metadata"]["namespace"]
    secret, account = login.get("secretRef", {}).get("name"), login.get("serviceAccountName")
    if not account and login.get("provider", "generic") not in ("generic", "github"):
        account = "kustomize-controller" if item["kind"] == "Kustomization" else "source-controller"
    return (
        Ref("v1", "Secret", namespace, secret) if secret else None,
        Ref("v1", "ServiceAccount", namespace, account) if account else None,
    )
