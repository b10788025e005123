"""Random edits, flags and failures, on the real engine, lose nothing."""

from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.e2e import story
from tests.e2e.site import COMPONENT, Program, Site
from tests.e2e.stack import EITHER
from tests.e2e.story import our_writes

STRANGER = ("Secret", "theirs", "flux-system")
EXISTING = {"namespace": 'Existing("flux-system")', "auth": 'Existing("git-auth")'}
# Each of these takes the other of its two values.
HARMLESS = {
    "colour": ("red", "green"),
    "log_level": ("info", "debug"),
    "has_helm": (False, True),
    "has_second_sync": (False, True),
}
HARMFUL = [{"path": "other"}, {"name": "renamed"}, {"namespace": '"elsewhere"'}]
UP_FLAGS = [
    "",
    "--refresh",
    "--continue-on-error",
    "--replace {resource}",
    "--target {resource}",
    "--target {resource} --target-dependents",
    "--target {component} --target-dependents",
    "--exclude {resource}",
]
DESTROY_FLAGS = ["--target {resource} --target-dependents", "--exclude {resource}", "--continue-on-error", ""]

ACTIONS = ["converge", "edit", "risk", "fail_half_way", "kill", "destroy", "take_a_child_out_of_the_state"]


@dataclass(frozen=True)
class Choice:
    action: str
    field: str
    risk: dict
    up_flags: str
    destroy_flags: str
    position: int


choices = st.builds(
    Choice,
    *map(st.sampled_from, ([*ACTIONS, "edit", "risk"], list(HARMLESS), [*HARMFUL, {}], UP_FLAGS, DESTROY_FLAGS)),
    st.integers(0, 99),
)


class Runs(RuleBasedStateMachine):
    """Every example goes on with the same stack, and leaves it deployed."""

    def __init__(self, site):
        super().__init__()
        self.site, self.stack = site, site.stack
        self.is_deployed = True

    # One rule, since Hypothesis turns some of several off for a whole example, and there is time for only one.
    @rule(choice=choices)
    def act(self, choice):
        getattr(self, choice.action)(choice)

    def words(self, flags, position):
        components = self.site.urns(prefix=COMPONENT)
        resources = [urn for urn in self.site.urns() if "$" in urn]
        if not resources:
            return []
        chosen = {"resource": resources[position % len(resources)], "component": components[position % len(components)]}
        return [word.format(**chosen) for word in flags.split()]

    def toggle(self, field):
        first, second = HARMLESS[field]
        print(f"Edit: {field}")
        self.site.edit(**{field: second if getattr(self.site.program, field) == first else first})
        self.is_deployed = False

    def converge(self, choice=None):
        if not self.is_deployed:
            self.stack.up()
            self.site.assert_delivered()
            assert self.stack.preview().changes == []
            self.is_deployed = True

    def edit(self, choice):
        self.toggle(choice.field)
        flags = choice.up_flags
        self.stack.up(*self.words(flags, choice.position), fails=EITHER if "{" in flags else False)

    def risk(self, choice):
        edit, flags, position = choice.risk, choice.up_flags, choice.position
        # Against a whole deployment, so that no other component has a change of its own to make.
        self.converge()
        print(f"Edit for one run: {edit}")
        picture = self.site.picture()
        with self.site.edited(**edit):
            run = self.stack.up(*self.words(flags, position), fails=EITHER if "{" in flags else bool(edit))
        if run.failed:
            self.site.assert_unchanged(picture, is_partial_destroy="only part of" in run.output)
        self.is_deployed = False

    def fail_half_way(self, choice):
        self.converge()
        self.toggle("log_level")
        resource, name, group = "deployments", "source-controller", "apps"
        if self.site.program.kind == "operator":
            resource, name, group = "fluxinstances", "flux", "fluxcd.controlplane.io"
        with story.rejecting(self.site.cluster, resource, name, group):
            self.stack.up(*UP_FLAGS[choice.position % 3].split(), fails=True)

    def kill(self, choice):
        self.toggle(choice.field)
        start = self.site.cluster.audit_mark()
        if self.stack.kill("up", lambda: len(our_writes(self.site.cluster, start)) > choice.position % 3):
            self.stack.cancel()

    def destroy(self, choice):
        self.stack.destroy(*self.words(choice.destroy_flags, choice.position), fails=EITHER)
        self.is_deployed = False

    def take_a_child_out_of_the_state(self, choice):
        if children := self.site.urns(prefix="kubernetes:"):
            child = children[choice.position % len(children)]
            print(f"Out of the state: {child}")
            self.stack.pulumi("state", "delete", "--yes", "--target-dependents", child)
            self.is_deployed = False

    @invariant()
    def nothing_is_lost(self):
        self.site.check()

    def teardown(self):
        self.converge()


@pytest.mark.parametrize(
    ("kind", "is_existing", "number", "steps"),
    [
        ("install", False, 11, 8),
        pytest.param("install", True, 12, 12, marks=pytest.mark.matrix),
        pytest.param("git", False, 1, 12, marks=pytest.mark.matrix),
        pytest.param("oci", True, 3, 12, marks=pytest.mark.matrix),
        pytest.param("operator", False, 6, 12, marks=pytest.mark.matrix),
    ],
)
def test_random_runs_lose_nothing(cluster, git, registry, new_stack, kind, is_existing, number, steps):
    site = Site(Program(kind, **EXISTING if is_existing else {}), cluster, git, registry, new_stack)
    if is_existing:
        cluster.apply(story.namespace("flux-system"), story.git_secret(git, "flux-system"))
        site.keep("Namespace", "flux-system")
        site.keep("Secret", "git-auth", "flux-system")
    site.stack.up()
    site.keep_workloads()
    cluster.apply(story.secret("theirs"))
    site.keep(*STRANGER)

    # Hypothesis starts with the simplest example, which here runs nothing. Shrinking would take hours.
    one_long_example = settings(
        max_examples=2,
        stateful_step_count=steps,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Runs(site)), settings=one_long_example)

    if not is_existing:
        site.remove(*STRANGER)
    site.stack.destroy()
    assert (site.objects(), site.urns()) == ({}, [])
    site.check()
