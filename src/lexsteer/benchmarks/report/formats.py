"""How figures are written, in the report and on the terminal."""

from collections.abc import Mapping
from typing import Any


def percent(value: float | None) -> str:
    """A share as a percentage, or a dash if it was not measured."""
    return "-" if value is None else f"{value:.1%}"


def number(value: float | None) -> str:
    """Three significant digits without an exponent for large values, or a dash."""
    if value is None:
        return "-"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def settings(values: Mapping[str, Any]) -> str:
    """A method's settings in one line, without the rule that its name already gives."""
    return ", ".join(f"{name} {value}" for name, value in values.items() if name != "rule")
