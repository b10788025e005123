"""The Kubernetes provider that a component derives from the caller's.

It lies beside the component and depends on none of its children, or `pulumi state move` could not move those.
"""

import functools
import importlib.metadata
import re
from dataclasses import dataclass
from typing import Any

import pulumi

from flux_components import pulumi_internals
from flux_components.clients.kube.kubeconfig_copies import with_mark
from flux_components.components.children.object_inputs import detached, type_token
from flux_components.components.children.parent import Parent
from flux_components.errors import ClusterError
from flux_components.model.claim import ClaimReceipt
from flux_components.options.inputs import lift
from flux_components.program import Program

_TYPE = "pulumi:providers:kubernetes"
_OWN_SETTINGS = {
    "enableServerSideApply": "true",
    # Newer providers fail on an existing object, which would break resuming. The claim refuses takeovers instead.
    "upsertExistingObjects": "true",
    # Rotating a credential must not delete its Secret first.
    "enableSecretMutable": "true",
    "enableConfigMapMutable": "true",
}


@functools.cache
def sdk_version() -> str:
    """Importing the SDK's classes would take longer than all the rest of a preview."""
    return importlib.metadata.version("pulumi-kubernetes")


@dataclass(frozen=True)
class DerivedProvider:
    resource: pulumi.ProviderResource
    has_connected: pulumi.Output[None]


def make_provider(
    parent: Parent, cluster: pulumi.Output[str], receipt: pulumi.Output[ClaimReceipt | None]
) -> DerivedProvider:
    given, component = parent.provider_settings.values, parent.component
    is_unreachable = receipt.apply(lambda found: bool(found and found.is_unreachable))
    settings = {
        **given,
        **_OWN_SETTINGS,
        "kubeconfig": lift(lambda text: text and with_mark(text), given["kubeconfig"]),
        # A new address must not replace the provider: the old one would delete what the new one just applied.
        "clusterIdentifier": detached(cluster),
        # A stored credential that was revoked would otherwise fail the `up --refresh` that brings a good one.
        "skipUpdateUnreachable": is_unreachable.apply(lambda gone: given["skipUpdateUnreachable"] if gone else "true"),
    }
    last_urn = pulumi.Output.all(receipt, parent.urn).apply(lambda known: _last_urn(*known))
    aliases = [
        urn.apply(place) for urn in (last_urn, *pulumi_internals.aliases_of(component)) for place in (_beside, _under)
    ]
    options = pulumi.ResourceOptions(parent=parent.opts.parent, version=sdk_version(), aliases=aliases)
    name = _name(component.pulumi_resource_name, component.pulumi_resource_type)
    with pulumi_internals.without_source_position():
        resource = pulumi.ProviderResource("kubernetes", name, settings, options)
    return DerivedProvider(resource, pulumi.Output.from_input(_check_connection(parent, resource, cluster, receipt)))


def read_namespace(
    parent: Parent, suffix: str, provider: pulumi.ProviderResource, name: pulumi.Input[str]
) -> pulumi.Output[Any]:
    """Returns its metadata."""
    options = pulumi.ResourceOptions(parent=parent.component, provider=provider, version=sdk_version(), id=name)
    with pulumi_internals.without_source_position():
        read = pulumi.CustomResource(type_token("v1", "Namespace"), parent.name(suffix), {"metadata": None}, options)
    metadata: pulumi.Output[Any] = vars(read)["metadata"]
    return metadata


async def _check_connection(
    parent: Parent,
    provider: pulumi.ProviderResource,
    cluster: pulumi.Output[str],
    receipt: pulumi.Output[ClaimReceipt | None],
) -> None:
    """With `skipUpdateUnreachable`, a provider that fails to connect would pass over every change and succeed."""
    found, uid = await receipt.future(), await cluster.future()
    if Program.current().is_mocked or not uid or (found and found.is_unreachable):
        return
    metadata = await read_namespace(parent, "cluster-identity", provider, "kube-system").future()
    if found and not pulumi.runtime.is_dry_run() and (metadata or {}).get("uid") != uid:
        raise ClusterError(
            f'Pulumi\'s Kubernetes provider did not reach the cluster of "{parent.component.pulumi_resource_name}", '
            "and applied nothing. Its warning has the cause. Run again once the cluster answers."
        )


def is_derived_provider(urn: str) -> bool:
    return re.search(rf"{_TYPE}::.*-Flux\w+-kubernetes$", urn) is not None


def _name(component_name: str, component_type: str) -> str:
    return f"{component_name}-{component_type.rpartition(':')[2]}-kubernetes"


def _last_urn(receipt: ClaimReceipt | None, urn: str) -> str:
    """The component's, as of its last `up`. The engine passes a parent's aliases on only within that parent."""
    last = (receipt and receipt.last_owner) or urn
    return "::".join([*urn.split("::", 2)[:2], last.split("::", 2)[2]])


def _beside(component_urn: str) -> str:
    stack, project, types, name = component_urn.split("::", 3)
    return "::".join([stack, project, "$".join([*types.split("$")[:-1], _TYPE]), _name(name, types)])


def _under(component_urn: str) -> str:
    """Where 0.1.0 had it."""
    stack, project, types, name = component_urn.split("::", 3)
    return "::".join([stack, project, f"{types}${_TYPE}", f"{name}-kubernetes"])
