"""FluxHelmRelease on the real helm-controller."""

import pytest

from flux_components.ownership.helm_history import Target
from tests.e2e import charts, helm_releases, story
from tests.e2e.charts import HELM_SOURCE, history, settings
from tests.e2e.leaks import Sweep
from tests.e2e.other_tools import kubectl_apply
from tests.e2e.stack import EITHER, VERSION
from tests.e2e.story import uid

PASSWORD = "correct-horse-battery"
FROM_GIT = "source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"


@pytest.fixture
def repository(tmp_path):
    with charts.Repository(tmp_path / "charts") as started:
        started.add("web", "1.0.0", "1.1.0")
        yield started


@pytest.fixture
def stack(new_stack, full_cluster, repository, registry):
    return new_stack(full_cluster, oci=f"oci://{registry.address}/charts", password=PASSWORD, **repository.given)


def program(stack, install="", **releases):
    controllers = f'Controllers(components=["source-controller", "helm-controller"], {install})'
    return stack.program(
        f'flux = FluxInstall("flux", version="{VERSION}", controllers={controllers})',
        *(
            f'{name} = FluxHelmRelease("{name}", install=flux, {options})\npulumi.export("{name}", {name}.version)'
            for name, options in releases.items()
        ),
    )


def web(version="1.0.0", values="{}", more=""):
    return (
        f'source={HELM_SOURCE}, chart="web", version="{version}", target_namespace="default", values={values}, {more}'
    )


def packed(tag, name="packed", more=""):
    values = '{"auth": {"password": Output.secret(given.password), "user": "app"}, "extras": {"dropped": None}}'
    return (
        f'source=OciSource(given.oci + "/{name}", tag="{tag}", insecure=True), values={values}, '
        f'target_namespace="shop", create_namespace=True, prune_on_destroy=True, {more}'
    )


def urn(stack, kind, name):
    return next(one["urn"] for one in stack.resources() if one["urn"].endswith(f":{kind}::{name}"))


def test_charts_from_three_kinds_of_source_are_installed_upgraded_guarded_and_removed(
    full_cluster, stack, registry, git
):
    cluster, sweep = full_cluster, Sweep({"value": PASSWORD, "login": charts.Repository.password})
    for version in ("1.0.0", "2.0.0"):
        charts.push(cluster, registry.address, "packed", version)
    git.commit(
        charts.files("tool", "0.1.0", folder="charts/tool")
        | charts.files("tool", "0.2.0", folder="moved/here")
        | charts.files("other", "0.1.0", folder="moved/tool")
    )
    releases = {
        "web": web(values='{"greeting": late("host", "db.example.test")}'),
        "packed": packed("1.0.0"),
        "tool": f'{FROM_GIT}, chart="charts/tool", after=[web]',
    }

    def workloads():
        places = (("web", "default"), ("packed", "shop"), ("tool", "flux-system"))
        return [uid(cluster.get("Deployment", *place)) for place in places]

    runs = [program(stack, **releases).up()]
    assert stack.outputs() | {"tool": ""} == {"web": "1.0.0", "packed": "1.0.0+" + digest(cluster), "tool": ""}
    assert settings(cluster, "web", "default")[1]["greeting"] == "db.example.test"
    values = settings(cluster, "packed", "shop")[1]
    assert (values["auth"], values["extras"]) == ({"password": PASSWORD, "user": "app"}, {"kept": "yes"})
    assert history(cluster, "packed", "shop") == ["deployed"]
    before = workloads()
    assert stack.up("--refresh").changes == []

    # The folder's name says nothing: one of another name holds the same chart, and one of the same name another.
    program(stack, **releases | {"tool": f'{FROM_GIT}, chart="moved/tool"'}).preview(fails=True).says(
        "allow_prune: after this change Flux would uninstall the Helm release flux-system/tool",
        'use a chart whose name is "tool"',
    )
    renamed = releases | {"web": web(more='release_name="site"')}
    program(stack, **renamed).up(fails=True).says('To keep it, pass release_name="web"')
    releases |= {"packed": packed("2.0.0"), "tool": f'{FROM_GIT}, chart="moved/here"'}
    runs += [program(stack, **releases).preview().says("Flux will then upgrade the Helm release shop/packed")]
    assert "default/web" not in runs[-1].output
    failing = releases | {"web": web("1.1.0", '{"refuse": late("mood", "mondays")}')}
    runs += [program(stack, **failing).up("--continue-on-error", fails=True).says("the chart refuses mondays")]
    assert settings(cluster, "web", "default")[0] == "1.0.0"
    failing = releases | {"web": web("1.1.0", '{"refuse": Output.secret(given.password)}')}
    runs += [program(stack, **failing).up(fails=True).says("UpgradeFailed")]
    assert PASSWORD in story.withheld_message(cluster, runs[-1])
    sweep.search("state after a failure", stack.state())

    runs += [program(stack, **releases | {"web": web("1.1.0")}).up()]
    assert [stack.outputs()[name].partition("+")[0] for name in releases] == ["1.1.0", "2.0.0", "0.2.0"]
    assert settings(cluster, "web", "default") == ("1.1.0", settings(cluster, "tool", "flux-system")[1])
    stack.up("--replace", urn(stack, "HelmRelease", "web-release"), fails=True).says("cannot be replaced")
    assert workloads() == before
    for run in runs:
        sweep.search("output", run.output + str(run.events))
    sweep.search("state", stack.state())
    for kind in ("HelmRelease", "OCIRepository", "HelmRepository"):
        sweep.search(kind, str([item["spec"] for item in cluster.list(kind)]))
    sweep.search("ConfigMap", str(cluster.list("ConfigMap", "flux-system")))
    assert not sweep.found, sweep.samples

    stack.destroy().says('Destroy kept the namespace "flux-system"')
    assert not cluster.get("CustomResourceDefinition", "helmreleases.helm.toolkit.fluxcd.io")
    assert not cluster.get("Deployment", "packed", "shop") and not history(cluster, "packed", "shop")
    assert [uid(cluster.get("Deployment", *place)) for place in (("web", "default"), ("tool", "flux-system"))] == [
        before[0],
        before[2],
    ]

    shared = 'source=SourceRef("HelmRepository", web.object_name), chart="web", version="1.0.0"'
    program(stack, web=web("1.1.0"), twin=shared).up().says(
        "Flux will then upgrade, in place, the Helm release default/web"
    )
    assert stack.outputs() == {"web": "1.1.0", "twin": "1.0.0"} and len(cluster.list("HelmRepository")) == 1
    assert uid(cluster.get("Deployment", "web", "default")) == before[0]


def digest(cluster):
    return cluster.get("OCIRepository", "packed", "flux-system")["status"]["artifact"]["revision"].split(":")[1][:12]


@pytest.mark.matrix
def test_a_release_or_helm_release_that_is_already_there_needs_adopt(full_cluster, stack):
    cluster = full_cluster
    charts.helm(cluster, "install", "web", charts.saved(cluster, "web", "1.0.0"))
    before = uid(cluster.get("Deployment", "web", "default"))

    program(stack, web=web("1.1.0")).up(fails=True).says("the Helm release default/web already exists", "adopt=True")
    assert not cluster.list("HelmRelease") and history(cluster, "web", "default") == ["deployed"]

    program(stack, web=web("1.1.0", more="adopt=True")).up()
    assert (uid(cluster.get("Deployment", "web", "default")), stack.outputs()) == (before, {"web": "1.1.0"})

    # With Flux's defaults, the release has a short form of default-<name>, and its history is in flux-system.
    name = "old-" + "x" * 50
    chart = {"spec": {"chart": "web", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "web"}}}
    spec = {"interval": "1h", "chart": chart, "targetNamespace": "default", "values": {"greeting": PASSWORD}}
    kubectl_apply(cluster, story.manifest(helm_releases.HELM_API, "HelmRelease", name, "flux-system", spec=spec))
    short = helm_releases.installed(cluster, name, "flux-system")["name"]
    assert Target.wanted_by(cluster.get("HelmRelease", name, "flux-system")) == Target(short, "default", "flux-system")
    before = uid(cluster.get("Deployment", short, "default"))

    def with_old(more):
        return program(
            stack, web=web("1.1.0"), old=web(values='{"greeting": "ours"}', more=f'object_name="{name}", {more}')
        )

    way_on = f'release_name="{short}", storage_namespace="flux-system"'
    with_old(way_on).preview(fails=True).says(f"HelmRelease flux-system/{name}", "adopt=True")
    with_old('release_name="old", adopt=True').up(fails=True).says(f"To keep it, pass {way_on}")
    planned = with_old(f"adopt=True, {way_on}").preview().says("To adopt", "values")
    assert PASSWORD not in planned.output + stack.up().output + stack.state()
    assert settings(cluster, short, "default")[1]["greeting"] == "ours"
    assert uid(cluster.get("Deployment", short, "default")) == before


@pytest.mark.matrix
def test_allow_prune_lets_a_release_move_and_no_object_in_a_charts_way_is_taken(full_cluster, stack):
    cluster = full_cluster
    theirs = cluster.apply(story.config_map("web-settings"))
    program(stack, "multitenant=True", web=web()).up(fails=True).says("InstallFailed", "cannot be imported")
    assert cluster.get("ConfigMap", "web-settings", "default") == theirs

    # Nothing in the program changes, and Flux has given up.
    cluster.delete("ConfigMap", "web-settings", "default")
    stack.up()
    program(stack, "multitenant=True", web=web(more='release_name="site", allow_prune=True'))
    stack.up().says("uninstall the Helm release default/web, and install the Helm release default/site")
    assert cluster.get("Deployment", "site", "default") and not cluster.get("Deployment", "web", "default")
    assert stack.up().changes == []

    beside_flux = web(more="allow_prune=True, prune_on_destroy=True").replace('target_namespace="default", ', "")
    program(stack, "multitenant=True", web=beside_flux).up()
    assert cluster.get("Deployment", "web", "flux-system") and not cluster.get("Deployment", "site", "default")
    stack.destroy()
    assert not cluster.get("Namespace", "flux-system")


@pytest.mark.matrix
def test_pulumis_flags_and_a_dead_controller_lose_no_release(full_cluster, stack, repository):
    cluster = full_cluster
    pruning = "prune_on_destroy=True"
    program(stack, web=web(values='{"greeting": Output.secret("hi")}', more=pruning)).up()
    before = uid(cluster.get("Deployment", "web", "default"))
    release = urn(stack, "HelmRelease", "web-release")

    for kind, name in (("HelmRepository", "source"), ("Secret", "values"), ("ConfigMap", "values"), ("Claim", "claim")):
        stack.up("--replace", urn(stack, kind, f"web-{name}"), fails=EITHER)
    stack.destroy("--target", release, "--target-dependents", fails=True).says("only part of the component")
    stack.up()
    program(stack, web=web(more=f'release_name="site", {pruning}')).up("--target", release, fails=True)
    assert uid(cluster.get("Deployment", "web", "default")) == before

    repository.add("web", "3.0.0")
    program(stack, web=web("9.0.0", more=pruning)).up(fails=True).says("HelmChart", "9.0.0")
    program(stack, web=web("3.0.0", '{"node": "none"}', f'timeout="5s", {pruning}'))
    stack.up(fails=True).says("Helm upgrade failed for release default/web with chart web@3.0.0")
    program(stack, web=web("3.0.0", more=pruning)).up()

    override = '{"spec": {"values": {"greeting": "theirs"}}}'
    cluster.kubectl("patch", "hr", "web", "-n", "flux-system", "--type=merge", "--field-manager=bot", "-p", override)
    program(stack, web=web("1.0.0", more=pruning)).up(fails=True).says("not in effect", "spec.values was set by")

    cluster.patch("Deployment", "helm-controller", "flux-system", {"spec": {"replicas": 0}})
    stack.destroy(fails=True).says("helm-controller is not running")
    stack.destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert uid(cluster.get("Deployment", "web", "default")) == before


@pytest.mark.matrix
def test_values_that_failed_can_be_taken_back_with_and_without_a_wait(full_cluster, stack):
    cluster = full_cluster

    def with_values(values, more=""):
        return program(stack, web=web(values=values, more=f'timeout="8s", {more}'))

    def has(greeting, status):
        return (settings(cluster, "web", "default")[1]["greeting"], history(cluster, "web", "default")[-1]) == (
            greeting,
            status,
        )

    good, stuck = '{"greeting": "good"}', '{"greeting": "stuck", "node": "none"}'
    with_values(good).up()
    with_values(stuck).up(fails=True)
    with_values(good).up()
    assert has("good", "deployed") and stack.up().changes == []
    cluster.patch("HelmRelease", "web", "flux-system", {"spec": {"suspend": True}})
    assert stack.preview().changes == []
    cluster.patch("HelmRelease", "web", "flux-system", {"spec": {"suspend": None}})

    with_values(stuck, "wait_for_ready=False").up()
    story.wait_until(lambda: has("stuck", "failed"), 60)
    assert stack.up("--refresh").changes == []
    with_values(good, "wait_for_ready=False").up()
    story.wait_until(lambda: has("good", "deployed"), 60)
