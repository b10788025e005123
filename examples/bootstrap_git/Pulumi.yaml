name: bootstrap-git
description: Flux that manages itself from Git, in a namespace and with a read credential that already exist
runtime: python
config:
  clusterName:
    type: string
    description: The value of ${cluster_name} in the manifests. By default the stack's name.
    default: ""
  url:
    type: string
    description: The repository's SSH URL. It has manifests in apps/ on the branch main
  pushKey:
    type: string
    description: An SSH private key that may push
    secret: true
  knownHosts:
    type: string
    description: The Git host's lines for known_hosts
    secret: true
  version:
    type: string
    description: The Flux release
    default: 2.9.4
