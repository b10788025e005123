# Written by ./dev record managed_by_git.
cluster git managers: [flux-components]
cluster git marks: [flux-components/claim, flux-components/managed-by, flux-components/object, flux-components/owner]
cluster git owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxBootstrapGit::git']
cluster operator managers: [flux-components]
cluster operator marks: [flux-components/claim, flux-components/guarded, flux-components/installer, flux-components/managed-by,
  flux-components/object, flux-components/owner]
cluster operator owners: ['organization/urn:pulumi:test::story::flux-components:index:FluxInstance::instance', 'organization/urn:pulumi:test::story::flux-components:index:FluxOperator::operator']
outputs of FluxBootstrapGit: [commit, namespace, revision, version]
outputs of FluxInstance: [namespace, revision, version]
outputs of FluxOperator: [namespace, version]
step Claim inputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs,
  installerStake.isOperator, installerStake.managedByGit, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.sweepsSyncs, instance, isOperator, managedByGit, namespace, notices, objects, owner, pruning, retained,
  root, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId,
  stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.managedByGit,
  stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs,
  stake.instance, stake.isOperator, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.pruning,
  stake.retained, stake.root, stake.sweepsSyncs, sweepsSyncs, timeout]
step Claim outputs: [borrowed, claimId, cluster, connection, connection.kubeconfig, forceDestroy, formerObjects,
  formerOwners, handedOver, installerStake, installerStake.claimId, installerStake.force, installerStake.formerSyncs,
  installerStake.isOperator, installerStake.managedByGit, installerStake.objects, installerStake.owners, installerStake.ownsByName,
  installerStake.sweepsSyncs, instance, isOperator, managedByGit, namespace, notices, objects, owner, pruning, retained,
  root, stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId,
  stake.installerStake.force, stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.managedByGit,
  stake.installerStake.objects, stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs,
  stake.instance, stake.isOperator, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.pruning,
  stake.retained, stake.root, stake.sweepsSyncs, sweepsSyncs, timeout]
step Claim provider: ['flux_components.steps.claim:ClaimProvider']
step Crds inputs: [cluster, connection, connection.kubeconfig, crds, managedByGit, owner, retained]
step Crds outputs: [cluster, connection, connection.kubeconfig, crds, managedByGit, owner, retained, states]
step Crds provider: ['flux_components.steps.crds:CrdsProvider']
step Guard inputs: [cluster, connection, connection.kubeconfig, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.isOperator, installerStake.managedByGit, installerStake.objects, installerStake.owners,
  installerStake.ownsByName, installerStake.sweepsSyncs, marked, marking, marking.release, marking.unmark, pruning,
  stake, stake.claimId, stake.force, stake.formerSyncs, stake.installerStake, stake.installerStake.claimId, stake.installerStake.force,
  stake.installerStake.formerSyncs, stake.installerStake.isOperator, stake.installerStake.managedByGit, stake.installerStake.objects,
  stake.installerStake.owners, stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance,
  stake.isOperator, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained,
  stake.root, stake.sweepsSyncs]
step Guard outputs: [cluster, connection, connection.kubeconfig, installerStake, installerStake.claimId, installerStake.force,
  installerStake.formerSyncs, installerStake.isOperator, installerStake.managedByGit, installerStake.objects, installerStake.owners,
  installerStake.ownsByName, installerStake.sweepsSyncs, marked, pruning, stake, stake.claimId, stake.force, stake.formerSyncs,
  stake.installerStake, stake.installerStake.claimId, stake.installerStake.force, stake.installerStake.formerSyncs,
  stake.installerStake.isOperator, stake.installerStake.managedByGit, stake.installerStake.objects, stake.installerStake.owners,
  stake.installerStake.ownsByName, stake.installerStake.sweepsSyncs, stake.instance, stake.isOperator, stake.managedByGit,
  stake.objects, stake.owners, stake.ownsByName, stake.pruning, stake.retained, stake.root, stake.sweepsSyncs]
step Guard provider: ['flux_components.steps.guard:GuardProvider']
step Handover inputs: [adopt, cluster, connection, connection.kubeconfig, objects, retained, root, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.root,
  stake.sweepsSyncs, starts, timeout]
step Handover outputs: [adopt, cluster, connection, connection.kubeconfig, objects, retained, root, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.root,
  stake.sweepsSyncs, timeout]
step Handover provider: ['flux_components.steps.handover:HandoverProvider']
step HostKeys inputs: [host]
step HostKeys outputs: [host, knownHosts]
step HostKeys provider: ['flux_components.steps.host_keys:HostKeysProvider']
step Interlock inputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock outputs: [cluster, connection, connection.kubeconfig, irreplaceable, owner, replaceable]
step Interlock provider: ['flux_components.steps.interlock:InterlockProvider']
step NamespaceSeed inputs: [adopt, cluster, connection, connection.kubeconfig, objects, retained, root, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.root,
  stake.sweepsSyncs, starts]
step NamespaceSeed outputs: [adopt, cluster, connection, connection.kubeconfig, objects, retained, root, stake,
  stake.claimId, stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName,
  stake.root, stake.sweepsSyncs]
step NamespaceSeed provider: ['flux_components.steps.handover:NamespaceSeedProvider']
step OperatorHandover inputs: [cluster, connection, connection.kubeconfig, inGit, seeded, seeded.manifests, seeded.version]
step OperatorHandover outputs: [cluster, connection, connection.kubeconfig, inGit, seeded, seeded.manifests, seeded.version]
step OperatorHandover provider: ['flux_components.steps.operator_handover:OperatorHandoverProvider']
step OperatorSeed inputs: [claimId, cluster, connection, connection.kubeconfig, irreplaceable, owner, released,
  seeds, toApply]
step OperatorSeed outputs: [claimId, cluster, connection, connection.kubeconfig, irreplaceable, owner, released,
  seeds]
step OperatorSeed provider: ['flux_components.steps.operator_handover:OperatorSeedProvider']
step OperatorStatus inputs: [cluster, connection, connection.kubeconfig, digest, subject]
step OperatorStatus outputs: [cluster, connection, connection.kubeconfig, digest, running, running.revision, running.version,
  subject]
step OperatorStatus provider: ['flux_components.steps.operator_handover:OperatorStatusProvider']
step Prepare inputs: [cluster, connection, connection.kubeconfig, instance, version]
step Prepare outputs: [cluster, connection, connection.kubeconfig, instance, version]
step Prepare provider: ['flux_components.steps.prepare:PrepareProvider']
step Publish inputs: [allowPrune, branch, changes, cluster, connection, connection.kubeconfig, files, folder, gitAccess,
  gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  managedByGit, message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish outputs: [allowPrune, branch, cluster, commit, connection, connection.kubeconfig, files, folder, gitAccess,
  gitAccess.authorName, gitAccess.credentials, gitAccess.credentials.identity, gitAccess.credentials.known_hosts,
  managedByGit, message, objects, objects.borrowed, objects.owned, overlay, prune, push, root, url, variables, version]
step Publish provider: ['flux_components.steps.publish:PublishProvider']
step Resume inputs: [cluster, connection, connection.kubeconfig, release, root, source, timeout]
step Resume outputs: [cluster, connection, connection.kubeconfig, release, root, source, timeout]
step Resume provider: ['flux_components.steps.resume:ResumeProvider']
step Retire inputs: [borrowed, cluster, connection, connection.kubeconfig, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.root,
  stake.sweepsSyncs, timeout]
step Retire outputs: [borrowed, cluster, connection, connection.kubeconfig, namespace, release, stake, stake.claimId,
  stake.force, stake.formerSyncs, stake.managedByGit, stake.objects, stake.owners, stake.ownsByName, stake.root,
  stake.sweepsSyncs, timeout]
step Retire provider: ['flux_components.steps.retire:RetireProvider']
step Running inputs: [cluster, connection, connection.kubeconfig, root]
step Running outputs: [cluster, connection, connection.kubeconfig, root]
step Running provider: ['flux_components.steps.handover:RunningProvider']
step SeededInstanceReady inputs: [cluster, connection, connection.kubeconfig, digest, instance, operator, sync,
  timeout]
step SeededInstanceReady outputs: [cluster, connection, connection.kubeconfig, digest, installed, instance, operator,
  revision, sync, timeout]
step SeededInstanceReady provider: ['flux_components.steps.operator_handover:SeededInstanceReadyProvider']
step SeededOperatorReady inputs: [cluster, connection, connection.kubeconfig, controllers, digest, namespace, timeout]
step SeededOperatorReady outputs: [cluster, connection, connection.kubeconfig, controllers, digest, namespace, timeout]
step SeededOperatorReady provider: ['flux_components.steps.operator_handover:SeededOperatorReadyProvider']
step SyncReady inputs: [cluster, connection, connection.kubeconfig, digest, kustomization, source, timeout]
step SyncReady outputs: [cluster, connection, connection.kubeconfig, digest, kustomization, revision, source, timeout]
step SyncReady provider: ['flux_components.steps.ready:SyncReadyProvider']
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit: [git]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:ConfigMap: [git-variables]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Namespace: [git-cluster-identity]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$kubernetes:core/v1:Secret: [git-auth]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Claim: [git-claim]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Crds: [git-crds]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Guard: [git-guard]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Handover: [
  git-handover]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:HostKeys: [
  git-host-keys]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Interlock: [
  git-interlock]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:NamespaceSeed: [
  git-namespace-seed]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Publish: [
  git-publish]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Resume: [git-resume]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Retire: [git-retire]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:Running: [
  git-running]
urn:pulumi:test::story::flux-components:index:FluxBootstrapGit$pulumi-python:dynamic/flux-components:SyncReady: [
  git-root-ready]
urn:pulumi:test::story::flux-components:index:FluxInstance: [instance]
urn:pulumi:test::story::flux-components:index:FluxInstance$kubernetes:core/v1:ConfigMap: [instance-variables]
urn:pulumi:test::story::flux-components:index:FluxInstance$kubernetes:core/v1:Secret: [instance-auth]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Claim: [instance-claim]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Guard: [instance-guard]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:HostKeys: [instance-host-keys]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Interlock: [instance-interlock]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:OperatorHandover: [
  instance-handover]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:OperatorSeed: [
  instance-seed]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:OperatorStatus: [
  instance-status]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:Prepare: [instance-prepare]
urn:pulumi:test::story::flux-components:index:FluxInstance$pulumi-python:dynamic/flux-components:SeededInstanceReady: [
  instance-ready]
urn:pulumi:test::story::flux-components:index:FluxOperator: [operator]
urn:pulumi:test::story::flux-components:index:FluxOperator$kubernetes:core/v1:Namespace: [operator-cluster-identity,
  operator-namespace]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Claim: [operator-claim]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Crds: [operator-crds]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Guard: [operator-guard]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:Interlock: [operator-interlock]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:OperatorHandover: [
  operator-handover]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:OperatorSeed: [
  operator-seed]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:OperatorStatus: [
  operator-status]
urn:pulumi:test::story::flux-components:index:FluxOperator$pulumi-python:dynamic/flux-components:SeededOperatorReady: [
  operator-ready]
urn:pulumi:test::story::pulumi:providers:kubernetes: [git, git-FluxBootstrapGit-kubernetes, operator, operator-FluxOperator-kubernetes]
urn:pulumi:test::story::pulumi:pulumi:Stack: [story-test]
