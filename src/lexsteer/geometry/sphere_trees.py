"""A body's spheres as one tree for each link, so that one test can pass over a whole link.

A table of `SPHERE` lists each node before all that lie within it. The leaves are the body's own
spheres. In an output that lists their centres, they are the points that `first` names.
"""

from collections.abc import Sequence

import numpy as np

from lexsteer.core.arrays import Floats, Records

SPHERE = np.dtype(
    [
        ("centre", np.float64, (3,)),  # in the frame of the joint `carrier`
        ("radius", np.float64),
        ("least", np.float64),  # the least radius among its leaves
        ("share", np.float64),  # its centre is this far from the point `first` to `second`
        ("first", np.int64),
        ("second", np.int64),
        ("carrier", np.int64),
        ("size", np.int64),  # of its own tree; 1 for a leaf
        ("is_still", np.int64),  # whether no action can move it
    ]
)

PAIR = np.dtype([("first", np.int64), ("second", np.int64), ("ancestor", np.int64)])
"""Two links that must not touch, by their numbers, and the last joint that carries both."""

NOT_THERE = -1e7
"""The radius of a sphere that does not count."""
_MOST_LEAVES_TOGETHER = 5


def leaves(rows: Floats, carrier: int = 0) -> Records:
    """`(..., K)`, for `rows` `(..., K, 4)` of centre and radius."""
    table = np.zeros(rows.shape[:-1], SPHERE)
    table["centre"], table["radius"], table["least"] = rows[..., :3], rows[..., 3], rows[..., 3]
    table["first"] = table["second"] = np.arange(rows.shape[-2])
    table["carrier"], table["size"] = carrier, 1
    return table


def tree_over(spheres: Records) -> Records:
    """`(B, N)`, over one link's leaves `(B, K)`. All B robots get the same branches."""
    if spheres.shape[1] == 1:
        return spheres
    centres, radii = spheres["centre"][0], spheres["radius"][0].clip(min=0)
    first = int((np.linalg.norm(centres - centres.mean(axis=0), axis=1) + radii).argmax())
    distances = np.linalg.norm(centres - centres[first], axis=1)
    second = int((distances + radii).argmax())
    share = 0.5 + (radii[second] - radii[first]) / (2 * distances[second] or np.inf)

    root, share = spheres[:, first : first + 1].copy(), min(max(share, 0.0), 1.0)
    root["centre"] += share * (spheres["centre"][:, second : second + 1] - root["centre"])
    reaches = np.linalg.norm(spheres["centre"] - root["centre"], axis=2) + spheres["radius"]
    root["radius"][:, 0] = reaches.max(axis=1)
    root["least"][:, 0] = spheres["radius"].min(axis=1, where=spheres["radius"] >= 0, initial=1e9)
    root["second"], root["share"] = spheres["first"][0, second], share
    below = [spheres]
    if spheres.shape[1] > _MOST_LEAVES_TOGETHER:
        order = (centres @ (centres[second] - centres[first])).argsort()
        below = [tree_over(spheres[:, half]) for half in np.array_split(order, 2)]
    root["size"] = 1 + sum(tree.shape[1] for tree in below)
    return np.concatenate([root, *below], axis=1)


def greatest_within(tree: Records, values: Floats) -> Floats:
    """`values` `(B, N, ...)`, with each node's replaced by the greatest within it."""
    for node, size in enumerate(tree["size"][0].tolist()):
        if size > 1:
            values[:, node] = values[:, node : node + size].max(axis=1)
    return values


def side_by_side(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Tables `(B or 1, N, ...)` as one."""
    robots = max(map(len, tables))
    return np.concatenate([table.repeat(robots // len(table), axis=0) for table in tables], axis=1)
