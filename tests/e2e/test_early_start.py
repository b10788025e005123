"""Importing the package has Pulumi start the steps' process, which no user may notice."""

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


@pytest.mark.parametrize("cli", ["3.277", pytest.param("3.125", marks=pytest.mark.matrix)])
def test_the_steps_start_before_any_component_and_a_program_without_one_shows_nothing(tmp_path, cli):
    stack = Stack(tmp_path, tmp_path / "absent", cli=cli)
    (stack.folder / "__main__.py").write_text("import pulumi\n")
    stack.up()
    run = stack.program(WAIT_FOR_THE_STEPS_PROCESS).up("--expect-no-changes")
    assert "pulumi-python" not in run.output and "error" not in run.output

    stack.program('FluxInstall("flux", version=2)').preview(fails=True).says("version:")
    stack.pulumi("config", "set", "pulumi:disable-default-providers", '["*"]')
    stack.program("").up("--expect-no-changes")
