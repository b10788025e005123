"""The keys of a stack's configuration, and of a fleet file, for what stands around Flux."""

import json

import jsonschema
import pytest
import yaml

from flux_components import OptionError, testing
from flux_components.cli import schema_text
from flux_components.config import run_stack
from flux_components.config.modes import flux_config
from flux_components.config.nodes import Node
from flux_components.config.offline import unknown_secret, without_engine
from flux_components.fleet.file import read_fleet
from tests.e2e.story import decoded

GIT = {"git": {"url": "https://git.example.test/fleet.git"}}
OCI = {"oci": {"url": "oci://registry.example.test/apps"}}
INSTALL = {"mode": "install", "version": "2.9.4", "source": GIT}
CHART = {"source": {"helm": {"url": "https://charts.example.test"}}, "chart": "db", "version": "1.0.0"}
STEP = "pulumi-python:dynamic/flux-components:"
SECRET = {"secret": "taken"}
FLEET = """\
name: prod
defaults:
  secrets: {hook: {env: HOOK}}
  flux:
    mode: install
    version: 2.9.4
    source: {git: {url: "https://git.example.test/fleet.git"}}
    decryption: {age_key: {secret: sops}}
    age_keys:
      sops: {rotation: "2026"}
    receivers:
      github: {type: github, events: [push], token: {secret: hook}}
clusters:
  canary:
    flux:
      age_keys:
        sops: {rotation: "2027", drop: ["2026"]}
      receivers: {github: null}
  us-1: {}
"""


def deployed(**options):
    return testing.run(run_stack, config={"flux": INSTALL | options})


def test_only_the_syncs_that_name_a_key_get_it():
    decrypting = {"decryption": {"age_key": {"secret": "sops"}}}
    syncs = [{"name": "apps", **decrypting}, {"name": "tenant"}]
    result = deployed(age_keys={"sops": {}, "spare": {"protect": False}}, syncs=syncs, **decrypting)
    keys = result.outputs["age_keys"]
    assert {item.name: decoded(item.manifest) for item in result.objects if item.name.endswith("-decryption")} == {
        f"{sync}-decryption": {"identity.agekey": keys["sops"]["private_key"]} for sync in ("root", "apps")
    }
    assert keys["sops"]["recipient"] != keys["spare"]["recipient"]
    assert [item.name for item in result.resources if item.protected] == ["age-key-sops-keys"]


@pytest.mark.parametrize(
    ("mode", "root"),
    [
        ({"mode": "install"}, "root"),
        ({"mode": "git"}, "flux-system"),
        ({"mode": "operator", "operator": {"version": "0.58.1"}}, "flux-system"),
    ],
)
def test_a_receiver_names_syncs_in_every_mode(mode, root):
    images = {"kind": "ImageRepository", "name": "web"}
    result = deployed(
        **mode,
        syncs=[{"name": "packed", "source": OCI}],
        receivers={"git": {"type": "github"}, "images": {"type": "harbor", "resources": ["packed", images]}},
    )

    def named(receiver):
        return [(one["kind"], one["name"]) for one in result.object("Receiver", receiver).manifest["spec"]["resources"]]

    assert named("git") == [("GitRepository", root)]
    assert named("images") == [("OCIRepository", "packed"), ("ImageRepository", "web")]
    assert (
        decoded(result.object("Secret", "git-token").manifest)["token"] == result.outputs["receivers"]["git"]["token"]
    )


def test_a_receiver_is_retained_with_the_rest_unless_it_says_otherwise():
    result = deployed(retain=True, receivers={"kept": {"type": "generic"}, "not": {"type": "generic", "retain": False}})
    assert {item.name: item.retained for item in result.objects if item.kind == "Receiver"} == {
        "kept": True,
        "not": False,
    }


@pytest.mark.parametrize(
    ("mode", "first"),
    [
        ({"mode": "install"}, "flux"),
        ({"mode": "git"}, "flux"),
        ({"mode": "oci", "source": OCI, "signing": False}, "flux"),
        ({"mode": "operator", "operator": {"version": "0.58.1"}}, "operator"),
    ],
)
def test_flux_waits_for_the_prerequisites_and_a_release_for_those_that_it_is_after(mode, first):
    result = deployed(
        **mode,
        helm_prerequisites={"cilium": CHART | {"target_namespace": "kube-system"}},
        helm_releases={"app": CHART | {"after": ["db", "in-git"]}, "db": CHART},
        receivers={"charts": {"type": "generic", "resources": ["db"]}},
    )
    network = result.resource(f"{STEP}HelmInstall", "prerequisite-cilium-release")
    assert network.inputs["releaseName"] == "cilium"
    assert network.urn in result.resource(f"{STEP}Claim", f"{first}-claim").depends_on
    assert [one["name"] for one in result.object("HelmRelease", "app").manifest["spec"]["dependsOn"]] == [
        "db",
        "in-git",
    ]
    earlier = result.resource(f"{STEP}ReleaseReady", "release-db-ready")
    assert earlier.urn in result.resource(f"{STEP}Claim", "release-app-claim").depends_on
    (asked,) = result.object("Receiver", "charts").manifest["spec"]["resources"]
    assert (asked["kind"], asked["name"]) == ("HelmRepository", "db")


def test_secret_values_go_where_their_paths_say_and_a_charts_own_key_called_secret_stays():
    values = {"secret": "as-it-is", "tls": {"secret": "web-tls"}, "env": [{"name": "A"}], "probe": None}
    secrets = {path: {"secret": "word"} for path in ("tls.key", "env[0].value", r"files.app\.ini")}
    options = INSTALL | release(values=values, secret_values=secrets)
    config = flux_config(Node.of(options), "flux", str.upper, ["word"])
    assert config.arguments["helm_releases"]["db"]["values"] == values | {
        "tls": {"secret": "web-tls", "key": "WORD"},
        "env": [{"name": "A", "value": "WORD"}],
        "files": {"app.ini": "WORD"},
    }


def release(**fields):
    return {"helm_releases": {"db": CHART | fields}}


def hook(**fields):
    return {"receivers": {"hook": {"type": "github", **fields}}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"age_keys": {"sops": {"drop": ["initial"]}}}, 'flux.age_keys.sops.drop: "initial" is the key in use'),
        ({"age_keys": {"sops": {"rotate": "a"}}}, 'flux.age_keys.sops.rotate: is not a known key. Did you mean "rot'),
        ({"age_keys": {"sops": None}}, "flux.age_keys.sops: has no value."),
        ({"age_keys": ["sops"]}, "flux.age_keys: expected a mapping."),
        ({"age_keys": {"taken": {}}}, "flux.age_keys.taken: is the name of a secret too."),
        ({"receivers": {"my_hook": {"type": "github"}}}, 'flux.receivers.my_hook: "my_hook" is not a valid name.'),
        ({"receivers": {"hook": {}}}, 'flux.receivers.hook: lacks "type".'),
        ({"helm_prerequisites": {"cni": CHART}}, 'flux.helm_prerequisites.cni: lacks "target_namespace".'),
        ({"helm_prerequisites": {"cni": {"chart": "./cni"}}}, 'flux.helm_prerequisites.cni: lacks "source".'),
        (release(version=None), "flux.helm_releases.db.version: is required"),
        (release(version=1.1), "flux.helm_releases.db.version: expected text, got a number."),
        (release(after=["db"]), "flux.helm_releases: these wait for each other: db."),
        (release(values={"a": [{"b": SECRET}]}), "flux.helm_releases.db.values: would give the chart a secret's name"),
        (release(secret_values={"a": "hunter2"}), "flux.helm_releases.db.secret_values.a: is a credential"),
        (release(secret_values={"a..b": SECRET}), 'flux.helm_releases.db.secret_values: "a..b" is no path.'),
        (release(secret_values={"a[0]": SECRET}), 'flux.helm_releases.db.secret_values: "a[0]" is set already, or'),
        (release(values={"a": 1}, secret_values={"a": SECRET}), 'flux.helm_releases.db.secret_values: "a" is set'),
        (release() | {"controllers": {"components": ["source-controller"]}}, "flux.helm_releases.db: needs helm-con"),
        (hook(type="gitea"), 'flux.receivers.hook.type: "gitea" is not known.'),
        (hook(token="hunter2"), "flux.receivers.hook.token: is a credential"),
        (hook(ready_timeout="soon"), 'flux.receivers.hook.ready_timeout: "soon" is not'),
        (hook(resources=[]), "flux.receivers.hook.resources: is empty."),
        (hook(resources=["rot"]), 'flux.receivers.hook.resources: nothing here is called "rot". Did you mean "root"?'),
        (hook() | {"source": None}, 'flux.receivers.hook.resources: nothing here is called "root". Name a source'),
        (
            hook() | {"controllers": {"components": ["source-controller", "kustomize-controller"]}},
            "flux.receivers.hook: needs notification-controller.",
        ),
    ],
)
def test_a_mistake_is_named_by_its_key_with_no_engine(options, message):
    with pytest.raises(OptionError) as refusal:
        without_engine(lambda: flux_config(Node.of(INSTALL | options), "flux", lambda _: unknown_secret(), ["taken"]))
    assert str(refusal.value).startswith(message)


def test_a_cluster_of_a_fleet_changes_or_takes_out_one_entry(tmp_path):
    (file := tmp_path / "fleet.yaml").write_text(FLEET)
    jsonschema.validate(yaml.safe_load(FLEET), json.loads(schema_text("fleet")))
    canary, other = read_fleet(file).members
    assert canary.options["age_keys"] == {"sops": {"rotation": "2027", "drop": ["2026"]}}
    assert (canary.options["receivers"], canary.secrets) == ({}, {})
    assert (list(other.options["receivers"]), list(other.secrets)) == (["github"], ["hook"])

    file.write_text(FLEET.replace("events: [push]", "events: [push], resources: [apps]"))
    with pytest.raises(OptionError, match=r"fleet.yaml:12: clusters.us-1.flux.receivers.github.resources: nothing"):
        read_fleet(file)
