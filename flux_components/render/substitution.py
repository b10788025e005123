"""Fills in `${name}` as Flux will, so that Pulumi and Flux apply the same objects."""

import re
from collections.abc import Mapping
from typing import Any

import pulumi

from flux_components.errors import OptionError
from flux_components.options.inputs import is_late, lift, suggestion
from flux_components.render import envsubst
from flux_components.render.damage import Place, arrival, damages, without_line_breaks
from flux_components.render.field_paths import ABSENT, FieldPath, dotted
from flux_components.render.placeholders import NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER, Placeholders
from flux_components.render.release import Manifest

SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute"
# Beyond what holds for any object, these fields take only text in the kinds that we publish.
_TEXT_FIELD = re.compile(r".*([nN]ame|[nN]amespace|[pP]ath|[kK]ey)|value|image|url|endpoint|branch|tag|semver|commit")

Variables = Mapping[str, pulumi.Input[str]]


def substitute(item: Manifest, variables: Variables, placeholders: Placeholders) -> Manifest:
    """Late results come back as new stand-ins of `placeholders`. Each waits only for the variables that it names."""
    metadata = item["metadata"]
    if not variables or "disabled" in (metadata.get(field, {}).get(SUBSTITUTE) for field in ("labels", "annotations")):
        return item

    def arrived(value: Any, path: FieldPath, *, is_key: bool = False) -> Any:
        if not isinstance(value, str) or "$" not in value:
            return value
        place = Place(item["kind"], path, value, is_key)
        return _Field(place, f"{dotted(path)} of the {item['kind']} {metadata['name']}").filled(variables)

    def filled(value: Any, path: FieldPath) -> Any:
        if isinstance(value, dict):
            return {
                arrived(key, (*path, key), is_key=True): filled(inner, (*path, key)) for key, inner in value.items()
            }
        if isinstance(value, list):
            return [filled(inner, (*path, index)) for index, inner in enumerate(value)]
        if not isinstance(value, str) or not ("$" in value or _holds_output(value, placeholders)):
            return value
        return placeholders.hide(lift(lambda known: arrived(known, path), placeholders.fill(value)))

    result: Manifest = filled(item, ())
    return result


def _holds_output(text: str, placeholders: Placeholders) -> bool:
    """One that may turn out to name a variable, as the name of an object cannot."""
    return "late0" in text and bool(placeholders.used_by(text).keys() - {NAME_PLACEHOLDER, NAMESPACE_PLACEHOLDER})


class _Field:
    """Its errors quote no value, since a variable may be a secret."""

    def __init__(self, place: Place, where: str) -> None:
        self._place, self._where = place, where

    def filled(self, variables: Variables) -> Any:
        names = self._names(variables)
        result = lift(lambda *values: self._read(dict(zip(names, values, strict=True))), *map(variables.get, names))
        if self._place.is_key and is_late(result):
            raise self._refusal("is a key, and its variable is an Output. Give that variable a plain value.")
        return result

    def _names(self, variables: Variables) -> list[str]:
        try:
            found = list(envsubst.expressions(envsubst.parse(self._place.text)))
        except envsubst.BadExpressionError:
            raise self._refusal("holds a ${...} that Flux cannot read. Write $${...} to keep it as it is.") from None
        except envsubst.LimitError as error:
            raise self._beyond_limits(error) from None
        for one in found:
            if one.name not in variables and not one.has_default:
                raise self._refusal(
                    f"holds ${{{one.name}}}, which has no value. {suggestion(one.name, variables)} "
                    f"If it may be missing, write ${{{one.name}:=}}."
                )
        return [name for name in dict.fromkeys(one.name for one in found) if name in variables]

    def _read(self, given: Mapping[str, str]) -> Any:
        place, values = self._place, without_line_breaks(given)
        try:
            envsubst.expand(place.template, values)
            result, harm = arrival(place, values), damages(place, values)
        except envsubst.BadExpressionError:
            raise self._refusal("cuts a variable to a negative length, which Flux rejects. Correct it.") from None
        except envsubst.LimitError as error:
            raise self._beyond_limits(error) from None
        if harm:
            name, advice = min(harm.items())
            raise OptionError("variables", f"Flux would not read all of ${{{name}}} as text in {self._where}: {advice}")
        takes_only_text = place.takes_only_text or _TEXT_FIELD.fullmatch(str(place.path[-1]))
        if takes_only_text and result is None:
            return ""
        if result is ABSENT or (takes_only_text and not isinstance(result, str)):
            raise OptionError(
                "variables",
                f"Flux would not read {self._where} as text once it is filled in, as happens with a bare number, "
                """"true" or ": ". Write ${quote:='} at its start and at its end, or give the value itself.""",
            )
        return result

    def _beyond_limits(self, error: envsubst.LimitError) -> OptionError:
        return self._refusal(f"cannot be filled in: {error}. Simplify it.")

    def _refusal(self, problem: str) -> OptionError:
        return OptionError("variables", f"{self._where} {problem}")
