"""Whether the refs and releases in effect are the ones that were asked for, and who has set others."""

import json
from dataclasses import dataclass
from typing import Any

from flux_components.model.choices import REF, Choices, choices_of, setters_of
from flux_components.model.marks import FIELD_MANAGER
from flux_components.model.objects import Object, Ref
from flux_components.model.secrecy import applier_of, kubectl

# A transform or a patch of the program reaches the cluster through these.
_FOR_THE_PROGRAM = {FIELD_MANAGER, "flux-operator"}
_FOR_PROGRAM_OR_GIT = {*_FOR_THE_PROGRAM, "kustomize-controller", "helm-controller"}


@dataclass(frozen=True)
class Override:
    """It holds no value, since a URL or a ref may be secret."""

    ref: Ref
    path: str
    setters: tuple[str, ...]
    is_added: bool = False
    """Whether the program has no such field, so that applying it again leaves this one in place."""

    @property
    def who(self) -> str:
        return " and ".join(map(json.dumps, self.setters))

    def __str__(self) -> str:
        if not self.setters:
            return f"{self.ref}: {self.path} was removed. Put it back with `pulumi up --refresh`."
        what = f"{self.ref}: {self.path} was set by the field manager {self.who}"
        if "kustomize-controller" in self.setters:
            return f"{what}, so it comes from a repository. Change it there, or make the program agree."
        if not self.is_added:
            return f"{what}. Put it back with `pulumi up --refresh`, or make the program agree."
        removal: Any = None
        for key in reversed(self.path.split(".")):
            removal = {key: removal}
        command = f"{kubectl('patch', self.ref)} --type=merge -p '{json.dumps(removal)}'"
        return f"{what}. Make the program agree, or remove it:\n    {command}"


def overrides(asked: Choices, live: Object) -> list[Override]:
    ref, actual = Ref.of(live), choices_of(live)
    if ref.kind == "Deployment":
        # Injected containers are none of ours, and an image that has only a digest names no release.
        actual = {path: actual.get(path, tag) for path, tag in asked.items()}
    if ref.kind == "FluxInstance":
        # Without a source in the program, the sync is left to others.
        actual = {path: value for path, value in actual.items() if path in asked}
    applier = applier_of(live)
    found = []
    for path in sorted({*asked, *actual}):
        if asked.get(path) == actual.get(path):
            continue
        setters = setters_of(live, path) if path in actual else []
        if setters and _FOR_THE_PROGRAM.isdisjoint(setters):
            found.append(Override(ref, path, tuple(setters), is_added=path not in asked))
        elif path not in actual and not (applier and applier.kind == "FluxInstance"):
            has_successor = any(setters_of(live, other) for other in actual.keys() - asked.keys())
            found += [] if has_successor else [Override(ref, path, ())]
    return found


def pins(source: Object) -> list[Override]:
    """The refs in effect that neither a program nor a repository has set."""
    return [pin for path in choices_of(source) if path.startswith(REF) and (pin := by_hand(source, path))]


def by_hand(item: Object, path: str) -> Override | None:
    setters = setters_of(item, path)
    return Override(Ref.of(item), path, tuple(setters)) if setters and _FOR_PROGRAM_OR_GIT.isdisjoint(setters) else None
