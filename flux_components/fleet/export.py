"""Stack objects for the Pulumi Kubernetes Operator, which runs the same stacks as the command does."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from flux_components.errors import OptionError
from flux_components.fleet.file import Fleet, Member
from flux_components.fleet.stacks import KUBECONFIG_KEY, plain_config, secret_config
from flux_components.render.fields import without_none
from flux_components.render.release import Manifest

# The CRD's limit.
_LONGEST_NAME = 42
_SOURCES = ("projectRepo", "fluxSource", "workspaceTemplate")
_WRITTEN = ("stack", "config", "secretsRef", "prerequisites")


def stack_objects(fleet: Fleet, chosen: Sequence[Member]) -> list[Manifest]:
    """In the order of their waves."""
    export = fleet.export or {"spec": {}}
    argument = f"{fleet.file}: export.spec"
    if not any(key in export["spec"] for key in _SOURCES):
        raise OptionError(
            argument, "must say where the operator finds the ready stack. Add projectRepo and branch, or fluxSource."
        )
    if taken := [key for key in (*_WRITTEN, "secrets") if key in export["spec"]]:
        raise OptionError(argument, f'"{taken[0]}" is written for each cluster. Remove it.')
    shared = {"backend": fleet.backend, "secretsProvider": fleet.secrets_provider} | export["spec"]
    if re.match(r"[^/]*//[^/]*:[^/]*@", str(shared["backend"])):
        raise OptionError(
            f"{fleet.file}: backend",
            "holds a password, which each Stack would show. Give export.spec a backend without it, and the password "
            "through export.spec.envRefs.",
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


def _own_spec(fleet: Fleet, member: Member) -> dict[str, Any]:
    own = _object_name(fleet, member)
    references = {
        key: _reference(fleet.name if secret.is_shared else own, key.partition(":")[2])
        for key, secret in secret_config(member).items()
    }
    # Always one: without it, the operator would install Flux in its own cluster.
    references[KUBECONFIG_KEY] = _reference(own if member.has_own_kubeconfig else fleet.name, "kubeconfig")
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
    name = f"{fleet.name}-{member.name}"
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
