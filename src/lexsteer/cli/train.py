"""`lexsteer train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lexsteer.cli.output import check_writable
from lexsteer.engine.errors import InputError


class Policy(StrEnum):
    """The embedded policies."""

    toy = "toy"
    avoiding = "avoiding"


def train(
    policy: Annotated[Policy, typer.Argument(help="Which embedded policy to rebuild.")],
    data: Annotated[
        Path | None, typer.Option(help="For avoiding: the demonstrations, as an .npz file.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: POLICY.safetensors.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=10, help="Training steps. Default: as for the shipped weights."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1)] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Rebuild an embedded policy's weights."""
    out = out or Path(f"{policy}.safetensors")
    check_writable(out, ".safetensors")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Pass --force to replace it, or another --out.")
    if policy is Policy.toy:
        if data is not None:
            raise InputError("The toy policy makes its own data. Leave out --data.")
        from lexsteer.benchmarks.toy import policy as toy

        toy.train(steps=steps or toy.TRAINING_STEPS, seed=seed).save(out, toy.CREDIT)
    else:
        if data is None:
            raise InputError(
                "The avoiding policy needs D3IL's demonstrations. Pass --data FILE.npz; "
                "docs/avoiding.md gives their format and source."
            )
        from lexsteer.benchmarks.avoiding import policy as avoiding

        network = avoiding.train(data, steps=steps or avoiding.TRAINING_STEPS, seed=seed)
        network.save(out, avoiding.CREDIT)
    typer.echo(f"Wrote {out}")
