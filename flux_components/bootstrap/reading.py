"""Reads a branch for the step that publishes: whether the root would build our files, and to what."""

import functools
import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from flux_components.bootstrap import git_managed, overlay, placement
from flux_components.bootstrap.handover import Start
from flux_components.bootstrap.overlay import Kustomize
from flux_components.bootstrap.published_folder import OUR_FILES
from flux_components.bootstrap.repository import Repository
from flux_components.bootstrap.root_files import COMPONENTS_FILE, SYNC_FILE, Root, root_among
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients import cache
from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import DistributionError
from flux_components.model.git_folders import GitFolder
from flux_components.model.objects import KUSTOMIZE_API, NEEDED_TO_SYNC, Object, Ref, inventory_of, source_of
from flux_components.render.placeholders import NAMESPACE_PLACEHOLDER


@dataclass(frozen=True, repr=False)
class Overlaid:
    """It reaches the program through the cache."""

    planned: str
    """The digest of the objects that it was built from."""
    objects: list[Object]
    """Those same objects, in their order."""
    seeds: list[Object]

    @classmethod
    def load(cls, digest: object, planned: str) -> "Overlaid | None":
        """None also for one of an earlier run, which a preview that could not read the branch has."""
        stored = json.loads((isinstance(digest, str) and digest and cache.load(digest)) or "{}")
        return cls(**stored) if stored.get("planned") == planned else None

    def store(self) -> str:
        return cache.store(json.dumps(vars(self), sort_keys=True).encode())


def store_planned(install: list[Object], syncs: list[Object]) -> str:
    """Late values keep their placeholders, so that a preview which lacks one can still build."""
    return cache.store(json.dumps({COMPONENTS_FILE: install, SYNC_FILE: syncs}, default=str).encode())


@dataclass(frozen=True, repr=False)
class Reading:
    place: GitFolder
    planned: str
    cluster: Cluster | None
    kustomize: Kustomize

    @property
    def folder(self) -> str:
        return self.place.folder

    @property
    def namespace(self) -> str:
        return posixpath.basename(self.folder)

    @functools.cached_property
    def objects(self) -> dict[str, list[Object]]:
        """By the name of their file."""
        if (stored := cache.load(self.planned)) is None:
            raise DistributionError("the cache lost Flux's files during this run. Run again.")
        return dict(json.loads(stored.decode().replace(NAMESPACE_PLACEHOLDER, self.namespace)))

    @property
    def source(self) -> Object:
        root = root_among(self.objects[SYNC_FILE], self.namespace)
        assert root
        return root.source

    def overlaid(self, repository: Repository) -> Overlaid | None:
        """None where the root applies our objects as they are. Raises OptionError."""
        way, _ = (placement.way_to_file(repository, self.folder, name, self.source) for name in OUR_FILES)
        if overlay.changes_nothing(way, self.folder):
            return None
        texts = {f"{self.folder}/{name}": _as_text(items) for name, items in self.objects.items()}
        file, built = overlay.build(repository, way, self.folder, self.source, self.kustomize, texts)
        planned = [item for items in self.objects.values() for item in items]
        overlay.check(file, self.namespace, planned, built)
        refs = [*map(Ref.of, planned)]
        overlay.refuse_ciphertext(file, refs, built, self._exists)
        return Overlaid(self.planned, [built.objects[ref] for ref in refs], built.seeds(self.namespace, refs))

    def start(self, repository: Repository, *, is_first_run: bool) -> Start:
        """Flux as Git holds it. Raises OptionError."""
        way = placement.way_to_folder(repository, self.folder, self.source)
        file, built = overlay.build(repository, way, self.folder, self.source, self.kustomize, {})
        is_ours = any(item["kind"] == "Namespace" for item in self.objects[COMPONENTS_FILE])
        objects = git_managed.objects_to_start(file, self.namespace, built, is_namespace_ours=is_ours)
        overlay.refuse_ciphertext(file, [*map(Ref.of, objects)], built, self._exists)
        if not (root := self._running_root):
            git_managed.refuse_other_place(self.place, root_among(objects, self.namespace))
        if is_first_run:
            git_managed.refuse_unused(file, self.objects[SYNC_FILE], built, self._exists)
        return Start(
            objects, may_change=not root or (git_managed.follows(root, self.place) and not root.has("suspend"))
        )

    def finds_flux_running(self, writer: Writer | None) -> bool:
        """Whether Flux can apply the next commit. A preview that cannot look goes by the last run."""
        if not self.cluster:
            return bool(writer and writer.has_run and writer.state)
        root = self._running_root
        if writer and not writer.has_run:
            git_managed.refuse_other_place(self.place, root)
        refs = (Ref("apps/v1", "Deployment", self.namespace, name) for name in NEEDED_TO_SYNC)
        are_up = (one and one.get("status", {}).get("availableReplicas") for one in map(self.cluster.get, refs))
        return bool(root and inventory_of(root.kustomization) and all(are_up))

    def listed(self, repository: Repository, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Those of our files that the user's kustomization.yaml has a place for."""
        return {
            name: git_managed.as_seeded(content)
            for name, content in files.items()
            if repository.way_to(self.folder, f"{self.folder}/{name}").arrives
        }

    @functools.cached_property
    def _running_root(self) -> Root | None:
        ref = Ref(KUSTOMIZE_API, "Kustomization", self.namespace, self.namespace)
        if not self.cluster or not (kustomization := self.cluster.get(ref)):
            return None
        return Root(kustomization, source) if (source := self.cluster.get(source_of(kustomization))) else None

    def _exists(self, ref: Ref) -> bool:
        return not self.cluster or self.cluster.get(ref, metadata_only=True) is not None


def _as_text(objects: list[Object]) -> bytes:
    return "\n---\n".join(json.dumps(item, ensure_ascii=False) for item in objects).encode()
