"""Every kind of source, ref and credential, fetched by the real source-controller."""

import base64
import json
import textwrap

import pytest

from tests.e2e import sops, story
from tests.e2e.artifacts import cosign_sign, flux_push, run_tool
from tests.e2e.story import config_map, files
from tests.sandbox import BucketServer, ProxyServer, SecureRegistry

NAMED_BY_SYNC = config_map("${sync}")


def syncs(stack, **sources):
    """A program with one sync for each source. Each delivers a ConfigMap of its own name."""
    lines = [
        f'sync = FluxSync("{name}", install=install, variables={{"sync": "{name}"}}, source={source})\n'
        f'pulumi.export("{name}", sync.revision)'
        for name, source in sources.items()
    ]
    return stack.flux(
        'controllers={"components": "source-controller,kustomize-controller"}', None, after="\n".join(lines)
    )


def delivered(cluster):
    return {item["metadata"]["name"] for item in cluster.list("ConfigMap", "default")} - {"kube-root-ca.crt"}


def test_git_refs_and_credentials(cluster, git, stack):
    first = git.commit(files(root=[NAMED_BY_SYNC]))
    git.tag("1.10")
    git.tag("v1.2.0")
    second = git.commit({"README.md": "two"})
    git.tag("v2.0.0")
    third = git.commit({"README.md": "three"}, branch="on")
    names = ("https_url", "mtls_url", "username", "password", "token", "ca_pem", "client_certificate", "client_key")
    names += ("github_api_url", "github_app_id", "github_installation_id", "github_app_key")
    stack.given |= {name: getattr(git, name) for name in names}
    stack.given |= {
        "windows_key": "\ufeff" + git.private_key.strip().replace("\n", "\r\n"),
        "windows_hosts": f"# scanned by hand\r\n\r\n{git.known_hosts.strip()} the git server",
        "proxied_url": git.https_url.replace("127.0.0.1", "git.sandbox.test"),
    }
    ssh, tls = "auth=SshAuth(given.key, given.known_hosts)", "tls=Tls(ca=given.ca_pem)"
    with ProxyServer(username="gate", password="p@ss: word") as proxy:
        stack.given["proxy"] = proxy.address
        syncs(
            stack,
            typed="GitSource(given.url + '/', auth=SshAuth(given.windows_key, given.windows_hosts))",
            branch=f'GitSource(given.url, branch="on", {ssh})',
            tag=f'GitSource(given.url, tag="1.10", {ssh})',
            semver=f'GitSource(given.url, semver="~1.2", {ssh})',
            commit=f'GitSource(given.url, commit="{first}", {ssh})',
            ref=f'GitSource(given.url, ref="refs/heads/on", {ssh})',
            basic=f"GitSource(given.https_url, auth=BasicAuth(given.username, given.password + '\\n'), {tls})",
            mutual="""GitSource(given.mtls_url,
                tls=Tls(ca=given.ca_pem, certificate=given.client_certificate, key=given.client_key))""",
            app=f"""GitSource(given.https_url, {tls}, auth=GitHubAppAuth(app_id=int(given.github_app_id),
                installation_id=given.github_installation_id, private_key=given.github_app_key,
                base_url=given.github_api_url))""",
            proxied=f"""GitSource(given.proxied_url, auth=BearerAuth(given.token), {tls},
                proxy=Proxy(given.proxy, username="gate", password="p@ss: word"))""",
        ).up()
        assert any(host.startswith("git.sandbox.test:") for host in proxy.connections)

    on_main = dict.fromkeys(("typed", "basic", "mutual", "app", "proxied"), f"main@sha1:{second}")
    assert stack.outputs() == on_main | {
        "branch": f"on@sha1:{third}",
        "tag": f"1.10@sha1:{first}",
        "semver": f"v1.2.0@sha1:{first}",
        "commit": f"sha1:{first}",
        "ref": f"refs/heads/on@sha1:{third}",
    }
    assert delivered(cluster) == stack.outputs().keys()


def test_oci_and_bucket_sources(tmp_path, cluster, stack):
    with SecureRegistry(tmp_path / "registry") as registry, BucketServer(tmp_path / "bucket") as bucket:
        open_url = f"{registry.open_address}/team/apps"
        digest = flux_push(tmp_path, f"{open_url}:1.0.0", NAMED_BY_SYNC)
        for pair in ("signer", "other"):
            run_tool(tmp_path, "cosign", "generate-key-pair", f"--output-key-prefix={pair}")
        cosign_sign(tmp_path, "signer", f"{open_url}@{digest}")
        bucket.put("apps/map.yaml", json.dumps(NAMED_BY_SYNC))
        login = base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
        stack.given |= {
            "oci": f"oci://{registry.address}/team/apps",
            "login": [registry.username, registry.password],
            "config": json.dumps({"auths": {registry.address: {"auth": login}}}),
            "ca": registry.ca_pem,
            "keys": [(tmp_path / f"{pair}.pub").read_text() for pair in ("other", "signer")],
            "bucket_keys": [bucket.access_key, bucket.secret_key],
        }
        private = "auth=BasicAuth(*given.login), tls=Tls(ca=given.ca)"
        sources = {
            "tag": f'OciSource(given.oci, tag="1.0.0", {private})',
            "semver": 'OciSource(given.oci, semver="1.x", auth=DockerConfigAuth(given.config), tls=Tls(ca=given.ca))',
            "digest": f'OciSource("{open_url}", digest="{digest}", insecure=True)',
            "bucket": f"""BucketSource("{bucket.bucket}", endpoint="http://{bucket.endpoint}/", insecure=True,
                prefix="apps/", auth=AccessKeyAuth(*given.bucket_keys))""",
        }
        verified = f'OciSource(given.oci, tag="1.0.0", {private}, verify=%s)'
        syncs(stack, **sources, signed=verified % "given.keys[0]").up(fails=True).says("no matching signatures")
        assert "signed" not in delivered(cluster)
        syncs(stack, **sources, signed=verified % "given.keys").up()

    assert delivered(cluster) == {*sources, "signed"}
    assert stack.outputs()["signed"] == f"1.0.0@{digest}"
    conditions = cluster.get("OCIRepository", "signed", "flux-system")["status"]["conditions"]
    assert {"type": "SourceVerified", "status": "True"}.items() <= next(
        c for c in conditions if c["type"] == "SourceVerified"
    ).items()


@pytest.mark.matrix
def test_decryption_health_checks_a_target_namespace_and_a_service_account(cluster, git, stack):
    age_key = sops.new_age_key()
    git.commit(files(apps=[sops.encrypted_secret("database", "hunter2", age_key), story.deployment("web")]))
    cluster.apply(story.namespace("shop"))
    stack.given["age_key"] = age_key.replace("\n", "\r\n")
    sync = 'path="apps", decryption=Sops(age_key=given.age_key), health_checks=True, target_namespace="shop"'
    forbidden = stack.flux(sync=f'{sync}, service_account="nobody"').up(fails=True)
    assert "system:serviceaccount:flux-system:nobody" in story.withheld_message(cluster, forbidden)

    stack.flux(sync=sync).up()
    assert base64.b64decode(cluster.get("Secret", "database", "shop")["data"]["value"]) == b"hunter2"
    assert cluster.get("Deployment", "web", "shop")["status"]["readyReplicas"] == 1


@pytest.mark.matrix
def test_deploy_keys_work_and_host_keys_are_scanned_once(cluster, git, stack):
    git.commit(files(root=[NAMED_BY_SYNC]))

    def with_algorithm(algorithm):
        key = f"""
            key = DeployKey("key", algorithm="{algorithm}")
            key.public_key.apply(pathlib.Path("registered.pub").write_text)
            pulumi.export("public_key", key.public_key)
        """
        auth = "SshAuth(key.private_key, scan_host_keys=True)"
        return stack.flux(sync='variables={"sync": "scanned"}', auth=auth, before=textwrap.dedent(key))

    def stored(key):
        return base64.b64decode(cluster.get("Secret", "apps-auth", "flux-system")["data"][key]).decode()

    with story.registering_key(git, stack.folder / "registered.pub"):
        with_algorithm("ecdsa").up()
        assert git.known_hosts.strip() in stored("known_hosts")
        assert stored("identity.pub").startswith("ecdsa-sha2-nistp384 ")

        broken = stack.folder / "broken/ssh-keyscan"
        broken.parent.mkdir()
        broken.write_text("#!/bin/sh\nexit 1\n")
        broken.chmod(0o755)
        stack.environment["PATH"] = f"{broken.parent}:{stack.environment['PATH']}"
        with_algorithm("rsa").up("--refresh")
    assert git.known_hosts.strip() in stored("known_hosts")
    assert stored("identity.pub").strip() == stack.outputs()["public_key"]
    assert delivered(cluster) == {"scanned"}
