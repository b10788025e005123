"""Who may change a root's folder, or move a tag."""

import pytest

from flux_components import OwnershipError
from flux_components.bootstrap import root_files, shared_policies, write_rules
from flux_components.bootstrap.write_rules import Tagged, Writer
from flux_components.render.network_policies import narrow_to_flux
from tests.root_places import root

STACK, FORMER_NAME, OTHER_STACK, STATE, OTHER_STATE = (digit * 16 for digit in "12345")
RAN = {"has_run": True}


def writer(**fields):
    return Writer(**{"stacks": (STACK, FORMER_NAME), "state": STATE} | fields)


def written_by(stack, state=None):
    files = root()
    return files | {"gotk-sync.yaml": root_files.with_writer(files["gotk-sync.yaml"], stack, state)}


def outcome(rule, *arguments, **options):
    try:
        return rule(*arguments, **options)
    except OwnershipError as error:
        return str(error)


def is_as_expected(found, expected):
    return expected in str(found) if isinstance(expected, str) else found is expected


@pytest.mark.parametrize(
    ("present", "fields", "expected"),
    [
        ({}, {}, False),
        (root(), {}, "another tool"),
        (root(), {"adopt": True}, False),
        (root(), RAN, False),
        (written_by(OTHER_STACK), RAN, "another stack,"),
        (written_by(STACK), RAN, False),
        (written_by(FORMER_NAME, STATE), RAN, False),
        (written_by(STACK, STATE), {}, False),
        (written_by(STACK, OTHER_STATE), {}, True),
        (written_by(STACK), {}, True),
        (written_by(STACK, OTHER_STATE), RAN, "another stack with this one's name"),
        (written_by(STACK, OTHER_STATE), RAN | {"predecessor": OTHER_STATE}, False),
        (written_by(STACK, OTHER_STATE), RAN | {"last_files": root_files.digests_of(root())}, False),
        (root(1), {"adopt": True}, "is missing"),
        (root(1), {"generation": 1}, "with other content"),
        (root(2), {"generation": 1}, "has moved on to 2"),
        (root(1), {"generation": 2}, False),
        (root(1, "2.9.4"), {"generation": 2}, "would downgrade"),
        ({}, RAN | {"generation": 2, "last_generation": 2}, "has lost generation 2"),
        (written_by(OTHER_STACK), RAN | {"generation": 3, "last_generation": 2}, False),
    ],
)
def test_who_may_change_a_folder(present, fields, expected):
    """True stands for a change that only the stack's name allows."""
    found = outcome(write_rules.check_folder, "fleet", present, root(option="new"), writer(**fields), "")
    assert is_as_expected(found, expected), found


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        (root(), True),
        (written_by(STACK), True),
        (written_by(FORMER_NAME, STATE), True),
        (written_by(STACK, OTHER_STATE), False),
        (written_by(OTHER_STACK), False),
    ],
)
def test_whose_files_are_deleted(present, expected):
    assert write_rules.may_delete_files(present, writer()) is expected


A_ROOT, A_FOLDER, OUR_NAME, REFUSED = {"is_root": True}, {"is_folder": True}, {"of_stack": {"there"}}, "someone else's"
LEFT_IT, LEFT_ANOTHER = RAN | {"last_digest": "there"}, RAN | {"last_digest": "earlier"}


@pytest.mark.parametrize(
    ("is_root", "tagged", "fields", "expected"),
    [
        (True, {}, {}, REFUSED),
        (True, {}, {"adopt": True}, True),
        (True, {}, LEFT_ANOTHER, False),
        (True, A_ROOT | OUR_NAME, {}, False),
        (True, A_ROOT | {"of_stack": {"earlier"}}, {}, REFUSED),
        (True, A_ROOT | OUR_NAME, LEFT_IT, False),
        (True, A_ROOT | {"of_stack": {"cut short"}}, LEFT_IT, False),
        (True, A_ROOT, LEFT_IT, REFUSED),
        (True, A_ROOT | OUR_NAME | {"of_state": "there"}, LEFT_ANOTHER, False),
        (True, A_ROOT | OUR_NAME | {"of_state": "earlier"}, LEFT_ANOTHER, REFUSED),
        (False, {}, {}, REFUSED),
        (False, {}, LEFT_ANOTHER, False),
        (False, A_FOLDER, {}, REFUSED),
        (False, A_FOLDER, {"adopt": True}, True),
        (False, A_FOLDER | {"of_stack": {"earlier"}}, {}, False),
        (False, A_FOLDER, LEFT_ANOTHER, False),
        (False, A_ROOT, LEFT_ANOTHER, REFUSED),
    ],
)
def test_who_may_move_a_tag(is_root, tagged, fields, expected):
    """True stands for a takeover."""
    found = outcome(write_rules.check_tag, "tag", Tagged(digest="there", **tagged), writer(**fields), is_root=is_root)
    assert is_as_expected(found, expected), found


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (b"# A comment.\r\n{b: '2'}\r\n---\r\n---\r\na: 1\r\n", True),
        (b"a: 1\n---\nb: 2\n", False),
        (b"a: 1\n", False),
        (b"a: 1\n---\na: 1\n", False),
        (b"[", False),
    ],
)
def test_files_are_compared_as_objects(other, expected):
    assert root_files.are_same_objects(b'a: 1\n---\nb: "2"\n', other) is expected


def test_a_shared_root_publishes_wide_policies_and_leaves_the_narrow_ones_alone():
    def install():
        selectors = {"all": {}, "webhooks": {"matchLabels": {"app": "notification-controller"}}}
        policies = [
            {"kind": "NetworkPolicy", "metadata": {"name": name}, "spec": {"podSelector": selector}}
            for name, selector in selectors.items()
        ]
        return [*policies, {"kind": "Deployment", "metadata": {"name": "source-controller"}}]

    narrow_to_flux(narrowed := install())
    assert shared_policies.as_published(narrowed) == install() != narrowed
    first, *others = shared_policies.as_applied(narrowed)
    assert first["metadata"]["annotations"] == {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}
    assert (first["spec"], others) == (narrowed[0]["spec"], narrowed[1:])
    assert shared_policies.as_applied(install()) == install()
