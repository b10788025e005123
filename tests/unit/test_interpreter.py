"""Which projects can start the steps. A stand-in gives the CLI's variables; test_toolchains.py has a real CLI."""

import os
import sys
import venv

import pytest

from flux_components import OptionError
from flux_components.steps import interpreter

UV = "runtime: {name: python, options: {toolchain: uv}}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "workspace" / "infra"
    folder.mkdir(parents=True)
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(interpreter, "variables_of_the_cli", lambda: {"PATH": str(tmp_path / "bare" / "bin")})
    return folder


def check(project, text, lock=None):
    (project / "Pulumi.yaml").write_text(text)
    if lock:
        (project.parent / lock).touch()
    interpreter.check_project(str(project))


@pytest.mark.parametrize(
    ("text", "lock", "advice"),
    [
        (UV, "uv.lock", "virtualenv"),
        ("runtime: python", "uv.lock", "virtualenv"),
        ("runtime: python", "poetry.lock", ""),
    ],
)
def test_steps_without_the_package_are_refused_with_the_line_to_add(project, text, lock, advice):
    with pytest.raises(OptionError) as refusal:
        check(project, text, lock)
    line = f"virtualenv: {os.path.relpath(sys.prefix)}" if advice else "toolchain: poetry"
    assert f"Under runtime.options, add `{line}`." in str(refusal.value)


def test_a_leftover_environment_beside_a_member_is_refused(project, tmp_path):
    (project / ".venv").symlink_to(tmp_path / "bare")
    with pytest.raises(OptionError, match="which lacks it"):
        check(project, UV, "uv.lock")


@pytest.mark.parametrize(
    ("text", "lock"),
    [
        ("runtime: python", None),
        ("runtime: {name: python, options: {toolchain: pip}}", "uv.lock"),
        ("runtime: {name: python, options: {toolchain: poetry}}", "poetry.lock"),
        ("runtime: {name: python, options: {toolchain: uv, virtualenv: ../.venv}}", "uv.lock"),
    ],
)
def test_ordinary_projects_pass(project, text, lock):
    check(project, text, lock)


def test_a_uv_project_with_its_own_environment_passes(project):
    (project / ".venv").symlink_to(sys.prefix)
    check(project, UV)


def test_another_python_that_has_the_package_passes(project):
    (project / "flux_components.py").touch()
    check(project, "runtime: python", "uv.lock")
