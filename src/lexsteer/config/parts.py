"""Costs, decoders, edits and rules from a config file: a `type`, and its Python arguments."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from lexsteer import costs, decoders, edits, rules
from lexsteer.config.imports import import_beside
from lexsteer.config.maps import read_map
from lexsteer.core import checks
from lexsteer.core.context import FromContext
from lexsteer.core.errors import InputError
from lexsteer.costs.region import RegionCost
from lexsteer.costs.shapes import ARGUMENT_NAMES
from lexsteer.yaml_files import Place, PlacedError, YamlFile


class Kinds(NamedTuple):
    """The built-in types of one kind of part, by their names in snake case."""

    built_in: dict[str, type]
    takes_functions: bool = False


def _named(*classes: type) -> dict[str, type]:
    return {re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower(): kind for kind in classes}


def _concrete(module: Any, base: type) -> list[type]:
    members = (getattr(module, name) for name in module.__all__)
    classes = [kind for kind in members if isinstance(kind, type) and issubclass(kind, base)]
    return [
        k for k in classes if not inspect.isabstract(k) and not k.__name__.startswith("Function")
    ]


COSTS = Kinds(_named(*_concrete(costs, costs.Cost)), takes_functions=True)
DECODERS = Kinds(_named(*_concrete(decoders, decoders.Decoder)), takes_functions=True)
EDITS = Kinds(_named(*_concrete(edits, edits.Edit)))
RULES = Kinds(_named(*_concrete(rules, rules.Rule)))


class PartBuilder:
    """Builds the parts of one file, and gives any error its place in that file."""

    def __init__(self, file: YamlFile) -> None:
        self.file = file

    @contextmanager
    def placed(self, place: Place) -> Iterator[None]:
        """Report whatever goes wrong inside as a fault at `place`."""
        try:
            yield
        except PlacedError:
            raise
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            raise self.file.error(place, f"{kind}{error}") from error

    def build(self, content: Any, place: Place, kinds: Kinds) -> Any:
        """The part that `content` describes: a type's name, or a mapping with a `type`."""
        content = {"type": content} if isinstance(content, str) else content
        if not isinstance(content, dict) or not isinstance(content.get("type"), str):
            example = f"{{type: {next(iter(kinds.built_in))}}}"
            raise self.file.error(place, f"expected a mapping with a type, like {example}.")
        name, written = content["type"], {k: v for k, v in content.items() if k != "type"}
        with self.placed((*place, "type")):
            if ":" not in name or not kinds.takes_functions:
                checks.one_of(name, "type", kinds.built_in)
            factory = kinds.built_in.get(name) or import_beside(name, self.file.path.parent)
            parameters = _parameters(factory)
        if parameters is not None:
            self.file.refuse_unknown_keys(written, list(parameters), place)
            for key, parameter in parameters.items() if isinstance(factory, type) else ():
                if parameter.default is parameter.empty and key not in written:
                    raise self.file.error(place, f"{name} needs the key {key!r}.")
        arguments = {
            key: self._argument(factory, (parameters or {}).get(key), value, (*place, key))
            for key, value in written.items()
        }
        with self.placed(place):
            return (
                factory(**arguments)
                if isinstance(factory, type)
                else _with(factory, arguments, kinds)
            )

    def row_range(self, content: Any, place: Place) -> slice | None:
        """`[start, stop]` as a slice; either may be null."""
        if content is None:
            return None
        if not (
            isinstance(content, list)
            and len(content) == 2
            and all(end is None or type(end) is int for end in content)
        ):
            raise self.file.error(
                place, f"expected [start, stop], like [0, 8], but found {content!r}."
            )
        return slice(*content)

    def _argument(
        self, factory: Any, parameter: inspect.Parameter | None, value: Any, place: Place
    ) -> Any:
        key = place[-1]
        if (
            isinstance(value, dict)
            and list(value) == ["context"]
            and isinstance(value["context"], str)
        ):
            return FromContext(value["context"])
        if parameter is None or not factory.__module__.startswith("lexsteer."):
            return value
        if value is None and key not in ("heading", "origin", "motion", "state"):
            raise self.file.error(place, "has no value. Give it one, or leave the key out.")
        if key == "urdf" and isinstance(value, str):
            return self.file.beside(value)
        if key == "delta" and isinstance(value, list):
            return value
        is_flag = isinstance(parameter.default, bool) or key == "perpendicular"
        if is_flag != isinstance(value, bool):
            wanted = "true or false" if is_flag else "numbers"
            raise self.file.error(place, f"expected {wanted}, but found {value!r}.")
        if key == "map":
            with self.placed(place):
                return read_map(self.file, value, place, as_risk=factory is costs.FootprintRisk)
        return self.row_range(value, place) if key == "rows" else value


def _parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter] | None:
    """What a class or a function (after its first parameter) takes; None if it takes anything."""
    listed = list(inspect.signature(factory).parameters.values())[not isinstance(factory, type) :]
    named = {p.name: p for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if isinstance(factory, type) and issubclass(factory, RegionCost):
        keyword = inspect.Parameter.KEYWORD_ONLY
        return named | {
            name: inspect.Parameter(name, keyword, default=None) for name in ARGUMENT_NAMES
        }
    return None if any(parameter.kind is parameter.VAR_KEYWORD for parameter in listed) else named


def _with(function: Callable[..., Any], arguments: dict[str, Any], kinds: Kinds) -> Any:
    """A user's function with some arguments fixed. Lists reach it as tensors."""
    if not arguments:
        return function
    tensors: dict[str, Any] = {
        k: v for k, v in arguments.items() if isinstance(v, list | FromContext)
    }
    fixed = partial(function, **{k: v for k, v in arguments.items() if k not in tensors})
    return (costs.Function if kinds is COSTS else decoders.Function)(fixed, **tensors)
