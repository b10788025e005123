"""`pulumi package add` as a user runs it, with no checkout in sight, and then the README's program in YAML."""

import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests import packages
from tests.docs import pages
from tests.e2e.languages import YamlStack, with_first_on_path
from tests.e2e.story import config_map, files, flux_objects, git_secret, namespace
from tests.e2e.test_installed import install, without_our_python
from tests.sandbox import GitServer, data
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.proxy import ProxyServer

README_URL = "git@github.com:acme/fleet.git"


class ToOneServer(ProxyServer):
    """So that the URL needs no port. Pulumi would put its colon in a path, where Python makes no environment."""

    def __init__(self, url):
        super().__init__()
        self._port = urlsplit(url).port

    def dial(self, host, port):
        return super().dial(host, self._port)


def add_package(stack, source, **variables):
    """Pulumi downloads the plugin of each Python SDK that it installs, whatever it is told, unless it has that."""
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (CHECKOUT / "requirements.lock").read_text(), re.MULTILINE))
    (stack.backend / "pins.txt").write_text("\n".join(map("==".join, pins.items())))
    for name in ("kubernetes", "tls"):
        cached = Path(stack.environment["PULUMI_HOME"], f"plugins/resource-{name}-v{pins[f'pulumi-{name}']}")
        cached.mkdir(parents=True)
        program = f"pulumi-resource-{name}"
        (cached / program).symlink_to(shutil.which(program, path=stack.environment["PATH"]))
    # The user's home and variables may configure pip.
    own = {name: value for name, value in os.environ.items() if name == "HOME" or name.startswith("PIP_")}
    own |= {"PIP_CONSTRAINT": str(stack.backend / "pins.txt"), "PULUMI_DISABLE_REGISTRY_RESOLVE": "true"}
    stack.pulumi("package", "add", str(source), env=own | variables)


@pytest.mark.parametrize("origin", ["path", *(pytest.param(one, marks=pytest.mark.matrix) for one in ("git", "wheel"))])
def test_the_readmes_yaml_runs_after_pulumi_package_add(tmp_path, origin, cluster, git):
    data.release_folder("2.9.4")
    stack = YamlStack(tmp_path / "stack", cluster.kubeconfig, plugins=[])
    stack.environment = without_our_python(stack.environment) | {"PULUMI_PYTHON_CMD": sys.base_prefix + "/bin/python3"}
    if origin == "wheel":
        stack.environment = with_first_on_path(stack.environment, programs := install(tmp_path, "wheel"))
        add_package(stack, programs / "pulumi-resource-flux-components")
    elif origin == "path":
        add_package(stack, os.path.relpath(packages.copy_of_checkout(tmp_path / "clone") / "plugin", stack.folder))
    else:
        with GitServer(tmp_path / "host") as host, ToOneServer(host.https_url) as proxy:
            host.run("fetch", packages.copy_of_checkout(tmp_path / "clone"), "HEAD:refs/tags/v0.2.0")
            shutil.rmtree(tmp_path / "clone")
            (tmp_path / "ca.pem").write_text(host.ca_pem)
            access = {
                "GIT_USERNAME": host.username,
                "GIT_PASSWORD": host.password,
                "SSL_CERT_FILE": f"{tmp_path}/ca.pem",
            }
            # Pulumi prefers the first of these, and pip the second.
            access |= {"HTTPS_PROXY": proxy.address, "https_proxy": os.environ.get("https_proxy", "")}
            add_package(stack, "https://git.sandbox.test/repository.git/plugin@v0.2.0", **access)

    (block,) = filter(pages.is_yaml_program, pages.blocks(CHECKOUT / "README.md"))
    stack.program(**yaml.safe_load(block.text.replace(README_URL, git.url))["resources"])
    cluster.apply(namespace("platform"), git_secret(git, "platform"))
    git.commit(files(**{"clusters/prod": [config_map("hello", domain="${domain}")]}))
    for name, text in (("key", git.private_key), ("hosts", git.known_hosts)):
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(text)
    stack.environment["GIT_SSH_COMMAND"] = f"ssh -i {tmp_path / 'key'} -o UserKnownHostsFile={tmp_path / 'hosts'}"

    stack.up()
    assert cluster.get("ConfigMap", "hello", "default")["data"] == {"domain": "eu.example.com"}
    stack.destroy()
    assert flux_objects(cluster, "platform") == {} and cluster.get("Secret", "git-auth", "platform")
