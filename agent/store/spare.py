"""A second copy of the standing, beside the database, for when that is full or damaged.

Two small files are overwritten in turn and in place. So a write needs no free space, and one that
is cut short leaves the other file whole.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agent.store.rows import Event

SIZE = 64 * 1024


class Copy(msgspec.Struct, frozen=True):
    standing: bytes
    unstored: list[Event]  # alarms that the database has not taken
    number: int = 0


class Spare:
    def __init__(self, database: Path) -> None:
        self._paths = [database.with_name(f"standing.{turn}") for turn in (0, 1)]
        self._number: int | None = None

    def read(self) -> Copy | None:
        return max(self._copies(), key=lambda copy: copy.number, default=None)

    def write(self, standing: bytes, unstored: list[Event]) -> None:
        """Synced before it returns. The first write fills both files, to claim their space."""
        if self._number is None:
            latest = self.read()
            self._number = latest.number if latest else 0
        for _ in range(1 if all(map(Path.exists, self._paths)) else 2):
            number = self._number + 1
            packed = zlib.compress(msgspec.msgpack.encode(Copy(standing, unstored, number)), 1)
            _overwrite(self._paths[number % 2], packed)
            self._number = number

    def _copies(self) -> Iterator[Copy]:
        for path in self._paths:
            with suppress(OSError, zlib.error, msgspec.DecodeError):
                # zlib checks its own sum, and ignores what follows its end.
                yield msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=Copy)


def _overwrite(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        new = os.fstat(file.fileno()).st_size < SIZE
        file.write(content.ljust(SIZE * new, b"\0"))
        file.flush()
        os.fdatasync(file)
    if new:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
