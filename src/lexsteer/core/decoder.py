"""What the engine needs from a decoder: the map from action chunks to workspace paths."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_tensor
from lexsteer.core.context import Arguments, Context, FromContext, Signature
from lexsteer.core.errors import InputError
from lexsteer.core.part import Part

ORIGIN = FromContext("origin", required=False)
"""Where the robot is now, in the workspace."""
_PACE = "_pace"


class Decoder(Part):
    """Maps chunks `(..., T, A)` to a path `(..., T', D)`, or to a dict of named outputs.

    `max_step` is measured on the output named "path", or on the first if none is. `limits` is
    `(low, high)` in the actions' own units, each a number or one for each channel.

    Waypoints get a time from `rate`, in rows for each second, or from the `speed` at which a
    tracker drives along the path. Such a tracker does not slow down for bunched waypoints.
    """

    def __init__(
        self,
        *,
        limits: tuple[object, object] | None = None,
        rate: object = None,
        speed: object = None,
        **arguments: object,
    ) -> None:
        if rate is not None and speed is not None:
            raise InputError("Give the decoder a rate or a speed, not both: one sets the other.")
        self.clock = "rate" if rate is not None else "speed" if speed is not None else None
        if self.clock is not None:
            pace = speed if rate is None else rate
            arguments[_PACE] = (
                pace if isinstance(pace, FromContext) else checks.positive(pace, self.clock)
            )
        super().__init__(**arguments)
        self.limits = None if limits is None else _checked_limits(limits)

    def __call__(self, actions: Array, /, **context: Any) -> Any:
        """Decode outside a steerer, after the limits. Keywords stand for context entries."""
        rows, arguments = self._bind_alone(actions, context)
        bound = Arguments(type(self).__name__, arguments, {})
        return self.compute(self.project(self.limit(rows), bound), **arguments)

    def times(self, path: Tensor, /, start: Tensor, **arguments: Any) -> Tensor:
        """The seconds `(N, T')` until each waypoint, from a robot at `start` `(N, 1, D)` now."""
        pace: Tensor = arguments[_PACE]
        if self.clock == "rate":
            return torch.ones_like(path.flatten(2)[..., 0]).cumsum(-1) / pace
        lengths: Tensor = path.diff(dim=1, prepend=start).flatten(2).norm(dim=-1)
        return lengths.cumsum(-1) / pace

    def project(self, actions: Tensor, arguments: Arguments) -> Tensor:
        """`actions` `(M, T, A)` within any limits that `bounds` cannot express."""
        return actions

    def step_size(self, offset: Tensor, arguments: Arguments) -> Tensor | None:
        """An edit `(M, T, A)` as a share `(M,)` of the decoder's own bound on one step, if any."""
        return None

    def body_radii(self, output: str, arguments: Arguments) -> Tensor | None:
        """The radii `(K,)`, if `output` holds the centres `(..., T', K, D)` of a body's spheres."""
        return None

    def present(self, like: Tensor, arguments: Arguments) -> dict[str, Tensor]:
        """The value `(M, 1, ...)` that each output has now, for those where it is known."""
        if not self.knows_position(arguments):
            return {}
        return {"path": arguments.call(self.position, like)}

    def check_actions(self, actions: Tensor, arguments: Arguments) -> None:
        """Refuse, before any work, `actions` `(M, T, A)` that cannot be what the user meant."""

    def limit(self, actions: Tensor) -> Tensor:
        """`actions` `(..., T, A)` within the limits."""
        bounds = self.bounds(*actions.shape[-2:])
        return actions if bounds is None else actions.clamp(*bounds.to(actions))

    def bounds(self, rows: int, channels: int) -> Tensor | None:
        """The low and high limit `(2, T, A)` of every number in a chunk, if there are limits."""
        if self.limits is None:
            return None
        if self.limits.shape[-1] not in (1, channels):
            raise InputError(
                f"The decoder has limits for {self.limits.shape[-1]} channels, but reads "
                f"{channels}. Give one number, or one for each channel that it reads."
            )
        return self.limits[:, None].expand(2, rows, channels)

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        """Refuse, before any work, chunks `(T, A)` or arguments that this decoder cannot serve."""
        if must_hold and type(self).hold is Decoder.hold:
            raise InputError(_CANNOT_HOLD)

    def knows_position(self, arguments: Arguments) -> bool:
        """Whether `position` can be called with these arguments."""
        return False

    def position(self, actions: Tensor, /, *args: Any, **arguments: Any) -> Tensor:
        """The robot's present position `(N, 1, D)`, from which each path sets out."""
        raise NotImplementedError

    def hold(self, actions: Tensor, /, *args: Any, **arguments: Any) -> Tensor:
        """Chunks `(N, T, A)` like `actions` that keep the robot where it is."""
        raise NotImplementedError


class LinearDecoder(Decoder):
    """A decoder whose one path is an invertible affine function of the channels that it reads.

    Edits can then be shaped in the workspace, and steps measured without decoding again.
    """

    @abstractmethod
    def path_shape(self, rows: int, channels: int) -> tuple[int, int]:
        """`(T', D)` for chunks of shape `(T, A)`."""

    @abstractmethod
    def path_offset(self, action_offset: Tensor, /, *args: Any, **arguments: Any) -> Tensor:
        """How far the path `(N, T', D)` moves when `action_offset` `(N, T, A)` is added."""

    @abstractmethod
    def action_offset(self, path_offset: Tensor, /, *args: Any, **arguments: Any) -> Tensor:
        """The inverse of `path_offset`, zero wherever unread. `like` gives `(N, T, A)`."""


class Identity(LinearDecoder):
    """The sample is the path."""

    def __init__(self) -> None:
        super().__init__(origin=ORIGIN)

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        check_origin(arguments, chunk_shape[1], required=must_hold)

    def compute(self, actions: Tensor, /, **_: Tensor) -> Tensor:
        return actions

    def knows_position(self, arguments: Arguments) -> bool:
        return arguments.shape("origin") is not None

    def position(self, actions: Tensor, /, origin: Tensor) -> Tensor:
        return origin.to(actions.dtype).expand_as(actions[:, :1])

    def hold(self, actions: Tensor, /, origin: Tensor) -> Tensor:
        return origin.to(actions.dtype).expand_as(actions)

    def path_shape(self, rows: int, channels: int) -> tuple[int, int]:
        return rows, channels

    def path_offset(self, action_offset: Tensor, /, **_: Tensor) -> Tensor:
        return action_offset

    def action_offset(self, path_offset: Tensor, /, **_: Tensor) -> Tensor:
        return path_offset


class Function(Decoder):
    """Any differentiable function as a decoder; further parameters are filled from the context.

    A bare function is wrapped in this class. Use it directly to add action `limits`, or a `hold`
    function from chunks to stand-still chunks, whose parameters are filled in the same way. If the
    context has an "origin", that is where the path sets out from. Further keywords fix parameters
    to numbers, or to a `FromContext`; `rate` and `speed` are as in `Decoder`.
    """

    def __init__(
        self,
        function: Callable[..., Tensor | Mapping[str, Tensor]],
        *,
        limits: tuple[object, object] | None = None,
        hold: Callable[..., Tensor] | None = None,
        **arguments: object,
    ) -> None:
        self.function, self.signature = function, Signature.of(function)
        # A function's own `rate` or `speed` is no clock.
        own = {key: arguments.pop(key) for key in self.signature.named.keys() & arguments.keys()}
        super().__init__(limits=limits, **arguments)
        self.sources |= self._sources_of(own)
        self.stand_still = None if hold is None else (hold, Signature.of(hold))

    def bind(self, owner: str, context: Context) -> Arguments:
        for_hold = self.stand_still[1].sources(context) if self.stand_still else {}
        sources = {"origin": ORIGIN} | for_hold | self.signature.sources(context)
        return context.bind(owner, {**sources, **self.sources})

    def check(self, chunk_shape: torch.Size, arguments: Arguments, *, must_hold: bool) -> None:
        if must_hold and self.stand_still is None:
            raise InputError(_CANNOT_HOLD)

    def compute(self, actions: Tensor, /, **arguments: Any) -> Any:
        return self.function(actions.clone(), **self.signature.pick(arguments))

    def knows_position(self, arguments: Arguments) -> bool:
        return arguments.shape("origin") is not None

    def position(self, actions: Tensor, /, origin: Tensor, **_: Any) -> Tensor:
        return origin.to(actions.dtype).reshape(-1).expand(len(actions), 1, -1)

    def hold(self, actions: Tensor, /, **arguments: Any) -> Tensor:
        assert self.stand_still is not None
        function, signature = self.stand_still
        return function(actions.clone(), **signature.pick(arguments))


def check_origin(arguments: Arguments, dimensions: int, *, required: bool) -> None:
    """Refuse an origin that is not one point, or none where the robot must be able to hold."""
    shape = arguments.shape("origin")
    if shape is None and required:
        raise InputError(
            'on_violation="hold" needs to know where the robot is, since the actions are '
            'absolute. Pass context={"origin": position}.'
        )
    if shape not in (None, (dimensions,)):
        raise InputError(
            f"The origin must be one point of shape ({dimensions},), but has shape {shape}. "
            "For a batch, pass ls.per_robot(origins)."
        )


_CANNOT_HOLD = (
    'on_violation="hold" needs a decoder that knows how to stand still. '
    "Use ls.decoders.Function(decoder, hold=...), or a built-in decoder."
)


def _checked_limits(limits: tuple[object, object]) -> Tensor:
    """The limits as `(2, channels)`, with one channel for plain numbers."""
    advice = f"limits must be (low, high) with low <= high, each a number or a list: {limits!r}."
    try:
        with torch.inference_mode(False):
            low, high = (to_tensor(end, "A limit").double().reshape(-1) for end in limits)
            checked = torch.stack(torch.broadcast_tensors(low, high))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(advice) from error
    if not (checked[0] <= checked[1]).all():
        raise InputError(advice)
    return checked
