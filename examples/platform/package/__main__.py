"""The platform as one component, published for every language. `../in_yaml` uses it."""

import pulumi

import flux_components as flux
from flux_components.plugin import serve


class Platform(pulumi.ComponentResource):
    """A network, and Flux with tenant lockdown, SOPS and a webhook for GitHub.

    Args:
        repository: The platform's repository. Its folder `platform` is applied.
        tenants: Each tenant's repository, by the namespace that the platform's repository delivers for it.
        network_charts: The Helm repository that has the chart cilium.
        flux_version: The Flux release.

    Attributes:
        recipient: The age key to encrypt the platform's Secrets for.
        webhook_path: The path that GitHub calls.
        webhook_token: The secret that GitHub signs its calls with.
    """

    recipient: pulumi.Output[str]
    webhook_path: pulumi.Output[str]
    webhook_token: pulumi.Output[str | None]

    def __init__(
        self,
        name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        repository: flux.GitSource,
        tenants: dict[str, flux.GitSource] | None = None,
        network_charts: str = "https://helm.cilium.io",
        flux_version: str = "2.9.4",
    ) -> None:
        super().__init__("acme-platform:index:Platform", name, None, opts)

        def after(*earlier: pulumi.Resource) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=self, depends_on=earlier)

        cilium = flux.HelmSource(network_charts)
        network = flux.HelmPrerequisite(
            "cilium",
            after(),
            source=cilium,
            chart="cilium",
            version="1.18.2",
            target_namespace="kube-system",
            retain=True,
        )
        lockdown = flux.Controllers(multitenant=True)
        install = flux.FluxInstall(name, after(network), version=flux_version, controllers=lockdown)
        key = flux.AgeKey(name, after())
        sops = flux.Sops(age_key=key.private_key)
        root = flux.FluxSync(name, after(), install=install, source=repository, path="platform", decryption=sops)
        hook = flux.FluxReceiver(name, after(), install=install, type="github", events=["push"], resources=[root])
        for tenant, source in (tenants or {}).items():
            flux.FluxSync(
                tenant, after(root), namespace=flux.Existing(tenant), source=source, service_account="deployer"
            )

        self.recipient, self.webhook_path, self.webhook_token = key.recipient, hook.path, hook.token
        self.register_outputs({"recipient": self.recipient})


serve([Platform], name="acme-platform", version="1.0.0")
