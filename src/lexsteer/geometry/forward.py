"""Forward kinematics and its derivatives, for the candidates whose numbers are `live`.

`frames` `(M, P, J, 3, 4)` hold each joint's rotation and position, at each of P rows. A point's
coordinates are three numbers in turn, as in `centres` `(M, P, 3 K)`.
"""

import math

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Records
from lexsteer.core.kernels import inline, kernel, lean_kernel, share_of
from lexsteer.geometry.triples import ZERO, Triple, between, cross, dot, minus, triple


@lean_kernel
def pose_joints(
    live: Indices, driven: Floats, joints: Records, values: Floats, frames: Floats
) -> None:
    """From the `driven` joints `(M, P, J')`, every joint's value `(M, P, J)` and frame."""
    for m in live:
        for row in range(driven.shape[1]):
            frame = frames[m, row]
            for i in range(3):
                for j in range(4):
                    frame[0, i, j] = joints[0]["mount"][i, j]
            for number in range(1, len(joints)):
                joint = joints[number]
                value = joint["shift"] + joint["gain"] * driven[m, row, joint["source"]]
                values[m, row, number] = value
                turn, slide = (0.0, value) if joint["slides"] else (value, 0.0)
                cos, sin, mount, above = (
                    math.cos(turn),
                    math.sin(turn),
                    joint["mount"],
                    joint["parent"],
                )
                for i in range(3):
                    a, b, c = frame[above, i, 0], frame[above, i, 1], frame[above, i, 2]
                    x = a * mount[0, 0] + b * mount[1, 0] + c * mount[2, 0]
                    y = a * mount[0, 1] + b * mount[1, 1] + c * mount[2, 1]
                    z = a * mount[0, 2] + b * mount[1, 2] + c * mount[2, 2]
                    shift = a * mount[0, 3] + b * mount[1, 3] + c * mount[2, 3] + slide * z
                    frame[number, i, 0], frame[number, i, 1] = cos * x + sin * y, cos * y - sin * x
                    frame[number, i, 2], frame[number, i, 3] = z, frame[above, i, 3] + shift


@lean_kernel
def place_spheres(
    live: Indices, frames: Floats, tables: Records, weight: float, centres: Floats
) -> None:
    """Where each robot's spheres are. With a `weight` of 0 they are directions, which only turn."""
    for m in live:
        spheres = tables[share_of(m, len(frames), len(tables))]
        for row in range(frames.shape[1]):
            placed, k = centres[m, row], np.uint64(0)
            while k < np.uint64(len(spheres)):
                # Spheres come link by link, so one frame stays in registers for several.
                carrier = spheres[k]["carrier"]
                frame = frames[m, row, np.uint64(carrier)]
                a, b, c = (
                    _axis_of(frame, 0, weight),
                    _axis_of(frame, 1, weight),
                    _axis_of(frame, 2, weight),
                )
                while k < np.uint64(len(spheres)) and spheres[k]["carrier"] == carrier:
                    centre, first = spheres[k]["centre"], np.uint64(3) * k
                    x, y, z = centre[0], centre[1], centre[2]
                    placed[first] = a[0] * x + a[1] * y + a[2] * z + a[3]
                    placed[first + np.uint64(1)] = b[0] * x + b[1] * y + b[2] * z + b[3]
                    placed[first + np.uint64(2)] = c[0] * x + c[1] * y + c[2] * z + c[3]
                    k += np.uint64(1)


@inline
def _axis_of(frame: Floats, axis: int, weight: float) -> tuple[float, float, float, float]:
    return frame[axis, 0], frame[axis, 1], frame[axis, 2], weight * frame[axis, 3]


@kernel
def bound_bends(live: Indices, values: Floats, joints: Records, bends: Floats) -> None:
    """The `bends` of `Arcs`.

    A curve stays within an eighth of its greatest acceleration from its chord. Each joint adds its
    lever times its own turn squared, and twice its motion times the turn of those that carry it.
    """
    carried = np.zeros(len(joints))
    for m in live:
        for number in range(len(joints)):
            bends[m, 0, number] = 0.0
        for row in range(1, values.shape[1]):
            for number in range(1, len(joints)):
                change = abs(values[m, row, number] - values[m, row - 1, number])
                above, turn = (
                    carried[joints[number]["parent"]],
                    0.0 if joints[number]["slides"] else change,
                )
                carried[number], bends[m, row, number] = (
                    above + turn,
                    change * (turn + 2 * above) / 8,
                )
                bends[m, 0, number] = max(bends[m, 0, number], bends[m, row, number])


@lean_kernel
def pull_back_spheres(
    live: Indices, tables: Records, weight: float, gradient: Floats, by_frames: Floats
) -> None:
    """From a `gradient` by the centres that `place_spheres` gave, one by the frames."""
    numbers = by_frames.reshape(len(by_frames), -1)
    for m in live:
        spheres = tables[share_of(m, len(gradient), len(tables))]
        for index in range(numbers.shape[1]):
            numbers[m, index] = 0.0
        for row in range(gradient.shape[1]):
            for k in range(len(spheres)):
                frame, centre = by_frames[m, row, spheres[k]["carrier"]], spheres[k]["centre"]
                for axis in range(3):
                    slope = gradient[m, row, 3 * k + axis]
                    for own in range(3):
                        frame[axis, own] += slope * centre[own]
                    frame[axis, 3] += weight * slope


@lean_kernel
def pull_back_frames(
    live: Indices, frames: Floats, joints: Records, gradient: Floats, by_driven: Floats
) -> None:
    """From a `gradient` by the `frames`, one by the driven joints."""
    for m in live:
        for row in range(frames.shape[1]):
            for source in range(by_driven.shape[2]):
                by_driven[m, row, source] = 0.0
            for carrier in range(1, len(joints)):
                force, torque = wrench_on(frames[m, row, carrier], gradient[m, row, carrier])
                origin = column(frames[m, row, carrier], 3)
                number = carrier if dot(force, force) + dot(torque, torque) > 0 else 0
                while number:
                    joint, frame = joints[number], frames[m, row, number]
                    moment = between(torque, cross(minus(origin, column(frame, 3)), force), 1.0)
                    slope = dot(column(frame, 2), force if joint["slides"] else moment)
                    by_driven[m, row, joint["source"]] += joint["gain"] * slope
                    number = joint["parent"]


@inline
def wrench_on(frame: Floats, gradient: Floats) -> tuple[Triple, Triple]:
    """A `gradient` by a `frame` `(3, 4)`, as those by moving it and by turning it about itself."""
    torque = ZERO
    for axis in range(3):
        torque = between(torque, cross(column(frame, axis), column(gradient, axis)), 1.0)
    return column(gradient, 3), torque


@inline
def column(frame: Floats, number: int) -> Triple:
    """One of a `frame`'s three axes, or as the fourth, its origin."""
    return frame[0, number], frame[1, number], frame[2, number]


@lean_kernel
def move_tips(
    live: Indices,
    frames: Floats,
    joints: Records,
    tips: Records,
    path: Floats,
    changes: Floats,
    factors: Floats,
    moves: Floats,
) -> None:
    """How far `changes` `(M, G, P, J')` of the driven joints move the K `tips`, to first order.

    `moves` is `(M, G, P K + P J', 3)`. After the tips come the changes times `factors`.
    """
    _, levels, rows, driven = changes.shape
    for m in live:
        for level in range(levels):
            for row in range(rows):
                for k in range(len(tips)):
                    move, number = ZERO, tips[k]["carrier"]
                    while number:
                        joint, frame = joints[number], frames[m, row, number]
                        change = joint["gain"] * changes[m, level, row, joint["source"]]
                        arm = minus(triple(path[m, row, 3 * k :]), column(frame, 3))
                        axis = column(frame, 2)
                        move = between(move, axis if joint["slides"] else cross(axis, arm), change)
                        number = joint["parent"]
                    own = moves[m, level, row * len(tips) + k]
                    own[0], own[1], own[2] = move
                for source in range(driven):
                    moves[m, level, rows * len(tips) + row * driven + source, 0] = (
                        factors[m] * changes[m, level, row, source]
                    )
