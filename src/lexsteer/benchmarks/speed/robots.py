"""An arm to time, with the lengths of a Franka Panda, and what it is asked to do."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

import lexsteer as ls

ROWS, BOXES = 32, 10
# Where each joint is on the link before it, and how far it is rolled about x, in quarter turns.
_MOUNTS = (
    ((0, 0, 0.333), 0),
    ((0, 0, 0), -1),
    ((0, -0.316, 0), 1),
    ((0.0825, 0, 0), 1),
    ((-0.0825, 0.384, 0), -1),
    ((0, 0, 0), 1),
    ((0.088, 0, 0), 1),
    ((0, 0, 0.21), 0),
)
_SPHERES_ON_EACH = 8


def seven_joints() -> ls.decoders.Kinematics:
    """Seven joints at 10 rows a second, with eight spheres along each link."""
    parts, spheres = ['<link name="link0"/>'], {}
    for number, (place, quarters) in enumerate(_MOUNTS):
        parts.append(
            f'<link name="link{number + 1}"/>'
            f'<joint name="joint{number + 1}" type="{"revolute" if number < 7 else "fixed"}">'
            f'<parent link="link{number}"/><child link="link{number + 1}"/>'
            f'<origin xyz="{" ".join(map(str, place))}" rpy="{quarters * math.pi / 2} 0 0"/>'
            '<axis xyz="0 0 1"/><limit lower="-3" upper="3"/></joint>'
        )
        if number:
            centres = np.linspace((0, 0, -0.06), place, _SPHERES_ON_EACH)
            spheres[f"link{number}"] = np.insert(centres, 3, 0.05, axis=1)
    with TemporaryDirectory() as folder:
        urdf = Path(folder, "arm.urdf")
        urdf.write_text(f'<robot name="arm">{"".join(parts)}</robot>', encoding="utf-8")
        joints = [f"joint{number}" for number in range(1, 8)]
        return ls.decoders.Kinematics(urdf, joints=joints, tip="link8", spheres=spheres, rate=10)


def swings(scenes: int, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """The start `(7,)`, chunks `(scenes, count, ROWS, 7)`, and boxes `(scenes, BOXES, 6)`."""
    along = torch.linspace(0, 1, ROWS + 1)[1:, None]
    start, swing = torch.tensor([-1.0, 0.3, 0, -1.8, 0, 2.1, 0]), 2 * torch.eye(7)[0]
    sines = torch.sin(torch.pi * torch.arange(1, 4) * along) / torch.arange(1, 4) ** 1.5
    bends = sines @ (0.3 * torch.randn(scenes, count, 3, 7, generator=generator))
    low, high = torch.tensor([[0.35, -0.4, 0.0], [0.9, 0.4, 0.9]])
    centres = torch.lerp(low, high, torch.rand(scenes, BOXES, 3, generator=generator))
    halves = 0.02 + 0.06 * torch.rand(scenes, BOXES, 3, generator=generator)
    return start, start + along * swing + bends, torch.cat([centres - halves, centres + halves], -1)
