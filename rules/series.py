"""A sensor's usable readings, kept so that any window can be read in constant time and memory.

Each row carries running sums, so a window is the difference of two rows. Old edges are rounded
to a UTC-aligned grid, and `thin` then drops every row that no edge can land on. A thinned series
therefore gives exactly the features of the whole one. The sums are integers, which may wrap
around: their differences stay exact, wherever the summing began.
"""

from dataclasses import dataclass

import numpy as np

from rules.readings import Bools, Floats, Ints, Readings, overdue
from rules.times import DAY, HOUR, MINUTE, NEVER, SECOND

# An edge up to this old is rounded up to this grid.
GRIDS = (
    (15 * MINUTE, SECOND),
    (2 * DAY, MINUTE),
    (8 * DAY, 5 * MINUTE),
    (200 * DAY, HOUR),
    (800 * DAY, DAY),
)
LONGEST_LOOK_BACK = GRIDS[-1][0]
MICRO = 1_000_000  # values are held in millionths

# Nothing screens a sensor's first reading. If the second lies far from it, this join follows it.
DOUBTED = NEVER + 1

RECENT = 9  # the last rows, which thinning always keeps
# A lurch is a change that stands alone, as a knock or a wrong fix does: it exceeds by this much a
# multiple of the usual change before it, and the next change is that many times smaller.
LURCH_MM, LURCH_RATIO = 15, 3

_COLUMNS = 10
_AT, _TIME, _VALUE, _EVERY, _JOINED, _COUNT, _TOTAL, _TIMES, _COVERED, _LURCHED = range(_COLUMNS)
_AGES, _STEPS = np.array(GRIDS).T


def edge(times: Ints, age: int) -> Ints:
    """`times - age`, rounded up to the grid that is kept at that age."""
    step = next(step for oldest, step in GRIDS if age <= oldest)
    return -((age - times) // step) * step


def edges(times: Ints, ages: Ints, slack: Ints | int = 0) -> Ints:
    """`edge` for many ages at once, from times up to `slack` before the last reading."""
    ages = np.minimum(ages, LONGEST_LOOK_BACK - slack)
    step = _STEPS[_AGES.searchsorted(ages + slack)]
    rounded: Ints = -((ages - times) // step) * step
    return rounded


@dataclass(frozen=True)
class Blocks:
    """Means over consecutive parts of windows, shaped (part, window). Empty parts hold 0."""

    count: Ints
    time: Floats  # milliseconds after the window's end, so never positive
    value: Floats  # less the value of the window's last reading


class Series:
    """Row 0 stands for "nothing yet", so that every look-up lands on a row."""

    def __init__(self, table: Ints | None = None) -> None:
        if table is None:
            table = np.zeros((_COLUMNS, 1), np.int64)
            table[[_AT, _TIME, _JOINED]] = NEVER
        self._buffer = table.reshape(_COLUMNS, -1)
        self._thinned = 0
        self._use(self._buffer.shape[1])

    def _use(self, rows: int) -> None:
        self.table = self._buffer[:, :rows]
        self.at = self.table[_AT]  # when the row became usable; never decreases
        self.time = self.table[_TIME]  # when it was taken
        self.every = self.table[_EVERY]
        self.joined = self.table[_JOINED]  # the latest join, which no rate may span
        self.count = self.table[_COUNT]

    def __len__(self) -> int:
        return len(self.at)

    def append(self, readings: Readings, usable_from: Ints, joined: Ints) -> None:
        if not len(readings):
            return
        old, new = len(self), len(self) + len(readings)
        if new > self._buffer.shape[1]:
            self._buffer = np.empty((_COLUMNS, new + min(new // 4, 4096) + 16), np.int64)
            self._buffer[:, :old] = self.table
        micros = np.rint(readings.value * MICRO).astype(np.int64)
        added = self._buffer[:, old:new]
        added[_AT], added[_TIME], added[_VALUE] = usable_from, readings.time, micros
        added[_EVERY], added[_JOINED], added[_COUNT] = readings.every, joined, 1
        added[_TOTAL], added[_TIMES], added[_COVERED] = micros, readings.time, readings.span
        recent = np.maximum(np.arange(old - RECENT, new), 1)
        time, value = self._buffer[_TIME][recent], self._buffer[_VALUE][recent]
        added[_LURCHED] = _lurches(time, value, readings.every)
        sums = self._buffer[_COUNT:, old - 1 : new]
        sums.cumsum(axis=1, out=sums)
        self._use(new)

    def thin(self) -> None:
        """Forget rows that no window ending at or after the last row can need."""
        if len(self) < self._thinned + min(self._thinned // 4 + 64, 1000):
            return
        keep = _needed(self.at) | _needed(self.time)
        keep[-RECENT:] = True
        self._buffer = np.ascontiguousarray(self.table[:, keep])
        self._thinned = self._buffer.shape[1]
        self._use(self._thinned)

    def rewind(self, time: int) -> None:
        """The clock has gone back to `time`: rows from its future count as of then."""
        np.minimum(self.table[:_VALUE], time, out=self.table[:_VALUE])
        np.minimum(self.joined, time, out=self.joined)

    def row(self, times: Ints) -> Ints:
        """The last row that was usable at each time."""
        rows: Ints = self.at.searchsorted(times, "right") - 1
        return rows

    def taken(self, times: Ints) -> Ints:
        """The last row taken by each time. Ask only about times before a usable row's own."""
        rows: Ints = self.time.searchsorted(times, "right") - 1
        return rows

    def value(self, rows: Ints) -> Floats:
        value: Floats = self.table[_VALUE][rows] / MICRO
        return value

    def current(self, times: Ints, rows: Ints) -> Bools:
        """Whether those rows still speak for those times."""
        return times < overdue(self.time[rows], self.every[rows])

    def total(self, after: Ints, last: Ints) -> Floats:
        """The sum of the values in rows (after, last]."""
        total: Floats = (self.table[_TOTAL][last] - self.table[_TOTAL][after]) / MICRO
        return total

    def covered(self, after: Ints, last: Ints) -> Ints:
        """The time for which rows (after, last] measured rain."""
        covered: Ints = self.table[_COVERED][last] - self.table[_COVERED][after]
        return covered

    def blocks(self, rows: Ints, window: int, parts: int, since: int = NEVER) -> Blocks:
        """Split the window that ends with each row into equal parts, and average each.

        Parts that hold a reading from before the row's latest join, or `since`, come out empty.
        """
        end = self.at[rows]
        starts = np.arange(parts)[:, None] * window // parts
        bounds = np.empty((parts + 1, len(rows)), np.int64)
        bounds[:-1] = np.minimum(self.row(edge(end + starts, window)), rows)
        bounds[-1] = rows
        whole = (self.joined[bounds[:-1]] == self.joined[rows]) & (self.at[bounds[:-1]] >= since)
        means = self.means(bounds[:-1], bounds[1:], rows)
        return Blocks(means.count * whole, means.time * whole, means.value * whole)

    def means(self, after: Ints, last: Ints, origin: Ints) -> Blocks:
        """Averages of rows (after, last], relative to the `origin` rows."""
        count, total, times = (
            self.table[c][last] - self.table[c][after] for c in (_COUNT, _TOTAL, _TIMES)
        )
        divisor = np.maximum(count, 1)
        return Blocks(
            count,
            (times - count * self.at[origin]) / divisor,
            (total - count * self.table[_VALUE][origin]) / divisor / MICRO,
        )

    def lurched(self, after: Ints, last: Ints) -> Floats:
        """How far the readings lurched, to and fro, in rows [after, last)."""
        lurched: Floats = (self.table[_LURCHED][last] - self.table[_LURCHED][after]) / MICRO
        return lurched


def _lurches(time: Ints, micros: Ints, every: Ints) -> Ints:
    """For each value after the first RECENT, the size of the change before it if that lurched."""
    change = micros[1:] - micros[:-1]
    judged, following = change[RECENT - 2 : -1], change[RECENT - 1 :]
    size: Ints = np.abs(judged)
    size *= (size > LURCH_MM * MICRO) & (LURCH_RATIO * following * np.sign(judged) < size)
    if len(large := size.nonzero()[0]):
        before = np.abs(change[large[:, None] + np.arange(RECENT - 2)])
        before.sort()
        usual = before[:, (RECENT - 2) // 2]  # the median, as RECENT is odd
        size[large] *= size[large] > LURCH_MM * MICRO + LURCH_RATIO * usual
        gap = time[RECENT - 1 : -1] - time[RECENT - 2 : -2]
        size *= gap <= RECENT * every  # nothing is abrupt over a gap
    return size


def _needed(stamps: Ints) -> Bools:
    """The rows that an edge can land on, and those that end a gap."""
    age = stamps[-1] - stamps
    # A row is treated as one step younger than it is, as an edge rounds up past it.
    step = _STEPS[np.searchsorted(_AGES[:-1] + _STEPS[1:], age)]
    keep = np.ones(len(stamps), bool)
    last_in_step = -(-stamps[1:-1] // step[1:-1]) * step[1:-1] < stamps[2:]
    after_gap = np.diff(stamps[:-1]) > step[1:-1]
    keep[1:-1] = (last_in_step | after_gap) & (age[2:] <= LONGEST_LOOK_BACK)
    return keep
