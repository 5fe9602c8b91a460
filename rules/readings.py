"""What a sensor gives: readings, in millimetres or the sensor's own unit, before screening."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rules.times import SECOND

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

Kind = Literal["gnss", "displacement", "rain", "level", "power"]
MOVEMENT: tuple[Kind, ...] = ("gnss", "displacement")


class Flag(IntFlag):
    """What was known about a reading when it was taken. The numbers are stored and sent."""

    JOIN = 1  # no rate may span the time before it: a clock step, a re-zero or maintenance
    UNSYNCED = 2  # stamped by a clock that nothing had set
    RESET = 4  # the gauge's total had started again
    FLOAT = 8  # from float epochs, which showed movement far above their noise
    MAINTENANCE = 16
    # Why a sensor that answered gave no value:
    SUSPECT = 32  # a total that the next one must confirm
    IMPLAUSIBLE = 64
    SATURATED = 128
    NO_FIX = 256
    FROZEN = 512


class Reading(NamedTuple):
    time: int
    value: float  # NaN when the sensor answered with nothing usable
    every: int  # the usual time between this sensor's readings
    span: int = 0  # rain fell in (time - span, time]
    flags: int = 0
    detail: tuple[float, ...] = ()  # east, north and up in mm, or the device's own number


@dataclass(frozen=True)
class Readings:
    """One sensor's readings as columns, in the order taken. The columns are those of `Reading`."""

    time: Ints
    value: Floats
    every: Ints
    span: Ints
    flags: Ints

    @classmethod
    def of(
        cls,
        time: ArrayLike,
        value: ArrayLike,
        every: ArrayLike,
        span: ArrayLike = 0,
        flags: ArrayLike = 0,
    ) -> Self:
        """From columns; a single number stands for a whole column."""
        stamps = np.asarray(time, np.int64)

        def column(numbers: ArrayLike) -> Ints:
            return np.broadcast_to(np.asarray(numbers, np.int64), stamps.shape)

        return cls(stamps, np.asarray(value, float), column(every), column(span), column(flags))

    @classmethod
    def from_rows(cls, rows: Sequence[Reading]) -> Self:
        whole = np.array([(r.time, r.every, r.span, r.flags) for r in rows], np.int64)
        time, every, span, flags = whole.reshape(-1, 4).T
        return cls(time, np.array([r.value for r in rows], float), every, span, flags)

    @classmethod
    def concat(cls, parts: Sequence["Readings"]) -> Self:
        if not parts:
            return cls.from_rows([])
        columns = zip(*[vars(part).values() for part in parts], strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Readings":
        return Readings(
            self.time[rows], self.value[rows], self.every[rows], self.span[rows], self.flags[rows]
        )


def overdue(time: Ints, every: Ints) -> Ints:
    """When a reading stops speaking for the present. Screening may hold the next two."""
    return time + np.maximum(4 * every, 20 * SECOND)
