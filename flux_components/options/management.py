"""Who decides what Flux is, once it runs."""

from typing import Literal

from flux_components.options import scalars
from flux_components.options.inputs import plain

ManagedBy = Literal["pulumi", "git"]


def is_managed_by_git(managed_by: object) -> bool:
    value = plain("managed_by", managed_by)
    return value is not None and scalars.one_of("pulumi", "git")("managed_by", value) == "git"
