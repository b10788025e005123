"""Input far beyond the real limits, each read in a process whose memory and processor time are capped."""

import gzip
import json
import os
import re
import subprocess
import sys
import tarfile
import textwrap

import pytest

from flux_components import bounded_yaml
from flux_components.clients import cache
from tests.sandbox.cache import CHECKOUT
from tests.sandbox.web import LoopbackServer
from tests.unit.test_archives import member, tar

MEBIBYTE = 2**20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import base64, gzip, json, os
from pathlib import Path
from flux_components import *
for given in sys.argv[1:]:
    path = Path(given)
    try:
{}
    except FluxError as error:
        print(" ".join(str(error).split()))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


def printed_by(code, *inputs):
    """Runs the code for each input, as `given` and `path`. An error of ours is printed as one line."""
    program = CAPPED.format(textwrap.indent(textwrap.dedent(code), " " * 8))
    # Each thread's own arena would count against the cap.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", program, *map(str, inputs)]
    run = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr[-2000:]
    return run.stdout


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def huge(path):
    """It takes no room on disk."""
    os.truncate(saved(path, ""), 1024 * MEBIBYTE)
    return path


def layered(first, step, levels):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}\n" for n in range(levels))


DEEP, MANY, LONG = "nested more than 100 levels", "more than 500,000 values", "more than 64 MiB of text"
BRACKETS = "[" * 200_000 + "]" * 200_000
ALIASES = layered("[a]", "[@, @, @, @, @, @, @, @, @]", 12)
HOSTILE_YAML = {
    "brackets": (lambda: BRACKETS, DEEP),
    "dashes": (lambda: "- " * 200_000, DEEP),
    "depth through aliases": (lambda: layered("[a]", "[@]", 5000), DEEP),
    "aliases": (lambda: ALIASES, MANY),
    "merges": (lambda: layered("{a: b}", "{<<: [@, @, @, @]}", 40), MANY),
    "aliases in many documents": (lambda: f"---\n{layered('[a]', '[@, @, @, @]', 7)}" * 100, MANY),
    "an anchor in itself": (lambda: "&a [*a]", "an anchor that holds itself"),
    "values": (lambda: "- a\n" * 4_000_000, MANY),
    "repeated text": (lambda: f"- &a {'a' * MEBIBYTE}\n" + "- *a\n" * 5000, LONG),
    "a long comment": (lambda: "#" * 65 * MEBIBYTE, LONG),
}


@pytest.mark.parametrize(("text", "complaint"), HOSTILE_YAML.values(), ids=HOSTILE_YAML)
def test_yaml_beyond_a_limit_is_refused(tmp_path, text, complaint):
    code = "from flux_components import bounded_yaml; bounded_yaml.load(path.read_bytes())"
    assert complaint in printed_by(code, saved(tmp_path / "file", text()))


def test_yaml_at_the_limit_of_depth_is_rendered_and_one_more_level_is_not_read(tmp_path):
    def stack_file(depth):
        # The file's top, config, flux, controllers and affinity are five levels, and the innermost text is one.
        nested = "{a: " * (depth - 6) + "innermost" + "}" * (depth - 6)
        flux = f"{{mode: install, version: 2.8.8, controllers: {{affinity: {{nodeAffinity: {nested}}}}}}}"
        return saved(tmp_path / str(depth), f"config: {{flux: {flux}}}")

    code = "from flux_components.cli.render import render; render([given], standalone_mode=False)"
    assert "a: innermost" in printed_by(code, stack_file(bounded_yaml.DEPTH_LIMIT))
    assert DEEP in printed_by(code, stack_file(bounded_yaml.DEPTH_LIMIT + 1))


def test_yaml_is_bounded_without_libyaml_too(tmp_path):
    code = """
        import importlib, yaml
        from flux_components import bounded_yaml
        del yaml.CSafeLoader
        importlib.reload(bounded_yaml).load(path.read_bytes())
    """
    assert DEEP in printed_by(code, saved(tmp_path / "file", BRACKETS))


FLEET_FILE = "from flux_components.fleet.file import read_fleet; read_fleet(path)"
KUBECONFIG = "from flux_components.clients.kube import kubeconfig; kubeconfig.select({}, given)"
HELM_RECORD = """
from flux_components.adoption.helm_records import Record
metadata = {"name": "a", "resourceVersion": "1"}
Record({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"release": base64.b64encode(%s)}})
"""
READERS_OF_YAML = {
    "fleet file": (FLEET_FILE, r"gotk-components.yaml:\d+: "),
    "kubeconfig": (KUBECONFIG, "gotk-components.yaml "),
    "patch": ("Controllers(patches=[path.read_text()])", r"Controllers.patches\[0\]: "),
    "release": ("render(version='2.9.4', distribution=path)", "distribution: gotk-components.yaml "),
    "Helm record": (
        HELM_RECORD % "gzip.compress(json.dumps({'version': 1, 'manifest': path.read_text()}).encode())",
        "adopt: ConfigMap a cannot be read",
    ),
    "kustomize's output": (
        """
        from flux_components.clients.kustomize import build_with_program
        (program := path.with_name("kustomize")).write_text(f"#!/bin/sh\\n/bin/cat '{path}'")
        program.chmod(0o700)
        os.environ["PATH"] = str(path.parent)
        build_with_program({})
        """,
        "Controllers.patches: what .* built ",
    ),
}


@pytest.mark.parametrize(("code", "subject"), READERS_OF_YAML.values(), ids=READERS_OF_YAML)
def test_every_reader_of_yaml_names_what_is_beyond_a_limit(tmp_path, code, subject):
    texts = {"deep": f"a: {BRACKETS}", "many": ALIASES}
    files = [saved(tmp_path / name / "gotk-components.yaml", f"kind: Deployment\n{texts[name]}") for name in texts]
    assert re.search(f"{subject}.*{DEEP}.*\n.*{subject}.*{MANY}", printed_by(code, *files))


def test_a_file_that_the_users_kustomization_reaches_is_refused_before_kustomize_gets_it(tmp_path, git):
    git.commit({"flux/kustomization.yaml": "resources: [../base]", "base/repeats.yaml": ALIASES})
    code = """
        from flux_components.clients.git import Remote, snapshot
        from flux_components.bootstrap.repository import Repository
        with snapshot(Remote(*json.loads(path.read_text())), "main") as current:
            Repository(current, {}).files_to_build("flux")
    """
    remote = saved(tmp_path / "remote", json.dumps([git.url, git.ssh_credentials]))
    assert f"base/repeats.yaml in the repository holds {MANY}" in printed_by(code, remote)


def test_a_variable_that_would_become_deep_yaml_is_refused(tmp_path):
    code = """
        from flux_components.render.placeholders import Placeholders
        from flux_components.render.substitution import substitute
        substitute({"kind": "A", "metadata": {"name": "${a}"}}, {"a": path.read_text()}, Placeholders())
    """
    assert "Flux would not read" in printed_by(code, saved(tmp_path / "value", BRACKETS))


@pytest.mark.parametrize("option", ["affinity=value", "env={'A': value}", "patches=[{'patch': value}]"])
def test_python_data_that_holds_itself_or_repeats_without_end_is_refused(option):
    code = f"""
        value = {{}}
        value["nodeAffinity"] = [value] * int(given)
        Controllers({option})
    """
    assert re.search(f"{DEEP}.*\n.*{MANY}", printed_by(code, 1, 10))


def test_deep_stack_configuration_is_refused():
    code = """
        from pulumi.runtime import set_config
        from flux_components.config.program import run_stack
        set_config("project:flux", "[" * int(given) + "]" * int(given))
        run_stack()
    """
    assert printed_by(code, 500, 200_000).count(f"flux: is {DEEP}") == 2


DOCKER_CONFIG = """
os.environ["DOCKER_CONFIG"] = str(path.parent)
from flux_components.clients.oci.docker_logins import find_login
find_login("example.test")
"""
READERS_OF_FILES = {
    "fleet file": FLEET_FILE,
    "kubeconfig": KUBECONFIG,
    "Docker configuration": DOCKER_CONFIG,
    "secret": """
        from flux_components.fleet.secrets import Origin, Secret
        Secret(Origin(file=given), path.parent, "secrets.token", False).read()
    """,
}


@pytest.mark.parametrize("code", READERS_OF_FILES.values(), ids=READERS_OF_FILES)
def test_a_huge_or_endless_file_is_refused(tmp_path, code):
    (endless := tmp_path / "config.json").symlink_to("/dev/zero")
    printed = printed_by(code, huge(tmp_path / "huge" / "config.json"), endless)
    assert printed.count("config.json") == printed.count("cannot be read (it is larger than 16 MiB)") == 2


def test_a_deep_docker_configuration_is_refused(tmp_path):
    assert "not a valid Docker configuration" in printed_by(DOCKER_CONFIG, saved(tmp_path / "config.json", BRACKETS))


PACK = "from flux_components.clients.oci.packages import pack_directory; print(pack_directory(path, None, {}))"


def test_a_huge_ignore_file_is_refused(tmp_path):
    folder = huge(tmp_path / "folder" / ".sourceignore").parent
    assert ".sourceignore cannot be read (it is larger than 1 MiB)" in printed_by(PACK, folder)


def test_an_ignore_rule_of_many_stars_is_matched(tmp_path):
    saved(tmp_path / "folder" / ".sourceignore", "*a" * 30 + "*b\n")
    saved(tmp_path / "folder" / ("a" * 200), "kept")
    saved(tmp_path / "folder" / ("a" * 200 + "b"), "ignored")
    assert "file_count=2" in printed_by(PACK, tmp_path / "folder")


def test_links_that_multiply_a_folder_are_refused(tmp_path):
    for level in range(150):
        (tmp_path / "folder" / str(level)).mkdir(parents=True)
        for name in "ab" if level else "":
            (tmp_path / "folder" / str(level - 1) / name).symlink_to(f"../{level}")
    assert "more than 500000 entries or 100 levels" in printed_by(PACK, tmp_path / "folder")


RENDER = "render(version='2.9.4', distribution=given)"
ZEROS = gzip.compress(bytes(MEBIBYTE))
LINKS = [member(f"{number}.yaml", type=tarfile.LNKTYPE, linkname="rbac.yaml") for number in range(5000)]
HOSTILE_ARCHIVES = {
    "zeros": (lambda: ZEROS * 10_000, "expands to more than 256 MiB"),
    "members": (lambda: gzip.compress(member("a")[0].tobuf() * 1000) * 400, "has more than 20000 members"),
    "sparse": (
        lambda: tar(member("a", pax_headers={"GNU.sparse.map": "0,0", "GNU.sparse.size": str(2**40)})),
        "expands to more than 256 MiB",
    ),
    "hard links": (
        lambda: tar(member("policies.yaml"), member("rbac.yaml", b"a" * 20 * MEBIBYTE), *LINKS),
        "expands to more than 256 MiB",
    ),
}


@pytest.mark.parametrize(("content", "complaint"), HOSTILE_ARCHIVES.values(), ids=HOSTILE_ARCHIVES)
def test_an_archive_beyond_a_limit_is_refused(tmp_path, content, complaint):
    assert f"flux.tgz {complaint}" in printed_by(RENDER, saved(tmp_path / "flux.tgz", content()))


def test_huge_files_of_a_release_are_refused(tmp_path):
    origins = huge(tmp_path / "flux.tgz"), huge(tmp_path / "folder" / "gotk-components.yaml").parent
    assert printed_by(RENDER, *origins).count("is larger than 64 MiB") == 2


def test_a_checksum_file_that_is_one_long_line_is_refused(tmp_path):
    saved(tmp_path / "release" / "flux_2.9.4_checksums.txt", f"{'a' * 64} a{' ' * MEBIBYTE}b")
    archive = saved(tmp_path / "release" / "manifests.tar.gz", ZEROS)
    assert "has no SHA-256 for manifests.tar.gz" in printed_by(RENDER, archive)


def test_an_endless_download_is_refused():
    def pour(connection, *_):
        connection.recv(65536)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            connection.sendall(bytes(MEBIBYTE))

    with LoopbackServer(pour) as server:
        assert f"is larger than {64 * MEBIBYTE} bytes" in printed_by(RENDER, f"http://127.0.0.1:{server.port}/flux")


def test_a_flux_binary_that_prints_without_end_is_stopped(tmp_path):
    (binary := saved(tmp_path / "flux", "#!/bin/sh\nexec cat /dev/zero\n")).chmod(0o700)
    assert f"printed more than {64 * MEBIBYTE} bytes" in printed_by(RENDER, binary)


def test_a_helm_record_that_expands_without_measure_is_refused(tmp_path):
    printed = printed_by(HELM_RECORD % "path.read_bytes()", saved(tmp_path / "record", ZEROS * 900))
    assert "cannot be read as a Helm release (it expands to more than 32 MiB)" in printed


@pytest.mark.parametrize("part", ["sha256", "names"])
def test_a_cache_entry_that_has_grown_huge_is_absent(tmp_path, part):
    cache.remember("release", b"manifests")
    huge(*(tmp_path / "flux-components-cache" / part).iterdir())
    code = "from flux_components.clients import cache; print(cache.recall(given))"
    assert printed_by(code, "release") == "None\n"
