"""Where in Git a bootstrap publishes, and how it gets there."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True, repr=False)
class GitBranch:
    url: str
    name: str
    credentials: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, repr=False)
class GitAccess:
    """How to push, and as whom."""

    credentials: Mapping[str, str] = field(default_factory=dict)
    author_name: str
    author_email: str = ""
    signing_key: str | None = None
    key_id: str | None = None
    passphrase: str | None = None


@dataclass(frozen=True, kw_only=True)
class GitFolder:
    url: str
    branch: str
    folder: str

    def __str__(self) -> str:
        return f'"{self.folder}" on the branch "{self.branch}"'


@dataclass(frozen=True, kw_only=True)
class PublishedFiles(GitFolder):
    """What a destroy with `delete_files` deletes."""

    review_branch: str | None = None
    fingerprints: Mapping[str, str]
    message: str
