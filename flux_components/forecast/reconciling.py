"""One reconciliation of one Kustomization, up to the point where it would apply."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flux_components.bootstrap.pause_rules import revision_of
from flux_components.forecast.build.building import Builder
from flux_components.forecast.inputs import Variables, keys_taken, variables_of
from flux_components.forecast.live import Live
from flux_components.forecast.outcomes import Artifact, Built, FieldPath, FluxFailsError, NotForeseenError
from flux_components.forecast.publications import Publication, publication_for
from flux_components.forecast.secret_addresses import SecretAddressError, has_secret_url
from flux_components.forecast.sources.fetching import Fetcher
from flux_components.forecast.world import UnknownInputError, World
from flux_components.model.digests import json_digest
from flux_components.model.github_apps import app_of
from flux_components.model.objects import SOURCE_API, Object, Ref, source_of
from flux_components.model.stored import is_known

_WHERE_LOGINS_GO = ("url", "endpoint", "insecure", "proxySecretRef", "certSecretRef", "recurseSubmodules")
_NAMED = {"name!": str}
_SOURCE_REF = {"kind!": str, "name!": str, "namespace": str}
# What the forecast itself reads of the objects in a repository. "!" marks what must be there.
_SHAPES: Mapping[str, Any] = {
    "Kustomization": {
        "sourceRef!": _SOURCE_REF,
        **dict.fromkeys(("path", "targetNamespace", "namePrefix", "nameSuffix"), str),
        **{name: [{}] for name in ("patches", "images")},
        **{name: [str] for name in ("components", "buildMetadata")},
        "commonMetadata": {"labels": {}, "annotations": {}},
        "dependsOn": [{"name!": str, "namespace": str}],
        "ignore": [{"paths!": [str], "target": {}}],
        "decryption": {"secretRef": _NAMED},
        "postBuild": {"substitute": {}, "substituteFrom": [{"kind!": str, "name!": str}]},
    },
    "GitRepository": {"url!": str, "ref": {}, "include": [{"repository!": _NAMED}]},
    "OCIRepository": {"url!": str, "ref": {}},
    "Bucket": {},
    "HelmChart": {},
    "HelmRelease": {"chart": {"spec": {"sourceRef": _SOURCE_REF}}, "chartRef": _SOURCE_REF, "upgrade": {}},
}


@dataclass(frozen=True, repr=False)
class Build:
    kustomization: Object
    revision: str | None = None
    objects: Mapping[Ref, Built] = field(default_factory=dict)
    variables: Variables = field(default_factory=Variables)
    problem: NotForeseenError | None = None
    failure_of_source: FluxFailsError | None = None
    """The objects are then those of the source's last artifact."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.kustomization)

    @property
    def is_suspended(self) -> bool:
        return bool(self.kustomization["spec"].get("suspend"))

    @property
    def is_remote(self) -> bool:
        return bool(self.kustomization["spec"].get("kubeConfig"))


@dataclass(frozen=True)
class Reconciler:
    fetcher: Fetcher
    builder: Builder
    programs_sources: Mapping[Ref, Object]
    publications: Sequence[Publication] = ()
    has_published: bool = True
    """False for what Flux would do without this run."""
    _artifacts: dict[object, Artifact] = field(default_factory=dict)
    _applied: dict[Ref, Build] = field(default_factory=dict)
    _fetching: dict[object, threading.Lock] = field(default_factory=dict)

    def build(
        self, world: World, kustomization: Object, sources: World | None = None, *, as_stored: bool = False
    ) -> Build:
        """`sources` has the source, if `world` does not. `as_stored` takes the artifact that the cluster has now."""
        build, ref = Build(kustomization), Ref.of(kustomization)
        try:
            if not is_known(kustomization["spec"]):
                raise UnknownInputError(ref)
            # Without its inventory, nothing can be said of what it prunes.
            world.live.get(ref)
            try:
                artifact = self._artifact(sources or world, source_of(kustomization), (), as_stored=as_stored)
            except FluxFailsError as failure:
                artifact = self._last_artifact(world.live, source_of(kustomization), failure)
                build = replace(build, failure_of_source=failure)
            build = replace(build, revision=artifact.revision)
            build = replace(build, variables=variables_of(world, kustomization))
            built = self.builder.build(
                kustomization,
                artifact,
                variables=build.variables.values,
                decryption_keys=_decryption_keys(world, kustomization),
                keys_taken=keys_taken(world, kustomization),
                is_strict=world.is_strict,
            )
            if fed := _fed_by_settings(world, ref):
                built = tuple(replace(one, secret_fields=one.secret_fields | fed) for one in built)
            return replace(build, objects={placed(world.live, _checked(one)): one for one in built})
        except NotForeseenError as problem:
            return replace(build, problem=problem)

    def files(self, world: World, source: Ref) -> Mapping[str, bytes]:
        return self._artifact(world, source, (), as_stored=False).files

    def _last_artifact(self, live: Live, ref: Ref, failure: FluxFailsError) -> Artifact:
        """A source that fails keeps it, and Kustomizations go on building from it."""
        if not revision_of(live.get(ref) or {}):
            raise failure
        try:
            return self._artifact(World(live), ref, (), as_stored=True)
        except NotForeseenError:
            raise NotForeseenError(f"{failure}, and the revision that Flux goes on with cannot be read") from None

    def _artifact(self, world: World, ref: Ref, including: tuple[Ref, ...], *, as_stored: bool) -> Artifact:
        if ref in including:
            raise FluxFailsError(f"{ref} includes itself")
        if not (source := world.get(ref)):
            raise NotForeseenError(f"{ref} does not exist yet")
        if not is_known(source["spec"]):
            raise UnknownInputError(ref)
        as_stored = as_stored or bool(source["spec"].get("suspend"))
        if as_stored:
            source = _pinned(world.live.get(ref) or source)
        in_program = self.programs_sources.get(ref)
        own = in_program and in_program.get("spec")
        is_programs = bool(own and all(own.get(name) == source["spec"].get(name) for name in _WHERE_LOGINS_GO))
        publication = publication_for(source, self.publications)
        pushing = publication.credentials if publication and is_programs else None
        if pushing is not None:
            source, secrets = _with_credentials(source, pushing)

        def secret(name: str) -> Mapping[str, bytes] | None:
            named = Ref("v1", "Secret", ref.namespace, name)
            if (data := world.data(named, ref) if pushing is None else secrets[name]) is None:
                raise NotForeseenError(f"{named}, which its source needs, does not exist yet")
            return data

        def included(name: str) -> Artifact:
            other = Ref(SOURCE_API, "GitRepository", ref.namespace, name)
            return self._artifact(world, other, (*including, ref), as_stored=as_stored)

        is_pending = self.has_published and not as_stored
        pending = publication.read() if publication and is_pending else None
        # What it includes may differ from one world to the next.
        key = object() if source["spec"].get("include") else (ref, json_digest(source["spec"]), pending is None)
        with self._fetching.setdefault(key, threading.Lock()):
            if key not in self._artifacts:
                if ref.kind == "GitRepository" and has_secret_url(world, source, in_program, self._applied_by):
                    raise SecretAddressError
                self._artifacts[key] = self.fetcher.fetch(
                    source, secret=secret, included=included, is_programs=is_programs, pending=pending
                )
        return self._artifacts[key]

    def _applied_by(self, live: Live, kustomization: Object) -> Mapping[Ref, Built]:
        if (ref := Ref.of(kustomization)) not in self._applied:
            self._applied[ref] = self.build(World(live), kustomization, as_stored=True)
        return self._applied[ref].objects


def placed(live: Live, ref: Ref) -> Ref:
    """Kustomize gives a namespace to every kind that it does not know, and the API server may drop it."""
    kind = live.kind_of(ref) if ref.namespace else None
    return Ref(ref.api_version, ref.kind, "", ref.name) if kind and not kind.is_namespaced else ref


def _fed_by_settings(world: World, ref: Ref) -> frozenset[FieldPath]:
    """A secret in a Kustomization's own spec may end up anywhere in what it builds."""
    fed: dict[FieldPath, tuple[str, ...]] = {
        (): ("patches", "images", "commonMetadata", "namePrefix", "nameSuffix", "targetNamespace"),
        ("metadata", "name"): ("namePrefix", "nameSuffix"),
        ("metadata", "namespace"): ("targetNamespace",),
    }
    return frozenset(path for path, settings in fed.items() if world.holds_secrets(ref, *settings))


def _checked(built: Built) -> Ref:
    ref = Ref.of(built.item)
    if ref.is_flux_kind and ref.kind in _SHAPES and not _fits(built.item, {"spec!": _SHAPES[ref.kind]}):
        raise NotForeseenError(f"it holds a {ref.kind} whose spec is not valid")
    if ref.is_flux_kind and ref.kind in _SHAPES and not ref.namespace:
        raise NotForeseenError(f"it holds a {ref.kind} with no namespace")
    return ref


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    return isinstance(value, dict) and all(
        _fits(inner, shape[key]) if (inner := value.get(key.rstrip("!"))) is not None else not key.endswith("!")
        for key in shape
    )


def _decryption_keys(world: World, kustomization: Object) -> Mapping[str, bytes] | None:
    """Without them, most of a build can still be foreseen."""
    reader, named = Ref.of(kustomization), (kustomization["spec"].get("decryption") or {}).get("secretRef")
    try:
        return world.data(Ref("v1", "Secret", reader.namespace, named["name"]), reader) if named else None
    except NotForeseenError:
        return None


def _pinned(source: Object) -> Object:
    if not (revision := revision_of(source)):
        raise FluxFailsError(f"{Ref.of(source)} has fetched nothing")
    digest, spec = revision.rpartition("@")[2], source["spec"]
    if source["kind"] == "GitRepository":
        return source | {"spec": spec | {"ref": {"commit": digest.partition(":")[2]}}}
    return source | {"spec": spec | {"ref": {"digest": digest}}} if source["kind"] == "OCIRepository" else source


def _with_credentials(source: Object, credentials: Mapping[str, str]) -> tuple[Object, dict[str, dict[str, bytes]]]:
    secrets: dict[str, dict[str, bytes]] = {}
    for key, value in credentials.items():
        role = "proxySecretRef" if key.startswith("proxy.") else "secretRef"
        secrets.setdefault(role, {})[key.removeprefix("proxy.")] = value.encode()
    access = ("provider", "serviceAccountName", "secretRef", "proxySecretRef")
    spec = {name: value for name, value in source["spec"].items() if name not in access}
    provider = {"provider": "github"} if app_of(credentials) else {}
    return source | {"spec": spec | provider | {role: {"name": role} for role in secrets}}, secrets
