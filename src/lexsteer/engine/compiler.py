"""The tuned path: the same engine, traced by `torch.compile` into one graph."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

# Steerers of the same structure and shapes share compiled code, so one function has many versions.
_MAX_VERSIONS = 256


class Compiler:
    """Runs a function compiled. If that fails, it warns once and runs eagerly from then on."""

    def __init__(self) -> None:
        self.failed = False

    def run(
        self,
        function: Callable[..., Result],
        arguments: tuple[Any, ...],
        device: torch.device,
        eager: Callable[[], Result],
    ) -> Result:
        """`function(*arguments)` compiled; `eager` must compute the same."""
        if self.failed:
            return eager()
        try:
            result: Result = _call(_compiled(function, device.type), arguments)
        except Exception as error:
            reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        else:
            return result
        # A faulty cost raises its own clear error here, in place of the compiler's.
        result = eager()
        self.failed = True
        warnings.warn(
            f"lexsteer could not compile this steerer, and runs it uncompiled ({reason}). "
            "Compiling needs a C++ compiler, and costs that neither branch on tensor values nor "
            "leave torch. Pass compile=False to do without.",
            RuntimeWarning,
            stacklevel=2,
        )
        return result


def _call(compiled: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    # Dynamo refuses a loop that reads two views of one tensor, such as the centres and the radii
    # of a table. The backend below makes that safe.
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
def _compiled(function: Callable[..., Any], device_type: str) -> Callable[..., Any]:
    # Costs must see actions rounded to the output's dtype, which inductor would skip.
    options: dict[str, Any] = {"emulate_precision_casts": True}
    if device_type == "cpu":
        # The loops are a few elements long: explicit vector code would only take longer to build.
        options |= {"cpp_wrapper": True, "cpp.simdlen": 1}

    def backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Any:
        from torch._inductor.compile_fx import compile_fx

        _copy_loop_inputs(graph)
        return compile_fx(graph, inputs, config_patches=options)

    return torch.compile(function, fullgraph=True, dynamic=False, backend=backend)


def _copy_loop_inputs(module: torch.fx.GraphModule) -> None:
    """Give loops copies of what they read, so no two inputs share memory. Inductor elides them."""
    graph = module.graph
    for loop in graph.find_nodes(op="call_function", target=torch.ops.higher_order.while_loop):
        with graph.inserting_before(loop):
            loop.update_arg(3, tuple(graph.call_method("clone", (read,)) for read in loop.args[3]))
    module.recompile()
