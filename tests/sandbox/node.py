"""A stand-in for the kubelet: registers a Node and hands each pod bound to it to a PodRunner."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field

import urllib3

from . import tools
from .api import ApiError
from .pod import CONTROLLERS, ONLY_IN_FULL_CLUSTER, PodRunner
from .service import Service
from .slowness import Slowness

NODE_NAME = "sandbox"
NOT_READY = "node.kubernetes.io/not-ready"
CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "500"}
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": NODE_NAME, "labels": {"kubernetes.io/os": "linux", "kubernetes.io/hostname": NODE_NAME}},
    "status": {"capacity": CAPACITY, "allocatable": CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]},
}
# With version 0, each watch begins with the pods in the API server's cache. With none, it waits for that cache to
# catch up with etcd, which this etcd lets it do only when a pod changes.
POD_WATCH = f"/api/v1/pods?watch=true&resourceVersion=0&timeoutSeconds=300&fieldSelector=spec.nodeName%3D{NODE_NAME}"


@dataclass(frozen=True)
class Storage:
    """The address at which a source-controller Deployment serves artifacts, one pod at a time."""

    address: str
    in_use: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Listeners:
    """The addresses at which a namespace's notification-controller takes events and webhooks, one pod at a time."""

    events: str
    receiver: str
    in_use: threading.Lock = field(default_factory=threading.Lock)


class Node(Service):
    def __init__(self, folder, api, full=False):
        super().__init__(folder)
        self.api = api
        self.slowness = Slowness()
        self._is_full = full
        self._listeners = {}
        self._runners = {}
        self._storage = {}
        self._watch = None
        self._stopping = False
        self._lock = threading.RLock()

    def loopback_address(self):
        return f"127.0.0.1:{self._reserve_port()}"

    def storage(self, namespace, deployment):
        """The same across restarts, or kustomize-controller would retry a dead URL for minutes."""
        with self._lock:
            if (namespace, deployment) not in self._storage:
                self._storage[namespace, deployment] = Storage(self.loopback_address())
            return self._storage[namespace, deployment]

    def listeners(self, namespace):
        with self._lock:
            if namespace not in self._listeners:
                self._listeners[namespace] = Listeners(self.loopback_address(), self.loopback_address())
            return self._listeners[namespace]

    def become_ready_with(self, kind, name, namespace):
        def watch():
            while not self._stopping:
                with contextlib.suppress(ApiError, OSError, urllib3.exceptions.HTTPError):
                    if self.api.get(kind, name, namespace):
                        taints = self.api.get("Node", NODE_NAME)["spec"].get("taints", [])
                        others = [taint for taint in taints if taint["key"] != NOT_READY]
                        self.api.merge(f"/api/v1/nodes/{NODE_NAME}", {"spec": {"taints": others}})
                        return
                time.sleep(0.3)

        threading.Thread(target=watch, daemon=True).start()

    def _start(self):
        self.programs = {name: tools.program(name) for name in CONTROLLERS + ONLY_IN_FULL_CLUSTER * self._is_full}
        # Reserved and never served: a connection to it is refused.
        self.closed_address = self.loopback_address()
        self.api.request("POST", "/api/v1/nodes", NODE)
        # Admission taints every new node as not ready.
        self.api.merge(f"/api/v1/nodes/{NODE_NAME}", {"spec": {"taints": None}})
        threading.Thread(target=self._watch_pods, daemon=True).start()

    def stop(self):
        with self._lock:
            self._stopping = True
            if self._watch is not None:
                with contextlib.suppress(OSError, RuntimeError, ValueError):
                    self._watch.shutdown()
        for runner in self._runners.values():
            runner.abandon()
        for runner in self._runners.values():
            runner.join(30)
        for copy in self.folder.glob("electing-*"):
            copy.unlink()
        super().stop()

    def _watch_pods(self):
        while not self._stopping:
            try:
                with self.api.open_watch(POD_WATCH) as watch:
                    with self._lock:
                        if self._stopping:
                            return
                        self._watch = watch
                    for line in watch:
                        self._handle(json.loads(line))
            except (urllib3.exceptions.HTTPError, json.JSONDecodeError):
                time.sleep(0.5)

    def _handle(self, event):
        if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
            return
        pod = event["object"]
        uid = pod["metadata"]["uid"]
        with self._lock:
            if self._stopping:
                return
            if uid not in self._runners:
                self._runners[uid] = PodRunner(self, pod)
                self._runners[uid].start()
            if event["type"] == "DELETED" or "deletionTimestamp" in pod["metadata"]:
                self._runners[uid].end()
