"""Times `flux-components fleet up` beside a loop of `flux bootstrap git`, and beside bare Pulumi programs.

`./dev bench fleet [SIZE...]`. Each bootstraps every cluster from one Git path, and waits until Flux has applied it.
"""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tests.bench.machine import megabytes, wait_for_quiet
from tests.bench.stacks import users_python
from tests.e2e import story
from tests.e2e.fleet import Fleet
from tests.e2e.other_tools import flux
from tests.e2e.stack import VERSION
from tests.sandbox import Cluster, GitServer, pulumi_environment, tools
from tests.sandbox.cache import CACHE, announce
from tests.sandbox.prepare import prepare
from tests.sandbox.process import LAZY_GO_COLLECTOR

PARALLEL = 5
SIZES = (5, 20)
TARGET_RATIO = 1.0
GROWTH_RATIO = 1.25
MEMORY_RATIO = 1.1
ATTEMPTS = 10
MB_PER_CLUSTER = 900
MB_FOR_RUNS = 4000
SECONDS_PER_CLUSTER = 300
# It has no check, publishes nothing, and leaves the CRDs, which would fill its state, to one call of kubectl.
BARE_PROGRAM = """\
import subprocess
import pulumi, pulumi_kubernetes as k8s

def apply(name, **options):
    return k8s.yaml.v2.ConfigFile(name, file=f"{name}.yaml", opts=pulumi.ResourceOptions(**options))

subprocess.run(["kubectl", "create", "-f", "crds.yaml"], check=True, timeout=300)
apply("sync", depends_on=[apply("controllers")])
"""


@dataclass(frozen=True)
class Measure:
    """`cpu` and `megabytes` are those of all the tool's processes. `machine_cpu` has the clusters' too."""

    tool: str
    size: int
    seconds: float
    cpu: float
    machine_cpu: float
    megabytes: float
    first_megabytes: float
    """Of the process that the tool started with."""
    retries: int

    @property
    def per_cluster(self):
        return self.seconds / self.size

    def row(self):
        each = (f"{value / self.size:.1f} s" for value in (self.seconds, self.cpu, self.machine_cpu))
        cells = (self.tool, self.size, f"{self.seconds:.0f} s", *each, f"{self.megabytes:.0f} MB", self.retries)
        return f"| {' | '.join(map(str, cells))} |"


def ours(folder, git, clusters):
    """`fleet up`"""
    fleet = Fleet(folder / "fleet", git, program=(users_python(), "-m", "flux_components.cli"))
    del fleet.flux["controllers"], fleet.environment["PULUMI_PYTHON_CMD"]
    fleet.environment["FLUX_COMPONENTS_CACHE"] = str(CACHE / "benchmark-manifests")
    fleet.flux |= {"mode": "git", "path": "fleet", "shared_generation": 1}
    for number, cluster in enumerate(clusters):
        fleet.add(f"cluster-{number}", cluster)

    def run():
        process = fleet.start("up", f"--parallel={PARALLEL}", "--json")
        report = fleet.finish(process, seconds=SECONDS_PER_CLUSTER * len(clusters))
        assert {*report.states.values()} == {"updated"} and len(git.log()) == 1
        return 0

    return run


def flux_cli(folder, git, clusters):
    """`flux bootstrap git`"""
    key = folder / "key"
    key.touch(mode=0o600)
    key.write_text(git.private_key)
    # With no --version, it uses the manifests built into it.
    command = [tools.flux(VERSION), "bootstrap", "git", f"--url={git.url}", "--path=fleet", "--silent"]

    def retries_for(cluster):
        environment = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.folder)}
        for retries in range(ATTEMPTS):
            ended = command_ends([*command, f"--private-key-file={key}"], folder, environment)
            if not ended.returncode:
                return retries
            announce(f"flux: {ended.stderr.splitlines()[-1]}")
        raise AssertionError(f"flux failed {ATTEMPTS} times on one cluster.")

    return lambda: sum(side_by_side(retries_for, clusters))


def floor(folder, git, clusters):
    """Bare Pulumi"""
    objects = list(yaml.load_all(flux(clusters[0], "install", "--export"), yaml.CSafeLoader))
    crds = [item for item in objects if item["kind"] == "CustomResourceDefinition"]
    place = ("flux-system", "flux-system")
    source = {"url": git.url, "ref": {"branch": "main"}, "secretRef": {"name": place[0]}, "interval": "1m"}
    root = {"sourceRef": {"kind": "GitRepository", "name": place[0]}, "path": "fleet", "prune": True, "interval": "10m"}
    sync = [
        story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", *place, spec=source),
        story.manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", *place, spec=root),
    ]
    git.commit({"fleet/flux.yaml": yaml.dump_all([*objects, *sync], Dumper=yaml.CSafeDumper)})
    sync[1]["metadata"]["annotations"] = {"pulumi.com/waitFor": "condition=Ready"}
    keys = {"identity": git.private_key, "known_hosts": git.known_hosts}
    controllers = [
        *(item for item in objects if item not in crds),
        story.manifest("v1", "Secret", *place, stringData=keys),
    ]
    environment = pulumi_environment(folder) | {"PULUMI_PYTHON_CMD": str(users_python())}
    (project := folder / "program").mkdir()
    (project / "Pulumi.yaml").write_text("name: bare\nruntime: python\n")
    (project / "__main__.py").write_text(BARE_PROGRAM)
    for name, items in (("crds", crds), ("controllers", controllers), ("sync", sync)):
        (project / f"{name}.yaml").write_text(yaml.dump_all(items, Dumper=yaml.CSafeDumper))

    def bootstrap(cluster):
        name, variables = cluster.folder.name, environment | {"KUBECONFIG": str(cluster.kubeconfig)}
        for arguments in (("stack", "init", name, "--no-select"), ("up", "--yes", "--skip-preview", "--stack", name)):
            ended = command_ends(["pulumi", "--non-interactive", *arguments], project, variables)
            assert not ended.returncode, ended.stdout + ended.stderr
        return 0

    return lambda: sum(side_by_side(bootstrap, clusters))


def side_by_side(function, items):
    with ThreadPoolExecutor(PARALLEL) as threads:
        return list(threads.map(function, items))


def command_ends(command, folder, environment):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "start_new_session": True}
    return subprocess.run(command, cwd=folder, env=environment, timeout=SECONDS_PER_CLUSTER, **options)


def memory():
    """Of all the tools' processes, and of the largest that leads them. Only the tools have sessions of their own."""
    total, first = 0, 0
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(child.pid) != os.getsid(0):
                first = max(first, megabytes(f"/proc/{child.pid}/status", "VmHWM"))
                for process in (child, *child.children(recursive=True)):
                    with contextlib.suppress(OSError):
                        total += megabytes(f"/proc/{process.pid}/smaps_rollup", "Pss")
    return total, first


def clocks():
    ended, machine = resource.getrusage(resource.RUSAGE_CHILDREN), psutil.cpu_times()
    return time.monotonic(), ended.ru_utime + ended.ru_stime, machine.user + machine.nice + machine.system


def measure(tool, folder, git, clusters):
    run, samples, has_ended = tool(folder, git, clusters), [(0, 0)], threading.Event()

    def sample():
        while not has_ended.wait(3):
            samples.append(memory())

    wait_for_quiet(3)
    threading.Thread(target=sample, daemon=True).start()
    before = clocks()
    try:
        retries = run()
    finally:
        has_ended.set()
    spent = [now - then for now, then in zip(clocks(), before, strict=True)]
    for cluster in clusters:
        (root,) = cluster.list("Kustomization", "flux-system")
        assert story.is_ready(cluster, root["metadata"]["name"]), root
        assert root["status"]["lastAppliedRevision"].endswith(git.log()[0]), root
    return Measure(tool.__doc__, len(clusters), *spent, *map(max, zip(*samples, strict=True)), retries)


def measure_all(rounds):
    """As many clusters run as the largest fleet has, so that their idle load weighs on the small fleets too."""
    largest = max(size for _, size in rounds)
    with tempfile.TemporaryDirectory(prefix="flux-bench-") as temporary, contextlib.ExitStack() as running:
        pool, measures = [], {}
        for number, (tool, size) in enumerate(rounds):
            folder = Path(temporary) / f"round-{number}"
            announce(f"Starting {largest - len(pool)} clusters")
            new = [Cluster(folder / f"cluster-{number}-{index}") for index in range(largest - len(pool))]
            pool += side_by_side(running.enter_context, new)
            used, pool = pool[:size], pool[size:]
            measures[tool, size] = measure(tool, folder, running.enter_context(GitServer(folder / "git")), used)
            announce(f"{measures[tool, size].row()} with {megabytes('/proc/meminfo', 'MemAvailable'):.0f} MB left")
            for cluster in used:
                cluster.stop()
        return measures


def main(sizes):
    prepare(go=True)
    # Here memory is scarcer than cores.
    LAZY_GO_COLLECTOR.clear()
    # Not counted: it fills the manifest cache and writes Python's bytecode.
    measure_all([(ours, 1)])
    largest = sizes[-1]
    # The floor takes one batch, since its stacks share nothing.
    batch = min(largest, PARALLEL)
    measures = measure_all([(floor, batch), *((tool, size) for tool in (ours, flux_cli) for size in sizes)])
    print(f"Bootstrapping Flux {VERSION} from one Git path, {PARALLEL} clusters at a time")
    print("| Tool | Clusters | Time | Per cluster | Its CPU per cluster | With the clusters' | Its memory | Retries |")
    print("|---|---|---|---|---|---|---|---|", *(one.row() for one in measures.values()), sep="\n")
    mine, peer, small = measures[ours, largest], measures[flux_cli, largest], measures[ours, sizes[0]]
    ratios = {f"Time of {largest} clusters, beside the CLI": (mine.seconds / peer.seconds, TARGET_RATIO)}
    if small.size < largest:
        beside = f"with {largest} clusters, beside {small.size}"
        ratios[f"Time per cluster {beside}"] = (mine.per_cluster / small.per_cluster, GROWTH_RATIO)
        ratios[f"The command's own memory {beside}"] = (mine.first_megabytes / small.first_megabytes, MEMORY_RATIO)
    for name, (ratio, target) in ratios.items():
        print(f"{name}: {ratio:.2f} (at most {target}: {'met' if ratio <= target else 'missed'})")
    bare = measures[floor, batch]
    # One batch leaves the cores idle while it waits, so its CPU tells more of a large fleet than its time does.
    for one, other in ((mine, peer), (bare, peer), (mine, bare)):
        cpu = one.machine_cpu / one.size / (other.machine_cpu / other.size)
        times = f"{one.per_cluster / other.per_cluster:.2f} of the time, and {cpu:.2f} of the machine's CPU"
        print(f"Per cluster, {one.tool} beside {other.tool}: {times}")
    return all(ratio <= target for ratio, target in ratios.values())


if __name__ == "__main__":
    if not all(size.isdecimal() and int(size) for size in sys.argv[1:]):
        sys.exit("Run it as `./dev bench fleet [SIZE...]`, where each size is a number of clusters.")
    chosen = sorted({*map(int, sys.argv[1:])}) or SIZES
    if not sys.argv[1:] and chosen[-1] * MB_PER_CLUSTER + MB_FOR_RUNS > megabytes("/proc/meminfo", "MemAvailable"):
        sys.exit(f"{chosen[-1]} clusters do not fit in memory. Name smaller fleets, as in `./dev bench fleet 1 2`.")
    sys.exit(0 if main(chosen) else "A target is missed.")
