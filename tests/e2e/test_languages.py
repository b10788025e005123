"""The components as a Pulumi package, from programs in YAML, TypeScript and Go."""

import json
import shutil
from pathlib import Path

import pytest

from flux_components.plugin import our_package
from flux_components.plugin.schema import package_schema
from tests.docs import pages
from tests.e2e import leaks
from tests.e2e.artifacts import write_folder
from tests.e2e.forecasts import claim
from tests.e2e.languages import ESSENTIALS, TypeScriptStack, YamlStack, component, git_source, install
from tests.e2e.stack import VERSION, Stack
from tests.e2e.story import config_map, files, flux_objects, namespace, our_writes, uid
from tests.sandbox import data, languages, wait_until
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.go_builds import FLAGS, MODULES, run_go
from tests.sandbox.operator import VERSION as OPERATOR_VERSION

GOLD = "PersistentVolumeClaim/default/data-gold"
TOKEN = "a-token-that-must-stay-secret"


def test_a_yaml_program_from_refusals_to_destroy(tmp_path, cluster, git):
    git.commit(files(base=[config_map("base", token="${token}")], apps=[claim("data-${tier}")]))
    stack = YamlStack(tmp_path / "stack", cluster.kubeconfig)

    def program(place, tier="gold", **apps):
        secret = {"token": {"fn::secret": TOKEN}, "fingerprint": "${key.fingerprint}"}
        apps = {"source": {"sync": "${base}"}, "after": ["${base}"], "variables": {"tier": tier}} | apps
        return stack.program(
            key=component("DeployKey"),
            flux=install(namespace=place),
            base=component("FluxSync", install="${flux}", source=git_source(git), path="base", variables=secret),
            apps=component("FluxSync", install="${flux}", path="apps", **apps),
            outputs={"revision": "${apps.revision}", "key": "${key.privateKey}"},
        )

    cluster.apply(namespace("platform"))
    theirs, mark = cluster.get("Namespace", "platform"), cluster.audit_mark()
    program("platform").up(fails=True).says('namespace: {existing: "platform"}', "adopt: true")
    assert our_writes(cluster, mark) == []

    existing = {"existing": "platform"}
    first = program(existing).preview().says(f"+ {GOLD}")
    assert {"Deployment", "GitRepository", "Kustomization", "Secret"} <= {step.kind for step in first.steps}
    made = stack.up()
    assert stack.outputs()["revision"] == f"main@sha1:{git.log()[0]}"
    assert cluster.get("ConfigMap", "base", "default")["data"] == {"token": TOKEN}
    assert cluster.get("Kustomization", "apps", "platform")["spec"]["dependsOn"][0]["name"] == "base"
    quiet = stack.up("--refresh")
    assert quiet.changes == []

    sweep = leaks.Sweep({"token": TOKEN, "Git's key": git.private_key, "new key": stack.outputs()["key"]})
    for text in (stack.state(), *(run.output + json.dumps(run.events) for run in (first, made, quiet))):
        sweep.search("state or output", text)
    sweep.search_files("temporary files", stack.backend / "tmp")
    assert not sweep.found, sweep.samples

    gold, mark = uid(cluster.get("PersistentVolumeClaim", "data-gold", "default")), cluster.audit_mark()
    program(existing, "silver").up("--continue-on-error", fails=True)
    stack.preview(fails=True).says(f"{GOLD} is pruned", f'allowPrune: ["{GOLD}"]')
    assert (uid(cluster.get("PersistentVolumeClaim", "data-gold", "default")), our_writes(cluster, mark)) == (gold, [])
    program(existing, "silver", allowPrune=[GOLD]).up()
    wait_until(lambda: not cluster.get("PersistentVolumeClaim", "data-gold", "default"), what="the claim to go")

    stack.destroy()
    assert flux_objects(cluster, "platform") == {}
    assert cluster.get("Namespace", "platform") == theirs and cluster.get("ConfigMap", "base", "default")


def test_yamls_default_provider_is_not_taken_for_the_ambient_cluster(tmp_path, api_server, git):
    git.commit(files(root=[config_map("hello")]))
    stack = YamlStack(tmp_path / "stack", api_server.kubeconfig)
    # YAML asks for a schema, which the sandbox's build of the provider lacks. Pulumi's cache gets a stand-in.
    cached = Path(stack.environment["PULUMI_HOME"], "schemas/kubernetes-4.25.0.json")
    cached.parent.mkdir(exist_ok=True)
    provider = {"inputProperties": {"kubeconfig": {"type": "string"}}}
    cached.write_text(json.dumps({"name": "kubernetes", "version": "4.25.0", "provider": provider}))
    prod = {"type": "pulumi:providers:kubernetes", "defaultProvider": True, "options": {"version": "4.25.0"}}
    prod["properties"] = {"kubeconfig": str(api_server.kubeconfig)}
    sync = component("FluxSync", install="${flux}", source=git_source(git))
    stack.program(prod=prod, flux=install(), apps=sync)
    stack.up(fails=True).says('"prod" has `defaultProvider: true`', 'providers: ["${prod}"]')
    assert flux_objects(api_server) == {}

    stack.environment["KUBECONFIG"] = str(tmp_path / "no-kubeconfig")
    stack.program(prod=prod, flux=install({"providers": ["${prod}"]}), apps=sync, key=component("AgeKey"))
    assert {"Deployment", "Kustomization", "AgeKeys"} <= {step.kind for step in stack.preview().steps}


def test_a_typescript_program_keeps_its_transforms(tmp_path, cluster, git):
    git.commit(files(apps=[config_map("hello")]))
    stack = TypeScriptStack(tmp_path / "stack", cluster.kubeconfig)
    given = {"url": git.url, "key": git.private_key, "knownHosts": git.known_hosts, "version": VERSION}

    log, mark = git.log(), cluster.audit_mark()
    scaling = stack.run("up", "transforms", late="scale", fails=True, **given)
    scaling.says("changes spec.replicas of the Deployment")
    assert (git.log(), our_writes(cluster, mark)) == (log, [])

    given |= {"transform": "keep", "late": "keepCrds"}
    stack.run("up", "transforms", **given)
    assert stack.outputs()["revision"] == f"main@sha1:{git.log()[0]}"
    assert stack.outputs()["privateKey"].splitlines()[2] not in stack.state()
    assert stack.run("up", "transforms", **given).changes == []
    installed = flux_objects(cluster)
    stack.run("destroy", "transforms")
    kept = ("Namespace/", "CustomResourceDefinition/")
    assert flux_objects(cluster) == {name: uid for name, uid in installed.items() if name.startswith(kept)}


def test_the_go_sdk_compiles_against_an_example(tmp_path):
    module = tmp_path / "sdk"
    languages.generate_sdk("go", package_schema(our_package()), module / "go")
    shutil.copy(CHECKOUT / "tests/languages/go/main.go", module)
    # The versions that the sandbox has built already.
    shutil.copy(MODULES / "languages/go.sum", module)
    required = (MODULES / "languages/go.mod").read_text()
    (module / "go.mod").write_text(required.replace("sandbox/languages", "example.com/pulumi-flux-components/sdk"))
    run_go(module, "build", *FLAGS, "-o", tmp_path / "example", ".")
    assert (tmp_path / "example").exists()


def wrapper(kind, options=None, **properties):
    return component(kind, options, **properties) | {"type": f"wrapper:index:{kind}"}


def test_a_package_fails_for_any_output_lets_steps_wait_and_lives_beside_another(tmp_path, api_server):
    plugins = [languages.plugin_on_path(), languages.plugin_on_path("wrapper", CHECKOUT / "tests/languages/wrapper")]
    stack = YamlStack(tmp_path / "stack", api_server.kubeconfig, plugins)
    stack.program(failing=wrapper("Failing")).preview(fails=True).says("refused in an Output", "Set nodeSelector.")
    stack.program(crowd=wrapper("Crowd"), key=component("AgeKey")).up("--parallel=64")
    assert any(one.get("protect") for one in stack.resources()) and "AGE-SECRET-KEY" not in stack.state()

    patch = {"kind": "Deployment", "apiVersion": "apps/v1", "metadata": {"name": "source-controller"}}
    patched = ESSENTIALS | {"patches": [patch | {"spec": {"minReadySeconds": 1}}]}
    ours = install({"dependsOn": ["${theirs}"]}, controllers=patched)
    stack.program(key=component("AgeKey"), theirs=wrapper("Patched", controllers=patched), ours=ours)
    both = stack.preview(fails=True)
    both.says("Two components of this program would both own")
    assert len({step.name for step in both.steps if step.name.endswith("-kustomize")}) == 2


def test_resource_options_and_an_upgrade_of_the_package(tmp_path, control_plane, git):
    git.commit(files(root=[config_map("hello")]))
    cluster, stack = control_plane, TypeScriptStack(tmp_path / "stack", tmp_path / "no-kubeconfig")
    given = {"kubeconfig": cluster.kubeconfig.read_text(), "version": VERSION, "url": git.url}
    given |= {"install": "flux", "sync": "apps", "auth": git_source(git)["git"]["auth"]}
    given["auth"]["ssh"]["privateKey"] = git.private_key

    def run(command, fails=False, **options):
        return stack.run(command, "options", options=options, fails=fails, **given)

    # The namespace that is `existing` is the program's own, and is yet to be made.
    assert "Deployment" in {step.kind for step in run("preview").steps}
    run("up")
    first = flux_objects(cluster, "platform")
    (of_claim,) = (one for one in stack.resources() if one["urn"].endswith("::flux-claim"))
    assert any("PrivateKey" in urn for urn in of_claim["dependencies"])

    # The provider of the former version gets the deletes, and has not seen that the Secret is borrowed.
    given |= {"install": "renamed", "sync": "other", "auth": {"existing": "apps-auth"}}
    upgrade = run("up", aliases=[{"name": "flux"}], version="0.3.0", protect=True)
    assert [change for change in upgrade.changes if "replace" in change] == []
    second = flux_objects(cluster, "platform")
    assert dict(first.items() - second.items()).keys() == {"GitRepository/apps", "Kustomization/apps"}
    run("destroy", fails=True).says("protected")

    run("up", retainOnDelete=True)
    run("destroy")
    assert flux_objects(cluster, "platform") == second


@pytest.mark.matrix
def test_a_stack_goes_on_in_place_when_its_program_leaves_python(tmp_path, cluster, git):
    git.commit(files(root=[config_map("hello")]))
    stack = YamlStack(tmp_path / "stack", cluster.kubeconfig)
    stack.given = {"url": git.url, "key": git.private_key, "known_hosts": git.known_hosts}

    def in_python():
        (stack.folder / "Pulumi.yaml").write_text("name: story\nruntime: python\n")
        source = "GitSource(given.url, auth=SshAuth(given.key, given.known_hosts))"
        lines = f'FluxSync("apps", install=FluxInstall("flux", version="{VERSION}"), source={source})'
        return Stack.program(stack, lines)

    in_python().up()
    installed = flux_objects(cluster)
    sync = component("FluxSync", install="${flux}", source=git_source(git))
    moved = stack.program(flux=component("FluxInstall", version=VERSION), apps=sync).up()
    assert moved.changes == ["create flux-components default", "delete pulumi-python default"]
    assert stack.up().changes == []
    in_python().up(fails=True).says("this stack's state did not make them")
    assert flux_objects(cluster) == installed
    stack.program().destroy()
    assert flux_objects(cluster) == {}


def test_the_manuals_yaml_can_be_previewed(tmp_path, api_server, git):
    data.release_folder("2.9.4")
    git.commit(files(infrastructure=[config_map("hello")], apps=[config_map("apps")]))
    (block,) = filter(pages.is_yaml_program, pages.blocks(CHECKOUT / "sdk-docs/languages.md"))
    stack = YamlStack(tmp_path / "stack", api_server.kubeconfig)
    (stack.folder / "Pulumi.yaml").write_text(block.text.replace("git@github.com:acme/fleet.git", git.url))
    stack.pulumi("stack", "init", "manual")
    assert [step.name for step in stack.preview().steps if step.kind == "Kustomization"] == [
        "infrastructure-kustomization",
        "apps-kustomization",
    ]


@pytest.mark.matrix
def test_an_operator_syncs_a_signed_folder_of_the_project(tmp_path, cluster, registry):
    stack = YamlStack(tmp_path / "stack", cluster.kubeconfig)
    write_folder(stack.folder / "apps", config_map("hello"))
    artifact = {"url": f"oci://{registry.address}/apps", "directory": "apps", "insecure": True, "signing": "${key}"}
    instance = {"operator": "${operator}", "version": "2.8.3", "controllers": ESSENTIALS}
    stack.program(
        key=component("SigningKey"),
        artifact=component("OciArtifact", **artifact),
        operator=component("FluxOperator", version=OPERATOR_VERSION),
        flux=component("FluxInstance", **instance),
        apps=component("FluxSync", install="${flux}", source={"artifact": "${artifact}"}),
    ).up()
    assert cluster.get("ConfigMap", "hello", "default")
    assert cluster.get("OCIRepository", "apps", "flux-system")["spec"]["verify"]
    assert stack.up().changes == []
    stack.destroy()
    assert flux_objects(cluster) == {}
