"""The fetch that a bootstrap's claim begins, and its publisher takes up."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from flux_components.bootstrap import early_fetch
from flux_components.clients.git import GitError
from flux_components.model.git_folders import GitBranch
from flux_components.run.run import Run
from tests.sandbox import wait_until
from tests.sandbox.git import become_new_user


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    return become_new_user(monkeypatch, tmp_path)


@pytest.fixture
def branch(git):
    return GitBranch(url=git.url, name="main", credentials=git.ssh_credentials)


def tip(run, owner, branch):
    with early_fetch.snapshot(run, owner, branch) as found:
        return found.commit


def test_it_serves_its_own_component_once_and_only_for_that_branch(git, branch):
    run, first = Run(), git.commit({"a": "1"})
    early_fetch.begin(run, "flux", branch)
    (begun,) = run.memory(early_fetch._Begun).values()
    begun.result(60)
    second, elsewhere = git.commit({"a": "2"}), git.commit({"a": "3"}, "other")

    assert tip(run, "later", branch) == second
    assert tip(run, "flux", replace(branch, name="other")) == elsewhere
    assert [tip(run, "flux", branch) for _ in range(2)] == [first, second]
    assert git.ssh_connections == 4


def test_its_failure_is_the_publishers_and_costs_no_second_login(git, branch):
    run = Run()
    unknown = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    branch = replace(branch, credentials=git.ssh_credentials | {"identity": unknown.decode()})
    early_fetch.begin(run, "flux", branch)
    with pytest.raises(GitError, match=git.url):
        tip(run, "flux", branch)
    assert git.ssh_connections == 1


def test_one_that_nobody_takes_up_leaves_no_key_behind(branch):
    temporary = Path(os.environ["TMPDIR"])
    script = f"""if True:
        import pathlib, time
        from flux_components.bootstrap import early_fetch
        from flux_components.model.git_folders import GitBranch
        from flux_components.run.run import Run

        early_fetch.begin(run := Run(), "flux", GitBranch(**{vars(branch)!r}))
        while not any(pathlib.Path({str(temporary)!r}).glob("*/identity")):
            time.sleep(0.01)"""
    subprocess.run([sys.executable], input=script, text=True, check=True, timeout=60)
    wait_until(lambda: not any(temporary.iterdir()), what="the folder with the key to go")
