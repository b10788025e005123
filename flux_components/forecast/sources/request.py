"""One source to fetch, and the Secrets that it names."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.clients.http.routes import HostCheck
from flux_components.forecast.outcomes import Artifact, FluxFailsError, NotForeseenError
from flux_components.forecast.sources import hosts
from flux_components.forecast.sources.pending import Pending

_OLDER_KEYS = {"caFile": "ca.crt", "certFile": "tls.crt", "keyFile": "tls.key"}


@dataclass(frozen=True, repr=False)
class Request:
    spec: Mapping[str, Any]
    """Of a checked shape, without its empty fields."""
    secret: Callable[[str], Mapping[str, bytes] | None]
    included: Callable[[str], Artifact]
    is_programs: bool
    pending: Pending

    @property
    def check_host(self) -> HostCheck | None:
        return None if self.is_programs else hosts.refuse_metadata

    def credentials(self, field: str, *keys: str) -> dict[str, str]:
        """These keys of the Secret that a field names, if it names one."""
        if field not in self.spec:
            return {}
        name = self.spec[field]["name"]
        if (data := self.secret(name)) is None:
            raise FluxFailsError(f"the Secret {name!r} of its source does not exist")
        values = {new: data[old] for old, new in _OLDER_KEYS.items() if old in data}
        values |= {key: value for key, value in data.items() if value}
        return {key: values[key].decode(errors="replace") for key in keys if values.get(key)}

    def proxy(self) -> dict[str, str]:
        found = self.credentials("proxySecretRef", "address", "username", "password")
        if "proxySecretRef" in self.spec and "address" not in found:
            raise FluxFailsError("the Secret for its source's proxy has no address")
        return {f"proxy.{key}": value for key, value in found.items()}

    def route(self) -> dict[str, str]:
        """The certificates and the proxy for a registry or a bucket."""
        return self.credentials("certSecretRef", "ca.crt", "tls.crt", "tls.key") | self.proxy()

    def refuse_identity(self, *, needs_provider: bool) -> None:
        if needs_provider:
            raise NotForeseenError("its source needs a cloud identity that only the cluster has")
        if "serviceAccountName" in self.spec:
            raise NotForeseenError("its source logs in through a service account")

    def key(self, credentials: Mapping[str, str], *fields: str) -> Hashable:
        """Equal for two requests only if neither could read what the other could not."""
        return repr([self.spec.get(field) for field in fields]), frozenset(credentials.items()), self.is_programs
