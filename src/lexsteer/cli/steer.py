"""`lexsteer steer`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import lexsteer as ls
from lexsteer.cli.output import check_writable
from lexsteer.engine.errors import InputError, ViolationError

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
) -> None:
    """Steer saved candidates under a file of objectives, and explain the choice."""
    import numpy as np

    from lexsteer.cli.arrays import read_candidates

    if out is not None:
        check_writable(out, ".npy")
        if out.exists() and candidates.exists() and out.samefile(candidates):
            raise InputError(f"--out would replace the candidates in {out}. Choose another file.")
    if plot is not None:
        check_writable(plot, ".png", ".svg", ".pdf")
    steerer = ls.load_steerer(config)
    chunks, entries = read_candidates(candidates)
    values = entries.pop("values", None)
    entries.update(map(_entry, context or ()))
    for key in per_robot or ():
        if key not in entries:
            raise InputError(f"--per-robot names {key!r}, but the context has {list(entries)}.")
        entries[key] = ls.per_robot(entries[key])

    try:
        decision, is_fit = steerer.steer(chunks, context=entries, values=values), True
    except ViolationError as error:
        decision, is_fit = error.decision, False
    typer.echo(json.dumps(_summary(decision, is_fit)) if as_json else decision.explain())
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
    except ValueError:
        raise InputError(f"Cannot read --context {text!r}. Write it like goal=[1,2].") from None


def _summary(decision: Any, is_fit: bool) -> dict[str, Any]:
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
    }
