"""One table of the speed benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Section:
    """`figures` go into results.json under the nested `keys`. The rest is printed."""

    keys: tuple[str, ...]
    figures: dict[str, Any]
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
