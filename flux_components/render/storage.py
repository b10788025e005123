"""Keeps source-controller's artifacts on a persistent volume."""

from flux_components.options.controllers import Controllers
from flux_components.options.profiles import Storage
from flux_components.render import pods
from flux_components.render.release import Manifest
from flux_components.render.shards import ROLE


def requested(storage: Storage) -> Manifest:
    """The fields of a claim's spec that the user chooses."""
    return {"storageClassName": storage.storage_class, "resources": {"requests": {"storage": storage.size}}}


def mount_of(container: Manifest) -> Manifest:
    """The mount that holds the artifacts. Empty if there is none."""
    mounts, flags = container.get("volumeMounts", ()), container.get("args", ())
    return next((mount for mount in mounts if f"--storage-path={mount['mountPath']}" in flags), {})


def attach_volume(deployment: Manifest, controller: str, shard: str | None, controllers: Controllers) -> list[Manifest]:
    """Returns the claim, if this Deployment gets one."""
    storage, sharding = controllers.storage, controllers.sharding
    if not storage or controller != "source-controller" or (shard and not (sharding and sharding.persistent)):
        return []
    name, container = deployment["metadata"]["name"], pods.main_container(deployment)
    # Not the scratch volume's name: while Flux co-owns that one, it would get two sources, which Kubernetes refuses.
    volume = f"persistent-data-{shard}" if shard else "persistent-data"
    mount_of(container)["name"] = volume
    deployment["spec"]["template"]["spec"]["volumes"].append(
        {"name": volume, "persistentVolumeClaim": {"claimName": name}}
    )
    spec = {"accessModes": ["ReadWriteOnce"], **requested(storage)}
    metadata = {"name": name, "annotations": {ROLE: "shard"}} if shard else {"name": name}
    return [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}]
