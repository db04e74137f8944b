"""Keep a real SO-101 above its table and out of a box, with nothing but its URDF.

    python examples/so101.py SO-ARM100/Simulation/SO101/so101_new_calib.urdf

The files are in github.com/TheRobotStudio/SO-ARM100. It draws the arm's spheres in so101.png.
"""

import sys

import numpy as np

import lexsteer as ls

joints = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
arm = ls.decoders.Kinematics(
    sys.argv[1], joints=joints, tip="gripper_frame_link", scale=np.pi / 180
)
table = {"name": "table", "point": [0, 0, 0], "normal": [0, 0, 1]}
box = {"name": "box", "center": [0.3, 0, 0.06], "size": [0.08, 0.08, 0.12]}
clear = ls.costs.Clearance(half_spaces=[table], boxes=[box], radius=0.005)
steerer = ls.Steerer([ls.Objective("clear", clear, hard=True)], decoder=arm)

state = np.array([-50.0, 10, 10, 40, 0, 20])  # In degrees.
chunks = state + np.linspace(2, 100, 50)[None, :, None] * [1, 0, 0, 0, 0, 0]  # From your policy.
decision = steerer.steer(chunks, context={"state": state})
print(arm.fit, decision.explain(), sep="\n\n")
ls.plot_body(arm, decision.action[24], "so101.png")
