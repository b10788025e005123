"""The hosts that a repository's content may not send this machine to."""

import ipaddress
import socket

from flux_components.clients.background import in_background
from flux_components.forecast.outcomes import NotForeseenError

LOOKUP_SECONDS = 10.0

_METADATA_NAMES = ("metadata", "metadata.goog", "metadata.google.internal", "instance-data")
# The clouds' services outside the link-local ranges: AWS, Google, Alibaba, Azure and Oracle.
_METADATA_NETWORKS = tuple(
    map(ipaddress.ip_network, ("fd00:ec2::/32", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"))
)
_HOLDING_IPV4 = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))


def refuse_metadata(host: str) -> None:
    if is_metadata(host) or any(map(is_metadata, _addresses_of(host))):
        raise NotForeseenError("its source leads to a link-local or metadata address, which is never contacted")


def is_metadata(host: str) -> bool:
    """By its spelling alone. Such a service hands this machine's cloud identity to whoever asks."""
    host = host.lower().rstrip(".")
    try:
        # Unlike `ipaddress`, this reads an address in octal, in hexadecimal or as one number, as clients do.
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (ValueError, OSError):
        return host in _METADATA_NAMES
    if any(address in network for network in _HOLDING_IPV4):
        address = ipaddress.ip_address(address.packed[-4:])
    return address.is_link_local or any(address in network for network in _METADATA_NETWORKS)


def is_in_cluster(host: str) -> bool:
    return host.rstrip(".").endswith(".cluster.local") or "svc" in host.split(".")[2:3]


def _addresses_of(host: str) -> list[str]:
    try:
        found = in_background(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)).result(LOOKUP_SECONDS)
    except TimeoutError:
        raise NotForeseenError("the name of its source's host could not be looked up in time") from None
    except (OSError, ValueError):
        # A proxy may know the name. Without one, the connection fails as this did.
        return []
    return [str(address[0]) for *_, address in found]
