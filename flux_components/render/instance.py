"""The FluxInstance, with only the fields that were asked for."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pulumi

from flux_components.options.inputs import lift
from flux_components.options.instance import InstanceSettings
from flux_components.render.fields import merge
from flux_components.render.instance_controllers import instance_fields
from flux_components.render.network_policies import SELECTING_ALL_PODS, flux_pods
from flux_components.render.patches import Patch
from flux_components.render.placeholders import Placeholders
from flux_components.render.release import Manifest
from flux_components.render.sync import SyncObjects

_GROUP = "fluxcd.controlplane.io"
# The operator writes `spec.sync` into YAML as it is.
_HARMLESS_IN_YAML = re.compile(r"[\w./][-\w./:@~+=%]*(?<!:)", re.ASCII)
_NETWORK_POLICIES = (*SELECTING_ALL_PODS, "allow-webhooks")
# It is FluxOperator's, or Existing. The operator would label it.
_WITHOUT_NAMESPACE: Patch = {
    "patch": {"$patch": "delete", "apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "any"}},
    "target": {"kind": "Namespace"},
}


def render_instance(
    settings: InstanceSettings,
    namespace: str,
    placeholders: Placeholders,
    *,
    own_namespace: bool,
    sync: SyncObjects | None,
    pull_secret: pulumi.Input[str] | None,
    artifact_secret: pulumi.Input[str] | None,
) -> Manifest:
    """`placeholders` must already fill `namespace`, since patches are text."""
    controllers = settings.controllers
    spec, patches = instance_fields(
        placeholders.hide(controllers),
        settings.newest_version,
        namespace=namespace,
        pull_secret=placeholders.hide(pull_secret),
        api_server=placeholders.hide(controllers.api_server_variables),
    )
    distribution = {"version": settings.version, "variant": settings.variant, "artifact": settings.artifact}
    fields = {
        "distribution": distribution | {"artifactPullSecret": artifact_secret},
        "commonMetadata": {"labels": settings.common_labels, "annotations": settings.common_annotations},
        "migrateResources": settings.migrate_resources,
        "wait": settings.wait,
        "sync": sync and _sync_field(sync, settings.sync_name),
    }
    merge(spec, fields)
    ours = [_WITHOUT_NAMESPACE, *(_sync_patches(sync) if sync else ())]
    if controllers.network_policy and not own_namespace:
        ours.append(_flux_pods_only(settings))
    spec["kustomize"] = {"patches": [_as_text(patch, placeholders) for patch in (*ours, *patches)]}
    metadata: Manifest = {"name": "flux", "namespace": namespace}
    merge(metadata, {"annotations": {f"{_GROUP}/{key}": value for key, value in settings.schedule.items()}})
    return {"apiVersion": f"{_GROUP}/v1", "kind": "FluxInstance", "metadata": metadata, "spec": spec}


def expected_objects(settings: InstanceSettings, namespace: str) -> Iterator[Manifest]:
    """The names of what the operator is going to apply in the namespace, as far as no release differs in them."""
    controllers = settings.controllers
    names = {
        ("apps/v1", "Deployment"): settings.deployments,
        ("v1", "ServiceAccount"): controllers.selected,
        ("v1", "Service"): ["webhook-receiver"] * ("notification-controller" in controllers.selected),
        ("v1", "PersistentVolumeClaim"): ["source-controller"] * bool(controllers.storage),
        ("networking.k8s.io/v1", "NetworkPolicy"): _NETWORK_POLICIES * controllers.network_policy,
    }
    for (api_version, kind), listed in names.items():
        for name in listed:
            yield {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def _flux_pods_only(settings: InstanceSettings) -> Patch:
    step = {"op": "add", "path": "/spec/podSelector", "value": flux_pods(settings.deployments)}
    return {"patch": [step], "target": {"kind": "NetworkPolicy", "name": "|".join(SELECTING_ALL_PODS)}}


def _sync_field(sync: SyncObjects, name: str | None) -> Manifest:
    source, ref = sync.source["spec"], sync.source["spec"].get("ref", {})
    if sync.source["kind"] == "Bucket":
        named = source["bucketName"]
    elif sync.source["kind"] == "OCIRepository":
        named = ref.get("tag", "latest")
    elif "branch" in ref or "tag" in ref:
        prefix = "refs/heads/" if "branch" in ref else "refs/tags/"
        named = lift(prefix.__add__, ref.get("branch", ref.get("tag")))
    else:
        named = ref.get("name", "HEAD")
    return {
        "name": name,
        "kind": sync.source["kind"],
        "url": lift(_harmless, source.get("url", source.get("endpoint"))),
        "ref": lift(_harmless, named),
        "path": lift(_harmless, sync.kustomization["spec"]["path"]),
        "interval": None if source["interval"] == "1m0s" else source["interval"],
        "pullSecret": source.get("secretRef", {}).get("name"),
        "provider": source.get("provider"),
    }


def _harmless(text: str) -> str:
    return text if _HARMLESS_IN_YAML.fullmatch(text) else "see-patches"


def _sync_patches(sync: SyncObjects) -> Iterator[Patch]:
    """The whole of each spec, so that it is the same as a FluxSync's, and no text is read as a number."""
    # The operator deletes a root that is dropped or renamed. On destroy, we turn pruning on ourselves.
    kustomization = sync.kustomization["spec"] | {"deletionPolicy": "Orphan"}
    for kind, spec in ((sync.source["kind"], sync.source["spec"]), ("Kustomization", kustomization)):
        yield {"patch": [{"op": "replace", "path": "/spec", "value": spec}], "target": {"kind": kind}}


def _as_text(patch: Patch, placeholders: Placeholders) -> dict[str, Any]:
    """JSON is YAML in which text can never be taken for anything else."""
    text = placeholders.resolve(patch["patch"]).apply(lambda body: json.dumps(body, ensure_ascii=False))
    return {"patch": text, "target": dict(patch["target"])} if patch["target"] else {"patch": text}
