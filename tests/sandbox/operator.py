"""Flux Operator, which the node runs for its pod, or a test by itself against a bare API server."""

import shutil

import yaml

from . import data, stand_in_release, tools
from .cache import cached_folder
from .process import Process, answers
from .service import Service

VERSION = "0.58.1"
# One release is left out, so that a test can have it arrive in a distribution artifact.
ONLY_IN_ARTIFACT = "2.8.8"
EMBEDDED = tuple(version for version in data.RELEASES if version != ONLY_IN_ARTIFACT)
# It would send its events to notification-controller's DNS name, off loopback, and retry for 15 s each time.
ENVIRONMENT = {"GODEBUG": "fips140=on", "NOTIFICATIONS_DISABLED": "true"}


def install_file():
    return data.required("flux-operator/install.yaml", "Put Flux Operator's install.yaml there")


def write_storage(folder, versions):
    """The layout of the operator's image, and of its distribution artifact."""
    for version in versions:
        shutil.copytree(data.release_folder(version), folder / "flux" / f"v{version}")
        if version == stand_in_release.VERSION and data.has_stand_in():
            continue
        images = data.required(f"flux-operator/flux-images/v{version}", "Take it from Flux Operator's artifact")
        shutil.copytree(images, folder / "flux-images" / f"v{version}")
    return folder


def flags():
    key = (EMBEDDED, str(data.data_folder()))
    storage = cached_folder("operator-storage", key, lambda folder: write_storage(folder, EMBEDDED))
    return [f"--storage-path={storage}", "--web-server-port=0", "--enable-leader-election=false"]


class Operator(Service):
    """Applies the operator's CRDs and namespace, and runs it as the cluster's administrator, with no pod."""

    def __init__(self, folder, cluster, namespace="flux-system"):
        super().__init__(folder)
        self._cluster, self._namespace = cluster, namespace

    def _start(self):
        documents = filter(None, yaml.safe_load_all(install_file().read_text()))
        self._cluster.apply(*(item for item in documents if item["kind"] == "CustomResourceDefinition"))
        self._cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace}})
        self._cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        health = f"127.0.0.1:{self._reserve_port()}"
        command = [tools.program("flux-operator"), *flags(), "--metrics-addr=0", f"--health-addr={health}"]
        place = {"KUBECONFIG": str(self._cluster.kubeconfig), "RUNTIME_NAMESPACE": self._namespace}
        environment = ENVIRONMENT | place | {"TMPDIR": str(self.folder)}
        process = Process(command, folder=self.folder, log=self.folder / "operator.log", environment=environment)
        self._cleanup.callback(process.stop)
        process.wait_until(lambda: answers(f"http://{health}/readyz"), "the operator")
