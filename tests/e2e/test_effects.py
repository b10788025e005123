"""What the program asks for takes effect and stays so, or is refused before any change."""

import json

import pytest

from flux_components import Controllers, Sharding, Storage, render
from flux_components.render.idle_options import use_by_instance
from tests.e2e.other_tools import flux_bootstrap
from tests.e2e.story import hand_made_source, on_both_clis, our_writes, reconcile
from tests.e2e.test_operator_oracle import oracle  # noqa: F401
from tests.integration.test_patch_targets import TARGETS, marking

FOLDER, HERE = "clusters/prod/flux-system", "flux-system"
TRANSFORMS = """
    def editing(edit, style):
        def edited(spec):
            edit(spec, spec["template"]["spec"]["containers"][0])
            return spec

        def transform(args):
            if args.type_.endswith(":Deployment") and args.name.endswith("helm-controller"):
                spec = Output.from_input(args.props["spec"]).apply(edited)
                return getattr(pulumi, f"Resource{style}Result")(args.props | {"spec": spec}, args.opts)

        return transform

    def scale(spec, container):
        spec["replicas"] = 2

    def extend(spec, container):
        spec["minReadySeconds"] = 1
        container["env"].append({"name": "TEAM", "value": "platform"})
"""
UNDONE = ('changes spec.replicas of the Deployment "helm-controller"', "Make the change with Controllers(...)")


@on_both_clis
def test_a_transform_or_an_option_that_would_not_hold_is_refused_before_any_change(
    api_server, git, registry, new_stack
):
    stack, start = new_stack(api_server), api_server.audit_mark()
    parent = """
    scaling = ResourceOptions(transforms=[editing(scale, "Transform")])
    top = pulumi.ComponentResource("acme:index:Top", "top", None, scaling)
    """
    stack.bootstrap("opts=ResourceOptions(parent=top)", before=TRANSFORMS + parent)
    stack.preview(fails=True).says(*UNDONE)
    stack.up(fails=True).says(*UNDONE)

    for_stack = '    pulumi.runtime.register_stack_transformation(editing(scale, "Transformation"))'
    source = f'OciSource("oci://{registry.address}/root", insecure=True)'
    stack.program(TRANSFORMS + for_stack, f'FluxBootstrapOci("prod", version="2.8.8", source={source}, signing=False)')
    stack.up(fails=True).says(*UNDONE)

    stack.flux('controllers=Controllers(patches=[{"kind": "Deployment", "metadata": {"name": "helm"}}])', None)
    stack.up(fails=True).says("Controllers.patches[0]: selects no object")
    assert (git.log(), our_writes(api_server, start)) == ([], [])


@pytest.mark.matrix
def test_the_clis_files_keep_their_text_and_what_flux_leaves_alone_stays(cluster, git, stack):
    def helm():
        return cluster.get("Deployment", "helm-controller", HERE)["spec"]

    def variables():
        return {one["name"]: one.get("value") for one in helm()["template"]["spec"]["containers"][0]["env"]}

    def patch(**spec):
        body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "any"}, "spec": spec}
        patches = [{"target": {"kind": "Deployment", "name": "helm-controller"}, "patch": json.dumps(body)}]
        overlay = {"resources": ["gotk-components.yaml", "gotk-sync.yaml"], "patches": patches}
        git.commit({f"{FOLDER}/kustomization.yaml": json.dumps(overlay)})

    flux_bootstrap(cluster, git)
    extending = TRANSFORMS + '    pulumi.runtime.register_resource_transform(editing(extend, "Transform"))'
    stack.bootstrap("adopt=True", before=extending).up()
    changed = [
        line for line in git.run("show", "--format=", "-U0", "main").splitlines() if line[:2] not in ("++", "--")
    ]
    assert [line for line in changed if line.startswith("-")] == []
    assert len([line for line in changed if line.startswith("+")]) < 70

    patch(revisionHistoryLimit="${count}")
    options = 'variables={"count": "3", "region": "eu-west"}, controllers=Controllers(env={"ZONE": "${region%%-*}"})'
    stack.bootstrap(options, before=extending).up()
    rolled_out = cluster.get("Deployment", "helm-controller", HERE)["metadata"]["generation"]
    assert reconcile(cluster)["status"] == "True"
    assert (helm()["revisionHistoryLimit"], helm()["minReadySeconds"]) == (3, 1)
    assert (variables()["ZONE"], variables()["TEAM"]) == ("eu", "platform")
    assert cluster.get("Deployment", "helm-controller", HERE)["metadata"]["generation"] == rolled_out
    assert stack.up().changes == []

    patch(minReadySeconds=2)
    stack.preview(fails=True).says('changes spec.minReadySeconds of the Deployment "helm-controller"')


@pytest.mark.matrix
def test_a_shard_can_be_dropped_only_once_it_has_no_objects(api_server, new_stack):
    def shards(*names):
        controllers = f'Controllers(components=["source-controller"], sharding=Sharding({names}))'
        return stack.flux(f"wait_for_ready=False, controllers={controllers}", None)

    def label(shard):
        api_server.kubectl("label", "gitrepository", "theirs", "--overwrite", f"sharding.fluxcd.io/key={shard}")

    stack = new_stack(api_server)
    shards("east", "west").up()
    api_server.apply(hand_made_source())
    label("west")
    start = api_server.audit_mark()
    shards("east").up(fails=True).says("no shard would reconcile", "theirs: west")
    assert our_writes(api_server, start) == []

    label("east")
    stack.up()
    assert api_server.get("Deployment", "source-controller-west", HERE) is None


@pytest.mark.matrix
def test_one_controllers_serves_an_operator_and_its_instance_whose_shards_keep_their_objects(cluster, stack):
    def program(shards, instance="controllers=shared"):
        shared = f"""shared = Controllers(components=["source-controller"], sharding=Sharding({shards}), patches=[
            {{"kind": "Deployment", "metadata": {{"name": name, "labels": {{"patched": "yes"}}}}}}
            for name in ("flux-operator", "source-controller")])"""
        return stack.operator(instance, "controllers=shared", source="", before=shared)

    start = cluster.audit_mark()
    program(["west"], instance=None).up(fails=True).says("Controllers.components: has no effect on FluxOperator")
    assert our_writes(cluster, start) == []

    program(["west"]).up()
    for name in ("flux-operator", "source-controller"):
        assert cluster.get("Deployment", name, HERE)["metadata"]["labels"]["patched"] == "yes"
    cluster.apply(hand_made_source())
    cluster.kubectl("label", "gitrepository", "theirs", "sharding.fluxcd.io/key=west")
    program(["east"]).preview(fails=True).says("no shard would reconcile", "theirs: west")


@pytest.mark.matrix
@pytest.mark.parametrize(("version", "namespace"), [("2.9.4", HERE)])
def test_no_patch_that_the_operator_applies_is_called_idle(oracle):  # noqa: F811
    options = {"sharding": Sharding(["a"], persistent=True), "storage": Storage(storage_class="fast", size="1Gi")}
    for given in ({}, options):
        names = {(item["kind"], item["metadata"]["name"]) for item in render(version="2.9.4", controllers=given)}
        late_labels = ("app.kubernetes.io/instance", "app.kubernetes.io/version", "app.kubernetes.io/managed-by")
        targets = [
            *TARGETS,
            *({"kind": kind, "name": name} for kind, name in sorted(names) if kind != "Namespace"),
            *({"kind": "Deployment", "labelSelector": label} for label in late_labels),
        ]
        patches = [marking(f"mark-{index}", target) for index, target in enumerate(targets)]
        ready, status = oracle.reconcile(given | {"patches": patches})
        assert ready["status"] == "True", ready["message"]
        applied = [entry["id"].split("_") for entry in status["inventory"]["entries"]]
        live = [
            oracle.cluster.get(kind, name, place or None) for place, name, _, kind in applied if kind != "Namespace"
        ]
        marks = {mark for item in live for mark in item["metadata"]["labels"]}
        idle = [setting.key for setting, _ in use_by_instance(Controllers(**given, patches=patches), "2.9.4", []).idle]
        assert [targets[index] for index in idle if f"mark-{index}" in marks] == []
        assert len(idle) >= 10
