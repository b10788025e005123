"""A repository's address, and the credentials for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flux_components.clients.git import names
from flux_components.clients.git.errors import GitError
from flux_components.clients.http import proxies
from flux_components.clients.http.routes import HostCheck
from flux_components.model.github_apps import APP_ID_KEYS

_LOGIN_KEYS = ("identity", "username", "bearerToken", *APP_ID_KEYS, "tls.crt")


@dataclass(frozen=True)
class Remote:
    """The credentials have the keys of Flux's Secret, plus `proxy.address`, `proxy.username` and `proxy.password`."""

    url: str
    credentials: Mapping[str, str] = field(repr=False, hash=False)
    may_use_own_setup: bool = True
    check_host: HostCheck | None = None
    """With one, Git follows no redirect, since it would not ask first."""

    def __post_init__(self) -> None:
        names.check_url(self.url)
        object.__setattr__(self, "credentials", {key: value for key, value in self.credentials.items() if value})

    @property
    def is_ssh(self) -> bool:
        return self.url.startswith("ssh://")

    @property
    def proxy(self) -> str | None:
        """Its URL, with the login."""
        try:
            return proxies.from_credentials(self.credentials)
        except ValueError as error:
            raise GitError(str(error)) from None

    @property
    def uses_own_setup(self) -> bool:
        """Whether the user's own Git set-up is to log in, since no credential here can."""
        return self.may_use_own_setup and not any(key in self.credentials for key in _LOGIN_KEYS)
