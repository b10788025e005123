"""Packs, signs, pushes and reads Flux's OCI artifacts.

Every preview imports this, so urllib3 and cryptography are loaded only by the calls that need them.
"""

from flux_components.clients.oci.errors import ArtifactError, RegistryUnavailableError
from flux_components.clients.oci.lookups import (
    is_signed,
    read_annotation,
    read_chart,
    read_claims,
    read_files,
    read_manifest,
    tagged_digest,
)
from flux_components.clients.oci.packages import Package, pack_directory, pack_files
from flux_components.clients.oci.publishing import publish
from flux_components.clients.oci.signer import Signer
from flux_components.clients.oci.target import Target

__all__ = [
    "ArtifactError",
    "Package",
    "RegistryUnavailableError",
    "Signer",
    "Target",
    "is_signed",
    "pack_directory",
    "pack_files",
    "publish",
    "read_annotation",
    "read_chart",
    "read_claims",
    "read_files",
    "read_manifest",
    "tagged_digest",
]
