"""Runs kustomize where there is no Pulumi engine to do it."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from flux_components import bounded_yaml
from flux_components.clients import processes
from flux_components.errors import OptionError, PatchError

_TIMEOUT_SECONDS = 120
_OUTPUT_LIMIT = 64 * 2**20


@contextlib.contextmanager
def folder_of(files: Mapping[str, str | bytes]) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="flux-components-") as folder:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        yield folder


def build_with_program(files: Mapping[str, str | bytes]) -> list[dict[str, Any]]:
    if program := shutil.which("kustomize"):
        command = [program, "build"]
    elif program := shutil.which("kubectl"):
        command = [program, "kustomize"]
    else:
        raise OptionError(
            "Controllers.patches", "outside a component, patches need `kustomize` or `kubectl` on PATH. Install one."
        )
    with folder_of(files) as folder:
        try:
            run = processes.run([*command, folder], seconds=_TIMEOUT_SECONDS, output_limit=_OUTPUT_LIMIT)
        except processes.ProcessError as error:
            raise OptionError("Controllers.patches", f"{program} {error}. Check that program.") from None
    if run.status:
        raise PatchError(run.stderr.strip().removeprefix("Error: "))
    try:
        return bounded_yaml.load(run.stdout)
    except bounded_yaml.YamlError as error:
        raise OptionError("Controllers.patches", f"what {program} built {error.located}. Check the patches.") from None
