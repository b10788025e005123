"""HelmReleases and Alerts under the real helm-controller and notification-controller. Flux 2.10 is the stand-in."""

import json
import time

import pytest

from tests.e2e import charts, other_tools, story
from tests.e2e.forecasts import Flux
from tests.e2e.helm_releases import chart, history, installed, release, workload
from tests.e2e.story import files, flux_objects
from tests.sandbox import data, tools, wait_until
from tests.sandbox.web import Exchange, LoopbackServer, Response

HERE = "flux-system"
ALERTS = "notification.toolkit.fluxcd.io/v1beta3"
NEVER_READY = {
    "target": {"kind": "Deployment"},
    "patch": json.dumps([{"op": "add", "path": "/spec/template/spec/nodeSelector", "value": {"pool": "absent"}}]),
}
HELM = tools.HELM_VERSIONS[1]


@pytest.fixture
def cluster(full_cluster):
    return full_cluster


@pytest.fixture
def chat(tmp_path):
    """The address of a server for a Provider, and the events that it has got."""
    events = []

    def respond(request):
        events.append(json.loads(request.body))
        return Response(200)

    with LoopbackServer(lambda *connection: Exchange(*connection, respond, tmp_path / "chat.log")) as server:
        yield f"http://127.0.0.1:{server.port}", events


def test_releases_outlive_an_upgrade_to_2_10_and_a_destroy(cluster, git, registry, stack, chat):
    data.release_folder("2.10.0")
    address, events = chat
    watched = [{"kind": kind, "name": "*"} for kind in ("HelmRelease", "Kustomization")]
    provider = story.manifest(ALERTS, "Provider", "chat", HERE, spec={"type": "generic", "address": address})
    alert = story.manifest(
        ALERTS, "Alert", "all", HERE, spec={"providerRef": {"name": "chat"}, "eventSources": watched}
    )
    summarised = alert | {"spec": alert["spec"] | {"summary": "production"}}

    def commit(*objects):
        git.commit(files(**{"clusters/prod": objects}))

    git.commit(chart("charts/db"))
    commit(release("db", source=HERE), provider, summarised)
    stack.bootstrap(version="2.9.4").up()
    assert installed(cluster, "db")["version"] == 1
    database, before = workload(cluster, "db"), flux_objects(cluster)

    previewed = stack.bootstrap("health_checks=True", version="2.10.0").preview()
    assert "drops them:\n  Alert flux-system/all: spec.summary\nIts" in previewed.warnings
    commit(alert)
    story.reconcile(cluster)
    assert "drops them" not in stack.up().warnings
    assert flux_objects(cluster).items() >= before.items()

    cluster.receiver_url()
    charts.push(cluster, registry.address, "cache", "1.0.0")
    template = {"url": f"oci://{registry.address}/charts/cache", "ref": {"tag": "1.0.0"}, "insecure": True}
    commit(release("cache", HERE, chart={"kind": "OCIRepository", "spec": template}))
    story.reconcile(cluster)
    installed(cluster, "cache", HERE)
    senders = {"helm-controller", "kustomize-controller"}
    wait_until(lambda: {event["reportingController"] for event in events} == senders, what="both controllers' events")
    assert cluster.get("Provider", "chat", HERE)["metadata"]["finalizers"]
    workloads = [database, workload(cluster, "cache")]

    # Its labels are those of the one that helm-controller has made, and no HelmRelease names it.
    made = cluster.get("OCIRepository", "flux-system-cache", HERE)
    alike = story.manifest(made["apiVersion"], made["kind"], "flux-system-db", HERE, spec=made["spec"])
    alike["metadata"]["labels"] = made["metadata"]["labels"]
    cluster.apply(alike)
    assert "flux-system-cache" not in stack.destroy(fails=True).says("OCIRepository flux-system/flux-system-db").output
    cluster.delete("OCIRepository", "flux-system-db", HERE)

    stack.destroy().says('kept the namespace "flux-system"', "Secret flux-system/sh.helm.release.v1.cache.v1")
    assert list(flux_objects(cluster)) == ["Namespace/flux-system"]
    assert history(cluster) == ["cache.v1", "db.v1"]

    stack.up()
    assert [installed(cluster, *at)["status"] for at in (["db"], ["cache", HERE])] == ["deployed"] * 2
    assert [workload(cluster, name) for name in ("db", "cache")] == workloads


# Each follows the one before. A dict edits the HelmRelease, and text is the name in Chart.yaml.
EDITS = [
    ({"values": {"size": "large"}}, None),
    ({"path": "./charts/moved"}, None),
    ("postgres", "chart"),
    ({"path": "./charts/db", "upgrade": {"chartNameChangeStrategy": "InPlaceUpdate", "disableWait": True}}, None),
    ({"storageNamespace": HERE}, "storage namespace"),
    ({"releaseName": "other"}, "release name"),
]


def test_the_forecast_foresees_each_uninstall_and_no_other(cluster, git, tmp_path):
    data.release_folder("2.9.4")
    flux, spec = Flux(cluster, git, tmp_path, version="2.9.4"), {"source": "helm"}
    tree = chart("charts/db") | chart("charts/moved")

    def sync(branch, **more):
        git.commit(tree | files(helm=[release("db", **spec, **more)]), branch=branch)
        return flux.sync("helm", branch=branch)

    def deployed(objects, older_than=None):
        flux.apply(objects)

        def newer():
            # A chart that changes and keeps its version would wait for the HelmRelease's interval.
            request = f"reconcile.fluxcd.io/requestedAt={time.monotonic()}"
            cluster.kubectl("annotate", "helmrelease", "db", "--overwrite", "--field-manager=flux", request)
            return (now := installed(cluster, "db")) != older_than and now

        entry = wait_until(newer, 120, "a new release")
        return entry, workload(cluster, entry["name"])

    entry, uid = deployed(sync("main"))
    for number, (edit, part) in enumerate(EDITS):
        if isinstance(edit, str):
            tree |= chart("charts/moved", edit)
        else:
            # With new values, every edit shows in the history.
            spec |= {"values": {"size": number}} | edit
        refusal = flux.forecast(objects := sync(f"edit-{number}")).refusal
        entry, then = deployed(objects, entry)
        assert (bool(refusal), then != uid) == (bool(part),) * 2, edit
        assert not part or f"HelmRelease/default/db is uninstalled, since its {part} changes" in refusal
        uid = then

    spec["releaseName"] = "renamed"
    flux.apply(sync("suspended", suspend=True))
    assert workload(cluster, "other") == uid
    resumed = sync("resumed")
    assert "since its release name changes" in flux.forecast(resumed).refusal
    deployed(resumed, entry)
    assert cluster.get("Deployment", "other", "default") is None

    # No Kustomization applies this one. It only takes its chart from the sync's source.
    cluster.apply(release("apart", source="helm", path="./charts/moved"))
    installed(cluster, "apart")
    assert not flux.forecast(sync("harmless")).refusal
    tree |= chart("charts/moved", "mysql")
    assert "HelmRelease/default/apart is uninstalled, since its chart changes" in flux.forecast(sync("last")).refusal


@pytest.mark.matrix
def test_a_sync_that_prunes_on_destroy_has_its_releases_uninstalled_first(cluster, git, stack):
    git.commit(chart("charts/db") | files(apps=[release("db"), release("cache", HERE), release("held")]))
    stack.flux(sync='path="apps", prune_on_destroy=True, health_checks=True').up()
    assert history(cluster) == ["cache.v1", "db.v1", "held.v1"]
    # helm-controller lets this one go with nothing uninstalled, and leaves its HelmChart in our namespace.
    other_tools.flux(cluster, "suspend", "helmrelease", "held", "--namespace=default")

    stack.destroy()
    assert (flux_objects(cluster), history(cluster)) == ({}, ["held.v1"])
    assert [item["metadata"]["name"] for item in cluster.list("Deployment")] == ["held"]


@pytest.mark.matrix
def test_destroy_ends_while_helm_waits_for_a_release_and_the_next_up_finishes_that(cluster, git, stack):
    # The install fails when its controller is stopped, and the remedy for that would be an uninstall.
    install = {"timeout": "1h", "remediation": {"retries": 3}}
    waiting = release("db", install=install, postRenderers=[{"kustomize": {"patches": [NEVER_READY]}}])
    git.commit(chart("charts/db") | files(apps=[waiting]))
    stack.flux(sync='path="apps"').up()
    database = story.uid(wait_until(lambda: cluster.get("Deployment", "db", "default"), 120, "the install to begin"))

    stack.destroy()
    assert (flux_objects(cluster), history(cluster), workload(cluster, "db")) == ({}, ["db.v1"], database)

    git.commit(files(apps=[release("db")]))
    stack.up()
    assert (installed(cluster, "db")["status"], workload(cluster, "db")) == ("deployed", database)


@pytest.mark.matrix
def test_a_flux_that_is_its_own_helm_release_is_adopted_with_nothing_uninstalled(cluster, git, stack):
    folder = other_tools.write_chart(cluster)
    other_tools.helm(HELM, cluster, "install", "flux", folder, "--create-namespace")
    own = {f"charts/flux/{file.relative_to(folder)}": file.read_text() for file in folder.rglob("*.*")}
    git.commit(own | chart("charts/db"))
    spec = {"interval": "1h", "url": git.url, "ref": {"branch": "main"}, "secretRef": {"name": "git-auth"}}
    source = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", HERE, spec=spec)
    itself = release("flux", HERE, path="./charts/flux", targetNamespace=HERE)
    cluster.apply(story.git_secret(git, HERE), source, itself, release("db"))
    installed(cluster, "flux", HERE), installed(cluster, "db")
    database, controller = workload(cluster, "db"), story.uid(cluster.get("Deployment", "helm-controller", HERE))

    stack.flux("adopt=True", None).up(fails=True).says("belongs to HelmRelease", "flux suspend helmrelease flux")
    other_tools.flux(cluster, "suspend", "helmrelease", "flux")
    cluster.delete("HelmRelease", "flux", HERE)
    wait_until(lambda: not cluster.get("HelmRelease", "flux", HERE), what="the HelmRelease to go")
    stack.up()
    assert story.uid(cluster.get("Deployment", "helm-controller", HERE)) == controller

    cluster.patch("HelmRelease", "db", "default", {"spec": {"values": {"size": "large"}}})
    assert installed(cluster, "db")["version"] == 2
    stack.destroy(fails=True).says("HelmRelease default/db")
    stack.destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert (flux_objects(cluster), history(cluster), workload(cluster, "db")) == ({}, ["db.v1", "db.v2"], database)
