"""Times a forecast beside `flux diff kustomization --recursive`, and for ten times the tree.

Every ConfigMap and Deployment of the tree differs on the other branch, and one object in each Kustomization is pruned.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.bench.machine import wait_for_quiet
from tests.e2e import story
from tests.e2e.forecasts import OWNER, Flux
from tests.e2e.stack import VERSION
from tests.sandbox import Cluster, GitServer, tools, wait_until
from tests.sandbox.cache import CHECKOUT, announce
from tests.sandbox.prepare import prepare

ROUNDS = 3
OBJECTS_EACH = 34
MEMORY_TARGET = 500
# In a process of its own, as in a run: with what a step has loaded anyway, and nothing of the forecast's.
OURS = """
import json, sys, time
import flux_components.steps.claim
from flux_components.forecast.forecasting import Request, forecast
from flux_components.model.connection import Connection
from flux_components.model.objects import Ref
from flux_components.run.run import Run

owner, objects = json.load(sys.stdin)
run, given = Run(), {Ref.of(item): item for item in objects}
cluster, main = run.connect(Connection()), Ref.of(objects[-1])
cluster.get_all(given)
started = time.perf_counter()
found = forecast(run, cluster, Request(owner=owner, main=main, given=given, allow_prune={}, ours=given.keys()))
print(json.dumps([time.perf_counter() - started, found and found.text]))
"""


def tree(name, count, release):
    found, source = {}, {"kind": "GitRepository", "name": name}
    for number in range(count):
        child = f"{name}-{number}"
        objects = [story.config_map(f"{child}-{release}", child)]
        objects += [story.config_map(f"{child}-{one}", child, release=release) for one in range(OBJECTS_EACH - 6)]
        for one in range(4):
            workload = story.deployment(f"{child}-{one}", child)
            workload["spec"]["replicas"] = 0
            workload["spec"]["template"]["spec"]["containers"][0]["image"] += f":{release}"
            objects.append(workload)
        declared = story.kustomization(child, f"./{child}", sourceRef=source, interval="10h")
        found |= story.files(**{name: [declared], child: [story.namespace(child), *objects]})
    return found


def timed(command, cluster, folder, given=""):
    """The output, the time, and the peak of the memory of the process and its children in MB."""
    plugins = tools.program("pulumi-resource-kubernetes").parent
    environment = os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "PYTHONPATH": str(CHECKOUT)}
    environment |= {"PATH": f"{plugins}{os.pathsep}{os.environ['PATH']}"}
    wait_for_quiet()
    started, peaks = time.perf_counter(), [0]
    process = psutil.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def sample():
        try:
            while True:
                peaks.append(sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
                time.sleep(0.1)
        except psutil.Error:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sample()

    threading.Thread(target=sample, daemon=True).start()
    output, _ = process.communicate(given, timeout=1800)
    return output, time.perf_counter() - started, max(peaks) / 1e6


def ours(flux, objects):
    output, _, memory = timed([sys.executable, "-c", OURS], flux.cluster, flux.folder, json.dumps([OWNER, objects]))
    seconds, text = json.loads(output)
    return seconds, text, memory


def peer(flux, name, checkout):
    command = [tools.flux(VERSION), "diff", "kustomization", name, f"--path=./{name}", "--recursive"]
    command += [f"--local-sources=GitRepository/flux-system/{name}=.", "--progress-bar=false", "--timeout=30m"]
    output, seconds, _ = timed(command, flux.cluster, checkout)
    return seconds, output


def measure(flux, name, count, *, has_peer):
    now, then = tree(name, count, "one"), tree(name, count, "two")
    flux.git.commit(now, branch=f"{name}-one")
    flux.git.commit(then, branch=f"{name}-two")
    for path, text in then.items():
        (flux.folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        (flux.folder / name / path).write_text(text)
    announce(f"Having Flux apply {len(now):,} objects")
    flux.cluster.apply(*flux.sync(name, branch=f"{name}-one"))

    def have_applied():
        found = flux.cluster.list("Kustomization", "flux-system")
        ready = [one for one in found if one["metadata"]["name"].startswith(name) and one["status"].get("inventory")]
        return len(ready) > count or time.sleep(1)

    wait_until(have_applied, 1800, "Flux to apply the tree")
    found = {"objects": len(now), "ours": [], "peer": [], "idle": [], "memory": []}
    for _ in range(ROUNDS):
        seconds, text, memory = ours(flux, flux.sync(name, branch=f"{name}-two"))
        assert text.count("\n    - ") == count and "not foreseen" not in text, text
        idle, nothing, _ = ours(flux, flux.sync(name, branch=f"{name}-one"))
        assert nothing is None
        for key, value in (("ours", seconds), ("idle", idle), ("memory", memory)):
            found[key].append(value)
        if has_peer:
            seconds, output = peer(flux, name, flux.folder / name)
            assert output.count(" deleted") == count, output
            found["peer"].append(seconds)
    return {
        key: statistics.median(value) if isinstance(value, list) else value for key, value in found.items() if value
    }


def main():
    prepare(go=True)
    with tempfile.TemporaryDirectory(prefix="flux-bench-") as temporary:
        folder = Path(temporary)
        with Cluster(folder / "cluster") as cluster, GitServer(folder / "git") as git:
            flux = Flux(cluster, git, folder)
            git.commit({"README.md": ""})
            small = measure(flux, "small", 30, has_peer=True)
            announce(str(small))
            large = measure(flux, "large", 300, has_peer=False)
    rows = (
        (
            f"{small['objects']:,} objects: {small['ours']:.1f} s",
            f"`flux diff`: {small['peer']:.1f} s",
            small["ours"] / small["peer"],
            1,
        ),
        (f"{large['objects']:,} objects: {large['ours']:.1f} s", "the first row", large["ours"] / small["ours"], 10),
        (f"Their memory: {large['memory']:.0f} MB", f"{MEMORY_TARGET} MB", large["memory"] / MEMORY_TARGET, 1),
    )
    print(f"The median of {ROUNDS} rounds\n| Ours | Beside | Ratio | At most | |\n|---|---|---|---|---|")
    for what, beside, ratio, target in rows:
        print(f"| {what} | {beside} | {ratio:.2f} | {target} | {'missed' if ratio > target else 'met'} |")
    print(f"Finding that a run needs no forecast takes {large['idle'] * 1000:.0f} ms.")
    return sum(ratio > target for *_, ratio, target in rows)


if __name__ == "__main__":
    missed = main()
    sys.exit(f"Targets missed: {missed}." if missed else 0)
