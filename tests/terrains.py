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


def straight_to(goal, context):
    """A policy like NavDP's: it cannot go backwards, and knows nothing of steps."""
    assert goal[0] >= 0
    return np.linspace(0, goal * min(1, 3 / np.linalg.norm(goal)), 13)[1:]


def drive(navigator, height, pose, goal, spacing=0.1):
    """Carry out commands exactly, 0.3 m or 0.4 rad at a time."""
    pose, trail, kinds = np.array(pose, dtype=float), [], []
    while np.linalg.norm(pose[:2] - goal) > 0.5 and len(trail) < 150:
        command = navigator.step(scan(height, pose, spacing=spacing), pose, goal)
        if command.kind == "turn":
            pose[2] += np.clip(command.heading - pose[2], -0.4, 0.4)
        elif command.kind != "stop":
            move = command.path[min(2, len(command.path) - 1)] - pose[:2]
            pose[:2] += move * min(1, 0.3 / np.linalg.norm(move))
            pose[2] = np.arctan2(*(move[::-1] * (1 if command.kind == "follow" else -1)))
        trail.append(pose[:2].copy())
        kinds.append(command.kind)
    assert np.linalg.norm(pose[:2] - goal) <= 0.5
    return np.array(trail), kinds


def laser(boxes, pose, height=0.15, rays=720):
    """A planar laser's returns from `(left, bottom, right, top)` boxes, in the robot's frame."""
    angles = np.linspace(-np.pi, np.pi, rays, endpoint=False) + 1e-3
    along = np.column_stack([np.cos(angles + pose[2]), np.sin(angles + pose[2])])
    ends = (np.reshape(boxes, (-1, 1, 2, 2)) - pose[:2]) / along[:, None]
    enters, leaves = ends.min(2).max(2), ends.max(2).min(2)
    ranges = np.where((enters > 0) & (enters < leaves), enters, np.inf).min(0)
    return np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), 0 * angles + height])


def turned_by(angle, height):
    """The surface `height`, turned about the world's origin."""
    cos, sin = np.cos(angle), np.sin(angle)
    return lambda x, y: height(cos * x + sin * y, cos * y - sin * x)


def mast_scan(pose, brink, depth):
    """A spinning LiDAR 1 m up, on a floor that drops by `depth` at x = `brink`."""
    down, around = np.radians(np.mgrid[4:46:1.0, 0:360:1.0]).reshape(2, -1)
    ranges = 1 / np.tan(down)
    is_over = pose[0] + ranges * np.cos(around + pose[2]) > brink
    ranges = np.where(is_over, ranges * (1 + depth), ranges)
    points = np.column_stack([ranges * np.cos(around), ranges * np.sin(around), -depth * is_over])
    return points[ranges < 12]
