"""Stacks that run as a user's would, with none of the tests' short cuts, and the timing of their commands."""

import dataclasses
import re
import statistics
import subprocess
import sys
import tomllib

import flux_components
from tests.bench.machine import Cost, cost
from tests.e2e.stack import Stack
from tests.sandbox.cache import CACHE, CHECKOUT, announce, cached_folder


def users_python():
    """An interpreter with the declared dependencies alone. Pulumi asks its pip for their list before each run."""
    wanted = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = re.findall(r"^[\w.-]+==\S+", (CHECKOUT / "requirements.lock").read_text(), re.MULTILINE)

    def fill(folder):
        announce(f"Installing the declared dependencies into {folder}")
        (folder / "pins.txt").write_text("\n".join(pins))
        subprocess.run([sys.executable, "-m", "venv", folder], check=True, timeout=300)
        install = ["install", "--quiet", "--no-compile", "--constraint", folder / "pins.txt", *wanted]
        subprocess.run([folder / "bin" / "python", "-m", "pip", *install], check=True, timeout=900)

    return cached_folder("users-python", (sys.version, wanted, pins), fill) / "bin" / "python"


def users_stack(folder, cluster, program, **given):
    """The manifest cache is shared, so that it is warm after the first run."""
    stack = Stack(folder, cluster.kubeconfig if cluster else folder / "absent", **given).program(program)
    # By name, as the README does. The tests' programs import all.
    names = sorted(set(re.findall(r"\w+", program)) & set(flux_components.__all__))
    main = stack.folder / "__main__.py"
    main.write_text(main.read_text().replace("import *", f"import {', '.join(names) or '*'}"))
    stack.environment |= {
        "PULUMI_PYTHON_CMD": str(users_python()),
        "FLUX_COMPONENTS_CACHE": str(CACHE / "benchmark-manifests"),
    }
    return stack


def seconds(action, *arguments):
    return cost(action, *arguments).seconds


def median(costs):
    return Cost(*map(statistics.median, zip(*map(dataclasses.astuple, costs), strict=True)))


def spread(times):
    return f"{statistics.median(times):.1f} s ({min(times):.1f} to {max(times):.1f})"


def cells(costs):
    """For a table's columns Time, CPU and Memory."""
    middle = median(costs)
    return spread([one.seconds for one in costs]), f"{middle.cpu_seconds:.1f} s", f"{middle.megabytes:.0f} MB"


def preview(stack):
    stack.pulumi("preview", "--expect-no-changes")


def up(stack, *flags):
    stack.pulumi("up", "--yes", "--skip-preview", *flags)


def idle_up(stack):
    up(stack, "--expect-no-changes")


def destroy(stack):
    stack.pulumi("destroy", "--yes", "--skip-preview")
