"""A fleet file that the test writes, and the command `flux-components fleet` run on it."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

import yaml

from tests.e2e.stack import VERSION
from tests.sandbox import pulumi_environment
from tests.sandbox.process import LAZY_GO_COLLECTOR


@dataclass(frozen=True)
class Report:
    stdout: str
    stderr: str

    @property
    def clusters(self):
        return {result["cluster"]: result for result in json.loads(self.stdout)["clusters"]}

    @property
    def states(self):
        return {name: result["state"] for name, result in self.clusters.items()}


class Fleet:
    """Syncs `git` over SSH, with the key from the environment. Every run fails the test unless it ends as `exits`."""

    def __init__(self, folder, git, *, cli="3.277", program=(sys.executable, "-m", "flux_components.cli")):
        self.folder, self.program = folder, program
        self.environment = pulumi_environment(folder, cli) | LAZY_GO_COLLECTOR | {"DEPLOY_KEY": git.private_key}
        auth = {"ssh": {"private_key": {"secret": "key"}, "known_hosts": git.known_hosts}}
        self.flux = {
            "mode": "install",
            "version": VERSION,
            "controllers": {"components": ["source-controller", "kustomize-controller"]},
            "source": {"git": {"url": git.url, "auth": auth}},
            "path": "apps",
        }
        self.clusters, self.settings = {}, {}

    def add(self, name, cluster, **settings):
        self.clusters[name] = {"kubeconfig": str(cluster.kubeconfig), **settings}
        return self.clusters[name]

    def start(self, command, *flags, stdin=subprocess.DEVNULL):
        defaults = {"secrets": {"key": {"env": "DEPLOY_KEY"}}, "flux": self.flux}
        document = {"name": "prod", "defaults": defaults, "clusters": self.clusters, **self.settings}
        # With no clusters, the file is that of `fleet init`.
        if self.clusters:
            (self.folder / "fleet.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
        return subprocess.Popen(
            [*self.program, "fleet", command, "fleet.yaml", *flags],
            cwd=self.folder,
            env=self.environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, process, *, exits=0, seconds=400):
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            process.kill()
        assert process.returncode == exits and "Traceback" not in stdout + stderr, stdout + stderr
        return Report(stdout, stderr)

    def run(self, command, *flags, exits=0, table=False):
        started = time.monotonic()
        report = self.finish(self.start(command, *flags, *([] if table else ["--json"])), exits=exits)
        print(f"fleet {command} {' '.join(flags)}: {time.monotonic() - started:.1f} s")
        return report

    def stacks(self):
        return sorted(file.stem for file in self.folder.glob("state/.pulumi/stacks/*/*.json"))

    def encryption_of(self, cluster):
        (file,) = self.folder.glob(f"state/.pulumi/stacks/*/prod.{cluster}.json")
        return json.loads(file.read_text())["checkpoint"]["latest"]["secrets_providers"]

    def runs_of(self, cluster):
        return len(list(self.folder.glob(f"state/.pulumi/history/*/prod.{cluster}/*.history.json")))

    def locks(self):
        return list(self.folder.glob("state/.pulumi/locks/**/*.json"))
