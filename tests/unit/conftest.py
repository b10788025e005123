"""Finds nulls in what the components send to the Kubernetes provider. Pulumi's SDK hides them from a mock."""

import pytest
from google.protobuf.json_format import MessageToDict

from flux_components.testing.monitor import Monitor


def nulls_in(value, path):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [found for key, item in items for found in nulls_in(item, f"{path}.{key}")]
    return [path] if value is None else []


@pytest.fixture(autouse=True)
def no_nulls(monkeypatch):
    """Fails any test whose program, under the mocks, sends one. The manual's programs show every component."""
    found, register = [], Monitor.RegisterResource

    def watched(monitor, request):
        if request.type.startswith("kubernetes:") and "flux-components:index:" in request.parent:
            found.extend(nulls_in(MessageToDict(request.object), request.name))
        return register(monitor, request)

    monkeypatch.setattr(Monitor, "RegisterResource", watched)
    yield
    assert found == []
