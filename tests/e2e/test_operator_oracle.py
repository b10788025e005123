"""What the real operator applies for an instance, beside our own render() of the same options."""

import json
import random

import pytest

from flux_components import Controllers, Existing, OptionError, Sharding, Storage, render
from flux_components.render.instance_controllers import instance_fields
from tests.e2e.operator_differences import comparable
from tests.integration.test_network_options import DIGEST
from tests.integration.test_network_policies import assert_only_flux_is_selected
from tests.integration.test_operator_options import children
from tests.integration.test_render import CHOICES, EVERYTHING
from tests.sandbox import data, operator, tools, wait_until
from tests.sandbox.api import Api, Resource

POD_OPTIONS = (
    *("tolerations", "affinity", "topology_spread", "node_selector", "priority_class", "resources", "replicas"),
    *("extra_args", "labels", "annotations", "service_account_annotations"),
)
PATCHES = [
    {"target": {"kind": "Deployment"}, "patch": [{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]},
    {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "source-controller", "labels": {"a": "on"}}},
]
# An option comes after those that it stands on.
OPTIONS = CHOICES | {name: [getattr(EVERYTHING, name)] for name in POD_OPTIONS} | {
    "anti_affinity": ["preferred", "required"],
    "env": [EVERYTHING.env, {"GOMEMLIMIT": "1GiB", "HOME_OF": "$(RUNTIME_NAMESPACE)", "NUMBER": "010"}],
    "dns_policy": ["ClusterFirstWithHostNet", "Default"],
    "host_network": [True],
    "first_host_port": [20000],
    "tolerate_not_ready": [True, False],
    "api_server": ["https://10.0.0.10:6443"],
    "size": ["small", "medium", "large"],
    "cluster_type": ["openshift", "aws", "azure", "gcp"],
    "multitenant": [True],
    "object_level_workload_identity": [True, False],
    "multitenant_workload_identity": [True],
    "tenant_service_account": ["tenant"],
    "tenant_decryption_service_account": ["decrypter"],
    "tenant_kubeconfig_service_account": ["remote"],
    "storage": [Storage(storage_class="fast", size="10Gi")],
    "sharding": [Sharding(["a", "b"], persistent=True), Sharding(["a"], key="example.test/shard")],
    "overrides": [
        {"source-controller": {"replicas": 3}, "source-controller-a": {"tolerations": [{"key": "shard"}]}},
        {"kustomize-controller": {"anti_affinity": "required", "service_account_annotations": {"own": "1"}}},
    ],
    "image_digests": [{"source-controller": DIGEST}],
    "patches": [PATCHES],
}  # fmt: skip


def sample(version, seed):
    """Seed 0 sets nothing, and seed 1 all that can go together."""
    chance = random.Random(f"{version}/{seed}")
    share = {0: 0, 1: 1}.get(seed, 0.5)
    options = {}
    for name, values in OPTIONS.items():
        value = values[0] if seed == 1 else chance.choice(values)
        if name == "components_extra":
            value = [one for one in value if (data.release_folder(version) / f"{one}.yaml").exists()]
        is_left_out = chance.random() >= share or (name, seed) == ("components", 1)
        is_too_new = name == "multitenant_workload_identity" and version.startswith("2.6.")
        if not is_left_out and not is_too_new and goes_together(options | {name: value}):
            options[name] = value
    return options


def goes_together(options):
    try:
        return bool(Controllers(**options))
    except OptionError:
        return False


class Oracle:
    def __init__(self, cluster, version, namespace):
        self.cluster, self.version, self.namespace = cluster, version, namespace
        self.api = Api(cluster.server, cluster.ca_pem, cluster.token)

    def reconcile(self, options):
        """Apply the instance, and return its status once the operator has dealt with it."""
        controllers = Controllers(**options)
        spec, patches = instance_fields(
            controllers,
            self.version,
            namespace=self.namespace,
            pull_secret=options.get("image_pull_secret"),
            api_server=controllers.api_server_variables,
        )
        spec["distribution"]["version"] = self.version
        spec |= {
            "wait": False,
            "kustomize": {"patches": [one | {"patch": json.dumps(one["patch"])} for one in patches]},
        }
        metadata = {"name": "flux", "namespace": self.namespace}
        instance = {
            "apiVersion": "fluxcd.controlplane.io/v1",
            "kind": "FluxInstance",
            "metadata": metadata,
            "spec": spec,
        }
        stored = self.cluster.apply(instance)
        generation, former = stored["metadata"]["generation"], stored.get("status", {}).get("lastAppliedRevision")

        def outcome():
            status = self.cluster.get("FluxInstance", "flux", self.namespace).get("status", {})
            ready = next((one for one in status.get("conditions", ()) if one["type"] == "Ready"), {})
            if ready.get("observedGeneration") != generation or ready["status"] == "Unknown":
                return None
            # The operator writes its conditions first, and then the rest of the status.
            return (ready["status"] == "False" or status.get("lastAppliedRevision") != former) and (ready, status)

        return wait_until(outcome, 120, "the operator to reconcile")

    def assert_agrees(self, options):
        ready, status = self.reconcile(options)
        assert ready["status"] == "True", ready["message"]
        self._release_claims()
        controllers = Controllers(**options)
        ours = render(version=self.version, namespace=self.namespace, controllers=controllers)
        applied = [entry["id"].split("_") for entry in status["inventory"]["entries"]]
        assert sorted((kind, name) for _, name, _, kind in applied) == sorted(
            (item["kind"], item["metadata"]["name"]) for item in ours
        )
        for item in ours:
            live, defaulted = self._both_as_stored(item)
            assert comparable(live, controllers) == comparable(defaulted, controllers), options

    def _both_as_stored(self, item):
        """A dry run fills in the server's defaults. It also shows that ours could replace theirs in place."""
        metadata = item["metadata"]
        live = self.cluster.get(item["kind"], metadata["name"], metadata.get("namespace"))
        plural = item["kind"].lower().replace("policy", "policie") + "s"
        path = Resource(item["apiVersion"], item["kind"], plural, "namespace" in metadata).path(
            metadata.get("namespace"), metadata["name"]
        )
        versioned = item | {"metadata": metadata | {"resourceVersion": live["metadata"]["resourceVersion"]}}
        return live, self.api.request("PUT", f"{path}?dryRun=All", versioned)

    def _release_claims(self):
        """No controller manager runs, which would."""
        for claim in self.cluster.list("PersistentVolumeClaim", self.namespace):
            if "deletionTimestamp" in claim["metadata"]:
                name = claim["metadata"]["name"]
                self.cluster.patch("PersistentVolumeClaim", name, self.namespace, {"metadata": {"finalizers": None}})


@pytest.fixture
def oracle(api_server, tmp_path, monkeypatch, version, namespace):
    with operator.Operator(tmp_path / "operator", api_server, namespace):
        monkeypatch.setenv("PATH", str(tools.program("kustomize").parent))
        started = Oracle(api_server, version, namespace)
        yield started
        started.api.close()


@pytest.mark.parametrize(
    ("version", "namespace", "seeds"),
    [
        ("2.9.4", "gitops", range(8)),
        ("2.6.4", "flux-system", range(1, 4)),
        *(pytest.param(one, "flux-system", range(30), marks=pytest.mark.matrix) for one in operator.EMBEDDED),
    ],
)
def test_the_operator_applies_what_we_render(oracle, seeds):
    for seed in seeds:
        oracle.assert_agrees(sample(oracle.version, seed))


@pytest.mark.parametrize(("version", "namespace"), [("2.9.4", "gitops")])
def test_a_digest_is_held_to_its_tag_and_a_patch_may_name_the_namespace(oracle):
    pinned = {"image_digests": {"source-controller": f"v1.9.4@{DIGEST}"}, "sharding": Sharding("a")}
    metadata = {"name": "notification-controller", "namespace": "gitops", "labels": {"a": "b"}}
    oracle.assert_agrees(pinned | {"patches": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}]})

    oracle.reconcile(pinned | {"registry": "fluxcd"})
    pod = oracle.cluster.get("Deployment", "source-controller-a", "gitops")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"docker.io/fluxcd/source-controller:v1.9.4@{DIGEST}"

    ready, _ = oracle.reconcile({"image_digests": {"source-controller": f"v1.9.3@{DIGEST}"}})
    assert ready["status"] == "False" and "/image failed" in ready["message"]


@pytest.mark.parametrize(("version", "namespace"), [("2.9.4", "platform")])
def test_in_an_existing_namespace_the_operators_policies_select_only_flux(oracle):
    options = {"controllers": Controllers(sharding=Sharding(["a"])), "wait": False}
    oracle.cluster.apply(children(options, {"namespace": Existing("platform")})["FluxInstance/flux"])
    oracle.cluster.kubectl("wait", "--for=condition=Ready", "fluxinstance/flux", "-n", "platform", "--timeout=100s")
    assert_only_flux_is_selected(oracle.cluster, "platform")


def test_the_fullest_sample_has_every_option():
    # The credentials only decide who makes the Secret that image_pull_secret names.
    assert Controllers.__dataclass_fields__.keys() - sample("2.9.4", 1).keys() == {"components", "registry_credentials"}


@pytest.mark.matrix
def test_the_operator_grants_tokens_under_flux_2_10_when_asked(api_server, tmp_path, monkeypatch):
    monkeypatch.setattr(operator, "EMBEDDED", ("2.10.0",))
    with operator.Operator(tmp_path / "operator", api_server):
        ready, _ = Oracle(api_server, "2.10.0", "flux-system").reconcile({"object_level_workload_identity": True})
    assert ready["status"] == "True", ready["message"]
    assert "serviceaccounts/token" in str(api_server.get("ClusterRole", "crd-controller-flux-system")["rules"])
