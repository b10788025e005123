"""Where and how a Git bootstrap commits."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import addresses, keys, scalars
from flux_components.options.credentials import BasicAuth, BearerAuth, GitHubAppAuth, Proxy, SshAuth, Tls, as_password
from flux_components.options.inputs import Value, lift, plain, value_type
from flux_components.options.scalars import instance_of, optional_instance
from flux_components.options.settings import DeliverySettings
from flux_components.options.sources import GitSource, git_name

PushAuth = SshAuth | BasicAuth | BearerAuth | GitHubAppAuth


@value_type
class CommitOptions(Value):
    """How a bootstrap's commit is made, and where it goes.

    Args:
        author_name: The author and committer.
        author_email: Their address.
        message: The whole message. By default it names the Flux release and the path.
        message_appendix: A paragraph added to the message, such as `[skip ci]`.
        signing_key: The text of a private key to sign with: an armoured OpenPGP key ring, or an SSH key.
        key_id: Which key of the ring to use, if not the first.
        passphrase: The signing key's passphrase.
        review_branch: Push there instead, and stop until the source's branch holds the change.
        push: False never pushes, and stops unless the source's branch already holds the files.
    """

    _: KW_ONLY
    author_name: pulumi.Input[str] = "Flux"
    author_email: pulumi.Input[str] | None = None
    message: pulumi.Input[str] | None = None
    message_appendix: pulumi.Input[str] | None = None
    signing_key: pulumi.Input[str] | None = field(default=None, repr=False)
    key_id: pulumi.Input[str] | None = None
    passphrase: pulumi.Input[str] | None = field(default=None, repr=False)
    review_branch: pulumi.Input[str] | None = None
    push: bool = True

    def __post_init__(self) -> None:
        self._optional("author_name", _identity, "Flux")
        self._optional("author_email", _identity)
        self._optional("message", scalars.text)
        self._optional("message_appendix", scalars.text)
        self._optional("signing_key", keys.private_key)
        self._optional("key_id", scalars.word)
        self._optional("passphrase", as_password)
        self._optional("review_branch", git_name("refs/heads/"))
        self._plain("push", scalars.flag, True)
        if self.signing_key is None and (self.key_id is not None or self.passphrase is not None):
            raise OptionError(self._argument("signing_key"), "is missing. key_id and passphrase belong to one.")
        if self.review_branch is not None and not self.push:
            raise OptionError(self._argument("review_branch"), "has no effect with push=False. Keep one of them.")


def _identity(argument: str, value: Any) -> str:
    identity = scalars.text(argument, value)
    if not identity.isprintable() or "<" in identity or ">" in identity:
        raise OptionError(argument, 'cannot hold "<", ">" or a line break. Pass the name and the address apart.')
    return identity


@dataclass(frozen=True)
class GitPublishing:
    """With no `auth`, the user's own Git set-up pushes."""

    source: GitSource
    url: pulumi.Input[str]
    path: pulumi.Input[str]
    auth: PushAuth | None
    tls: Tls | None
    proxy: Proxy | None
    commit: CommitOptions
    deletes_files: bool


def git_publishing(
    given_source: Any,
    root: DeliverySettings,
    *,
    push_auth: Any,
    push_tls: Any,
    push_proxy: Any,
    commit_options: Any,
    delete_files: Any,
    generation: int | None,
) -> GitPublishing:
    source = _root_source(given_source)
    auth = optional_instance("push_auth", push_auth, SshAuth, BasicAuth, BearerAuth, GitHubAppAuth)
    auth = auth or (source.auth if isinstance(source.auth, PushAuth) else None)
    commit = scalars.option_group("commit_options", commit_options, CommitOptions)
    if source.verify is not None and commit.signing_key is None and commit.push and commit.review_branch is None:
        raise OptionError(
            "GitSource.verify", "would reject our own commit, which is not signed. Pass CommitOptions(signing_key=...)."
        )
    deletes_files = delete_files is not None and scalars.flag("delete_files", delete_files)
    if deletes_files and not commit.push:
        raise OptionError("delete_files", "needs a push, and commit_options has push=False. Keep one of them.")
    if deletes_files and generation:
        raise OptionError(
            "delete_files",
            "cannot go with shared_generation, since no cluster knows whether it is the last. Leave it out, and "
            "delete the folder in Git after the last destroy.",
        )
    return GitPublishing(
        source=source,
        url=lift(lambda url: _fitting_url(url, auth), source.url),
        path=lift(lambda path: _root_path(path, source), root.path),
        auth=auth,
        tls=optional_instance("push_tls", push_tls, Tls) or (source.tls if isinstance(source.tls, Tls) else None),
        proxy=optional_instance("push_proxy", push_proxy, Proxy),
        commit=commit,
        deletes_files=deletes_files,
    )


def _root_source(value: Any) -> GitSource:
    source: GitSource = instance_of(GitSource)("source", plain("source", value))
    if source.branch is None or source.commit is not None:
        raise OptionError("source", "a bootstrap commits to a branch. Pass branch=, and pin refs in syncs.")
    return source


def _root_path(path: str, source: GitSource) -> str:
    if any(part.lower() == ".git" or part.startswith("-") for part in path.split("/")):
        raise OptionError("path", 'no folder in it may be ".git" or start with "-". Use another.')
    if source.sparse_checkout and not any(f"{path[2:]}/".startswith(f"{top}/") for top in source.sparse_checkout):
        raise OptionError("GitSource.sparse_checkout", f'leaves out the path "{path}". Add it.')
    return path


def _fitting_url(url: str, auth: PushAuth | None) -> str:
    if auth is not None and addresses.is_ssh(url) != isinstance(auth, SshAuth):
        raise OptionError("push_auth", "does not fit the source's URL. Use SshAuth with SSH, and only there.")
    return url
