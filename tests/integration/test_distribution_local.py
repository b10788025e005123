import os
from pathlib import Path

import pytest

from flux_components import archives
from flux_components.releases import flux_binary
from flux_components.releases.distribution import fetch_manifests
from tests.integration.distribution_origins import (
    EXPORT,
    FLAT,
    VERSION,
    controller,
    isolate,
    pack,
    refusal,
    release_assets,
    script,
    under,
    write,
)
from tests.sandbox import data, tools

OTHER = FLAT | {"rbac.yaml": "kind: OfAnotherVersion\n"}
CLUTTER = {
    "kustomization.yaml": "kind: Kustomization\npatches:\n- target:\n    kind: Deployment\n",
    "install.yaml": controller("source-controller"),
    "._source-controller.yaml": b"\0\5\x16\7\xff",
    "__MACOSX/._flux": b"\0\5",
    "notes.yaml": b"caf\xe9",
    "README.md": "Our copy",
}
LAYOUTS = {
    "flat": (FLAT | CLUTTER, FLAT),
    "v folder": (under("v2.9.4", FLAT) | under("v2.8.8", OTHER), FLAT),
    "bare version folder": (under("2.9.4", FLAT | CLUTTER), FLAT),
    "operator": (under("flux/v2.9.4", FLAT) | under("flux/v2.8.8", OTHER) | {"flux-images/v2.9.4/a.yaml": ""}, FLAT),
    "release assets": (release_assets(), FLAT),
    "mirror": (under("v2.9.4", release_assets()), FLAT),
    "unverified archive": ({"manifests.tar.gz": pack(FLAT)}, FLAT),
    "export": (EXPORT | CLUTTER | {"rbac.yaml": "kind: Ours\n"}, EXPORT),
}


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_found_in_a_folder_and_in_an_archive(tmp_path, layout):
    files, expected = LAYOUTS[layout]
    write(tmp_path, {"plain.tar.gz": pack(files), "nested.tgz": pack(under("./top", files))})
    assert fetch_manifests(VERSION, write(tmp_path / "folder", files)) == expected
    assert fetch_manifests(VERSION, tmp_path / "plain.tar.gz") == expected
    assert fetch_manifests(VERSION, tmp_path / "nested.tgz") == expected


@pytest.mark.parametrize("version", ["2.6.4", "2.9.4"])
def test_a_real_release_is_read_whole(version):
    folder = data.release_folder(version)
    assert fetch_manifests(version, folder) == {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("spelling", ["{}/my flux/", "file://{}/my%20flux", "~/my flux", "my flux"])
def test_a_folder_may_be_spelled_in_several_ways(tmp_path, monkeypatch, spelling):
    write(tmp_path / "my flux", FLAT)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert fetch_manifests(VERSION, spelling.format(tmp_path)) == FLAT


def test_the_argument_comes_before_the_variable_unless_it_is_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("FLUX_COMPONENTS_DISTRIBUTION", str(write(tmp_path / "variable", EXPORT)))
    assert fetch_manifests(VERSION, write(tmp_path / "argument", FLAT)) == FLAT
    assert fetch_manifests(VERSION, None) == fetch_manifests(VERSION, "") == EXPORT


@pytest.mark.parametrize(
    ("encoding", "mark"), [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
)
def test_an_export_saved_on_windows_is_read(tmp_path, encoding, mark):
    saved = (mark + EXPORT["gotk-components.yaml"].replace("\n", "\r\n")).encode(encoding)
    write(tmp_path, {"flux.yml": saved})
    (tmp_path / "flux.yml").chmod(0o777)
    assert fetch_manifests(VERSION, tmp_path / "flux.yml") == EXPORT


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (FLAT | under("v2.10.0", FLAT) | under("flux/v2.8.8", FLAT), "does not have Flux 2.9.4. It has 2.8.8, 2.10.0."),
        (release_assets(version="2.8.8"), "does not have Flux 2.9.4. It has 2.8.8."),
        (release_assets() | {"flux_2.9.4_checksums.txt": "empty"}, "has no SHA-256 for manifests.tar.gz"),
        ({"source-controller.yaml": FLAT["source-controller.yaml"], "rbac.yaml": ""}, "but no policies.yaml"),
        (FLAT | {"rbac.yaml": b"caf\xe9"}, "rbac.yaml is not UTF-8 or UTF-16"),
        ({"gotk-components.yaml": "kind: Deployment".encode("utf-16-le")}, "with a byte order mark"),
        ({"gotk-components.yaml": ""}, "holds no Flux controller"),
        ({"manifests.tar.gz": pack({"manifests.tar.gz": pack(FLAT)})}, "holds no Flux manifests"),
        (CLUTTER, "holds no Flux manifests"),
    ],
)
def test_a_folder_that_cannot_serve_says_why(tmp_path, files, complaint):
    assert complaint in refusal(write(tmp_path / "folder", files))


def test_another_versions_folder_is_not_passed_off_as_this_one(tmp_path):
    assert "is named for Flux 2.8.8" in refusal(write(tmp_path / "v2.8.8", OTHER))


@pytest.mark.parametrize("name", ["", "manifests.tar.gz"])
def test_an_archive_is_checked_against_the_checksum_file_beside_it(tmp_path, name):
    folder = write(tmp_path / "folder", release_assets() | {"manifests.tar.gz": pack(OTHER)})
    assert "does not match its checksum" in refusal(folder / name)


def test_a_huge_file_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "SIZE_LIMIT", 10)
    assert "is larger than" in refusal(write(tmp_path / "folder", EXPORT))


@pytest.mark.parametrize(
    ("origin", "complaint"),
    [
        ("absent", "No such file"),
        ("nul\0", "not a valid path"),
        ("https:/ann:hunter2@mirror.test/flux", "cannot be opened"),
        ("ftp://ann:hunter2@mirror.test/flux", "ftp:// is not a supported origin"),
        ("file://relative/folder", "absolute path"),
        ("notes", "chmod +x"),
        ("pipe", "neither a file nor a folder"),
    ],
)
def test_what_is_no_origin_is_refused(tmp_path, monkeypatch, origin, complaint):
    monkeypatch.chdir(write(tmp_path, {"notes": "text"}))
    os.mkfifo("pipe")
    message = refusal(origin)
    assert complaint in message
    assert "hunter2" not in message


def test_the_real_binary_exports_every_component(monkeypatch, tmp_path):
    (tmp_path / "flux").symlink_to(tools.flux("2.8.8"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FLUX_SYSTEM_NAMESPACE", "elsewhere")
    [(name, text)] = fetch_manifests("2.8.8", "flux").items()
    assert name == "gotk-components.yaml"
    assert "app.kubernetes.io/version: v2.8.8" in text
    assert text.count("\nkind: Deployment\n") == 7
    assert "namespace: elsewhere" not in text


def fake_flux(folder: Path, version: str = VERSION, export: str = "echo 'kind: Deployment'") -> Path:
    return script(
        folder / "flux",
        f"""echo "$KUBECONFIG $*" >> "$0.calls"
        case "$*" in
          "version --client") echo "flux: v{version}" ;;
          "install --help") echo "  --components-extra strings   accepts values such as 'one,two'" ;;
          *) {export} ;;
        esac""",
    )


def calls(binary: Path) -> list[str]:
    return binary.with_suffix(".calls").read_text().splitlines()


def test_a_binary_of_another_version_is_never_asked_to_export(tmp_path):
    binary = fake_flux(tmp_path, version="2.9.40")
    assert "is Flux 2.9.40" in refusal(binary)
    assert calls(binary) == [f"{os.devnull} version --client"]


def test_a_binary_runs_again_only_when_it_has_changed(tmp_path):
    binary = fake_flux(tmp_path)
    assert fetch_manifests(VERSION, binary) == fetch_manifests(VERSION, binary)
    assert calls(binary)[2:] == [f"{os.devnull} install --export --namespace=flux-system --components-extra=one,two"]
    fake_flux(tmp_path, version="2.10.0")
    assert "is Flux 2.10.0" in refusal(binary)


def test_a_binary_that_fails_is_quoted(tmp_path):
    assert "status 3 (no room)" in refusal(fake_flux(tmp_path, export="echo 'no room' >&2; exit 3"))


def test_a_binary_that_hangs_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(flux_binary, "TIMEOUT_SECONDS", 0.1)
    assert "did not finish within" in refusal(script(tmp_path / "flux", "exec sleep 60"))


def test_a_binary_that_prints_too_much_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "SIZE_LIMIT", 1000)
    assert "printed more than" in refusal(fake_flux(tmp_path, export="exec head -c 1000000 /dev/zero"))


def test_another_program_is_not_taken_for_flux(tmp_path):
    assert "is not the Flux CLI" in refusal(script(tmp_path / "flux", "echo 1.0"))


def test_the_bare_word_never_means_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, under("flux", FLAT)))
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    assert "no flux on PATH" in refusal("flux")
    assert fetch_manifests(VERSION, "./flux") == fetch_manifests(VERSION, Path("flux")) == FLAT
