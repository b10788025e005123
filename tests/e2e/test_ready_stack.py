"""The root Pulumi.yaml, with nothing but stack configuration."""

import shutil
import subprocess
import textwrap

import pytest
import yaml

from tests.e2e import story
from tests.e2e.stack import VERSION, Stack
from tests.e2e.story import config_map, decoded, files, flux_objects, on_both_clis
from tests.sandbox import tools
from tests.sandbox.cache import CHECKOUT


class ReadyStack(Stack):
    def __init__(self, folder, kubeconfig, cli):
        super().__init__(folder, kubeconfig, cli=cli, name="unused")
        for name in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(CHECKOUT / name, self.folder)
        self.pulumi("stack", "init", "prod")
        self.file = self.folder / "Pulumi.prod.yaml"
        self._head = self.file.read_text()

    def configure(self, flux):
        text = textwrap.dedent(flux) if isinstance(flux, str) else yaml.safe_dump(flux)
        self.file.write_text(f"{self._head}config:\n  flux-components:flux:\n{textwrap.indent(text, '    ')}\n")
        return self

    def set_secret(self, name, value):
        command = ["pulumi", "--non-interactive", "config", "set", "--secret", f"secrets:{name}"]
        subprocess.run(command, cwd=self.folder, env=self.environment, input=value.encode(), check=True, timeout=60)


@pytest.fixture
def ready_stack(tmp_path, cluster, cli):
    return ReadyStack(tmp_path / "stack", cluster.kubeconfig, cli)


def test_a_git_bootstrap_from_a_file_that_windows_saved(ready_stack, cluster, git):
    git.commit(files(**{"clusters/prod": [config_map("hello", greeting="${greeting}", token="${token}")]}))
    ready_stack.configure(f"""
        mode: git  # комментарий
        version: {VERSION}
        controllers:
          components: [source-controller, kustomize-controller]
          labels: &names {{team: platform}}
        source:
          git:
            url: {git.url}
            auth:
              ssh: {{private_key: {{secret: deploy_key}}, known_hosts: "{git.known_hosts.strip()}"}}
        path: clusters/prod
        variables:
          <<: *names
          greeting: привет 你好
          token: {{secret: token}}
    """)
    ready_stack.set_secret("deploy_key", git.private_key)
    ready_stack.set_secret("token", "hunter2-hunter2")
    ready_stack.file.write_bytes(ready_stack.file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    output = ready_stack.up().output
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {
        "greeting": "привет 你好",
        "token": "hunter2-hunter2",
    }
    assert decoded(cluster.get("Secret", "flux-system-variables", "flux-system")) == {"token": "hunter2-hunter2"}
    assert ready_stack.outputs()["commit"] == git.log()[0]
    (state,) = ready_stack.backend.glob("state/.pulumi/stacks/flux-components/prod.json")
    for secret in ("hunter2-hunter2", git.private_key.splitlines()[2]):
        assert secret not in "".join([output, state.read_text(), *git.files().values()])


@pytest.mark.matrix
@on_both_clis
def test_what_pulumi_makes_of_a_mistake_is_refused(tmp_path, cli):
    stack = ReadyStack(tmp_path / "stack", tmp_path / "absent-kubeconfig", cli)
    stack.preview(fails=True).says("flux: is not set")
    start = f"mode: install\nversion: {VERSION}\nsource:\n  git:\n    url: https://git.example.test/fleet.git\n"
    token = "    auth: {bearer: {token: {secret: token}}}"
    for addition, message in (
        ("    tag: 1.10", "flux.source.git.tag: expected text, got a number"),
        ("    tag: 2024-01-01", "flux.source.git.tag: was read as a date"),
        ("pth: apps", 'flux.pth: is not a known key. Did you mean "path"?'),
        ("    url: again", 'line 9: mapping key "url" already defined at line 8'),
        (token, "secrets:token is not set"),
    ):
        stack.configure(start + addition).preview(fails=True).says(message)
    stack.pulumi("config", "set", "--plaintext", "secrets:token", "open")
    stack.preview(fails=True).says("secrets:token is not encrypted")
    stack.pulumi("config", "set", "--secret", "--path", "flux.path", "hidden")
    stack.preview(fails=True).says("flux: holds an encrypted value")
    stack.pulumi("config", "set", "version", VERSION)
    stack.preview(fails=True).says("version: is not a known key", "--path flux.version")


@pytest.mark.matrix
def test_an_oci_bootstrap_and_a_change_of_mode(ready_stack, cluster, registry, tmp_path):
    generate = [tools.program("cosign"), "generate-key-pair"]
    subprocess.run(generate, cwd=tmp_path, env={"COSIGN_PASSWORD": "open sesame"}, check=True, timeout=60)
    source = {"oci": {"url": f"oci://{registry.address}/root", "insecure": True}}
    signing = {"private_key": {"secret": "key"}, "passphrase": {"secret": "passphrase"}}
    ready_stack.configure({"mode": "oci", "version": VERSION, "source": source, "signing": signing})
    ready_stack.set_secret("key", (tmp_path / "cosign.key").read_text())
    ready_stack.set_secret("passphrase", "open sesame")
    ready_stack.up()
    assert story.is_ready(cluster, "flux-system")
    assert cluster.get("OCIRepository", "flux-system", "flux-system")["spec"]["verify"]["provider"] == "cosign"

    installed = flux_objects(cluster)
    ready_stack.configure({"mode": "install", "version": VERSION}).up(fails=True).says("adopt=True")
    assert flux_objects(cluster) == installed
    ready_stack.destroy()
    assert flux_objects(cluster) == {}
