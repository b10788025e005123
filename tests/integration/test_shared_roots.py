"""Many publishers on one root, in a real Git server and a real registry. Each test runs on both, if it can."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from flux_components import FluxError
from flux_components.bootstrap.git_root import delete_files
from flux_components.bootstrap.published_folder import fingerprint
from flux_components.clients import oci
from flux_components.model.claim import ClaimRecord, Scope
from flux_components.model.git_folders import GitAccess, PublishedFiles
from flux_components.run.run import Run
from tests.integration.distribution_origins import isolate
from tests.root_places import Folder, Tag, all_at_once, owner, packed, race, root
from tests.sandbox import SecureRegistry
from tests.sandbox.certificates import new_key, private_pem
from tests.sandbox.git import become_new_user
from tests.sandbox.web import Response


@pytest.fixture
def folder(monkeypatch, tmp_path, git):
    become_new_user(monkeypatch, tmp_path)
    return Folder(git)


@pytest.fixture
def tag(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    with SecureRegistry(tmp_path / "registry") as registry:
        # In place of the public authorities, which take longer to load than a request takes.
        (tmp_path / "ca.pem").write_text(registry.ca_pem)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        yield Tag(registry)


@pytest.fixture(params=["folder", "tag"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("generation", [0, 1])
def test_a_race_between_different_options_in_git_has_one_winner(folder, generation):
    wanted, wait = [root(generation, option=f"option-{number % 2}") for number in range(4)], all_at_once(4)
    outcomes = race(4, lambda number: folder.up(number, wanted[number], meanwhile=wait))
    assert len(folder.git.log()) == 1
    assert [outcome is None for outcome in outcomes] == [folder.holds(files) for files in wanted]


def test_publishers_that_race_on_one_tag_all_succeed_with_one_digest(tag):
    assert race(8, lambda number: tag.up(number, root(1))) == [None] * 8
    assert tag.holds(root(1))


def test_only_a_new_generation_changes_a_shared_root(place):
    place.up("a", root(1))
    first = place.position()
    place.up("b", root(1))
    assert place.position() == first

    message = place.refusal("b", root(1, option="mine"), adopt=True)
    assert "option default -> mine" in message and "shared_generation=2" in message
    assert "with other content" in place.refusal("a", root(1, "2.9.4"))
    assert "is missing" in place.refusal("a", root(), adopt=True)

    place.up("b", root(2, "2.9.4"))
    assert place.holds(root(2, "2.9.4"))
    assert "has moved on to 2" in place.refusal("new", root(1, "2.9.4"))
    for generation in (1, 2, 3):
        assert "would downgrade every cluster" in place.refusal("new", root(generation), adopt=True)
    place.up("a", root(3, "2.9.3"))
    assert place.holds(root(3, "2.9.3"))


@pytest.mark.parametrize(("theirs", "ours"), [(1, 1), (1, 0), (0, 1)])
def test_a_shared_path_gets_no_second_root_for_another_namespace(folder, theirs, ours):
    folder.git.commit({f"platform/{name}": text.decode() for name, text in root(theirs).items()})
    assert '"platform" already holds Flux' in folder.refusal("a", root(ours), adopt=True)


def test_a_stack_that_is_behind_does_not_put_its_root_in_the_place_of_a_lost_one(place):
    place.up("behind", root(1))
    place.up("current", root(2))
    place.overwrite({})
    assert "has lost generation 1" in place.refusal("behind", root(1))
    place.overwrite(root(version="2.8.3"))
    assert "has lost generation 1" in place.refusal("behind", root(1), adopt=True)
    place.up("behind", root(3))
    assert place.holds(root(3))


def test_an_edit_or_a_revert_in_git_stays_until_a_new_generation(folder):
    folder.up("a", root(1))
    folder.up("a", root(2, option="broken"))
    folder.overwrite(root(1))
    assert "has lost generation 2" in folder.refusal("a", root(2, option="broken"))
    folder.up("a", root(1))
    folder.overwrite(root(1, option="by hand"))
    assert "to undo an edit by hand" in folder.refusal("a", root(1))


def test_a_moved_tag_is_set_back_to_the_latest_generation_only(tag):
    tag.up("a", root(1))
    tag.up("a", root(2))
    tag.overwrite({})
    assert "has moved on to 2" in tag.refusal("new", root(1), adopt=True)
    assert "claimed generation 2" in tag.refusal("new", root(2, option="mine"), adopt=True)
    tag.up("a", root(2))
    assert tag.holds(root(2))


def test_a_root_that_is_not_shared_changes_only_for_the_stack_that_wrote_it(place):
    place.up("writer", root())
    place.up("follower", root())
    for wanted in (root(option="mine"), root(1)):
        assert "adopt=True" in place.refusal("follower", wanted)
    place.up("writer", root(version="2.9.4"))
    assert "shared_generation=1" in place.refusal("follower", root())

    place.up("follower", root(version="2.9.4", option="mine"), adopt=True)
    assert "adopt=True" in place.refusal("writer", root(version="2.9.4"))
    place.up("follower", root(1, "2.9.4"))
    place.up("writer", root(1, "2.9.4"))
    assert place.holds(root(1, "2.9.4"))


@pytest.mark.parametrize("generation", [0, 1])
def test_another_tools_root_is_taken_only_with_adopt(place, generation):
    place.overwrite(root(option="theirs"))
    assert "adopt=True" in place.refusal("a", root(generation))
    place.up("a", root(generation), adopt=True)
    assert place.holds(root(generation))


def test_the_writer_repairs_its_files_and_only_it_deletes_them(folder):
    folder.up("writer", root())
    folder.overwrite(root(option="by hand"))
    folder.up("writer", root())
    fingerprints = {name: fingerprint(text) for name, text in root().items()}

    def delete_as(stack, backend="first"):
        claim = ClaimRecord(
            cluster="",
            namespace="fleet",
            objects={},
            timeout=1,
            scope=Scope(**vars(owner(stack, backend))),
            published_files=PublishedFiles(
                url=folder.git.url, branch="main", folder="fleet", fingerprints=fingerprints, message="Remove"
            ),
            git_access=GitAccess(credentials=folder.git.ssh_credentials, author_name="Flux"),
        )
        delete_files(Run(), claim, force=False)

    delete_as("follower")
    delete_as("writer", "second")
    assert folder.holds(root())
    delete_as("writer")
    assert folder.git.files() == {}


def test_stacks_of_one_name_in_two_backends_do_not_undo_each_others_changes(place):
    place.up("prod", root())
    # This one cannot be told from the first after its destroy.
    place.up("prod", root(option="second"), backend="second")
    assert "adopt=True" in place.refusal("prod", root())
    place.up("prod", root(), adopt=True)
    assert "adopt=True" in place.refusal("prod", root(option="second"), backend="second")
    place.up("prod", root(option="next"))
    assert place.holds(root(option="next"))


def reformatted(files):
    return {name: b"# Another release's layout.\r\n" + text.replace(b"\n", b"\r\n") for name, text in files.items()}


@pytest.mark.parametrize("generation", [0, 1])
def test_formatting_alone_changes_no_root(place, generation):
    place.up("a", root(generation))
    first = place.position()
    for stack in ("a", "b"):
        place.up(stack, reformatted(root(generation)))
    assert place.position() == first


def test_a_moved_tag_is_set_back_to_the_claimed_artifact_if_that_holds_the_same_objects(tag):
    tag.up("a", root(1))
    first = tag.position()
    tag.overwrite({})
    tag.up("b", reformatted(root(1)))
    assert tag.position() == first


def test_another_text_of_the_same_objects_is_kept_only_if_it_is_known_to_be_ours(tag):
    first_key, second_key = (oci.Signer(key=private_pem(new_key())) for _ in range(2))
    tag.up("a", root(), signer=first_key)
    first = tag.position()
    tag.up("b", reformatted(root()), signer=first_key)
    tag.up("a", reformatted(root()), signer=second_key)
    assert tag.position() == first and oci.is_signed(tag.target, first, second_key)

    strangers = packed(reformatted(reformatted(root())))
    oci.publish(tag.target, strangers, "prod", None)
    tag.up("a", root(), signer=first_key, adopt=True)
    assert tag.position() == first and not oci.is_signed(tag.target, strangers.digest, first_key)


def test_a_rival_that_claims_first_keeps_the_tag(tag):
    tag.just_before("/manifests/generation-", lambda: tag.up("quick", root(1, option="quick")))
    with pytest.raises(FluxError, match="another run has claimed generation 1"):
        tag.up("slow", root(1))
    tag.up("late", root(1, option="quick"))
    assert tag.holds(root(1, option="quick"))


def test_a_rival_that_comes_between_the_claim_and_the_move_is_refused(tag):
    refusals = []
    tag.just_before("/manifests/prod", lambda: refusals.append(tag.refusal("rival", root(1, option="rival"))))
    tag.up("first", root(1))
    assert "another run has claimed generation 1" in refusals[0]
    assert tag.holds(root(1))


def test_a_slow_publisher_gives_the_tag_back_to_a_later_generation(tag):
    tag.just_before("/manifests/prod", lambda: tag.up("quick", root(2)))
    with pytest.raises(FluxError, match="has moved on to 2"):
        tag.up("slow", root(1))
    assert tag.holds(root(2))


def test_claims_are_found_on_any_page_and_a_list_that_lags_moves_no_tag(tag):
    def one_to_a_page(request):
        if request.path.endswith("/tags/list"):
            page = int(parse_qs(urlsplit(request.target).query).get("page", ["0"])[0])
            tags = ["other"] * 3 + (json.loads(tag.registry.forward(request).body).get("tags") or [])
            link = {"Link": f'</v2/fleet/tags/list?page={page + 1}>; rel="next"'} if tags[page + 1 :] else {}
            return Response(200, json.dumps({"tags": tags[page : page + 1]}).encode(), link)

    tag.registry.intercept = one_to_a_page
    tag.up("a", root(2))
    tag.overwrite({})
    assert "has moved on to 2" in tag.refusal("b", root(1), adopt=True)

    tag.registry.intercept = lambda request: Response(200, b'{"tags": null}') if "/tags/" in request.path else None
    assert "lists new tags at once" in tag.refusal("a", root(3))
