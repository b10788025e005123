"""Whose a suspension is, and when a run that did not finish resumes the root."""

from dataclasses import replace

import pytest

from flux_components.adoption.field_managers import with_suspension_shielded
from flux_components.bootstrap.pause_rules import (
    Pause,
    Suspended,
    obstacle_to_resuming,
    suspension_of,
)
from flux_components.model.objects import Ref
from flux_components.model.stored import decode, encode

OURS = "flux-components-steps"
SUSPEND = {"f:spec": {"f:suspend": {}}}
VARIABLES = {"substituteFrom": [{"kind": "ConfigMap", "name": "flux-variables"}]}
ROOT = {"path": "./prod", "prune": True, "interval": "10m", "postBuild": VARIABLES}
SOURCE = {"url": "ssh://git.example.test/fleet", "ref": {"branch": "main"}}
PAUSE = Pause(
    cluster="uid",
    root=Ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux", "flux"),
    mark="run-1",
    root_spec=ROOT,
    source_spec=SOURCE,
    variables="digest",
    ran_on="main@sha1:old",
    published="new",
    request="ours",
)


def entry(manager, fields=SUSPEND):
    return {"manager": manager, "operation": "Update", "fieldsV1": fields}


@pytest.mark.parametrize(
    ("suspend", "mark", "managers", "expected"),
    [
        (False, None, [], Suspended.NO),
        (False, "run-1", [], Suspended.NO),
        (True, "run-1", [OURS], Suspended.BY_A_RUN),
        (True, "true", [OURS], Suspended.BY_A_RUN),
        (True, "true", [], Suspended.BY_A_RUN),
        (True, "adoption", [OURS], Suspended.UNTIL_MERGED),
        (True, None, [OURS], Suspended.BY_SOMEONE_ELSE),
        (True, None, ["flux"], Suspended.BY_SOMEONE_ELSE),
        (True, "run-1", ["flux"], Suspended.BY_SOMEONE_ELSE),
        (True, "adoption", [OURS, "kustomize-controller"], Suspended.BY_SOMEONE_ELSE),
    ],
)
def test_whose_a_suspension_is(suspend, mark, managers, expected):
    metadata = {
        "annotations": {"flux-components/paused": mark} if mark else {},
        "managedFields": [entry("flux", {"f:spec": {"f:path": {}}}), *map(entry, managers)],
    }
    assert suspension_of({"metadata": metadata, "spec": {"suspend": suspend}}) is expected


def source(revision="new", answered=None, ready="True", observed=2, **spec):
    status = {
        "artifact": {"revision": f"main@sha1:{revision}"},
        "lastHandledReconcileAt": answered,
        "conditions": [{"type": "Ready", "status": ready, "observedGeneration": observed}],
    }
    return {"metadata": {"generation": 2}, "spec": SOURCE | spec, "status": status}


UNPUBLISHED = {"published": None}
DEFAULTED = {"postBuild": {"substituteFrom": [VARIABLES["substituteFrom"][0] | {"optional": False}]}, "force": False}


@pytest.mark.parametrize(
    ("pause", "root", "live_source", "variables", "obstacle"),
    [
        ({}, {}, source(), "digest", None),
        ({}, DEFAULTED | {"interval": "1h0m0s"}, source(ready="False"), "digest", None),
        ({}, {}, source("later", answered="ours"), "digest", None),
        ({}, {}, source("old"), "digest", "has not fetched"),
        ({}, {}, source("old", answered="earlier"), "digest", "has not fetched"),
        ({}, {}, source("old", answered="ours", ready="False"), "digest", "has not fetched"),
        ({}, {}, source("old", answered="ours", observed=1), "digest", "has not fetched"),
        ({"request": None}, {}, source("old"), "digest", "has not fetched"),
        ({}, {"path": "./former"}, source(), "digest", "its own new settings"),
        ({}, {"postBuild": None}, source(), "digest", "its own new settings"),
        ({}, {}, source(ref={"branch": "former"}), "digest", "source's new settings"),
        ({}, {}, {}, "digest", "source's new settings"),
        ({}, {}, source(), "former", "new variables"),
        ({"variables": None}, {}, source(), "digest", "new variables"),
        (UNPUBLISHED, {"path": "./former"}, source("old", ready="False"), "former", None),
        # The push reported a failure, and had arrived all the same.
        (UNPUBLISHED, {}, source(answered="ours"), "former", "new variables"),
        (UNPUBLISHED, {}, source(answered="ours"), "digest", None),
        # A killed run may have applied anything.
        (UNPUBLISHED | {"ran_on": None}, {}, source("old"), "digest", "has not fetched"),
    ],
)
def test_when_a_run_that_did_not_finish_may_resume_the_root(pause, root, live_source, variables, obstacle):
    stored = decode(Pause, encode(replace(PAUSE, **pause)))
    found = obstacle_to_resuming(stored, {"spec": ROOT | root}, live_source, variables)
    assert found is None if obstacle is None else obstacle in found


def test_only_the_suspension_is_taken_from_kubectl():
    both = entry("kubectl-edit", {"f:spec": {"f:suspend": {}, "f:force": {}}})
    assert with_suspension_shielded({"managedFields": [both]})["managedFields"] == [
        entry("kubectl-edit", {"f:spec": {"f:force": {}}}),
        entry("suspended-with-kubectl"),
    ]
    assert with_suspension_shielded({"managedFields": [entry("flux")]}) is None
    of_an_instance = {"f:metadata": {"f:annotations": {"f:fluxcd.controlplane.io/reconcile": {}}}}
    assert with_suspension_shielded({"managedFields": [entry("kubectl-annotate", of_an_instance)]})[
        "managedFields"
    ] == [entry("suspended-with-kubectl", of_an_instance)]
