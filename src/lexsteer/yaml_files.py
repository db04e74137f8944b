"""Reading YAML files, with errors that give the file and the line."""

from collections.abc import Sequence
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from lexsteer.core.errors import InputError
from lexsteer.text import printable
from lexsteer.yaml_values import YamlError, read_document

MAX_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)
Place = Sequence[str | int]
"""The keys and list positions that lead to a value."""


class PlacedError(InputError):
    """An error that already says where in a file it is."""


class YamlFile:
    """A YAML 1.2 file: `1e-3` is a number, `on` is a word, and a repeated key is an error."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        shown = printable(self.path)
        try:
            with self.path.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {shown}: {error.strerror}. Check the path.") from error
        if len(data) > MAX_BYTES:
            raise InputError(f"{shown} is over the limit of 1 MB. Is it the right file?")
        try:
            self.content, self._root, self._blank = read_document(data)
        except YamlError as error:
            where = shown if error.line is None else f"{shown}:{error.line}"
            raise InputError(f"{where}: {printable(error)}") from error

    def refuse_blanks(self) -> None:
        """Refuse a key or an item with nothing after it, which YAML would read as `null`."""
        if self._blank is not None:
            raise self.error(
                self._blank,
                "has no value. Give it one, or leave it out.",
            )

    def validate(self, model: type[Model], content: Any, place: Place = ()) -> Model:
        """`content`, which stands at `place`, as a `model`."""
        if not isinstance(content, dict):
            keys = ", ".join(
                name for name, field in model.model_fields.items() if field.is_required()
            )
            raise self.error(place, f"expected a mapping with {keys}, but found {content!r:.60}.")
        if model.model_config.get("extra") == "forbid":
            self.refuse_unknown_keys(content, list(model.model_fields), place)
        try:
            return model.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            found = "" if fault["type"] == "missing" else f", but found {fault['input']!r:.60}"
            raise self.error((*place, *fault["loc"]), f"{fault['msg']}{found}.") from error

    def refuse_unknown_keys(self, content: dict[Any, Any], known: list[str], place: Place) -> None:
        """Refuse a key that is not `known`: it is most likely misspelt."""
        for key in content:
            if key not in known:
                close = get_close_matches(str(key), known, n=1)
                advice = f"Did you mean {close[0]!r}?" if close else f"The keys here are {known}."
                raise self.error((*place, key), f"unknown key. {advice}")

    def error(self, place: Place, message: str) -> PlacedError:
        """An error of one line: file, line number, place and message."""
        node, line = self._root, 0
        for part in place:
            if isinstance(node, MappingNode):
                key, node = next((p for p in node.value if p[0].value == str(part)), (node, None))
                line = key.start_mark.line
            elif (
                isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value)
            ):
                node = node.value[part]
                line = node.start_mark.line
        trail = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
        where = f"{self.path}:{line + 1}: {trail.lstrip('.')}".rstrip(": ")
        return PlacedError(printable(f"{where}: {' '.join(message.split())}"))

    def beside(self, name: str) -> Path:
        """A path that the file names. A relative one starts from the file's folder."""
        return self.path.parent / Path(name).expanduser()
