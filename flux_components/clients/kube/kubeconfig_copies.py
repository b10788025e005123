"""Removes the copies of a kubeconfig that the Kubernetes provider writes to the temporary folder for Helm, and leaves.

Our providers run no Helm, so their kubeconfig carries a mark, and a copy with that mark can go at any time.
"""

import contextlib
import tempfile
from pathlib import Path

_MARK = "flux-components/disposable-copy"
_LARGEST_BYTES = 32 * 2**20


def is_text(kubeconfig: str) -> bool:
    """And not a path."""
    return "\n" in kubeconfig or kubeconfig.lstrip().startswith("{")


def with_mark(kubeconfig: str) -> str:
    """Every value keeps its spelling. The claim has by now refused one that cannot be read."""
    # The process that removes the copies does without these.
    import yaml

    from flux_components import bounded_yaml

    with contextlib.suppress(bounded_yaml.YamlError):
        for document in bounded_yaml.compose(kubeconfig)[:1] if is_text(kubeconfig) else ():
            if isinstance(document, yaml.MappingNode):
                (marked,) = bounded_yaml.compose(f"extensions: [{{name: {_MARK}, extension: {{}}}}]")
                document.value = [*(pair for pair in document.value if pair[0].value != "extensions"), *marked.value]
                return str(yaml.serialize(document, allow_unicode=True, width=_LARGEST_BYTES))
    return kubeconfig


def remove_marked(_: object = None) -> None:
    for file in Path(tempfile.gettempdir()).glob("kubeconfig[0-9]*"):
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size < _LARGEST_BYTES and _MARK.encode() in file.read_bytes():
                file.unlink()
