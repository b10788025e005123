"""Flux run by the real Flux Operator."""

import json

import pytest

from tests.e2e import artifacts
from tests.e2e.story import (
    commit_platform,
    config_map,
    files,
    flux_objects,
    hand_made_source,
    helm_release,
    is_ready,
    manifest,
    namespace,
    on_both_clis,
    platform_workloads,
    uid,
)
from tests.sandbox import operator, wait_until

NO_SYNC = {"source": ""}
SCHEDULING = """controllers=Controllers(overrides={
    name: ControllerOptions(tolerations=[{"key": name, "operator": "Exists"}], anti_affinity="required")
    for name in ("source-controller", "kustomize-controller")})"""


def instance(cluster, place="flux-system"):
    return cluster.get("FluxInstance", "flux", place)


def pod_spec(cluster, name, place="flux-system"):
    return cluster.get("Deployment", name, place)["spec"]["template"]["spec"]


def names(cluster, kind, place=None):
    return {item["metadata"]["name"] for item in cluster.list(kind, place)}


def is_empty(cluster):
    return not flux_objects(cluster) and not names(cluster, "CustomResourceDefinition")


def resource_set(name):
    """The operator makes a ConfigMap of it, and puts a finalizer on it."""
    made = config_map(f"{name}-made", "flux-system")
    return manifest("fluxcd.controlplane.io/v1", "ResourceSet", name, "flux-system", spec={"resources": [made]})


@on_both_clis
def test_from_empty_to_ready_and_back(cluster, git, stack):
    commit_platform(git)
    more = [config_map("regional", region="${region}"), resource_set("tenants")]
    commit = git.commit(files(apps=more, team=[config_map("beside-flux", "flux-system")], extra=[config_map("extra")]))
    options = f'path="apps", sync_name="apps", variables={{"region": late("region", "eu")}}, {SCHEDULING}'
    source = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"
    extra = f'FluxSync("extra", install=flux, source={source}, path="extra")'

    planned = stack.operator(options, after=extra).preview().changes
    assert is_empty(cluster)
    assert stack.up().changes == planned
    assert stack.outputs() == {"version": "2.8.3", "revision": f"main@sha1:{commit}"}
    assert cluster.get("ConfigMap", "regional", "default")["data"] == {"region": "eu"}
    assert instance(cluster)["spec"]["sync"]["ref"] == "refs/heads/main"
    for name in ("source-controller", "kustomize-controller"):
        pod = pod_spec(cluster, name)
        assert pod["tolerations"] == [{"key": name, "operator": "Exists"}]
        (term,) = pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert term["labelSelector"] == {"matchLabels": {"app": name}}
    assert "tolerations" not in pod_spec(cluster, "helm-controller")
    assert git.private_key.splitlines()[1] not in stack.state()
    workloads = platform_workloads(cluster)
    wait_until(lambda: cluster.get("ConfigMap", "tenants-made", "flux-system"))

    assert stack.up("--refresh").changes == []
    stack.destroy()
    assert is_empty(cluster)
    assert cluster.get("Namespace", "flux-system") is None
    assert platform_workloads(cluster) == workloads
    assert cluster.get("ConfigMap", "extra", "default")


@pytest.mark.matrix
def test_a_verified_artifact_in_an_existing_namespace_and_a_dead_operator(cluster, registry, stack, tmp_path):
    cluster.apply(namespace("platform"))
    mark, reference = cluster.audit_mark(), f"{registry.address}/apps"
    digest = artifacts.flux_push(tmp_path, f"{reference}:1.10", config_map("signed"))
    artifacts.run_tool(tmp_path, "cosign", "generate-key-pair")
    stack.given["public"] = (tmp_path / "cosign.pub").read_text()
    source = f'source=OciSource("oci://{reference}", tag="1.10", insecure=True, verify=given.public),'

    stack.operator("", 'namespace=Existing("platform")', source=source).up(fails=True).says("VerificationError")
    assert cluster.get("ConfigMap", "signed", "default") is None
    artifacts.cosign_sign(tmp_path, "cosign", f"{reference}@{digest}")
    stack.up()
    assert stack.outputs()["revision"] == f"1.10@{digest}"

    cluster.patch("Deployment", "flux-operator", "platform", {"spec": {"replicas": 0}})
    wait_until(lambda: not any(name.startswith("flux-operator") for name in names(cluster, "Pod", "platform")))
    stack.destroy()
    assert not names(cluster, "CustomResourceDefinition")
    assert not flux_objects(cluster, "platform")
    assert not names(cluster, "Secret", "platform") | names(cluster, "Deployment", "platform")
    assert cluster.get("ConfigMap", "signed", "default")
    assert not [write for write in cluster.writes(mark) if (write.resource, write.name) == ("namespaces", "platform")]


@pytest.mark.matrix
def test_the_operator_is_upgraded_before_flux_and_an_artifact_brings_a_newer_flux(cluster, registry, stack, tmp_path):
    older = tmp_path / "older.yaml"
    older.write_text(operator.install_file().read_text().replace(f":v{operator.VERSION}", ":v0.57.0"))
    stack.operator("", f'version="0.57.0", distribution="{older}"', version="2.7.5", **NO_SYNC).up()
    assert stack.outputs() == {"version": "2.7.5"}

    mark = cluster.audit_mark()
    stack.operator(version="2.8.x", **NO_SYNC).up()
    assert stack.outputs() == {"version": "2.8.3"}
    writes = [write for write in cluster.writes(mark) if not write.dry_run]
    first_change = next(index for index, write in enumerate(writes) if write.resource == "fluxinstances")
    operators_pods = [write.verb for write in writes[:first_change] if write.resource == "pods"]
    assert "delete" in operators_pods
    assert pod_spec(cluster, "flux-operator")["containers"][0]["image"].endswith(f":v{operator.VERSION}")

    content = operator.write_storage(tmp_path / "content", ["2.8.3", operator.ONLY_IN_ARTIFACT])
    url = f"oci://{registry.address}/manifests:latest"
    artifacts.run_tool(tmp_path, "flux", "push", "artifact", url, f"--path={content}", "--source=t", "--revision=1")
    changes = stack.operator(f'distribution="{url}"', version="2.8.x", **NO_SYNC).up().changes
    assert changes == ["update FluxInstance flux-instance", "update InstanceReady flux-ready"]
    assert stack.outputs() == {"version": operator.ONLY_IN_ARTIFACT}

    stack.operator(version="2.7.x", **NO_SYNC).preview(fails=True).says("would be a downgrade")
    stack.operator(version="2.99.x", **NO_SYNC).up(fails=True).says("failed. BuildFailed", "no match found")


@pytest.mark.matrix
def test_a_tenants_sync_is_theirs_and_retained_controllers_outlive_the_operator(cluster, git, stack):
    git.commit(files(tenant=[config_map("tenant")]))
    stack.operator(**NO_SYNC).up()
    assert {"cluster", "components", "sync"}.isdisjoint(instance(cluster)["spec"])
    policies = names(cluster, "NetworkPolicy")
    assert len(policies) == 3

    credential = {"identity": git.private_key, "known_hosts": git.known_hosts}
    cluster.apply(manifest("v1", "Secret", "tenant", "flux-system", stringData=credential))
    theirs = {
        "kind": "GitRepository",
        "url": git.url,
        "ref": "refs/heads/main",
        "path": "tenant",
        "pullSecret": "tenant",
    }
    cluster.kubectl(
        "patch", "fluxinstance/flux", "-nflux-system", "--type=merge", "-p", json.dumps({"spec": {"sync": theirs}})
    )
    wait_until(lambda: cluster.get("ConfigMap", "tenant", "default"), 120)

    stack.operator('controllers=Controllers(cluster_type="aws")', **NO_SYNC).up()
    assert theirs.items() <= instance(cluster)["spec"]["sync"].items()
    assert names(cluster, "NetworkPolicy") == policies
    stack.operator('path="tenant"').preview(fails=True).says("has set spec.sync")
    before = flux_objects(cluster)
    stack.destroy(fails=True).says("Kustomization flux-system/flux-system", 'retain=["crds"]')
    assert flux_objects(cluster) == before
    assert "fluxcd.controlplane.io/reconcile" not in instance(cluster)["metadata"]["annotations"]

    options = 'retain=["controllers"], controllers=Controllers(network_policy=False)'
    stack.operator(options, 'retain=["namespace"]', **NO_SYNC).up()
    assert not names(cluster, "NetworkPolicy")
    flux = {name: value for name, value in flux_objects(cluster).items() if "controller" in name or "toolkit" in name}
    stack.destroy()
    assert not [name for name in names(cluster, "CustomResourceDefinition") if "controlplane" in name]
    assert cluster.get("Deployment", "flux-operator", "flux-system") is None
    assert flux.items() <= flux_objects(cluster).items()
    git.commit(files(tenant=[config_map("later")]))
    cluster.kubectl("annotate", "gitrepository/flux-system", "-nflux-system", "reconcile.fluxcd.io/requestedAt=1")
    wait_until(lambda: cluster.get("ConfigMap", "later", "default"))

    stack.up()
    assert flux.items() <= flux_objects(cluster).items()
    assert stack.preview().changes == []
    assert (
        "fluxcd.controlplane.io/name"
        not in cluster.get("Kustomization", "flux-system", "flux-system")["metadata"]["labels"]
    )


@pytest.mark.matrix
def test_edits_of_the_sync_and_the_components_lose_nothing(cluster, git, stack):
    git.commit(files(apps=[config_map("hello"), helm_release("database")], other=[config_map("other")]))
    options = 'path="apps", prune_on_destroy=True'
    stack.operator(f'{options}, sync_name="first"').up()
    hello = uid(cluster.get("ConfigMap", "hello", "default"))

    stack.operator('path="other", sync_name="first"').preview(fails=True).says('allow_prune=["HelmRelease/default/d')
    stack.operator(f'{options}, sync_name="second"').preview(fails=True).says("without sync_name")
    without_helm = 'controllers=Controllers(components=["source-controller", "kustomize-controller"])'
    stack.operator(f'{options}, sync_name="first", {without_helm}').up(fails=True).says("HelmRelease default/database")

    stack.operator(options).up()
    assert names(cluster, "Kustomization") == {"flux-system"}
    assert is_ready(cluster, "flux-system")
    stack.operator('protect=["sync"]', **NO_SYNC).preview(fails=True).says("has the operator delete Kustomization")
    cluster.kubectl("patch", "fluxinstance/flux", "-nflux-system", "--type=merge", '-p={"spec":{"sync":{"ref":"x"}}}')
    stack.operator(**NO_SYNC).up()
    wait_until(lambda: not names(cluster, "Kustomization") | names(cluster, "GitRepository"))
    assert uid(cluster.get("ConfigMap", "hello", "default")) == hello

    stack.operator(options).up()
    stack.destroy()
    assert cluster.get("ConfigMap", "hello", "default") is None
    assert is_empty(cluster)


@pytest.mark.matrix
def test_a_strangers_object_or_a_protected_operator_stops_destroy_before_any_delete(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    stack.operator("", 'protect=["crds"]').up()
    before = flux_objects(cluster)
    stack.destroy(fails=True)
    assert flux_objects(cluster) == before

    stack.operator().up()
    for stranger in (config_map("theirs", "flux-system"), hand_made_source()):
        cluster.apply(stranger)
        stack.destroy(fails=True).says(f"{stranger['kind']} {stranger['metadata']['namespace']}/theirs")
        assert before.items() <= flux_objects(cluster).items()
    stack.destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert is_empty(cluster)
    assert cluster.get("ConfigMap", "hello", "default")


@pytest.mark.matrix
def test_the_instance_succeeds_a_pruning_sync_and_everything_can_be_retained(cluster, git, stack):
    git.commit(files(apps=[config_map("hello")]))
    source = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"
    # Flux prunes only what a sync was the last to apply.
    options = 'path="apps", prune_on_destroy=True, drift_interval="1s"'
    sync = f'FluxSync("apps", install=flux, source={source}, {options})'
    stack.operator('sync_name="apps"', after=sync).preview(fails=True).says("would both own")
    stack.operator(after=sync, **NO_SYNC).up()
    hello = uid(cluster.get("ConfigMap", "hello", "default"))

    stack.operator('path="apps", retain=True', "retain=True").up()
    assert uid(cluster.get("ConfigMap", "hello", "default")) == hello
    before = flux_objects(cluster), uid(instance(cluster))
    stack.destroy()
    stack.preview()
    stack.up()
    assert (flux_objects(cluster), uid(instance(cluster))) == before
