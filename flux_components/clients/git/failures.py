"""Turns what a failed Git printed into an error that names the cause and the way on."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from flux_components.clients.git.errors import GitError, GitUnavailableError, LostRaceError
from flux_components.clients.processes import Outcome

_QUOTED_LINES = 20
_QUOTED_LINE_LENGTH = 400
_NOISE = re.compile(
    r"(remote: *)?((Enumerating|Counting|Compressing|Writing|Receiving|Unpacking) objects|Resolving deltas|Total \d"
    r"|Delta compression|$)|hint:|To |Done$|@@@|Please make sure you have|and the repository exists"
    r"|error: failed to push some refs|warning: filtering not recognized"
)
_PASSING = re.compile(r"(kex|ssh)_exchange_identification|returned error: (429|50[234])")
_NO_LOGIN = re.compile(r"Authentication failed|could not read (Username|Password)|returned error: 30\d")
_RACE = re.compile(
    r"\[rejected\]|cannot lock ref|failed to (update ref|lock)|incorrect old value|reference already exists"
    r"|non-fast-forward|shallow update not allowed|already been updated by another client"
    # Once no branch is at the parent any more, Git tries to send the parent too, whose files were never fetched.
    r"|(?<!remote: )(fatal|error): (unable to read|missing blob object|bad object) '?[0-9a-f]{40}",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"\[remote rejected\].*(declined|protected)")
_READ_ONLY = re.compile(
    r"read.only|write access|not allowed to (push|upload|write)|permission to \S+ denied|returned error: 403",
    re.IGNORECASE,
)
_CAUSES = (
    (r"unknown option: --config-env", "needs a newer Git. Install Git 2.32 or newer."),
    (r"ssh: (command )?not found|cannot run ssh", "needs `ssh`, which is not on PATH. Install OpenSSH's client."),
    (
        r"HOST IDENTIFICATION HAS CHANGED|host key for \S+ has changed|REVOKED HOST KEY",
        "showed a host key other than the known one. If the host's owner has changed it, update known_hosts.",
    ),
    (
        r"Host key verification failed",
        "showed an unknown host key. Check it with the host's owner, and add it to known_hosts.",
    ),
    (
        r"Permission denied \(|Permission denied, please|Too many authentication failures",
        "refused the SSH key. Check the key and the URL's user, and that the repository has the public key.",
    ),
    (
        r"tunnel through the proxy|CONNECT (tunnel failed|aborted)|proxy after CONNECT|resolve proxy|error: 407|SOCKS5",
        "could not be reached through the proxy. Check the proxy's address and its login.",
    ),
    (
        r"certificate required|bad certificate|unknown ca|client certificate|key or certificate file|private key file",
        "did not get a client certificate that it accepts. Check tls.crt and tls.key.",
    ),
    (
        r"certificate verif|SSL certificate|certificate subject name|server verification failed|CA cert|trust anchors",
        "has a certificate that is not trusted. For a private CA, pass its certificate, and check the host's name.",
    ),
    (r"returned error: 30\d", "redirects, and this credential is never sent on. Use the URL that it redirects to."),
    (
        r"Authentication failed|Access denied|returned error: 40[13]",
        "refused the credential. Check that it is right, has not expired, and may read this repository.",
    ),
    (
        r"could not read (Username|Password)|unable to get password",
        "asks for a login, and there is none for that host. Pass a credential, or set up a Git credential helper. "
        "If the URL redirects to another host, use that host's URL.",
    ),
    (
        r"repository (\S+ )?not found|not appear to be a git repo|could not be found|does not exist|error: 404",
        "was not found. Check the URL, that the repository exists, and that the credential may see it.",
    ),
    (r"mismatched (algorithms|object format)", "uses SHA-256, which Flux cannot read. Use a SHA-1 repository."),
    (
        r"resolve host|Connection refused|Failed to connect|Couldn't connect|timed out|No route to|is unreachable",
        "could not be reached. Check the host and the port, the network and any proxy.",
    ),
)


def found_nothing(fetch: Outcome) -> bool:
    """A shallow fetch fails when no branch matches: under Git's older protocol with these words, else with none."""
    complaints = re.findall(r"(?:fatal|error): (.*)", fetch.stderr)
    return complaints[:1] == ["no matching remote head"] or (fetch.status == 1 and not complaints)


def is_passing(outcome: Outcome) -> bool:
    """Whether a busy server turned the connection away."""
    return not outcome.timed_out and bool(_PASSING.search(outcome.stderr)) and "the proxy" not in outcome.stderr


def lacks_login(outcome: Outcome) -> bool:
    """Whether Git stopped where it was asked for a login, or at a redirect that its login may not follow."""
    return not outcome.succeeded and bool(_NO_LOGIN.search(outcome.stderr))


def of_fetch(url: str, outcome: Outcome, secrets: Iterable[str]) -> GitError:
    cause = _cause(outcome) or "could not be read. Check the URL and the server, and try again."
    return GitUnavailableError(f"{url} {cause}{quoted(outcome.stderr, secrets)}")


def of_push(url: str, branch: str, outcome: Outcome, secrets: Iterable[str]) -> GitError:
    printed = f"{outcome.stderr}\n{outcome.stdout.decode(errors='replace')}"
    words = quoted(printed, secrets)
    unsure = "The push may have landed; running again is safe."
    if outcome.timed_out:
        return GitUnavailableError(f"{url} {_cause(outcome)} {unsure}{words}")
    if _RACE.search(printed) and not _DECLINED.search(printed):
        return LostRaceError(words)
    if "[remote rejected]" in printed:
        return GitError(
            f'{url} rejected the push to "{branch}". '
            f"Meet the server's rule, or for a protected branch push to another one for review.{words}"
        )
    if _READ_ONLY.search(printed):
        return GitError(f"{url} lets this credential read but not write. Push with one that has write access.{words}")
    if cause := _cause(outcome):
        return GitUnavailableError(f"{url} {cause}{words}")
    return GitUnavailableError(f'{url} broke off the push to "{branch}". {unsure}{words}')


def quoted(printed: str, secrets: Iterable[str] = ()) -> str:
    """A program's last words, indented, without progress, control characters or credentials."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        printed = printed.replace(secret, "***").replace(quote(secret, safe="", errors="replace"), "***")
    # The user's `insteadOf` or proxy variable may hold a login.
    printed = re.sub(r"(?<=://)[^/\s]+@", "", printed)
    printed = re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", printed)
    lines = (" ".join(line.split()) for line in printed.splitlines())
    kept = [line[:_QUOTED_LINE_LENGTH] for line in lines if not _NOISE.match(line)]
    return "".join(f"\n  {line}" for line in kept[-_QUOTED_LINES:])


def _cause(outcome: Outcome) -> str | None:
    if outcome.timed_out:
        return f"{outcome.timed_out}. Check the server, the network and any proxy."
    return next((cause for pattern, cause in _CAUSES if re.search(pattern, outcome.stderr, re.IGNORECASE)), None)
