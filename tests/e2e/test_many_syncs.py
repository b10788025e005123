"""What one more sync costs, counted and not timed. `./dev bench growth` has the times."""

import json
import re

import pytest

from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files

COUNT = 5
MOST_BYTES = 36_000
PROGRAM = f"""
    import subprocess
    from pulumi import dynamic

    class Merge(dynamic.ResourceProvider):
        def create(self, props):
            subprocess.run(["git", "-C", props["repository"], "update-ref", "refs/heads/main", "next"], check=True)
            return dynamic.CreateResult("merged", {{}})

    class Merging(dynamic.Resource):
        pass

    source = GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))
    install = FluxInstall("flux", version="{VERSION}")
    syncs = [FluxSync(f"app{{n}}", install=install, source=source, path=f"app{{n}}") for n in range({COUNT})]
    checked = ResourceOptions(depends_on=[sync.claim for sync in syncs])
    merge = Merging(Merge(), "merge", {{"repository": given.repository}}, checked)
    FluxSync("last", install=install, source=source, path="last", opts=ResourceOptions(depends_on=[merge]))
"""


def lists_of(cluster, resource):
    counts = cluster.kubectl("get", "--raw", "/metrics")
    pattern = rf'^apiserver_request_total{{.*resource="{resource}".*verb="LIST".*}} (\d+)$'
    return sum(map(int, re.findall(pattern, counts, re.MULTILINE)))


def test_syncs_share_fetches_and_checks_and_none_is_told_of_an_old_commit(cluster, git, stack):
    git.commit(files(**{f"app{n}": [config_map(f"app{n}")] for n in range(COUNT)}, last=[config_map("first")]))
    git.commit(files(last=[config_map("merged-meanwhile")]), branch="next")
    stack.given["repository"] = git.directory
    stack.program(PROGRAM).preview().says(*(f"ConfigMap/default/app{n}" for n in range(COUNT)))
    # The first forecast keeps nothing, and `last` becomes due only after the others.
    assert git.ssh_connections <= 3

    stack.up().says("ConfigMap/default/merged-meanwhile")
    assert cluster.get("ConfigMap", "merged-meanwhile", "default")
    # A self-managed backend writes all of this twice for each resource. The call stack holds this machine's paths.
    of_one = [one | {"stackTrace": None} for one in stack.resources() if re.search(r"::app1\b", one["urn"])]
    assert len(of_one) == 8 and len(json.dumps(of_one)) < MOST_BYTES
    assert not re.search(r"::app[^1]", json.dumps(of_one))

    before = lists_of(cluster, "podtemplates")
    stack.destroy()
    assert cluster.get("Namespace", "flux-system") is None
    # One look into the namespace for all syncs, two for the installer, and Kubernetes' own.
    assert 3 <= lists_of(cluster, "podtemplates") - before < 2 * COUNT


@pytest.mark.matrix
def test_a_bootstrap_asks_for_no_fetch_for_each_sync_and_all_apply_the_latest_commit(cluster, git, stack):
    def up(version):
        git.commit(files(**{f"app{n}": [config_map(f"app{n}", version=version)] for n in range(COUNT)}))
        syncs = f'[Sync(f"app{{n}}", path=f"app{{n}}", variables={{"v": "{version}"}}) for n in range({COUNT})]'
        stack.bootstrap(f"syncs={syncs}").up()
        assert {cluster.get("ConfigMap", f"app{n}", "default")["data"]["version"] for n in range(COUNT)} == {version}

    up("one")
    asked = [write for write in cluster.writes() if write.user_agent == "flux-components" and write.verb == "patch"]
    assert 0 < sum(write.resource == "gitrepositories" for write in asked) < COUNT
    up("two")
