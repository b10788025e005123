"""Reads what tells whether secrets have gone into objects."""

import contextlib
from collections.abc import Iterable

from flux_components.clients.kube.cluster import Cluster
from flux_components.errors import ApiError
from flux_components.model.objects import Object, Ref
from flux_components.model.secrecy import Secrecy, applier_of, value_secrets, variable_secrets


def read_secrecy(cluster: Cluster, items: Iterable[Object]) -> Secrecy:
    related: dict[Ref, Object | None] = {}

    def read(refs: Iterable[Ref]) -> None:
        for ref in {*refs} - related.keys():
            # What may not be read is left out, and so counts as secret.
            with contextlib.suppress(ApiError):
                related[ref] = cluster.get(ref)

    items = list(items)
    read(filter(None, map(applier_of, items)))
    read(filter(None, [applier_of(item) for item in related.values() if item and item["kind"] == "FluxInstance"]))
    read(ref for item in [*items, *filter(None, related.values())] for ref in variable_secrets(item))
    read(ref for item in items for ref in value_secrets(item))
    return Secrecy(related)
