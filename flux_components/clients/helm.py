"""Installs, upgrades and uninstalls a release with the Kubernetes provider's `helm.v3.Release`.

A step calls the provider, where a program would register the resource. As one, it would print and store Helm's errors
with the secret values that they quote, revert Flux's upgrades after a refresh, and uninstall whoever has the release.
"""

import contextlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc

from flux_components.clients import oci
from flux_components.clients.kubernetes_plugin import PROGRAM, PluginError, start_plugin
from flux_components.errors import ClusterError, OptionError
from flux_components.model.connection import Connection
from flux_components.model.prerequisite import Chart
from flux_components.model.secrecy import NO_VALUES

_URN = "urn:pulumi:step::flux-components::kubernetes:helm.sh/v3:Release::release"
# How Pulumi's protocol marks an asset. Values are passed as files, in which a null survives.
_ASSET = {"4dabf18193072939515e22adb298388d": "c44067f5952c0a294b673a41bacd8c17"}
_FILES = {"ca.crt": "caFile", "tls.crt": "certFile", "tls.key": "keyFile"}
_TIMEOUTS = ("deadline exceeded", "exceed context deadline", "timed out waiting for the condition")
_KEPT_REVISIONS = 10
_FETCH_SECONDS = 300
# Helm's limit holds for each of the hooks before, the objects, and the hooks after.
_WAITS = 3


@contextlib.contextmanager
def started(connection: Connection, namespace: str, name: str, seconds: float) -> Iterator["Helm"]:
    with contextlib.ExitStack() as cleanup:
        # With the user's environment and folder, for the kubeconfig, its plugins and proxies.
        plugin = start_plugin(cleanup, lambda folder: {**os.environ, "TMPDIR": folder, "TMP": folder}, is_apart=False)
        helm = Helm(provider_pb2_grpc.ResourceProviderStub(plugin.channel), plugin.folder, namespace, name, seconds)
        settings = {"driver": "secret", "repositoryCache": str(plugin.folder / "charts")}
        given = {key: vars(connection)[key] for key in ("kubeconfig", "context", "cluster") if vars(connection)[key]}
        given["helmReleaseSettings"] = json.dumps(settings)
        variables = {f"kubernetes:config:{key}": value for key, value in given.items()}
        try:
            # It needs an engine's address to log to, and does not mind that this one turns its lines down.
            helm.provider.Attach(plugin_pb2.PluginAttach(address=plugin.address), timeout=_FETCH_SECONDS)
            helm.provider.Configure(
                provider_pb2.ConfigureRequest(variables=variables, args=given), timeout=_FETCH_SECONDS
            )
        except grpc.RpcError as error:
            raise PluginError(f"{PROGRAM} could not be set up for Helm: {error.details()}") from None
        yield helm


def holds_values(text: object) -> bool:
    return text not in (None, NO_VALUES)


def _without_url(message: str, chart: Chart) -> str:
    """It may be a secret Output."""
    return message.replace(chart.url, "<source.url>") if chart.url else message


@dataclass(frozen=True)
class Helm:
    """For one release. `folder` is private, and goes with the provider."""

    provider: Any
    folder: Path
    namespace: str
    name: str
    seconds: float

    def find(self, chart: Chart, credentials: Mapping[str, str]) -> None:
        """Raises OptionError unless the chart can be loaded."""
        request = provider_pb2.CheckRequest(urn=_URN, news=self._names | self._location(chart, credentials))
        try:
            problems = [failure.reason for failure in self.provider.Check(request, timeout=_FETCH_SECONDS).failures]
        except grpc.RpcError as error:
            problems = [error.details()]
        for problem in problems:
            raise OptionError("chart", f"Helm cannot load it: {_without_url(problem, chart)}")

    def release(
        self,
        chart: Chart,
        credentials: Mapping[str, str],
        *,
        values: str,
        secret_values: str | None,
        description: str,
        is_upgrade: bool,
        create_namespace: bool,
        wait: bool,
    ) -> None:
        inputs = self._names | self._location(chart, credentials)
        inputs |= {
            "valueYamlFiles": [_ASSET | {"text": text} for text in (values, secret_values) if text],
            "allowNullValues": True,
            "resetValues": True,
            "description": description,
            "createNamespace": create_namespace,
            "skipAwait": not wait,
            "maxHistory": _KEPT_REVISIONS,
            "replace": not is_upgrade,
        }
        try:
            if is_upgrade:
                request = provider_pb2.UpdateRequest(urn=_URN, olds=self._names, news=inputs)
                self.provider.Update(request, timeout=self._limit)
            else:
                self.provider.Create(provider_pb2.CreateRequest(urn=_URN, properties=inputs), timeout=self._limit)
        except grpc.RpcError as error:
            # This complaint is about the chart alone, and so can always be shown.
            self.find(chart, credentials)
            raise self._failure("upgrade" if is_upgrade else "install", error, holds_values(secret_values)) from None

    def uninstall(self, *, wait: bool, may_quote_secret: bool) -> None:
        request = provider_pb2.DeleteRequest(urn=_URN, properties=self._names | {"skipAwait": not wait})
        try:
            self.provider.Delete(request, timeout=self._limit)
        except grpc.RpcError as error:
            raise self._failure("uninstall", error, may_quote_secret) from None

    @property
    def _names(self) -> dict[str, Any]:
        return {"name": self.name, "namespace": self.namespace, "timeout": math.ceil(self.seconds)}

    @property
    def _limit(self) -> float:
        return _FETCH_SECONDS + _WAITS * self.seconds

    def _location(self, chart: Chart, credentials: Mapping[str, str]) -> dict[str, Any]:
        if chart.url is None:
            return {"chart": chart.name}
        if chart.url.startswith("oci://"):
            # The provider's own client takes no login, no private CA and no plain HTTP.
            if not (file := self.folder / "chart.tgz").exists():
                target = oci.Target(chart.url, credentials, insecure=bool(chart.insecure))
                try:
                    file.write_bytes(oci.read_chart(target, str(chart.version)))
                except oci.ArtifactError as error:
                    raise OptionError("source", _without_url(str(error), chart)) from None
            return {"chart": str(file)}
        options = {"repo": chart.url} | {
            key: credentials[key] for key in ("username", "password") if key in credentials
        }
        for key in _FILES.keys() & credentials.keys():
            (self.folder / key).write_text(credentials[key])
            options[_FILES[key]] = str(self.folder / key)
        return {"chart": chart.name, "version": chart.version, "repositoryOpts": options}

    def _failure(self, action: str, error: grpc.RpcError, may_quote_secret: bool) -> ClusterError:
        heading = f"Helm could not {action} the release {self.namespace}/{self.name}"
        # The provider begins with a timeout, whatever the cause was.
        reason = str(error.details()).rpartition(f"Helm Release {self.namespace}/{self.name}: ")[2].strip()
        if reason.lower().endswith(_TIMEOUTS):
            return ClusterError(
                f"{heading}: its objects or hooks were not ready within {self.seconds:g} s.\n"
                f"See `kubectl get pods -n {self.namespace}`. Correct that, or raise ready_timeout."
            )
        if may_quote_secret:
            return ClusterError(
                f"{heading}. Its message may quote a secret, so it is not shown. To read it:\n"
                f"  helm history {self.name} -n {self.namespace}\n"
                "If that lists no failure, the chart did not render. Try `helm template` with the same values."
            )
        return ClusterError(f"{heading}: {reason}\nCorrect that, then run again.")
