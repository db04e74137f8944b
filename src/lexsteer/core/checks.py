"""Checks of scalar settings, with uniform messages."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from lexsteer.core.errors import InputError


def finite_number(value: Any, name: str) -> float:
    """`value` as a float, if it is one finite number."""
    try:
        number = math.nan if isinstance(value, str | bytes | bool) else float(value)
    except (TypeError, ValueError, RuntimeError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, but is {value!r}.")
    return number


def non_negative(value: Any, name: str) -> float:
    """`value` as a float, if it is finite and at least zero."""
    if (number := finite_number(value, name)) < 0:
        raise InputError(f"{name} must be zero or more, but is {value!r}.")
    return number


def positive(value: Any, name: str) -> float:
    """`value` as a float, if it is finite and above zero."""
    if (number := finite_number(value, name)) <= 0:
        raise InputError(f"{name} must be above zero, but is {value!r}.")
    return number


def whole_number(value: Any, name: str, *, least: int, most: float = math.inf) -> int:
    """`value` as an int, if it is one from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, but is {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} is over the limit of {most:,}. Choose a smaller number.")
    return int(value)


def one_of(value: Any, name: str, choices: Iterable[str]) -> None:
    """Refuse a `value` that is not among `choices`, and list them."""
    choices = list(choices)
    if value not in choices:
        close = get_close_matches(str(value).lower(), choices, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, but is {value!r}.{guess}")


def row_range(value: Any, name: str) -> None:
    """Refuse anything but a slice of consecutive rows."""
    if not (
        isinstance(value, slice)
        and value.step in (None, 1)
        and all(end is None or isinstance(end, Integral) for end in (value.start, value.stop))
    ):
        raise InputError(f"{name} must be a slice without a stride, like slice(0, 8): {value!r}.")


def instance(value: Any, name: str, kind: Any, example: str) -> Any:
    """`value`, if it is an instance of `kind`."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be an object such as {example}, but is {value!r}.")
    return value
