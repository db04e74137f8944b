"""Inductor as a backend, with two repairs that let its C++ loop run any cost."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch
from zlib import crc32

import torch
from torch.fx import GraphModule, Node

# The scratch wrapper builds on their internals. Other releases do without it.
_TUNED_RELEASES = ("2.13.", "2.14.")
_READS = 3  # where a while_loop's arguments list the tensors that it reads, but does not carry
# The tensors are small, so calls and allocations cost more than arithmetic.
_CPU_OPTIONS = {
    "cpp_wrapper": True,
    "size_asserts": False,  # Dynamo has checked the inputs already.
    "cpp.simdlen": 256,
    "cpp.enable_loop_tail_vec": False,  # Masked vectors are slower than plain code on short loops.
    "cpp.min_chunk_size": 32_768,  # Threads would wait for each other longer than they work.
    "realize_reads_threshold": 1,  # Whatever is read twice is kept, not computed twice.
    "deterministic": True,  # So too whatever is broadcast.
}


def compile_graph(module: GraphModule, inputs: list[Any], *, device_type: str) -> Any:
    """Compile a graph that dynamo captured."""
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    def lower(functional: GraphModule, *args: Any, **kwargs: Any) -> Any:
        _hoist_loop_constants(functional)
        return compile_fx_inner(functional, *args, **kwargs)

    # Costs must see actions rounded to the output's dtype, which inductor would skip.
    options: dict[str, Any] = {"emulate_precision_casts": True}
    # A loop is not cached unless marked. It is pure, and its body is part of the cache's key.
    # The mark joins that key, so code from another version of the wrapper is not taken.
    mark = str(crc32(Path(__file__).with_name("scratch.py").read_bytes()))
    options["unsafe_marked_cacheable_functions"] = {"torch.ops.higher_order.while_loop": mark}
    if device_type == "cpu":
        options |= _CPU_OPTIONS
    _copy_loop_inputs(module)
    with _without_small_tensors():
        return compile_fx(module, inputs, inner_compile=lower, config_patches=options)


def _without_small_tensors() -> AbstractContextManager[object]:
    if not torch.__version__.startswith(_TUNED_RELEASES):
        return nullcontext()
    from torch._inductor.codegen import common

    from lexsteer.core.compiled.scratch import ScratchWrapper

    common.init_backend_registration()
    return patch.object(common.device_codegens["cpu"], "cpp_wrapper_codegen", ScratchWrapper)


def _loops(module: GraphModule) -> list[Node]:
    return list(
        module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.while_loop)
    )


def _copy_loop_inputs(module: GraphModule) -> None:
    """Give loops copies of what they read, so no two inputs share memory. Inductor elides them."""
    for loop in _loops(module):
        reads: Any = loop.args[_READS]
        with module.graph.inserting_before(loop):
            loop.update_arg(
                _READS, tuple(module.graph.call_method("clone", (read,)) for read in reads)
            )
    module.recompile()


def _hoist_loop_constants(module: GraphModule) -> None:
    """Pass in tensors that a loop's body makes from literals: the C++ wrapper loses them there."""
    for loop in _loops(module):
        arguments: Any = loop.args
        condition, body = (getattr(module, node.target) for node in arguments[:2])
        for node in body.graph.find_nodes(op="get_attr"):
            value = getattr(body, node.target)
            if not isinstance(value, torch.Tensor):
                continue
            name = f"{loop.name}_{node.name}"
            module.register_buffer(name, value)
            with module.graph.inserting_before(loop):
                outer = module.graph.get_attr(name)
            outer.meta["val"] = node.meta["val"]
            loop.update_arg(_READS, (*loop.args[_READS], outer))  # type: ignore[misc]
            _new_input(condition, outer)
            node.replace_all_uses_with(_new_input(body, outer))
            body.graph.erase_node(node)
        condition.recompile()
        body.recompile()
    module.recompile()


def _new_input(module: GraphModule, like: Node) -> Node:
    with module.graph.inserting_after(module.graph.find_nodes(op="placeholder")[-1]):
        placeholder = module.graph.placeholder(like.name)
    placeholder.meta["val"] = like.meta["val"]
    return placeholder
