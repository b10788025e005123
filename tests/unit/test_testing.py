"""The mocks, as a platform library uses them. tests/e2e/test_mocks.py holds them to the real engine."""

import base64
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pytest
import yaml

from flux_components import (
    ArtifactError,
    BasicAuth,
    BucketSource,
    CommitOptions,
    Controllers,
    DeployKey,
    Existing,
    FluxBootstrapGit,
    FluxBootstrapOci,
    FluxInstall,
    FluxInstance,
    FluxOperator,
    FluxSync,
    GitSource,
    OciArtifact,
    OciSource,
    OptionError,
    OwnershipError,
    Sharding,
    SigningKey,
    Storage,
    render,
    testing,
)
from flux_components.clients import oci
from tests.sandbox import data, tools
from tests.sandbox.operator import VERSION as OPERATOR_VERSION
from tests.sandbox.operator import install_file

VERSION = "2.8.8"
GIT = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))
REGISTRY = "oci://registry.example.test"
STAND_IN = "flux-components/stand-in"
NO_COMMIT, NO_DIGEST = "0" * 40, "sha256:" + "0" * 64
LABEL_PATCH = {
    "patch": [{"op": "add", "path": "/metadata/labels/team", "value": "platform"}],
    "target": {"kind": "Deployment"},
}


def install(name="flux", opts=None, **arguments):
    return FluxInstall(name, opts, **{"version": VERSION, **arguments})


def cluster(name, kubeconfig):
    provider = pulumi.ProviderResource("kubernetes", name, {"kubeconfig": kubeconfig})
    return pulumi.ResourceOptions(providers=[provider])


def late(name):
    """Unknown in a preview."""
    return pulumi.CustomResource("cloud:index:Thing", name, {}).id


def names(result):
    return [(item.kind, item.name, item.namespace) for item in result.objects]


class Cloud(pulumi.runtime.Mocks):
    def __init__(self):
        self.asked = []

    def new_resource(self, args):
        self.asked.append(args.name)
        return None, {"endpoint": f"https://{args.name}.example.test/fleet"}

    def call(self, args):
        return {"region": args.args["zone"][:-1]}


def in_a_new_process(code, folder, **environment):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    run = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert not run.returncode and not run.stderr, run.stderr


def test_every_component_runs_with_no_network_program_manifests_or_cache(tmp_path):
    (tmp_path / "apps").mkdir()
    (tmp_path / "apps/app.yaml").write_text("kind: ConfigMap\n")
    (tmp_path / "temporary").mkdir()
    code = """
        import os, sys
        import pulumi, pulumi_tls
        from flux_components import *
        from flux_components import testing

        reached = []

        def refuse(event, arguments):
            if event in ("socket.connect", "socket.getaddrinfo", "socket.bind", "subprocess.Popen", "os.exec"):
                reached.append((event, arguments))
                raise AssertionError(reached)

        def program():
            def on(name):
                return pulumi.ResourceOptions(provider=pulumi.ProviderResource("kubernetes", name, {"context": name}))

            auth = SshAuth(DeployKey("deploy").private_key, scan_host_keys=True)
            git, url = GitSource("git@git.example.test:fleet.git", auth=auth), "oci://registry.example.test"
            flux = FluxInstall("a", on("a"), version="2.9.4", adopt=True, distribution="https://mirror.example.test")
            apps = OciArtifact("apps", url=f"{url}/apps", directory="apps", signing=Signing(kms="hashivault://apps"))
            FluxSync("a-apps", install=flux, source=apps)
            FluxBootstrapGit("b", on("b"), version="2.9.4", source=git, delete_files=True)
            FluxBootstrapOci("c", on("c"), version="2.9.4", source=OciSource(f"{url}/root"), signing=SigningKey("key"))
            FluxInstance("e", operator=FluxOperator("d", on("d"), version="0.58.1"), version="2.x", source=git)

        sys.addaudithook(refuse)
        up, preview = testing.run(program), testing.run(program, preview=True)
        assert {item.component for item in up.objects} == {"a", "a-apps", "b", "c", "d", "e"}
        assert [item.urn for item in preview.resources] == [item.urn for item in up.resources]
        assert list(preview.published) == list(up.published) == ["b", "c", "apps"]
        assert not reached and not os.listdir("temporary") and not os.path.exists("cache")
    """
    absent = {"PATH": "", "FLUX_COMPONENTS_DISTRIBUTION": "absent", "FLUX_COMPONENTS_CACHE": "cache"}
    in_a_new_process(code, tmp_path, TMPDIR=str(tmp_path / "temporary"), **absent)


def test_a_run_leaves_the_process_as_it_was_also_when_it_fails(tmp_path):
    code = """
        import asyncio, gc, os, pickle, sys, threading
        import pulumi
        from pulumi.runtime import settings
        from flux_components import *
        from flux_components import testing

        def state():
            runtime = settings.get_monitor(), settings.get_engine(), settings.get_root_resource()
            run = pulumi.get_stack(), pulumi.runtime.is_dry_run(), pulumi.Config("project").get("region")
            variables = hash(frozenset(os.environ.items()))
            process = variables, threading.enumerate(), asyncio.get_event_loop(), list(sys.path)
            return runtime, run, process, settings.SETTINGS.callbacks, pickle._Pickler._batch_setitems

        def check_runs():
            before = state()
            options = lambda: pulumi.ResourceOptions(transforms=[lambda _: None])
            testing.run(lambda: FluxInstall("a", options(), version="2.8.8"), preview=True, config={"region": "eu"})
            try:
                testing.run(lambda: [FluxInstall(name, version="2.8.8") for name in "bc"])
            except OwnershipError:
                gc.collect()
                # gRPC stops its poller with the last server, and may not wait for that thread's end.
                for thread in set(threading.enumerate()) - {threading.main_thread()}:
                    thread.join(20)
                assert state() == before, [(now, then) for now, then in zip(state(), before) if now != then]
            else:
                raise AssertionError("Two installers were admitted.")

        class Own(pulumi.runtime.Mocks):
            def new_resource(self, args):
                return "from-own-mocks", {}

            def call(self, args):
                return {}

        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        check_runs()
        pulumi.runtime.set_mocks(Own(), stack="own", preview=False)
        check_runs()
        assert loop.run_until_complete(pulumi.CustomResource("a:b:C", "c", {}).id.future()) == "from-own-mocks"
        os._exit(0)
    """
    in_a_new_process(code, tmp_path)


def test_runs_in_threads_do_not_mix():
    def namespace_made(name):
        return [item.name for item in testing.run(lambda: install(namespace=name)).objects if item.kind == "Namespace"]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(namespace_made, "abc")) == [["a"], ["b"], ["c"]]


def test_the_stand_in_release_is_labelled_and_never_mistaken_for_the_real_one():
    def labelled(manifests):
        return {
            STAND_IN in item["metadata"].get("annotations", {}) for item in manifests if item["kind"] != "Namespace"
        }

    for _ in range(2):
        assert labelled(item.manifest for item in testing.run(install).objects) == {True}
        assert labelled(render(version=VERSION)) == {False}
    assert labelled(item.manifest for item in testing.run(install, distribution=data.distribution()).objects) == {False}


@pytest.mark.parametrize("version", data.releases())
def test_the_stand_in_has_the_objects_of_each_real_release(version):
    data.release_folder(version)
    extra = data.EXTRA_COMPONENTS.split(",")[: 2 if version.startswith("2.6.") else 3]
    controllers = Controllers(
        components=[*Controllers().selected, *extra],
        storage=Storage(storage_class="fast", size="1Gi"),
        sharding=Sharding(["east"]),
        host_network=True,
        multitenant=True,
        size="small",
    )

    def program():
        install(version=version, namespace="platform", controllers=controllers)

    stand_in, real = testing.run(program), testing.run(program, distribution=data.distribution())
    assert names(stand_in) == names(real)
    for item in (item for item in stand_in.objects if item.kind == "Deployment"):
        ours, theirs = (
            one.manifest["spec"]["template"]["spec"]["containers"][0]
            for one in (item, real.object(item.kind, item.name))
        )
        assert {flag for flag in ours["args"] if "stand-in" not in flag} <= set(theirs["args"])
        assert {port["hostPort"] for port in ours["ports"]} == {port["hostPort"] for port in theirs["ports"]}


def test_the_stand_in_has_the_objects_of_the_real_operator():
    def program():
        FluxOperator("operator", version=OPERATOR_VERSION, namespace="platform", controllers={"host_network": True})

    assert names(testing.run(program)) == names(testing.run(program, distribution=install_file()))


def test_objects_show_their_content_and_what_destroy_would_do():
    def program():
        flux = install(protect=["controllers"], retain=["crds"], controllers=Controllers(replicas=2))
        FluxSync("apps", install=flux, source=GIT, retain=["secrets"])

    result = testing.run(program)
    assert {item.kind for item in result.objects if item.retained} == {
        "Namespace",
        "CustomResourceDefinition",
        "Secret",
    }
    assert {item.component for item in result.objects if item.protected} == {"flux"}
    deployment = result.object("Deployment", "source-controller")
    assert deployment.protected and repr(deployment.manifest["spec"]["replicas"]) == "2"
    secret = result.object("Secret", "apps-auth", namespace="flux-system", component="apps")
    assert base64.b64decode(secret.manifest["data"]["password"]) == b"password"
    assert secret.manifest["data"]["password"] not in repr(result)


def test_a_lookup_that_is_not_unique_lists_what_there_is():
    result = testing.run(lambda: [install(name, cluster(name, name)) for name in ("east", "west")])
    assert result.object("Namespace", "flux-system", component="west").component == "west"
    with pytest.raises(LookupError, match=r"(?s)2 match.*east.*west"):
        result.object("Namespace", "flux-system")
    with pytest.raises(LookupError, match=r"(?s)0 match.*source-controller"):
        result.object("Deployment", "source")
    with pytest.raises(LookupError, match=r"(?s)0 match.*FluxInstall::east"):
        result.resource("flux-components:index:FluxInstall", "north")


@pytest.mark.parametrize("is_for_stack", [False, True])
def test_transforms_run_and_their_retention_is_marked(is_for_stack):
    def keep_namespaces(args):
        if args.type_.endswith(":Namespace"):
            args.opts.retain_on_delete = True
            return pulumi.ResourceTransformResult(args.props, args.opts)

    def program():
        if is_for_stack:
            pulumi.runtime.register_resource_transform(keep_namespaces)
        install(opts=None if is_for_stack else pulumi.ResourceOptions(transforms=[keep_namespaces]))

    (kept,) = [item for item in testing.run(program).objects if item.retained]
    assert kept.kind == "Namespace" and "flux-components/retained" in kept.manifest["metadata"]["annotations"]


def test_a_git_bootstrap_publishes_what_it_applies():
    def program():
        options = CommitOptions(signing_key=DeployKey("signer").private_key)
        flux = FluxBootstrapGit("prod", version=VERSION, source=GIT, path="clusters/prod", commit_options=options)
        pulumi.export("commit", flux.commit)

    result = testing.run(program)
    published = result.published["prod"]
    assert (published.url, published.ref, published.signed) == (GIT.url, "main", True)
    assert sorted(published.files) == [
        f"clusters/prod/flux-system/{name}.yaml" for name in ("gotk-components", "gotk-sync", "kustomization")
    ]
    _, root = yaml.safe_load_all(published.files["clusters/prod/flux-system/gotk-sync.yaml"])
    assert root["spec"] == result.object("Kustomization", "flux-system").manifest["spec"]
    assert result.outputs == {"commit": NO_COMMIT}
    assert testing.run(program, preview=True).published["prod"].signed is None


def test_an_artifact_is_really_packed_and_its_key_really_verifies(tmp_path):
    (tmp_path / "app.yaml").write_text("kind: ConfigMap\n")
    (tmp_path / "logo.png").write_text("ignored")

    def program():
        key = SigningKey("key")
        apps = OciArtifact("apps", url=f"{REGISTRY}/apps", directory=tmp_path, tag="v1", signing=key)
        OciArtifact("plain", url=f"{REGISTRY}/plain", directory=tmp_path)
        sync = FluxSync("apps", install=install(), source=apps)
        for name, value in {"digest": apps.digest, "revision": sync.revision, "private": key.private_key}.items():
            pulumi.export(name, value)

    result = testing.run(program)
    assert result.published["apps"] == testing.Publication(
        url=f"{REGISTRY}/apps", ref="v1", files={"app.yaml": b"kind: ConfigMap\n"}, signed=True
    )
    assert result.published["plain"].signed is False
    assert result.outputs["revision"] == result.outputs["digest"] != NO_DIGEST
    assert result.secret_outputs == {"private"}
    (public,) = result.object("Secret", "apps-verify").manifest["data"].values()
    assert base64.b64decode(public).decode() == oci.Signer(result.outputs["private"]).public_key()


@pytest.mark.parametrize(
    ("source", "revision"),
    [
        (GitSource(GIT.url, branch="prod"), f"prod@sha1:{NO_COMMIT}"),
        (GitSource(GIT.url, tag="v1"), f"v1@sha1:{NO_COMMIT}"),
        (GitSource(GIT.url, commit="a" * 40), f"sha1:{'a' * 40}"),
        (OciSource(f"{REGISTRY}/apps", semver="1.x"), f"1.x@{NO_DIGEST}"),
        (BucketSource("apps", endpoint="s3.example.test"), NO_DIGEST),
    ],
)
def test_revisions_have_fluxs_form_in_a_sync_and_under_the_operator(source, revision):
    def program():
        flux = FluxInstance("flux", operator=FluxOperator("operator", version="0.58.1"), version=VERSION, source=source)
        pulumi.export("all", [flux.version, flux.revision, FluxSync("apps", install=flux, source=source).revision])

    assert testing.run(program).outputs == {"all": [VERSION, revision, revision]}


@pytest.mark.parametrize("algorithm", ["ed25519", "ecdsa", "rsa"])
def test_a_deploy_key_is_one_that_openssh_reads(tmp_path, algorithm):
    def program():
        key = DeployKey("key", algorithm=algorithm)
        pulumi.export("key", [key.private_key, key.public_key, key.fingerprint])

    private, public, fingerprint = testing.run(program).outputs["key"]
    (tmp_path / "key").touch(mode=0o600)
    (tmp_path / "key").write_text(private)
    keygen = [tools.program("ssh-keygen"), "-f", tmp_path / "key"]
    assert subprocess.check_output([*keygen, "-y"], text=True).strip() == public
    assert subprocess.check_output([*keygen, "-l"], text=True).split()[1] == fingerprint


def test_a_preview_lists_every_object_while_the_cluster_and_the_namespace_are_unknown():
    def program():
        options, namespace = cluster("cluster", late("cluster")), late("namespace")
        flux = FluxBootstrapOci(
            "prod",
            options,
            version=VERSION,
            namespace=namespace,
            source=OciSource(late("url").apply(f"{REGISTRY}/".__add__)),
            signing=False,
        )
        pulumi.export("digest", flux.digest)

    up, preview = testing.run(program), testing.run(program, preview=True)
    assert sorted(item.kind for item in preview.objects) == sorted(item.kind for item in up.objects)
    assert up.object("Deployment", "source-controller").namespace == "namespace-id"
    assert preview.object("Deployment", "source-controller").namespace is pulumi.UNKNOWN
    assert preview.published["prod"].files is preview.outputs["digest"] is pulumi.UNKNOWN


def test_the_users_mocks_get_all_that_is_not_ours():
    def program():
        repository = pulumi.CustomResource("cloud:index:Repository", "git", {"endpoint": None, "private": True})
        region = pulumi.runtime.invoke("cloud:index:getRegion", {"zone": "eu-1a"}).value["region"]
        flux = install(opts=cluster("cluster", "text"))
        FluxSync("apps", install=flux, source=GitSource(repository.endpoint), variables={"region": region})
        pulumi.CustomResource("cloud:index:Alarm", "alarm", {}, pulumi.ResourceOptions(parent=flux))
        pulumi.export("private", repository.private)

    cloud = Cloud()
    result = testing.run(program, mocks=cloud)
    assert sorted(cloud.asked) == ["alarm", "cluster", "git"]
    assert result.object("GitRepository", "apps").manifest["spec"]["url"] == "https://git.example.test/fleet"
    assert result.object("ConfigMap", "apps-variables").manifest["data"] == {"region": "eu-1"}
    assert result.resource("pulumi:providers:kubernetes", "flux-FluxInstall-kubernetes").inputs["kubeconfig"] == "text"
    assert result.outputs == {"private": True}
    with pytest.raises(OptionError, match="mocks: the program calls cloud:index:getRegion"):
        testing.run(program)


def test_the_programs_own_objects_are_listed_and_can_be_existing():
    from pulumi_kubernetes.core.v1 import Namespace

    def program():
        install(namespace=Existing(Namespace("platform")))
        FluxSync("apps", namespace=Existing(Namespace.get("tenant", "shop")), source=GIT)

    result = testing.run(program)
    assert [(item.name, item.component) for item in result.objects if item.kind == "Namespace"] == [
        ("platform-stand-in", None)
    ]
    assert result.object("Deployment", "source-controller").namespace == "platform-stand-in"
    assert result.object("Kustomization", "apps").namespace == "shop"


def two_bootstraps_on_one_path():
    for name, level in (("east", "info"), ("west", "debug")):
        FluxBootstrapGit(name, cluster(name, name), version=VERSION, source=GIT, controllers={"log_level": level})


@pytest.mark.parametrize("preview", [False, True])
@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (lambda: install(version="2.x"), OptionError, "^version: "),
        (lambda: install(namespace=pulumi.Output.from_input("No Name")), OptionError, "^namespace: "),
        (lambda: install(controllers={"components": ["sorce-controller"]}), OptionError, "source-controller"),
        (lambda: [install("one"), install("two")], OwnershipError, "would both own Namespace flux-system"),
        (two_bootstraps_on_one_path, OwnershipError, "would commit different files"),
        (
            lambda: FluxBootstrapGit("prod", version=VERSION, source=GitSource(pulumi.Output.secret(GIT.url))),
            OptionError,
            "a secret Output would be published",
        ),
        (
            lambda: FluxSync("apps", install=install(), source=GIT, decryption=Existing("apps-auth")),
            OwnershipError,
            "makes Secret flux-system/apps-auth itself",
        ),
        (lambda: OciArtifact("apps", url=f"{REGISTRY}/apps", directory="absent"), ArtifactError, "is not a folder"),
        (lambda: [DeployKey("key"), DeployKey("key")], pulumi.RunError, "Two resources would have the URN"),
        (lambda: pulumi.log.error("no quota"), pulumi.RunError, "no quota"),
    ],
)
def test_what_a_real_run_refuses_is_raised(program, error, message, preview):
    with pytest.raises(error, match=message):
        testing.run(program, preview=preview)


def test_a_patch_is_refused_skipped_aloud_or_really_applied(monkeypatch):
    def patched(patch=LABEL_PATCH, **options):
        result = testing.run(lambda: install(controllers=Controllers(patches=[patch])), **options)
        return result.object("Deployment", "helm-controller").manifest["metadata"]["labels"].get(
            "team"
        ), result.warnings

    monkeypatch.setenv("PATH", "")
    with pytest.raises(OptionError, match="the mocks have no kustomize"):
        patched()
    assert patched(patches="skip") == (None, ['Controllers.patches: not applied, since run() has patches="skip".'])
    with pytest.raises(OptionError, match="need `kustomize` or `kubectl`"):
        patched(patches="apply")
    with pytest.raises(OptionError, match=r"^patches: "):
        patched(patches="ignore")

    monkeypatch.setenv("PATH", str(tools.program("kustomize").parent))
    assert patched(patches="apply") == ("platform", [])
    broken = LABEL_PATCH | {"patch": [{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {}}]}
    with pytest.raises(OptionError, match=r"patches\[0\].*Use Controllers\(tolerations"):
        patched(broken, patches="apply")


@pytest.mark.parametrize(
    ("text", "cause"), [("name: [", "not valid YAML"), ("", "name must be"), ("name: a\nconfig: 3", "config must be")]
)
def test_a_damaged_project_file_is_named(tmp_path, text, cause):
    (tmp_path / "Pulumi.yaml").write_text(text)
    with pytest.raises(OptionError, match=f"Pulumi.yaml.*{cause}"):
        testing.run(tmp_path)


def test_a_project_runs_in_its_folder_with_its_config_and_anew_each_time(tmp_path):
    config = {"size": {"type": "integer", "default": 3}, "zone": "a", "cloud:region": {"value": "eu"}, "tags": {}}
    (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "shop", "runtime": "python", "config": config}))
    (tmp_path / "note.txt").write_text("beside")
    (tmp_path / "__main__.py").write_text("import shop_exports")
    (tmp_path / "shop_exports.py").write_text(
        "import pathlib, pulumi\nconfig = pulumi.Config()\n"
        "pulumi.export('config', [config.get_int('size'), config.get('zone'), config.get_object('tags')])\n"
        "pulumi.export('place', [pulumi.get_project(), pulumi.get_stack(), pulumi.Config('cloud').get('region')])\n"
        "pulumi.export('note', pathlib.Path('note.txt').read_text())\n"
    )
    assert testing.run(tmp_path).outputs == {
        "config": [3, "a", None],
        "place": ["shop", "test", "eu"],
        "note": "beside",
    }
    again = testing.run(str(tmp_path), config={"zone": "b", "tags": ["x"]}, stack="prod").outputs
    assert (again["config"], again["place"][1]) == ([3, "b", ["x"]], "prod")
    with pytest.raises(OptionError, match=r"Pulumi\.yaml cannot be read"):
        testing.run(tmp_path / "absent")
