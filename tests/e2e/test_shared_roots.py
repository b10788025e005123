"""Many clusters on one Git path or one OCI root."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.compatibility.releases import export
from tests.e2e import story
from tests.e2e.artifacts import flux_push, run_tool
from tests.e2e.story import config_map, files, flux_objects, our_writes
from tests.old_objects import POLICIES, image_policy, stored_versions
from tests.sandbox import Cluster, Registry, data, wait_until
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.certificates import new_key, private_pem

FIRST_RELEASE = "ad3b3abc82f57e4c7f738f636fa13b9c58aaaf7c"
NAMES = ("ams", "ber", "cph")
GREETING = config_map("greeting", text="Hello from ${name}")
MIGRATION_ONLY = ("--target", "**:Claim::*", "--target", "**:Migration::*")
PROGRAM = """
    import pulumi_kubernetes as k8s

    for name in {names}:
        provider = k8s.Provider(name, kubeconfig=given.kubeconfigs[name])
        {component}version="{version}", shared_generation={generation}, variables={{"name": name}},
            opts=ResourceOptions(provider=provider), {options})
"""


class GitRoot:
    source_kind = "GitRepository"
    component = (
        'FluxBootstrapGit(name, path="fleet", commit_options=CommitOptions(author_name=name), '
        "source=GitSource(given.url, auth=SshAuth(given.keys[name], given.known_hosts)), syncs=[%s], "
    )

    def __init__(self, git):
        self._git = git
        git.commit(files(fleet=[GREETING], more=[config_map("more")]))
        keys = {name: Ed25519PrivateKey.generate() for name in NAMES}
        pem, ssh = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
        self.given = {
            "keys": {
                name: key.private_bytes(pem, ssh, serialization.NoEncryption()).decode() for name, key in keys.items()
            }
        }
        for key in keys.values():
            public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
            git.authorize(public.decode())
        self.more = 'Sync("more", path="more")'

    def releases(self):
        return self._git.log()[:-1]

    def first_publisher(self):
        return self._git.run("log", "-1", "--format=%an")

    def has_own_credential(self, name, cluster):
        return (
            story.decoded(cluster.get("Secret", "flux-system", "flux-system"))["identity"] == self.given["keys"][name]
        )


class OciRoot:
    source_kind = "OCIRepository"
    component = (
        'FluxBootstrapOci(name, signing=given.signing, source=OciSource(f"{given.oci}/root", tag="prod", '
        'insecure=True, auth=BasicAuth(name, f"password of {name}")), '
        'syncs=[Sync("apps", source=OciSource(f"{given.oci}/apps", tag="1", insecure=True)), %s], '
    )

    def __init__(self, folder, registry):
        self._folder, self._repository = folder, f"{registry.address}/root"
        flux_push(folder, f"{registry.address}/apps:1", GREETING)
        flux_push(folder, f"{registry.address}/more:1", config_map("more"))
        self.given = {"oci": f"oci://{registry.address}", "signing": private_pem(new_key())}
        self.more = 'Sync("more", source=OciSource(f"{given.oci}/more", tag="1", insecure=True))'

    def releases(self):
        """One signature for each digest that was ever pushed, and the latest first."""
        tags = run_tool(self._folder, "crane", "ls", self._repository).split()
        latest = run_tool(self._folder, "crane", "digest", f"{self._repository}:prod").strip()
        signed = {tag.removesuffix(".sig").replace("-", ":") for tag in tags if tag.endswith(".sig")}
        return [latest, *sorted(signed - {latest})]

    def first_publisher(self):
        """A registry does not record it."""
        return NAMES[0]

    def has_own_credential(self, name, cluster):
        return f"password of {name}" in str(story.decoded(cluster.get("Secret", "flux-system-registry", "flux-system")))


@pytest.fixture
def root(request, tmp_path, git):
    if request.param == "git":
        yield GitRoot(git)
    else:
        with Registry(tmp_path / "registry") as registry:
            yield OciRoot(tmp_path, registry)


@pytest.fixture
def start_clusters(tmp_path):
    with contextlib.ExitStack() as started:
        yield lambda names: {name: started.enter_context(Cluster(tmp_path / name)) for name in names}


@pytest.fixture
def fleet_stack(new_stack, root):
    """Returns a function that gives the stack a program for some of the clusters."""

    def make(clusters, stack_name):
        kubeconfigs = {name: cluster.kubeconfig for name, cluster in clusters.items()}
        stack = new_stack(next(iter(clusters.values())), name=stack_name, kubeconfigs=kubeconfigs, **root.given)

        def with_program(generation, version="2.8.8", options="", *, sync="", names=tuple(clusters)):
            fields = {"generation": generation, "version": version, "options": options}
            return stack.program(PROGRAM.format(names=names, component=root.component % sync, **fields))

        return with_program

    return make


def catches_up(root, cluster):
    """Whether Flux, asked to fetch now, applies the latest release."""
    release = root.releases()[0]
    request = f"reconcile.fluxcd.io/requestedAt={release}"
    cluster.kubectl(
        "annotate", root.source_kind, "flux-system", "-n=flux-system", "--overwrite", "--field-manager=flux", request
    )
    wait_until(
        lambda: release in cluster.get("Kustomization", "flux-system", "flux-system")["status"]["lastAppliedRevision"],
        90,
        what="Flux to apply the release",
    )
    return story.is_ready(cluster, "flux-system")


def assert_each_has_its_own_values(root, clusters):
    assert len(root.releases()) == 1
    for name, cluster in clusters.items():
        assert cluster.get("ConfigMap", "greeting", "default")["data"] == {"text": f"Hello from {name}"}
        assert root.has_own_credential(name, cluster)
        assert catches_up(root, cluster)


def release_of(cluster):
    return cluster.get("Deployment", "source-controller", "flux-system")["metadata"]["labels"][
        "app.kubernetes.io/version"
    ]


@pytest.mark.parametrize("root", ["git", pytest.param("oci", marks=pytest.mark.matrix)], indirect=True)
def test_a_stack_each_from_a_race_through_a_deliberate_change(root, start_clusters, fleet_stack):
    clusters = start_clusters(NAMES)
    stacks = {name: fleet_stack({name: cluster}, name) for name, cluster in clusters.items()}
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda stack: stack(1, "2.8.3").up(), stacks.values()))
    assert_each_has_its_own_values(root, clusters)

    releases, gone = root.releases(), root.first_publisher()
    stacks.pop(gone)(1, "2.8.3").destroy()
    assert flux_objects(clusters.pop(gone)) == {}
    assert root.releases() == releases
    assert_each_has_its_own_values(root, clusters)

    (leader, follower), cluster = stacks.values(), list(clusters.values())[1]
    follower(1, "2.8.3", 'namespace=Existing("flux-system")').preview(fails=True).says(
        "holds generation 1 with other content", "Namespace flux-system: removed", "shared_generation=2"
    )

    leader(2, sync=root.more).up()
    assert root.releases()[1:] == releases
    releases = root.releases()
    assert catches_up(root, cluster) and release_of(cluster) == "v2.8.8"
    installed, start = flux_objects(cluster), cluster.audit_mark()
    follower(1, "2.8.3").up("--refresh", "--continue-on-error", fails=True).says(
        "has moved on to 2", "v2.8.8 -> v2.8.3"
    )
    assert our_writes(cluster, start) == []

    assert follower(2, sync=root.more).up().losses == []
    assert flux_objects(cluster) == installed
    assert len(cluster.list("ReplicaSet", "flux-system")) == 2 * len(cluster.list("Deployment", "flux-system"))
    assert follower(2, sync=root.more).up("--refresh").changes == []
    assert root.releases() == releases


@pytest.mark.matrix
@pytest.mark.parametrize("root", ["oci", pytest.param("git", marks=pytest.mark.matrix)], indirect=True)
def test_a_loop_in_one_stack_loses_a_cluster_and_touches_no_other(root, start_clusters, fleet_stack):
    clusters = start_clusters(NAMES)
    stack = fleet_stack(clusters, "fleet")
    stack(1, options='interval=f"{ord(name[0])}s"', names=NAMES[:2]).preview(fails=True).says(
        "two components of this program"
    )
    stack(1).up()
    assert_each_has_its_own_values(root, clusters)

    releases, gone = root.releases(), root.first_publisher()
    former = clusters.pop(gone)
    starts = {name: cluster.audit_mark() for name, cluster in clusters.items()}
    run = stack(1, names=tuple(clusters)).up()
    assert {change.split()[2].partition("-")[0] for change in run.changes} == {gone}
    assert flux_objects(former) == {}
    assert [write for name, start in starts.items() for write in our_writes(clusters[name], start)] == []
    assert root.releases() == releases
    assert_each_has_its_own_values(root, clusters)


@pytest.mark.matrix
@pytest.mark.parametrize("root", ["git", "oci"], indirect=True)
def test_a_cluster_that_was_migrated_first_follows_a_minor_upgrade(root, start_clusters, fleet_stack):
    for version in ("2.8.8", "2.9.4"):
        data.release_folder(version)
    clusters = start_clusters(NAMES[:2])
    leader, follower = (fleet_stack({name: cluster}, name) for name, cluster in clusters.items())
    cluster = clusters[NAMES[1]]
    images = 'controllers=Controllers(components_extra=["image-reflector-controller"])'
    leader(1, options=images).up()
    follower(1, options=images).up()
    policy = story.uid(cluster.apply(image_policy("theirs", "v1")))
    # As in a cluster that has been through Flux 2.6.
    stored = json.dumps({"status": {"storedVersions": ["v1beta2", "v1"]}})
    cluster.kubectl("patch", "crd", POLICIES, "--subresource=status", "--type=merge", f"--patch={stored}")

    releases = root.releases()
    follower(2, "2.9.4", images).up(*MIGRATION_ONLY).says("Migrated 1 of 1 ImagePolicy")
    assert (stored_versions(cluster, POLICIES), release_of(cluster), root.releases()) == (["v1"], "v2.8.8", releases)

    leader(2, "2.9.4", images).up()
    assert catches_up(root, cluster) and release_of(cluster) == "v2.9.4"
    assert follower(2, "2.9.4", images).up().losses == []
    assert root.releases()[1:] == releases
    assert story.uid(cluster.get("ImagePolicy", "theirs", "default")) == policy
    follower(2, "2.9.4", images).destroy(env={"FLUX_COMPONENTS_FORCE_DESTROY": "1"})
    assert flux_objects(cluster) == {}


@pytest.mark.parametrize("root", ["git", pytest.param("oci", marks=pytest.mark.matrix)], indirect=True)
def test_stacks_of_the_first_release_and_of_this_one_share_a_root(tmp_path, root, start_clusters, fleet_stack):
    clusters, released = start_clusters(NAMES[:2]), export(FIRST_RELEASE, tmp_path / "release")
    upgraded, behind = (fleet_stack({name: cluster}, name) for name, cluster in clusters.items())
    for cluster in clusters.values():
        cluster.apply(story.namespace("flux-system"))

    def up(stack, code, generation, sync=""):
        program = stack(generation, options='namespace=Existing("flux-system")', sync=sync)
        return program.up(env={"PYTHONPATH": str(code)})

    def selects_all_pods():
        assert all(catches_up(root, cluster) for cluster in clusters.values())
        policies = [cluster.get("NetworkPolicy", "allow-egress", "flux-system") for cluster in clusters.values()]
        return [not policy["spec"]["podSelector"] for policy in policies]

    up(upgraded, released, 1)
    releases = root.releases()
    assert up(upgraded, CHECKOUT, 1).losses == []
    up(behind, released, 1)
    assert root.releases() == releases
    assert selects_all_pods() == [False, True]

    up(upgraded, CHECKOUT, 2, root.more)
    releases = root.releases()
    up(behind, released, 2, root.more)
    assert root.releases() == releases and len(releases) == 2
    assert selects_all_pods() == [False, True]
