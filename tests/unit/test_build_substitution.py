"""What becomes of a variable in a manifest."""

import pytest

from flux_components.forecast.build import limits
from flux_components.forecast.build.substitution import Substitution, SubstitutionFailsError
from flux_components.forecast.outcomes import Built, FluxFailsError, NotForeseenError, VariableUse
from tests.builds import config_map, variables


def thing(**spec):
    return {"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec}


def substituted(item, values, secret=(), is_strict=True, is_forced=False, **fields):
    substitution = Substitution(variables(values, secret), is_forced=is_forced, is_strict=is_strict)
    return substitution.apply(Built(item, **fields))


def damage(item, **values):
    try:
        uses = substituted(item, values).uses
    except SubstitutionFailsError as error:
        uses = [use for _, use in error.uses]
    return {use.name: use.damage for use in uses if use.damage}


@pytest.mark.parametrize(
    ("text", "value", "arrives"),
    [
        ("${v}", "web", "web"),
        ("${v}", "3", 3),
        ("${v}", "true", True),
        ("${v}", "", None),
        ("${v}", "[a, b]", ["a", "b"]),
        ("${v}", '{\n  "a": 1\n}\n', {"a": 1}),
        ("${v}", '"one\\ntwo"', "one\ntwo"),
        ("v${v}", "1.10", "v1.10"),
        ("*.${v}", "a #b", "*.a #b"),
        ("one\n${v}\n", "a: #b", "one\na: #b\n"),
        ("${quote:='}${v}${quote:='}", "007", "007"),
        ("$${v} $v", "a", "${v} $v"),
    ],
)
def test_a_value_that_arrives_as_meant_is_not_damaged(text, value, arrives):
    built = substituted(thing(field=text), {"v": value})
    assert built.item["spec"]["field"] == arrives
    assert not any(use.damage for use in built.uses)


@pytest.mark.parametrize(
    ("text", "value", "cause", "way"),
    [
        ("${v}", "pa55 #word", "cuts it", "${quote:='}"),
        ("${v}", "pa55's #word", "cuts it", '${quote:="}'),
        ("${v}", "1.10", "a number", "${quote:='}"),
        ("${v}", "007", "a number", "${quote:='}"),
        ("${v}", "no", "a boolean", "${quote:='}"),
        ("${v}", "pa55: word", "invalid", "${quote:='}"),
        ("${v}", " pa55", "spaces", "${quote:='}"),
        ("${v}", "*pa55", "invalid", "${quote:='}"),
        (["${v}"], "pa55: word", "a mapping", "${quote:='}"),
        ("${v}", "pa55\n", "line breaks", "Remove the line break"),
        ("${v}", "pa55\nword", "line breaks", "JSON string"),
        ("key: |\n  ${v}\n", "pa55\nword", "line breaks", "base64"),
    ],
)
def test_damage_has_a_cause_and_a_way_but_not_the_value(text, value, cause, way):
    [told] = damage(thing(field=text), v=value).values()
    assert cause in told
    assert way in told
    assert value.strip() not in told.replace("not", "")


@pytest.mark.parametrize("value", ["3", "true", '{"a": 1}'])
def test_a_change_of_type_is_damage_where_only_text_will_do(value):
    assert damage(config_map(key="${v}"), v=value)
    assert damage(thing(env=[{"name": "A", "value": "${v}"}]), v=value)


def test_only_the_variable_at_fault_is_blamed():
    assert list(damage(thing(field="${a}:${b}"), a="fine", b="x #y")) == ["b"]
    assert list(damage(thing(field="${q}${b}${q}"), q='"', b="x\\ty")) == ["b"]
    assert not damage(thing(field="${a}${b:=:}"), a="fine")


def test_uses_are_listed_where_flux_does_not_substitute():
    item = thing(field="${a} ${b:=${c}} $${d} ${list[0]}")
    built = substituted(item, {})
    assert built.item == item
    field = ("spec", "field")
    assert built.uses == (VariableUse("a", field, False), VariableUse("b", field, True), VariableUse("c", field, False))
    assert substituted(thing(field="${b:=x}"), {}, is_forced=True).item["spec"] == {"field": "x"}


@pytest.mark.parametrize("field", ["labels", "annotations"])
def test_an_object_can_opt_out(field):
    item = thing(field="${a}")
    item["metadata"][field] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    assert substituted(item, {"a": "b"}) == Built(item)


def test_an_unset_variable_fails_only_a_strict_build():
    item = thing(field="x${a}${b:=y}")
    assert substituted(item, {"other": ""}, is_strict=False).item["spec"] == {"field": "xy"}
    with pytest.raises(SubstitutionFailsError, match=r"Thing a uses \$\{a\}") as caught:
        substituted(item, {"other": ""})
    assert [use.name for _, use in caught.value.uses] == ["a"]


def test_a_message_names_nothing_from_a_decrypted_value():
    with pytest.raises(SubstitutionFailsError) as caught:
        substituted(thing(field="pa${ssw}ord"), {"other": ""}, secret_fields=frozenset({("spec",)}))
    assert "ssw" not in str(caught.value)


@pytest.mark.parametrize(("text", "name"), [("${list[0]}", "a"), ("plain", "not-a-name")])
def test_what_flux_cannot_read_fails(text, name):
    with pytest.raises(FluxFailsError):
        substituted(thing(field=text), {name: "b"})


@pytest.mark.parametrize(
    ("spec", "value", "fields"),
    [
        ({"a": "x-${s}", "b": "${open}", "c": ["${unset:=${s}}"]}, "pa55", {("spec", "a"), ("spec", "c", 0)}),
        ({"${s}": "a"}, "pa55", {("spec",)}),
        ({"${open}": "${s}"}, "pa55", {("spec", "shown")}),
        ({"a": "${s}", "b": "${unset:=*anchor}"}, "&anchor pa55", {()}),
    ],
)
def test_every_field_that_a_secret_feeds_is_marked(spec, value, fields):
    assert substituted(thing(**spec), {"s": value, "open": "shown"}, secret={"s"}).secret_fields == fields


@pytest.mark.parametrize(
    "text", ["${v//a/" * 12 + "${v}" + "}" * 12, "${u:=" * 40 + "}" * 40, "${long#" + "*a" * 50 + "b}"]
)
def test_a_costly_expression_meets_a_limit(monkeypatch, text):
    monkeypatch.setattr(limits, "SIZE_LIMIT", 10_000)
    with pytest.raises(NotForeseenError, match=r"more than|longer than"):
        substituted(thing(field=text), {"v": "aaa", "long": "a" * 5000})


def test_substitution_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_LIMIT", 0.05)
    with limits.timed(), pytest.raises(NotForeseenError, match="did not finish"):
        substituted(thing(field="${long#*b}" * 100), {"long": "a" * 4000})
