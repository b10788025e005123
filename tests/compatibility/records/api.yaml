# Written by ./dev record api.
AccessKeyAuth has: [access_key, secret_key]
AccessKeyAuth requires: [access_key and secret_key]
AccessKeyAuth takes: [access_key, access_key at 1, secret_key, secret_key at 2]
AgeKey defaults: [drop=()]
AgeKey has: [keys, private_key, recipient, recipients]
AgeKey requires: [name]
AgeKey takes: [drop, name, name at 1, opts, opts at 2, protect, rotation]
ArtifactError is: [FluxError]
BasicAuth has: [password, username]
BasicAuth requires: [password and username]
BasicAuth takes: [password, password at 2, username, username at 1]
BearerAuth has: [token]
BearerAuth requires: [token]
BearerAuth takes: [token, token at 1]
BucketSource defaults: [insecure=False, suspend=False]
BucketSource has: [auth, bucket, endpoint, ignore, insecure, prefix, provider, proxy, region, sts, suspend, timeout,
  tls]
BucketSource requires: [bucket and endpoint]
BucketSource takes: [auth, bucket, bucket at 1, endpoint, ignore, insecure, prefix, provider, proxy, region, sts,
  suspend, timeout, tls]
ClusterError is: [FluxError]
CommitOptions defaults: [author_name='Flux', push=True]
CommitOptions has: [author_email, author_name, key_id, message, message_appendix, passphrase, push, review_branch,
  signing_key]
CommitOptions requires: [nothing]
CommitOptions takes: [author_email, author_name, key_id, message, message_appendix, passphrase, push, review_branch,
  signing_key]
ControllerOptions defaults: [extra_args=(), tolerations=(), topology_spread=()]
ControllerOptions has: [affinity, annotations, anti_affinity, env, extra_args, labels, node_selector, priority_class,
  replicas, resources, service_account_annotations, tolerations, topology_spread]
ControllerOptions requires: [nothing]
ControllerOptions takes: [affinity, annotations, anti_affinity, env, extra_args, labels, node_selector, priority_class,
  replicas, resources, service_account_annotations, tolerations, topology_spread]
Controllers defaults: [cluster_domain='cluster.local', cluster_type='kubernetes', 'components=(''source-controller'',
    ''kustomize-controller'', ''helm-controller'', ''notification-controller'')', components_extra=(), extra_args=(),
  first_host_port=23400, host_network=False, log_level='info', multitenant=False, multitenant_workload_identity=False,
  network_policy=True, patches=(), registry='ghcr.io/fluxcd', toleration_keys=(), tolerations=(), topology_spread=(),
  watch_all_namespaces=True]
Controllers has: [affinity, annotations, anti_affinity, api_server, cluster_domain, cluster_type, components, components_extra,
  dns_policy, env, extra_args, first_host_port, host_network, image_digests, image_pull_secret, labels, log_level,
  multitenant, multitenant_workload_identity, network_policy, node_selector, object_level_workload_identity, overrides,
  patches, priority_class, registry, registry_credentials, replicas, resources, service_account_annotations, sharding,
  size, storage, tenant_decryption_service_account, tenant_kubeconfig_service_account, tenant_service_account, tolerate_not_ready,
  toleration_keys, tolerations, topology_spread, watch_all_namespaces]
Controllers is: [ControllerOptions]
Controllers requires: [nothing]
Controllers takes: [affinity, annotations, anti_affinity, api_server, cluster_domain, cluster_type, components,
  components_extra, dns_policy, env, extra_args, first_host_port, host_network, image_digests, image_pull_secret,
  labels, log_level, multitenant, multitenant_workload_identity, network_policy, node_selector, object_level_workload_identity,
  overrides, patches, priority_class, registry, registry_credentials, replicas, resources, service_account_annotations,
  sharding, size, storage, tenant_decryption_service_account, tenant_kubeconfig_service_account, tenant_service_account,
  tolerate_not_ready, toleration_keys, tolerations, topology_spread, watch_all_namespaces]
DeliveryArgs requires: [nothing]
DeliveryArgs takes: [allow_prune, always_substitute, build_metadata, common_annotations, common_labels, components,
  decryption, drift_interval, force, health_check_expressions, health_checks, ignore_drift, ignore_missing_components,
  images, interval, name_prefix, name_suffix, patches, path, prune, prune_on_destroy, remote_kubeconfig, retry_interval,
  service_account, suspend, target_namespace, timeout, variables, variables_from]
Dependency has: [name, namespace, ready_expr]
Dependency requires: [name]
Dependency takes: [name, name at 1, namespace, ready_expr]
DeployKey defaults: [algorithm='ed25519']
DeployKey has: [fingerprint, private_key, public_key]
DeployKey requires: [name]
DeployKey takes: [algorithm, name, name at 1, opts, opts at 2, rotation]
DistributionError is: [FluxError]
DockerConfigAuth has: [config]
DockerConfigAuth requires: [config]
DockerConfigAuth takes: [config, config at 1]
Existing has: [target]
Existing requires: [target]
Existing takes: [target, target at 1]
FluxBootstrapGit defaults: [delete_files=False, managed_by='pulumi', secret_name='flux-system', syncs=()]
FluxBootstrapGit has: [claim, commit, crds, deployments, guard, migration, namespace, namespace_resource, objects,
  provider, publish, pull_secret, ready, resume, revision, root, syncs, version]
FluxBootstrapGit is: [Installer]
FluxBootstrapGit requires: [name and source and version]
FluxBootstrapGit takes: [adopt, allow_prune, always_substitute, build_metadata, commit_options, common_annotations,
  common_labels, components, controllers, decryption, delete_files, distribution, drift_interval, force, force_destroy,
  health_check_expressions, health_checks, ignore_drift, ignore_missing_components, images, interval, managed_by,
  name, name at 1, name_prefix, name_suffix, namespace, opts, opts at 2, patches, path, protect, prune, prune_on_destroy,
  push_auth, push_proxy, push_tls, ready_timeout, remote_kubeconfig, retain, retry_interval, secret_name, service_account,
  shared_generation, source, suspend, syncs, target_namespace, timeout, variables, variables_from, version, wait_for_ready]
FluxBootstrapOci defaults: [syncs=()]
FluxBootstrapOci has: [claim, crds, deployments, digest, guard, migration, namespace, namespace_resource, objects,
  provider, publish, pull_secret, ready, resume, revision, root, syncs, version]
FluxBootstrapOci is: [Installer]
FluxBootstrapOci requires: [name and source and version]
FluxBootstrapOci takes: [adopt, allow_prune, always_substitute, build_metadata, common_annotations, common_labels,
  components, controllers, decryption, distribution, drift_interval, force, force_destroy, health_check_expressions,
  health_checks, ignore_drift, ignore_missing_components, images, interval, name, name at 1, name_prefix, name_suffix,
  namespace, opts, opts at 2, patches, path, protect, prune, prune_on_destroy, push_auth, push_proxy, push_tls,
  ready_timeout, remote_kubeconfig, retain, retry_interval, service_account, shared_generation, signing, source,
  suspend, syncs, target_namespace, timeout, variables, variables_from, version, wait_for_ready]
FluxHelmRelease defaults: [after=()]
FluxHelmRelease has: [claim, config_map, guard, helm_release, host_keys, namespace, object_name, provider, ready,
  release_name, secrets, source, version]
FluxHelmRelease requires: [name and source]
FluxHelmRelease takes: [adopt, after, allow_prune, chart, create_namespace, force_destroy, install, interval, name,
  name at 1, namespace, object_name, opts, opts at 2, protect, prune_on_destroy, ready_timeout, reconcile_strategy,
  release_name, retain, service_account, source, storage_namespace, suspend, target_namespace, timeout, values,
  values_from, version, wait_for_ready]
FluxInstall has: [claim, crds, deployments, guard, migration, namespace, namespace_resource, objects, provider,
  pull_secret, ready, version]
FluxInstall is: [Installer]
FluxInstall requires: [name and version]
FluxInstall takes: [adopt, controllers, distribution, force_destroy, name, name at 1, namespace, opts, opts at 2,
  protect, ready_timeout, retain, version, wait_for_ready]
FluxInstance defaults: [managed_by='pulumi']
FluxInstance has: [claim, config_map, guard, host_keys, instance, manifest, namespace, prepare, provider, pull_secret,
  ready, revision, secrets, version]
FluxInstance is: [Installer]
FluxInstance requires: [name and version]
FluxInstance takes: [adopt, allow_prune, always_substitute, build_metadata, common_annotations, common_labels, components,
  controllers, decryption, distribution, distribution_auth, drift_interval, force, force_destroy, health_check_expressions,
  health_checks, ignore_drift, ignore_missing_components, images, interval, managed_by, migrate_resources, name,
  name at 1, name_prefix, name_suffix, operator, opts, opts at 2, patches, path, protect, prune, prune_on_destroy,
  ready_timeout, reconcile_artifact_every, reconcile_every, reconcile_timeout, remote_kubeconfig, retain, retry_interval,
  service_account, source, suspend, sync_name, target_namespace, timeout, variables, variables_from, variant, version,
  wait, wait_for_ready]
FluxOperator defaults: [managed_by='pulumi']
FluxOperator has: [claim, crds, deployments, guard, namespace, namespace_resource, objects, provider, pull_secret,
  ready, version]
FluxOperator requires: [name and version]
FluxOperator takes: [adopt, controllers, distribution, force_destroy, managed_by, name, name at 1, namespace, opts,
  opts at 2, protect, ready_timeout, retain, version, wait_for_ready]
FluxReceiver defaults: [resources=()]
FluxReceiver has: [claim, guard, namespace, object_name, path, provider, ready, receiver, secret, token]
FluxReceiver requires: [name and type]
FluxReceiver takes: [adopt, events, force_destroy, install, name, name at 1, namespace, object_name, opts, opts
    at 2, protect, ready_timeout, resource_filter, resources, retain, rotation, token, type, wait_for_ready]
FluxSync defaults: [after=()]
FluxSync has: [claim, config_map, guard, host_keys, kustomization, namespace, object_name, provider, ready, revision,
  secrets, source]
FluxSync requires: [name and source]
FluxSync takes: [adopt, after, allow_prune, always_substitute, build_metadata, common_annotations, common_labels,
  components, decryption, drift_interval, force, force_destroy, health_check_expressions, health_checks, ignore_drift,
  ignore_missing_components, images, install, interval, name, name at 1, name_prefix, name_suffix, namespace, object_name,
  opts, opts at 2, patches, path, protect, prune, prune_on_destroy, ready_timeout, remote_kubeconfig, retain, retry_interval,
  service_account, source, suspend, target_namespace, timeout, variables, variables_from, wait_for_ready]
GitError is: [FluxError]
GitHubAppAuth has: [app_id, base_url, client_id, installation_id, installation_owner, private_key]
GitHubAppAuth requires: [private_key]
GitHubAppAuth takes: [app_id, base_url, client_id, installation_id, installation_owner, private_key]
GitSource defaults: [include=(), recurse_submodules=False, sparse_checkout=(), suspend=False]
GitSource has: [auth, branch, commit, ignore, include, provider, proxy, recurse_submodules, ref, semver, sparse_checkout,
  suspend, tag, timeout, tls, url, verify, verify_mode]
GitSource requires: [url]
GitSource takes: [auth, branch, commit, ignore, include, provider, proxy, recurse_submodules, ref, semver, sparse_checkout,
  suspend, tag, timeout, tls, url, url at 1, verify, verify_mode]
HealthCheckExpression has: [api_version, current, failed, in_progress, kind]
HealthCheckExpression requires: [api_version and current]
HealthCheckExpression takes: [api_version, current, failed, in_progress, kind]
HelmPrerequisite has: [claim, release, release_name, target_namespace, version]
HelmPrerequisite requires: [name and target_namespace]
HelmPrerequisite takes: [adopt, chart, create_namespace, name, name at 1, opts, opts at 2, protect, ready_timeout,
  release_name, retain, source, target_namespace, values, version, wait_for_ready]
HelmPrerequisiteArgs requires: [target_namespace]
HelmPrerequisiteArgs takes: [adopt, chart, create_namespace, protect, ready_timeout, release_name, retain, source,
  target_namespace, values, version, wait_for_ready]
HelmReleaseArgs requires: [source]
HelmReleaseArgs takes: [adopt, allow_prune, chart, create_namespace, force_destroy, interval, protect, prune_on_destroy,
  ready_timeout, reconcile_strategy, release_name, retain, service_account, source, storage_namespace, suspend,
  target_namespace, timeout, values, values_from, version, wait_for_ready]
HelmSource has: [auth, timeout, tls, url]
HelmSource requires: [url]
HelmSource takes: [auth, timeout, tls, url, url at 1]
IgnoreDrift has: [paths, target]
IgnoreDrift requires: [paths]
IgnoreDrift takes: [paths, paths at 1, target]
Image has: [digest, name, new_name, new_tag]
Image requires: [name]
Image takes: [digest, name, name at 1, new_name, new_tag]
Include has: [from_path, repository, to_path]
Include requires: [repository]
Include takes: [from_path, repository, repository at 1, to_path]
InstallArgs requires: [version]
InstallArgs takes: [adopt, controllers, distribution, force_destroy, namespace, protect, ready_timeout, retain,
  version, wait_for_ready]
Installer has: [claim, guard, namespace, provider, pull_secret, ready, version]
InstanceArgs requires: [version]
InstanceArgs takes: [adopt, allow_prune, always_substitute, build_metadata, common_annotations, common_labels, components,
  controllers, decryption, distribution, distribution_auth, drift_interval, force, force_destroy, health_check_expressions,
  health_checks, ignore_drift, ignore_missing_components, images, interval, migrate_resources, name_prefix, name_suffix,
  patches, path, protect, prune, prune_on_destroy, ready_timeout, reconcile_artifact_every, reconcile_every, reconcile_timeout,
  remote_kubeconfig, retain, retry_interval, service_account, source, suspend, sync_name, target_namespace, timeout,
  variables, variables_from, variant, version, wait, wait_for_ready]
KubeconfigFrom has: [key, kind, name]
KubeconfigFrom requires: [kind and name]
KubeconfigFrom takes: [key, kind, kind at 1, name, name at 2]
LifecycleArgs requires: [nothing]
LifecycleArgs takes: [adopt, force_destroy, protect, ready_timeout, retain, wait_for_ready]
OciArtifact defaults: [adopt=False, insecure=False]
OciArtifact has: [digest, push, tag, url]
OciArtifact requires: [name]
OciArtifact takes: [adopt, annotations, auth, directory, ignore, insecure, name, name at 1, opts, opts at 2, proxy,
  push_auth, push_proxy, push_tls, signing, tag, tls, url, verify]
OciSource defaults: [insecure=False, suspend=False]
OciSource has: [auth, digest, ignore, insecure, layer_media_type, layer_operation, proxy, semver, semver_filter,
  service_account, suspend, tag, timeout, tls, trusted_root, url, verify, verify_provider]
OciSource requires: [url]
OciSource takes: [auth, digest, ignore, insecure, layer_media_type, layer_operation, proxy, semver, semver_filter,
  service_account, suspend, tag, timeout, tls, trusted_root, url, url at 1, verify, verify_provider]
OidcIdentity has: [issuer, subject]
OidcIdentity requires: [issuer and subject]
OidcIdentity takes: [issuer, subject]
OperatorArgs requires: [version]
OperatorArgs takes: [adopt, controllers, distribution, force_destroy, namespace, protect, ready_timeout, retain,
  version, wait_for_ready]
OptionError is: [FluxError]
OwnershipError is: [FluxError]
Proxy has: [address, password, username]
Proxy requires: [address]
Proxy takes: [address, address at 1, password, username]
ReceiverArgs requires: [type]
ReceiverArgs takes: [adopt, events, force_destroy, protect, ready_timeout, resource_filter, retain, rotation, token,
  type, wait_for_ready]
ReceiverResource has: [kind, name, namespace]
ReceiverResource requires: [kind and name]
ReceiverResource takes: [kind, kind at 1, name, name at 2, namespace]
Sharding defaults: [key='sharding.fluxcd.io/key', persistent=False]
Sharding has: [key, persistent, shards]
Sharding requires: [shards]
Sharding takes: [key, persistent, shards, shards at 1]
Signing defaults: [keyless=False]
Signing has: [identity_token, keyless, kms, passphrase, private_key]
Signing requires: [nothing]
Signing takes: [identity_token, keyless, kms, passphrase, private_key, private_key at 1]
SigningKey has: [private_key, public_key]
SigningKey requires: [name]
SigningKey takes: [name, name at 1, opts, opts at 2, rotation]
Sops has: [age_key, pgp_key, service_account]
Sops requires: [nothing]
Sops takes: [age_key, pgp_key, service_account]
SourceRef has: [kind, name, namespace]
SourceRef requires: [kind and name]
SourceRef takes: [kind, kind at 1, name, name at 2, namespace]
SshAuth defaults: [scan_host_keys=False]
SshAuth has: [known_hosts, passphrase, private_key, scan_host_keys]
SshAuth requires: [private_key]
SshAuth takes: [known_hosts, known_hosts at 2, passphrase, private_key, private_key at 1, scan_host_keys]
Storage has: [size, storage_class]
Storage requires: [size and storage_class]
Storage takes: [size, storage_class]
Sts has: [auth, endpoint, tls]
Sts requires: [endpoint]
Sts takes: [auth, endpoint, endpoint at 1, tls]
Sync defaults: [after=()]
Sync has: [after, arguments, dependencies, name, settings, source, source_ref]
Sync requires: [name]
Sync takes: [after, after at 2, allow_prune, always_substitute, build_metadata, common_annotations, common_labels,
  components, decryption, drift_interval, force, health_check_expressions, health_checks, ignore_drift, ignore_missing_components,
  images, interval, name, name at 1, name_prefix, name_suffix, patches, path, prune, prune_on_destroy, remote_kubeconfig,
  retry_interval, service_account, source, suspend, target_namespace, timeout, variables, variables_from]
SyncArgs requires: [source]
SyncArgs takes: [allow_prune, always_substitute, build_metadata, common_annotations, common_labels, components,
  decryption, drift_interval, force, health_check_expressions, health_checks, ignore_drift, ignore_missing_components,
  images, interval, name_prefix, name_suffix, patches, path, prune, prune_on_destroy, remote_kubeconfig, retry_interval,
  service_account, source, suspend, target_namespace, timeout, variables, variables_from]
Tls has: [ca, certificate, key]
Tls requires: [nothing]
Tls takes: [ca, certificate, key]
ValuesFrom defaults: [optional=False]
ValuesFrom has: [kind, name, optional, target_path, values_key]
ValuesFrom requires: [kind and name]
ValuesFrom takes: [kind, kind at 1, name, name at 2, optional, target_path, values_key]
VariablesFrom defaults: [optional=False]
VariablesFrom has: [kind, name, optional]
VariablesFrom requires: [kind and name]
VariablesFrom takes: [kind, kind at 1, name, name at 2, optional]
WorkloadIdentity has: [provider, service_account]
WorkloadIdentity requires: [provider]
WorkloadIdentity takes: [provider, provider at 1, service_account]
command flux-components: [--version, fleet, render, schema]
command flux-components fleet: [destroy, export, init, preview, status, up]
command flux-components fleet destroy: [--json, --parallel, --select, --timeout, --verbose, --yes, -l, -p, -v, -y,
  file]
command flux-components fleet export: [--select, -l, file]
command flux-components fleet init: [--context, --kubeconfig, --name, --parallel, --timeout, --version, -p, file]
command flux-components fleet preview: [--check, --json, --markdown, --parallel, --refresh, --select, --timeout,
  --verbose, -l, -p, -v, file]
command flux-components fleet status: [--json, --parallel, --select, --timeout, --verbose, -l, -p, -v, file]
command flux-components fleet up: [--json, --parallel, --refresh, --select, --timeout, --verbose, -l, -p, -v, file]
command flux-components render: [--cluster, --distribution, --namespace, --version, file]
command flux-components schema: [kind]
config.run_stack requires: [nothing]
configuration AccessKeyAuth: [access_key, access_key=secret, secret_key, secret_key=secret]
configuration AgeKey: [drop, protect, rotation]
configuration BasicAuth: [password, password=secret, username, username=secret]
configuration BearerAuth: [token, token=secret]
configuration BucketSource: [auth, auth=access_key, auth=existing, auth=workload_identity, bucket, bucket=secret,
  endpoint, endpoint=secret, ignore, insecure, prefix, prefix=secret, provider, provider=aws, provider=azure, provider=gcp,
  proxy, proxy=Proxy, proxy=existing, region, region=secret, sts, sts=Sts, suspend, timeout, tls, tls=Tls, tls=existing]
configuration CommitOptions: [author_email, author_email=secret, author_name, author_name=secret, key_id, key_id=secret,
  message, message=secret, message_appendix, message_appendix=secret, passphrase, passphrase=secret, push, review_branch,
  review_branch=secret, signing_key, signing_key=secret]
configuration ControllerOptions: [affinity, annotations, anti_affinity, anti_affinity=preferred, anti_affinity=required,
  env, extra_args, extra_args=secret, labels, node_selector, priority_class, priority_class=secret, replicas, resources,
  service_account_annotations, tolerations, tolerations=Toleration, topology_spread]
configuration Controllers: [affinity, annotations, anti_affinity, anti_affinity=preferred, anti_affinity=required,
  api_server, api_server=secret, cluster_domain, cluster_domain=secret, cluster_type, cluster_type=aws, cluster_type=azure,
  cluster_type=gcp, cluster_type=kubernetes, cluster_type=openshift, components, components_extra, dns_policy, dns_policy=ClusterFirstWithHostNet,
  dns_policy=Default, env, extra_args, extra_args=secret, first_host_port, host_network, image_digests, image_pull_secret,
  image_pull_secret=existing, labels, log_level, log_level=debug, log_level=error, log_level=info, multitenant,
  multitenant_workload_identity, network_policy, node_selector, object_level_workload_identity, overrides, patches,
  priority_class, priority_class=secret, registry, registry=secret, registry_credentials, registry_credentials=basic,
  registry_credentials=secret, replicas, resources, service_account_annotations, sharding, sharding=Sharding, size,
  size=large, size=medium, size=small, storage, storage=Storage, tenant_decryption_service_account, tenant_decryption_service_account=secret,
  tenant_kubeconfig_service_account, tenant_kubeconfig_service_account=secret, tenant_service_account, tenant_service_account=secret,
  tolerate_not_ready, toleration_keys, tolerations, tolerations=Toleration, topology_spread, watch_all_namespaces]
configuration Dependency: [name, namespace, namespace=secret, ready_expr, ready_expr=secret]
configuration DockerConfigAuth: [config, config=secret]
configuration Export: [namespace, spec]
configuration FluxHelmRelease: [adopt, after, after=Dependency, allow_prune, chart, chart=secret, create_namespace,
  force_destroy, interval, protect, protect=controllers, protect=crds, protect=namespace, protect=secrets, protect=sync,
  prune_on_destroy, ready_timeout, reconcile_strategy, reconcile_strategy=ChartVersion, reconcile_strategy=Revision,
  release_name, release_name=secret, retain, retain=controllers, retain=crds, retain=namespace, retain=secrets,
  retain=sync, secret_values, service_account, service_account=secret, source, source=SourceRef, source=bucket,
  source=git, source=helm, source=oci, storage_namespace, storage_namespace=secret, suspend, target_namespace, target_namespace=secret,
  timeout, values, values_from, values_from=ValuesFrom, version, version=secret, wait_for_ready]
configuration FluxReceiver: [adopt, events, events=secret, force_destroy, protect, protect=controllers, protect=crds,
  protect=namespace, protect=secrets, protect=sync, ready_timeout, resource_filter, resource_filter=secret, resources,
  resources=ReceiverResource, retain, retain=controllers, retain=crds, retain=namespace, retain=secrets, retain=sync,
  rotation, token, token=existing, token=secret, type, type=acr, type=bitbucket, type=cdevents, type=dockerhub,
  type=gcr, type=generic, type=generic-hmac, type=github, type=gitlab, type=harbor, type=nexus, type=quay, wait_for_ready]
configuration GitHubAppAuth: [app_id, app_id=secret, base_url, base_url=secret, client_id, client_id=secret, installation_id,
  installation_id=secret, installation_owner, installation_owner=secret, private_key, private_key=secret]
configuration GitSource: [auth, auth=basic, auth=bearer, auth=existing, auth=github_app, auth=ssh, auth=workload_identity,
  branch, branch=secret, commit, commit=secret, ignore, include, include=Include, provider, provider=github, proxy,
  proxy=Proxy, proxy=existing, recurse_submodules, ref, ref=secret, semver, semver=secret, sparse_checkout, suspend,
  tag, tag=secret, timeout, tls, tls=Tls, tls=existing, url, url=secret, verify, verify=existing, verify=secret,
  verify_mode, verify_mode=both, verify_mode=commit, verify_mode=tag]
configuration HealthCheckExpression: [api_version, api_version=secret, current, current=secret, failed, failed=secret,
  in_progress, in_progress=secret, kind, kind=secret]
configuration HelmPrerequisite: [adopt, chart, chart=secret, create_namespace, protect, ready_timeout, release_name,
  release_name=secret, retain, secret_values, source, source=helm, source=oci, target_namespace, target_namespace=secret,
  values, version, version=secret, wait_for_ready]
configuration HelmSource: [auth, auth=basic, auth=existing, timeout, tls, tls=Tls, tls=existing, url, url=secret]
configuration IgnoreDrift: [paths, target]
configuration Image: [digest, digest=secret, name, name=secret, new_name, new_name=secret, new_tag, new_tag=secret]
configuration Include: [from_path, from_path=secret, repository, repository=secret, to_path, to_path=secret]
configuration KubeconfigFrom: [key, key=secret, kind, kind=ConfigMap, kind=Secret, name, name=secret]
configuration OciSource: [auth, auth=basic, auth=bearer, auth=docker_config, auth=existing, auth=workload_identity,
  digest, digest=secret, ignore, insecure, layer_media_type, layer_media_type=secret, layer_operation, layer_operation=copy,
  layer_operation=extract, proxy, proxy=Proxy, proxy=existing, semver, semver=secret, semver_filter, semver_filter=secret,
  service_account, service_account=secret, suspend, tag, tag=secret, timeout, tls, tls=Tls, tls=existing, trusted_root,
  trusted_root=existing, trusted_root=secret, url, url=secret, verify, verify=OidcIdentity, verify=existing, verify=secret,
  verify_provider, verify_provider=cosign, verify_provider=notation]
configuration OidcIdentity: [issuer, issuer=secret, subject, subject=secret]
configuration OperatorArgs: [adopt, controllers, controllers=Controllers, distribution, force_destroy, managed_by,
  managed_by=git, managed_by=pulumi, namespace, namespace=existing, namespace=secret, protect, protect=controllers,
  protect=crds, protect=namespace, protect=secrets, protect=sync, ready_timeout, retain, retain=controllers, retain=crds,
  retain=namespace, retain=secrets, retain=sync, version, wait_for_ready]
configuration Proxy: [address, address=secret, password, password=secret, username, username=secret]
configuration ReceiverResource: [kind, kind=Bucket, kind=GitRepository, kind=HelmChart, kind=HelmRepository, kind=ImageRepository,
  kind=OCIRepository, name, name=secret, namespace, namespace=secret]
configuration Sharding: [key, persistent, shards]
configuration Signing: [identity_token, identity_token=secret, keyless, kms, kms=secret, passphrase, passphrase=secret,
  private_key, private_key=secret]
configuration Sops: [age_key, age_key=secret, pgp_key, pgp_key=secret, service_account, service_account=secret]
configuration SourceRef: [kind, kind=Bucket, kind=ExternalArtifact, kind=GitRepository, kind=OCIRepository, name,
  name=secret, namespace, namespace=secret]
configuration SshAuth: [known_hosts, known_hosts=secret, passphrase, passphrase=secret, private_key, private_key=secret,
  scan_host_keys]
configuration Storage: [size, size=secret, storage_class, storage_class=secret]
configuration Sts: [auth, auth=basic, auth=existing, endpoint, endpoint=secret, tls, tls=Tls, tls=existing]
configuration Sync: [after, after=Dependency, allow_prune, always_substitute, build_metadata, build_metadata=originAnnotations,
  build_metadata=transformerAnnotations, common_annotations, common_labels, components, components=secret, decryption,
  decryption=Sops, decryption=existing, drift_interval, force, health_check_expressions, health_check_expressions=HealthCheckExpression,
  health_checks, ignore_drift, ignore_drift=IgnoreDrift, ignore_missing_components, images, images=Image, interval,
  name, name_prefix, name_prefix=secret, name_suffix, name_suffix=secret, patches, path, path=secret, prune, prune_on_destroy,
  remote_kubeconfig, remote_kubeconfig=KubeconfigFrom, remote_kubeconfig=existing, remote_kubeconfig=secret, retry_interval,
  service_account, service_account=secret, source, source=SourceRef, source=bucket, source=git, source=oci, suspend,
  target_namespace, target_namespace=secret, timeout, variables, variables_from, variables_from=VariablesFrom]
configuration Tls: [ca, ca=secret, certificate, certificate=secret, key, key=secret]
configuration Toleration: [effect, key, operator, tolerationSeconds, value]
configuration ValuesFrom: [kind, kind=ConfigMap, kind=Secret, name, name=secret, optional, target_path, target_path=secret,
  values_key, values_key=secret]
configuration VariablesFrom: [kind, kind=ConfigMap, kind=Secret, name, name=secret, optional]
configuration WorkloadIdentity: [provider, provider=aws, provider=azure, provider=gcp, service_account, service_account=secret]
configuration access_key: [access_key, access_key=AccessKeyAuth]
configuration basic: [basic, basic=BasicAuth]
configuration bearer: [bearer, bearer=BearerAuth]
configuration bucket: [bucket, bucket=BucketSource]
configuration cluster: [context, flux, flux=mode-git, flux=mode-install, flux=mode-oci, flux=mode-operator, kubeconfig,
  kubeconfig=secret, labels, secrets, wave]
configuration docker_config: [docker_config, docker_config=DockerConfigAuth]
configuration env: [env]
configuration existing: [existing]
configuration file: [file]
configuration fleet: [backend, clusters, defaults, defaults=cluster, export, export=Export, name, organization,
  secrets_provider, soak]
configuration git: [git, git=GitSource]
configuration github_app: [github_app, github_app=GitHubAppAuth]
configuration helm: [helm, helm=HelmSource]
configuration mode-git: [adopt, age_keys, allow_prune, always_substitute, build_metadata, build_metadata=originAnnotations,
  build_metadata=transformerAnnotations, commit_options, commit_options=CommitOptions, common_annotations, common_labels,
  components, components=secret, controllers, controllers=Controllers, decryption, decryption=Sops, decryption=existing,
  delete_files, distribution, drift_interval, force, force_destroy, health_check_expressions, health_check_expressions=HealthCheckExpression,
  health_checks, helm_prerequisites, helm_releases, ignore_drift, ignore_drift=IgnoreDrift, ignore_missing_components,
  images, images=Image, interval, managed_by, managed_by=git, managed_by=pulumi, mode, mode=git, name_prefix, name_prefix=secret,
  name_suffix, name_suffix=secret, namespace, namespace=existing, namespace=secret, patches, path, path=secret,
  protect, protect=controllers, protect=crds, protect=namespace, protect=secrets, protect=sync, prune, prune_on_destroy,
  push_auth, push_auth=basic, push_auth=bearer, push_auth=github_app, push_auth=ssh, push_proxy, push_proxy=Proxy,
  push_tls, push_tls=Tls, ready_timeout, receivers, remote_kubeconfig, remote_kubeconfig=KubeconfigFrom, remote_kubeconfig=existing,
  remote_kubeconfig=secret, retain, retain=controllers, retain=crds, retain=namespace, retain=secrets, retain=sync,
  retry_interval, secret_name, service_account, service_account=secret, shared_generation, source, source=bucket,
  source=git, source=oci, suspend, syncs, syncs=Sync, target_namespace, target_namespace=secret, timeout, variables,
  variables_from, variables_from=VariablesFrom, version, wait_for_ready]
configuration mode-install: [adopt, age_keys, allow_prune, always_substitute, build_metadata, build_metadata=originAnnotations,
  build_metadata=transformerAnnotations, common_annotations, common_labels, components, components=secret, controllers,
  controllers=Controllers, decryption, decryption=Sops, decryption=existing, distribution, drift_interval, force,
  force_destroy, health_check_expressions, health_check_expressions=HealthCheckExpression, health_checks, helm_prerequisites,
  helm_releases, ignore_drift, ignore_drift=IgnoreDrift, ignore_missing_components, images, images=Image, interval,
  mode, mode=install, name_prefix, name_prefix=secret, name_suffix, name_suffix=secret, namespace, namespace=existing,
  namespace=secret, patches, path, path=secret, protect, protect=controllers, protect=crds, protect=namespace, protect=secrets,
  protect=sync, prune, prune_on_destroy, ready_timeout, receivers, remote_kubeconfig, remote_kubeconfig=KubeconfigFrom,
  remote_kubeconfig=existing, remote_kubeconfig=secret, retain, retain=controllers, retain=crds, retain=namespace,
  retain=secrets, retain=sync, retry_interval, service_account, service_account=secret, source, source=bucket, source=git,
  source=oci, suspend, syncs, syncs=Sync, target_namespace, target_namespace=secret, timeout, variables, variables_from,
  variables_from=VariablesFrom, version, wait_for_ready]
configuration mode-oci: [adopt, age_keys, allow_prune, always_substitute, build_metadata, build_metadata=originAnnotations,
  build_metadata=transformerAnnotations, common_annotations, common_labels, components, components=secret, controllers,
  controllers=Controllers, decryption, decryption=Sops, decryption=existing, distribution, drift_interval, force,
  force_destroy, health_check_expressions, health_check_expressions=HealthCheckExpression, health_checks, helm_prerequisites,
  helm_releases, ignore_drift, ignore_drift=IgnoreDrift, ignore_missing_components, images, images=Image, interval,
  mode, mode=oci, name_prefix, name_prefix=secret, name_suffix, name_suffix=secret, namespace, namespace=existing,
  namespace=secret, patches, path, path=secret, protect, protect=controllers, protect=crds, protect=namespace, protect=secrets,
  protect=sync, prune, prune_on_destroy, push_auth, push_auth=basic, push_auth=bearer, push_auth=docker_config,
  push_proxy, push_proxy=Proxy, push_tls, push_tls=Tls, ready_timeout, receivers, remote_kubeconfig, remote_kubeconfig=KubeconfigFrom,
  remote_kubeconfig=existing, remote_kubeconfig=secret, retain, retain=controllers, retain=crds, retain=namespace,
  retain=secrets, retain=sync, retry_interval, service_account, service_account=secret, shared_generation, signing,
  signing=False, signing=Signing, signing=secret, source, source=bucket, source=git, source=oci, suspend, syncs,
  syncs=Sync, target_namespace, target_namespace=secret, timeout, variables, variables_from, variables_from=VariablesFrom,
  version, wait_for_ready]
configuration mode-operator: [adopt, age_keys, allow_prune, always_substitute, build_metadata, build_metadata=originAnnotations,
  build_metadata=transformerAnnotations, common_annotations, common_labels, components, components=secret, controllers,
  controllers=Controllers, decryption, decryption=Sops, decryption=existing, distribution, distribution=secret,
  distribution_auth, distribution_auth=basic, distribution_auth=bearer, distribution_auth=docker_config, distribution_auth=existing,
  drift_interval, force, force_destroy, health_check_expressions, health_check_expressions=HealthCheckExpression,
  health_checks, helm_prerequisites, helm_releases, ignore_drift, ignore_drift=IgnoreDrift, ignore_missing_components,
  images, images=Image, interval, managed_by, managed_by=git, managed_by=pulumi, migrate_resources, mode, mode=operator,
  name_prefix, name_prefix=secret, name_suffix, name_suffix=secret, operator, operator=OperatorArgs, patches, path,
  path=secret, protect, protect=controllers, protect=crds, protect=namespace, protect=secrets, protect=sync, prune,
  prune_on_destroy, ready_timeout, receivers, reconcile_artifact_every, reconcile_every, reconcile_timeout, remote_kubeconfig,
  remote_kubeconfig=KubeconfigFrom, remote_kubeconfig=existing, remote_kubeconfig=secret, retain, retain=controllers,
  retain=crds, retain=namespace, retain=secrets, retain=sync, retry_interval, service_account, service_account=secret,
  source, source=bucket, source=git, source=oci, suspend, sync_name, syncs, syncs=Sync, target_namespace, target_namespace=secret,
  timeout, variables, variables_from, variables_from=VariablesFrom, variant, variant=enterprise-alpine, variant=enterprise-distroless,
  variant=enterprise-distroless-fips, variant=upstream-alpine, version, wait, wait_for_ready]
configuration oci: [oci, oci=OciSource]
configuration secret: [secret]
configuration ssh: [ssh, ssh=SshAuth]
configuration stack: [config]
configuration workload_identity: [workload_identity, workload_identity=WorkloadIdentity]
flux_components: [AccessKeyAuth, AgeKey, ArtifactError, BasicAuth, BearerAuth, BucketSource, ClusterError, CommitOptions,
  ControllerOptions, Controllers, DeliveryArgs, Dependency, DeployKey, DistributionError, DockerConfigAuth, Existing,
  FluxBootstrapGit, FluxBootstrapOci, FluxError, FluxHelmRelease, FluxInstall, FluxInstance, FluxOperator, FluxReceiver,
  FluxSync, GitError, GitHubAppAuth, GitSource, HealthCheckExpression, HelmPrerequisite, HelmPrerequisiteArgs, HelmReleaseArgs,
  HelmSource, IgnoreDrift, Image, Include, InstallArgs, Installer, InstanceArgs, KubeconfigFrom, LifecycleArgs,
  OciArtifact, OciSource, OidcIdentity, OperatorArgs, OptionError, OwnershipError, Proxy, ReceiverArgs, ReceiverResource,
  Sharding, Signing, SigningKey, Sops, SourceRef, SshAuth, Storage, Sts, Sync, SyncArgs, Tls, ValuesFrom, VariablesFrom,
  WorkloadIdentity, render]
flux_components.config: [run_stack]
flux_components.testing: [KubernetesObject, Publication, Resource, Result, run]
render defaults: [namespace='flux-system']
render requires: [version]
render takes: [controllers, distribution, namespace, version]
testing.KubernetesObject has: [component, kind, manifest, name, namespace, protected, retained]
testing.KubernetesObject requires: [component and kind and manifest and name and namespace and protected and retained]
testing.KubernetesObject takes: [component, kind, manifest, name, namespace, protected, retained]
testing.Publication has: [files, ref, signed, url]
testing.Publication requires: [files and ref and signed and url]
testing.Publication takes: [files, ref, signed, url]
testing.Resource has: [depends_on, inputs, name, protected, retained, type, urn]
testing.Resource requires: [depends_on and inputs and name and protected and retained and type and urn]
testing.Resource takes: [depends_on, inputs, name, protected, retained, type, urn]
testing.Result has: [object, objects, outputs, published, resource, resources, secret_outputs, warnings]
testing.Result requires: [objects and outputs and published and resources and secret_outputs and warnings]
testing.Result takes: [objects, outputs, published, resources, secret_outputs, warnings]
testing.run defaults: [patches='refuse', preview=False, stack='test']
testing.run requires: [program]
testing.run takes: [config, distribution, mocks, patches, preview, program, program at 1, stack]
