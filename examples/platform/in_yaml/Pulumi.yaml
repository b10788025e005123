# Run `pulumi package add ../package`, set the configuration as for the Python program, and run `pulumi up`.
name: platform
description: The platform from YAML, through the package that its team publishes
runtime: yaml
config:
  url: {type: string}
  teamUrl: {type: string}
  key: {type: string, secret: true}
  teamKey: {type: string, secret: true}
  knownHosts: {type: string}
  networkCharts: {type: string, default: "https://helm.cilium.io"}
  version: {type: string, default: 2.9.4}
resources:
  platform:
    type: acme-platform:index:Platform
    properties:
      fluxVersion: ${version}
      networkCharts: ${networkCharts}
      repository:
        git:
          url: ${url}
          auth:
            ssh: {privateKey: "${key}", knownHosts: "${knownHosts}"}
      tenants:
        shop:
          git:
            url: ${teamUrl}
            auth:
              ssh: {privateKey: "${teamKey}", knownHosts: "${knownHosts}"}
outputs:
  recipient: ${platform.recipient}
  webhookPath: ${platform.webhookPath}
  webhookToken: ${platform.webhookToken}
