"""The options that keep decisions, which several commands share."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

import lexsteer as ls
from lexsteer.cli.output import check_writable
from lexsteer.core.errors import InputError

RecordOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Append every decision to this recording.")
]
RerunOption = Annotated[
    Path | None, typer.Option(metavar="NEW.rrd", help="Log every decision for Rerun's viewer.")
]


def open_observers(stack: ExitStack, record: Path | None, rerun: Path | None) -> list[Any]:
    """The observers that the options ask for; `stack` closes them."""
    observers: list[Any] = []
    if rerun is not None:
        check_writable(rerun, ".rrd")
        if rerun.exists():
            raise InputError(f"{rerun} exists, and Rerun would replace it. Choose a new file.")
        observers.append(stack.enter_context(ls.adapters.rerun.RerunLogger(rerun)))
    if record is not None:
        observers.append(stack.enter_context(ls.recording.Recorder(record)))
    return observers
