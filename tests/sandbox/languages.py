"""What programs in YAML, TypeScript and Go need: the plugin, the YAML host, Node.js, and generated SDKs."""

import json
import os
import shutil
import subprocess
import sys

from . import tools
from .cache import CHECKOUT, announce, cached_folder
from .conda import conda_prefix

NODE = "nodejs=22"
NODE_PROJECT = CHECKOUT / "tests/languages/typescript"


def yaml_host():
    """A folder to put on PATH."""
    return tools.program_folder("yaml-host", {"pulumi-language-yaml": tools.program("pulumi-language-yaml")}, {})


def plugin_on_path(name="flux-components", folder=CHECKOUT / "plugin", python=sys.executable):
    """A folder with the script that a wheel would install for this plugin."""
    return tools.program_folder("plugin", {}, {f"pulumi-resource-{name}": tools.launcher([python, folder])})


def node():
    return conda_prefix(NODE) / "bin" / "node"


def node_modules():
    def fill(folder):
        announce("Installing Pulumi's SDK for Node.js, and TypeScript, from npm")
        for name in locked:
            shutil.copy(NODE_PROJECT / name, folder)
        environment = os.environ | {"PATH": os.pathsep.join([str(node().parent), os.environ["PATH"]])}
        command = [node().with_name("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr, check=True, timeout=900)

    locked = {name: (NODE_PROJECT / name).read_text() for name in ("package.json", "package-lock.json")}
    return cached_folder("node-modules", (NODE, locked), fill) / "node_modules"


def generate_sdk(language, schema, folder):
    """With the code that `pulumi package add` runs in that language's host."""
    folder.mkdir(parents=True)
    (folder / "schema.json").write_text(json.dumps(schema))
    subprocess.run([tools.program("generate-sdk"), language, folder / "schema.json", folder], check=True, timeout=120)
    return folder
