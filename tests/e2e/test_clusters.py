"""Which cluster a component acts on."""

import json
import re
import shutil

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes

THROUGH_PROVIDER = "opts=ResourceOptions(providers=[provider])"


def provider(kubeconfig):
    return f'import pulumi_kubernetes as k8s; provider = k8s.Provider("cluster", kubeconfig={kubeconfig})'


def both(first, second, current):
    documents = [first.kubeconfig_document(name="first"), second.kubeconfig_document(name="second")]
    merged = {key: [entry for one in documents for entry in one[key]] for key in ("clusters", "contexts", "users")}
    return json.dumps(documents[0] | merged | {"current-context": current})


@on_both_clis
def test_a_new_address_changes_nothing_and_a_new_cluster_gets_everything(cluster, second_cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    # Only the provider leads to a cluster, also for the sync, which is given none.
    stack.environment["KUBECONFIG"] = str(stack.folder / "absent")
    stack.given |= {
        "first": json.dumps(cluster.kubeconfig_document()),
        "renamed": json.dumps(cluster.kubeconfig_document(cluster.server.replace("127.0.0.1", "localhost") + "/")),
        "second": json.dumps(second_cluster.kubeconfig_document()),
    }
    stack.flux(THROUGH_PROVIDER, before=provider("given.first")).up()
    installed = flux_objects(cluster)
    start = cluster.audit_mark()

    moved = stack.flux(THROUGH_PROVIDER, before=provider("given.renamed")).up()
    assert {step.name for step in moved.losses} <= {"cluster"}
    assert our_writes(cluster, start) == []
    assert flux_objects(cluster) == installed

    elsewhere = provider("given.renamed") + '; other = k8s.Provider("other", kubeconfig=given.second)'
    stack.flux(THROUGH_PROVIDER, "opts=ResourceOptions(provider=other)", before=elsewhere)
    stack.preview(fails=True).says("is in another cluster")

    stack.flux(THROUGH_PROVIDER, before=provider("given.second")).up()
    assert flux_objects(second_cluster).keys() == installed.keys()
    assert second_cluster.get("ConfigMap", "hello", "default")
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default")
    assert stack.up().changes == []


@on_both_clis
def test_a_switched_kubeconfig_never_harms_the_other_cluster(cluster, second_cluster, git, stack, new_stack):
    git.commit(files(root=[config_map("hello")]))
    # The other cluster's Flux comes from a stack of the same name, so even its marks are the same.
    new_stack(second_cluster).flux().up()
    theirs = flux_objects(second_cluster)
    kubeconfig = stack.folder / "kubeconfig"
    stack.environment["KUBECONFIG"] = str(kubeconfig)
    start = second_cluster.audit_mark()

    def switch(current):
        kubeconfig.write_text(both(cluster, second_cluster, current))

    switch("first")
    with story.rejecting(cluster, "deployments", "helm-controller"):
        stack.flux().up(fails=True)
    switch("second")
    stack.destroy(fails=True).says("now reaches a different cluster")

    switch("first")
    stack.up()
    ours = flux_objects(cluster)
    switch("second")
    stack.preview(fails=True).says("now reaches a different cluster", "switch it back")
    stack.flux('controllers=Controllers(log_level="debug")', None).up("--continue-on-error", fails=True)
    stack.destroy(fails=True, env={"PULUMI_K8S_DELETE_UNREACHABLE": "true"})
    stack.destroy("--refresh", fails=True)
    refusal = stack.destroy("--continue-on-error", fails=True)

    variable, value = re.search(r"run again with (\w+)=(\S+)", refusal.output).groups()
    stack.destroy(env={variable: value})
    assert stack.resources() == []
    assert our_writes(second_cluster, start) == []
    assert flux_objects(second_cluster) == theirs
    assert flux_objects(cluster) == ours


@pytest.mark.matrix
def test_stack_configuration_picks_the_cluster(cluster, second_cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    (stack.folder / "both").write_text(both(cluster, second_cluster, "first"))
    stack.pulumi("config", "set", "kubernetes:kubeconfig", str(stack.folder / "both"))
    stack.pulumi("config", "set", "kubernetes:context", "secnod")
    start = cluster.audit_mark()
    stack.flux().up(fails=True).says('no context "secnod"', "first, second")

    stack.pulumi("config", "set", "kubernetes:context", "second")
    stack.up()
    assert second_cluster.get("ConfigMap", "hello", "default")
    stack.destroy()
    assert flux_objects(second_cluster) == {}

    # Of several files in KUBECONFIG, the first one's current context counts.
    stack.pulumi("config", "rm", "kubernetes:kubeconfig")
    stack.pulumi("config", "rm", "kubernetes:context")
    (stack.folder / "second").write_text(json.dumps(second_cluster.kubeconfig_document(name="second")))
    stack.environment["KUBECONFIG"] = f"{stack.folder / 'second'}:{stack.folder / 'both'}"
    stack.up()
    assert "Kustomization/apps" in flux_objects(second_cluster)
    assert our_writes(cluster, start) == []


@pytest.mark.matrix
def test_a_colleague_whose_kubeconfig_is_elsewhere_sees_no_changes_and_can_destroy(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    mine, theirs = stack.folder / "mine", stack.folder / "theirs"
    shutil.copy(cluster.kubeconfig, mine)
    stack.flux().up(env={"KUBECONFIG": str(mine)})
    mine.rename(theirs)

    colleague = {"KUBECONFIG": str(theirs), "FLUX_COMPONENTS_CACHE": str(stack.folder / "their-cache")}
    assert stack.preview("--expect-no-changes", env=colleague).changes == []
    stack.destroy(env=colleague)
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_destroy_uses_the_latest_credential(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    cluster.kubectl("create", "serviceaccount", "deployer")
    cluster.kubectl(
        "create", "clusterrolebinding", "deployer", "--clusterrole=cluster-admin", "--serviceaccount=default:deployer"
    )
    short_lived = cluster.kubeconfig_document()
    short_lived["users"][0]["user"] = {"token": cluster.kubectl("create", "token", "deployer").strip()}
    stack.given |= {"old": json.dumps(short_lived), "new": json.dumps(cluster.kubeconfig_document())}
    stack.flux(THROUGH_PROVIDER, before=provider("given.old")).up()

    assert stack.flux(THROUGH_PROVIDER, before=provider("given.new")).up().losses == []
    cluster.delete("ClusterRoleBinding", "deployer")
    stack.destroy("--refresh")
    assert flux_objects(cluster) == {}
