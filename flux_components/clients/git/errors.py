"""The errors of the Git client."""

from flux_components.errors import FluxError


class GitError(FluxError):
    """Git could not do what was asked. The message names the cause and the way on, and holds no credential."""


class GitUnavailableError(GitError):
    """The repository could not be reached or read."""


class LostRaceError(GitError):
    """A push failed in a way that another writer's push would explain."""


class LinkError(GitError):
    """A path leads through a symbolic link or a submodule."""
