"""What Helm's history and Flux's HelmReleases say of a release: what it is, and who runs it."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from flux_components import bounded_yaml
from flux_components.adoption import helm_records
from flux_components.adoption.adopting import stored_revisions
from flux_components.adoption.helm_records import Release
from flux_components.clients.kube.cluster import Cluster
from flux_components.data_shapes import Maybe, misfit
from flux_components.errors import ApiError, ClusterError
from flux_components.model.marks import Owner, marks
from flux_components.model.objects import HELM_API, Object, Ref, annotations, deliverer_of, latest_snapshot
from flux_components.options.scalars import LONGEST_RELEASE_NAME

_SIGNATURE = re.compile(r"Released by flux-components for (.*) \((\S+)\)", re.DOTALL)
_NAMED = {"apiVersion": str, "kind": str, "metadata": {"name": str, "namespace": Maybe(str)}}


@dataclass(frozen=True)
class Target:
    """What Flux tells one release from another by."""

    name: str
    namespace: str
    storage_namespace: str

    @classmethod
    def wanted_by(cls, helm_release: Object) -> "Target":
        """With Flux's defaults, and its short form of a long name. In a repository, a name may be no text."""
        spec, metadata = helm_release["spec"], helm_release["metadata"]
        target, home = spec.get("targetNamespace"), metadata.get("namespace", "")
        name = str(spec.get("releaseName") or "-".join(map(str, filter(None, (target, metadata["name"])))))
        if len(name) > LONGEST_RELEASE_NAME:
            name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return cls(name, target or home, spec.get("storageNamespace") or home)

    @classmethod
    def released_by(cls, helm_release: Object) -> "Target | None":
        latest, storage = latest_snapshot(helm_release), helm_release.get("status", {}).get("storageNamespace")
        return cls(latest["name"], latest["namespace"], storage) if latest and storage else None

    @property
    def history(self) -> Release:
        return Release(self.storage_namespace, self.name)

    def is_run_by(self, helm_release: Object) -> bool:
        """Releases of one name share their history if that is in one namespace, and their objects if those are."""
        theirs = filter(None, (self.wanted_by(helm_release), self.released_by(helm_release)))
        return not helm_release["spec"].get("kubeConfig") and any(
            other.name == self.name
            and (other.namespace == self.namespace or other.storage_namespace == self.storage_namespace)
            for other in theirs
        )

    def __str__(self) -> str:
        return f"Helm release {self.namespace}/{self.name}"


class Revision:
    """`stored` is the Secret or ConfigMap, and `content` what Helm has packed into it."""

    def __init__(self, stored: Object, content: Object) -> None:
        self.ref, self.stored, self.content = Ref.of(stored), stored, content
        self.number, self.namespace = int(content["version"]), str(content["namespace"])
        self.status = str(content["info"]["status"])
        self.chart, self.version = (str(content["chart"]["metadata"][key]) for key in ("name", "version"))

    @property
    def marked(self) -> Object:
        """With marks as on any object of ours. Helm stores a description in the same write as a success."""
        signed = _SIGNATURE.fullmatch(self.content["info"].get("description", ""))
        implied = marks(self.ref, signed[1], signed[2], retained=False) if signed else {}
        return self.stored | {"metadata": self.stored["metadata"] | {"annotations": implied | annotations(self.stored)}}

    @property
    def deliverer(self) -> Ref | None:
        """The HelmRelease that made this revision. helm-controller labels all that it renders."""
        return next(filter(None, map(helm_release_of, self._documents)), None)

    @property
    def objects(self) -> list[Ref]:
        refs = map(Ref.of, self._documents)
        return [Ref(ref.api_version, ref.kind, ref.namespace or self.namespace, ref.name) for ref in refs]

    @cached_property
    def _documents(self) -> list[Object]:
        try:
            return [item for item in bounded_yaml.load(self.content.get("manifest", "")) if not misfit(item, _NAMED)]
        except bounded_yaml.YamlError:
            raise _unreadable(self.ref) from None


def signature(owner: Owner) -> str:
    """The description of a revision that a component has made. It is a storage format."""
    return f"Released by flux-components for {owner.name} ({owner.claim_id})"


def helm_release_of(item: Object) -> Ref | None:
    named = deliverer_of(item)
    return named if named and named.kind == "HelmRelease" else None


def installed(history: Sequence[Revision]) -> Revision | None:
    """The latest revision, unless `helm uninstall --keep-history` has left it."""
    return history[-1] if history and history[-1].status != "uninstalled" else None


def read_history(cluster: Cluster, release: Release) -> list[Revision]:
    """The latest is last."""

    def read(stored: Object) -> Revision:
        try:
            return Revision(stored, helm_records.unpacked(stored))
        except helm_records.DAMAGE:
            raise _unreadable(Ref.of(stored)) from None

    return sorted(map(read, stored_revisions(cluster, release)), key=lambda revision: revision.number)


def rivals_of(cluster: Cluster, helm_release: Ref, target: Target) -> list[Ref]:
    """The other HelmReleases for that release. A tenant sees only those of its own namespace."""
    try:
        found: Iterable[Object] = cluster.find(HELM_API, "HelmRelease")
    except ApiError as error:
        if error.status != 403:
            raise
        found = cluster.find(HELM_API, "HelmRelease", helm_release.namespace)
    return [Ref.of(item) for item in found if Ref.of(item) != helm_release and target.is_run_by(item)]


def annotate(cluster: Cluster, revision: Revision, notes: dict[str, str]) -> None:
    """Helm and Flux read only the content. The notes last until Helm supersedes the revision."""
    if not notes.items() <= annotations(revision.stored).items():
        cluster.patch(revision.ref, {"metadata": {"annotations": notes}})


def _unreadable(ref: Ref) -> ClusterError:
    return ClusterError(f"{ref} cannot be read as a Helm release, so its owner is not known. Repair or delete it.")
