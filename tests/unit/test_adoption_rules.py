"""The adoption tables of the docs, with no cluster."""

import base64
import gzip
import json

import pytest

from flux_components import OwnershipError
from flux_components.adoption import old_install
from flux_components.adoption.helm_records import Record, Release
from flux_components.adoption.old_install import OldInstall
from flux_components.adoption.plan import Snapshot, plan_adoption
from flux_components.model.adoption import AdoptChecks, immutable_field, left_over_marks
from flux_components.model.claim import Scope
from flux_components.model.marks import CLAIM, with_implied_marks
from flux_components.model.objects import PRUNE, Ref
from flux_components.model.secrecy import SECRET_FIELDS, Secrecy
from tests.e2e import story

HERE = "flux-system"
US = Scope(owners=("us",), claim_id="id", owns_by_name=False)
CONTROLLER, EXTRA = story.deployment("source-controller", HERE), story.deployment("image-controller", HERE)
NAMESPACE, SYNC = story.namespace(HERE), story.kustomization("apps", ".")
SECRET = story.manifest("v1", "Secret", "auth", HERE, type="Opaque")
ROOT, OTHER = story.kustomization(HERE, "."), story.kustomization("other", ".")
GIT = story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", HERE, HERE)
RELEASE = story.helm_release("flux", HERE)
SET = story.manifest("fluxcd.controlplane.io/v1", "ResourceSet", "set", HERE)
PREFIXES = {"ResourceSet": "resourceset.fluxcd.controlplane.io"}


def having(item, **metadata):
    return item | {"metadata": item["metadata"] | metadata}


def of(deliverer, item):
    ref = Ref.of(deliverer)
    prefix = PREFIXES.get(ref.kind, ref.group)
    return having(item, labels={f"{prefix}/name": ref.name, f"{prefix}/namespace": HERE})


def listing(deliverer, *items):
    entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in map(Ref.of, items)]
    return deliverer | {"status": {"inventory": {"entries": entries}}}


def in_release(name, item):
    return having(item, annotations={"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": HERE})


def kept(item):
    return having(item, annotations={PRUNE: "disabled"})


def crd(name):
    return story.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)


def old(*contested, root=ROOT, instances=(), **others):
    by_ref = {
        name: {Ref.of(item): item for item in items} for name, items in {"contested": contested, **others}.items()
    }
    return OldInstall(root=root and Ref.of(root), instances=instances, **by_ref)


def refusal(rule, *arguments):
    try:
        rule(*arguments)
    except OwnershipError as error:
        return str(error)
    return None


RIVALS = {
    "nothing applies it": (CONTROLLER, [], None),
    "what applied it is gone": (of(OTHER, CONTROLLER), [], None),
    "only its labels say so": (of(OTHER, CONTROLLER), [OTHER], None),
    "our own root": (of(ROOT, CONTROLLER), [listing(ROOT, CONTROLLER, ROOT)], None),
    "another Kustomization": (of(OTHER, CONTROLLER), [listing(OTHER, CONTROLLER)], "Leave it to Flux"),
    "another root": (of(OTHER, CONTROLLER), [listing(OTHER, CONTROLLER, OTHER)], "This Flux manages itself"),
    "a HelmRelease": (of(RELEASE, CONTROLLER), [RELEASE], "flux suspend helmrelease flux"),
    "a ResourceSet": (of(SET, SYNC), [listing(SET, SYNC)], "fluxcd.controlplane.io/prune: disabled"),
    "a sync in a file of its own": (of(ROOT, SYNC), [listing(ROOT, SYNC)], "applies Kustomization flux-system/apps"),
    "a sync that we published": (kept(of(ROOT, SYNC)), [listing(ROOT, SYNC)], None),
}


@pytest.mark.parametrize(("item", "deliverers", "expected"), RIVALS.values(), ids=RIVALS)
def test_what_something_else_applies_is_refused(item, deliverers, expected):
    refused = refusal(old_install.refuse_rival, old(item, deliverers=deliverers))
    assert expected in refused if expected else refused is None


def test_the_operators_flux_is_refused_only_while_it_has_an_instance():
    operated = having(CONTROLLER, labels={"app.kubernetes.io/managed-by": "flux-operator"})
    instances = [Ref("fluxcd.controlplane.io/v1", "FluxInstance", HERE, "flux")]
    assert "Flux Operator runs" in refusal(old_install.refuse_operator, old(operated, instances=instances))
    assert refusal(old_install.refuse_operator, old(operated)) is None
    assert refusal(old_install.refuse_operator, old(CONTROLLER, instances=instances)) is None


def selecting(**labels):
    return CONTROLLER | {"spec": {"selector": {"matchLabels": labels}}}


NARROWED = selecting(app="source-controller", team="platform")
REPLACEMENTS = {
    "the same selector": (CONTROLLER, [], None),
    "another selector": (selecting(app="other"), [], "has the selector"),
    "one that an overlay may narrow again": (of(ROOT, NARROWED), [GIT], None),
    "that, once the overlay is known or there is none": (of(ROOT, NARROWED), [], "has the selector"),
    "one that no overlay narrowed": (NARROWED, [GIT], "has the selector"),
    "the same type": (SECRET, [], None),
    "another type": (SECRET | {"type": "kubernetes.io/ssh-auth"}, [GIT], "has the type"),
}


@pytest.mark.parametrize(("live", "wanted", "expected"), REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_what_cannot_change_in_place_is_refused(live, wanted, expected):
    ours = {Ref.of(item): immutable_field(item) for item in (CONTROLLER, SECRET)}
    refused = refusal(old_install.refuse_replacement, old(live), ours, [*map(Ref.of, wanted)])
    assert expected in refused if expected else refused is None


LEFTOVERS = {
    "a further controller": (EXTRA, True),
    "one of ours": (CONTROLLER, False),
    "Flux's CRD": (crd("imagepolicies.image.toolkit.fluxcd.io"), True),
    "someone's CRD": (crd("widgets.example.test"), False),
    "another component's": (having(EXTRA, annotations=US.marks(Ref.of(EXTRA), retained=False)), False),
    "one with an owner": (having(EXTRA, ownerReferences=[{"name": "owner"}]), False),
    "one that is being deleted": (having(EXTRA, deletionTimestamp="now"), False),
    "the root's": (of(ROOT, EXTRA), True),
    "another Kustomization's": (of(OTHER, EXTRA), False),
    "one of Flux's Helm release": (in_release("flux", EXTRA), True),
    "one of another Helm release": (in_release("add-on", EXTRA), False),
}


@pytest.mark.parametrize(("item", "is_left_over"), LEFTOVERS.values(), ids=LEFTOVERS)
def test_what_is_left_over(item, is_left_over):
    found = old(in_release("flux", CONTROLLER), labelled=[item], deliverers=[ROOT, OTHER])
    assert bool(old_install.leftovers(found, [Ref.of(CONTROLLER)])) is is_left_over


def test_what_an_adopted_root_would_prune():
    found = old(
        ROOT,
        CONTROLLER,
        deliverers=[listing(ROOT, NAMESPACE, SECRET, EXTRA, CONTROLLER)],
        labelled=[EXTRA, CONTROLLER],
        borrowed=[NAMESPACE, kept(SECRET)],
    )
    assert old_install.prunable_by(found, [Ref.of(CONTROLLER)]) == [Ref.of(NAMESPACE), Ref.of(EXTRA)]
    assert old_install.prunable_by(found, [*map(Ref.of, (CONTROLLER, NAMESPACE, EXTRA))]) == []


def planned(found, ours=CONTROLLER, **snapshot):
    checks = AdoptChecks(
        namespace=HERE, objects={Ref.of(ours): "any"}, scope=US, manifests=(json.dumps(ours),), are_secret=(False,)
    )
    return plan_adoption(checks, Snapshot(old=found, **snapshot))


def test_a_leftover_is_one_states_alone_until_a_destroy_releases_it():
    marks = left_over_marks(US, Ref.of(EXTRA))
    marked = having(EXTRA, annotations=marks)
    assert not US.owns(marked) and US.owns(with_implied_marks(marked, None))
    assert not Scope(owners=("us",), claim_id="other").may_resume(with_implied_marks(marked, None))
    for claim in ("id", "other"):
        assert planned(old(labelled=[having(EXTRA, annotations=marks | {CLAIM: claim})])) is None
    work = planned(old(labelled=[having(EXTRA, annotations=marks | {CLAIM: "released"})])).work
    assert (work.leftovers, work.claim_id) == ((Ref.of(EXTRA),), "id")


WITH_SOPS = ROOT | {"spec": {"decryption": {"provider": "sops"}}}


@pytest.mark.parametrize(
    ("live", "root", "told"),
    [
        (SYNC, None, "path old -> ."),
        (of(ROOT, SYNC), ROOT, "path old -> ."),
        (of(ROOT, SYNC), WITH_SOPS, "path changes"),
        (of(ROOT, SYNC), None, "path changes"),
        (having(SYNC, annotations={SECRET_FIELDS: "path"}), None, "path changes"),
    ],
)
def test_an_old_value_is_not_shown_if_a_secret_may_have_filled_it_in(live, root, told):
    fields = [{"manager": "flux", "operation": "Apply", "fieldsV1": {"f:spec": {"f:path": {}}}}]
    live = having(live, managedFields=fields) | {"spec": {"path": "old"}}
    report = planned(old(live), SYNC, secrecy=Secrecy({Ref.of(ROOT): root})).report
    assert report.splitlines()[-1] == f"  Kustomization apps: {told}"


@pytest.mark.parametrize("more", [[], [story.config_map("dashboards")]])
def test_a_delete_hook_goes_with_the_last_object_of_its_release_and_is_otherwise_named(more):
    hooks = [{"kind": "Job", "name": "uninstall", "events": ["pre-delete"]}]
    manifest = "\n---\n".join(map(json.dumps, [CONTROLLER, *more]))
    packed = gzip.compress(json.dumps({"version": 1, "namespace": HERE, "manifest": manifest, "hooks": hooks}).encode())
    stored = having(story.config_map("record", release=base64.b64encode(packed).decode()), resourceVersion="1")
    plan = planned(old(in_release("flux", CONTROLLER)), helm={Release(HERE, "flux"): [Record(stored)]})
    after = Record(stored | {"data": Record(stored).patch_without(plan.work.taken_from_helm, {})["data"]})
    assert after.objects_but(()) == [*map(Ref.of, more)]
    assert bool(after.delete_hooks) is ("--no-hooks: Job uninstall" in plan.report) is bool(more)
