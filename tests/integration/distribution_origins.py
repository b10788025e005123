"""Made-up Flux releases, and a loopback web server to publish them on."""

import datetime
import hashlib
import io
import ipaddress
import ssl
import tarfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flux_components.errors import DistributionError
from flux_components.releases.distribution import fetch_manifests

VERSION = "2.9.4"


def controller(name: str) -> str:
    return f"apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n"


FLAT = {
    "source-controller.yaml": controller("source-controller"),
    "yet-to-be-invented.yaml": controller("yet-to-be-invented"),
    "rbac.yaml": "kind: ClusterRole\n",
    "policies.yaml": "kind: NetworkPolicy\n",
}
EXPORT = {"gotk-components.yaml": "---\n# Flux, exporté\n" + controller("source-controller")}

Files = Mapping[str, str | bytes]


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def under(folder: str, files: Files) -> dict[str, str | bytes]:
    return {f"{folder}/{name}": content for name, content in files.items()}


def pack(files: Files) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return packed.getvalue()


def release_assets(files: Files = FLAT, version: str = VERSION) -> dict[str, str | bytes]:
    archive = pack(files)
    checksums = f"{'0' * 64}  crd-schemas.tar.gz\n{sha256(archive)}  manifests.tar.gz\n"
    return {"manifests.tar.gz": archive, f"flux_{version}_checksums.txt": checksums}


def write(folder: Path, files: Files) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def script(path: Path, body: str) -> Path:
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def refusal(origin: str | Path, version: str = VERSION) -> str:
    with pytest.raises(DistributionError) as raised:
        fetch_manifests(version, origin)
    return str(raised.value)


def isolate(monkeypatch: pytest.MonkeyPatch, folder: Path) -> None:
    """Give a test an empty cache, no Docker login, no default origin on the internet and no pauses."""
    monkeypatch.setenv("FLUX_COMPONENTS_CACHE", str(folder / "cache"))
    monkeypatch.setenv("FLUX_COMPONENTS_DISTRIBUTION", str(folder / "no-distribution"))
    monkeypatch.setenv("DOCKER_CONFIG", str(folder / "docker"))
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "FLUX_COMPONENTS_INSECURE_REGISTRIES"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("flux_components.releases.distribution.RELEASE_SERVER", str(folder / "no-release-server"))
    monkeypatch.setattr("flux_components.clients.http.downloads.RETRY_PAUSES", (0, 0, 0))


@dataclass
class Request:
    path: str
    query: str
    headers: Message
    body: bytes


@dataclass
class Answer:
    status: int = 200
    body: str | bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    trickle: bool = False


class WebServer:
    """Answers from `routes`, or else 404, and keeps the requests that it got. A `gate` may answer first."""

    def __init__(self, certificate: Path | None = None) -> None:
        self.routes: dict[str, Answer] = {}
        self.gate: Callable[[Request], Answer | None] = lambda request: None
        self.requests: list[Request] = []
        self._closing = threading.Event()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(OSError):
                    answer(self)

            do_POST = do_GET

            def log_message(self, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"

    def __enter__(self) -> "WebServer":
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def publish(self, folder: str, files: Files) -> None:
        self.routes |= {path: Answer(body=content) for path, content in under(folder, files).items()}

    def authorizations(self) -> set[str | None]:
        return {request.headers["Authorization"] for request in self.requests}

    def _answer(self, handler: BaseHTTPRequestHandler) -> None:
        path, _, query = handler.path.partition("?")
        request = Request(path, query, handler.headers, handler.rfile.read(int(handler.headers["Content-Length"] or 0)))
        self.requests.append(request)
        answer = self.gate(request) or self.routes.get(path, Answer(404))
        handler.send_response(answer.status)
        for name, value in answer.headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(as_bytes(answer.body))
        while answer.trickle and not self._closing.wait(0.02):
            handler.wfile.write(b" ")


def self_signed_certificate(path: Path) -> Path:
    """Write a certificate for 127.0.0.1 and its key into one file, which also serves as its CA bundle."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=mirror")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
