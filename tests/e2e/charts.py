"""Small Helm charts, and the places that serve them."""

import base64
import gzip
import hashlib
import io
import json
import tarfile

from tests.e2e import other_tools
from tests.sandbox import tools
from tests.sandbox.certificates import Authority
from tests.sandbox.web import UNAUTHORIZED, HttpsServer, Response, basic

DEFAULTS = "greeting: hello\nrefuse: ''\nextras: {kept: 'yes', dropped: 'no'}\n"
# It shows the values that Helm was given, and fails on request with a message that quotes one.
SETTINGS = """\
{{- if .Values.refuse }}{{ fail (printf "the chart refuses %s" .Values.refuse) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  version: {{ .Chart.Version | quote }}
  values: {{ toJson .Values | quote }}
"""
WORKLOAD = """\
apiVersion: apps/v1
kind: KIND
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name }} }}
    spec:
      hostNetwork: HOST
      tolerations: [{operator: Exists}]
      nodeSelector: {kubernetes.io/hostname: {{ .Values.node | default "sandbox" }} }
      containers: [{name: main, image: "example.test/{{ .Chart.Name }}"}]
"""


def files(name, version, kind="Deployment", folder=None):
    workload = WORKLOAD.replace("KIND", kind).replace("HOST", str(kind == "DaemonSet").lower())
    contents = {
        "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n",
        "values.yaml": DEFAULTS,
        "templates/settings.yaml": SETTINGS,
        "templates/workload.yaml": workload,
    }
    return {f"{folder or name}/{path}": text for path, text in contents.items()}


def archive(name, version, **options):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as packed:
        for path, text in files(name, version, **options).items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            packed.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def helm(cluster, *arguments, **options):
    return other_tools.run(tools.helm(tools.HELM_VERSIONS[0]), cluster, *arguments, **options)


def saved(cluster, name, version, **options):
    (file := cluster.folder / f"{name}-{version}.tgz").write_bytes(archive(name, version, **options))
    return file


def push(cluster, address, name, version, **options):
    helm(cluster, "push", saved(cluster, name, version, **options), f"oci://{address}/charts", "--plain-http")


class Repository(HttpsServer):
    """An HTTP repository with a private CA, which wants a login."""

    username, password = "reader", "repository-password"

    def __init__(self, folder):
        self.authority, self._charts = Authority("charts"), {}
        super().__init__(folder, self._answer, self.authority, "charts.sandbox.test")

    @property
    def given(self):
        return {"charts": f"https://{self.address}", "charts_ca": self.authority.pem, "charts_password": self.password}

    def add(self, name, *versions, **options):
        self._charts |= {(name, version): archive(name, version, **options) for version in versions}

    def _answer(self, request):
        if request.headers.get("Authorization") != basic(self.username, self.password):
            return UNAUTHORIZED
        entries = {}
        for (name, version), content in self._charts.items():
            if request.path == f"/{name}-{version}.tgz":
                return Response(200, content)
            entry = {"apiVersion": "v2", "name": name, "version": version, "urls": [f"{name}-{version}.tgz"]}
            entries.setdefault(name, []).append(entry | {"digest": hashlib.sha256(content).hexdigest()})
        index = json.dumps({"apiVersion": "v1", "entries": entries}).encode()
        return Response(200, index) if request.path == "/index.yaml" else Response(404)


HELM_SOURCE = (
    'HelmSource(given.charts, auth=BasicAuth("reader", Output.secret(given.charts_password)), '
    "tls=Tls(ca=given.charts_ca))"
)


def settings(cluster, release, namespace):
    """The chart's version and values, as the cluster has them."""
    data = cluster.get("ConfigMap", f"{release}-settings", namespace)["data"]
    return data["version"], json.loads(data["values"])


def history(cluster, release, namespace):
    """The status of each revision."""
    found = [item["metadata"].get("labels", {}) for item in cluster.list("Secret", namespace)]
    ours = [labels for labels in found if (labels.get("owner"), labels.get("name")) == ("helm", release)]
    return [labels["status"] for labels in sorted(ours, key=lambda labels: int(labels["version"]))]


def record(name="cni", number=1, status="deployed", description="", manifest="", namespace="net", **metadata):
    """A revision as Helm stores it, for tests of the rules."""
    chart = {"metadata": {"name": "chart", "version": "1.0.0"}}
    info = {"status": status, "description": description}
    content = {"version": number, "namespace": namespace, "chart": chart, "info": info, "manifest": manifest}
    metadata = {"name": f"sh.helm.release.v1.{name}.v{number}", "namespace": namespace} | metadata
    data = {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode()))).decode()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
