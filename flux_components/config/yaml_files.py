"""Reads a YAML file as Pulumi would, keeping each value's line and refusing duplicate keys."""

import re
from pathlib import Path

import yaml

from flux_components import bounded_files, bounded_yaml
from flux_components.bounded_yaml import CORE_TAG
from flux_components.config.nodes import Node
from flux_components.errors import OptionError

_NULL = f"{CORE_TAG}null"
_TEXT_TAGS = ("str", "timestamp", "value", "merge", "bool", "int", "float")
# Web pages and word processors put these in, and YAML takes them for part of a key or value.
_FALSE_SPACE = "(?:\u00a0|\u200b|\u202f)"
_MISPLACED_SPACE = re.compile(f"(?:^ *|[-:,]){_FALSE_SPACE}|{_FALSE_SPACE} *$".encode())
_FALSE_SPACE_AT_EDGE = re.compile(f"(?:^|:){_FALSE_SPACE}|{_FALSE_SPACE}$")
_IN_CURLY_QUOTES = re.compile("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]")
_RETYPE = "has a no-break or zero-width space, which YAML does not read as a space. Type it again."


def read_yaml(file: Path) -> Node:
    try:
        content = bounded_files.read(file)
        # Given bytes, the parser reads the byte-order mark and every kind of line end itself.
        documents = bounded_yaml.compose(content)
    except OSError as error:
        raise OptionError(str(file), f"cannot be read ({error.strerror}). Check the path.") from None
    except bounded_yaml.YamlError as error:
        place = f"{file}:{error.line}" if error.line else str(file)
        raise OptionError(place, f"{error.problem}. {_way_on(error, content)}") from None
    filled = [document for document in documents if document.tag != _NULL]
    reader = _Reader(file)
    if len(filled) > 1:
        raise OptionError(reader.place(filled[1]), "a second YAML document starts here. Join the two.")
    return reader.read(filled[0]) if filled else Node(None, str(file))


def _way_on(error: bounded_yaml.YamlError, content: bytes) -> str:
    """The parser stumbles over a false space only some lines later."""
    for number, line in enumerate(content.splitlines()[: error.line or 0], 1):
        if _MISPLACED_SPACE.search(line.partition(b"#")[0]):
            return f"Line {number} {_RETYPE}"
    return error.way_on


class _Reader:
    def __init__(self, file: Path) -> None:
        self._file = file

    def place(self, node: yaml.Node) -> str:
        return f"{self._file}:{node.start_mark.line + 1}"

    def read(self, node: yaml.Node, place: str = "") -> Node:
        place = place or self.place(node)
        match node.tag.removeprefix(CORE_TAG):
            case "map" if isinstance(node, yaml.MappingNode):
                return Node(self._mapping(node), place)
            case "seq" if isinstance(node, yaml.SequenceNode):
                return Node([self.read(item) for item in node.value], place)
            case "null":
                return Node(None, place, is_blank=not node.value)
            case tag if tag in _TEXT_TAGS and isinstance(node, yaml.ScalarNode):
                self._refuse_lookalikes(node)
                return Node(bounded_yaml.scalar(node), place)
        raise OptionError(place, f"the tag {node.tag} has no meaning here. Remove it, or put the value in quotes.")

    def _refuse_lookalikes(self, node: yaml.ScalarNode) -> None:
        """In quotes or in a block, they are meant."""
        if node.style:
            return
        if _FALSE_SPACE_AT_EDGE.search(node.value):
            raise OptionError(self.place(node), _RETYPE)
        if _IN_CURLY_QUOTES.fullmatch(node.value):
            raise OptionError(self.place(node), 'has curly quotes, which YAML keeps as part of the text. Write "...".')

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Node]:
        own: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise OptionError(self.place(key), "a key must be text. Put it in quotes.")
            self._refuse_lookalikes(key)
            # As a key, `password:text` would be quoted by the error that it causes.
            if node.flow_style and not key.style and ":" in key.value and value.tag == _NULL and not value.value:
                raise OptionError(self.place(key), f'"{key.value.partition(":")[0]}:" needs a space after its colon.')
            if key.value in lines:
                raise OptionError(
                    self.place(key), f'"{key.value}" is already on line {lines[key.value]}. Keep one of the two.'
                )
            lines[key.value] = key.start_mark.line + 1
            if key.tag != f"{CORE_TAG}merge":
                own[key.value] = self.read(value, self.place(key))
                continue
            for merged in map(self.read, value.value if isinstance(value, yaml.SequenceNode) else [value]):
                if not isinstance(merged.value, dict):
                    raise OptionError(self.place(key), "<< takes the alias of a mapping, or a list of them.")
                inherited = merged.value | inherited
        return inherited | own
