"""A free hand's poses and their derivatives, for the candidates whose numbers are `live`.

`poses` `(M, 1 + T, 7)` hold a position and a quaternion, now and then at each row. `vectors`
`(M, 1 + T, 3)` are the positions as they are written, and `actions` `(M, T, A)` have the rotation
after three channels. A row's *anchor* is the pose that it is a change from.
"""

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.kernels import inline, inner, lean_kernel
from lexsteer.decoders.orientations import read_turn
from lexsteer.geometry.forward import wrench_on
from lexsteer.geometry.rotations import Quaternion, after, axes_of, inverse, turned, vector_of
from lexsteer.geometry.triples import ZERO, between, cross, dot, minus, times, triple

MODE = np.dtype([(name, np.int64) for name in ("is_change", "is_delta", "is_in_hand")])
_NUDGE = 1e-6  # in radians, about


@lean_kernel
def place_hand(
    live: Indices,
    actions: Floats,
    vectors: Floats,
    notation: Records,
    modes: Records,
    poses: Floats,
) -> None:
    """Fill the `poses` after the first."""
    mode = modes[0]
    for m in live:
        for row in range(1, poses.shape[1]):
            turn, place = (
                read_turn(notation[0], actions[m, row - 1, 3:], 0, 0.0),
                triple(vectors[m, row]),
            )
            if mode["is_change"]:
                anchor = poses[m, row - 1 if mode["is_delta"] else 0]
                before = _turn_of(anchor)
                if mode["is_in_hand"]:
                    place, turn = (
                        between(triple(anchor), turned(before, place), 1.0),
                        after(before, turn),
                    )
                else:  # These vectors have been summed already.
                    place, turn = between(triple(poses[m, 0]), place, 1.0), after(turn, before)
            pose = poses[m, row]
            pose[0], pose[1], pose[2] = place
            pose[3], pose[4], pose[5], pose[6] = turn


@lean_kernel
def frame_hand(live: Indices, poses: Floats, first: int, frames: Floats, bends: Floats) -> None:
    """The `frames` and `bends` of `Arcs`, with the hand as joint 1. Rows from `first` are known."""
    for m in live:
        bends[m, 0, 1] = 0.0
        for row in range(poses.shape[1]):
            pose, frame = poses[m, row], frames[m, row, 1]
            x, y, z = axes_of(_turn_of(pose))
            for i in range(3):
                frame[i, 0], frame[i, 1], frame[i, 2], frame[i, 3] = x[i], y[i], z[i], pose[i]
            if row > first:
                turn = vector_of(after(_turn_of(pose), inverse(_turn_of(poses[m, row - 1]))))
                bends[m, row, 1] = dot(turn, turn) / 8
                bends[m, 0, 1] = max(bends[m, 0, 1], bends[m, row, 1])


@lean_kernel
def pull_back_hand(
    live: Indices,
    actions: Floats,
    poses: Floats,
    frames: Floats,
    gradient: Floats,
    notation: Records,
    modes: Records,
    turns: bool,
    by_vectors: Floats,
    by_actions: Floats,
) -> None:
    """From a `gradient` by the `frames`, those by the vectors and, if it `turns`, the rotation."""
    mode = modes[0]
    for m in live:
        # What the later rows want of this one, whose change they follow.
        force, torque = ZERO, ZERO
        for row in range(poses.shape[1] - 1, 0, -1):
            pose, anchor = poses[m, row], poses[m, row - 1 if mode["is_delta"] else 0]
            own_force, own_torque = wrench_on(frames[m, row, 1], gradient[m, row, 1])
            force, torque = between(own_force, force, 1.0), between(own_torque, torque, 1.0)
            before = _turn_of(anchor)
            pull = turned(inverse(before), force) if mode["is_in_hand"] else own_force
            twist = turned(inverse(before), torque) if mode["is_in_hand"] else torque
            by_vectors[m, row, 0], by_vectors[m, row, 1], by_vectors[m, row, 2] = pull

            numbers, is_needed = actions[m, row - 1, 3:], turns and dot(twist, twist) > 0
            for channel in range(len(numbers)):
                slope = dot(twist, _spin(notation[0], numbers, channel)) if is_needed else 0.0
                by_actions[m, row - 1, 3 + channel] = slope
            if not mode["is_delta"]:
                force, torque = ZERO, ZERO
            elif mode["is_in_hand"]:
                torque = between(torque, cross(minus(triple(pose), triple(anchor)), force), 1.0)
            else:
                torque = turned(after(before, inverse(_turn_of(pose))), torque)


@lean_kernel
def compare_poses(
    live: Indices, poses: Floats, others: Floats, steps: Floats, factors: Floats, moves: Floats
) -> None:
    """`moves` `(M, 2 P, 3)`: the way to the `others`, and then the turn times `factors`.

    Both are divided by the `steps` `(M,)` that made them.
    """
    rows = poses.shape[1]
    for m in live:
        for row in range(rows):
            way = minus(triple(others[m, row]), triple(poses[m, row]))
            turn = vector_of(after(_turn_of(others[m, row]), inverse(_turn_of(poses[m, row]))))
            for axis in range(3):
                moves[m, row, axis] = way[axis] / steps[m]
                moves[m, rows + row, axis] = factors[m] * turn[axis] / steps[m]


@inner
def _spin(notation: Record, numbers: Floats, channel: int) -> tuple[float, float, float]:
    """About which axis, and how fast, one of its `numbers` turns a rotation."""
    nudge = _NUDGE / abs(notation["scale"][channel])
    more, less = (
        read_turn(notation, numbers, channel, nudge),
        read_turn(notation, numbers, channel, -nudge),
    )
    return times(vector_of(after(more, inverse(less))), 1 / (2 * nudge))


@inline
def _turn_of(pose: Floats) -> Quaternion:
    return pose[3], pose[4], pose[5], pose[6]
