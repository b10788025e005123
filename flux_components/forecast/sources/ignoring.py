"""Which files source-controller leaves out of an artifact."""

from collections.abc import Iterable, Mapping

from flux_components.clients import ignore_rules
from flux_components.clients.ignore_rules import IGNORE_FILE, Parts, Rule
from flux_components.clients.oci.layers import portable_name
from flux_components.forecast.sources import limits

_ALWAYS = ".git/ .gitignore .gitmodules .gitattributes"
_UNLESS_THERE_ARE_RULES = (
    "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml "
    ".drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"
)


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == IGNORE_FILE


class Ignoring:
    """Later rules win: the defaults, each `.sourceignore` on the way down to a path, and then `spec.ignore`."""

    def __init__(self, files: Mapping[str, bytes], ignore: str, *, with_defaults: bool = True) -> None:
        texts = {_parts(path)[:-1]: content for path, content in files.items() if is_ignore_file(path)}
        size = len(ignore) + sum(map(len, texts.values()))
        limits.check_size(size, limits.IGNORE_SIZE_LIMIT, "the text of its source's ignore rules")
        self._by_folder = {
            folder: ignore_rules.parse(text.decode(errors="surrogateescape"), folder) for folder, text in texts.items()
        }
        self._last = ignore_rules.parse(ignore)
        # One rule in any folder switches the second list off everywhere.
        has_rules = self._last or any(self._by_folder.values())
        defaults = _ALWAYS if has_rules else f"{_ALWAYS} {_UNLESS_THERE_ARE_RULES}"
        self._first = ignore_rules.parse(defaults.replace(" ", "\n")) if with_defaults else []

    def kept(self, paths: Iterable[str], deadline: limits.Deadline, *, are_folders: bool = False) -> list[str]:
        kept = []
        for path in paths:
            deadline.check()
            parts = _parts(path)
            if not ignore_rules.ignores(self._rules_for(parts), parts, are_folders):
                kept.append(path)
        return kept

    def _rules_for(self, parts: Parts) -> list[Rule]:
        on_the_way = (rule for depth in range(len(parts)) for rule in self._by_folder.get(parts[:depth], ()))
        return [*self._first, *on_the_way, *self._last]


def _parts(path: str) -> Parts:
    return tuple(portable_name(path).split("/"))
