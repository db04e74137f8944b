"""Inductor's C++ wrapper, without a tensor for each small intermediate result.

Making and freeing those tensors takes longer than all the arithmetic of an iteration. A result
that only generated kernels touch needs just an address, so it gets a fixed array.
"""

# mypy: disable-error-code=no-untyped-call
from typing import Any

from torch._inductor import ir
from torch._inductor.codegen.cpp_wrapper_cpu import CppWrapperCpu
from torch._inductor.virtualized import V

_MAX_BYTES = 32_768  # Beside the work on a larger result, its tensor costs nothing.
_ADDRESS = "struct Address { char* at; void* data_ptr() { return at; } void reset() {} };"


class ScratchWrapper(CppWrapperCpu):
    """Whatever PyTorch's own operators see, or a graph returns, stays a tensor."""

    @staticmethod
    def create(*_: Any, **__: Any) -> "ScratchWrapper":
        return ScratchWrapper()

    def __init__(self) -> None:
        super().__init__()
        self.writeline(_ADDRESS)
        self._tensor_names: dict[Any, set[str]] = {}

    def codegen_allocation(self, buffer: ir.Buffer) -> None:
        name = buffer.get_name()
        if name in self.allocated or name in V.graph.removed_buffers:
            return
        is_private = _is_generated(buffer) and name not in self._tensors_of(V.graph)
        if not (is_private and (address := self._place(buffer))):
            super().codegen_allocation(buffer)
            return
        self.writeline(f"Address {name}{{{address}}};")
        self.allocated.add(name)
        self.freed.add(name)  # So that its memory is never handed on to a tensor.

    def codegen_subgraph_prefix(self, subgraph: Any, outer_inputs: Any, outer_outputs: Any) -> None:
        inputs = subgraph.graph.graph_inputs
        if inputs.keys() & self._tensors_of(subgraph.graph) or not all(
            isinstance(value, ir.TensorBox) for value in inputs.values()
        ):
            super().codegen_subgraph_prefix(subgraph, outer_inputs, outer_outputs)
            return
        for inner, outer in zip(inputs, outer_inputs, strict=True):
            self.writeline(f"Address {inner}{{(char*){outer}.data_ptr()}};")

    def _place(self, buffer: ir.Buffer) -> str | None:
        """Make room for `buffer`, and give its address in C++. None if it is not small."""
        layout, size = buffer.get_output_spec(), buffer.get_dtype().itemsize
        if isinstance(layout, ir.NonOwningLayout):  # a part of a concatenation
            whole: Any = V.graph.get_buffer(layout.view.get_name())
            self.codegen_allocation(whole)
            return (
                f"(char*){whole.get_name()}.data_ptr() + {size * layout.view.get_layout().offset}"
            )
        if type(layout) is not ir.FixedLayout:
            return None
        array, length = f"{buffer.get_name()}_bytes", size * layout.storage_size()
        if getattr(length, "free_symbols", None) or not 0 < length <= _MAX_BYTES:
            return None
        self.writeline(f"alignas(64) static thread_local char {array}[{length}];")
        return array

    def _tensors_of(self, graph: Any) -> set[str]:
        """The names of the buffers and inputs that must be tensors."""
        if graph not in self._tensor_names:
            names = self._tensor_names[graph] = set(graph.get_output_names())
            for operation in graph.operations:
                if not _is_generated(operation):
                    names |= {operation.get_name(), *(read.name for read in operation.get_reads())}
            for buffer in graph.buffers:  # Parts come before their whole.
                if buffer.get_name() in names:
                    names.update(buffer.get_inputs_that_alias_output())
        return self._tensor_names[graph]


def _is_generated(operation: object) -> bool:
    return isinstance(operation, ir.ComputedBuffer | ir.ConcatKernel)
