"""Takes objects out of a Helm release.

`helm uninstall` deletes what the release's stored manifest lists, whatever the live objects' annotations say.
"""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from flux_components import archives, bounded_yaml
from flux_components.data_shapes import Maybe, misfit
from flux_components.errors import ClusterError
from flux_components.model.objects import Object, Ref, annotations

SIZE_LIMIT = 32 * archives.MEBIBYTE
DAMAGE = (
    *(KeyError, TypeError, ValueError, OSError, EOFError, OverflowError, RecursionError),
    *(zlib.error, archives.TooLargeError),
)
"""What reading a record raises when it is not as Helm writes it."""

_SEPARATOR = re.compile(r"^---\s*?$\n?", re.MULTILINE)
_OBJECT = {"apiVersion": str, "kind": str, "metadata": {"name": str, "namespace": Maybe(str)}}


@dataclass(frozen=True, order=True)
class Release:
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def releases_of(items: Iterable[Object]) -> list[Release]:
    notes = [annotations(item) for item in items]
    return sorted(
        {
            Release(note.get("meta.helm.sh/release-namespace", ""), name)
            for note in notes
            if (name := note.get("meta.helm.sh/release-name"))
        }
    )


def unpacked(stored: Object) -> Object:
    content = stored["data"]["release"]
    compressed = base64.b64decode(base64.b64decode(content) if stored["kind"] == "Secret" else content)
    release: Object = json.loads(archives.decompress(compressed, SIZE_LIMIT))
    return release


def packed(release: Object, kind: str) -> dict[str, str]:
    """The data of a Secret or ConfigMap."""
    content = base64.b64encode(gzip.compress(json.dumps(release).encode()))
    return {"release": (base64.b64encode(content) if kind == "Secret" else content).decode()}


class Record:
    """One revision of a release, in the Secret or ConfigMap that Helm keeps it in."""

    def __init__(self, stored: Object) -> None:
        self.ref = Ref.of(stored)
        self._version = stored["metadata"]["resourceVersion"]
        try:
            self._release = unpacked(stored)
            self.revision = int(self._release["version"])
            self.delete_hooks = [
                f"{hook['kind']} {hook['name']}"
                for hook in self._release.get("hooks") or ()
                if {"pre-delete", "post-delete"} & {*hook["events"]}
            ]
            manifest = self._release.get("manifest", "")
            # The limits are for the whole, which is then read in pieces to keep each document's own text.
            bounded_yaml.compose(manifest)
            self._documents = [
                (self._ref_of(document), text)
                for text in _SEPARATOR.split(manifest)
                for document in bounded_yaml.load(text)[:1]
                if document
            ]
        except archives.TooLargeError as error:
            raise self._unreadable(f" (it {error})") from None
        except bounded_yaml.YamlError as error:
            raise self._unreadable(f" (its manifest {error.problem})") from None
        except DAMAGE:
            raise self._unreadable() from None

    def objects_but(self, taken: Collection[Ref]) -> list[Ref]:
        return [ref for ref, _ in self._documents if not _is_among(ref, taken)]

    def patch_without(self, taken: Collection[Ref], marks: dict[str, str]) -> Object | None:
        """A record that lists nothing any more gets the marks, and loses its hooks, which could only act on Flux."""
        kept = [text for ref, text in self._documents if not _is_among(ref, taken)]
        if len(kept) == len(self._documents):
            return None
        release = self._release | {"manifest": "".join(f"---\n{text}" for text in kept)}
        if not kept:
            release.pop("hooks", None)
        metadata = {"resourceVersion": self._version, "annotations": {} if kept else marks}
        return {"metadata": metadata, "data": packed(release, self.ref.kind)}

    def _ref_of(self, document: Object) -> Ref:
        if misfit(document, _OBJECT):
            raise self._unreadable()
        metadata = document["metadata"]
        namespace = metadata.get("namespace") or str(self._release["namespace"])
        return Ref(document["apiVersion"], document["kind"], namespace, metadata["name"])

    def _unreadable(self, cause: str = "") -> ClusterError:
        return ClusterError(
            f"adopt: {self.ref} cannot be read as a Helm release{cause}, so `helm uninstall` might still remove Flux.\n"
            "Delete that record, which leaves the release's objects, then run again."
        )


def _is_among(ref: Ref, taken: Collection[Ref]) -> bool:
    """A manifest does not say which kinds have no namespace."""
    return ref in taken or Ref(ref.api_version, ref.kind, "", ref.name) in taken
