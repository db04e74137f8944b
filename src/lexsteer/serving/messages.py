"""openpi's messages: msgpack maps, in which arrays are maps with byte-string keys."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from lexsteer.core.errors import InputError

_PLAIN_KINDS = "biufSU"  # Bytes from the wire must never be read as pointers to objects.


def pack(message: Mapping[str, Any]) -> bytes:
    """The bytes of one binary frame."""
    frame: bytes = msgpack.packb(message, default=_pack_array)
    return frame


def unpack(frame: str | bytes) -> dict[str, Any]:
    """The map in a frame. Its arrays are read-only."""
    if isinstance(frame, str):
        raise InputError("The message is a text frame. Send one binary msgpack map.")
    try:
        message = msgpack.unpackb(frame, object_hook=_unpack_array)
    except (ValueError, TypeError, KeyError, OverflowError, SyntaxError) as error:
        raise InputError(
            f"The message is malformed ({type(error).__name__}: {error}). Send one msgpack map, "
            "with arrays as openpi_client packs them."
        ) from error
    if not isinstance(message, dict):
        raise InputError(f"The message is a {type(message).__name__}. Send one msgpack map.")
    return message


def _pack_array(value: object) -> dict[bytes, Any]:
    if isinstance(value, np.ndarray):
        layout = {b"dtype": value.dtype.str, b"shape": value.shape}
        return {b"__ndarray__": True, b"data": value.tobytes(), **layout}
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    raise TypeError(f"A {type(value).__name__} cannot be sent.")


def _unpack_array(entries: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in entries and b"__npgeneric__" not in entries:
        return entries
    dtype = np.dtype(entries[b"dtype"])
    if dtype.kind not in _PLAIN_KINDS:
        raise ValueError(f"arrays of {dtype} are not allowed")
    if b"__ndarray__" in entries:
        return np.frombuffer(entries[b"data"], dtype).reshape(entries[b"shape"])
    if dtype.kind == "S" and not isinstance(entries[b"data"], bytes):
        raise ValueError("a bytes scalar must hold bytes")  # Given a number, NumPy makes that many.
    return dtype.type(entries[b"data"])
