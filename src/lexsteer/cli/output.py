"""What the commands share: tables, progress bars, output files and JSON."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from lexsteer.core.errors import InputError
from lexsteer.text import printable


def say(line: str, *, err: bool = False) -> None:
    """Print one line that may hold users' names."""
    typer.echo(printable(line), err=err)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print text cells, the first column to the left and the others to the right."""
    table = Table(box=None, header_style="bold", pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(
            Text(printable(title)), justify="right" if index else "left", no_wrap=not index
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)


def progress_bars() -> Progress:
    """Progress bars on standard error, so that results can be piped."""
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True))


def check_writable(file: Path, *suffixes: str) -> None:
    """Refuse an output file before the work, not after it."""
    if file.suffix.lower() not in suffixes or file.is_dir():
        raise InputError(f"{file} must be a file that ends in {' or '.join(suffixes)}.")
    file.parent.mkdir(parents=True, exist_ok=True)


def decision_summary(decision: Any, is_fit: bool) -> dict[str, Any]:
    """The decision as plain JSON, which has null for NaN and the infinities."""
    import numpy as np

    def plain(name: str) -> Any:
        array = np.asarray(getattr(decision, name))
        return np.ma.masked_array(array, ~np.isfinite(array)).tolist()

    fields = ("index", "held", "satisfied", "costs", "costs_before", "dropped_at")
    return {
        "format_version": 1,
        "objectives": [objective.name for objective in decision.objectives],
        "action": plain("action") if is_fit else None,
        **{name: plain(name) for name in fields},
        "cause": decision.cause,
    }
