"""Scans of made-up ground, for the navigation tests. No simulator is involved."""

import numpy as np


def scan(height, pose, spacing=0.07, reach=6.5):
    """Points in the robot's frame on the surface `height(x, y)`, with nothing occluded."""
    x, y, yaw = pose
    local = np.stack(np.meshgrid(*[np.arange(-reach, reach, spacing)] * 2), -1).reshape(-1, 2)
    world = (local @ (1, 1j)) * np.exp(1j * yaw) + complex(x, y)
    return np.column_stack([local, height(world.real, world.imag) + 0 * world.real])


def flat(x, y):
    return 0.0


def walls(*boxes, height=0.5):
    """Ground with `(left, bottom, right, top)` boxes on it."""

    def surface(x, y):
        return height * np.any([(x > a) & (x < c) & (y > b) & (y < d) for a, b, c, d in boxes], 0)

    return surface
