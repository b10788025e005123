"""Where and how an artifact is pushed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.bootstrap import Sync
from flux_components.options.credentials import BasicAuth, BearerAuth, DockerConfigAuth, Proxy, Tls
from flux_components.options.inputs import checked, is_late, plain
from flux_components.options.scalars import instance_of, optional_instance
from flux_components.options.settings import DeliverySettings
from flux_components.options.signing import Signing
from flux_components.options.sources import OciSource, SourceMaker

RegistryAuth = BasicAuth | BearerAuth | DockerConfigAuth


@dataclass(frozen=True)
class OciPublishing:
    """With no `auth`, the user's own Docker logins push."""

    source: OciSource
    auth: RegistryAuth | None
    tls: Tls | None
    proxy: Proxy | None
    signing: Signing | None


def oci_publishing(source: OciSource, *, push_auth: Any, push_tls: Any, push_proxy: Any, signing: Any) -> OciPublishing:
    auth = optional_instance("push_auth", push_auth, BasicAuth, BearerAuth, DockerConfigAuth)
    return OciPublishing(
        source=source,
        auth=auth or (source.auth if isinstance(source.auth, RegistryAuth) else None),
        tls=optional_instance("push_tls", push_tls, Tls) or (source.tls if isinstance(source.tls, Tls) else None),
        proxy=optional_instance("push_proxy", push_proxy, Proxy),
        signing=_signing(signing),
    )


def _signing(value: Any) -> Signing | None:
    if value is None or value is False:
        return None
    if isinstance(value, str | bytes) or is_late(value):
        return Signing(value)
    if not isinstance(value, Signing):
        raise OptionError(
            "signing", f"got {scalars.described(value)}. Pass a SigningKey, Signing(...), or a private key's text."
        )
    return value


def root_source(value: Any, root: DeliverySettings, syncs: Sequence[Sync]) -> OciSource:
    if isinstance(value, SourceMaker):
        raise OptionError(
            "source", "the root is an artifact that the bootstrap makes. Pass OciSource(url), and put this in syncs."
        )
    source: OciSource = instance_of(OciSource)("source", plain("source", value))
    if source.tag is None:
        raise OptionError("source", "a bootstrap pushes to a tag. Pass tag=, and use semver or digest in syncs.")
    if source.ignore is not None:
        raise OptionError("OciSource.ignore", "could only hide Flux's own files from the root. Remove it.")
    if source.layer_media_type is not None or source.verify_provider == "notation":
        argument = "layer_media_type" if source.layer_media_type is not None else "verify_provider"
        raise OptionError(f"OciSource.{argument}", "does not fit the root, one layer that cosign signs. Remove it.")
    if is_late(root.path) or root.path != "./":
        raise OptionError("path", "the root artifact has no folders. Set it on one of syncs instead.")
    for sync in syncs:
        if sync.source is None and sync.source_ref is None:
            raise OptionError(
                "syncs",
                f'"{sync.name}" has no source, and the root artifact holds only Flux and its syncs. '
                "Pass an OciArtifact, OciSource, GitSource or BucketSource.",
            )
    return source


def artifact_annotations(value: Any) -> Mapping[str, pulumi.Input[str]]:
    given = scalars.mapping("annotations", value)
    return {
        scalars.word("annotations", key): checked(f'annotations["{key}"]', text, scalars.setting)
        for key, text in given.items()
    }
