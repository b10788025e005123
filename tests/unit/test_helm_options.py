"""The two components for Helm, under the mocks."""

import pulumi
import pytest
import yaml
from pulumi import Output, ResourceOptions

from flux_components import (
    BasicAuth,
    Controllers,
    Existing,
    FluxHelmRelease,
    FluxInstall,
    GitSource,
    HelmPrerequisite,
    HelmSource,
    OciSource,
    OptionError,
    OwnershipError,
    SourceRef,
    ValuesFrom,
    testing,
)
from tests.e2e.story import decoded

INDEXED = {"source": HelmSource("https://charts.example.test"), "chart": "web", "version": "1.0.0"}
PACKED = {"source": OciSource("oci://registry.example.test/charts/web", tag="2.0.0")}
IN_GIT = {"source": GitSource("https://git.example.test/fleet.git"), "chart": "charts/web"}
INSTALL_STEP = "pulumi-python:dynamic/flux-components:HelmInstall"


def release(arguments, controllers=None, preview=False):
    def program():
        flux = FluxInstall("flux", version="2.8.8", controllers=controllers)
        made = FluxHelmRelease("web", install=flux, **(arguments() if callable(arguments) else arguments))
        pulumi.export("version", made.version)

    return testing.run(program, preview=preview)


def prerequisite(arguments, preview=False):
    def program():
        given = {"target_namespace": "net"} | (arguments() if callable(arguments) else arguments)
        pulumi.export("version", HelmPrerequisite("cni", **given).version)

    return testing.run(program, preview=preview)


@pytest.mark.parametrize(
    ("arguments", "kind", "version"),
    [
        (INDEXED, "HelmRepository", "1.0.0"),
        (PACKED, "OCIRepository", "2.0.0"),
        (IN_GIT, "GitRepository", "0.0.0-stand-in"),
    ],
)
def test_a_release_names_its_source_and_keeps_its_history_where_helm_looks(arguments, kind, version):
    result = release(arguments | {"target_namespace": "shop"})
    spec = result.object("HelmRelease", "web").manifest["spec"]
    assert (spec.get("chartRef") or spec["chart"]["spec"]["sourceRef"]) == {"kind": kind, "name": "web"}
    assert (spec["releaseName"], spec["targetNamespace"], spec["storageNamespace"]) == ("web", "shop", "shop")
    assert result.object(kind, "web").namespace == "flux-system" and result.outputs == {"version": version}


def test_under_lockdown_a_release_in_fluxs_namespace_keeps_the_controllers_rights():
    result = release(INDEXED, Controllers(multitenant=True))
    assert result.object("HelmRelease", "web").manifest["spec"]["serviceAccountName"] == "helm-controller"


SPLITS = {
    "at any depth": (
        lambda: {"db": {"user": Output.from_input("app"), "password": Output.secret("s3cret")}, "off": None, "x": {}},
        {"db": {"user": "app"}, "off": None, "x": {}},
        {"db": {"password": "s3cret"}},
    ),
    "a list goes whole": (lambda: {"a": 1, "env": ["b", Output.secret("s3cret")]}, {"a": 1}, {"env": ["b", "s3cret"]}),
    "a port is a key": (lambda: {"tcp": {80: "a", 81: Output.secret("b")}}, {"tcp": {"80": "a"}}, {"tcp": {"81": "b"}}),
    "all is secret": (lambda: Output.secret({"a": "s3cret"}), {}, {"a": "s3cret"}),
    "a secret inside an Output": (
        lambda: {"db": Output.from_input(1).apply(lambda _: {"password": Output.secret("s3cret")})},
        {},
        {"db": {"password": "s3cret"}},
    ),
    "text stays text": (
        lambda: {"a": Output.from_input("1e3"), "b": "no", "c": 2**60 + 1},
        {"a": "1e3", "b": "no", "c": 2**60 + 1},
        {},
    ),
}


@pytest.mark.parametrize(("values", "public", "secret"), SPLITS.values(), ids=SPLITS)
def test_secret_values_are_kept_apart(values, public, secret):
    result = release(lambda: INDEXED | {"values": values(), "values_from": [ValuesFrom("Secret", "theirs")]})
    assert yaml.safe_load(result.object("ConfigMap", "web-values").manifest["data"]["values.yaml"]) == public
    assert yaml.safe_load(decoded(result.object("Secret", "web-values").manifest)["values.yaml"]) == secret
    read = result.object("HelmRelease", "web").manifest["spec"]["valuesFrom"]
    assert [one["name"] for one in read] == ["theirs", "web-values", "web-values"]

    result = prerequisite(lambda: INDEXED | {"values": values()})
    given = result.resource(INSTALL_STEP, "cni-release").inputs
    assert [yaml.safe_load(given[key]) for key in ("values", "secretValues")] == [public, secret]
    assert result.outputs == {"version": "1.0.0"}


def holding_itself():
    values = {}
    values["again"] = values
    return values


BAD_FOR_BOTH = [
    (INDEXED | {"version": None}, "version: is required for a HelmSource"),
    (INDEXED | {"version": 1.1}, "version: expected text"),
    (INDEXED | {"chart": "stable/web"}, 'chart: "stable/web" is not valid'),
    (PACKED | {"version": "2.0.0"}, "version: has no effect on a source that is the chart itself"),
    ({"source": "https://charts.example.test"}, "source: got a value of type str"),
    (INDEXED | {"values": "a: b"}, "values: expected a dict"),
    (INDEXED | {"values": {"a": [{None: "b"}]}}, r'values\["a"\]\[0\] key: expected text'),
    (INDEXED | {"values": {"a": {"b": b"s3cret"}}}, r'values\["a"\]\["b"\]: got a value of type bytes'),
    (INDEXED | {"values": {"a": float("nan")}}, r'values\["a"\]: .*finite numbers'),
    (lambda: INDEXED | {"values": holding_itself()}, "values: is nested"),
    (lambda: INDEXED | {"values": {"a": Output.secret({"b": {"s3cret"}})}}, r'values\["a"\]\["b"\]: got'),
    (INDEXED | {"release_name": "x" * 54}, "release_name: .* too long for Helm"),
    (INDEXED | {"target_namespace": "Shop"}, "target_namespace: "),
    (INDEXED | {"value": {}}, 'value: .* Did you mean "values"'),
]
BAD_FOR_A_RELEASE = [
    ({}, "source: got None"),
    (IN_GIT | {"chart": None}, "chart: is required for a chart in Git"),
    (IN_GIT | {"chart": "../web"}, "chart: .* not a folder inside the source"),
    (IN_GIT | {"version": "1.0.0"}, "version: has no effect"),
    ({"source": SourceRef("OCIRepository", "web"), "chart": "web"}, "chart: has no effect"),
    ({"source": SourceRef("HelmRepository", "web"), "chart": "web"}, "version: is required for a HelmRepository"),
    (INDEXED | {"reconcile_strategy": "Revision"}, "reconcile_strategy: has no effect"),
    (INDEXED | {"create_namespace": True}, "create_namespace: has no effect without target_namespace"),
    (INDEXED | {"object_name": "x" * 54}, "release_name: is needed"),
    (INDEXED | {"retain": True}, 'retain: what this release retains stands on the controllers of "flux"'),
    (lambda: INDEXED | {"after": [HelmPrerequisite("cni", **INDEXED, target_namespace="net")]}, "after: .*depends_on"),
    (lambda: {"source": HelmSource("oci://registry.example.test/charts")}, "HelmSource.url: .*OciSource"),
    (lambda: {"source": HelmSource("https://me:s3cret@charts.example.test")}, "HelmSource.url: holds a credential"),
]
BAD_FOR_A_PREREQUISITE = [
    (INDEXED | {"target_namespace": None}, "target_namespace: is required"),
    (INDEXED | {"version": "1.x"}, "version: .* a version in full"),
    (INDEXED | {"retain": ["sync"]}, "retain: expected True or False"),
    (
        INDEXED | {"source": HelmSource("https://charts.example.test", auth=Existing("login"))},
        "source.auth: is for Flux",
    ),
    ({"source": OciSource("oci://registry.example.test/web")}, "source: needs the chart's version"),
    ({"source": OciSource("oci://registry.example.test/web", semver="1.x")}, "source.semver: has no effect"),
    ({"chart": "cilium"}, "chart: .* is no chart's folder or archive"),
    ({"chart": "oci://registry.example.test/web"}, "chart: is a URL"),
    (IN_GIT, "source: got a value of type GitSource"),
]


@pytest.mark.parametrize(
    ("run", "arguments", "message"),
    [(release, *case) for case in BAD_FOR_BOTH + BAD_FOR_A_RELEASE]
    + [(prerequisite, *case) for case in BAD_FOR_BOTH + BAD_FOR_A_PREREQUISITE],
)
def test_bad_input_fails_the_preview_by_name(run, arguments, message):
    with pytest.raises(OptionError, match=f"^{message}") as raised:
        run(arguments, preview=True)
    assert "s3cret" not in str(raised.value)


def test_a_release_needs_helm_controller():
    with pytest.raises(OptionError, match="install: does not run helm-controller"):
        release(INDEXED, Controllers(components=["source-controller", "kustomize-controller"]))


def test_a_retained_flux_keeps_the_prerequisite_that_it_stands_on():
    def program(retain):
        login = BasicAuth("me", Output.secret("s3cret"))
        source = HelmSource("https://charts.example.test/index.yaml", auth=login)
        cni = HelmPrerequisite("cni", **INDEXED | {"source": source}, target_namespace="net", retain=retain)
        FluxInstall("flux", version="2.8.8", retain=["controllers"], opts=ResourceOptions(depends_on=[cni]))

    with pytest.raises(OptionError, match=r'retain: .* stands on "cni", which destroy would uninstall'):
        testing.run(lambda: program(retain=False))
    result = testing.run(lambda: program(retain=True))
    installing = result.resource(INSTALL_STEP, "cni-release")
    assert installing.retained and installing.inputs["chart"]["url"] == "https://charts.example.test"
    assert installing.urn in result.resource("pulumi-python:dynamic/flux-components:Claim", "flux-claim").depends_on


def test_two_prerequisites_cannot_have_one_release():
    def program():
        for name in ("first", "second"):
            HelmPrerequisite(name, **INDEXED, target_namespace="net", release_name="cni")

    with pytest.raises(OwnershipError, match="would both own Prerequisite net/cni"):
        testing.run(program)


def test_an_edit_in_a_linked_folder_of_a_local_chart_is_a_change(tmp_path):
    for folder in ("chart", "common"):
        (tmp_path / folder).mkdir()
    (tmp_path / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: cni, version: 1.0.0}")
    (tmp_path / "chart" / "templates").symlink_to("../common")

    def stored(text):
        (tmp_path / "common" / "pods.yaml").write_text(text)
        return prerequisite({"chart": str(tmp_path / "chart")}).resource(INSTALL_STEP, "cni-release").inputs["chart"]

    assert stored("a: 1") == stored("a: 1") != stored("a: 2")
