"""Answers for the steps, as if every cluster, Git branch and registry were empty and all went well.

A step's own `settle` does the work wherever it can. Given a connection that is unknown, it reaches nothing.
"""

import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any

from flux_components.bootstrap import handover
from flux_components.bootstrap.root_files import documents
from flux_components.flux_operator.handover_rules import running_version
from flux_components.model.claim import ClaimRequest
from flux_components.model.connection import Connection
from flux_components.model.objects import Ref
from flux_components.model.operator_handover import Running
from flux_components.model.prerequisite import HelmClaimRequest
from flux_components.model.publishing import HandoverRecord
from flux_components.model.stored import UNKNOWN, Props, decode, encode, inputs, is_known
from flux_components.model.upgrade import CrdsRecord
from flux_components.ownership.wanted import wanted_by
from flux_components.program import Program
from flux_components.render.receiver import webhook_path
from flux_components.run.declarations import prerequisite_ref
from flux_components.run.run import Run
from flux_components.steps.claim import ClaimProvider
from flux_components.steps.generated import AgeKeysProvider, TokenProvider
from flux_components.steps.prerequisite import HelmClaimProvider
from flux_components.steps.step import Step
from flux_components.testing import stand_in_helm
from flux_components.testing.stand_in_publishing import COMMIT, StandInPublishing
from flux_components.upgrade import crds

STEP_PREFIX = "pulumi-python:dynamic/flux-components:"
_DIGEST = f"sha256:{'0' * 64}"
_CLAIM_ID = "stand-in"
_GENERATING: dict[str, type[Step[Any]]] = {"AgeKeys": AgeKeysProvider, "Token": TokenProvider}


class StandInSteps:
    """`manifest_of` finds the object that a component has applied under a stored name."""

    def __init__(self, program: Program, *, preview: bool, manifest_of: Callable[[str, str], Props]) -> None:
        self._run = Run()
        self._publishing = StandInPublishing(self._run, program, preview=preview)
        self.published = self._publishing.published
        """By the URN of the component."""
        self._is_preview, self._manifest_of = preview, manifest_of

    def outputs(self, step: str, component: str, given: Props) -> Props:
        """Raises FluxError for what the step would refuse. In a preview, its checked inputs are its outputs."""
        if step in self._publishing.steps:
            return self._publishing.outputs(step, component, given)
        if step == "Claim":
            return self._claim(given)
        if step == "HelmClaim":
            return self._helm_claim(given)
        if step in _GENERATING:
            settled = (provider := _GENERATING[step](self._run)).checked({}, given)
            return settled if self._is_preview else dict(provider.create(settled).outs or {})
        settled = {key: value for key, value in given.items() if key != "checks"}
        return settled if self._is_preview else settled | self._found(step, component, settled)

    def handed_over(self, component: str, props: Props) -> list[Props]:
        """What an empty repository is seeded with, and so what the step would start."""
        files = self.published[component].files
        if not is_known([props["objects"], files]):
            return []
        record = decode(HandoverRecord, props | inputs(connection={}, cluster="any"))
        objects = (item for content in files.values() for item in documents(content) or () if "metadata" in item)
        return [handover.marked(item, record) for item in objects]

    def _claim(self, given: Props) -> Props:
        """Equal connection settings are one cluster. Whether others are, only the clusters could tell."""
        props = _StandInClaim(self._run).checked({}, given | inputs(connection=UNKNOWN))
        request = decode(ClaimRequest, given)
        if not isinstance(request.connection, Connection):
            return props
        cluster = _cluster_behind(request.connection)
        if (wanted := wanted_by(request, None, _CLAIM_ID)).is_namespace_known:
            self._run.declarations.declare(cluster, request.owner, wanted.objects)
        return props | inputs(cluster=cluster)

    def _helm_claim(self, given: Props) -> Props:
        props = _StandInHelmClaim(self._run).checked({}, given | inputs(connection=UNKNOWN))
        request = decode(HelmClaimRequest, given)
        if not isinstance(request.connection, Connection):
            return props
        cluster = _cluster_behind(request.connection)
        if isinstance(request.namespace, str) and isinstance(request.release_name, str):
            release = prerequisite_ref(request.namespace, request.release_name)
            self._run.declarations.declare(cluster, request.owner, [release])
        return props | inputs(cluster=cluster)

    def _found(self, step: str, component: str, props: Props) -> Props:
        match step:
            case "SyncReady":
                source = self._manifest_of(component, props["source"])
                return inputs(revision=self._revision(Ref.parse(props["source"]).kind, source.get("spec", {})))
            case "InstanceReady" | "SeededInstanceReady":
                running = self._running(self._manifest_of(component, props["instance"]))
                return inputs(installed=running.version, revision=running.revision)
            case "ReceiverReady":
                ref = Ref.parse(props["receiver"])
                return inputs(path=webhook_path("stand-in", ref.name, ref.namespace))
            case "ReleaseReady":
                manifest_of = functools.partial(self._manifest_of, component)
                return inputs(version=stand_in_helm.version_of_release(manifest_of(props["release"]), manifest_of))
            case "HelmInstall":
                return inputs(version=stand_in_helm.version_of_prerequisite(props["chart"]))
            case "OperatorStatus":
                return inputs(running=encode(self._running(self._manifest_of(component, props["subject"]))))
        return {}

    def _running(self, manifest: Props) -> Running:
        if manifest["kind"] != "FluxInstance":
            return Running(version=running_version(manifest))
        spec = manifest["spec"]
        revision = self._revision(spec["sync"]["kind"], _source_of_instance(spec)) if "sync" in spec else None
        return Running(version=spec["distribution"]["version"], revision=revision)

    def _revision(self, kind: str, spec: Props) -> str:
        """In Flux's form. A range of versions stands for the tag that it would select."""
        ref = spec.get("ref", {})
        if kind == "GitRepository":
            name = ref.get("name") or ref.get("semver") or ref.get("tag") or ref.get("branch")
            return "@".join(filter(None, (name, f"sha1:{ref.get('commit', COMMIT)}")))
        if kind == "OCIRepository" and "digest" not in ref:
            tag = ref.get("semver") or ref.get("tag", "latest")
            return f"{tag}@{self._publishing.digests.get((spec.get('url', ''), tag), _DIGEST)}"
        return str(ref.get("digest", _DIGEST))


def crd_manifests(props: Props) -> list[Props]:
    """What the step that applies the CRDs would apply."""
    return crds.manifests(decode(CrdsRecord, props | inputs(connection={}, cluster="any")))


class _StandInClaim(ClaimProvider):
    def new_id(self, request: ClaimRequest) -> str:
        return _CLAIM_ID


class _StandInHelmClaim(HelmClaimProvider):
    def new_id(self) -> str:
        return _CLAIM_ID


def _cluster_behind(connection: Connection) -> str:
    return f"stand-in-{hashlib.sha256(json.dumps(encode(connection)).encode()).hexdigest()[:16]}"


def _source_of_instance(spec: Props) -> Props:
    """An instance carries its source's whole spec in a patch."""
    patch = next(item for item in spec["kustomize"]["patches"] if item.get("target") == {"kind": spec["sync"]["kind"]})
    return dict(json.loads(patch["patch"])[0]["value"])
