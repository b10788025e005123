"""The way in: a source object goes in, and its artifact comes out."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self

from flux_components.errors import FluxError
from flux_components.forecast.outcomes import Artifact, NotForeseenError
from flux_components.forecast.sources import bucket, git, hosts, oci, specs
from flux_components.forecast.sources.contents import Fetched, clean_path
from flux_components.forecast.sources.memory import Memory, Recent
from flux_components.forecast.sources.pending import Pending
from flux_components.forecast.sources.request import Request
from flux_components.model.objects import Object

__all__ = ["Fetched", "Fetcher", "Pending"]

_BY_KIND = {"GitRepository": git.fetch, "OCIRepository": oci.fetch, "Bucket": bucket.fetch}
_UNREACHABLE = re.compile(r"could not be (reached|fetched)|timed out")


class Fetcher:
    """Fetches the same content once, for any number of threads. No file outlasts a call.

    It takes from `recent` what others began to fetch after `since`, a `time.monotonic()`, and adds its own.
    """

    def __init__(self, recent: Recent | None = None, since: float | None = None) -> None:
        self._memory = Memory(recent, since)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._memory = Memory()

    def fetch(
        self,
        source: Object,
        *,
        secret: Callable[[str], Mapping[str, bytes] | None],
        included: Callable[[str], Artifact],
        is_programs: bool,
        pending: Pending | None = None,
    ) -> Fetched:
        """Return what source-controller would store, or raise NotForeseenError or FluxFailsError.

        Args:
            secret: The decoded data of a Secret in the source's namespace, or None if there is none of that name.
            included: The artifact of another GitRepository there. The caller must end a cycle of includes.
            is_programs: The address is from the user's program, and not from a repository's content. Only then may
                this machine's own logins stand in for a credential that the source lacks.
        """
        spec, pending = specs.checked_spec(source), pending or Pending({})
        edits = {clean_path(path): content for path, content in pending.edits.items()}
        request = Request(spec, secret, included, is_programs, replace(pending, edits=edits))
        try:
            return _BY_KIND[source["kind"]](request, self._memory)
        except FluxError as error:
            reason = _reason(str(error), str(spec.get("url") or spec["endpoint"]))
        except ValueError:
            # Such as text that is no Unicode, or a port out of range. The error's own words may quote a credential.
            reason = "its source has an address or a credential that cannot be read"
        raise NotForeseenError(reason)


def _reason(message: str, address: str) -> str:
    """The first sentence of a client's error, less its URLs, which may hold a secret, and the server's own words."""
    line = re.sub(r"\b[a-z]+://\S*[^\s.,:]", "its source", re.sub(r" \(.*\)", "", message.partition("\n")[0]))
    sentence = line.partition(". ")[0].removesuffix(".")
    host = re.split(r"[:/]", address.rpartition("://")[2].rpartition("@")[2])[0]
    if hosts.is_in_cluster(host) and _UNREACHABLE.search(sentence):
        return "its source has an address that only the cluster can reach"
    return re.sub(r"^(The|No|What)\b", lambda word: word[0].lower(), sentence)
