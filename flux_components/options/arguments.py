"""The two groups of arguments that components share, for wrappers to forward with full typing."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

import pulumi

from flux_components.options.controllers import Controllers
from flux_components.options.credentials import BasicAuth, BearerAuth, DockerConfigAuth, Sops
from flux_components.options.existing import Existing
from flux_components.options.kustomization import (
    HealthCheckExpression,
    IgnoreDrift,
    Image,
    KubeconfigFrom,
    VariablesFrom,
)
from flux_components.options.parts import Parts
from flux_components.options.scalars import Duration
from flux_components.options.sources import Source, SourceMaker


class LifecycleArgs(TypedDict, total=False):
    """What a component may take over, keep and delete, and how long it waits.

    Attributes:
        adopt: Take over objects that are already there. They are then deleted on destroy.
        retain: Parts to leave in the cluster on destroy, with all that they stand on. True is all of them.
        protect: Parts whose presence stops destroy. True is all of them.
        force_destroy: Destroy even though it takes other people's objects along, or cannot prune.
        wait_for_ready: Wait until it works. True by default.
        ready_timeout: The longest wait for readiness, and for pruning on destroy. Five minutes by default.
    """

    adopt: bool
    retain: Parts
    protect: Parts
    force_destroy: bool
    wait_for_ready: bool
    ready_timeout: Duration


class InstallArgs(LifecycleArgs, total=False):
    """The arguments of every installer.

    Attributes:
        version: The exact Flux release, such as `"2.9.4"`.
        namespace: The name of a namespace to create, or an `Existing` one. `flux-system` by default.
        controllers: Which controllers run, and how.
        distribution: Where the manifests come from, if not from Flux's release server.
    """

    version: Required[str]
    namespace: pulumi.Input[str] | Existing | None
    controllers: Controllers | None
    distribution: str | os.PathLike[str] | None


class DeliveryArgs(TypedDict, total=False):
    """What to apply from a source, and how.

    Attributes:
        path: The folder in the source to apply. Its root by default.
        variables: Values for `${name}` in the manifests. Secret Outputs are kept in a Secret.
        interval: How often Flux looks for a new revision. One minute by default.
        drift_interval: How often Flux applies an unchanged revision again. Ten minutes by default.
        prune: Delete what disappears from the source. True by default.
        decryption: Decrypt SOPS files, with these keys or those of an `Existing` Secret.
        health_checks: True to be ready only once all that was applied is healthy, or a list of the objects to watch,
            each as `{"kind": ..., "name": ..., "namespace": ...}` with an optional `apiVersion`.
        target_namespace: Put every applied object in this namespace.
        service_account: Apply with the rights of this ServiceAccount of the sync's namespace.
        prune_on_destroy: Delete what the sync delivered when the sync is deleted.
        allow_prune: Let Flux delete what Git cannot bring back: True for all of it, or the names that a refusal lists.
        patches: Kustomize patches for what is applied, as under `patches:` in a `kustomization.yaml`.
        images: Changes to container images, each an `Image`.
        components: Kustomize components to add, as folders relative to `path`.
        ignore_missing_components: Pass over those that the source lacks. From Flux 2.7.
        name_prefix: Put before the name of every applied object.
        name_suffix: Put after it.
        common_labels: Labels for every applied object, but not for its pods.
        common_annotations: Annotations for them.
        build_metadata: Annotate each object with its file, or with what changed it. From Flux 2.9.
        variables_from: ConfigMaps and Secrets that hold further variables, each a `VariablesFrom`. A later one wins,
            and `variables` wins over all.
        always_substitute: Replace `${name}` even while there are no variables. From Flux 2.9.
        health_check_expressions: When custom kinds are healthy, each a `HealthCheckExpression`.
        ignore_drift: Fields that Flux leaves to others, each an `IgnoreDrift`. From Flux 2.9.
        retry_interval: How soon Flux tries again after a failure. By default `drift_interval`.
        timeout: The longest that Flux takes to apply and check health. By default `ready_timeout` with
            `health_checks`, and otherwise `drift_interval`.
        force: Delete an object and make it anew when one of its fields cannot change.
        suspend: Apply nothing. `up` does not wait for the sync, or for those that are `after` it.
        remote_kubeconfig: Apply to another cluster: its kubeconfig's text, an `Existing` Secret that has it under
            `value`, or a `KubeconfigFrom`.
    """

    path: pulumi.Input[str]
    variables: Mapping[str, pulumi.Input[str]] | None
    interval: Duration
    drift_interval: Duration
    prune: bool
    decryption: Sops | Existing | None
    health_checks: bool | Sequence[Mapping[str, Any]]
    target_namespace: pulumi.Input[str] | None
    service_account: pulumi.Input[str] | None
    prune_on_destroy: bool
    allow_prune: bool | Sequence[str]
    patches: Sequence[str | Mapping[str, Any]]
    images: Sequence[Image | Mapping[str, Any]]
    components: Sequence[pulumi.Input[str]]
    ignore_missing_components: bool
    name_prefix: pulumi.Input[str] | None
    name_suffix: pulumi.Input[str] | None
    common_labels: Mapping[str, pulumi.Input[str]] | None
    common_annotations: Mapping[str, pulumi.Input[str]] | None
    build_metadata: Sequence[Literal["originAnnotations", "transformerAnnotations"]]
    variables_from: Sequence[VariablesFrom | Mapping[str, Any]]
    always_substitute: bool
    health_check_expressions: Sequence[HealthCheckExpression | Mapping[str, Any]]
    ignore_drift: Sequence[IgnoreDrift | Mapping[str, Any]]
    retry_interval: Duration | None
    timeout: Duration | None
    force: bool
    suspend: bool
    remote_kubeconfig: pulumi.Input[str] | Existing | KubeconfigFrom | None


class SyncArgs(DeliveryArgs):
    """The arguments of everything that syncs: those of `DeliveryArgs`, and the source.

    Attributes:
        source: Where the manifests are: a `GitSource`, `OciSource`, `BucketSource` or `OciArtifact`.
    """

    source: Source | SourceMaker


class OperatorArgs(LifecycleArgs, total=False):
    """The arguments of `FluxOperator`: those of `LifecycleArgs`, and these.

    Attributes:
        version: The exact release of the operator, such as `"0.58.1"`.
        namespace: The name of a namespace to create, or an `Existing` one. `flux-system` by default.
        controllers: How its pod runs, and where its image is. Options that concern Flux alone have no effect here.
        distribution: Where its `install.yaml` comes from, if not from its published artifact.
    """

    version: Required[str]
    namespace: pulumi.Input[str] | Existing | None
    controllers: Controllers | None
    distribution: str | os.PathLike[str] | None


class InstanceArgs(LifecycleArgs, DeliveryArgs, total=False):
    """The arguments of `FluxInstance`: those of `LifecycleArgs` and `DeliveryArgs`, and these.

    Attributes:
        version: A Flux release, or a range such as `"2.9.x"`, in which the operator upgrades by itself.
        controllers: Which controllers run, and how.
        distribution: An `oci://` artifact from which the operator takes Flux's releases, instead of from its image.
        distribution_auth: The credential for that artifact.
        variant: Which build of the images a mirror holds, so that the operator pins their digests.
        source: What to sync. Without one, `spec.sync` is left to others.
        sync_name: The name of the source and the Kustomization. By default the namespace's.
        common_labels: Labels for every object that the operator applies, and not for what its sync does.
        common_annotations: Annotations for them.
        migrate_resources: False leaves objects in the API versions in which they are stored.
        wait: False has the operator report Ready without checking health. `wait_for_ready` checks it all the same.
        reconcile_every: How often the operator applies Flux again. By its default, hourly.
        reconcile_artifact_every: How often it looks for a new `distribution`. By its default, every ten minutes.
        reconcile_timeout: How long it waits for health. By its default, five minutes.
    """

    version: Required[str]
    controllers: Controllers | None
    distribution: pulumi.Input[str] | None
    distribution_auth: BasicAuth | BearerAuth | DockerConfigAuth | Existing | None
    variant: (
        Literal["upstream-alpine", "enterprise-alpine", "enterprise-distroless", "enterprise-distroless-fips"] | None
    )
    source: Source | SourceMaker | None
    sync_name: str | None
    migrate_resources: bool | None
    wait: bool | None
    reconcile_every: Duration | None
    reconcile_artifact_every: Duration | None
    reconcile_timeout: Duration | None
