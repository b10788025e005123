"""Flux's folder in a real repository."""

import hashlib
import json
import operator
import subprocess

import pytest
import yaml

from flux_components import Controllers, GitError, render
from flux_components.bootstrap import file_changes
from flux_components.bootstrap.git_root import Wanted, as_committed
from flux_components.bootstrap.published_folder import PublishedFolder, fingerprint
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients.git import Remote, snapshot
from flux_components.render.text import to_yaml
from tests.e2e.story import config_map
from tests.root_places import Folder, owner, root
from tests.sandbox import data, tools

OURS = {
    "gotk-components.yaml": to_yaml([config_map("a")]).encode(),
    "gotk-sync.yaml": to_yaml([config_map("b")]).encode(),
}


def look(git, question):
    with snapshot(Remote(git.url, git.ssh_credentials), "main") as current:
        return question(PublishedFolder(current, "flux"))


def test_a_folder_that_is_as_we_committed_it_is_read_with_no_second_connection(git):
    Folder(git).up("prod", root())
    before = git.ssh_connections
    with snapshot(Remote(git.url, git.ssh_credentials), "main") as current:
        current.expect(as_committed(Wanted(root(), Writer.of(owner("prod")))))
        present = PublishedFolder(current, "fleet").present
    assert present == {path: text.encode() for path, text in git.files().items()}
    assert git.ssh_connections == before + 1


def test_text_stays_text_for_kubernetes(api_server):
    texts = [
        "y",
        "N",
        "on",
        "1e3",
        "0o17",
        "0x1F",
        "1_000",
        "1.10",
        "1.",
        ".5",
        "010",
        "12:30",
        "2026-01-01",
        "~",
        "null",
    ]
    texts += [
        "",
        " a ",
        "a: b",
        "# c",
        "- d",
        "*e",
        "two\nlines",
        " indented\n\n",
        "é😀",
        "\t",
        "'\"",
        "${x}",
        "=",
        "<<",
    ]
    data = {f"key{index}": text for index, text in enumerate(texts)}
    created = api_server.kubectl("create", "-o=json", "-f=-", input=to_yaml([config_map("texts", **data)]))
    assert json.loads(created)["data"] == data


def test_a_new_kustomization_keeps_the_manifests_that_lay_in_the_folder(tmp_path, git):
    theirs = {
        "flux/alerts.yml": json.dumps(config_map("alerts")),
        "flux/values.yaml": "replicas: 2",
        "flux/nested/kustomization.yaml": "resources: [inner.yaml]",
        "flux/nested/inner.yaml": json.dumps(config_map("inner")),
    }
    git.commit(theirs)
    edits = look(git, lambda folder: folder.edits(OURS))
    for path, content in ({path: text.encode() for path, text in theirs.items()} | edits).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    built = subprocess.run([tools.program("kustomize"), "build", tmp_path / "flux"], capture_output=True, check=True)
    assert {item["metadata"]["name"] for item in yaml.safe_load_all(built.stdout)} == {"a", "b", "alerts", "inner"}
    assert not edits.keys() & theirs.keys()


@pytest.mark.parametrize(
    "text",
    [
        "kind: Rule\nmetadata: {name: a}\nmatch: [=, 2024-13-45]",
        "kind: Rule\nmetadata: {name: a}\nmatch: !custom b\n---\n",
        "kind: List\nitems: []",
    ],
)
def test_a_new_kustomization_keeps_a_manifest_that_only_pythons_yaml_would_refuse(git, text):
    git.commit({"flux/rule.yaml": text})
    edits = look(git, lambda folder: folder.edits(OURS))
    assert "rule.yaml" in yaml.safe_load(edits["flux/kustomization.yaml"])["resources"]


def test_a_file_beyond_the_limits_is_rewritten_if_ours_and_refused_if_not(git):
    git.commit({"flux/gotk-sync.yaml": "[" * 200})
    assert "flux/gotk-sync.yaml" in look(git, lambda folder: folder.edits(OURS))
    git.commit({"flux/deep.yaml": "[" * 200})
    with pytest.raises(GitError, match=r"deep\.yaml in the repository is nested more than"):
        look(git, lambda folder: folder.edits(OURS))
    assert look(git, lambda folder: folder.removals({"gotk-sync.yaml": ""})) == {}


def test_files_saved_with_other_line_ends_are_no_change_and_changed_ones_are_not_deleted(git):
    written = look(git, lambda folder: folder.edits(OURS))
    git.commit({path: "\ufeff" + content.decode().replace("\n", "\r\n") for path, content in written.items()})
    fingerprints = {name: fingerprint(content) for name, content in OURS.items()}
    assert look(git, lambda folder: folder.edits(OURS)) == {}
    assert look(git, lambda folder: folder.removals(fingerprints)) == dict.fromkeys(written)

    git.commit({"flux/gotk-sync.yaml": json.dumps(config_map("of-another-cluster"))})
    assert look(git, lambda folder: folder.removals(fingerprints)) == {}


@pytest.mark.parametrize("name", ["kustomization.yaml", "gotk-sync.yaml"])
def test_a_symbolic_link_in_the_place_of_one_of_the_files_is_refused(git, name):
    link = git.run("hash-object", "-w", "--stdin", input="/etc/hostname").strip()
    inner = git.run("mktree", input=f"120000 blob {link}\t{name}\n").strip()
    tree = git.run("mktree", input=f"040000 tree {inner}\tflux\n").strip()
    git.run("update-ref", "refs/heads/main", git.run("commit-tree", tree, "-m", "Link").strip())
    with pytest.raises(GitError, match="symbolic link"):
        look(git, lambda folder: folder.edits(OURS))


def test_an_upgrade_is_told_in_a_few_lines():
    data.release_folder("2.9.4")
    before = to_yaml(render(version="2.8.8")).encode()
    after = to_yaml(render(version="2.9.4", controllers=Controllers(network_policy=False))).encode()
    lines = file_changes.describe({"a.yaml": before}, {"a.yaml": after}).splitlines()
    assert len(lines) <= 10
    assert lines[1].endswith("objects: app.kubernetes.io/version v2.8.8 -> v2.9.4")
    assert "  3 NetworkPolicy objects: removed" in lines


def test_files_in_another_order_are_still_ours_to_delete_by_either_stored_fingerprint(git):
    objects = [config_map("b"), config_map("a")]
    git.commit({"flux/gotk-sync.yaml": to_yaml(objects)})
    in_order = hashlib.sha256(json.dumps(objects, sort_keys=True).encode()).hexdigest()
    for stored in (fingerprint(to_yaml(objects[::-1]).encode()), in_order):
        assert look(git, operator.methodcaller("removals", {"gotk-sync.yaml": stored})) == {"flux/gotk-sync.yaml": None}
