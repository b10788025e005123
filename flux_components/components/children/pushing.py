"""What the components that push an artifact share."""

import dataclasses
from typing import Any, Literal

import pulumi

from flux_components.bootstrap.artifacts import PublicKeys
from flux_components.clients import oci
from flux_components.components.signing_key import SigningKey
from flux_components.model.stored import inputs
from flux_components.options.credentials import OidcIdentity
from flux_components.options.inputs import lift
from flux_components.options.oci_publishing import OciPublishing
from flux_components.options.signing import Signing, verification
from flux_components.options.sources import OciSource
from flux_components.program import Program
from flux_components.render.secrets import push_credentials
from flux_components.steps.push import Push, PushRoot

SigningChoice = SigningKey | Signing | pulumi.Input[str] | Literal[False] | None


def signing_of(choice: SigningChoice) -> object:
    return choice.private_key if isinstance(choice, SigningKey) else choice


def verified_source(argument: str, publishing: OciPublishing, **changes: Any) -> OciSource:
    """The source with verification on, by default against the public half of the signing key."""
    verify = verification(argument, publishing.source, publishing.signing, _public_half(publishing))
    return dataclasses.replace(publishing.source, verify=verify, **changes)


def push_fields(
    owner: pulumi.Input[str], publishing: OciPublishing, content: pulumi.Input[Any], *, adopt: bool
) -> dict[str, Any]:
    source, credentials = publishing.source, push_credentials(publishing.auth, publishing.tls, publishing.proxy)
    has_key = publishing.signing is not None and publishing.signing.private_key is not None
    return {
        "owner": owner,
        "url": source.url,
        "tag": source.tag,
        "content": content,
        "registry_access": inputs(credentials=credentials, insecure=source.insecure),
        "signing": _signer_fields(publishing) | ({"public_half": _public_half(publishing)} if has_key else {}),
        "checks": inputs(preview=pulumi.runtime.is_dry_run(), adopt=adopt),
    }


def report(step: Push | PushRoot, component: pulumi.Resource) -> None:
    step.notice.apply(lambda notice: pulumi.log.warn(notice, component) if notice else None)
    step.changes.apply(lambda changes: pulumi.log.info(f"To push:\n{changes}", component) if changes else None)


def _public_half(publishing: OciPublishing) -> pulumi.Input[str | None]:
    fields, keys = _signer_fields(publishing), Program.current().memory(PublicKeys)

    def of_signer(*known: Any) -> str | None:
        return keys.of(oci.Signer(**dict(zip(fields, known, strict=True)))) if fields else None

    return lift(of_signer, *fields.values())


def _signer_fields(publishing: OciPublishing) -> dict[str, Any]:
    signing, verify = publishing.signing, publishing.source.verify
    if signing is None:
        return {}
    accepted = [signer for signer in verify if isinstance(signer, OidcIdentity)] if isinstance(verify, tuple) else []
    return {
        "key": signing.private_key,
        "passphrase": signing.passphrase,
        "kms": signing.kms,
        "keyless": signing.keyless,
        "identity_token": signing.identity_token,
        "identities": [[signer.issuer, signer.subject] for signer in accepted],
    }
