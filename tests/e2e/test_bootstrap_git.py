"""Flux manages itself from Git."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.e2e import story
from tests.e2e.other_tools import flux_bootstrap
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes, reconcile, uid
from tests.sandbox import GitServer, ProxyServer, data, tools, wait_until
from tests.sandbox.openpgp import PASSPHRASE, key_ring

FOLDER = "clusters/prod/flux-system"
OUR_FILES = {f"{FOLDER}/{name}.yaml" for name in ("gotk-components", "gotk-sync", "kustomization")}


def in_path(*items, path="clusters/prod"):
    return {f"{path}/{name}": text for name, text in files(root=items).items()}


def committed(git, folder=FOLDER):
    texts = [text for path, text in git.files().items() if path.startswith(f"{folder}/")]
    objects = [item for text in texts for item in yaml.load_all(text, yaml.CSafeLoader) if item]
    return {f"{item['kind']}/{item.get('metadata', {}).get('name')}": item for item in objects}


def pod_spec(cluster, name="kustomize-controller", namespace="flux-system"):
    return cluster.get("Deployment", name, namespace)["spec"]["template"]["spec"]


def rollouts(cluster):
    deployments = cluster.list("Deployment", "flux-system")
    return [int(item["metadata"]["annotations"]["deployment.kubernetes.io/revision"]) for item in deployments]


@on_both_clis
def test_an_empty_repository_from_bootstrap_through_changes_to_destroy(cluster, git, stack):
    tolerant = 'controllers=Controllers(tolerations=[{"key": "old", "operator": "Exists"}])'
    previewed = stack.bootstrap(tolerant).preview().says(f"{FOLDER}/gotk-components.yaml: new, with 32 objects")
    assert git.log() == []
    # The publisher takes up the fetch that the claim began. The other two are the forecast's.
    assert git.ssh_connections == 3
    assert stack.up().changes == previewed.changes
    (commit,) = git.log()
    assert git.files().keys() == OUR_FILES
    assert stack.outputs() == {"commit": commit, "revision": f"main@sha1:{commit}"}
    assert "flux-components/" not in str(git.files()) and "pulumi" not in str(git.files())

    git.commit(in_path(config_map("hello")))
    assert reconcile(cluster)["status"] == "True"
    assert cluster.get("ConfigMap", "hello", "default")
    assert stack.up("--refresh").changes == []
    assert rollouts(cluster) == [1] * 4

    # One change adds and another removes, and both have been applied by Pulumi and by Flux.
    stack.bootstrap('controllers=Controllers(log_level="debug")').preview().says(
        "4 Deployment objects: args --log-level=info -> --log-level=debug",
        "4 Deployment objects: tolerations - {'key': 'old'",
    )
    stack.up()
    assert len(git.log()) == 3
    assert reconcile(cluster)["status"] == "True"
    assert rollouts(cluster) == [2] * 4
    assert "tolerations" not in pod_spec(cluster)
    assert "suspend" not in cluster.get("Kustomization", "flux-system", "flux-system")["spec"]
    installed = flux_objects(cluster)

    git.commit(dict.fromkeys(OUR_FILES))
    assert reconcile(cluster)["status"] == "True"
    assert flux_objects(cluster) == installed
    stack.up("--refresh")
    assert git.files().keys() >= OUR_FILES
    assert stack.up("--refresh").changes == []

    history = git.log()
    git.stop()
    stack.destroy("--refresh")
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default")
    assert git.log() == history


def test_an_existing_namespace_and_secret_stay_out_of_git_and_are_never_written(cluster, git, stack):
    git.commit({"README.md": "Ours.\r\n"} | in_path(config_map("hello"), config_map("old")))
    theirs = [cluster.apply(story.namespace("platform")), cluster.apply(story.git_secret(git, "platform"))]
    # With no push_auth, the user's own SSH set-up pushes.
    (stack.folder / "id").write_text(git.private_key)
    (stack.folder / "id").chmod(0o600)
    (stack.folder / "hosts").write_text(git.known_hosts)
    stack.environment["GIT_SSH_COMMAND"] = (
        f"ssh -F none -i {stack.folder}/id -o UserKnownHostsFile={stack.folder}/hosts"
    )
    start = cluster.audit_mark()

    stack.bootstrap('namespace=Existing("platform")', auth='Existing("git-auth")').up()
    assert not {"Namespace", "Secret"} & {item["kind"] for item in committed(git, "clusters/prod/platform").values()}
    assert git.files()["README.md"] == "Ours.\r\n"
    git.commit({"clusters/prod/configmap-old.yaml": None})
    assert reconcile(cluster, "platform")["status"] == "True"
    assert cluster.get("ConfigMap", "old", "default") is None

    stack.destroy()
    assert flux_objects(cluster, "platform") == {}
    history = git.log()
    stack.up()
    assert git.log() == history
    assert [cluster.get("Namespace", "platform"), cluster.get("Secret", "git-auth", "platform")] == theirs
    touched = (("namespaces", "platform"), ("secrets", "git-auth"))
    assert [
        write for write in cluster.writes(start) if (write.resource, write.name) in touched and not write.dry_run
    ] == []


@pytest.mark.matrix
def test_the_files_equal_those_of_the_cli_and_either_can_take_over(tmp_path, cluster, git, stack):
    flags = ("--recurse-submodules", "--interval=2m0s")
    flux_bootstrap(cluster, git, *flags)
    of_the_cli, installed = committed(git), flux_objects(cluster)
    source = "GitSource(given.url, recurse_submodules=True, auth=%s)"
    with GitServer(tmp_path / "elsewhere") as elsewhere:
        # What we would commit with an owned namespace, in a repository where nothing follows from it.
        stack.given |= {"url": elsewhere.url, "key": elsewhere.private_key, "known_hosts": elsewhere.known_hosts}
        review = 'commit_options=CommitOptions(review_branch="main2"), interval="2m0s", adopt=True, allow_prune=True'
        elsewhere.commit({"README.md": "x"})
        stack.bootstrap(review, source=source % "SshAuth(given.key, given.known_hosts)").up(fails=True).says("Merge it")
        elsewhere.commit(elsewhere.files("main2"))
        ours = committed(elsewhere)
        assert elsewhere.files()[f"{FOLDER}/kustomization.yaml"] == git.files()[f"{FOLDER}/kustomization.yaml"]
    stack.destroy()
    assert flux_objects(cluster) == installed

    # The differences that the manual lists.
    assert ours["Kustomization/flux-system"]["spec"].pop("deletionPolicy") == "Orphan"
    ours["GitRepository/flux-system"]["spec"]["url"] = git.url
    for item in ours.values():
        if "metadata" in item:
            assert item["metadata"]["annotations"].pop("kustomize.toolkit.fluxcd.io/prune") == "disabled"
            if not item["metadata"]["annotations"]:
                del item["metadata"]["annotations"]
    assert ours == of_the_cli

    # The CLI's root lists the Namespace, and would prune it as soon as Git does not.
    stack.given |= {"url": git.url, "key": git.private_key, "known_hosts": git.known_hosts}
    keeping = 'namespace=Existing("flux-system"), push_auth=SshAuth(given.key, given.known_hosts), retain=True'
    stack.bootstrap(f"adopt=True, {keeping}", source=source % 'Existing("flux-system")').up()
    assert reconcile(cluster)["status"] == "True"
    assert flux_objects(cluster) == installed
    stack.destroy()
    flux_bootstrap(cluster, git, *flags)
    assert flux_objects(cluster) == installed


@pytest.mark.matrix
def test_the_users_overlay_and_variables_are_in_effect_from_the_first_apply(cluster, git, stack):
    patch = """
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: all}
        spec:
          template:
            spec:
              tolerations: [{key: "${taint}", operator: Exists}]
              volumes: [{name: settings, configMap: {name: settings}}]
    """
    overlay = {
        "resources": ["gotk-components.yaml", "gotk-sync.yaml", "settings.yaml"],
        "components": ["../../../shared/tolerant"],
    }
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    theirs = {
        f"{FOLDER}/kustomization.yaml": f"# Ours, by hand.\r\n{json.dumps(overlay)}",
        f"{FOLDER}/settings.yaml": json.dumps(config_map("settings", "flux-system", region="${region}")),
        "shared/tolerant/kustomization.yaml": json.dumps(
            component | {"patches": [{"path": "patch.yaml", "target": {"kind": "Deployment"}}]}
        ),
        "shared/tolerant/patch.yaml": patch,
        **in_path(config_map("hello", region="${region}", token="${token}")),
    }
    git.commit(theirs)
    cluster.taint("dedicated")
    options = """
        controllers=Controllers(service_account_annotations={"example.test/role": "arn:${account}:role/${region}"}),
        variables={"taint": "dedicated", "account": "012", "region": late("region", "%s"),
                   "token": Output.secret("s3cret")},
    """
    start = cluster.audit_mark()
    stack.bootstrap(options % "eu").up()

    assert theirs.items() <= git.files().items()
    assert "s3cret" not in str(git.files()) and "arn:${account}:role/${region}" in str(git.files())
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {"region": "eu", "token": "s3cret"}
    assert pod_spec(cluster)["tolerations"] == [{"key": "dedicated", "operator": "Exists"}]
    assert rollouts(cluster) == [1] * 4
    order = [(write.resource, write.name) for write in our_writes(cluster, start)]
    assert order.index(("configmaps", "settings")) < order.index(("deployments", "source-controller"))
    assert "${var:=default}" in json.dumps(
        cluster.get("CustomResourceDefinition", "kustomizations.kustomize.toolkit.fluxcd.io")
    )
    assert stack.up("--refresh").changes == []

    history = git.log()
    stack.bootstrap(options % "us").up()
    assert git.log() == history
    assert reconcile(cluster)["status"] == "True"
    account = cluster.get("ServiceAccount", "source-controller", "flux-system")
    assert account["metadata"]["annotations"]["example.test/role"] == "arn:012:role/us"
    assert cluster.get("ConfigMap", "settings", "flux-system")["data"] == {"region": "us"}

    stack.bootstrap('controllers=Controllers(env={"A": Output.secret("s3cret")})').up(fails=True).says(
        "secret Output would be published"
    )
    stack.bootstrap('controllers=Controllers(env={"A": "${regoin}"}), variables={"region": "a"}').preview(
        fails=True
    ).says('Did you mean "region"')
    stack.bootstrap('controllers=Controllers(env={"A": "${id}"}), variables={"id": "12"}').preview(fails=True).says(
        "as text"
    )
    assert git.log() == history

    stack.bootstrap(f"{options % 'us'} delete_files=True").up()
    stack.destroy()
    assert git.files() == theirs
    assert flux_objects(cluster) == {}


def test_syncs_come_in_order_and_go_in_reverse_or_leave_their_workloads(cluster, git, stack):
    git.commit(files(infrastructure=[story.namespace("shop")], apps=[config_map("${app}", "shop")]))
    git.commit(files(extra=[config_map("extra"), story.hand_made_source("delivered")]))
    syncs = """variables={"app": "cart"}, syncs=[
        Sync("apps", after=["infrastructure"], path="apps", prune_on_destroy=True),
        Sync("infrastructure", path="infrastructure", health_checks=True, prune_on_destroy=True),
        %s]"""
    own_source = 'path="extra", source=GitSource(given.url, auth=SshAuth(given.key, scan_host_keys=True))'
    stack.bootstrap(syncs % f'Sync("extra", {own_source})').up()
    assert cluster.get("ConfigMap", "cart", "shop")
    assert committed(git)["Kustomization/apps"]["spec"]["dependsOn"] == [{"name": "infrastructure"}]
    extra = uid(cluster.get("ConfigMap", "extra", "default"))

    stack.bootstrap(syncs % 'Sync("renamed", path="extra")').up()
    stack.bootstrap(syncs % "").up()
    assert reconcile(cluster)["status"] == "True"
    assert {item["metadata"]["name"] for item in cluster.list("Kustomization")} == {
        "flux-system",
        "apps",
        "infrastructure",
    }
    assert uid(cluster.get("ConfigMap", "extra", "default")) == extra

    start = cluster.audit_mark()
    stack.destroy()
    deleted = [(write.resource, write.name) for write in cluster.writes(start) if write.verb == "delete"]
    assert deleted.index(("configmaps", "cart")) < deleted.index(("namespaces", "shop"))
    assert cluster.get("Namespace", "shop") is None
    assert uid(cluster.get("ConfigMap", "extra", "default")) == extra
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_a_root_moves_to_another_path_or_url_and_only_a_first_run_makes_its_branch(tmp_path, cluster, git, stack):
    git.commit(in_path(config_map("prod")) | in_path(config_map("next"), path="clusters/next"))
    on_branch = 'GitSource(given.url, branch="live", auth=SshAuth(given.key, given.known_hosts))'
    main = git.log()
    stack.bootstrap(source=on_branch).up()
    assert git.log() == main and git.log("live")[1:] == main
    live, installed = git.log("live"), flux_objects(cluster)

    stack.bootstrap(source=on_branch, path="clusters/next").preview().says("- ConfigMap/default/prod")
    assert git.log("live") == live
    stack.up()
    assert reconcile(cluster)["status"] == "True"
    assert cluster.get("ConfigMap", "prod", "default") is None and cluster.get("ConfigMap", "next", "default")

    with GitServer(tmp_path / "moved") as moved:
        moved.commit(in_path(config_map("moved"), path="clusters/next"))
        stack.given |= {"https": moved.https_url, "login": [moved.username, moved.password], "ca": moved.ca_pem}
        over_https = "GitSource(given.https, auth=BasicAuth(*given.login), tls=Tls(ca=given.ca))"
        stack.bootstrap(source=over_https, path="clusters/next").preview().says("- ConfigMap/default/next")
        stack.given["app"] = {
            "app_id": moved.github_app_id,
            "installation_id": moved.github_installation_id,
            "private_key": moved.github_app_key,
            "base_url": moved.github_api_url,
        }
        with ProxyServer() as proxy:
            pushing = f'push_auth=GitHubAppAuth(**given.app), push_proxy=Proxy("{proxy.address}")'
            stack.bootstrap(pushing, source=over_https, path="clusters/next").up()
            assert proxy.connections
        assert reconcile(cluster)["message"].endswith(moved.log()[0])
    assert cluster.get("ConfigMap", "next", "default") is None and cluster.get("ConfigMap", "moved", "default")
    assert flux_objects(cluster) == installed


@pytest.mark.matrix
def test_two_clusters_share_a_path_and_delete_files_waits_for_the_controllers(
    cluster, second_cluster, git, stack, new_stack
):
    git.commit(in_path(config_map("hello", name_="${name}")))
    new = new_stack(second_cluster, name="new")
    new.bootstrap('variables={"name": Output.secret("new")}, delete_files=True').up()
    history = git.log()
    # The files are those of the stack that wrote them.
    stack.bootstrap('variables={"name": "old"}, delete_files=True').up()
    stack.destroy()
    assert git.log() == history
    assert reconcile(second_cluster)["status"] == "True"
    assert second_cluster.get("ConfigMap", "hello", "default")["data"] == {"name_": "new"}

    with git.rejecting_pushes():
        new.destroy(fails=True).says("Flux is gone from the cluster", "still in Git")
    assert flux_objects(second_cluster) == {}
    new.destroy(env={"FLUX_COMPONENTS_CACHE": str(new.folder / "empty")})
    assert list(git.files()) == ["clusters/prod/configmap-hello.yaml"]


@pytest.mark.matrix
def test_push_credentials_signing_and_a_protected_branch(tmp_path, cluster, git, stack):
    git.commit({"README.md": "Ours."})
    subprocess.run(
        [tools.program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "reader"], check=True
    )
    git.authorize((tmp_path / "reader.pub").read_text(), read_only=True)
    stack.given |= {"reader": (tmp_path / "reader").read_text()}
    reader, writer = "SshAuth(given.reader, given.known_hosts)", "push_auth=SshAuth(given.key, scan_host_keys=True)"
    start = cluster.audit_mark()

    stack.bootstrap(auth=reader).up(fails=True).says("read but not write")
    never = "commit_options=CommitOptions(push=False)"
    assert "gotk-sync.yaml: new" in stack.bootstrap(never, auth=reader).preview().warnings
    stack.up(fails=True).says("push is False")
    with git.rejecting_pushes("main"):
        stack.bootstrap(writer, auth=reader).up(fails=True).says("pre-receive hook declined")
        commit = """commit_options=CommitOptions(review_branch="flux", author_name="Robot",
            author_email="robot@example.test", message="Add Flux",
            message_appendix="[skip ci]", signing_key=given.reader)"""
        stack.bootstrap(f"{writer}, {commit}", auth=reader).up(fails=True).says(
            'on the branch "flux"', 'Merge it into "main"'
        )
    assert our_writes(cluster, start) == []

    def in_repository(*arguments):
        (tmp_path / "signers").write_text(f"robot@example.test {(tmp_path / 'reader.pub').read_text()}")
        command = ["git", "-C", git.directory, "-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}", *arguments]
        return subprocess.run(command, env=stack.environment, check=True, capture_output=True, text=True).stdout

    in_repository("verify-commit", "flux")
    assert (
        in_repository("log", "-1", "--format=%an <%ae>%n%B", "flux").strip()
        == "Robot <robot@example.test>\nAdd Flux\n\n[skip ci]"
    )
    in_repository("update-ref", "refs/heads/main", "flux")
    history = git.log()
    stack.bootstrap(never, auth=reader).up()
    assert stack.outputs()["revision"] == f"main@sha1:{history[0]}"

    # A push that fails leaves Flux running, a new credential makes no commit, and the push key stays out.
    with git.dying_mid_push():
        stack.bootstrap(f'{writer}, interval="30s"', auth=reader).up(fails=True)
    assert "suspend" not in cluster.get("Kustomization", "flux-system", "flux-system")["spec"]
    rotated = stack.bootstrap(
        writer,
        auth="SshAuth(key.private_key, given.known_hosts)",
        before='key = DeployKey("key")',
        after='key.public_key.apply(pathlib.Path("registered.pub").write_text)',
    )
    assert rotated.preview().losses == []
    with story.registering_key(git, stack.folder / "registered.pub"):
        rotated.up()
    assert git.log() == history
    push_key = git.private_key.splitlines()[2]
    assert push_key not in str([story.decoded(secret) for secret in cluster.list("Secret")]) + stack.state()


@pytest.mark.matrix
def test_a_change_that_stops_the_controllers_can_be_taken_back(cluster, git, stack):
    stack.bootstrap().up()
    nowhere = 'controllers=Controllers(node_selector={"pool": "absent"}), ready_timeout="8s"'
    stack.bootstrap(nowhere).up(fails=True).says("unschedulable")
    assert "suspend" not in cluster.get("Kustomization", "flux-system", "flux-system")["spec"]

    git.commit(files(more=[config_map("more")]))
    more = 'FluxSync("more", install=flux, source=GitSource(given.url, auth=Existing("flux-system")), path="more")'
    assert "update ControllersReady prod-ready" in stack.bootstrap(after=more).up().changes
    assert pod_spec(cluster, "source-controller")["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert reconcile(cluster)["status"] == "True"
    assert cluster.get("ConfigMap", "more", "default")

    cluster.apply(story.secret("sops-age"))
    stack.destroy(fails=True).says("Secret flux-system/sops-age")
    assert cluster.get("Kustomization", "more", "flux-system")


@pytest.mark.matrix
def test_an_openpgp_key_signs_through_the_component(cluster, git, stack):
    with key_ring() as ring:
        stack.given |= {"ring": ring.private.replace("\n", "\r\n"), "id": ring.locked_id, "passphrase": PASSPHRASE}
        signing = "CommitOptions(signing_key=given.ring, key_id=given.id, passphrase=given.passphrase)"
        stack.bootstrap(f"commit_options={signing}, wait_for_ready=False").up()
        environment = stack.environment | {"GNUPGHOME": ring.home}
        subprocess.run(["git", "-C", git.directory, "verify-commit", "main"], env=environment, check=True, timeout=60)
    assert PASSPHRASE not in stack.state()


@pytest.mark.matrix
def test_a_server_that_hangs_ends_the_run_and_the_next_one_succeeds(cluster, git, stack):
    with git.hanging("git-receive-pack"):
        stack.bootstrap().up(fails=True).says("60 s")
    stack.up()
    assert git.files().keys() == OUR_FILES


@pytest.mark.matrix
def test_a_pruning_sync_that_leaves_spares_what_is_borrowed_and_what_its_successor_delivers(cluster, git, stack):
    git.commit(files(base=[story.namespace("platform"), config_map("base")], apps=[config_map("hello")]))
    namespace = cluster.apply(story.namespace("platform"))
    options = 'namespace=Existing("platform"), wait_for_ready=%s, syncs=[%s]'
    base, apps = 'Sync("base", path="base", prune_on_destroy=True)', 'Sync("%s", path="%s", prune_on_destroy=True)'
    stack.bootstrap(options % (True, f"{base}, {apps % ('apps', 'apps')}")).up()
    hello = uid(cluster.get("ConfigMap", "hello", "default"))

    stack.bootstrap(options % (False, f"{base}, {apps % ('renamed', 'appz')}"))
    stack.up("--continue-on-error", fails=True).says("applied nothing yet")
    stack.bootstrap(options % (False, apps % ("renamed", "apps"))).up()
    assert {item["metadata"]["name"] for item in cluster.list("Kustomization")} == {"platform", "renamed"}
    assert cluster.get("ConfigMap", "base", "default") is None
    assert uid(cluster.get("ConfigMap", "hello", "default")) == hello
    assert uid(cluster.get("Namespace", "platform")) == uid(namespace)


@pytest.mark.matrix
def test_what_flux_restores_is_ours_and_a_moved_path_is_not_made_anew(cluster, git, stack):
    git.commit(in_path(config_map("hello")))
    stack.bootstrap().up()

    def have_flux_restore(kind, name):
        cluster.delete(kind, name, "flux-system")
        assert reconcile(cluster)["status"] == "True"
        assert "flux-components/owner" not in cluster.get(kind, name, "flux-system")["metadata"]["annotations"]

    have_flux_restore("Service", "webhook-receiver")
    stack.up("--refresh")
    have_flux_restore("Deployment", "helm-controller")

    before = git.files()
    git.commit(dict.fromkeys(before) | {path.replace("/prod/", "/production/"): text for path, text in before.items()})
    history = git.log()
    stack.up(fails=True).says('the folder "clusters/prod" is not in', "ConfigMap default/hello", "allow_prune=True")
    assert git.log() == history

    stack.destroy()
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default")


@pytest.mark.matrix
def test_a_commit_during_destroy_does_not_bring_a_pruned_sync_back(cluster, git, stack):
    slow = config_map("load-balancer")
    slow["metadata"]["finalizers"] = ["example.test/slow"]
    git.commit(files(base=[slow], apps=[config_map("app")]) | in_path(config_map("of-the-root")))
    syncs = (
        'Sync("base", path="base", prune_on_destroy=True), Sync("apps", ["base"], path="apps", prune_on_destroy=True)'
    )
    stack.bootstrap(f"prune_on_destroy=True, syncs=[{syncs}]").up()
    start = cluster.audit_mark()

    with ThreadPoolExecutor() as threads:
        destroyed = threads.submit(stack.destroy)
        wait_until(lambda: "deletionTimestamp" in cluster.get("ConfigMap", "load-balancer", "default")["metadata"], 90)
        commit = git.commit({"README.md": "Meanwhile."})
        cluster.kubectl(
            "annotate",
            "gitrepository/flux-system",
            "-n=flux-system",
            "--overwrite",
            "reconcile.fluxcd.io/requestedAt=now",
        )
        wait_until(
            lambda: (
                commit in cluster.get("GitRepository", "flux-system", "flux-system")["status"]["artifact"]["revision"]
            )
        )
        cluster.patch("ConfigMap", "load-balancer", "default", {"metadata": {"finalizers": None}})
        destroyed.result()
    assert [write for write in cluster.writes(start) if write.resource == "kustomizations" and write.code == 201] == []
    assert [item["metadata"]["name"] for item in cluster.list("ConfigMap", "default")] == ["kube-root-ca.crt"]


@pytest.mark.matrix
def test_a_new_cluster_in_the_same_stack_keeps_the_files_and_an_upgrade_is_one_commit(
    cluster, second_cluster, git, stack
):
    data.release_folder("2.9.4")
    stack.given |= {"first": cluster.kubeconfig, "second": second_cluster.kubeconfig}
    provider = 'import pulumi_kubernetes as k8s; provider = k8s.Provider("cluster", kubeconfig=given.%s)'
    options = "delete_files=True, opts=ResourceOptions(provider=provider)"
    stack.bootstrap(options, before=provider % "first").up()
    history = git.log()
    stack.bootstrap(options, before=provider % "second").up()
    assert git.log() == history
    assert flux_objects(cluster) == {}
    installed = flux_objects(second_cluster)

    stack.bootstrap(f'{options}, namespace=Existing("flux-system")', before=provider % "second", version="2.9.4").up()
    assert git.log()[1:] == history
    assert "Namespace/flux-system" not in committed(git)
    assert reconcile(second_cluster)["status"] == "True"
    assert flux_objects(second_cluster) == installed
    assert rollouts(second_cluster) == [2] * 4
