"""The error for an optional dependency that is not installed."""

from importlib.util import find_spec

from lexsteer.core.errors import LexsteerError

_NEED_PYTHON_3_12 = ("lerobot", "libero")


class MissingExtraError(LexsteerError, ImportError):
    """A feature's extra is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuse at once, with the install command, unless all of the extra's `modules` are there."""
    if missing := [module for module in modules if find_spec(module) is None]:
        version = ", with Python 3.12 or newer" if extra in _NEED_PYTHON_3_12 else ""
        raise MissingExtraError(
            f"This needs the {extra} extra, but {missing[0]} is not installed. "
            f"In lexsteer's folder{version}, run: pip install '.[{extra}]'"
        )
