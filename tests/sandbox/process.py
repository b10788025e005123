"""A server process whose output goes to a file."""

import contextlib
import os
import subprocess

import urllib3

from .waiting import wait_until

# The sandbox's Go programs are short-lived, and cores are scarcer than memory.
LAZY_GO_COLLECTOR = {"GOGC": "400", "GODEBUG": "madvdontneed=0"}
# Further variables for every server.
SERVER_ENVIRONMENT = {}


class Process:
    def __init__(self, command, *, folder, log, environment=None):
        self.log = log
        # Nothing else is inherited, so no server sees the user's proxies, cloud credentials or kubeconfig.
        basics = {"PATH": os.defpath, "HOME": str(folder)}
        environment = basics | LAZY_GO_COLLECTOR | SERVER_ENVIRONMENT | (environment or {})
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def exit_code(self):
        return self._child.poll()

    def wait_until(self, condition, what, timeout=90):
        """Wait for the server, but fail at once, with the end of its log, if it exits."""

        def reached():
            if self.exit_code is not None:
                raise RuntimeError(f"Exit status {self.exit_code} while waiting for {what}.\n{self._log_end()}")
            return condition()

        try:
            return wait_until(reached, timeout, what)
        except TimeoutError as error:
            error.add_note(self._log_end())
            raise

    def terminate(self, grace):
        self._child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.stop()

    def stop(self):
        self._child.kill()
        self._child.wait(30)

    def _log_end(self):
        return f"The end of {self.log}:\n{self.log.read_text(errors='replace')[-3000:]}"


def answers(url, status=200):
    try:
        with urllib3.PoolManager(timeout=2, retries=False) as pool:
            return pool.request("GET", url).status == status
    except urllib3.exceptions.HTTPError:
        return False
