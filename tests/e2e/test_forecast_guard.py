"""What a forecast refuses and lets through, on a cluster with the real controllers. Each scene has its own sync."""

import json
import os

import pytest

from flux_components.model.stored import UNKNOWN
from tests.e2e import leaks, sops
from tests.e2e.forecasts import Flux, annotated, claim
from tests.e2e.story import config_map, deployment, files, kustomization, manifest, namespace, secret
from tests.sandbox import Cluster, GitServer, wait_until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecasts")
    with Cluster(folder / "cluster") as cluster, GitServer(folder / "git") as git:
        yield {"cluster": cluster, "git": git, "folder": folder}


@pytest.fixture
def flux(site):
    if "flux" not in site:
        site["flux"] = Flux(site["cluster"], site["git"], site["folder"])
    return site["flux"]


def start(flux, name, now, then, **options):
    """The folders `now` on main, and `then` on a branch. Returns the sync that moves to that branch."""
    flux.git.commit(files(**now))
    flux.git.commit(dict.fromkeys(files(**now)) | files(**then), branch=name)
    flux.apply(flux.sync(name, **options))
    return flux.sync(name, branch=name, **options)


def child(name, parent, **spec):
    return kustomization(name, f"./{name}", sourceRef={"kind": "GitRepository", "name": parent}, **spec)


def test_an_ordinary_release_is_shown_and_let_through(flux):
    web = deployment("web")
    web["spec"]["replicas"] = 0
    newer = json.loads(json.dumps(web).replace("example.test/app", "example.test/app:2"))
    moved = start(flux, "plain", {"plain": [web, config_map("old")]}, {"plain": [newer, config_map("new")]})

    found = flux.forecast(moved)

    assert found.text.splitlines()[1:] == [
        "  plain   + 1   ~ 1   - 1",
        "    - ConfigMap/default/old",
        "    ~ Deployment/default/web   image: example.test/app -> example.test/app:2",
        "    + ConfigMap/default/new",
    ]
    assert flux.forecast(flux.sync("plain", interval="3m", timeout="1m", source={"interval": "2m"})).data == {}


def test_a_variable_that_renames_a_volume_claim_is_refused_until_it_is_named(flux):
    flux.git.commit(files(tier=[claim("data-${tier}"), claim("logs-${tier}")]))
    flux.apply(flux.sync("tier", variables={"tier": "gold"}))
    silver = flux.sync("tier", variables={"tier": "silver"})
    names = ["PersistentVolumeClaim/default/data-gold", "PersistentVolumeClaim/default/logs-gold"]

    assert f"allow_prune={json.dumps(names)}" in flux.forecast(silver).refusal
    assert "logs-gold is pruned" in (refusal := flux.forecast(silver, names[:1]).refusal)
    assert "data-gold is pruned" not in refusal
    assert not flux.forecast(silver, names).refusal
    assert not flux.forecast(silver, ["*"]).refusal
    assert not flux.forecast(flux.sync("tier", variables={"tier": "silver"}, prune=False)).refusal

    unknown = flux.forecast(flux.sync("tier", variables={"tier": UNKNOWN}))
    assert "not foreseen" in unknown.text
    assert not unknown.refusal


def test_a_namespace_is_listed_with_what_it_holds_and_a_kustomization_with_its_inventory(flux):
    now = {"shop": [child("shop-a", "shop"), child("shop-b", "shop")], "shop-a": [namespace("shop")]}
    then = {"shop": [child("shop-a", "shop")], "shop-a": [config_map("a")]}
    moved = start(flux, "shop", now | {"shop-b": [claim("b")]}, then)
    flux.cluster.apply(claim("theirs", "shop"), config_map("theirs", "shop"))

    found = flux.forecast(moved)

    assert "Namespace/shop        with 1 volume claim and 1 other object" in found.text
    assert "PersistentVolumeClaim/default/b goes with Kustomization/flux-system/shop-b" in found.refusal
    assert not flux.forecast(moved, ["Namespace/shop", "Kustomization/flux-system/shop-b"]).refusal


def test_what_flux_would_prune_anyway_is_shown_and_not_refused(flux):
    flux.git.commit(files(anyway=[claim("anyway"), config_map("anyway", value="${value}")]))
    flux.apply(flux.sync("anyway", variables={"value": "a"}))
    flux.git.commit(dict.fromkeys(files(anyway=[claim("anyway")])))

    found = flux.forecast(flux.sync("anyway", variables={"value": "b"}))

    assert "also without this run" in found.text
    assert not found.refusal


def test_custom_resources_count_by_their_finalizers_and_by_what_they_own(flux):
    def crd(kind):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": "example.test", "scope": "Namespaced", "names": names, "versions": versions}
        return manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.example.test", spec=spec
        )

    bases = [manifest("example.test/v1", "Base", name, "default") for name in ("held", "owner", "plain")]
    now = {"custom": [crd("Base"), crd("Used"), crd("Unused"), *bases]}
    moved = start(flux, "custom", now, {"custom": [crd("Base")]})
    flux.cluster.patch("Base", "held", "default", {"metadata": {"finalizers": ["example.test/backup"]}})
    uid = flux.cluster.get("Base", "owner", "default")["metadata"]["uid"]
    owned = claim("owned")
    owned["metadata"]["ownerReferences"] = [
        {"apiVersion": "example.test/v1", "kind": "Base", "name": "owner", "uid": uid}
    ]
    flux.cluster.apply(owned, manifest("example.test/v1", "Used", "theirs", "default"))

    names = ["Base/default/held", "Base/default/owner", "CustomResourceDefinition/useds.example.test"]
    assert flux.forecast(moved).refusal.endswith(json.dumps(names))


@pytest.mark.parametrize("force", [True, False])
def test_a_volume_claim_is_made_anew_only_under_force(flux, force):
    name = f"force-{force}".lower()
    now, then = ({name: [claim(name, storageClassName=kind)]} for kind in ("slow", "fast"))
    moved = start(flux, name, now, then, force=force)
    before = flux.delivered(name)

    found = flux.forecast(moved)
    flux.apply(moved)

    [(uid, *_)] = before.values()
    assert bool(found.refusal) == force == (wait_until(lambda: [*flux.delivered(name).values()])[0][0] != uid)


def test_a_move_between_kustomizations_is_a_race_unless_the_object_is_marked(flux):
    parents = {"move": [child("move-a", "move"), child("move-b", "move")]}
    moving = [claim("moving"), annotated(claim("marked"), prune="disabled"), config_map("moving")]
    now = parents | {"move-a": [config_map("move-a"), *moving], "move-b": [config_map("move-b")]}
    then = parents | {"move-a": [config_map("move-a")], "move-b": [config_map("move-b"), *moving]}

    found = flux.forecast(start(flux, "move", now, then))

    assert found.names("move") == {"PersistentVolumeClaim/default/moving", "ConfigMap/default/moving"}
    assert found.refusal.endswith('["PersistentVolumeClaim/default/moving"]')


def test_a_path_and_a_branch_that_change_together_are_a_race(flux):
    now = {"race": [claim("raced"), config_map("raced")]}
    start(flux, "race", now, {"race": [config_map("raced")], "race2": now["race"]})

    found = flux.forecast(flux.sync("race", branch="race", path="./race2"))

    assert found.names("race") == {"PersistentVolumeClaim/default/raced"}
    assert "before both the source and the Kustomization have changed" in found.refusal


@pytest.mark.parametrize(("name", "held", "is_refused"), [("blind-a", claim, True), ("blind-b", config_map, False)])
def test_a_blind_spot_is_named_and_refuses_only_with_data_at_stake(flux, name, held, is_refused):
    moved = start(flux, name, {name: [held(name)]}, {name: [held(name)]})
    remote = json.dumps({"resources": [flux.git.https_url]})
    flux.git.commit({f"{name}/kustomization.yaml": remote}, branch=name)

    found = flux.forecast(moved)

    assert f"{name}   not foreseen: " in found.text
    assert bool(found.refusal) == is_refused
    assert not flux.forecast(moved, [f"Kustomization/flux-system/{name}"]).refusal


@pytest.mark.parametrize("value", ["pa55 #word", "two\nlines"])
def test_a_variable_that_would_not_arrive_whole_is_refused_whatever_is_allowed(flux, value):
    flux.git.commit(files(whole=[config_map("whole", value="${value}", other="${other:=none}")]))
    flux.apply(running := flux.sync("whole", secrets={"value": "before", "other": "set"}))

    found = flux.forecast(flux.sync("whole", secrets={"value": value, "other": "set"}), ["*"])

    assert "${value} in ConfigMap/default/whole at data.value" in found.refusal
    assert not [word for word in ("pa55", "lines", "before") if word in found.text + flux.files]
    assert "it is removed" in flux.forecast(flux.sync("whole"), leaving=running[:1]).refusal
    assert "it is removed" in flux.forecast(flux.sync("whole", secrets={"other": "set"})).refusal
    assert not flux.forecast(flux.sync("whole", secrets={"value": "before"})).refusal


def test_a_name_that_a_secret_feeds_is_hidden_and_can_be_allowed(flux):
    flux.git.commit(files(hidden=[claim("data-${tenant}")]))
    flux.apply(flux.sync("hidden", secrets={"tenant": "wonka"}))
    renamed = flux.sync("hidden", secrets={"tenant": "tyrell"})

    found = flux.forecast(renamed)

    assert not [word for word in ("wonka", "tyrell") if word in found.text + flux.files]
    assert not flux.forecast(renamed, json.loads(found.refusal.rpartition("=")[2])).refusal


def test_a_secret_that_reaches_an_object_through_a_childs_patch_is_hidden(flux):
    patch = {"target": {"kind": "ConfigMap"}, "patch": '[{"op": "add", "path": "/data/key", "value": "${key}"}]'}
    flux.git.commit(files(patched=[child("patched-a", "patched", patches=[patch])], **{"patched-a": [config_map("p")]}))
    flux.apply(flux.sync("patched", secrets={"key": "wonka"}))

    found = flux.forecast(flux.sync("patched", secrets={"key": "tyrell"}))

    assert "ConfigMap/default/p" in found.names("change")
    assert not [word for word in ("wonka", "tyrell") if word in found.text + flux.files]


def test_a_source_that_fails_goes_on_with_its_last_artifact(flux):
    flux.git.commit(files(stored=[claim("stored-${tier}")]))
    flux.apply(flux.sync("stored", variables={"tier": "gold"}))

    assert not (misspelt := flux.forecast(flux.sync("stored", branch="mian", variables={"tier": "gold"}))).refusal
    assert "stored   fails: " in misspelt.text
    assert "stored-gold is pruned" in flux.forecast(flux.sync("stored", branch="mian", variables={"tier": "b"})).refusal


def test_variables_that_cannot_be_decrypted_here_are_a_blind_spot_only_when_they_change(flux):
    """The forecast is kept from the key, as it is from one in a KMS."""
    key = sops.new_age_key()
    flux.cluster.apply(secret("sealed-key", **{"key.agekey": key}))
    reading = {"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "sealed"}]}}

    def folders(value):
        sealed = sops.encrypted_secret("sealed", value, key)
        sealed["metadata"]["namespace"] = "flux-system"
        return {"sealed": [sealed, child("sealed-a", "sealed", **reading)], "sealed-a": [claim("sealed-${value}")]}

    with_key = {"decryption": {"provider": "sops", "secretRef": {"name": "sealed-key"}}}
    moved = start(flux, "sealed", folders("one"), folders("two"), **with_key)
    flux.cluster.delete("Secret", "sealed-key", "flux-system")

    assert not flux.forecast(flux.sync("sealed", variables={"other": "value"}, **with_key)).refusal
    assert "Kustomization/flux-system/sealed-a holds" in flux.forecast(moved).refusal


def test_a_secret_that_is_passed_down_the_tree_stays_hidden(flux):
    passing = {"postBuild": {"substitute": {"key": "${key}"}}}
    middle, leaf = child("down-a", "down", **passing), child("down-ab", "down-source", **passing)
    flux.git.commit(files(down=[middle], **{"down-a": [leaf], "down-ab": [config_map("down", dsn="${key}@a")]}))
    flux.git.commit(files(**{"down-ab": [config_map("down", dsn="${key}@b")]}), branch="down")
    flux.apply(flux.sync("down-source", path="./none")[:1] + flux.sync("down", secrets={"key": "wonka"}))

    found = flux.forecast(flux.sync("down-source", branch="down", path="./none"))

    assert "ConfigMap/default/down" in found.names("change")
    assert "wonka" not in found.text + flux.files


@pytest.mark.parametrize(("name", "is_secret"), [("address-a", True), ("address-b", False)])
def test_a_source_with_a_secret_in_its_url_is_not_handed_to_git(flux, monkeypatch, tmp_path, name, is_secret):
    """The other one has a secret branch, and a parent with secret variables."""
    secrets = {"folder": "repository.git", "branch": f"{name}-wonka"}
    url = flux.git.url.replace("repository.git", "${folder}") if is_secret else flux.git.url
    [source, _] = flux.sync(f"{name}-source", branch="${branch}", source={"url": url})
    flux.git.commit(files(**{name: [source], f"{name}-user": [config_map(name, value="${value}")]}))
    flux.git.commit({"README.md": name}, branch=secrets["branch"])
    flux.apply(flux.sync(name, secrets=secrets))

    def user(value):
        named = {"kind": "GitRepository", "name": f"{name}-source"}
        return flux.sync(f"{name}-user", variables={"value": value}, sourceRef=named)

    flux.apply(user("one"))
    monkeypatch.setenv("PATH", os.environ["PATH"])
    noted = leaks.note_arguments(os.environ, tmp_path / "noting")
    # The source is first only in the cluster, and then also in its parent's new build.
    for parent in ([], flux.sync(name, secrets=secrets | {"more": "text"})):
        found = flux.forecast([*parent, *user("two")])

        assert ("not foreseen: its source's URL may hold a secret" in found.text) == is_secret
        assert (f"ConfigMap/default/{name}" in found.names("change")) != is_secret
    assert "fetch" in noted.read_text() and "wonka" not in noted.read_text()


def test_a_kustomization_behind_one_that_fails_waits_and_is_still_guarded(flux):
    behind = child("held-a", "held", dependsOn=[{"name": "held"}])
    now, then = {"held": [behind], "held-a": [claim("held")]}, {"held": [behind], "held-a": [config_map("held")]}
    then["held"].append(config_map("broken", value="${unset}"))

    found = flux.forecast(start(flux, "held", now, then, variables={"other": "set"}))

    assert "waits: it depends on Kustomization/flux-system/held, which fails" in found.text
    assert "PersistentVolumeClaim/default/held is pruned" in found.refusal


def test_an_adoption_drops_the_fields_that_the_program_lacks(flux):
    flux.git.commit(files(adopted=[claim("adopted")]))
    for item in flux.sync("adopted", namePrefix="old-"):
        flux.cluster.kubectl("apply", "--server-side", "--field-manager=helm", "-f", "-", input=json.dumps(item))
    wait_until(lambda: flux.cluster.get("Kustomization", "adopted", "flux-system")["status"].get("inventory"))

    assert "old-adopted is pruned" in flux.forecast(flux.sync("adopted")).refusal


@pytest.mark.parametrize("spoil", [{"spec": {}}, {"metadata": {"name": "odd-a"}}])
def test_a_kustomization_that_is_not_valid_is_a_blind_spot(flux, spoil):
    flux.git.commit(files(odd=[child("odd-a", "odd") | spoil]))
    assert "not foreseen: it holds a Kustomization" in flux.forecast(flux.sync("odd")).text


def test_a_cycle_of_kustomizations_ends(flux):
    cycle = {"cycle": [child("cycle-a", "cycle")], "cycle-a": [child("cycle-b", "cycle")]}
    flux.git.commit(files(**cycle, **{"cycle-b": [child("cycle-a", "cycle"), config_map("cycle")]}))

    assert "ConfigMap/default/cycle" in flux.forecast(flux.sync("cycle")).names("create")


def test_a_tenant_cannot_have_a_secret_sent_to_an_address_of_its_own(flux):
    spec = {"interval": "1h", "url": flux.git.url, "ref": {"branch": "main"}, "secretRef": {"name": "git-auth"}}
    source = manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "tenants", "flux-system", spec=spec)
    flux.git.commit(files(tenant=[source, child("tenant-a", "tenants")], **{"tenant-a": [config_map("tenant")]}))

    assert "too few rights" in flux.forecast(flux.sync("tenant", serviceAccountName="tenant")).text
    assert "ConfigMap/default/tenant" in flux.forecast(flux.sync("tenant")).names("create")


def test_the_right_to_read_is_enough_and_less_is_named(flux, monkeypatch):
    moved = start(flux, "read", {"read": [claim("read")]}, {"read": [config_map("read")]})
    token = flux.cluster.service_account_token("reader", "get,list *")
    monkeypatch.setattr(flux, "kubeconfig", json.dumps(flux.cluster.kubeconfig_document(token=token)))
    assert "PersistentVolumeClaim/default/read is pruned" in flux.forecast(moved).refusal

    flux.cluster.grant("reader", "get,list kustomizations,gitrepositories,secrets,namespaces")
    found = wait_until(lambda: (one := flux.forecast(moved)).names("unknown") and one)
    assert "may not read objects of the kind PersistentVolumeClaim" in found.refusal
