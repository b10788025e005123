"""Asks for forecasts with no Pulumi in between, and then lets the real controllers have their say."""

import base64
import itertools
import json
import os
from dataclasses import dataclass
from unittest import mock

from flux_components import ControllerOptions, Controllers, OwnershipError, render
from flux_components.forecast.forecasting import Request, forecast
from flux_components.model.connection import Connection
from flux_components.model.forecast import FORECAST_VARIABLE
from flux_components.model.objects import Ref
from flux_components.run.run import Run
from tests.e2e import story
from tests.e2e.stack import VERSION
from tests.sandbox import data, tools, wait_until

OWNER = "acme/urn:pulumi:test::story::flux-components:index:FluxSync::apps"
KINDS = ("ConfigMap", "Secret", "Deployment", "Service", "PersistentVolumeClaim", "Namespace", "Kustomization")
DELIVERED_BY = "kustomize.toolkit.fluxcd.io/name"


def claim(name, namespace="default", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | spec
    return story.manifest("v1", "PersistentVolumeClaim", name, namespace, spec=spec)


def annotated(item, **marks):
    marks = {f"kustomize.toolkit.fluxcd.io/{key}": value for key, value in marks.items()}
    return item | {"metadata": item["metadata"] | {"annotations": marks}}


@dataclass(frozen=True)
class Forecast:
    text: str
    data: dict

    @property
    def refusal(self):
        return self.data.get("refusal")

    @property
    def objects(self):
        found = self.data.get("kustomizations", ())
        return [item for one in found if one["state"] not in ("suspended", "waits") for item in one["objects"]]

    def names(self, *actions):
        return {item["name"] for item in self.objects if item["action"] in actions}

    def deleted(self, *actions):
        along = (name for item in self.objects if item["action"] in actions for name in item["takes_along"])
        return {name for name in (*self.names(*actions), *along) if name.partition("/")[0] in KINDS}


class Flux:
    def __init__(self, cluster, git, folder, *, is_strict=True, version=VERSION):
        self.cluster, self.git, self.folder = cluster, git, folder
        self.kubeconfig = cluster.kubeconfig.read_text()
        self._requests = itertools.count()
        flags = [f"--feature-gates=StrictPostBuildSubstitutions={str(is_strict).lower()}", "--requeue-dependency=200ms"]
        controllers = Controllers(
            components=["source-controller", "kustomize-controller", "helm-controller"],
            overrides={"kustomize-controller": ControllerOptions(extra_args=flags)},
        )
        objects = render(version=version, distribution=data.distribution(), controllers=controllers)
        cluster.apply(*objects, story.git_secret(git, "flux-system"))
        wait_until(lambda: cluster.kubectl("get", "kustomizations,gitrepositories", check=False) == "", what="the CRDs")

    def sync(self, name, *, branch="main", path=None, variables=None, secrets=None, source=None, **spec):
        """The objects of a FluxSync. Its path is its name by default."""
        source = {"interval": "1h", "url": self.git.url, "ref": {"branch": branch}} | (source or {})
        source = {"secretRef": {"name": "git-auth"}} | source
        hidden = {key: base64.b64encode(value.encode()).decode() for key, value in (secrets or {}).items()}
        holders = [
            story.manifest("v1", kind, f"{name}-variables", "flux-system", data=values)
            for kind, values in (("ConfigMap", variables), ("Secret", hidden))
            if values
        ]
        named = [{"kind": item["kind"], "name": item["metadata"]["name"]} for item in holders]
        spec = {"sourceRef": {"kind": "GitRepository", "name": name}} | spec
        spec |= {"postBuild": {"substituteFrom": named}} if named else {}
        return [
            *holders,
            story.manifest("source.toolkit.fluxcd.io/v1", "GitRepository", name, "flux-system", spec=source),
            story.kustomization(name, path or f"./{name}", **spec),
        ]

    def forecast(self, objects, allow=(), *, leaving=()):
        folder = self.folder / f"forecast-{next(self._requests)}"
        run, given = Run(environment={FORECAST_VARIABLE: str(folder)}), {Ref.of(item): item for item in objects}
        main = Ref.of(objects[-1])
        given |= dict.fromkeys(map(Ref.of, leaving))
        request = Request(owner=OWNER, main=main, given=given, allow_prune={main: allow}, ours=given.keys())
        mark, plugins = self.cluster.audit_mark(), tools.program("pulumi-resource-kubernetes").parent
        try:
            with mock.patch.dict(os.environ, PATH=f"{plugins}:{os.environ['PATH']}"):
                found = forecast(run, run.connect(Connection(kubeconfig=self.kubeconfig)), request)
            text = found.text if found else ""
        except OwnershipError as error:
            text = str(error)
        assert not [write for write in self.cluster.writes(mark) if "flux-components" in write.user_agent]
        self.files = "".join(file.read_text() for file in folder.glob("*"))
        return Forecast(text, next((json.loads(file.read_text()) for file in folder.glob("*.json")), {}))

    def apply(self, objects):
        """Returns once the controllers have nothing left to do for this sync and all below it."""
        for item in objects:
            flags = ("--server-side", "--force-conflicts", "--field-manager=flux-components")
            self.cluster.kubectl("apply", *flags, "-f", "-", input=json.dumps(item))
        name, last = objects[-1]["metadata"]["name"], None
        while last != (state := self._reconciled(name)):
            last = state

    def delivered(self, prefix):
        """What Flux has applied for the Kustomizations whose names start so: each object's UID and content."""
        found = {}
        for item in (item for kind in KINDS for item in self.cluster.list(kind)):
            metadata = item["metadata"]
            if (
                metadata.get("labels", {}).get(DELIVERED_BY, "").startswith(prefix)
                and "deletionTimestamp" not in metadata
            ):
                marks = {
                    key: value for key, value in metadata.get("annotations", {}).items() if "requestedAt" not in key
                }
                marks.pop("deployment.kubernetes.io/revision", None)
                name = "/".join(filter(None, (item["kind"], metadata.get("namespace"), metadata["name"])))
                found[name] = metadata["uid"], metadata["labels"], marks, item.get("spec"), item.get("data")
        return found

    def _reconciled(self, prefix):
        request = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": str(next(self._requests))}}}
        [stamp] = request["metadata"]["annotations"].values()

        def running(kind):
            found = self.cluster.list(kind, "flux-system")
            return [
                one for one in found if one["metadata"]["name"].startswith(prefix) and not one["spec"].get("suspend")
            ]

        for kind in ("GitRepository", "Kustomization"):
            # Parents first, since their names are shorter.
            for name in sorted((item["metadata"]["name"] for item in running(kind)), key=len):
                self.cluster.kubectl(
                    *("patch", kind, name, "-n", "flux-system", "--type=merge", "--field-manager=flux"),
                    *("-p", json.dumps(request)),
                    check=False,
                )

                def has_answered(kind=kind, name=name):
                    item = self.cluster.get(kind, name, "flux-system")
                    if not item or item["spec"].get("suspend"):
                        return True
                    status = item.get("status", {})
                    ready = next((one for one in status.get("conditions", ()) if one["type"] == "Ready"), {})
                    return status.get("lastHandledReconcileAt") == stamp and ready.get("status") in ("True", "False")

                wait_until(has_answered, what=f"{kind} {name}")
        return self.delivered(prefix)
