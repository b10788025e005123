import pulumi
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from flux_components import AgeKey, FluxInstall, FluxSync, GitSource, OptionError, Sops, testing
from flux_components.forecast.build import age as reading
from flux_components.options import age
from flux_components.steps.generated import AgeKeysProvider
from tests import sops_files
from tests.e2e.story import decoded

STEP = "pulumi-python:dynamic/flux-components:AgeKeys"


@pytest.mark.parametrize("raw", [bytes(32), b"\xff" * 32, bytes(range(32))])
def test_age_reads_our_keys_and_derives_the_same_recipient(raw, tmp_path):
    identity = age.identity_of(X25519PrivateKey.from_private_bytes(raw))
    recipient = age.recipient_of(identity)
    assert sops_files.run("age-keygen", "-y", stdin=identity.encode()).strip() == recipient

    sealed = sops_files.run("age", "--armor", "-r", recipient, stdin=b"plain")
    (tmp_path / "key").write_text(identity)
    assert sops_files.run("age", "-d", "-i", tmp_path / "key", stdin=sealed.encode()) == "plain"
    assert reading.decrypt(sealed, reading.identities_in({"a.agekey": identity.encode()}).held) == b"plain"


def after(*runs):
    """The keys after each of the runs, which are given by their rotations."""
    step, inputs, outputs, seen = AgeKeysProvider(), {}, None, []
    for rotation in runs:
        inputs = step.checked(inputs, {"rotation": rotation})
        if outputs is None:
            outputs = step.create(inputs).outs
        elif (diff := step.diff("id", outputs, inputs)).changes:
            assert not diff.replaces
            outputs = step.update("id", outputs, inputs).outs
        seen.append(outputs["identities"])
    return seen


def test_no_edit_erases_or_changes_a_key():
    first, second, again, back = after("a", "b", "b", "a")
    assert first.items() < second.items() and second["a"] != second["b"]
    assert second == again == back


def test_a_new_stack_drops_keys_that_it_never_had_without_a_word():
    result = testing.run(with_key(rotation="c", drop=["a", "b"]))
    assert (list(result.outputs["recipients"]), result.warnings) == (["c"], [])


def with_key(**arguments):
    def program():
        key = AgeKey("sops", **arguments)
        flux, source = FluxInstall("flux", version="2.9.4"), GitSource("https://git.example.test/fleet.git")
        FluxSync("apps", install=flux, source=source, decryption=Sops(age_key=key.private_key))
        for name in ("private_key", "recipient", "recipients"):
            pulumi.export(name, getattr(key, name))

    return program


def test_under_mocks_the_key_reaches_the_secret_and_only_its_public_half_is_plain():
    result = testing.run(with_key(rotation=2026))
    private_key = result.outputs["private_key"]
    assert decoded(result.object("Secret", "apps-decryption").manifest) == {"identity.agekey": private_key}
    recipient = sops_files.run("age-keygen", "-y", stdin=private_key.encode()).strip()
    assert (result.outputs["recipient"], result.outputs["recipients"]) == (recipient, {"2026": recipient})
    assert result.secret_outputs == {"private_key"}

    preview = testing.run(with_key(rotation=2026), preview=True)
    assert [item.urn for item in preview.resources] == [item.urn for item in result.resources]


@pytest.mark.parametrize(
    ("arguments", "is_protected"),
    [
        ({}, True),
        ({"opts": pulumi.ResourceOptions()}, True),
        ({"protect": False}, False),
        ({"opts": pulumi.ResourceOptions(protect=False)}, False),
        ({"opts": pulumi.ResourceOptions(protect=False), "protect": True}, True),
        ({"opts": pulumi.ResourceOptions(protect=True), "protect": False}, True),
    ],
)
def test_the_keys_are_protected_unless_the_program_says_otherwise(arguments, is_protected):
    assert testing.run(lambda: AgeKey("sops", **arguments)).resource(STEP, "sops-keys").protected == is_protected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rotation": "a b"}, 'rotation: "a b" is not valid'),
        ({"rotation": "__a"}, 'rotation: "__a" is not valid'),
        ({"rotation": 1.5}, "rotation: expected text"),
        ({"drop": "initial"}, 'drop: "initial" is the key in use'),
        ({"rotation": 2, "drop": ["2"]}, 'drop: "2" is the key in use'),
        ({"drop": [None]}, "drop[0]: expected text"),
        ({"protect": "no"}, "protect: expected True or False"),
        ({"rotate": "a"}, 'rotate: AgeKey does not take this. Did you mean "rotation"?'),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(OptionError) as refusal:
        testing.run(lambda: AgeKey("sops", **arguments), preview=True)
    assert str(refusal.value).startswith(message)
