"""In a fleet's project, Pulumi learns which plugins to fetch without pip."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from flux_components.fleet.file import read_fleet
from flux_components.fleet.interruption import Interruption
from flux_components.fleet.project import open_project
from tests.sandbox import pulumi_environment

FLEET = "name: prod\ndefaults:\n  flux: {mode: install, version: 2.9.4}\nclusters:\n  one: {}\n"


def test_pulumi_finds_the_same_plugins_as_with_pip_where_there_is_none(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True, timeout=60)
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    for folder in Path(sysconfig.get_path("purelib")).glob("pulumi*"):
        (packages / folder.name).symlink_to(folder)
    (packages / "cut_short-1.0.dist-info").mkdir()
    for name, value in pulumi_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "fleet.yaml").write_text(FLEET)

    with open_project(read_fleet(tmp_path / "fleet.yaml"), Interruption(), 60) as project:

        def plugins(python):
            listed = project.workspace(PULUMI_PYTHON_CMD=str(python)).run("plugin", "ls", "--project", "--json")
            return sorted((one["name"], one["version"]) for one in json.loads(listed) if one["kind"] == "resource")

        found = plugins(tmp_path / "venv/bin/python")
        (project.folder / "pip.py").unlink()
        assert found == plugins(sys.executable)
        assert {"kubernetes", "tls"} <= dict(found).keys()
