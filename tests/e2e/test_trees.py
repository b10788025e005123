"""`up` and `fleet` answer for all that a sync delivers, and for the ref that is in effect."""

import json
import shlex
import subprocess

import pytest

from flux_components.model.objects import annotations, condition
from flux_components.model.readiness import AWAITED, BLAMED, REQUEST
from tests.e2e import story
from tests.e2e.artifacts import write_folder
from tests.e2e.fleet import Fleet
from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files, kustomization
from tests.sandbox import tools, wait_until

HERE = "flux-system"
# Far longer than the harness allows a run, so only an early failure can end a wait.
PATIENT = 'ready_timeout="1h"'
SMALL = 'controllers=Controllers(components=["source-controller", "kustomize-controller"])'


def child(name, source="apps", kind="GitRepository", **spec):
    return kustomization(name, f"./{name}", sourceRef={"kind": kind, "name": source}, **spec)


def after(name):
    return {"dependsOn": [{"name": name}]}


def reason(cluster, name):
    return condition(cluster.get("Kustomization", name, HERE), "Ready").get("reason")


def flux(cluster, *arguments):
    command = [tools.program("flux"), f"--kubeconfig={cluster.kubeconfig}", *arguments]
    subprocess.run(command, env={"HOME": str(cluster.folder)}, check=True, capture_output=True, timeout=120)


def pin(cluster, name, kind="GitRepository", **ref):
    patch = json.dumps({"spec": {"ref": ref}})
    cluster.kubectl("patch", kind, name, "-n", HERE, "--type=merge", "--field-manager=on-call", "-p", patch)


def run_advice(cluster, run):
    command = next(line for line in run.output.splitlines() if line.strip().startswith("kubectl patch "))
    cluster.kubectl(*shlex.split(command)[1:])


def test_a_bootstrap_fails_on_a_missing_folder_two_levels_down_until_it_is_there(cluster, git, stack):
    tree = {"clusters/prod": [child("teams", HERE)], "teams": [child("shop", HERE), child("mail", HERE)]}
    git.commit(files(**tree, mail=[config_map("mail", "later")]))
    stack.bootstrap(f"{SMALL}, {PATIENT}")
    failed = stack.up(fails=True).says("Kustomization flux-system/shop: ArtifactFailed: kustomization path not found")
    assert "Kustomization flux-system/mail" not in failed.output

    git.commit(files(shop=[config_map("shop")]))
    stack.up().says("warning: Kustomization flux-system/mail", 'namespaces "later" not found')
    assert cluster.get("ConfigMap", "shop", "default")
    assert BLAMED not in annotations(cluster.get("Kustomization", HERE, HERE))
    assert REQUEST not in annotations(cluster.get("Kustomization", "teams", HERE))


@pytest.mark.matrix
def test_what_fails_a_run_and_what_is_only_a_warning(cluster, git, stack):
    def up(number, **options):
        return stack.flux(SMALL, f'path="apps", variables={{"run": "{number}"}}, {PATIENT}').up(**options)

    variables = {"substituteFrom": [{"kind": "Secret", "name": "absent"}]}
    hook = {"name": "absent.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook["clientConfig"] = {"service": {"name": "absent", "namespace": "default"}}
    hook["rules"] = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["limitranges"]}]
    cluster.apply(
        story.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "a", webhooks=[hook])
    )
    slow = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "never", "namespace": "default"}]
    apps = [child("secret", postBuild=variables), child("crd"), child("hook"), child("orphan", "absent")]
    apps += [child("slow", healthChecks=slow), child("held", **after("slow"))]
    apps += [child("base"), child("next", **after("base"))]
    folders = {name: [config_map(name)] for name in ("secret", "slow", "base", "next")}
    folders["crd"] = [story.manifest("example.test/v1", "Unserved", "thing", "default")]
    folders["hook"] = [story.manifest("v1", "LimitRange", "limits", "default", spec={"limits": []})]
    git.commit(files(apps=apps, **folders))
    warned = up(1).says(*(f"warning: Kustomization flux-system/{name}" for name in ("secret", "crd", "hook", "orphan")))
    warned.says("waits for GitRepository flux-system/absent: it does not exist")
    assert cluster.get("ConfigMap", "next", "default")
    assert reason(cluster, "held") == "DependencyNotReady"

    invalid = story.manifest("v1", "Service", "invalid", "default", spec={"type": "Bogus"})
    git.commit(files(apps=[child("build"), child("rejected")], rejected=[invalid]) | {"build/a.yaml": "{"})
    # The second run finds them failing already.
    for _ in range(2):
        up(2, fails=True).says("flux-system/build: BuildFailed", "flux-system/rejected: ReconciliationFailed", "Bogus")
    mended = {"build/a.yaml": json.dumps(config_map("build")), "rejected/service-invalid.yaml": ""}
    git.commit(mended)
    up(2)

    git.commit({"build/a.yaml": "{"})
    flux(cluster, "reconcile", "source", "git", "apps")
    wait_until(lambda: reason(cluster, "build") == "BuildFailed")
    up(3).says("warning: Kustomization flux-system/build: BuildFailed")


@pytest.mark.matrix
def test_health_checks_wait_for_the_whole_tree_and_name_the_bottom_of_the_chain(cluster, git, stack):
    def up(timeout, **options):
        return stack.flux("", f'path="apps", health_checks=True, ready_timeout="{timeout}"').up(**options)

    web = story.deployment("web")
    web["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "absent"}
    teams = [child("base", wait=True, timeout="1h"), child("shop", **after("base"))]
    git.commit(files(apps=[child("teams")], teams=teams, base=[web], shop=[story.helm_release("database")]))
    chain = "Kustomization flux-system/shop, which waits for Kustomization flux-system/base, which waits for "
    chain += "Deployment default/web: its pod is unschedulable"
    up("30s", fails=True).says(f"Waiting for {chain}", f"is not ready in time: {chain}", "node affinity/selector")

    cluster.patch(
        "Node", cluster.list("Node")[0]["metadata"]["name"], None, {"metadata": {"labels": {"pool": "absent"}}}
    )
    up("30s", fails=True).says("HelmRelease default/database: its controller has not handled it")

    # The sandbox has no helm-controller.
    ready = {"type": "Ready", "status": "True", "reason": "InstallSucceeded", "message": "", "observedGeneration": 1}
    status = {"status": {"conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
    cluster.kubectl("patch", "hr/database", "--type=merge", "--subresource=status", "-p", json.dumps(status))
    up("1h")

    missing = story.deployment("mail")
    missing["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "other"}
    git.commit(files(apps=[missing]))
    up("30s", fails=True).says("flux-system/apps, which waits for Deployment default/mail: its pod is unschedulable")
    git.commit({"apps/deployment-mail.yaml": None})

    git.commit(files(apps=[child("absent")]))
    # Or the controller may start on the new timeout with the old revision, and check its health for two hours.
    flux(cluster, "reconcile", "source", "git", "apps")
    up("2h", fails=True).says("flux-system/absent: ArtifactFailed: kustomization path not found")


@pytest.mark.matrix
def test_a_secret_that_is_handed_down_stays_out_of_names_and_messages(cluster, git, stack):
    handing = child("teams", postBuild={"substitute": {"passed": "${word}"}})
    named = child("shop")
    named["metadata"]["name"] = "of-${passed}"
    named["spec"]["path"] = "./${passed}"
    git.commit(files(apps=[handing]) | {"teams/a.yaml": json.dumps(named)})
    stack.given["word"] = "hunter2"
    failed = stack.flux(SMALL, 'path="apps", variables={"word": Output.secret(given.word)}').up(fails=True)
    failed.says("Kustomization flux-system/of-[secret]: ArtifactFailed.", "may quote a secret")
    assert "hunter2" not in failed.output + stack.state()
    assert "hunter2" in condition(cluster.get("Kustomization", "of-hunter2", HERE), "Ready")["message"]


@pytest.mark.matrix
def test_a_ref_or_a_release_that_someone_else_has_set_fails_the_run(cluster, git, stack):
    def program(branch):
        source = f'GitSource(given.url, branch="{branch}", auth=SshAuth(given.key, given.known_hosts))'
        return stack.flux(SMALL, f'path="apps", {PATIENT}', source=source)

    git.tag("frozen", git.commit(files(apps=[config_map("hello")])))
    commit = git.commit(files(apps=[config_map("next")]), branch="next")
    program("main").up()
    flux(cluster, "create", "source", "git", "apps", f"--url={git.url}", "--secret-ref=apps-auth", "--tag=frozen")
    failed = program("next").up(fails=True)
    failed.says('GitRepository flux-system/apps: spec.ref.tag was set by the field manager "flux"')
    run_advice(cluster, failed)
    stack.up()
    assert stack.outputs()["revision"] == f"next@sha1:{commit}"

    pin(cluster, "apps", tag="frozen")
    run_advice(cluster, stack.up("--refresh", fails=True).says('spec.ref.tag was set by the field manager "on-call"'))

    cluster.kubectl(
        "set", "image", "-n", HERE, "deploy/kustomize-controller", "manager=ghcr.io/fluxcd/kustomize-controller:v1.0.0"
    )
    other = 'overrides={"source-controller": {"extra_args": ["--concurrent=3"]}})'
    stack.flux(f"{SMALL[:-1]}, {other}", 'path="apps"')
    stack.up(fails=True).says("kustomize-controller: spec.template.spec.containers[manager].image", '"kubectl-set"')
    stack.up("--refresh")
    assert stack.up("--refresh").changes == []


@pytest.mark.matrix
def test_an_instance_answers_for_its_tree_and_its_ref(cluster, git, stack):
    git.commit(files(apps=[child("shop", HERE)]))
    stack.operator(f'path="apps", {SMALL}, {PATIENT}')
    stack.up(fails=True).says("flux-system/shop: ArtifactFailed: kustomization path not found")
    git.tag("frozen", git.commit(files(shop=[config_map("shop")])))
    stack.up()
    assert cluster.get("ConfigMap", "shop", "default")

    pin(cluster, HERE, tag="frozen")
    stack.operator(f'path="apps", interval="2m", {SMALL}, {PATIENT}')
    run_advice(cluster, stack.up(fails=True).says('spec.ref.tag was set by the field manager "on-call"'))
    stack.up()


@pytest.mark.matrix
def test_a_bootstrap_answers_for_its_ref_and_for_the_trees_of_its_further_syncs(cluster, git, stack):
    def program(options=""):
        return stack.bootstrap(f'{SMALL}, {PATIENT}, syncs=[Sync("apps", path="apps")], {options}')

    git.commit(files(apps=[child("shop", HERE)]))
    program().up(fails=True).says("What Kustomization flux-system/apps delivers fails", "shop: ArtifactFailed")
    git.tag("frozen", git.commit(files(shop=[config_map("shop")])))
    stack.up()

    pin(cluster, HERE, tag="frozen")
    failed = program('drift_interval="20m"').up(fails=True)
    run_advice(cluster, failed.says('flux-system/flux-system: spec.ref.tag was set by the field manager "on-call"'))
    stack.up()
    assert stack.outputs()["revision"] == f"main@sha1:{git.log()[0]}"


@pytest.mark.matrix
def test_a_bootstrap_from_a_registry_answers_for_its_tree(cluster, registry, stack):
    stack.given["oci"] = f"oci://{registry.address}"
    write_folder(stack.folder / "apps", child("shop", "apps", "OCIRepository"))
    (stack.folder / "apps/kustomization.yaml").write_text("resources: [kustomization-shop.yaml]")
    stack.program(
        'key = SigningKey("key")',
        'apps = OciArtifact("apps", url=f"{given.oci}/apps", directory="apps", signing=key, insecure=True)',
        'root = OciSource(f"{given.oci}/root", tag="prod", insecure=True)',
        f'FluxBootstrapOci("prod", version="{VERSION}", source=root, signing=key, {SMALL}, {PATIENT},'
        ' syncs=[Sync("apps", source=apps)])',
    )
    stack.up(fails=True).says("flux-system/shop: ArtifactFailed: kustomization path not found")
    write_folder(stack.folder / "apps/shop", config_map("shop"))
    stack.up()
    assert cluster.get("ConfigMap", "shop", "default")


@pytest.mark.matrix
def test_a_fleet_takes_the_release_and_the_controllers_that_git_manages_for_current(tmp_path, git, cluster):
    fleet = Fleet(tmp_path / "fleet", git)
    fleet.flux |= {"mode": "git", "managed_by": "git", "version": "2.8.3", "path": "clusters/prod"}
    fleet.add("only", cluster)
    fleet.run("up")
    path = "clusters/prod/flux-system/gotk-components.yaml"
    git.commit({path: git.files()[path].replace("v2.8.3", "v2.8.8")})
    story.reconcile(cluster)
    status = fleet.run("status").clusters["only"]
    assert (status["state"], status["version"], status["tree"]) == ("current", "2.8.8", {})


@pytest.mark.matrix
def test_a_wave_passes_only_if_all_that_was_ready_is_ready_again(tmp_path, git, cluster):
    folders = {"apps": [child("shop", "root"), child("old", "root")], "team": [config_map("team")]}
    commit = git.commit(files(**folders, shop=[config_map("shop")], old=[config_map("old", "absent")]))
    git.tag("frozen", commit)
    fleet = Fleet(tmp_path / "fleet", git)
    fleet.flux |= {"version": "2.8.3", "interval": "1h", "syncs": [{"name": "team", "path": "team"}]}
    fleet.add("canary", cluster, wave=1)
    fleet.run("up")
    status = fleet.run("status", exits=1).clusters["canary"]
    assert (status["state"], status["tree"]) == ("degraded", {"broken": ["Kustomization flux-system/old"]})

    def is_held(said):
        fleet.clusters["later"] = {}
        report = fleet.run("up", exits=1)
        del fleet.clusters["later"]
        assert said in report.clusters["canary"]["message"]
        return report.states == {"canary": "failed", "later": "held"}

    flux(cluster, "suspend", "kustomization", "team")
    pin(cluster, "team", tag="frozen")
    assert "1 broken, 1 pinned, 1 suspended" in fleet.run("status", exits=1, table=True).stdout
    assert is_held('Kustomization flux-system/team is suspended, by the field manager "flux"')
    flux(cluster, "resume", "kustomization", "team")
    assert is_held("GitRepository flux-system/team is pinned: spec.ref.tag")
    pin(cluster, "team", tag=None)

    # Flux meets this policy only when it next applies, as it does after an upgrade.
    fleet.flux["version"] = "2.8.8"
    with story.rejecting(cluster, "configmaps", "shop", ""):
        for _ in range(2):
            assert is_held("flux-system/shop: ReconciliationFailed")
        assert fleet.run("status", exits=1).states == {"canary": "failed"}
    passed = fleet.run("up").clusters["canary"]
    assert (passed["state"], passed["version"]) == ("current", "2.8.8")
    assert passed["warnings"] == ["Kustomization flux-system/old is failing: ReconciliationFailed."]
    assert AWAITED not in annotations(
        cluster.get("CustomResourceDefinition", "kustomizations.kustomize.toolkit.fluxcd.io")
    )
