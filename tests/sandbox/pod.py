"""Runs one pod. A Flux controller that the sandbox has runs on the host; any other pod is only marked ready."""

import contextlib
import json
import re
import shutil
import threading
import traceback
from datetime import UTC, datetime

import urllib3

from . import operator
from .api import ApiError
from .process import Process, answers
from .slowness import LOCAL_NAMESPACE_FILE, electing_copy

OPERATOR = "flux-operator"
CONTROLLERS = ("source-controller", "kustomize-controller", OPERATOR)
NOTIFICATION = "notification-controller"
ONLY_IN_FULL_CLUSTER = ("helm-controller", NOTIFICATION)
# The real kubelet waits longer, but a controller whose CRDs are gone ignores SIGTERM.
GRACE_SECONDS = 3
POD_IP = "127.0.0.1"


class PodRunner(threading.Thread):
    def __init__(self, node, pod):
        super().__init__(daemon=True)
        self._node = node
        self._pod = pod
        self._namespace = pod["metadata"]["namespace"]
        self._name = pod["metadata"]["name"]
        self._path = f"/api/v1/namespaces/{self._namespace}/pods/{self._name}"
        self._folder = node.folder / f"{self._namespace}_{self._name}"
        self._log = node.folder / f"{self._namespace}_{self._name}.log"
        self._container = pod["spec"]["containers"][0]
        self._program = re.split("[:@]", self._container["image"].rpartition("/")[2])[0]
        self._restarts = 0
        self._ending = threading.Event()
        self._abandoned = False

    def end(self):
        """The pod is being deleted."""
        self._ending.set()

    def abandon(self):
        """The whole cluster is stopping, so nothing needs grace or a report."""
        self._abandoned = True
        self._ending.set()

    def run(self):
        while not self._ending.is_set():
            with self._logging_errors():
                if waiting := self._node.slowness.why_not_pulled(self._container["image"]):
                    self._report(ready=False, waiting=waiting)
                elif self._is_real(self._program):
                    self._run_controller()
                else:
                    self._report(ready=True)
                    self._ending.wait()
            self._ending.wait(1)
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self._abandoned:
            with self._logging_errors():
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._pod["metadata"]["uid"]}}
                self._node.api.request("DELETE", self._path, options)

    def _is_real(self, program):
        """Whether that program runs in this pod's install, and is not only marked ready."""
        release = self._pod["metadata"].get("labels", {}).get("app.kubernetes.io/version", "")
        # The sandbox's notification-controller reads Alerts and Providers as v1, which Flux serves from 2.10 on.
        has_crds = program != NOTIFICATION or [*map(int, re.findall(r"\d+", release))] >= [2, 10]
        return has_crds and program in self._node.programs

    def _run_controller(self):
        (self._folder / "tmp").mkdir(parents=True, exist_ok=True)
        if self._program == NOTIFICATION:
            self._run_notification_controller()
            return
        # With the cluster's DNS, the pod would advertise a name that the sandbox cannot resolve.
        if self._pod["spec"].get("hostNetwork") and self._pod["spec"]["dnsPolicy"] == "Default":
            self._run_on_own_ports()
            return
        if self._program != "source-controller":
            self._run_on_free_ports([], [])
            return
        storage = self._node.storage(self._namespace, self._deployment())
        if not storage.in_use.acquire(blocking=False):
            # As in a real cluster, only the leading replica of source-controller becomes ready.
            self._report(ready=False)
            return
        try:
            (self._folder / "data").mkdir(exist_ok=True)
            flags = [f"--storage-addr={storage.address}", f"--storage-adv-addr={storage.address}"]
            self._run_on_free_ports([*flags, f"--storage-path={self._folder / 'data'}"], [f"http://{storage.address}/"])
        finally:
            storage.in_use.release()

    def _run_notification_controller(self):
        listeners = self._node.listeners(self._namespace)
        if not listeners.in_use.acquire(blocking=False):
            # A rolling update ends the old pod only once the new one is ready.
            self._report(ready=True)
            return
        try:
            self._run_on_free_ports([f"--events-addr={listeners.events}", f"--receiverAddr={listeners.receiver}"], [])
        finally:
            listeners.in_use.release()

    def _run_on_free_ports(self, own_flags, own_probes):
        health = self._node.loopback_address()
        flags = ["--metrics-addr=0", f"--health-addr={health}", *own_flags]
        self._supervise(flags, [f"http://{health}/readyz", *own_probes])

    def _run_on_own_ports(self):
        """The pod's own ports, probes and advertised address, though on loopback alone."""
        listeners = [re.fullmatch(r"(--[-\w]+)=:(\d+)", argument) for argument in self._container["args"]]
        flags = ["--metrics-addr=0", "--health-addr=0"]
        if self._program == "source-controller":
            (self._folder / "data").mkdir(exist_ok=True)
            flags += [f"--storage-addr={self._node.loopback_address()}", f"--storage-path={self._folder / 'data'}"]
        flags += [f"{found[1]}={POD_IP}:{found[2]}" for found in listeners if found]
        ports = {port["name"]: port["containerPort"] for port in self._container["ports"]}
        probes = [self._container[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe")]
        urls = [f"http://{POD_IP}:{ports.get(probe['port'], probe['port'])}{probe['path']}" for probe in probes]
        self._supervise(flags, urls)

    def _supervise(self, flags, probes):
        is_operator = self._program == OPERATOR
        environment = self._environment() | (operator.ENVIRONMENT if is_operator else {})
        program, election = self._node.programs[self._program], ["--enable-leader-election=false"]
        if self._node.slowness.elects_leaders and not is_operator:
            program, election = electing_copy(program, self._node.folder), []
            (self._folder / LOCAL_NAMESPACE_FILE).write_text(self._namespace)
        command = [
            program,
            *(expand(argument, environment) for argument in self._container.get("args", [])),
            # The last value of a flag wins.
            *(operator.flags() if is_operator else [self._events_flag(), *election]),
            *flags,
        ]
        while not self._ending.is_set():
            process = Process(command, folder=self._folder, log=self._log, environment=environment)
            try:
                self._follow(process, probes)
            finally:
                if self._abandoned or self._node.slowness.kills_pods:
                    process.stop()
                else:
                    process.terminate(grace=GRACE_SECONDS)
            if not self._ending.is_set():
                self._restarts += 1
                self._report(ready=False, exit_code=process.exit_code)
                self._ending.wait(min(2 ** (self._restarts - 1), 10))

    def _events_flag(self):
        """A loopback address in place of notification-controller's DNS name, or none if nothing would answer."""
        sends = any(each.startswith("--events-addr=http") for each in self._container.get("args", ()))
        if sends and self._is_real(NOTIFICATION):
            return f"--events-addr=http://{self._node.listeners(self._namespace).events}/"
        return "--events-addr="

    def _follow(self, process, probes):
        self._report(ready=False)
        ready = False
        while process.exit_code is None and not self._ending.wait(0.5 if ready else 0.1):
            if not ready and all(map(answers, probes)):
                ready = True
                self._report(ready=True)

    def _environment(self):
        """The container's own variables and the sandbox's. None comes from the host."""
        fields = {"metadata.namespace": self._namespace, "metadata.name": self._name, "status.podIP": POD_IP}
        variables = {}
        for variable in self._container.get("env", []):
            if "valueFrom" not in variable:
                variables[variable["name"]] = expand(variable.get("value", ""), variables)
            elif (path := variable["valueFrom"].get("fieldRef", {}).get("fieldPath")) in fields:
                variables[variable["name"]] = fields[path]
        return variables | {
            "KUBECONFIG": str(self._write_kubeconfig()),
            "RUNTIME_NAMESPACE": self._namespace,
            "TMPDIR": str(self._folder / "tmp"),
            "TUF_ROOT": str(self._folder / "tmp" / ".sigstore"),
            # The host may be a cloud machine, whose identity is not the sandbox's to use.
            "AWS_EC2_METADATA_DISABLED": "true",
            "GCE_METADATA_HOST": self._node.closed_address,
        }

    def _write_kubeconfig(self):
        account = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{self._pod['spec']['serviceAccountName']}"
        issued = self._node.api.request("POST", f"{account}/token", {"spec": {"expirationSeconds": 7 * 24 * 3600}})
        file = self._folder / "kubeconfig"
        file.touch(mode=0o600)
        file.write_text(json.dumps(self._node.api.kubeconfig(issued["status"]["token"])))
        return file

    def _deployment(self):
        metadata = self._pod["metadata"]
        template_hash = metadata.get("labels", {}).get("pod-template-hash")
        return metadata.get("generateName", self._name).removesuffix(f"-{template_hash}-")

    def _report(self, *, ready, exit_code=None, waiting=None):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        container = {"ready": ready, "restartCount": self._restarts, "state": {"running": {"startedAt": now}}}
        if waiting:
            container["state"] = {"waiting": waiting}
        if exit_code is not None:
            container["state"] = {"waiting": {"reason": "CrashLoopBackOff", "message": f"see {self._log}"}}
            container["lastState"] = {"terminated": {"exitCode": exit_code, "reason": "Error"}}
        conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        status = {
            "phase": "Pending" if waiting else "Running",
            "conditions": [
                {"type": name, "status": str(holds), "lastTransitionTime": now} for name, holds in conditions.items()
            ],
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], "imageID": "", **container}
                for each in self._pod["spec"]["containers"]
            ],
        }
        self._node.api.merge(f"{self._path}/status", {"status": status})

    @contextlib.contextmanager
    def _logging_errors(self):
        """Like a kubelet, carry on when the pod or its ServiceAccount has just gone."""
        try:
            yield
        except (ApiError, OSError, urllib3.exceptions.HTTPError):
            with self._log.open("a") as log:
                traceback.print_exc(file=log)


def expand(text, variables):
    """Fill in `$(NAME)` as the kubelet does."""
    return re.sub(r"\$\((\w+)\)", lambda match: variables.get(match[1], match[0]), text)
