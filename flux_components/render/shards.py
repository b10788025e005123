"""Copies a controller for each shard."""

import copy

from flux_components.options.controllers import Controllers
from flux_components.options.profiles import deployment_name
from flux_components.options.scalars import release_numbers
from flux_components.render import pods
from flux_components.render.fields import merge
from flux_components.render.release import Manifest

ROLE = "sharding.fluxcd.io/role"
FIRST_WITH_SHARDED_WATCHER = (2, 9, 0)


def split_into_shards(
    controller: str, objects: list[Manifest], controllers: Controllers, version: str
) -> dict[str | None, list[Manifest]]:
    """The objects by shard. The main controller's, under None, include the CRDs and the ServiceAccount of all."""
    shards = controllers.shards_of(controller)
    if controller == "source-watcher" and release_numbers(version) < FIRST_WITH_SHARDED_WATCHER:
        shards = ()
    if not shards or not controllers.sharding:
        return {None: objects}
    running = [item for item in objects if item["kind"] in ("Deployment", "Service")]
    split: dict[str | None, list[Manifest]] = {None: objects}
    split |= {shard: [_copy_for(shard, item) for item in running] for shard in shards}
    key = controllers.sharding.key
    for shard, items in split.items():
        for deployment in (item for item in items if item["kind"] == "Deployment"):
            selector = f"{key}={shard}" if shard else f"!{key}"
            pods.main_container(deployment)["args"].append(f"--watch-label-selector={selector}")
    return split


def _copy_for(shard: str, original: Manifest) -> Manifest:
    item = copy.deepcopy(original)
    name = deployment_name(item["metadata"]["name"], shard)
    merge(item["metadata"], {"name": name, "annotations": {ROLE: "shard"}})
    if item["kind"] == "Service":
        item["spec"]["selector"]["app"] = name
    else:
        merge(item["spec"]["selector"], {"matchLabels": {"app": name}})
        merge(item["spec"]["template"]["metadata"], {"labels": {"app": name}, "annotations": {ROLE: "shard"}})
    return item
