"""Which of an arm's links must be kept from touching each other."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Records
from lexsteer.geometry.arm import Arm
from lexsteer.geometry.sphere_trees import PAIR

POSES = 400
# No robot is built to hit itself in this share of its poses: the spheres of such links overlap
# because the links are near each other by design.
_BY_DESIGN = 0.5


class Link(NamedTuple):
    """A link's name, the joint that carries it, and its spheres `(POSES, K, 4)` in random poses."""

    name: str
    carrier: int
    posed: Floats | None  # None if they are not known yet


def pairs_to_check(
    arm: Arm, links: Sequence[Link], is_steered: Flags, allowed: Collection[frozenset[str]]
) -> Records:
    """The `PAIR`s among `links` that are not `allowed`, and that steering could and should part.

    `is_steered` `(J,)` says which of the arm's joints may be edited.
    """
    pairs = []
    for (first, own), (second, other) in combinations(enumerate(links), 2):
        chains = set(arm.chain(own.carrier)), set(arm.chain(other.carrier))
        between = list(chains[0] ^ chains[1])
        # Neighbours meet at their joint, whose limits keep them apart.
        if len(between) < 2 or not is_steered[between].any():
            continue
        if frozenset((own.name, other.name)) in allowed:
            continue
        if (
            own.posed is None
            or other.posed is None
            or _overlapping(own.posed, other.posed) < _BY_DESIGN
        ):
            pairs.append((first, second, max(chains[0] & chains[1])))
    return np.array(pairs, PAIR)


def _overlapping(own: Floats, other: Floats) -> float:
    """The share of poses in which two links' spheres overlap."""

    def touch(a: Floats, b: Floats) -> Flags:
        gaps = a[:, :, None, :3] - b[:, None, :, :3]
        reaches = a[:, :, None, 3] + b[:, None, :, 3]
        return np.asarray((np.einsum("pabd,pabd->pab", gaps, gaps) < reaches**2).any(axis=(1, 2)))

    def around(spheres: Floats) -> Floats:
        middle = spheres[..., :3].mean(axis=1, keepdims=True)
        radii = np.linalg.norm(spheres[..., :3] - middle, axis=2) + spheres[..., 3]
        return np.concatenate([middle, radii.max(axis=1)[:, None, None]], axis=2)

    is_near = touch(around(own), around(other))
    if is_near.mean() < _BY_DESIGN:
        return 0.0
    blocks = np.array_split(np.flatnonzero(is_near), 1 + own.shape[1] * other.shape[1] // 2000)
    return sum(int(touch(own[block], other[block]).sum()) for block in blocks) / len(own)
