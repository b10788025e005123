"""Keeps the platform's own syncs working when tenants are locked down."""

from flux_components.options.controllers import Controllers
from flux_components.render.sync import SyncObjects

_CLOUDS = ("aws", "azure", "gcp")
_CONTROLLERS = {"Kustomization": "kustomize-controller", "HelmRelease": "helm-controller"}


def exempt_from_lockdown(objects: SyncObjects, controllers: Controllers) -> None:
    """For a sync or a release in Flux's namespace. Where it names no ServiceAccount, it keeps the controller's own."""
    reader, source = objects.flux_objects[-1], objects.source.get("spec", {})
    spec = reader["spec"]
    if controllers.multitenant:
        spec.setdefault("serviceAccountName", _CONTROLLERS[reader["kind"]])
    if controllers.multitenant_workload_identity:
        if "decryption" in spec:
            spec["decryption"].setdefault("serviceAccountName", "kustomize-controller")
        if source.get("provider") in _CLOUDS and "secretRef" not in source:
            source.setdefault("serviceAccountName", "source-controller")
