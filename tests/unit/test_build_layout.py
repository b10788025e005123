"""What a repository may make a build read, decided before kustomize runs."""

import pytest

from flux_components.forecast.build import limits
from flux_components.forecast.build.layout import lay_out
from flux_components.forecast.build.tree import Tree
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from tests.builds import TOP, artifact, config_map, ways_to_name


def laid_out(files, **spec):
    return lay_out(Tree(artifact(files).files), {"path": "./app", **spec})


def refusal(files, **spec):
    with pytest.raises(NotForeseenError) as caught:
        laid_out(files, **spec)
    return caught.value


@pytest.mark.parametrize(
    "address",
    [
        "http://user:t0ken@127.0.0.1/a.yaml",
        "HTTPS://127.0.0.1/repo//base",
        "ssh://git@127.0.0.1/repo",
        "git@127.0.0.1:org/repo",
        "git::https://127.0.0.1/repo",
        "file:///srv/repo",
        "/srv/a.yaml",
        "../../a.yaml",
    ],
)
def test_what_lies_outside_the_source_is_not_foreseen_in_any_field(address):
    for settings in ways_to_name(address):
        for files in ({TOP: settings}, {TOP: {"resources": ["../base"]}, "base/kustomization.yaml": settings}):
            error = refusal(files)
            assert type(error) is NotForeseenError, settings
            assert "t0ken" not in str(error)


def test_no_path_of_the_repository_reaches_kustomize():
    for settings in ways_to_name("../shared/odd-name"):
        plugin = {"apiVersion": "builtin", "kind": "LabelTransformer", "metadata": {"name": "a"}}
        try:
            layout = laid_out({TOP: settings, "shared/odd-name": plugin})
        except NotForeseenError:
            continue
        assert "shared/odd-name" in layout.origins.values()
        assert not any(b"shared" in content for content in layout.written.values()), settings


@pytest.mark.parametrize(
    "plugin",
    [
        {"apiVersion": "example.test/v1", "kind": "LabelTransformer", "metadata": {"name": "a"}},
        {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "a"}},
        {"apiVersion": "builtin", "kind": "List", "items": []},
    ],
)
def test_a_plugin_is_not_foreseen(plugin):
    assert "nothing is run" in str(refusal({TOP: {"transformers": ["plugin.yaml"]}, "app/plugin.yaml": plugin}))


def test_a_folder_that_could_patch_a_plugin_is_not_foreseen():
    files = {TOP: {"transformers": ["../plugins"]}, "plugins/kustomization.yaml": {"patches": [{"patch": "[]"}]}}
    assert "builds the settings" in str(refusal(files))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"other/a.yaml": ""}, "no folder 'app'"),
        ({TOP: {"resources": ["a.yaml"]}}, "'app/a.yaml', which its source lacks"),
        ({TOP: {"resources": ["sub"]}, "app/sub/a.yaml": ""}, "has no kustomization file"),
        ({TOP: {"helmCharts": [{"name": "a"}]}}, "helmCharts"),
        ({TOP: {}, "app/Kustomization": {}}, "more than one"),
        ({TOP: {"resources": ["../b"]}, "b/kustomization.yaml": {"resources": ["../app"]}}, "cycle"),
        ({TOP: {"resources": [".."]}, "kustomization.yaml": {}}, "cycle"),
    ],
)
def test_what_flux_cannot_build_either_fails(files, reason):
    error = refusal(files)
    assert isinstance(error, FluxFailsError)
    assert reason in str(error)


def test_an_empty_folder_is_no_failure_since_flux_then_prunes_everything():
    assert list(lay_out(Tree({}, ["app/empty"]), {"path": "app"}).origins.values()) == [TOP]


def test_a_folder_without_a_kustomization_file_is_scanned():
    names = ("a.yaml", "b.yml", "c.json", "deep/er/.d.yaml", "own/used.yaml", "own/unused.yaml")
    files = {f"app/{name}": "" for name in names} | {"app/own/Kustomization": {"resources": ["used.yaml"]}}
    read = {path.removeprefix("app/") for path in laid_out(files | {"app2/e.yaml": ""}).origins.values()}
    assert read == {"kustomization.yaml", "a.yaml", "b.yml", "deep/er/.d.yaml", "own/Kustomization", "own/used.yaml"}


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [("FILE_LIMIT", 3, "more than 3 files"), ("SIZE_LIMIT", 300, "MiB"), ("DEPTH_LIMIT", 1, "more than 1 deep")],
)
def test_a_build_has_limits(monkeypatch, limit, value, reason):
    files = {f"app/{number}.yaml": config_map() for number in range(4)} | {"app/sub/kustomization.yaml": {}}
    laid_out(files)
    monkeypatch.setattr(limits, limit, value)
    assert reason in str(refusal(files))
