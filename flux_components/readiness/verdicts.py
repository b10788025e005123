"""What one look at an object says of it, and how that is put to the user."""

import enum
from dataclasses import dataclass

from flux_components.model.objects import Object, Ref
from flux_components.model.secrecy import kubectl_get


class State(enum.Enum):
    READY = enum.auto()
    UNANSWERED = enum.auto()
    """Its controller is at work. That neither ends nor proves an earlier failure."""
    WAITING = enum.auto()
    """It takes its ordinary course, which may be long."""
    FAILING = enum.auto()
    """It has failed if this lasts longer than its outlook allows."""
    FAILED = enum.auto()


class Outlook(enum.Enum):
    """Whether a failure can heal with no change to the program or to what Flux syncs."""

    PASSING = enum.auto()
    REFUSED = enum.auto()
    """A credential is refused. A new one may not have spread yet."""
    LASTING = enum.auto()


@dataclass(frozen=True)
class Cause:
    """`message` is someone else's text, which may quote a secret. It is at the JSONPath `path` of `holder`."""

    reason: str
    message: str
    holder: Ref
    path: str
    advice: str = ""

    @classmethod
    def of(cls, item: Object, condition: Object, advice: str = "") -> "Cause":
        path = f'.status.conditions[?(@.type=="{condition["type"]}")].message'
        return cls(condition.get("reason", ""), condition.get("message", "").strip(), Ref.of(item), path, advice)

    def told(self, *, withhold: bool) -> str:
        if withhold and self.message:
            return (
                f"{self.reason}. {self.advice}".rstrip() + "\nThe message may quote a secret, so it is not shown. "
                f"To read it:\n  {kubectl_get(self.holder)} -o jsonpath='{{{self.path}}}'"
            )
        return " ".join(filter(None, (": ".join(filter(None, (self.reason, self.message))), self.advice)))


@dataclass(frozen=True)
class Verdict:
    state: State
    cause: Cause | None = None
    ask_again_after: float | None = None
    """The seconds after our last request from which a new one is due."""
    outlook: Outlook = Outlook.LASTING


@dataclass(frozen=True)
class History:
    """What the verdicts on one object add up to."""

    cause: Cause | None = None
    failing_since: float | None = None
    last_failure: float | None = None
    outlook: Outlook = Outlook.LASTING

    def after(self, verdict: Verdict, now: float) -> "History":
        cause = verdict.cause or self.cause
        if verdict.state is State.UNANSWERED:
            # That a retry is under way says less than why the last attempt failed.
            return History(cause) if self.failing_since is None else self
        if verdict.state in (State.FAILING, State.FAILED):
            goes_on = self.failing_since is not None and verdict.outlook is self.outlook
            return History(cause, self.failing_since if goes_on else now, now, verdict.outlook)
        return History(cause)

    @property
    def may_heal(self) -> bool:
        return self.outlook is not Outlook.LASTING

    @property
    def seconds_failing(self) -> float:
        return (self.last_failure or 0) - (self.failing_since or 0)
