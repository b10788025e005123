"""HelmReleases for the real helm-controller, and ways to look at what it makes of them."""

from tests.e2e import charts, story
from tests.sandbox import wait_until

HELM_API = "helm.toolkit.fluxcd.io/v2"


def chart(folder, name="db"):
    """The files of a chart with one Deployment, which has the name of the release."""
    return charts.files(name, "1.0.0", folder=folder)


def release(name, namespace="default", *, source="apps", path="./charts/db", **spec):
    """A HelmRelease of a chart in one of Flux's GitRepositories. Its Deployment goes to the namespace `default`."""
    template = {"chart": path, "sourceRef": {"kind": "GitRepository", "name": source, "namespace": "flux-system"}}
    usual = {"interval": "1h", "chart": {"spec": template}, "releaseName": name, "targetNamespace": "default"}
    # Helm looks for health only every five seconds.
    usual |= {action: {"disableWait": True} for action in ("install", "upgrade", "uninstall")}
    return story.manifest(HELM_API, "HelmRelease", name, namespace, spec=usual | spec)


def installed(cluster, name, namespace="default"):
    """The newest entry of its history, once helm-controller has done all that the spec asks for."""

    def newest():
        live = cluster.get("HelmRelease", name, namespace) or {}
        status = live.get("status", {})
        is_ready = any((one["type"], one["status"]) == ("Ready", "True") for one in status.get("conditions", ()))
        # The controller writes its conditions a moment before the rest.
        is_current = is_ready and status["observedGeneration"] == live["metadata"]["generation"]
        return is_current and next(iter(status.get("history", ())), None)

    return wait_until(newest, 120, f"the HelmRelease {name} to be ready")


def workload(cluster, name):
    return story.uid(cluster.get("Deployment", name, "default"))


def history(cluster):
    """The names of Helm's records, in all namespaces."""
    records = (item for item in cluster.list("Secret") if item["type"] == "helm.sh/release.v1")
    return sorted(item["metadata"]["name"].removeprefix("sh.helm.release.v1.") for item in records)
