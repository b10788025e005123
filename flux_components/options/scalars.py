"""Parsers for single values. Each takes the argument's name and returns the clean value, or raises OptionError."""

import posixpath
import re
from collections.abc import Collection, Mapping
from datetime import timedelta
from pathlib import Path, PurePath
from typing import Any

from flux_components.bounded_yaml import DEPTH_LIMIT, VALUE_LIMIT
from flux_components.errors import OptionError
from flux_components.options.inputs import Parser, T, plain, suggestion

Duration = str | int | float | timedelta

OLDEST_FLUX = (2, 6, 0)
LONGEST_RELEASE_NAME = 53
BYTE_ORDER_MARK = "\ufeff"
_VERSION = re.compile(r"[vV]?([0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4}(?:-[0-9A-Za-z.]+)?)")
_DNS_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DURATION_TERM = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LONGEST_SECONDS = 10 * 365 * 24 * 3600


def described(value: object) -> str:
    """What kind of thing was passed, without showing it: it may be a credential."""
    return "None" if value is None else f"a value of type {type(value).__name__}"


def verbatim(argument: str, value: Any) -> str:
    if not isinstance(value, str):
        fix = " Put it in quotes." if isinstance(value, int | float) else " Pass a string."
        raise OptionError(argument, f"expected text, got {described(value)}.{fix}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise OptionError(argument, "holds bytes that are not valid text. Read its file as UTF-8.") from None
    return value


def _trimmed(line: str) -> str:
    """Files from Windows that were joined have a byte order mark at each seam."""
    return re.sub(rf"^[\s{BYTE_ORDER_MARK}]+", "", line).rstrip()


def text(argument: str, value: Any) -> str:
    """Text without the space and line ends that files and shells put around it."""
    cleaned = _trimmed(verbatim(argument, value))
    if not cleaned:
        raise OptionError(argument, "is empty. Give it a value, or leave it out if it is optional.")
    return cleaned


def word(argument: str, value: Any) -> str:
    cleaned = text(argument, value)
    if not cleaned.isprintable() or " " in cleaned:
        raise OptionError(argument, "holds a space, a line break or a control character. Remove it.")
    return cleaned


def lines(argument: str, value: Any) -> str:
    """The contents of a text file, with Unix line ends and a last newline."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "".join(f"{_trimmed(line)}\n" for line in text(argument, value).splitlines())


def setting(argument: str, value: Any) -> str:
    """A value that Kubernetes stores as text. Fractions are refused, since 1.10 has already become 1.1."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else verbatim(argument, value)


def flag(argument: str, value: Any) -> bool:
    if not isinstance(plain(argument, value), bool):
        raise OptionError(argument, f"expected True or False, got {described(value)}.")
    return bool(value)


def count(argument: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise OptionError(argument, f"expected a whole number of 0 or more, got {value!r}.")
    return value


def one_of(*choices: str) -> Parser[str]:
    def parse(argument: str, value: Any) -> str:
        chosen = value.strip().lower() if isinstance(value, str) else value
        if chosen not in choices:
            raise OptionError(argument, f'"{value}" is not known. {suggestion(value, choices)}')
        return str(chosen)

    return parse


def one_of_kinds(*kinds: str) -> Parser[str]:
    """In any case, and returned as Kubernetes spells it."""

    def parse(argument: str, value: Any) -> str:
        spelt = {kind.lower(): kind for kind in kinds}
        if (typed := text(argument, plain(argument, value)).lower()) not in spelt:
            raise OptionError(argument, f'"{value}" is not known. Use one of: {", ".join(kinds)}.')
        return spelt[typed]

    return parse


def matching(pattern: str, expected: str) -> Parser[str]:
    def parse(argument: str, value: Any) -> str:
        cleaned = text(argument, value)
        if not re.fullmatch(pattern, cleaned):
            raise OptionError(argument, f'"{cleaned}" is not valid. Pass {expected}.')
        return cleaned

    return parse


def instance_of(*accepted: type) -> Parser[Any]:
    def parse(argument: str, value: Any) -> Any:
        if not isinstance(value, accepted):
            choices = " or ".join(f"{kind.__name__}(...)" for kind in accepted)
            raise OptionError(argument, f"got {described(value)}. Pass {choices}.")
        return value

    return parse


def optional_instance(argument: str, value: Any, *accepted: type) -> Any:
    return None if plain(argument, value) is None else instance_of(*accepted)(argument, value)


def items(argument: str, value: Any) -> tuple[Any, ...]:
    """A list, or one item that stands for a list of one."""
    if plain(argument, value) is None:
        return ()
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping):
        return tuple(value)
    return (value,)


def each(parse: Parser[T]) -> Parser[tuple[T, ...]]:
    return lambda argument, value: tuple(
        parse(f"{argument}[{index}]", item) for index, item in enumerate(items(argument, value))
    )


def record(kind: type[T]) -> Parser[T]:
    """A value type, or a dict of its arguments, which may be spelt as in Flux's manifests."""

    def parse(argument: str, value: Any) -> T:
        if isinstance(plain(argument, value), Mapping):
            fields = mapping(argument, value)
            return kind(**{re.sub("(?<=[a-z])([A-Z])", r"_\1", key).lower(): item for key, item in fields.items()})
        found: T = instance_of(kind)(argument, value)
        return found

    return parse


def mapping(argument: str, value: Any) -> dict[str, Any]:
    if plain(argument, value) is None:
        return {}
    if not isinstance(value, Mapping):
        raise OptionError(argument, f"expected a dict, got {described(value)}.")
    return {verbatim(f"{argument} key", key): item for key, item in value.items()}


def bounded(argument: str, value: T) -> T:
    """Dicts and lists within the limits of YAML, and so safe to walk. One that holds itself is not."""
    level: list[Any] = [value]
    total = 1
    for _ in range(DEPTH_LIMIT):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, Mapping | list | tuple):
                if (total := total + len(item)) > VALUE_LIMIT:
                    raise OptionError(argument, f"holds more than {VALUE_LIMIT:,} values. Make it smaller.")
                inner += item.values() if isinstance(item, Mapping) else item
        if not (level := inner):
            return value
    raise OptionError(argument, f"is nested more than {DEPTH_LIMIT} levels deep, or holds itself. Check its brackets.")


def option_group(argument: str, value: Any, group: type[T]) -> T:
    """A group of options that may be left out, or given as a dict."""
    if isinstance(plain(argument, value), group):
        return value  # type: ignore[no-any-return]
    if value is not None and not isinstance(value, Mapping):
        raise OptionError(argument, f"got {described(value)}. Pass {group.__name__}(...).")
    return group(**mapping(argument, value))


def namespace_name(argument: str, value: Any) -> str:
    name = text(argument, value)
    if len(name) > 63 or not re.fullmatch(_DNS_LABEL, name):
        raise OptionError(
            argument, f'"{name}" is not a valid name. Use up to 63 lower-case letters, digits and inner "-".'
        )
    return name


def object_name(argument: str, value: Any) -> str:
    name = text(argument, value)
    if len(name) > 253 or not all(re.fullmatch(_DNS_LABEL, label) for label in name.split(".")):
        shown = f'"{name}"' if len(name) < 64 and "\n" not in name else "This"
        raise OptionError(argument, f'{shown} is not a valid name. Use lower-case letters, digits, inner "-" and ".".')
    return name


def flux_version(argument: str, value: Any) -> str:
    found = _VERSION.fullmatch(value.strip()) if isinstance(plain(argument, value), str) else None
    if not found:
        cause = "is required" if value is None else f'"{value}" is not an exact Flux release'
        raise OptionError(argument, f'{cause}. Name one in full, such as "2.9.4", so that no run upgrades by surprise.')
    if release_numbers(found[1]) < OLDEST_FLUX:
        raise OptionError(argument, f"Flux {found[1]} is too old for this package. Use 2.6.0 or newer.")
    return found[1]


def operator_version(argument: str, value: Any) -> str:
    found = _VERSION.fullmatch(value.strip()) if isinstance(plain(argument, value), str) else None
    if not found or release_numbers(found[1]) >= OLDEST_FLUX:
        cause = "is required" if value is None else f'"{value}" is not an exact release of Flux Operator'
        raise OptionError(argument, f'{cause}. Name one in full, such as "0.58.1". That of Flux is for FluxInstance.')
    return found[1]


def is_exact_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))


def release_numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in version.partition("-")[0].split("."))


def duration(argument: str, value: Any) -> str:
    """A duration as Flux writes it. Numbers are seconds."""
    given = value.total_seconds() if isinstance(value, timedelta) else plain(argument, value)
    if isinstance(given, int | float) and not isinstance(given, bool) and 0 < given <= _LONGEST_SECONDS:
        given = f"{given:.3f}".rstrip("0").rstrip(".") + "s"
    compact = "".join(given.split()) if isinstance(given, str) else ""
    if _DURATION_TERM.sub("", compact) or not 0 < seconds(compact) <= _LONGEST_SECONDS:
        raise OptionError(
            argument, f'"{value}" is not a positive duration. Use the units s, m and h, as in "90s" or "1h30m".'
        )
    return compact


def seconds(clean_duration: str) -> float:
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_TERM.findall(clean_duration))


def local_path(argument: str, value: str) -> Path:
    """A path on this machine, with `~` written out."""
    if "\0" in value:
        raise OptionError(argument, "holds a character that no path can. Remove it.")
    try:
        return Path(value).expanduser()
    except RuntimeError:
        raise OptionError(argument, 'starts with "~", and no such home folder is known. Give the whole path.') from None


def source_path(argument: str, value: Any) -> str:
    """A folder inside a source, as `./a/b`."""
    typed = verbatim(argument, value.as_posix() if isinstance(value, PurePath) else value).strip()
    path = posixpath.normpath(typed.replace("\\", "/").lstrip("/"))
    if path.split("/")[0] == ".." or not path.isprintable() or path.endswith(" "):
        raise OptionError(argument, f'"{typed}" is not a folder inside the source. Give it from the source\'s root.')
    return "./" if path == "." else f"./{path}"
