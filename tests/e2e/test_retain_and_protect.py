"""What is kept keeps what it stands on."""

import pytest

from tests.e2e import story
from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes

NAMESPACE = {"Namespace"}
CRDS = NAMESPACE | {"CustomResourceDefinition"}
CONTROLLERS = CRDS | {
    "ClusterRole",
    "ClusterRoleBinding",
    "Deployment",
    "NetworkPolicy",
    "ResourceQuota",
    "Service",
    "ServiceAccount",
}
# The installer's part, the sync's part, and the kinds that must then survive.
RETAINED = [
    ("namespace", None, NAMESPACE),
    ("secrets", "secrets", NAMESPACE | {"Secret"}),
    ("crds", None, CRDS),
    ("controllers", None, CONTROLLERS),
    ("sync", "sync", CONTROLLERS | {"Secret", "GitRepository", "Kustomization"}),
]


def with_key(stack, rotation, install="", sync=""):
    return stack.flux(
        install,
        sync,
        auth="SshAuth(key.private_key, given.known_hosts)",
        before=f'key = DeployKey("key", rotation={rotation})',
        after='key.public_key.apply(pathlib.Path("registered.pub").write_text)',
    )


@pytest.fixture
def registered_keys(git, stack):
    git.commit(files(root=[config_map("hello")]))
    with story.registering_key(git, stack.folder / "registered.pub"):
        yield


@on_both_clis
@pytest.mark.usefixtures("registered_keys")
def test_each_retained_part_survives_destroy_and_is_resumed(cluster, stack):
    survivors = {}
    for turn, (part, sync_part, kinds) in enumerate(RETAINED):
        # Every turn has a new key and other options than the objects that it resumes.
        controllers = f'controllers=Controllers(log_level="{("info", "debug")[turn % 2]}")'
        sync = f'interval="{turn + 1}m", retain={[sync_part] if sync_part else []}'
        with_key(stack, turn, f'retain=["{part}"], {controllers}', sync).up()
        installed = flux_objects(cluster)
        assert survivors.items() <= installed.items()

        destroyed = stack.destroy()
        survivors = flux_objects(cluster)
        assert survivors == {name: uid for name, uid in installed.items() if name.partition("/")[0] in kinds}
        shown = {step.kind for step in destroyed.steps if step.retained and step.type.startswith(("kubernetes:",))}
        assert shown == kinds - {"CustomResourceDefinition"}
        assert any(step.kind == "Crds" and step.retained for step in destroyed.steps) == (kinds >= CRDS)

    identity = cluster.get("Secret", "apps-auth", "flux-system")["data"]["identity"]
    with_key(stack, "'last'", 'controllers=Controllers(log_level="error")', 'interval="30s"').up()
    assert flux_objects(cluster) == survivors
    assert cluster.get("Secret", "apps-auth", "flux-system")["data"]["identity"] != identity
    assert cluster.get("GitRepository", "apps", "flux-system")["spec"]["interval"] == "30s"
    stack.destroy()
    assert flux_objects(cluster) == {}


@on_both_clis
@pytest.mark.usefixtures("registered_keys")
def test_each_protected_part_stops_destroy_and_lets_keys_rotate(cluster, stack):
    with_key(stack, 0).up()
    installed = flux_objects(cluster)
    protections = [
        # These Secrets are the sync's, so no child of the installer is protected.
        ('protect=["secrets"]', ""),
        ('protect=["namespace"]', "prune_on_destroy=True"),
        ('protect=["crds"]', ""),
        ('protect=["controllers"]', ""),
        ("", 'protect=["secrets"]'),
        ("", 'protect=["sync"]'),
        ("opts=ResourceOptions(protect=True)", "protect=True"),
    ]
    for turn, (install, sync) in enumerate(protections):
        with_key(stack, turn, install, sync).up()
        start, spec = cluster.audit_mark(), cluster.get("Kustomization", "apps", "flux-system")["spec"]
        stack.destroy(fails=True).says("protect")
        # The guard of a sync that is not protected itself may have taken its mark off.
        allowed = [[]] if "protect" in sync else [[], [("patch", "kustomizations")]]
        assert [(write.verb, write.resource) for write in our_writes(cluster, start)] in allowed
        assert cluster.get("Kustomization", "apps", "flux-system")["spec"] == spec
        assert flux_objects(cluster) == installed
    stack.pulumi("destroy", "--yes", fails=True)

    stack.up()
    identity = cluster.get("Secret", "apps-auth", "flux-system")["data"]["identity"]
    assert with_key(stack, "'next'", *protections[-1]).up().losses == []
    assert cluster.get("Secret", "apps-auth", "flux-system")["data"]["identity"] != identity

    # A sync can leave a protected installer, and goes with it once the state is unprotected.
    with_key(stack, "'next'", "protect=True").up()
    with_key(stack, "'next'", "protect=True", None).up()
    assert cluster.list("Kustomization") == []
    with_key(stack, "'next'", "protect=True", "prune_on_destroy=True").up()
    stack.pulumi("state", "unprotect", "--all", "--yes")
    stack.destroy()
    assert flux_objects(cluster) == {}
    assert cluster.get("ConfigMap", "hello", "default") is None


@pytest.mark.matrix
@on_both_clis
def test_resource_options_and_transforms_retain_too(cluster, git, stack):
    git.commit(files(root=[config_map("hello")]))
    stack.flux(sync="retain=True").preview(fails=True).says('Add retain=["controllers"] to that installer')

    everything = "opts=ResourceOptions(retain_on_delete=True)"
    stack.flux(everything, everything).up()
    installed = flux_objects(cluster)
    stack.destroy()
    assert flux_objects(cluster) == installed
    notes = [
        item["metadata"].get("annotations", {})
        for kind in ("ServiceAccount", "Kustomization")
        for item in cluster.list(kind)
    ]
    assert not any(note.keys() & {"flux-components/guarded", "flux-components/claim"} for note in notes)

    for register, result in (("stack_transformation", "Transformation"), ("resource_transform", "Transform")):
        keep_every_namespace = f"""
            def keep(args):
                if args.type_ == "kubernetes:core/v1:Namespace":
                    opts = ResourceOptions.merge(args.opts, ResourceOptions(retain_on_delete=True))
                    return pulumi.Resource{result}Result(args.props, opts)
            pulumi.runtime.register_{register}(keep)
        """
        stack.flux(before=keep_every_namespace).up()
        stack.destroy()
        assert flux_objects(cluster) == {"Namespace/flux-system": installed["Namespace/flux-system"]}


@on_both_clis
def test_a_stack_transform_retains_although_it_comes_after_a_component(new_stack, control_plane, git):
    git.commit(files(root=[config_map("hello")]))
    stack = new_stack(control_plane).program(f"""
        def keep(args):
            if args.type_.endswith(":Secret"):
                args.opts.retain_on_delete = True
                return pulumi.ResourceTransformResult(args.props, args.opts)

        pulumi.runtime.register_resource_transform(lambda args: None)
        install = FluxInstall("flux", version="{VERSION}", wait_for_ready=False)
        pulumi.runtime.register_resource_transform(keep)
        source = GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))
        FluxSync("apps", install=install, source=source, wait_for_ready=False)
    """)
    stack.up()
    installed = flux_objects(control_plane)
    assert [step.kind for step in stack.destroy().steps if step.retained] == ["Secret"]
    kept = ("Namespace/flux-system", "Secret/apps-auth")
    assert flux_objects(control_plane) == {name: installed[name] for name in kept}
