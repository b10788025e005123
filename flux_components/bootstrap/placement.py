"""Whether a root would see the files that we publish, and whether another cluster's root would see them too."""

import posixpath
from dataclasses import replace

from flux_components.bootstrap.published_folder import Branch
from flux_components.bootstrap.repository import Repository, Way, folders_above
from flux_components.bootstrap.root_files import COMPONENTS_FILE, SYNC_FILE, Root, root_in
from flux_components.errors import OptionError, OwnershipError
from flux_components.model.git_folders import GitFolder
from flux_components.model.objects import Object

_OWN_CONTROLLERS = ' If it takes the controllers from elsewhere, pass managed_by="git".'


def way_to_file(repository: Repository, folder: str, name: str, source: Object) -> Way:
    """Raises OptionError unless the root applies that file of its folder."""
    path = f"{folder}/{name}"
    _refuse_ignored(repository, path, source)
    return _arriving(repository.way_to(posixpath.dirname(folder), path), folder, path)


def way_to_folder(repository: Repository, folder: str, source: Object) -> Way:
    """For a folder that is laid out as the user likes."""
    _refuse_ignored(repository, f"{folder}/{SYNC_FILE}", source)
    ways = [repository.way_to(posixpath.dirname(folder), path) for path in (folder, f"{folder}/{SYNC_FILE}")]
    return _arriving(next((way for way in ways if way.arrives), ways[0]), folder, folder)


def refuse_place_inside_another_root(
    branch: Branch, repository: Repository, place: GitFolder, former: GitFolder | None = None
) -> None:
    """That cluster would apply this one's Flux too, or fail on the objects that both have.

    The files of the place that this cluster moves from stay behind, and are no other cluster's.
    """
    path, ours = posixpath.dirname(place.folder), f"{place.folder}/{SYNC_FILE}"
    for above in folders_above(path) if path else ():
        for file, content in branch.read(branch.find_in_folders(above, SYNC_FILE)).items():
            folder = posixpath.dirname(file)
            other = root_in(content, posixpath.basename(folder))
            if (
                other
                and replace(place, folder=folder) != former
                and _applies(other, repository, above, place.branch, ours)
            ):
                raise OwnershipError(
                    f'path: "{path}" lies inside "{above or "./"}", which the cluster of {folder} '
                    "syncs. That cluster would apply this one's Flux too, and stop syncing.\n"
                    f'Use a path outside it, or first add a kustomization.yaml to "{above or "./"}" that lists only '
                    "that cluster's folders. If that cluster is gone, delete its folder."
                )


def _applies(root: Root, repository: Repository, top: str, branch: str, file: str) -> bool:
    is_there = root.path == top and root.branch == branch
    return is_there and not repository.what_ignores(file, root.source) and repository.way_to(top, file).arrives


def _refuse_ignored(repository: Repository, path: str, source: Object) -> None:
    if cause := repository.what_ignores(path, source):
        raise OptionError("path", f"{cause} leaves out {path}, so Flux would not manage itself. Let that file in.")


def _arriving(way: Way, folder: str, path: str) -> Way:
    if way.arrives:
        return way
    last = way.files[-1]
    entry = posixpath.relpath(path if last.folder == folder else folder, last.folder or ".")
    raise OptionError(
        last.path,
        f'it leaves out {path}, so Flux would not manage itself. Add "{entry}" to its resources in Git.'
        + _OWN_CONTROLLERS * (last.folder == folder and entry == COMPONENTS_FILE),
    )
