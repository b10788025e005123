"""What a run is about to publish."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Pending:
    """What this run is about to publish at the source's ref."""

    edits: Mapping[str, bytes | None]
    """New content by path. None deletes."""
    replaces_all: bool = False
    """As in a push to a registry: the edits are the whole artifact, and nothing is fetched."""
    revision: str | None = None
    """To report, where known."""
    may_create_branch: bool = False
    """A missing branch starts from the default one, or from nothing, as in our push."""
