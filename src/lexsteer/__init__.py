"""Make a frozen diffusion or flow-matching robot policy obey costs in strict priority order.

Names load on first use, so that importing the package does not import PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lexsteer import adapters, costs, decoders, edits, fields, navigation, recording, rules
    from lexsteer.body_plots import plot_body
    from lexsteer.config import load_steerer
    from lexsteer.core.cascade import select
    from lexsteer.core.context import FromContext, per_robot
    from lexsteer.core.decision import Call, Decision, Refinement
    from lexsteer.core.errors import (
        CostError,
        InputError,
        LexsteerError,
        SensorError,
        UnreachableError,
        ViolationError,
    )
    from lexsteer.core.objective import Objective
    from lexsteer.draws import Draws
    from lexsteer.plotting import plot
    from lexsteer.rules.dynamic_barrier import barrier_direction
    from lexsteer.sampling import Window, sample_flow
    from lexsteer.steerer import Steerer

__version__ = "0.3.0"
__all__ = [
    "Call",
    "CostError",
    "Decision",
    "Draws",
    "FromContext",
    "InputError",
    "LexsteerError",
    "Objective",
    "Refinement",
    "SensorError",
    "Steerer",
    "UnreachableError",
    "ViolationError",
    "Window",
    "adapters",
    "barrier_direction",
    "costs",
    "decoders",
    "edits",
    "fields",
    "load_steerer",
    "navigation",
    "per_robot",
    "plot",
    "plot_body",
    "recording",
    "rules",
    "sample_flow",
    "select",
]

# Where each name lives. The others in `__all__` are submodules.
_HOMES = {
    "body_plots": ("plot_body",),
    "config": ("load_steerer",),
    "core.cascade": ("select",),
    "core.context": ("FromContext", "per_robot"),
    "core.decision": ("Call", "Decision", "Refinement"),
    "core.errors": (
        "CostError",
        "InputError",
        "LexsteerError",
        "SensorError",
        "UnreachableError",
        "ViolationError",
    ),
    "core.objective": ("Objective",),
    "draws": ("Draws",),
    "rules.dynamic_barrier": ("barrier_direction",),
    "sampling": ("Window", "sample_flow"),
    "steerer": ("Steerer",),
    "plotting": ("plot",),
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'lexsteer' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), None)
        module = import_module(f"lexsteer.{home or name}")
        value = globals()[name] = getattr(module, name) if home else module
        return value

    def __dir__() -> list[str]:
        return __all__
