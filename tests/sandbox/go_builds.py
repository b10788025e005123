"""Builds the programs that conda-forge lacks from the Go modules in go/."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .cache import announce, cached_folder
from .conda import conda_prefix

MODULES = Path(__file__).parent / "go"
SETTINGS = {"GOTOOLCHAIN": "go1.27.3", "CGO_ENABLED": "0", "GOGC": "400", "GOWORK": "off"}
FLAGS = ["-trimpath", "-gcflags=all=-dwarf=false", "-buildvcs=false"]
OPERATOR = "github.com/controlplaneio-fluxcd/flux-operator"


@dataclass(frozen=True)
class Build:
    module: str
    package: str
    cold_minutes: int
    linker_flags: str = "-s -w"
    # A module, and a file that it embeds but was published without.
    lacks: tuple[str, str] | None = None


BUILDS = {
    "pulumi-resource-kubernetes": Build("provider", ".", 8),
    "source-controller": Build("controllers", "github.com/fluxcd/source-controller", 5),
    "kustomize-controller": Build("controllers", "github.com/fluxcd/kustomize-controller", 2),
    "flux-operator": Build("controllers", f"{OPERATOR}/cmd/operator", 1, lacks=(OPERATOR, "web/dist/index.html")),
    "helm-controller": Build("controllers-2.10", "github.com/fluxcd/helm-controller", 3),
    "notification-controller": Build("controllers-2.10", "github.com/fluxcd/notification-controller", 1),
    "pulumi": Build(
        "pulumi",
        "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi",
        6,
        "-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v3.277.0",
    ),
    # Their module excludes what is newer than in the CLI's, so that nearly all of them is compiled by then.
    "pulumi-language-yaml": Build("languages", "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml", 1),
    "generate-sdk": Build("languages", ".", 1),
}


def built_program(name):
    build = BUILDS[name]
    module = MODULES / build.module

    def fill(folder):
        announce(f"Building {name} from Go modules, once: about {build.cold_minutes} minutes on two cores")
        with tempfile.TemporaryDirectory() as scratch:
            source = with_empty_file(module, *build.lacks, Path(scratch)) if build.lacks else module
            run_go(source, "build", *FLAGS, f"-ldflags={build.linker_flags}", "-o", folder / name, build.package)

    sources = [file.read_bytes() for file in sorted(module.iterdir())]
    return cached_folder(name, (build.package, build.linker_flags, SETTINGS, FLAGS, sources), fill) / name


def with_empty_file(module, dependency, file, scratch):
    """A copy of the module that uses a copy of its dependency, in which the file exists."""
    copy = shutil.copytree(module, scratch / "module")
    run_go(copy, "mod", "download", dependency)
    original = run_go(copy, "list", "-m", "-f={{.Dir}}", dependency).strip()
    completed = shutil.copytree(original, scratch / "dependency", copy_function=shutil.copyfile)
    for folder in (completed, *filter(Path.is_dir, completed.rglob("*"))):
        folder.chmod(0o755)
    (completed / file).parent.mkdir(parents=True, exist_ok=True)
    (completed / file).touch()
    run_go(copy, "mod", "edit", f"-replace={dependency}=../dependency")
    return copy


def run_go(module, *arguments):
    return subprocess.check_output([go(), *arguments], cwd=module, env=os.environ | SETTINGS, text=True, timeout=3600)


def go():
    return shutil.which("go") or conda_prefix("go-nocgo=1.26") / "bin" / "go"
