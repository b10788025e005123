"""The steps and the Kubernetes provider share one login."""

import json
import sys

import pytest

from tests.e2e import story
from tests.sandbox.issuer import Issuer

API = "client.authentication.k8s.io/v1"


@pytest.mark.matrix
def test_a_refresh_token_that_rotates_and_a_plugin_that_prompts(cluster, stack, tmp_path):
    cluster.apply(story.manifest("v1", "ServiceAccount", "ann", "default"))
    cluster.kubectl(
        "create", "clusterrolebinding", "ann", "--clusterrole=cluster-admin", "--serviceaccount=default:ann"
    )
    stack.environment["KUBECONFIG"] = str(file := tmp_path / "kubeconfig")

    def log_in(user):
        document = cluster.kubeconfig_document()
        document["users"][0]["user"] = user
        file.write_text(json.dumps(document))

    # A ServiceAccount's token is a JWT that the API server takes with no set-up.
    with Issuer(tmp_path / "issuer", cluster.kubectl("create", "token", "ann").strip()) as issuer:
        log_in(issuer.user())
        stack.flux(sync=None).up()
        assert issuer.renewals == 1
        assert issuer.refresh_token in file.read_text()
    assert cluster.get("Deployment", "source-controller", "flux-system")

    answer = json.dumps({"apiVersion": API, "kind": "ExecCredential", "status": {"token": cluster.token}})
    # The provider runs the plugin too, so the prompt names who asked.
    program = (
        f"import psutil, sys; print('Log in for', psutil.Process().parent().name(), file=sys.stderr); print({answer!r})"
    )
    log_in(
        {"exec": {"apiVersion": API, "interactiveMode": "Never", "command": sys.executable, "args": ["-c", program]}}
    )
    stack.destroy().says("Log in for python")
    assert story.flux_objects(cluster) == {}
