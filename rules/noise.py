"""What is usual for a sensor: how far its readings wander, and how fast its slope creeps."""

import numpy as np

from rules.criteria import Criteria
from rules.readings import Floats, Ints
from rules.series import Series, edges
from rules.times import DAY, HOUR, MINUTE
from rules.trends import STALEST

# Noise is the worst seen at these spacings: scatter, multipath and the daily cycle. The last
# does not divide a day, so that it meets every phase of the cycle.
MULTIPATH, SLOW = 30 * MINUTE, 9 * HOUR
LAGS = np.array([MINUTE, 5 * MINUTE, MULTIPATH, SLOW])
SPARSE_LAGS = np.array([1, 2, 3, 4])  # in readings, where that is longer
SAMPLES = 48  # at each spacing
ENOUGH = 12  # reversals, for an upper quartile
PER_DEVIATION = 1.7  # the worst of those quartiles, for white noise of unit deviation
# Slow wander takes days to measure. Until then it is taken to be what a random walk would grow to
# from MULTIPATH to SLOW, up to a limit.
UNSEEN_GROWTH, UNSEEN_MM = 4, 5.0
WEEK = 7 * DAY
CREEP_AGES = np.arange(28, 3, -1) * WEEK  # it is learned from half a year, less the last month
CREEP_WEEKS = 8  # or from at least this many


def noise_mm(series: Series, criteria: Criteria, ends: Ints, every: Ints, spans: Ints) -> Floats:
    """The noise over `spans`, as known at `ends`: at most STALEST before the last reading.

    It is measured from reversals: how far a reading lies outside the range of the one before and
    the one after, once steady movement, which would hide them, is taken out. Neither acceleration
    nor a step can raise it. Their upper quartile is scaled to a standard deviation. Until there
    are enough, the largest stands in.
    """
    if criteria.noise_mm is not None:
        return np.full(len(ends), criteria.noise_mm)
    lag = np.maximum(LAGS[:, None], _whole(SPARSE_LAGS[:, None] * every)).ravel()
    anchor = (np.tile(ends, len(LAGS)) - 1) // lag * lag
    order = np.lexsort((anchor, lag))
    fresh = np.ones(len(order), bool)
    fresh[1:] = (np.diff(anchor[order]) != 0) | (np.diff(lag[order]) != 0)
    lag, anchor = lag[order[fresh], None], anchor[order[fresh], None]
    ages = np.arange(SAMPLES, -1, -1) * lag
    rows = series.taken(edges(anchor, ages, STALEST + lag))
    line = np.empty((len(LAGS), len(ends)), np.int64)
    line.flat[order] = fresh.cumsum() - 1
    quartile, largest, count = _reversals(series, rows)
    enough = count[line] >= ENOUGH
    measured = np.where(enough.any(0), quartile[line] * enough, largest[line])
    noise, slow = measured[:-1].max(0), measured[-1]
    unseen = ~(enough & (lag[line, 0] >= SLOW)).any(0)
    slow = np.maximum(slow, np.minimum(UNSEEN_GROWTH * noise, UNSEEN_MM) * unseen)
    # Multipath is larger than scatter, and takes hours to measure. Allow for it until then.
    noise *= 1 + (~enough & (lag[line, 0] <= MULTIPATH)).sum(0)
    worst: Floats = np.maximum(noise, slow * np.sqrt(np.minimum(spans / SLOW, 1)))
    return worst


def _whole(every: Ints) -> Ints:
    """In whole minutes or, from a day, whole days: grids that the series keeps at such ages."""
    unit = np.where(every < DAY, MINUTE, DAY)
    return np.minimum(every // unit * unit, 100 * DAY)


def _reversals(series: Series, rows: Ints) -> tuple[Floats, Floats, Ints]:
    """Their upper quartile, largest and count in each line of rows. Gaps repeat a row."""
    change = np.diff(series.value(rows))
    real = (np.diff(rows) > 0) & (rows[:, :-1] > 0)
    line = np.arange(len(rows))
    elapsed = np.where(real, np.diff(series.time[rows]), 0).clip(min=1)
    steady = np.sort(np.where(real, change / elapsed, np.inf))[line, real.sum(1) // 2]
    change -= np.where(real, steady[:, None], 0) * elapsed
    latest = np.maximum.accumulate(np.where(real, np.arange(SAMPLES), -1), axis=1)[:, :-1]
    before, after = change[line[:, None], latest], change[:, 1:]
    counted = real[:, 1:] & (latest >= 0)
    size = np.minimum(np.abs(before), np.abs(after)) * (counted & (before * after < 0))
    size.sort()
    count = counted.sum(1)
    # Few samples could put the quartile far too low, so it is taken two places up, and widened.
    quartile = size[line, -1 - np.maximum(count // 4 - 2, 0)] * (1 + 8 / np.maximum(count, 1))
    return quartile / PER_DEVIATION, size[:, -1], count


def creep_mm_per_day(series: Series, ends: Ints) -> Floats:
    """The lower quartile of weekly speeds, so that months of movement leave it as it was.

    It is 0 until there are enough.
    """
    days, position = np.unique((ends - 1) // DAY * DAY, return_inverse=True)
    bounds = series.taken(days[:, None] - CREEP_AGES)
    weeks = series.means(bounds[:, :-1], bounds[:, 1:], bounds[:, -1:])
    known = (weeks.count[:, 1:] > 0) & (weeks.count[:, :-1] > 0)
    known &= series.joined[bounds[:, 2:]] == series.joined[bounds[:, :-2]]
    speed = np.abs(np.diff(weeks.value)) / np.maximum(np.diff(weeks.time), 1) * DAY
    speed = np.sort(np.where(known, speed, np.inf))
    count = known.sum(1)
    quartile = speed[np.arange(len(days)), count // 4]
    return np.where(count >= CREEP_WEEKS, quartile, 0.0)[position]
