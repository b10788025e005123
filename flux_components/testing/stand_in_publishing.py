"""Answers for the steps that publish, as if every Git branch and registry were empty."""

import io
import tarfile
from collections.abc import Iterable
from typing import cast

from flux_components.bootstrap import artifacts, git_root
from flux_components.bootstrap.published_folder import PublishedFolder
from flux_components.bootstrap.tags import TagPlan, Tags, WantedTag
from flux_components.clients import oci
from flux_components.model.git_folders import GitAccess
from flux_components.model.publishing import ArtifactContent, PublishRecord, PushRecord
from flux_components.model.stored import UNKNOWN, Props, decode, inputs, key_of
from flux_components.program import Program
from flux_components.run.run import Run
from flux_components.steps.publish import PublishProvider
from flux_components.steps.push import PushProvider, PushRootProvider
from flux_components.testing import stand_in_keys
from flux_components.testing.result import Publication

COMMIT = "0" * 40
_UNKNOWN_FILES = cast(dict[str, bytes], UNKNOWN)


class StandInPublishing:
    steps = ("HostKeys", "Publish", "Push", "PushRoot")

    def __init__(self, run: Run, program: Program, *, preview: bool) -> None:
        self.published: dict[str, Publication] = {}
        """By the URN of the component."""
        self.digests: dict[tuple[str, str], str] = {}
        """By URL and tag."""
        self._run, self._is_preview = run, preview
        kms = _ThrowawayKms()
        run.use(Tags, _EmptyRegistries())
        for shared in (run, program):
            shared.use(artifacts.PublicKeys, kms)

    def outputs(self, step: str, component: str, given: Props) -> Props:
        """Raises FluxError for what the step would refuse. In a preview, its checked inputs are its outputs."""
        if step == "HostKeys":
            return given if self._is_preview else given | inputs(known_hosts=stand_in_keys.known_hosts(given["host"]))
        if step == "Publish":
            return self._commit(component, given) | ({} if self._is_preview else inputs(commit=COMMIT))
        props = self._push(component, step, given)
        return props | ({} if self._is_preview or step == "Push" else inputs(release=props["digest"]))

    def _commit(self, component: str, given: Props) -> Props:
        # With these unknown, the step reaches neither a cluster nor a repository.
        props = PublishProvider(self._run).checked({}, given | inputs(connection=UNKNOWN, git_access=UNKNOWN))
        record, files = decode(PublishRecord, given), _UNKNOWN_FILES
        if isinstance(record.folder, str) and (wanted := git_root.wanted_by(record)):
            files = git_root.plan_edits(record.folder, PublishedFolder(_EmptyBranch(), record.folder), wanted).edits
        self.published[component] = Publication(
            url=cast(str, record.url),
            ref=cast(str, record.review_branch or record.branch),
            files=files,
            signed=_is_signed(record, given),
        )
        return props

    def _push(self, component: str, step: str, given: Props) -> Props:
        provider = PushProvider(self._run) if step == "Push" else PushRootProvider(self._run)
        props = provider.checked({}, given | inputs(connection=UNKNOWN) if step == "PushRoot" else given)
        record = decode(PushRecord, given)
        url, tag, content = cast(str, record.url), cast(str, record.tag), record.content
        files = _unpacked(artifacts.pack(content)) if isinstance(content, ArtifactContent) else _UNKNOWN_FILES
        self.published[component] = Publication(url=url, ref=tag, files=files, signed=bool(record.signing))
        self.digests[url, tag] = props["digest"]
        return props


def _is_signed(record: PublishRecord, given: Props) -> bool | None:
    if isinstance(record.git_access, GitAccess):
        return record.git_access.signing_key is not None
    access = given[key_of("git_access")]
    return key_of("signing_key") in access if isinstance(access, dict) else None


def _unpacked(package: oci.Package) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(b"".join(package.blobs[-1].chunks()))) as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}


class _EmptyBranch:
    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {}

    def find_in_folders(self, path: str, name: str) -> list[str]:
        return []


class _EmptyRegistries(Tags):
    def plan(self, wanted: WantedTag, *, may_create: bool, last_count: int | None = None) -> TagPlan:
        return TagPlan(wanted.package)


class _ThrowawayKms(artifacts.PublicKeys):
    def __init__(self) -> None:
        self._keys: dict[str, str] = {}

    def of(self, signer: oci.Signer) -> str | None:
        if signer.kms is None:
            return super().of(signer)
        return self._keys.setdefault(signer.kms, stand_in_keys.kms_public_key().decode())
