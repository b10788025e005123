"""The value types of the profiles: sharding and persistent storage."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import pod_fields, scalars
from flux_components.options.inputs import Value, plain, value_type

DEFAULT_SHARD_KEY = "sharding.fluxcd.io/key"
APPLIERS = ("kustomize-controller", "helm-controller")
CLOUD_CLIENTS = (
    "source-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
)
SHARDED = (
    "source-controller",
    "kustomize-controller",
    "helm-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
)
# A shard's Deployment is `<controller>-<shard>`, which must fit a label.
_LONGEST_SHARD = 63 - len("-") - max(map(len, SHARDED))


@value_type
class Sharding(Value):
    """Further copies of the controllers. Each shard reconciles the objects that carry its name in a label.

    Args:
        shards: The shards' names. Objects without the label stay with the main controllers.
        key: That label.
        persistent: Give each shard's source-controller a volume of its own, as `Controllers.storage` describes.
    """

    shards: Sequence[str]
    _: KW_ONLY
    key: str = DEFAULT_SHARD_KEY
    persistent: bool = False

    def __post_init__(self) -> None:
        self._set("shards", _shard_names(self._argument("shards"), self.shards))
        self._plain("key", pod_fields.qualified_name, DEFAULT_SHARD_KEY)
        self._plain("persistent", scalars.flag, False)


@value_type
class Storage(Value):
    """A volume for source-controller's artifacts, so that a restart need not fetch them all again.

    Args:
        storage_class: The volume's StorageClass.
        size: Its size, such as `"10Gi"`.
    """

    _: KW_ONLY
    storage_class: pulumi.Input[str]
    size: pulumi.Input[str]

    def __post_init__(self) -> None:
        self._required("storage_class", scalars.object_name)
        self._required("size", _volume_size)


def deployment_name(controller: str, shard: str | None) -> str:
    return f"{controller}-{shard}" if shard else controller


def _shard_names(argument: str, value: Any) -> tuple[str, ...]:
    names = tuple(scalars.namespace_name(argument, plain(argument, item)) for item in scalars.items(argument, value))
    if not names:
        raise OptionError(argument, "is empty. Name at least one shard, or leave sharding out.")
    for name in names:
        if len(name) > _LONGEST_SHARD:
            raise OptionError(
                argument, f'"{name}" is too long for its Deployments. Use up to {_LONGEST_SHARD} letters.'
            )
        if names.count(name) > 1:
            raise OptionError(argument, f'"{name}" is listed twice. Give each shard a name of its own.')
    return names


def _volume_size(argument: str, value: Any) -> str:
    size = pod_fields.quantity(argument, value)
    if not size.endswith(tuple("ikMGTPE")) or not float(size.rstrip("ikKMGTPE")):
        raise OptionError(argument, f'"{size}" is not a size for a volume. Write it with its unit, like "10Gi".')
    return size
