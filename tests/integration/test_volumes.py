"""Which changes of a volume claim are refused, on a real API server. The test binds the claim itself."""

import contextlib

import pytest

from flux_components import OptionError, Storage
from flux_components.clients.kube.cluster import connect
from flux_components.model.objects import Ref
from flux_components.ownership.volumes import refuse_impossible_change
from flux_components.render.storage import requested
from tests.e2e import story
from tests.sandbox import wait_until

CLAIM = Ref("v1", "PersistentVolumeClaim", "default", "source-controller")


def test_only_what_kubernetes_would_refuse_is_refused_and_nothing_is_written(api_server):
    client = connect({"kubeconfig": api_server.kubeconfig.read_text()})

    def change(storage_class, size):
        refuse_impossible_change(client, CLAIM, requested(Storage(storage_class=storage_class, size=size)))

    def let_grow(allowed):
        fields = {"provisioner": "example.test/disks", "allowVolumeExpansion": allowed}
        api_server.apply(story.manifest("storage.k8s.io/v1", "StorageClass", "fast", **fields))

    change("slow", "1Gi")
    let_grow(False)
    spec = requested(Storage(storage_class="fast", size="2Gi")) | {"accessModes": ["ReadWriteOnce"]}
    api_server.apply(story.manifest("v1", CLAIM.kind, CLAIM.name, CLAIM.namespace, spec=spec))
    bound = client.patch(CLAIM, {"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}}, "status")

    change("fast", "2048Mi")
    for storage_class, size in (("slow", "2Gi"), ("fast", "1Gi"), ("fast", "3Gi")):
        with pytest.raises(
            OptionError, match=f'has 2Gi of the class "fast".* to {size} of the class "{storage_class}"'
        ):
            change(storage_class, size)

    def may_grow():
        with contextlib.suppress(OptionError):
            change("fast", "3Gi")
            return True

    let_grow(True)
    wait_until(may_grow, what="the API server to see the class's new setting")
    assert client.get(CLAIM) == bound
