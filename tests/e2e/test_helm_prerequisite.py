"""HelmPrerequisite, with the real provider's Helm and the real helm-controller."""

import json
import time

import pytest

from tests.e2e import charts, story
from tests.e2e.charts import HELM_SOURCE, history, settings
from tests.e2e.leaks import Sweep
from tests.e2e.stack import VERSION
from tests.e2e.story import uid
from tests.sandbox import SecureRegistry, wait_until

PASSWORD = "correct-horse-battery"
FLUX = f'flux = FluxInstall("flux", version="{VERSION}", opts=ResourceOptions(depends_on=[cni]))'
GIT = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"
SYNC = f'FluxSync("apps", install=flux, source={GIT}, path="apps")'


@pytest.fixture
def repository(tmp_path):
    with charts.Repository(tmp_path / "charts") as started:
        started.add("cni", "1.0.0", "1.1.0", "1.2.0", kind="DaemonSet")
        yield started


@pytest.fixture
def stack_on(new_stack, repository):
    return lambda cluster: new_stack(cluster, password=PASSWORD, **repository.given)


def cni(version="1.0.0", more="", name="cni", chart=None):
    chart = chart or f'source={HELM_SOURCE}, chart="cni", version="{version}"'
    made = f'cni = HelmPrerequisite("{name}", {chart}, target_namespace="kube-system", {more})'
    return f'{made}\npulumi.export("version", cni.version)'


def helm_release(**spec):
    chart = {"spec": {"chart": "charts/cni", "sourceRef": {"kind": "GitRepository", "name": "apps"}}}
    spec = {"interval": "1h", "chart": chart, "releaseName": "cni", "targetNamespace": "kube-system"} | spec
    return story.manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "network", "flux-system", spec=spec)


def uids(cluster):
    return [uid(cluster.get(*named, "kube-system")) for named in (("DaemonSet", "cni"), ("ConfigMap", "cni-settings"))]


def urn(stack, name):
    return next(one["urn"] for one in stack.resources() if one["urn"].endswith(f"::{name}"))


def retained(run):
    return [step.name for step in run.steps if step.retained]


def fetch(cluster):
    now = {"reconcile.fluxcd.io/requestedAt": str(time.monotonic())}
    cluster.patch("GitRepository", "apps", "flux-system", {"metadata": {"annotations": now}})
    wait_until(lambda: cluster.list("HelmRelease"), 120, "the HelmRelease from Git")


def take_over_through_git(cluster, git, version, **spec):
    release = helm_release(storageNamespace="kube-system", values={"greeting": "from git"})
    release["spec"] |= spec
    git.commit(story.files(apps=[release]) | charts.files("cni", version, "DaemonSet", "charts/cni"))
    fetch(cluster)
    wait_until(lambda: settings(cluster, "cni", "kube-system")[0] == version, 120, "Flux's upgrade")
    wait_until(lambda: history(cluster, "cni", "kube-system")[-1] == "deployed", 60)


def test_pulumi_brings_the_network_up_and_leaves_it_to_flux_for_good(full_cluster, git, stack_on):
    cluster, stack = full_cluster, stack_on(full_cluster)
    cluster.await_network_plugin("cni", "kube-system")
    git.commit(story.files(apps=[story.config_map("app")]))
    stack.program(cni(more='values={"greeting": "from pulumi"}'), FLUX, SYNC).up()
    assert cluster.get("ConfigMap", "app", "default") and stack.outputs() == {"version": "1.0.0"}
    before = uids(cluster)

    take_over_through_git(cluster, git, "2.0.0")
    take_over_through_git(cluster, git, "2.1.0")
    revisions = history(cluster, "cni", "kube-system")
    assert stack.up("--refresh").says("Flux has taken the Helm release kube-system/cni over").changes == []
    assert stack.outputs() == {"version": "2.1.0"}
    assert stack.program(cni("1.1.0"), FLUX, SYNC).up().says("now serve only new clusters").changes == []
    stack.up("--replace", urn(stack, "cni-release"))

    assert retained(stack.preview_destroy()) == ["cni-release"]
    stack.destroy()
    assert not cluster.get("CustomResourceDefinition", "helmreleases.helm.toolkit.fluxcd.io")
    # A stack that begins anew finds no HelmRelease and no Flux, and only the history.
    stack.program(cni(more="adopt=True")).up().says("Flux has taken")
    assert retained(stack.destroy()) == ["cni-release"]
    assert (uids(cluster), history(cluster, "cni", "kube-system")) == (before, revisions)
    assert settings(cluster, "cni", "kube-system")[1]["greeting"] == "from git"


def test_until_flux_comes_pulumi_upgrades_and_uninstalls_only_its_own_release(cluster, stack_on):
    stack, sweep = stack_on(cluster), Sweep({"value": PASSWORD, "login": charts.Repository.password})
    secret = 'values={"auth": {"password": Output.secret(given.password)}, "extras": {"dropped": None}}'
    charts.helm(cluster, "install", "cni", charts.saved(cluster, "cni", "0.9.0", kind="DaemonSet"), "-n", "kube-system")
    before = uids(cluster)

    stack.program(cni(more=secret)).up(fails=True).says("the Helm release kube-system/cni already exists", "adopt=True")
    stack.program(cni("7.0.0", "adopt=True")).preview(fails=True).says("chart: Helm cannot load it", "7.0.0")
    runs = [stack.program(cni(more=f"{secret}, adopt=True")).up().says("To adopt, and upgrade in place")]
    version, values = settings(cluster, "cni", "kube-system")
    assert (version, values["auth"], values["extras"]) == ("1.0.0", {"password": PASSWORD}, {"kept": "yes"})
    assert stack.up("--refresh").changes == []

    stack.program(cni("1.1.0", 'values={"refuse": "mondays"}')).up(fails=True).says("the chart refuses mondays")
    stack.program(cni("1.1.0", 'values={"refuse": Output.secret(given.password)}'))
    runs += [stack.preview("--diff"), stack.up(fails=True).says("may quote a secret")]
    for run in runs:
        sweep.search("output", run.output + str(run.events))
    sweep.search("state", stack.state())
    assert not sweep.found, sweep.samples

    stack.program(cni(more='release_name="other"')).up(fails=True).says("release_name: changing it would uninstall")
    stack.program(cni("1.1.0")).up("--replace", urn(stack, "cni-release"))
    assert "auth" not in settings(cluster, "cni", "kube-system")[1]
    assert (stack.outputs(), uids(cluster)) == ({"version": "1.1.0"}, before)
    assert retained(stack.destroy()) == []
    assert not cluster.get("DaemonSet", "cni", "kube-system") and not history(cluster, "cni", "kube-system")


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"suspend": True}, id="it has released nothing"),
        pytest.param({}, id="it has upgraded", marks=pytest.mark.matrix),
        pytest.param({"storageNamespace": "flux-system"}, id="its history is elsewhere", marks=pytest.mark.matrix),
    ],
)
def test_a_destroy_with_no_up_since_a_helm_release_appeared_leaves_the_release(full_cluster, git, stack_on, spec):
    cluster, stack = full_cluster, stack_on(full_cluster)
    git.commit(story.files(apps=[story.config_map("a")]))
    stack.program(cni(), FLUX, SYNC).up()
    before = uids(cluster)
    if spec.get("suspend"):
        git.commit(story.files(apps=[helm_release(storageNamespace="kube-system", **spec)]))
        fetch(cluster)
    else:
        take_over_through_git(cluster, git, "2.0.0", **spec)

    stack.destroy().says("The Helm release kube-system/cni stays, since Flux has taken it over")
    assert not cluster.list("HelmRelease") and uids(cluster) == before


@pytest.mark.matrix
def test_a_release_in_the_same_program_takes_over_and_what_flux_uninstalls_stays_away(full_cluster, stack_on):
    cluster, stack = full_cluster, stack_on(full_cluster)
    release = (
        f'FluxHelmRelease("cni", install=flux, source={HELM_SOURCE}, chart="cni", version="1.1.0", '
        'target_namespace="kube-system", prune_on_destroy=True)'
    )
    stack.program(cni(), FLUX, release).up()
    assert history(cluster, "cni", "kube-system") == ["superseded", "deployed"]
    assert stack.up().changes == []

    stack.program(cni(), FLUX).up()
    for _ in range(2):
        assert stack.program(cni("1.2.0"), FLUX).up("--refresh").changes == []
    assert not history(cluster, "cni", "kube-system") and stack.outputs() == {}


@pytest.mark.matrix
@pytest.mark.parametrize("cli", ["3.277", "3.125"])
def test_failed_killed_retained_and_renamed_releases_go_on_without_a_flag(cluster, stack_on, tmp_path):
    stack = stack_on(cluster)
    stuck = 'values={"node": "none"}, ready_timeout="%s"'
    local = 'chart="cni"'
    for path, text in charts.files("cni", "1.0.0").items():
        (stack.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (stack.folder / path).write_text(text)

    stack.program(cni(chart=local, more=stuck % "3s")).up(fails=True).says("were not ready within 3 s")
    stack.destroy()
    assert not history(cluster, "cni", "kube-system") and not cluster.get("Deployment", "cni", "kube-system")

    stack.program(cni(chart=local, more=stuck % "5m"))
    assert stack.kill("up", lambda: cluster.get("Deployment", "cni", "kube-system"))
    stack.cancel()
    assert history(cluster, "cni", "kube-system") == ["pending-install"]
    stack.program(cni(chart=local, more='ready_timeout="20s"')).up()
    before = uid(cluster.get("Deployment", "cni", "kube-system"))

    # Taking a failed edit back is a change for the cluster, though none for the state.
    stack.program(cni(chart=local, more=stuck % "3s")).up(fails=True)
    stack.program(cni(chart=local, more='ready_timeout="20s"')).up()
    assert history(cluster, "cni", "kube-system")[-2:] == ["failed", "deployed"]
    (stack.folder / "cni/values.yaml").write_text("greeting: edited\n")
    stack.program(cni(chart=local, more="retain=True")).up()
    assert settings(cluster, "cni", "kube-system")[1] == {"greeting": "edited"}
    stack.destroy()

    stack.program(cni(chart=local)).up()
    stack.up("--replace", urn(stack, "cni-claim"), fails=True).says("adopt=True")
    stack.program(cni(chart=local, name="net", more='release_name="cni"')).up(fails=True).says("aliases=")
    with SecureRegistry(tmp_path / "registry") as registry:
        charts.push(cluster, registry.open_address, "cni", "3.0.0")
        login = f'auth=BasicAuth("sandbox", "{registry.password}"), tls=Tls(ca={json.dumps(registry.ca_pem)})'
        chart = f'source=OciSource("oci://{registry.address}/charts/cni", tag="3.0.0", {login})'
        stack.program(
            cni(chart=chart, name="net", more='opts=ResourceOptions(aliases=[pulumi.Alias(name="cni")])')
        ).up()
    assert (stack.outputs(), uid(cluster.get("Deployment", "cni", "kube-system"))) == ({"version": "3.0.0"}, before)

    charts.helm(cluster, "uninstall", "cni", "-n", "kube-system")
    charts.helm(cluster, "install", "cni", charts.saved(cluster, "cni", "0.9.0"), "-n", "kube-system")
    stack.destroy().says("stays, since someone else has released it since")
    assert settings(cluster, "cni", "kube-system")[0] == "0.9.0"


@pytest.mark.matrix
def test_a_wrong_namespace_can_be_corrected_until_there_is_a_release(cluster, stack_on):
    stack = stack_on(cluster)

    def placed(namespace):
        return stack.program(cni(more="wait_for_ready=False").replace("kube-system", namespace))

    placed("kube-sytem").up(fails=True).says('"kube-sytem" not found')
    charts.helm(cluster, "install", "cni", charts.saved(cluster, "cni", "0.9.0"), "-n", "default")
    placed("default").preview(fails=True).says("the Helm release default/cni already exists")
    placed("kube-system").up()
    assert history(cluster, "cni", "kube-system") == ["deployed"]
    placed("kube-public").preview(fails=True).says("target_namespace: changing it would uninstall")


@pytest.mark.matrix
def test_the_release_goes_to_the_providers_cluster_and_to_no_other(cluster, second_cluster, stack_on):
    stack = stack_on(second_cluster)

    def program(kubeconfig):
        stack.given["config"] = kubeconfig.read_text()
        provider = 'import pulumi_kubernetes as k8s; on = k8s.Provider("on", kubeconfig=late("config", given.config))'
        return stack.program(provider, cni(more="opts=ResourceOptions(provider=on)"))

    assert "create HelmInstall cni-release" in program(cluster.kubeconfig).preview().changes
    stack.up()
    assert [history(one, "cni", "kube-system") for one in (cluster, second_cluster)] == [["deployed"], []]
    program(second_cluster.kubeconfig).up()
    assert [history(one, "cni", "kube-system") for one in (cluster, second_cluster)] == [[], ["deployed"]]
    stack.destroy()
    assert not history(cluster, "cni", "kube-system") and not history(second_cluster, "cni", "kube-system")
