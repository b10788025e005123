"""Who signs an artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from flux_components.clients.oci.errors import ArtifactError

if TYPE_CHECKING:
    from flux_components.clients.cosign.methods import Method


@dataclass(frozen=True)
class Signer:
    """Exactly one of `key`, `kms` and `keyless`. The last two go through the cosign binary."""

    key: str | None = field(default=None, repr=False)
    passphrase: str | None = field(default=None, repr=False)
    kms: str | None = None
    keyless: bool = False
    identity_token: str | None = field(default=None, repr=False)
    identities: Sequence[Sequence[str]] = ()
    """The patterns of issuer and subject that Flux is given. A keyless signature by anyone else does not count."""
    public_half: str | None = None
    """Of `key`, where another process has opened that already."""

    def __post_init__(self) -> None:
        if [self.key is not None, self.kms is not None, self.keyless].count(True) != 1:
            raise ArtifactError("Signing takes exactly one of a key, a KMS URI and keyless=True.")

    def public_key(self) -> str | None:
        """As PEM, or None for keyless signing."""
        return self.method().public_key

    def method(self) -> "Method":
        from flux_components.clients.cosign import methods

        if self.key is not None:
            return methods.for_key(self.key, self.passphrase, self.public_half)
        if self.kms is not None:
            return methods.for_kms(self.kms)
        return methods.Keyless(self.identity_token, self.identities)
