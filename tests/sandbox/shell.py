"""`./dev sandbox`: runs a shell, or one command, with a fresh sandbox.

A first argument `--plain` leaves out helm-controller and notification-controller, and so their builds.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import Cluster, GitServer, Registry, languages, pulumi_environment
from .cache import announce
from .prepare import prepare

# These would lead a program in the sandbox to the user's own clusters, stacks, keys or settings.
NOT_INHERITED = ("DOCKER_CONFIG", "KUBE", "PULUMI_", "SSH_AUTH_SOCK", "XDG_")


@contextlib.contextmanager
def sandbox(folder, full=False):
    """Start everything, and yield the environment that leads to it."""
    with (
        Cluster(folder / "cluster", full=full) as cluster,
        GitServer(folder / "git") as git,
        Registry(folder / "registry") as registry,
    ):
        key, known_hosts = folder / "git-key", folder / "known_hosts"
        key.touch(mode=0o600)
        key.write_text(git.private_key)
        known_hosts.write_text(git.known_hosts)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        pulumi = pulumi_environment(folder / "pulumi")
        for_yaml = [languages.yaml_host(), languages.plugin_on_path()] if full else []
        yield {
            **inherited,
            **pulumi,
            "PATH": os.pathsep.join([pulumi["PATH"], *map(str, for_yaml), os.environ.get("PATH", os.defpath)]),
            "KUBECONFIG": str(cluster.kubeconfig),
            "SANDBOX_GIT_URL": git.url,
            "SANDBOX_GIT_DIR": str(git.directory),
            "SANDBOX_GIT_KEY": str(key),
            "SANDBOX_GIT_KNOWN_HOSTS": str(known_hosts),
            "SANDBOX_REGISTRY": registry.address,
        }


def run(command, environment):
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        announce(f"Cannot run {command[0]}: {error.strerror}")
        return 127
    try:
        status = child.wait()
    finally:
        child.kill()
    return status if status >= 0 else 128 - status


def main(arguments):
    full = arguments[:1] != ["--plain"]
    command = arguments if full else arguments[1:]
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    prepare(go=True, full=full)
    with (
        tempfile.TemporaryDirectory(prefix="flux-sandbox-", ignore_cleanup_errors=True) as folder,
        sandbox(Path(folder), full) as environment,
    ):
        if not command:
            announce(f"The sandbox is ready, with its logs in {folder}. Leave the shell to remove it.")
        return run(command or [os.environ.get("SHELL", "sh")], environment)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
