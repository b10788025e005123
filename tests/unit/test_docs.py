"""The manual is true to the code. sdk-docs/development.md lists the checks."""

import json
import re
import runpy
import subprocess
import sys

import jsonschema
import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from flux_components import public, testing
from flux_components.cli import schema_text
from flux_components.config.modes import flux_config
from flux_components.config.offline import unknown_secret, without_engine
from flux_components.config.yaml_files import read_yaml
from flux_components.fleet.export import stack_objects
from flux_components.fleet.file import read_fleet
from tests import reference
from tests.docs import commands, pages
from tests.e2e.artifacts import write_folder
from tests.e2e.story import namespace
from tests.sandbox import data
from tests.sandbox.cache import CHECKOUT

PACKAGE = CHECKOUT / "flux_components"
BLOCKS = pages.blocks(*pages.PAGES)
# Programs in TypeScript and YAML are checked in tests/e2e/test_languages.py.
CHECKED_LANGUAGES = ("python", "typescript", "yaml", "sh", "text", "mermaid")
SURROUNDINGS = "import pulumi; from flux_components import *; from tests.docs.surroundings import *"
# Reading its types takes mypy a minute.
WITHOUT_AWS = '\n[[tool.mypy.overrides]]\nmodule = ["pulumi_aws"]\nfollow_imports = "skip"\n'
KEY = Ed25519PrivateKey.generate()
CONFIG = {
    "url": "git@github.com:acme/fleet.git",
    "version": "2.8.8",
    "privateKey": KEY.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode(),
    "knownHosts": f"github.com {KEY.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()}",
    "password": "s3cret",
    "token": "s3cret",
}
ARROW = re.compile(r' {4}(\w+) --> (\w+)(?:\("[^"]+"\)|\["[^"]+"\])?')


def written_in(language):
    return [block for block in BLOCKS if block.language == language]


def each(blocks):
    assert blocks
    return pytest.mark.parametrize("block", blocks, ids=str)


def stands_alone(block):
    return re.search(r"^(from|import) ", block.text, re.MULTILINE)


def holds_tests(block):
    return "\ndef test_" in block.text


def compiled(block):
    return compile("\n" * block.line + block.text, block.page, "exec")


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run ./dev docs."


@pytest.mark.parametrize("page", pages.LINKING, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_to_a_file_and_its_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in pages.local_links(page)
        if not target.exists() or (anchor and anchor not in pages.anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(pages.PAGES) - {target for target, _ in pages.local_links(pages.README)} <= {pages.README}


def test_the_files_that_the_contributors_pages_name_exist():
    spans = pages.inline_code(CHECKOUT / "sdk-docs/architecture.md", CHECKOUT / "sdk-docs/development.md")
    names = {span.text for span in spans if re.fullmatch(r"[\w/]+\.py", span.text)}
    folders = (CHECKOUT, PACKAGE, CHECKOUT / "tests/e2e")
    assert names and [name for name in names if not any((folder / name).exists() for folder in folders)] == []


def test_every_block_is_in_a_language_that_is_checked():
    assert [f"{block}: {block.language!r}" for block in BLOCKS if block.language not in CHECKED_LANGUAGES] == []


def test_python_blocks_pass_mypy(tmp_path):
    files = []
    for number, block in enumerate(written_in("python")):
        files.append(tmp_path / f"{block.page.stem.replace('-', '_')}_{number}.py")
        head = ["# mypy: allow-untyped-defs, allow-untyped-calls", "" if stands_alone(block) else SURROUNDINGS]
        # Padded, so that mypy names the page's own line.
        files[-1].write_text("\n".join(head) + "\n" * (block.line - 1) + block.text)
    settings = tmp_path / "pyproject.toml"
    settings.write_text((CHECKOUT / "pyproject.toml").read_text() + WITHOUT_AWS)
    command = [sys.executable, "-m", "mypy", f"--config-file={settings}", *files]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@each([block for block in written_in("python") if not holds_tests(block)])
def test_a_program_runs_under_mocks(block, tmp_path, monkeypatch):
    def program():
        names = {}
        if not stands_alone(block):
            names = vars(public) | runpy.run_module("tests.docs.surroundings")
        exec(compiled(block), names)

    data.release_folder("2.9.4")
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "base", namespace("shop"))
    result = testing.run(program, config=CONFIG, distribution=data.distribution(), patches="skip")
    assert [warning for warning in result.warnings if "patches" not in warning] == []


@each([block for block in written_in("python") if holds_tests(block)])
def test_the_tests_in_a_block_pass(block):
    names = {}
    exec(compiled(block), names)
    for name in filter(re.compile("test_").match, [*names]):
        names[name]()


@each([block for block in written_in("yaml") if not pages.is_yaml_program(block)])
def test_yaml_is_a_stack_or_a_fleet(block, tmp_path):
    file, text = tmp_path / "block.yaml", block.text
    kind = "stack" if "config" in yaml.safe_load(text) else "fleet"
    if kind == "fleet":
        first = next(other for other in written_in("yaml") if other.page == block.page)
        text = text if "clusters" in yaml.safe_load(text) else first.text + text
    file.write_text(text)
    if kind == "stack":
        options = read_yaml(file).at("config", "flux-components:flux")
        without_engine(lambda: flux_config(options, "flux", lambda _: unknown_secret()))
    elif (fleet := read_fleet(file)).export:
        assert len(stack_objects(fleet, fleet.members)) == len(fleet.members)
    jsonschema.validate(yaml.safe_load(text), json.loads(schema_text(kind)))


@each(written_in("sh"))
def test_shell_parses_and_our_commands_exist(block):
    parsed = subprocess.run(["sh", "-n"], input=block.text, capture_output=True, text=True)
    assert parsed.returncode == 0, parsed.stderr
    for words in commands.our_commands(block.text):
        commands.check(words, is_whole=True)


@each([span for span in pages.inline_code(*pages.PAGES) if span.text.startswith(("flux-components ", "./dev "))])
def test_commands_in_running_text_exist(block):
    for words in commands.our_commands(block.text):
        commands.check(words, is_whole=False)


@each([block for block in written_in("text") if block.page != pages.TUTORIAL])
def test_output_starts_with_a_heading_that_the_package_prints(block):
    heading = re.split(r":\s|, at ", block.text)[0]
    assert any(re.search(f'"{re.escape(heading)}[":]', file.read_text()) for file in PACKAGE.rglob("*.py"))


@each(written_in("mermaid"))
def test_a_diagram_shows_real_steps_or_every_package(block):
    direction, *lines = block.text.splitlines()
    assert direction in ("flowchart TD", "flowchart LR")
    assert [line for line in lines if not ARROW.fullmatch(line)] == []
    arrows = [ARROW.fullmatch(line).groups() for line in lines]
    boxes = {box for arrow in arrows for box in arrow}
    if "children" in boxes:
        steps = "".join(file.read_text() for file in PACKAGE.glob("steps/*.py"))
        assert [box for box in boxes - {"children"} if f'name="{box}"' not in steps] == []
        return
    assert boxes >= {init.parent.name for init in PACKAGE.glob("*/__init__.py")}
