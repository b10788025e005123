"""The releases whose stacks must still open."""

import io
import subprocess
import tarfile
from pathlib import Path

from tests.sandbox.cache import CHECKOUT


def releases():
    """Each release's commit by its version, oldest first."""
    lines = Path(__file__).with_name("releases.txt").read_text().splitlines()
    return dict(line.split() for line in lines if line.strip() and not line.startswith("#"))


def export(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, capture_output=True, timeout=60)
    assert archive.returncode == 0, f"This needs a clone that holds {commit}: {archive.stderr.decode()}"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
