"""One Git repository, served over SSH and HTTPS."""

import contextlib
import os
import secrets
import shlex
import subprocess
import tempfile
from pathlib import Path

from . import tools
from .certificates import Authority
from .github_app import GitHubAppStandIn
from .service import Service
from .web import UNAUTHORIZED, HttpsServer, Response, basic

REPOSITORY = "repository.git"
AUTHOR = {"NAME": "Sandbox", "EMAIL": "git@sandbox.test"}


def become_new_user(monkeypatch, folder):
    """Give this process an empty home and temporary folder, and none of the user's Git, SSH or proxy set-up."""
    path = os.pathsep.join([*map(str, tools.git_path()), os.environ["PATH"]])
    for name in list(os.environ):
        if name.startswith(("GIT_", "SSH_", "GNUPG", "XDG_CONFIG")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for variable, name in (("HOME", "home"), ("TMPDIR", "tmp")):
        (folder / name).mkdir()
        monkeypatch.setenv(variable, str(folder / name))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", path)
    return folder / "home"


class GitServer(Service):
    def __init__(self, folder):
        super().__init__(folder)
        self.directory = self.folder / REPOSITORY
        self.username = "sandbox"
        self.password = secrets.token_hex(12)
        self.token = secrets.token_hex(16)
        self.read_only_password = secrets.token_hex(12)
        self._authority = Authority("sandbox Git")
        self.ca_pem = self._authority.pem
        self.client_certificate, self.client_key = self._authority.client_certificate(self.username)
        self.is_overloaded = False
        """While true, HTTPS answers 503."""
        self._github = GitHubAppStandIn()
        self.github_app_id = self._github.app_id
        self.github_client_id = self._github.client_id
        self.github_installation_id = self._github.installation_id
        self.github_installation_token = self._github.installation_token
        self.github_installation_owner = self._github.owner
        self._environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in AUTHOR.items()},
        }

    @property
    def github_app_key(self):
        return self._github.private_key

    @property
    def ssh_credentials(self):
        """The content of a Flux Secret for `url`."""
        return {"identity": self.private_key, "known_hosts": self.known_hosts}

    @property
    def https_credentials(self):
        """The content of a Flux Secret for `https_url`."""
        return {"username": self.username, "password": self.password, "ca.crt": self.ca_pem}

    @property
    def ssh_connections(self):
        """How many SSH connections there have been."""
        return self._ssh.connection_count

    def authorize(self, public_key_text, read_only=False):
        self._ssh.authorize(public_key_text, read_only)

    def revoke(self, public_key_text):
        self._ssh.revoke(public_key_text)

    def commit(self, files, branch="main"):
        """Write these files, delete those given as None, and return the commit's SHA. A new branch starts from main."""
        parent = self._tip(branch) or self._tip("main")
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch) / "index")}
            self._git("read-tree", parent or "--empty", **index)
            entries = "".join(self._index_entry(path, text) for path, text in files.items())
            self._git("update-index", "-z", "--index-info", input=entries, **index)
            tree = self._git("write-tree", **index)
        sha = self._git(
            "commit-tree", tree, *(["-p", parent] if parent else []), "-m", f"Change {', '.join(files)}"[:200]
        )
        self._git("update-ref", f"refs/heads/{branch}", sha)
        return sha

    def tag(self, name, sha=None):
        self._git("tag", "--force", name, sha or "refs/heads/main")

    def files(self, branch="main"):
        """The text of every file on a branch, by path. A missing branch has none."""
        if not (tip := self._tip(branch)):
            return {}
        rows = (row.split(maxsplit=3) for row in self._git("ls-tree", "-rz", tip).split("\0") if row)
        blobs = {path: sha for _mode, kind, sha, path in rows if kind == "blob"}
        return {path: self._output("cat-file", "blob", sha).decode(errors="replace") for path, sha in blobs.items()}

    def log(self, branch="main"):
        """The SHAs of a branch's commits, newest first. A missing branch has none."""
        return self._git("rev-list", tip).split() if (tip := self._tip(branch)) else []

    def all_objects(self):
        """The bytes of every object, also of those that no ref leads to."""
        return self._output("cat-file", "--batch", "--batch-all-objects")

    def run(self, *arguments, input=""):
        """Run Git in the served repository, and return what it prints."""
        return self._git(*arguments, input=input)

    def rejecting_pushes(self, branch=None):
        """While in the `with` block, a hook rejects pushes to this branch, or to any."""
        pattern = shlex.quote(f"refs/heads/{branch}") if branch else "*"
        refusal = 'echo "$ref is protected by the sandbox" >&2; exit 1'
        return self.before_pushes(f"while read -r old new ref; do case $ref in {pattern}) {refusal} ;; esac; done")

    def dying_mid_push(self):
        """While in the `with` block, the server is killed after it has a push's objects, and before it answers."""
        return self.before_pushes("kill -KILL $PPID")

    @contextlib.contextmanager
    def before_pushes(self, script):
        """While in the `with` block, this shell script is the pre-receive hook."""
        hook = self.directory / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
        try:
            yield
        finally:
            hook.unlink()

    def redirector(self, target=None):
        """The URL of another HTTPS server with this repository, which redirects to `target`, or within itself."""

        def respond(request):
            if not request.target.startswith("/moved.git"):
                return self._respond_to_credentials(request)
            return Response(301, headers={"Location": request.target.replace("/moved.git", target or f"/{REPOSITORY}")})

        return f"{self._serve(f'redirector-{secrets.token_hex(4)}', respond)}/moved.git"

    def hanging(self, command=None):
        """While in the `with` block, SSH lets clients in and never answers this command (git-receive-pack), or any."""
        return self._ssh.hanging(command)

    def _start(self):
        from .git_ssh import SshServer  # Slow to import, and most tests have no Git server.

        self._git("init", "--bare", "--initial-branch=main")
        with (self.directory / "config").open("a") as config:
            config.write("[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n")
        self._ssh = self._cleanup.enter_context(SshServer(self.directory, self._environment))
        self.url = f"ssh://git@127.0.0.1:{self._ssh.port}/{REPOSITORY}"
        self.private_key = self._ssh.private_key
        self.known_hosts = self._ssh.known_hosts

        https = self._serve("https", self._respond_to_credentials)
        self.https_url = f"{https}/{REPOSITORY}"
        self.github_api_url = https + GitHubAppStandIn.PREFIX
        self.mtls_url = f"{self._serve('mtls', self._run_backend, wants_client_certificate=True)}/{REPOSITORY}"

    def _serve(self, name, respond, **options):
        server = HttpsServer(self.folder / name, respond, self._authority, "git.sandbox.test", **options)
        return f"https://{self._cleanup.enter_context(server).address}"

    def _respond_to_credentials(self, request):
        if self.is_overloaded:
            return Response(503, b"Come back later\n")
        if request.target.startswith(GitHubAppStandIn.PREFIX):
            return self._github.respond(request)
        if request.headers.get("Authorization") == basic(self.username, self.read_only_password):
            writes = "git-receive-pack" in request.target
            return Response(403, b"Forbidden\n") if writes else self._run_backend(request)
        accepted = (
            basic(self.username, self.password),
            f"Bearer {self.token}",
            basic("x-access-token", self._github.installation_token),
        )
        return self._run_backend(request) if request.headers.get("Authorization") in accepted else UNAUTHORIZED

    def _run_backend(self, request):
        path, _, query = request.target.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": self.username,
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        environment = self._environment | variables
        result = subprocess.run(
            ["git", "http-backend"], env=environment, input=request.body, capture_output=True, timeout=60
        )
        head, _, body = result.stdout.partition(b"\r\n\r\n")
        if not head:
            return Response(500, result.stderr)
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)

    def _tip(self, branch):
        return self._git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def _index_entry(self, path, text):
        path = Path(path).as_posix()
        if text is None:
            return f"0 {'0' * 40}\t{path}\0"
        return f"100644 {self._git('hash-object', '-w', '--stdin', input=text)}\t{path}\0"

    def _git(self, *arguments, **options):
        return self._output(*arguments, **options).decode().strip()

    def _output(self, *arguments, input="", **variables):
        environment = self._environment | variables | {"GIT_DIR": str(self.directory)}
        result = subprocess.run(
            ["git", *arguments], cwd=self.folder, env=environment, input=input.encode(), capture_output=True, timeout=60
        )
        if result.returncode:
            raise RuntimeError(f"git {' '.join(arguments)} failed:\n{result.stderr.decode()}")
        return result.stdout
