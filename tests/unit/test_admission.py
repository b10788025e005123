"""The rules of sdk-docs/ownership.md on `up`, as data: what a component wants, what is there, and the verdict."""

from dataclasses import replace

import pytest

from flux_components import OwnershipError
from flux_components.model.claim import ClaimChecks, ClaimRecord, ClaimRequest, Need, Scope
from flux_components.model.marks import CLAIM, OBJECT, OWNER, RETAINED
from flux_components.model.objects import Ref, crd_ref, namespace_ref
from flux_components.model.stored import UNKNOWN
from flux_components.ownership.admission import Snapshot, admit, is_established
from flux_components.ownership.wanted import new_id, wanted_by

US = "acme/urn:pulumi:prod::platform::flux-components:index:FluxInstall::flux"
SIBLING = US.replace("::flux", "::other", 2).replace("::other-components", "::flux-components")
RENAMED_STACK = US.replace(":prod:", ":old:")
NAMESPACE = namespace_ref("flux-system")
CRD = crd_ref("buckets.source.toolkit.fluxcd.io")
SECRET = Ref("v1", "Secret", "flux-system", "auth")
SYNC = Ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "apps")
OBJECTS = {NAMESPACE: "namespace", CRD: "crds", SECRET: "secrets"}


def request(objects=OBJECTS, namespace="flux-system", object_name=None, is_operator=None, **checks):
    given = {"preview": False, "adopt": False, "namespace_placeholder": "NS", "name_placeholder": "NAME", "arrived": 0}
    return ClaimRequest(
        owner=US,
        namespace=namespace,
        object_name=object_name,
        objects=objects,
        force_destroy=False,
        is_operator=is_operator,
        timeout=60,
        checks=ClaimChecks(**given | checks),
    )


def state(claim_id="ours", owner=US, **fields):
    scope = Scope(owners=(owner,), claim_id=claim_id, owns_by_name=claim_id is None)
    given = {"cluster": "uid", "scope": scope, "namespace": "flux-system", "objects": OBJECTS, "timeout": 60}
    return ClaimRecord(**given | fields)


def live(ref, owner=US, claim="ours", retained=False, names=None, **body):
    marks = {OWNER: owner, OBJECT: str(names or ref), CLAIM: claim, RETAINED: "true" if retained else None}
    annotations = {key: value for key, value in marks.items() if value} if owner else {}
    metadata = {"name": ref.name, "namespace": ref.namespace, "uid": "1", "annotations": annotations}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, **body}


def verdict(asked, last=None, *items, **snapshot):
    """The refusal's text, or the admission."""
    try:
        return admit(wanted_by(asked, last, "new"), Snapshot(live={Ref.of(item): item for item in items}, **snapshot))
    except OwnershipError as error:
        return str(error)


def assert_verdict(found, refusal):
    assert refusal in found if refusal else not isinstance(found, str), found


def existing(name="auth", kind="Secret", is_resource=False, key_sets=()):
    return Need(argument="auth", kind=kind, name=name, is_resource=is_resource, key_sets=key_sets)


WHOSE = {
    "nothing is there": (None, None, None),
    "our own": (state(), {}, None),
    "ours, after the stack was renamed": (state(owner=RENAMED_STACK), {"owner": RENAMED_STACK}, None),
    "ours, from 0.1.0": (state(claim_id=None), {"claim": None}, None),
    "retained by a destroy": (None, {"claim": None, "retained": True}, None),
    "kept by a destroy": (None, {"claim": "released"}, None),
    "a stranger's": (None, {"owner": None}, 'Existing("flux-system")'),
    "a copy of ours": (state(), {"names": namespace_ref("original")}, "already exists"),
    "a twin's, or ours before the state was lost": (None, {}, "adopt=True once"),
    "a twin's, beside a state of our own": (state(), {"claim": "theirs"}, "adopt=True once"),
    "a twin's, which it would retain": (None, {"retained": True}, "adopt=True once"),
    "a twin's from 0.1.0": (None, {"claim": None}, "adopt=True once"),
    "a twin's that upgraded first": (state(claim_id=None), {"claim": "theirs"}, "adopt=True once"),
    "released by another stack": (None, {"owner": RENAMED_STACK, "claim": "released"}, "adopt=True"),
}


@pytest.mark.parametrize(("last", "marks", "refusal"), WHOSE.values(), ids=WHOSE)
def test_what_is_there_is_resumed_only_if_the_state_or_a_release_proves_it(last, marks, refusal):
    there = [] if marks is None else [live(NAMESPACE, **marks)]
    assert_verdict(verdict(request(), last, *there), refusal)
    assert_verdict(verdict(request(adopt=True), last, *there), None)


def test_another_component_of_the_stack_is_not_adopted_but_an_alias_names_it():
    assert "aliases=[" in verdict(request(adopt=True), None, live(NAMESPACE, SIBLING))
    assert_verdict(verdict(request(), state(owner=SIBLING), live(NAMESPACE, SIBLING)), None)


def test_an_id_lasts_and_only_a_state_of_the_first_release_owns_by_name():
    owners = [wanted_by(request(), last, "new").owner for last in (None, state(), state(claim_id=None))]
    assert [(one.claim_id, one.owns_by_name) for one in owners] == [("new", False), ("ours", False), ("new", True)]


def test_the_id_of_a_sync_follows_from_its_installers_and_any_other_is_random():
    def of_sync(installers_id, seed):
        return new_id(replace(request(), installer_scope=state(installers_id).scope), seed)

    assert of_sync("ours", b"1") == of_sync("ours", b"2") != of_sync("a twin's", b"1")
    assert new_id(request(), b"1") != new_id(request(), b"2")


def test_a_released_object_gets_an_id_from_the_claim_only_once_that_is_stored():
    released = live(NAMESPACE, claim="released")
    assert verdict(request(), None, released).mark_anew == ()
    assert verdict(request(), state(), released).mark_anew == (NAMESPACE,)


def test_a_first_up_needs_the_lock_until_more_than_its_namespace_is_there():
    wanted = wanted_by(request(), state(), "new")
    assert not is_established(wanted, {NAMESPACE: live(NAMESPACE), CRD: live(CRD, claim="theirs")})
    assert is_established(wanted, {CRD: live(CRD)})


NEEDS = {
    "it has the keys": ({"data": {"username": "x", "password": "x"}}, None),
    "it has the other keys": ({"data": {"bearerToken": "x"}}, None),
    "it lacks one": ({"data": {"username": "x", "password": ""}}, "lacks a key"),
    "it is missing": (None, "does not exist"),
}


@pytest.mark.parametrize(("body", "problem"), NEEDS.values(), ids=NEEDS)
def test_an_existing_secret_that_will_not_do_warns_in_a_preview_and_stops_up(body, problem):
    needs = (existing(key_sets=(("username", "password"), ("bearer*",))),)
    needed = {} if body is None else {SECRET: live(SECRET, None, **body)}
    assert_verdict(verdict(request({}, needs=needs), needed=needed), problem)
    notices = verdict(request({}, needs=needs, preview=True), needed=needed).notices
    assert [problem in notice for notice in notices] == [True] * bool(problem)


WITHOUT_SECRET = {NAMESPACE: "namespace", CRD: "crds"}
EDITS = {
    "a Secret becomes Existing": (request(WITHOUT_SECRET, needs=(existing(),)), state(), {}, "two steps"),
    "a retained one does": (request(WITHOUT_SECRET, needs=(existing(),)), state(), {"retained": True}, None),
    "one of an unknown name does": (request(WITHOUT_SECRET, needs=(existing(UNKNOWN),)), state(), {}, "not known"),
    "it is Existing and ours at once": (request(needs=(existing(),)), state(), {}, "makes Secret flux-system/auth"),
    "a Secret leaves": (request(WITHOUT_SECRET), state(), {}, None),
    "one leaves that another has taken": (request(WITHOUT_SECRET), state(), {"claim": "theirs"}, "someone else"),
    "a resource becomes ours": (request(), state(borrowed={SECRET: "resource"}), {}, "another resource"),
    "another namespace": (request(namespace="platform"), state(), {}, 'from "flux-system" to "platform"'),
    "a namespace that is not known": (request(namespace=UNKNOWN), state(), {}, None),
    "another object_name": (request(object_name="b", name_is_chosen=True), state(object_name="a"), {}, "object_name"),
    "another name by an alias": (request(object_name="b"), state(object_name="a"), {}, None),
}


@pytest.mark.parametrize(("asked", "last", "marks", "refusal"), EDITS.values(), ids=EDITS)
def test_an_edit_that_would_delete_something_is_refused(asked, last, marks, refusal):
    secret = live(SECRET, **marks)
    assert_verdict(verdict(asked, last, secret, needed={SECRET: secret}), refusal)


def test_a_namespace_that_becomes_existing_is_let_go():
    asked = request({CRD: "crds"}, needs=(existing("flux-system", "Namespace"),))
    there = {"needed": {NAMESPACE: live(NAMESPACE)}}
    assert verdict(asked, state(), live(NAMESPACE), **there).handed_over
    assert not verdict(asked, state(objects={CRD: "crds"}), **there).handed_over


@pytest.mark.parametrize(
    ("field", "refusal"), [("controllers", "Flux already runs"), ("operators", "Operator already")]
)
def test_a_cluster_has_one_flux_and_one_operator(field, refusal):
    for namespace in ("flux-system", "elsewhere"):
        found = verdict(request(), **{field: [Ref("apps/v1", "Deployment", namespace, "any")]})
        assert_verdict(found, refusal if namespace == "elsewhere" else None)
