# Written by ./dev record around_flux.
cluster install managers: [flux-components]
cluster install marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/object,
  flux-components/owner]
cluster install owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxHelmRelease::release',
  'organization/urn:pulumi:test::story::flux-components:index:FluxInstall::install', 'organization/urn:pulumi:test::story::flux-components:index:FluxReceiver::receiver']
outputs of AgeKey: [recipient, recipients]
outputs of FluxHelmRelease: [namespace, releaseName, version]
outputs of FluxInstall: [namespace, version]
outputs of FluxReceiver: [namespace, objectName, path, token]
outputs of HelmPrerequisite: [releaseName, version]
step Adopt inputs: [cluster, connection, connection.kubeconfig]
step Adopt outputs: [cluster, connection, connection.kubeconfig]
step Adopt provider: ['flux_components.steps.adopt:AdoptProvider']
step AgeKeys inputs: [names, rotation]
step AgeKeys outputs: [identities, identities.initial, names, rotation]
step AgeKeys provider: ['flux_components.steps.generated:AgeKeysProvider']
step Claim inputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs,
  installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs, namespace,
  notices, objectName, objects, owner, pruning, retained, root, stake, stake.claimId, stake.force, stake.formerSyncs,
  stake.objects, stake.owners, stake.ownsByName, stake.sweepsSyncs, sweepsSyncs, timeout]
step Claim outputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs,
  installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs, namespace,
  notices, objectName, objects, owner, pruning, retained, root, stake, stake.claimId, stake.force, stake.formerSyncs,
  stake.objects, stake.owners, stake.ownsByName, stake.sweepsSyncs, sweepsSyncs, timeout]
step Claim provider: ['flux_components.steps.claim:ClaimProvider']
step ControllersReady inputs: [asked, cluster, connection, connection.kubeconfig, controllers, digest, namespace,
  timeout]
step ControllersReady outputs: [asked, cluster, connection, connection.kubeconfig, controllers, digest, fingerprint,
  namespace, timeout]
step ControllersReady provider: ['flux_components.steps.ready:ControllersReadyProvider']
step Crds inputs: [claimId, cluster, connection, connection.kubeconfig, crds, irreplaceable, owner, retained]
step Crds outputs: [claimId, cluster, connection, connection.kubeconfig, crds, irreplaceable, owner, retained, states]
step Crds provider: ['flux_components.steps.crds:CrdsProvider']
step Guard inputs: [cluster, connection, connection.kubeconfig, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs,
  marked, marking, marking.release, marking.unmark, pruning, stake, stake.claimId, stake.force, stake.formerSyncs,
  stake.objects, stake.owners, stake.ownsByName, stake.sweepsSyncs]
step Guard outputs: [cluster, connection, connection.kubeconfig, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs,
  marked, pruning, stake, stake.claimId, stake.force, stake.formerSyncs, stake.objects, stake.owners, stake.ownsByName,
  stake.sweepsSyncs]
step Guard provider: ['flux_components.steps.guard:GuardProvider']
step HelmClaim inputs: [cluster, connection, connection.kubeconfig, namespace, owner, releaseName, retained, stake,
  stake.claimId, stake.owners, stake.ownsByName, timeout]
step HelmClaim outputs: [cluster, connection, connection.kubeconfig, namespace, owner, releaseName, retained, stake,
  stake.claimId, stake.owners, stake.ownsByName, timeout]
step HelmClaim provider: ['flux_components.steps.prerequisite:HelmClaimProvider']
step HelmInstall inputs: [adopt, chart, chart.name, chart.version, cluster, connection, connection.kubeconfig, createNamespace,
  namespace, path, releaseName, secretValues, stake, stake.claimId, stake.owners, stake.ownsByName, timeout, values,
  wait]
step HelmInstall outputs: [adopt, chart, chart.name, chart.version, cluster, connection, connection.kubeconfig,
  createNamespace, namespace, path, releaseName, secretValues, stake, stake.claimId, stake.owners, stake.ownsByName,
  timeout, values, version, wait]
step HelmInstall provider: ['flux_components.steps.prerequisite:HelmInstallProvider']
step HostKeys inputs: [host]
step HostKeys outputs: [host, knownHosts]
step HostKeys provider: ['flux_components.steps.host_keys:HostKeysProvider']
step Interlock inputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock outputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock provider: ['flux_components.steps.interlock:InterlockProvider']
step Migration inputs: [apiVersions, cluster, connection, connection.kubeconfig, version]
step Migration outputs: [apiVersions, cluster, connection, connection.kubeconfig, version]
step Migration provider: ['flux_components.steps.migration:MigrationProvider']
step ReceiverReady inputs: [cluster, connection, connection.kubeconfig, digest, receiver, timeout]
step ReceiverReady outputs: [cluster, connection, connection.kubeconfig, digest, path, receiver, timeout]
step ReceiverReady provider: ['flux_components.steps.ready:ReceiverReadyProvider']
step ReleaseReady inputs: [asked, cluster, connection, connection.kubeconfig, digest, release, timeout]
step ReleaseReady outputs: [asked, cluster, connection, connection.kubeconfig, digest, release, timeout, version]
step ReleaseReady provider: ['flux_components.steps.ready:ReleaseReadyProvider']
step Token inputs: [rotation]
step Token outputs: [rotation, token]
step Token provider: ['flux_components.steps.generated:TokenProvider']
urn:pulumi:test::story::flux-components:index:AgeKey: [age-key]
urn:pulumi:test::story::flux-components:index:AgeKey$pulumi-python:dynamic/flux-components:AgeKeys: [age-key-keys]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease: [release]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$kubernetes:core/v1:ConfigMap: [release-values]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$kubernetes:core/v1:Secret: [release-auth, release-values]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$kubernetes:helm.toolkit.fluxcd.io/v2:HelmRelease: [
  release-release]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository: [
  release-source]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:Adopt: [release-adopt]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:Claim: [release-claim]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:Guard: [release-guard]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:HostKeys: [
  release-host-keys]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:Interlock: [
  release-interlock]
urn:pulumi:test::story::flux-components:index:FluxHelmRelease$pulumi-python:dynamic/flux-components:ReleaseReady: [
  release-ready]
urn:pulumi:test::story::flux-components:index:FluxInstall: [install]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:apps/v1:Deployment: [install-helm-controller,
  install-kustomize-controller, install-notification-controller, install-source-controller]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:Namespace: [install-cluster-identity,
  install-namespace]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:ResourceQuota: [install-critical-pods]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:Service: [install-notification-controller,
  install-source-controller, install-webhook-receiver]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:ServiceAccount: [install-helm-controller,
  install-kustomize-controller, install-notification-controller, install-source-controller]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:networking.k8s.io/v1:NetworkPolicy: [install-allow-egress,
  install-allow-scraping, install-allow-webhooks]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole: [
  install-crd-controller, install-flux-edit, install-flux-view]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding: [
  install-cluster-reconciler, install-crd-controller]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Claim: [install-claim]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:ControllersReady: [
  install-ready]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Crds: [install-crds]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Guard: [install-guard]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Interlock: [install-interlock]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Migration: [install-migration]
urn:pulumi:test::story::flux-components:index:FluxReceiver: [receiver]
urn:pulumi:test::story::flux-components:index:FluxReceiver$kubernetes:core/v1:Secret: [receiver-token]
urn:pulumi:test::story::flux-components:index:FluxReceiver$kubernetes:notification.toolkit.fluxcd.io/v1:Receiver: [
  receiver-receiver]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:Adopt: [receiver-adopt]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:Claim: [receiver-claim]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:Guard: [receiver-guard]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:Interlock: [receiver-interlock]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:ReceiverReady: [
  receiver-ready]
urn:pulumi:test::story::flux-components:index:FluxReceiver$pulumi-python:dynamic/flux-components:Token: [receiver-new-token]
urn:pulumi:test::story::flux-components:index:HelmPrerequisite: [prerequisite]
urn:pulumi:test::story::flux-components:index:HelmPrerequisite$pulumi-python:dynamic/flux-components:HelmClaim: [
  prerequisite-claim]
urn:pulumi:test::story::flux-components:index:HelmPrerequisite$pulumi-python:dynamic/flux-components:HelmInstall: [
  prerequisite-release]
urn:pulumi:test::story::pulumi:providers:kubernetes: [install, install-FluxInstall-kubernetes]
urn:pulumi:test::story::pulumi:pulumi:Stack: [story-test]
