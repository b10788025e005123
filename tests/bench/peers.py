"""Times each component's whole life beside the flux CLI, and beside an empty Pulumi program.

`./dev bench peers [ROUNDS [JOB...]]`. Each side of a pair gets a fresh cluster, and the two take turns to go first.
A bare program with none of our code gives the floor of the idle runs, and of a destroy.
"""

import contextlib
import itertools
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.bench import stacks
from tests.bench.machine import cost
from tests.bench.stacks import users_stack
from tests.e2e.artifacts import cosign_sign, run_tool
from tests.e2e.other_tools import flux, flux_bootstrap
from tests.e2e.stack import VERSION
from tests.sandbox import Cluster, GitServer, Registry, wait_until
from tests.sandbox.cache import announce
from tests.sandbox.prepare import prepare

ROUNDS = 5
IDLE_TARGET = 2.0
DESTROY_TARGET = 1.1
IDLE = {"preview": stacks.preview, "`up` with no changes": stacks.idle_up}
# What Pulumi takes for any program of our shape: the provider, a namespace, plain objects, and the process of dynamic
# resources. Like us, it does not import the provider's SDK.
BARE_PROGRAM = """\
import pulumi
from pulumi import dynamic


class Nothing(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props):
        return dynamic.CreateResult("nothing", {{}})


class Step(dynamic.Resource):
    pass


step = Step(Nothing(), "step", {{}})
options = pulumi.ResourceOptions(provider=pulumi.ProviderResource("kubernetes", "cluster"), depends_on=[step])
pulumi.CustomResource("kubernetes:core/v1:Namespace", "own", dict(apiVersion="v1", kind="Namespace"), options)
for number in range({objects} - 1):
    inputs = dict(apiVersion="v1", kind="ConfigMap", metadata=dict(namespace="default"))
    pulumi.CustomResource("kubernetes:core/v1:ConfigMap", f"object-{{number}}", inputs, options)
"""


class Install:
    component, peer, target = "FluxInstall", "`flux install`", 0.7
    program = f'FluxInstall("flux", version="{VERSION}")'

    def __init__(self, folder, started):
        self.given = {}

    def run_peer(self, cluster):
        flux(cluster, "install")


class GitBootstrap:
    component, peer, target = "FluxBootstrapGit", "`flux bootstrap git`", 1.0
    program = f"""
        source = GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))
        FluxBootstrapGit("flux", version="{VERSION}", source=source, path="clusters/prod")
    """

    def __init__(self, folder, started):
        self.git = started.enter_context(GitServer(folder / "git"))
        self.given = {"url": self.git.url, "key": self.git.private_key, "known_hosts": self.git.known_hosts}

    def run_peer(self, cluster):
        flux_bootstrap(cluster, self.git)


class OciBootstrap:
    """The peer's artifact holds Flux's manifests too. They are exported before the clock starts."""

    component, peer, target = "FluxBootstrapOci", "five commands of `flux` and `cosign`", 1.0
    program = f"""
        source = OciSource(given.url, tag="prod", insecure=True)
        FluxBootstrapOci("flux", version="{VERSION}", source=source, signing=Signing(given.key))
    """

    def __init__(self, folder, started):
        self.folder, self.image = folder, f"{started.enter_context(Registry(folder / 'registry')).address}/root"
        run_tool(folder, "cosign", "generate-key-pair")
        (folder / "root").mkdir()
        (folder / "root" / "flux.yaml").write_text(run_tool(folder, "flux", "install", "--export"))
        self.given = {"url": f"oci://{self.image}", "key": (folder / "cosign.key").read_text()}

    def run_peer(self, cluster):
        url, metadata = f"oci://{self.image}", {"name": "trusted", "namespace": "flux-system"}
        flux(cluster, "install")
        run_tool(self.folder, "flux", "push", "artifact", f"{url}:prod", "--path=root", "--source=a", "--revision=1")
        cosign_sign(self.folder, "cosign", f"{self.image}:prod")
        keys = {"cosign.pub": (self.folder / "cosign.pub").read_text()}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})
        verify = ("--verify-provider=cosign", "--verify-secret-ref=trusted")
        flux(cluster, "create", "source", "oci", "root", f"--url={url}", "--tag=prod", "--insecure", *verify)
        flux(cluster, "create", "kustomization", "root", "--source=OCIRepository/root", "--prune")


JOBS = {"install": Install, "git": GitBootstrap, "oci": OciBootstrap}


@contextlib.contextmanager
def fresh(job_class):
    with tempfile.TemporaryDirectory(prefix="flux-bench-") as temporary, contextlib.ExitStack() as started:
        folder = Path(temporary)
        yield folder, started.enter_context(Cluster(folder / "cluster")), job_class(folder, started)


def ours(job_class, with_floor):
    """The programs to compare with run beside the same cluster, so that its idle load weighs on all."""
    with fresh(job_class) as (folder, cluster, job):
        stack = users_stack(folder / "ours", cluster, job.program, **job.given)
        costs = {("ours", "first `up`"): cost(stacks.up, stack)}
        sides = {"ours": stack, "peer": plain_stack(folder / "empty", None, "import pulumi\n")}
        if with_floor:
            objects = sum(resource["type"].startswith("kubernetes:") for resource in stack.resources())
            sides["bare"] = plain_stack(folder / "bare", cluster, BARE_PROGRAM.format(objects=objects))
        # The API server builds this for the first client that asks after new CRDs, and for no later one.
        cluster.kubectl("explain", "namespace", "--output=plaintext-openapiv2")
        costs |= {(side, work): cost(command, sides[side]) for work, command in IDLE.items() for side in sides}
        costs |= {(side, "destroy"): cost(stacks.destroy, sides[side]) for side in sides if side != "peer"}
        assert cluster.get("Namespace", "flux-system") is None
        return costs


def peer(job_class):
    def uninstall(cluster):
        flux(cluster, "uninstall", "--silent")
        wait_until(lambda: cluster.get("Namespace", "flux-system") is None, what="the namespace to go")

    with fresh(job_class) as (_, cluster, job):
        return {("peer", "first `up`"): cost(job.run_peer, cluster), ("peer", "destroy"): cost(uninstall, cluster)}


def plain_stack(folder, cluster, program):
    stack = users_stack(folder, cluster, "")
    (stack.folder / "__main__.py").write_text(program)
    stacks.up(stack)
    return stack


def row(what, mine, beside, theirs, target=None):
    """Prints it, and says whether the target was missed."""
    # Round by round, since a machine's speed changes over minutes.
    ratio = statistics.median(one.seconds / other.seconds for one, other in zip(mine, theirs, strict=True))
    is_missed = target is not None and ratio > target
    verdict = ("", "") if target is None else (str(target), "missed" if is_missed else "met")
    print(f"| {' | '.join((what, *stacks.cells(mine), beside, *stacks.cells(theirs), f'{ratio:.2f}', *verdict))} |")
    return is_missed


def main(rounds, jobs):
    prepare(go=True)
    costs = defaultdict(list)
    for job in jobs:
        # Not counted: it fills the manifest cache and writes Python's bytecode.
        with fresh(job) as (folder, cluster, made):
            stacks.up(users_stack(folder / "ours", cluster, job.program, **made.given))
    for number, job in itertools.product(range(rounds), jobs):
        measured = peer(job) if number % 2 else {}
        measured |= ours(job, with_floor=job is jobs[-1])
        measured |= {} if number % 2 else peer(job)
        announce(f"{job.component}: " + ", ".join(f"{' '.join(k)} {v.seconds:.1f} s" for k, v in measured.items()))
        for (side, work), one in measured.items():
            costs[job, side, work].append(one)

    print(f"Flux {VERSION}: the median of {rounds} rounds, and the range of the times")
    print("| Ours | Time | CPU | Memory | Beside | Time | CPU | Memory | Ratio | At most | |\n" + "|---" * 11 + "|")
    misses = 0
    for work, job in itertools.product(("first `up`", *IDLE, "destroy"), jobs):
        peers = {"first `up`": (job.peer, job.target), "destroy": ("`flux uninstall`", DESTROY_TARGET)}
        beside, target = peers.get(work, ("an empty program", IDLE_TARGET))
        theirs = costs[job, "peer", work]
        misses += row(f"`{job.component}`, {work}", costs[job, "ours", work], beside, theirs, target)
        if floor := costs[job, "bare", work]:
            row(f"A bare program, {work}", floor, beside, theirs)
    return misses


if __name__ == "__main__":
    count, *names = sys.argv[1:] or [str(ROUNDS)]
    if not count.isdecimal() or not int(count) or not set(names) <= JOBS.keys():
        sys.exit(f"Run it as `./dev bench peers [ROUNDS [JOB...]]`. The jobs are: {', '.join(JOBS)}.")
    missed = main(int(count), [JOBS[name] for name in names or JOBS])
    sys.exit(f"Targets missed: {missed}." if missed else 0)
