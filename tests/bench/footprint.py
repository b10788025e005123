"""Measures a bootstrap's state beside a ConfigGroup's, its memory, and how its time grows with its options."""

import statistics
import sys

from tests.bench import machine, stacks
from tests.bench.peers import GitBootstrap, OciBootstrap, fresh
from tests.bench.stacks import seconds, users_stack
from tests.e2e.other_tools import flux
from tests.sandbox.prepare import prepare

ROUNDS = 5
STATE_TARGET = 0.35
MEMORY_TARGET = 200
GROWTH_TARGET = 10
# From a file, since manifests that are passed as values would be in the state once more.
CONFIG_GROUP = """
    import pulumi_kubernetes as k8s

    k8s.yaml.v2.ConfigGroup("flux", files=["flux.yaml"], skip_await=True)
"""
GROWING = {
    "patches": (
        20,
        'controllers=Controllers(patches=[{"target": {"kind": "Deployment"}, "patch": json.dumps('
        '[{"op": "add", "path": f"/metadata/labels/label-{n}", "value": "set"}])} for n in numbers])',
    ),
    "variables": (100, 'variables={f"name_{n}": f"value-{n}" for n in numbers}'),
}


def verdict(is_met):
    return "met" if is_met else "missed"


def state_and_memory(job_class):
    """The bytes of the checkpoint, and the highest RSS of any Python process in an up, a preview and a destroy."""
    with fresh(job_class) as (folder, cluster, job):
        stack = users_stack(folder / "ours", cluster, job.program, **job.given)
        taken = machine.samples(stack, "up", "--yes", "--skip-preview", every=0.1)
        size = len(stack.state().encode())
        taken += machine.samples(stack, "preview", every=0.1)
        taken += machine.samples(stack, "destroy", "--yes", "--skip-preview", every=0.1)
    pythons = [usage for sample in taken for usage in sample.values() if usage.program.startswith("python")]
    return size, max(usage.peak_megabytes for usage in pythons)


def config_group_state():
    with fresh(GitBootstrap) as (folder, cluster, _):
        stack = users_stack(folder / "peer", cluster, CONFIG_GROUP)
        (stack.folder / "flux.yaml").write_text(flux(cluster, "install", "--export"))
        stacks.up(stack)
        return len(stack.state().encode())


def growth(count, option):
    """The median seconds of a first preview, with `count` and with ten times as many."""
    program = GitBootstrap.program.replace('path="clusters/prod"', f'path="clusters/prod", {option}')
    program = program.replace("numbers", "range(given.count)")
    with fresh(GitBootstrap) as (folder, cluster, job):
        pair = [users_stack(folder / str(n), cluster, program, count=n, **job.given) for n in (count, 10 * count)]
        times = [[seconds(stack.pulumi, "preview") for stack in pair] for _ in range(ROUNDS)]
    return [statistics.median(side) for side in zip(*times, strict=True)]


def main():
    prepare(go=True)
    results, peer = [], config_group_state()
    for job in (GitBootstrap, OciBootstrap):
        size, memory = state_and_memory(job)
        results += [size / peer <= STATE_TARGET, memory < MEMORY_TARGET]
        print(
            f"{job.component}: {size / 1000:.0f} kB of state, {size / peer:.2f} of a ConfigGroup's {peer / 1000:.0f} kB"
            f" (at most {STATE_TARGET}: {verdict(results[-2])}); its largest Python process, {memory:.0f} MB"
            f" (under {MEMORY_TARGET}: {verdict(results[-1])})",
            flush=True,
        )
    for name, (count, option) in GROWING.items():
        few, many = growth(count, option)
        results.append(many / few <= GROWTH_TARGET)
        print(
            f"A preview with {count} {name}, {few:.1f} s; with {10 * count}, {many:.1f} s: {many / few:.1f} times"
            f" (at most {GROWTH_TARGET}: {verdict(results[-1])})",
            flush=True,
        )
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else "A target is missed.")
