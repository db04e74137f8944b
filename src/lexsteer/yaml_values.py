"""From YAML text to plain values, in bounded time and memory.

ruamel.yaml parses the text and reads each scalar. The lists and mappings are built here, because
its own constructor expands merge keys without limit, and misses a repeated key beside one.
"""

import math
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # after aliases are expanded; long text counts as several
_LONGEST_NUMBER = 100  # characters
_TAG = "tag:yaml.org,2002:"
_SCALARS = {"bool": "flag", "float": "number", "int": "number", "timestamp": "date", "null": "null"}
_MERGE = object()  # The key <<, which differs from the text "<<".
_TOO_DEEP = f"values are nested over {MAX_DEPTH} deep. Flatten them."

Trail = tuple[str | int, ...]


class YamlError(Exception):
    """What is wrong with the text, and on which line, counted from 1, if that is known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Document(NamedTuple):
    """A file's values, the nodes that know their lines, and the first key or item left blank."""

    content: Any
    root: Node | None
    blank: Trail | None


def read_document(data: bytes) -> Document:
    """The one document in `data`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _ShallowComposer
    try:
        root = yaml.compose(data)
    except YamlError:
        raise
    except MarkedYAMLError as error:
        advice = "Check that line's keys and brackets, and use only plain spaces."
        cause = " ".join(filter(None, (error.problem, error.context and f"({error.context})")))
        line = error.problem_mark.line + 1
        raise YamlError(f"not valid YAML: {cause}. {advice}", line) from error
    except ReaderError as error:
        raise YamlError(
            f"not YAML text ({error.reason}, at position {error.position}). Save it as UTF-8, "
            "without control characters."
        ) from error
    except Exception as error:  # An unknown version or an impossible escape raises a bare one.
        raise YamlError(
            f"not valid YAML: {error}. Check its %YAML line and its backslashes."
        ) from error
    builder = _Builder(yaml)
    content = None if root is None else builder.build(root, ())
    return Document(content, root, builder.blank)


class _ShallowComposer(Composer):
    _nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._nesting > MAX_DEPTH:
            raise _fault(parent, _TOO_DEEP)
        self._nesting += 1
        node = super().compose_node(parent, index)
        self._nesting -= 1
        return node


class _Built(NamedTuple):
    value: Any
    size: int
    depth: int


class _Builder:
    """Builds each node once, however many aliases name it."""

    def __init__(self, yaml: YAML) -> None:
        self._constructor = yaml.constructor
        self._built: dict[int, _Built | None] = {}
        self._size = 0  # of all that is built so far, as if each alias were written out
        self._deepest = 0  # likewise, within the node that is being built
        self.blank: Trail | None = None

    def build(self, node: Node, trail: Trail) -> Any:
        if id(node) not in self._built:
            self._built[id(node)] = None
            size, deepest, self._deepest = self._size, self._deepest, len(trail)
            value = self._first_build(node, trail)
            self._built[id(node)] = _Built(value, self._size - size + 1, self._deepest - len(trail))
            self._size, self._deepest = size, deepest
        if (built := self._built[id(node)]) is None:
            raise _fault(node, "an alias stands inside its own anchor. Write the value out.")
        self._size += built.size
        self._deepest = max(self._deepest, len(trail) + built.depth)
        if self._size > MAX_VALUES:
            raise _fault(node, "the aliases expand to over a million values. Nest fewer of them.")
        if self._deepest > MAX_DEPTH:
            raise _fault(node, _TOO_DEEP)
        return built.value

    def _first_build(self, node: Node, trail: Trail) -> Any:
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, SequenceNode) and kind == "seq":
            return [self.build(item, (*trail, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode) and kind == "map":
            return self._mapping(node, trail)
        if isinstance(node, ScalarNode) and kind in ("str", "value"):
            self._size += len(node.value) // 20
            return node.value
        if isinstance(node, ScalarNode) and kind in _SCALARS:
            if kind == "null" and not node.value and trail and self.blank is None:
                self.blank = trail
            return self._scalar(node, _SCALARS[kind])
        raise _fault(node, f"not valid YAML here: the tag {kind!r:.60} is not read. Remove it.")

    def _scalar(self, node: ScalarNode, noun: str) -> Any:
        advice = "Correct it, or put it in quotes if it is text."
        if len(node.value) > _LONGEST_NUMBER:
            raise _fault(node, f"{node.value[:20]}... is too long for a {noun}. {advice}")
        try:
            value = self._constructor.construct_object(node)
        except Exception as error:  # Whatever int(), float() or date() raised.
            raise _fault(node, f"{node.value!r} is not a possible {noun}. {advice}") from error
        overflowed = value in (math.inf, -math.inf) and "inf" not in node.value.lower()
        if overflowed or (isinstance(value, int) and abs(value) >= 2**63):
            raise _fault(node, f"the number {node.value} is too large. {advice}")
        return value

    def _mapping(self, node: MappingNode, trail: Trail) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise _fault(key_node, "a key is a list or a mapping. Check the brackets.")
            key = _MERGE if key_node.tag == f"{_TAG}merge" else self.build(key_node, ())
            if key in own:
                repeated = f"found duplicate key {key_node.value!r:.60}"
                raise _fault(key_node, f"not valid YAML: {repeated}. Keep one.")
            own[key] = self.build(value_node, (*trail, key_node.value))
        return _merge(own.pop(_MERGE, []), node) | own


def _merge(sources: Any, node: Node) -> dict[Any, Any]:
    """What `<<` brings in. Of several mappings, the first wins."""
    merged: dict[Any, Any] = {}
    for source in reversed(sources if isinstance(sources, list) else [sources]):
        if not isinstance(source, dict):
            raise _fault(node, "<< merges only mappings. Give it an alias of one, like *name.")
        merged |= source
    return merged


def _fault(node: Node, message: str) -> YamlError:
    return YamlError(message, node.start_mark.line + 1)
