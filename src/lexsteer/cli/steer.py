"""`lexsteer steer`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

import lexsteer as ls
from lexsteer.cli.observers import RecordOption, open_observers
from lexsteer.cli.output import check_writable, decision_summary
from lexsteer.core.errors import InputError, ViolationError

_UNFIT = 3  # The exit status when no candidate may be executed. 1 and 2 are faults in the input.


def steer(
    config: Annotated[Path, typer.Argument(help="A YAML file of objectives.")],
    candidates: Annotated[
        Path,
        typer.Argument(
            help="An .npy file of shape (N, T, A) or (B, N, T, A), or an .npz with 'candidates', "
            "optionally 'values', and context entries."
        ),
    ],
    out: Annotated[Path | None, typer.Option(metavar="ACTION.npy", help="Save the action.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE.png", help="Draw it.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the decision as JSON.")] = False,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=JSON", help="A context entry, like goal=[1,2]. May be repeated."),
    ] = None,
    per_robot: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A context entry that has one row for each robot."),
    ] = None,
    frozen_rows: Annotated[int, typer.Option(min=0, help="First rows that are not edited.")] = 0,
    record: RecordOption = None,
) -> None:
    """Steer saved candidates under a file of objectives, and explain the choice."""
    import numpy as np

    from lexsteer.array_files import read_arrays

    if out is not None:
        check_writable(out, ".npy")
        if out.exists() and candidates.exists() and out.samefile(candidates):
            raise InputError(f"--out would replace the candidates in {out}. Choose another file.")
    if plot is not None:
        check_writable(plot, ".png", ".svg", ".pdf")
    steerer = ls.load_steerer(config)
    chunks, entries = read_arrays(candidates, "candidates")
    values = entries.pop("values", None)
    entries.update(map(_entry, context or ()))
    for key in per_robot or ():
        if key not in entries:
            raise InputError(f"--per-robot names {key!r}, but the context has {list(entries)}.")
        entries[key] = ls.per_robot(entries[key])

    try:
        with ExitStack() as stack:
            steerer.observers += open_observers(stack, record, None)
            decision = steerer.steer(
                chunks, context=entries, values=values, frozen_rows=frozen_rows
            )
        is_fit = True
    except ViolationError as error:
        decision, is_fit = error.decision, False
    typer.echo(json.dumps(decision_summary(decision, is_fit)) if as_json else decision.explain())
    if plot is not None:
        ls.plot(decision, plot, context=entries)
    if not is_fit:
        typer.echo("Error: no candidate is fit to execute, so no action was written.", err=True)
        raise typer.Exit(_UNFIT)
    if out is not None:
        with out.open("wb") as stream:
            np.save(stream, decision.action)


def _entry(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key, json.loads(value)
    except (ValueError, RecursionError):
        raise InputError(f"Cannot read --context {text!r:.80}. Write it like goal=[1,2].") from None
