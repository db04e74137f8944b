"""The errors that lexsteer raises. Each message names the cause and the next step."""

from __future__ import annotations

from typing import Any


class LexsteerError(Exception):
    """Base of every lexsteer error."""


class InputError(LexsteerError, ValueError):
    """An argument, a context entry or a file cannot be used."""


class CostError(LexsteerError, ValueError):
    """A cost or a decoder raised, or returned something that cannot be steered by."""


class SensorError(InputError):
    """A scan, an image or a pose shows nothing usable. The robot should stop until one does."""


class UnreachableError(LexsteerError, RuntimeError):
    """No route leads to the goal."""


class ViolationError(LexsteerError, RuntimeError):
    """No candidate is fit to execute. `decision` is the `Decision` for the best that was found."""

    def __init__(self, message: str, decision: Any) -> None:
        super().__init__(message)
        self.decision = decision

    def __reduce__(self) -> tuple[type[ViolationError], tuple[str, Any]]:
        # Lets the error cross a process boundary with its decision.
        return type(self), (str(self), self.decision)
