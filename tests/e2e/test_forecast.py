"""The forecast in `pulumi preview` and `pulumi up`, for each component that syncs."""

import json

import pytest

from tests.e2e.forecasts import claim
from tests.e2e.story import config_map, files, kustomization, namespace, on_both_clis, our_writes, uid
from tests.sandbox import wait_until

ON_BRANCH = 'GitSource(given.url, branch="{}", auth=SshAuth(given.key, given.known_hosts))'
GOLD = "PersistentVolumeClaim/default/data-gold"


def test_a_sync_does_not_lose_a_volume_claim_to_a_variable(tmp_path, cluster, git, stack):
    git.commit(files(root=[claim("data-${tier}"), config_map("tier", tier="${tier}")]))
    stack.flux(sync='variables={"tier": "gold"}').up().says("Flux will then, at main@sha1:", f"+ {GOLD}")
    gold, mark = uid(cluster.get("PersistentVolumeClaim", "data-gold", "default")), cluster.audit_mark()
    reports = {"FLUX_COMPONENTS_FORECAST_DIR": str(tmp_path / "forecasts")}

    stack.flux(sync='variables={"tier": "silver"}')
    stack.preview(fails=True, env=reports).says(f'allow_prune=["{GOLD}"]', "data.tier: gold -> silver")
    stack.up(fails=True).says(f"{GOLD} is pruned")
    [report] = (json.loads(file.read_text()) for file in tmp_path.glob("forecasts/*.json"))
    assert {"action": "prune", "name": GOLD}.items() <= report["kustomizations"][0]["objects"][0].items()
    assert GOLD in next(tmp_path.glob("forecasts/*.md")).read_text()

    stack.flux(sync='variables={"tier": late("tier", "silver")}')
    assert "known only during `up`" in stack.preview().warnings
    stack.up(fails=True).says(f"{GOLD} is pruned")
    assert not our_writes(cluster, mark)
    assert uid(cluster.get("PersistentVolumeClaim", "data-gold", "default")) == gold

    stack.flux(sync=f'variables={{"tier": "silver"}}, allow_prune=["{GOLD}"]').up()
    wait_until(lambda: not cluster.get("PersistentVolumeClaim", "data-gold", "default"), what="the claim to go")
    assert "Flux will then" not in stack.preview("--expect-no-changes", env=reports).output
    assert not [*tmp_path.glob("forecasts/*")]


def test_a_bootstrap_commits_nothing_that_would_cost_a_namespace(cluster, git, stack):
    shop = kustomization("shop", "./shop", sourceRef={"kind": "GitRepository", "name": "flux-system"})
    git.commit(files(**{"clusters/prod": [shop]}, shop=[namespace("shop"), config_map("shop")]))
    stack.bootstrap().up().says("+ Kustomization/flux-system/shop", "+ Namespace/shop")
    wait_until(lambda: cluster.get("Namespace", "shop"), what="the namespace")
    cluster.apply(claim("theirs", "shop"))
    git.commit(dict.fromkeys(files(shop=[namespace("shop")])), branch="next")
    before, mark = git.all_objects(), cluster.audit_mark()

    stack.bootstrap(source=ON_BRANCH.format("next"))
    stack.up(fails=True).says("- Namespace/shop with 1 volume claim", 'allow_prune=["Namespace/shop"]')
    stack.bootstrap(source=ON_BRANCH.format("mian")).up(fails=True).says('the branch "mian" does not exist')

    assert git.all_objects() == before
    assert not our_writes(cluster, mark)
    assert "Flux will then" not in stack.bootstrap().preview("--expect-no-changes").output


@pytest.mark.matrix
def test_an_artifact_is_foreseen_before_it_is_pushed(tmp_path, cluster, registry, stack):
    folder = tmp_path / "manifests"
    folder.mkdir()
    for name, text in files(root=[claim("data-gold"), config_map("hello")]).items():
        (folder / name).write_text(text)
    stack.given |= {"folder": folder, "oci": f"oci://{registry.address}/apps"}
    artifact = 'artifact = OciArtifact("apps", url=given.oci, directory=given.folder, insecure=True)'
    stack.flux(source="artifact", before=artifact).preview().says(f"+ {GOLD}")
    stack.up()

    next(folder.glob("persistent*")).unlink()
    stack.preview(fails=True).says(f"{GOLD} is pruned")
    stack.up(fails=True).says(f"{GOLD} is pruned")
    assert uid(cluster.get("PersistentVolumeClaim", "data-gold", "default"))


@on_both_clis
def test_a_preview_keeps_the_bookkeeping_out_of_sight(git, stack):
    git.commit(files(**{"clusters/prod": [config_map("hello", colour="${colour}")]}))
    stack.bootstrap('variables={"colour": "red"}', version="2.8.3").up()

    variable = stack.bootstrap('variables={"colour": "blue"}', version="2.8.3").preview("--diff")
    upgrade = stack.bootstrap('variables={"colour": "red"}', version="2.8.8").preview("--diff")

    variable.says('colour: "red" => "blue"', "~ ConfigMap/default/hello data.colour: red -> blue")
    upgrade.says("source-controller:v1.8.5", "helmreleases.helm.toolkit.fluxcd.io", "change nothing else")
    print(lines := [len(run.output.splitlines()) for run in (variable, upgrade)])
    assert lines[0] <= 40 and "changes" not in variable.output, variable.output
    assert lines[1] <= 350, upgrade.output
    assert [step.retained for step in stack.preview_destroy().steps if step.kind == "Publish"] == [True]
