"""Reads and saves the settings of a user's auth provider in a kubeconfig file."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import yaml

from flux_components import bounded_files, bounded_yaml

_LOCK_SECONDS = 60
_POLL_SECONDS = 0.05


@contextlib.contextmanager
def turn(file: Path) -> Iterator[None]:
    """The stacks of a fleet run side by side, and only one may spend a refresh token.

    It is not kubectl's lock file, since kubectl and the provider fail at once where they find that.
    """
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            _lock(held.enter_context(file.open("rb")))
        yield


def _lock(stream: IO[bytes]) -> None:
    if sys.platform != "win32":
        import fcntl

        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(_POLL_SECONDS)


def read(file: Path, user: str) -> dict[str, str]:
    """Empty if the file has none."""
    try:
        config = _config(bounded_yaml.compose(bounded_files.read(file)), user)
    except (OSError, bounded_yaml.YamlError):
        return {}
    pairs = config.value if config else ()
    return {key.value: value.value for key, value in pairs if value.tag == f"{bounded_yaml.CORE_TAG}str"}


def save(file: Path, user: str, tokens: Mapping[str, str]) -> None:
    """Every other value keeps its spelling. As with kubectl, comments go. Raises OSError or YamlError."""
    documents = bounded_yaml.compose(bounded_files.read(file))
    if config := _config(documents, user):
        kept = [pair for pair in config.value if pair[0].value not in tokens]
        config.value = [*kept, *((_quoted(key), _quoted(token)) for key, token in tokens.items())]
        text = yaml.serialize_all(documents, allow_unicode=True, width=bounded_yaml.SIZE_LIMIT)
        # In place, so that the file keeps its owner, its mode and its links. It is never empty meanwhile.
        with file.open("r+b") as stream:
            stream.write(text.encode())
            stream.truncate()


def _quoted(text: str) -> yaml.ScalarNode:
    return yaml.ScalarNode(f"{bounded_yaml.CORE_TAG}str", text, style='"')


def _config(documents: list[yaml.Node], user: str) -> yaml.MappingNode | None:
    users = _at(documents[0], "users") if documents else None
    for entry in users.value if isinstance(users, yaml.SequenceNode) else ():
        if (name := _at(entry, "name")) and name.value == user:
            config = _at(entry, "user", "auth-provider", "config")
            return config if isinstance(config, yaml.MappingNode) else None
    return None


def _at(node: yaml.Node | None, *keys: str) -> yaml.Node | None:
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        node = next((value for name, value in pairs if name.value == key), None)
    return node
