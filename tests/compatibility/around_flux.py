"""The components that stand around Flux, on one cluster that runs all of its controllers."""

import json
from pathlib import Path
from types import SimpleNamespace

import pulumi
import pulumi_kubernetes as kubernetes

from flux_components import AgeKey, FluxHelmRelease, FluxInstall, FluxReceiver, GitSource, HelmPrerequisite, SshAuth

given = SimpleNamespace(**json.loads(Path("given.json").read_text()))
on = pulumi.ResourceOptions(provider=kubernetes.Provider("install", kubeconfig=given.kubeconfigs["install"]))
key = AgeKey("age-key", protect=False)
values = {"greeting": "hello", "key": key.private_key}

first = HelmPrerequisite("prerequisite", chart="charts/db", target_namespace="default", values=values, opts=on)
flux = FluxInstall("install", version="2.10.0", opts=on.merge(pulumi.ResourceOptions(depends_on=[first])))
source = GitSource(given.url, auth=SshAuth(given.key, scan_host_keys=True))
release = FluxHelmRelease("release", install=flux, source=source, chart="charts/db", values=values, adopt=True)
FluxReceiver("receiver", install=flux, type="github", resources=[release], adopt=True)
