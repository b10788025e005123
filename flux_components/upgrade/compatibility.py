"""Whether a Flux release can follow the one in the cluster. Only Kubernetes' minimum comes from a table."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from flux_components.errors import OptionError
from flux_components.model.crds import storage_version
from flux_components.model.objects import VERSION_LABEL, Object, labels_of, listing
from flux_components.upgrade.migration import Versions

Minor = tuple[int, int]

# From Flux's release notes. A newer Flux needs at least what the last one here does.
_OLDEST_KUBERNETES = {(2, 6): (1, 31), (2, 7): (1, 32), (2, 8): (1, 33), (2, 9): (1, 34)}
_MINOR = re.compile(r"v?([0-9]+)\.([0-9]+)")
# These two are at 1.N in Flux 2.N.
IN_STEP_WITH_FLUX = "app.kubernetes.io/component in (source-controller,kustomize-controller)"
_THEIR_IMAGE = re.compile(r"(?:source|kustomize)-controller:v1\.([0-9]+)\.")


@dataclass(frozen=True)
class Installed:
    """The cluster's CRDs that a release would replace. The controllers matter only if no CRD names its release."""

    crds: Collection[Object]
    controllers: Collection[Object] = ()


def refuse_unsafe_change(installed: Installed, version: str, wanted: Versions, *, is_in_git: bool = False) -> None:
    target, (running, evidence) = _minor(version), _running_release(installed)
    if running and target and running > target:
        raise OptionError(
            "version",
            f"the cluster has Flux {_text(running)} ({evidence}), and {version} would be a downgrade. Older CRDs "
            "drop the fields that they do not know from your objects.\n"
            f"Name a {_text(running)} release or a newer one. To go back all the same, remove Flux with its CRDs, "
            f"which leaves the workloads running, then install {version}."
            + '\nIf a commit has upgraded it, match version to Git, or pass managed_by="git" to leave upgrades to Git.'
            * is_in_git,
        )
    if stranded := [crd for crd in installed.crds if storage_version(crd) not in wanted[crd["metadata"]["name"]]]:
        lines = [f"{crd['metadata']['name']}: {storage_version(crd)}" for crd in stranded]
        raise OptionError(
            "version",
            f"Flux {version} cannot be reached directly. It lacks the API versions in which these CRDs store their "
            f"objects:\n{listing(lines)}\n{_way_through(stranded, running, target)}",
        )


def refuse_reaching_back(installed: Installed, oldest: str) -> None:
    """For a range from which the operator picks. It refuses a downgrade itself only once it has applied a release."""
    start, (running, evidence) = _minor(oldest), _running_release(installed)
    if running and start and running > start:
        raise OptionError(
            "version",
            f"the cluster has Flux {_text(running)} ({evidence}), and this range admits older releases. An operator "
            "that has nothing newer would downgrade it.\n"
            f'Pass "{_text(running)}.x" or ">={_text(running)}.0" until the operator has taken Flux over.',
        )


def kubernetes_shortfall(kubernetes: str, version: str) -> str | None:
    flux, found = _minor(version) or (0, 0), _minor(kubernetes)
    needed = max((oldest for since, oldest in _OLDEST_KUBERNETES.items() if since <= flux), default=None)
    if not found or not needed or found >= needed:
        return None
    return (
        f"version: Flux {_text(flux)} does not support Kubernetes older than {_text(needed)}, and this cluster runs "
        f"{_text(found)}. Upgrade Kubernetes first, or expect parts of Flux to fail."
    )


def _running_release(installed: Installed) -> tuple[Minor | None, str]:
    """The newest that has left its mark, and that mark."""
    if labelled := [(minor, crd["metadata"]["name"]) for crd in installed.crds if (minor := release_of(crd))]:
        minor, name = max(labelled)
        return minor, f"says the label {VERSION_LABEL} of the CRD {name}"
    images = [
        container["image"]
        for item in installed.controllers
        for container in item["spec"]["template"]["spec"]["containers"]
    ]
    tagged = [((2, int(tag[1])), f"says the image {image}") for image in images if (tag := _THEIR_IMAGE.search(image))]
    return max(tagged) if tagged else (None, "")


def _way_through(stranded: list[Object], running: Minor | None, target: Minor | None) -> str:
    """Flux serves a version for at least one more minor release after it has stopped storing in it."""
    origin = min(filter(None, map(release_of, stranded)), default=running)
    if not origin or not running or not target:
        return "Upgrade one minor release at a time, with a `pulumi up` for each."
    following = (origin[0], origin[1] + 1)
    if running <= following < target:
        return (
            f"Pass through Flux {_text(following)}: set version to its latest {_text(following)}.x and run "
            "`pulumi up`, then go on from there."
        )
    if following < running:
        return (
            f"They were left by Flux {_text(origin)}. Apply those of Flux {_text(following)} with kubectl, then run "
            "again. Or delete them, and their objects with them."
        )
    return "No release lies between. Save their objects, delete these CRDs, run again, and apply the objects anew."


def release_of(crd: Object) -> Minor | None:
    minor = _minor(labels_of(crd).get(VERSION_LABEL, ""))
    # A chart may put its own version there.
    return minor if minor and minor >= (2, 0) else None


def _minor(version: str) -> Minor | None:
    return (int(found[1]), int(found[2])) if (found := _MINOR.match(version)) else None


def _text(minor: Minor) -> str:
    return f"{minor[0]}.{minor[1]}"
