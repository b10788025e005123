"""Times an install and an idle preview from YAML beside the same from Python.

`./dev bench languages [ROUNDS]`. Each gets a fresh cluster, and the two take turns to go first.
"""

import statistics
import sys
from collections import defaultdict

from tests.bench import stacks
from tests.bench.peers import ROUNDS, Install, fresh
from tests.bench.stacks import seconds, spread, users_python, users_stack
from tests.e2e.languages import YamlStack, component
from tests.e2e.stack import VERSION
from tests.sandbox.cache import announce
from tests.sandbox.languages import plugin_on_path
from tests.sandbox.prepare import prepare

TARGET = 1.25


def measure(language):
    with fresh(Install) as (folder, cluster, job):
        stack = python = users_stack(folder / "python", cluster, job.program)
        if language == "YAML":
            stack = YamlStack(folder / "yaml", cluster.kubeconfig, [plugin_on_path(python=users_python())])
            stack.program(flux=component("FluxInstall", version=VERSION))
            stack.environment["FLUX_COMPONENTS_CACHE"] = python.environment["FLUX_COMPONENTS_CACHE"]
        install = seconds(stacks.up, stack)
        # The API server builds this for the first client that asks after new CRDs, and for no later one.
        cluster.kubectl("get", "--raw", "/openapi/v2")
        return {"first `up`": install, "preview": seconds(stacks.preview, stack)}


def main(rounds):
    prepare(go=True, full=True)
    # Not counted: it fills the manifest cache and writes Python's bytecode.
    measure("YAML")
    times = defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        for language in ("Python", "YAML")[:: -1 if number % 2 else 1]:
            for name, time in measure(language).items():
                announce(f"{language}, {name}: {time:.1f} s")
                times[name][language].append(time)

    print(f"`FluxInstall` with Flux {VERSION}: the median of {rounds} rounds, and their range")
    print("| | YAML | Python | Ratio | Target | |\n|---|---|---|---|---|---|")
    ratios = {name: statistics.median(one["YAML"]) / statistics.median(one["Python"]) for name, one in times.items()}
    for name, ratio in ratios.items():
        cells = (name, spread(times[name]["YAML"]), spread(times[name]["Python"]), f"{ratio:.2f}", str(TARGET))
        print(f"| {' | '.join(cells)} | {'missed' if ratio > TARGET else 'met'} |")
    return sum(ratio > TARGET for ratio in ratios.values())


if __name__ == "__main__":
    count, *more = sys.argv[1:] or [str(ROUNDS)]
    if more or not count.isdecimal() or not int(count):
        sys.exit("Run it as `./dev bench languages [ROUNDS]`.")
    missed = main(int(count))
    sys.exit(f"Targets missed: {missed}." if missed else 0)
