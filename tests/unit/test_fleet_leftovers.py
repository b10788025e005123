"""A fleet leaves nothing in the temporary folder, whatever Pulumi writes there and however the run ends."""

import os
import subprocess
import sys

import pytest

from flux_components import OptionError
from flux_components.fleet.file import read_fleet
from tests.sandbox import wait_until

FLEET = "name: prod\ndefaults:\n  flux: {mode: install, version: 2.9.4}\nclusters:\n  one: {}\n"
# Its Kubernetes provider copies a kubeconfig in the same way.
PULUMI = """#!/bin/sh
[ "$1" != version ] || exec echo v3.277.0
echo "token: s3cret" > "$(mktemp)"
echo '{"user": "me", "url": "file:///state"}'
"""
RUN = """
import sys, pathlib
from flux_components.fleet.file import read_fleet
from flux_components.fleet.interruption import Interruption
from flux_components.fleet.project import open_project

with open_project(read_fleet(pathlib.Path(sys.argv[1])), Interruption(), 60):
    print("running", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True], ids=["ended", "killed"])
def test_a_copy_that_pulumi_makes_goes_with_the_run(tmp_path, is_killed):
    (temporary := tmp_path / "tmp").mkdir()
    (tmp_path / "fleet.yaml").write_text(FLEET)
    (tmp_path / "pulumi").write_text(PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    variables = os.environ | {"TMPDIR": str(temporary), "PATH": f"{tmp_path}:{os.defpath}"}
    command = [sys.executable, "-c", RUN, tmp_path / "fleet.yaml"]
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"running\n"
        assert any(file.is_file() and "s3cret" in file.read_text() for file in temporary.rglob("*"))
        if is_killed:
            run.kill()
    wait_until(lambda: not any(temporary.iterdir()), 10, "the temporary folder to be empty")


@pytest.mark.parametrize(
    "options",
    ["mode: install, distribution: '%s'", "mode: operator, operator: {version: 0.58.1, distribution: '%s'}"],
)
def test_a_mirrors_password_is_refused_in_the_file(tmp_path, options):
    def read(url):
        (tmp_path / "fleet.yaml").write_text(FLEET.replace("mode: install", options % url))
        return read_fleet(tmp_path / "fleet.yaml")

    assert read("https://mirror.test/flux").members
    with pytest.raises(OptionError, match="FLUX_COMPONENTS_DISTRIBUTION") as raised:
        read("https://me:s3cret@mirror.test/flux")
    assert "s3cret" not in str(raised.value)
