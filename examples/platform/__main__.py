"""From nodes without a network to a platform: Cilium, Flux, a chart, SOPS, a webhook and a locked-down tenant.

Push the folder `repository` to the platform's repository. Then, with a key that may read each repository:

    pip install -r requirements.txt
    pulumi stack init dev
    pulumi config set url git@github.com:acme/fleet.git
    pulumi config set teamUrl git@github.com:acme/shop.git
    pulumi config set --secret key < platform-key
    pulumi config set --secret teamKey < team-key
    pulumi config set knownHosts < known_hosts
    pulumi up

Encrypt Secrets in platform/ for `recipient`. Expose the Service webhook-receiver, and give GitHub `webhookPath` and
`webhookToken`. `pulumi destroy --exclude-protected` removes Flux, and keeps the key, the network and the workloads.
"""

import pulumi

import flux_components as flux

config = pulumi.Config()


def repository(url: str, key: pulumi.Output[str]) -> flux.GitSource:
    return flux.GitSource(url, auth=flux.SshAuth(key, config.require("knownHosts")))


network = flux.HelmPrerequisite(
    "cilium",
    source=flux.HelmSource(config.require("networkCharts")),
    chart="cilium",
    version="1.18.2",
    target_namespace="kube-system",
    retain=True,
)
install = flux.FluxInstall(
    "flux",
    version=config.require("version"),
    controllers=flux.Controllers(multitenant=True),
    opts=pulumi.ResourceOptions(depends_on=[network]),
)

key = flux.AgeKey("sops")
platform = flux.FluxSync(
    "platform",
    install=install,
    source=repository(config.require("url"), config.require_secret("key")),
    path="platform",
    interval="1h",  # The webhook tells of new commits.
    decryption=flux.Sops(age_key=key.private_key),
)
webhook = flux.FluxReceiver("github", install=install, type="github", events=["ping", "push"], resources=[platform])

flux.FluxHelmRelease(
    "podinfo",
    install=install,
    source=flux.HelmSource(config.require("appCharts")),
    chart="podinfo",
    version="6.9.2",
    target_namespace="podinfo",
    create_namespace=True,
    values={"ui": {"message": pulumi.Output.concat("Encrypt for ", key.recipient)}},
)

# The platform's repository delivers the namespace, and a ServiceAccount that has rights only there.
flux.FluxSync(
    "shop",
    namespace=flux.Existing("shop"),
    source=repository(config.require("teamUrl"), config.require_secret("teamKey")),
    service_account="deployer",
    opts=pulumi.ResourceOptions(depends_on=[platform]),
)

pulumi.export("recipient", key.recipient)
pulumi.export("webhookPath", webhook.path)
pulumi.export("webhookToken", webhook.token)
