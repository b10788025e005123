"""Whether what a controller of Flux's complains of can heal. Its reasons are too coarse, so the words decide."""

import re

from flux_components.readiness.verdicts import Outlook


def _any_of(*signs: str) -> re.Pattern[str]:
    return re.compile("|".join(signs), re.IGNORECASE)


LACKS = _any_of(
    r'\b(secret|configmap|namespace|serviceaccount)s? "[^"]*" not found',
    "no matches for |failed to get restmapping",
    "(?<!namespace not specified: )the server could not find the requested resource",
)
WEBHOOK = _any_of("failed calling webhook", "conversion webhook for .* failed")
NO_ARTIFACT = _any_of(
    "artifact not found|failed to download|no artifact available", r'\.source\.toolkit\.fluxcd\.io "[^"]*" not found'
)
_OUTAGE = _any_of(
    # Go's network stack, and curl's under the `git` that fetches a remote base.
    r"\b(dial|read|write) (tcp|udp)|no such host|server misbehaving|i/o timeout|handshake timeout|: (unexpected )?EOF",
    "connection (refused|reset|timed out|lost)|broken pipe|no route to host|network is unreachable|GOAWAY",
    r"deadline exceeded|context canceled|Client\.Timeout|could not resolve host|failed to connect to",
    r"(status( ?code)?|returned error):? \"?(408|429|5\d\d)\b|too ?many ?requests|rate limit|throttl",
    "internal server error|bad gateway|service unavailable|gateway time-?out",
    # An API server that is loaded or restarting.
    "etcdserver: (request timed out|leader changed|no leader)|unable to handle the request|time allotted",
    "request did not complete within|the object has been modified|try again later|apiserver is shutting down",
    "unable to retrieve the complete list of server APIs|timeout waiting for: |because it is being terminated",
)
_REFUSAL = _any_of(
    "unable to authenticate|authentication (required|failed)|authorization ?(failed|failure|permission)",
    r"unauthorized|forbidden|\bdenied\b|(access|permission)_?denied|not authorized|status( ?code)?:? \"?40[13]\b",
    "access ?key ?id|signature we calculated|InvalidIdentityToken|InvalidClientTokenId|AADSTS",
    # Hosts hide a repository from a credential that may not read it.
    "repository not found|could not be found or you don't have permission|TF401019",
)
_MISTAKE = _any_of(
    "couldn't find remote ref|reference not found|object not found|unable to resolve ref|repository is empty",
    "no match found for semver|semver.* parse error|failed to sparse checkout",
    r"MANIFEST_UNKNOWN|NAME_UNKNOWN|404 Not Found|bucket '[^']*' (not found|does not exist)",
    "knownhosts: |x509: |HTTP response to HTTPS client|invalid '[^']*' auth option|ssh: no key found",
)
_FETCH_FAILURES = ("GitOperationFailed", "OCIArtifactPullFailed", "ReadOperationFailed", "BucketOperationFailed")


def outlook(kind: str, reason: str, message: str) -> Outlook:
    """A fetch that fails in an unknown way may heal. A build or an apply that does is taken for a mistake."""
    if any(signs.search(message) for signs in (_OUTAGE, WEBHOOK, LACKS, NO_ARTIFACT)):
        return Outlook.PASSING
    if _MISTAKE.search(message):
        return Outlook.LASTING
    # Of an apply, "forbidden" and "denied" are the cluster's own rules. SOPS asks a cloud for its data key.
    logs_in = kind not in ("Kustomization", "FluxInstance", "ResourceSet", "HelmRelease") or "data key" in message
    if reason == "AuthenticationFailed" or (logs_in and _REFUSAL.search(message)):
        return Outlook.REFUSED
    return Outlook.PASSING if reason in _FETCH_FAILURES else Outlook.LASTING
