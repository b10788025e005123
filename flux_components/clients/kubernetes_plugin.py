"""Starts a Kubernetes provider of our own, and runs kustomize in it, since a step cannot invoke the program's."""

import contextlib
import importlib.metadata
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psutil
from pulumi.runtime.proto import provider_pb2

from flux_components.bounded_yaml import DEPTH_LIMIT
from flux_components.clients import structs
from flux_components.clients.background import in_background
from flux_components.clients.temporary import PrivateFolder, private_folder
from flux_components.errors import FluxError

PROGRAM = "pulumi-resource-kubernetes"
_INVOKE = "kubernetes:kustomize:directory"
_INSTALLED = re.compile(r"resource-kubernetes-v(\d+)\.(\d+)\.(\d+).*")
_START_SECONDS = 60
_POLL_SECONDS = 0.05


class PluginError(FluxError):
    """The plugin is missing, stopped, or passed a limit."""


class KustomizeError(FluxError):
    """`complaint` may quote any file, so it is no part of the message."""

    def __init__(self, complaint: str) -> None:
        super().__init__("kustomize failed")
        self.complaint = complaint


def find_plugin() -> str:
    """Where Pulumi looks, in its order. Nothing is downloaded."""
    ignores_path = os.environ.get("PULUMI_IGNORE_AMBIENT_PLUGINS", "").lower() in ("1", "true")
    if not ignores_path and (ambient := shutil.which(PROGRAM)):
        return str(Path(ambient).absolute())
    wanted = f"resource-kubernetes-v{importlib.metadata.version('pulumi_kubernetes')}"
    installed = [
        (folder.name == wanted, tuple(map(int, version.groups())), program)
        for folder in Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi").absolute().glob("plugins/*")
        if (version := _INSTALLED.fullmatch(folder.name))
        and not Path(f"{folder}.partial").exists()
        and (program := shutil.which(PROGRAM, path=folder))
    ]
    if not installed:
        raise PluginError(f"{PROGRAM} is neither on PATH nor among Pulumi's plugins. Run `pulumi install`")
    return max(installed)[-1]


@dataclass(frozen=True)
class Started:
    folder: Path
    """Private, and removed with the plugin."""
    process_id: int
    address: str
    channel: grpc.Channel


def start_plugin(
    cleanup: contextlib.ExitStack,
    environment: Callable[[str], Mapping[str, str]],
    *,
    output_limit: int = 64 * 2**20,
    is_apart: bool = True,
) -> Started:
    """`environment` is given the private folder, in which one that `is_apart` also works."""
    program = find_plugin()
    private = cleanup.enter_context(private_folder("flux-provider-"))
    # Not through `processes`, which waits for a program's end.
    process = subprocess.Popen(
        [program],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env=environment(str(private.path)),
        cwd=private.path if is_apart else None,
        start_new_session=True,
    )
    cleanup.enter_context(process)
    cleanup.callback(_kill, process, private)
    private.take_along(process.pid)
    assert process.stdout is not None
    try:
        address = f"127.0.0.1:{int(in_background(process.stdout.readline).result(_START_SECONDS))}"
    except (ValueError, TimeoutError):
        raise PluginError(f"{program} did not start") from None
    options = (("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", output_limit))
    return Started(private.path, process.pid, address, cleanup.enter_context(grpc.insecure_channel(address, options)))


class KubernetesPlugin:
    """Starts on first use, and again after `stop` or a failure. For one thread at a time, as kustomize is."""

    def __init__(self, *, seconds: float, memory_limit: int, output_limit: int, may_fetch: bool = False) -> None:
        self._may_fetch = may_fetch
        self._seconds, self._memory_limit, self._output_limit = seconds, memory_limit, output_limit
        self._cleanup = contextlib.ExitStack()
        self._running: tuple[Path, psutil.Process, Any] | None = None

    def start(self) -> None:
        """Ahead of the first use, which reports any failure."""
        try:
            self._running = self._running or self._start()
        except (PluginError, OSError, psutil.Error):
            self.stop()

    def stop(self) -> None:
        self._running = None
        self._cleanup.close()

    def kustomize(self, files: Mapping[str, bytes], folder: str) -> list[dict[str, Any]]:
        """The plugin fetches whatever `files` name, so the caller must have checked them. It leaves out nulls."""
        try:
            home, process, invoke = self._running = self._running or self._start()
            try:
                for name, content in files.items():
                    (path := home / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                request = provider_pb2.InvokeRequest(tok=_INVOKE, args={"directory": str(home / "tree" / folder)})
                response = self._await(invoke.future(request.SerializeToString()), process)
            finally:
                shutil.rmtree(home / "tree", ignore_errors=True)
        except KustomizeError:
            raise
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError | psutil.Error):
                raise PluginError(f"{PROGRAM} could not be run ({getattr(error, 'strerror', 'it stopped')})") from None
            raise
        try:
            return list(structs.returned_by(response).get("result", ()))
        except structs.TooDeepError:
            raise PluginError(f"one of its objects is nested more than {DEPTH_LIMIT} levels deep") from None

    def _start(self) -> tuple[Path, psutil.Process, Any]:
        def environment(folder: str) -> dict[str, str]:
            if self._may_fetch:
                return {**os.environ, "TMPDIR": folder, "GIT_TERMINAL_PROMPT": "0"}
            # No credential, proxy, kubeconfig or switch for Helm reaches it, and it finds no `git`.
            bare = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TMP", "PATH"), folder)
            return bare | {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}

        plugin = start_plugin(self._cleanup, environment, output_limit=self._output_limit)
        invoke = plugin.channel.unary_unary("/pulumirpc.ResourceProvider/Invoke")
        return plugin.folder, psutil.Process(plugin.process_id), invoke

    def _await(self, call: Any, process: psutil.Process) -> Any:
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                return call.result(_POLL_SECONDS)
            except grpc.FutureTimeoutError:
                if time.monotonic() > deadline:
                    raise PluginError(f"kustomize did not finish within {self._seconds:g} s") from None
                if process.memory_info().rss > self._memory_limit:
                    raise PluginError(f"kustomize needs more than {self._memory_limit // 2**20} MiB") from None
            except grpc.RpcError:
                if call.code() == grpc.StatusCode.UNKNOWN:
                    raise KustomizeError(call.details()) from None
                if call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                    raise PluginError(f"it builds more than {self._output_limit // 2**20} MiB") from None
                raise PluginError(f"{PROGRAM} stopped while it ran kustomize") from None


def _kill(process: "subprocess.Popen[bytes]", private: PrivateFolder) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    private.take_along(None)
