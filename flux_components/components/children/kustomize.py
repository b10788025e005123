"""Builds with the kustomize inside the Kubernetes provider, so that a program needs no other."""

from collections.abc import Mapping

import pulumi

from flux_components.clients.kustomize import folder_of
from flux_components.components.children.providers import sdk_version
from flux_components.errors import PatchError
from flux_components.program import Program
from flux_components.render.release import Manifest


class _ProviderWithoutCluster:
    """A provider whose kubeconfig is unknown answers nothing. This one has no parent, so it waits for no cluster."""

    def __init__(self) -> None:
        nowhere = {"kubeconfig": '{"apiVersion": "v1", "kind": "Config"}', "context": "none"}
        options = pulumi.ResourceOptions(version=sdk_version())
        host = Program.current().host
        name = f"{host.name if host else 'flux-components'}-kustomize"
        self.resource = pulumi.ProviderResource("kubernetes", name, nowhere, options)


def kustomize_in_provider(files: Mapping[str, str | bytes]) -> list[Manifest]:
    provider = Program.current().memory(_ProviderWithoutCluster).resource
    options = pulumi.InvokeOptions(provider=provider, version=sdk_version())
    with folder_of(files) as folder:
        try:
            answer = pulumi.runtime.invoke("kubernetes:kustomize:directory", {"directory": folder}, options).value
        except Exception as error:
            _, is_kustomize, complaint = str(error).partition("kustomize failed for directory")
            if not is_kustomize:
                raise
            raise PatchError(complaint.partition('": ')[2].replace(folder, ".")) from None
    if not answer or not answer.get("result"):
        raise PatchError("no object is left")
    return list(answer["result"])
