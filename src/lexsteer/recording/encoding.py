"""Nests of arrays, maps and text as safetensors. Nothing is pickled.

The tensor "json" holds UTF-8: the nest, with a tagged list in place of each value, and then the
names of the maps that later frames may refer to.
"""

import json
import uuid
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from lexsteer import fields
from lexsteer.core.arrays import to_tensor
from lexsteer.core.context import PerRobot
from lexsteer.core.errors import InputError

_MAP_OPTIONS = {
    "OccupancyMap": ("threshold", "unknown", "outside"),
    "RiskField": ("unknown", "outside"),
    "Volume": ("max_distance", "thickness"),
}


class Encoder:
    """Encodes one nest after another. A map is stored in full only when it has changed."""

    def __init__(self) -> None:
        self._stored: weakref.WeakKeyDictionary[fields.Field, tuple[object, str]] = (
            weakref.WeakKeyDictionary()
        )

    def forget(self) -> None:
        """Store every map again, as after a frame that was lost."""
        self._stored.clear()

    def encode(self, nest: Mapping[str, Any]) -> bytes:
        """The bytes of one frame."""
        tensors: dict[str, Tensor] = {}
        tagged = self._tagged(nest, tensors)
        # A reader need keep only the maps that still exist here.
        text = json.dumps([tagged, [slot for _, slot in self._stored.values()]]).encode()
        return safetensors.torch.save(
            tensors | {"json": torch.frombuffer(bytearray(text), dtype=torch.uint8)}
        )

    def _tagged(self, value: Any, tensors: dict[str, Tensor]) -> list[Any]:
        if value is None or type(value) in (str, bool, int, float):
            return ["plain", value]
        if isinstance(value, Mapping):
            return ["mapping", {str(k): self._tagged(item, tensors) for k, item in value.items()}]
        if isinstance(value, PerRobot):
            return ["per_robot", self._tagged(value.value, tensors)]
        if isinstance(value, fields.Stack):
            return ["stack", [self._tagged(member, tensors) for member in value.maps]]
        if isinstance(value, fields.Field) and type(value).__name__ in _MAP_OPTIONS:
            return self._map(value, tensors)
        try:
            tensor = to_tensor(value, "A value").to("cpu", copy=True).contiguous()
        except InputError:
            if isinstance(value, list | tuple):
                return ["items", [self._tagged(item, tensors) for item in value]]
            return ["unrecorded", type(value).__name__]
        tensors[name := str(len(tensors))] = tensor
        kind = (
            "tensor"
            if isinstance(value, Tensor)
            else "list"
            if isinstance(value, list | tuple)
            else "array"
        )
        return [kind, name]

    def _map(self, field: fields.Field, tensors: dict[str, Tensor]) -> list[Any]:
        cells, origin, kind = field.cells, field.origin, type(field).__name__
        while cells is not field.cells:  # Another thread updated it between the two reads.
            cells, origin = field.cells, field.origin
        stored, slot = self._stored.get(field, (None, None))
        slot = slot or uuid.uuid4().hex
        if stored is cells:
            return ["same_map", slot]
        self._stored[field] = (cells, slot)
        options = {name: getattr(field, name) for name in _MAP_OPTIONS[kind]}
        packed = np.packbits(cells) if cells.dtype == bool else cells
        layout = {"shape": cells.shape, "resolution": field.resolution, "origin": origin}
        return ["map", slot, kind, self._tagged(packed, tensors), layout, options]


class Unrecorded:
    """Stands for a context entry of a type that cannot be stored."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __repr__(self) -> str:
        return f"<a {self.kind}, which was not recorded>"


class Decoder:
    """Decodes the frames of one file, in order."""

    def __init__(self) -> None:
        self._maps: dict[str, fields.Field] = {}

    def decode(self, frame: bytes) -> dict[str, Any]:
        """The nest that `Encoder.encode` was given."""
        tensors = safetensors.torch.load(frame)
        tagged, in_use = json.loads(tensors["json"].numpy().tobytes())
        nest: dict[str, Any] = self._value(tagged, tensors)
        self._maps = {slot: self._maps[slot] for slot in in_use}
        return nest

    def _value(self, tagged: list[Any], tensors: dict[str, Tensor]) -> Any:
        match tagged:
            case ["plain", value]:
                return value
            case ["mapping", items]:
                return {key: self._value(item, tensors) for key, item in items.items()}
            case ["items", items]:
                return [self._value(item, tensors) for item in items]
            case ["tensor", name]:
                return tensors[name]
            case ["array", name]:
                return tensors[name].numpy()
            case ["list", name]:
                return tensors[name].tolist()
            case ["per_robot", inner]:
                return PerRobot(self._value(inner, tensors))
            case ["stack", members]:
                return fields.stack(self._value(member, tensors) for member in members)
            case ["map", slot, kind, cells, layout, options] if kind in _MAP_OPTIONS:
                self._maps[slot] = _rebuilt(kind, self._value(cells, tensors), options, **layout)
                return self._maps[slot]
            case ["same_map", slot]:
                return self._maps[slot]
            case ["unrecorded", kind]:
                return Unrecorded(kind)
        raise ValueError(f"unknown value {tagged!r:.40}")


def _rebuilt(
    kind: str,
    cells: Any,
    options: dict[str, Any],
    shape: list[int],
    resolution: float,
    origin: list[float],
) -> fields.Field:
    if kind != "Volume":
        field: fields.Field = getattr(fields, kind)(cells, resolution, origin, **options)
        return field
    volume = fields.Volume(
        origin, np.add(origin, np.multiply(shape, resolution)), resolution, **options
    )
    volume.update(np.unpackbits(cells, count=volume.cells.size).reshape(shape))
    return volume
