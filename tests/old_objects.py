"""Flux objects that really lie in etcd in an old API version, as on a cluster that has run Flux for years."""

import copy
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.story import manifest
from tests.sandbox import wait_until

SOURCES = "gitrepositories.source.toolkit.fluxcd.io"
POLICIES = "imagepolicies.image.toolkit.fluxcd.io"


def old_source(name, version="v1beta1"):
    spec = {"interval": "1h", "url": f"https://git.invalid/{name}", "suspend": True}
    return manifest(f"source.toolkit.fluxcd.io/{version}", "GitRepository", name, "default", spec=spec)


def image_policy(name, version):
    spec = {"imageRepositoryRef": {"name": name}, "policy": {"semver": {"range": "1.x"}}}
    return manifest(f"image.toolkit.fluxcd.io/{version}", "ImagePolicy", name, "default", spec=spec)


def stored_versions(cluster, crd):
    return cluster.get("CustomResourceDefinition", crd)["status"]["storedVersions"]


def store_in_their_version(cluster, crd, objects):
    """Make the first one's version the CRD's storage version while they are created."""
    original = cluster.get("CustomResourceDefinition", crd)["spec"]["versions"]
    older = copy.deepcopy(original)
    for version in older:
        version["storage"] = objects[0]["apiVersion"].endswith(f"/{version['name']}")
    _set_versions(cluster, crd, older, objects[0], reconcile="disabled")
    cluster.apply(objects[0])

    def create(item):
        path = f"/apis/{item['apiVersion']}/namespaces/default/{crd.partition('.')[0]}/{item['metadata']['name']}"
        cluster._api.request("PATCH", f"{path}?fieldManager=kubectl-sandbox", item, "application/apply-patch+yaml")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(create, objects[1:]))
    _set_versions(cluster, crd, original, objects[0], reconcile=None)


def _set_versions(cluster, crd, versions, sample, reconcile):
    """`reconcile` tells a root that applies the CRD whether to leave it alone."""

    def storage_hash():
        resources = cluster._api.request("GET", f"/apis/{sample['apiVersion']}")["resources"]
        return next(entry["storageVersionHash"] for entry in resources if entry["name"] == crd.partition(".")[0])

    before = storage_hash()
    metadata = {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": reconcile}}
    cluster.patch("CustomResourceDefinition", crd, None, {"metadata": metadata, "spec": {"versions": versions}})
    wait_until(lambda: storage_hash() != before, what="the new storage version")
