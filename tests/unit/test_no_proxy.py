"""The steps take a proxy to a cluster exactly when the Kubernetes provider, a Go program, does."""

import os

import pytest

from flux_components.clients.http import proxies

PROXY = "http://127.0.0.1:2"
IS_DIRECT = [
    ("*.corp.example", "api.corp.example:6443", True),
    ("*.corp.example", "corp.example", False),
    (".corp.example", "a.b.corp.example", True),
    (".corp.example", "corp.example", False),
    ("corp.example", "corp.example", True),
    ("corp.example", "api.corp.example", True),
    ("corp.example", "megacorp.example", False),
    ("*corp.example", "megacorp.example", False),
    ("other.example, CORP.example ,", "API.corp.example", True),
    ("other.example corp.example", "corp.example", False),
    ("other.example,*", "api.corp.example", True),
    ("corp.example:443", "api.corp.example", True),
    ("corp.example:443", "api.corp.example:6443", False),
    (":443", "api.corp.example", False),
    ("192.0.2.0/24", "192.0.2.7:6443", True),
    ("192.0.2.1/24", "192.0.2.7", True),
    ("192.0.2.0/24", "198.51.100.7", False),
    ("192.0.2.0/24", "api.corp.example", False),
    ("192.0.2.7:6443", "192.0.2.7:6443", True),
    ("192.0.2.7:6443", "192.0.2.7", False),
    ("2.7", "192.0.2.7", False),
    ("2001:db8::/32", "[2001:db8::1]:6443", True),
    ("2001:db8:0::1", "[2001:db8::1]", True),
    ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
    ("", "localhost:6443", True),
    ("", "api.corp.example", False),
]


@pytest.fixture(autouse=True)
def only_a_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", PROXY)


@pytest.mark.parametrize(("no_proxy", "server", "is_direct"), IS_DIRECT)
def test_no_proxy(monkeypatch, no_proxy, server, is_direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxies.as_in_go(f"https://{server}") == (None if is_direct else PROXY)
    if is_direct:
        assert proxies.from_environment(f"https://{server}") is None


def test_upper_case_comes_first_and_all_proxy_serves_only_downloads(monkeypatch):
    for name, value in {"https_proxy": "other", "NO_PROXY": "a.test", "no_proxy": "b.test", "ALL_PROXY": PROXY}.items():
        monkeypatch.setenv(name, value)
    assert [proxies.as_in_go(f"https://{host}") for host in ("a.test", "b.test")] == [None, PROXY]
    assert (proxies.as_in_go("http://c.test"), proxies.from_environment("http://c.test")) == (None, PROXY)
