import json
import re

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from flux_components import OptionError
from flux_components.cli import main, schema_text
from flux_components.fleet.file import read_fleet
from flux_components.fleet.selection import select
from tests.reference import PAGE

FLEET = """\
name: prod
export:
  spec: {projectRepo: "https://git.example.test/stack.git", branch: main}
defaults:
  secrets:
    token: {env: GIT_TOKEN}
  flux:
    mode: install
    version: 2.8.8
    source:
      git:
        url: https://git.example.test/fleet.git
        branch: main
        auth: {basic: {username: git, password: {secret: token}}}
    variables: {greeting: "привет 你好", region: none}
clusters:
  us-1:
    labels: {region: us}
  eu-1:
    wave: 2
    labels: {region: eu}
    flux:
      variables: {region: eu}
  eu-2:
    wave: 1
    kubeconfig: kube/eu-2.yaml
    labels: {region: eu}
    secrets:
      token: {file: token.txt}
    flux:
      version: 2.9.4
"""
SHARED = FLEET.replace("mode: install", "mode: git\n    shared_generation: 1")


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # No test here may get as far as Pulumi.
    monkeypatch.setenv("PATH", str(tmp_path))

    def saved(content=FLEET):
        (tmp_path / "fleet.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return (tmp_path / "fleet.yaml").relative_to(tmp_path)

    return saved


def command(name, file, *flags):
    return CliRunner().invoke(main, ["fleet", name, str(file), *flags])


def members(file):
    return {member.name: member for member in read_fleet(file).members}


def test_a_cluster_has_the_defaults_and_its_own_settings(save, tmp_path):
    found = members(save())
    assert list(found) == ["eu-2", "eu-1", "us-1"]
    assert [member.options["version"] for member in found.values()] == ["2.9.4", "2.8.8", "2.8.8"]
    assert found["eu-1"].options["variables"] == {"greeting": "привет 你好", "region": "eu"}
    assert (found["eu-1"].context, found["eu-1"].kubeconfig) == ("eu-1", None)
    assert (found["eu-2"].context, found["eu-2"].kubeconfig) == (None, tmp_path / "kube/eu-2.yaml")


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        (
            "{git: {branch: null, tag: v1, auth: null}}",
            {"git": {"url": "https://git.example.test/fleet.git", "tag": "v1"}},
        ),
        ('{oci: {url: "oci://example.test/apps"}}', {"oci": {"url": "oci://example.test/apps"}}),
    ],
)
def test_null_takes_a_default_out_and_another_kind_replaces_it(save, own, expected):
    assert members(save(f"{FLEET}      source: {own}\n"))["eu-2"].options["source"] == expected


def test_a_key_whose_lines_are_commented_out_keeps_the_defaults(save):
    found = members(save(FLEET.replace("variables: {region: eu}", "source:\n        # git: {branch: next}")))
    assert found["eu-1"].options == found["us-1"].options


def test_words_that_only_old_yaml_takes_for_something_else_stay_text(save):
    file = save(f"{FLEET}      variables: {{region: no, since: 2024-01-01, at: 12:30, greeting: null}}\n")
    assert members(file)["eu-2"].options["variables"] == {"region": "no", "since": "2024-01-01", "at": "12:30"}


ANCHORED = "x-eu: &eu\n  labels: {region: eu}\n  wave: 9\n" + FLEET.replace("    labels: {region: eu}", "    <<: *eu")


@pytest.mark.parametrize(
    "content",
    [
        FLEET.replace("\n", "\r\n"),
        FLEET.encode("utf-8-sig"),
        FLEET.replace("\n", "\r\n").encode("utf-16"),
        "# Флот\n---\n" + FLEET.replace("\n", "  # 注释\n\n") + "---\n",
        ANCHORED,
        json.dumps(yaml.safe_load(FLEET)),
    ],
    ids=["crlf", "bom", "utf-16", "comments", "anchors", "json"],
)
def test_a_file_as_people_save_it_gives_the_same_stacks(save, content):
    clean = command("export", save()).stdout
    assert "привет 你好" in clean
    assert command("export", save(content)).stdout == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  eu-2:", "  us-1:", 'fleet.yaml:24: "us-1" is already on line 17.'),
        ("    wave: 1", "    wave: 1\n    'wave': 3", 'fleet.yaml:26: "wave" is already on line 25.'),
        ("    wave: 1", "    wav: 1", 'fleet.yaml:25: clusters.eu-2.wav: is not a known key. Did you mean "wave"?'),
        ("defaults:", "default:", 'fleet.yaml:4: default: is not a known key. Did you mean "defaults"?'),
        ("branch: main\n", "tag: 1.10\n", "fleet.yaml:13: clusters.us-1.flux.source.git.tag: expected text"),
        ("version: 2.9.4", "version: latest", 'fleet.yaml:31: clusters.eu-2.flux.version: "latest" is not an exact'),
        (
            "{secret: token}",
            "{secret: tokn}",
            "fleet.yaml:14: clusters.us-1.flux.source.git.auth.basic.password.secret",
        ),
        ("{secret: token}", "hunter2", "fleet.yaml:14: clusters.us-1.flux.source.git.auth.basic.password: is a cred"),
        ("{env: GIT_TOKEN}", "hunter2", "fleet.yaml:6: clusters.us-1.secrets.token: expected {env: ...} or {file"),
        ("version: 2.9.4", "version:", "fleet.yaml:31: version: has no value."),
        ("  us-1:", "  US 1:", 'fleet.yaml:17: clusters.US 1: "US 1" cannot be part of a stack\'s name.'),
        ("    wave: 2", "    context: us-1", 'fleet.yaml:20: clusters.eu-1.context: leads to the same cluster as "us'),
        ("    wave: 2", "\twave: hunter2", "fleet.yaml:20: is not valid YAML"),
        ("    wave: 2", "    wave: !env hunter2", "fleet.yaml:20: the tag !env has no meaning here."),
        (
            "    wave: 2",
            '    wave: "2"',
            "fleet.yaml:20: clusters.eu-1.wave: expected a whole number. Write it",
        ),
        ("kube/eu-2.yaml", "~nobody-here/a", 'fleet.yaml:26: clusters.eu-2.kubeconfig: starts with "~"'),
        ("kube/eu-2.yaml", r'"a\0"', "fleet.yaml:26: clusters.eu-2.kubeconfig: holds a character that no path can."),
        ("    wave: 2", "    wave: &loop [*loop]", "fleet.yaml:20: has an anchor that holds itself."),
        ("    wave: 1", "    wave:", "fleet.yaml:25: clusters.eu-2.wave: has no value."),
        ("kube/eu-2.yaml", "", "fleet.yaml:26: clusters.eu-2.kubeconfig: has no value."),
        ("branch: main\n", "branch:\n", "fleet.yaml:13: clusters.us-1.flux.source.git.branch: has no value."),
        ("password: {secret: token}", "password:hunter2", 'fleet.yaml:14: "password:" needs a space after its colon.'),
        ("version: 2.8.8", "version:2.8.8", "fleet.yaml:9: is not valid YAML"),
        ("region: none", "region: \u201cnone\u201d", "fleet.yaml:15: has curly quotes"),
        ("region: none", "region: none\u200b", "fleet.yaml:15: has a no-break or zero-width space"),
        (
            "version: 2.9.4",
            "distribution: oci://me:hunter2@registry.test/flux",
            "fleet.yaml:31: clusters.eu-2.flux.distribution: holds a login",
        ),
        ("clusters:", "---\nclusters:", "fleet.yaml:17: a second YAML document starts here."),
        (FLEET, "", "fleet.yaml: is empty"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(save, old, new, message):
    result = command("up", save(FLEET.replace(old, new)))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"Error: {message}")
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(("login", "exit_code"), [("me:hunter2@", 2), ("me@", 0)])
def test_an_export_shows_no_password_of_the_backend(save, login, exit_code):
    result = command("export", save(f"backend: postgres://{login}db.test:5432/a\n{FLEET}"))
    assert result.exit_code == exit_code
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize("pattern", ["^ +", "(?<=:) ", "$"], ids=["indentation", "after a colon", "at the end"])
def test_a_no_break_space_is_named_with_its_line(save, pattern):
    lines = FLEET.splitlines()
    for index, line in enumerate(lines):
        if (pasted := re.sub(pattern, "\u00a0", line, count=1)) != line:
            with pytest.raises(OptionError, match=f"(Line {index + 1}|yaml:{index + 1}:) has a no-break"):
                read_fleet(save("\n".join([*lines[:index], pasted, *lines[index + 1 :]])))


def test_typography_that_is_meant_stays(save):
    meant = {"a": "10\u00a0km", "b": "\u201cx\u201d\u00a0", "c": "it\u2019s"}
    file = save(f'{FLEET}      variables: {{a: {meant["a"]}, b: "{meant["b"]}", c: {meant["c"]}}}  #\u00a0note\n')
    assert meant.items() <= members(file)["eu-2"].options["variables"].items()


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ([], 'clusters.eu-1.wave: this cluster shares its root with "eu-2", and one commit changes both at once'),
        (["wave:"], "clusters.eu-2.flux.version: this cluster shares its root"),
        (["wave:", "2.9.4", "shared_generation"], "clusters.eu-1.flux.shared_generation: this cluster shares its root"),
    ],
)
def test_a_shared_root_gets_no_waves_and_no_versions_of_its_own(save, removed, message):
    kept = [line for line in SHARED.splitlines() if not any(word in line for word in removed)]
    assert message in command("up", save("\n".join(kept))).stderr


def test_one_clusters_option_is_not_published_for_a_shared_root(save):
    alike = "".join(line for line in SHARED.splitlines(True) if "wave:" not in line)
    assert command("export", save(alike.replace("version: 2.9.4", "retain: true"))).exit_code == 0
    refused = command("up", save(alike.replace("version: 2.9.4", "prune: false")))
    assert 'clusters.eu-2.flux.prune: differs from that of "us-1"' in refused.stderr


def test_a_canary_with_a_path_of_its_own_may_go_first(save):
    result = command("export", save(SHARED.replace("    wave: 2\n", "") + "      path: canary\n"))
    assert result.exit_code == 0
    assert "does not migrate them all" in result.stderr


def test_a_missing_secret_stops_the_run_before_any_cluster(save, tmp_path, monkeypatch):
    assert "fleet.yaml:29: secrets.token: token.txt cannot be read" in command("up", save()).stderr
    (tmp_path / "token.txt").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    assert members(save())["eu-2"].secrets["token"].read() == "hunter2"
    monkeypatch.delenv("GIT_TOKEN", raising=False)
    assert "fleet.yaml:6: secrets.token: the environment variable GIT_TOKEN is empty" in command("up", save()).stderr


def test_destroy_does_not_go_on_unasked(save):
    result = command("destroy", save())
    assert result.exit_code == 2
    assert "Pass --yes" in result.stderr


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([], "eu-2 eu-1 us-1"),
        (["us-1", "wave=1"], "eu-2 us-1"),
        (["region=eu, wave!=1"], "eu-1"),
        (["eu-*"], "eu-2 eu-1"),
        (["name!=eu-1"], "eu-2 us-1"),
    ],
)
def test_selectors(save, selectors, expected):
    assert [member.name for member in select(read_fleet(save()).members, selectors)] == expected.split()


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("regoin!=eu", '"region"?'),
        ("us1", 'Did you mean "us-1"?'),
        ("name!=us1", 'Did you mean "us-1"?'),
        ("region!=EU", '"eu"?'),
        ("name!=eu-1 name!=eu-2", "with commas."),
    ],
)
def test_a_misspelt_selector_picks_nothing(save, selector, message):
    with pytest.raises(OptionError) as refusal:
        select(read_fleet(save()).members, selector.split())
    assert str(refusal.value).endswith(message)


def test_the_schema_takes_a_fleet_file_and_refuses_its_mistakes():
    validator = jsonschema.Draft7Validator(json.loads(schema_text("fleet")))
    for text in (FLEET, ANCHORED, f"{FLEET}      source: {{git: {{branch: null, tag: v1}}}}\n  bare:\n"):
        validator.validate(yaml.safe_load(text))
    for old, new in (("wave: 1", "wav: 1"), ("branch: main\n", "tag: 1.10\n"), ("name: prod\n", "")):
        assert not validator.is_valid(yaml.safe_load(FLEET.replace(old, new)))


def test_render_needs_no_secret_and_prints_none(save):
    pulling = f"{FLEET}      version: 2.8.8\n      controllers: {{registry_credentials: {{secret: token}}}}\n"
    file = save(pulling.replace("      version: 2.9.4\n", ""))
    objects = list(
        yaml.load_all(CliRunner().invoke(main, ["render", str(file), "--cluster=eu-2"]).stdout, yaml.CSafeLoader)
    )
    pods = [item["spec"]["template"]["spec"] for item in objects if item["kind"] == "Deployment"]
    assert [pod["imagePullSecrets"] for pod in pods] == [[{"name": "flux-registry"}]] * 4
    assert "Secret" not in [item["kind"] for item in objects]


def test_the_manuals_examples_are_accepted(save):
    def examples(page):
        return re.findall(r"(?s)```yaml\n(.*?)```", (PAGE.parent / page).read_text())

    exported = command("export", save("".join(examples("fleets.md"))))
    assert [item["spec"]["stack"] for item in yaml.safe_load_all(exported.stdout)] == ["prod.canary", "prod.us-1"]
    rendered = CliRunner().invoke(main, ["render", str(save(examples("stack-config.md")[0])), "--version=2.8.8"])
    assert "name: source-watcher" in rendered.stdout


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ("soak: {3: 1h}", "soak.3: no cluster has this wave"),
        ("soak: {None: 1h}", "soak.None: no cluster has this wave"),
        ("soak: {1: a day}", 'soak.1: "a day" is not a positive duration'),
        ("soak: 1h", "soak: expected"),
        ("      wait_for_ready: false\nsoak: {1: 1h}", "is false, so wave 1 cannot soak"),
    ],
)
def test_a_soak_that_could_not_take_effect_is_refused(save, added, said):
    with pytest.raises(OptionError, match=re.escape(said)):
        read_fleet(save(f"{FLEET}{added}\n"))


def test_only_the_named_wave_soaks(save):
    fleet = read_fleet(save(f"{FLEET}      wait_for_ready: false\nsoak: {{2: 1h 30m}}\n"))
    assert [fleet.soak_seconds(wave) for wave in (1, 2, None)] == [0, 5400, 0]


@pytest.mark.parametrize(
    ("spec", "added", "exit_code", "said"),
    [
        ("commit: abc", "", 0, ""),
        ("branch: main", "", 0, "runs all waves at once"),
        ("commit: abc", "soak: {1: 1h}", 0, "lets no wave soak"),
        ("repoDir: stack", "", 2, "either commit or branch"),
        ("branch: main, commit: abc", "", 2, "either commit or branch"),
        ("commit: abc", "backend: file://state", 2, "lost with its pod"),
        ("commit: abc, workspaceTemplate: {}", "backend: file:///state", 0, ""),
    ],
)
def test_an_export_says_what_the_operator_would_not_do(save, spec, added, exit_code, said):
    result = command("export", save(FLEET.replace("branch: main}", f"{spec}}}") + added))
    assert (result.exit_code, said in result.stderr, bool(result.stderr)) == (exit_code, True, bool(said))


def test_an_exported_secrets_name_fits_the_volume_that_the_operator_makes_of_it(save):
    exported = yaml.safe_load_all(command("export", save(FLEET.replace("prod", "a" * 60))).stdout)
    names = {one["secret"]["name"] for item in exported for one in item["spec"]["secretsRef"].values()}
    assert max(len(f"secret-{name}") for name in names) == 63
