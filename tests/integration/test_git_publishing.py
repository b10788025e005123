"""What the Git client reads from a real server, and what it leaves there."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flux_components.clients.git import (
    CommitSettings,
    GitError,
    Published,
    Remote,
    publish,
    publishing,
    snapshot,
    snapshots,
    trees,
    workspace,
)
from tests.sandbox.git import become_new_user

SETTINGS = CommitSettings("Flux", "", "Add Flux")


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    return become_new_user(monkeypatch, tmp_path)


@pytest.fixture
def remote(git):
    return Remote(git.url, git.ssh_credentials)


def write(remote, files, branch="main", **options):
    return publish(remote, branch, lambda _current: files, SETTINGS, **options)


def commit_tree(git, *entries):
    """Make main a single commit of these `mode type sha<TAB>name` entries."""
    git.run("update-ref", "refs/heads/main", git.run("commit-tree", tree(git, *entries), "-m", "Start"))


def tree(git, *entries):
    return git.run("mktree", "--missing", input="".join(f"{entry}\n" for entry in entries))


def blob(git, text):
    return git.run("hash-object", "-w", "--stdin", input=text)


def test_an_empty_repository_reads_as_empty_and_gets_one_commit(git, remote):
    with snapshot(remote, "main") as empty:
        assert (empty.commit, empty.read(["flux"])) == (None, {})

    published = write(remote, {"flux/a.yaml": b"a\n", "flux/b.yaml": b"b\n"})

    assert git.log() == [published.commit] and published.pushed and not published.needs_review
    assert git.files() == {"flux/a.yaml": "a\n", "flux/b.yaml": "b\n"}
    assert git.run("log", "--format=%an|%ae|%cn|%s") == "Flux||Flux|Add Flux"


def test_other_files_and_modes_stay_and_an_emptied_folder_goes(git, remote):
    old = blob(git, "old")
    folder = tree(git, f"100644 blob {old}\tonly")
    others = [f"120000 blob {old}\tlink", f"160000 commit {'1' * 40}\tmodule", f'100644 blob {old}\t"flux.\\377"']
    commit_tree(git, *others, f"100755 blob {old}\trun", f"040000 tree {folder}\tgone")
    before = git.log()

    published = write(remote, {"run": b"new", "gone/only": None, "absent/file": None, "./flux/é": b""})

    assert git.log() == [published.commit, *before]
    changes = git.run("-c", "core.quotePath=off", "diff-tree", "-r", "--name-status", "main~", "main")
    assert changes.split("\n") == ["A\tflux/é", "D\tgone/only", "M\trun"]
    assert git.run("ls-tree", "main", "run", "gone").split()[::3] == ["100755", "run"]
    assert git.run("fsck", "--strict", "--no-dangling") == ""
    assert git.ssh_connections == 2


def test_no_difference_is_no_commit(git, remote):
    tip = git.commit({"a": "a"})
    assert write(remote, {"a": b"a", "absent": None}) == Published(tip, pushed=False)
    assert (git.log(), git.ssh_connections) == ([tip], 1)


def test_only_a_file_that_is_not_as_expected_costs_a_connection(git, remote):
    git.commit({"flux/a": "a", "flux/b": "edited"})
    with snapshot(remote, "main") as current:
        current.expect([b"a", b"b"])
        assert (current.read(["flux/a"]), git.ssh_connections) == ({"flux/a": b"a"}, 1)
        assert (current.read(["flux"]), git.ssh_connections) == ({"flux/a": b"a", "flux/b": b"edited"}, 2)


def test_a_snapshot_reads_files_and_folders_as_they_were_with_one_connection_a_call(git, remote):
    git.commit({"flux/a": "first"})
    tip = git.commit({"flux/a": "a", "flux/deep/b": "b", "fluxed": "c", "other": "d"})
    git.commit({"flux/a": "on a branch of a similar name"}, "maintain")
    with snapshot(remote, "main") as current:
        git.commit({"flux/a": "later"})
        assert current.commit == tip
        assert current.read(["flux/", "other", "absent", "other/x"]) == {
            "flux/a": b"a",
            "flux/deep/b": b"b",
            "other": b"d",
        }
        assert (current.read(["flux/a"]), git.ssh_connections) == ({"flux/a": b"a"}, 2)
        assert (current.read(["fluxed"]), git.ssh_connections) == ({"fluxed": b"c"}, 3)


@pytest.mark.parametrize("allows_filter", ["false", "true"])
def test_a_server_with_the_older_protocol_and_no_single_files_works(git, home, allows_filter):
    git.run("config", "uploadpack.allowFilter", allows_filter)
    git.run("config", "uploadpack.allowAnySHA1InWant", "false")
    (home / ".gitconfig").write_text("[protocol]\nversion = 0\n")
    (home / ".netrc").write_text(f"machine 127.0.0.1 login {git.username} password {git.password}\n")
    remote = Remote(git.https_url, {"ca.crt": git.ca_pem})

    write(remote, {"a": b"a"})
    publish(remote, "main", lambda current: {"b": current.read(["a"])["a"] * 2}, SETTINGS)

    assert git.files() == {"a": "a", "b": "aa"}


@pytest.mark.parametrize("language", ["de", "fr"])
def test_the_users_language_changes_nothing(git, home, monkeypatch, language):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("LANGUAGE", language)
    if b"not a git repo" in subprocess.run(["git", "--git-dir", home, "log"], capture_output=True).stderr:
        pytest.skip("This Git has no translations.")
    test_a_server_with_the_older_protocol_and_no_single_files_works(git, home, "true")
    with pytest.raises(GitError, match="refused the credential"):
        write(Remote(git.https_url, git.https_credentials | {"password": "wrong"}), {"c": b"c"})


def test_a_missing_branch_starts_from_the_default_branch(git, remote):
    tip = git.commit({"a": "a"})
    with snapshot(remote, "new") as missing:
        assert (missing.commit, missing.read(["a"])) == (None, {"a": b"a"})

    assert git.log("x") == [] and write(remote, {"b": b"b"}, "x").pushed
    assert (git.log("x")[1:], git.files("x")) == ([tip], {"a": "a", "b": "b"})
    assert write(remote, {"a": b"a"}, "same") == Published(tip, pushed=True)
    assert write(remote, {"a": None}, "never") == Published(None, pushed=False)
    assert (git.log(), git.log("same"), git.log("never")) == ([tip], [tip], [])


def test_a_review_branch_takes_the_commits_until_they_are_merged(git, remote):
    tip = git.commit({"a": "old"})
    with git.rejecting_pushes("main"):
        first = write(remote, {"a": b"new"}, review_branch="flux/review")
        assert first.pushed and first.needs_review and git.log("flux/review") == [first.commit, tip]

        amended = git.commit({"note": "by the reviewer"}, "flux/review")
        assert write(remote, {"a": b"new"}, review_branch="flux/review") == Published(amended, False, True)

        second = write(remote, {"a": b"newer"}, review_branch="flux/review")
        assert (git.log("flux/review"), git.log()) == ([second.commit, amended, first.commit, tip], [tip])

    merged = git.commit({"a": "newer"})
    assert write(remote, {"a": b"newer"}, review_branch="flux/review") == Published(merged, False, False)


@pytest.mark.parametrize("scheme", ["ssh", "https"])
@pytest.mark.parametrize(("branch", "review_branch"), [("main", None), ("new", None), ("main", "review")])
def test_a_lost_race_is_redone_on_top_of_the_winner(git, remote, scheme, branch, review_branch):
    remote = remote if scheme == "ssh" else Remote(git.https_url, git.https_credentials)
    git.commit({"count": "1", "never/read": "text"})
    winner = []

    def double(current):
        winner[:] = winner or [git.commit({"count": "2"})]
        return {"double": current.read(["count"])["count"] * 2}

    published = publish(remote, branch, double, SETTINGS, review_branch=review_branch)

    assert git.log(review_branch or branch)[:2] == [published.commit, *winner]
    assert git.files(review_branch or branch)["double"] == "22"


def test_the_first_commit_of_another_writer_is_never_overwritten(git, remote):
    def overtaken(_current):
        if not git.log():
            git.commit({"theirs": "first"})
        return {"ours": b"second"}

    publish(remote, "main", overtaken, SETTINGS)
    assert git.files() == {"theirs": "first", "ours": "second"}


def test_twenty_writers_at_once_all_land(git, remote):
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(lambda number: write(remote, {f"clusters/{number}/flux": b"flux"}), range(20)))

    assert sorted(git.log()) == sorted(published.commit for published in results)
    assert git.files() == {f"clusters/{number}/flux": "flux" for number in range(20)}


def test_a_race_that_cannot_be_won_ends(git, remote, monkeypatch):
    monkeypatch.setattr(publishing, "RACE_SECONDS", 0)

    def overtaken(_current):
        assert len(git.log()) < 3
        return {"ours": git.commit({"theirs": str(git.log())}).encode()}

    with pytest.raises(GitError, match="Other writers kept getting"):
        publish(remote, "main", overtaken, SETTINGS)


def test_a_stale_lock_is_not_taken_for_an_endless_race(git, remote, monkeypatch):
    monkeypatch.setattr(publishing, "LONGEST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(publishing, "RACE_SECONDS", 30)
    git.commit({"a": "a"})
    (git.directory / "refs/heads/main.lock").touch()
    with pytest.raises(GitError, match=r"(?s)nobody else has pushed.*main\.lock"):
        write(remote, {"a": b"b"})


def test_a_rejected_push_fails_at_once_with_the_servers_words(git, remote):
    with (
        git.before_pushes("echo 'No non-fast-forward pushes, and none on Fridays' >&2; exit 1"),
        pytest.raises(GitError, match=r'(?s)rejected the push to "main".*none on Fridays'),
    ):
        write(remote, {"a": b"a"})
    assert (git.log(), git.ssh_connections) == ([], 2)


@pytest.mark.parametrize("scheme", ["ssh", "https"])
def test_a_server_that_dies_mid_push_gives_an_error_and_the_next_push_lands(git, remote, scheme):
    remote = remote if scheme == "ssh" else Remote(git.https_url, git.https_credentials)
    with git.dying_mid_push(), pytest.raises(GitError, match="broke off the push"):
        write(remote, {"a": b"a"})
    assert [write(remote, {"a": b"a"}).commit] == git.log()


def test_links_and_submodules_are_never_followed(git, remote, tmp_path):
    target = blob(git, str(tmp_path / "home"))
    inside = [f"120000 blob {target}\tlink", f"160000 commit {'1' * 40}\tmodule", f"100644 blob {blob(git, 'a')}\ta"]
    commit_tree(git, f"040000 tree {tree(git, *inside)}\tflux")
    before = git.log()

    with snapshot(remote, "main") as current:
        assert current.read(["flux"]) == {"flux/a": b"a"}
        for path, kind in [("flux/link", "symbolic link"), ("flux/link/a", "symbolic link"), ("flux/module/a", "subm")]:
            with pytest.raises(GitError, match=f"is a {kind}"):
                current.read([path])
    for files in ({"flux/link/a": b"a"}, {"flux/link": None}, {"flux/module": b"a"}):
        with pytest.raises(GitError, match="never followed"):
            write(remote, files)
    assert (git.log(), list((tmp_path / "home").iterdir())) == (before, [])


def test_a_name_in_the_repository_cannot_lead_out_of_a_folder(git, remote):
    inside = tree(git, f"100644 blob {blob(git, 'a')}\ta")
    commit_tree(git, f"040000 tree {inside}\t..")
    with snapshot(remote, "main") as current, pytest.raises(GitError, match=r"named '\.\.'"):
        current.read(["."])


@pytest.mark.parametrize(
    ("files", "problem"),
    [({"folder": b""}, "is a folder"), ({"folder/file/a": b""}, "is a file"), ({"a": b"", "a/b": b""}, "is a file")],
)
def test_a_file_and_a_folder_never_replace_each_other(git, remote, files, problem):
    tip = git.commit({"folder/file": "text"})
    with pytest.raises(GitError, match=problem):
        write(remote, files)
    assert git.log() == [tip]


def test_reading_is_bounded(git, remote, monkeypatch):
    git.commit({"many/a": "a", "many/b": "b", "many/c": "c", "large": "x" * 2000, "huge": "x" * 200_000})
    monkeypatch.setattr(trees, "ENTRY_LIMIT", 3)
    monkeypatch.setattr(snapshots, "SIZE_LIMIT", 1000)
    monkeypatch.setattr(workspace, "OUTPUT_LIMIT", 10_000)
    with snapshot(remote, "main") as current:
        for path, problem in [("many", "more than 3 files"), ("large", "larger than 1000"), ("huge", "too large")]:
            with pytest.raises(GitError, match=problem):
                current.read([path])


def test_what_looks_like_an_option_a_helper_or_a_way_out_is_refused(git, remote):
    host = git.url.removesuffix("/repository.git")
    for url in (
        "--upload-pack=true",
        "ext::true",
        f"file://{git.directory}",
        "ssh://-oProxyCommand=true/a",
        "ssh://%2doProxyCommand=true/a",
        "ssh://-l@127.0.0.1/a",
        f"{host}/-a",
        f"{host}/../a",
        f"{host}/a%0a",
        git.https_url.replace("//", "//user:hidden@"),
    ):
        with pytest.raises(GitError, match="URL cannot be used") as refusal:
            Remote(url, {})
        assert "hidden" not in str(refusal.value)
    for branch in ("--force", "+main", "a:b", "../a", "a*", "", "HEAD", "a\nb", "a.lock", ".git"):
        with pytest.raises(GitError, match="cannot be used as a branch"):
            write(remote, {"a": b""}, branch)
        with pytest.raises(GitError, match="cannot be used as a branch"):
            write(remote, {"a": b""}, review_branch=branch)
    assert git.ssh_connections == 0

    with snapshot(remote, "main") as current:
        for path in (
            "-a",
            "/etc",
            "../a",
            "a/../../b",
            ".git/config",
            "a/.GIT",
            "git~1/a",
            ".g\u200cit",
            "a\0",
            "a\\b",
        ):
            with pytest.raises(GitError, match="cannot be used as a path"):
                current.read([path])
    with pytest.raises(GitError, match="cannot be used as a path"):
        write(remote, {"../a": b""})
    with pytest.raises(GitError, match="author"):
        CommitSettings("Flux\nparent 0", "", "Add Flux")
    assert git.log() == []


def test_importing_the_client_loads_no_slow_library():
    slow = {"jwt", "urllib3", "cryptography", "requests"}
    script = f"import sys, flux_components.clients.git; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
