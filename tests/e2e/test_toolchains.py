"""Projects whose environment uv or Poetry has made. test_installed.py has pip's."""

import os
import subprocess
import sys

import pytest

from tests import packages
from tests.e2e.artifacts import write_folder
from tests.e2e.stack import Stack
from tests.e2e.story import config_map
from tests.e2e.test_installed import without_our_python
from tests.sandbox import tools
from tests.sandbox.cache import cached_folder

pytestmark = pytest.mark.matrix
TOOLCHAINS = ("uv==0.13.15", "poetry>=2.1,<3")
with_a_recent_host = pytest.mark.skipif(
    not tools.override("pulumi-language-python"),
    reason="The sandbox's Python language host knows no uv. Name the folder of a recent CLI in SANDBOX_TOOLS.",
)


def run(*command, cwd=None):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}
    own |= {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_KEYRING_ENABLED": "false", "UV_PYTHON": sys.executable}
    done = subprocess.run(command, cwd=cwd, env=own, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def toolchains():
    def fill(folder):
        run(sys.executable, "-m", "venv", folder / "venv")
        run(folder / "venv/bin/pip", "install", *TOOLCHAINS)
        for name in ("uv", "poetry"):
            (folder / name).symlink_to(folder / "venv/bin" / name)

    return cached_folder("toolchains", (sys.version, TOOLCHAINS), fill)


def pyproject(name, *dependencies):
    return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = {[*dependencies]}\n'


@pytest.fixture
def project(tmp_path, registry):
    """It pushes an artifact, which takes a step and no cluster."""
    wheel = packages.build(packages.copy_of_checkout(tmp_path / "source"), tmp_path / "dist")[1]
    stack = Stack(tmp_path / "workspace", tmp_path / "absent")
    stack.environment = without_our_python(stack.environment, toolchains()) | {"UV_OFFLINE": "1", "UV_NO_SYNC": "1"}
    (stack.folder / "pyproject.toml").write_text(pyproject("infra", f"flux-components @ {wheel.as_uri()}"))
    write_folder(stack.folder / "apps", config_map("hello"))
    artifact = f'OciArtifact("apps", url="oci://{registry.address}/apps", directory="apps", insecure=True)'
    return stack.program(f'pulumi.export("digest", {artifact}.digest)')


def make_uv_workspace(stack):
    members = '[tool.uv.workspace]\nmembers = ["program"]\n'
    (stack.folder.parent / "pyproject.toml").write_text(pyproject("workspace") + members)
    # Older language hosts ask pip for the plugins.
    run(toolchains() / "uv", "add", "--dev", "pip", cwd=stack.folder.parent)
    run(toolchains() / "uv", "sync", "--all-packages", cwd=stack.folder.parent)


def make_poetry_project(stack):
    with (stack.folder / "pyproject.toml").open("a") as file:
        file.write("[tool.poetry]\npackage-mode = false\n")
    run(toolchains() / "poetry", "install", cwd=stack.folder)


def with_options(stack, options):
    (stack.folder / "Pulumi.yaml").write_text(f"name: story\nruntime: {{name: python, options: {{{options}}}}}\n")
    return stack


def deploys_and_destroys(stack):
    stack.up()
    assert stack.outputs()["digest"].startswith("sha256:")
    assert stack.up().changes == []
    stack.destroy()
    assert stack.resources() == []


def test_a_member_of_a_uv_workspace_that_names_its_environment(project):
    make_uv_workspace(project)
    deploys_and_destroys(with_options(project, "virtualenv: ../.venv"))


@with_a_recent_host
def test_a_member_of_a_uv_workspace_is_told_which_line_it_needs(project):
    make_uv_workspace(project)
    for options in ("toolchain: uv", ""):
        with_options(project, options).preview(fails=True).says("add `virtualenv: ../.venv`")
    deploys_and_destroys(with_options(project, "toolchain: uv, virtualenv: ../.venv"))


@with_a_recent_host
def test_a_uv_project(project):
    run(toolchains() / "uv", "sync", cwd=project.folder)
    deploys_and_destroys(with_options(project, "toolchain: uv"))


@with_a_recent_host
def test_a_poetry_project(project):
    make_poetry_project(project)
    with_options(project, "").preview(fails=True).says("add `toolchain: poetry`")
    deploys_and_destroys(with_options(project, "toolchain: poetry"))
