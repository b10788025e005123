"""What was read of one cluster's Flux, and what may not go into a file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flux_components.adoption import field_changes
from flux_components.adoption.field_managers import installed_fields
from flux_components.bootstrap.root_files import documents
from flux_components.fleet.differences import Path, differences
from flux_components.model.objects import Object, Ref

Options = dict[str, Any]

_LOGIN_IN_URL = re.compile(r"(?<!ssh)://[^/\s]*@|://[^/\s]*:[^/\s]*@|[?&](sig|signature|key)=", re.IGNORECASE)
_CREDENTIAL = r"(token|passw(or)?d|passphrase|credentials?|(api|access|private|secret).?key|client.?secret)"
_CREDENTIAL_IN_TEXT = re.compile(rf"{_CREDENTIAL}\\?[\"']?\s*[:=]\s*\S|PRIVATE KEY", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(rf"({_CREDENTIAL}|secret|_key)$", re.IGNORECASE)
# The value of any other variable may be a credential.
_PLAIN_VARIABLE = re.compile(
    r"(HTTPS?|NO|ALL)_PROXY|GO[A-Z]+|TZ|SSL_CERT_(DIR|FILE)|AWS_(DEFAULT_)?REGION|KUBERNETES_SERVICE_(HOST|PORT)",
    re.IGNORECASE,
)
_MARKS = ("labels", "annotations")


@dataclass
class Reading:
    """`flux` is the cluster's key of that name. A text names fields, and quotes no value."""

    flux: Options = field(default_factory=dict)
    secrets: Options = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """What adopting with `flux` would drop or change."""
    notes: list[str] = field(default_factory=list)


def may_be_secret(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_LOGIN_IN_URL.search(value) or _CREDENTIAL_IN_TEXT.search(value))
    if isinstance(value, list):
        return any(map(may_be_secret, value))
    if not isinstance(value, dict):
        return False
    if isinstance(text := value.get("patch"), str):
        parsed = documents(text.encode())
        return parsed is None or may_be_secret(parsed) or may_be_secret(text)
    if isinstance(value.get("value"), str):
        place = str(value.get("path", ""))
        is_unknown_variable = "name" in value and not _PLAIN_VARIABLE.fullmatch(str(value["name"]))
        if is_unknown_variable or "/env/" in place or _CREDENTIAL_NAME.search(place):
            return True
    return bool(value.get("kind") == "Secret" and value.keys() & {"data", "stringData"}) or any(
        may_be_secret(item) or bool(isinstance(item, str) and _CREDENTIAL_NAME.search(str(key)))
        for key, item in value.items()
    )


def given(**options: Any) -> Options:
    return {key: value for key, value in options.items() if value not in (None, {}, [], "")}


def losses(theirs: Object, ours: Object, *, is_live: bool) -> list[str]:
    """The fields that applying ours would change. A live object keeps those that no installer set and ours lacks."""
    ref = Ref.of(theirs)
    fields = [field_changes.shown(tuple(map(str, path))) for path in _changed(theirs, ours, is_live=is_live)]
    lines = [f"{ref.kind} {ref.name}: {name} changes" for name in fields]
    if is_live and installed_fields(theirs):
        lines += field_changes.describe({ref: (theirs, ours)}, secret=[ref])
    return [*dict.fromkeys(lines)]


def _changed(theirs: Object, ours: Object, *, is_live: bool) -> Iterator[Path]:
    for path, old, new in differences(_settings(theirs), _settings(ours)):
        name, is_mark = str(path[-1]), any(part in _MARKS for part in path[-2:-1])
        if name.startswith(field_changes.BOOKKEEPING) or field_changes.is_stored_as(old, new):
            continue
        if name == "env" and isinstance(old, list) and isinstance(new, list) and {*map(str, old)} == {*map(str, new)}:
            continue
        if old is None:
            if new and not is_mark and not field_changes.is_default(name, new):
                yield path
        elif new is not None or _has(ours, path) or not (is_live or field_changes.is_default(name, old)):
            yield path


def _settings(item: Object) -> Object:
    marks = {key: item["metadata"].get(key) for key in _MARKS}
    return {key: value for key, value in item.items() if key not in ("apiVersion", "status")} | {"metadata": marks}


def _has(value: Any, path: Path) -> bool:
    """Whether it has a list there, which an apply replaces whole."""
    for part in path:
        if isinstance(value, Mapping):
            value = value.get(part)
        elif isinstance(value, list):
            named = (
                item for index, item in enumerate(value) if isinstance(item, dict) and part in (index, item.get("name"))
            )
            value = next(named, None)
    return isinstance(value, list) and bool(value)
