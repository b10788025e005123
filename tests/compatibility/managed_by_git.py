"""The components that Git can manage, which have steps of their own in that mode."""

import json
from pathlib import Path
from types import SimpleNamespace

import pulumi
import pulumi_kubernetes as kubernetes

from flux_components import Controllers, FluxBootstrapGit, FluxInstance, FluxOperator, GitSource, SshAuth

given = SimpleNamespace(**json.loads(Path("given.json").read_text()))


def on(cluster):
    return pulumi.ResourceOptions(provider=kubernetes.Provider(cluster, kubeconfig=given.kubeconfigs[cluster]))


repository = GitSource(given.url, auth=SshAuth(given.key, scan_host_keys=True))
essentials = Controllers(components=["source-controller", "kustomize-controller"])

FluxBootstrapGit(
    "git",
    version="2.8.8",
    managed_by="git",
    controllers=essentials,
    source=repository,
    path="clusters/git",
    variables={"region": "eu"},
    opts=on("git"),
)

operator = FluxOperator("operator", version="0.58.1", managed_by="git", opts=on("operator"))
FluxInstance(
    "instance",
    operator=operator,
    managed_by="git",
    version="2.8.3",
    controllers=essentials,
    source=repository,
    path="apps",
    variables={"region": "eu"},
)
