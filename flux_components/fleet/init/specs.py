"""From the specs of a root and of a FluxInstance to options. Each field is either carried over or named."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from flux_components.fleet.differences import leaves
from flux_components.fleet.init.reading import Options, Reading, given, may_be_secret
from flux_components.forecast.layout import field_path
from flux_components.model.objects import OPERATOR_GROUP, Object, annotations
from flux_components.options.controllers import DEFAULT_COMPONENTS, DEFAULT_DOMAIN, DEFAULT_REGISTRY

_SOURCE_KINDS = {"GitRepository": "git", "OCIRepository": "oci", "Bucket": "bucket"}
_VERIFY_MODES = {"tag": "tag", "tagandhead": "both"}
# Each table gives an option's field, and the value that need not be written.
Table = Mapping[str, str | tuple[str, Any]]
_SOURCE: Table = {
    "url": "url",
    "bucket": "bucketName",
    "endpoint": "endpoint",
    "ref": "ref.name",
    "semver_filter": "ref.semverFilter",
    **{name: f"ref.{name}" for name in ("branch", "tag", "semver", "commit", "digest")},
    "recurse_submodules": ("recurseSubmodules", False),
    "sparse_checkout": "sparseCheckout",
    "ignore": "ignore",
    "insecure": ("insecure", False),
    "timeout": ("timeout", "60s"),
    "suspend": ("suspend", False),
    "layer_media_type": "layerSelector.mediaType",
    "layer_operation": "layerSelector.operation",
    "verify_provider": ("verify.provider", "cosign"),
}
_SOURCE_SECRETS = {
    "auth": "secretRef",
    "tls": "certSecretRef",
    "proxy": "proxySecretRef",
    "verify": "verify.secretRef",
    "trusted_root": "verify.trustedRootSecretRef",
}
_KUSTOMIZATION: Table = {
    "path": ("path", "./"),
    "drift_interval": ("interval", "10m0s"),
    "retry_interval": "retryInterval",
    "timeout": "timeout",
    "prune": ("prune", True),
    "force": ("force", False),
    "suspend": ("suspend", False),
    "service_account": "serviceAccountName",
    "target_namespace": "targetNamespace",
    "name_prefix": "namePrefix",
    "name_suffix": "nameSuffix",
    "patches": "patches",
    "components": "components",
    "ignore_missing_components": "ignoreMissingComponents",
    "common_labels": "commonMetadata.labels",
    "common_annotations": "commonMetadata.annotations",
    "build_metadata": "buildMetadata",
    "variables": "postBuild.substitute",
    "variables_from": "postBuild.substituteFrom",
    "health_checks": "healthChecks",
    "ignore_drift": "ignore",
}
_INSTANCE: Table = {
    "version": "distribution.version",
    "variant": "distribution.variant",
    "distribution": "distribution.artifact",
    "common_labels": "commonMetadata.labels",
    "common_annotations": "commonMetadata.annotations",
    "migrate_resources": ("migrateResources", True),
    "wait": ("wait", True),
    "sync_name": "sync.name",
    "path": "sync.path",
    "interval": ("sync.interval", "1m"),
}
_INSTANCE_CONTROLLERS: Table = {
    "registry": ("distribution.registry", DEFAULT_REGISTRY),
    "components": ("components", [*DEFAULT_COMPONENTS]),
    "cluster_type": ("cluster.type", "kubernetes"),
    "size": "cluster.size",
    "cluster_domain": ("cluster.domain", DEFAULT_DOMAIN),
    "network_policy": ("cluster.networkPolicy", True),
    "multitenant": ("cluster.multitenant", False),
    "object_level_workload_identity": ("cluster.objectLevelWorkloadIdentity", False),
    "multitenant_workload_identity": ("cluster.multitenantWorkloadIdentity", False),
    "tenant_service_account": ("cluster.tenantDefaultServiceAccount", "default"),
    "tenant_decryption_service_account": ("cluster.tenantDefaultDecryptionServiceAccount", "default"),
    "tenant_kubeconfig_service_account": ("cluster.tenantDefaultKubeConfigServiceAccount", "default"),
}
_SCHEDULE = ("reconcileEvery", "reconcileArtifactEvery", "reconcileTimeout")
# With a secret in what delivers the object, any of these may hold it.
_FREE_TEXT = ("patches", "kustomize.patches", "postBuild.substitute", "commonMetadata.annotations")


class _Spec:
    """Gives each field once, and none that may be a secret. What is left over is missing from the options."""

    def __init__(self, item: Object, *, has_secrets: bool = False) -> None:
        self._name, self._left = f"{item['kind']} {item['metadata']['name']}", copy.deepcopy(item.get("spec", {}))
        self._has_secrets = has_secrets

    def take(self, path: str, usual: Any = None) -> Any:
        *way, name = path.split(".")
        parent = self._left
        for part in way:
            parent = parent.get(part) or {}
        value = parent.get(name)
        if self._has_secrets and path in _FREE_TEXT:
            return None
        if isinstance(value, list) and path.endswith("patches"):
            parent[name] = [patch for patch in value if may_be_secret(patch)]
            return [patch for patch in value if patch not in parent[name]]
        if may_be_secret(value):
            return None
        parent.pop(name, None)
        return None if value == usual else value

    def options(self, table: Table) -> Options:
        return given(**{key: self.take(*([way] if isinstance(way, str) else way)) for key, way in table.items()})

    def existing(self, path: str) -> Options | None:
        return {"existing": name} if (name := self.take(path)) else None

    def close(self, reading: Reading) -> None:
        left = (field_path(path[:2]) for path, value in leaves(self._left) if value not in ({}, [], None))
        reading.missing += [
            f"{self._name}: spec.{field} has no option, or may hold a secret" for field in dict.fromkeys(left)
        ]


def read_root(source: Object, root: Object, reading: Reading, *, has_secrets: bool) -> None:
    _read_source(source, reading)
    spec = _Spec(root, has_secrets=has_secrets)
    spec.take("sourceRef")
    options = spec.options(_KUSTOMIZATION) | given(
        health_checks=spec.take("wait", False),
        images=[*map(_in_snake_case, spec.take("images") or ())],
        health_check_expressions=[*map(_in_snake_case, spec.take("healthCheckExprs") or ())],
        always_substitute=spec.take("postBuild.substituteStrategy") == "Always" or None,
        prune_on_destroy=spec.take("deletionPolicy") in ("Delete", "WaitForTermination") or None,
    )
    if spec.take("decryption.provider"):
        keys = spec.existing("decryption.secretRef.name")
        options["decryption"] = keys or {"service_account": spec.take("decryption.serviceAccountName")}
    if "health_checks" in options:
        # Flux's own default, where ours is another.
        options.setdefault("timeout", root["spec"]["interval"])
    reading.flux |= options
    spec.close(reading)


def read_instance(instance: Object, reading: Reading, *, has_secrets: bool) -> None:
    spec = _Spec(instance, has_secrets=has_secrets)
    reading.flux |= spec.options(_INSTANCE)
    sharding = given(shards=spec.take("sharding.shards"), key=spec.take("sharding.key", "sharding.fluxcd.io/key"))
    controllers = spec.options(_INSTANCE_CONTROLLERS) | given(
        image_pull_secret=spec.existing("distribution.imagePullSecret"),
        sharding=sharding | given(persistent=spec.take("sharding.storage", "ephemeral") and True),
        storage=spec.options({"storage_class": "storage.class", "size": "storage.size"}),
        patches=spec.take("kustomize.patches"),
    )
    schedule = _in_snake_case({key: annotations(instance).get(f"{OPERATOR_GROUP}/{key}") for key in _SCHEDULE})
    if "distribution" not in reading.flux:
        del schedule["reconcile_artifact_every"]
    auth = spec.existing("distribution.artifactPullSecret")
    reading.flux |= given(controllers=controllers, distribution_auth=auth, **schedule)
    if kind := spec.take("sync.kind"):
        url, ref = spec.take("sync.url"), spec.take("sync.ref")
        place = {"url": url, "ref": {"name" if kind == "GitRepository" else "tag": ref}}
        fields = {"secretRef": {"name": spec.take("sync.pullSecret")}, "provider": spec.take("sync.provider")}
        fields |= {"endpoint": url, "bucketName": ref} if kind == "Bucket" else place
        _read_source({"kind": kind, "metadata": instance["metadata"], "spec": fields}, reading)
    spec.close(reading)


def _read_source(source: Object, reading: Reading) -> None:
    spec, kind = _Spec(source), _SOURCE_KINDS[source["kind"]]
    options = spec.options(_SOURCE) | given(
        **{option: spec.existing(f"{field}.name") for option, field in _SOURCE_SECRETS.items()},
        verify_mode=_VERIFY_MODES.get(str(spec.take("verify.mode")).lower()),
        include=[_in_snake_case(one | {"repository": one["repository"]["name"]}) for one in spec.take("include") or ()],
    )
    provider = spec.take("provider", "generic")
    if provider and "auth" not in options:
        identity = given(provider=provider, service_account=spec.take("serviceAccountName"))
        options["auth"] = {"workload_identity": identity}
    elif provider:
        options["provider"] = provider
    elif kind == "oci":
        options |= given(service_account=spec.take("serviceAccountName"))
    if kind == "git" and not source["spec"].get("ref"):
        options["branch"] = "master"
    if kind != "bucket" and "url" not in options:
        # The rest of it is no secret, and the file is of no use without it.
        options["url"] = re.sub(r"(?<=://)[^/]*@|\?.*", "", source["spec"].get("url") or "")
    reading.flux |= {"source": {kind: options}} | given(interval=spec.take("interval", "1m0s"))
    spec.close(reading)


def _in_snake_case(fields: Object) -> Options:
    return {re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key): value for key, value in fields.items()}
