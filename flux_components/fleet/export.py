"""Stack objects for the Pulumi Kubernetes Operator, which runs the same stacks as the command does."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from flux_components.errors import OptionError
from flux_components.fleet.file import Fleet, Member
from flux_components.fleet.shared_roots import shared_roots
from flux_components.fleet.stacks import KUBECONFIG_KEY, plain_config, secret_config
from flux_components.render.fields import without_none
from flux_components.render.release import Manifest

# The CRD's limit.
_LONGEST_NAME = 42
# The operator mounts a Secret as the volume "secret-<name>", which may have 63 characters.
_LONGEST_SECRET_NAME = 56
_SOURCES = ("projectRepo", "fluxSource", "workspaceTemplate")
_WRITTEN = ("stack", "config", "secretsRef", "prerequisites")


def stack_objects(fleet: Fleet, chosen: Sequence[Member]) -> list[Manifest]:
    """In the order of their waves."""
    export = fleet.export or {"spec": {}}
    argument = f"{fleet.file}: export.spec"
    if not any(key in export["spec"] for key in _SOURCES):
        raise OptionError(
            argument, "must say where the operator finds the ready stack. Add projectRepo and commit, or fluxSource."
        )
    if "projectRepo" in export["spec"] and ("branch" in export["spec"]) == ("commit" in export["spec"]):
        raise OptionError(argument, "the operator takes projectRepo with either commit or branch. Give one of them.")
    if taken := [key for key in (*_WRITTEN, "secrets") if key in export["spec"]]:
        raise OptionError(argument, f'"{taken[0]}" is written for each cluster. Remove it.')
    shared = {"backend": fleet.backend, "secretsProvider": fleet.secrets_provider} | export["spec"]
    if re.match(r"[^/]*//[^/]*:[^/]*@", str(shared["backend"])):
        raise OptionError(
            f"{fleet.file}: backend",
            "holds a password, which each Stack would show. Give export.spec a backend without it, and the password "
            "through export.spec.envRefs.",
        )
    if str(shared["backend"]).startswith("file://") and "workspaceTemplate" not in shared:
        raise OptionError(
            f"{fleet.file}: backend",
            "is a folder, so each Stack's state would be lost with its pod. Use a backend that the pods can reach, or "
            "mount a volume there with export.spec.workspaceTemplate.",
        )
    return [
        {
            "apiVersion": "pulumi.com/v1",
            "kind": "Stack",
            "metadata": without_none({"name": _object_name(fleet, member), "namespace": export.get("namespace")}),
            "spec": without_none(shared | _own_spec(fleet, member)),
        }
        for member in chosen
    ]


def caveats(fleet: Fleet) -> Iterator[str]:
    """What `fleet up` does for this file, and the operator does not."""
    if shared_roots(fleet):
        yield (
            "clusters share a root, and the operator does not migrate them all before one commits. "
            "Upgrade Flux with `fleet up`, and export afterwards."
        )
    if fleet.soak:
        yield "the operator lets no wave soak. Export each wave with --select, and apply it when its time has come."
    moving = {"branch", "fluxSource"} & (fleet.export or {}).get("spec", {}).keys()
    if moving and len({member.wave for member in fleet.members}) > 1:
        yield (
            f"a new revision of export.spec.{min(moving)} runs all waves at once, since the operator holds a "
            "prerequisite to its spec alone. Use projectRepo with commit."
        )


def _own_spec(fleet: Fleet, member: Member) -> dict[str, Any]:
    own, shared = _object_name(fleet, member), _shortened(fleet.name, _LONGEST_SECRET_NAME)
    references = {
        key: _reference(shared if secret.is_shared else own, key.partition(":")[2])
        for key, secret in secret_config(member).items()
    }
    # Always one: without it, the operator would install Flux in its own cluster.
    references[KUBECONFIG_KEY] = _reference(own if member.has_own_kubeconfig else shared, "kubeconfig")
    earlier = [other for other in fleet.members if other.wave is not None and _goes_after(member, other.wave)]
    return {
        "stack": fleet.stack_name(member.name),
        "config": plain_config(member, member.options),
        "secretsRef": references,
        "prerequisites": [{"name": _object_name(fleet, other)} for other in earlier] or None,
    }


def _goes_after(member: Member, wave: int) -> bool:
    return member.wave is None or member.wave > wave


def _reference(secret: str, key: str) -> dict[str, Any]:
    return {"type": "Secret", "secret": {"name": secret, "key": key}}


def _object_name(fleet: Fleet, member: Member) -> str:
    return _shortened(f"{fleet.name}-{member.name}", _LONGEST_NAME)


def _shortened(name: str, longest: int) -> str:
    if len(name) <= longest:
        return name
    return f"{name[: longest - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
