"""`lexsteer train`."""

from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from lexsteer.cli.output import check_writable, say
from lexsteer.core.errors import InputError


class Policy(str, Enum):
    """The embedded policies."""

    toy = "toy"
    avoiding = "avoiding"
    delivery = "delivery"
    libero = "libero"


_TRAINERS = {
    Policy.toy: "toy.policy",
    Policy.avoiding: "avoiding.policy",
    Policy.delivery: "delivery.training",
    Policy.libero: "libero.training",
}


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
    out = out or Path(f"{policy.value}.safetensors")
    check_writable(out, ".safetensors")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Pass --force to replace it, or another --out.")
    if policy is Policy.avoiding and data is None:
        raise InputError(
            "The avoiding policy needs D3IL's demonstrations. Pass --data FILE.npz; "
            "docs/avoiding.md gives their format and source."
        )
    if policy is not Policy.avoiding and data is not None:
        raise InputError(f"The {policy.value} policy makes its own data. Leave out --data.")
    trainer = import_module(f"lexsteer.benchmarks.{_TRAINERS[policy]}")
    inputs = () if data is None else (data,)
    network = trainer.train(*inputs, steps=steps or trainer.TRAINING_STEPS, seed=seed)
    network.save(out, trainer.CREDIT)
    say(f"Wrote {out}")
