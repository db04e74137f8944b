"""Steering for other libraries' samplers and policies. Each adapter loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["diffusers", "lerobot", "navdp", "openpi", "rerun"]

if TYPE_CHECKING:
    from lexsteer.adapters import diffusers, lerobot, navdp, openpi, rerun
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"There is no adapter {name!r}; the adapters are {__all__}.")
        return import_module(f"{__name__}.{name}")
