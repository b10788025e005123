"""The package as a user gets it: alone in a fresh virtual environment, with no checkout in sight."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests import packages
from tests.e2e.artifacts import write_folder
from tests.e2e.fleet import Fleet
from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files, flux_objects
from tests.sandbox.cache import CHECKOUT

IMPORT_EVERY_MODULE = """
import importlib, pkgutil, flux_components
for module in pkgutil.walk_packages(flux_components.__path__, "flux_components."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(flux_components.__file__)
"""
ESSENTIALS = 'controllers=Controllers(components=["source-controller", "kustomize-controller"])'


def run(*command, environment):
    done = subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, origin):
    """Return the environment's bin folder. The source is gone by then."""
    source = packages.copy_of_checkout(folder / "origin/source")
    requirement = packages.build(source, folder / "origin/dist")[1] if origin == "wheel" else f"git+{source.as_uri()}"
    # The rest of the environment stays, since it may configure pip.
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    run(sys.executable, "-m", "venv", folder / "venv", environment=own)
    run(folder / "venv/bin/pip", "install", "--no-compile", requirement, environment=own)
    shutil.rmtree(folder / "origin")
    return folder / "venv/bin"


def without_our_python(environment, *first_on_path):
    """The sandbox's tools, but neither the checkout nor the packages that the tests run on."""
    path = [part for part in environment["PATH"].split(os.pathsep) if Path(part) != Path(sys.executable).parent]
    rest = {name: value for name, value in environment.items() if "PYTHON" not in name}
    return rest | {"PATH": os.pathsep.join([*map(str, first_on_path), *path])}


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git-url", marks=pytest.mark.matrix)])
def test_an_installed_package_deploys_and_destroys(tmp_path, origin, cluster, git, registry, stack):
    programs = install(tmp_path, origin)
    stack.environment = environment = without_our_python(stack.environment, programs)
    assert Path(run("python", "-c", IMPORT_EVERY_MODULE, environment=environment)).is_relative_to(programs.parent)

    write_folder(stack.folder / "apps", config_map("hello"))
    artifact = f'url="oci://{registry.address}/apps", directory="apps", insecure=True, signing=SigningKey("key")'
    stack.bootstrap(
        f'{ESSENTIALS}, syncs=[Sync("apps", source=OciArtifact("apps", {artifact}))]',
        after='import flux_components; pulumi.export("package", flux_components.__file__)',
    ).up()
    assert Path(stack.outputs()["package"]).is_relative_to(programs.parent)
    assert cluster.get("ConfigMap", "hello", "default")
    stack.destroy()
    assert flux_objects(cluster) == {}

    def command(*arguments):
        return run("flux-components", *arguments, environment=environment)

    assert tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"] in command("--version")
    assert "name: kustomize-controller" in command("render", "--version", VERSION)
    assert json.loads(command("schema", "fleet"))["required"] == ["name", "clusters"]
    if origin == "wheel":
        run_a_fleet(tmp_path / "fleet", programs, cluster, git)


def run_a_fleet(folder, programs, cluster, git):
    """The environment is not activated, as after pipx. It is no test of its own, which would install again."""
    git.commit(files(apps=[config_map("from-the-fleet")]))
    fleet = Fleet(folder, git, program=[programs / "flux-components"])
    fleet.environment = without_our_python(fleet.environment)
    fleet.add("only", cluster)
    assert fleet.run("up").states == {"only": "updated"}
    assert cluster.get("ConfigMap", "from-the-fleet", "default")
    assert fleet.run("destroy", "--yes").states == {"only": "destroyed"}
    assert flux_objects(cluster) == {}
