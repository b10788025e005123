"""Keeps a run away from the network and from other runs, and puts the process back as it was."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flux_components import pulumi_internals
from flux_components.clients.cache import CACHE_VARIABLE
from flux_components.program import Distribution
from flux_components.releases.distribution import fetch_manifests
from flux_components.releases.operator_distribution import fetch_operator
from flux_components.testing import stand_in_release

_one_run_at_a_time = threading.RLock()


@dataclass(frozen=True)
class ChosenReleases:
    """Whichever origin a component names is set aside. With none in its place, a stand-in is used."""

    origin: Distribution

    def flux(self, version: str, _origin: Distribution, /) -> Mapping[str, str]:
        return stand_in_release.flux_files(version) if self.origin is None else fetch_manifests(version, self.origin)

    def operator(self, version: str, _origin: Distribution, /) -> str:
        return stand_in_release.operator_file(version) if self.origin is None else fetch_operator(version, self.origin)


@contextlib.contextmanager
def isolated(releases: ChosenReleases) -> Iterator[None]:
    with (
        _one_run_at_a_time,
        pulumi_internals.undoing_what_a_program_leaves(),
        _temporary_cache() if releases.origin is None else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def _temporary_cache() -> Iterator[None]:
    before = os.environ.get(CACHE_VARIABLE)
    with tempfile.TemporaryDirectory(prefix="flux-components-") as folder:
        os.environ[CACHE_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[CACHE_VARIABLE]
            os.environ.update({} if before is None else {CACHE_VARIABLE: before})
