"""A Pulumi stack whose program the test writes, and what each run of the CLI reported."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from tests.docs import pages
from tests.sandbox import pulumi_environment
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.operator import VERSION as OPERATOR_VERSION

VERSION = "2.8.8"
PREAMBLE = """\
import json, pathlib, types
import pulumi
from pulumi import Output, ResourceOptions
from flux_components import *

given = types.SimpleNamespace(**json.loads(pathlib.Path("given.json").read_text()))


def late(name, value, trigger="1"):
    \"""The value, unknown in any preview in which the trigger has changed.\"""
    import pulumi_tls

    key = pulumi_tls.PrivateKey(f"late-{name}-{trigger}", algorithm="ED25519")
    return key.public_key_pem.apply(lambda _: value)

"""
NOISE = re.compile(r"from \$PATH at|is expected to have version|^@ |ing \(0s\) *$")
UNCHANGED = ("same", "read", "refresh")
# For `fails`, where a run may work or be refused.
EITHER = None


@dataclass(frozen=True)
class Step:
    op: str
    type: str
    name: str
    urn: str
    retained: bool

    @property
    def kind(self):
        return self.type.rpartition(":")[2]


@dataclass(frozen=True)
class Run:
    output: str
    events: list
    seconds: float
    failed: bool

    @property
    def steps(self):
        found = [event["resourcePreEvent"]["metadata"] for event in self.events if "resourcePreEvent" in event]
        return [
            Step(
                step["op"],
                step["type"],
                step["urn"].rpartition("::")[2],
                step["urn"],
                bool((step.get("old") or {}).get("retainOnDelete")),
            )
            for step in found
        ]

    @property
    def changes(self):
        return sorted(f"{step.op} {step.kind} {step.name}" for step in self.steps if step.op not in UNCHANGED)

    @property
    def losses(self):
        """Replacements and deletions of what stands for something in the cluster."""
        return [
            step
            for step in self.steps
            if ("replace" in step.op or "delete" in step.op)
            and not step.type.startswith(("tls:", "flux-components:"))
            and step.kind != "Anchor"
        ]

    @property
    def warnings(self):
        found = [event["diagnosticEvent"] for event in self.events if "diagnosticEvent" in event]
        return "\n".join(event["message"] for event in found if event["severity"] == "warning")

    def says(self, *phrases):
        text = " ".join(self.output.split())
        for phrase in phrases:
            assert phrase in text, self.output
        return self


def mend_file_backend(folder):
    """Runs the manual's command for a kill that came while Pulumi wrote its state."""
    spans = pages.inline_code(CHECKOUT / "sdk-docs/troubleshooting.md")
    (command,) = (span.text for span in spans if span.text.startswith("find "))
    subprocess.run(shlex.split(command), cwd=folder, check=True, timeout=30)


class Stack:
    """Every method fails the test unless the CLI ends as `fails` says, and with no traceback."""

    def __init__(self, folder, kubeconfig, *, cli="3.277", name="test", **given):
        self.folder = folder / "program"
        self.folder.mkdir(parents=True)
        self.backend = folder
        self.cli, self.name = cli, name
        self.given = given
        self.environment = pulumi_environment(folder, cli) | {
            "KUBECONFIG": str(kubeconfig),
            "PULUMI_DEBUG_COMMANDS": "true",
        }
        (self.folder / "Pulumi.yaml").write_text("name: story\nruntime: python\n")
        self.pulumi("stack", "init", name)

    def program(self, *parts):
        (self.folder / "given.json").write_text(json.dumps(self.given, default=os.fspath))
        (self.folder / "__main__.py").write_text(PREAMBLE + "\n".join(map(textwrap.dedent, parts)))
        return self

    def flux(
        self, install="", sync="", *, auth="SshAuth(given.key, given.known_hosts)", source="", before="", after=""
    ):
        """The usual program: an install, and a sync of the Git server unless `sync` is None."""
        source = source or f"GitSource(given.url, auth={auth})"
        lines = [f'install = FluxInstall("flux", version="{VERSION}", {install})']
        if sync is not None:
            lines += [f'sync = FluxSync("apps", install=install, source={source}, {sync})']
            lines += ['pulumi.export("revision", sync.revision)']
        return self.program(before, *lines, after)

    def bootstrap(
        self,
        options="",
        *,
        auth="SshAuth(given.key, given.known_hosts)",
        source="",
        path="clusters/prod",
        version=VERSION,
        before="",
        after="",
    ):
        source = source or f"GitSource(given.url, auth={auth})"
        line = f'flux = FluxBootstrapGit("prod", version="{version}", source={source}, path="{path}", {options})'
        exports = 'pulumi.export("commit", flux.commit); pulumi.export("revision", flux.revision)'
        return self.program(before, line, exports, after)

    def operator(self, instance="", operator="", *, version="2.8.3", source=None, before="", after=""):
        """An operator, and an instance unless that is None. By default it syncs the Git server."""
        source = (
            "source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)), " * (source is None) or source
        )
        lines = [f'operator = FluxOperator("operator", **dict(version="{OPERATOR_VERSION}") | dict({operator}))']
        if instance is not None:
            lines += [f'flux = FluxInstance("flux", operator=operator, version="{version}", {source} {instance})']
            lines += ['pulumi.export("version", flux.version); pulumi.export("revision", flux.revision)']
        return self.program(before, *lines, after)

    def configure(self, secret=None, **plain):
        flags = [f"--plaintext={key}={value}" for key, value in plain.items()]
        self.pulumi("config", "set-all", *flags, *(f"--secret={key}={value}" for key, value in (secret or {}).items()))

    def preview(self, *flags, **options):
        return self._deploy("preview", *flags, **options)

    def up(self, *flags, **options):
        return self._deploy("up", "--yes", "--skip-preview", *flags, **options)

    def destroy(self, *flags, **options):
        return self._deploy("destroy", "--yes", "--skip-preview", *flags, **options)

    def refresh(self, *flags, **options):
        return self._deploy("refresh", "--yes", "--skip-preview", *flags, **options)

    def select(self, name):
        self.pulumi("stack", "select", name)
        self.name = name

    def rename(self, name):
        self.pulumi("stack", "rename", name)
        self.name = name

    def preview_destroy(self, **options):
        return self._deploy("destroy", "--preview-only", **options)

    def kill(self, command, when):
        """Start `up` or `destroy`, and SIGKILL it and its plugins once `when()`. False if it ended by itself."""
        process = subprocess.Popen(
            ["pulumi", "--non-interactive", command, "--yes", "--skip-preview"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = time.monotonic() + 300
        try:
            while process.poll() is None and not when():
                assert time.monotonic() < deadline
                time.sleep(0.01)
        finally:
            # Each plugin has a process group of its own, and stays in the CLI's session.
            for group in dict.fromkeys([process.pid, *_groups_in_session(process.pid)]):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
        return process.wait(30) == -signal.SIGKILL

    def cancel(self):
        """What the manual says to do after a kill."""
        mend_file_backend(self.backend / "state")
        self.pulumi("cancel", "--yes")

    def outputs(self):
        return json.loads(self.pulumi("stack", "output", "--json", "--show-secrets"))

    def state(self):
        """The text of the checkpoint as it lies in the backend."""
        checkpoints = [*self.backend.glob("**/.pulumi/stacks/story/*.json")]
        (checkpoint,) = (file for file in checkpoints if len(checkpoints) == 1 or file.stem == self.name)
        return checkpoint.read_text()

    def resources(self):
        # `pulumi state delete` of CLI 3.125 writes these keys with capitals.
        checkpoint = {key.lower(): value for key, value in json.loads(self.state())["checkpoint"].items()}
        return checkpoint["latest"].get("resources") or []

    def pulumi(self, *arguments, fails=False, env=None):
        run, output = self._run(*arguments, fails=fails, env=env)
        return output if fails or arguments[0] != "stack" else run.stdout

    def _run(self, *arguments, fails=False, env=None):
        run = subprocess.run(
            ["pulumi", "--non-interactive", "--color=never", *arguments],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        output = "\n".join(line for line in (run.stdout + run.stderr).splitlines() if not NOISE.search(line))
        ending = f"pulumi {' '.join(arguments)} ended with {run.returncode}:\n{output}"
        assert fails in (EITHER, bool(run.returncode)), ending
        assert "Traceback" not in output and "panic: " not in output, output
        return run, output

    def _deploy(self, *arguments, **options):
        log = self.folder / "events.log"
        log.unlink(missing_ok=True)
        started = time.monotonic()
        run, output = self._run(*arguments, "--event-log", str(log), **options)
        print(f"pulumi {' '.join(arguments)}: {time.monotonic() - started:.1f} s, status {run.returncode}")
        events = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return Run(output, events, time.monotonic() - started, bool(run.returncode))


def _groups_in_session(session):
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(folder.name)) == session:
                yield os.getpgid(int(folder.name))
