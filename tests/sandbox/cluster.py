"""A real Kubernetes control plane on loopback."""

import json
import os
import secrets
import shutil
import subprocess

from . import audit, tools
from .api import Api
from .certificates import Authority, new_key, private_pem
from .node import NODE_NAME, NOT_READY, Node
from .process import answers
from .service import Service
from .waiting import wait_until

ADMIN = "sandbox-admin"
RBAC = "rbac.authorization.k8s.io"
# Each has a name of its own, so that the audit log tells them apart.
USERS = (ADMIN, "system:kube-controller-manager", "system:kube-scheduler", f"system:node:{NODE_NAME}")


class Cluster(Service):
    """etcd and the API server; with `controllers` the controller manager; with `node` also a scheduler and a node.

    With `full`, the node runs helm-controller and notification-controller too, and does not only mark them ready.
    """

    def __init__(self, folder, node=True, controllers=True, full=False):
        super().__init__(folder)
        self._is_full = full
        self._has_controllers = controllers
        self._has_node = node and controllers
        self.authority = Authority("sandbox cluster")
        self._tokens = {user: secrets.token_hex(16) for user in USERS}
        self._audit_log = self.folder / "audit.log"
        self.token = self._tokens[ADMIN]
        self.ca_pem = self.authority.pem

    def kubeconfig_document(self, server=None, name="sandbox", token=None):
        return self._api.kubeconfig(token or self.token, server, name)

    def client_certificate(self):
        """Return an administrator's certificate and key, as PEM text."""
        return self.authority.client_certificate(ADMIN, "system:masters")

    def kubectl(self, *args, input=None, check=True):
        command = [tools.program("kubectl"), *args]
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig)}
        result = subprocess.run(
            command, env=environment, input=input or "", capture_output=True, text=True, timeout=300
        )
        if check and result.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, args))} failed:\n{result.stderr}")
        return result.stdout

    def get(self, kind, name, namespace=None):
        return self._api.get(kind, name, namespace)

    def list(self, kind, namespace=None):
        return self._api.list(kind, namespace)

    def apply(self, *objects):
        return self._api.apply(*objects)

    def patch(self, kind, name, namespace, merge_patch):
        return self._api.patch(kind, name, namespace, merge_patch)

    def delete(self, kind, name, namespace=None):
        self._api.delete(kind, name, namespace)

    def receiver_url(self, namespace="flux-system"):
        """What stands for the Service webhook-receiver, once notification-controller answers there."""
        url = f"http://{self._node.listeners(namespace).receiver}"
        wait_until(lambda: answers(url, 404), 60, "notification-controller, which needs a full cluster and Flux 2.10")
        return url

    def audit_mark(self):
        """A position to pass to `writes` later."""
        return audit.end_of(self._audit_log)

    def writes(self, since=0):
        return audit.read_writes(self._audit_log, since)

    def taint(self, key, effect="NoSchedule"):
        taints = self.get("Node", NODE_NAME)["spec"].get("taints", [])
        self.patch("Node", NODE_NAME, None, {"spec": {"taints": [*taints, {"key": key, "effect": effect}]}})

    def label(self, **labels):
        self.patch("Node", NODE_NAME, None, {"metadata": {"labels": labels}})

    @property
    def slowness(self):
        return self._node.slowness

    def await_network_plugin(self, name, namespace):
        """Returns at once. The node is not ready from now until there is that DaemonSet."""
        self.taint(NOT_READY)
        self._node.become_ready_with("DaemonSet", name, namespace)

    def untaint(self):
        self.patch("Node", NODE_NAME, None, {"spec": {"taints": None}})

    def kill_api_server(self):
        self._api_server.stop()

    def start_api_server(self):
        """At the same address and on the same etcd each time."""
        self._api_server = self._spawn(*self._api_server_command)
        self._api_server.wait_until(lambda: self._api.is_ready() and self.get("Namespace", "default"), "the API server")

    def service_account_token(self, name, *rules, namespace=None):
        """The token of a new user who has only these rules, in one namespace or else in all. See `grant`."""
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "default"}})
        self.grant(name, *rules, namespace=namespace)
        path = f"/api/v1/namespaces/default/serviceaccounts/{name}/token"
        return self._api.request("POST", path, {"spec": {}})["status"]["token"]

    def grant(self, account, *rules, namespace=None):
        """Replace the account's rules in that scope. A rule is "verbs resources", each a list with commas."""
        kind = "Role" if namespace else "ClusterRole"
        base = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": account, "namespace": namespace}}
        entries = [
            {"apiGroups": ["*"], "verbs": verbs.split(","), "resources": resources.split(",")}
            for verbs, resources in map(str.split, rules)
        ]
        entries += [{"nonResourceURLs": ["*"], "verbs": ["*"]}] * ("* *" in rules and not namespace)
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "default"}]
        role = {"apiGroup": RBAC, "kind": kind, "name": account}
        self.apply(
            base | {"kind": kind, "rules": entries},
            base | {"kind": f"{kind}Binding", "subjects": subjects, "roleRef": role},
        )

    def _start(self):
        port = self._reserve_port()
        self.server = f"https://127.0.0.1:{port}"
        self._api = self._connect(ADMIN)
        self.kubeconfig = self._write("kubeconfig", json.dumps(self.kubeconfig_document(), indent=2))
        self._set_up_api_server(port, self._start_etcd())
        if self._has_node:
            self._start_component("kube-scheduler")
            node = Node(self.folder / "pods", self._connect(f"system:node:{NODE_NAME}"), self._is_full)
            self._node = self._cleanup.enter_context(node)
        if self._has_controllers:
            self._start_controller_manager()

    def _connect(self, user):
        api = Api(self.server, self.ca_pem, self._tokens[user])
        self._cleanup.callback(api.close)
        return api

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{self._reserve_port()}" for _ in range(2))
        # etcd sets aside over 100 MB, and pytest keeps the folders of its last runs.
        self._cleanup.callback(shutil.rmtree, self.folder / "etcd", ignore_errors=True)
        self._spawn(
            tools.program("etcd"),
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            # A lone member still waits out an election before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        ).wait_until(lambda: answers(f"{clients}/health"), "etcd")
        return clients

    def _set_up_api_server(self, port, etcd):
        certificate, key = self.authority.server_certificate()
        tokens = "".join(f"{token},{user},{user},system:masters\n" for user, token in self._tokens.items())
        signing_key = self._write("service-accounts.key", private_pem(new_key()))
        self._api_server_command = (
            tools.program("kube-apiserver"),
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self._write('server.crt', certificate)}",
            f"--tls-private-key-file={self._write('server.key', key)}",
            f"--client-ca-file={self._write('ca.crt', self.ca_pem)}",
            f"--token-auth-file={self._write('tokens.csv', tokens)}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--audit-policy-file={self._write('audit-policy.json', json.dumps(audit.POLICY))}",
            f"--audit-log-path={self._audit_log}",
            # Marks are offsets, so the log must never rotate.
            "--audit-log-maxsize=100000",
        )
        self.start_api_server()

    def _start_controller_manager(self):
        self._start_component(
            "kube-controller-manager",
            # The stand-in node sends no heartbeats.
            "--controllers=*,-nodelifecycle",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=service-accounts.key",
            # It creates this folder, by default under /usr.
            "--flex-volume-plugin-dir=volume-plugins",
        ).wait_until(lambda: self.get("ServiceAccount", "default", "default"), "the controller manager")

    def _start_component(self, name, *arguments):
        kubeconfig = self._write(f"{name}.kubeconfig", json.dumps(self._api.kubeconfig(self._tokens[f"system:{name}"])))
        return self._spawn(
            tools.program(name),
            f"--kubeconfig={kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            *arguments,
        )
