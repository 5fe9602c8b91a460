"""Turns a receiver's epochs into one robust position for each interval, and a displacement."""

from collections import deque
from dataclasses import dataclass, field
from math import cos, dist, hypot, nan, radians, sin, sqrt
from operator import sub
from statistics import median, mode
from typing import Literal, NamedTuple

from rules.readings import Flag, Reading
from rules.times import MINUTE

Vector = tuple[float, float, float]
Frame = Literal["baseline", "geodetic"]

COARSE_MM = 5.0  # a format with larger steps cannot show creep
SUDDEN_MM = 100.0  # three times the worst fixed epoch seen from a still antenna
ASIDE_ERROR = 3.0  # a still antenna's height scatters about this many times as far as its place
COARSE_HEIGHT_MM = 100.0  # the step of heights in a coarse format
FLOAT_COUNTS_MM = 10_000.0  # float epochs from a still antenna stray by 3 m,
FLOAT_COUNTS_AFTER = MINUTE  # and further while a solution converges
FROZEN_EPOCHS = 30
FROZEN_FOR = 5 * MINUTE
MAX_EPOCHS = 6000  # in one interval; beyond it, the latest are kept

_SEMI_MAJOR_MM = 6_378_137_000.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3


class Position(NamedTuple):
    """A carrier-phase solution: metres east, north and up of a base, or degrees and metres."""

    frame: Frame
    vector: Vector
    fixed: bool
    resolution_mm: float


class Origin(NamedTuple):
    """A position in one frame, and how far from the starting point the antenna then stood."""

    frame: Frame
    vector: Vector
    moved_mm: Vector

    def offset_mm(self, vector: Vector) -> Vector:
        a, b, c = (new - old for new, old in zip(vector, self.vector, strict=True))
        if self.frame == "baseline":
            east, north = a * 1000, b * 1000
        else:
            latitude = radians(self.vector[0] + a / 2)
            w = sqrt(1 - _ECCENTRICITY_SQUARED * sin(latitude) ** 2)
            east = radians((b + 180) % 360 - 180) * _SEMI_MAJOR_MM / w * cos(latitude)
            north = radians(a) * _SEMI_MAJOR_MM * (1 - _ECCENTRICITY_SQUARED) / w**3
        return east + self.moved_mm[0], north + self.moved_mm[1], c * 1000 + self.moved_mm[2]


@dataclass
class Antenna:
    """One receiver's current interval. `origins` and `last_mm` must outlive a restart."""

    azimuth: float | None
    origins: dict[Frame, Origin] = field(default_factory=dict)
    last_mm: Vector | None = None
    _positions: deque[Position] = field(default_factory=lambda: deque(maxlen=MAX_EPOCHS))
    _heard: bool = False
    _far_since: int | None = None  # float epochs have lain far away without a break
    _unchanged: tuple[Vector | None, int, int] = (None, 0, 0)  # position, since when, epochs

    def add(self, time: int, position: Position | None) -> None:
        """Take an epoch, or None for one without a carrier-phase solution."""
        self._heard = True
        if position is None:
            return
        self._positions.append(position)
        if position.fixed or not self._is_far(position):
            self._far_since = None
        elif self._far_since is None:
            self._far_since = time
        vector, since, count = self._unchanged
        repeated = position.vector == vector and position.resolution_mm < COARSE_MM
        self._unchanged = (vector, since, count + 1) if repeated else (position.vector, time, 1)

    def moved_suddenly(self) -> bool:
        """Whether the last three epochs are all fixed, and far from the last reading."""
        latest = (self._positions[-back] for back in (1, 2, 3))
        return len(self._positions) >= 3 and all(p.fixed and self._is_far(p) for p in latest)

    def is_off_course(self) -> bool:
        """Whether it has moved mostly across its azimuth, which slows its warnings."""
        if self.last_mm is None:
            return False
        return hypot(*self.last_mm[:2]) > max(SUDDEN_MM, 2 * abs(self._along(self.last_mm)))

    def close(self, time: int, every: int, *, sudden: bool = False) -> Reading | None:
        """End the interval; if `sudden`, judge by its last epochs. None if nothing was heard."""
        positions, heard = list(self._positions)[-3 if sudden else 0 :], self._heard
        self._positions.clear()
        self._heard = False
        if not heard:
            return None
        _, since, count = self._unchanged
        if positions and count >= FROZEN_EPOCHS and time - since >= FROZEN_FOR:
            return Reading(time, nan, every, flags=Flag.FROZEN)
        used = [p for p in positions if p.fixed]
        if not used and self._far_since is not None:
            used = positions if time - self._far_since >= FLOAT_COUNTS_AFTER else []
        if not used:
            return Reading(time, nan, every, flags=Flag.NO_FIX)
        flags = 0 if used[-1].fixed else Flag.FLOAT
        # An epoch that lost a message comes in another form, and must not blur the others.
        frame, resolution_mm = mode((p.frame, round(p.resolution_mm, 1)) for p in used)
        alike = (p for p in used if (p.frame, round(p.resolution_mm, 1)) == (frame, resolution_mm))
        a, b, c = map(median, zip(*(p.vector for p in alike), strict=True))
        if frame not in self.origins:
            self.origins[frame] = Origin(frame, (a, b, c), self.last_mm or (0.0, 0.0, 0.0))
            flags |= Flag.JOIN if self.last_mm else 0
        moved = self._steadied(self.origins[frame].offset_mm((a, b, c)), resolution_mm)
        if not flags & Flag.FLOAT:
            self.last_mm = moved
        detail = tuple(round(part, 1) + 0.0 for part in (*moved, self._aside(moved)))
        return Reading(time, round(self._along(moved), 2) + 0.0, every, 0, int(flags), detail)

    def _is_far(self, position: Position) -> bool:
        origin = self.origins.get(position.frame)
        if origin is None or self.last_mm is None:
            return False
        east, north, up = map(sub, origin.offset_mm(position.vector), self.last_mm)
        if position.fixed:
            return hypot(east, north, up / ASIDE_ERROR) > SUDDEN_MM
        return hypot(east, north) > FLOAT_COUNTS_MM

    def _steadied(self, moved: Vector, resolution_mm: float) -> Vector:
        """A coarse format flickers by one step on a still antenna; that is not movement."""
        if self.last_mm is None or resolution_mm < COARSE_MM:
            return moved
        east, north, up = moved
        if dist((east, north), self.last_mm[:2]) < 1.5 * resolution_mm:
            east, north = self.last_mm[:2]
        if abs(up - self.last_mm[2]) < 1.5 * COARSE_HEIGHT_MM:
            up = self.last_mm[2]
        return east, north, up

    def _along(self, moved: Vector) -> float:
        east, north, _ = moved
        if self.azimuth is None:
            return hypot(east, north)
        return east * sin(radians(self.azimuth)) + north * cos(radians(self.azimuth))

    def _aside(self, moved: Vector) -> float:
        east, north, up = moved
        across = 0 if self.azimuth is None else self._along((-north, east, 0))  # a quarter turn
        return hypot(across, up)
