"""Importing the package has Pulumi start the steps' process, which no user may notice."""

import re

import pytest

from tests.e2e.stack import Stack

WAIT_FOR_THE_STEPS_PROCESS = """
    import psutil, time

    cli = next(parent for parent in psutil.Process().parents() if parent.name() == "pulumi")
    deadline = time.monotonic() + 60
    while not any("pulumi.dynamic" in child.cmdline() for child in cli.children(recursive=True)):
        assert time.monotonic() < deadline, "It has not started."
        time.sleep(0.05)
"""
INVOKE_TRANSFORM = """\
import pulumi

pulumi.runtime.register_invoke_transform(lambda call: print("error: it saw", call.token))
import flux_components
"""


@pytest.mark.parametrize("cli", ["3.277", pytest.param("3.125", marks=pytest.mark.matrix)])
def test_the_steps_start_before_any_component_and_a_program_without_one_shows_nothing(tmp_path, cli):
    def is_quiet(run):
        return not re.search("pulumi-python|flux-components:|error", run.output)

    stack = Stack(tmp_path, tmp_path / "absent", cli=cli)
    main = stack.folder / "__main__.py"
    main.write_text("import pulumi\n")
    (root,) = stack.up().steps
    # That CLI starts it only for the first step.
    stack.program("" if cli == "3.125" else WAIT_FOR_THE_STEPS_PROCESS)
    assert is_quiet(stack.up("--expect-no-changes", "--target", root.urn))
    assert is_quiet(stack.up("--expect-no-changes"))
    if cli != "3.125":
        main.write_text(INVOKE_TRANSFORM)
        assert is_quiet(stack.preview("--expect-no-changes"))

    stack.program('FluxInstall("flux", version=2)').preview(fails=True).says("version:")
    stack.pulumi("config", "set", "pulumi:disable-default-providers", '["*"]')
    assert is_quiet(stack.program("").up("--expect-no-changes"))
