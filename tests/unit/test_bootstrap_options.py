"""A bootstrap's mistakes are refused before it registers anything, so no engine is needed."""

import pytest

from flux_components import (
    BasicAuth,
    CommitOptions,
    Controllers,
    Existing,
    FluxBootstrapGit,
    GitSource,
    OciSource,
    OptionError,
    Sync,
)

URL = "https://git.example.test/fleet"


def bootstrap(**arguments):
    return FluxBootstrapGit("prod", **{"version": "2.8.8", "source": GitSource(URL), **arguments})


MISTAKES = [
    (lambda: GitSource("--upload-pack=touch"), "GitSource.url", "must start with"),
    (lambda: GitSource("ext::sh", auth=Existing("a")), "GitSource.url", "must start with"),
    (lambda: GitSource("file:///srv/fleet"), "GitSource.url", "must start with"),
    (lambda: GitSource("ssh://-oProxyCommand=touch/fleet", auth=Existing("a")), "GitSource.url", "no valid host"),
    (lambda: GitSource("-oProxyCommand=x@host.test:fleet", auth=Existing("a")), "GitSource.url", "no valid host"),
    (lambda: GitSource(URL, branch="--force"), "GitSource.branch", "Git accepts"),
    (lambda: GitSource(URL, branch="../main"), "GitSource.branch", "Git accepts"),
    (lambda: CommitOptions(review_branch="+main:main"), "CommitOptions.review_branch", "Git accepts"),
    (lambda: bootstrap(path="clusters/../../etc"), "path", "inside the source"),
    (lambda: bootstrap(path="--output=x"), "path", "start with"),
    (lambda: bootstrap(path=".Git/hooks"), "path", '".git"'),
    (lambda: bootstrap(source=GitSource(URL, tag="v1")), "source", "branch="),
    (lambda: bootstrap(source=OciSource("oci://host.test/apps")), "source", "GitSource(...)"),
    (
        lambda: bootstrap(source=GitSource(URL, sparse_checkout=["apps"]), path="apps2"),
        "GitSource.sparse_checkout",
        "Add it",
    ),
    (lambda: bootstrap(target_namespace="apps"), "target_namespace", "one of syncs"),
    (
        lambda: bootstrap(controllers=Controllers(components=["source-controller"])),
        "controllers",
        "kustomize-controller",
    ),
    (lambda: bootstrap(push_auth=Existing("a")), "push_auth", "SshAuth(...)"),
    (
        lambda: bootstrap(source=GitSource("git@host.test:a", auth=Existing("a")), push_auth=BasicAuth("a", "b")),
        "push_auth",
        "does not fit",
    ),
    (lambda: bootstrap(delete_files=True, commit_options={"push": False}), "delete_files", "Keep one"),
    (lambda: bootstrap(delete_files=True, shared_generation=1), "delete_files", "whether it is the last"),
    (lambda: bootstrap(shared_generation=True), "shared_generation", "Start with 1"),
    (lambda: bootstrap(shared_generation=0), "shared_generation", "Start with 1"),
    (lambda: bootstrap(shared_generation="2"), "shared_generation", "whole number"),
    (lambda: bootstrap(syncs=[Sync("a"), Sync("a")]), "syncs", "name of its own"),
    (lambda: bootstrap(syncs=[Sync("a", after=["b"]), Sync("b", after=["a"])]), "syncs", "a and b wait for each other"),
    (lambda: Sync("apps", pth="apps"), "pth", 'Did you mean "path"'),
    (lambda: CommitOptions(author_name="Me <me@example.test>"), "CommitOptions.author_name", "apart"),
    (lambda: CommitOptions(passphrase="a"), "CommitOptions.signing_key", "missing"),
]


@pytest.mark.parametrize(("mistake", "argument", "advice"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_a_mistake_is_refused_with_the_fix(mistake, argument, advice):
    with pytest.raises(OptionError, match=f"^{argument}: ") as raised:
        mistake()
    assert advice in raised.value.problem
