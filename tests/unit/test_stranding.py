"""Which objects a change of the shards would leave with no controller."""

import pytest

from flux_components.model.claim import Shards
from flux_components.ownership.stranding import stranded

KEY = "sharding.fluxcd.io/key"
OBJECTS = [
    {"metadata": {"name": shard or "main", "namespace": "team", "labels": {KEY: shard} if shard else {}}}
    for shard in (None, "east", "west", "typo")
]


def running(*selectors, controller="source-controller", flags=()):
    args = [*flags, *(f"--watch-label-selector={selector}" for selector in selectors)]
    metadata = {"namespace": "flux-system", "labels": {"app.kubernetes.io/component": controller}}
    return {"metadata": metadata, "spec": {"template": {"spec": {"containers": [{"args": args}]}}}}


SHARDED = [running(f"!{KEY}"), running(f"{KEY}=east"), running(f"{KEY}=west")]
CASES = {
    "nothing changes": (SHARDED, KEY, ["east", "west"], []),
    "a shard is added": (SHARDED, KEY, ["east", "west", "north"], []),
    "a shard is dropped": (SHARDED, KEY, ["east"], ["west"]),
    "a shard is renamed": (SHARDED, KEY, ["east", "occident"], ["west"]),
    "the key changes, so the main controller takes all": (SHARDED, "example.test/shard", ["east"], []),
    "sharding begins": ([running()], KEY, ["east"], ["west", "typo"]),
    "the key changes to one in use": ([running("!other")], KEY, ["east", "typo"], ["west"]),
    "other namespaces were not watched": ([running(flags=["--watch-all-namespaces=false"])], KEY, ["east"], []),
    "the user's own selector stays": ([running(f"!{KEY}", f"{KEY}=west")], KEY, ["east"], []),
    "the controller has no shards": ([running(controller="notification-controller")], KEY, ["east"], []),
}


@pytest.mark.parametrize(("deployments", "key", "names", "left"), CASES.values(), ids=CASES)
def test_only_an_object_that_is_reconciled_now_can_be_stranded(deployments, key, names, left):
    shards = Shards(key=key, names=tuple(names), controllers=("source-controller",))
    assert [item["metadata"]["name"] for item in stranded(OBJECTS, deployments, shards)] == left
