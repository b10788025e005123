"""The ownership rules hold through the package as they do in Python."""

import pytest

from tests.e2e.languages import ESSENTIALS, YamlStack, component, git_source
from tests.e2e.stack import VERSION
from tests.e2e.story import config_map, files, flux_objects, our_writes, secret, uid

pytestmark = pytest.mark.matrix


def test_other_owners_pulumis_flags_a_failed_run_and_a_strangers_object(tmp_path, cluster, git):
    git.commit(files(apps=[config_map("hello")]))

    def program(stack, **options):
        given = {"version": VERSION, "source": git_source(git), "path": "prod", "controllers": ESSENTIALS} | options
        return stack.program(flux=component("FluxBootstrapGit", syncs=[{"name": "apps", "path": "apps"}], **given))

    stack = program(YamlStack(tmp_path / "stack", cluster.kubeconfig))
    stack.up()
    cluster.apply(secret("sops-age"))
    before, kept = flux_objects(cluster), uid(cluster.get("Secret", "sops-age", "flux-system"))

    mark, log = cluster.audit_mark(), git.log()
    program(YamlStack(tmp_path / "namesake", cluster.kubeconfig)).up(fails=True).says("adopt: true")
    (namespace,) = (
        one["urn"] for one in stack.resources() if one["type"].endswith(":Namespace") and one.get("deletedWith")
    )
    stack.up("--replace", namespace, fails=True)
    stack.destroy("--target", namespace, fails=True)
    stack.destroy(fails=True).says("Secret flux-system/sops-age")
    assert (flux_objects(cluster), git.log()) == (before, log)
    assert our_writes(cluster, mark, verbs=["create", "delete"]) == []

    nowhere = ESSENTIALS | {"nodeSelector": {"pool": "absent"}}
    program(stack, controllers=nowhere, readyTimeout="8s").up(fails=True).says("unschedulable")
    assert not cluster.get("Kustomization", "flux-system", "flux-system")["spec"].get("suspend")
    program(stack).up()
    assert stack.up().changes == [] and uid(cluster.get("Secret", "sops-age", "flux-system")) == kept

    cluster.delete("Secret", "sops-age", "flux-system")
    stack.destroy()
    assert flux_objects(cluster) == {} and cluster.get("ConfigMap", "hello", "default")
