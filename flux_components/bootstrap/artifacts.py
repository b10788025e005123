"""Packs, compares and pushes a root or a folder.

The content, the credential and the key pass from the comparison to the push in memory, so the state holds no key and
no path of one machine.
"""

import threading
from dataclasses import replace
from typing import TypeVar

from flux_components.bootstrap import pause
from flux_components.bootstrap.git_root import cached_files
from flux_components.bootstrap.tags import Tags, WantedTag
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients import oci
from flux_components.errors import OwnershipError
from flux_components.model.marks import Owner
from flux_components.model.publishing import (
    ARTIFACT,
    DIRECTORY_ARTIFACT,
    ROOT_ARTIFACT,
    ArtifactContent,
    PushRecord,
    PushRootRecord,
    RootInCluster,
    part,
)
from flux_components.model.stored import UNKNOWN, MissingKeyError, Unknown, is_known
from flux_components.run.run import Run

R = TypeVar("R", bound=PushRecord)


class PublicKeys:
    """It may ask a KMS. The mocks put a stand-in in its place."""

    def of(self, signer: oci.Signer) -> str | None:
        return signer.public_key()


class _Program:
    """What this run's components push."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.locks: dict[str, threading.Lock] = {}
        """Both by the tag's whole name."""
        self.wanted: dict[str, WantedTag] = {}
        self.variables: dict[str, str] = {}
        self.changing: dict[str, WantedTag] = {}
        """These three by component."""


def pack(content: ArtifactContent) -> oci.Package:
    kind = DIRECTORY_ARTIFACT if content.directory else ROOT_ARTIFACT
    annotations = {"org.opencontainers.image.source": "flux-components", **content.annotations, ARTIFACT: kind}
    if content.directory:
        return oci.pack_directory(content.directory, content.ignore, annotations)
    return oci.pack_files(cached_files(content.files), annotations)


def compare(run: Run, old: R | None, new: R) -> R:
    """Pack the content, and compare the registry with it."""
    if new.content is None or new.registry_access is None or new.signing is None or new.checks is None:
        raise MissingKeyError("A dependency has failed.")
    if isinstance(new.content, Unknown):
        return replace(new, digest=UNKNOWN, manifests=UNKNOWN)
    package, is_preview = pack(new.content), new.checks.preview
    if old and old.manifests and not package.manifest_count:
        raise OwnershipError(
            f"directory: {new.content.directory} holds no manifest any more, so Flux would delete all that it applied "
            "from this artifact.\nIf something renders the manifests, run that first. If you mean it, add a "
            "kustomization.yaml with `resources: []`."
        )
    former = old if old and (old.url, old.tag) == (new.url, new.tag) else None
    new = replace(new, digest=package.digest, manifests=package.manifest_count)
    if not (wanted := _wanted(former, new, package)):
        return replace(new, changes="Whether anything must be pushed or signed shows only during the update.")
    program = run.memory(_Program)
    # No registry can tell a preview that.
    if program.digests.setdefault(str(wanted), package.digest) != package.digest:
        raise OwnershipError(
            f"tag: two components of this program would push different artifacts to {wanted}. "
            "Give each a tag or a repository of its own, or both the same content."
        )
    program.wanted[new.owner] = wanted
    last_count = former.manifests if former and isinstance(former.manifests, int) else None
    try:
        plan = run.memory(Tags).plan(wanted, may_create=not is_preview, last_count=last_count)
    except oci.RegistryUnavailableError as error:
        if not is_preview:
            raise
        program.changing[new.owner] = wanted
        return replace(new, notice=f"{error}\nThis preview could not compare the registry.")
    if plan.changes:
        program.changing[new.owner] = replace(wanted, package=plan.package) if plan.package.blobs else wanted
    return replace(new, digest=plan.package.digest, changes=plan.changes, notice=plan.notice)


def compare_root(run: Run, old: PushRootRecord | None, new: PushRootRecord) -> PushRootRecord:
    if not new.checks or not new.checks.scope:
        raise MissingKeyError("The claim has failed, or was skipped.")
    if isinstance(new.checks.variables, str):
        run.memory(_Program).variables[new.owner] = new.checks.variables
    return compare(run, old, new)


def is_planned(run: Run, record: PushRecord) -> bool:
    return record.owner in run.memory(_Program).wanted


def planned_pushes(run: Run) -> list[WantedTag]:
    """Those of the components so far that change a tag, or may."""
    return [*run.memory(_Program).changing.values()]


def push(run: Run, record: PushRecord) -> str:
    """Returns the digest that the tag then names."""
    wanted = _compared(run, record)
    # Components of one program would otherwise find each other's `owner-` tag ahead of the tag.
    with run.memory(_Program).locks.setdefault(str(wanted), threading.Lock()):
        return run.memory(Tags).publish(wanted)


def push_root(run: Run, record: PushRootRecord) -> str | None:
    root, variables = part(RootInCluster, record), run.memory(_Program).variables.get(record.owner)
    return pause.publish_paused(run, root, _compared(run, record).root or {}, variables, lambda: push(run, record))


def _compared(run: Run, record: PushRecord) -> WantedTag:
    if not (wanted := run.memory(_Program).wanted.get(record.owner)):
        raise oci.ArtifactError("The process that serves this package's steps was started anew. Run the command again.")
    return wanted


def _wanted(former: PushRecord | None, new: PushRecord, package: oci.Package) -> WantedTag | None:
    """None while a preview does not know it all."""
    url, tag, access, content, checks = new.url, new.tag, new.registry_access, new.content, new.checks
    if isinstance(url, Unknown) or isinstance(tag, Unknown) or isinstance(access, Unknown) or not is_known(new.signing):
        return None
    if not (access and checks and isinstance(content, ArtifactContent)) or isinstance(checks.scope, Unknown):
        return None
    writer = replace(
        Writer.of(checks.scope or Owner(owners=(new.owner,))),
        adopt=checks.adopt,
        generation=_generation(new),
        has_run=former is not None,
        last_generation=_generation(former),
        last_digest=former.digest if former and isinstance(former.digest, str) else None,
    )
    return WantedTag(
        target=oci.Target(url, access.credentials, access.insecure),
        tag=tag,
        package=package,
        signer=oci.Signer(**new.signing) if new.signing else None,
        writer=writer,
        root=cached_files(content.files) or None,
    )


def _generation(record: PushRecord | None) -> int:
    return (record.generation or 0) if isinstance(record, PushRootRecord) else 0
