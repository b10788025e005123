"""The destroy tables of ownership.md, as data."""

import itertools
from dataclasses import replace

import pytest

from flux_components import OwnershipError
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.destroy import GuardChecks, GuardRecord, Marking
from flux_components.model.marks import GUARDED, INSTALLER, marks
from flux_components.model.objects import Ref
from flux_components.ownership.deliveries import Deliveries, ledger_entry, verdict_entry
from flux_components.ownership.destroy_plan import Snapshot, Switches, plan_destroy
from flux_components.ownership.guards_mark import object_to_mark, plan_marking
from flux_components.ownership.strangers import Contents
from flux_components.run.declarations import InUse

HERE = "flux-system"
NAME, ID = "org/urn:pulumi:prod::fleet::flux-components:index:FluxBootstrapGit::flux", "1234"
KEEP = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
APIS = {
    "Bundle": "trust.cert-manager.io/v1alpha1",
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterServiceVersion": "operators.coreos.com/v1alpha1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Database": "example.test/v1",
    "Deployment": "apps/v1",
    "FluxInstance": "fluxcd.controlplane.io/v1",
    "HelmChart": "source.toolkit.fluxcd.io/v1",
    "OCIRepository": "source.toolkit.fluxcd.io/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
    "ReplicaSet": "apps/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
}
UIDS = itertools.count()


def thing(kind, name, namespace=HERE, *, labels=None, notes=None, owners=(), by=None, manager="someone", **body):
    if by:
        group = Ref.of(by).group
        labels = {f"{group}/name": by["metadata"]["name"], f"{group}/namespace": by["metadata"]["namespace"]}
    references = [{"uid": owner["metadata"]["uid"]} for owner in owners]
    metadata = {"name": name, "uid": str(next(UIDS)), "labels": labels, "annotations": notes or {}}
    metadata |= {"ownerReferences": references, "managedFields": [{"manager": manager}]}
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": APIS.get(kind, "v1"), "kind": kind, "metadata": metadata, "spec": {}, **body}


def noted(item, notes):
    return item | {"metadata": item["metadata"] | {"annotations": item["metadata"]["annotations"] | notes}}


def made(item, name=NAME, claim_id=ID, retained=False):
    return noted(item, marks(Ref.of(item), name, claim_id, retained=retained))


def listing(deliverer, *items):
    entries = [{"id": f"{ref.namespace}_{ref.name}_{ref.group}_{ref.kind}", "v": "v1"} for ref in map(Ref.of, items)]
    return deliverer | {"status": {"inventory": {"entries": entries}}}


def crd_name(item):
    return f"{item['kind'].lower()}s.{Ref.of(item).group}"


NAMESPACE = made(thing("Namespace", HERE, None))
CONTROLLER = made(thing("Deployment", "source-controller"))
ACCOUNT = made(thing("ServiceAccount", "source-controller"))
ROLE = made(thing("ClusterRole", "crd-controller", None))
SECRET = made(thing("Secret", "auth"))
ROOT = made(thing("Kustomization", "root", spec={"deletionPolicy": "Orphan"}))
CRDS = [
    made(thing("CustomResourceDefinition", crd_name(thing(kind, "")), None))
    for kind in ("Kustomization", "HelmRelease", "HelmChart", "OCIRepository")
]
PARTS = {"namespace": [NAMESPACE], "crds": CRDS, "controllers": [CONTROLLER, ACCOUNT, ROLE], "secrets": [SECRET]}
OBJECTS = {Ref.of(item): part for part, items in (PARTS | {"sync": [ROOT]}).items() for item in items}
OURS = [item for items in PARTS.values() for item in items]


def claim(retained=(), **fields):
    holders = tuple(ref for ref, part in OBJECTS.items() if part in {"namespace", "crds"} - {*retained})
    scope = Scope(owners=(NAME,), claim_id=ID, owns_by_name=False, objects=holders, **fields.pop("scope", {}))
    given = {"objects": OBJECTS, "retained": retained, **fields}
    return ClaimRecord(cluster="uid", scope=scope, namespace=HERE, timeout=1, **given)


def snapshot(*present, listed=(), outside=(), gone=(), ledger=(), helm=None, unchecked=(), **fields):
    """Our install and root, which lists `listed`. A later object takes the place of an earlier one of its name."""
    live = {Ref.of(item): item for item in (*OURS, listing(ROOT, *listed), *listed, *present)}
    objects = {}
    for ref, item in live.items():
        if ref.namespace:
            objects.setdefault(crd_name(item), []).append(item)
    owners = {item["metadata"]["uid"]: None if item in gone else item for item in (*outside, *gone)}
    deliverers = [item for ref, item in live.items() if ref.kind in ("Kustomization", "HelmRelease")]
    deliveries = Deliveries(deliverers, ledger, helm or {})
    contents = Contents(objects=objects, owners=owners, unchecked=unchecked, deliveries=deliveries)
    return Snapshot(live=live, contents=contents, **fields)


def outcome(seen, record=None, **switches):
    try:
        plan = plan_destroy(record or claim(), seen, Switches(**switches))
    except OwnershipError as error:
        names = [line.rpartition("/")[2] for line in str(error).splitlines() if line.startswith("  ")]
        return f"stops for {', '.join(names)}; keep {str(error).partition('_KEEP=')[2].partition(',')[0]}"
    if plan.keeping.crds_for:
        assert not plan.namespace
        assert "CustomResourceDefinition" not in {item["kind"] for item in plan.delete}
        return f"keeps the CRDs for {', '.join(ref.name for ref in plan.keeping.crds_for)}"
    if plan.keeping.namespace_for:
        return f"keeps the namespace for {', '.join(ref.name for ref in plan.keeping.namespace_for)}"
    return "goes" if plan.namespace else "keeps the namespace"


def deleted(plan):
    return {OBJECTS.get(Ref.of(item), Ref.of(item).name) for item in (*plan.delete, plan.namespace) if item}


def delivered(kind, name="x", namespace=HERE, **fields):
    return thing(kind, name, namespace, by=ROOT, **fields)


CLUSTER_WIDE = thing("Database", "cluster-wide", None)
BUNDLE = thing("Bundle", "ca", None)
ELSEWHERE = thing("Database", "elsewhere", "shop")
THEIRS = thing("Database", "theirs")
DATABASE = delivered("Database", "database")
PODS = thing("ReplicaSet", "pods", owners=[CONTROLLER], notes=KEEP)
DEFAULT = thing("ServiceAccount", "default")
SERVICE = delivered("Service")
CHILD = delivered("Kustomization", "child", spec={"prune": True})
OF_CHILD = thing("ConfigMap", "x", by=CHILD)
RELEASE = delivered("HelmRelease", "release", "shop")
OF_CHART = thing("ConfigMap", "x", by=RELEASE)
HISTORY = thing("Secret", "history", labels={"owner": "helm"})
GONE = thing("Kustomization", "gone")
OF_GONE = thing("ConfigMap", "x", by=GONE)
NAMESAKE, WORKLOAD = thing("ConfigMap", "x", by=GONE), thing("Deployment", "x", by=GONE)
RING = thing("ConfigMap", "x")
RING["metadata"]["ownerReferences"] = [{"uid": RING["metadata"]["uid"]}]
STOPS, NEEDS_CRDS = "stops for x; keep namespace", "stops for x; keep crds"

CONTENTS = {
    "nothing else": (snapshot(), "goes"),
    "a stranger's Secret": (snapshot(thing("Secret", "x")), STOPS),
    "a stranger's Secret elsewhere": (snapshot(thing("Secret", "x", "shop")), "goes"),
    "a stranger's Flux object": (snapshot(thing("HelmRelease", "x", "shop")), NEEDS_CRDS),
    "a copy of ours": (snapshot(thing("Secret", "x", notes=SECRET["metadata"]["annotations"])), STOPS),
    "a namesake's object": (snapshot(made(thing("Secret", "x"), claim_id="other")), STOPS),
    # Inventories.
    "listed": (snapshot(listed=[delivered("Secret"), RELEASE]), "goes"),
    "only labelled": (snapshot(delivered("Secret", manager="kustomize-controller")), STOPS),
    "only listed": (snapshot(listed=[thing("Secret", "x")]), STOPS),
    "seeded before the first apply": (snapshot(ROOT, delivered("Secret", manager="kustomize-controller")), "goes"),
    "only labelled before the first apply": (snapshot(ROOT, delivered("Secret")), STOPS),
    "listed by a listed child": (snapshot(listing(CHILD, OF_CHILD), OF_CHILD, listed=[CHILD]), "goes"),
    "listed by an unlisted child": (snapshot(listing(CHILD, OF_CHILD), OF_CHILD), "stops for x, child; keep crds"),
    "listed by a HelmRelease": (snapshot(listing(RELEASE, OF_CHART), OF_CHART, listed=[RELEASE]), "goes"),
    "in Helm's manifest": (
        snapshot(OF_CHART, listed=[RELEASE], helm={str(Ref.of(RELEASE)): [Ref.of(OF_CHART)]}),
        "goes",
    ),
    "only labelled by a HelmRelease": (snapshot(OF_CHART, listed=[RELEASE]), STOPS),
    "a HelmRelease's OCIRepository": (
        snapshot(thing("OCIRepository", "x"), listed=[RELEASE | {"status": {"helmChart": f"OCIRepository/{HERE}/x"}}]),
        "goes",
    ),
    "an OCIRepository with the name of a HelmRelease's chart": (
        snapshot(thing("OCIRepository", "x"), listed=[RELEASE | {"status": {"helmChart": f"{HERE}/x"}}]),
        NEEDS_CRDS,
    ),
    "a HelmRelease's chart": (
        snapshot(thing("HelmChart", "x"), listed=[RELEASE | {"status": {"helmChart": f"{HERE}/x"}}]),
        "goes",
    ),
    "in the ledger": (snapshot(OF_GONE, ledger=[ledger_entry(str(Ref.of(GONE)), Ref.of(OF_GONE))]), "goes"),
    "of a sync in the ledger": (snapshot(OF_GONE, ledger=[ledger_entry(str(Ref.of(GONE)), Ref.of(SECRET))]), STOPS),
    "passed by a destroy that was cut short": (snapshot(OF_GONE, ledger=[verdict_entry(OF_GONE)]), "goes"),
    "a namesake of one that it passed": (snapshot(OF_GONE, ledger=[verdict_entry(NAMESAKE)]), STOPS),
    "a workload that it passed": (snapshot(WORKLOAD, ledger=[verdict_entry(WORKLOAD)]), STOPS),
    "of a sync in 0.1.0's ledger": (snapshot(OF_GONE, ledger=[str(Ref.of(GONE))]), "goes"),
    "a delivered workload": (snapshot(listed=[delivered("Deployment")]), STOPS),
    "a delivered volume": (snapshot(listed=[delivered("PersistentVolumeClaim")]), STOPS),
    # Owners.
    "our controller's pods": (snapshot(PODS, thing("Pod", "x", owners=[PODS])), "goes"),
    "owned by our role": (snapshot(thing("Secret", "x", owners=[ROLE]), outside=[ROLE]), "goes"),
    "owned by what is gone": (snapshot(thing("Pod", "x", owners=[PODS]), gone=[PODS]), "goes"),
    "owned by what cannot be read": (snapshot(thing("Pod", "x", owners=[PODS])), STOPS),
    "owned by what stays": (
        snapshot(thing("PersistentVolumeClaim", "x", owners=[CLUSTER_WIDE]), outside=[CLUSTER_WIDE]),
        STOPS,
    ),
    "owned by what stays and what goes": (
        snapshot(thing("Secret", "x", owners=[CONTROLLER, CLUSTER_WIDE]), outside=[CLUSTER_WIDE]),
        STOPS,
    ),
    "owned by our namespace": (snapshot(thing("Secret", "x", owners=[NAMESPACE]), outside=[NAMESPACE]), STOPS),
    "owned by itself": (snapshot(RING), STOPS),
    "a HelmRelease of somebody's resource": (
        snapshot(thing("HelmRelease", "x", "shop", owners=[ELSEWHERE]), outside=[ELSEWHERE]),
        NEEDS_CRDS,
    ),
    "a stranger's pods": (snapshot(THEIRS, thing("Pod", "x", owners=[THEIRS])), "stops for theirs; keep namespace"),
    "a stranger's HelmRelease": (
        snapshot(THEIRS, thing("HelmRelease", "x", owners=[THEIRS])),
        "stops for theirs, x; keep crds",
    ),
    "owned by what is listed": (snapshot(thing("Secret", "x", owners=[DATABASE]), listed=[DATABASE]), "goes"),
    "a volume of what is listed": (
        snapshot(thing("PersistentVolumeClaim", "x", owners=[DATABASE]), listed=[DATABASE]),
        "stops for database; keep namespace",
    ),
    "a HelmRelease whose owner stays with the namespace": (
        snapshot(thing("HelmRelease", "x", owners=[DATABASE]), HISTORY, listed=[DATABASE]),
        NEEDS_CRDS,
    ),
    # Injectors.
    "what every namespace gets": (snapshot(DEFAULT, thing("ConfigMap", "kube-root-ca.crt")), "goes"),
    "OpenShift's accounts": (
        snapshot(
            *(thing("ServiceAccount", name) for name in ("builder", "deployer")),
            *(thing("RoleBinding", name) for name in ("system:image-builders", "system:deployers")),
        ),
        "goes",
    ),
    "a stranger's account with such a name": (
        snapshot(thing("ServiceAccount", "deployer"), thing("RoleBinding", "system:image-builders")),
        "stops for deployer; keep namespace",
    ),
    "a volume of what every namespace gets": (
        snapshot(DEFAULT, thing("PersistentVolumeClaim", "x", owners=[DEFAULT])),
        "stops for default; keep namespace",
    ),
    "a Service's Endpoints": (snapshot(thing("Endpoints", "x"), listed=[SERVICE]), "goes"),
    "a token": (
        snapshot(thing("Secret", "x", notes={"kubernetes.io/service-account.uid": ACCOUNT["metadata"]["uid"]})),
        "goes",
    ),
    "OLM's copy": (snapshot(thing("ClusterServiceVersion", "x", labels={"olm.copiedFrom": "operators"})), "goes"),
    "OLM's original": (snapshot(thing("ClusterServiceVersion", "x")), STOPS),
    "trust-manager's bundle": (snapshot(thing("ConfigMap", "x", owners=[BUNDLE]), outside=[BUNDLE]), "goes"),
    # What is meant to stay.
    "Helm's history": (snapshot(HISTORY, listed=[RELEASE]), "keeps the namespace for history"),
    "marked against pruning": (snapshot(listed=[delivered("Secret", notes=KEEP)]), "keeps the namespace for x"),
    "marked for Helm": (
        snapshot(thing("PersistentVolumeClaim", "x", notes={"helm.sh/resource-policy": "keep"})),
        "keeps the namespace for x",
    ),
    "marked as ignored": (
        snapshot(listed=[delivered("Secret", notes={"kustomize.toolkit.fluxcd.io/ssa": "Ignore"})]),
        "keeps the namespace for x",
    ),
    "retained by a transform": (snapshot(made(SECRET, retained=True)), "keeps the namespace for auth"),
    "a marked Flux object": (snapshot(listed=[delivered("HelmRelease", notes=KEEP)]), "keeps the CRDs for x"),
    "a stranger's marked Flux object": (snapshot(thing("HelmRelease", "x", notes=KEEP)), NEEDS_CRDS),
    "history and a stranger": (snapshot(HISTORY, thing("Secret", "x")), STOPS),
    "an API that does not answer": (snapshot(unchecked=["example.test/x"]), STOPS),
}


@pytest.mark.parametrize(("seen", "expected"), CONTENTS.values(), ids=CONTENTS)
def test_only_what_is_shown_to_be_disposable_goes_along(seen, expected):
    assert outcome(seen) == expected


@pytest.mark.parametrize("seen", [seen for seen, _ in CONTENTS.values()], ids=CONTENTS)
def test_each_way_on_that_a_refusal_names_works(seen):
    if (part := outcome(seen).partition("; keep ")[2]) or outcome(seen) == "goes":
        parts = frozenset({"namespace", part or "crds"})
        assert outcome(seen, keep=parts) == outcome(seen, claim(tuple(parts))) == "keeps the namespace"
    assert outcome(seen, force=True) == outcome(seen, claim(scope={"force": True})) == "goes"


def test_a_workload_may_go_only_if_flux_really_prunes_it():
    workload, pruning = delivered("Deployment"), claim(pruning=(Ref.of(ROOT),))
    # The executor looks again after pruning.
    assert outcome(snapshot(listed=[workload]), pruning) == "keeps the namespace for x"
    edited_by_hand = listing(ROOT, workload) | {"spec": {"deletionPolicy": "Delete"}}
    assert outcome(snapshot(edited_by_hand, workload)) == STOPS
    below = thing("Deployment", "x", by=CHILD)
    for spec, expected in (({"prune": False}, STOPS), ({"prune": True, "suspend": True}, STOPS)):
        assert outcome(snapshot(listing(CHILD, below) | {"spec": spec}, below, listed=[CHILD]), pruning) == expected


EVERYTHING = {*PARTS, "sync"}


@pytest.mark.parametrize(
    ("retained", "keep"),
    [
        ((), ()),
        (("namespace",), ()),
        (("namespace", "secrets"), ()),
        (("namespace", "crds", "controllers"), ()),
        ((), ("namespace",)),
        ((), ("namespace", "crds")),
    ],
)
def test_what_is_not_deleted_is_released(retained, keep):
    plan = plan_destroy(claim(retained), snapshot(), Switches(keep=frozenset(keep)))
    assert deleted(plan) == EVERYTHING - {*retained, *keep}
    assert {*plan.release} == {ref for ref, part in OBJECTS.items() if part in (*retained, *keep)}
    assert not plan.prunes(ROOT | {"spec": {"deletionPolicy": "Delete"}})


@pytest.mark.parametrize(
    "seen",
    [
        pytest.param(snapshot(made(SECRET, claim_id="other")), id="a namesake's"),
        pytest.param(snapshot(made(SECRET, claim_id="released")), id="released"),
        pytest.param(snapshot(in_use=InUse(owned=frozenset([Ref.of(SECRET)]))), id="wanted by this run"),
        pytest.param(snapshot(in_use=InUse(borrowed=frozenset([Ref.of(SECRET)]))), id="Existing in this run"),
    ],
)
def test_what_is_not_ours_to_give_up_is_neither_deleted_nor_released(seen):
    plan = plan_destroy(claim(("namespace",)), seen, Switches())
    assert "secrets" not in deleted(plan)
    assert plan.release == (Ref.of(NAMESPACE),)


def test_the_guards_mark_stops_the_claim_unless_it_is_another_states():
    marked = snapshot(noted(ACCOUNT, {GUARDED: ID}))
    for record in (claim(), claim(scope={"force": True})):
        with pytest.raises(OwnershipError, match=r"state delete(.|\n)*pulumi up(.|\n)*retain="):
            plan_destroy(record, marked, Switches())
    assert outcome(marked, force=True) == outcome(snapshot(noted(ACCOUNT, {GUARDED: "other"}))) == "goes"


def test_a_protected_installer_sweeps_only_syncs_whose_guard_has_run():
    def of_sync(name, kind, notes=None, **fields):
        return made(thing(kind, name, notes={INSTALLER: NAME} | (notes or {})), f"{NAME}-{name}", name, **fields)

    kept = of_sync("checked", "Secret", retained=True)
    syncs = [of_sync("checked", "Kustomization"), kept, of_sync("edited", "Kustomization", {GUARDED: "edited"})]
    syncs += [of_sync("edited", "Secret")]
    sweeping = claim(("namespace", "crds"), scope={"sweeps_syncs": True})
    plan = plan_destroy(sweeping, snapshot(*syncs, of_syncs=syncs), Switches())
    assert deleted(plan) - EVERYTHING == {"checked"}
    assert Ref.of(kept) in plan.release

    adopted = [made(item, claim_id="other") for item in (*OURS, ROOT)]
    assert deleted(plan_destroy(sweeping, snapshot(*adopted, of_syncs=syncs), Switches())) == set()


@pytest.mark.parametrize(
    ("retained", "keep", "going", "resumable"),
    [
        ((), (), {"crds", "controllers", "sync"}, set()),
        (("crds",), (), {"controllers", "sync"}, {"crds"}),
        ((), ("namespace", "crds"), {"controllers", "sync"}, {"crds"}),
        (("crds", "controllers"), (), {"sync"}, {"crds", "controllers"}),
    ],
)
def test_an_instance_takes_what_the_operator_applied_but_for_what_it_keeps(retained, keep, going, resumable):
    instance = made(thing("FluxInstance", "flux"))
    exempt = thing("Service", "exempt", notes={"fluxcd.controlplane.io/prune": "disabled"})
    scope = Scope(owners=(NAME,), claim_id=ID, instance=Ref.of(instance), retained=retained)
    record = replace(claim(), scope=scope, objects={Ref.of(instance): "instance"})
    applied = {Ref.of(item): item for item in (*CRDS, CONTROLLER, ROOT, exempt)}
    plan = plan_destroy(record, snapshot(instance, instance=instance, applied=applied), Switches(keep=frozenset(keep)))
    assert deleted(plan) == going
    assert {OBJECTS[Ref.of(item)] for item in plan.instance.retain} == resumable
    assert exempt in plan.instance.let_go


FORMER = made(thing("Secret", "former"))
MARKED = noted(ACCOUNT, {GUARDED: ID})


@pytest.mark.parametrize(
    ("live", "is_new", "expected"),
    [
        pytest.param([ACCOUNT, FORMER], True, Marking(), id="a first up"),
        pytest.param([MARKED, FORMER], False, None, id="an idle run"),
        pytest.param([ACCOUNT], False, Marking(), id="after a killed destroy"),
        pytest.param([MARKED], True, None, id="after state delete"),
        pytest.param([MARKED, FORMER], True, Marking(release=(Ref.of(FORMER),)), id="and an edit of the program"),
        pytest.param([MARKED, noted(ROLE, {GUARDED: ID})], False, Marking(unmark=(Ref.of(ROLE),)), id="moved"),
    ],
)
def test_the_guard_keeps_one_mark_and_spares_what_may_have_left_the_state(live, is_new, expected):
    record = GuardRecord(cluster="uid", scope=claim().scope, marked=object_to_mark(None, OBJECTS))
    checks = GuardChecks(objects=OBJECTS, former_objects={Ref.of(FORMER): "secrets"})
    assert record.marked == Ref.of(ACCOUNT)
    assert plan_marking(record, checks, {Ref.of(item): item for item in live}, is_new=is_new) == expected
