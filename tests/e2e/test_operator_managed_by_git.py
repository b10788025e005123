"""Flux Operator and its instance, with their manifests in the repository that they sync."""

import copy
import json
import subprocess

import pytest
import yaml

from tests.e2e.story import config_map, decoded, files, flux_objects, kustomization, manifest, reconcile, uid
from tests.e2e.test_operator import instance, is_empty, names, pod_spec
from tests.sandbox import operator, tools, wait_until

HERE, GIT = "flux-system", 'managed_by="git"'
INSTANCE_FILE, OPERATOR_FILE = "prod/flux.yaml", "prod/operator.yaml"
EXPORTS = 'pulumi.export("operator", operator.version); pulumi.export("manifest", flux.manifest)'
TWO = 'components=["source-controller", "kustomize-controller"]'
TOLERATING = 'tolerations=[{"key": "seeded", "operator": "Exists"}]'
SECRET = "known-to-few"
LATER_CRD = "laters.fluxcd.controlplane.io"


def operators_manifests(version=operator.VERSION, *more):
    text = operator.install_file().read_text().replace(f":v{operator.VERSION}", f":v{version}")
    return yaml.safe_dump_all([*filter(None, yaml.safe_load_all(text)), *more])


def crd(name):
    plural, _, group = name.partition(".")
    served = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    named = {"kind": plural[:-1].title(), "plural": plural}
    spec = {"group": group, "scope": "Namespaced", "names": named, "versions": [served]}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def edited(text, version, **spec):
    item = copy.deepcopy(yaml.safe_load(text))
    item["spec"] = {key: value for key, value in (item["spec"] | spec).items() if value is not None}
    item["spec"]["distribution"]["version"] = version
    # Many repositories have it, and destroy must not lose to it.
    item["metadata"]["annotations"] = {"fluxcd.controlplane.io/reconcile": "enabled"}
    return json.dumps(item)


def push(cluster, git, changes):
    """Returns once Flux has applied the commit, and all that it changes has rolled out."""
    commit = git.commit(changes)
    assert reconcile(cluster)["status"] == "True"

    def is_at_rest():
        live = instance(cluster)
        ready = next(condition for condition in live["status"]["conditions"] if condition["type"] == "Ready")
        is_ready = (ready["status"], ready["observedGeneration"]) == ("True", live["metadata"]["generation"])
        running = cluster.list("Pod", HERE)
        return is_ready and len(running) == len(cluster.list("Deployment", HERE)) and live["status"]

    wait_until(is_at_rest, 240, what="the instance")
    cluster.kubectl("rollout", "status", "deployment/flux-operator", "-n", HERE)
    return commit


def pods(cluster):
    return {uid(pod) for pod in cluster.list("Pod", HERE)}


def fields_held_by_us(item):
    entries = [entry for entry in item["metadata"]["managedFields"] if entry["manager"].startswith("flux-components")]
    return {key for entry in entries for key in entry["fieldsV1"]}


def with_managers(cluster, kind, name):
    return json.loads(cluster.kubectl("get", kind, name, "-n", HERE, "-ojson", "--show-managed-fields"))


@pytest.mark.matrix
def test_git_rules_through_an_upgrade_a_revert_a_rebuilt_cluster_and_destroy(
    cluster, second_cluster, git, stack, tmp_path
):
    git.commit(files(prod=[config_map("regional", region="${region}")]))
    seed = f'{GIT}, path="prod", controllers=Controllers({TWO}), common_labels={{"tier": "seeded"}}'

    def program(options=seed, version="2.7.5", region="eu", operators=f"controllers=Controllers({TOLERATING})"):
        options += f', variables={{"region": "{region}"}}'
        return stack.operator(options, f"{GIT}, {operators}", version=version, after=EXPORTS)

    # Until Git holds the instance, a mistake in the program can be put right there.
    planned = program(seed.replace("prod", "typo")).preview().changes
    assert is_empty(cluster)
    assert "create OperatorSeed flux-seed" in planned
    stack.up(fails=True).says("typo")
    program().up()
    assert stack.outputs()["version"] == "2.7.5"
    assert cluster.get("ConfigMap", "regional", "default")["data"] == {"region": "eu"}
    assert pod_spec(cluster, "flux-operator")["tolerations"]
    for kind, name in (("fluxinstance", "flux"), ("deployment", "flux-operator")):
        assert fields_held_by_us(with_managers(cluster, kind, name)) == {"f:metadata"}

    seeded = stack.outputs()["manifest"]
    first = {INSTANCE_FILE: edited(seeded, "2.7.5", commonMetadata=None), OPERATOR_FILE: operators_manifests()}
    push(cluster, git, first)
    assert "commonMetadata" not in instance(cluster)["spec"]
    assert "tolerations" not in pod_spec(cluster, "flux-operator")

    components = ["source-controller", "kustomize-controller", "notification-controller"]
    upgrade = {
        INSTANCE_FILE: edited(seeded, "2.8.3", commonMetadata=None, components=components, wait=False),
        OPERATOR_FILE: operators_manifests("0.59.0", crd(LATER_CRD), crd("widgets.example.test")),
    }
    commit = push(cluster, git, upgrade)
    assert stack.up().changes == []
    now = {"version": "2.8.3", "operator": "0.59.0", "revision": f"main@sha1:{commit}", "manifest": seeded}
    assert stack.outputs() == now
    assert stack.up("--refresh").changes == []
    assert instance(cluster)["spec"]["distribution"]["version"] == "2.8.3"

    program(version="2.9.4").preview(fails=True).says("Git decides the release, and has set 2.8.3")
    program(seed.replace("prod", "other"), region="us").up(fails=True).says("would have no effect", "spec.path")
    assert cluster.get("ConfigMap", f"{HERE}-variables", HERE)["data"] == {"region": "eu"}
    program(operators=f'controllers=Controllers({TOLERATING}, log_level="debug")').preview(fails=True).says("args")

    subprocess.run([tools.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    git.authorize((tmp_path / "key.pub").read_text())
    before, stack.given["key"] = pods(cluster), (tmp_path / "key").read_text()
    program(version="2.8.3", region="us").up()
    assert cluster.get("ConfigMap", "regional", "default")["data"] == {"region": "us"}
    assert decoded(cluster.get("Secret", HERE, HERE))["identity"].strip() == stack.given["key"].strip()
    assert instance(cluster)["spec"]["components"] == components
    assert pods(cluster) == before

    cluster.delete("ClusterRole", "flux-web-user")
    push(cluster, git, {INSTANCE_FILE: edited(seeded, "2.8.3", commonMetadata=None, components=components)})
    assert instance(cluster)["spec"]["wait"] is True
    assert stack.up().changes == ["update OperatorSeed operator-seed"]

    forget = {"FLUX_COMPONENTS_FORGET_CLUSTER": uid(cluster.get("Namespace", "kube-system"))}
    stack.environment["KUBECONFIG"] = str(second_cluster.kubeconfig)
    cluster.stop()
    # The seed's Flux has no such kind, and so could apply nothing of this folder.
    git.commit(
        files(
            prod=[
                manifest("notification.toolkit.fluxcd.io/v1beta3", "Provider", "chat", HERE, spec={"type": "generic"})
            ]
        )
    )
    program().up(env=forget)
    assert stack.outputs()["version"] == "2.8.3"
    assert "notification-controller" in names(second_cluster, "Deployment", HERE)
    assert pod_spec(second_cluster, "flux-operator")["containers"][0]["image"].endswith(":v0.59.0")
    assert stack.up().changes == []
    assert stack.outputs()["operator"] == "0.59.0"

    stack.destroy()
    assert names(second_cluster, "CustomResourceDefinition") == {"widgets.example.test"}
    assert not flux_objects(second_cluster)
    assert second_cluster.get("Namespace", HERE) is None
    assert second_cluster.get("ConfigMap", "regional", "default")


@pytest.mark.matrix
@pytest.mark.parametrize("cli", ["3.277", "3.125"])
def test_a_copy_in_git_stops_the_default_mode_and_switching_restarts_nothing(cluster, git, stack):
    git.commit(files(prod=[config_map("hello")]))
    hidden = f'common_annotations={{"token": Output.secret("{SECRET}")}}'
    options, kept = f'path="prod", controllers=Controllers({TWO}), {hidden}', 'protect=["crds"]'
    stack.operator(options, kept, after=EXPORTS).up()
    copies = {INSTANCE_FILE: edited(stack.outputs()["manifest"], "2.8.3", wait=False)}
    before = pods(cluster), flux_objects(cluster), uid(instance(cluster))

    # The wait of this run has Flux fetch the copy.
    git.commit(copies)
    stack.operator(f'{options}, reconcile_every="2h"', kept).up(fails=True).says("applies FluxInstance", GIT)
    stack.preview(fails=True).says("applies FluxInstance flux-system/flux from its source", "prune: disabled")
    push(cluster, git, {OPERATOR_FILE: operators_manifests()})
    stack.preview(fails=True).says("applies Deployment flux-system/flux-operator from its source")

    planned = stack.operator(f"{options}, {GIT}", f"{kept}, {GIT}").preview().says("From now on Git decides")
    assert not [step for step in planned.losses if step.type.startswith("kubernetes:")]
    stack.up()
    assert (pods(cluster), flux_objects(cluster), uid(instance(cluster))) == before
    assert fields_held_by_us(with_managers(cluster, "fluxinstance", "flux")) == {"f:metadata"}
    assert SECRET not in stack.state() + planned.output
    assert not [change for change in stack.up("--refresh").changes if not change.startswith("discard")]
    assert SECRET not in stack.state()

    stack.operator(options, kept).preview(fails=True).says("take it out of the source")
    push(cluster, git, dict.fromkeys((INSTANCE_FILE, OPERATOR_FILE)))
    stack.operator(options, version="2.9.4").preview(fails=True).says('Pass version="2.8.3" first')
    stack.operator(options).up()
    assert (pods(cluster), flux_objects(cluster), uid(instance(cluster))) == before
    assert instance(cluster)["spec"]["wait"] is True
    assert stack.up("--refresh").changes == []
    stack.destroy()
    assert is_empty(cluster)


@pytest.mark.matrix
def test_a_first_run_notices_the_copy_and_what_git_holds_can_be_adopted(cluster, git, stack, new_stack):
    credential = {"kind": "GitRepository", "url": git.url, "ref": "refs/heads/main", "pullSecret": HERE}
    spec = {
        "distribution": {"version": "2.8.x", "registry": "ghcr.io/fluxcd"},
        "components": ["source-controller", "kustomize-controller"],
        "sync": credential | {"path": "prod"},
    }
    by_hand = manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE, spec=spec)
    # A Kustomization below the root applies them, and so often that destroy has to keep it off.
    below = kustomization("flux", "./flux", interval="1s", sourceRef={"kind": "GitRepository", "name": HERE})
    copy_file = "flux/instance.yaml"
    by_hand["metadata"]["annotations"] = {"fluxcd.controlplane.io/reconcile": "enabled"}
    git.commit(files(prod=[below]) | {copy_file: json.dumps(by_hand), "flux/operator.yaml": operators_manifests()})
    options = f'path="prod", controllers=Controllers({TWO})'
    stack.operator(options).preview(fails=True).says("applies FluxInstance flux-system/flux from its source")

    # This operator does not have that release, so the program's has to start Flux.
    git.commit({copy_file: json.dumps(by_hand).replace("2.8.x", "2.99.x")})
    stack.operator(f"{options}, {GIT}, retain=True", f"{GIT}, retain=True").up(fails=True).says("no match found")
    assert cluster.get("Kustomization", HERE, HERE)["status"]["inventory"]
    push(cluster, git, files(prod=[config_map("hello")]) | {copy_file: json.dumps(by_hand)})
    stack.up()
    assert "kustomize" not in instance(cluster)["spec"]
    assert stack.up("--refresh").changes == []
    before = pods(cluster)
    stack.destroy()

    other = new_stack(cluster, name="other")
    other.operator(f"{options}, {GIT}", GIT).preview(fails=True).says("adopt=True")
    other.operator(f"{options}, {GIT}, adopt=True, prune_on_destroy=True", f"{GIT}, adopt=True", version="2.7.5").up()
    assert other.outputs()["version"] == "2.8.3"
    assert pods(cluster) == before
    other.destroy()
    assert is_empty(cluster)
    assert cluster.get("ConfigMap", "hello", "default") is None
