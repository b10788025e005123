"""Objects that the stories put in Git or in a cluster, and ways to look at a cluster."""

import base64
import contextlib
import json
import shlex
import threading
import time

import pytest

from tests.sandbox import wait_until

on_both_clis = pytest.mark.parametrize("cli", ["3.277", pytest.param("3.125", marks=pytest.mark.matrix)])
FLUX_KINDS = ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "Kustomization", "HelmRelease")


def manifest(api_version, kind, name, namespace=None, **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def namespace(name):
    return manifest("v1", "Namespace", name)


def config_map(name, namespace="default", **data):
    return manifest("v1", "ConfigMap", name, namespace, data=data or {"from": "git"})


def secret(name, namespace="flux-system", **data):
    return manifest("v1", "Secret", name, namespace, stringData=data or {"token": "theirs"})


def git_secret(git, namespace, name="git-auth"):
    return secret(name, namespace, identity=git.private_key, known_hosts=git.known_hosts)


def deployment(name, namespace="default"):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "example.test/app"}]}}
    return manifest(
        "apps/v1", "Deployment", name, namespace, spec={"selector": {"matchLabels": labels}, "template": pod}
    )


def kustomization(name, path, namespace="flux-system", **spec):
    spec = {
        "interval": "10m",
        "prune": True,
        "path": path,
        "sourceRef": {"kind": "GitRepository", "name": "apps"},
    } | spec
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, namespace, spec=spec)


def helm_release(name, namespace="default"):
    """With the finalizer that helm-controller would add. That controller is a stand-in, and never removes it."""
    chart = {"spec": {"chart": name, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
    release = manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec={"interval": "1h", "chart": chart}
    )
    release["metadata"]["finalizers"] = ["finalizers.fluxcd.io"]
    return release


def files(**folders):
    """`files(apps=[a, b])` is the folder apps/ with those objects. `root` is the top of the repository."""
    return {
        f"{'' if folder == 'root' else folder + '/'}{item['kind'].lower()}-{item['metadata']['name']}.yaml": json.dumps(
            item
        )
        for folder, items in folders.items()
        for item in items
    }


def commit_platform(git):
    """apps/ holds a workload, a HelmRelease and a child Kustomization, which delivers a ConfigMap."""
    apps = [config_map("hello"), deployment("web"), helm_release("database"), kustomization("team", "./team")]
    return git.commit(files(apps=apps, team=[config_map("team")]))


def platform_workloads(cluster):
    """The UIDs of what `commit_platform` delivers."""
    wait_until(lambda: cluster.get("ConfigMap", "team", "default"), what="the child Kustomization's ConfigMap")
    found = [cluster.get("ConfigMap", "hello", "default"), cluster.get("ConfigMap", "team", "default")]
    return [uid(item) for item in (*found, cluster.get("Deployment", "web", "default"))]


def uid(item):
    assert item is not None
    assert "deletionTimestamp" not in item["metadata"]
    return item["metadata"]["uid"]


def flux_objects(cluster, namespace="flux-system"):
    """The UID of everything in the cluster that is Flux's, by `Kind/name`."""
    shared = ("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding")
    namespaced = ("Deployment", "Service", "ServiceAccount", "NetworkPolicy", "ResourceQuota", "Secret", "ConfigMap")
    found = {}
    for kind in (*shared, *namespaced, *FLUX_KINDS):
        for item in cluster.list(kind, namespace if kind in namespaced else None):
            metadata = item["metadata"]
            is_labelled = metadata.get("labels", {}).get("app.kubernetes.io/part-of") == "flux"
            if is_labelled or kind in FLUX_KINDS or "flux-components/owner" in metadata.get("annotations", {}):
                found[f"{kind}/{metadata['name']}"] = metadata["uid"] + metadata.get("deletionTimestamp", "")
    return found


def our_writes(cluster, since, *, verbs=None):
    """What Pulumi, or a step, really wrote, but for the Leases by which runs take turns."""
    return [
        write
        for write in cluster.writes(since)
        if write.user == "sandbox-admin" and "kubectl" not in write.user_agent and not write.dry_run
        if not (write.resource == "leases" and (write.name or "").startswith("flux-components"))
        if verbs is None or write.verb in verbs
    ]


def scale_controllers(cluster, replicas, namespace="flux-system"):
    for item in cluster.list("Deployment", namespace):
        cluster.patch("Deployment", item["metadata"]["name"], namespace, {"spec": {"replicas": replicas}})
    if not replicas:
        wait_until(lambda: not cluster.list("Pod", namespace), what="the controllers to stop")


@contextlib.contextmanager
def registering_key(git, path):
    """Stands for a Git host's deploy-key resource: the program writes a public key there, and the server accepts it."""
    done = threading.Event()

    def register():
        while not done.wait(0.05):
            if path.exists() and (key := path.read_text().strip()):
                path.unlink()
                git.authorize(key)

    watcher = threading.Thread(target=register)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@contextlib.contextmanager
def rejecting(cluster, resource, name, group="apps", operations=("CREATE", "UPDATE")):
    """Have admission reject one object, so that a run fails in the middle."""
    rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": [*operations], "resources": [resource]}
    rules = [rule, rule | {"apiGroups": [""], "operations": ["CREATE"], "resources": ["configmaps"]}]
    check = {"expression": f"!(request.name in ['{name}', 'admission-probe'])", "message": "rejected by policy"}
    api = "admissionregistration.k8s.io/v1"
    policy = {"matchConstraints": {"resourceRules": rules}, "validations": [check]}
    binding = {"policyName": "reject", "validationActions": ["Deny"]}

    def rejects():
        return "created" not in cluster.kubectl(
            "create", "configmap", "admission-probe", "--dry-run=server", check=False
        )

    cluster.apply(
        manifest(api, "ValidatingAdmissionPolicy", "reject", spec=policy),
        manifest(api, "ValidatingAdmissionPolicyBinding", "reject", spec=binding),
    )
    wait_until(rejects, what="the policy to take effect")
    yield
    cluster.delete("ValidatingAdmissionPolicyBinding", "reject")
    wait_until(lambda: not rejects(), what="the policy to end")


def hand_made_source(name="theirs", namespace="default"):
    spec = {"interval": "1h", "url": "https://git.invalid/theirs", "suspend": True}
    return manifest("source.toolkit.fluxcd.io/v1", "GitRepository", name, namespace, spec=spec)


def reconcile(cluster, namespace="flux-system", name=None):
    """Have Flux fetch and apply now, and return the Kustomization's Ready condition."""
    request = str(time.monotonic())
    for kind, named in (("GitRepository", namespace), ("Kustomization", name or namespace)):
        # Flux removes what kubectl's own managers write on the objects that it applies.
        annotation = f"reconcile.fluxcd.io/requestedAt={request}"
        cluster.kubectl("annotate", kind, named, "-n", namespace, "--overwrite", "--field-manager=flux", annotation)

        def outcome(kind=kind, named=named):
            status = cluster.get(kind, named, namespace)["status"]
            ready = next(condition for condition in status["conditions"] if condition["type"] == "Ready")
            return status.get("lastHandledReconcileAt") == request and ready["status"] != "Unknown" and ready

        ready = wait_until(outcome, what=f"{kind} {named} to reconcile")
    return ready


def withheld_message(cluster, run):
    """What the command prints that the failed run names in place of Flux's message."""
    command = next(line for line in run.output.splitlines() if line.strip().startswith("kubectl get "))
    return cluster.kubectl(*shlex.split(command)[1:])


def decoded(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}


def is_ready(cluster, name, namespace="flux-system"):
    """Whether the Kustomization runs and is ready, after any attempt that is under way."""

    def settled():
        live = cluster.get("Kustomization", name, namespace)
        ready = next(condition for condition in live["status"]["conditions"] if condition["type"] == "Ready")
        return ready["status"] != "Unknown" and (ready["status"], live["spec"].get("suspend", False))

    return wait_until(settled, what=f"the Kustomization {name} to settle") == ("True", False)
