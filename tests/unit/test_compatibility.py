"""The working tree against the records, as far as that needs no engine."""

import pkgutil
import re

import pulumi
import pytest

import flux_components
from flux_components.steps.step import Step
from tests.compatibility import records
from tests.compatibility.api import public_api
from tests.sandbox.cache import CHECKOUT


def test_the_public_api_has_lost_nothing():
    assert records.lost(records.read("api"), public_api()) == [], records.ADVICE


@pytest.mark.parametrize("path", [path for paths in records.step_providers().values() for path in paths])
def test_a_step_loads_from_the_path_that_stacks_hold(path):
    assert isinstance(pkgutil.resolve_name(path)(), Step)


def test_every_step_and_component_is_recorded():
    advice = "Add it to tests/compatibility/program.py, and run ./dev record."
    sources = "".join(file.read_text() for file in CHECKOUT.glob("flux_components/steps/*.py"))
    assert set(re.findall(r'module="flux-components", name="(\w+)"', sources)) == records.step_providers().keys(), (
        advice
    )

    exported = {name: getattr(flux_components, name) for name in flux_components.__all__ if name != "Installer"}
    components = {name for name, item in exported.items() if pulumi.ComponentResource in getattr(item, "__mro__", ())}
    recorded = " ".join([*records.read("program"), *records.read("around_flux")])
    assert components == set(re.findall(r"flux-components:index:(\w+)", recorded)), advice
