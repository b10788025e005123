"""Any file, record or stored name gives a value or an error of ours."""

import base64
import fnmatch
import gzip
import hashlib
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from flux_components import archives, bounded_yaml
from flux_components.adoption.helm_records import Record
from flux_components.bootstrap import file_changes, root_files
from flux_components.bootstrap.published_folder import fingerprint
from flux_components.bootstrap.root_files import documents
from flux_components.clients import ignore_rules
from flux_components.clients.http.downloads import redirect_target
from flux_components.clients.kube import kubeconfig
from flux_components.clients.kube.endpoint import open_endpoint
from flux_components.clients.oci import docker_logins
from flux_components.clients.oci.references import Reference
from flux_components.config.modes import flux_config
from flux_components.config.nodes import Node
from flux_components.config.offline import unknown_secret, without_engine
from flux_components.fleet.export import stack_objects
from flux_components.fleet.file import read_fleet
from flux_components.fleet.selection import select
from flux_components.model.objects import Ref
from flux_components.releases import checksums, layouts
from flux_components.releases.distribution import chosen_origin
from flux_components.releases.servers import _Address
from flux_components.render.placeholders import Placeholders
from flux_components.render.release import parse_release
from flux_components.render.substitution import substitute
from flux_components.render.text import to_yaml
from tests.generated import REFUSED, as_bytes, attempt, data, examples, near, reshaped, texts
from tests.unit.test_archives import member, tar
from tests.unit.test_fleet_file import ANCHORED, FLEET

OBJECT = "apiVersion: v1\nkind: A\nmetadata: &m {name: a, 80: =}\nspec:\n  <<: *m\n  list: [1.5, 2024-01-01, !!str b]\n"


@examples(200)
@given(near(OBJECT), st.booleans())
def test_any_yaml_is_refused_or_is_plain_data(text, is_bytes):
    if (found := attempt(bounded_yaml.load, as_bytes(text) if is_bytes else text)) is not REFUSED:
        written = json.dumps(found, sort_keys=True)
        assert json.dumps(json.loads(written), sort_keys=True) == written


@examples(150)
@given(st.dictionaries(texts, data, max_size=3).filter(lambda item: "\\udc80" not in json.dumps(item)))
def test_what_we_write_as_yaml_reads_back(item):
    assert json.dumps(bounded_yaml.load(to_yaml([item])), sort_keys=True) == json.dumps([item], sort_keys=True)


@examples(150)
@given(near(f"# Flux Version: v2.9.4\n{OBJECT}---\n{OBJECT.replace('A', 'CustomResourceDefinition')}"))
def test_any_edit_of_a_published_file_can_be_described(text):
    edited = as_bytes(text)
    assert file_changes.describe({"file": edited}, {"file": OBJECT.encode()}).startswith("file:\n  ")
    assert file_changes.describe({"file": OBJECT.encode()}, {"file": edited}).startswith("file:\n  ")
    if objects := documents(edited):
        assert fingerprint(edited) == fingerprint(to_yaml(objects).encode())
    files = dict.fromkeys((root_files.SYNC_FILE, root_files.COMPONENTS_FILE), edited)
    assert (root_files.generation_of(files), root_files.writer_of(files)) == (0, None)


SYNC = {"path": "a", "interval": "1m", "variables": {"a": "b"}, "health_checks": [{"kind": "A", "name": "b"}]}
STACKS = (
    {
        "mode": "git",
        "version": "2.9.4",
        "namespace": {"existing": "platform"},
        "retain": ["crds"],
        "controllers": {"resources": {"limits": {"cpu": 1}}, "patches": ["kind: A"], "env": {"A": {"secret": "a"}}},
        "source": {"git": {"url": "https://example.test/a", "auth": {"bearer": {"token": {"secret": "a"}}}}},
        "commit_options": {"author_name": "a"},
        "syncs": [{"name": "a", **SYNC}, {"name": "b", "after": ["a"]}],
    },
    {
        "mode": "oci",
        "version": "2.9.4",
        "source": {"oci": {"url": "oci://example.test/ab", "tag": "a", "verify": [{"issuer": "a", "subject": "b"}]}},
        "signing": {"keyless": True},
        "decryption": {"age_key": {"secret": "a"}},
    },
    {
        "mode": "operator",
        "version": "2.x",
        "operator": {"version": "0.58.1"},
        "source": {"bucket": {"endpoint": "example.test", "bucket": "a", "ignore": ["*.md"]}},
        **SYNC,
    },
)


def stack_config(options):
    return without_engine(lambda: flux_config(Node.of(options), "flux", lambda _: unknown_secret()))


def test_the_samples_of_stack_configuration_are_valid():
    assert [stack_config(options).mode for options in STACKS] == ["git", "oci", "operator"]


@examples(300)
@given(reshaped(*STACKS))
def test_stack_configuration_of_any_shape(options):
    if (config := attempt(stack_config, options)) is not REFUSED:
        assert config.mode == options["mode"]


@examples(250)
@given(text=near(ANCHORED) | reshaped(yaml.safe_load(FLEET)).map(yaml.safe_dump))
def test_any_fleet_file(tmp_path, text):
    (file := tmp_path / "fleet.yaml").write_bytes(as_bytes(text))
    if (fleet := attempt(read_fleet, file)) is not REFUSED:
        assert len({fleet.stack_name(member.name) for member in fleet.members}) == len(fleet.members) > 0
        exported = attempt(stack_objects, fleet, fleet.members)
        assert exported is REFUSED or len(bounded_yaml.load(to_yaml(exported))) == len(fleet.members)


@pytest.fixture
def members(tmp_path):
    (tmp_path / "fleet.yaml").write_text(FLEET)
    return read_fleet(tmp_path / "fleet.yaml").members


@examples(150)
@given(selector=near("eu-*", "region=eu,wave!=1", "name==[eu]*-?"))
def test_a_selector_picks_some_cluster_and_a_further_term_never_adds_one(members, selector):
    if (chosen := attempt(select, members, [selector])) is not REFUSED:
        narrowed = attempt(select, members, [f"{selector},region=eu"])
        assert chosen
        assert narrowed is REFUSED or narrowed == [one for one in chosen if one.labels["region"] == "eu"]


def kubeconfig_with(user):
    cluster = {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": False, "proxy-url": "http://127.0.0.1:2"}
    return {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster | {"tls-server-name": "a"}}],
        "users": [{"name": "a", "user": user}],
    }


KUBECONFIGS = (
    kubeconfig_with({"token": "hunter2", "as": "a", "as-groups": ["b"], "as-user-extra": {"c": ["d"]}}),
    kubeconfig_with({"exec": {"command": "./a", "args": ["b"], "env": [{"name": "C", "value": "hunter2"}]}}),
    kubeconfig_with({"client-certificate": "a.crt", "client-key-data": "hunter2", "tokenFile": "token"}),
)


@examples(300)
@given(text=reshaped(*KUBECONFIGS).map(yaml.safe_dump) | near(*map(yaml.safe_dump, KUBECONFIGS)))
def test_any_kubeconfig(tmp_path, monkeypatch, text):
    monkeypatch.setattr("ssl.SSLContext.load_default_certs", lambda _: None)
    (file := tmp_path / "kubeconfig").write_bytes(as_bytes(text))
    if (selection := attempt(kubeconfig.select, {}, str(file))) is REFUSED:
        return
    assert isinstance(selection.cluster.get("insecure-skip-tls-verify", False), bool)
    assert Path(selection.user.get("tokenFile", "/")).is_absolute()
    # Opening makes no connection, but it would run a plugin.
    if "exec" not in selection.user and (transport := attempt(open_endpoint, selection)) is not REFUSED:
        assert "://" in transport.server


LOGINS = {"auths": {"a.test": {"auth": "YTpi", "identitytoken": "c"}, "https://b.test/v1/": {"username": "d"}}}


@examples(200)
@given(text=reshaped(LOGINS | {"credHelpers": {"b.test": "absent"}, "credsStore": ""}).map(json.dumps))
def test_any_docker_configuration(tmp_path, monkeypatch, text):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "config.json").write_text(text)
    for host in ("a.test", "b.test"):
        for login in (attempt(docker_logins.find_login, host), attempt(docker_logins.login_in_config, text, host)):
            assert login in (REFUSED, None) or "".join(vars(login).values()).encode()


@examples(40)
@given(st.text(st.characters(codec="utf-8", exclude_characters=":"), min_size=1), st.text(st.characters(codec="utf-8")))
def test_a_docker_login_reads_back(username, password):
    config = {"auths": {"a.test": {"auth": base64.b64encode(f"{username}:{password}".encode()).decode()}}}
    assert docker_logins.login_in_config(json.dumps(config), "a.test") == docker_logins.Login(username, password)


@examples(150)
@given(near("# a\n*.md\n!/docs/**/[a-c]?.md\nbuild/\n\\#b\\ \n"), st.lists(texts, min_size=1, max_size=3))
@example("[a--c]", ["a"])
@pytest.mark.filterwarnings("error::FutureWarning")
def test_the_last_ignore_rule_wins_after_any_others(text, path):
    assert ignore_rules.ignores(ignore_rules.parse(f"{text}\n*\n"), tuple(path), False)
    assert not ignore_rules.ignores(ignore_rules.parse(f"{text}\n!*\n"), tuple(path), False)
    rules = ignore_rules.parse(text)
    assert ignore_rules.ignores(rules, tuple(path), False) == ignore_rules.ignores(rules * 2, tuple(path), False)


@examples(300)
@given(st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]"]), min_size=1).map("".join), st.text("abc", min_size=1))
def test_an_ignore_rule_matches_a_name_as_a_shell_does(pattern, name):
    assert ignore_rules.ignores(ignore_rules.parse(pattern), (name,), False) == fnmatch.fnmatchcase(name, pattern)


@examples(80)
@given(near(f"{'A' * 64}  flux.zip\n{'b' * 64} *./other.tar.gz\n"), st.sampled_from(["  ", " *", "\t./"]))
def test_a_checksum_is_found_after_any_other_lines(text, separator):
    digest = hashlib.sha256(b"").hexdigest()
    listed = f"{text}\n{digest.upper()}{separator}manifests.tar.gz \n"
    assert checksums.listed_checksum(listed, "manifests.tar.gz") == digest
    assert attempt(checksums.required_checksum, text, "manifests.tar.gz", "checksums") is REFUSED


ARCHIVE = tar(member("v2.9.4/gotk-components.yaml", b"kind: Deployment\n", pax_headers={"size": "17", "mtime": "1"}))


@examples(150)
@given(near(ARCHIVE[:2048].decode()), st.sampled_from([bytes, gzip.compress]))
def test_any_archive(text, compress):
    content = compress(as_bytes(text))
    if (files := attempt(archives.read_archive, content, "bundle")) is not REFUSED:
        assert not any(name.startswith("/") or ".." in name.split("/") for name in files)
    found = attempt(layouts.manifests_in_archive, content, "2.9.4", "bundle")
    assert found is REFUSED or "kind: Deployment" in found["gotk-components.yaml"]


def exported(kind, name, labels, **fields):
    metadata = {"name": name, "namespace": "flux", "labels": {"app.kubernetes.io/version": "v2.9.4", **labels}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


POD = {"metadata": {}, "spec": {"containers": [{"name": "manager", "image": "a", "args": ["--a"]}]}}
EXPORT = [
    exported("ClusterRoleBinding", "a-flux", {}, roleRef={"name": "a-flux"}),
    exported("Deployment", "a", {"app.kubernetes.io/component": "a"}, spec={"selector": {}, "template": POD}),
]


@examples(200)
@given(reshaped(EXPORT))
def test_a_release_of_any_shape(objects):
    def parse(items):
        text = yaml.safe_dump_all(items if isinstance(items, list) else [items])
        return parse_release("2.9.4", {"gotk-components.yaml": text}, ["a"])

    assert parse(EXPORT).shared[0]["metadata"]["name"] == "a"
    if (release := attempt(parse, objects)) is not REFUSED:
        assert all(Ref.of(item).stored for item in (*release.shared, *release.components["a"]))


HELM_RELEASE = {"version": 1, "namespace": "flux", "manifest": f"---\n# Source\n---\n{OBJECT}"}


@examples(200)
@given(reshaped(HELM_RELEASE), st.sampled_from([None, None, None, 5, 30]))
def test_a_helm_record_of_any_shape(release, damaged_byte):
    packed = bytearray(gzip.compress(json.dumps(release).encode(), mtime=0))
    if damaged_byte:
        packed[damaged_byte % len(packed)] ^= 0xFF
    stored = exported("ConfigMap", "record", {}, data={"release": base64.b64encode(packed).decode()})
    stored["metadata"]["resourceVersion"] = "1"
    if (record := attempt(Record, stored)) is not REFUSED:
        assert record.objects_but(set(record.objects_but(()))) == []


@examples(100)
@given(near("apps/v1 Deployment flux/a", "rbac.authorization.k8s.io/v1 ClusterRole system:a b"))
def test_a_stored_name_reads_back(stored):
    if (ref := attempt(Ref.parse, stored)) is not REFUSED:
        assert Ref.parse(ref.stored) == ref


@examples(150)
@given(near(f"oci://Example.test:5000/a/b:v1@sha256:{'a' * 64}", "oci://[::1]/a"))
def test_a_reference_reads_back(url):
    if reference := Reference.parse(url):
        assert Reference.parse(str(reference)) == reference


@examples(200)
@given(near("https://user:hunter2@mirror.test:8443/flux/?token=hunter2", "file:///a/%62", "oci://a.test/b"))
@example("https://\udc80@mirror.test")
def test_any_origin_and_any_redirect(url):
    origin = attempt(chosen_origin, url, "default")
    if origin is not REFUSED and origin[0] == "http" and (address := attempt(_Address.parse, origin[1])) is not REFUSED:
        assert "@" not in address.public
        assert "/" not in address.name or "%2F" in address.public.upper()
    target = attempt(redirect_target, "https://mirror.test/a", url)
    assert target is REFUSED or target.lower().lstrip().startswith("https:")


@examples(150)
@given(near("--a=${a}-${b:=c}$$"), texts.filter(lambda text: "\udc80" not in text))
def test_substitution_gives_text_or_is_refused(template, value):
    item = {"kind": "A", "metadata": {"name": "a"}, "value": template}
    if (filled := attempt(substitute, item, {"a": value}, Placeholders())) is not REFUSED:
        assert isinstance(filled["value"], str)


@pytest.mark.parametrize("text", ["1e_3", "0b-1", "1_0.5", "0x_1f", "1e3", "007", "y"])
def test_text_that_go_reads_as_something_else_is_quoted(text):
    assert to_yaml([{"key": text}]) == f'key: "{text}"\n'
