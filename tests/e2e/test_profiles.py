"""Lockdown, a shard and a volume, with the real controllers."""

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects, kustomization, manifest
from tests.sandbox import wait_until

PROFILES = """Controllers(
    components=["source-controller", "kustomize-controller"],
    size="medium",
    multitenant=True,
    multitenant_workload_identity=True,
    tenant_service_account="tenant",
    sharding=Sharding(["east"]),
    storage=Storage(storage_class="fast", size="1Gi"),
)"""


def volume(name, storage_class):
    """The stand-in node mounts nothing, but the scheduler waits until a claim is bound."""
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/unused"}}
    return manifest("v1", "PersistentVolume", name, spec=spec | {"storageClassName": storage_class})


def on_shard(shard, item):
    return item | {"metadata": item["metadata"] | {"labels": {"sharding.fluxcd.io/key": shard}}}


def tenant(git):
    """An account that may edit its own namespace, a source, and Kustomizations that stay inside it or do not."""
    rights = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": "team"}],
    }
    source = {"interval": "1h", "url": git.url, "ref": {"branch": "main"}, "secretRef": {"name": "git-auth"}}
    platforms = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    return [
        manifest("v1", "ServiceAccount", "tenant", "team"),
        manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "tenant", "team", **rights),
        on_shard("east", manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", "team", spec=source)),
        on_shard("east", kustomization("inside", "./inside", "team", retryInterval="2s")),
        on_shard("east", kustomization("outside", "./outside", "team")),
        on_shard("west", kustomization("without-shard", "./inside", "team")),
        kustomization("borrowing", "./inside", "team", sourceRef=platforms),
    ]


def test_a_bootstrap_locks_a_tenant_down_on_a_shard_and_takes_its_volume_along(cluster, git, stack):
    cluster.apply(volume("one", "fast"), story.namespace("team"), story.git_secret(git, "team"))
    git.commit(files(tenants=tenant(git), inside=[config_map("mine", "team")], outside=[config_map("theirs")]))
    stack.bootstrap(f'controllers={PROFILES}, syncs=[Sync("tenants", path="tenants")]')
    stack.up(fails=True).says("What Kustomization flux-system/tenants delivers fails")

    def status(kind, name, namespace="team"):
        return cluster.get(kind, name, namespace)["status"]

    def wait_for_refusal(name, words):
        wait_until(lambda: words in str(status("Kustomization", name)), what=f"Flux to refuse {name}")

    wait_until(lambda: cluster.get("ConfigMap", "mine", "team"), what="the tenant's ConfigMap")
    wait_for_refusal("outside", 'User "system:serviceaccount:team:tenant" cannot')
    wait_for_refusal("borrowing", "cross-namespace references have been blocked")
    assert cluster.get("ConfigMap", "theirs", "default") is None
    assert "conditions" not in status("Kustomization", "without-shard")
    sources = (status("GitRepository", "apps"), status("GitRepository", "flux-system", "flux-system"))
    assert len({source["artifact"]["url"].split("/")[2] for source in sources}) == 2
    assert cluster.get("PersistentVolumeClaim", "source-controller", "flux-system")["status"]["phase"] == "Bound"
    git.commit({f"tenants/kustomization-{name}.yaml": None for name in ("outside", "borrowing")})
    stack.up()
    assert stack.up("--refresh").changes == []

    history = git.log()
    stack.bootstrap(f"controllers={PROFILES.replace('fast', 'slow')}").up(fails=True).says(
        'has 1Gi of the class "fast"', 'cannot change that to 1Gi of the class "slow"'
    )
    assert git.log() == history

    stack.destroy()
    assert flux_objects(cluster) == {}
    assert cluster.list("PersistentVolumeClaim") == []
    assert cluster.get("ConfigMap", "mine", "team")


@pytest.mark.matrix
def test_an_installs_own_sync_works_under_lockdown_and_a_shards_standby_is_not_waited_for(cluster, git, stack):
    cluster.apply(volume("one", "fast"), story.namespace("platform"))
    git.commit(files(root=[config_map("hello")]))
    controllers = """Controllers(
        components=["source-controller", "kustomize-controller"],
        multitenant=True,
        tenant_service_account=late("account", "tenant"),
        sharding=Sharding(["east"]),
        storage=Storage(storage_class=late("class", "fast"), size="1Gi"),
        overrides={"source-controller-east": ControllerOptions(replicas=2)},
    )"""
    stack.flux(f'namespace=Existing("platform"), ready_timeout="40s", controllers={controllers}', 'ready_timeout="40s"')
    assert "create PersistentVolumeClaim flux-source-controller" in stack.preview().changes
    stack.up()
    assert cluster.get("ConfigMap", "hello", "default")
    shard = cluster.get("Deployment", "source-controller-east", "platform")["status"]
    assert (shard["replicas"], shard["readyReplicas"]) == (2, 1)

    stack.destroy()
    wait_until(lambda: not cluster.list("PersistentVolumeClaim"), what="the claim to go")


@pytest.mark.matrix
@pytest.mark.parametrize("installer", ["install", "bootstrap", "operator"])
def test_the_steps_that_a_refused_change_of_class_names_work(cluster, stack, installer):
    cluster.apply(volume("one", "fast"), volume("two", "slow"))

    def program(storage_class):
        storage = storage_class and f'Storage(storage_class="{storage_class}", size="1Gi")'
        options = f'controllers=Controllers(components="source-controller,kustomize-controller", storage={storage})'
        if installer == "bootstrap":
            return stack.bootstrap(options)
        return stack.flux(options, None) if installer == "install" else stack.operator(options, source="")

    program("fast").up()
    program("slow").preview(fails=True).says("Run `pulumi up` without storage, and then with the new one")
    program(None).up()
    program("slow").up()
    assert cluster.get("PersistentVolumeClaim", "source-controller", "flux-system")["spec"]["volumeName"] == "two"
