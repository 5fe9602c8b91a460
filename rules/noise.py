"""What is usual for a sensor: how far its readings wander, and how fast its slope creeps."""

import numpy as np

from rules.readings import Floats, Ints
from rules.series import Series, edges
from rules.times import DAY, HOUR, MINUTE

# Noise is the worst seen at these spacings: scatter, multipath and the daily cycle.
LAGS = np.array([MINUTE, 20 * MINUTE, 8 * HOUR])
SAMPLES = 48  # at each spacing
ENOUGH = 12  # with fewer samples the largest reversal is taken, not the upper quartile
WEEKS = 26  # from which creep is learned
WEEK = 7 * DAY


def noise_mm(series: Series, ends: Ints, every: Ints, slack: int) -> Floats:
    """The noise up to each of `ends`, which are at most `slack` before the last reading.

    It is measured from reversals: how far a reading lies outside the range of the one before and
    the one after. A slope moves one way, so neither movement nor a step can raise it. For white
    noise the upper quartile of reversals is close to the standard deviation.
    """
    lag = np.maximum(LAGS[:, None], _whole(every)).ravel()
    anchor = (np.tile(ends, len(LAGS)) - 1) // lag * lag
    order = np.lexsort((anchor, lag))
    fresh = np.ones(len(order), bool)
    fresh[1:] = (np.diff(anchor[order]) != 0) | (np.diff(lag[order]) != 0)
    lag, anchor = lag[order[fresh], None], anchor[order[fresh], None]
    ages = np.arange(SAMPLES, -1, -1) * lag
    rows = series.taken(edges(anchor, ages, slack + lag))
    noise = np.empty(len(order))
    noise[order] = _reversal(series, rows)[fresh.cumsum() - 1]
    worst: Floats = noise.reshape(len(LAGS), -1).max(0)
    return worst


def _whole(every: Ints) -> Ints:
    """In whole minutes or, from a day, whole days: grids that the series keeps at such ages."""
    unit = np.where(every < DAY, MINUTE, DAY)
    return np.minimum(every // unit * unit, 100 * DAY)


def _reversal(series: Series, rows: Ints) -> Floats:
    """The typical reversal along each line of rows. A gap repeats a row, which counts once."""
    change = np.diff(series.value(rows))
    real = (np.diff(rows) > 0) & (rows[:, :-1] > 0)
    line = np.arange(len(rows))
    latest = np.maximum.accumulate(np.where(real, np.arange(SAMPLES), -1), axis=1)[:, :-1]
    before, after = change[line[:, None], latest], change[:, 1:]
    counted = real[:, 1:] & (latest >= 0)
    size = np.minimum(np.abs(before), np.abs(after)) * (counted & (before * after < 0))
    size.sort()
    count = counted.sum(1)
    typical: Floats = size[line, -1 - np.where(count < ENOUGH, 0, count // 4)]
    return typical


def creep_mm_per_day(series: Series, ends: Ints) -> Floats:
    """The lower quartile of weekly speeds, so that months of movement leave it as it was.

    It is 0 until four weeks are on record.
    """
    days, position = np.unique((ends - 1) // DAY * DAY, return_inverse=True)
    bounds = series.taken(days[:, None] - np.arange(WEEKS, -1, -1) * WEEK)
    weeks = series.means(bounds[:, :-1], bounds[:, 1:], bounds[:, -1:])
    known = (weeks.count[:, 1:] > 0) & (weeks.count[:, :-1] > 0)
    known &= series.joined[bounds[:, 2:]] == series.joined[bounds[:, :-2]]
    speed = np.abs(np.diff(weeks.value)) / np.maximum(np.diff(weeks.time), 1) * DAY
    speed = np.sort(np.where(known, speed, np.inf))
    count = known.sum(1)
    creep: Floats = np.where(count >= 3, speed[np.arange(len(days)), count // 4], 0.0)[position]
    return creep
