"""One view of a folder, whether it is on disk or inside an archive."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from flux_components import archives


class Folder(Protocol):
    @property
    def label(self) -> str:
        """The folder's name in messages."""

    def files(self) -> list[str]: ...

    def folders(self) -> list[str]: ...

    def read(self, name: str) -> bytes: ...

    def enter(self, name: str) -> "Folder": ...


@dataclass(frozen=True)
class DiskFolder:
    path: Path

    @property
    def label(self) -> str:
        return str(self.path)

    def files(self) -> list[str]:
        return sorted(entry.name for entry in self.path.iterdir() if _is_visible(entry.name) and entry.is_file())

    def folders(self) -> list[str]:
        return sorted(entry.name for entry in self.path.iterdir() if _is_visible(entry.name) and entry.is_dir())

    def read(self, name: str) -> bytes:
        path = self.path / name
        with archives.in_distribution(str(path)):
            archives.check_size(path.stat().st_size)
        return path.read_bytes()

    def enter(self, name: str) -> Folder:
        return DiskFolder(self.path / name)


@dataclass(frozen=True)
class MemoryFolder:
    label: str
    contents: Mapping[str, bytes]

    def files(self) -> list[str]:
        return sorted(path for path in self.contents if "/" not in path and _is_visible(path))

    def folders(self) -> list[str]:
        return sorted({path.partition("/")[0] for path in self.contents if "/" in path and _is_visible(path)})

    def read(self, name: str) -> bytes:
        return self.contents[name]

    def enter(self, name: str) -> Folder:
        prefix = f"{name}/"
        inside = {path.removeprefix(prefix): data for path, data in self.contents.items() if path.startswith(prefix)}
        return MemoryFolder(f"{self.label}/{name}", inside)


def _is_visible(name: str) -> bool:
    # macOS adds a "._" twin of each file, or a folder of them, when it packs or copies.
    return not name.startswith((".", "__MACOSX"))
