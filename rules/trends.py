"""Finds sustained movement, in windows from seconds to months that end at the last reading.

A window is cut into parts and each part is averaged. Movement is sustained when every part lies
beyond the one before. It is then measured by the smaller half of those gains, because a step,
however large, can swell only two of them.
"""

from dataclasses import dataclass

import numpy as np

from rules.forecast import time_left
from rules.readings import Bools, Floats, Ints
from rules.series import DOUBTED, Series, edges
from rules.times import DAY, HOUR, MINUTE, SECOND

STEPS = [
    *(n * SECOND for n in (5, 10, 20)),
    *(n * MINUTE for n in (1, 2, 4, 8, 15, 30)),
    *(n * HOUR for n in (1, 2, 4, 8, 12)),
    *(n * DAY for n in (1, 2, 4, 8, 16, 32)),
]
# The lengths of a window's parts, in steps, oldest first. Equal parts suit steady movement.
# Towards failure a slope covers equal distances in ever shorter times, as the second shape does.
EVEN = (1, 1, 1, 1, 1, 1, 1, 1)
TAPERED = (21, 13, 8, 5, 3, 2, 1, 1)
# The latest gains may be judged alone, but the fewer they are, the more they must add up to.
GAINS = {7: 1.0, 5: 4.0, 3: 25.0}
FIRST_READINGS = 10  # before which nothing is known of the noise
SPEEDING_UP = 1.5  # the later speeds over the earlier, in a window that accelerates
LATEST_SPEED = 3.0  # its last speed is believed up to this multiple of the least of three
TO_AND_FRO = 1.5  # lurches that add up to this multiple of a movement did not all go one way
STALEST = HOUR  # a window is moved on every quarter of its step, and at least this often

_WINDOWS = [(s, EVEN) for s in STEPS] + [(s, TAPERED) for s in STEPS if s <= 8 * DAY]
_STEP = np.array([step for step, _ in _WINDOWS])
# The last part is cut to half, so that readings a step apart fall in the middle of their parts.
_AGES = np.array([np.cumsum(shape[::-1])[::-1] * step - step // 2 for step, shape in _WINDOWS])
_GRID = np.minimum(_STEP // 4 // SECOND * SECOND, STALEST)


@dataclass(frozen=True)
class Trends:
    """Windows that show sustained movement. Each speaks for positions `first` to `last`."""

    first: Ints
    last: Ints
    row: Ints  # its last reading
    start: Ints  # no reading in it is this old
    end: Ints
    step: Ints
    direction: Floats
    net_mm: Floats  # from its first part to its last
    sustained_mm: Floats  # the same, were no gain larger than the smaller half of them
    bend_mm: Floats  # how far it lags the straight line from its first part to its last
    burden: Floats  # how many times the least movement it must show
    lurching: Bools  # lurches add up to more than a third of what is sustained
    readings: Ints  # in its emptiest part
    speed: Floats  # mm/day: the least of its last three
    recent_days: Floats  # that those three took
    recent_mm: Floats
    earlier_speed: Floats
    latest_speed: Floats
    failure: Floats  # by inverse velocity, where it accelerates; otherwise NaN

    def __len__(self) -> int:
        return len(self.row)

    def spread(self, chosen: Bools, count: int) -> Bools:
        """Which of `count` positions a chosen window speaks for."""
        opened = np.bincount(self.first[chosen], minlength=count + 1)
        closed = np.bincount(self.last[chosen] + 1, minlength=count + 1)
        covered: Bools = (opened - closed).cumsum()[:-1] > 0
        return covered

    def at(self, position: int) -> Bools:
        return (self.first <= position) & (position <= self.last)


def find_trends(series: Series, rows: Ints, least_mm: float, slowest: float) -> Trends | None:
    """Trends of at least that size and speed, as of each of `rows`, which ascend."""
    window, first, last, end = _windows(series, rows)
    latest = rows[first]
    row = np.where(end < series.time[latest], series.taken(end), latest)
    oldest = series.taken(edges(end, _AGES[window, 0], _GRID[window]))
    far = np.abs(series.value(row) - series.value(np.clip(oldest, 1, row))) >= least_mm
    moved = np.flatnonzero(far & (series.count[row] >= FIRST_READINGS))
    if not len(moved):
        return None
    window, first, last, end, row, latest = (
        column[moved] for column in (window, first, last, end, row, latest)
    )
    starts = edges(end[:, None], _AGES[window], _GRID[window, None])
    bounds = np.minimum(np.column_stack([series.taken(starts), row]), row[:, None])
    parts = series.means(bounds[:, :-1], bounds[:, 1:], row[:, None])
    joined = np.maximum(series.joined[bounds[:, :-1]], DOUBTED)  # one spike makes no trend
    count = parts.count * (joined >= series.joined[latest, None])
    gain = np.diff(parts.value)
    direction = np.sign(gain[:, -1])
    gain *= direction[:, None]
    onward = (gain > 0) & (count[:, :-1] > 0) & (count[:, 1:] > 0)
    run = onward[:, ::-1].cumprod(1).sum(1)
    found = []
    for gains, burden in GAINS.items():
        net = -direction * (parts.value[:, -gains - 1] - parts.value[:, -1])
        i = np.flatnonzero((run >= gains) & (net >= burden * least_mm))
        if not len(i):
            continue
        time = parts.time[i, -gains - 1 :]
        velocity = gain[i, -gains:] / np.maximum(np.diff(time), 1) * DAY
        speed, earlier = velocity[:, -3:].min(1), velocity[:, : gains // 2].mean(1)
        # The last two speeds may both come from one step, so three gains cannot show acceleration.
        faster = (speed >= SPEEDING_UP * earlier) & (velocity[:, -1] > velocity[:, -3])
        left = time_left((time[:, 1:] + time[:, :-1]) / 2, velocity)
        sustained = np.sort(gain[i, -gains:])[:, : gains // 2].mean(1) * gains
        line = net[i, None] * (time - time[:, :1]) / np.maximum(time[:, -1:] - time[:, :1], 1)
        lurched = series.lurched(bounds[i, -gains - 2], row[i])
        trends = Trends(
            first=first[i],
            last=last[i],
            row=row[i],
            start=starts[i, -gains - 1],
            end=end[i],
            step=_STEP[window[i]],
            direction=direction[i],
            net_mm=net[i],
            sustained_mm=sustained,
            bend_mm=(line[:, 1:] - gain[i, -gains:].cumsum(1)).max(1),
            burden=np.full(len(i), burden),
            lurching=lurched > sustained / 3,
            readings=count[i, -gains - 1 : -1].min(1),
            speed=speed,
            recent_days=np.maximum(time[:, -1] - time[:, -4], 1) / DAY,
            recent_mm=gain[i, -3:].sum(1),
            earlier_speed=earlier,
            latest_speed=np.minimum(velocity[:, -1], LATEST_SPEED * speed),
            failure=np.where(faster, series.at[row[i]] + left, np.nan),
        )
        # A few spikes can average into a few gains, but they go to and fro.
        kept = (speed >= slowest) & ((gains == max(GAINS)) | (lurched <= TO_AND_FRO * net[i]))
        found.append([column[kept] for column in vars(trends).values()])
    return Trends(*map(np.concatenate, zip(*found, strict=True))) if found else None


def _windows(series: Series, rows: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each distinct window: which it is, the first and last position it serves, and its end."""
    time, every = series.time[rows], series.every[rows]
    # Parts much shorter than the spacing of the readings cannot all be filled.
    which = np.flatnonzero((time - series.time[rows - 1]).min() <= 2 * _STEP + SECOND)
    grid = _GRID[which, None]
    own = grid <= every
    ends = np.where(own, time, (time - 1) // grid * grid)
    fresh = own.copy()
    fresh[:, 0] = True
    fresh[:, 1:] |= own[:, :-1] | (ends[:, 1:] != ends[:, :-1])
    fresh[:, 1:] |= np.diff(series.joined[rows]) != 0
    flat = np.flatnonzero(fresh)
    window, first = np.divmod(flat, len(rows))
    return which[window], first, first + np.diff(flat, append=fresh.size) - 1, ends.ravel()[flat]
