"""The stage that kustomize runs, remembered by its inputs."""

import hashlib
import json
import posixpath
import re
import threading
from collections.abc import Mapping

from flux_components.clients.background import in_background
from flux_components.clients.kubernetes_plugin import KubernetesPlugin, KustomizeError, PluginError
from flux_components.forecast.build import limits
from flux_components.forecast.build.decryption import DecryptedFiles, stand_in
from flux_components.forecast.build.layout import TOP, Layout
from flux_components.forecast.build.tree import shown
from flux_components.forecast.outcomes import Built, FluxFailsError, NotForeseenError
from flux_components.model.digests import json_digest
from flux_components.model.objects import Object
from flux_components.render.field_paths import IDENTITY, at, leaves

# The provider's kustomize may be older than Flux's, so only these complaints are certain to be Flux's too.
_CERTAIN = {
    "already registered id": "two of its manifests are the same object",
    "MalformedYAMLError": "a manifest is not valid YAML",
    "missing metadata.name": "a manifest has no name",
    "missing kind": "a manifest has no kind",
    "missing Resource metadata": "a file is not a Kubernetes manifest",
    "failed to find unique target for patch": "a patch matches no object, or several",
    "operation does not apply": "a patch names a field that is not there",
}
_PROVENANCE = ("config.kubernetes.io/origin", "alpha.config.kubernetes.io/transformations")
_PATH_LINE = re.compile(r"\b((?:path|configuredIn): )(.+)")
_OBJECT = "{apiVersion: v1, kind: Pod, metadata: {name: a}}"
# Flux adds a repository's schema to Kubernetes' own, which kustomize loads only for a patch.
_LOADS_THE_SCHEMA = {
    f"{TOP}/kustomization.yaml": f"{{resources: [a], patches: [patch: '{_OBJECT}']}}".encode(),
    f"{TOP}/a": _OBJECT.encode(),
}


class Kustomizer:
    def __init__(self) -> None:
        self._plugin = KubernetesPlugin(
            seconds=limits.SECONDS_LIMIT, memory_limit=limits.MEMORY_LIMIT, output_limit=limits.SIZE_LIMIT
        )
        self._lock = threading.Lock()
        # As JSON, which is small, and gives each caller objects of its own.
        self._outcomes: dict[str, str | KustomizeError | PluginError] = {}

    def warm_up(self) -> None:
        def start() -> None:
            try:
                self._plugin.start()
            finally:
                self._lock.release()

        # Taken here, so that `close` cannot come first.
        self._lock.acquire()
        in_background(start)

    def close(self) -> None:
        with self._lock:
            self._plugin.stop()
            self._outcomes.clear()

    def build(self, layout: Layout, files: Mapping[str, bytes], decrypted: DecryptedFiles) -> list[Built]:
        def objects(filler: str) -> list[Object]:
            changed = {path: stand_in(files[path], how, filler) for path, how in decrypted.unknown.items()}
            changed |= decrypted.contents
            copies = {name: path for name, path in layout.origins.items() if name not in layout.written}
            return self._run(
                layout, layout.written | {name: changed.get(path, files[path]) for name, path in copies.items()}
            )

        items = objects("unknown")
        # What differs under another stand-in depends on a file that stays encrypted.
        others = objects("encrypted") if decrypted.unknown else items
        built = []
        for item, other in zip(items, others, strict=True):
            unknown = frozenset(
                () if item is other else (path for path, value in leaves(item) if value != at(other, path))
            )
            if unknown & IDENTITY:
                path = shown(next(iter(decrypted.unknown)))
                raise NotForeseenError(f"a generated Secret is named after {path}, which cannot be decrypted here")
            built.append(Built(item, unknown_fields=unknown))
        return built

    def _run(self, layout: Layout, files: Mapping[str, bytes]) -> list[Object]:
        inputs = json_digest({name: hashlib.sha256(content).hexdigest() for name, content in files.items()})
        with self._lock:
            if inputs not in self._outcomes:
                self._outcomes[inputs] = self._invoke(files, has_schema=layout.has_schema)
            outcome = self._outcomes[inputs]
        if isinstance(outcome, KustomizeError):
            raise _explained(outcome.complaint, layout)
        if isinstance(outcome, PluginError):
            raise NotForeseenError(str(outcome))
        items: list[Object] = json.loads(outcome)
        if len(items) > limits.OBJECT_LIMIT:
            raise NotForeseenError(f"it builds more than {limits.OBJECT_LIMIT:,} objects")
        for item in items:
            _restore_paths(item, layout)
        return items

    def _invoke(self, files: Mapping[str, bytes], *, has_schema: bool) -> str | KustomizeError | PluginError:
        try:
            if has_schema:
                self._plugin.kustomize(_LOADS_THE_SCHEMA, TOP)
            return json.dumps(self._plugin.kustomize(files, TOP))
        except (KustomizeError, PluginError) as error:
            return error.with_traceback(None)
        finally:
            # kustomize would keep the schema for every later build.
            if has_schema:
                self._plugin.stop()


def _explained(complaint: str, layout: Layout) -> NotForeseenError:
    """In our words, since kustomize quotes what it read."""
    where = f" (see {shown(path)})" if (path := layout.origin(complaint)) else ""
    for sign, reason in _CERTAIN.items():
        if sign in complaint:
            return FluxFailsError(reason + where)
    return NotForeseenError(f"the provider's kustomize cannot build it{where}. Try `flux build kustomization`")


def _restore_paths(item: Object, layout: Layout) -> None:
    """In the annotations that `buildMetadata` asks for."""

    def restored(line: re.Match[str]) -> str:
        path = layout.origin(line[2])
        return line[0] if path is None else line[1] + posixpath.relpath(f"/{path}", f"/{layout.folder}")

    if layout.has_provenance:
        for key in _PROVENANCE:
            if isinstance(text := at(item, ("metadata", "annotations", key)), str):
                item["metadata"]["annotations"][key] = _PATH_LINE.sub(restored, text)
