"""Size, lockdown, workload identity, shards, storage and OpenShift, as rendered and as an API server takes them."""

import json

import pytest

from flux_components import (
    BucketSource,
    ControllerOptions,
    Controllers,
    Existing,
    GitSource,
    OciSource,
    OptionError,
    Sharding,
    Sops,
    Storage,
    Sync,
    WorkloadIdentity,
    render,
)
from flux_components.options.settings import delivery_settings
from flux_components.render.bootstrap import ROOT, render_syncs
from flux_components.render.instance_controllers import instance_fields
from tests.integration.test_network_options import DIGEST, container, flags, ports, templates
from tests.integration.test_render import EXTRA, by_name
from tests.sandbox import Cluster, data

STORAGE = Storage(storage_class="fast", size="10Gi")


def extras(version):
    return [name for name in EXTRA if (data.release_folder(version) / f"{name}.yaml").exists()]


def everything(version):
    return {
        "components_extra": extras(version),
        "size": "large",
        "cluster_type": "openshift",
        "multitenant": True,
        "object_level_workload_identity": True,
        "multitenant_workload_identity": not version.startswith("2.6."),
        "sharding": Sharding(["a", "x" * 35], persistent=True),
        "storage": STORAGE,
        "host_network": True,
        "anti_affinity": "required",
    }


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as started:
        yield started


@pytest.mark.parametrize("version", data.releases())
def test_the_api_server_accepts_all_profiles_at_once_and_every_listener_has_its_own_port(shared_server, version):
    namespace = f"flux-{version.replace('.', '-')}"
    objects = render(version=version, namespace=namespace, controllers=everything(version))
    applied = [item for item in objects if item["kind"] != "CustomResourceDefinition"]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": applied})
    shared_server.kubectl("apply", "--server-side", "--validate=strict", "-f", "-", input=listed)
    deployments = {item["metadata"]["name"]: item["spec"] for item in shared_server.list("Deployment", namespace)}
    assert ("source-watcher-a" in deployments) == version.startswith(("2.9.", "2.10."))
    assert "notification-controller-a" not in deployments
    numbers = [number for spec in deployments.values() for number in ports(spec["template"]).values()]
    assert len(set(numbers)) == len(numbers)
    assert ports(deployments["source-controller-a"]["template"])["http"] == 23502
    (scraping,) = shared_server.get("NetworkPolicy", "allow-scraping", namespace)["spec"]["ingress"]
    metrics = [ports(spec["template"])["http-prom"] for spec in deployments.values()]
    assert sorted(port["port"] for port in scraping["ports"]) == sorted([8080, *metrics])
    for name, spec in deployments.items():
        rules = spec["template"]["spec"]["affinity"]["podAntiAffinity"]
        (term,) = rules["requiredDuringSchedulingIgnoredDuringExecution"]
        assert term["labelSelector"] == spec["selector"] == {"matchLabels": {"app": name}}
    claims = {item["metadata"]["name"] for item in shared_server.list("PersistentVolumeClaim", namespace)}
    assert claims == {name for name in deployments if name.startswith("source-controller")}


def test_a_shard_has_its_own_objects_and_address_and_its_controllers_options():
    options = {
        "sharding": Sharding("east", key="example.test/region"),
        "image_digests": {"source-controller": DIGEST},
        "env": {"A": "shared", "B": "shared", "C": "shared"},
        "overrides": {
            "source-controller": {"env": {"B": "controller", "C": "controller"}},
            "source-controller-east": ControllerOptions(env={"C": "shard"}),
        },
    }
    pods = templates(**options)
    main, shard = pods["source-controller"], pods["source-controller-east"]
    assert flags(main)["--watch-label-selector"] == "!example.test/region"
    assert flags(shard)["--watch-label-selector"] == "example.test/region=east"
    assert flags(shard)["--storage-adv-addr"].startswith("source-controller-east.")
    assert "--watch-label-selector" not in flags(pods["notification-controller"])
    assert container(shard)["image"] == container(main)["image"] and container(main)["image"].endswith(DIGEST)
    assert [item["value"] for item in container(main)["env"][-3:]] == ["shared", "controller", "controller"]
    assert [item["value"] for item in container(shard)["env"][-3:]] == ["shared", "controller", "shard"]
    service = by_name(render(version="2.8.8", controllers=options))["Service/source-controller-east"]
    assert (
        service["spec"]["selector"] == {"app": shard["metadata"]["labels"]["app"]} == {"app": "source-controller-east"}
    )


def test_only_persistent_shards_get_a_volume():
    def behind_data(template):
        (mount,) = [mount for mount in container(template)["volumeMounts"] if mount["mountPath"] == "/data"]
        (volume,) = [volume for volume in template["spec"]["volumes"] if volume["name"] == mount["name"]]
        return volume.get("persistentVolumeClaim", {}).get("claimName")

    for persistent, claim in ((False, None), (True, "source-controller-a")):
        pods = templates(storage=STORAGE, sharding={"shards": ["a"], "persistent": persistent})
        assert behind_data(pods["source-controller"]) == "source-controller"
        assert behind_data(pods["source-controller-a"]) == claim


def test_resources_and_flags_win_over_the_size():
    helm = templates(size="large", resources={"limits": {"memory": "8Gi"}}, extra_args="--concurrent=3")[
        "helm-controller"
    ]
    assert container(helm)["resources"]["limits"] == {"cpu": "3000m", "memory": "8Gi"}
    assert (flags(helm)["--concurrent"], flags(helm)["--requeue-dependency"]) == ("3", "5s")


@pytest.mark.parametrize("version", data.RELEASES)
def test_without_object_level_identity_the_controllers_lose_the_right_to_make_tokens_and_no_other(version):
    data.release_folder(version)

    def rules(**options):
        return by_name(render(version=version, controllers=options))["ClusterRole/crd-controller-flux-system"]["rules"]

    left = rules(object_level_workload_identity=False)
    assert [rule["resources"] for rule in rules() if rule not in left] == [["serviceaccounts/token"]]


@pytest.mark.parametrize("cluster_type", ["aws", "azure", "gcp", "Kubernetes"])
def test_other_cluster_types_change_nothing(cluster_type):
    assert render(version="2.8.8", controllers={"cluster_type": cluster_type}) == render(version="2.8.8")


def syncs_under(controllers):
    cloud = WorkloadIdentity("aws")
    syncs = [
        Sync("apps", decryption=Sops()),
        Sync("team", service_account="team", source=GitSource("https://git.example.test/team")),
        Sync("own", source=OciSource("oci://example.test/own", auth=WorkloadIdentity("gcp", service_account="own"))),
        Sync("keys", source=BucketSource("keys", endpoint="s3.example.test", provider="aws", auth=Existing("keys"))),
    ]
    rendered = render_syncs(
        "flux-system",
        OciSource("oci://example.test/fleet", auth=cloud),
        delivery_settings({}),
        syncs,
        controllers=controllers,
        secret_names={},
        health_timeout="5m",
        scanned_hosts={},
    )

    def accounts(objects):
        """Those of the source, the Kustomization and its decryption."""
        spec = objects.kustomization["spec"]
        parts = (objects.source.get("spec", {}), spec, spec.get("decryption", {}))
        return [part.get("serviceAccountName") for part in parts]

    return {name: accounts(objects) for name, objects in rendered.items()}


def test_under_lockdown_a_bootstraps_syncs_keep_the_controllers_accounts_unless_they_name_one():
    nothing = [None, None, None]
    assert syncs_under(Controllers()) == {
        ROOT: nothing,
        "apps": nothing,
        "team": [None, "team", None],
        "own": ["own", None, None],
        "keys": nothing,
    }
    assert syncs_under(Controllers(multitenant=True, multitenant_workload_identity=True)) == {
        ROOT: ["source-controller", "kustomize-controller", None],
        "apps": [None, "kustomize-controller", "kustomize-controller"],
        "team": [None, "team", None],
        "own": ["own", "kustomize-controller", None],
        "keys": [None, "kustomize-controller", None],
    }


def fields(newest_version="2.9.x", **options):
    return instance_fields(
        Controllers(**options), newest_version, namespace="flux-system", pull_secret=None, api_server={}
    )


@pytest.mark.parametrize(("newest_version", "is_added"), [("2.9.x", False), ("2.10.0", True), (None, True)])
def test_an_instance_that_may_run_flux_2_10_adds_the_right_to_make_tokens(newest_version, is_added):
    assert ("serviceaccounts/token" in str(fields(newest_version, object_level_workload_identity=True))) == is_added
    assert fields(newest_version)[1] == []


def test_an_instance_gets_only_what_differs_from_the_operators_defaults():
    bare = {"distribution": {"registry": "ghcr.io/fluxcd"}}
    assert fields() == (bare, [])
    assert fields(components=Controllers().components[::-1], object_level_workload_identity=False) == (bare, [])
    assert fields(network_policy=False) == (bare | {"cluster": {"networkPolicy": False}}, [])
    assert fields(sharding=Sharding(["a"])) == (bare | {"sharding": {"shards": ["a"]}}, [])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Controllers(size="larg"), r'size: .*Did you mean "large"'),
        (lambda: Controllers(cluster_type="eks"), r"cluster_type: .*kubernetes, openshift, aws"),
        (lambda: Controllers(multitenant="false"), r"multitenant: expected True or False"),
        (lambda: Controllers(tenant_service_account="flux"), r"tenant_service_account: .*Add multitenant=True"),
        (
            lambda: Controllers(multitenant=True, tenant_kubeconfig_service_account="flux"),
            r"tenant_kubeconfig_service_account: .*Add multitenant_workload_identity=True",
        ),
        (
            lambda: Controllers(multitenant_workload_identity=True, object_level_workload_identity=False),
            r"object_level_workload_identity: is False",
        ),
        (lambda: Controllers(sharding=["a"]), r"sharding: .*Pass Sharding\("),
        (lambda: Controllers(sharding=Sharding("a", persistent=True)), r"sharding: .*Add storage="),
        (lambda: Controllers(sharding=Sharding("a"), components="notification-controller"), r"sharding: none of"),
        (lambda: Controllers(storage=STORAGE, components="helm-controller"), r"storage: is for source-controller"),
        (lambda: Controllers(overrides={"helm-controller-a": {}}), r"overrides: .*not among the components"),
        (
            lambda: Controllers(sharding=Sharding("a"), image_digests={"helm-controller-a": DIGEST}),
            r'image_digests: .*Did you mean "helm-controller"',
        ),
        (
            lambda: Controllers(
                sharding=Sharding("a"), overrides={"helm-controller-a": {"service_account_annotations": {"a": "b"}}}
            ),
            r"service_account_annotations: a shard runs as its controller's",
        ),
        (lambda: Sharding([]), r"shards: is empty"),
        (lambda: Sharding(None), r"shards: is empty"),
        (lambda: Sharding(["a", "a "]), r"listed twice"),
        (lambda: Sharding(["East"]), r"not a valid name"),
        (lambda: Sharding(["x" * 36]), r"too long"),
        (lambda: Sharding("a", key="a b"), r"key: .*not a valid key"),
        (lambda: fields(sharding=Sharding("1")), r'shards: .*Call it "shard-1"'),
        (lambda: fields(sharding=Sharding("on")), r'shards: .*Call it "shard-on"'),
        (lambda: Storage(size="1Gi"), r"storage_class"),
        (lambda: Storage(storage_class="fast", size=10), r"size: .*with its unit"),
        (lambda: Storage(storage_class="fast", size="500m"), r"size: .*with its unit"),
        (lambda: Storage(storage_class="fast", size="0Gi"), r"size: .*not a size"),
        (lambda: Storage(storage_class="fast", size="10GB"), r"size: .*not a Kubernetes quantity"),
        (lambda: templates(sharding=Sharding("a"), host_network=True, first_host_port=65450), r"too few ports"),
        (
            lambda: templates(components_extra=EXTRA, sharding=Sharding("a"), overrides={"source-watcher-a": {}}),
            r"source-watcher has no shards in Flux 2\.8\.8",
        ),
        (
            lambda: data.release_folder("2.6.4") and templates("2.6.4", multitenant_workload_identity=True),
            r"multitenant_workload_identity: needs Flux 2\.7",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_on(make, message):
    with pytest.raises(OptionError, match=message):
        make()
