"""Turns a gauge's running total into rain.

A total that falls may have wrapped, restarted, been cleared or been misread, and a total that
leaps may be a cloudburst or a misreading. One reading cannot tell which, so it is held and the
next one decides. The rain is then stamped at that later time: nothing looks ahead.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from datetime import time as TimeOfDay
from math import inf, isfinite, nan
from typing import TypeVar

from rules.readings import Bools, Flag, Floats, Reading
from rules.times import HOUR, MINUTE, moment, stamp

Number = TypeVar("Number", float, Floats)

MAX_MM_PER_HOUR = 600.0
JITTER_MM = 1.0
DIP_MM = 5.0  # a smaller fall is evaporation or a correction, and is made up before more counts
STARTLING_MM = 5.0
STARTLING_MM_PER_HOUR = 120.0
CLOCK_SLACK = 15 * MINUTE  # between a gauge that clears itself and whatever reads it
LONG_SILENCE = HOUR  # or four usual steps: rain before a restart in one is unknown
LONGEST_RUN_TO_WRAP_MM = 100.0  # from further below the modulus, a fall is taken as a restart


def record_mm(hours: Number) -> Number:
    """The envelope of the world's greatest point rainfalls (Jennings, 1950)."""
    most: Number = 422 * hours**0.475
    return most


@dataclass
class Counter:
    modulus_mm: float | None = None
    ceiling_mm: float | None = None
    max_mm_per_hour: float = MAX_MM_PER_HOUR
    time: int = 0  # of the last total that was believed
    total: float | None = None
    held: float | None = None
    before_reset: float | None = None

    def take(self, time: int, total: float, every: int, clear_due: bool = False) -> Reading:
        """The reading for a new total. `clear_due` says that the gauge clears itself about now."""
        span = max(time - self.time, 0)
        if not isfinite(total):
            return Reading(time, nan, every, 0, int(Flag.IMPLAUSIBLE))
        if self.total is None:
            rain, flags, span = 0.0, 0, 0
        else:
            rain, flags = self._rain(self.total, total, span, clear_due)
        if flags & Flag.RESET and rain >= 0 and span > max(LONG_SILENCE, 4 * every):
            rain, span = (nan, 0) if self.held is None else (max(total - self.held, 0.0), every)
        self.held = total if flags & Flag.SUSPECT else None
        if self.held is None:
            dipped = self.total is not None and rain == 0 and not flags and total < self.total
            self.time, self.total = time, self.total if dipped else total
        if rain > 0:
            self.before_reset = None
        return Reading(time, round(rain, 6), every, span, int(flags), (total,))

    def clear_due(self, time: int, clears_at: TimeOfDay | None, zone: tzinfo) -> bool:
        """Whether a gauge that clears itself daily may have done so since the last total."""
        if clears_at is None:
            return False
        latest = moment(time + CLOCK_SLACK, zone)
        clearing = datetime.combine(latest.date(), clears_at, zone)
        clearing -= timedelta(days=clearing > latest)
        return stamp(clearing) >= self.time - CLOCK_SLACK

    def is_plain(self, rise: Floats, total: Floats) -> Bools:
        """Which rises above a believed total are rain beyond doubt, however soon they come."""
        most = min(STARTLING_MM, self.max_mm_per_hour * (MINUTE / HOUR))
        return (rise >= 0) & (rise <= most) & (total < (self.ceiling_mm or inf) - 1e-6)

    def skip_to(self, time: int, total: float) -> None:
        """Stand as if every total up to this one had been taken. All must be `is_plain`."""
        if total != self.total:
            self.before_reset = None
        self.time, self.total = time, total

    def _rain(self, last: float, total: float, span: int, clear_due: bool) -> tuple[float, int]:
        rise = total - last
        if self.ceiling_mm is not None and min(last, total) >= self.ceiling_mm - 1e-6:
            return nan, Flag.SATURATED
        if rise == 0:
            return 0.0, 0
        hours = max(span, MINUTE) / HOUR
        most = min(self.max_mm_per_hour * hours, record_mm(hours))
        if clear_due and rise < 0 <= total <= most:
            self.before_reset = last
            return total, Flag.RESET
        if -DIP_MM <= rise < 0 and total > last / 2:
            return 0.0, 0
        if self.before_reset is not None and rise > record_mm(hours) / 10:
            since = total - self.before_reset
            if 0 <= since <= min(max(JITTER_MM, rise / 10), most):
                return since, 0  # the zeros since then were misread
        if 0 < rise <= min(most, max(STARTLING_MM, STARTLING_MM_PER_HOUR * hours)):
            return rise, 0
        held = self.held
        if held is None or total < held - JITTER_MM or (rise > 0) != (held > last):
            return nan, Flag.SUSPECT
        if rise > 0:
            return (rise, 0) if rise <= most else (nan, Flag.IMPLAUSIBLE)
        to_wrap = (self.modulus_mm or nan) - last
        if 0 <= to_wrap <= LONGEST_RUN_TO_WRAP_MM and 0 <= to_wrap + total <= most:
            return to_wrap + total, 0
        self.before_reset = last
        if 0 <= held <= last / 2 and total <= most:
            return total, Flag.RESET
        return nan, Flag.RESET  # another gauge, or a corrected total: the rain between is unknown
