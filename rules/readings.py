"""What a sensor gives: readings, in millimetres or the sensor's own unit, before screening."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from math import nan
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
    detail: tuple[float, ...] = ()  # east, north, up and aside in mm, or the device's own number


ASIDE = 3  # its place in a receiver's `detail`


@dataclass(frozen=True)
class Readings:
    """One sensor's readings as columns, in the order taken. The columns are those of `Reading`."""

    time: Ints
    value: Floats
    every: Ints
    span: Ints
    flags: Ints
    # How far an antenna has moved where `value` cannot show it: up, down or across its azimuth.
    aside: Floats | None = None

    @classmethod
    def of(
        cls,
        time: ArrayLike,
        value: ArrayLike,
        every: ArrayLike,
        span: ArrayLike = 0,
        flags: ArrayLike = 0,
        aside: ArrayLike | None = None,
    ) -> Self:
        """From columns; a single number stands for a whole column."""
        stamps = np.asarray(time, np.int64)

        def column(numbers: ArrayLike) -> Ints:
            return np.broadcast_to(np.asarray(numbers, np.int64), stamps.shape)

        known = None if aside is None or np.isnan(aside).all() else np.asarray(aside, float)
        return cls(
            stamps, np.asarray(value, float), column(every), column(span), column(flags), known
        )

    @classmethod
    def from_rows(cls, rows: Sequence[Reading]) -> Self:
        whole = np.array([(r.time, r.every, r.span, r.flags) for r in rows], np.int64)
        time, every, span, flags = whole.reshape(-1, 4).T
        value, aside = np.array([r.value for r in rows], float), None
        if any(len(r.detail) > ASIDE for r in rows):
            aside = np.array([r.detail[ASIDE] if len(r.detail) > ASIDE else nan for r in rows])
        return cls(time, value, every, span, flags, aside)

    @classmethod
    def concat(cls, parts: Sequence["Readings"]) -> Self:
        if not parts:
            return cls.from_rows([])
        columns = zip(*[part.columns for part in parts], strict=True)
        time, value, every, span, flags = map(np.concatenate, columns)
        aside = None
        if any(part.aside is not None for part in parts):
            aside = np.concatenate([part.moved_aside().value for part in parts])
        return cls(time, value, every, span, flags, aside)

    @property
    def columns(self) -> tuple[Ints, Floats, Ints, Ints, Ints]:
        """Those that every sensor has."""
        return self.time, self.value, self.every, self.span, self.flags

    def moved_aside(self) -> "Readings":
        """The same readings, with `aside` as their value."""
        value = np.full(len(self), nan) if self.aside is None else self.aside
        return Readings(self.time, value, self.every, self.span, self.flags)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Readings":
        time, value, every, span, flags = self.columns
        aside = None if self.aside is None else self.aside[rows]
        return Readings(time[rows], value[rows], every[rows], span[rows], flags[rows], aside)


def overdue(time: Ints, every: Ints) -> Ints:
    """When a reading stops speaking for the present. Screening may hold the next two."""
    return time + np.maximum(4 * every, 20 * SECOND)
