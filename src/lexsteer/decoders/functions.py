"""Any differentiable PyTorch function as a decoder."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arguments import Arguments, Outputs, Signature, Sources
from lexsteer.core.arrays import Array, Floats, Indices, Numbers, to_tensor, working_dtype
from lexsteer.core.context import ORIGIN, Argument, Context, Part
from lexsteer.core.decoder import AS_FRAMES, OWNER, Decoder, Decoding, Output, Request
from lexsteer.core.errors import CostError, InputError
from lexsteer.core.functions import Habits, TorchCall, identity_of
from lexsteer.decoders.bodies import Notes, arms_own_output, moved_body, watching_arms

_ADVICE = "Write it with torch operations on the actions (no detach, item or NumPy)."
_PROBE = 1e-3  # The function is probed by a finite difference of this share of the actions' size.
# A level on another output than the path strides by at most this share of the actions' size.
_STRIDE_OFF_PATH = 0.1
_CLOCK = ("rate", "speed", "look_ahead")


class Function(Decoder):
    """Any differentiable function as a decoder; further parameters are filled from the context.

    A bare function is wrapped in this class. Use it directly to add action `limits`, or a `hold`
    function from chunks to stand-still chunks, whose parameters are filled in the same way. If the
    context has an "origin", that is where the path sets out from. Further keywords fix parameters
    to numbers, or to a `FromContext`; `rate`, `speed` and `look_ahead` are as in `Decoder`.

    The function returns a path, or a dict of named outputs. `max_step` is measured on "path", or
    on the first. Spheres that it takes from a `Kinematics` keep their radii.
    """

    def __init__(
        self,
        function: Callable[..., Tensor | Mapping[str, Tensor]],
        *,
        limits: tuple[Numbers, Numbers] | None = None,
        hold: Callable[..., Tensor] | None = None,
        **arguments: Argument | None,
    ) -> None:
        self.function, self.stand_still = function, hold
        self._signatures = (Signature.of(function), None if hold is None else Signature.of(hold))
        self._habits = (Habits(), Habits())
        # A function's own `rate` or `speed` is no clock.
        clock = {
            key: arguments.pop(key)
            for key in _CLOCK
            if key in arguments and key not in self._signatures[0].named
        }
        self._fixed = Part(**arguments)
        super().__init__(limits=limits, origin=arguments.get("origin", ORIGIN), **clock)

    def bind(self, request: Request) -> Decoding:
        if request.must_hold and self.stand_still is None:
            raise InputError(
                'on_violation="hold" needs a decoder that knows how to stand still. '
                "Use ls.decoders.Function(decoder, hold=...), or a built-in decoder."
            )
        calls = [
            TorchCall(
                partial(_named_outputs, function, "body" in _wanted(request)),
                self._sources(signature, request.context),
                request.context,
                owner=OWNER,
                advice=_ADVICE,
                habits=habits,
                device=request.device,
                identity=identity_of(function)
                if request.compile and function is self.function
                else None,
            )
            for function, signature, habits in zip(
                (self.function, self.stand_still), self._signatures, self._habits, strict=True
            )
            if function is not None and signature is not None
        ]
        return _FunctionDecoding(self, request, calls[0], calls[-1])

    def __call__(self, actions: Array, /, **context: Any) -> Any:
        rows = actions if isinstance(actions, Tensor) else to_tensor(actions, "The actions")
        rows, entries = rows.to(working_dtype(rows.dtype)), Context(context, None)
        if (limits := self.bounds(rows.shape[-1])) is not None:
            rows = rows.clamp(*torch.from_numpy(limits).to(rows))
        sources = self._sources(self._signatures[0], entries)
        return self.function(rows.clone(), **Arguments.of(sources, entries, OWNER, rows).shared)

    def _sources(self, signature: Signature, context: Context) -> Sources:
        fixed = self._fixed.sources.items()
        own = {
            name: value
            for name, value in fixed
            if name in signature.named or signature.takes_everything
        }
        return {**signature.sources(context), **own}


class _FunctionDecoding(Decoding):
    needs_pose = False

    def __init__(
        self, decoder: Function, request: Request, call: TorchCall, hold: TorchCall
    ) -> None:
        _, rows, channels = request.candidates.shape
        super().__init__(request, range(rows), range(channels))
        self._call, self._hold, self.outputs = call, hold, {}
        self._origin, self._wanted = (
            decoder.read("origin", request.context, OWNER),
            _wanted(request),
        )
        if (limits := decoder.bounds(channels)) is not None:
            self.bounds = limits[None]

    @property
    def offered(self) -> list[str]:
        return self._offered

    def decode(self, live: Indices) -> None:
        with watching_arms() as notes:
            results, _ = self._call.run(self.actions)
        self._offered = list(results)
        for name in self._wanted & results.keys():
            waypoints, own = results[name], arms_own_output(notes, results[name])
            if name not in self.outputs:
                self.outputs[name] = own or self._new_output(name, waypoints, notes)
            values, body = self.outputs[name].values, self.outputs[name].body
            follows_arcs = body is not None and body.arcs.joints is not None
            if values[:, 1:].size != waypoints.size or (follows_arcs and own is None):
                raise CostError(
                    f"The decoder's {name!r} must be of the same kind and shape each time."
                )
            values[:, 1:] = waypoints.reshape(values[:, 1:].shape)
            new = own.body if own and follows_arcs else moved_body(notes, name, waypoints)
            if body is not None and new is not None:
                body.arcs.bends[...] = new.arcs.bends
                if follows_arcs:
                    body.arcs.values[...] = new.arcs.values

    def pull_back(self, live: Indices, name: str, gradient: Floats, into: Floats) -> None:
        weights = gradient[:, 1:].reshape(len(gradient), -1, *self.outputs[name].shape)
        into[...] = self._call.run(
            self.actions, name, np.nan_to_num(weights, nan=0, posinf=0, neginf=0)
        )[1]

    def new_moves(self, outputs: list[str], longest: Floats) -> Floats:
        path = self.outputs["path"]
        dimensions = path.shape[-1] if path.shape else 1
        # A cost on another output may move no waypoint at all, and still needs a stride.
        self._off_path = np.array([name != "path" for name in outputs]) / _STRIDE_OFF_PATH
        self._longest = longest[:, None, None, None]
        self._points = path.values[0].size // dimensions
        extra = self.actions[0].size * self._off_path.any()
        return np.zeros((len(self.actions), len(outputs), self._points + extra, dimensions))

    def movement(self, live: Indices, directions: Floats, moves: Floats) -> None:
        actions, path = self.actions[:, None], self.outputs["path"].values[:, None, 1:]
        size = 1 + np.abs(actions).max(axis=(2, 3), keepdims=True)
        scales = np.abs(directions).max(axis=(2, 3), keepdims=True) / (_PROBE * size)
        probes = actions - directions / np.where(scales > 0, scales, 1.0)
        probed = self._call.run(probes.reshape(-1, *probes.shape[2:]))[0]["path"]
        change = (path - probed.reshape(*moves.shape[:2], *path.shape[2:])) * scales
        change = np.nan_to_num(change).reshape(*moves.shape[:2], -1, moves.shape[3])
        moves[:, :, self._points - change.shape[2] : self._points] = change
        if self._off_path.any():
            shares = directions / size * self._off_path[:, None, None] * self._longest
            moves[:, :, self._points :, 0] = shares.reshape(*moves.shape[:2], -1)

    def hold(self, chunks: Floats, frozen_rows: int) -> Floats:
        still = self._hold.run(chunks.copy())[0]["path"].astype(np.float64)
        if still.shape != chunks.shape:
            raise CostError(
                f"The decoder's hold must return chunks {chunks.shape}, but gave {still.shape}."
            )
        if not frozen_rows:
            return still
        # For changes, the hold's rows follow the frozen ones. For positions, the last one stays.
        still[:, :frozen_rows], repeated = chunks[:, :frozen_rows], chunks.copy()
        repeated[:, frozen_rows:] = chunks[:, frozen_rows - 1 : frozen_rows]
        paths = (
            self._call.run(option.copy())[0]["path"][:, frozen_rows - 1 :]
            for option in (still, repeated)
        )
        travel = [
            np.abs(np.diff(path, axis=1)).reshape(len(path), -1).sum(axis=1) for path in paths
        ]
        return np.where((travel[1] < travel[0])[:, None, None], repeated, still)

    def _new_output(self, name: str, waypoints: Floats, notes: Notes) -> Output:
        count, rows, *shape = waypoints.shape
        values, origin = np.zeros((count, 1 + rows, waypoints[0, 0].size)), self._origin
        knows_present = name == "path" and origin is not None and [origin[0].size] == shape
        if origin is not None and knows_present:
            values[:, 0] = origin.reshape(len(origin), -1).repeat(count // len(origin), axis=0)
        return Output(values, tuple(shape), knows_present, moved_body(notes, name, waypoints))


def _wanted(request: Request) -> set[str]:
    """A function gives centres, also to the costs that would take frames."""
    return {"path", *(name.removesuffix(AS_FRAMES) for name in request.outputs)}


def _named_outputs(
    function: Callable[..., Any], wants_body: bool, arguments: Arguments, actions: Tensor
) -> Outputs:
    """The function's outputs, with the one that `max_step` measures as "path"."""

    def for_one_robot(own: Tensor, **given: Any) -> Outputs:
        result = function(own, **given)
        outputs = dict(result) if isinstance(result, Mapping) and result else {"path": result}
        for name, output in outputs.items():
            if (
                not isinstance(output, Tensor)
                or output.ndim < 2
                or len(output) != len(own)
                or not output.numel()
            ):
                got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
                raise CostError(
                    f"The decoder must return a tensor (N, T, D), or a dict of them, for actions "
                    f"{tuple(own.shape)}, but its {name!r} is {got}."
                )
        outputs = {"path": next(iter(outputs.values()))} | outputs
        outputs = {name: output.to(own.dtype) for name, output in outputs.items()}
        path, spheres = outputs["path"], outputs.get("spheres")
        if wants_body and spheres is not None and "body" not in outputs:
            has_tip = spheres.ndim == 4 and path.shape == spheres[:, :, 0].shape
            outputs["body"] = torch.cat([spheres, path[:, :, None]], dim=2) if has_tip else spheres
        return outputs

    return arguments.call(for_one_robot, actions)
