"""The schema has all of the Python API, and what a program passes by it arrives as Python's values."""

import inspect
import json
import typing

import pulumi
import pytest
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import proto, rpc

import flux_components
from flux_components import Existing, FluxInstall, FluxReceiver, FluxSync, GitSource, OptionError, SshAuth, testing
from flux_components.config.values import parse
from flux_components.plugin import our_package
from flux_components.plugin.constructing import Constructor
from flux_components.plugin.inputs import Inputs
from flux_components.plugin.package import Package, camel
from flux_components.plugin.schema import package_schema
from flux_components.plugin.wording import reworded
from flux_components.pulumi_internals import OUTPUT, RESOURCE, SECRET, SIGNATURE
from flux_components.render.helm import split_values

PACKAGE = our_package()
SCHEMA = package_schema(PACKAGE)
CLASSES = {name: one for name in flux_components.__all__ if isinstance(one := getattr(flux_components, name), type)}
COMPONENTS = [name for name, one in CLASSES.items() if issubclass(one, pulumi.Resource) and name != "Installer"]
VALUE_TYPES = [name for name, one in CLASSES.items() if hasattr(one, "__dataclass_fields__") and name != "Existing"]
NAMESPACE_URN = "urn:pulumi:test::story::kubernetes:core/v1:Namespace::platform"
URL = "https://git.example.test/fleet"


def argument_names(kind):
    names = set()
    for name, parameter in inspect.signature(kind).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            names |= {key for group in typing.get_args(parameter.annotation) for key in group.__annotations__}
        else:
            names.add(name)
    return set(map(camel, names))


@pytest.mark.parametrize("name", COMPONENTS)
def test_the_schema_has_every_component_with_every_argument_and_output_explained(name):
    kind, resource = CLASSES[name], SCHEMA["resources"][f"flux-components:index:{name}"]
    annotations = {key: str(hint) for base in kind.__mro__ for key, hint in inspect.get_annotations(base).items()}
    outputs = {camel(key) for key, hint in annotations.items() if hint.startswith("pulumi.output.Output[")}
    assert set(resource["inputProperties"]) == argument_names(kind) - {"name", "opts"}
    assert set(resource["properties"]) == {key for key in outputs if key[0].islower()}
    properties = [*resource["inputProperties"].items(), *resource["properties"].items()]
    assert [key for key, one in properties if not one.get("description")] == []
    assert resource["description"]


@pytest.mark.parametrize("name", VALUE_TYPES)
def test_the_schema_has_every_field_of_every_value_type(name):
    fields = argument_names(CLASSES[name])
    if own := SCHEMA["types"].get(f"flux-components:index:{name}"):
        assert set(own["properties"]) == fields
    else:
        assert any(fields <= set(one.get("properties", ())) for one in SCHEMA["types"].values())


def test_the_schema_refers_to_no_other_package_and_marks_credentials():
    references = {part.partition('"')[0] for part in json.dumps(SCHEMA).split('"$ref": "')[1:]}
    known = {f"#/{section}/{token}" for section in ("types", "resources") for token in SCHEMA[section]}
    assert references - known == {"pulumi.json#/Any"}
    ssh = SCHEMA["types"]["flux-components:index:SshAuth"]
    assert [key for key, one in ssh["properties"].items() if one.get("secret")] == ["privateKey", "passphrase"]
    assert ssh["required"] == ["privateKey"]


def test_a_wrapper_with_an_argument_that_no_other_language_could_pass_is_refused():
    class Wrapper(pulumi.ComponentResource):
        def __init__(self, name: str, opts=None, *, size: int, cluster: pulumi.ProviderResource | None = None): ...

    with pytest.raises(OptionError, match=r"Wrapper\.cluster: no other language could pass this"):
        package_schema(Package("platform", "1.0.0", (Wrapper,)))


def output(value=rpc.UNKNOWN, *dependencies, secret=False):
    known = {} if value == rpc.UNKNOWN else {"value": value}
    return {SIGNATURE: OUTPUT, "dependencies": [*dependencies], "secret": secret} | known


def passing(kind, properties, look=lambda arguments, inputs: None, made=None):
    def program():
        given, inputs = Struct(), Inputs(made or {})
        given.update(properties)
        look(parse(inputs.read(given), (PACKAGE.arguments(kind),), "", str), inputs)

    testing.run(program)


def test_plain_values_become_pythons(git_key):
    def look(arguments, _):
        auth = SshAuth(git_key, scan_host_keys=True)
        assert arguments == {
            "source": GitSource("ssh://git@example.test/fleet", auth=auth),
            "namespace": Existing("platform"),
            "variables": {"ready_timeout": "kept", "camelCase": "kept too"},
            "ready_timeout": 90,
        }

    auth = {"ssh": {"privateKey": git_key, "scanHostKeys": True}}
    properties = {"source": {"git": {"url": "ssh://git@example.test/fleet", "auth": auth}}, "readyTimeout": 90.0}
    variables = {"ready_timeout": "kept", "camelCase": "kept too"}
    passing(FluxSync, properties | {"namespace": {"existing": "platform"}, "variables": variables, "path": None}, look)


def test_a_mapping_has_the_same_order_in_every_run():
    names = [f"NAME_{letter}" for letter in "ABCDEFGHIJKL"]

    def look(arguments, _):
        assert list(arguments["controllers"].env) == names

    passing(FluxInstall, {"version": "2.8.8", "controllers": {"env": dict.fromkeys(reversed(names), "1")}}, look)


def test_components_that_are_given_one_provider_get_one_object_and_so_share_what_they_derive():
    def compare(urns):
        constructor = Constructor(PACKAGE, "", "", None)

        def given(urn):
            request = proto.ConstructRequest(providers={"kubernetes": f"{urn}::id"})
            return constructor._options(request, Inputs({})).providers["kubernetes"]

        one, other = urns
        return given(one) is given(one) is not given(other)

    def program():
        urns = (pulumi.ProviderResource("kubernetes", name).urn for name in ("one", "other"))
        pulumi.export("is_shared", pulumi.Output.all(*urns).apply(compare))

    assert testing.run(program).outputs == {"is_shared": True}


@pytest.mark.parametrize(
    ("value", "has_secret"),
    [(output(rpc.UNKNOWN, NAMESPACE_URN), True), (output("known", NAMESPACE_URN), True), ("plain", False)],
)
def test_an_output_among_a_charts_values_calls_for_the_same_children_in_the_preview_and_in_up(value, has_secret):
    def look(arguments, _):
        assert (split_values(arguments["values"])[1] is not None) is has_secret

    properties = {"source": {"helm": {"url": URL}}, "chart": "any", "version": "1.0.0"}
    passing(flux_components.FluxHelmRelease, properties | {"values": {"a": {"b": [value]}}}, look)


def test_of_two_records_with_the_same_keys_the_kind_picks_one():
    def look(arguments, _):
        assert [type(one).__name__ for one in arguments["resources"]] == ["SourceRef", "ReceiverResource"]

    resources = [{"kind": kind, "name": "any"} for kind in ("ExternalArtifact", "ImageRepository")]
    passing(FluxReceiver, {"type": "github", "resources": resources}, look)


@pytest.fixture
def git_key():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    return key.private_bytes(form.Encoding.PEM, form.PrivateFormat.OpenSSH, form.NoEncryption()).decode()


def test_secrets_stay_secret_and_unknowns_unknown_however_they_are_wrapped():
    seen = {}

    async def note(name, value):
        seen[name] = (await value.is_secret(), await value.is_known(), len(await value.resources()))

    def look(arguments, inputs):
        assert (arguments["object_name"], inputs.dependencies) == ("known", {NAMESPACE_URN})
        for name, value in {**arguments["variables"], **arguments["common_labels"]}.items():
            pulumi.Output.from_input(note(name, value))

    properties = {
        "source": {"git": {"url": URL}},
        "objectName": output("known", NAMESPACE_URN),
        "variables": {"a": {SIGNATURE: SECRET, "value": "1"}, "b": output(), "c": rpc.UNKNOWN},
        "commonLabels": output({"d": "1"}, NAMESPACE_URN, secret=True),
    }
    passing(FluxSync, properties, look)
    assert seen == {"a": (True, True, 0), "b": (False, False, 0), "c": (False, False, 0), "d": (True, True, 1)}


@pytest.mark.parametrize(("dependency", "is_resource"), [(NAMESPACE_URN, True), ("urn:pulumi:a::b::x:y:Z::c", False)])
def test_a_name_from_a_namespace_of_the_program_stands_for_that_resource(dependency, is_resource):
    def look(arguments, _):
        assert arguments["namespace"].is_resource is is_resource

    passing(FluxInstall, {"version": "2.8.8", "namespace": {"existing": output("platform", dependency)}}, look)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"objectName": output()}, "objectName: must be a plain value, not an Output"),
        ({"objectName": output("hidden", secret=True)}, "objectName: must be a plain value, not an Output"),
        ({"alowPrune": True}, "alowPrune: is not a known key. Did you mean"),
        ({"source": {"git": {"url": URL}, "oci": {"url": URL}}}, 'source.oci: cannot be used with "git"'),
        ({"source": {"git": {"url": URL, "verifyMode": "all"}}}, "source.git.verifyMode: "),
        ({"install": "flux"}, "install: expected a component of the kind FluxBootstrapGit or"),
        ({"install": {SIGNATURE: RESOURCE, "urn": NAMESPACE_URN}}, 'install: "platform" is no component of this'),
    ],
)
def test_an_error_names_the_argument_as_the_schema_does(properties, message):
    with pytest.raises(OptionError) as raised:
        passing(FluxSync, {"source": {"git": {"url": URL}}} | properties)
    assert reworded(str(raised.value), PACKAGE.python_names).startswith(message)
    assert "hidden" not in str(raised.value)


@pytest.mark.parametrize(
    ("python", "schema"),
    [
        ("Sync.allow_prune: pass allow_prune=True.", "Sync.allowPrune: pass allowPrune: true."),
        ('Pass namespace=Existing("a"), or adopt=True', 'Pass namespace: {existing: "a"}, or adopt: true'),
        ("Install OpenSSH, or pass known_hosts.", "Install OpenSSH, or pass knownHosts."),
        ("Check it, and add it to known_hosts.", "Check it, and add it to knownHosts."),
        ("Run with retain_on_delete=True on it.", "Run with retainOnDelete: true on it."),
        ("Pass this in depends_on of opts.", "Pass this in the resource option dependsOn."),
        ('Add opts=pulumi.ResourceOptions(aliases=["urn:a_b"]).', 'Add the resource option aliases: ["urn:a_b"].'),
        ("Raise ready_timeout.", "Raise readyTimeout."),
        ('allow_prune=["ConfigMap/a/object_name"]', 'allowPrune: ["ConfigMap/a/object_name"]'),
        *[
            (same, same)
            for same in (
                'the variable "ready_timeout" and "a name=b"',
                "data.object_name, apps/object_name, object_name.yaml and ${object_name}",
                "the Secret lacks known_hosts",
                "kubectl get pods --namespace=flux -l app.kubernetes.io/name=x FORCE=True my_own_word",
            )
        ],
    ],
)
def test_only_our_arguments_are_spelt_anew(python, schema):
    assert reworded(python, PACKAGE.python_names) == schema
