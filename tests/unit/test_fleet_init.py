"""From a running Flux to a fleet file, with no cluster."""

import copy
import json

import pytest
from click.testing import CliRunner

from flux_components.cli import main
from flux_components.fleet.file import read_fleet
from flux_components.fleet.init import clusters, document, specs
from flux_components.fleet.init.document import Context
from flux_components.fleet.init.reading import Reading, losses, may_be_secret
from flux_components.fleet.shared_roots import shared_roots
from flux_components.model.objects import Ref
from flux_components.model.secrecy import Secrecy
from flux_components.render.sync import SyncObjects, render_kustomization, render_source

URL = "https://git.example.test/fleet.git"


def item(kind, **spec):
    return {"apiVersion": "example.test/v1", "kind": kind, "metadata": {"name": "flux-system"}, "spec": spec}


def written(tmp_path, *contexts, version=None):
    (tmp_path / "fleet.yaml").write_text(document.fleet_text("prod", contexts, version, {}))
    return read_fleet(tmp_path / "fleet.yaml")


def root(source=(), kustomization=(), kind="GitRepository", has_secrets=False):
    reading = Reading({"mode": "git", "version": "2.9.4"})
    source = item(kind, **{"url": URL, "interval": "1m0s", "ref": {"branch": "main"}, **dict(source)})
    applier = item("Kustomization", **{"path": "./a", "interval": "10m0s", "prune": True, **dict(kustomization)})
    specs.read_root(source, applier, reading, has_secrets=has_secrets)
    return reading, source["spec"], applier["spec"]


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ("ssh://git@example.test/a", False),
        ("https://token@example.test/a", True),
        ("ssh://git:pw@example.test/a", True),
        ("--token-cache-max-size=100", False),
        ("--sops-age-secret=keys", False),
        ("--vault-token=abc", True),
        ({"name": "NO_PROXY", "value": ".svc"}, False),
        ({"name": "HTTPS_PROXY", "value": "http://me:pw@proxy.test"}, True),
        ({"name": "ANYTHING", "value": "abc"}, True),
        ({"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "token"}}}, False),
        ({"key": "dedicated", "value": "flux"}, False),
        ({"db_password": "abc"}, True),
        ({"patch": "- {op: add, path: /spec/env/-, value: {name: A, value: abc}}"}, True),
        ({"patch": "- {op: replace, path: /spec/env/0/value, value: abc}"}, True),
        ({"patch": "{kind: Secret, data: {a: YWJj}}"}, True),
        ({"patch": "- {op: add, path: /spec/decryption, value: {secretRef: {name: sops}}}"}, False),
    ],
)
def test_what_may_be_a_secret(value, is_secret):
    assert may_be_secret(value) == is_secret


@pytest.mark.parametrize(
    ("source", "kustomization"),
    [
        ({"secretRef": {"name": "a"}, "provider": "github", "proxySecretRef": {"name": "b"}, "timeout": "5m"}, {}),
        ({"provider": "azure", "serviceAccountName": "a", "ignore": "*.md\n", "sparseCheckout": ["a"]}, {}),
        ({"ref": {"tag": "v1"}, "verify": {"mode": "Tag", "secretRef": {"name": "a"}}, "interval": "5m"}, {}),
        ({"include": [{"repository": {"name": "a"}, "fromPath": "./b", "toPath": "./c"}]}, {}),
        ({}, {"prune": False, "force": True, "interval": "1h", "retryInterval": "1m", "serviceAccountName": "a"}),
        ({}, {"decryption": {"provider": "sops", "secretRef": {"name": "a"}}, "wait": True, "timeout": "2m"}),
        ({}, {"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "a", "optional": True}]}}),
        ({}, {"images": [{"name": "a", "newTag": "b"}], "commonMetadata": {"labels": {"a": "b"}}}),
    ],
)
def test_a_root_that_was_read_renders_as_it_was(tmp_path, source, kustomization):
    reading, source, kustomization = root(source, kustomization)
    config, ours = written(tmp_path, Context("a", reading=reading)).members[0].config, SyncObjects("a", "b")
    render_source(ours, config.arguments["source"], config.delivery.interval)
    render_kustomization(ours, config.delivery, ours.source, depends_on=[], health_timeout="5m")
    del ours.kustomization["spec"]["sourceRef"], ours.kustomization["spec"]["deletionPolicy"]
    assert (reading.missing, ours.source["spec"], ours.kustomization["spec"]) == ([], source, kustomization)


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"source": {"url": "https://me:hunter2@git.example.test/a"}}, "url"),
        ({"source": {"future": {"a": "hunter2"}}}, "future.a"),
        ({"kustomization": {"dependsOn": [{"name": "other"}]}}, "dependsOn.other"),
        ({"kustomization": {"postBuild": {"substitute": {"token": "hunter2"}}}}, "postBuild.substitute"),
        (
            {"kustomization": {"postBuild": {"substitute": {"a": "hunter2"}}}, "has_secrets": True},
            "postBuild.substitute",
        ),
        ({"kustomization": {"patches": [{"patch": "{kind: Secret, stringData: {a: hunter2}}"}]}}, "patches[0]"),
    ],
)
def test_what_is_not_carried_over_is_named_and_keeps_the_cluster_from_being_adopted(tmp_path, given, field):
    reading = root(**given)[0]
    member = written(tmp_path, Context("a", reading=reading)).members[0]
    text = (tmp_path / "fleet.yaml").read_text()
    assert f"spec.{field} " in text and "hunter2" not in text and not member.config.lifecycle.adopt


def test_an_option_that_a_secret_variable_has_filled_is_withheld():
    reading = root(kustomization={"path": "./hunter2"})[0]
    clusters._withhold_variables(Secrecy({Ref("v1", "Secret", "a", "b"): {"data": {"a": "aHVudGVyMg=="}}}), reading)
    assert "hunter2" not in str(reading) and "source" in reading.flux and "path" in reading.missing[0]


def test_a_signed_artifacts_key_is_asked_for(tmp_path):
    spec = {
        "url": "oci://r.test/root",
        "ref": {"tag": "a"},
        "verify": {"provider": "cosign", "secretRef": {"name": "k"}},
    }
    reading, source = root(spec, kind="OCIRepository")[0], item("OCIRepository", **spec)
    source["metadata"]["namespace"] = reading.flux["namespace"] = "flux-system"
    reading.flux["mode"] = "oci"
    clusters._check_root(source | {"kind": "Kustomization"}, source, {}, reading)
    member = written(tmp_path, Context("a", reading=reading)).members[0]
    assert member.secrets["signing_key"].origin.env == "FLUX_SIGNING_KEY"
    assert member.options["source"]["oci"]["verify"] == {"existing": "k"}


def test_an_instances_fields_become_options(tmp_path):
    spec = {
        "distribution": {"version": "2.x", "registry": "mirror.test/flux", "imagePullSecret": "pull"},
        "cluster": {"type": "aws", "multitenant": True, "networkPolicy": False, "domain": "cluster.local"},
        "sharding": {"shards": ["a"], "key": "sharding.fluxcd.io/key", "storage": "persistent"},
        "storage": {"class": "fast", "size": "1Gi"},
        "sync": {"kind": "OCIRepository", "url": "oci://r.test/apps", "ref": "1.10", "path": "a", "provider": "aws"},
        "wait": False,
        "future": 1,
    }
    reading = Reading({"mode": "operator", "operator": {"version": "0.58.1"}})
    specs.read_instance(item("FluxInstance", **spec), reading, has_secrets=False)
    config = written(tmp_path, Context("a", reading=reading)).members[0].config
    chosen, source = config.controllers, config.arguments["source"]
    assert reading.missing == ["FluxInstance flux-system: spec.future has no option, or may hold a secret"]
    assert (chosen.cluster_type, chosen.multitenant, chosen.network_policy) == ("aws", True, False)
    assert (chosen.sharding.persistent, chosen.storage.size, config.arguments["wait"]) == (True, "1Gi", False)
    assert (source.tag, source.auth.provider, chosen.registry) == ("1.10", "aws", "mirror.test/flux")


@pytest.mark.parametrize(
    ("theirs", "in_git", "live"),
    [
        ({"dnsPolicy": "ClusterFirst", "cpu": "1"}, [], []),
        ({"cpu": "2"}, ["cpu"], ["cpu"]),
        ({"rules": ["a", "b"]}, ["rules"], ["rules"]),
        ({"rules": []}, ["rules"], ["rules"]),
        # No installer holds it, so it stays.
        ({"byHand": True}, ["byHand"], []),
    ],
)
def test_which_differences_are_losses(theirs, in_git, live):
    ours = item("Thing", cpu="1000m", rules=["a"])
    theirs = copy.deepcopy(ours) | {"spec": ours["spec"] | theirs}
    theirs["metadata"]["managedFields"] = [
        {"manager": "flux", "operation": "Apply", "fieldsV1": {"f:spec": {"f:cpu": {}}}}
    ]
    for is_live, fields in ((False, in_git), (True, live)):
        assert losses(theirs, ours, is_live=is_live) == [f"Thing flux-system: {name} changes" for name in fields]


def test_any_contexts_name_stays_text_and_no_new_cluster_inherits_adopt(tmp_path):
    names = ["arn:aws:eks:eu-west-1:1:cluster/Prod", "prod", "010", "x\nname: other\u2028 #", "∅"]
    contexts = [Context(name, reading=Reading({"mode": "install", "version": "2.8.8"})) for name in names[:3]]
    fleet = written(tmp_path, *contexts, Context(names[3], failure=names[3]), Context(names[4]), version="2.9.4")
    assert [(one.name, one.context, one.config.version, one.config.lifecycle.adopt) for one in fleet.members] == [
        ("prod", names[0], "2.8.8", True),
        ("prod-2", "prod", "2.8.8", True),
        ("010", "010", "2.8.8", True),
        ("cluster", "∅", "2.9.4", False),
    ]
    written(tmp_path, *contexts)
    assert "adopt" not in (tmp_path / "fleet.yaml").read_text().partition("clusters:")[0]


def test_clusters_on_one_root_get_a_generation_and_wait_for_the_user(tmp_path):
    contexts = [
        Context(name, reading=root(kustomization={"path": path})[0]) for name, path in zip("abc", "xxy", strict=True)
    ]
    document.hold_shared_roots(contexts)
    fleet = written(tmp_path, *contexts)
    assert [[one.name for one in sharing] for sharing in shared_roots(fleet)] == [["a", "b"]]
    assert [one.config.lifecycle.adopt for one in fleet.members] == [False, False, True]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        (["config", "--name=prod"], 2, "exists already"),
        (["link", "--name=prod"], 2, "exists already"),
        (["new", "--name=Prod"], 2, "--name"),
        (["new", "--name=prod", "--version=2.x"], 2, "--version"),
        (["new", "--name=prod", "--context=brokne"], 2, '"broken"'),
        (["new", "--name=prod"], 1, "has no server"),
    ],
)
def test_no_file_is_overwritten_and_none_is_written_in_vain(tmp_path, monkeypatch, arguments, exit_code, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").write_text(text := json.dumps({"contexts": [{"name": "broken", "context": {}}]}))
    (tmp_path / "link").symlink_to("new")
    result = CliRunner().invoke(main, ["fleet", "init", *arguments, "--kubeconfig=config"])
    assert (result.exit_code, said in result.output) == (exit_code, True), result.output
    assert (tmp_path / "config").read_text() == text and not (tmp_path / "new").exists()
