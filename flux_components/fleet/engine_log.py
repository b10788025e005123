"""What is worth keeping of a run's events."""

import re

from pulumi.automation import EngineEvent

from flux_components.fleet.changes import Change, of_step

# The engine's own closing words, and its notes on where it found plugins.
_NOISE = re.compile(
    r"(update|preview) (failed|canceled)$|using \S+ from \$PATH"
    r"|resource plugin \S+ is expected|Resource monitor has terminated"
)
_ERROR_CLASS = re.compile(r"flux_components\.[\w.]+Error: ")
_COMPONENT = re.compile(r"flux-components:index:\w+::")
_MOST_MESSAGES = 20


class EngineLog:
    def __init__(self) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.changes: dict[str, int] = {}
        self.plan: list[Change] = []
        self.notes: list[str] = []
        """What the components announce, such as a commit."""

    def note(self, event: EngineEvent) -> None:
        if (step := event.resource_pre_event) and step.planning:
            self.plan += of_step(step.metadata)
        if (said := event.diagnostic_event) and said.severity == "info" and _COMPONENT.search(said.urn or ""):
            self.notes.append(said.message.strip())
        if summary := event.summary_event:
            counts = {str(getattr(op, "value", op)): count for op, count in summary.resource_changes.items()}
            self.changes = {op: count for op, count in sorted(counts.items()) if op not in ("same", "read")}
        if (said := event.diagnostic_event) and said.severity in ("error", "warning"):
            kept = self.errors if said.severity == "error" else self.warnings
            message = _ERROR_CLASS.sub("", said.message).strip()
            if not _NOISE.match(message) and message not in kept and len(kept) < _MOST_MESSAGES:
                kept.append(message)
