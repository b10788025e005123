"""Bootstraps Flux from Git. The cluster reads with a Secret that you own, and the key that pushes never reaches it.

`./dev demo` runs this on a throwaway cluster. On your own, with a key that may read in the file `identity`, one that
may push in `push-key`, and the host's keys in `known_hosts`:

    kubectl create namespace platform
    kubectl -n platform create secret generic git-auth --from-file=identity --from-file=known_hosts
    pip install -r requirements.txt
    pulumi stack init dev
    pulumi config set url git@git.example.com:acme/fleet.git
    pulumi config set --secret pushKey < push-key
    pulumi config set --secret knownHosts < known_hosts
    pulumi up
"""

import pulumi

from flux_components import Existing, FluxBootstrapGit, GitSource, SshAuth, Sync

config = pulumi.Config()

flux = FluxBootstrapGit(
    "flux",
    version=config.require("version"),
    namespace=Existing("platform"),
    source=GitSource(config.require("url"), branch="main", auth=Existing("git-auth")),
    push_auth=SshAuth(config.require_secret("pushKey"), config.require_secret("knownHosts")),
    path="clusters/demo",
    syncs=[Sync("apps", path="apps")],
    variables={"cluster_name": config.get("clusterName") or pulumi.get_stack()},
)

pulumi.export("commit", flux.commit)
