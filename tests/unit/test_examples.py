"""Every example is a whole project with a test. Those that need a cloud run here, with its real SDK under mocks.

A test called `test_<folder>`, here or in tests/e2e/, is that example's.
"""

import ast
import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pulumi
import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from flux_components import testing
from flux_components.clients.kube import kubeconfig
from tests.sandbox.cache import CHECKOUT

EXAMPLES = CHECKOUT / "examples"
FOLDERS = sorted({file.relative_to(EXAMPLES).parts[0] for file in EXAMPLES.glob("[!.]*/*.*")} - {"__pycache__"})
ISSUER = "oidc.eks.example.test/id/1"
HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


class Answers(pulumi.runtime.Mocks):
    """Outputs by type token, which a preview does not know, and the results of calls by function token."""

    def __init__(self, outputs, results):
        self.outputs, self.results, self.arguments = outputs, results, {}

    def new_resource(self, args):
        return None, {} if pulumi.runtime.is_dry_run() else self.outputs.get(args.typ, {})

    def call(self, args):
        self.arguments[args.token] = args.args
        return self.results[args.token]


def examples_tested_in(file):
    return {node.name.removeprefix("test_") for node in ast.parse(file.read_text()).body if hasattr(node, "name")}


def test_every_example_has_a_test_and_the_table_says_of_which_kind():
    in_sandbox = {
        name for file in ("examples", "platform") for name in examples_tested_in(CHECKOUT / f"tests/e2e/test_{file}.py")
    }
    assert set(FOLDERS) - in_sandbox - examples_tested_in(Path(__file__)) == set()
    rows = dict(re.findall(r"^\| \[`(\w+)`\]\(\1\) \|.*\| (.*) \|$", (EXAMPLES / "README.md").read_text(), re.M))
    assert sorted(rows) == FOLDERS
    for folder, checked in rows.items():
        assert checked.startswith("In the sandbox" if folder in in_sandbox else "Under mocks only")
        assert ("under mocks only" in (EXAMPLES / folder / "__main__.py").read_text()) == (folder not in in_sandbox)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_project_declares_its_config_and_packages_and_says_how_to_run_it(folder):
    project = yaml.safe_load((EXAMPLES / folder / "Pulumi.yaml").read_text())
    program, declared = (EXAMPLES / folder / "__main__.py").read_text(), project.get("config", {})
    read = {key: "secret" in getter for getter, key in re.findall(r'config\.(\w+)\("(\w+)"', program)}
    assert {key: entry.get("secret", False) for key, entry in declared.items()} == read
    assert all(described["description"] for described in (project, *declared.values()))

    steps = ast.get_docstring(ast.parse(program))
    assert "pip install -r requirements.txt" in steps
    required = {key for key, entry in declared.items() if "default" not in entry}
    assert required <= set(re.findall(r"pulumi config set (?:--secret )?(\w+)\s", steps)) <= set(declared)

    clone, *packages = re.findall(r"^[^#\n][^><\n]*", (EXAMPLES / folder / "requirements.txt").read_text(), re.M)
    assert (EXAMPLES / folder / clone).resolve() == CHECKOUT
    code = "\n".join(file.read_text() for file in (EXAMPLES / folder).glob("*.py"))
    imported = set(re.findall(r"^(?:from|import) (pulumi_\w+|pytest)", code, re.M)) - {"pulumi_kubernetes"}
    assert imported == {package.replace("-", "_") for package in packages}


def test_the_examples_pass_strict_mypy(tmp_path):
    for file in EXAMPLES.glob("*/*.py"):
        # One run takes only one module of each name.
        shutil.copy(file, tmp_path / file.name.replace("__main__", f"{file.parent.name}_main"))
    command = [sys.executable, "-m", "mypy", *tmp_path.glob("*.py")]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_platform_librarys_own_tests_pass_with_no_program_and_no_manifests(tmp_path):
    folder = shutil.copytree(EXAMPLES / "platform_component", tmp_path / "library")
    environment = os.environ | {"PATH": "", "FLUX_COMPONENTS_DISTRIBUTION": str(tmp_path / "absent")}
    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_fleets_own_program_runs_the_options_of_its_file():
    options = yaml.safe_load((EXAMPLES / "fleet/fleet.yaml").read_text())["defaults"]["flux"]
    options["source"]["git"]["auth"] = {"existing": "git-auth"}
    result = testing.run(EXAMPLES / "fleet", config={"flux": options})
    assert result.outputs["version"] == options["version"]


def test_bootstrap_oci_ecr():
    repository = {"repositoryUrl": "ecr.example.test/flux-root", "arn": "arn:of:repository"}
    eks = {
        "name": "prod",
        "region": "eu-west-1",
        "endpoint": "https://eks.example.test",
        "certificateAuthorities": [{"data": "Y2E="}],
        "identities": [{"oidcs": [{"issuer": f"https://{ISSUER}"}]}],
    }
    aws = Answers(
        {"aws:ecr/repository:Repository": repository, "aws:iam/role:Role": {"name": "flux", "arn": "arn:of:role"}},
        {
            "aws:eks/getCluster:getCluster": eks,
            "aws:iam/getOpenIdConnectProvider:getOpenIdConnectProvider": {"arn": "arn:of:provider"},
            "aws:ecr/getAuthorizationToken:getAuthorizationToken": {"userName": "AWS", "password": "push-token"},
        },
    )
    preview, result = (
        testing.run(EXAMPLES / "bootstrap_oci_ecr", config={"cluster": "prod"}, mocks=aws, preview=preview)
        for preview in (True, False)
    )
    assert [item.urn for item in preview.resources] == [item.urn for item in result.resources]

    # The role trusts the very account that source-controller runs as, and that account names the role.
    pod = result.object("Deployment", "source-controller").manifest["spec"]["template"]["spec"]
    account = result.object("ServiceAccount", pod["serviceAccountName"])
    assert account.manifest["metadata"]["annotations"]["eks.amazonaws.com/role-arn"] == "arn:of:role"
    role = result.resource("aws:iam/role:Role", "flux-source-controller")
    (trust,) = json.loads(role.inputs["assumeRolePolicy"])["Statement"]
    assert aws.arguments["aws:iam/getOpenIdConnectProvider:getOpenIdConnectProvider"] == {"url": f"https://{ISSUER}"}
    assert trust["Principal"] == {"Federated": "arn:of:provider"}
    assert trust["Condition"]["StringEquals"] == {
        f"{ISSUER}:aud": "sts.amazonaws.com",
        f"{ISSUER}:sub": f"system:serviceaccount:{account.namespace}:{account.name}",
    }
    may_pull = result.resource("aws:iam/rolePolicy:RolePolicy", "flux-pull")
    assert [one["Resource"] for one in json.loads(may_pull.inputs["policy"])["Statement"]] == ["*", repository["arn"]]
    assert may_pull.urn in claim_of(result).depends_on

    source, root = result.object("OCIRepository", "flux-system").manifest["spec"], result.published["flux"]
    assert (source["provider"], source["url"], root.signed) == ("aws", root.url, True)
    assert root.url == f"oci://{repository['repositoryUrl']}" and b"arn:of:role" in root.files["gotk-components.yaml"]
    assert [item.name for item in result.objects if item.kind == "Secret"] == [source["verify"]["secretRef"]["name"]]
    chosen = kubeconfig.select(
        result.resource("pulumi:providers:kubernetes", "flux-FluxBootstrapOci-kubernetes").inputs
    )
    assert chosen.cluster["server"] == eks["endpoint"] and "eu-west-1" in chosen.user["exec"]["args"]


def test_bootstrap_github():
    repository = {"name": "fleet", "sshCloneUrl": "git@github.com:acme/fleet.git", "defaultBranch": "trunk"}
    github = Answers(
        {},
        {
            "github:index/getRepository:getRepository": repository,
            "github:index/getSshKeys:getSshKeys": {"keys": [HOST_KEY]},
        },
    )
    preview, result = (
        testing.run(EXAMPLES / "bootstrap_github", config={"repository": "fleet"}, mocks=github, preview=preview)
        for preview in (True, False)
    )
    assert [item.urn for item in preview.resources] == [item.urn for item in result.resources]

    keys = [item for item in result.resources if item.type == "github:index/repositoryDeployKey:RepositoryDeployKey"]
    is_read_only = {key.inputs["key"]: key.inputs["readOnly"] for key in keys}
    (secret,) = [item.manifest["data"] for item in result.objects if item.kind == "Secret"]
    pushing = result.resource("pulumi-python:dynamic/flux-components:Publish", "flux-publish").inputs["gitAccess"]
    assert is_read_only == {
        public_half(base64.b64decode(secret["identity"])): True,
        public_half(pushing["credentials"]["identity"].encode()): False,
    }
    assert base64.b64decode(secret["known_hosts"]).decode() == f"github.com {HOST_KEY}\n"
    assert {key.urn for key in keys} <= claim_of(result).depends_on
    published = result.published["flux"]
    assert (published.url, published.ref) == ("ssh://git@github.com/acme/fleet.git", "trunk")


def claim_of(result):
    """The step that all else waits for."""
    return result.resource("pulumi-python:dynamic/flux-components:Claim", "flux-claim")


def public_half(private_key):
    public = serialization.load_ssh_private_key(private_key, None).public_key()
    return public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
