"""Takes the manifests that are built into a `flux` binary."""

import os
import re
from pathlib import Path

from flux_components import archives
from flux_components.clients import cache, processes
from flux_components.errors import DistributionError
from flux_components.releases.layouts import manifests_in_export

TIMEOUT_SECONDS = 60.0

_CLIENT_VERSION = re.compile(rb"^flux: v?(\S+)", re.MULTILINE)
_EXTRA_COMPONENTS = re.compile(rb"^[ \t]*--components-extra .*'([a-z0-9,-]+)'", re.MULTILINE)


def manifests_in_binary(binary: Path, version: str) -> dict[str, str]:
    status = binary.stat()
    identity = f"flux {version} {binary} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    label = f"the output of {binary}"
    if (export := cache.recall(identity)) is not None:
        return manifests_in_export(export, label)
    _check_version(binary, version)
    # No --version here: that flag makes flux download.
    export = _run(binary, "install", "--export", "--namespace=flux-system", f"--components-extra={_extras(binary)}")
    manifests = manifests_in_export(export, label)
    cache.remember(identity, export)
    return manifests


def _check_version(binary: Path, version: str) -> None:
    match = _CLIENT_VERSION.search(_run(binary, "version", "--client"))
    if not match:
        raise DistributionError(f"{binary} is not the Flux CLI: `version --client` names no version. Check the path.")
    actual = match[1].decode(errors="replace")
    if actual != version:
        raise DistributionError(
            f"{binary} is Flux {actual}, and holds only its own manifests, not those of {version}. "
            f'Use the {version} binary, set version="{actual}", or name another origin.'
        )


def _extras(binary: Path) -> str:
    # The help is the only place where a binary lists its optional components.
    match = _EXTRA_COMPONENTS.search(_run(binary, "install", "--help"))
    if not match:
        raise DistributionError(
            f"{binary} does not list its extra components in `install --help`. "
            "Save the output of `flux install --export --components-extra=...` to a file, and name that file."
        )
    return match[1].decode()


def _run(binary: Path, *arguments: str) -> bytes:
    described = f"`{binary} {' '.join(arguments[:2])}`"
    way_on = "Check that it is the Flux CLI for this platform, or name another origin."
    try:
        result = processes.run(
            [str(binary), *arguments],
            seconds=TIMEOUT_SECONDS,
            output_limit=archives.SIZE_LIMIT,
            variables={"KUBECONFIG": os.devnull},
        )
    except processes.ProcessError as error:
        raise DistributionError(f"{described} {error}. {way_on}") from None
    if result.status != 0:
        complaint = result.stderr.strip()[-500:]
        raise DistributionError(f"{described} exited with status {result.status} ({complaint}). {way_on}")
    return result.stdout
