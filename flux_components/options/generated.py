"""The arguments of what makes a secret, once they are checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flux_components.errors import OptionError
from flux_components.options import scalars
from flux_components.options.inputs import plain
from flux_components.options.settings import Given

FIRST_ROTATION = "initial"
# Pulumi drops a mapping's keys that start with two underscores.
_NAME = scalars.matching(r"[^\W_]\S*", "one word that starts with a letter or a digit, such as a date")


@dataclass(frozen=True)
class AgeKeySettings:
    rotation: str
    drop: tuple[str, ...]
    protect: bool | None


def rotation_name(argument: str, value: Any) -> str:
    return _NAME(argument, scalars.setting(argument, plain(argument, value)))


def age_key_settings(arguments: Mapping[str, Any]) -> AgeKeySettings:
    given = Given(arguments)
    settings = AgeKeySettings(
        rotation=given.plain("rotation", rotation_name, FIRST_ROTATION),
        drop=given.plain("drop", scalars.each(rotation_name), ()),
        protect=given.plain("protect", scalars.flag),
    )
    if settings.rotation in settings.drop:
        raise OptionError(
            "drop",
            f'"{settings.rotation}" is the key in use. First pass another rotation, and encrypt the files anew.',
        )
    return settings
