"""A root in a real Git server or registry, and publishers for it that need no engine and no cluster."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from flux_components import FluxError
from flux_components.bootstrap import root_files
from flux_components.bootstrap.git_root import Wanted, plan_edits
from flux_components.bootstrap.published_folder import PublishedFolder, fingerprint
from flux_components.bootstrap.tags import Tags, WantedTag
from flux_components.bootstrap.write_rules import Writer
from flux_components.clients import oci
from flux_components.clients.git import CommitSettings, Remote, publish
from flux_components.model.marks import Owner
from flux_components.model.publishing import ARTIFACT, GENERATION, ROOT_ARTIFACT
from flux_components.render.bootstrap import published_files
from tests.e2e.story import config_map

SETTINGS = CommitSettings("Flux", "", "Set up Flux")


def root(generation=0, version="2.8.8", option="default"):
    sync = config_map("root")
    sync["metadata"]["annotations"] = {GENERATION: str(generation)} if generation else {}
    texts = published_files(version, [], [config_map("flux", release=version, option=option)], [sync])
    return {name: text.encode() for name, text in texts.items()}


def owner(stack, backend="first"):
    return Owner(owners=(f"acme/urn:pulumi:{stack}::fleet::component",), claim_id=f"{stack} in {backend}")


class Place:
    """`up` does what a bootstrap's publishing step does, and remembers what its state would."""

    def __init__(self):
        self._states = {}

    def up(self, stack, files, *, adopt=False, backend="first", **options):
        last = self._states.get((stack, backend))
        writer = replace(
            Writer.of(owner(stack, backend)),
            adopt=adopt,
            generation=root_files.generation_of(files),
            has_run=last is not None,
            last_generation=root_files.generation_of(last or {}),
            last_files=root_files.digests_of(last or {}),
            last_digest=last and packed(last).digest,
        )
        self._publish(files, writer, **options)
        self._states[stack, backend] = files

    def refusal(self, *arguments, **options):
        before = self.position()
        with pytest.raises(FluxError) as raised:
            self.up(*arguments, **options)
        assert self.position() == before
        return " ".join(str(raised.value).split())

    def holds(self, files):
        return {name: fingerprint(text) for name, text in self.files().items()} == {
            name: fingerprint(text) for name, text in files.items()
        }


class Folder(Place):
    def __init__(self, git):
        super().__init__()
        self.git, self.remote = git, Remote(git.url, git.ssh_credentials)

    def _publish(self, files, writer, folder="fleet", meanwhile=lambda: None):
        def edit(snapshot):
            edits = plan_edits(folder, PublishedFolder(snapshot, folder), Wanted(files, writer)).edits
            meanwhile()
            return edits

        publish(self.remote, "main", edit, SETTINGS)

    def position(self):
        return self.git.log()

    def files(self):
        return {path.removeprefix("fleet/"): text.encode() for path, text in self.git.files().items() if "gotk" in path}

    def overwrite(self, files):
        self.git.commit({f"fleet/{name}": files[name].decode() if name in files else None for name in root()})


class Tag(Place):
    def __init__(self, registry):
        super().__init__()
        self.registry, self.target = registry, oci.Target(f"oci://{registry.address}/fleet", registry.credentials())

    def _publish(self, files, writer, signer=None):
        wanted = WantedTag(target=self.target, tag="prod", package=packed(files), writer=writer, root=files)
        Tags().publish(replace(wanted, signer=signer))

    def position(self):
        return oci.tagged_digest(self.target, "prod")

    def files(self):
        return oci.read_files(self.target, self.position())

    def overwrite(self, files):
        oci.publish(self.target, oci.pack_files(files or {"other.yaml": b"{}"}, {}), "prod", None)

    def just_before(self, path, action):
        """Run `action` once, while the registry holds back the first write to this path."""

        def intercept(request):
            if request.method == "PUT" and path in request.path:
                self.registry.intercept = lambda _: None
                action()

        self.registry.intercept = intercept


def packed(files):
    return oci.pack_files(files, {ARTIFACT: ROOT_ARTIFACT})


def race(count, publisher):
    """The message of each publisher that was refused, and None for the others."""

    def outcome(number):
        try:
            publisher(number)
        except FluxError as error:
            return str(error)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(outcome, range(count)))


def all_at_once(count):
    """For `meanwhile`: nobody pushes until all have read the same commit."""
    barrier, thread = threading.Barrier(count, timeout=500), threading.local()

    def wait():
        if not vars(thread):
            thread.has_waited = True
            barrier.wait()

    return wait
