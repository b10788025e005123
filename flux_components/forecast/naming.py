"""Puts a forecast's objects and fields into words, without what a secret has fed."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flux_components.forecast.comparison import Difference, as_stored, overlap
from flux_components.forecast.foresight import Foresight, Outlook
from flux_components.forecast.inputs import builds_with_secrets, sources_of, variables_of
from flux_components.forecast.outcomes import Built, FieldPath, NotForeseenError
from flux_components.forecast.secret_addresses import SecretAddressError
from flux_components.forecast.world import World
from flux_components.model.objects import Ref, deliverer_of
from flux_components.model.secrecy import kubectl_get

HIDDEN = "[secret]"
_SHORTEST_SECRET = 3


@dataclass(frozen=True)
class FieldChange:
    """None stands for a field that is absent."""

    path: FieldPath
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Naming:
    foresight: Foresight

    def name(self, ref: Ref) -> str:
        """As `allow_prune` takes it."""
        parts = {"namespace": ref.namespace, "name": ref.name}
        if builts := self._builts.get(ref):
            fed = {field for built in builts for field in built.secret_fields}
            parts |= {key: HIDDEN for key in parts if {("metadata",), ("metadata", key)} & fed and parts[key]}
        else:
            # No build tells how this name came about.
            parts = {key: self._secret_values.sub(HIDDEN, text) for key, text in parts.items()}
        return "/".join(filter(None, (ref.kind, *parts.values())))

    def revision(self, outlook: Outlook) -> str | None:
        revision = outlook.build.revision
        return revision.rpartition("@")[2] if revision and self._has_secret_settings(outlook) else revision

    def problem(self, outlook: Outlook) -> str:
        if self._has_secret_settings(outlook) and not isinstance(outlook.build.problem, SecretAddressError):
            ref = outlook.build.ref
            place = "its status" if HIDDEN in self.name(ref) else f"`{kubectl_get(ref)}`"
            return f"the reason may quote a secret. Flux will give its own in {place}"
        return self._secret_values.sub(HIDDEN, str(outlook.build.problem or outlook.build.failure_of_source))

    def field(self, outlook: Outlook, ref: Ref, change: Difference) -> FieldChange:
        built, last = outlook.build.objects[ref], outlook.last.objects.get(ref) if outlook.last else None
        # An item of a list may have another place in the other object.
        fed = [
            field
            for one in filter(None, (built, last))
            for field in one.secret_fields
            if overlap(_keys(change.path), _keys(field)) and (one is last or overlap(change.path, field))
        ]
        is_secret = ref.kind == "Secret" and change.path[0] != "metadata"
        hides_new = is_secret or any(overlap(change.path, field) for field in built.secret_fields)
        is_explained = last and _at(as_stored(last.item), change.path) == change.old
        hides_old = is_secret or bool(fed) or (not is_explained and self._was_built_with_secrets(ref))
        depth = min((len(field) for field in fed if field and ref.kind != "Secret"), default=len(change.path))
        return FieldChange(change.path[:depth], _text(change.old, hides_old), _text(change.new, hides_new))

    def _has_secret_settings(self, outlook: Outlook) -> bool:
        world, kustomization = self.foresight.after, outlook.build.kustomization
        try:
            quoted = world.holds_secrets(outlook.build.ref, "path", "components", "sourceRef")
            return quoted or any(map(world.holds_secrets, sources_of(world, kustomization)))
        except NotForeseenError:
            return False

    def _was_built_with_secrets(self, ref: Ref) -> bool:
        world = World(self.foresight.before.live)
        try:
            item = world.live.get(ref)
        except NotForeseenError:
            return True
        # What no Kustomization has applied was filled in by someone whose secrets we do not know.
        applier = item and world.live.kustomizations.get(deliverer_of(item) or ref)
        return not applier or builds_with_secrets(world, applier)

    @functools.cached_property
    def _builts(self) -> dict[Ref, list[Built]]:
        found: dict[Ref, list[Built]] = {}
        for outlook in self.foresight.outlooks:
            for build in filter(None, (outlook.build, outlook.last)):
                for ref, built in build.objects.items():
                    found.setdefault(ref, []).append(built)
        return found

    @functools.cached_property
    def _secret_values(self) -> re.Pattern[str]:
        values = sorted({text for text in self._secret_variables() if len(text) >= _SHORTEST_SECRET}, key=len)
        return re.compile("|".join(map(re.escape, values[::-1])) or "(?!)", re.IGNORECASE)

    def _secret_variables(self) -> Iterator[str]:
        for outlook in self.foresight.outlooks:
            yield from (one.value.replace("\n", "") for one in outlook.build.variables.values.values() if one.is_secret)
        world = World(self.foresight.before.live)
        touched = {outlook.build.ref for outlook in self.foresight.outlooks} | self.foresight.after.pruned
        for kustomization in filter(None, map(world.live.kustomizations.get, touched)):
            with contextlib.suppress(NotForeseenError):
                variables = variables_of(world, kustomization).values.values()
                yield from (one.value.replace("\n", "") for one in variables if one.is_secret)


def _keys(path: FieldPath) -> FieldPath:
    return tuple(part for part in path if isinstance(part, str))


def _at(value: Any, path: FieldPath) -> Any:
    try:
        return functools.reduce(lambda inner, part: inner[part], path, value)
    except (LookupError, TypeError):
        return None


def _text(value: Any, is_hidden: bool) -> str | None:
    if value is None:
        return None
    return HIDDEN if is_hidden else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
