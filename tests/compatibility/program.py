"""Every component with every optional step, on four clusters. Each release runs its own copy of this program."""

import json
from pathlib import Path
from types import SimpleNamespace

import pulumi
import pulumi_kubernetes as kubernetes

from flux_components import (
    BasicAuth,
    Controllers,
    DeployKey,
    Existing,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    OciArtifact,
    OciSource,
    Proxy,
    SigningKey,
    Sops,
    SshAuth,
    Sync,
    Tls,
)

given = SimpleNamespace(**json.loads(Path("given.json").read_text()))


def on(cluster):
    return pulumi.ResourceOptions(provider=kubernetes.Provider(cluster, kubeconfig=given.kubeconfigs[cluster]))


repository = GitSource(given.url, auth=SshAuth(given.key, scan_host_keys=True))
login = BasicAuth("sandbox", given.password)
private = {"auth": login, "tls": Tls(ca=given.ca)}
variables = {"region": "eu", "token": pulumi.Output.secret("s3cret")}
pulling = {"image_pull_secret": "pull", "registry_credentials": login}
essentials = Controllers(components=["source-controller", "kustomize-controller"], **pulling)

DeployKey("deploy-key")
signing_key = SigningKey("signing-key")
artifact = OciArtifact(
    "artifact", url=f"{given.oci}/apps", directory="apps", signing=signing_key, proxy=Proxy(given.proxy), **private
)
pulumi.export("artifact", artifact.digest)

install = FluxInstall(
    "install",
    version="2.8.8",
    adopt=True,
    controllers=Controllers(
        components_extra=["image-reflector-controller", "image-automation-controller", "source-watcher"],
        patches=[{"target": {"kind": "Deployment"}, "patch": [{"op": "add", "path": "/spec/paused", "value": False}]}],
        **pulling,
    ),
    opts=on("install"),
)
first = FluxSync(
    "from-git",
    install=install,
    adopt=True,
    source=repository,
    path="apps",
    variables=variables,
    decryption=Sops(age_key=given.age_key),
)
FluxSync("from-artifact", install=install, source=artifact, after=[first], prune_on_destroy=True)

FluxBootstrapGit(
    "git",
    version="2.8.8",
    adopt=True,
    controllers=essentials,
    source=repository,
    push_auth=SshAuth(given.key, scan_host_keys=True),
    path="clusters/git",
    variables=variables,
    syncs=[Sync("apps", path="apps"), Sync("packed", ["apps"], source=artifact, prune_on_destroy=True)],
    delete_files=True,
    opts=on("git"),
)

FluxBootstrapOci(
    "oci",
    version="2.8.8",
    adopt=True,
    namespace=Existing("platform"),
    controllers=essentials,
    source=OciSource(f"{given.oci}/root", tag="prod", **private),
    signing=signing_key,
    variables=variables,
    syncs=[Sync("apps", source=repository, path="apps")],
    opts=on("oci"),
)

operator = FluxOperator("operator", version="0.58.1", adopt=True, controllers=essentials, opts=on("operator"))
FluxInstance(
    "instance",
    operator=operator,
    version="2.8.3",
    adopt=True,
    controllers=essentials,
    source=repository,
    path="apps",
    variables=variables,
)
