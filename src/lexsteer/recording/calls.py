"""Writing a steerer's calls to a file, and reading them back."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from typing_extensions import Self

from lexsteer.core.decision import Call, Decision
from lexsteer.core.errors import InputError
from lexsteer.core.objective import Objective
from lexsteer.recording.encoding import Decoder, Encoder
from lexsteer.recording.log import LogWriter, frames

_OBJECTIVE_KEYS = ("name", "tolerance", "target", "hard", "guide", "on")


class Recorder:
    """An observer that appends each decision to a file, refused ones too. Threads may share it.

    Every decision that `steer` has returned survives a crash of the process. An existing recording
    is continued; any other file is refused.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._log, self._encoder, self._lock = LogWriter(self.path), Encoder(), threading.Lock()

    def __call__(self, call: Call) -> None:
        decision = _stored_fields(call.decision, Decision)
        decision["objectives"] = [
            {key: getattr(objective, key) for key in _OBJECTIVE_KEYS}
            for objective in call.decision.objectives
        ]
        nest = _stored_fields(call, Call) | {"decision": decision}
        if call.limits is not None:
            nest["limits"] = dict(zip(("low", "high"), call.limits, strict=True))
        with self._lock:
            try:
                self._log.append(self._encoder.encode(nest | {"time": time.time()}))
            except BaseException:
                self._encoder.forget()
                raise

    def close(self) -> None:
        """Flush to the disk, and close the file."""
        with self._lock:
            self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True, eq=False)
class Recorded(Call):
    """A `Call` from a file. Its tensors are on the CPU, and its objectives have no costs.

    Attributes:
        time: When it ended, in Unix seconds.
    """

    time: float


def read(path: str | PathLike[str]) -> Iterator[Recorded]:
    """The calls in a recording, one at a time. A last one that a crash tore is left out."""
    decoder = Decoder()
    for number, frame in enumerate(frames(Path(path))):
        try:
            nest = decoder.decode(frame)
            objectives = [Objective(cost=_no_cost, **o) for o in nest["decision"].pop("objectives")]
            decision = Decision(tuple(objectives), **nest.pop("decision"))
            if limits := nest.get("limits"):
                nest["limits"] = limits["low"], limits["high"]
            recorded = Recorded(**nest, decision=decision)
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"Decision {number} in {path} cannot be read: {error}. Was it written by lexsteer?"
            ) from error
        yield recorded


def _stored_fields(record: object, kind: Any) -> dict[str, Any]:
    """Optional fields that are unset are left out, so that older readers can do without them."""
    return {
        field.name: value
        for field in fields(kind)
        if (value := getattr(record, field.name)) is not None or field.default is not None
    }


def _no_cost(*_: Any) -> Any:
    raise InputError("A recording holds no costs. Replay it with a steerer of your own.")
