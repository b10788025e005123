"""Source objects and their contents, for the tests of fetching."""

import gzip
import io
import json
import socket
import tarfile

from flux_components.clients.oci import documents
from flux_components.clients.oci.documents import Blob
from flux_components.clients.oci.references import MANIFEST_TYPE, digest_of
from flux_components.clients.oci.target import Target, connect
from flux_components.forecast.sources.fetching import Fetcher

CONTENT_TYPE = "application/vnd.cncf.flux.content.v1.tar+gzip"
LINK, SUBMODULE = "120000", "160000"


def source(kind, **spec):
    return {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "spec": spec}


def named(name):
    return {"name": name}


def fetch(item, secrets=None, *, fetcher=None, included=None, is_programs=False, pending=None):
    """`secrets` holds text by key, by the Secret's name."""

    def secret(name):
        data = (secrets or {}).get(name)
        return None if data is None else {key: value.encode() for key, value in data.items()}

    return (fetcher or Fetcher()).fetch(
        item, secret=secret, included=included, is_programs=is_programs, pending=pending
    )


def resolve_only_loopback(monkeypatch):
    """A stand-in for DNS that knows no name, so that no test asks a real one."""
    real = socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


def add_entry(git, branch, name, mode, target):
    """Commit a link or a submodule in the top folder."""
    kind = "commit" if mode == SUBMODULE else "blob"
    object_id = target if mode == SUBMODULE else git.run("hash-object", "-w", "--stdin", input=target)
    rows = [row for row in git.run("ls-tree", branch).splitlines() if not row.endswith(f"\t{name}")]
    tree = git.run("mktree", input="\n".join([*rows, f"{mode} {kind} {object_id}\t{name}\n"]))
    commit = git.run("commit-tree", tree, "-p", branch, "-m", f"Add {name}")
    git.run("update-ref", f"refs/heads/{branch}", commit)
    return commit


def add_submodule(git, branch, name, url, commit):
    git.commit({".gitmodules": f'[submodule "{name}"]\npath = {name}\nurl = {url}\n'}, branch)
    return add_entry(git, branch, name, SUBMODULE, commit)


def layer(members, media_type=CONTENT_TYPE):
    """Each member is text, or a tar type with a link's target."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, value in members.items():
            header, content = tarfile.TarInfo(name), value.encode() if isinstance(value, str) else b""
            header.size = len(content)
            if not isinstance(value, str):
                header.type, header.linkname = value
            archive.addfile(header, io.BytesIO(content))
    return Blob.of(media_type, gzip.compress(stream.getvalue(), mtime=0))


def push(address, tag, *layers):
    """To the repository `app` of an open registry. Returns the digest."""
    config = Blob.of("application/vnd.cncf.flux.config.v1+json", b"{}")
    manifest = documents.manifest(config, [blob.descriptor() for blob in layers])
    target = Target(f"oci://{address}/app", {}, insecure=True, may_use_docker_login=False)
    with connect(target, seconds=60, push=True) as repository:
        for blob in (config, *layers):
            blob.push_if_absent(repository)
        repository.push_manifest(tag, manifest, MANIFEST_TYPE)
    return digest_of(manifest)


def docker_config(registry):
    return json.dumps({"auths": {registry.address: {"username": registry.username, "password": registry.password}}})
