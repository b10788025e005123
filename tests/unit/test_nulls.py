"""The fixture `no_nulls` makes the check."""

import pulumi
import pytest

from flux_components import (
    BasicAuth,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    OciSource,
    SigningKey,
    Sync,
    testing,
)

SOURCE = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))
PROGRAMS = {
    "install": lambda given: FluxSync("apps", install=FluxInstall("flux", version="2.9.4"), source=SOURCE, **given),
    "git": lambda given: FluxBootstrapGit(
        "flux", version="2.9.4", source=SOURCE, path="prod", syncs=[Sync("apps", path="apps")], **given
    ),
    "oci": lambda given: FluxBootstrapOci(
        "flux", version="2.9.4", source=OciSource("oci://example.test/root", tag="a"), signing=SigningKey("k"), **given
    ),
    "operator": lambda given: FluxInstance(
        "flux", operator=FluxOperator("operator", version="0.58.1"), version="2.9.4", source=SOURCE, **given
    ),
}


@pytest.mark.parametrize("preview", [True, False])
@pytest.mark.parametrize("component", PROGRAMS)
def test_no_child_has_a_null(component, preview):
    def program():
        PROGRAMS[component]({"variables": {"plain": "1", "token": pulumi.Output.secret("2")}})

    assert testing.run(program, preview=preview).objects


def test_an_output_that_is_none_leaves_its_key_out_and_an_unknown_one_its_neighbours_known():
    def add(args):
        if args.type_.endswith(":Namespace"):
            late = {"none": pulumi.Output.secret(None), "unknown": pulumi.Output.from_input(pulumi.UNKNOWN), "a": "b"}
            metadata = args.props["metadata"] | {"labels": late}
            return pulumi.ResourceTransformationResult(args.props | {"metadata": metadata}, args.opts)

    def program():
        options = pulumi.ResourceOptions(transformations=[add])
        FluxInstall("flux", version="2.9.4", opts=options)

    (namespace,) = (item for item in testing.run(program, preview=True).objects if item.kind == "Namespace")
    assert namespace.manifest["metadata"]["labels"] == {"unknown": pulumi.UNKNOWN, "a": "b"}
