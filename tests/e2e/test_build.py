"""The forecast's builder on the real provider plugin, with `flux build` and kustomize-controller as its oracles."""

import copy
import json
import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

from flux_components import bounded_yaml
from flux_components.clients.kubernetes_plugin import PROGRAM, KubernetesPlugin, find_plugin
from flux_components.forecast.build import limits
from flux_components.forecast.build.building import Builder, SubstitutionFailsError
from flux_components.forecast.outcomes import FluxFailsError, NotForeseenError
from flux_components.forecast.sources.contents import Fetched
from flux_components.model.objects import Ref
from tests import sops_files
from tests.builds import SOPS, TOP, artifact, config_map, encrypted_repository, kustomization, variables, ways_to_name
from tests.e2e import story
from tests.sandbox import tools
from tests.sandbox.web import LoopbackServer


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tools.program(PROGRAM).parent), prepend=":")
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "pulumi"))
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def builder():
    with Builder() as started:
        yield started


@pytest.fixture(scope="module")
def age_key():
    return sops_files.new_age_key()


def build(builder, files, values=None, key=None, **spec):
    keys = {"identity.agekey": key.encode()} if key else None
    return builder.build(
        kustomization(**spec), artifact(files), variables=variables(values or {}), decryption_keys=keys, is_strict=False
    )


def ours(builder, files, values=None, **spec):
    try:
        return {Ref.of(built.item): built.item for built in build(builder, files, values, **spec)}
    except FluxFailsError:
        return None


def by_flux(tmp_path, files, values=None, **spec):
    with tempfile.TemporaryDirectory(dir=tmp_path) as name:
        folder = tmp_path / name
        wanted = kustomization(**spec, **({"postBuild": {"substitute": values}} if values else {}))
        for path, content in artifact(files | {"flux.json": json.dumps(wanted)}).files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        command = [tools.program("flux"), "build", "kustomization", "apps", "--dry-run", "--path", "app"]
        command += ["--kustomization-file", "flux.json"]
        run = subprocess.run(command, cwd=folder, env={"HOME": name}, capture_output=True, timeout=60)
    return None if run.returncode else {Ref.of(item): item for item in bounded_yaml.load(run.stdout)}


def thing(name="a", **spec):
    return story.manifest("example.test/v1", "Thing", name, "default", spec=spec)


def repository(chance):
    def some(**settings):
        return {key: value for key, value in settings.items() if chance.random() < 0.45}

    def patch(name):
        target = {"kind": "Deployment"}
        return {"patch": json.dumps([{"op": "add", "path": f"/spec/{name}", "value": 2}]), "target": target}

    labels = {
        "apiVersion": "builtin",
        "kind": "LabelTransformer",
        "metadata": {"name": "a"},
        "labels": {"by": "plugin"},
    }
    copied = {"select": {"kind": "Thing"}, "fieldPaths": ["spec.copied"], "options": {"create": True}}
    files = {
        "base/web.yaml": story.deployment("web"),
        "base/kustomization.yml": {"resources": ["web.yaml", "../shared/thing.yaml"]}
        | some(
            namePrefix="b-",
            configMapGenerator=[{"name": "made", "files": ["../shared/a.txt", "b=../shared/a.txt"]}],
            patchesStrategicMerge=[
                yaml.safe_dump(story.manifest("apps/v1", "Deployment", "web", spec={"paused": True}))
            ],
        ),
        "shared/thing.yaml": thing(
            host="${host}", size="${size:=1}", large=2**40, part=0.5, empty={}, odd=[None, False, "", 0, {"": []}]
        ),
        "shared/a.txt": "line ${host}\nanother\n",
        "shared/a.env": "A=1\n",
        "shared/patch.yaml": story.manifest("apps/v1", "Deployment", "web", "default", spec={"replicas": 3}),
        "shared/labels.yaml": labels | {"fieldSpecs": [{"path": "metadata/labels", "create": True}]},
        "shared/copy.yaml": {"source": {"kind": "Deployment"}, "targets": [copied]},
        "plugins/kustomization.yaml": {"resources": ["../shared/labels.yaml"]},
        "extra/kustomization.yaml": {"kind": "Component", "resources": ["more.yaml"], "patches": [patch("extra")]},
        "extra/more.yaml": config_map("more", a="b"),
        "app/deep/er/own.yml": config_map("own", a="${host}"),
        "app/notes.txt": "not a manifest",
        "app/sub/kustomization.yaml": {chance.choice(["resources", "bases"]): ["../../base"]},
    }
    if chance.random() < 0.7:
        files[TOP] = {chance.choice(["resources", "resources", "bases"]): ["sub", "deep/er/own.yml"]} | some(
            unknown="dropped",
            nameSuffix="-own",
            namespace="own",
            labels=[{"pairs": {"version": 2}, "includeSelectors": True}],
            images=[{"name": "other.test/app", "newTag": 1.5}],
            patches=[{"path": "../shared/patch.yaml"}],
            replacements=[{"path": "../shared/copy.yaml"}],
            transformers=[chance.choice(["../plugins", "../shared/labels.yaml"])],
            configMapGenerator=[{"name": "env", "envs": ["../shared/a.env"]}],
        )
    spec = some(
        targetNamespace="target",
        namePrefix="p-",
        nameSuffix="-s",
        patches=[patch("fromSpec")],
        images=[{"name": "example.test/app", "newName": "example.test/new", "newTag": "2"}],
        commonMetadata={"labels": {"team": "a"}, "annotations": {"note": "b"}},
    )
    if chance.random() < 0.5:
        spec |= {"components": ["../extra", "../absent"], "ignoreMissingComponents": True}
    return files, some(host="example.test", size="4"), spec


def test_generated_repositories_build_as_in_flux(builder, tmp_path):
    for seed in range(30):
        files, values, spec = repository(random.Random(seed))
        expected = by_flux(tmp_path, files, values, **spec)
        assert expected, seed
        assert ours(builder, files, values, **spec) == expected, seed


TEXTS = ["${v}", "a ${v}", "${v}/b", "*.${v}", "a: ${v}", "é\t${v}", "😀 ${v}", "one\n${v}\n", "${v}\n two", " ${v}"]
TEXTS += ["word " * count + "${v} and ${w:=a default with spaces}" for count in (12, 14, 15, 16, 30)]
TEXTS += ["${quote:='}${v}${quote:='}", '${quote:="}${v}${quote:="}', "$${v}$$", "1${v}", "${v}${v}"]
VALUES = ["a", "", "pa55 #word", "#a", "1.10", "007", "08", "0x1F", "1e3", "1_000", ".5", "+1", "12:30", "y", "No", "~"]
VALUES += [
    "2026-01-01",
    "a\nb",
    " a ",
    "[a, 1]",
    "{a: on}",
    '"a\\tb"',
    "'a'",
    "it's",
    "a\\n",
    "!!str 1",
    "!a 1",
    "&a b",
]
VALUES += [
    "a: b",
    "- a",
    "*a",
    "%a",
    "|",
    ">",
    "@a",
    "a:",
    '"',
    ".inf",
    "é😀",
    "${w}",
    "a\tb",
    "=",
    "{1: a, <<: {b: c}}",
]


def test_values_arrive_as_in_flux(builder, tmp_path):
    chance, sound, broken = random.Random(1), {}, []
    values = {f"v{number}": value for number, value in enumerate(VALUES)}
    for number, (text, name) in enumerate((text, name) for text in TEXTS for name in values):
        text = text.replace("${v}", f"${{{name}}}")
        field = chance.choice([text, [text], {"deep": [{"er": text}]}])
        files = {f"app/{number}.yaml": thing(f"n{number}", field=field, last="z")}
        if ours(builder, files, values) is None:
            broken.append(files)
        else:
            sound |= files
    assert ours(builder, sound, values) == by_flux(tmp_path, sound, values)
    assert [files for files in chance.sample(broken, 15) if by_flux(tmp_path, files, values) is not None] == []


def test_each_way_that_a_damage_names_works_in_flux(builder, tmp_path):
    files, values, meant = {}, {}, {}
    for number, value in enumerate(VALUES):
        text = f"${{v{number}}}"
        try:
            [built] = build(builder, {"app/a.yaml": config_map(key=text)}, {f"v{number}": value})
            [use] = built.uses
        except SubstitutionFailsError as error:
            [(_, use)] = error.uses
        if not use.damage:
            continue
        mark = next((mark for mark in ("${quote:='}", '${quote:="}') if mark in use.damage), "")
        assert mark or "JSON string" in use.damage
        files[f"app/{number}.yaml"] = config_map(f"n{number}", key=mark + text + mark)
        values[f"v{number}"], meant[f"n{number}"] = value if mark else json.dumps(value), value
    assert len(meant) > 25
    assert {ref.name: item["data"]["key"] for ref, item in by_flux(tmp_path, files, values).items()} == meant
    assert not any(use.damage for built in build(builder, files, values) for use in built.uses)


@pytest.mark.parametrize(
    "files",
    [
        {"app/a.yaml": config_map("pa55"), "app/b.yaml": config_map("pa55")},
        {"app/a.yaml": "key: [pa55"},
        {"app/values.yaml": {"key": "pa55"}},
        {"app/a.yaml": config_map("${a}"), "app/b.yaml": config_map("${b}")},
        {TOP: {"resources": ["a.yaml"], "patches": [{"patch": json.dumps(thing("b"))}]}, "app/a.yaml": thing()},
    ],
)
def test_a_failure_is_fluxs_too_and_quotes_nothing(builder, tmp_path, files):
    values = {"a": "pa55", "b": "pa55"}
    assert by_flux(tmp_path, files, values) is None
    with pytest.raises(FluxFailsError) as caught:
        build(builder, files, values)
    assert "pa55" not in str(caught.value)


def test_an_empty_folder_builds_nothing(builder):
    source = Fetched.of("main@sha1:0", {}, ["app"])
    assert builder.build(kustomization(), source, variables={}, decryption_keys=None, is_strict=True) == ()


def test_a_deep_schema_arrives_whole(builder):
    deep = {}
    for _ in range(80):
        deep = {"properties": deep}
    [built] = build(builder, {"app/a.yaml": thing(**deep)})
    assert built.item["spec"] == deep


@pytest.mark.parametrize("depth", [200, 9000])
def test_an_object_that_is_nested_too_deeply_is_not_foreseen(builder, depth):
    text = json.dumps(thing(deep="HERE")).replace('"HERE"', "[" * depth + "]" * depth)
    with pytest.raises(NotForeseenError, match="nested more than"):
        build(builder, {"app/a.yaml": text})


def test_a_repositorys_schema_holds_for_its_own_build_only(builder, tmp_path):
    merged = {"type": "array", "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}
    kind = {"x-kubernetes-group-version-kind": [{"group": "example.test", "version": "v1", "kind": "Thing"}]}
    schema = {"definitions": {"Thing": {"properties": {"spec": {"properties": {"list": merged}}}, **kind}}}
    settings = {"resources": ["a.yaml"], "patches": [{"patch": json.dumps(thing(list=[{"name": "b"}]))}]}
    files = {"app/a.yaml": thing(list=[{"name": "a"}]), "schema.json": json.dumps(schema)}
    for more in ({"openapi": {"path": "../schema.json"}}, {}):
        assert ours(builder, files | {TOP: settings | more}) == by_flux(tmp_path, files | {TOP: settings | more})


def test_a_server_that_a_repository_names_gets_no_request(builder):
    connections = []
    with LoopbackServer(lambda *connection: connections.append(connection)) as server:
        address = f"http://127.0.0.1:{server.port}/a.yaml"
        for settings in (*ways_to_name(address), {"patchesStrategicMerge": [f"{address}#\n"]}):
            with pytest.raises(NotForeseenError):
                build(builder, {TOP: settings, f"app/http:/127.0.0.1:{server.port}/a.yaml": config_map()})
    assert connections == []


def plugins():
    return [child for child in psutil.Process().children() if child.name().startswith(PROGRAM[:15])]


def test_one_plugin_with_none_of_our_environment_serves_all_threads_and_then_goes(monkeypatch, scratch):
    monkeypatch.setenv("PULUMI_K8S_KUSTOMIZE_HELM", "true")
    with Builder() as builder, ThreadPoolExecutor(4) as threads:
        assert plugins() == []
        names = [f"n{number}" for number in range(12)]
        results = threads.map(lambda name: build(builder, {"app/a.yaml": config_map(name)}), names)
        assert [built.item["metadata"]["name"] for [built] in results] == names
        [plugin] = plugins()
        assert set(plugin.environ().values()) == {str(folder) for folder in scratch.iterdir()}
    assert plugins() == []
    assert list(scratch.iterdir()) == []


def test_other_variables_need_no_second_run_of_kustomize(builder, monkeypatch):
    files = {"app/a.yaml": config_map(key="${v}")}
    build(builder, files, {"v": "one"})
    monkeypatch.delattr(KubernetesPlugin, "kustomize")
    assert build(builder, files, {"v": "two"})[0].item["data"] == {"key": "two"}


def test_the_plugin_is_looked_for_as_pulumi_does(monkeypatch, tmp_path, builder):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("importlib.metadata.version", lambda _: "4.9.0")
    with pytest.raises(NotForeseenError, match="neither on PATH"):
        build(builder, {"app/a.yaml": config_map()})
    for version in ("4.8.0", "4.10.0", "4.9.0"):
        (folder := tmp_path / "pulumi" / "plugins" / f"resource-kubernetes-v{version}").mkdir(parents=True)
        (folder / PROGRAM).touch(0o755)
        assert find_plugin() == str(folder / PROGRAM)


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [("SECONDS_LIMIT", 0.2, "within 0.2 s"), ("MEMORY_LIMIT", 2**20, "more than 1 MiB")],
)
def test_a_build_that_costs_too_much_is_killed(monkeypatch, limit, value, reason):
    monkeypatch.setattr(limits, limit, value)
    files = {"app/a.yaml": yaml.safe_dump_all(config_map(f"n{number}") for number in range(1500))}
    with Builder() as builder:
        with pytest.raises(NotForeseenError, match=f"kustomize .*{reason}"):
            build(builder, files)
        assert plugins() == []


def test_too_many_objects_are_not_foreseen(monkeypatch, builder):
    monkeypatch.setattr(limits, "OBJECT_LIMIT", 1)
    with pytest.raises(NotForeseenError, match="more than 1 objects"):
        build(builder, {"app/a.yaml": config_map("a"), "app/b.yaml": config_map("b")})


def test_a_plugin_that_died_is_started_again(builder):
    build(builder, {"app/a.yaml": config_map("a")})
    plugins()[0].kill()
    with pytest.raises(NotForeseenError, match="stopped"):
        build(builder, {"app/a.yaml": config_map("b")})
    assert build(builder, {"app/a.yaml": config_map("c")})


def test_what_is_decrypted_is_marked_and_not_left_on_disk(builder, scratch, age_key):
    results = build(builder, encrypted_repository(age_key), {"v": "x"}, age_key, **SOPS)
    by_name = {built.item["metadata"]["name"].partition("-")[0]: built for built in results}
    assert by_name["settings"].item["data"] == {"open": "shown", "hidden": "pa55-patch"}
    assert by_name["settings"].secret_fields == {("data", "hidden")}
    assert by_name["whole"].item["stringData"] == {"token": "pa55-x"}
    assert ("stringData",) in by_name["whole"].secret_fields
    assert ("data",) in by_name["made"].secret_fields
    assert not any(built.unknown_fields for built in results)
    assert [path for path in scratch.rglob("*") if path.is_file()] == []


def test_a_piece_of_a_decrypted_value_that_kustomize_copies_is_marked(builder, age_key):
    source = {"kind": "ConfigMap", "fieldPath": "data.login", "options": {"delimiter": ":", "index": 1}}
    replacement = {"source": source, "targets": [{"select": {"kind": "Thing"}, "fieldPaths": ["spec.copy"]}]}
    files = {
        TOP: {"resources": ["a.yaml", "b.yaml"], "patches": [{"path": "p.yaml"}], "replacements": [replacement]},
        "app/a.yaml": config_map(),
        "app/b.yaml": thing(copy="x"),
        "app/p.yaml": sops_files.encrypted_yaml(config_map(login="admin:pa55"), age_key),
    }
    _, copied = build(builder, files, key=age_key, **SOPS)
    assert (copied.item["spec"], copied.secret_fields) == ({"copy": "pa55"}, {("spec", "copy")})


@pytest.mark.parametrize("has_another_key", [False, True])
def test_without_the_key_names_are_known_or_the_build_is_not_foreseen(builder, age_key, has_another_key):
    key = sops_files.new_age_key() if has_another_key else None
    files = encrypted_repository(age_key)
    with pytest.raises(NotForeseenError, match=r"the patch 'app/patch\.yaml'"):
        build(builder, files, key=key, **SOPS)
    del files[TOP]["patches"]
    with pytest.raises(NotForeseenError, match="a generated Secret is named after"):
        build(builder, files, key=key, **SOPS)
    files[TOP]["generatorOptions"] = {"disableNameSuffixHash": True}
    assert {
        built.item["metadata"]["name"]: built.unknown_fields for built in build(builder, files, key=key, **SOPS)
    } == {
        "settings": set(),
        "whole": {("stringData", "token")},
        "inner": {("data", "a")},
        "made": {("data", name) for name in ("A", "B", "a.txt", "a.json", "values.yaml")},
    }
    with pytest.raises(NotForeseenError, match="kind or name"):
        build(builder, {"app/a.yaml": sops_files.encrypted_yaml(config_map(), age_key, regex=None)}, key=key, **SOPS)


@pytest.mark.parametrize("name", ["secret.yaml", "secret.env"])
def test_a_key_that_the_run_takes_fails_only_what_no_other_key_may_open(builder, age_key, name):
    def built(text, taken):
        generator = {"secretGenerator": [{"name": "a", "envs": [name], "options": {"disableNameSuffixHash": True}}]}
        listed = json.dumps({"resources": [name]} if name.endswith("yaml") else generator)
        source = artifact({f"app/{name}": text, "app/kustomization.yaml": listed})
        keys = {"decryption_keys": {"a.agekey": sops_files.new_age_key().encode()}, "keys_taken": [taken.encode()]}
        return builder.build(kustomization(**SOPS), source, variables={}, is_strict=False, **keys)

    if name.endswith("yaml"):
        text, in_a_cloud = sops_files.encrypted_yaml(story.secret("a", token="pa55"), age_key), "  kms: [{enc: a}]\n"
    else:
        text, in_a_cloud = sops_files.encrypted_dotenv({"token": "pa55"}, age_key), "sops_kms__list_0__map_enc=a\n"
    with pytest.raises(FluxFailsError, match="opens only with an age key that this run takes away"):
        built(text, age_key)
    for (one,) in (built(text, sops_files.new_age_key()), built(text + in_a_cloud, age_key)):
        assert one.unknown_fields


def test_an_encrypted_secret_fails_without_decryption_or_with_a_moved_value(builder, age_key):
    secret = sops_files.encrypt(story.secret("a", token="pa55"), age_key)
    with pytest.raises(FluxFailsError, match="no `decryption`"):
        build(builder, {"app/a.yaml": secret})
    moved = copy.deepcopy(secret) | {"stringData": {"other": secret["stringData"]["token"]}}
    with pytest.raises(FluxFailsError, match="moved or changed"):
        build(builder, {"app/a.yaml": moved}, key=age_key, **SOPS)
