"""A Pulumi transform must not change what a bootstrap publishes."""

import copy

import pulumi
import pytest
from pulumi import ResourceOptions

from flux_components import (
    BasicAuth,
    Controllers,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    GitSource,
    OciSource,
    OptionError,
    testing,
)
from flux_components.bootstrap.undone_changes import undone
from flux_components.render.field_paths import dotted

UNKNOWN = object()
POD = {
    "nodeSelector": {"os": "linux"},
    "tolerations": [{"key": "a"}],
    "containers": [{"name": "manager", "args": ["--a"], "env": [{"name": "A", "value": "a"}], "resources": {"a": 1}}],
}


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        (lambda pod: pod["containers"][0]["resources"].update(a=2), ["containers[0].resources.a"]),
        (lambda pod: pod["containers"][0].pop("resources"), ["containers[0].resources"]),
        (lambda pod: pod["containers"][0]["args"].append("--b"), ["containers[0].args"]),
        (lambda pod: pod["containers"][0]["env"].clear(), ["containers[0].env[0]"]),
        (lambda pod: pod["nodeSelector"].update(pool="a"), ["nodeSelector.pool"]),
        (lambda pod: pod["tolerations"][0].update(effect="NoSchedule"), ["tolerations[0].effect"]),
        (lambda pod: pod["containers"][0]["resources"].update(b=2), []),
        (lambda pod: pod["containers"][0]["env"].insert(0, {"name": "B", "value": "b"}), []),
        (lambda pod: pod["containers"].insert(0, {"name": "sidecar"}), []),
        (lambda pod: pod.update(priorityClassName="high"), []),
        (lambda pod: pod.update(nodeSelector=UNKNOWN, containers=[UNKNOWN]), []),
    ],
)
def test_flux_undoes_changes_and_additions_to_what_is_one_value(change, fields):
    change(changed := copy.deepcopy(POD))
    found = undone({"kind": "Deployment", **POD}, {"kind": "Deployment", **changed}, lambda value: value is UNKNOWN)
    assert [*map(dotted, found)] == fields


def git(opts=None, name="flux", **arguments):
    source = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))
    return FluxBootstrapGit(name, opts, version="2.9.4", source=source, path=name, **arguments)


def oci(opts=None):
    return FluxBootstrapOci("flux", opts, version="2.9.4", source=OciSource("oci://example.test/root"), signing=False)


def editing(kind, field, edit, style="transforms"):
    """A transform, or a transformation, that edits one field of the objects of a kind."""

    def edited(value):
        edit(value)
        return value

    def transform(args):
        if not args.type_.endswith(f":{kind}"):
            return None
        if style == "transforms":
            return pulumi.ResourceTransformResult(args.props | {field: edited(args.props[field])}, args.opts)
        props = args.props | {field: pulumi.Output.from_input(args.props[field]).apply(edited)}
        return pulumi.ResourceTransformationResult(props, args.opts)

    return transform


def applying(transform, style, place):
    """The options for a component, to give it the transform from that place."""
    options = ResourceOptions(**{style: [transform]})
    if place == "stack":
        runtime = pulumi.runtime
        (runtime.register_resource_transform if style == "transforms" else runtime.register_stack_transformation)(
            transform
        )
        return None
    if place == "grandparent":
        top = pulumi.ComponentResource("acme:index:Top", "top", None, options)
        return ResourceOptions(
            parent=pulumi.ComponentResource("acme:index:Mid", "a", None, ResourceOptions(parent=top))
        )
    return options


def add_flag(spec):
    spec["template"]["spec"]["containers"][0]["args"].append("--concurrent=9")


everywhere = pytest.mark.parametrize("place", ["component", "grandparent", "stack"])
in_both_styles = pytest.mark.parametrize("style", ["transforms", "transformations"])


@everywhere
@in_both_styles
@pytest.mark.parametrize("bootstrap", [git, oci])
def test_a_change_that_flux_would_undo_is_refused_before_the_claim(bootstrap, style, place):
    made = []

    def program():
        bootstrap(applying(editing("Deployment", "spec", add_flag, style), style, place)).claim.urn.apply(made.append)

    with pytest.raises(OptionError, match=r"changes spec.template.spec.containers\[0\].args of the Deployment"):
        testing.run(program)
    assert not made


@everywhere
@in_both_styles
def test_an_addition_that_flux_leaves_alone_is_applied(style, place):
    label = editing("Deployment", "metadata", lambda metadata: metadata["labels"].update(team="a"), style)
    result = testing.run(lambda: git(applying(label, style, place)))
    assert result.object("Deployment", "source-controller").manifest["metadata"]["labels"]["team"] == "a"


@pytest.mark.parametrize("preview", [False, True])
def test_late_and_secret_values_are_no_changes(preview):
    def program():
        late = pulumi.CustomResource("acme:index:Late", "late", {"name": None})
        namespace = late.id.apply(lambda _: "platform")
        git(
            ResourceOptions(transforms=[editing("Deployment", "spec", lambda _: None)]),
            namespace=namespace,
            controllers=Controllers(env={"A": namespace, "B": "${token}"}),
            variables={"token": pulumi.Output.secret("s3cret")},
        )

    assert testing.run(program, preview=preview).object("Deployment", "source-controller")


def test_what_is_not_published_may_be_changed_and_another_components_transform_is_not_ours():
    flag = editing("Deployment", "spec", add_flag)

    def program():
        elsewhere = pulumi.ProviderResource("kubernetes", "elsewhere", {"context": "elsewhere"})
        FluxInstall("other", ResourceOptions(transforms=[flag], providers=[elsewhere]), version="2.9.4")
        git(ResourceOptions(transforms=[editing("Secret", "metadata", lambda data: data.update(labels={}))]))

    result = testing.run(program)
    assert "--concurrent=9" in str(result.object("Deployment", "source-controller", component="other").manifest)
    assert result.object("Secret", "flux-system", component="flux").manifest["metadata"]["labels"] == {}


def test_a_change_to_the_root_names_the_arguments_of_the_sync():
    faster = editing("Kustomization", "spec", lambda spec: spec.update(interval="5s"))
    with pytest.raises(
        OptionError, match=r'(?s)spec.interval of the Kustomization "flux-system".*arguments of its sync'
    ):
        testing.run(lambda: git(ResourceOptions(transforms=[faster])))


def test_a_transformation_that_takes_an_output_for_a_dict_is_told_the_way_on():
    def scale(args):
        if args.type_.endswith(":Deployment"):
            args.props["spec"]["replicas"] = 2

    with pytest.raises(OptionError, match=r"are Outputs in a bootstrap. Make the change with Controllers"):
        testing.run(lambda: git(ResourceOptions(transformations=[scale])))
