"""Addresses, keys and names as the large Git hosts and Flux really have them."""

import hashlib

import pytest

from flux_components import GitSource, OptionError
from flux_components.forecast import remaking
from flux_components.options import addresses

GOOGLE = "ssh://ann@corp.example@source.example.test:2022/p/infra/r/fleet"


@pytest.mark.parametrize("organisation", ["global-corp", "glue-works", "gldt-partners", "a" * 45])
def test_an_organisation_is_not_taken_for_a_token(organisation):
    url = f"https://{organisation}@dev.azure.com/{organisation}/infra/_git/fleet"
    assert GitSource(url).url == url


def test_nor_is_a_user_whose_name_starts_like_one():
    assert GitSource("https://glenn-b@git.example.test/acme/fleet").url.startswith("https://glenn-b@")


@pytest.mark.parametrize("prefix", ["glpat-", "gldt-", "glagent-", "ghp_", "a" * 20])
def test_a_token_as_the_user_is_refused(prefix):
    with pytest.raises(OptionError, match="holds a credential"):
        GitSource(f"https://{prefix}{'x' * 20}@git.example.test/acme/fleet")


def test_an_ssh_user_may_be_a_mail_address():
    assert addresses.git_url("url", GOOGLE) == GOOGLE
    assert addresses.ssh_host(GOOGLE) == "[source.example.test]:2022"
    assert addresses.git_url("url", "ann@corp.example@host.test:fleet") == "ssh://ann@corp.example@host.test/fleet"


@pytest.mark.parametrize("length", [53, 54])
def test_a_release_that_is_given_the_name_that_it_has_is_not_installed_anew(length):
    name = "n" * (length - len("shop-"))
    whole = f"shop-{name}"
    short = f"{whole[:40]}-{hashlib.sha256(whole.encode()).hexdigest()[:12]}"
    live = {"kind": "HelmRelease", "metadata": {"name": name}, "spec": {"targetNamespace": "shop"}}
    wanted = live | {"spec": live["spec"] | {"releaseName": short}}
    change = remaking.release_change(wanted, live | {"status": {"history": [{}]}}, dict, dict, None)
    assert change == (None if length > 53 else "release name")
