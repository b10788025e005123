"""The artifact of an OCIRepository."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from flux_components import archives
from flux_components.clients.oci import ArtifactError, documents
from flux_components.clients.oci.references import DIGEST, digest_of
from flux_components.clients.oci.registry import Repository
from flux_components.clients.oci.target import Target, connect
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources import limits, tag_filters, versions
from flux_components.forecast.sources.contents import Fetched, clean_path, edited, folders_of
from flux_components.forecast.sources.ignoring import Ignoring
from flux_components.forecast.sources.memory import Memory
from flux_components.forecast.sources.request import Request
from flux_components.model.objects import CHART_LAYER

DEFAULT_TAG = "latest"

_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_LOGIN_KEYS = (".dockerconfigjson", ".dockercfg", "username", "password", "bearerToken")


@dataclass(frozen=True, repr=False)
class _Layer:
    revision: str
    files: Mapping[str, bytes]
    folders: Collection[str] = ()


def fetch(request: Request, memory: Memory) -> Fetched:
    spec, pending = request.spec, request.pending
    if pending.replaces_all:
        layer = _Layer(spec.get("ref", {}).get("tag", DEFAULT_TAG), {})
    else:
        target = _target(request)
        key = request.key(target.credentials, "url", "ref", "layerSelector", "insecure")
        layer = memory.once(key, lambda: _pull_either_way(request, target))
    files = edited(layer.files, pending.edits)
    folders: Collection[str] = {*layer.folders, *folders_of([*files, *layer.folders])}
    if not _is_copied(request):
        ignoring, deadline = Ignoring(files, spec.get("ignore", "")), limits.Deadline()
        files = {path: files[path] for path in ignoring.kept(files, deadline)}
        folders = ignoring.kept(folders, deadline, are_folders=True)
    return Fetched.of(pending.revision or layer.revision, files, folders)


def _is_copied(request: Request) -> bool:
    return bool(request.spec.get("layerSelector", {}).get("operation") == "copy")


def _target(request: Request) -> Target:
    spec = request.spec
    request.refuse_identity(needs_provider=spec.get("provider", "generic") != "generic" and "secretRef" not in spec)
    login = request.credentials("secretRef", *_LOGIN_KEYS)
    if older := login.pop(".dockercfg", None):
        login.setdefault(".dockerconfigjson", f'{{"auths": {older}}}')
    if ".dockerconfigjson" in login:
        login = {".dockerconfigjson": login[".dockerconfigjson"]}
    return Target(
        spec["url"],
        login | request.route(),
        insecure=spec.get("insecure", False),
        may_use_docker_login=request.is_programs,
        check_host=request.check_host,
    )


def _pull_either_way(request: Request, target: Target) -> _Layer:
    deadline = limits.Deadline()
    try:
        return _pull(request, target, deadline)
    except ArtifactError:
        # To Flux, `insecure` allows plain HTTP and does not demand it.
        if target.insecure:
            with contextlib.suppress(ArtifactError):
                return _pull(request, replace(target, insecure=False), deadline)
        raise


def _pull(request: Request, target: Target, deadline: limits.Deadline) -> _Layer:
    ref, media_type = request.spec.get("ref", {}), request.spec.get("layerSelector", {}).get("mediaType")
    with connect(target, seconds=deadline.check()) as repository:
        noun, pattern = ("digest", DIGEST) if "digest" in ref else ("tag", _TAG)
        wanted = ref.get("digest") or _tag(repository, ref, media_type, deadline)
        if not pattern.fullmatch(wanted):
            raise NotForeseenError(f"the {noun} of its source cannot be read")
        if (manifest := repository.find_manifest(wanted)) is None:
            raise FluxFailsError(f"the {noun} {wanted!r} does not exist in its source")
        layer = _select_layer(manifest, media_type)
        limits.check_size(layer["size"], archives.SIZE_LIMIT, "the layer of its source")
        content = repository.pull_blob(layer["digest"], size_limit=layer["size"])
    revision = wanted if "digest" in ref else f"{wanted}@{digest_of(manifest)}"
    return _unpack(revision, content, skips_links=not _is_copied(request))


def _tag(repository: Repository, ref: Mapping[str, str], media_type: str | None, deadline: limits.Deadline) -> str:
    if "semver" not in ref:
        return ref.get("tag", DEFAULT_TAG)
    tags = repository.list_tags()
    if "semverFilter" in ref:
        tags = tag_filters.matching(tags, ref["semverFilter"])
    # A tag cannot hold "+", so Helm writes "_".
    by_version = {tag.replace("_", "+") if media_type == CHART_LAYER else tag: tag for tag in tags}
    best = [by_version[version] for version in versions.highest(by_version, ref["semver"], deadline)]
    if len(best) > 1 and len({repository.find_manifest(tag) for tag in best}) > 1:
        raise NotForeseenError("its source has several artifacts of the highest version, and Flux may take any")
    return best[0]


def _select_layer(manifest: bytes, media_type: str | None) -> documents.Descriptor:
    layers = documents.descriptors(manifest, "layers")
    if layers != documents.dig(manifest, "layers"):
        raise NotForeseenError("its source is an index of artifacts, or has a layer that cannot be read")
    for layer in layers:
        if media_type in (None, layer.get("mediaType")):
            return layer
    raise FluxFailsError("its source has no layer of the selected type")


def _unpack(revision: str, content: bytes, *, skips_links: bool) -> _Layer:
    if not content.startswith(archives.GZIP_MAGIC):
        raise FluxFailsError("the layer of its source is not a .tar.gz archive")
    try:
        members = archives.list_members(content, limits.FILE_LIMIT)
    except archives.ArchiveError as error:
        raise NotForeseenError(f"the layer of its source {str(error).partition(' (')[0]}") from None
    files, folders = {}, set()
    for member, data in members:
        if member.name.startswith("/") or "\\" in member.name or "../" in member.name:
            raise FluxFailsError("the layer of its source has a path that Flux refuses")
        if member.isdir():
            folders.add(clean_path(member.name))
        elif member.isfile() or member.islnk():  # Flux writes an empty file for a hard link.
            files[clean_path(member.name)] = data
        elif not (member.issym() and skips_links):
            raise NotForeseenError("the layer of its source holds a link or a device")
    if "" in files:
        raise FluxFailsError("the layer of its source has a file with no name")
    return _Layer(revision, files, folders - {""})
