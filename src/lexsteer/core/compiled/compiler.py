"""The tuned path: the same engine, traced by `torch.compile` into one graph."""

import re
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any, TypeVar

import torch
from torch.utils._pytree import tree_flatten

from lexsteer.core.compiled.inductor import compile_graph

Result = TypeVar("Result")

# Steerers of the same layout share compiled code, with a version for each shape and each cost.
_MAX_VERSIONS = 256
_one_call_at_a_time = threading.RLock()  # Dynamo's settings are global.
_OWN_GLOBAL = re.compile(r"G\['[a-z]|G\['__import_(lexsteer|torch)(_dot_|')")


class Compiler:
    """Runs a function compiled. If that fails, it warns once and runs eagerly from then on."""

    def __init__(self) -> None:
        self.failed = False
        self._compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[type["Compiler"], tuple[()]]:
        return Compiler, ()  # Compiled code stays behind when a steerer is copied or pickled.

    def run(
        self,
        function: Callable[..., Result],
        arguments: tuple[Any, ...],
        device: torch.device,
        eager: Callable[[], Result],
        variant: Hashable,
    ) -> Result:
        """`function(*arguments)` compiled; `eager` must compute the same.

        Each `variant` of the arguments' layout keeps its own versions.
        """
        if self.failed:
            return eager()
        try:
            key = (function, device.type, variant)
            with _one_call_at_a_time:
                if key not in self._compiled:
                    leaves, structure = tree_flatten(arguments)
                    self._compiled[key] = _compiled(*key, str(structure), tuple(map(type, leaves)))
                result: Result = _call(self._compiled[key], arguments)
        except Exception as error:
            reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        else:
            return result
        # A faulty cost raises its own clear error here, in place of the compiler's.
        result = eager()
        self.failed = True
        warnings.warn(
            f"lexsteer could not compile this steerer, and runs it uncompiled ({reason}). "
            "Compiling needs PyTorch 2.13 or newer, a C++ compiler, and costs that neither branch "
            "on tensor values nor leave torch. Pass compile=False to do without.",
            RuntimeWarning,
            stacklevel=2,
        )
        return result


def _call(compiled: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    # Dynamo refuses a loop that reads two views of one tensor, such as the centres and the radii
    # of a table. `compile_graph` makes that safe.
    loop = torch._dynamo.variables.higher_order_ops.WhileLoopHigherOrderVariable
    was_allowed, loop.supports_aliasing = getattr(loop, "supports_aliasing", False), True
    try:
        return compiled(*arguments)
    except torch._dynamo.exc.FailOnRecompileLimitHit:
        with torch._dynamo.config.patch(recompile_limit=_MAX_VERSIONS):
            return compiled(*arguments)
    finally:
        loop.supports_aliasing = was_allowed


@cache
def _compiled(
    function: Callable[..., Any], device_type: str, *layout: object
) -> Callable[..., Any]:
    """Dynamo keeps versions by code object, and fails if it compares those of another `layout`."""
    function = FunctionType(function.__code__.replace(), function.__globals__)
    backend = partial(compile_graph, device_type=device_type)
    options: dict[str, Any] = {"guard_filter_fn": _worth_checking}
    return torch.compile(function, fullgraph=True, dynamic=False, backend=backend, options=options)


def _worth_checking(guards: Sequence[Any]) -> list[bool]:
    """Which of dynamo's guards run at each call: not those on the code of lexsteer or PyTorch."""
    return [not _OWN_GLOBAL.match(guard.name) for guard in guards]
