"""How functions become Numba kernels, and where their machine code is kept.

Kernels check no bounds, so callers check shapes first. They take writable, C-ordered arrays of one
fixed dtype each: any other kind of array would compile the kernel again.
"""

import hashlib
import logging
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS: Any = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Code that makes no arrays need not count references to them, which often takes half its time.
_LEAN = {"_nrt": False}
_CONFIG: Any = numba.config
_CACHE_SETTING = threading.Lock()


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` at its first call, and keep the code on disk. It releases the GIL."""
    with _CACHE_SETTING:
        # Numba reads this setting as it decorates. Other users of Numba keep their own.
        usual, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, str(cache_folder())
        try:
            compiled = numba.njit(cache=True, nogil=True, **OPTIONS, **options)(function)
            return cast(Function, compiled)
        except RuntimeError:  # No folder can be written to.
            return uncached_kernel(function)
        finally:
            _CONFIG.CACHE_DIR = usual


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes no arrays and returns none."""
    return kernel(function, **_LEAN)


def uncached_kernel(function: Function) -> Function:
    """A kernel that each process compiles anew, for code that may change outside this package."""
    return cast(Function, numba.njit(nogil=True, **OPTIONS)(function))


def inner(function: Function) -> Function:
    """Let kernels call `function`. It must make no arrays. To Python, it stays plain Python."""
    register_jitable(**OPTIONS, **_LEAN)(function)
    return function


def inline(function: Function) -> Function:
    """As `inner`, for a small function in a hot loop: a call would cost more than its work."""
    register_jitable(forceinline=True, **OPTIONS, **_LEAN)(function)
    return function


@inline
def share_of(m: int, count: int, rows: int) -> int:
    """Candidate m's row, if `rows` are shared evenly among `count` candidates."""
    return 0 if rows == 1 else m * rows // count


@cache
def cache_folder() -> Path:
    """A folder for this very source: Numba would miss a change in a file that a kernel calls."""
    digest = hashlib.sha256(f"{_CONFIG.BOUNDSCHECK}".encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        if b"core.kernels" in (source := file.read_bytes()) or file.name == "kernels.py":
            digest.update(source)
    root = Path(_CONFIG.CACHE_DIR or user_cache_path()) / "lexsteer"
    return root / digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Says once why the first call is slow."""

    is_due = True

    def on_start(self, started: event.Event) -> None:
        if self.is_due and started.data["dispatcher"].py_func.__module__.startswith("lexsteer."):
            self.is_due = False
            logging.getLogger("lexsteer").warning(
                "lexsteer is compiling its kernels, which takes some seconds. Later runs load "
                "them from %s.",
                cache_folder(),
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())  # type: ignore[no-untyped-call]
