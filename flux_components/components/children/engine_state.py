"""Asks the engine about a resource of the running program."""

from typing import Any

import pulumi


async def state_in_this_run(urn: str) -> dict[str, Any] | None:
    """Its outputs. None if `--continue-on-error` has skipped it."""
    try:
        found = await pulumi.runtime.invoke_async("pulumi:pulumi:getResource", {"urn": urn})
    except Exception as error:
        if "unknown resource" not in str(error):
            raise
        return None
    return dict(found.get("state") or {})
