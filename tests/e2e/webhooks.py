"""Calls a Receiver of the sandbox as GitHub would."""

import hmac
import urllib.error
import urllib.request

from tests.sandbox import wait_until


def call(url, path, token, event="push"):
    body = b'{"ref": "refs/heads/main"}'
    signature = hmac.digest(token.encode(), body, "sha256").hex()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-Hub-Signature-256": f"sha256={signature}",
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url + path, body, headers), timeout=30) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def assert_only_a_signed_call_fetches(cluster, git, source, path, token):
    """The source's interval must be far longer than the test."""

    def look():
        live = cluster.get("GitRepository", source, "flux-system")
        request = live["metadata"]["annotations"].get("reconcile.fluxcd.io/requestedAt")
        return request, live["status"]["artifact"]["revision"]

    before, commit = look(), git.commit({"README.md": "Called for."})
    assert call(cluster.receiver_url(), path, "another token") == 400
    assert look() == before
    assert call(cluster.receiver_url(), path, token) == 200
    wait_until(lambda: look()[1].endswith(commit), what="the source to fetch")
