"""A commit changes only the lines of what differs."""

import difflib
import hashlib
import os
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from flux_components import Controllers, bounded_yaml, render
from flux_components.bootstrap import root_files
from flux_components.bootstrap.kept_text import digest_of, rewritten
from flux_components.bootstrap.published_folder import fingerprint
from flux_components.render.bootstrap import mark_published, published_files
from flux_components.render.text import to_yaml
from tests.generated import examples
from tests.sandbox import tools

IMAGES = ["image-reflector-controller", "image-automation-controller"]
HEAD = "kind: A\nmetadata:\n  name: a\n"


def exported(version, folder):
    command = [tools.flux(version), "install", "--export", f"--components-extra={','.join(IMAGES)}"]
    return subprocess.check_output(command, env={"HOME": str(folder), "KUBECONFIG": os.devnull}, timeout=120)


def ours(version):
    controllers = Controllers(components_extra=IMAGES[::-1])
    objects = render(version=version, controllers=controllers)
    mark_published(objects, has_variables=False)
    return published_files(version, controllers.selected, objects, [])[root_files.COMPONENTS_FILE].encode()


def changed_lines(before, after):
    lines = difflib.unified_diff(before.decode().splitlines(), after.decode().splitlines(), n=0)
    return [line for line in list(lines)[2:] if line[0] in "+-" and line[1:2] != "#"]


def test_the_clis_file_gains_only_our_marks_and_an_upgrade_changes_what_the_clis_would(tmp_path):
    theirs, wanted = exported("2.8.3", tmp_path), ours("2.8.3")
    adopted = rewritten(theirs, wanted)
    assert root_files.are_same_objects(adopted, wanted) and fingerprint(adopted) == fingerprint(wanted)
    assert {(line[0], line[1:].split(":")[0].strip()) for line in changed_lines(theirs, adopted)} == {
        ("+", "annotations"),
        ("+", "kustomize.toolkit.fluxcd.io/prune"),
    }

    upgraded = rewritten(adopted, ours("2.8.8"))
    assert root_files.are_same_objects(upgraded, ours("2.8.8"))
    assert root_files.version_of({root_files.COMPONENTS_FILE: upgraded}) == "2.8.8"
    assert len(changed_lines(adopted, upgraded)) <= len(changed_lines(theirs, exported("2.8.8", tmp_path)))
    assert digest_of(upgraded) == hashlib.sha256(ours("2.8.8")).hexdigest()


def test_our_own_file_becomes_just_what_is_rendered():
    signed = root_files.with_writer(ours("2.8.3"), "0" * 16, None)
    assert rewritten(signed, ours("2.8.8")) == ours("2.8.8")


@pytest.mark.parametrize(
    ("present", "body", "result"),
    [
        ("z: 'x'  # why\na: 1\n", {"a": 2, "z": "x"}, "z: 'x'  # why\na: 2\n"),
        ("s:\n    # why\n    a: 1\n    # old\n    b: 2\n", {"s": {"a": 3}}, "s:\n    # why\n    a: 3\n"),
        ("l:\n  - 'a'\n  - 'c'\n", {"l": ["a", "b", "c"]}, "l:\n  - 'a'\n  - b\n  - 'c'\n"),
        ("l:\n- name: 'n'\n  z: 1\n", {"l": [{"a": 1, "name": "n"}]}, "l:\n- a: 1\n  name: 'n'\n"),
        ("f: {a: 1}\nz: [1]\n", {"f": {"a": 2}, "z": [1]}, "f:\n  a: 2\nz: [1]\n"),
        ("t: one\n  two\nu: 1\n", {"t": "one two", "u": "a\n\nb\n"}, "t: one\n  two\nu: |\n  a\n\n  b\n"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_quotes_comments_order_and_indentation_stay(present, body, result, line_end):
    wanted = to_yaml([{"kind": "A", "metadata": {"name": "a"}, **body}]).encode()
    written = rewritten((HEAD + present).replace("\n", line_end).encode(), wanted)
    assert written.decode().partition("# Holds")[0] == (HEAD + result).replace("\n", line_end)


@pytest.mark.parametrize("present", [b"", b"\xff\xfe", b"[" * 200, b"<<<<<<< HEAD\na: [", b"--- a\n--- b\n", b"- a\n"])
def test_a_damaged_file_is_replaced(present):
    assert rewritten(present, HEAD.encode()) == HEAD.encode()


WORDS = st.sampled_from(["a", "name", "- b", "# c", "d:", "e\n\n", "f\n---\n g\n", " h " * 30, "", 2, None])
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "name"]), inner)
)
FILES = st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1).map(
    lambda specs: [{"kind": "A", "metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
)


@examples(300)
@given(FILES, FILES, st.sampled_from([2, 4]), st.sampled_from([False, None, True]))
def test_whatever_the_layout_the_result_holds_the_wanted_objects(before, after, indent, flow):
    present = yaml.safe_dump_all(before, indent=indent, default_flow_style=flow, width=40, sort_keys=False)
    written = bounded_yaml.load(rewritten(present.encode(), to_yaml(after).encode()))
    assert sorted(written, key=lambda item: item["metadata"]["name"]) == sorted(
        after, key=lambda item: item["metadata"]["name"]
    )
