"""render() beside the flux CLI, real kustomize and a real API server."""

import json
import random
import subprocess

import pytest
import yaml

from flux_components import ControllerOptions, Controllers, Existing, OptionError, render
from tests.sandbox import Cluster, data, tools

EXTRA = ["image-reflector-controller", "image-automation-controller", "source-watcher"]
CHOICES = {
    "components": [["source-controller"], ["kustomize-controller", "source-controller", "helm-controller"]],
    "components_extra": [EXTRA, EXTRA[:1], EXTRA[2:]],
    "registry": ["registry.example.test:5000/mirror/flux", "docker.io/fluxcd"],
    "image_pull_secret": ["pull"],
    "watch_all_namespaces": [False],
    "log_level": ["debug", "error"],
    "network_policy": [False],
    "cluster_domain": ["eu.example.test"],
    "toleration_keys": [["dedicated"], ["example.test/pool", "node-role.kubernetes.io/control-plane"]],
}
EVERYTHING = Controllers(
    components_extra=EXTRA[:2],
    tolerations=[{"key": "a", "value": 1, "effect": "NoExecute", "toleration_seconds": 30}],
    affinity={
        "node_affinity": {
            "preferred_during_scheduling_ignored_during_execution": [
                {"weight": 1, "preference": {"match_expressions": [{"key": "my_key", "operator": "Exists"}]}}
            ]
        }
    },
    anti_affinity="preferred",
    topology_spread=[{"topologyKey": "topology.kubernetes.io/zone"}],
    node_selector={"pool": "on"},
    priority_class="system-node-critical",
    resources={"limits": {"cpu": 2}},
    replicas=2,
    env={"NO": "no", "TOKEN": {"secret_key_ref": {"name": "a", "key": "b"}}},
    extra_args=["--concurrent=8"],
    labels={"version": "1.10"},
    annotations={"note": "a: b\n# c"},
    service_account_annotations={"example.test/role": "null"},
    overrides={"source-controller": ControllerOptions(anti_affinity="required")},
)


def by_name(objects):
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in objects}


def exported(version, namespace, options):
    flags = [
        f"--{name.replace('_', '-')}={','.join(value) if isinstance(value, list) else str(value).lower()}"
        for name, value in options.items()
    ]
    command = [tools.flux(version), "install", "--export", f"--namespace={namespace}", *flags]
    text = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    return [item for item in yaml.load_all(text, yaml.CSafeLoader) if item]


@pytest.fixture
def kustomize(monkeypatch):
    monkeypatch.setenv("PATH", str(tools.program("kustomize").parent))


@pytest.mark.parametrize("version", ["2.8.8", "2.8.3"])
@pytest.mark.parametrize("seed", range(12))
def test_render_equals_flux_install_export(version, seed):
    chance = random.Random(f"{version}/{seed}")
    share = {0: 0, 1: 1}.get(seed, 0.5)
    options = {name: chance.choice(values) for name, values in CHOICES.items() if chance.random() < share}
    namespace = chance.choice(["flux-system", "gitops", "controller"])
    ours = render(version=version, namespace=namespace, controllers=Controllers(**options))
    theirs = exported(version, namespace, options)
    assert by_name(ours) == by_name(theirs)
    assert len(ours) == len(theirs)


@pytest.mark.parametrize("extra", [[], EXTRA])
def test_an_export_renders_like_the_release_that_it_came_from(extra):
    data.release_folder("2.8.8")
    options = {"version": "2.8.8", "namespace": "gitops", "controllers": Controllers(components_extra=extra)}
    assert by_name(render(**options, distribution=tools.flux("2.8.8"))) == by_name(render(**options))


def test_an_export_of_another_version_is_refused(tmp_path):
    (tmp_path / "gotk-components.yaml").write_text(yaml.safe_dump_all(exported("2.8.3", "flux-system", {})))
    with pytest.raises(Exception, match=r"distribution: .*v2\.8\.3.*2\.8\.8"):
        render(version="2.8.8", distribution=tmp_path)


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("api"), controllers=False) as started:
        yield started


def apply_strictly(cluster, objects, *flags):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.kubectl("apply", "--server-side", "--validate=strict", *flags, "-f", "-", input=listed)


@pytest.mark.parametrize("version", data.releases())
def test_the_api_server_accepts_each_release(shared_server, version):
    data.release_folder(version)
    namespace = f"flux-{version.replace('.', '-')}"
    objects = render(version=version, namespace=namespace, controllers=EVERYTHING)
    crds = [item for item in objects if item["kind"] == "CustomResourceDefinition"]
    # Stored, one release's CRDs would be in the way of the next one's.
    apply_strictly(shared_server, crds, "--dry-run=server")
    apply_strictly(shared_server, [item for item in objects if item not in crds])
    live = shared_server.get("Deployment", "source-controller", namespace)["spec"]["template"]
    assert live["metadata"]["annotations"]["note"] == "a: b\n# c"
    assert live["metadata"]["labels"]["app.kubernetes.io/version"] == f"v{version}"
    assert list(live["spec"]["affinity"]["podAntiAffinity"]) == ["requiredDuringSchedulingIgnoredDuringExecution"]


def test_absent_empty_and_partial_options_give_the_same_defaults():
    default = render(version="2.8.8")
    empties = {
        "components": [],
        "components_extra": [],
        "tolerations": [],
        "affinity": {"nodeAffinity": {}},
        "resources": {"limits": {}},
        "env": {},
        "labels": {},
        "patches": [],
        "overrides": {"helm-controller": {}, "source-controller": ControllerOptions(), "kustomize-controller": None},
    }
    nones = dict.fromkeys(Controllers.__dataclass_fields__)
    for controllers in (None, {}, Controllers(), Controllers(**empties), Controllers(**nones), {"log_level": "info"}):
        assert render(version="v2.8.8", controllers=controllers) == default

    partial = by_name(render(version="2.8.8", controllers=Controllers(resources={"limits": {"memory": "2Gi"}})))
    (container,) = partial["Deployment/helm-controller"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"] == {
        "limits": {"cpu": "1000m", "memory": "2Gi"},
        "requests": {"cpu": "100m", "memory": "64Mi"},
    }


def test_one_controllers_options_are_laid_over_the_shared_ones():
    own = ControllerOptions(tolerations={"key": "own"}, env={"LEVEL": "own", "GOMEMLIMIT": "1GiB"}, replicas=0)
    controllers = Controllers(
        tolerations=[{"key": "shared"}], env={"LEVEL": "shared"}, replicas=3, overrides={"helm-controller": own}
    )
    objects = by_name(render(version="2.8.8", controllers=controllers))

    def summary(name):
        spec = objects[f"Deployment/{name}"]["spec"]
        pod = spec["template"]["spec"]
        variables = [(item["name"], item.get("value")) for item in pod["containers"][0]["env"]]
        return spec["replicas"], [item["key"] for item in pod["tolerations"]], variables[1:]

    assert summary("helm-controller") == (0, ["shared", "own"], [("GOMEMLIMIT", "1GiB"), ("LEVEL", "own")])
    assert summary("kustomize-controller") == (3, ["shared"], [("GOMEMLIMIT", None), ("LEVEL", "shared")])


def test_an_existing_namespace_and_credentials_are_left_out():
    controllers = Controllers(registry_credentials="robot:pass:word")
    objects = render(version="2.8.8", namespace=Existing("platform"), controllers=controllers)
    assert not {"Namespace", "Secret"} & {item["kind"] for item in objects}
    assert "pass:word" not in json.dumps(objects) + repr(controllers)


@pytest.mark.usefixtures("kustomize")
def test_patches_change_what_they_name_and_leave_text_as_text():
    texts = [
        "on",
        "no",
        "1.10",
        "010",
        "1e3",
        "null",
        "~",
        "2026-01-01",
        "12:30",
        "a: b",
        "# c",
        " d ",
        "é\n😀",
        "${x}",
    ]
    base = {"annotations": {f"text-{index}": text for index, text in enumerate(texts)}}
    expected = by_name(render(version="2.8.8", controllers=base))
    merge = """
        apiVersion: apps/v1\r
        kind: Deployment\r
        metadata: {name: helm-controller, annotations: {switch: on, day: 2026-01-01}}\r
    """
    patches = [
        merge,
        {"target": {"kind": "Deployment"}, "patch": [{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]},
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": "allow-scraping"},
            "$patch": "delete",
        },
        {"target": {"name": "buckets.*"}, "patch": '- {op: add, path: /metadata/labels/patched, value: "yes"}'},
    ]
    expected["Deployment/helm-controller"]["metadata"]["annotations"] |= {"switch": "on", "day": "2026-01-01"}
    for item in expected.values():
        if item["kind"] == "Deployment":
            item["spec"]["minReadySeconds"] = 5
    del expected["NetworkPolicy/allow-scraping"]
    expected["CustomResourceDefinition/buckets.source.toolkit.fluxcd.io"]["metadata"]["labels"]["patched"] = "yes"
    assert by_name(render(version="2.8.8", controllers=base | {"patches": patches})) == expected


@pytest.mark.usefixtures("kustomize")
@pytest.mark.parametrize(
    ("operation", "path", "advice"),
    [
        ("add", "/spec/template/spec/tolerations/-", r"patches\[1\]: .*Controllers\(tolerations="),
        ("add", "/spec/template/spec/tolerations/-1", r"patches\[1\]: .*Controllers\(tolerations="),
        ("add", "/spec/template/spec/topologySpreadConstraints/0", r"patches\[1\]: .*Controllers\(topology_spread="),
        ("add", "/spec/template/spec/hostAliases/-", r"patches\[1\]: .*Add /spec/template/spec/hostAliases whole"),
        ("test", "/spec/replicas", r"patches\[1\]: kustomize cannot apply"),
        ("replace", "/metadata/name", "renames or moves"),
    ],
)
def test_a_patch_that_fails_is_named_with_the_way_on(operation, path, advice):
    fine = {"target": {"kind": "Service"}, "patch": [{"op": "add", "path": "/metadata/labels/a", "value": "b"}]}
    target = {"kind": "Deployment", "name": "helm-controller"}
    bad = {"target": target, "patch": [{"op": operation, "path": path, "value": "x"}]}
    with pytest.raises(OptionError, match=advice):
        render(version="2.8.8", controllers=Controllers(patches=[fine, bad, fine]))


def test_a_component_that_the_release_lacks_is_named():
    with pytest.raises(OptionError, match=r'no "source-wacher"\. Did you mean "source-watcher"'):
        render(version="2.8.8", controllers=Controllers(components_extra="source-wacher"))
