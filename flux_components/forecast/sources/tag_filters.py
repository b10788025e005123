"""An OCIRepository's `semverFilter`."""

import json
import sys

from flux_components.clients import processes
from flux_components.forecast.outcomes import NotForeseenError
from flux_components.forecast.sources import limits

# A warning marks what Python reads otherwise than Go does, such as `[[:digit:]]`.
_PYTHON = ("-I", "-S", "-Werror", "-c")
_SCRIPT = "import json,re,sys; p,t=json.load(sys.stdin); json.dump(list(filter(re.compile(p).search,t)),sys.stdout)"


def matching(tags: list[str], pattern: str) -> list[str]:
    """In a process of its own, since a pattern that is quick in Go can take Python for ever, past any interrupt."""
    question = json.dumps([pattern, tags]).encode()
    outcome = processes.run(
        [sys.executable, *_PYTHON, _SCRIPT],
        stdin=question,
        seconds=limits.TAG_FILTER_SECONDS,
        output_limit=len(question),
        check_limits=False,
    )
    if not outcome.succeeded:
        raise NotForeseenError("its source's semverFilter cannot be matched here")
    return list(json.loads(outcome.stdout))
