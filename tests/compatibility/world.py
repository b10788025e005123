"""Four clusters, a repository and a registry, and the two ways in which some code deploys to them."""

import contextlib
import json
import shutil
import string
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.e2e import helm_releases, sops, story
from tests.e2e.artifacts import write_folder
from tests.e2e.stack import UNCHANGED, Stack
from tests.sandbox import Cluster, GitServer, ProxyServer, SecureRegistry, operator, pulumi_environment
from tests.sandbox.process import LAZY_GO_COLLECTOR

CLUSTERS = ("install", "git", "oci", "operator")
OWN_FOLDER = "tests/compatibility"
OVERLAY = "clusters/git/flux-system"


@dataclass(frozen=True)
class World:
    folder: Path
    clusters: dict[str, Cluster]
    git: GitServer
    registry: SecureRegistry
    proxy: ProxyServer


@contextlib.contextmanager
def new_world(folder, name=None):
    """`name` is that of the deployment."""
    operator.install_file()
    with contextlib.ExitStack() as running:
        world = World(
            folder,
            {
                one: running.enter_context(Cluster(folder / f"cluster-{one}", full=name == "around_flux"))
                for one in CLUSTERS
            },
            running.enter_context(GitServer(folder / "git")),
            running.enter_context(SecureRegistry(folder / "registry")),
            running.enter_context(ProxyServer()),
        )
        world.clusters["oci"].apply(story.namespace("platform"))
        # A ConfigMap in the user's own kustomization.yaml calls for the step Seed.
        overlay = {"resources": ["gotk-components.yaml", "gotk-sync.yaml", "settings.yaml"]}
        world.git.commit(
            story.files(apps=[story.config_map("workload")], base=[story.config_map("base")])
            | {
                f"{OVERLAY}/kustomization.yaml": json.dumps(overlay),
                f"{OVERLAY}/settings.yaml": json.dumps(story.config_map("settings", "flux-system")),
            }
        )
        yield world


class Deployment:
    """`code` is a checkout or a release. Its package runs its own program, until `use` names another package."""

    def use(self, code):
        self.environment["PYTHONPATH"] = str(code)
        found = self._run(sys.executable, "-c", "import flux_components; print(flux_components.__file__)")
        assert Path(found.strip()) == code / "flux_components/__init__.py"

    def resources(self):
        exports = (self._run("pulumi", "stack", "export", "--show-secrets", "--stack", name) for name in self.stacks())
        return [resource for text in exports for resource in json.loads(text)["deployment"].get("resources") or ()]

    def stacks(self):
        return [
            f"organization/{file.parent.name}/{file.stem}" for file in self.backend.glob("*/.pulumi/stacks/*/*.json")
        ]

    def _run(self, *command):
        run = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=900
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout


class ProgramDeployment(Deployment):
    program = "program.py"

    def __init__(self, world, code, cli):
        self._stack = stack = Stack(
            world.folder / "stack",
            world.folder / "absent-kubeconfig",
            cli=cli,
            kubeconfigs={name: cluster.kubeconfig.read_text() for name, cluster in world.clusters.items()},
            url=world.git.url,
            key=world.git.private_key,
            oci=f"oci://{world.registry.address}",
            password=world.registry.password,
            ca=world.registry.ca_pem,
            proxy=world.proxy.address,
            age_key=sops.new_age_key(),
        ).program()
        # The state at the end is the same, and writing it after each of some 200 resources is slow.
        stack.environment |= LAZY_GO_COLLECTOR | {"PULUMI_SKIP_CHECKPOINTS": "true"}
        self.folder, self.backend, self.environment = stack.folder, stack.backend, stack.environment
        shutil.copy(code / OWN_FOLDER / self.program, self.folder / "__main__.py")
        write_folder(self.folder / "apps", story.config_map("packed"))
        self.use(code)

    def up(self):
        self._stack.up()

    def upgrade(self):
        """Preview and `up`, with no flag. Returns the steps that change something."""
        planned, made = self._stack.preview(), self._stack.up()
        assert set(made.changes) <= set(planned.changes)
        return [step for step in planned.steps if step.op not in UNCHANGED]

    def changes(self):
        return self._stack.up().changes

    def destroy(self):
        self._stack.destroy()


class ManagedByGitDeployment(ProgramDeployment):
    program = "managed_by_git.py"


class AroundFluxDeployment(ProgramDeployment):
    program = "around_flux.py"

    def __init__(self, world, code, cli):
        super().__init__(world, code, cli)
        world.git.commit(chart := helm_releases.chart("charts/db"))
        for path, text in chart.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)


class FleetDeployment(Deployment):
    def __init__(self, world, code, cli):
        self.folder = self.backend = world.folder / "fleet"
        self.environment = pulumi_environment(self.folder, cli) | LAZY_GO_COLLECTOR
        self.environment["DEPLOY_KEY"] = world.git.private_key
        documents = [cluster.kubeconfig_document(name=name) for name, cluster in world.clusters.items()]
        merged = {key: [item for one in documents for item in one[key]] for key in ("clusters", "contexts", "users")}
        (self.folder / "kubeconfig").write_text(yaml.safe_dump(documents[0] | merged))
        text = string.Template((code / OWN_FOLDER / "fleet.yaml").read_text()).substitute(
            url=world.git.url,
            known_hosts=world.git.known_hosts.strip(),
            open_oci=f"oci://{world.registry.open_address}",
        )
        (self.folder / "fleet.yaml").write_text(text)
        self.use(code)

    def up(self):
        self._fleet("up")

    def upgrade(self):
        """The command reports no steps. Without --refresh, it may pass over stacks whose options are as they were."""
        self._fleet("up")
        self._fleet("up", "--refresh")

    def changes(self):
        """Without --refresh, the command would pass over the stacks whose options are as they were."""
        return [result for result in self._fleet("preview", "--refresh") if result["state"] != "current"]

    def destroy(self):
        self._fleet("destroy", "--yes")

    def _fleet(self, command, *flags):
        printed = self._run(
            sys.executable, "-m", "flux_components.cli", "fleet", command, "fleet.yaml", "--json", *flags
        )
        return json.loads(printed)["clusters"]


DEPLOYMENTS = {
    "program": ProgramDeployment,
    "fleet": FleetDeployment,
    "managed_by_git": ManagedByGitDeployment,
    "around_flux": AroundFluxDeployment,
}
