"""Calling users' PyTorch functions: on their device, and with a gradient."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from types import FunctionType
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from lexsteer.core.arguments import Arguments, Outputs, Sources
from lexsteer.core.arrays import CPU, Floats, Indices, host_view
from lexsteer.core.context import Context
from lexsteer.core.errors import CostError

GRADIENT = " gradient"  # among the outputs


@dataclass
class Habits:
    """What calls have shown about one function."""

    dtype: torch.dtype = torch.float64  # A network in float32 refuses that.
    needs_vjp: bool = False  # Autograd refuses constants that were made under inference_mode.
    writes_in_place: bool = False  # Autograd refuses that for a leaf.
    is_differentiable: bool = False  # Compiled, a missing gradient would just be zero.
    has_run: bool = False
    compiles: bool = True


class Inputs(NamedTuple):
    """One call of a function. With `slope_of`, the gradient of that output times `weights` too."""

    rows: Tensor
    slope_of: str | None
    weights: Tensor | None
    more: dict[str, Tensor]


class TorchCall:
    """One of a user's functions in one call of a steerer.

    Args:
        function: `function(arguments, rows, **more_rows)` gives named tensors. It gets a copy of
            the rows, which it may write to.
        advice: What to do about a function that has no gradient.
        identity: Functions with the same one share their compiled code. None is not to compile.
    """

    def __init__(
        self,
        function: Callable[..., Outputs],
        sources: Sources,
        context: Context,
        *,
        owner: str,
        advice: str,
        habits: Habits,
        device: torch.device | None,
        identity: Hashable | None = None,
    ) -> None:
        self.function, self.owner, self.habits, self.identity = function, owner, habits, identity
        self._bind = partial(Arguments.of, sources, context, owner)
        self.advice, self.device = advice, device or CPU
        with torch.inference_mode(False):
            self._use(habits.dtype)

    def run(
        self, rows: Floats, slope_of: str | None = None, weights: Floats | None = None
    ) -> tuple[dict[str, Floats], Floats]:
        """The outputs for `rows`, and the gradient of the one named `slope_of` times `weights`."""
        with _own_modes(self.device):
            inputs = Inputs(
                torch.from_numpy(rows),
                slope_of,
                None if weights is None else torch.from_numpy(weights),
                {},
            )
            outputs = _run_all([self], [inputs])[0]
        arrays = {name: host_view(output) for name, output in outputs.items()}
        return arrays, arrays.pop(GRADIENT, rows)

    def placed(self, inputs: Inputs) -> Inputs:
        """`inputs` on the function's device, and in its dtype."""
        if self._is_at_home:
            return inputs
        weights = None if inputs.weights is None else inputs.weights.to(self._like)
        more = {name: rows.to(self._like) for name, rows in inputs.more.items()}
        return Inputs(inputs.rows.to(self._like), inputs.slope_of, weights, more)

    def eagerly(self, inputs: Inputs) -> Outputs:
        """The outputs and any gradient. A fault that no other habit mends raises `CostError`."""
        try:
            return _by_autograd([(self, inputs)])[0]
        except CostError as error:
            cause = str(error.__cause__).lower()
            if "inference tensors cannot be saved" in cause and not self.habits.needs_vjp:
                self.habits.needs_vjp = True
            elif "leaf variable" in cause and not self.habits.writes_in_place:
                self.habits.writes_in_place = True
            elif self._like.dtype == torch.float64 and ("double" in cause or "float64" in cause):
                self.habits.dtype = torch.float32
                self._use(torch.float32)
            else:
                raise
        return self.eagerly(inputs)

    def _use(self, dtype: torch.dtype) -> None:
        self._like = torch.empty(0, dtype=dtype, device=self.device)
        self._is_at_home = dtype == torch.float64 and self.device == CPU
        self.arguments = self._bind(self._like)

    def forward(self, inputs: Inputs) -> tuple[Outputs, Tensor | None]:
        """The outputs, and the rows to differentiate them by, if that is still to be done."""
        try:
            if inputs.slope_of is None or self.habits.needs_vjp:
                with torch.no_grad():
                    return _by_func([(self.function, self.arguments, inputs)])[0], None
            leaf = _copy_of(inputs.rows).requires_grad_()
            rows = leaf.clone() if self.habits.writes_in_place else leaf
            return self.function(self.arguments, rows, **inputs.more), leaf
        except CostError:
            raise
        except Exception as error:
            raise CostError(
                f"{self.owner} raised {type(error).__name__}: {error}\nIt is given all candidates "
                "at once, as a torch tensor with N of them first; check that it works on one."
            ) from error


def _copy_of(rows: Tensor) -> Tensor:
    """NumPy copies a small slice in half the time."""
    return torch.from_numpy(rows.numpy().copy()) if rows.is_cpu else rows.clone()


def _by_autograd(pairs: list[tuple[TorchCall, Inputs]]) -> list[Outputs]:
    """Each call's outputs and gradient, from one backward pass. Its faults name the first call."""
    results, waiting, outputs, leaves, weights = [], [], [], [], []
    with torch.enable_grad():
        for call, given in pairs:
            inputs = call.placed(given)
            result, leaf = call.forward(inputs)
            results.append(result)
            if leaf is not None:
                output = result[inputs.slope_of or ""]
                if not output.requires_grad:
                    raise CostError(f"{call.owner} has no gradient. {call.advice}")
                waiting.append((call, result))
                outputs.append(output)
                leaves.append(leaf)
                weights.append(inputs.weights)
    if not waiting:
        return results
    try:
        gradients = torch.autograd.grad(outputs, leaves, weights, allow_unused=True)
    except RuntimeError as error:
        call = waiting[0][0]
        raise CostError(f"{call.owner} cannot be differentiated: {error}\n{call.advice}") from error
    for (call, result), gradient in zip(waiting, gradients, strict=True):
        if gradient is None:
            raise CostError(f"{call.owner} has no gradient. {call.advice}")
        call.habits.is_differentiable, result[GRADIENT] = True, gradient
    return results


@dataclass
class TorchScorer:
    """A `Scorer` for costs in PyTorch. Their inputs and results are views of the loop's arrays."""

    calls: list[TorchCall]
    inputs: list[Inputs]
    results: list[dict[str, list[Floats]]]  # for each call, where each of its outputs goes

    @classmethod
    def joining(cls, scorers: list[TorchScorer]) -> TorchScorer:
        """One that does the work of all, since each backward pass has its price."""
        return cls(
            [call for scorer in scorers for call in scorer.calls],
            [inputs for scorer in scorers for inputs in scorer.inputs],
            [results for scorer in scorers for results in scorer.results],
        )

    def drop_gradients(self) -> None:
        """Work out only the costs from now on, unless that would compile the functions again."""
        if self.calls[0].identity is None:
            self.inputs = [inputs._replace(slope_of=None) for inputs in self.inputs]

    def __call__(self, live: Indices) -> None:
        with _own_modes(self.calls[0].device):
            every_output = _run_all(self.calls, self.inputs)
        for outputs, results in zip(every_output, self.results, strict=True):
            for name, output in outputs.items():
                numbers = host_view(output)
                for array in results[name]:
                    array[...] = numbers


def _run_all(calls: list[TorchCall], inputs: list[Inputs]) -> list[Outputs]:
    """Each call's outputs and gradient: from one compiled function, if that is asked for."""
    pairs = list(zip(calls, inputs, strict=True))
    if calls[0].identity is None or not calls[0].habits.compiles:
        if len(pairs) > 1:
            with suppress(CostError):  # Alone, each call finds its own fault, or mends it.
                return _by_autograd(pairs)
        return [call.eagerly(own) for call, own in pairs]
    for call, own in pairs:
        if not (call.habits.has_run and (call.habits.is_differentiable or own.slope_of is None)):
            call.eagerly(own)
            call.habits.has_run = True
    try:
        compiled = _compiled(*[(call.identity, own.slope_of) for call, own in pairs])
        with torch.no_grad():
            return compiled(
                [(call.function, call.arguments, call.placed(own)) for call, own in pairs]
            )
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    # A faulty function raises its own clear error here, in place of the compiler's.
    results, calls[0].habits.compiles = [call.eagerly(own) for call, own in pairs], False
    warnings.warn(
        "lexsteer could not compile this steerer's PyTorch code, and runs it uncompiled "
        f"({reason}). Compiling needs a C++ compiler, and functions that neither branch on tensor "
        "values nor leave torch, as built-in parts do. Pass compile=False to do without.",
        RuntimeWarning,
        stacklevel=2,
    )
    return results


def _by_func(jobs: list[tuple[Callable[..., Outputs], Arguments, Inputs]]) -> list[Outputs]:
    """Differentiate with `torch.func`, which compiles, and accepts `inference_mode` constants."""
    results = []
    for function, arguments, inputs in jobs:
        if inputs.slope_of is None:
            results.append(function(arguments, inputs.rows.clone(), **inputs.more))
            continue
        total = partial(_total, function, arguments, inputs)
        gradient, outputs = torch.func.grad(total, has_aux=True)(inputs.rows)
        results.append({**outputs, GRADIENT: gradient})
    return results


def _total(
    function: Callable[..., Outputs], arguments: Arguments, inputs: Inputs, rows: Tensor
) -> tuple[Tensor, Outputs]:
    outputs = function(arguments, rows.clone(), **inputs.more)
    output = outputs[inputs.slope_of or ""]
    return (output if inputs.weights is None else inputs.weights * output).sum(), outputs


@lru_cache(maxsize=256)
def _compiled(*identity: Hashable) -> Callable[..., list[Outputs]]:
    """PyTorch keeps only a few versions for one code object, so each identity gets its own."""
    return torch.compile(
        FunctionType(_by_func.__code__.replace(), _by_func.__globals__), fullgraph=True
    )


def _own_modes(device: torch.device) -> AbstractContextManager[object]:
    """Leave the caller's `inference_mode` and autocast, which would break or blur the gradients."""
    is_inferring, is_autocast = torch.is_inference_mode_enabled(), _is_autocast_enabled(device.type)
    if not (is_inferring or is_autocast):
        return nullcontext()
    modes = ExitStack()
    if is_inferring:
        modes.enter_context(torch.inference_mode(False))
    if is_autocast:
        modes.enter_context(torch.autocast(device.type, enabled=False))
    return modes


def _was_autocast_enabled(device_type: str) -> bool:
    return torch.is_autocast_cpu_enabled() if device_type == "cpu" else torch.is_autocast_enabled()


_is_autocast_enabled = (
    _was_autocast_enabled if torch.__version__ < "2.4" else torch.is_autocast_enabled
)


def identity_of(function: Callable[..., Any]) -> Hashable:
    """What two functions have in common if they differ only in the values that they hold."""
    function = function.func if isinstance(function, partial) else function
    return cast(Hashable, getattr(function, "__code__", type(function)))
