"""A Flux that manages itself from Git passes to the operator."""

import pytest

from tests.e2e import story
from tests.e2e.other_tools import flux_bootstrap, kubectl_apply
from tests.e2e.story import config_map, deployment, files, flux_objects, helm_release, our_writes, uid
from tests.sandbox import wait_until
from tests.sandbox.operator import install_file

HERE = "flux-system"
PATH = 'path="clusters/prod"'
WORKLOADS = [config_map("hello"), deployment("web"), helm_release("database")]
OWN_FILES = [f"clusters/prod/{HERE}/{name}.yaml" for name in ("gotk-components", "gotk-sync", "kustomization")]


def everything(cluster):
    workloads = [cluster.get(item["kind"], item["metadata"]["name"], "default") for item in WORKLOADS]
    return flux_objects(cluster) | {"workloads": [uid(item) for item in workloads]}


def assert_nothing_is_lost_once_the_files_leave_git(cluster, git, before):
    commit = git.commit(dict.fromkeys(OWN_FILES))
    assert commit in story.reconcile(cluster)["message"]
    after = everything(cluster)
    assert {name: after.get(name) for name in before} == before
    labels = cluster.get("Deployment", "source-controller", HERE)["metadata"]["labels"]
    assert labels["app.kubernetes.io/managed-by"] == "flux-operator"


def test_the_operator_adopts_what_the_cli_bootstrapped(cluster, git, stack):
    git.commit(files(**{"clusters/prod": WORKLOADS}))
    flux_bootstrap(cluster, git, "--components-extra=image-reflector-controller")
    before, mark = everything(cluster), cluster.audit_mark()
    existing, extra = f'namespace=Existing("{HERE}")', 'Controllers(components_extra=["image-reflector-controller"])'

    def program(instance, operator="adopt=True", **options):
        return stack.operator(instance, operator, version="2.8.x", **options)

    program(PATH).preview(fails=True).says("did not create them", "adopt=True")
    program("adopt=True", source="").preview(fails=True).says("would prune every workload")
    program(f"{PATH}, adopt=True", existing).preview(fails=True).says("would prune the Existing Namespace")
    program(f"{PATH}, adopt=True").preview(fails=True).says("also runs image-reflector-controller")
    stack.operator(f"{PATH}, adopt=True, controllers={extra}", "adopt=True", version="2.x")
    stack.preview(fails=True).says("has Flux 2.8", "this range admits older releases")
    assert our_writes(cluster, mark) == []

    program(f"{PATH}, adopt=True, controllers={extra}").preview().says("The operator takes these over in place")
    stack.up()
    assert_nothing_is_lost_once_the_files_leave_git(cluster, git, before)
    program(f"{PATH}, controllers={extra}", "").up()
    stack.destroy()
    assert not flux_objects(cluster)
    assert uid(cluster.get("Deployment", "web", "default")) in before["workloads"]


@pytest.mark.matrix
def test_our_own_bootstrap_moves_to_the_operator(cluster, git, stack):
    git.commit(files(**{"clusters/prod": WORKLOADS}))
    stack.bootstrap('retain=True, variables={"region": "eu"}', version="2.8.3").up()
    before = everything(cluster)

    stack.operator(f'{PATH}, adopt=True, variables={{"region": "eu"}}', "adopt=True").up()
    assert_nothing_is_lost_once_the_files_leave_git(cluster, git, before)
    assert stack.up("--refresh").changes == []
    stack.destroy()
    assert not flux_objects(cluster)


@pytest.mark.matrix
def test_an_operator_and_an_instance_from_kubectl_are_adopted_and_a_dropped_sync_prunes_nothing(cluster, git, stack):
    git.commit(files(**{"clusters/prod": WORKLOADS}))
    cluster.kubectl("apply", "--server-side", "-f", install_file())
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    sync = {"kind": "GitRepository", "url": git.url, "ref": "refs/heads/main", "path": "clusters/prod"}
    spec = {
        "distribution": {"version": "2.8.3", "registry": "ghcr.io/fluxcd"},
        "sync": sync | {"pullSecret": "git-auth"},
    }
    cluster.apply(story.git_secret(git, HERE))
    kubectl_apply(cluster, story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE, spec=spec))
    cluster.kubectl("wait", "--for=condition=Ready", "fluxinstance/flux", "-n", HERE, "--timeout=240s")
    before = {name: value for name, value in everything(cluster).items() if not name.endswith(f"/{HERE}")}

    stack.operator("adopt=True", 'namespace="elsewhere", adopt=True', source="").preview(fails=True).says(
        "already runs"
    )
    stack.operator("adopt=True", f'namespace=Existing("{HERE}"), adopt=True', source="").up()
    wait_until(lambda: not cluster.list("Kustomization"))
    after = everything(cluster)
    assert {name: after.get(name) for name in before} == before
    stack.destroy(fails=True).says("HelmRelease default/database")
    stack.destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert not cluster.list("CustomResourceDefinition") + cluster.list("Deployment", HERE)
    assert cluster.get("Secret", "git-auth", HERE)


@pytest.mark.matrix
def test_a_retained_flux_that_the_cli_has_bootstrapped_since_is_no_longer_ours(cluster, git, stack):
    # An operator that is busy during destroy would label Flux again, and then delete it.
    stack.operator('retain=["controllers"], reconcile_every="1s"', 'retain=["namespace"]', source="").up()
    before = uid(cluster.get("Deployment", "source-controller", HERE))
    stack.destroy()
    assert uid(cluster.get("Deployment", "source-controller", HERE)) == before
    git.commit(files(**{"clusters/prod": WORKLOADS}))
    flux_bootstrap(cluster, git)
    assert "kustomize.toolkit.fluxcd.io/ssa" not in str(
        cluster.get("Deployment", "source-controller", HERE)["metadata"]
    )
    stack.preview(fails=True).says("did not create them")
