"""One sensor's passage from readings to a series, the same in any size of batch."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from rules.positions import ASIDE_ERROR
from rules.readings import Bools, Flag, Floats, Ints, Kind, Readings, overdue
from rules.screening import LOOK_BACK, Quality, measured, screen
from rules.series import DOUBTED, Series
from rules.times import NEVER

_GOOD = Quality.GOOD.value


@dataclass(frozen=True)
class Heard:
    """When a sensor answered, usably or not: in the latest batch, and once before it."""

    time: Ints
    overdue: Ints
    jump: Floats  # the size of a jump that was then waiting to be confirmed, or 0

    def last(self, times: Ints) -> Ints:
        return np.maximum(self.time.searchsorted(times, "right") - 1, 0)

    def silent(self, times: Ints) -> Bools:
        """Whether a sensor that once answered has stopped."""
        last = self.last(times)
        silent: Bools = (times >= self.overdue[last]) & (self.time[last] > NEVER)
        return silent


class Track:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.series = Series()
        self.heard = Heard(np.array([NEVER]), np.array([NEVER]), np.zeros(1))
        # An antenna's movement aside, scaled down until its errors are those of `series`.
        self.aside: Track | None = None
        self._tail = Readings.from_rows([])  # what screening looks back on
        self._tail_joined = np.zeros(0, np.int64)
        self._joined = NEVER

    @classmethod
    def of(cls, kind: Kind, readings: Readings) -> Self:
        """A whole history, unthinned, so that features can be asked for at any time in it."""
        track = cls(kind)
        track.add(in_order(readings))
        return track

    def add(self, readings: Readings) -> None:
        """Take readings that are no older than the last."""
        if not len(readings):
            return
        if self.aside or readings.aside is not None:
            self._add_aside(readings.moved_aside())
            readings = replace(readings, aside=None)
        joins = np.where(readings.flags & Flag.JOIN.value, readings.time, self._joined)
        joined = np.maximum.accumulate(joins)
        self._joined = int(joined[-1])
        possible = measured(self.kind, readings).nonzero()[0]
        known = len(self._tail)
        recent = Readings.concat([self._tail, readings[possible]])
        joined = np.concatenate([self._tail_joined, joined[possible]])
        screened = screen(self.kind, recent)
        if known < 2 <= len(recent) and screened.jump[1]:
            joined[1:], self._joined = np.maximum(joined[1:], DOUBTED), max(self._joined, DOUBTED)
        new = ((screened.settled_by >= known) & (screened.quality == _GOOD)).nonzero()[0]
        self.series.append(recent[new], screened.usable_from[new], joined[new])
        last = np.arange(max(len(joined) - LOOK_BACK, 0), len(joined))
        self._tail, self._tail_joined = recent[last], joined[last]  # copies: the batch can go
        before, jump = self.heard, np.zeros(1 + len(readings))
        jump[0], jump[1:][possible] = before.jump[-1], screened.jump[known:]
        self.heard = Heard(
            np.concatenate([before.time[-1:], readings.time]),
            np.concatenate([before.overdue[-1:], overdue(readings.time, readings.every)]),
            jump,
        )

    def _add_aside(self, readings: Readings) -> None:
        if self.aside is None:
            readings = readings[~np.logical_and.accumulate(np.isnan(readings.value))]
            self.aside = Track(self.kind)
        self.aside.add(replace(readings, value=readings.value / ASIDE_ERROR))

    def thin(self) -> None:
        self.series.thin()
        if self.aside:
            self.aside.thin()

    def is_jumping(self) -> bool:
        """Whether the last reading waits for the next to confirm or refute it."""
        return bool(self.heard.jump[-1] or (self.aside and self.aside.is_jumping()))

    def lapses(self, after: int) -> list[int]:
        """The later times at which the sensor falls silent, or its last usable reading expires."""
        series, heard = self.series, self.heard
        first = max(int(series.at.searchsorted(after, "right")) - 1, 0)
        expiry = overdue(series.time[first:], series.every[first:])
        lapses = _unrenewed(expiry, series.at[first:]) + _unrenewed(heard.overdue, heard.time)
        lapses += self.aside.lapses(after) if self.aside else []
        return [lapse for lapse in lapses if lapse > after]

    def rewind(self, time: int, by: int = 0) -> None:
        """The clock has gone back to `time`, `by` so much. The last reading keeps its age."""
        self.series.time[1:][-1:] -= by
        self.series.rewind(time)
        back = np.maximum(self.heard.time - time, np.where(self.heard.time > NEVER, by, 0))
        self.heard = Heard(self.heard.time - back, self.heard.overdue - back, self.heard.jump)
        self._tail = replace(self._tail, time=np.minimum(self._tail.time, time))
        self._tail_joined = np.minimum(self._tail_joined, time)
        self._joined = min(self._joined, time)
        if self.aside:
            self.aside.rewind(time, by)

    def dump(self) -> bytes:
        """The whole state, from which `load` carries on as if nothing had happened."""
        return msgspec.msgpack.encode(self._state())

    def _state(self) -> list[object]:
        heard = [column[-1:].tolist() for column in vars(self.heard).values()]
        tail = [column.tolist() for column in self._tail.columns]
        table = self.series.table.astype("<i8", copy=False).tobytes()
        aside = [self.aside._state()] if self.aside else []
        return [self.kind, table, heard, tail, self._tail_joined.tolist(), self._joined, *aside]

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        return cls._restored(msgspec.msgpack.decode(dumped))

    @classmethod
    def _restored(cls, state: list[Any]) -> Self:
        kind, table, heard, tail, tail_joined, joined, *aside = state
        track = cls(kind)
        track.series = Series(np.frombuffer(table, "<i8").astype(np.int64))
        track.heard = Heard(*map(np.array, heard))
        track._tail = Readings.of(*tail)
        track._tail_joined = np.array(tail_joined, np.int64)
        track._joined = joined
        track.aside = cls._restored(*aside) if aside else None
        return track


def _unrenewed(ends: Ints, starts: Ints) -> list[int]:
    """The ends that come before the next start."""
    earlier = ends[:-1]
    return [*earlier[earlier < starts[1:]].tolist(), int(ends[-1])]


def in_order(readings: Readings) -> Readings:
    """Readings that a backward step of the clock overran count as of the time it stepped to."""
    return replace(readings, time=np.minimum.accumulate(readings.time[::-1])[::-1])
