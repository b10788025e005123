"""How a fleet's preview is put into words and groups. The events are made here, in the engine's form."""

import pytest
from markdown_it import MarkdownIt
from pulumi.automation import StepEventMetadata
from pulumi.runtime.rpc import UNKNOWN

from flux_components.cli import review
from flux_components.fleet.changes import Change, of_forecast, of_step
from flux_components.fleet.groups import grouped
from flux_components.fleet.results import Result, State
from flux_components.pulumi_internals import SECRET, SIGNATURE

HIDDEN = {SIGNATURE: SECRET, "ciphertext": "[secret]"}
STEP = "pulumi-python:dynamic/flux-components:"
UPGRADE = Change("", "~", "Deployment/flux-system/source-controller", "image: v1 -> v2")


def step(op, old, new, *paths, type_="kubernetes:core/v1:ConfigMap", **state):
    named = {"metadata": {"name": "one", "namespace": "here"}}
    sides = {key: {"inputs": named | side, **state} for key, side in (("old", old), ("new", new)) if side is not None}
    diff = {path: {"diffKind": "update"} for path in paths}
    event = {"op": op, "type": type_, "urn": "urn::name", "detailedDiff": diff, **sides}
    return [f"{one.sign} {one.detail or one.subject}" for one in of_step(StepEventMetadata.from_json(event))]


def pod(**container):
    return {"spec": {"template": {"spec": {"containers": [{"name": "manager", **container}]}}}}


def marked(**annotations):
    return {"metadata": {"name": "one", "annotations": {f"flux-components/{k}": v for k, v in annotations.items()}}}


@pytest.mark.parametrize(
    ("old", "new", "paths", "said"),
    [
        ({"data": {"a": "1", "b": "2"}}, {"data": {"a": "3"}}, [], ["data.a: 1 -> 3", "data.b: 2 -> (none)"]),
        (pod(args=["-a", "-b"]), pod(args=["-c", "-b"]), [], ["containers.manager.args: -a -> -c"]),
        (pod(args=["-a", "-b"]), pod(args=["-b", "-a"]), [], ['containers.manager.args: ["-a", "-b"] -> ["-b", "-a"]']),
        (pod(args=["-a"]), pod(args=["-a", "-a"]), [], ['containers.manager.args: ["-a"] -> ["-a", "-a"]']),
        ({"patch": '{"path": "a"}'}, {"patch": '{"path": "b"}'}, [], ["patch.path: a -> b"]),
        ({"a": f"{'x' * 200}1"}, {"a": f"{'x' * 200}2"}, [], [f"a: ...{'x' * 30}1 -> ...{'x' * 30}2"]),
        ({"data": HIDDEN}, {"data": HIDDEN}, ['data["tls.key"]'], ["data.tls.key: [secret] changes"]),
        ({"url": "now-secret"}, {"url": HIDDEN}, ["url"], ["url: [secret] changes"]),
        ({"kind": "Secret", "data": {"a": "old"}}, {"kind": "Secret"}, [], ["data: [secret] -> (none)"]),
        ({"url": "a"}, {"url": UNKNOWN}, [], ["url: a -> [unknown]"]),
        ({"replicas": 1}, {"replicas": 1}, ["replicas"], ["replicas: back to 1"]),
        (marked(claim="a"), marked(claim="b", retained="true"), [], [
            "metadata.annotations.flux-components/retained: (none) -> true"
        ]),
    ],
)  # fmt: skip
def test_an_update_is_told_by_field_and_without_secrets(old, new, paths, said):
    assert step("update", old, new, *paths) == [f"~ {line}" for line in said]


def test_deletions_and_replacements_are_told_and_bookkeeping_is_not():
    assert step("delete", {}, None) == ["- ConfigMap/here/one"]
    assert step("delete", {}, None, retainOnDelete=True) == ["~ leaves the stack, and is retained"]
    assert step("replace", {"type": "a"}, {"type": "b"}) == ["! deleted and made anew", "! type: a -> b"]
    assert step("same", {}, {}) == step("update", {"digest": "1"}, {}, "digest", type_=f"{STEP}SyncReady") == []
    assert step("update", {"rotation": "a"}, {"rotation": "b"}, "rotation", type_=f"{STEP}AgeKeys") == [
        "~ rotation: a -> b"
    ]
    crds = ({"crds": {"a": {}, "b": {}}}, {"crds": {"b": {}, "c": {}}}, 'crds["b"].spec')
    assert step("update", *crds, type_=f"{STEP}Crds") == [
        "+ CustomResourceDefinition/c",
        "! leaves the install",
        "~ new schema",
    ]


def test_a_forecasts_prunes_and_blind_spots_are_kept():
    pruned = {"action": "prune", "name": "Namespace/shop", "fields": [], "takes_along": ["Pod/shop/a"]}
    one = {"namespace": "flux", "name": "apps", "state": "applies", "reason": None, "objects": [pruned]}
    blind = one | {"name": "far", "state": "not foreseen", "reason": "no key", "objects": []}
    assert [*of_forecast({"kustomizations": [one, blind]})] == [
        Change("flux/apps", "-", "Namespace/shop", "with 1 object"),
        Change("flux/apps", "-", "Namespace/shop", "- Pod/shop/a"),
        Change("flux/far", "?", "Kustomization/flux/far", "not foreseen: no key"),
    ]


def fleet_of(count, plan, **odd):
    """`plan` gives a cluster's changes from its number. `odd` are further fields of single results, by name."""
    results, words = [], {}
    for number in range(count):
        name = f"c{number}"
        fields = {"state": State.PENDING, "plan": plan(number), "revisions": {"flux/root": f"main@sha1:{number}"}}
        results.append(Result(name, name, None, **fields | odd.get(name, {})))
        words[name] = {"<path>": f"sites/s{number}", "<cluster>": name, "${domain}": f"d{number}.test"}
        words[name]["${replicas}"] = str(number)
    return grouped(results, words)


def own(subject, detail="", sign="~", by="flux/root"):
    return lambda n: [Change(by, sign, subject.format(n), detail.format(n))]


@pytest.mark.parametrize(
    ("plan", "groups"),
    [
        (own("Ingress/c{}-web", "host: a -> www.d{}.test"), 1),
        (own("File/sites/s{}/a", sign="+"), 1),
        # A value of one cluster that stands in the change of all by chance.
        (own("Deployment/web", "replicas: 1 -> 2"), 1),
        (own("Deployment/web", "image: v1.{}.0 -> v2"), 3),
        (own("ConfigMap/variables", "data.replicas: 9 -> {}", by=""), 3),
        (own("Kustomization/root", "spec.path: ./a -> ./sites/s{}", by=""), 3),
        (lambda n: [Change("flux/root", "~", "Ingress/a", f"host: a -> {f'd{n}.test' if n else '${domain}'}")], 2),
        (own("ConfigMap/c{}", sign="-"), 3),
        (own("ConfigMap/c{}", "may be pruned", sign="!"), 3),
        (own("Kustomization/root", "fails: c{} is missing", sign="?"), 3),
        (lambda n: [Change("", "+", "Deployment/a", detail) for detail in ("", f"host: d{n}.test")], 1),
        (lambda n: [Change("", "+", "Deployment/a", detail) for detail in ("", f"image: v{n}")], 3),
    ],
)
def test_what_counts_as_the_same_change(plan, groups):
    assert len(fleet_of(3, plan)) == groups


def test_200_clusters_with_one_change_fit_on_a_screen_and_each_that_differs_is_named():
    def plan(number):
        labels = [Change("", "~", f"Service/flux-system/s{index}", "version: 1 -> 2") for index in range(20)]
        return [UPGRADE, *labels, *own("Ingress/c{}", "host: old -> d{}.test")(number)]

    assert review.on_screen("prod", fleet_of(200, plan)).splitlines() == [
        "Fleet preview: prod, 200 pending",
        "",
        "200 clusters to change: c0, c1, c2, c3, c4 and 195 more",
        "  ~ Deployment/flux-system/source-controller   image: v1 -> v2",
        "  ~ 20 Service objects   version: 1 -> 2",
        "  Flux will then, in flux/root at main@sha1:0, main@sha1:1, main@sha1:10 and 197 more:",
        "  ~ Ingress/<cluster>   host: old -> ${domain}",
    ]
    odd = {f"c{number}": {"state": State.FAILED, "message": "Refused.", "plan": []} for number in range(10, 17)}
    odd["c7"] = {"plan": [*plan(7), Change("flux/root", "-", "Namespace/shop")]}
    odd["c8"] = {"state": State.CURRENT, "plan": []}
    shown = review.on_screen("prod", fleet_of(200, plan, **odd))
    assert "7 clusters failed: c10, c11, c12, c13, c14, c15, c16\n  Refused.\n" in shown
    assert "1 cluster to change in another way: c7\n  As for c0 and 190 more.\n  Also:\n" in shown
    assert "  - Namespace/shop\n" in shown and shown.endswith("1 cluster with no change: c8")
    assert len(shown.splitlines()) <= 24


def test_a_group_that_differs_says_what_it_lacks_and_repeats_every_deletion():
    usual = [Change("", "~", "Service/a", f"field{index}: 1 -> 2") for index in range(9)]
    gone = [Change("", "-", f"Secret/s{index}") for index in range(7)]
    groups = fleet_of(3, lambda _: [UPGRADE, *usual, *gone], c2={"plan": [*usual, *gone]})
    _, first, second = review.on_screen("prod", groups).split("\n\n")
    assert all(f"  - {one.subject}\n" in first and f"  - {one.subject}\n" in second for one in gone)
    assert second.endswith(f"But not:\n    ~ {UPGRADE.subject}   {UPGRADE.detail}") and "field" not in second


def test_the_fields_in_which_new_objects_differ_follow_the_list_of_those_objects():
    new = [Change("", "+", "Namespace/a"), Change("", "+", "Service/a/b")]
    groups = fleet_of(2, lambda _: new, c0={"plan": [*new, Change("", "+", "Namespace/a", "label: x")]})
    assert "  + Namespace/a\n  + Service/a/b\n  + Namespace/a   label: x\n" in review.on_screen("prod", groups)


def test_users_text_stays_text():
    text = "\x1b[2J\r````\n```\n# @team <img src=x> [a](b)"
    odd = {"message": text, "notes": [text], "warnings": [text], "revisions": {text: text}}
    groups = fleet_of(1, lambda _: [Change(text, "~", text, text)], c0=odd)
    tokens = MarkdownIt().parse(review.as_markdown("prod", groups))
    assert [token.type for token in tokens if "@team" in token.content] == ["fence"]
    assert [token.content for token in tokens if token.type == "inline"][1:] == ["1 cluster to change", "`c0`"]
    assert not {"\x1b", "\r"} & {*review.on_screen("prod", groups)}
