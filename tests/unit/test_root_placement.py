"""Which files a root sees, and what Git's own release and edits of the program come to."""

import json
import posixpath

import pulumi
import pytest

from flux_components import BasicAuth, FluxBootstrapGit, GitSource, OptionError, OwnershipError, testing
from flux_components.bootstrap import git_managed, overlay, placement, root_files, write_rules
from flux_components.bootstrap.published_folder import PublishedFolder
from flux_components.bootstrap.repository import Repository
from flux_components.bootstrap.write_rules import Writer
from flux_components.model.field_sets import present_in
from flux_components.model.git_folders import GitFolder
from flux_components.model.marks import MANAGED_BY, as_restored, marks, owner_of
from flux_components.model.objects import Ref
from flux_components.model.secrecy import Secrecy
from tests.e2e.story import config_map, kustomization, manifest

FOLDER = "clusters/b/flux-system"
PLACE = GitFolder(url="ssh://git@git.example.test/fleet", branch="main", folder=FOLDER)
OWN = {f"{FOLDER}/kustomization.yaml": "resources: [gotk-components.yaml, ./gotk-sync.yaml]"}


class Branch:
    """A stand-in for a clone."""

    def __init__(self, files):
        self.files = {path: text.encode() for path, text in files.items()}

    def read(self, paths):
        return {one: self.files[one] for path in paths for one in self.files if f"{one}/".startswith(f"{path}/")}

    def find_in_folders(self, path, name):
        return [one for one in self.files if posixpath.split(posixpath.dirname(one))[0] == path and one.endswith(name)]


def way(files, **source):
    return placement.way_to_file(Repository(Branch(OWN | files), {}), FOLDER, "gotk-sync.yaml", {"spec": source})


@pytest.mark.parametrize(
    ("files", "is_plain"),
    [
        ({}, True),
        ({"clusters/b/kustomization.yaml": "\ufeffresources:\r\n- ./flux-system/\r\n- app.yaml\r\n"}, True),
        (
            {
                "clusters/b/Kustomization": "bases: [../shared]",
                "clusters/shared/kustomization.yml": "resources: [../b/flux-system]",
            },
            True,
        ),
        ({"clusters/b/kustomization.yaml": "resources: [flux-system/gotk-sync.yaml]"}, False),
        ({"clusters/b/kustomization.yaml": "resources: [flux-system]\npatches: []"}, False),
        ({"clusters/b/kustomization.yaml": "resources: ["}, False),
        ({f"{FOLDER}/kustomization.yaml": "resources: [gotk-components.yaml, gotk-sync.yaml, more.yaml]"}, False),
        ({".sourceignore": "/*\n!/clusters/"}, True),
    ],
)
def test_a_root_that_sees_its_folder_is_built_only_if_something_can_change_it(files, is_plain):
    assert overlay.changes_nothing(way(files), FOLDER) is is_plain


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"clusters/b/kustomization.yaml": "resources: [app.yaml, https://example.test/a]"}, {}, 'Add "flux-system"'),
        ({"clusters/b/kustomization.yaml": ""}, {}, "clusters/b/kustomization.yaml: it leaves out"),
        ({"clusters/b/kustomization.yaml": "resources: [., ../b, ../../../x]"}, {}, "it leaves out"),
        (
            {
                "clusters/b/kustomization.yaml": "resources: [flux-system]",
                f"{FOLDER}/kustomization.yaml": "resources: []",
            },
            {},
            'Add "gotk-sync.yaml"',
        ),
        ({"clusters/.sourceignore": "flux-system/"}, {}, "clusters/.sourceignore leaves out"),
        ({}, {"ignore": "gotk-*"}, "the source's ignore leaves out"),
        ({}, {"sparseCheckout": ["apps"]}, "sparse checkout leaves out"),
    ],
)
def test_a_root_that_would_not_see_its_files_is_refused_by_the_cause(files, source, message):
    with pytest.raises(OptionError, match=message):
        way(files, **source)


def root_at(path, branch="main"):
    source = manifest(
        "source.toolkit.fluxcd.io/v1", "GitRepository", "apps", "flux-system", spec={"ref": {"branch": branch}}
    )
    text = "\n---\n".join(map(json.dumps, (source, kustomization("flux-system", path))))
    return {posixpath.normpath(f"{path}/flux-system/gotk-sync.yaml"): text}


@pytest.mark.parametrize(
    ("files", "is_refused"),
    [
        (root_at("./"), True),
        (root_at("./clusters"), True),
        (root_at("./") | {"kustomization.yaml": "resources: [flux-system, clusters/b/flux-system]"}, True),
        (root_at("./") | {"kustomization.yaml": "resources: [flux-system]"}, False),
        (root_at("./") | {".sourceignore": "/clusters/"}, False),
        (root_at("./", branch="other"), False),
        (root_at("./clusters/a"), False),
        ({"flux-system/gotk-sync.yaml": "- [not, objects]"}, False),
    ],
)
def test_a_place_that_another_cluster_applies_is_refused(files, is_refused):
    branch = Branch(OWN | files)
    if is_refused:
        with pytest.raises(OwnershipError, match="That cluster would apply this one's Flux too"):
            placement.refuse_place_inside_another_root(branch, Repository(branch, {}), PLACE)
    else:
        placement.refuse_place_inside_another_root(branch, Repository(branch, {}), PLACE)


def test_a_cluster_may_move_into_a_folder_below_its_own_former_path():
    branch, former = Branch(OWN | root_at("./")), GitFolder(url=PLACE.url, branch="main", folder="flux-system")
    assert placement.refuse_place_inside_another_root(branch, Repository(branch, {}), PLACE, former) is None


def test_a_secret_that_git_delivers_is_not_ours_by_the_roots_marks():
    root = kustomization("flux-system", "./")
    root["metadata"]["annotations"] = marks(Ref.of(root), "us", "id", retained=False) | {MANAGED_BY: "git"}
    labels = {f"kustomize.toolkit.fluxcd.io/{key}": "flux-system" for key in ("name", "namespace")}
    for kind, owner in (("Secret", None), ("Service", "us")):
        item = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "labels": labels}}
        assert owner_of(as_restored(item, root)) == owner


def test_a_build_reads_what_lies_outside_its_folder():
    settings = {"patches": [{"path": "../../../common/tier.yaml"}], "configMapGenerator": [{"files": ["key=../text"]}]}
    files = {"common/tier.yaml": "a", "clusters/b/text": "b", f"{FOLDER}/kustomization.yaml": json.dumps(settings)}
    assert Repository(Branch(files | {"common/other.yaml": "c"}), {}).files_to_build(FOLDER).keys() == files.keys()


@pytest.mark.parametrize("text", ["", "# Later.", "\ufeff# Later.\r\n---\r\n"])
def test_files_with_only_comments_are_nobodys(text):
    assert PublishedFolder(Branch({f"{FOLDER}/gotk-sync.yaml": text}), FOLDER).root == {}


def release(version, **annotations):
    item = config_map("flux")
    item["metadata"] |= {"labels": {"app.kubernetes.io/version": f"v{version}"}, "annotations": annotations}
    return {"gotk-components.yaml": json.dumps(item).encode()}


@pytest.mark.parametrize(
    ("in_git", "writer", "is_refused"),
    [
        ("2.8.8", {"last_version": "2.8.3"}, False),
        ("2.8.3", {"last_version": "2.8.3"}, False),
        ("2.8.10", {"last_version": "2.8.10"}, False),
        ("2.8.10", {"last_version": "2.8.8"}, True),
        ("2.8.3", {"last_version": "2.8.8"}, True),
        ("2.8.10", {"last_version": "2.8.8", "adopt": True}, False),
        ("2.8.10", {}, True),
        ("2.8.10", {"last_files": root_files.digests_of(release("2.8.10"))}, False),
        ("2.8.3", {}, False),
    ],
)
def test_only_a_release_that_the_stack_put_there_is_replaced(in_git, writer, is_refused):
    arguments = ("the folder", release(in_git), release("2.8.8"), Writer(stacks=("us",), **writer))
    if is_refused:
        with pytest.raises(OwnershipError, match=f'version="{in_git}".*managed_by="git".*adopt=True once'):
            write_rules.check_release(*arguments)
    else:
        write_rules.check_release(*arguments)


def test_an_edit_of_a_seed_may_only_catch_up_with_git():
    last, in_git = root_files.digests_of(release("2.8.3")), release("2.8.8")
    git_managed.refuse_edits(PLACE, in_git, release("2.8.3"), last)
    git_managed.refuse_edits(PLACE, in_git, release("2.8.8", **{"kustomize.toolkit.fluxcd.io/prune": "disabled"}), last)
    with pytest.raises(OptionError, match=r"v2.8.8 -> v2.9.4"):
        git_managed.refuse_edits(PLACE, in_git, release("2.9.4"), last)


def test_only_fields_that_are_published_pass_to_flux():
    port = {".": {}, "f:containerPort": {}}
    main = {".": {}, "f:image": {}, "f:ports": {'k:{"containerPort":80,"protocol":"TCP"}': port}, "f:tty": {}}
    held = {"f:containers": {'k:{"name":"main"}': main, 'k:{"name":"added"}': {".": {}}}, "f:labels": {"f:added": {}}}
    published = {"containers": [{"name": "main", "image": "a", "ports": [{"containerPort": 80}]}], "labels": {}}
    del (expected := dict(main))["f:tty"]
    assert present_in(held, published) == {"f:containers": {'k:{"name":"main"}': expected}}


def test_under_the_mocks_a_flux_that_git_manages_has_its_seeded_objects():
    def program():
        source = GitSource("https://git.example.test/fleet", auth=BasicAuth("robot", "password"))
        flux = FluxBootstrapGit("prod", version="2.8.8", source=source, managed_by="git", retain=["crds"])
        pulumi.export("runs", [flux.version, flux.revision])

    result = testing.run(program)
    assert result.outputs == {"runs": ["2.8.8", f"main@sha1:{'0' * 40}"]}
    retained = {item.kind for item in result.objects if item.retained}
    assert retained == {"CustomResourceDefinition", "Namespace"} and "Deployment" in {
        item.kind for item in result.objects
    }
    assert not [one for one in result.resources if one.type.endswith(":Deployment")]


def test_our_marks_on_what_git_manages_do_not_say_that_it_holds_no_secret():
    item = config_map("a", "flux-system")
    item["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "flux-system"}
    item["metadata"]["annotations"] = marks(Ref.of(item), "us", "id", retained=False)
    assert not Secrecy().holds_secret(item)
    item["metadata"]["annotations"]["flux-components/managed-by"] = "git"
    assert Secrecy().holds_secret(item)
