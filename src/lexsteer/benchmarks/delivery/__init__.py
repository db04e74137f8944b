"""Last-mile delivery (the paper's section IV): from a sidewalk to a front door, in MuJoCo."""

from lexsteer.extras import require_extra

require_extra("delivery", "mujoco", "diffusers")
