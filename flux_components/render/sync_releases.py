"""The fields of a sync that not every supported release of Flux has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.inputs import lift
from flux_components.render.sync import SyncObjects


@dataclass(frozen=True)
class Newer:
    argument: str
    since: str
    kind: str
    path: str
    """Below `spec`. It passes through lists."""
    is_meant: Callable[[Any], bool] = lambda _: True
    """Where older releases have the field, and lack only some of its values."""


NEWER = (
    Newer("ignore_missing_components", "2.7", "Kustomization", "ignoreMissingComponents"),
    Newer("Dependency.ready_expr", "2.7", "Kustomization", "dependsOn.readyExpr"),
    Newer("remote_kubeconfig", "2.7", "Kustomization", "kubeConfig.configMapRef"),
    Newer("SourceRef.kind", "2.7", "Kustomization", "sourceRef.kind", lambda kind: kind == "ExternalArtifact"),
    Newer("Dependency.ready_expr", "2.7", "HelmRelease", "dependsOn.readyExpr"),
    Newer("SourceRef.kind", "2.7", "HelmRelease", "chartRef.kind", lambda kind: kind == "ExternalArtifact"),
    Newer("WorkloadIdentity.service_account", "2.7", "GitRepository", "serviceAccountName"),
    Newer("WorkloadIdentity.service_account", "2.7", "Bucket", "serviceAccountName"),
    Newer("build_metadata", "2.9", "Kustomization", "buildMetadata"),
    Newer("ignore_drift", "2.9", "Kustomization", "ignore"),
    Newer("always_substitute", "2.9", "Kustomization", "postBuild.substituteStrategy"),
    Newer("HealthCheckExpression.kind", "2.9", "Kustomization", "healthCheckExprs", lambda one: "kind" not in one),
    Newer("GitSource.auth", "2.9", "GitRepository", "provider", lambda provider: provider == "aws"),
    Newer("OciSource.trusted_root", "2.9", "OCIRepository", "verify.trustedRootSecretRef"),
)


def refuse_newer_fields(objects: SyncObjects, version: str | None) -> None:
    """`version` may be a minor release, as `2.8.x`. With none, the API server refuses them."""
    if version is None:
        return

    def refuse(argument: str, since: str, what: str) -> None:
        if scalars.release_numbers(version.removesuffix(".x"))[:2] < scalars.release_numbers(since):
            raise OptionError(argument, f"needs Flux {since}, since {version} lacks {what}. Raise version.")

    for item, newer in ((item, newer) for item in objects.flux_objects for newer in NEWER):
        if item["kind"] == newer.kind and any(map(newer.is_meant, _at(item["spec"], newer.path.split(".")))):
            refuse(newer.argument, newer.since, f"this use of the {newer.kind}'s spec.{newer.path}")

    if "githubAppClientID" in objects.secrets.get("auth", {}).get("data", {}):
        refuse("GitHubAppAuth.client_id", "2.10", "the login by client ID")

    def unless_too_new(key: str | None) -> str | None:
        if key:
            refuse("GitSource.verify", "2.9", "the check of SSH signatures")
        return key

    signers = objects.secrets.get("verify", {}).get("data", {})
    signers |= {name: lift(unless_too_new, key) for name, key in signers.items() if name.endswith(".sshpub")}


def _at(value: Any, path: list[str]) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _at(item, path)
    elif not path:
        yield value
    elif path[0] in value:
        yield from _at(value[path[0]], path[1:])
