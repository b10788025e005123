"""Steps that make a secret and keep it in the state."""

import secrets
from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pulumi import dynamic

from flux_components.model.generated import AgeKeysRecord, TokenRecord
from flux_components.model.stored import Props, inputs
from flux_components.options import age
from flux_components.steps.step import Step, StepResource


class AgeKeysProvider(Step[AgeKeysRecord]):
    """It only ever adds a key, and no input replaces it."""

    record = AgeKeysRecord
    outputs = ("identities",)
    bookkeeping = ("names",)

    def settle(self, old: AgeKeysRecord | None, new: AgeKeysRecord) -> AgeKeysRecord:
        return replace(new, names=tuple(sorted({*(old.names if old else ()), new.rotation})))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        return super().update(_id, _olds, _news | inputs(identities=_olds["identities"]))

    def apply(self, record: AgeKeysRecord) -> AgeKeysRecord:
        fresh = {record.rotation: age.identity_of(X25519PrivateKey.generate())}
        return replace(record, identities={**fresh, **record.identities})


class AgeKeys(StepResource, module="flux-components", name="AgeKeys"):
    step = AgeKeysProvider
    found = ("identities", "names")
    secret_outputs = ("identities",)


class TokenProvider(Step[TokenRecord]):
    record = TokenRecord
    outputs = ("token",)

    def apply(self, record: TokenRecord) -> TokenRecord:
        return replace(record, token=secrets.token_hex(32))


class Token(StepResource, module="flux-components", name="Token"):
    step = TokenProvider
    found = secret_outputs = ("token",)
