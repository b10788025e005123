"""Each of Pulumi's commands and flags works with nothing lost, or stops with the steps that do.

A scene starts and ends with the program deployed, so that many can share one cluster. With `every`, it tries all its
variants.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e import story
from tests.e2e.site import COMPONENT, KINDS, STEP, Program, Site
from tests.e2e.stack import EITHER
from tests.sandbox import wait_until
from tests.sandbox.api import Api, ApiError

IRREPLACEABLE = ("Namespace", "Kustomization", "FluxInstance", "ServiceAccount")


def each(flag, urns):
    return [word for urn in urns for word in (flag, urn)]


def sync_of(site):
    """The child that holds the program's path, and its component."""
    child = site.urns("Kustomization", "FluxInstance", prefix="kubernetes:")[-1]
    return child, next(resource["parent"] for resource in site.stack.resources() if resource["urn"] == child)


def install(site, every):
    site.stack.up()
    site.keep_workloads()


def race_to_install(site, every):
    stacks = [site.stack, site.twin()]
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(lambda stack: stack.up(fails=EITHER), stacks))
    assert sorted(run.failed for run in runs) == [False, True], "\n".join(run.output for run in runs)
    loser, site.stack = stacks if runs[0].failed else reversed(stacks)
    site.keep_workloads()
    with site.changing_nothing():
        loser.destroy()
        assert site.stack.up().changes == []


def replace_what_can_be_made_anew(site, every):
    before = site.objects()
    deployment = site.urns("Deployment")[-1]
    site.stack.up(*each("--replace", [deployment, *site.urns("Secret")]))
    after = site.objects()
    assert after.keys() == before.keys()
    assert {name.partition("/")[0] for name in before if after[name] != before[name]} == {"Deployment", "Secret"}
    for item in site.cluster.list("Deployment", "flux-system"):
        assert item["status"].get("availableReplicas") == 1, item["metadata"]["name"]
    site.check()
    if every:
        assert site.stack.up("--refresh").changes == []


def replace_what_holds_more(site, every):
    stranger = ("Secret", "theirs", "flux-system")
    site.cluster.apply(story.secret("theirs"))
    site.keep(*stranger)
    (namespace,) = site.urns("Namespace")
    with site.changing_nothing():
        site.stack.up("--replace", namespace, fails=True).says("cannot be replaced")
        if every:
            site.stack.preview("--replace", namespace, fails=True).says("cannot be replaced")
            for urns in filter(None, map(site.urns, IRREPLACEABLE[1:])):
                site.stack.up("--replace", urns[0], fails=True).says("cannot be replaced")
            site.stack.pulumi("state", "taint", "--yes", namespace)
            site.stack.up(fails=True).says("cannot be replaced", "state untaint")
            site.stack.pulumi("state", "untaint", "--yes", namespace)
        assert site.stack.up().changes == []
    site.remove(*stranger)


def replace_and_target_at_once(site, every):
    (namespace,) = site.urns("Namespace")
    attempts = [("--target-replace", namespace)]
    if every:
        attempts.append(("--replace", namespace, *each("--exclude", site.urns("Interlock"))))
    with site.changing_nothing():
        for flags in attempts:
            site.stack.up(*flags, fails=True)
    with site.losing_nothing():
        site.stack.up()


def replace_steps(site, every):
    claims, steps = site.urns("Claim"), site.urns(prefix=STEP)
    providers = [urn for urn in site.urns(prefix="pulumi:providers:kubernetes") if "::default" not in urn]
    others = [urn for urn in steps if urn not in claims + site.urns("Interlock")]
    for urns in (claims, providers, others, site.urns("Interlock"))[: 4 if every else 1]:
        with site.losing_nothing():
            site.stack.up(*each("--replace", urns), fails=EITHER)
    with site.losing_nothing():
        site.stack.up()
    assert story.is_ready(site.cluster, site.cluster.list("Kustomization")[0]["metadata"]["name"])


def target_a_part(site, every):
    child, component = sync_of(site)
    whole = ("--target", component, "--target-dependents")
    with site.edited(path="other") as stack, site.changing_nothing():
        stack.up("--target", child, fails=True).says("--target-dependents", "URN")
        stack.up(*whole, fails=True).says("allow_prune")
        if every:
            stack.up(*each("--exclude", site.urns("Claim")), fails=True).says("--target-dependents")

    site.edit(colour="green", unrelated=2)
    with site.changing_nothing():
        assert site.stack.up("--target", "**::unrelated-1").changes == ["create PrivateKey unrelated-1"]
    with site.losing_nothing():
        site.stack.up(*whole)
        site.assert_delivered()


def destroy_a_part(site, every):
    child, _ = sync_of(site)
    attempts = [("--target", site.urns("Secret")[0], "--target-dependents"), ("--exclude", child)]
    if site.stack.cli == "3.125":
        # It takes the claim to be going too, and so only drops the children from the state.
        with site.losing_nothing():
            site.stack.destroy(*attempts[0])
            site.stack.up()
        return
    for flags in attempts:
        with site.losing_nothing():
            for _ in range(2 if every else 1):
                site.stack.destroy(*flags, fails=True).says("only part of")
    with site.losing_nothing():
        site.stack.up()
    if site.program.kind == "install":
        # The sync depends on it, and so goes first and whole, as the flag asks.
        installed = {name: uid for name, uid in site.objects().items() if "/apps" not in name}
        site.stack.destroy("--target", site.urns("Deployment")[0], "--target-dependents", fails=True).says("only part")
        assert site.objects() == installed
        site.stack.up()


def take_a_secret_out_of_the_state(site, every):
    site.stack.pulumi("state", "delete", "--yes", "--target-dependents", site.urns("Secret")[0])
    with site.changing_nothing():
        site.stack.destroy(fails=True).says("pulumi up", "retain")
    with site.losing_nothing():
        site.stack.up()


def revoke_the_token(site, every):
    cluster = site.cluster
    token = cluster.service_account_token("deployer", "* *")
    site.configure(site.stack, token)
    with site.losing_nothing():
        site.stack.up()
        cluster.delete("ServiceAccount", "deployer", "default")
        wait_until(lambda: is_refused(cluster, token), what="the API server to forget the token")
        urns = site.urns()
        assert site.stack.refresh().warnings
        assert site.urns() == urns
        site.configure(site.stack)
        assert site.stack.up("--refresh").losses == []


def is_refused(cluster, token):
    api = Api(cluster.server, cluster.ca_pem, token)
    try:
        api.request("GET", "/api")
    except ApiError as error:
        return error.status == 401
    finally:
        api.close()
    return False


def meet_a_twin(site, every):
    twin = site.twin()
    with site.changing_nothing():
        twin.up(fails=True).says("adopt=True")
        twin.destroy()


def export_import_and_rename(site, every):
    file = str(site.stack.folder / "exported.json")
    site.stack.pulumi("stack", "export", "--show-secrets", "--file", file)
    site.stack = site.twin()
    site.stack.pulumi("stack", "import", "--file", file)
    if every:
        with site.changing_nothing():
            assert site.stack.up().changes == []
    site.stack.rename("renamed")
    with site.losing_nothing():
        assert site.stack.up().losses == []
    site.stack.rename("test")
    with site.losing_nothing():
        site.stack.up()


def retain_and_resume_once(site, every):
    with site.losing_nothing():
        with site.edited(retain=True) as stack:
            stack.up()
            stack.destroy()
        site.stack = site.twin()
        site.stack.up()
    meet_a_twin(site, every)


def lose_the_state(site, every):
    former, site.stack = site.stack, site.twin()
    with site.losing_nothing():
        with site.edited(adopt=True) as stack:
            stack.up()
        site.stack.up()
        if every:
            former.destroy(fails=EITHER)


def move_to_another_stack(site, every):
    stack, components = site.stack, site.urns(prefix=COMPONENT)
    stack.pulumi("stack", "init", "moved")
    site.configure(stack)
    stack.pulumi("state", "move", "--yes", "--source", "test", "--dest", "moved", *components)
    stack.select("moved")
    with site.losing_nothing():
        assert stack.up().losses == []
    stack.select("test")
    with site.changing_nothing():
        stack.up(fails=True).says("adopt=True")
        stack.destroy()
    stack.select("moved")


def leave_no_kubeconfig(site, every):
    site.stack.preview()
    site.stack.refresh()
    assert site.copies_of_the_credential() == []


def destroy_whole_components(site, every):
    def assert_gone():
        assert (site.objects(), site.urns(prefix=COMPONENT)) == ({}, [])
        assert site.urns("PrivateKey")
        site.check()

    site.stack.destroy(*each("--target", site.urns(prefix=COMPONENT)), "--target-dependents")
    assert_gone()
    if every:
        site.stack.up()
        site.stack.destroy("--exclude", site.urns("PrivateKey")[0])
        assert_gone()
        site.edit(protects_unrelated=True).up()
        site.stack.destroy("--exclude-protected")
        assert_gone()
    assert site.copies_of_the_credential() == []


REPLACEMENTS = (replace_what_can_be_made_anew, replace_what_holds_more, replace_and_target_at_once, replace_steps)
FLAGS = (*REPLACEMENTS, target_a_part, destroy_a_part)
STATE = (take_a_secret_out_of_the_state, revoke_the_token, move_to_another_stack, leave_no_kubeconfig)
OWNERS = (meet_a_twin, export_import_and_rename, retain_and_resume_once, lose_the_state)


@pytest.fixture
def play(cluster, git, registry, new_stack):
    def run(kind, *scenes, every=False):
        site = Site(Program(kind), cluster, git, registry, new_stack)
        for scene in scenes:
            print(f"Scene: {scene.__name__}")
            scene(site, every)

    return run


def test_flags_that_reach_part_of_a_component_lose_nothing(play):
    play("install", install, *FLAGS, destroy_whole_components)


def test_changes_to_the_state_lose_nothing(play):
    play("install", install, *STATE, destroy_whole_components)


def test_only_the_state_proves_whose_flux_it_is(play):
    play("install", race_to_install, *OWNERS)


@pytest.mark.matrix
@pytest.mark.parametrize("cli", ["3.277", "3.125"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_command_on_every_component(play, kind, cli):
    # The old CLI has no `state move`, `state taint` or `--exclude`.
    is_new = cli != "3.125"
    state = [scene for scene in STATE if is_new or scene is not move_to_another_stack]
    play(kind, race_to_install, *FLAGS, *OWNERS, *state, destroy_whole_components, every=is_new)


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("--parallel", "4"), marks=pytest.mark.matrix)], ids=["default", "parallel-4"]
)
def test_syncs_that_wait_leave_the_one_that_they_wait_for_free_to_run(cluster, git, stack, flags):
    names = [*(f"app{number}" for number in range(10)), "middle", "base", "infra"]
    git.commit(story.files(**{name: [story.config_map(name)] for name in names}))
    syncs = f"""
        import asyncio
        shared = dict(install=install, source=GitSource(given.url, auth=SshAuth(given.key, given.known_hosts)))
        for name in {names[:-3]}:
            FluxSync(name, path=name, after=["middle"], ready_timeout="2m", **shared)
        FluxSync("middle", path="middle", after=["base"], ready_timeout="2m", **shared)
        # Late, so that the others are waiting by the time that it starts.
        infra = FluxSync("infra", path=install.version.apply(lambda _: asyncio.sleep(10, "infra")), **shared)
        FluxSync("base", path="base", after=[infra], **shared)
    """
    stack.flux(sync=None, after=syncs).up(*flags)
    assert [name for name in names if cluster.get("ConfigMap", name, "default") is None] == []


def test_the_namespace_is_shielded_after_a_first_up_that_failed_half_way(cluster, git, registry, new_stack):
    site = Site(Program("install"), cluster, git, registry, new_stack)
    with story.rejecting(cluster, "deployments", "source-controller"):
        site.stack.up(fails=True)
    cluster.apply(story.secret("theirs"))
    site.keep("Secret", "theirs", "flux-system")
    (namespace,) = site.urns("Namespace")
    site.stack.up("--replace", namespace, fails=True).says("cannot be replaced")
    site.stack.destroy("--exclude", site.urns("ClusterRole")[0], fails=True).says("only part of")
    site.check()


@pytest.mark.matrix
def test_a_saved_plan_and_a_refresh_that_runs_the_program_work(cluster, git, registry, new_stack):
    site = Site(Program("install"), cluster, git, registry, new_stack)
    plan, experimental = str(site.stack.folder / "plan.json"), {"env": {"PULUMI_EXPERIMENTAL": "true"}}
    site.stack.up()
    site.keep_workloads()
    with site.changing_nothing():
        site.stack.refresh("--run-program")
        assert site.stack.up("--refresh", "--run-program").changes == []
    with site.losing_nothing():
        site.edit(colour="green").preview("--save-plan", plan, **experimental)
        site.stack.up("--plan", plan, **experimental)
        site.assert_delivered()
