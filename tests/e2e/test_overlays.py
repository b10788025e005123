"""Flux's folder is built as Flux builds it, and nothing is pushed that the root cannot build or would not see."""

import json

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, our_writes, reconcile
from tests.e2e.test_bootstrap_git import FOLDER, in_path, pod_spec, rollouts
from tests.e2e.test_living_with_git import BY_GIT, OURS, SHOW_VERSION, from_the_bot, running_version, tolerating

KUSTOMIZATION = f"{FOLDER}/kustomization.yaml"
SEALED = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]"
CIPHERTEXT = f"token={SEALED}\nsops_mac={SEALED}\n"


def overlay(**settings):
    return {KUSTOMIZATION: json.dumps({"resources": OURS} | settings)}


def setting(kind, path, value):
    return {"patch": json.dumps([{"op": "add", "path": path, "value": value}]), "target": {"kind": kind}}


def fed_by_sops(optional=False, **options):
    reference = [{"secretRef": {"name": "cloud", "optional": optional}}]
    generator = {"name": "cloud", "namespace": "flux-system", "envs": ["cloud.env"], "options": options}
    patch = setting("Deployment", "/spec/template/spec/containers/0/envFrom", reference)
    return overlay(secretGenerator=[generator], patches=[patch]) | {f"{FOLDER}/cloud.env": CIPHERTEXT}


NAMESPACE_PATCH = {"patch": json.dumps(story.namespace("flux-system"))}
REFUSED = {
    "a shared base": (
        overlay(resources=["../../../base", "gotk-sync.yaml"]) | {"base/kustomization.yaml": "resources: []"},
        ("leaves out clusters/prod/flux-system/gotk-components.yaml", BY_GIT),
    ),
    "another URL": (
        overlay(patches=[setting("GitRepository", "/spec/url", "https://git.example.test/other")]),
        ("of https://git.example.test/other, and the program publishes to",),
    ),
    "a tag": (overlay(patches=[setting("GitRepository", "/spec/ref", {"tag": "v1"})]), ("on a tag or commit",)),
    "a patch of the Existing namespace": (
        overlay(patches=[NAMESPACE_PATCH]),
        ("kustomize cannot build it", "Namespace"),
    ),
    "a generated Secret from ciphertext": (fed_by_sops(), ("depends on a file that is encrypted with SOPS",)),
    "the same with a fixed name": (fed_by_sops(disableNameSuffixHash=True), ("cannot start without Secret",)),
    "a path that lists only the app": (
        {
            "clusters/prod/kustomization.yaml": "resources: [app.yaml]",
            "clusters/prod/app.yaml": json.dumps(config_map("app")),
        },
        ("clusters/prod/kustomization.yaml: it leaves out", 'Add "flux-system"'),
    ),
    "an ignore rule": ({".sourceignore": "/*\n!/apps/\n"}, (".sourceignore leaves out",)),
    "a broken manifest beside the folder": (
        {"clusters/prod/app.yaml": "kind: ConfigMap\napiVersion: v1\nmetadata: {}"},
        ("Flux could not build the root with this commit", "a manifest has no name"),
    ),
}


@pytest.mark.matrix
def test_what_cannot_work_is_refused_before_the_push(cluster, git, stack):
    cluster.apply(story.namespace("flux-system"))
    stack.bootstrap('namespace=Existing("flux-system")')
    git.commit({"README.md": "Ours."})
    start = cluster.audit_mark()
    for name, (theirs, phrases) in REFUSED.items():
        print(name)
        commit = git.commit(theirs)
        stack.up(fails=True).says(*phrases)
        assert git.log()[0] == commit
        git.commit(dict.fromkeys(theirs))
    assert [write for write in our_writes(cluster, start) if write.resource != "leases"] == []


@pytest.mark.matrix
def test_an_ordinary_layout_works_from_the_first_apply(cluster, git, stack):
    tier = story.manifest(
        "apps/v1",
        "Deployment",
        "source-controller",
        "flux-system",
        spec={"template": {"metadata": {"labels": {"tier": "gold"}}}},
    )
    own = fed_by_sops(optional=True, disableNameSuffixHash=True)
    settings = json.loads(own[KUSTOMIZATION])
    settings["patches"] += [{"path": "../../../common/tier.yaml"}]
    outer = {"resources": ["flux-system", "configmap-app.yaml"], "patches": [tolerating("spot")]}
    git.commit(
        own
        | {f"{FOLDER}/{name}": "# Filled in by the bootstrap.\r\n" for name in OURS}
        | {KUSTOMIZATION: json.dumps(settings), "common/tier.yaml": json.dumps(tier)}
        | {"clusters/prod/kustomization.yaml": json.dumps(outer), ".sourceignore": "/*\n!/clusters/\n!/common/\n"}
        | in_path(config_map("app"))
    )
    stack.bootstrap().up()
    assert reconcile(cluster)["status"] == "True" and cluster.get("ConfigMap", "app", "default")
    assert (
        cluster.get("Deployment", "source-controller", "flux-system")["spec"]["template"]["metadata"]["labels"]["tier"]
        == "gold"
    )
    assert pod_spec(cluster, "helm-controller")["tolerations"] == [{"key": "spot", "operator": "Exists"}]
    assert rollouts(cluster) == [1] * 4
    assert stack.up("--refresh").changes == []


@pytest.mark.matrix
def test_controllers_from_a_shared_base_are_reported_truly_where_git_manages_them(cluster, git, stack):
    [text] = from_the_bot("2.8.8").values()
    base = {"base/kustomization.yaml": "resources: [flux.yaml]", "base/flux.yaml": text}
    git.commit(overlay(resources=["../../../base", "gotk-sync.yaml"]) | base)
    stack.bootstrap(BY_GIT, version="2.9.4", after=SHOW_VERSION).up()
    assert (running_version(cluster), stack.outputs()["version"]) == ("v2.8.8", "2.8.8")
    assert f"{FOLDER}/gotk-components.yaml" not in git.files()
    assert stack.up().changes == []


@pytest.mark.matrix
def test_a_cluster_is_not_bootstrapped_inside_anothers_path(cluster, second_cluster, git, stack, new_stack):
    stack.bootstrap(path="./").up()
    inner, history = new_stack(second_cluster, name="inner"), git.log()
    inner.bootstrap(path="clusters/b").up(fails=True).says('"clusters/b" lies inside "./"', "cluster of flux-system")
    assert git.log() == history

    git.commit({"kustomization.yaml": "resources: [flux-system]"})
    inner.up()
    assert reconcile(cluster)["status"] == reconcile(second_cluster)["status"] == "True"
