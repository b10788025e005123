"""The pure parts of the forecast: comparing an object, what cannot change, and the text."""

import json

import pytest
from markdown_it import MarkdownIt

from flux_components import OptionError
from flux_components.forecast import layout, remaking
from flux_components.forecast.comparison import differences
from flux_components.forecast.effects import Action
from flux_components.forecast.naming import FieldChange
from flux_components.forecast.report import KustomizationReport, ObjectReport
from flux_components.options.settings import delivery_settings


def thing(spec, owned=None, kind="Thing", **more):
    fields = [{"manager": "kustomize-controller", "fieldsV1": {"f:spec": owned}}] if owned else []
    metadata = {"name": "a", "namespace": "default"} | ({"managedFields": fields} if fields else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec, **more}


def keyed(**key):
    return f"k:{json.dumps(key)}"


PORTS = {"f:ports": {keyed(port=80, protocol="TCP"): {".": {}, "f:port": {}, "f:protocol": {}}}}
COMPARISONS = {
    "a default": ({"a": 1}, {"a": 1, "b": 2}, {"f:a": {}}, None, []),
    "a field that Flux had set": ({"a": 1}, {"a": 1, "b": 2}, {"f:a": {}, "f:b": {}}, None, [("b",)]),
    "an empty value": ({"a": [], "b": False}, {}, {"f:c": {}}, None, []),
    "a number for a flag": ({"a": 1}, {"a": True}, {"f:a": {}}, None, [("a",)]),
    "a quantity spelt otherwise": ({"limits": {"cpu": 0.5}}, {"limits": {"cpu": "500m"}}, {}, None, []),
    "another quantity": ({"limits": {"cpu": 5}}, {"limits": {"cpu": "500m"}}, {}, None, [("limits", "cpu")]),
    "a version, which is no quantity": ({"tag": "1.10"}, {"tag": "1.1"}, {}, None, [("tag",)]),
    "an item with a default in its key": (
        {"ports": [{"port": 80}]},
        {"ports": [{"port": 80, "protocol": "TCP"}]},
        PORTS,
        None,
        [],
    ),
    "someone else's item": ({"ports": [{"port": 80}]}, {"ports": [{"port": 9}, {"port": 80}]}, PORTS, None, []),
    "an item that goes": ({"ports": []}, {"ports": [{"port": 80}]}, PORTS, None, [("ports", 0)]),
    "a default in a whole list": ({"l": [{"a": 1}]}, {"l": [{"a": 1, "b": 2}]}, {"f:l": {}}, {"l": [{"a": 1}]}, []),
    "a removal in a whole list": (
        {"l": [{"a": 1}]},
        {"l": [{"a": 1, "b": 2}]},
        {"f:l": {}},
        {"l": [{"a": 1, "b": 2}]},
        [("l", 0, "b")],
    ),
}


@pytest.mark.parametrize(("wanted", "live", "owned", "last", "paths"), COMPARISONS.values(), ids=COMPARISONS)
def test_an_apply_changes_what_differs_and_removes_what_flux_had_set(wanted, live, owned, last, paths):
    found = differences(thing(wanted), thing(live, owned), last and thing(last))
    assert [one.path[1:] for one in found] == paths


@pytest.mark.parametrize(("field", "is_fixed"), [("engine", True), ("size", False)])
def test_a_crds_rule_on_an_old_value_makes_that_field_one_that_cannot_change(field, is_fixed):
    spec = {
        "properties": {"engine": {}, "size": {}},
        "x-kubernetes-validations": [{"rule": "self.engine == oldSelf.engine"}],
    }
    crd = {"spec": {"versions": [{"schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]}}
    changes = differences(thing({field: "new"}), live := thing({field: "old"}))
    assert bool(remaking.immutable_change(live, changes, crd)) == is_fixed


RELEASES = {
    "its own name, spelt out": ({"releaseName": "a"}, None),
    "another version": ({"chart": {"spec": {"chart": "db", "version": "2"}}}, None),
    "a target namespace": ({"targetNamespace": "shop", "releaseName": "a"}, "target namespace"),
    "a storage namespace": ({"storageNamespace": "shop"}, "storage namespace"),
    "the same chart from a registry": ({"chart": None, "chartRef": {"kind": "OCIRepository", "name": "db"}}, None),
    "another from a registry": ({"chart": None, "chartRef": {"kind": "OCIRepository", "name": "db-ha"}}, "chart"),
    "another chart": ({"chart": {"spec": {"chart": "other"}}}, "chart"),
    "another chart, in place": (
        {"chart": {"spec": {"chart": "b"}}, "upgrade": {"chartNameChangeStrategy": "InPlaceUpdate"}},
        None,
    ),
}


@pytest.mark.parametrize(("edit", "part"), RELEASES.values(), ids=RELEASES)
def test_a_release_is_uninstalled_when_what_names_it_changes(edit, part):
    spec = {"chart": {"spec": {"chart": "db"}}}
    wanted = thing(spec | edit, kind="HelmRelease")

    def source(ref):
        return {"spec": {"url": f"oci://registry.test/charts/{ref.name}"}}

    assert remaking.release_change(wanted, thing(spec, status={"history": [{}]}), source, source, None) == part
    assert remaking.release_change(wanted, thing(spec), source, source, None) is None


def from_git(path, branch="main", **spec):
    return {"chart": {"spec": {"chart": path, "sourceRef": {"kind": "GitRepository", "name": branch}}}} | spec


CHARTS = {
    "main": {"db/Chart.yaml": b"name: db", "v2/Chart.yaml": b"name: db", "broken/Chart.yaml": b"[a"},
    "next": {"db/Chart.yaml": b"name: postgres"},
}
INSTALLED = {
    "a folder that moves": (from_git("./db"), from_git("./v2"), None),
    "another chart in the same folder": (from_git("./db"), from_git("./db", "next"), "chart"),
    "a chart that cannot be read": (from_git("./db"), from_git("./broken"), "chart"),
    "a typo that is taken back": ({"chart": {"spec": {"chart": "bd"}}}, {"chart": {"spec": {"chart": "db"}}}, None),
    "resumed as it was": (from_git("v2", suspend=True), from_git("v2"), None),
    "resumed after a renaming": (
        from_git("db", releaseName="b", suspend=True),
        from_git("db", releaseName="b"),
        "release name",
    ),
    "renamed, and still suspended": (*[from_git("db", releaseName="b", suspend=True)] * 2, None),
    "a registry's chart, as a template": (
        from_git("db"),
        {"chart": {"kind": "OCIRepository", "spec": {"url": "oci://registry.test/other"}}},
        "chart",
    ),
}


@pytest.mark.parametrize(("now", "then", "part"), INSTALLED.values(), ids=INSTALLED)
def test_a_release_is_compared_with_what_is_installed(now, then, part):
    status = {"history": [{"name": "a", "namespace": "default", "chartName": "db"}], "storageNamespace": "default"}
    wanted, live = thing(then, kind="HelmRelease"), thing(now, kind="HelmRelease", status=status)

    def look_up(ref):
        return wanted if ref.kind == "HelmRelease" else {"spec": {}}

    assert remaking.release_change(wanted, live, look_up, look_up, lambda ref: CHARTS[ref.name]) == part


@pytest.mark.parametrize(("size", "is_fixed"), [("5Gi", True), ("1Ti", False)])
def test_a_volume_claim_can_grow_and_not_shrink(size, is_fixed):
    wanted, live = (
        thing({"resources": {"requests": {"storage": one}}}, kind="PersistentVolumeClaim") for one in (size, "10Gi")
    )
    assert bool(remaking.immutable_change(live, differences(wanted, live), None)) == is_fixed


def report(*objects):
    return [KustomizationReport(namespace="flux-system", name="apps", revision="main@sha1:1", objects=objects)]


def test_the_screen_has_every_prune_and_only_some_of_the_rest():
    objects = [
        ObjectReport(action=action, name=f"ConfigMap/a/{action}-{number}")
        for action in (Action.CREATE, Action.PRUNE)
        for number in range(100)
    ]
    text = layout.on_screen(report(*objects), "FOLDER")
    assert (text.count("/prune-"), text.count("/create-")) == (100, 20)
    assert "and 80 more" in text
    assert layout.as_markdown("prod", report(*objects), None).count("/create-") == 100


def test_what_a_repository_wrote_stays_text():
    value = "a\n```\n# Heading <b>@team</b> \x1b[2J <{%reset%}>"
    changed = report(ObjectReport(action=Action.CHANGE, name="ConfigMap/a/b", fields=(FieldChange(("a",), "", value),)))
    tokens = MarkdownIt().parse(layout.as_markdown("prod", changed, f"no:\n{value}"))
    assert [token.type for token in tokens] == ["heading_open", "inline", "heading_close", "fence"] * 2
    text = layout.on_screen(changed, "FOLDER")
    assert (len(text.splitlines()), "\x1b" in text, "<{%" in text) == (3, False, False)


@pytest.mark.parametrize("value", ["Namespace/legacy", ["legacy"], ["Namespace/*"], ["a/b/c/d"], [3], 1])
def test_allow_prune_is_a_flag_or_a_list_of_names(value):
    assert delivery_settings({"allow_prune": [" Namespace/legacy"]}).allow_prune == ("Namespace/legacy",)
    with pytest.raises(OptionError, match="allow_prune"):
        delivery_settings({"allow_prune": value})
