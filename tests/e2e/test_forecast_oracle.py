"""For generated repositories and edits, the forecast says what the real kustomize-controller then does."""

import copy
import json
import random
from collections import Counter

import pytest

from tests.e2e import sops, story
from tests.e2e.forecasts import Flux, annotated, claim

LAYOUTS = ("generated", "listed", "overlay", "component", "generator")
POLICIES = ("MirrorPrune", "Delete", "WaitForTermination", "Orphan")
VALUES = ("one", "two", "${plain}", "a-${hidden}", "${unset:=default}")


class Repository:
    """A tree of Kustomizations, each a dict of choices, and the files that they come to."""

    def __init__(self, seed, age_key):
        self.random, self.name, self._age_key = random.Random(seed), f"s{seed}x", age_key
        self._numbers = iter(range(1000))
        self._encrypted = {}
        self.tree = {}
        self.variables, self.secrets = {"plain": "first"}, {"hidden": "opensesame"}
        self.add_kustomization(None)
        for _ in range(3):
            self.add_kustomization(self.random.choice([*self.tree]))

    def add_kustomization(self, parent):
        name, choose = f"{parent}{next(self._numbers)}" if parent else self.name, self.random.choice
        spec = {"prune": choose([True, True, True, False]), "deletionPolicy": choose(POLICIES)}
        self.tree[name] = {"parent": parent, "layout": choose(LAYOUTS), "spec": spec, "objects": {}}
        for _ in range(4):
            self.add_object(name)

    def add_object(self, owner):
        choose = self.random.choice
        kind = choose(["ConfigMap", "ConfigMap", "Deployment", "Service", "Claim", "Namespace", "Encrypted"])
        marks = choose([{}, {}, {}, {}, {"prune": "disabled"}, {"ssa": "IfNotPresent"}])
        entry = {"kind": kind, "value": choose(VALUES), "extra": choose([True, False]), "marks": marks}
        self.tree[owner]["objects"][f"{self.name}o{next(self._numbers)}"] = entry

    def edit(self):
        choose = self.random.choice
        name = choose([*self.tree])
        node, objects = self.tree[name], self.tree[name]["objects"]
        key = choose([*objects])
        edits = ["add", "remove", "remove", "value", "value", "extra", "ignore", "layout", "child", "unset"]
        match edit := choose(edits + ["drop", "drop", "suspend", "prefix", "labels"] * bool(node["parent"])):
            case "add":
                self.add_object(name)
            case "remove" if len(objects) > 2:
                del objects[key]
            case "value":
                objects[key]["value"] = choose(VALUES)
            case "unset":
                objects[key]["value"] = "a${unset}"
            case "extra":
                objects[key]["extra"] ^= True
            case "ignore" if node["layout"] == "generated" and not any("ignored" in one for one in objects.values()):
                objects[key]["ignored"] = True
            case "layout" if not any("ignored" in one for one in objects.values()):
                node["layout"] = choose(LAYOUTS)
            case "child":
                self.add_kustomization(name)
            case "drop":
                self.tree = {other: one for other, one in self.tree.items() if not self._is_within(other, name)}
            case "suspend" if not any(one["parent"] == name for one in self.tree.values()):
                node["spec"]["suspend"] = not node["spec"].get("suspend")
            case "prefix" if not any(one["parent"] == name for one in self.tree.values()):
                node["spec"]["nameSuffix"] = "-b"
            case "labels":
                node["spec"]["commonMetadata"] = {"labels": {"team": choose(["a", "b"])}}
        return edit

    def files(self):
        found, ignored = {}, []
        for name, node in self.tree.items():
            own = {f"{key}.yaml": self._object(key, entry) for key, entry in node["objects"].items()}
            own |= {f"{other}.yaml": self._child(other) for other, one in self.tree.items() if one["parent"] == name}
            ignored += [f"{key}.yaml" for key, entry in node["objects"].items() if "ignored" in entry]
            found |= {path: json.dumps(item) for path, item in self._laid_out(name, node["layout"], own).items()}
        return found | {".sourceignore": "\n".join(ignored)}

    @property
    def settings(self):
        named = [{"kind": kind, "name": f"{self.name}-variables"} for kind in ("ConfigMap", "Secret")]
        return {
            "postBuild": {"substituteFrom": named},
            "decryption": {"provider": "sops", "secretRef": {"name": "age"}},
        }

    def _is_within(self, name, ancestor):
        return name is not None and (name == ancestor or self._is_within(self.tree[name]["parent"], ancestor))

    def _child(self, name):
        node, source = self.tree[name], {"kind": "GitRepository", "name": self.name}
        spec = node["spec"] | self.settings | {"sourceRef": source, "dependsOn": [{"name": node["parent"]}]}
        return story.kustomization(name, f"./{name}", **spec)

    def _laid_out(self, name, layout, own):
        listed = {"resources": [*own]}
        if layout == "overlay":
            patch = {
                "target": {"kind": "Deployment"},
                "patch": '[{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]',
            }
            base = {f"bases/{name}/{file}": item for file, item in (own | {"kustomization.yaml": listed}).items()}
            return base | {f"{name}/kustomization.yaml": {"resources": [f"../bases/{name}"], "patches": [patch]}}
        if layout == "component":
            part = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["part.yaml"]}
            own = own | {"part/kustomization.yaml": part, "part/part.yaml": story.config_map(f"{name}-part")}
            listed["components"] = ["part"]
        if layout == "generator":
            listed["configMapGenerator"] = [{"name": name, "namespace": "default", "literals": [f"count={len(own)}x"]}]
        return {
            f"{name}/{file}": item
            for file, item in (own | {"kustomization.yaml": listed} if layout != "generated" else own).items()
        }

    def _object(self, name, entry):
        value, has_extra = entry["value"], entry["extra"]
        match entry["kind"]:
            case "ConfigMap":
                item = story.config_map(name, value=value, **({"extra": "x"} if has_extra else {}))
            case "Deployment":
                item = story.deployment(name)
                item["spec"]["replicas"] = 0
                container = item["spec"]["template"]["spec"]["containers"][0]
                container["env"] = [{"name": "VALUE", "value": value}, *[{"name": "EXTRA", "value": "x"}] * has_extra]
                container["resources"] = {"limits": {"cpu": 0.5, "memory": "1024Mi"}}
            case "Service":
                ports = [{"name": "a", "port": 80}, *[{"name": "b", "port": 81}] * has_extra]
                item = story.manifest("v1", "Service", name, "default", spec={"ports": ports, "selector": {"a": value}})
            case "Claim":
                item = claim(f"{name}-{value}")
            case "Namespace":
                item = story.namespace(name)
                item["metadata"]["labels"] = {"extra": "x"} if has_extra else {}
            case "Encrypted":
                if (name, has_extra) not in self._encrypted:
                    self._encrypted[name, has_extra] = sops.encrypted_secret(name, f"v{has_extra}", self._age_key)
                return self._encrypted[name, has_extra]
        return annotated(item, **entry["marks"]) if entry["marks"] else item


def compare(flux, name, objects, seen):
    before, found = flux.delivered(name), flux.forecast(objects, ["*"])
    assert not found.refusal, found.text
    assert "not foreseen" not in found.text
    assert not [word for word in ("opensesame", "swordfish", "vTrue", "vFalse") if word in found.text + flux.files]
    flux.apply(objects)
    after = flux.delivered(name)

    changed = {key for key in before.keys() & after.keys() if before[key] != after[key]}
    really = {"create": after.keys() - before.keys(), "change": changed, "prune": before.keys() - after.keys()}
    foreseen = {"create": found.names("create"), "change": found.names("change"), "prune": found.deleted("prune")}
    for action, names in really.items():
        hidden = {key for key in names if "opensesame" in key or "swordfish" in key}
        assert names - hidden == {key for key in foreseen[action] if "[secret]" not in key}, (action, found.text)
        assert bool(hidden) == any("[secret]" in key for key in foreseen[action]), (action, found.text)
        seen[action] += len(names)


@pytest.mark.parametrize(
    ("seeds", "is_strict"),
    [
        (range(3), True),
        pytest.param(range(3, 12), True, marks=pytest.mark.matrix),
        pytest.param(range(12, 21), False, marks=pytest.mark.matrix),
    ],
)
def test_the_forecast_is_what_the_controller_then_does(tmp_path, cluster, git, seeds, is_strict):
    flux, age_key, seen = Flux(cluster, git, tmp_path, is_strict=is_strict), sops.new_age_key(), Counter()
    cluster.apply(story.secret("age", **{"key.agekey": age_key}))
    git.commit({"README.md": ""})
    for seed in seeds:
        repository = Repository(seed, age_key)
        name, decryption = repository.name, repository.settings["decryption"]

        def sync(branch, repository=repository, name=name, decryption=decryption):
            given = {"variables": copy.copy(repository.variables), "secrets": copy.copy(repository.secrets)}
            return flux.sync(name, branch=branch, decryption=decryption, **given)

        git.commit(repository.files(), branch=f"{name}-0")
        compare(flux, name, sync(f"{name}-0"), seen)
        repository.variables, repository.secrets = {"plain": "second"}, {"hidden": "swordfish"}
        compare(flux, name, sync(f"{name}-0"), seen)
        print(seed, [repository.edit() for _ in range(8)])
        git.commit(repository.files(), branch=f"{name}-1")
        compare(flux, name, sync(f"{name}-1"), seen)
    assert min(seen.values()) >= len(seeds), seen
