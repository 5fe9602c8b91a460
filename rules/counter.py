"""Turns a gauge's running total into rain.

A total that falls may have wrapped, restarted, been cleared or been misread, and a total that
leaps may be a cloudburst or a misreading. One reading cannot tell which, so it is held and the
next one decides. The rain is then stamped at that later time: nothing looks ahead.
"""

from dataclasses import dataclass
from math import nan
from typing import TypeVar

from rules.readings import Flag, Floats, Reading
from rules.times import HOUR, MINUTE

Number = TypeVar("Number", float, Floats)

MAX_MM_PER_HOUR = 600.0
JITTER_MM = 1.0  # a smaller dip is evaporation or rounding, and must be made up before more counts
STARTLING_MM = 5.0
STARTLING_MM_PER_HOUR = 120.0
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
        if self.total is None:
            rain, flags, span = 0.0, 0, 0
        else:
            rain, flags = self._rain(self.total, total, span, clear_due)
        self.held = total if flags & Flag.SUSPECT else None
        if self.held is None:
            dipped = self.total is not None and rain == 0 and not flags and total < self.total
            self.time, self.total = time, self.total if dipped else total
        if rain > 0:
            self.before_reset = None
        return Reading(time, round(rain, 6), every, span, int(flags), (total,))

    def _rain(self, last: float, total: float, span: int, clear_due: bool) -> tuple[float, int]:
        rise = total - last
        if self.ceiling_mm is not None and min(last, total) >= self.ceiling_mm - 1e-6:
            return nan, Flag.SATURATED
        if rise == 0:
            return 0.0, 0
        hours = max(span, MINUTE) / HOUR
        most = min(self.max_mm_per_hour * hours, record_mm(hours))
        if clear_due and rise < 0 <= total <= most:
            return total, Flag.RESET
        if -JITTER_MM <= rise < 0 and total > last / 2:
            return 0.0, 0
        if rise > STARTLING_MM and 0 <= total - (self.before_reset or nan) <= JITTER_MM:
            return total - (self.before_reset or 0), 0  # the zeros since then were misread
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
