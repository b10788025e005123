"""The keys of a fleet file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Required, TypedDict

from flux_components.config.modes import FLUX
from flux_components.config.schema import Schema, SchemaWriter
from flux_components.config.shapes import SECRET, TEXT, Field, Record, Table, fields_of
from flux_components.fleet.secrets import Origin

ANCHORS_PREFIX = "x-"


class _ClusterKeys(TypedDict, total=False):
    """One cluster, or the defaults.

    Args:
        context: The kubeconfig's context. By default the cluster's name, unless it has a kubeconfig of its own.
        kubeconfig: The path of a kubeconfig, or a secret that holds one. KUBECONFIG by default.
        wave: Lower waves go first, and one that fails stops the rest. Clusters without one go last.
        labels: For --select.
    """

    context: str
    kubeconfig: str
    wave: int
    labels: Mapping[str, str]


class Export(TypedDict, total=False):
    """What `fleet export` puts in every Stack object.

    Args:
        namespace: Their namespace.
        spec: Fields of their spec, such as projectRepo, branch, serviceAccountName and envRefs.
    """

    namespace: str
    spec: Required[Mapping[str, Any]]


class _FleetKeys(TypedDict, total=False):
    """The top of a fleet file.

    Args:
        name: The fleet's name. Each cluster's stack is called <name>.<cluster>.
        backend: The URL of Pulumi's backend. By default the one that you are logged in to.
        organization: The stacks' organisation, in Pulumi Cloud.
        secrets_provider: What encrypts the stacks' secrets, as for `pulumi stack init`.
        soak: By the number of a wave, for how long it is watched after a change before the next one starts.
        export: What `fleet export` puts in every Stack object.
    """

    name: Required[str]
    backend: str
    organization: str
    secrets_provider: str
    soak: Mapping[str, str]
    export: Export


def _cluster() -> Record:
    fields = fields_of(_ClusterKeys)
    fields["kubeconfig"] = replace(fields["kubeconfig"], shape=(TEXT, SECRET))
    # As two forms, so that a cluster's origin replaces that of the defaults.
    origins = tuple(
        Record(key, {key: replace(field, is_required=True)}, Origin) for key, field in fields_of(Origin).items()
    )
    fields["secrets"] = Field((Table(origins),), False, "Where to read each secret that {secret: NAME} names.")
    fields["flux"] = Field(FLUX, True, "The options, as in a stack's configuration.")
    return Record("cluster", fields)


CLUSTER = _cluster()
FLEET = Record(
    "fleet",
    fields_of(_FleetKeys)
    | {
        "defaults": Field((CLUSTER,), False, "What every cluster has, unless it says otherwise."),
        "clusters": Field((Table((CLUSTER,)),), True, "The clusters, by name."),
    },
)


def fleet_schema() -> Schema:
    writer = SchemaWriter(partial=True)
    required = [key for key, field in FLEET.fields.items() if field.is_required]
    body = writer.record(FLEET) | {"required": required, "patternProperties": {f"^{ANCHORS_PREFIX}": {}}}
    return writer.document("A fleet file of flux-components", body)
