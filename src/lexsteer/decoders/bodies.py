"""Recognising an arm's body in what a user's decoder returns.

A function that calls a `Kinematics` or a `Pose` returns bare centres. Without this, their radii and
their arcs would be lost, and the whole arm would count as thin lines.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

import numpy as np

from lexsteer.core.arrays import Floats, Records
from lexsteer.core.decoder import Body, Decoding, Output
from lexsteer.core.errors import InputError
from lexsteer.geometry.arm import Arcs
from lexsteer.geometry.sphere_trees import PAIR, side_by_side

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
    given = waypoints.reshape(*waypoints.shape[:2], -1)
    for calls in notes.values():
        for name, last in calls[-1].outputs.items():
            if last.body is not None and last.shape == waypoints.shape[2:]:
                own = _for_all_robots(calls, name, len(given))
                rows = own.values[:, 1:]
                if rows.shape == given.shape and np.allclose(rows, given, 1e-6, 1e-6, True):
                    return own
    return None


def moved_body(notes: Notes, name: str, waypoints: Floats) -> Body | None:
    """The body for `waypoints` `(M, T, ...)` that came from arms, but were moved or put together.

    Their arcs are then unknown, so each sphere grows by the most that its arc can bulge.
    """
    count, rows, *shape = waypoints.shape
    is_tip = name == "path" and len(shape) == 1 and len(notes) == 1
    if not is_tip and (len(shape) != 2 or name == "rotation"):
        return None
    arms = [calls for calls in notes.values() if is_tip or "spheres" in calls[-1].outputs]
    if not arms:
        return None
    parts = [_for_all_robots(calls, "path" if is_tip else "spheres", count).body for calls in arms]
    spheres = sum(len(body.links) for body in parts if body is not None)
    if not is_tip and shape[0] not in (spheres, spheres + 1):
        raise InputError(
            f"The decoder's {name!r} has {shape[0]} points, but the arms that it calls have "
            f"{spheres} spheres, so their radii are unclear. Return all of them, in order."
        )
    if not is_tip and shape[0] > spheres:
        parts.append(_for_all_robots(arms[0], "path", count).body)
    bodies = [body for body in parts if body is not None]
    bends = [_fitted(body.arcs.bends, count, 1 + rows) for body in bodies]
    return _joined(bodies, np.concatenate(bends, axis=2), has_tip=not is_tip and shape[0] > spheres)


def _joined(bodies: list[Body], bends: Floats, *, has_tip: bool) -> Body:
    """Several arms as one body, in which each must keep clear of the others."""
    levers, pairs, joints = [], [], 0
    trees: list[Records] = []
    roots: list[int] = []
    links: list[str] = []
    for number, body in enumerate(bodies):
        tree, own, earlier = body.arcs.spheres.copy(), body.pairs.copy(), len(roots)
        for column in ("first", "second"):
            tree[column] += len(links)
            own[column] += earlier
        own["ancestor"] = 0
        pairs += own.tolist()
        if not (has_tip and number == len(bodies) - 1):
            pairs += [(a, earlier + b, 0) for a in range(earlier) for b in range(len(body.roots))]
        roots += (body.roots + sum(each.shape[1] for each in trees)).tolist()
        after = bends.shape[2] - joints - body.arcs.levers.shape[2]
        levers.append(np.pad(body.arcs.levers, ((0, 0), (0, 0), (joints, after))))
        trees.append(tree)
        links, joints = [*links, *body.links], joints + body.arcs.levers.shape[2]
    spheres = side_by_side(trees)
    spheres["is_still"] = False  # The function may move a base too.
    arcs = Arcs(None, spheres, side_by_side(levers), None, bends)
    absent = tuple(name for body in bodies for name in body.absent)
    return Body(arcs, tuple(links), np.array(roots), np.array(pairs, PAIR), False, absent)


def _for_all_robots(calls: list[Decoding], name: str, count: int) -> Output:
    """One arm's output for the last `count` candidates, which may come from several calls."""
    own = [call.outputs[name] for call in calls if call.rows == calls[-1].rows]
    bodies = [output.body for output in own if output.body is not None]
    moving = {
        key: np.concatenate([getattr(body.arcs, key) for body in bodies])[-count:]
        for key in ("values", "bends")
    }
    # Each robot may hold something else.
    robots = bodies[-max(count // len(own[-1].values), 1) :]
    for key in ("spheres", "levers") if bodies[-1].absent else ():
        moving[key] = np.concatenate([getattr(body.arcs, key) for body in robots])
    return own[-1]._replace(
        values=np.concatenate([output.values for output in own])[-count:],
        body=bodies[-1]._replace(arcs=bodies[-1].arcs._replace(**moving)),
    )


def _fitted(bends: Floats, count: int, rows: int) -> Floats:
    """`bends` as `(count, rows, J)`. Where rows or candidates do not match, the greatest holds."""
    bends = bends if len(bends) == count else bends.max(axis=0, keepdims=True)
    return np.broadcast_to(
        bends if bends.shape[1] == rows else bends[:, :1], (count, rows, bends.shape[2])
    )
