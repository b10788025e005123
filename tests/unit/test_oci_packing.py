import gzip
import io
import os
import subprocess
import sys
import tarfile
import unicodedata

import pytest

from flux_components.clients.oci import ArtifactError, directories, documents, pack_directory, pack_files
from tests.integration.distribution_origins import write

FILES = {"b.yaml": b"b", "a/café.yaml": b"a" * 70_000, f"a.b/{'long' * 40}": b""}


def layer(package):
    return b"".join(package.blobs[-1].chunks())


def unpacked(package):
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(layer(package)))) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def packed_names(folder, ignore=None):
    return set(unpacked(pack_directory(folder, ignore, {}))) - {".sourceignore"}


def test_the_digest_is_the_same_on_every_machine():
    # A stored format: any change of this value pushes every user's artifacts again.
    digest = pack_files(FILES, {"team": "a"}).digest
    assert digest == "sha256:6995e97658c926224045835c11689c1f2606d68c5f2cd4b0ec9d07636ade6f63"


def test_modes_times_order_and_the_form_of_accents_do_not_matter(tmp_path):
    files = {unicodedata.normalize("NFD", name): FILES[name] for name in reversed(FILES)}
    folder = write(tmp_path / "folder", files)
    (folder / "b.yaml").chmod(0o700)
    os.utime(folder / "b.yaml", (1, 1))
    (folder / "empty").mkdir()
    package = pack_directory(folder, None, {})
    assert package.digest == pack_files(FILES, {}).digest == pack_files(files, {}).digest
    assert (package.file_count, unpacked(package)) == (3, FILES)


@pytest.mark.parametrize("size", [0, 65535 - 1536, 65535 * 512 - 1536])
def test_any_size_is_framed_as_gzip(size):
    assert unpacked(pack_files({"a": bytes(size)}, {})) == {"a": bytes(size)}


def test_the_revision_follows_the_content_unless_it_is_given():
    def revision(content, annotations):
        return documents.dig(pack_files({"a": content}, annotations).manifest, "annotations", key)

    key = "org.opencontainers.image.revision"
    assert revision(b"1", {}) != revision(b"2", {})
    assert revision(b"1", {key: "main@sha1:abc"}) == "main@sha1:abc"


TREE = {"a.yaml", "b.md", "x/a.yaml", "x/b.md", "x/y/a.yaml", "y/a.yaml", "#c", "z"}


@pytest.mark.parametrize(
    ("rules", "ignored"),
    [
        ("*.md", {"b.md", "x/b.md"}),
        ("/b.md  \r\n#c\r\n", {"b.md"}),
        ("#c\r/b.md\r", {"b.md"}),
        ("\ufeff\\#c", {"#c"}),
        ("y/\nz/", {"x/y/a.yaml", "y/a.yaml"}),
        ("x/*.yaml", {"x/a.yaml"}),
        ("x/**/a.yaml", {"x/a.yaml", "x/y/a.yaml"}),
        ("**/y", {"x/y/a.yaml", "y/a.yaml"}),
        ("x/**", {"x/a.yaml", "x/b.md", "x/y/a.yaml"}),
        ("x/\n!x/y/a.yaml", {"x/a.yaml", "x/b.md"}),
        ("/*\n!/x\n*.md", TREE - {"x/a.yaml", "x/y/a.yaml"}),
        ("[b-c].m?", {"b.md", "x/b.md"}),
        ("/[^ax-z]*", {"b.md", "#c"}),
        ("[a\n[z-a]\nx/a**", set()),
    ],
)
def test_sourceignore_is_read_as_flux_reads_it(tmp_path, rules, ignored):
    folder = write(tmp_path / "folder", dict.fromkeys(TREE, "") | {".sourceignore": rules})
    assert packed_names(folder) == TREE - ignored


def test_a_deeper_sourceignore_rules_its_own_folder_and_wins_there(tmp_path):
    rules = {".sourceignore": "*.md", "x/.sourceignore": "/a.yaml\n!b.md\n!*.png"}
    folder = write(tmp_path / "folder", dict.fromkeys(TREE | {"x/c.png", "y/c.png"}, "") | rules)
    assert packed_names(folder) == TREE - {"b.md", "x/a.yaml"} | {"x/.sourceignore", "x/c.png"}


def test_ignore_replaces_the_defaults_and_nothing_brings_back_what_it_names_or_gits_folder(tmp_path):
    files = {"logo.png": "", "secret.yaml": "", "a.md": "", ".git/config": "", ".sourceignore": "!*\n*.md"}
    assert packed_names(write(tmp_path / "folder", files), "secret.yaml\n!a.md") == {"logo.png"}


@pytest.mark.parametrize("files", [{}, {"logo.png": ""}, {"a.yaml": "", ".sourceignore": "*.yaml"}])
def test_a_folder_with_nothing_to_apply_is_refused(tmp_path, files):
    with pytest.raises(ArtifactError, match="Flux would prune"):
        pack_directory(write(tmp_path / "folder", files), None, {})


def test_no_files_and_no_folder_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "program", FILES))
    with pytest.raises(ArtifactError, match="Flux would prune"):
        pack_files({}, {})
    with pytest.raises(ArtifactError, match="is not a folder"):
        pack_directory("absent", None, {})
    with pytest.raises(ArtifactError, match="path is empty"):
        pack_directory("", None, {})


@pytest.mark.parametrize("name", ["../a", "/a", "a//b", "a\\b", "a../b", "", "\udcff"])
def test_a_name_that_flux_cannot_unpack_is_refused(name):
    with pytest.raises(ArtifactError, match="cannot unpack"):
        pack_files({name: b""}, {})


@pytest.mark.parametrize("names", [("\u00e9", "e\u0301"), ("a", "a.b", "a/b")])
def test_two_files_for_one_place_are_refused(names):
    with pytest.raises(ArtifactError, match="the same place"):
        pack_files(dict.fromkeys(names, b""), {})


def test_a_link_within_the_folder_is_packed_as_a_copy(tmp_path):
    folder = write(tmp_path / "folder", {"base/a.yaml": "a"})
    (folder / "b.yaml").symlink_to("base/a.yaml")
    (folder / "prod").symlink_to(folder / "base")
    (tmp_path / "alias").symlink_to(folder)
    package = pack_directory(tmp_path / "alias", None, {})
    assert unpacked(package) == dict.fromkeys(["base/a.yaml", "b.yaml", "prod/a.yaml"], b"a")


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("../folder-2/secret", "leads outside"),
        ("../folder-2", "leads outside"),
        ("absent", "leads nowhere"),
        ("link", "leads nowhere"),
        (".", "a folder that holds it"),
    ],
)
def test_any_other_link_is_refused_unless_it_is_ignored(tmp_path, target, complaint):
    write(tmp_path / "folder-2", {"secret": "hunter2"})
    folder = write(tmp_path / "folder", {"a.yaml": ""})
    (folder / "link").symlink_to(target)
    with pytest.raises(ArtifactError, match=complaint):
        pack_directory(folder, None, {})
    assert packed_names(folder, "link\n!other") == {"a.yaml"}


def test_rules_are_not_read_from_outside(tmp_path):
    folder = write(tmp_path / "folder", {"a.yaml": ""})
    (folder / ".sourceignore").symlink_to(write(tmp_path, {"rules": ".sourceignore"}) / "rules")
    with pytest.raises(ArtifactError, match="leads outside"):
        pack_directory(folder, None, {})


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(write(tmp_path / "folder", FILES) / "pipe")
    with pytest.raises(ArtifactError, match="not a regular file"):
        directories.list_members(tmp_path / "folder", None)


def test_a_vast_tree_is_refused_but_an_ignored_one_is_not_entered(tmp_path, monkeypatch):
    monkeypatch.setattr(directories, "ENTRY_LIMIT", 3)
    folder = write(tmp_path / "folder", dict.fromkeys(["a.yaml", "venv/1", "venv/2"], ""))
    with pytest.raises(ArtifactError, match="more than 3 entries"):
        pack_directory(folder, None, {})
    assert packed_names(folder, "venv/") == {"a.yaml"}


@pytest.mark.parametrize("change", [{"b.yaml": "c"}, {"b.yaml": "b" * 100_000}, {"a/café.yaml": ""}, {"new.yaml": ""}])
def test_a_folder_that_changed_is_never_streamed_to_its_end(tmp_path, change):
    blob = pack_directory(write(tmp_path / "folder", FILES), None, {}).blobs[-1]
    write(tmp_path / "folder", change)
    sent = bytearray()
    with pytest.raises(ArtifactError, match="changed after its digest was taken"):
        for chunk in blob.chunks():
            sent += chunk
    assert len(sent) < blob.size


@pytest.mark.parametrize("content", ["", "longer"])
def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, content):
    chunks = pack_directory(write(tmp_path / "folder", FILES), None, {}).blobs[-1].chunks()
    next(chunks)
    write(tmp_path / "folder", {"b.yaml": content})
    with pytest.raises(ArtifactError, match="changed while it was read"):
        list(chunks)


def test_packing_loads_no_slow_library():
    code = "import sys, flux_components.clients.oci as oci; oci.pack_files({'a': b''}, {}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()
    assert not {"requests", "urllib3", "cryptography"} & set(loaded)


def test_an_ignore_file_in_utf_16_is_refused_since_it_would_ignore_nothing(tmp_path):
    (tmp_path / ".sourceignore").write_text("*.env\n", encoding="utf-16")
    (tmp_path / "secrets.env").touch()
    with pytest.raises(ArtifactError, match="Save it as UTF-8"):
        directories.list_members(tmp_path, None)
