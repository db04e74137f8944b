"""Fitting a `Lagged` decoder to logged motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_numpy, to_tensor
from lexsteer.core.errors import InputError
from lexsteer.decoders.lagged import Lagged
from lexsteer.decoders.positions import Deltas

_HELD_OUT = 1 / 3
_MAX_WINDOWS = 20_000
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class LagFit:
    """A fitted decoder, and how far its paths are off on the part of the log that was held out.

    Attributes:
        rms: Over all waypoints, in workspace units, like the others.
        at_end: The mean at the last waypoint.
        worst: The greatest. A clearance's margin should cover it.
        nominal_rms: `rms` for plain `Deltas` with the same scale, to compare.
    """

    decoder: Lagged
    rms: float
    at_end: float
    worst: float
    nominal_rms: float

    def __str__(self) -> str:
        gain, lag = (part.round(3).tolist() for part in (self.decoder.gain, self.decoder.lag))
        return (
            f"gain {gain}, lag {lag}: "
            f"off by {self.rms:.3g} RMS, {self.at_end:.3g} at the end and {self.worst:.3g} at "
            f"worst, against {self.nominal_rms:.3g} RMS without them"
        )


def fit_lag(
    actions: Sequence[Array],
    positions: Sequence[Array],
    *,
    horizon: int = 10,
    order: int = 1,
    **options: Any,
) -> LagFit:
    """Fit gain and lag so that whole chunks are predicted best. The last third is held out.

    Args:
        actions: For each episode, the executed actions `(K, A)`, along the workspace's axes.
        positions: For each episode, the measured positions `(K + 1, D)`: before each action,
            and after the last.
        horizon: The length of the chunks that will be steered.
        order: How many past displacements count; 2 can overshoot.
        **options: For `Lagged`, such as `scale`, `offset`, `dims` and `limits`.
    """
    from scipy.optimize import least_squares  # Slow to import, and only fitting needs it.

    horizon = checks.whole_number(horizon, "horizon", least=1)
    order = checks.whole_number(order, "order", least=1)
    reading = {key: options[key] for key in ("scale", "offset", "dims", "limits") if key in options}
    commands, moves = _windows(actions, positions, Deltas(**reading), horizon, order)
    # Windows overlap, so a gap keeps the held-out ones apart from those that are fitted.
    split = int(len(moves) * (1 - _HELD_OUT))
    fitted, held_out = slice(0, split - horizon, 1 + split // _MAX_WINDOWS), slice(split, None)
    if split - horizon <= order:
        raise InputError(
            f"The log is too short for chunks of {horizon}. Record a few hundred steps."
        )

    def errors(parameters: Floats, part: slice, axis: int) -> Floats:
        predicted = list(moves[part, axis, :order].T)
        for command in commands[part, axis].T:
            predicted.append(parameters @ [command, *predicted[: -order - 1 : -1]])
        misses: Floats = (np.array(predicted).T - moves[part, axis])[:, order:].cumsum(axis=1)
        return misses

    def residuals(parameters: Floats, axis: int, size: float) -> Floats:
        return errors(parameters, fitted, axis).ravel() / size

    solutions = []
    for axis in range(moves.shape[1]):
        if not commands[fitted, axis].any() or not (size := np.abs(moves[fitted, axis]).mean()):
            raise InputError(f"The log never moves along axis {axis}. Record motion along each.")
        first_guess = np.r_[size / np.abs(commands[fitted, axis]).mean(), np.zeros(order)]
        solutions.append(least_squares(residuals, first_guess, x_scale="jac", args=(axis, size)).x)
    table = np.array(solutions).T
    gaps = np.linalg.norm([errors(p, held_out, axis) for axis, p in enumerate(solutions)], axis=0)
    nominal = (commands - moves[..., order:])[held_out].cumsum(axis=2)
    return LagFit(
        Lagged(table[0], table[1:], **options),
        rms=float(np.sqrt(np.mean(gaps**2))),
        at_end=float(gaps[:, -1].mean()),
        worst=float(gaps.max()),
        nominal_rms=float(np.sqrt((nominal**2).sum(axis=1).mean())),
    )


def _windows(
    actions: Sequence[Array], positions: Sequence[Array], reader: Deltas, horizon: int, order: int
) -> tuple[Floats, Floats]:
    """Every chunk of commands `(n, D, T)`, and the moves `(n, D, order + T)` up to its end."""
    if len(actions) != len(positions):
        raise InputError(
            f"There are {len(actions)} logs of actions, but {len(positions)} of positions."
        )
    commands, moves = [], []
    for number, logs in enumerate(zip(actions, positions, strict=True)):
        taken, measured = (to_numpy(to_tensor(log, "A log")) for log in logs)
        commanded = np.diff(reader(taken).numpy(), axis=0, prepend=0) if taken.ndim == 2 else None
        if commanded is None or measured.shape != (len(commanded) + 1, commanded.shape[1]):
            raise InputError(
                f"Episode {number} has actions {taken.shape} and positions {measured.shape}. Give "
                "lists of episodes, with actions (K, A), positions (K + 1, D), and D dims."
            )
        if not (np.isfinite(commanded).all() and np.isfinite(measured).all()):
            raise InputError(f"Episode {number} holds NaN. Split the log where it has gaps.")
        if len(commanded) >= order + horizon:
            commands.append(sliding_window_view(commanded[order:], horizon, axis=0))
            moves.append(sliding_window_view(np.diff(measured, axis=0), order + horizon, axis=0))
    if not moves:
        raise InputError(f"No episode has {order + horizon} steps. Record longer ones.")
    return np.concatenate(commands), np.concatenate(moves)
