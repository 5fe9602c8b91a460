"""Gives each reading a quality, and the time from which features may use it.

Cutting at 3σ would delete the first reading of a collapse. A reading far from its predecessors
is held instead: the next ones confirm it by staying out there, or refute it by coming back.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from rules.counter import record_mm
from rules.readings import Bools, Flag, Floats, Ints, Kind, Readings
from rules.times import DAY, HOUR, MINUTE

BASELINE = 5  # a reading is compared with the median of up to this many before it
SCATTER = 16  # and the difference with the upper quartile of this many such differences
LOOK_BACK = 32  # usable readings that settle the quality of the next, and of any still held
TOLERANCE = 5.0
LARGEST = 1e9
SPARSE = 10 * MINUTE  # readings this far apart wait for one confirmation, not two
CHUNK = 100_000

# A change is never suspect below a fixed part plus a part for each day since the last reading.
_ALLOWANCE: dict[Kind, tuple[float, float]] = {
    "gnss": (10.0, 50.0),
    "displacement": (2.0, 50.0),
    "level": (0.1, 1.0),
    "power": (np.inf, 0.0),
}


class Quality(IntEnum):
    GOOD = 0
    HELD = 1
    SPIKE = 2
    MISSING = 3
    MAINTENANCE = 4
    SUSPECT = 5
    IMPLAUSIBLE = 6
    SATURATED = 7
    NO_FIX = 8
    FROZEN = 9


_FLAGGED = [(Flag[q.name].value, q.value) for q in Quality if q.name in Flag.__members__]
_UNUSABLE = sum(flag for flag, _ in _FLAGGED)


@dataclass(frozen=True)
class Screened:
    quality: Ints
    usable_from: Ints  # meaningful where the quality is GOOD
    settled_by: Ints  # the position of the reading that made it usable
    jump: Floats  # how far out it lay while still unconfirmed; otherwise 0


def measured(kind: Kind, readings: Readings) -> Bools:
    """Which readings hold a possible value."""
    possible: Bools = (np.abs(readings.value) < LARGEST) & (readings.flags & _UNUSABLE == 0)
    if kind == "rain":
        hours = np.maximum(readings.span, MINUTE) / HOUR
        possible &= (readings.value >= 0) & (readings.value <= record_mm(hours))
    return possible


def screen(kind: Kind, readings: Readings) -> Screened:
    """Screen readings that are all `measured`. Each depends on at most LOOK_BACK before it."""
    count = len(readings)
    position = np.arange(count)
    calm = Screened(np.zeros(count, np.int64), readings.time, position, np.zeros(count))
    if kind == "rain" or not count:
        return calm
    jump = np.empty(count)
    for first in range(0, count, CHUNK):
        rows = slice(max(first - LOOK_BACK, 0), first + CHUNK)
        jumps = _jumps(kind, readings.time[rows], readings.value[rows])
        jump[first : first + CHUNK] = jumps[first - rows.start :]
    if not np.count_nonzero(jump):
        return calm
    side = np.sign(jump)
    starts = np.flatnonzero(np.diff(side, prepend=2))
    lengths = np.diff(starts, append=count)
    start, end = np.repeat(starts, lengths), np.repeat(starts + lengths, lengths)
    confirming = np.where(side == 0, start, start + np.where(readings.every[start] < SPARSE, 2, 1))
    # In a steady run of movement, one reading may be just suspect and the next just not.
    after = np.minimum(end, count - 1)
    retreat = (readings.value - readings.value[after]) * side
    stayed = (confirming >= end) & (side[after] == 0) & (retreat < np.abs(jump) / 2)
    confirming = np.where(stayed, end, confirming)
    quality = np.where(
        stayed | (confirming < end),
        Quality.GOOD,
        np.where(end == count, Quality.HELD, Quality.SPIKE),
    )
    settled_by = np.clip(confirming, position, count - 1)
    return Screened(
        quality, readings.time[settled_by], settled_by, np.where(position < confirming, jump, 0.0)
    )


def qualities(kind: Kind, readings: Readings) -> Ints:
    """The final quality of every reading in a sensor's history."""
    quality = np.where(np.isnan(readings.value), Quality.MISSING, Quality.IMPLAUSIBLE)
    for flag, reason in _FLAGGED:
        quality[readings.flags & flag != 0] = reason
    possible = measured(kind, readings)
    quality[possible] = screen(kind, readings[possible]).quality
    return quality


def _jumps(kind: Kind, time: Ints, value: Floats) -> Floats:
    """Each reading's distance from its baseline if that is suspect, otherwise 0."""
    fixed, daily = _ALLOWANCE[kind]
    difference = value - _quantile_before(value, BASELINE, 0.5)
    size = np.abs(difference)
    if not np.count_nonzero(size > fixed):
        return np.zeros(len(size))
    scatter = _quantile_before(size[1:], SCATTER, 0.75)
    scatter[0] = 0  # the second reading has no differences before it
    days = np.maximum(time[1:] - time[:-1], 0) / DAY
    allowed = np.empty(len(size))
    allowed[0], allowed[1:] = np.inf, TOLERANCE * scatter + fixed + daily * days
    return np.where(size > allowed, difference, 0.0)


def _quantile_before(values: Floats, count: int, share: float) -> Floats:
    """For each value, that quantile of up to `count` values before it; NaN for the first."""
    lay_out = _usual_windows if len(values) <= LOOK_BACK + 1 else _windows
    padding, places, picked = lay_out(len(values), count, share)
    windows = np.concatenate([padding, values])[places]
    windows.sort()  # NaN sorts last
    quantile: Floats = windows.take(picked)
    return quantile


def _windows(length: int, count: int, share: float) -> tuple[Floats, Ints, Ints]:
    """What goes before the values, each window's places, and its quantile's once it is sorted."""
    position = np.arange(length)
    picked = position * count + (np.minimum(position, count) * share).astype(np.int64)
    return np.full(count, np.nan), position[:, None] + np.arange(count), picked


_usual_windows = lru_cache(maxsize=4)(_windows)  # a live sensor asks for the same every time
