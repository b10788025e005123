"""Previews are whole and change nothing, and secrets stay secret."""

import base64
import json

import pytest

from tests.e2e import story
from tests.e2e.story import config_map, files, flux_objects, on_both_clis, our_writes

ALL_LATE = """
    import pulumi_kubernetes as k8s
    provider = k8s.Provider("cluster", kubeconfig=late("kubeconfig", given.kubeconfig, "{kubeconfig}"))
    install = FluxInstall(
        "flux",
        version="v2.9.4",
        namespace=late("namespace", "platform", "{rest}"),
        controllers=Controllers(
            registry=late("registry", "mirror.example.test/flux", "{rest}"),
            service_account_annotations={{"example.com/role": late("role", "reader", "{rest}")}},
            patches=[{{
                "target": {{"kind": "Deployment", "name": "source-controller", "namespace": "platform"}},
                "patch": '[{{"op": "add", "path": "/spec/minReadySeconds", "value": 1}}]',
            }}],
        ),
        opts=ResourceOptions(provider=provider),
    )
    FluxSync(
        "apps",
        install=install,
        source=GitSource(
            late("url", given.url, "{rest}"), auth=SshAuth(late("key", given.key, "{rest}"), given.known_hosts)
        ),
        variables={{"name": late("name", "late", "{rest}")}},
    )
"""


@on_both_clis
def test_unknown_inputs_hide_no_child_and_replace_none(cluster, git, stack):
    git.commit(files(root=[config_map("hello", name_="${name}")]))
    stack.environment["KUBECONFIG"] = str(stack.folder / "absent")
    stack.given["kubeconfig"] = json.dumps(cluster.kubeconfig_document())
    previewed = stack.program(ALL_LATE.format(kubeconfig=1, rest=1)).preview()
    assert {"create Deployment flux-source-controller", "create Secret apps-auth"} <= set(previewed.changes)
    assert stack.up().changes == previewed.changes

    source_controller = cluster.get("Deployment", "source-controller", "platform")["spec"]
    assert source_controller["minReadySeconds"] == 1
    assert source_controller["template"]["spec"]["containers"][0]["image"].startswith(
        "mirror.example.test/flux/source-"
    )
    assert (
        cluster.get("ServiceAccount", "helm-controller", "platform")["metadata"]["annotations"]["example.com/role"]
        == "reader"
    )
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {"name_": "late"}
    installed = flux_objects(cluster, "platform")
    start = cluster.audit_mark()

    for triggers in ({"kubeconfig": 2, "rest": 2}, {"kubeconfig": 1, "rest": 2}):
        again = stack.program(ALL_LATE.format(**triggers)).preview()
        assert {step.name for step in again.losses} <= {"cluster"}
        assert {step.name for step in again.steps} >= {
            step.name for step in previewed.steps if "late-" not in step.name
        }
    assert stack.program(ALL_LATE.format(kubeconfig=2, rest=2)).up().losses == []
    assert our_writes(cluster, start) == []
    assert flux_objects(cluster, "platform") == installed
    assert stack.up("--refresh").changes == []


def test_a_preview_is_whole_while_the_cluster_does_not_exist(cluster, stack):
    with_cluster = stack.flux().preview()
    without = stack.preview(env={"KUBECONFIG": str(stack.folder / "absent")})
    assert without.changes == with_cluster.changes
    assert "No kubeconfig names a cluster" in without.warnings


@pytest.mark.matrix
def test_bad_options_fail_in_preview_with_their_name_and_the_fix(cluster, stack):
    append = (
        '{"target": {"kind": "Deployment"}, "patch": [{"op": "add", "path": "%s", "value": {"operator": "Exists"}}]}'
    )
    fine = '{"target": {"kind": "Service"}, "patch": [{"op": "add", "path": "/metadata/labels/a", "value": "b"}]}'
    for end in ("-", "-1"):
        stack.flux(f"controllers=Controllers(patches=[{fine}, {append % f'/spec/template/spec/tolerations/{end}'}])")
        stack.preview(fails=True).says(
            "Controllers.patches[1]", f"/tolerations/{end}", "Controllers(tolerations=[...])"
        )
    stack.flux("retian=True").preview(fails=True).says('retian: FluxInstall does not take this. Did you mean "retain"?')
    stack.flux('retain=Output.from_input(["crds"])').preview(fails=True).says("retain: must be a plain value")
    stack.flux(source='GitSource(Output.from_input("github.com/acme/fleet"))').preview(fails=True).says("GitSource.url")

    start = cluster.audit_mark()
    stack.flux('namespace=late("namespace", "Not_Valid")').up(fails=True).says('namespace: "Not_Valid" is not a valid')
    assert our_writes(cluster, start) == []


@pytest.mark.matrix
def test_no_credential_shows_in_output_or_in_plaintext_state(cluster, git, stack):
    git.commit(files(root=[config_map("hello", public="${public}", hidden="${hidden}")]))
    stack.pulumi("config", "set", "kubernetes:kubeconfig", "--secret", json.dumps(cluster.kubeconfig_document()))
    marked = {"pull": "marked-pull-password", "variable": "marked-secret-variable", "rotated": "marked-next-variable"}
    marked["pin"] = "4815162342"
    stack.given |= marked
    install = 'controllers=Controllers(registry_credentials="robot:" + given.pull)'
    variables = 'variables={"public": Output.from_input("open"), "hidden": Output.secret(given.%s)}'
    runs = [stack.flux(install, variables % "variable").preview("--diff"), stack.up("--diff")]
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {"public": "open", "hidden": marked["variable"]}
    assert cluster.get("ConfigMap", "apps-variables", "flux-system")["data"] == {"public": "open"}
    assert list(cluster.get("Secret", "apps-variables", "flux-system")["data"]) == ["hidden"]
    pull_secret = cluster.get("Secret", "flux-registry", "flux-system")["data"][".dockerconfigjson"]
    assert json.loads(base64.b64decode(pull_secret))["auths"]["ghcr.io"]["password"] == marked["pull"]

    runs += [stack.flux(install, variables % "rotated").up("--diff"), stack.up("--diff", "--refresh")]
    assert cluster.get("ConfigMap", "hello", "default")["data"]["hidden"] == marked["rotated"]
    assert runs[-1].changes == []
    runs += [stack.flux(install, variables % "pin").up(fails=True).says("YAML reads it as a number")]
    # The forecast does not know that this field takes only text, and Flux quotes the value that it cannot apply.
    service = story.manifest("v1", "Service", "a", "default", spec={"externalName": "${hidden}"})
    git.commit(files(root=[config_map("hello"), service]))
    runs += [stack.up(fails=True).says("ReconciliationFailed")]
    assert marked["pin"] in story.withheld_message(cluster, runs[-1])
    state = stack.state()
    runs += [stack.destroy("--diff")]

    visible = state + "".join(run.output + json.dumps(run.events) for run in runs)
    whole_key = base64.b64encode(git.private_key.encode()).decode()
    for value in (*marked.values(), cluster.token, git.private_key.splitlines()[2], whole_key[100:160], pull_secret):
        assert value not in visible
        assert base64.b64encode(value.encode()).decode() not in visible
    assert story.flux_objects(cluster) == {}
