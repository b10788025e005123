"""An option or a patch takes effect, or is refused."""

import dataclasses

import pulumi
import pytest

from flux_components import (
    Controllers,
    Existing,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    GitSource,
    OciSource,
    OptionError,
    Sharding,
    Storage,
    testing,
)

GIT = GitSource("https://git.example.test/fleet")
DIGEST = "sha256:" + "ab" * 32
HELM_ONLY, SOURCE_ONLY = {"components": ["helm-controller"]}, {"components": ["source-controller"]}


def marking(**target):
    return {"target": target, "patch": {"kind": "Any", "metadata": {"name": "any", "labels": {"marked": "yes"}}}}


def operator(controllers=None, **arguments):
    return FluxOperator("operator", version="0.58.1", controllers=controllers, **arguments)


def instance(controllers=None, below=None, version="2.9.x", **arguments):
    return FluxInstance("flux", operator=below or operator(), version=version, controllers=controllers, **arguments)


COMPONENTS = {
    "install": lambda controllers: FluxInstall("flux", version="2.9.4", controllers=controllers),
    "git": lambda controllers: FluxBootstrapGit("flux", version="2.9.4", source=GIT, path="a", controllers=controllers),
    "oci": lambda controllers: FluxBootstrapOci(
        "flux",
        version="2.9.4",
        source=OciSource("oci://example.test/root", tag="a"),
        signing=False,
        controllers=controllers,
    ),
    "operator": operator,
    "instance": instance,
    "both": lambda controllers: instance(controllers, operator(controllers)),
}


def objects(program):
    return [item.manifest for item in testing.run(program, patches="skip").objects]


def refusal(program):
    with pytest.raises(OptionError) as caught:
        testing.run(program, patches="skip")
    return str(caught.value)


# For each field a value, and what that stands on.
IDENTITY = {"multitenant_workload_identity": True}
SAMPLES = {
    "tolerations": ([{"key": "a"}], {}),
    "affinity": ({"nodeAffinity": {"a": "b"}}, {}),
    "anti_affinity": ("required", {}),
    "topology_spread": ([{"topologyKey": "zone"}], {}),
    "node_selector": ({"a": "b"}, {}),
    "priority_class": ("high", {}),
    "resources": ({"limits": {"cpu": "3"}}, {}),
    "replicas": (2, {}),
    "env": ({"A": "b"}, {}),
    "extra_args": (["--a"], {}),
    "labels": ({"a": "b"}, {}),
    "annotations": ({"a": "b"}, {}),
    "service_account_annotations": ({"a": "b"}, {}),
    "components": (["source-controller", "kustomize-controller"], {}),
    "components_extra": (["source-watcher"], {}),
    "registry": ("mirror.example.test/flux", {}),
    "image_digests": ({"source-controller": DIGEST}, {}),
    "image_pull_secret": ("theirs", {}),
    "registry_credentials": ("robot:password", {}),
    "watch_all_namespaces": (False, {}),
    "log_level": ("debug", {}),
    "network_policy": (False, {}),
    "cluster_domain": ("corp.test", {}),
    "toleration_keys": (["a"], {}),
    "host_network": (True, {}),
    "first_host_port": (20000, {"host_network": True}),
    "dns_policy": ("Default", {}),
    "tolerate_not_ready": (True, {}),
    "api_server": ("10.0.0.1", {}),
    "size": ("large", {}),
    "cluster_type": ("openshift", {}),
    "multitenant": (True, {}),
    "tenant_service_account": ("tenant", {"multitenant": True}),
    "object_level_workload_identity": (True, {}),
    "multitenant_workload_identity": (True, {}),
    "tenant_decryption_service_account": ("tenant", IDENTITY),
    "tenant_kubeconfig_service_account": ("tenant", IDENTITY),
    "sharding": (Sharding(["a"]), {}),
    "storage": (Storage(storage_class="a", size="1Gi"), {}),
    "overrides": ({"helm-controller": {"replicas": 2}}, {}),
}


@pytest.mark.parametrize("component", ["install", "operator", "instance"])
def test_each_field_changes_an_object_or_is_refused_by_the_operator(component):
    assert {*SAMPLES, "patches"} == {field.name for field in dataclasses.fields(Controllers)}

    def outcome(options):
        try:
            return objects(lambda: COMPONENTS[component](Controllers(**options)))
        except OptionError as error:
            return error

    plain = outcome({})
    assert outcome({}) == plain
    for field, (value, others) in SAMPLES.items():
        found = outcome(others | {field: value})
        if isinstance(found, OptionError):
            assert component == "operator" and "has no effect on FluxOperator" in found.problem, found
        else:
            assert found != (outcome(others) if others else plain), field


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"first_host_port": 20000}, "first_host_port"),
        ({"api_server": "10.0.0.1", "env": {"KUBERNETES_SERVICE_HOST": "10.0.0.2"}}, "api_server"),
        ({"cluster_domain": "corp.test", "host_network": True}, "cluster_domain"),
        ({"cluster_domain": "corp.test", **HELM_ONLY}, "cluster_domain"),
        ({"size": "large", "components": ["notification-controller"]}, "size"),
        ({"multitenant": True, **SOURCE_ONLY}, "multitenant"),
        ({"object_level_workload_identity": True, "components": ["source-watcher"]}, "object_level_workload_identity"),
        ({**IDENTITY, "components": ["source-watcher"]}, "multitenant_workload_identity"),
        ({**IDENTITY, "tenant_service_account": "a", **HELM_ONLY}, "tenant_service_account"),
        ({**IDENTITY, "tenant_decryption_service_account": "a", **HELM_ONLY}, "tenant_decryption_service_account"),
        ({**IDENTITY, "tenant_kubeconfig_service_account": "a", **SOURCE_ONLY}, "tenant_kubeconfig_service_account"),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(options, argument):
    with pytest.raises(OptionError, match=rf"Controllers\.{argument}: has no effect"):
        Controllers(**options)


def test_a_spread_constraint_that_a_later_one_would_replace_is_refused():
    zone = {"topologyKey": "zone"}
    assert len(Controllers(topology_spread=[zone, zone | {"whenUnsatisfiable": "DoNotSchedule"}]).topology_spread) == 2
    with pytest.raises(OptionError, match=r"topology_spread\[1\]: has the topologyKey of an earlier one"):
        Controllers(topology_spread=[zone, zone | {"maxSkew": 2}])


def test_an_option_needs_only_one_controller_that_reads_it():
    assert Controllers(size="small", components=["notification-controller"], multitenant=True).size == "small"
    assert Controllers(multitenant=True, tenant_service_account="a", size="large", **HELM_ONLY).multitenant
    assert Controllers(host_network=True, dns_policy="ClusterFirstWithHostNet", cluster_domain="a.test").host_network


@pytest.mark.parametrize("component", ["install", "git", "oci", "instance"])
@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"overrides": {"flux-operator": {"replicas": 2}}}, 'overrides["flux-operator"]'),
        ({"image_digests": {"flux-operator": DIGEST}}, 'image_digests["flux-operator"]'),
        ({"patches": [marking(kind="Deployment"), marking(name="image-reflector-controller")]}, "patches[1]"),
        ({"patches": [marking(kind="Deployment", labelSelector="app=source-controller")]}, "patches[0]"),
        ({"patches": [{"kind": "Deployment", "metadata": {"name": "sorce-controller"}}]}, "patches[0]"),
        ({"network_policy": False, "patches": [marking(kind="NetworkPolicy")]}, "patches[0]"),
    ],
)
def test_what_is_meant_for_an_object_that_is_not_there_is_refused(component, options, argument):
    assert refusal(lambda: COMPONENTS[component](Controllers(**options))).startswith(f"Controllers.{argument}: ")


def test_a_patch_of_the_root_reaches_only_an_instance_that_has_one():
    controllers = Controllers(patches=[marking(kind="Kustomization", name="flux-system")])
    assert "through the arguments of its sync" in refusal(lambda: COMPONENTS["git"](controllers))
    assert "selects nothing" in refusal(lambda: instance(controllers))
    assert "marked" in str(objects(lambda: instance(controllers, source=GIT)))


def test_a_label_that_the_install_would_overwrite_is_refused():
    controllers = Controllers(overrides={"helm-controller": {"labels": {"app.kubernetes.io/part-of": "platform"}}})
    assert 'overrides["helm-controller"].labels: the install sets' in refusal(
        lambda: COMPONENTS["install"](controllers)
    )


def test_shards_that_a_release_lacks_are_refused():
    controllers = Controllers(components=["source-watcher"], sharding=Sharding(["a"]))
    assert "sharding: source-watcher has no shards" in refusal(lambda: instance(controllers, version="2.8.x"))
    assert "shards" in str(objects(lambda: instance(controllers, version=">=2.8.0")))


def shared():
    return Controllers(
        size="large",
        overrides={"flux-operator": {"replicas": 2}, "helm-controller": {"env": {"A": pulumi.Output.from_input("b")}}},
        patches=[marking(name="flux-operator"), {"kind": "Deployment", "metadata": {"name": "helm-controller"}}],
    )


def test_one_controllers_serves_both_the_operator_and_its_instance():
    def program():
        below = operator(shared())
        # A call such as this one lets all that is pending run, before there is an instance.
        pulumi.runtime.invoke("pulumi:pulumi:getResource", {"urn": below.urn})
        instance(shared(), below)

    result = testing.run(program, patches="skip")
    assert result.object("Deployment", "flux-operator").manifest["spec"]["replicas"] == 2
    assert result.object("FluxInstance", "flux").manifest["spec"]["cluster"]["size"] == "large"


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda: operator(shared()), "size: has no effect on FluxOperator"),
        (lambda: instance(None, operator(shared())), "size: has no effect on FluxOperator"),
        (lambda: instance({"size": "small"}, operator({"size": "large"})), "size: has no effect on FluxOperator"),
        (lambda: operator({"cluster_type": "openshift"}, namespace=Existing("a")), "cluster_type: has no effect"),
        (lambda: instance(shared()), 'overrides["flux-operator"]: has no effect on FluxInstance'),
        (lambda: COMPONENTS["both"](Controllers(patches=[marking(name="neither")])), "patches[0]: selects none"),
    ],
)
def test_what_serves_neither_of_the_two_is_refused(program, words):
    assert words in refusal(program)
