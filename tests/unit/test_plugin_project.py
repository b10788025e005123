"""Which programs in YAML may leave a component to the ambient cluster."""

import json
import shlex
import sys

import pytest
from pulumi.runtime import proto

from flux_components import OptionError
from flux_components.plugin.project import YamlProject

PROVIDER = {"type": "pulumi:providers:kubernetes", "defaultProvider": True, "properties": {"context": "prod"}}
PLAIN = PROVIDER | {"properties": {"enableServerSideApply": True}}


def program(provider=PROVIDER):
    return {"resources": {"prod": provider}}


def runtime(**options):
    return {"runtime": {"name": "yaml", "options": options}}


def compiler(code):
    return runtime(compiler=shlex.join([sys.executable, "-c", code]))


def check(root, files, folder=".", config=None):
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(json.dumps(content))
    YamlProject.of(root / folder, proto.ConstructRequest(stack="prod", config=config)).refuse_ambient_cluster()


@pytest.mark.parametrize(
    ("provider", "config", "is_refused"),
    [
        (PROVIDER, {}, True),
        ({"Type": PROVIDER["type"], "defaultprovider": True, "Properties": {"kubeconfig": "${a.b}"}}, {}, True),
        (PROVIDER | {"properties": "${settings}"}, {}, True),
        (PLAIN, {"kubernetes:context": "other"}, True),
        (PLAIN | {"options": {"envVarMappings": {"PROD": "KUBECONFIG"}}}, {}, True),
        (PLAIN, {}, False),
        (PROVIDER | {"defaultProvider": False}, {}, False),
        (PROVIDER | {"type": "pulumi:providers:aws"}, {}, False),
    ],
)
def test_a_default_provider_is_refused_if_it_may_reach_another_cluster(tmp_path, provider, config, is_refused):
    files = {"Pulumi.yaml": {"runtime": "yaml"} | program(provider)}
    if is_refused:
        with pytest.raises(OptionError, match=r'providers: \["\$\{prod\}"\]'):
            check(tmp_path, files, config=config)
    else:
        check(tmp_path, files, config=config)


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        ({"Pulumi.yml": runtime(), "Main.json": program()}, "."),
        ({"Pulumi.yaml": runtime() | {"main": "infra"}, "infra/Main.yaml": program()}, "infra"),
        ({"Pulumi.yaml": runtime(merge=True), "clusters.yml": program()}, "."),
        ({"Pulumi.yaml": compiler("import os; print(*open(os.environ['PULUMI_STACK']))"), "prod": program()}, "."),
    ],
)
def test_the_program_is_looked_for_where_pulumi_finds_it(tmp_path, files, folder):
    with pytest.raises(OptionError, match="defaultProvider"):
        check(tmp_path, files, folder)


def test_files_that_are_no_part_of_the_program_do_not_count(tmp_path):
    check(tmp_path, {"Pulumi.yaml": runtime() | program(), "Main.yaml": {}, "old.yaml": program()})
    (tmp_path / "Pulumi.yaml").write_text("runtime: nodejs")
    assert YamlProject.of(tmp_path, proto.ConstructRequest()) is None


def test_a_compiler_that_fails_leaves_the_question_open(tmp_path):
    with pytest.raises(OptionError, match=r"ended with status 3\. Name the cluster"):
        check(tmp_path, {"Pulumi.yaml": compiler("exit(3)")})
