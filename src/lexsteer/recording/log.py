"""A file of checked frames that only ever grows, so that a crash can tear none but the last.

After a header line with the format's version, each frame is its length, that length's CRC-32 and
its own CRC-32, as little-endian 32-bit numbers, and then its bytes.
"""

import os
import struct
import sys
import zlib
from collections.abc import Iterator
from io import FileIO
from pathlib import Path

from lexsteer.core.errors import InputError

FORMAT_VERSION = 1
MAX_FRAME_BYTES = 2**31
_MAGIC = b"lexsteer decisions "
_HEADER = _MAGIC + b"%d\n" % FORMAT_VERSION
_PREFIX = struct.Struct("<III")


class LogWriter:
    """Appends to a new or an existing log. Each frame reaches the operating system at once."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Check the path.") from error
        try:
            _lock(self._file)
            end = max((end for _, end in _scan(path)), default=0)
        except InputError:
            self._file.close()
            raise
        self._file.truncate(end)  # What follows the last whole frame was torn.
        if not end:
            self._file.write(_HEADER)

    def append(self, frame: bytes) -> None:
        """Write one frame, whole or not at all."""
        if len(frame) > MAX_FRAME_BYTES:
            raise InputError("A decision of over 2 GB cannot be recorded. Steer smaller batches.")
        data = _PREFIX.pack(len(frame), _length_check(len(frame)), zlib.crc32(frame)) + frame
        before = os.fstat(self._file.fileno()).st_size
        if self._file.write(data) != len(data):
            self._file.truncate(before)
            raise OSError(f"There is no room for more in {self._file.name}. Free some space.")

    def close(self) -> None:
        """Flush to the disk, and close."""
        if not self._file.closed:
            os.fsync(self._file.fileno())
            self._file.close()


def frames(path: Path) -> Iterator[bytes]:
    """Every whole frame, in order. Damage before the end raises, after the frames before it."""
    return (frame for frame, _ in _scan(path))


def _scan(path: Path) -> Iterator[tuple[bytes, int]]:
    """Each frame, and the place in the file where it ends."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    with file:
        header = file.readline(2 * len(_HEADER))
        if not _HEADER.startswith(header):
            if header.startswith(_MAGIC):
                raise InputError(
                    f"{path} is in a newer format than {FORMAT_VERSION}. Upgrade lexsteer."
                )
            raise InputError(f"{path} is no recording of decisions. Choose another file.")
        while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
            length, length_check, check = _PREFIX.unpack(prefix)
            frame = file.read(length) if length_check == _length_check(length) else None
            if frame is not None and len(frame) == length and zlib.crc32(frame) == check:
                yield frame, file.tell()
                continue
            place = file.tell()
            # A power cut can leave zeros where the last frames should be.
            if any(block.strip(b"\0") for block in iter(lambda: file.read(1 << 20), b"")):
                raise InputError(
                    f"{path} is damaged before byte {place}. The decisions up to there can be "
                    "read; record to a new file."
                )


def _lock(file: FileIO) -> None:
    """Refuse a second writer, which could cut off a frame that the first is writing."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"{file.name} is being recorded to. Share that Recorder, or choose another file."
            ) from error


def _length_check(length: int) -> int:
    return zlib.crc32(length.to_bytes(4, "little"))
