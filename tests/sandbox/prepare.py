"""Fills the cache ahead of the tests, where pytest would hide the progress. `--go` adds the Go builds."""

import sys

from . import data, tools
from .go_builds import BUILDS
from .pod import ONLY_IN_FULL_CLUSTER


def prepare(*, go, full=False):
    for version in tools.FLUX_VERSIONS:
        tools.flux(version)
    tools.program("gpg")
    data.distribution()
    if go:
        for version in tools.HELM_VERSIONS:
            tools.helm(version)
        for name in BUILDS:
            if full or (name not in ONLY_IN_FULL_CLUSTER and BUILDS[name].module != "languages"):
                tools.program(name)


if __name__ == "__main__":
    prepare(go="--go" in sys.argv, full=True)
