"""`fleet init` on a Flux that another tool made, and `fleet up` on the file that it wrote."""

import json
import socket

import pytest
import yaml

from flux_components.fleet.differences import differences
from tests.e2e import story
from tests.e2e.fleet import Fleet
from tests.e2e.other_tools import flux, flux_bootstrap, kubectl_apply
from tests.e2e.story import config_map, files, flux_objects, our_writes
from tests.sandbox.operator import install_file

HERE = "flux-system"
TWO = "--components=source-controller,kustomize-controller"


@pytest.fixture
def fleet(tmp_path, git):
    return Fleet(tmp_path / "fleet", git)


def init(fleet, cluster, *flags, exits=0, others=None):
    """The cluster's context is `Prod_1`. `others` are further contexts, with their servers."""
    document = cluster.kubeconfig_document(name="Prod_1")
    for name, server in (others or {}).items():
        for section, entries in cluster.kubeconfig_document(server, name=name).items():
            if isinstance(entries, list):
                document[section] += entries
    (fleet.folder / "config").write_text(json.dumps(document))
    start = cluster.audit_mark()
    report = fleet.run("init", "--name=prod", "--kubeconfig=config", *flags, exits=exits, table=True)
    assert our_writes(cluster, start) == []
    return report.stdout, (fleet.folder / "fleet.yaml").read_text()


def settings(cluster):
    """The specs of Flux's objects, less the labels of pods, the order of variables and a root's deletionPolicy."""
    found = {}
    for kind in ("Deployment", "Service", "NetworkPolicy", "GitRepository", "OCIRepository", "Kustomization"):
        for item in cluster.list(kind, HERE):
            item["spec"].get("template", {}).get("metadata", {}).pop("labels", None)
            item["spec"].pop("deletionPolicy", None)
            for container in item["spec"].get("template", {}).get("spec", {}).get("containers", ()):
                container.get("env", []).sort(key=str)
            found[kind, item["metadata"]["name"]] = item["spec"]
    return found


def assert_up_keeps_everything(fleet, cluster):
    objects, before, start = flux_objects(cluster), settings(cluster), cluster.audit_mark()
    report = fleet.run("up").clusters["prod-1"]
    assert report["state"] == "updated"
    assert objects.items() <= flux_objects(cluster).items()
    assert settings(cluster) == before, str([*differences(before, settings(cluster))])
    assert our_writes(cluster, start, verbs=["delete"]) == []


def test_a_bootstrap_by_the_cli_is_read_and_adopted_with_every_setting(fleet, git, cluster):
    flag = {
        "patch": json.dumps(
            [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--concurrent=7"}]
        )
    }
    overlay = {
        "resources": ["gotk-components.yaml", "gotk-sync.yaml"],
        "patches": [flag | {"target": {"kind": "Deployment"}}],
    }
    own_files = {"gotk-components.yaml": "", "gotk-sync.yaml": "", "kustomization.yaml": json.dumps(overlay)}
    git.commit({f"clusters/prod/{HERE}/{name}": text for name, text in own_files.items()})
    git.commit(files(**{"clusters/prod": [config_map("hello")]}))
    flags = (
        "--toleration-keys=old",
        "--log-level=debug",
        "--watch-all-namespaces=false",
        "--registry=mirror.test/flux",
    )
    flux_bootstrap(cluster, git, TWO, *flags, "--interval=3m", "--secret-name=git", "--recurse-submodules")
    hello = story.uid(cluster.get("ConfigMap", "hello", "default"))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        others = {"again": cluster.server, "silent": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        others["gone"] = f"{cluster.server}/gone"
        said, text = init(fleet, cluster, "--context=[Pag]*", exits=1, others=others)
        alone = ("--name=prod", "--kubeconfig=config", "--context=silent", "--timeout=1s")
        assert "exists already" in fleet.run("init", *alone, exits=2, table=True).stderr
        (fleet.folder / "fleet.yaml").unlink()
        assert "not read within 1 s" in fleet.run("init", *alone, exits=1, table=True).stdout
    assert "gone:\n  Left out:" in said and "again:\n  Left out: it leads to the same cluster as Prod_1" in said
    key = git.private_key.splitlines()[2]
    assert key not in text and "concurrent" not in text and "existing: git" in text

    document = yaml.safe_load(text)
    document["defaults"]["secrets"] = {"key": {"env": "DEPLOY_KEY"}}
    document["defaults"]["flux"]["push_auth"] = fleet.flux["source"]["git"]["auth"]
    (fleet.folder / "fleet.yaml").write_text(yaml.safe_dump(document))
    assert "--concurrent=7" in str(settings(cluster))
    secret = cluster.get("Secret", "git", HERE)
    assert_up_keeps_everything(fleet, cluster)
    assert (cluster.get("Secret", "git", HERE), story.uid(cluster.get("ConfigMap", "hello", "default"))) == (
        secret,
        hello,
    )


@pytest.mark.matrix
def test_an_edited_install_is_adopted_only_once_nothing_would_be_lost(fleet, cluster):
    flux(cluster, "install", "--components-extra=image-reflector-controller", "--network-policy=false")

    def edit(name, **container):
        pod = {"containers": [{"name": "manager", **container}], "nodeSelector": {"kubernetes.io/os": "linux"}}
        cluster.kubectl(
            "patch", f"deployment/{name}", "-n", HERE, "-p", json.dumps({"spec": {"template": {"spec": pod}}})
        )

    edit("helm-controller", resources={"limits": {"memory": "3Gi"}}, env=[{"name": "TZ", "value": "UTC"}])
    edit("source-controller", imagePullPolicy="Always", env=[{"name": "VAULT", "value": "hunter2"}])
    said, text = init(fleet, cluster, exits=3)
    assert "source-controller: imagePullPolicy changes" in said and "imagePullPolicy changes" in text
    assert "hunter2" not in said + text and "3Gi" in text
    assert "adopt=True" in fleet.run("up", exits=1).clusters["prod-1"]["message"]

    edit("source-controller", imagePullPolicy="IfNotPresent")
    (fleet.folder / "fleet.yaml").unlink()
    assert "hunter2" not in str(init(fleet, cluster))
    assert_up_keeps_everything(fleet, cluster)


@pytest.mark.matrix
def test_a_flux_that_manages_itself_from_an_artifact_is_adopted(fleet, cluster, registry, tmp_path):
    url, flags = f"oci://{registry.address}/root", (TWO, "--log-level=debug")
    spec = {"interval": "2m", "url": url, "ref": {"tag": "prod"}, "insecure": True}
    source = story.manifest("source.toolkit.fluxcd.io/v1", "OCIRepository", HERE, HERE, spec=spec)
    spec = {"interval": "1h", "path": "./", "prune": True, "sourceRef": {"kind": "OCIRepository", "name": HERE}}
    root = story.manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", HERE, HERE, spec=spec)

    def push(*objects):
        content = "\n---\n".join([flux(cluster, "install", "--export", *flags), *map(json.dumps, objects)])
        (folder := tmp_path / f"root-{len(objects)}").mkdir()
        (folder / "all.yaml").write_text(content)
        flux(cluster, "push", "artifact", f"{url}:prod", f"--path={folder}", "--source=test", "--revision=1")

    push(source, root, config_map("hello"))
    flux(cluster, "install", *flags)
    kubectl_apply(cluster, source, root)
    cluster.kubectl("wait", "--for=condition=Ready", f"kustomization/{HERE}", "-n", HERE, "--timeout=120s")
    assert "would lack these, until syncs deliver them: ConfigMap default/hello" in init(fleet, cluster, exits=3)[0]

    push(source, root)
    flux(cluster, "reconcile", "kustomization", HERE, "--with-source")
    (fleet.folder / "fleet.yaml").unlink()
    init(fleet, cluster)
    assert_up_keeps_everything(fleet, cluster)


@pytest.mark.matrix
def test_a_flux_that_the_operator_runs_is_adopted(fleet, git, cluster):
    git.commit(files(apps=[config_map("hello")]))
    cluster.kubectl("apply", "--server-side", "-f", install_file())
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    patches = [
        {"target": {"kind": kind}, "patch": json.dumps([{"op": "add", "path": path, "value": value}])}
        for kind, path, value in (
            ("Deployment", "/spec/template/spec/containers/0/args/-", "--concurrent=7"),
            ("Kustomization", "/spec/retryInterval", "7s"),
        )
    ]
    spec = {
        "distribution": {"version": "2.8.3", "registry": "mirror.test/flux"},
        "components": ["source-controller", "kustomize-controller"],
        "commonMetadata": {"labels": {"team": "platform"}},
        "kustomize": {"patches": patches},
        "sync": {"kind": "GitRepository", "url": git.url, "ref": "refs/heads/main", "path": "./apps"},
    }
    spec["sync"] |= {"pullSecret": "git-auth", "interval": "3m0s", "name": "apps"}
    cluster.apply(story.git_secret(git, HERE))
    kubectl_apply(cluster, story.manifest("fluxcd.controlplane.io/v1", "FluxInstance", "flux", HERE, spec=spec))
    cluster.kubectl("wait", "--for=condition=Ready", "fluxinstance/flux", "-n", HERE, "--timeout=240s")
    _, text = init(fleet, cluster)
    assert git.private_key.splitlines()[2] not in text
    assert_up_keeps_everything(fleet, cluster)
    assert cluster.get("Namespace", HERE)["metadata"]["labels"]["team"] == "platform"
