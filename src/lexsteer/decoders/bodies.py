"""Recognising an arm's body in what a user's decoder returns.

A function that calls a `Kinematics` returns bare centres. Without this, their radii and their arcs
would be lost, and the whole arm would count as thin lines.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.decoder import Body, Decoding, Output
from lexsteer.core.errors import InputError

Notes: TypeAlias = dict[int, list[Decoding]]
"""For each arm that a function called: its calls, of which there may be one for each robot."""

_NOTES: ContextVar[Notes | None] = ContextVar("notes", default=None)


@contextmanager
def watching_arms() -> Iterator[Notes]:
    """Collect the direct calls of arms that are made within."""
    notes: Notes = {}
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def note_decoding(decoder: object, decoding: Decoding) -> None:
    """Tell whoever watches that `decoder` was called."""
    if (notes := _NOTES.get()) is not None:
        notes.setdefault(id(decoder), []).append(decoding)


def arms_own_output(notes: Notes, waypoints: Floats) -> Output | None:
    """The arm's output whose `waypoints` `(M, T, ...)` those are, if they were not changed."""
    for calls in notes.values():
        for name, last in calls[-1].outputs.items():
            if last.body is None or last.shape != waypoints.shape[2:]:
                continue
            own = [call.outputs[name] for call in calls if call.rows == calls[-1].rows]
            values = np.concatenate([output.values for output in own])[-len(waypoints) :]
            given = waypoints.reshape(*waypoints.shape[:2], -1)
            if values[:, 1:].shape == given.shape and np.allclose(
                values[:, 1:], given, 1e-6, 1e-6, True
            ):
                arcs = [output.body.arcs for output in own if output.body is not None]
                moving = {
                    key: np.concatenate([getattr(each, key) for each in arcs])[-len(given) :]
                    for key in ("values", "bends")
                }
                return last._replace(
                    values=values, body=last.body._replace(arcs=arcs[-1]._replace(**moving))
                )
    return None


def arms_radii(notes: Notes, name: str, spheres: int) -> Body | None:
    """The radii for centres that came from arms, but were then moved or put together."""
    bodies = [
        calls[-1].outputs["spheres"].body
        for calls in notes.values()
        if "spheres" in calls[-1].outputs
    ]
    tables = [body.radii for body in bodies if body is not None]
    if not tables:
        return None
    joined = np.concatenate(tables)
    if spheres not in (len(joined), len(joined) + 1):
        raise InputError(
            f"The decoder's {name!r} has {spheres} points, but the arms that it calls have "
            f"{len(joined)} spheres, so their radii are unclear. Return all of them, in order."
        )
    return Body(np.append(joined, 0.0)[:spheres])
