import pytest

from flux_components.clients.kube import kubeconfig
from flux_components.errors import UnreachableError

KUBECONFIG = """\
current-context: prod
contexts: [{name: prod, context: {cluster: a, user: b}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: b, user: {token: hunter2}}]
"""


def selected(text):
    return kubeconfig.select({"kubeconfig": text})


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("token: hunter2", "exec: hunter2", 'user "b" cannot be used: exec must be a mapping.'),
        ("token: hunter2", "exec: {command: a, args: hunter2}", "exec.args must be a list."),
        ("token: hunter2", "as-groups: hunter2", "as-groups must be a list."),
        ("token: hunter2", "tokenFile: [hunter2]", "tokenFile must be text."),
        ("token: hunter2", "token: !hunter2 a", "has a tag with no meaning here (line 4)."),
        ("token: hunter2", "token: 'hunter2", "is not valid YAML"),
        ("users: [{name: b, user: {token: hunter2}}]", "users: 1", "users must be a list."),
        # As text it would be true, and the server's certificate would go unchecked.
        ("{server:", '{insecure-skip-tls-verify: "false", server:', "insecure-skip-tls-verify must be true or false."),
        ("127.0.0.1:1", "a:hunter2@[::1", "has no valid host and port in server."),
        ("{server:", "{proxy-url: 'http://a:hunter2', server:", "has no valid host and port in proxy-url."),
        ("{server:", "{proxy-url: 'http://a b', server:", "has no valid host and port in proxy-url."),
        ("cluster: a,", "cluster: c,", 'no server for the cluster of the context "prod".'),
        ("current-context: prod", "", "has no current-context. Set it, or a context, to one of: prod."),
    ],
)
def test_a_mistake_is_named_and_no_credential_is_shown(old, new, complaint):
    with pytest.raises(UnreachableError) as refusal:
        selected(KUBECONFIG.replace(old, new))
    assert complaint in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_broken_entry_that_is_not_used_does_no_harm():
    assert selected(KUBECONFIG.replace("users: [", "users: [{name: c, user: {exec: 1}}, ")).user == {"token": "hunter2"}


def test_no_means_false_as_it_does_to_kubectl():
    text = KUBECONFIG.replace("{server:", "{insecure-skip-tls-verify: no, server:")
    assert selected(text).cluster["insecure-skip-tls-verify"] is False
