"""Decoders map a policy's action chunks to the workspace paths that they make."""

from lexsteer.core.decoder import Decoder
from lexsteer.decoders.fitting import LagFit, fit_lag
from lexsteer.decoders.functions import Function
from lexsteer.decoders.kinematics import Kinematics
from lexsteer.decoders.lagged import Lagged
from lexsteer.decoders.positions import Absolute, Deltas

__all__ = ["Absolute", "Decoder", "Deltas", "Function", "Kinematics", "LagFit", "Lagged", "fit_lag"]
