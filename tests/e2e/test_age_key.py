"""An AgeKey, with the real `age` and kustomize-controller."""

import base64

import pytest

from tests import sops_files
from tests.e2e import story
from tests.e2e.story import decoded

SYNC = 'path="apps", decryption=Sops(age_key=key.private_key), variables={"region": "%s"}'


def key(arguments="", name="sops"):
    return f"""
        key = AgeKey("{name}", {arguments})
        pulumi.export("private", key.private_key)
        pulumi.export("recipients", key.recipients)
        pulumi.export("recipient", key.recipient)
    """


def commit_encrypted(git, name, recipient):
    git.commit({f"apps/{name}.yaml": sops_files.encrypted_yaml(story.secret(name, "default", word=name), recipient)})


def urn_of_keys(stack):
    return next(item["urn"] for item in stack.resources() if item["type"].endswith(":AgeKeys"))


def assert_hidden(stack, runs, private):
    seen = stack.state() + "".join(run.output for run in runs)
    assert "AGE-SECRET-KEY" not in seen and base64.b64encode(private.encode()).decode()[:40] not in seen


def test_flux_decrypts_with_the_old_keys_until_they_are_dropped(cluster, git, stack):
    def in_cluster():
        return decoded(cluster.get("Secret", "apps-decryption", "flux-system"))["identity.agekey"].split()

    git.commit(story.files(apps=[story.config_map("plain")]))
    runs = [stack.flux(sync=SYNC % "eu", before=key()).preview("--diff"), stack.up()]
    first = stack.outputs()
    assert in_cluster() == first["private"].split()

    # Only with the key can the forecast build an encrypted patch.
    commit_encrypted(git, "old", first["recipient"])
    patch = sops_files.encrypted_yaml(story.config_map("plain", word="patched"), first["recipient"])
    listed = "resources: [old.yaml, configmap-plain.yaml]\npatches: [{path: patch.yaml}]\n"
    git.commit({"apps/patch.yaml": patch, "apps/kustomization.yaml": listed})
    runs += [stack.flux(sync=SYNC % "us", before=key()).preview().says("Secret/default/old", "data.word")]
    assert "only in the cluster" not in runs[-1].output

    runs += [stack.flux(sync=SYNC % "eu", before=key("rotation=2")).preview("--diff"), stack.up("--diff")]
    second = stack.outputs()
    assert second["recipients"] == {"initial": first["recipient"], "2": second["recipient"]}
    assert len(set(in_cluster())) == 2 and first["private"].strip() in in_cluster()
    assert decoded(cluster.get("Secret", "old", "default")) == {"word": "old"}

    stack.flux(sync=SYNC % "eu", before=key('rotation=2, drop=["initial"]'))
    runs += [stack.preview(fails=True).says("patch.yaml' opens only with an age key that this run takes away")]
    git.commit({"apps/kustomization.yaml": "resources: [old.yaml, new.yaml]\n"})
    commit_encrypted(git, "new", second["recipient"])
    runs += [stack.up(fails=True).says("default/old opens only with an age key")]
    assert first["private"].strip() in in_cluster()

    commit_encrypted(git, "old", second["recipient"])
    runs += [stack.up("--refresh", "--diff")]
    assert first["private"].strip() not in in_cluster() and stack.outputs()["recipients"].keys() == {"2"}
    assert decoded(cluster.get("Secret", "new", "default")) == {"word": "new"}
    assert_hidden(stack, runs, second["private"])


@story.on_both_clis
def test_no_command_or_edit_loses_a_key(api_server, new_stack):
    stack = new_stack(api_server)
    runs = [stack.program(key()).up("--diff")]
    made, urn = stack.outputs(), urn_of_keys(stack)
    runs += [stack.up("--refresh", "--diff")]
    assert runs[-1].changes == []
    assert_hidden(stack, runs, made["private"])

    stack.destroy(fails=True).says("protect")
    stack.up("--replace", urn, fails=True).says("protect")
    stack.program("").up(fails=True).says("protect")
    stack.program(key('rotation=2, drop=["inital"]')).preview().says('Did you mean "initial"?')
    # This stack has skipped the program's second rotation.
    assert "drop" not in stack.program(key('rotation=3, drop=["initial", 2]')).preview().warnings
    stack.program(key('ResourceOptions(aliases=[pulumi.Alias(name="sops")])', name="renamed")).up()
    assert stack.outputs() == made

    stack.program(key("protect=False", name="renamed")).up()
    assert stack.outputs() == made
    stack.destroy()
    assert stack.resources() == []


@pytest.mark.matrix
def test_a_run_that_leaves_the_keys_out_neither_rotates_nor_drops(api_server, new_stack):
    stack = new_stack(api_server)
    stack.program(key()).up()
    made = stack.outputs()
    stack.program(key('rotation=2, drop=["initial"]')).up("--exclude", urn_of_keys(stack))
    assert stack.outputs() == made
