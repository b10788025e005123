"""Variables in Flux's own objects."""

import pulumi
import pytest

from flux_components import Controllers, FluxBootstrapGit, GitSource, OptionError, testing
from flux_components.forecast.build.substitution import Substitution
from flux_components.forecast.outcomes import Built, Variable
from flux_components.render.placeholders import Placeholders
from flux_components.render.substitution import substitute

VARIABLES = {"region": "eu-west-1", "count": "2", "empty": "", "line": "a\n", "remark": "a #b", "list": "[a, b]"}


def deployment(**spec):
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec}


def env(value):
    return {"env": [{"name": "A", "value": value}]}


@pytest.mark.parametrize(
    ("written", "arrives"),
    [
        (env("${region^^}"), env("EU-WEST-1")),
        (env("${region:0:2}"), env("eu")),
        (env("${region%%-*}/${region##*-}"), env("eu/1")),
        (env("${region//-/_}"), env("eu_west_1")),
        (env("n${#region}"), env("n9")),
        (env("${zone:=${region}a}"), env("eu-west-1a")),
        (env("${empty:-none}"), env("none")),
        (env("$${region} $region $(POD_IP)"), env("${region} $region $(POD_IP)")),
        (env("${line}b"), env("ab")),
        (env("${quote:='}${count}${quote:='}"), env("2")),
        ({"replicas": "${count}", "paused": "${paused:=false}"}, {"replicas": 2, "paused": False}),
        ({"dnsConfig": {"searches": "${list}"}}, {"dnsConfig": {"searches": ["a", "b"]}}),
        ({"nodeSelector": {"in-${region}": "a"}}, {"nodeSelector": {"in-eu-west-1": "a"}}),
    ],
)
def test_every_form_arrives_as_in_the_forecast(written, arrives):
    assert substitute(deployment(**written), VARIABLES, Placeholders()) == deployment(**arrives)
    variables = {name: Variable(value, is_secret=False) for name, value in VARIABLES.items()}
    foreseen = Substitution(variables, is_forced=False, is_strict=True).apply(Built(deployment(**written)))
    assert foreseen.item == deployment(**arrives)


def test_an_empty_variable_is_empty_text():
    assert substitute(deployment(**env("${empty}")), VARIABLES, Placeholders()) == deployment(**env(""))


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (
            env("${regoin}"),
            'spec.env[0].value of the Deployment a holds ${regoin}, which has no value. Did you mean "r',
        ),
        (env("${region:=${zone}}"), "${zone}, which has no value"),
        (env("${region"), "that Flux cannot read"),
        (env("${region:4:-9}"), "negative length"),
        (env("${count}"), "YAML reads it as a number, where text is needed. Write ${quote:='}"),
        (env("${remark}"), 'YAML cuts it at "#"'),
        (env("${zone:=1}"), "as text once it is filled in"),
        ({"serviceAccountName": "${count}"}, "as text once it is filled in"),
        (env("${a:=" * 40 + "}" * 40), "nested more than"),
    ],
)
def test_what_would_fail_or_arrive_damaged_is_refused(written, words):
    with pytest.raises(OptionError) as refusal:
        substitute(deployment(**written), VARIABLES, Placeholders())
    assert words in str(refusal.value)


def test_outputs_are_filled_in_on_either_side_and_stay_unfilled_in_git():
    def program():
        FluxBootstrapGit(
            "flux",
            version="2.9.4",
            source=GitSource("https://git.example.test/fleet"),
            path="prod",
            variables={"region": pulumi.Output.from_input("eu"), "token": pulumi.Output.secret("s3cret")},
            controllers=Controllers(env={"A": "${region^^}", "B": pulumi.Output.from_input("in-${region}")}),
        )

    result = testing.run(program)
    pod = result.object("Deployment", "source-controller").manifest["spec"]["template"]["spec"]
    values = {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}
    assert (values["A"], values["B"]) == ("EU", "in-eu")
    assert "${region^^}" in str(result.published["flux"].files)
