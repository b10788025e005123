"""Flux's published manifests, which the tests read from outside the project."""

import os
import subprocess
from pathlib import Path

from . import stand_in_release, tools
from .cache import CHECKOUT, cached_folder

RELEASES = ("2.6.4", "2.7.5", "2.8.3", "2.8.8", "2.9.4")
EXTRA_COMPONENTS = "image-reflector-controller,image-automation-controller,source-watcher"


def distribution():
    """The folder for FLUX_COMPONENTS_DISTRIBUTION."""
    if has_stand_in():
        key = (sorted(data_folder().glob("*/*")), Path(stand_in_release.__file__).read_text())
        return cached_folder("distribution", key, add_stand_in)
    if (data_folder() / "flux").is_dir():
        return data_folder()
    return cached_folder("distribution", (tools.FLUX_VERSIONS, EXTRA_COMPONENTS), export_manifests)


def releases():
    """Every release to test, oldest first. Absent ones are listed too, so that their tests skip in plain sight."""
    present = (folder.name.removeprefix("v") for folder in data_folder().glob("flux/v*"))
    return sorted(
        {*RELEASES, stand_in_release.VERSION, *present}, key=lambda version: [int(part) for part in version.split(".")]
    )


def release_folder(version):
    """The contents of a release's manifests.tar.gz."""
    tag = f"v{version.removeprefix('v')}"
    if tag == f"v{stand_in_release.VERSION}" and has_stand_in():
        return distribution() / "flux" / tag
    archive = f"https://github.com/fluxcd/flux2/releases/download/{tag}/manifests.tar.gz"
    return required(f"flux/{tag}", f"Unpack {archive} there")


def required(path, origin):
    """Without it the test is skipped, or in CI fails."""
    found = data_folder() / path
    if not found.exists():
        import pytest  # Only tests come here.

        reason = f"Needs {path} under the folder that FLUX_COMPONENTS_TEST_DATA names. {origin}."
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    return found


def data_folder():
    return Path(os.environ.get("FLUX_COMPONENTS_TEST_DATA") or CHECKOUT.parent / "shared" / "data").resolve()


def has_stand_in():
    """The real release wins, if the data has it."""
    present = {folder.name.removeprefix("v") for folder in data_folder().glob("flux/v*")}
    return stand_in_release.BASE in present and stand_in_release.VERSION not in present


def add_stand_in(folder):
    stand_in_release.write(release_folder(stand_in_release.BASE), folder / "flux" / f"v{stand_in_release.VERSION}")
    for entry in data_folder().glob("*/*"):
        (folder / entry.parent.name).mkdir(exist_ok=True)
        (folder / entry.parent.name / entry.name).symlink_to(entry)


def export_manifests(folder):
    for version in tools.FLUX_VERSIONS:
        # Without --version, flux uses the manifests built into it and downloads nothing.
        command = [tools.flux(version), "install", "--export", f"--components-extra={EXTRA_COMPONENTS}"]
        environment = {"HOME": str(folder), "KUBECONFIG": os.devnull}
        manifests = subprocess.check_output(command, env=environment, timeout=120)
        release = folder / "flux" / f"v{version}"
        release.mkdir(parents=True)
        (release / "gotk-components.yaml").write_bytes(manifests)
