"""Finds sudden displacements that screening has confirmed, whatever the slope does next."""

from dataclasses import dataclass

import numpy as np

from rules.readings import Bools, Floats, Ints
from rules.series import Series, edges
from rules.times import DAY, HOUR, MINUTE
from rules.trends import FIRST_READINGS

# A reading that is back where it stood this long ago has ended a fault, not begun a movement.
EARLIER = np.array([0, 2 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 4 * DAY, 16 * DAY])
NEAR_ZERO = 0.1  # of the value before


@dataclass(frozen=True)
class Steps:
    position: Ints
    size_mm: Floats
    since: Ints  # when the reading before it was taken
    speed: Floats  # mm/day


def rezeroed(before: Floats, after: Floats) -> Bools:
    return np.abs(after) <= NEAR_ZERO * np.abs(before)


def find_steps(series: Series, rows: Ints, least_mm: float) -> Steps:
    """Where a reading lies that far from the one two readings, or a minute, before it."""
    time, value = series.time[rows], series.value(rows)
    reach = np.maximum(series.every[rows] * 3 // 2, MINUTE)
    before = series.taken(edges(time, reach))
    before = np.minimum(np.maximum(before, 1), rows)
    i = np.flatnonzero(np.abs(value - series.value(before)) >= least_mm)
    if not len(i):
        return Steps(i, value[i], time[i], value[i])
    i = i[
        (series.joined[before[i]] == series.joined[rows[i]])
        & (series.count[rows[i]] >= FIRST_READINGS)
        & ~rezeroed(series.value(before[i]), value[i])
    ]
    earlier = series.taken(edges(time[i, None], reach[i, None] + EARLIER))
    comparable = (earlier > 0) & (series.joined[earlier] == series.joined[rows[i], None])
    earlier = np.where(comparable, earlier, before[i, None])
    size = np.abs(value[i, None] - series.value(earlier)).min(1)
    since = series.time[before[i]]
    return Steps(i, size, since, size / np.maximum(time[i] - since, 1) * DAY)
