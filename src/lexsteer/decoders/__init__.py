"""Decoders map a policy's action chunks to the workspace paths that they make."""

from lexsteer.bodies.fit import BodyFit
from lexsteer.bodies.solids import fit_spheres
from lexsteer.core.decoder import Decoder
from lexsteer.decoders.fitting import LagFit, fit_lag
from lexsteer.decoders.functions import Function
from lexsteer.decoders.kinematics import Kinematics
from lexsteer.decoders.lagged import Lagged
from lexsteer.decoders.pose import Pose
from lexsteer.decoders.positions import Absolute, Deltas

__all__ = [
    "Absolute",
    "BodyFit",
    "Decoder",
    "Deltas",
    "Function",
    "Kinematics",
    "LagFit",
    "Lagged",
    "Pose",
    "fit_lag",
    "fit_spheres",
]
