"""Children's types, names and options, under the mocks. What they do is proved in tests/e2e."""

import pulumi
import pytest

from flux_components import (
    BasicAuth,
    Existing,
    FluxBootstrapGit,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    OptionError,
    Sync,
    testing,
)

SOURCE = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))


def registered(program):
    return {f"{resource.type}::{resource.name}" for resource in testing.run(program).resources}


def own_children(seen):
    """Those whose names we choose. The others are named after Flux's objects."""
    of_flux = (
        "Deployment",
        "Service",
        "ServiceAccount",
        "ClusterRole",
        "ClusterRoleBinding",
        "NetworkPolicy",
        "ResourceQuota",
    )
    return {
        key.removeprefix("pulumi-python:dynamic/") for key in seen if key.split("::")[0].split(":")[-1] not in of_flux
    }


def test_the_stored_types_and_names_of_an_install_and_a_sync():
    def program():
        FluxSync("apps", install=FluxInstall("flux", version="2.8.8", namespace="platform"), source=SOURCE)

    seen = registered(program)
    assert own_children(seen) == {
        "flux-components:index:FluxInstall::flux",
        "flux-components:Claim::flux-claim",
        "pulumi:providers:kubernetes::flux-FluxInstall-kubernetes",
        "kubernetes:core/v1:Namespace::flux-namespace",
        "flux-components:Migration::flux-migration",
        "flux-components:Crds::flux-crds",
        "flux-components:Interlock::flux-interlock",
        "flux-components:Guard::flux-guard",
        "flux-components:ControllersReady::flux-ready",
        "flux-components:index:FluxSync::apps",
        "flux-components:Claim::apps-claim",
        "kubernetes:core/v1:Secret::apps-auth",
        "kubernetes:source.toolkit.fluxcd.io/v1:GitRepository::apps-source",
        "kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization::apps-kustomization",
        "flux-components:Interlock::apps-interlock",
        "flux-components:Guard::apps-guard",
        "flux-components:SyncReady::apps-ready",
    }
    assert "kubernetes:rbac.authorization.k8s.io/v1:ClusterRole::flux-crd-controller" in seen
    assert not [key for key in seen if "platform" in key]


def test_the_stored_types_and_names_of_a_bootstrap():
    seen = registered(lambda: FluxBootstrapGit("prod", version="2.8.8", source=SOURCE, syncs=[Sync("apps")]))
    assert own_children(seen) == {
        "flux-components:index:FluxBootstrapGit::prod",
        "flux-components:Claim::prod-claim",
        "pulumi:providers:kubernetes::prod-FluxBootstrapGit-kubernetes",
        "flux-components:Migration::prod-migration",
        "flux-components:Publish::prod-publish",
        "kubernetes:core/v1:Namespace::prod-namespace",
        "flux-components:Crds::prod-crds",
        "kubernetes:core/v1:Secret::prod-auth",
        "kubernetes:source.toolkit.fluxcd.io/v1:GitRepository::prod-source",
        "kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization::prod-kustomization",
        "kubernetes:kustomize.toolkit.fluxcd.io/v1:Kustomization::prod-sync-apps-kustomization",
        "flux-components:Interlock::prod-interlock",
        "flux-components:Guard::prod-guard",
        "flux-components:ControllersReady::prod-ready",
        "flux-components:Resume::prod-resume",
        "flux-components:Retire::prod-retire",
        "flux-components:SyncReady::prod-root-ready",
        "flux-components:SyncReady::prod-sync-apps-ready",
    }


def test_the_stored_types_and_names_of_an_operator_and_its_instance():
    def program():
        operator = FluxOperator("operator", version="0.58.1", namespace="platform")
        FluxInstance("flux", operator=operator, version="2.x", source=SOURCE, variables={"region": "eu"})

    seen = registered(program)
    assert own_children(seen) == {
        "flux-components:index:FluxOperator::operator",
        "flux-components:Claim::operator-claim",
        "pulumi:providers:kubernetes::operator-FluxOperator-kubernetes",
        "kubernetes:core/v1:Namespace::operator-namespace",
        "flux-components:OperatorHandover::operator-handover",
        "flux-components:Crds::operator-crds",
        "flux-components:Interlock::operator-interlock",
        "flux-components:Guard::operator-guard",
        "flux-components:ControllersReady::operator-ready",
        "flux-components:index:FluxInstance::flux",
        "flux-components:Claim::flux-claim",
        "flux-components:OperatorHandover::flux-handover",
        "flux-components:Prepare::flux-prepare",
        "kubernetes:core/v1:Secret::flux-auth",
        "kubernetes:core/v1:ConfigMap::flux-variables",
        "kubernetes:fluxcd.controlplane.io/v1:FluxInstance::flux-instance",
        "flux-components:Interlock::flux-interlock",
        "flux-components:Guard::flux-guard",
        "flux-components:InstanceReady::flux-ready",
    }
    assert not [key for key in seen if "platform" in key]


@pytest.mark.parametrize(
    "program",
    [
        lambda opts: FluxInstall("flux", opts, version="2.8.8", controllers={"image_pull_secret": Existing("pull")}),
        lambda opts: FluxBootstrapGit(
            "flux", opts, version="2.8.8", source=GitSource(SOURCE.url, auth=Existing("git"))
        ),
    ],
)
def test_an_existing_secret_keeps_the_namespace_and_the_rest_has_no_opinion(program):
    seen = {}

    def note(args):
        seen[f"{args.type_}::{args.name}"] = args.opts

    testing.run(lambda: program(pulumi.ResourceOptions(transformations=[note])))
    opinions = {key: opts.retain_on_delete for key, opts in seen.items() if not key.endswith("-publish")}
    assert {key: retain for key, retain in opinions.items() if retain is not None} == {
        "kubernetes:core/v1:Namespace::flux-namespace": True
    }
    assert {opts.protect for opts in seen.values()} == {None}


@pytest.mark.parametrize(
    ("namespace", "network_policy", "has_policy"),
    [(Existing("platform"), True, True), (Existing("platform"), False, False), ("platform", True, False)],
)
def test_the_operators_pod_has_a_policy_of_its_own_where_those_of_flux_leave_it_out(
    namespace, network_policy, has_policy
):
    def program():
        operator = FluxOperator("operator", version="0.58.1", namespace=namespace)
        FluxInstance("flux", operator=operator, version="2.x", controllers={"network_policy": network_policy})

    selectors = [
        item.manifest["spec"]["podSelector"] for item in testing.run(program).objects if item.kind == "NetworkPolicy"
    ]
    assert selectors == [{"matchLabels": {"app.kubernetes.io/name": "flux-operator"}}] * has_policy


def test_a_stack_that_disables_the_default_provider_never_falls_back_to_the_ambient_cluster():
    def program(**options):
        FluxSync("apps", install=FluxInstall("flux", version="2.8.8", **options), source=SOURCE)

    def with_a_provider():
        program(opts=pulumi.ResourceOptions(provider=pulumi.ProviderResource("kubernetes", "prod", {"context": "a"})))

    disabled = {"pulumi:disable-default-providers": ["kubernetes"]}
    with pytest.raises(OptionError, match="provider: none was given"):
        testing.run(program, config=disabled)
    assert testing.run(with_a_provider, config=disabled).objects
    assert testing.run(program, config={"pulumi:disable-default-providers": ["aws"]}).objects
