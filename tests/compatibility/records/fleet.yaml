# Written by ./dev record fleet.
cluster git managers: [flux-components]
cluster git marks: [flux-components/claim, flux-components/generation, flux-components/object, flux-components/owner]
cluster git owners: ['organization/urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit::flux']
cluster install managers: [flux-components]
cluster install marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/object,
  flux-components/owner]
cluster install owners: ['organization/urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall::flux',
  'organization/urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync::root', 'organization/urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync::sync-apps']
cluster oci managers: [flux-components]
cluster oci marks: [flux-components/claim, flux-components/generation, flux-components/object, flux-components/owner]
cluster oci owners: ['organization/urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci::flux']
cluster operator managers: [flux-components]
cluster operator marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/object,
  flux-components/owner]
cluster operator owners: ['organization/urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance::flux',
  'organization/urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator::operator', 'organization/urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync::sync-apps']
files in Git: [clusters/git/flux-system/kustomization.yaml, clusters/git/flux-system/settings.yaml, clusters/shared/flux-system/gotk-components.yaml,
  clusters/shared/flux-system/gotk-sync.yaml, clusters/shared/flux-system/kustomization.yaml]
files in the root artifact: [gotk-components.yaml, gotk-sync.yaml, kustomization.yaml]
outputs of FluxBootstrapGit: [commit, namespace, revision, version]
outputs of FluxBootstrapOci: [digest, namespace, revision, version]
outputs of FluxInstall: [namespace, version]
outputs of FluxInstance: [namespace, revision, version]
outputs of FluxOperator: [namespace, version]
outputs of FluxSync: [namespace, objectName, revision]
outputs of Stack: [cluster, commit, digest, fingerprint, namespace, revision, sync, version]
step Anchor inputs: [cluster]
step Anchor outputs: [cluster]
step Anchor provider: ['flux_components.steps.claim:AnchorProvider']
step Claim inputs: [borrowed, claimId, cluster, connection, connection.context, forceDestroy, formerObjects, formerOwners,
  handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs, installerStake.installerStake,
  installerStake.installerStake.claimId, installerStake.installerStake.force, installerStake.installerStake.formerSyncs,
  installerStake.installerStake.isOperator, installerStake.installerStake.objects, installerStake.installerStake.owners,
  installerStake.installerStake.ownsByName, installerStake.installerStake.sweepsSyncs, installerStake.instance,
  installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.pruning,
  installerStake.retained, installerStake.sweepsSyncs, instance, isOperator, namespace, notices, objectName, objects,
  owner, pruning, retained, root, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId,
  stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.objects,
  stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance,
  stake.isOperator, stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained, stake.root, stake.sweepsSyncs,
  sweepsSyncs, timeout]
step Claim outputs: [borrowed, claimId, cluster, connection, connection.context, forceDestroy, formerObjects, formerOwners,
  handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs, installerStake.installerStake,
  installerStake.installerStake.claimId, installerStake.installerStake.force, installerStake.installerStake.formerSyncs,
  installerStake.installerStake.isOperator, installerStake.installerStake.objects, installerStake.installerStake.owners,
  installerStake.installerStake.ownsByName, installerStake.installerStake.sweepsSyncs, installerStake.instance,
  installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.pruning,
  installerStake.retained, installerStake.sweepsSyncs, instance, isOperator, namespace, notices, objectName, objects,
  owner, pruning, retained, root, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId,
  stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.objects,
  stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance,
  stake.isOperator, stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained, stake.root, stake.sweepsSyncs,
  sweepsSyncs, timeout]
step Claim provider: ['flux_components.steps.claim:ClaimProvider']
step ControllersReady inputs: [asked, cluster, connection, connection.context, controllers, digest, namespace, timeout]
step ControllersReady outputs: [asked, cluster, connection, connection.context, controllers, digest, fingerprint,
  namespace, timeout]
step ControllersReady provider: ['flux_components.steps.ready:ControllersReadyProvider']
step Crds inputs: [claimId, cluster, connection, connection.context, crds, irreplaceable, owner, retained]
step Crds outputs: [claimId, cluster, connection, connection.context, crds, irreplaceable, owner, retained, states]
step Crds provider: ['flux_components.steps.crds:CrdsProvider']
step Guard inputs: [cluster, connection, connection.context, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.installerStake, installerStake.installerStake.claimId, installerStake.installerStake.force,
  installerStake.installerStake.formerSyncs, installerStake.installerStake.isOperator, installerStake.installerStake.objects,
  installerStake.installerStake.owners, installerStake.installerStake.ownsByName, installerStake.installerStake.sweepsSyncs,
  installerStake.instance, installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.pruning, installerStake.retained, installerStake.sweepsSyncs, marked, marking, marking.release,
  marking.unmark, pruning, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId,
  stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.objects,
  stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance,
  stake.isOperator, stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained, stake.root, stake.sweepsSyncs]
step Guard outputs: [cluster, connection, connection.context, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.installerStake, installerStake.installerStake.claimId, installerStake.installerStake.force,
  installerStake.installerStake.formerSyncs, installerStake.installerStake.isOperator, installerStake.installerStake.objects,
  installerStake.installerStake.owners, installerStake.installerStake.ownsByName, installerStake.installerStake.sweepsSyncs,
  installerStake.instance, installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.pruning, installerStake.retained, installerStake.sweepsSyncs, marked, pruning, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId, stake.installerStake.force,
  stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.objects, stake.installerStake.owners,
  stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance, stake.isOperator, stake.objects,
  stake.owners, stake.ownsByName, stake.pruning, stake.retained, stake.root, stake.sweepsSyncs]
step Guard provider: ['flux_components.steps.guard:GuardProvider']
step InstanceReady inputs: [asked, cluster, connection, connection.context, digest, instance, operator, sync, timeout]
step InstanceReady outputs: [asked, cluster, connection, connection.context, digest, installed, instance, operator,
  revision, sync, timeout]
step InstanceReady provider: ['flux_components.steps.ready:InstanceReadyProvider']
step Interlock inputs: [cluster, connection, connection.context, irreplaceable, owner, replaceable]
step Interlock outputs: [cluster, connection, connection.context, irreplaceable, owner, replaceable]
step Interlock provider: ['flux_components.steps.interlock:InterlockProvider']
step Migration inputs: [apiVersions, cluster, connection, connection.context, version]
step Migration outputs: [apiVersions, cluster, connection, connection.context, version]
step Migration provider: ['flux_components.steps.migration:MigrationProvider']
step OperatorHandover inputs: [cluster, connection, connection.context, inGit]
step OperatorHandover outputs: [cluster, connection, connection.context, inGit]
step OperatorHandover provider: ['flux_components.steps.operator_handover:OperatorHandoverProvider']
step Prepare inputs: [cluster, connection, connection.context, instance, version]
step Prepare outputs: [cluster, connection, connection.context, instance, version]
step Prepare provider: ['flux_components.steps.prepare:PrepareProvider']
step Publish inputs: [allowPrune, branch, changes, cluster, connection, connection.context, files, folder, generation,
  gitAccess, gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish outputs: [allowPrune, branch, cluster, commit, connection, connection.context, files, folder, generation,
  gitAccess, gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish provider: ['flux_components.steps.publish:PublishProvider']
step PushRoot inputs: [allowPrune, changes, cluster, connection, connection.context, digest, generation, manifests,
  objects, objects.borrowed, objects.owned, owner, prune, root, tag, url, variables]
step PushRoot outputs: [allowPrune, cluster, connection, connection.context, digest, generation, manifests, objects,
  objects.borrowed, objects.owned, owner, prune, release, root, tag, url, variables]
step PushRoot provider: ['flux_components.steps.push:PushRootProvider']
step Resume inputs: [cluster, connection, connection.context, release, root, source, timeout]
step Resume outputs: [cluster, connection, connection.context, release, root, source, timeout]
step Resume provider: ['flux_components.steps.resume:ResumeProvider']
step Retire inputs: [borrowed, cluster, connection, connection.context, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.objects, stake.owners, stake.ownsByName, stake.root, stake.sweepsSyncs,
  timeout]
step Retire outputs: [borrowed, cluster, connection, connection.context, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.objects, stake.owners, stake.ownsByName, stake.root, stake.sweepsSyncs,
  timeout]
step Retire provider: ['flux_components.steps.retire:RetireProvider']
step SyncReady inputs: [asked, cluster, connection, connection.context, digest, kustomization, release, source,
  timeout]
step SyncReady outputs: [asked, cluster, connection, connection.context, digest, kustomization, release, revision,
  source, timeout]
step SyncReady provider: ['flux_components.steps.ready:SyncReadyProvider']
tags of the root artifact: [generation-6754af9632a2745e-1-<digest>, prod]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit: [flux]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:apps/v1:Deployment: [flux-kustomize-controller,
  flux-source-controller]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ConfigMap: [flux-variables]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Namespace: [flux-cluster-identity,
  flux-namespace]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ResourceQuota: [
  flux-critical-pods]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Secret: [flux-auth]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Service: [flux-source-controller]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ServiceAccount: [
  flux-kustomize-controller, flux-source-controller]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization
: [flux-kustomization, flux-sync-apps-kustomization]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:networking.k8s.io/v1:NetworkPolicy: [
  flux-allow-egress, flux-allow-scraping, flux-allow-webhooks]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole
: [flux-crd-controller, flux-flux-edit, flux-flux-view]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding
: [flux-cluster-reconciler, flux-crd-controller]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository
: [flux-source]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Anchor: [
  flux-anchor-4b43094b]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Claim: [
  flux-claim]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:ControllersReady
: [flux-ready]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Crds: [
  flux-crds]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Guard: [
  flux-guard]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Interlock
: [flux-interlock]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Migration
: [flux-migration]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Publish: [
  flux-publish]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Resume: [
  flux-resume]
urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Retire: [
  flux-retire]
? urn:pulumi:prod.git::flux-components::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:SyncReady
: [flux-root-ready, flux-sync-apps-ready]
urn:pulumi:prod.git::flux-components::pulumi:providers:kubernetes: [flux-FluxBootstrapGit-kubernetes]
urn:pulumi:prod.git::flux-components::pulumi:pulumi:Stack: [flux-components-prod.git]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall: [flux]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:apps/v1:Deployment: [flux-kustomize-controller,
  flux-source-controller]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:core/v1:Namespace: [flux-cluster-identity,
  flux-namespace]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:core/v1:ResourceQuota: [
  flux-critical-pods]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:core/v1:Service: [flux-source-controller]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:core/v1:ServiceAccount: [
  flux-kustomize-controller, flux-source-controller]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:networking.k8s.io/v1:NetworkPolicy: [
  flux-allow-egress, flux-allow-scraping, flux-allow-webhooks]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole
: [flux-crd-controller, flux-flux-edit, flux-flux-view]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding
: [flux-cluster-reconciler, flux-crd-controller]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Anchor: [
  flux-anchor-242075a5]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Claim: [
  flux-claim]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:ControllersReady
: [flux-ready]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Crds: [
  flux-crds]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Guard: [
  flux-guard]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Interlock
: [flux-interlock]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Migration
: [flux-migration]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync: [root, sync-apps]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$kubernetes:core/v1:ConfigMap: [root-variables,
  sync-apps-variables]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$kubernetes:core/v1:Secret: [root-auth,
  sync-apps-auth]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization
: [root-kustomization, sync-apps-kustomization]
? urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository
: [root-source, sync-apps-source]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Anchor: [
  root-anchor-a7dde6a2, sync-apps-anchor-6a3f8383]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Claim: [
  root-claim, sync-apps-claim]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Guard: [
  root-guard, sync-apps-guard]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Interlock: [
  root-interlock, sync-apps-interlock]
urn:pulumi:prod.install::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:SyncReady: [
  root-ready, sync-apps-ready]
urn:pulumi:prod.install::flux-components::pulumi:providers:kubernetes: [flux-FluxInstall-kubernetes]
urn:pulumi:prod.install::flux-components::pulumi:pulumi:Stack: [flux-components-prod.install]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci: [flux]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:apps/v1:Deployment: [flux-kustomize-controller,
  flux-source-controller]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ConfigMap: [flux-variables]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Namespace: [flux-cluster-identity]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ResourceQuota: [
  flux-critical-pods]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Secret: [flux-sync-apps-auth]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Service: [flux-source-controller]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ServiceAccount: [
  flux-kustomize-controller, flux-source-controller]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization
: [flux-kustomization, flux-sync-apps-kustomization]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:networking.k8s.io/v1:NetworkPolicy: [
  flux-allow-egress, flux-allow-scraping, flux-allow-webhooks]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole
: [flux-crd-controller, flux-flux-edit, flux-flux-view]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding
: [flux-cluster-reconciler, flux-crd-controller]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository
: [flux-sync-apps-source]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$kubernetes:source.toolkit.fluxcd.io/v1:OCIRepository
: [flux-source]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Anchor: [
  flux-anchor-61743d60]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Claim: [
  flux-claim]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:ControllersReady
: [flux-ready]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Crds: [
  flux-crds]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Guard: [
  flux-guard]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Interlock
: [flux-interlock]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Migration
: [flux-migration]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:PushRoot
: [flux-publish]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Resume: [
  flux-resume]
urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Retire: [
  flux-retire]
? urn:pulumi:prod.oci::flux-components::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:SyncReady
: [flux-root-ready, flux-sync-apps-ready]
urn:pulumi:prod.oci::flux-components::pulumi:providers:kubernetes: [flux-FluxBootstrapOci-kubernetes]
urn:pulumi:prod.oci::flux-components::pulumi:pulumi:Stack: [flux-components-prod.oci]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance: [flux]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$kubernetes:core/v1:ConfigMap: [flux-variables]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$kubernetes:core/v1:Secret: [flux-auth]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$kubernetes:fluxcd.controlplane.io/v1:FluxInstance
: [flux-instance]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Anchor: [
  flux-anchor-5484f36a]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Claim: [
  flux-claim]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Guard: [
  flux-guard]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:InstanceReady
: [flux-ready]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Interlock
: [flux-interlock]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:OperatorHandover
: [flux-handover]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Prepare
: [flux-prepare]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator: [operator]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:apps/v1:Deployment: [operator-flux-operator]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:core/v1:Namespace: [operator-cluster-identity,
  operator-namespace]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:core/v1:Service: [operator-flux-operator]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:core/v1:ServiceAccount: [
  operator-flux-operator]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole
: [operator-flux-operator-edit, operator-flux-operator-view, operator-flux-web-admin, operator-flux-web-user]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding
: [operator-flux-operator-cluster-admin]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Anchor: [
  operator-anchor-e14930f1]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Claim: [
  operator-claim]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:ControllersReady
: [operator-ready]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Crds: [
  operator-crds]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Guard: [
  operator-guard]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Interlock
: [operator-interlock]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:OperatorHandover
: [operator-handover]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync: [sync-apps]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$kubernetes:core/v1:ConfigMap: [sync-apps-variables]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$kubernetes:core/v1:Secret: [sync-apps-auth]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization
: [sync-apps-kustomization]
? urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository
: [sync-apps-source]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Anchor: [
  sync-apps-anchor-6a3f8383]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Claim: [
  sync-apps-claim]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Guard: [
  sync-apps-guard]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Interlock: [
  sync-apps-interlock]
urn:pulumi:prod.operator::flux-components::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:SyncReady: [
  sync-apps-ready]
urn:pulumi:prod.operator::flux-components::pulumi:providers:kubernetes: [operator-FluxOperator-kubernetes]
urn:pulumi:prod.operator::flux-components::pulumi:pulumi:Stack: [flux-components-prod.operator]
