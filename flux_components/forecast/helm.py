"""What Flux will do to the release of a FluxHelmRelease, and whether that stops the run."""

import base64
import contextlib
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components import bounded_yaml
from flux_components.adoption.helm_records import Release
from flux_components.clients.kube.cluster import Cluster
from flux_components.forecast.outcomes import Artifact, NotForeseenError
from flux_components.model.claim import Admitted
from flux_components.model.forecast import ForecastText
from flux_components.model.objects import Object, Ref, latest_snapshot, source_named_by, source_of
from flux_components.model.secrecy import Secrecy
from flux_components.model.stored import is_known
from flux_components.ownership import helm_admission
from flux_components.ownership.helm_history import Revision, Target, installed, read_history, rivals_of
from flux_components.run.declarations import flux_release_ref, prerequisite_ref
from flux_components.run.run import Run

_NAMES = ("releaseName", "targetNamespace", "storageNamespace")
_PLACE = ("url", "endpoint", "bucketName", "prefix")


@dataclass(frozen=True, kw_only=True)
class Request:
    main: Ref
    given: Mapping[Ref, Object | None]
    admitted: Admitted
    allow_prune: bool
    adopt: bool
    is_in_state: bool


def forecast(run: Run, cluster: Cluster, request: Request) -> ForecastText | None:
    """Raises OwnershipError for a takeover or an uninstall that the program does not ask for."""
    wanted, live = request.given[request.main] or {}, cluster.get(request.main)
    if not is_known([wanted["spec"][field] for field in _NAMES]):
        return _text(f"Not foreseen: which release {request.main} is for. `up` checks that first.", is_blind=True)
    target, owner = Target.wanted_by(wanted), request.admitted.scope
    uid = str(request.admitted.cluster)
    run.declarations.declare(uid, owner.name, [flux_release_ref(target.namespace, target.name)])
    present: list[Revision] = []
    if not live or Target.released_by(live) != target:
        newcomer = helm_admission.Newcomer(
            ref=request.main,
            target=target,
            owner=owner,
            adopt=request.adopt,
            is_in_state=request.is_in_state,
            follows_prerequisite=prerequisite_ref(target.namespace, target.name) in run.declarations.in_use(uid),
        )
        present = _present(cluster, request.main, target, Target.released_by(live or {}))
        helm_admission.refuse_takeover(newcomer, present, rivals_of(cluster, request.main, target))
    if not live or not Target.released_by(live):
        action = "upgrade, in place," if present else "install"
        return None if wanted["spec"].get("suspend") else _will(f"{action} the {target}")

    before = _Inputs(cluster, live, {})
    after = _Inputs(cluster, wanted, request.given)
    chart, doubt = _chart_name(before, after, latest_snapshot(live)["chartName"])
    if way_on := helm_admission.uninstalling_edit(live, target, chart):
        if not request.allow_prune:
            raise helm_admission.refusal_to_uninstall(live, f"{doubt} {way_on}".lstrip())
        return _will(f"uninstall the {Target.released_by(live)}, and install the {target}", doubt, warns=True)
    if wanted["spec"].get("suspend") or (before.chart, before.values) == (after.chart, after.values):
        return None
    return _will(f"upgrade the {target}", doubt, warns=bool(doubt))


@dataclass(frozen=True)
class _Inputs:
    """What a HelmRelease releases. `given` stands in for the cluster's objects of those names."""

    cluster: Cluster
    release: Object
    given: Mapping[Ref, Object | None]

    def get(self, ref: Ref) -> Object:
        return (self.given[ref] if ref in self.given else self.cluster.get(ref)) or {}

    @property
    def template(self) -> Object:
        return dict(self.release["spec"].get("chart", {}).get("spec", {}))

    @property
    def source(self) -> Object | None:
        """None while a preview does not know which it is."""
        return self.get(source_of(self.release)) if is_known(source_named_by(self.release)) else None

    @property
    def place(self) -> list[Any]:
        spec = (self.source or {}).get("spec", {})
        path = self.template.get("chart")
        return [*map(spec.get, _PLACE), posixpath.normpath(path) if isinstance(path, str) else path]

    @property
    def chart(self) -> list[Any]:
        return [*self.place, (self.source or {}).get("spec", {}).get("ref"), self.template.get("version", "*")]

    @property
    def values(self) -> list[Any]:
        spec, namespace = self.release["spec"], Ref.of(self.release).namespace
        holders = [(one["kind"], one["name"]) for one in spec.get("valuesFrom") or ()]
        held = [self.get(Ref("v1", kind, namespace, name)).get("data") for kind, name in filter(is_known, holders)]
        return [spec.get("values"), holders, held]


def _chart_name(before: _Inputs, after: _Inputs, released: str) -> tuple[str | None, str]:
    """The name that the chart will have, if that may be another, and a sentence on what could not be found out."""
    source = after.source
    if before.chart == after.chart:
        return None, ""
    if source is None or not is_known(after.chart):
        return None, "Whether it is the same chart is not known in this preview. `up` checks that first."
    if source.get("kind") == "HelmRepository":
        return after.template["chart"], ""
    try:
        return _read_chart_name(after, source), ""
    except NotForeseenError as error:
        doubt = f"The chart's name could not be read: {error}."
    # A chart's folder and its repository bear its name, as a rule.
    last_part = str(after.template.get("chart") or source.get("spec", {}).get("url")).rpartition("/")[2]
    return (released if before.place == after.place else last_part), doubt


def _read_chart_name(inputs: _Inputs, source: Object) -> str:
    from flux_components.forecast.sources.fetching import Fetcher

    def secret(name: str) -> dict[str, bytes] | None:
        data = inputs.get(Ref("v1", "Secret", Ref.of(source).namespace, name)).get("data")
        if not is_known(data):
            raise NotForeseenError("its credential is not known in this preview")
        return data and {key: base64.b64decode(value) for key, value in data.items() if value}

    def included(_name: str) -> Artifact:
        return Artifact("", {})

    if source.get("kind") not in ("GitRepository", "OCIRepository", "Bucket") or not is_known(source["spec"]):
        raise NotForeseenError("its source is missing, or of a kind that only Flux reads")
    if source["kind"] == "GitRepository" and Secrecy().holds_secret(source, "url"):
        raise NotForeseenError("its source's URL may hold a secret")
    with Fetcher() as fetcher:
        files = fetcher.fetch(
            source, secret=secret, included=included, is_programs=Ref.of(source) in inputs.given
        ).files
    # A packed chart has one folder at its top.
    folder = inputs.template.get("chart") or min(files, default="").partition("/")[0]
    with contextlib.suppress(bounded_yaml.YamlError, LookupError, TypeError, UnicodeError):
        return str(bounded_yaml.load(files[posixpath.normpath(f"{folder}/Chart.yaml")].decode())[0]["name"])
    raise NotForeseenError("no Chart.yaml there gives one")


def _present(cluster: Cluster, main: Ref, target: Target, leaving: Target | None) -> list[Revision]:
    """Also where Helm and Flux would keep the history by default. Flux removes that of `leaving` first."""
    places = {Release(one, target.name) for one in (target.storage_namespace, target.namespace, main.namespace)}
    latest = (installed(read_history(cluster, place)) for place in sorted(places - {leaving and leaving.history}))
    return [
        revision
        for revision in filter(None, latest)
        if revision.ref.namespace == target.storage_namespace or revision.namespace == target.namespace
    ]


def _will(action: str, doubt: str = "", *, warns: bool = False) -> ForecastText:
    return _text(f"Flux will then {action}. The chart's own objects are not foreseen. {doubt}", is_blind=warns)


def _text(text: str, *, is_blind: bool) -> ForecastText:
    return ForecastText(text=text.strip(), has_blind_spots=is_blind)
