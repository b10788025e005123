"""Stacks whose programs are not Python."""

import functools
import json
import os
import shutil
import subprocess

import yaml

from flux_components.plugin import our_package
from flux_components.plugin.schema import package_schema
from tests.docs import pages
from tests.e2e.stack import NOISE, VERSION, Run, Stack
from tests.sandbox import languages
from tests.sandbox.cache import cached_folder

ESSENTIALS = {"components": ["source-controller", "kustomize-controller"]}


def component(kind, options=None, **properties):
    return {"type": f"flux-components:index:{kind}", "properties": properties, "options": options or {}}


def install(options=None, **properties):
    return component("FluxInstall", options, **{"version": VERSION, "controllers": ESSENTIALS} | properties)


def git_source(git, **fields):
    auth = {"ssh": {"privateKey": {"fn::secret": git.private_key}, "knownHosts": git.known_hosts}}
    return {"git": {"url": git.url, "auth": auth} | fields}


def with_first_on_path(environment, *folders):
    return environment | {"PATH": os.pathsep.join([*map(str, folders), environment["PATH"]])}


class YamlStack(Stack):
    """`plugins` are folders for PATH. By default they hold this checkout's plugin."""

    def __init__(self, folder, kubeconfig, plugins=None):
        super().__init__(folder, kubeconfig)
        plugins = [languages.plugin_on_path()] if plugins is None else plugins
        self.environment = with_first_on_path(self.environment, languages.yaml_host(), *plugins)
        self.program()

    def program(self, outputs=None, **resources):
        """What `pulumi package add` has written stays."""
        file = self.folder / "Pulumi.yaml"
        project = yaml.safe_load(file.read_text()) | {"runtime": "yaml", "resources": resources}
        # Through JSON, or a part that is used twice would become an alias, which Pulumi refuses.
        file.write_text(yaml.safe_dump(json.loads(json.dumps(project | {"outputs": outputs or {}})), sort_keys=False))
        return self


class TypeScriptStack(Stack):
    """Its programs are modules that `automation.ts` runs inline, so that no language host is needed."""

    def __init__(self, folder, kubeconfig):
        super().__init__(folder, kubeconfig)
        self.environment = with_first_on_path(self.environment, languages.plugin_on_path())

    def run(self, command, program, *, fails=False, **given):
        (self.folder / "Pulumi.yaml").write_text("name: story\nruntime: nodejs\n")
        done = subprocess.run(
            [languages.node(), compiled_typescript() / "automation.js", command, program],
            cwd=self.folder,
            env=self.environment | {"GIVEN": json.dumps(given)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        output = "\n".join(line for line in (done.stdout + done.stderr).splitlines() if not NOISE.search(line))
        assert bool(done.returncode) == fails and "Traceback" not in output, output
        events = [json.loads(line) for line in (self.folder / "events.log").read_text().splitlines()]
        return Run(output, events, 0, fails)


@functools.cache
def compiled_typescript():
    """The tests' programs and the manual's, under strict checks against the generated SDK."""

    def fill(folder):
        for name, text in sources.items():
            (folder / name).write_text(text)
        (folder / "node_modules").symlink_to(languages.node_modules())
        sdk, built = languages.generate_sdk("nodejs", schema, folder / "sdk"), folder / "built"
        tsc = [languages.node(), "node_modules/typescript/bin/tsc"]
        compiled = subprocess.run(tsc, cwd=folder, capture_output=True, text=True, timeout=300)
        assert compiled.returncode == 0, compiled.stdout
        shutil.copy(sdk / "package.json", built / "sdk")
        (built / "node_modules/@pulumi").mkdir(parents=True)
        (built / "node_modules/@pulumi/flux-components").symlink_to(built / "sdk")

    schema = package_schema(our_package())
    sources = {file.name: file.read_text() for file in sorted(languages.NODE_PROJECT.iterdir())}
    in_the_manual = (block for block in pages.blocks(*pages.PAGES) if block.language == "typescript")
    sources |= {f"manual_{number}.ts": block.text for number, block in enumerate(in_the_manual)}
    return cached_folder("typescript", (schema, sources), fill) / "built"
