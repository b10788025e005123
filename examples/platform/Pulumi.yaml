name: platform
description: From nodes without a network to Flux with a chart, SOPS, a webhook and a locked-down tenant
runtime: python
config:
  url:
    type: string
    description: The SSH URL of the platform's repository. It has the folder platform/ on the branch main
  teamUrl:
    type: string
    description: The SSH URL of the tenant's repository
  key:
    type: string
    description: An SSH private key that may read the platform's repository
    secret: true
  teamKey:
    type: string
    description: One that may read only the tenant's, since it is kept in the tenant's namespace
    secret: true
  knownHosts:
    type: string
    description: The Git host's lines for known_hosts
  networkCharts:
    type: string
    description: The Helm repository that has the chart cilium
    default: https://helm.cilium.io
  appCharts:
    type: string
    description: The Helm repository that has the chart podinfo
    default: https://stefanprodan.github.io/podinfo
  version:
    type: string
    description: The Flux release
    default: 2.9.4
