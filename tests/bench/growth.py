"""Times the first `up` and the destroy of few syncs and of many.

`./dev bench growth [FEW MANY] [JOB...] [floor]`. With `floor`, which takes twice as long, two programs with none of our
code run too. One registers what our `up` left in the state, in the same order, with a step that holds and does nothing
for each of ours. The other keeps only the Kubernetes objects of each sync. Their `up` ends when Flux has applied every
sync, and their destroy only empties the state. All write their checkpoints to the same kind of backend. Ours also runs
once more with no checkpoints, which shows what they cost.
"""

import contextlib
import itertools
import json
import sys

import yaml

from tests.bench import stacks
from tests.bench.machine import cost
from tests.bench.peers import GitBootstrap, Install, fresh
from tests.bench.stacks import users_stack
from tests.e2e import story
from tests.e2e.other_tools import flux
from tests.e2e.stack import VERSION
from tests.sandbox import wait_until
from tests.sandbox.cache import announce
from tests.sandbox.prepare import prepare

SIZES = (10, 100)
SOURCE = "source = GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"
JOBS = {
    "components": (
        "`FluxSync`s",
        {"first `up`": 4, "destroy": 4},
        f"""
        {SOURCE}
        install = FluxInstall("flux", version="{VERSION}")
        for name in given.names:
            FluxSync(name, install=install, source=source, path=name)
        """,
    ),
    "bootstrap": (
        "A bootstrap's `syncs`",
        {"first `up`": 3},
        f"""
        {SOURCE}
        syncs = [Sync(name, path=name) for name in given.names]
        FluxBootstrapGit("flux", version="{VERSION}", source=source, path="clusters/prod", syncs=syncs)
        """,
    ),
}
# In a module, so that the state holds only its name.
STEPS = """\
from pulumi import dynamic


class Nothing(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props):
        return dynamic.CreateResult("nothing", {})


class Step(dynamic.Resource):
    pass
"""
BARE = """\
import json, pathlib, sys
import pulumi
from steps import Nothing, Step

# Pulumi would else store the call stack with each resource, which it does not for our children.
sys.tracebacklimit = 1


def given(value):
    if isinstance(value, dict) and "plaintext" in value:
        return pulumi.Output.secret(json.loads(value["plaintext"]))
    return value


made = {}
provider = pulumi.ProviderResource("kubernetes", "cluster", {"enableServerSideApply": "true"})
for one in json.loads(pathlib.Path("resources.json").read_text()):
    token, name = one["type"], one["urn"].rpartition("::")[2]
    options = pulumi.ResourceOptions(
        parent=made.get(one.get("parent")),
        depends_on=[made[urn] for urn in one.get("dependencies", ()) if urn in made],
        deleted_with=made.get(one.get("deletedWith")),
    )
    if token.startswith("flux-components:"):
        made[one["urn"]] = pulumi.ComponentResource("bare:index:Component", name, None, options)
        made[one["urn"]].register_outputs({})
    elif token.startswith("pulumi-python:"):
        made[one["urn"]] = Step(Nothing(), name, {}, options)
    elif token.startswith("kubernetes:") and not one.get("external"):
        inputs = {key: given(value) for key, value in one["inputs"].items()}
        options.provider = provider
        made[one["urn"]] = pulumi.CustomResource(token, name, inputs, options)
"""


def have_applied(cluster, names):
    conditions = {
        item["metadata"]["name"]: item.get("status", {}).get("conditions", ())
        for item in cluster.list("Kustomization", "flux-system")
    }
    ready = {name for name, of in conditions.items() if ("Ready", "True") in ((c["type"], c["status"]) for c in of)}
    return {*names} <= ready and {*names} <= {item["metadata"]["name"] for item in cluster.list("ConfigMap", "default")}


def objects_alone(resources):
    """The syncs' own steps and components are left out, and what depended on one depends on what that did."""
    claim = next(one["urn"] for one in resources if one["type"].endswith(":Claim"))
    left_out, kept = {}, []
    for one in resources:
        dependencies = {urn for direct in one.get("dependencies", ()) for urn in left_out.get(direct, [direct])}
        if "sync-" in one["urn"].rpartition("::")[2] and not one["type"].startswith("kubernetes:"):
            left_out[one["urn"]] = dependencies
        else:
            kept.append(one | {"dependencies": sorted(dependencies), "deletedWith": one.get("deletedWith") and claim})
    return kept


FLOORS = {"Bare, with empty steps": list, "Bare, with the objects alone": objects_alone}


def measure(program, commands, count, *, with_floors):
    """The cost of each command, by side. Ours has no name."""
    names = [f"sync-{number}" for number in range(count)]
    with delivering(names) as place:
        ours, resources = measure_ours(program, commands, names, *place)
        if not with_floors:
            return {"": ours}
        # The floors read the same repository.
        sides = {"": ours} | {name: measure_floor(of(resources), commands, names) for name, of in FLOORS.items()}
    with delivering(names) as place:
        unsaved, _ = measure_ours(program, commands, names, *place, PULUMI_SKIP_CHECKPOINTS="1")
    return sides | {"Ours, with no checkpoints": unsaved}


@contextlib.contextmanager
def delivering(names):
    with fresh(GitBootstrap) as (folder, cluster, job):
        job.git.commit(story.files(**{name: [story.config_map(name)] for name in names}))
        yield folder, cluster, job.given


def measure_ours(program, commands, names, folder, cluster, given, **environment):
    """Also returns what its `up` left in the state. It stops the cluster."""
    stack = users_stack(folder / "ours", cluster, program, names=names, **given)
    stack.environment |= environment
    # Not counted: it fills the manifest cache and writes Python's bytecode.
    users_stack(folder / "warm", cluster, program, names=names[:1], **given).pulumi("preview")
    ours = {"first `up`": cost(stacks.up, stack)}
    assert have_applied(cluster, names)
    resources = json.loads(stack.pulumi("stack", "export", "--show-secrets"))["deployment"]["resources"]
    if "destroy" in commands:
        ours["destroy"] = cost(stacks.destroy, stack)
        assert cluster.get("Namespace", "flux-system") is None
        assert cluster.get("CustomResourceDefinition", "kustomizations.kustomize.toolkit.fluxcd.io") is None
    announce(f"{len(names)} syncs: " + "; ".join(f"{command} {cell(spent)}" for command, spent in ours.items()))
    cluster.stop()
    return ours, resources


def measure_floor(resources, commands, names):
    with fresh(Install) as (folder, cluster, _):
        install = filter(None, yaml.safe_load_all(flux(cluster, "install", "--export")))
        cluster.apply(*(item for item in install if item["kind"] == "CustomResourceDefinition"))
        stack = users_stack(folder / "bare", cluster, "")
        for name, text in {"__main__.py": BARE, "steps.py": STEPS, "resources.json": json.dumps(resources)}.items():
            (stack.folder / name).write_text(text)

        def up_until_applied():
            stacks.up(stack)
            wait_until(lambda: have_applied(cluster, names), 300, "Flux to apply every sync")

        floor = {"first `up`": cost(up_until_applied)}
        # It has one provider of its own, and leaves out our provider and its read of kube-system.
        assert len(resources) - len(stack.resources()) in range(3)
        return floor | ({"destroy": cost(stacks.destroy, stack)} if "destroy" in commands else {})


def cell(spent):
    return f"{spent.seconds:.1f} s, {spent.cpu_seconds:.0f} s of CPU, {spent.megabytes:.0f} MB"


def main(sizes, jobs, with_floors):
    prepare(go=True)
    rows, misses = [], 0
    for title, targets, program in jobs:
        few, many = (measure(program, targets, count, with_floors=with_floors) for count in sizes)
        for (command, target), side in itertools.product(targets.items(), few):
            costs = few[side][command], many[side][command]
            ratio = costs[1].seconds / costs[0].seconds
            misses += ratio > target and not side
            verdict = "" if side else f"{target}: {'missed' if ratio > target else 'met'}"
            rows.append((side or f"{title}, {command}", *map(cell, costs), f"{ratio:.1f}", verdict))
    print(f"| Work | {sizes[0]} syncs | {sizes[1]} syncs | Ratio | At most |\n|---|---|---|---|---|")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return misses


if __name__ == "__main__":
    counts = [int(word) for word in sys.argv[1:] if word.isdecimal()] or SIZES
    words = {word for word in sys.argv[1:] if not word.isdecimal()}
    if len(counts) != 2 or 0 in counts or not words <= {*JOBS, "floor"}:
        sys.exit(f"Run it as `./dev bench growth [FEW MANY] [JOB...] [floor]`. The jobs are: {', '.join(JOBS)}.")
    chosen = [job for name, job in JOBS.items() if name in words] or JOBS.values()
    missed = main(counts, chosen, "floor" in words)
    sys.exit(f"Targets missed: {missed}." if missed else 0)
