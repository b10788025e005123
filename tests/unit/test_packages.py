"""What the sdist and the wheel hold, and what importing the package loads."""

import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests import packages
from tests.compatibility import records

FOLDERS = ("flux_components/", "examples/", "plugin/", "schemas/", "sdk-docs/")
READY_STACK = {"Pulumi.yaml", "__main__.py", "requirements.txt"}
METADATA = {".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}


def test_the_packages_hold_the_product_and_nothing_that_lay_beside_it(tmp_path):
    source = packages.copy_of_checkout(tmp_path / "source")
    for stray in ("Pulumi.prod.yaml", "kubeconfig", "examples/operator/Pulumi.dev.yaml"):
        (source / stray).write_text("private")
    sdist, wheel = packages.build(source, tmp_path / "dist")

    shipped = {name for name in packages.source_files() if name.startswith(FOLDERS)}
    with tarfile.open(sdist) as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} == shipped | READY_STACK | METADATA
    with zipfile.ZipFile(wheel) as archive:
        described = {name for name in archive.namelist() if ".dist-info/" in name}
        installed = set(archive.namelist()) - described
    assert installed == {name for name in shipped if name.startswith("flux_components/")}
    assert "flux_components/py.typed" in installed
    assert {"licenses/LICENSE", "entry_points.txt"} <= {name.partition("/")[2] for name in described}


@pytest.mark.parametrize("first", ["testing", "render.text", "steps.claim", "cli"])
def test_the_api_is_whole_whichever_module_is_imported_first(first):
    program = (
        f"import flux_components.{first}; from flux_components import *; print(render.__name__, FluxSync.__name__)"
    )
    assert python(program) == "render FluxSync"


def test_the_steps_load_no_component():
    steps = "; ".join(
        f"import {path.rpartition(':')[0]}" for paths in records.step_providers().values() for path in paths
    )
    assert python(f"{steps}; import sys; print('flux_components.components' in sys.modules)") == "False"


def test_a_name_loads_only_its_own_component_and_leaves_another_process_as_it_is():
    unused = {"flux_components.components.flux_instance", "flux_components.forecast"}
    unused |= {"flux_components.clients.oci", "flux_components.ownership.destroy_plan"}
    program = f"""if True:
        import gc, sys
        before = gc.get_threshold()
        from flux_components import FluxBootstrapGit, FluxInstall, GitSource
        print({unused} & set(sys.modules), gc.get_threshold() == before)"""
    assert python(program) == "set() True"


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=60
    ).stdout.strip()
