"""Compares a tag in a registry with the artifact that a component wants there, and moves it."""

from dataclasses import dataclass, replace

from flux_components.bootstrap import file_changes, root_files, write_rules
from flux_components.bootstrap.write_rules import Tagged, Writer
from flux_components.clients import oci
from flux_components.model.publishing import ARTIFACT, DIRECTORY_ARTIFACT, ROOT_ARTIFACT


@dataclass(frozen=True, kw_only=True)
class WantedTag:
    target: oci.Target
    tag: str
    package: oci.Package
    signer: oci.Signer | None = None
    writer: Writer
    root: root_files.Files | None = None
    """The package's files, if it is a root."""

    def __str__(self) -> str:
        return f"{self.target.url}:{self.tag}"


@dataclass(frozen=True)
class TagPlan:
    package: oci.Package
    """Ours, or one in the registry that holds the same objects."""
    changes: str | None = None
    notice: str | None = None


class Tags:
    """The registries. The mocks put a stand-in in its place."""

    def plan(self, wanted: WantedTag, *, may_create: bool, last_count: int | None = None) -> TagPlan:
        """Raises FluxError for a move that must not be made. `last_count` is that of the last `up`'s manifests."""
        digest = oci.tagged_digest(wanted.target, wanted.tag, may_create=may_create)
        tagged = _read(wanted, digest) if digest and digest != wanted.package.digest else None
        package = (_equivalent(wanted, tagged) if tagged else None) or wanted.package
        if digest == package.digest:
            is_unsigned = wanted.signer and not oci.is_signed(wanted.target, package.digest, wanted.signer)
            return TagPlan(package, f"{wanted}: a new signature" if is_unsigned else None)
        wanted = _admitted_generation(wanted, tagged, may_create=may_create)
        package, writer = wanted.package, wanted.writer
        if not tagged:
            return TagPlan(package, f"{wanted}: new, with {package.file_count} files")
        if write_rules.check_tag(str(wanted), tagged, writer, is_root=bool(wanted.root)):
            return TagPlan(package, f"{wanted}: the tag is taken over from {digest}")
        if writer.has_run and digest != writer.last_digest:
            return TagPlan(package, f"{wanted}: the tag has moved to {digest}, and is set to {package.digest}")
        if not tagged.files:
            before = "" if last_count is None else f"{last_count} -> "
            counts = f"manifests: {before}{package.manifest_count}"
            return TagPlan(package, f"{wanted}: {digest} -> {package.digest}\n  {counts}")
        is_proved = writer.has_run or digest == tagged.of_state or root_files.generation_of(tagged.files)
        notice = None if is_proved else write_rules.BY_NAME_ALONE.format(wanted)
        return TagPlan(package, f"{wanted}\n{_difference(wanted, tagged.files)}", notice)

    def publish(self, wanted: WantedTag) -> str:
        """Returns the digest that the tag then names."""
        # Someone may have pushed since the check.
        package, writer = self.plan(wanted, may_create=True).package, wanted.writer
        witnesses = [_owner_tag(wanted, name) for name in (writer.stacks[0], writer.state) if name]
        oci.publish(
            wanted.target, package, wanted.tag, wanted.signer, witnesses=witnesses, generation=writer.generation
        )
        return package.digest


def _read(wanted: WantedTag, digest: str) -> Tagged:
    def pushed_by(name: str | None) -> str | None:
        return oci.tagged_digest(wanted.target, _owner_tag(wanted, name)) if name else None

    kind = oci.read_annotation(wanted.target, digest, ARTIFACT)
    return Tagged(
        digest=digest,
        is_root=kind == ROOT_ARTIFACT,
        is_folder=kind == DIRECTORY_ARTIFACT,
        files=_files_of(wanted.target, digest) if wanted.root else {},
        of_stack=frozenset(filter(None, map(pushed_by, wanted.writer.stacks))),
        of_state=pushed_by(wanted.writer.state),
    )


def _equivalent(wanted: WantedTag, found: Tagged) -> oci.Package | None:
    """That root, if it differs from ours only in its formatting."""
    if not (wanted.root and found.is_root and root_files.are_same_files(found.files, wanted.root)):
        return None
    # Flux may read a stranger's text otherwise than we do, so our signature goes on none.
    is_known = found.digest == wanted.writer.last_digest
    if wanted.signer and not is_known and not oci.is_signed(wanted.target, found.digest, wanted.signer):
        return None
    return replace(
        wanted.package, digest=found.digest, manifest=oci.read_manifest(wanted.target, found.digest), blobs=()
    )


def _admitted_generation(wanted: WantedTag, tagged: Tagged | None, *, may_create: bool) -> WantedTag:
    """Refuse what a shared root does not allow."""
    if not wanted.root:
        return wanted
    files, generation = wanted.root, wanted.writer.generation
    claims = oci.read_claims(wanted.target, wanted.tag, may_create=may_create) if generation else None
    if claims and claims.generation == generation and len(claims.names) == 1:
        claimed = oci.tagged_digest(wanted.target, min(claims.names))
        if claimed and claimed != wanted.package.digest:
            wanted = replace(wanted, package=_equivalent(wanted, _read(wanted, claimed)) or wanted.package)
    if claims and claims.are_only_for(generation, wanted.package.digest):
        # The registry itself says that this is the fleet's latest root, whatever has become of the tag.
        wanted = replace(wanted, writer=replace(wanted.writer, last_generation=0, adopt=True))
    present = tagged.files if tagged else {}
    write_rules.check_generation(str(wanted), present, files, wanted.writer, _difference(wanted, present))
    if claims:
        claims.refuse_rival(str(wanted), generation, wanted.package.digest)
    return wanted


def _owner_tag(wanted: WantedTag, writer: str) -> str:
    """The writer cannot be in the artifact, whose digest must not depend on the stack."""
    return f"owner-{root_files.short_hash(f'{wanted.tag} {writer}')}"


def _files_of(target: oci.Target, digest: str) -> dict[str, bytes]:
    try:
        return oci.read_files(target, digest)
    except oci.RegistryUnavailableError:
        raise
    except oci.ArtifactError:
        # A damaged artifact must not stand in the way of its replacement.
        return {}


def _difference(wanted: WantedTag, present: root_files.Files) -> str:
    edits = {name: text for name, text in (wanted.root or {}).items() if present.get(name) != text}
    return file_changes.describe(present, edits)
