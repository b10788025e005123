import gzip
import io
import tarfile

import pytest

from flux_components import archives
from flux_components.archives import read_archive
from flux_components.errors import DistributionError


def member(name, content=b"", **attributes):
    header = tarfile.TarInfo(name)
    header.size = len(content)
    for attribute, value in attributes.items():
        setattr(header, attribute, value)
    return header, io.BytesIO(content)


def tar(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for header, content in members:
            archive.addfile(header, content)
    return packed.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bytes])
def test_files_are_read_by_relative_path(compress):
    content = tar(member("./", type=tarfile.DIRTYPE), member("./a.yaml", b"a"), member("/flux//b.yaml", b"b"))
    assert read_archive(compress(content), "bundle") == {"a.yaml": b"a", "flux/b.yaml": b"b"}


def test_a_hard_link_is_a_copy_of_its_member():
    content = tar(
        member("./old/rbac.yaml", b"a"), member("new/rbac.yaml", type=tarfile.LNKTYPE, linkname="./old/rbac.yaml")
    )
    assert read_archive(content, "bundle")["new/rbac.yaml"] == b"a"


def test_nothing_outside_the_archive_is_read_or_written(tmp_path, monkeypatch):
    outside = tmp_path / "outside"
    outside.write_text("private")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    content = tar(
        member("../outside", b"replaced"),
        member("soft", type=tarfile.SYMTYPE, linkname=str(outside)),
        member("hard", type=tarfile.LNKTYPE, linkname=str(outside)),
        member("pipe", type=tarfile.FIFOTYPE),
    )
    assert read_archive(content, "bundle") == {}
    assert outside.read_text() == "private"
    assert list((tmp_path / "work").iterdir()) == []


WHOLE = gzip.compress(tar(member("a.yaml", b"a" * 5000)))


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>Sign in</html>", WHOLE[:-20], WHOLE[:-8] + bytes(8), gzip.decompress(WHOLE)[:2000]],
    ids=["empty", "a web page", "cut short", "wrong gzip checksum", "cut short inside"],
)
def test_a_damaged_archive_is_named(content):
    with pytest.raises(DistributionError, match="bundle is not a readable"):
        read_archive(content, "bundle")


@pytest.mark.parametrize(
    ("limit", "value", "members", "complaint"),
    [
        ("SIZE_LIMIT", 10, [member("a")], "is larger than"),
        ("MEMBER_LIMIT", 2, [member("a"), member("b"), member("c")], "has more than 2 members"),
        ("EXPANDED_LIMIT", 50_000, [member("a", pax_headers={"comment": "x" * 100_000})], "expands to more than"),
        (
            "EXPANDED_LIMIT",
            50_000,
            [member("a", pax_headers={"GNU.sparse.map": "0,0", "GNU.sparse.size": "100000"})],
            "expands to more than",
        ),
    ],
    ids=["size", "members", "huge header", "sparse member"],
)
def test_an_archive_beyond_a_limit_is_refused(monkeypatch, limit, value, members, complaint):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(DistributionError, match=f"bundle {complaint}"):
        read_archive(gzip.compress(tar(*members)), "bundle")
