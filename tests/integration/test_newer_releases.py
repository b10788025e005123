"""Flux 2.10, by its stand-in, and releases that are made otherwise than any so far."""

import json
import shutil

import pytest
import yaml

from flux_components import (
    Existing,
    FluxInstall,
    FluxSync,
    GitHubAppAuth,
    GitSource,
    OptionError,
    Sharding,
    Storage,
    render,
    testing,
)
from flux_components.render.secrets import GITHUB_APP_KEYS
from tests.e2e import story
from tests.integration.test_render import by_name
from tests.integration.test_sync_objects import APP
from tests.sandbox import data, tools, wait_until
from tests.unit import test_admission as admission

GATE = "--feature-gates=ObjectLevelWorkloadIdentity=true"
BY_PATCH = {
    "target": {"kind": "Deployment", "name": "source-controller"},
    "patch": json.dumps([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": GATE}]),
}


def token_rules(objects):
    rules = [rule for item in objects if item["kind"] == "ClusterRole" for rule in item.get("rules", ())]
    return [rule for rule in rules if "serviceaccounts/token" in rule.get("resources", ())]


@pytest.mark.parametrize("version", ["2.9.4", "2.10.0"])
@pytest.mark.parametrize(
    "options",
    [
        {"object_level_workload_identity": True},
        {"multitenant_workload_identity": True},
        {"overrides": {"source-controller": {"extra_args": [GATE]}}},
        {"patches": [BY_PATCH]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_needs_tokens_has_the_right_once(version, options, monkeypatch):
    data.release_folder(version)
    monkeypatch.setenv("PATH", str(tools.program("kustomize").parent))
    assert len(token_rules(render(version=version, controllers=options))) == 1


def test_flux_2_10_lets_source_controller_make_tokens_only_when_asked(api_server):
    data.release_folder("2.10.0")

    def may_make_tokens(**options):
        objects = render(version="2.10.0", controllers=options)
        assert GATE not in str(objects)
        api_server.apply(*(item for item in objects if item["kind"].startswith("ClusterRole")))
        account = "--as=system:serviceaccount:flux-system:source-controller"
        question = ("auth", "can-i", "create", "serviceaccounts", "--subresource=token", account)
        return api_server.kubectl(*question, check=False).startswith("yes")

    assert not may_make_tokens()
    wait_until(lambda: may_make_tokens(object_level_workload_identity=True), 10, "the right")


def test_turning_object_identity_off_is_refused_where_flux_2_10_cannot():
    data.release_folder("2.10.0")
    off = {"object_level_workload_identity": False}
    with pytest.raises(OptionError, match=r"identity: is False, but Flux 2.10.0 cannot turn it off for kustomize-c"):
        render(version="2.10.0", controllers=off)
    assert token_rules(render(version="2.10.0", controllers=off | {"components": ["source-controller"]})) == []


def test_a_github_app_is_named_by_its_client_id_from_flux_2_10():
    auth = GitHubAppAuth(client_id="Iv23liAbc", installation_id=2, private_key=APP.private_key)

    def program(version):
        install = FluxInstall("flux", version=version)
        FluxSync("apps", install=install, source=GitSource("https://git.example.test/fleet", auth=auth))

    stored = story.decoded(testing.run(lambda: program("2.10.0")).object("Secret", "apps-auth").manifest)
    assert stored.keys() == {"githubAppClientID", "githubAppInstallationID", "githubAppPrivateKey"}
    assert stored["githubAppClientID"] == "Iv23liAbc"
    with pytest.raises(OptionError, match=r"GitHubAppAuth.client_id: needs Flux 2.10"):
        testing.run(lambda: program("2.9.4"))


@pytest.fixture
def reshaped(tmp_path):
    """Renders 2.9.4 after an edit of its objects, which it finds by `Kind/name`."""

    def rendered(edit, namespace="flux-system", **options):
        folder = tmp_path / "release"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        names = ("rbac.yaml", "policies.yaml", "source-controller.yaml", "notification-controller.yaml")
        files = {name: [*yaml.load_all((base / name).read_text(), yaml.CSafeLoader)] for name in names}
        edit(by_name([item for items in files.values() for item in items]))
        for name, items in files.items():
            (folder / name).write_text(yaml.dump_all(items, Dumper=yaml.CSafeDumper))
        options = {"components": ["source-controller", "notification-controller"]} | options
        return by_name(render(version="2.9.4", namespace=namespace, distribution=folder, controllers=options))

    base = data.release_folder("2.9.4")
    return rendered


def pod(objects, name="source-controller"):
    return objects[f"Deployment/{name}"]["spec"]["template"]["spec"]


def manager(objects, name="source-controller"):
    return pod(objects, name)["containers"][0]


def without_flags(*flags):
    def edit(objects):
        manager(objects)["args"] = [each for each in manager(objects)["args"] if not each.startswith(flags)]

    return edit


def with_sidecar(objects):
    pod(objects)["initContainers"] = [{"name": "prepare", "image": "example.test/prepare:1"}]


def selected_otherwise(objects):
    objects["Deployment/source-controller"]["spec"]["selector"]["matchLabels"] = {"name": "source"}


NEEDS = {
    "registry": ({"registry": "mirror.example.test/flux"}, with_sidecar),
    "host_network, a further port": (
        {"host_network": True},
        lambda objects: manager(objects)["ports"].append({"name": "https", "containerPort": 9443}),
    ),
    "host_network, a probe by number": (
        {"host_network": True},
        lambda objects: manager(objects)["livenessProbe"]["httpGet"].update(port=9440),
    ),
    "host_network, a Service by number": (
        {"host_network": True},
        lambda objects: objects["Service/source-controller"]["spec"]["ports"][0].update(targetPort=9090),
    ),
    "sharding, a selector": ({"sharding": Sharding("a")}, selected_otherwise),
    "sharding, an address": ({"sharding": Sharding("a")}, without_flags("--storage-adv-addr")),
    "network_policy": ({"namespace": Existing("shared")}, selected_otherwise),
    "dns_policy": ({"dns_policy": "Default"}, without_flags("--storage-adv-addr")),
    "cluster_domain": ({"cluster_domain": "corp.test"}, without_flags("--storage-adv-addr")),
    "storage": ({"storage": Storage(storage_class="fast", size="1Gi")}, without_flags("--storage-path")),
    "object_level_workload_identity": (
        {"object_level_workload_identity": True},
        lambda objects: objects["ClusterRole/crd-controller"]["metadata"].update(name="controllers"),
    ),
}


@pytest.mark.parametrize("case", NEEDS)
def test_an_option_is_refused_by_name_in_a_release_that_lacks_what_it_edits(reshaped, case):
    options, edit = NEEDS[case]
    assert reshaped(edit) != reshaped(lambda _: None, **options)
    with pytest.raises(OptionError, match=rf"^Controllers.{case.partition(',')[0]}: in Flux 2.9.4, .*Upgrade flux-c"):
        reshaped(edit, **options)


def test_a_release_with_an_unknown_kind_or_without_our_api_version_is_refused(reshaped):
    def serving(*names):
        def edit(objects):
            spec = objects["CustomResourceDefinition/gitrepositories.source.toolkit.fluxcd.io"]["spec"]
            spec["versions"] = [spec["versions"][0] | {"name": name, "served": name in names} for name in ("v1", "v2")]

        return edit

    assert reshaped(serving("v1", "v2"))
    with pytest.raises(OptionError, match=r"^version: .*GitRepository is served as \S+/v2, and not as \S+/v1"):
        reshaped(serving("v2"))
    with pytest.raises(OptionError, match=r"^version: .*there is a PriorityClass, critical-pods"):
        reshaped(lambda objects: objects["ResourceQuota/critical-pods"].update(kind="PriorityClass"))


def test_options_take_effect_where_a_release_only_spells_things_otherwise(reshaped):
    def edit(objects):
        without_flags("--log-level", "--watch-all-namespaces")(objects)
        manager(objects)["securityContext"]["runAsUser"] = 65534
        manager(objects, "notification-controller")["args"].append("--events-addr=:9090")
        del objects["ClusterRole/flux-view"]["rules"]
        token_rules(objects.values())[0]["resources"].append("pods/eviction")

    options = {"log_level": "debug", "watch_all_namespaces": False, "cluster_type": "openshift"}
    found = reshaped(edit, object_level_workload_identity=False, **options)
    assert {"--log-level=debug", "--watch-all-namespaces=false"} <= {*manager(found)["args"]}
    assert "runAsUser" not in manager(found)["securityContext"]
    assert "--events-addr=:9090" in manager(found, "notification-controller")["args"]
    assert token_rules(found.values()) == []
    assert "pods/eviction" in str(found["ClusterRole/crd-controller-flux-system"])


@pytest.mark.parametrize(("key", "is_enough"), [("githubAppID", True), ("githubAppClientID", True), ("appID", False)])
def test_an_existing_secret_may_name_its_github_app_either_way(key, is_enough):
    held = dict.fromkeys((key, "githubAppPrivateKey", "githubAppInstallationOwner"), "x")
    needs = (admission.existing(key_sets=tuple(map(tuple, GITHUB_APP_KEYS))),)
    needed = {admission.SECRET: admission.live(admission.SECRET, None, data=held)}
    found = admission.verdict(admission.request({}, needs=needs), needed=needed)
    admission.assert_verdict(found, None if is_enough else "lacks a key")
