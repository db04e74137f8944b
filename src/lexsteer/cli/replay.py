"""`lexsteer replay`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

import lexsteer as ls
from lexsteer.cli.observers import RerunOption, open_observers
from lexsteer.cli.output import decision_summary


def replay(
    config: Annotated[Path, typer.Argument(help="The YAML file of objectives to try.")],
    recording: Annotated[Path, typer.Argument(help="A file from --record or a Recorder.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON line for each decision.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Explain each new choice.")] = False,
    rerun: RerunOption = None,
) -> None:
    """Steer recorded decisions again under a config, and list those that change."""
    steerer = ls.load_steerer(config)
    count = changed = 0
    with ExitStack() as stack:
        steerer.observers += open_observers(stack, None, rerun)
        for number, replayed in enumerate(ls.recording.replay(recording, steerer)):
            then, now = replayed.recorded, replayed.now
            differs = replayed.change > 0 or then.refused != now.refused
            count, changed = count + 1, changed + differs
            if as_json:
                both = {"recorded": then, "replayed": now}
                summaries = {
                    k: decision_summary(v.decision, not v.refused) for k, v in both.items()
                }
                typer.echo(json.dumps({"time": then.time, "changed": differs, **summaries}))
            elif differs:
                typer.echo(
                    f"Decision {number}: {_verdict(then)} before, {_verdict(now)} now; "
                    f"the action differs by up to {replayed.change:.3g}."
                )
                if explain:
                    typer.echo(now.decision.explain())
    if not as_json:
        typer.echo(f"{changed} of {count} decisions change.")


def _verdict(call: Any) -> str:
    if call.refused:
        return "refused"
    own = call.decision
    robots = [own] if own.robots is None else map(own.for_robot, range(own.robots))
    return " and ".join("held" if robot.held else f"candidate {robot.index}" for robot in robots)
