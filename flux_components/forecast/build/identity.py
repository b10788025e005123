"""Names an object that a repository may have written in any way."""

from flux_components.forecast.outcomes import NotForeseenError
from flux_components.model.objects import Object, Ref
from flux_components.render.field_paths import ABSENT, IDENTITY, NAMESPACE, at


def checked_ref(item: Object) -> Ref:
    parts = (at(item, path) for path in IDENTITY if path != NAMESPACE or at(item, path) is not ABSENT)
    if not all(isinstance(part, str) for part in parts):
        raise NotForeseenError("the kind, name or namespace of one of its objects is not text")
    return Ref.of(item)
