"""A repository, and what it takes to reach it."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from flux_components.clients.http.errors import DownloadError, UnavailableError, UntrustedError
from flux_components.clients.http.routes import HostCheck, Route
from flux_components.clients.oci.docker_logins import Login, LoginError, login_in_config
from flux_components.clients.oci.errors import ArtifactError, RegistryRefusedError, RegistryUnavailableError
from flux_components.clients.oci.references import Reference
from flux_components.clients.oci.registry import Access, RefusedError, Repository


@dataclass(frozen=True)
class Target:
    url: str
    credentials: Mapping[str, str] = field(repr=False)
    """Under the keys of Flux's Secrets, a proxy's behind `proxy.`. With no login among them, Docker's is used."""
    insecure: bool = False
    may_use_docker_login: bool = True
    check_host: HostCheck | None = None


@contextlib.contextmanager
def connect(target: Target, *, seconds: float, push: bool = False) -> Iterator[Repository]:
    """Give the repository for `seconds`, and turn its errors into this package's."""
    reference = Reference.parse(target.url)
    if reference is None or reference.tag or reference.digest:
        raise ArtifactError("The URL is malformed. Write it as oci://host/repository, with no tag and no credentials.")
    try:
        login = _login(target.credentials, reference)
        if login is None and not target.may_use_docker_login:
            login = Login()
        access = Access(login, target.insecure, Route.of(target.credentials, target.check_host), push, seconds)
        with Repository(reference, access) as repository:
            yield repository
    except RefusedError as error:
        raise RegistryRefusedError(str(error)) from None
    except UnavailableError as error:
        raise RegistryUnavailableError(str(error)) from None
    except UntrustedError as error:
        raise ArtifactError(f"{error.problem}. For a private CA, pass Tls(ca=...) as tls or push_tls.") from None
    except (DownloadError, LoginError) as error:
        raise ArtifactError(str(error)) from None


def _login(credentials: Mapping[str, str], reference: Reference) -> Login | None:
    if "bearerToken" in credentials:
        return Login(bearer_token=credentials["bearerToken"].strip())
    if "username" in credentials or "password" in credentials:
        return Login(credentials.get("username", ""), credentials.get("password", ""))
    if ".dockerconfigjson" in credentials:
        return login_in_config(credentials[".dockerconfigjson"], reference.host, reference.repository) or Login()
    return None
