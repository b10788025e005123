"""A credential that Flux cannot read stops the run before the working one is touched."""

from cryptography.hazmat.primitives.serialization import load_ssh_private_key

from tests.e2e.story import config_map, files
from tests.unit.test_unusable_credentials import PASSPHRASE, pem


def test_an_encrypted_pkcs8_key_leaves_the_working_secret_in_place(cluster, git, stack):
    git.commit(files(apps=[config_map("hello")]))
    locked = pem(load_ssh_private_key(git.private_key.encode(), None), locked=True)
    stack.given |= {"locked": locked, "passphrase": PASSPHRASE}
    stack.flux(sync='path="apps"').up()
    before = cluster.list("Secret", "flux-system")

    auth = "SshAuth(pulumi.Output.secret(given.locked), given.known_hosts, passphrase=given.passphrase)"
    stack.flux(sync='path="apps"', auth=auth).up("--continue-on-error", fails=True).says("encrypted PKCS#8")
    assert before and cluster.list("Secret", "flux-system") == before
