"""The public API. Import it from `flux_components`."""

from flux_components.clients.git import GitError
from flux_components.clients.oci import ArtifactError
from flux_components.components.age_key import AgeKey
from flux_components.components.deploy_key import DeployKey
from flux_components.components.flux_bootstrap_git import FluxBootstrapGit
from flux_components.components.flux_bootstrap_oci import FluxBootstrapOci
from flux_components.components.flux_helm_release import FluxHelmRelease
from flux_components.components.flux_install import FluxInstall
from flux_components.components.flux_instance import FluxInstance
from flux_components.components.flux_operator import FluxOperator
from flux_components.components.flux_receiver import FluxReceiver
from flux_components.components.flux_sync import FluxSync
from flux_components.components.helm_prerequisite import HelmPrerequisite
from flux_components.components.installer import Installer
from flux_components.components.oci_artifact import OciArtifact
from flux_components.components.signing_key import SigningKey
from flux_components.errors import ClusterError, DistributionError, FluxError, OptionError, OwnershipError
from flux_components.manifests import render
from flux_components.options.arguments import (
    DeliveryArgs,
    InstallArgs,
    InstanceArgs,
    LifecycleArgs,
    OperatorArgs,
    SyncArgs,
)
from flux_components.options.bootstrap import Sync
from flux_components.options.controllers import ControllerOptions, Controllers
from flux_components.options.credentials import (
    AccessKeyAuth,
    BasicAuth,
    BearerAuth,
    DockerConfigAuth,
    GitHubAppAuth,
    OidcIdentity,
    Proxy,
    Sops,
    SshAuth,
    Sts,
    Tls,
    WorkloadIdentity,
)
from flux_components.options.existing import Existing
from flux_components.options.git_publishing import CommitOptions
from flux_components.options.helm import HelmReleaseArgs, HelmSource, ValuesFrom
from flux_components.options.kustomization import (
    Dependency,
    HealthCheckExpression,
    IgnoreDrift,
    Image,
    KubeconfigFrom,
    VariablesFrom,
)
from flux_components.options.prerequisite import HelmPrerequisiteArgs
from flux_components.options.profiles import Sharding, Storage
from flux_components.options.receiver import ReceiverArgs, ReceiverResource
from flux_components.options.signing import Signing
from flux_components.options.sources import BucketSource, GitSource, Include, OciSource, SourceRef

__all__ = [
    "AccessKeyAuth",
    "AgeKey",
    "ArtifactError",
    "BasicAuth",
    "BearerAuth",
    "BucketSource",
    "ClusterError",
    "CommitOptions",
    "ControllerOptions",
    "Controllers",
    "DeliveryArgs",
    "Dependency",
    "DeployKey",
    "DistributionError",
    "DockerConfigAuth",
    "Existing",
    "FluxBootstrapGit",
    "FluxBootstrapOci",
    "FluxError",
    "FluxHelmRelease",
    "FluxInstall",
    "FluxInstance",
    "FluxOperator",
    "FluxReceiver",
    "FluxSync",
    "GitError",
    "GitHubAppAuth",
    "GitSource",
    "HealthCheckExpression",
    "HelmPrerequisite",
    "HelmPrerequisiteArgs",
    "HelmReleaseArgs",
    "HelmSource",
    "IgnoreDrift",
    "Image",
    "Include",
    "InstallArgs",
    "Installer",
    "InstanceArgs",
    "KubeconfigFrom",
    "LifecycleArgs",
    "OciArtifact",
    "OciSource",
    "OidcIdentity",
    "OperatorArgs",
    "OptionError",
    "OwnershipError",
    "Proxy",
    "ReceiverArgs",
    "ReceiverResource",
    "Sharding",
    "Signing",
    "SigningKey",
    "Sops",
    "SourceRef",
    "SshAuth",
    "Storage",
    "Sts",
    "Sync",
    "SyncArgs",
    "Tls",
    "ValuesFrom",
    "VariablesFrom",
    "WorkloadIdentity",
    "render",
]
