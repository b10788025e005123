# Written by ./dev record program.
cluster git managers: [flux-components]
cluster git marks: [flux-components/claim, flux-components/object, flux-components/owner]
cluster git owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxBootstrapGit::git']
cluster install managers: [flux-components]
cluster install marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/object,
  flux-components/owner]
cluster install owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxInstall::install', 'organization/urn:pulumi:test::story::flux-components:index:FluxSync::from-artifact',
  'organization/urn:pulumi:test::story::flux-components:index:FluxSync::from-git']
cluster oci managers: [flux-components]
cluster oci marks: [flux-components/claim, flux-components/object, flux-components/owner]
cluster oci owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxBootstrapOci::oci']
cluster operator managers: [flux-components]
cluster operator marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/object,
  flux-components/owner]
cluster operator owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxInstance::instance', 'organization/urn:pulumi:test::story::flux-components:index:FluxOperator::operator']
digest of the folder: ['sha256:3da10345d3814acc50a7a62fd36ac09ea4278a896820b507aca97d08960df2fd']
files in Git: [clusters/git/flux-system/gotk-components.yaml, clusters/git/flux-system/gotk-sync.yaml, clusters/git/flux-system/kustomization.yaml,
  clusters/git/flux-system/settings.yaml]
files in the root artifact: [gotk-components.yaml, gotk-sync.yaml, kustomization.yaml]
outputs of DeployKey: [fingerprint, publicKey]
outputs of FluxBootstrapGit: [commit, namespace, revision, version]
outputs of FluxBootstrapOci: [digest, namespace, revision, version]
outputs of FluxInstall: [namespace, version]
outputs of FluxInstance: [namespace, revision, version]
outputs of FluxOperator: [namespace, version]
outputs of FluxSync: [namespace, objectName, revision]
outputs of OciArtifact: [digest, tag, url]
outputs of SigningKey: [publicKey]
outputs of Stack: [artifact]
step Adopt inputs: [cluster, connection, connection.kubeconfig]
step Adopt outputs: [cluster, connection, connection.kubeconfig]
step Adopt provider: ['flux_components.steps.adopt:AdoptProvider']
step Anchor inputs: [cluster]
step Anchor outputs: [cluster]
step Anchor provider: ['flux_components.steps.claim:AnchorProvider']
step Claim inputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, gitAccess, gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs, installerStake.isOperator,
  installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs, instance,
  isOperator, namespace, notices, objectName, objects, owner, pruning, publishedFiles, publishedFiles.branch, publishedFiles.fingerprints,
  publishedFiles.folder, publishedFiles.message, publishedFiles.url, retained, root, stake, stake.claimId, stake.force,
  stake.formerSyncs, stake.installerStake, stake.installerStake.claimId, stake.installerStake.force, stake.installerStake.formerSyncs,
  stake.installerStake.isOperator, stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName,
  stake.installerStake.sweepsSyncs, stake.instance, stake.isOperator, stake.objects, stake.owners, stake.ownsByName,
  stake.pruning, stake.retained, stake.root, stake.sweepsSyncs, sweepsSyncs, timeout]
step Claim outputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, gitAccess, gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs, installerStake.isOperator,
  installerStake.objects, installerStake.owners, installerStake.ownsByName, installerStake.sweepsSyncs, instance,
  isOperator, namespace, notices, objectName, objects, owner, pruning, publishedFiles, publishedFiles.branch, publishedFiles.fingerprints,
  publishedFiles.folder, publishedFiles.message, publishedFiles.url, retained, root, stake, stake.claimId, stake.force,
  stake.formerSyncs, stake.installerStake, stake.installerStake.claimId, stake.installerStake.force, stake.installerStake.formerSyncs,
  stake.installerStake.isOperator, stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName,
  stake.installerStake.sweepsSyncs, stake.instance, stake.isOperator, stake.objects, stake.owners, stake.ownsByName,
  stake.pruning, stake.retained, stake.root, stake.sweepsSyncs, sweepsSyncs, timeout]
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
  installerStake.formerSyncs, installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.sweepsSyncs, marked, marking, marking.release, marking.unmark, pruning, stake, stake.claimId, stake.force,
  stake.formerSyncs, stake.installerStake, stake.installerStake.claimId, stake.installerStake.force, stake.installerStake.formerSyncs,
  stake.installerStake.isOperator, stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName,
  stake.installerStake.sweepsSyncs, stake.instance, stake.isOperator, stake.objects, stake.owners, stake.ownsByName,
  stake.pruning, stake.retained, stake.root, stake.sweepsSyncs]
step Guard outputs: [cluster, connection, connection.kubeconfig, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.isOperator, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.sweepsSyncs, marked, pruning, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake,
  stake.installerStake.claimId, stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator,
  stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs,
  stake.instance, stake.isOperator, stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained,
  stake.root, stake.sweepsSyncs]
step Guard provider: ['flux_components.steps.guard:GuardProvider']
step HostKeys inputs: [host]
step HostKeys outputs: [host, knownHosts]
step HostKeys provider: ['flux_components.steps.host_keys:HostKeysProvider']
step InstanceReady inputs: [asked, cluster, connection, connection.kubeconfig, digest, instance, operator, sync,
  timeout]
step InstanceReady outputs: [asked, cluster, connection, connection.kubeconfig, digest, installed, instance, operator,
  revision, sync, timeout]
step InstanceReady provider: ['flux_components.steps.ready:InstanceReadyProvider']
step Interlock inputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock outputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock provider: ['flux_components.steps.interlock:InterlockProvider']
step Migration inputs: [apiVersions, cluster, connection, connection.kubeconfig, version]
step Migration outputs: [apiVersions, cluster, connection, connection.kubeconfig, version]
step Migration provider: ['flux_components.steps.migration:MigrationProvider']
step OperatorHandover inputs: [cluster, connection, connection.kubeconfig, inGit]
step OperatorHandover outputs: [cluster, connection, connection.kubeconfig, inGit]
step OperatorHandover provider: ['flux_components.steps.operator_handover:OperatorHandoverProvider']
step Prepare inputs: [cluster, connection, connection.kubeconfig, instance, version]
step Prepare outputs: [cluster, connection, connection.kubeconfig, instance, version]
step Prepare provider: ['flux_components.steps.prepare:PrepareProvider']
step Publish inputs: [allowPrune, branch, changes, cluster, connection, connection.kubeconfig, files, folder, gitAccess,
  gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish outputs: [allowPrune, branch, cluster, commit, connection, connection.kubeconfig, files, folder, gitAccess,
  gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish provider: ['flux_components.steps.publish:PublishProvider']
step Push inputs: [changes, digest, manifests, owner, tag, url]
step Push outputs: [digest, manifests, owner, tag, url]
step Push provider: ['flux_components.steps.push:PushProvider']
step PushRoot inputs: [allowPrune, changes, cluster, connection, connection.kubeconfig, digest, manifests, objects,
  objects.borrowed, objects.owned, owner, prune, root, tag, url, variables]
step PushRoot outputs: [allowPrune, cluster, connection, connection.kubeconfig, digest, manifests, objects, objects.borrowed,
  objects.owned, owner, prune, release, root, tag, url, variables]
step PushRoot provider: ['flux_components.steps.push:PushRootProvider']
step Resume inputs: [cluster, connection, connection.kubeconfig, release, root, source, timeout]
step Resume outputs: [cluster, connection, connection.kubeconfig, release, root, source, timeout]
step Resume provider: ['flux_components.steps.resume:ResumeProvider']
step Retire inputs: [borrowed, cluster, connection, connection.kubeconfig, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.objects, stake.owners, stake.ownsByName, stake.root, stake.sweepsSyncs,
  timeout]
step Retire outputs: [borrowed, cluster, connection, connection.kubeconfig, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.objects, stake.owners, stake.ownsByName, stake.root, stake.sweepsSyncs,
  timeout]
step Retire provider: ['flux_components.steps.retire:RetireProvider']
step Seed inputs: [cluster, connection, connection.kubeconfig, hasSecrets, objects, root]
step Seed outputs: [cluster, connection, connection.kubeconfig, hasSecrets, objects, root]
step Seed provider: ['flux_components.steps.seed:SeedProvider']
step SyncReady inputs: [asked, cluster, connection, connection.kubeconfig, digest, kustomization, release, source,
  timeout]
step SyncReady outputs: [asked, cluster, connection, connection.kubeconfig, digest, kustomization, release, revision,
  source, timeout]
step SyncReady provider: ['flux_components.steps.ready:SyncReadyProvider']
tags of the root artifact: [owner-<state>, owner-b9f4f82eda034641, prod, sha256-<digest>.sig]
urn:pulumi:test::story::flux-components:index:DeployKey: [deploy-key]
urn:pulumi:test::story::flux-components:index:DeployKey$tls:index/privateKey:PrivateKey: [deploy-key-key]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit: [git]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:apps/v1:Deployment: [git-kustomize-controller,
  git-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ConfigMap: [git-variables]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Namespace: [git-cluster-identity,
  git-namespace]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ResourceQuota: [git-critical-pods]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Secret: [git-auth, git-pull-secret,
  git-sync-packed-proxy, git-sync-packed-registry, git-sync-packed-tls, git-sync-packed-verify, git-variables]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Service: [git-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ServiceAccount: [git-kustomize-controller,
  git-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization: [
  git-kustomization, git-sync-apps-kustomization, git-sync-packed-kustomization]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:networking.k8s.io/v1:NetworkPolicy: [
  git-allow-egress, git-allow-scraping, git-allow-webhooks]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole: [
  git-crd-controller, git-flux-edit, git-flux-view]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding: [
  git-cluster-reconciler, git-crd-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository: [
  git-source]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:source.toolkit.fluxcd.io/v1:OCIRepository: [
  git-sync-packed-source]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Adopt: [git-adopt]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Anchor: [git-anchor-41793359]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Claim: [git-claim]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:ControllersReady: [
  git-ready]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Crds: [git-crds]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Guard: [git-guard]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:HostKeys: [
  git-host-keys, git-push-host-keys]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Interlock: [
  git-interlock]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Migration: [
  git-migration]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Publish: [
  git-publish]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Resume: [git-resume]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Retire: [git-retire]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Seed: [git-seed]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:SyncReady: [
  git-root-ready, git-sync-apps-ready, git-sync-packed-ready]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci: [oci]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:apps/v1:Deployment: [oci-kustomize-controller,
  oci-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ConfigMap: [oci-variables]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Namespace: [oci-cluster-identity]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ResourceQuota: [oci-critical-pods]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Secret: [oci-pull-secret, oci-registry,
  oci-sync-apps-auth, oci-tls, oci-variables, oci-verify]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:Service: [oci-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:core/v1:ServiceAccount: [oci-kustomize-controller,
  oci-source-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization: [
  oci-kustomization, oci-sync-apps-kustomization]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:networking.k8s.io/v1:NetworkPolicy: [
  oci-allow-egress, oci-allow-scraping, oci-allow-webhooks]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole: [
  oci-crd-controller, oci-flux-edit, oci-flux-view]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding: [
  oci-cluster-reconciler, oci-crd-controller]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository: [
  oci-sync-apps-source]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$kubernetes:source.toolkit.fluxcd.io/v1:OCIRepository: [
  oci-source]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Adopt: [oci-adopt]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Anchor: [oci-anchor-03a96afb]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Claim: [oci-claim]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:ControllersReady: [
  oci-ready]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Crds: [oci-crds]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Guard: [oci-guard]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:HostKeys: [
  oci-sync-apps-host-keys]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Interlock: [
  oci-interlock]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Migration: [
  oci-migration]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:PushRoot: [
  oci-publish]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Resume: [oci-resume]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:Retire: [oci-retire]
urn:pulumi:test::story::flux-components:index:FluxBootstrapOci$pulumi-python:dynamic/flux-components:SyncReady: [
  oci-root-ready, oci-sync-apps-ready]
urn:pulumi:test::story::flux-components:index:FluxInstall: [install]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:apps/v1:Deployment: [install-helm-controller,
  install-image-automation-controller, install-image-reflector-controller, install-kustomize-controller, install-notification-controller,
  install-source-controller, install-source-watcher]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:Namespace: [install-cluster-identity,
  install-namespace]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:ResourceQuota: [install-critical-pods]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:Secret: [install-pull-secret]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:Service: [install-notification-controller,
  install-source-controller, install-source-watcher, install-webhook-receiver]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:core/v1:ServiceAccount: [install-helm-controller,
  install-image-automation-controller, install-image-reflector-controller, install-kustomize-controller, install-notification-controller,
  install-source-controller, install-source-watcher]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:networking.k8s.io/v1:NetworkPolicy: [install-allow-egress,
  install-allow-scraping, install-allow-webhooks]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole: [
  install-crd-controller, install-flux-edit, install-flux-view]
urn:pulumi:test::story::flux-components:index:FluxInstall$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding: [
  install-cluster-reconciler, install-crd-controller]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Adopt: [install-adopt]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Anchor: [install-anchor-08f703d6]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Claim: [install-claim]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:ControllersReady: [
  install-ready]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Crds: [install-crds]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Guard: [install-guard]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Interlock: [install-interlock]
urn:pulumi:test::story::flux-components:index:FluxInstall$pulumi-python:dynamic/flux-components:Migration: [install-migration]
urn:pulumi:test::story::flux-components:index:FluxInstance: [instance]
urn:pulumi:test::story::flux-components:index:FluxInstance$kubernetes:core/v1:ConfigMap: [instance-variables]
urn:pulumi:test::story::flux-components:index:FluxInstance$kubernetes:core/v1:Secret: [instance-auth, instance-pull-secret,
  instance-variables]
urn:pulumi:test::story::flux-components:index:FluxInstance$kubernetes:fluxcd.controlplane.io/v1:FluxInstance: [
  instance-instance]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Adopt: [instance-adopt]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Anchor: [instance-anchor-f5740f64]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Claim: [instance-claim]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Guard: [instance-guard]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:HostKeys: [instance-host-keys]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:InstanceReady: [
  instance-ready]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Interlock: [instance-interlock]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:OperatorHandover: [
  instance-handover]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Prepare: [instance-prepare]
urn:pulumi:test::story::flux-components:index:FluxOperator: [operator]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:apps/v1:Deployment: [operator-flux-operator]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:core/v1:Namespace: [operator-cluster-identity,
  operator-namespace]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:core/v1:Secret: [operator-pull-secret]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:core/v1:Service: [operator-flux-operator]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:core/v1:ServiceAccount: [operator-flux-operator]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:rbac.authorization.k8s.io/v1:ClusterRole: [
  operator-flux-operator-edit, operator-flux-operator-view, operator-flux-web-admin, operator-flux-web-user]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding: [
  operator-flux-operator-cluster-admin]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Adopt: [operator-adopt]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Anchor: [operator-anchor-e14930f1]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Claim: [operator-claim]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:ControllersReady: [
  operator-ready]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Crds: [operator-crds]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Guard: [operator-guard]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Interlock: [operator-interlock]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:OperatorHandover: [
  operator-handover]
urn:pulumi:test::story::flux-components:index:FluxSync: [from-artifact, from-git]
urn:pulumi:test::story::flux-components:index:FluxSync$kubernetes:core/v1:ConfigMap: [from-git-variables]
urn:pulumi:test::story::flux-components:index:FluxSync$kubernetes:core/v1:Secret: [from-artifact-proxy, from-artifact-registry,
  from-artifact-tls, from-artifact-verify, from-git-auth, from-git-decryption, from-git-variables]
urn:pulumi:test::story::flux-components:index:FluxSync$kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization: [
  from-artifact-kustomization, from-git-kustomization]
urn:pulumi:test::story::flux-components:index:FluxSync$kubernetes:source.toolkit.fluxcd.io/v1:GitRepository: [from-git-source]
urn:pulumi:test::story::flux-components:index:FluxSync$kubernetes:source.toolkit.fluxcd.io/v1:OCIRepository: [from-artifact-source]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Adopt: [from-git-adopt]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Anchor: [from-artifact-anchor-e0458f9c,
  from-git-anchor-343281d3]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Claim: [from-artifact-claim,
  from-git-claim]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Guard: [from-artifact-guard,
  from-git-guard]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:HostKeys: [from-git-host-keys]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:Interlock: [from-artifact-interlock,
  from-git-interlock]
urn:pulumi:test::story::flux-components:index:FluxSync$pulumi-python:dynamic/flux-components:SyncReady: [from-artifact-ready,
  from-git-ready]
urn:pulumi:test::story::flux-components:index:OciArtifact: [artifact]
urn:pulumi:test::story::flux-components:index:OciArtifact$pulumi-python:dynamic/flux-components:Push: [artifact-push]
urn:pulumi:test::story::flux-components:index:SigningKey: [signing-key]
urn:pulumi:test::story::flux-components:index:SigningKey$tls:index/privateKey:PrivateKey: [signing-key-key]
urn:pulumi:test::story::pulumi:providers:kubernetes: [flux-components-kustomize, git, git-FluxBootstrapGit-kubernetes,
  install, install-FluxInstall-kubernetes, oci, oci-FluxBootstrapOci-kubernetes, operator, operator-FluxOperator-kubernetes]
urn:pulumi:test::story::pulumi:pulumi:Stack: [story-test]
writers in Git: ['# Written by the stack 49f739855b8e7b87 from the state <state>']
