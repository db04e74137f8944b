"""`lexsteer demo`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from lexsteer.cli.output import check_writable, print_table, progress_bars, say
from lexsteer.core.errors import InputError

Number = TypeVar("Number", int, float)


def demo(
    route: Annotated[
        str, typer.Option(help="The gate to take in each row, from the left: 0-1, 0-2, 0-3.")
    ] = "1,0,2",
    obstacle: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,RADIUS", help="Add a cylinder, in metres. May be repeated."),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=2000, help="Episodes for each side.")] = 48,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Draws the noise.")] = 0,
    out: Annotated[Path, typer.Option(help="The picture to write.")] = Path("lexsteer-demo.png"),
    weights: Annotated[
        Path | None, typer.Option(help="Weights from `lexsteer train avoiding`.")
    ] = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Run the route's PyTorch cost through torch.compile.")
    ] = False,
) -> None:
    """Steer a frozen policy through D3IL's obstacle course: obstacles > route > smoothness."""
    gates = _three(route, int, "--route 1,0,2")
    extra = [_three(text, float, "--obstacle 0.45,0.17,0.02") for text in obstacle or ()]
    check_writable(out, ".png", ".svg", ".pdf")

    from lexsteer.benchmarks.avoiding import demo as course

    run = partial(course.run, episodes=episodes, seed=seed, weights=weights, compile=compile)
    with progress_bars() as progress:

        def reporter(label: str) -> Callable[[float], None]:
            bar = progress.add_task(label, total=1.0)
            return lambda share: progress.update(bar, completed=share)

        before = run("unsteered", gates, extra, report_progress=reporter("Unsteered"))
        label = "Compiling the route's cost, then steering" if compile else "Steered"
        after = run("scale-free", gates, extra, report_progress=reporter(label))

    order = " > ".join(objective.name for objective in course.ORDER)
    say(f"One frozen policy, asked for gates {route} under {order}:")
    old, new = before.figures(), after.figures()
    print_table(("", "Unsteered", "Steered"), [(name, old[name], new[name]) for name in old])
    course.draw({"The frozen policy": before, order: after}, out)
    say(f"Wrote {out}")


def _three(text: str, kind: Callable[[str], Number], example: str) -> tuple[Number, ...]:
    try:
        first, second, third = map(kind, text.split(","))
    except ValueError:
        raise InputError(f"Cannot read {text!r}. Give three numbers, like {example}.") from None
    return first, second, third
