"""The API server is the oracle for which changes a later apply of the published object undoes."""

import copy
import json

from flux_components import Controllers, render
from flux_components.bootstrap.undone_changes import undone


def pod(item):
    return item["spec"]["template"]["spec"]


def container(item):
    return pod(item)["containers"][0]


CHANGES = {
    "Deployment": [
        lambda item: item["metadata"]["labels"].update(team="a"),
        lambda item: item["spec"].update(replicas=2),
        lambda item: pod(item)["nodeSelector"].update(pool="a"),
        lambda item: pod(item)["tolerations"].append({"key": "b", "operator": "Exists"}),
        lambda item: pod(item)["securityContext"].update(runAsUser=7),
        lambda item: pod(item)["volumes"].append({"name": "more", "emptyDir": {}}),
        lambda item: pod(item)["imagePullSecrets"].append({"name": "more"}),
        lambda item: pod(item)["containers"].append({"name": "sidecar", "image": "example.test/a"}),
        lambda item: container(item)["args"].append("--more"),
        lambda item: container(item)["env"].append({"name": "MORE", "value": "a"}),
        lambda item: container(item)["env"].pop(),
        lambda item: container(item)["ports"].append({"containerPort": 7, "name": "more"}),
        lambda item: container(item)["volumeMounts"].append({"name": "tmp", "mountPath": "/more"}),
        lambda item: container(item)["resources"]["limits"].update({"ephemeral-storage": "1Gi"}),
        lambda item: container(item)["securityContext"]["capabilities"]["drop"].append("KILL"),
    ],
    "Service": [
        lambda item: item["spec"]["selector"].update(more="a"),
        lambda item: item["spec"]["ports"].append({"port": 7, "name": "more"}),
    ],
    "NetworkPolicy": [
        lambda item: item["spec"]["ingress"].append({}),
        lambda item: item["spec"]["podSelector"].update(matchLabels={"a": "b"}),
    ],
    "ClusterRole": [lambda item: item["rules"].pop()],
    "ResourceQuota": [lambda item: item["spec"]["hard"].update(cpu="1")],
}


def test_a_change_is_called_undone_just_when_applying_the_published_object_loses_it(api_server):
    def applied(item, manager):
        flags = ("--server-side", "--force-conflicts", f"--field-manager={manager}", "-o=json", "-f=-")
        live = json.loads(api_server.kubectl("apply", *flags, input=json.dumps(item)))
        return live["metadata"]["labels"], live.get("spec"), live.get("rules")

    controllers = Controllers(toleration_keys=["a"], image_pull_secret="registry")
    objects = render(version="2.8.8", namespace="default", controllers=controllers)
    for kind, changes in CHANGES.items():
        for index, change in enumerate(changes):
            published = copy.deepcopy(next(item for item in objects if item["kind"] == kind))
            published["metadata"]["name"] = f"case-{index}"
            change(changed := copy.deepcopy(published))
            is_lost = applied(changed, "pulumi") != applied(published, "flux")
            assert bool(undone(published, changed, lambda _: False)) == is_lost, (kind, index)
