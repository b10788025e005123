"""Substitutes variables in one object's YAML text, and notes where each goes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from flux_components.bounded_yaml import YamlError, YamlLimitError
from flux_components.forecast.build import limits
from flux_components.forecast.outcomes import Built, FieldPath, FluxFailsError, NotForeseenError, Variable, VariableUse
from flux_components.model.objects import Object, Ref
from flux_components.render import envsubst, go_yaml
from flux_components.render.damage import Place, damages, without_line_breaks
from flux_components.render.field_paths import ABSENT, NAMESPACE, at, is_within, walk
from flux_components.render.substitution import SUBSTITUTE

_NAME = re.compile(r"[_a-zA-Z][_a-zA-Z0-9]*")
_WHOLE: frozenset[FieldPath] = frozenset({()})


class SubstitutionFailsError(FluxFailsError):
    def __init__(self, reason: str, uses: tuple[tuple[Ref, VariableUse], ...]) -> None:
        super().__init__(reason)
        self.uses = uses
        """Where an unset or damaging variable breaks the build. Objects are named as before substitution."""


class Substitution:
    """Of one build."""

    def __init__(self, variables: Mapping[str, Variable], *, is_forced: bool, is_strict: bool) -> None:
        self._is_on, self._is_strict = is_forced or bool(variables), is_strict
        self._given = {name: variable.value for name, variable in variables.items()}
        self._values = without_line_breaks(self._given)
        self._secret = {name for name, variable in variables.items() if variable.is_secret}
        self._bad_name = next((name for name in variables if not _NAME.fullmatch(name)), None)
        self._size = 0

    def apply(self, built: Built) -> Built:
        try:
            with envsubst.checking_time(limits.check_time):
                return self._apply(built)
        except envsubst.LimitError as error:
            raise NotForeseenError(str(error)) from None

    def _apply(self, built: Built) -> Built:
        item = built.item
        if "disabled" in (at(item, ("metadata", field, SUBSTITUTE)) for field in ("labels", "annotations")):
            return built
        if self._bad_name is not None:
            raise FluxFailsError(f"{self._bad_name!r} is not a valid name for a variable")
        if not (places := list(_places(item))):
            return built
        if not self._is_on:
            return replace(built, uses=tuple(use for place in places for use in self._uses(place, None)))
        try:
            return self._substitute(built, places)
        except envsubst.BadExpressionError:
            raise FluxFailsError(
                f"{Ref.of(item)} holds a ${{...}} that Flux cannot read. Write $${{...}} to keep it as it is"
            ) from None

    def _substitute(self, built: Built, places: list[Place]) -> Built:
        ref, result = Ref.of(built.item), self._read(built.item)
        uses = tuple(use for place in places for use in self._uses(place, result))
        damaged = [use for use in uses if use.damage]
        unset = [use for use in uses if use.name not in self._given and not use.has_default]
        if unset and self._is_strict:
            # What looks like a name in a decrypted value may be part of a password.
            named = [f"${{{use.name}}}" for use in unset if not is_within(use.field, built.secret_fields)]
            reason = f"{ref} uses {named[0] if named else 'a variable'}, which is not set"
            raise SubstitutionFailsError(reason, tuple((ref, use) for use in unset))
        namespace = at(result, NAMESPACE)
        if not isinstance(result, dict) or not (namespace is ABSENT or isinstance(namespace, str | None)):
            reason = f"{ref} is not valid once its variables are filled in"
            raise SubstitutionFailsError(reason, tuple((ref, use) for use in damaged or unset))
        fed = {place.path[:-1] if place.is_key else place.path for place in places if self._is_secret(place)}
        secret = frozenset(map(self._renamed, built.secret_fields | fed))
        # A stray quote can carry a secret into another field.
        if any(at(result, path) is ABSENT for path in secret) or (secret and self._may_spill(uses)):
            secret = _WHOLE
        return Built(result, secret, frozenset(map(self._renamed, built.unknown_fields)), uses)

    def _read(self, item: Object) -> Any:
        """None where Flux could not read it either."""
        text = envsubst.expand(envsubst.parse(go_yaml.dump(item)), self._values)
        self._size += len(text)
        if self._size > limits.SIZE_LIMIT:
            raise NotForeseenError(f"its variables expand to more than {limits.SIZE_LIMIT // 2**20} MiB")
        try:
            return go_yaml.load(text)
        except YamlLimitError as error:
            raise NotForeseenError(f"{Ref.of(item)} {error.problem}") from None
        except YamlError:
            return None

    def _uses(self, place: Place, result: Any) -> list[VariableUse]:
        template = place.template
        named = dict.fromkeys((found.name, found.has_default) for found in envsubst.expressions(template))
        given = {name: self._given[name] for name, _ in named if name in self._given}
        is_sound = not given or (not place.is_key and at(result, place.path) == envsubst.expand(template, given))
        harm = {} if is_sound else damages(place, given)
        return [VariableUse(name, place.path, has_default, harm.get(name)) for name, has_default in named]

    def _is_secret(self, place: Place) -> bool:
        return bool(self._secret) and any(found.name in self._secret for found in envsubst.expressions(place.template))

    def _may_spill(self, uses: tuple[VariableUse, ...]) -> bool:
        return any(use.damage and re.search("['\"&*\r\x85\u2028\u2029]", self._given[use.name]) for use in uses)

    def _renamed(self, path: FieldPath) -> FieldPath:
        """The path in the result. It ends before a key that a secret feeds."""
        steps: list[str | int] = []
        for step in path:
            if isinstance(step, str) and "$" in step:
                if self._is_secret(key := Place("", (), step)):
                    break
                step = envsubst.expand(key.template, self._values)
            steps.append(step)
        return tuple(steps)


def _places(item: Object) -> Iterator[Place]:
    if "$" not in repr(item):
        return
    for path, value in walk(item):
        if path and isinstance(key := path[-1], str) and "$" in key:
            yield Place(item["kind"], path, key, is_key=True)
        if isinstance(value, str) and "$" in value:
            yield Place(item["kind"], path, value)
