"""The weeks after a bootstrap, in which bots and people commit to Flux's own files."""

import json

import pytest

from flux_components import Controllers, render
from flux_components.model.objects import PRUNE
from flux_components.render.text import to_yaml
from tests.e2e import story
from tests.e2e.other_tools import flux_bootstrap
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, reconcile
from tests.e2e.test_bootstrap_git import FOLDER, committed, in_path, pod_spec, rollouts
from tests.sandbox import data, wait_until

COMPONENTS = f"{FOLDER}/gotk-components.yaml"
OURS = ["gotk-components.yaml", "gotk-sync.yaml"]
BY_GIT = 'managed_by="git"'
SHOW_VERSION = 'pulumi.export("version", flux.version)'
ADDED_BY_HAND = "        - {name: BY_HAND, value: a}\n"
FIVE = [f"{name}-controller" for name in ("source", "kustomize", "helm", "notification", "image-reflector")]
WITH_IMAGES = Controllers(components=FIVE)


def from_the_bot(version, controllers=None):
    """What `flux install --export` gives: none of our annotations."""
    data.release_folder(version)
    objects = render(version=version, controllers=controllers, distribution=data.distribution())
    for crd in (item for item in objects if item["kind"] == "CustomResourceDefinition"):
        # Flux ships this from 2.9, when substitution became strict. The sandbox's controller is strict in any release.
        crd["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/substitute"] = "disabled"
    return {COMPONENTS: to_yaml(objects)}


def overlay(*patches):
    settings = {"resources": OURS, "patches": list(patches)}
    return {f"{FOLDER}/kustomization.yaml": json.dumps(settings)}


def tolerating(key):
    change = {"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": key, "operator": "Exists"}]}
    return {"patch": json.dumps([change]), "target": {"kind": "Deployment", "name": "helm-controller"}}


def monorepo():
    """A folder for each cluster, whose Kustomizations apply shared infrastructure and then apps."""
    source = {"sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "flux-system-variables"}]}
    infrastructure = story.kustomization("infrastructure", "./infrastructure", **source)
    apps = story.kustomization(
        "apps", "./apps/prod", dependsOn=[{"name": "infrastructure"}], postBuild=variables, **source
    )
    return {
        **in_path(infrastructure, apps),
        **files(infrastructure=[story.namespace("shop")]),
        "apps/base/kustomization.yaml": "resources: [cart.yaml]",
        "apps/base/cart.yaml": json.dumps(config_map("cart", "shop", tier="${tier}")),
        "apps/prod/kustomization.yaml": "resources: [../base]",
    }


def running_version(cluster):
    return cluster.get("Deployment", "source-controller", "flux-system")["metadata"]["labels"][
        "app.kubernetes.io/version"
    ]


def commit_and_settle(cluster, git, changed):
    """The commit may restart the controllers that apply it."""
    commit = git.commit(changed)
    request = ("--overwrite", "--field-manager=flux", f"reconcile.fluxcd.io/requestedAt={commit}")
    cluster.kubectl("annotate", "gitrepository/flux-system", "-n=flux-system", *request)

    def has_settled():
        status = cluster.get("Kustomization", "flux-system", "flux-system")["status"]
        return status["lastAppliedRevision"].endswith(commit) and all(
            (one["status"]["observedGeneration"], one["status"].get("replicas"), one["status"].get("availableReplicas"))
            == (one["metadata"]["generation"], 1, 1)
            for one in cluster.list("Deployment", "flux-system")
        )

    wait_until(has_settled, 180, what="Flux to apply the commit")
    return commit


def cart(cluster):
    return wait_until(lambda: cluster.get("ConfigMap", "cart", "shop"), 120)["data"]


def in_cluster(stack, cluster, options, version="2.8.3"):
    stack.given["kubeconfig"] = cluster.kubeconfig
    provider = 'import pulumi_kubernetes as k8s; provider = k8s.Provider("cluster", kubeconfig=given.kubeconfig)'
    options = f"{options}, opts=ResourceOptions(provider=provider)"
    return stack.bootstrap(options, version=version, before=provider, after=SHOW_VERSION)


@pytest.mark.matrix
def test_a_monorepo_whose_flux_git_manages(cluster, second_cluster, git, stack):
    git.commit(monorepo())
    options = BY_GIT + ', variables={"tier": "%s", "token": Output.secret("a")}'
    previewed = in_cluster(stack, cluster, options % "gold").preview().says("gotk-components.yaml: new")
    assert stack.up().changes == previewed.changes
    assert cart(cluster) == {"tier": "gold"} and stack.outputs()["version"] == "2.8.3"
    seeded = git.files()[COMPONENTS]

    upgrade = commit_and_settle(cluster, git, from_the_bot("2.8.8", Controllers(env={"ADDED": "1"})))
    assert stack.up("--refresh").changes == []
    # Git could fill the branch's name from the secret variable, so only the digest is shown.
    assert (stack.outputs()["version"], stack.outputs()["revision"]) == ("2.8.8", f"sha1:{upgrade}")

    commit_and_settle(cluster, git, {COMPONENTS: seeded})
    assert running_version(cluster) == "v2.8.3" and "ADDED" not in str(pod_spec(cluster))

    commit_and_settle(cluster, git, from_the_bot("2.9.4", WITH_IMAGES) | overlay(tolerating("spot")))
    history = git.log()
    refused = in_cluster(stack, cluster, options % "gold", "2.8.8").up(fails=True)
    refused.says("only seed what Git lacks", "v2.9.4 -> v2.8.8")
    in_cluster(stack, cluster, options % "silver").preview().says("ConfigMap/shop/cart")
    stack.up()
    wait_until(lambda: reconcile(cluster, name="apps") and cart(cluster) == {"tier": "silver"})

    in_cluster(stack, second_cluster, options % "silver").up()
    assert flux_objects(cluster) == {} and cart(cluster) == {"tier": "silver"}
    assert stack.outputs()["version"] == "2.9.4" and cart(second_cluster) == {"tier": "silver"}
    assert pod_spec(second_cluster, "helm-controller")["tolerations"] == [{"key": "spot", "operator": "Exists"}]
    assert rollouts(second_cluster) == [1] * 5
    assert stack.up().changes == []

    theirs = second_cluster.apply(
        story.manifest(
            "image.toolkit.fluxcd.io/v1", "ImageRepository", "web", "default", spec={"image": "x", "interval": "1h"}
        )
    )
    stack.destroy(fails=True).says("ImageRepository default/web")
    second_cluster.delete(theirs["kind"], "web", "default")
    stack.destroy()
    assert flux_objects(second_cluster) == {} and git.log() == history


@pytest.mark.matrix
def test_a_monorepo_whose_flux_the_program_manages(cluster, second_cluster, git, stack):
    git.commit(monorepo() | overlay(tolerating("spot")))
    options = 'variables={"tier": "gold"}'
    in_cluster(stack, cluster, options).up()
    assert cart(cluster) == {"tier": "gold"} and "spot" in str(pod_spec(cluster, "helm-controller"))
    seeded = git.files()[COMPONENTS]

    commit_and_settle(cluster, git, overlay())
    assert "tolerations" not in pod_spec(cluster, "helm-controller")

    damage = commit_and_settle(cluster, git, {COMPONENTS: seeded.replace(" env:\n", f" env:\n{ADDED_BY_HAND}")})
    assert "BY_HAND" in str(pod_spec(cluster))
    stack.preview().says(f"This undoes commit {damage[:7]}")
    stack.up()
    assert reconcile(cluster)["status"] == "True" and "BY_HAND" not in str(pod_spec(cluster))

    commit_and_settle(cluster, git, from_the_bot("2.8.8"))
    history = git.log()
    stack.up(fails=True).says('version="2.8.8"', BY_GIT, "adopt=True once")
    assert git.log() == history and running_version(cluster) == "v2.8.8"
    before = rollouts(cluster)
    in_cluster(stack, cluster, options, "2.8.8").up()
    assert rollouts(cluster) == before

    commit_and_settle(cluster, git, {COMPONENTS: seeded})
    assert running_version(cluster) == "v2.8.3"
    stack.up(fails=True).says('version="2.8.3"')
    in_cluster(stack, cluster, f"{options}, adopt=True", "2.8.8").up()
    assert running_version(cluster) == "v2.8.8"

    commit_and_settle(cluster, git, from_the_bot("2.9.4", WITH_IMAGES))
    in_cluster(stack, cluster, options, "2.8.8").preview(fails=True).says("match version to Git", BY_GIT)
    matched = f"{options}, controllers=Controllers(components={FIVE})"
    in_cluster(stack, cluster, matched, "2.9.4").up()

    in_cluster(stack, second_cluster, matched, "2.9.4").up()
    assert flux_objects(cluster) == {} and cart(second_cluster) == {"tier": "gold"}
    stack.destroy()
    assert flux_objects(second_cluster) == {}


@on_both_clis
def test_flux_passes_to_git_and_back_with_no_restart(cluster, git, stack):
    git.commit(files(apps=[config_map("hello")]))
    stack.given["word"] = "hunter2"
    options = """syncs=[Sync("apps", path="apps")], variables={"word": Output.secret(given.word)},
        controllers=Controllers(tolerations=[{"key": "${word}", "operator": "Exists"}],
                                service_account_annotations={"example.test/word": "${word}"})"""
    stack.bootstrap(options).up()
    installed, history = flux_objects(cluster), git.log()

    previewed = stack.bootstrap(f"{options}, {BY_GIT}").preview("--diff")
    assert [step for step in previewed.losses if step.type.startswith("kubernetes:")] == []
    assert "hunter2" not in previewed.output + stack.up("--diff").output + stack.state()
    assert reconcile(cluster)["status"] == "True"
    assert (flux_objects(cluster), rollouts(cluster), git.log()[1:]) == (installed, [1] * 4, history)
    stack.up("--expect-no-changes")
    # Only Flux can now remove a sync or a further controller.
    live = [*cluster.list("Deployment", "flux-system"), *cluster.list("Kustomization")]
    unprunable = {item["metadata"]["name"] for item in live if PRUNE in item["metadata"]["annotations"]}
    assert unprunable == {"source-controller", "kustomize-controller", "flux-system"}

    seeded = git.files()[COMPONENTS]
    commit_and_settle(cluster, git, from_the_bot("2.8.8"))
    assert "tolerations" not in pod_spec(cluster)
    commit_and_settle(cluster, git, {COMPONENTS: seeded})

    stack.bootstrap(options).up()
    assert reconcile(cluster)["status"] == "True"
    assert (flux_objects(cluster), rollouts(cluster)) == (installed, [3] * 4)
    assert "managed-by" not in str(
        cluster.get("Kustomization", "flux-system", "flux-system")["metadata"]["annotations"]
    )
    stack.destroy()
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_a_handover_that_fails_halfway_deletes_nothing(cluster, git, stack):
    stack.bootstrap('protect=["crds"]').up()
    cluster.delete("Deployment", "kustomize-controller", "flux-system")
    stack.bootstrap(f'protect=["crds"], {BY_GIT}').up(fails=True).says("only a whole Flux can be handed over")
    stack.bootstrap('protect=["crds"]').up("--refresh")
    installed = flux_objects(cluster)

    unknown_key = 'push_auth=SshAuth(DeployKey("unknown").private_key, given.known_hosts)'
    stack.bootstrap(f'protect=["crds"], {BY_GIT}, {unknown_key}').up("--continue-on-error", fails=True)
    assert flux_objects(cluster) == installed
    stack.bootstrap(f'protect=["crds"], {BY_GIT}').up()
    assert flux_objects(cluster) == installed
    stack.destroy(fails=True).says("protected")
    assert flux_objects(cluster) == installed

    stack.bootstrap(f"{BY_GIT}, delete_files=True").up()
    stack.destroy()
    assert COMPONENTS not in git.files()


@pytest.mark.matrix
def test_the_clis_flux_is_adopted_as_git_has_it_and_restarted_after_a_commit_that_stops_it(cluster, git, stack):
    flux_bootstrap(cluster, git, "--log-level=debug")
    installed, history = flux_objects(cluster), git.log()
    options = f"{BY_GIT}, push_auth=SshAuth(given.key, given.known_hosts)"
    stack.bootstrap(options, auth='Existing("flux-system")').up(fails=True).says("adopt=True")
    stack.bootstrap(f"{options}, adopt=True", auth='Existing("flux-system")', path="clusters/next").up(fails=True).says(
        "Move the root by a commit"
    )
    stack.bootstrap(f"{options}, adopt=True", auth='Existing("flux-system")', version="2.8.3", after=SHOW_VERSION).up()
    assert (flux_objects(cluster), rollouts(cluster), git.log()) == (installed, [1] * 4, history)
    assert stack.outputs()["version"] == "2.8.8" and "--log-level=debug" in str(pod_spec(cluster))

    stopping = [{"op": "add", "path": "/spec/replicas", "value": 0}]
    git.commit(overlay({"patch": json.dumps(stopping), "target": {"kind": "Deployment", "name": "source-controller"}}))
    cluster.kubectl(
        "annotate", "gitrepository/flux-system", "-n=flux-system", "--overwrite", "reconcile.fluxcd.io/requestedAt=now"
    )
    wait_until(lambda: not cluster.get("Deployment", "source-controller", "flux-system")["status"].get("replicas"), 90)
    git.commit(overlay())
    stack.up()
    assert reconcile(cluster)["status"] == "True"
    assert cluster.get("Deployment", "source-controller", "flux-system")["spec"]["replicas"] == 1


@pytest.mark.matrix
def test_git_decides_which_syncs_there_are_and_destroy_keeps_what_it_is_told_to(cluster, git, stack):
    settings = config_map("settings", "flux-system", level="debug")
    from_git = {
        "op": "add",
        "path": "/spec/postBuild",
        "value": {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]},
    }
    patch = {"patch": json.dumps([from_git]), "target": {"kind": "Kustomization", "name": "flux-system"}}
    own = {"kind": "Kustomization", "resources": [*OURS, "settings.yaml"], "patches": [patch]}
    git.commit(
        files(moved=[config_map("moved")], dropped=[config_map("dropped")])
        | {f"{FOLDER}/kustomization.yaml": json.dumps(own), f"{FOLDER}/settings.yaml": json.dumps(settings)}
    )
    options = f'{BY_GIT}, prune_on_destroy=True, retain=["crds"]'
    syncs = 'syncs=[Sync("moved", path="moved", prune_on_destroy=True), Sync("dropped", path="dropped")]'
    stack.bootstrap(f"{BY_GIT}, prune_on_destroy=True, {syncs}", version="2.9.4").up()
    # The root has made the syncs, and a run with other marks gives them ours.
    stack.bootstrap(f"{options}, {syncs}", version="2.9.4").up()
    moved = story.uid(cluster.get("ConfigMap", "moved", "default"))

    seeded = committed(git)
    root = to_yaml([seeded["GitRepository/flux-system"], seeded["Kustomization/flux-system"]])
    elsewhere = {"clusters/prod/moved.yaml": to_yaml([seeded["Kustomization/moved"]])}
    commit_and_settle(cluster, git, {f"{FOLDER}/gotk-sync.yaml": root} | elsewhere | from_the_bot("2.9.4", WITH_IMAGES))
    wait_until(lambda: cluster.get("Kustomization", "dropped", "flux-system") is None)
    stack.bootstrap(options, version="2.9.4").up()
    assert cluster.get("Kustomization", "moved", "flux-system")
    assert story.uid(cluster.get("ConfigMap", "moved", "default")) == moved

    spec = {"image": "example.test/web", "interval": "1h"}
    theirs = cluster.apply(story.manifest("image.toolkit.fluxcd.io/v1", "ImageRepository", "web", "default", spec=spec))
    stack.destroy()
    assert cluster.list("Deployment", "flux-system") == []
    assert story.uid(cluster.get("ImageRepository", "web", "default")) == story.uid(theirs)


@pytest.mark.matrix
def test_files_that_do_not_fit_the_program_start_no_flux(cluster, git, stack):
    stack.bootstrap('commit_options=CommitOptions(review_branch="flux")', path="clusters/staging")
    git.commit({"README.md": "Ours."})
    stack.up(fails=True).says("Merge it")
    staging = git.files("flux")
    git.commit(staging | {path.replace("staging", "prod"): text for path, text in staging.items()})
    stack.destroy()

    stack.bootstrap(BY_GIT).up(fails=True).says('whose root syncs "clusters/staging"')
    stack.bootstrap(f'{BY_GIT}, variables={{"a": "b"}}', path="clusters/staging").up(fails=True).says("does not read")
    stack.bootstrap(f'{BY_GIT}, syncs=[Sync("apps")]', path="clusters/staging").up(fails=True).says("it lacks Kustom")
    assert flux_objects(cluster) == {}


@pytest.mark.matrix
def test_what_a_transform_has_added_stays_and_holds_a_handover_back(cluster, git, stack):
    transform = """
        def labelled(args):
            if args.type_.endswith(":ServiceAccount"):
                metadata = args.props["metadata"] | {"labels": args.props["metadata"]["labels"] | {"team": "a"}}
                return pulumi.ResourceTransformResult(args.props | {"metadata": metadata}, args.opts)
    """
    options = "opts=ResourceOptions(transforms=[labelled])"
    for level in ("info", "debug"):
        stack.bootstrap(f'{options}, controllers=Controllers(log_level="{level}")', before=transform).up()
        assert reconcile(cluster)["status"] == "True"
        assert cluster.get("ServiceAccount", "helm-controller", "flux-system")["metadata"]["labels"]["team"] == "a"
    stack.bootstrap(f"{options}, {BY_GIT}", before=transform).up(fails=True).says("a Pulumi transform has added to")
