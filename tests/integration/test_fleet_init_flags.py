"""What the real `flux install` prints for its flags is read back with nothing missing."""

import subprocess

import pytest
import yaml

from flux_components.fleet.init import clusters, controllers
from flux_components.fleet.init.reading import Reading
from flux_components.releases.distribution import DISTRIBUTION_VARIABLE
from tests.sandbox import data, tools


@pytest.mark.parametrize("version", tools.FLUX_VERSIONS)
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], None),
        (
            ["--network-policy=false", "--cluster-domain=corp.test"],
            {"network_policy": False, "cluster_domain": "corp.test"},
        ),
        (
            ["--registry=r.test/a", "--image-pull-secret=pull"],
            {"registry": "r.test/a", "image_pull_secret": {"existing": "pull"}},
        ),
        (["--components-extra=image-reflector-controller"], {"components_extra": ["image-reflector-controller"]}),
    ],
)
def test_the_flags_of_an_install_become_options(monkeypatch, version, flags, options):
    monkeypatch.setenv(DISTRIBUTION_VARIABLE, str(data.distribution()))
    command = [tools.flux(version), "install", "--export", "--namespace=gitops", *flags]
    printed = subprocess.run(command, env={}, check=True, capture_output=True, timeout=60).stdout
    theirs = clusters._by_ref(yaml.load_all(printed, yaml.CSafeLoader))
    reading = Reading({"mode": "install", "version": version, "namespace": "gitops"})
    found = controllers.install_flags(theirs)
    ours = clusters._read_controllers(theirs, reading.flux, found, clusters._installed, has_secrets=False)
    controllers.compare(theirs, ours, reading, is_live=False)
    assert (reading.flux.get("controllers"), reading.missing) == (options, [])
