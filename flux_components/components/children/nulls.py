"""Keeps nulls from the Kubernetes provider.

From 4.30 it stores them as inputs. The API server never returns them, so each would be an update for ever.
"""

from collections.abc import Generator, Mapping
from typing import Any

import pulumi


class WithoutNulls:
    """An input whose maps lose their nulls, also those that an Output turns out to be.

    It is no Output, which one unknown field would make unknown as a whole. Nor is it a task: after one input has
    failed Pulumi awaits no other, and Python would report each.
    """

    def __init__(self, value: Any) -> None:
        self._value = value

    def __await__(self) -> Generator[Any, None, Any]:
        return _pruned(self._value).__await__()


async def _pruned(value: Any) -> Any:
    if isinstance(value, pulumi.Output):
        return None if await value.is_known() and await value.future() is None else value.apply(_pruned)
    if isinstance(value, Mapping):
        return {key: kept for key in value if (kept := await _pruned(value[key])) is not None}
    if isinstance(value, list):
        return [await _pruned(item) for item in value]
    return value
