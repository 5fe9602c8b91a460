"""Simulated slopes and the sensors on them: years at rest, and collapses.

The noise is meant to be worse than a well-installed sensor's. All sizes are millimetres.
"""

from dataclasses import dataclass, replace

import numpy as np

from rules.levels import HOLDS
from rules.movement import Criteria, assess_track
from rules.readings import Kind, Readings
from rules.times import DAY, HOUR, MINUTE, NEVER, SECOND
from rules.track import Track

START = 1_735_689_600_000  # 2025-01-01
YEAR = 365 * DAY


@dataclass(frozen=True)
class Instrument:
    """Each pair is a range, from which a station draws its own value."""

    name: str
    kind: Kind
    every: int
    white: tuple[float, float]  # standard deviation
    correlated: tuple[float, float]  # standard deviation, with a memory of 5 to 60 minutes
    slow: tuple[float, float]  # standard deviation, with a memory of 2 to 20 days
    daily: tuple[float, float]  # amplitude, which varies from day to day by half
    resolution: float
    wrong_fixes: float  # episodes a year


WIRE = Instrument(
    "wire, 10 s", "displacement", 10 * SECOND, (0.05, 1), (0.05, 0.5), (0.2, 1.5), (0.3, 4), 0.1, 0
)
GNSS = Instrument("GNSS, 1 min", "gnss", MINUTE, (1, 4), (1, 5), (0.5, 2), (1, 5), 0.01, 24)
INSTRUMENTS = (
    GNSS,
    WIRE,
    replace(GNSS, name="GNSS, 15 min", every=15 * MINUTE),
    replace(GNSS, name="GNSS, 1 h", every=HOUR, white=(1, 3), correlated=(1, 3)),
    replace(GNSS, name="GNSS, 1 d", every=DAY, white=(1, 3), correlated=(0.5, 1), wrong_fixes=6),
)
SPIKES = 1 / 2000  # of readings; 20 mm to 3 m, and one in five lasts two readings
WRONG_FIX_MM = (20, 200)  # for 10 minutes to 12 hours; half of them come and go meanwhile
HEIGHT_ERROR = 3  # an antenna's height has all of these errors too, this many times as large
KNOCKS = 4  # a year; 10 to 150 mm, and they hold
GAPS = 30  # a year; 5 minutes to 5 days
CREEP_MM_PER_DAY = (0.05, 5)  # at half of the stations


def between(rng, low, high):
    """Log-uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def signed(rng, low, high):
    return rng.choice((-1, 1)) * between(rng, low, high)


def wander(rng, time, memory):
    """A Gauss-Markov process of unit variance, drawn at ten points in each memory time."""
    step = max(memory / 10, time[1] - time[0])
    count = int((time[-1] - time[0]) / step) + 2
    kernel = np.exp(-np.arange(80) * step / memory)
    knots = np.convolve(rng.normal(size=count + 79), kernel / np.linalg.norm(kernel), "valid")
    return np.interp(time, time[0] + np.arange(count) * step, knots)


def noise(rng, instrument, time):
    """What the instrument adds to the truth, faults included."""
    error = rng.normal(0, rng.uniform(*instrument.white), len(time))
    error += rng.uniform(*instrument.correlated) * wander(rng, time, between(rng, 5, 60) * MINUTE)
    error += rng.uniform(*instrument.slow) * wander(rng, time, between(rng, 2, 20) * DAY)
    phase = 2 * np.pi * (time / DAY + rng.random())
    cycle = np.sin(phase) + 0.3 * np.sin(2 * phase + rng.uniform(0, 2 * np.pi))
    error += rng.uniform(*instrument.daily) * cycle * (1 + 0.5 * np.tanh(wander(rng, time, DAY)))
    for at in rng.integers(len(time), size=rng.poisson(SPIKES * len(time))):
        error[at : at + 1 + (rng.random() < 0.2)] += signed(rng, 20, 3000)
    for start in moments(rng, time, instrument.wrong_fixes):
        end = start + between(rng, 10 * MINUTE, 12 * HOUR)
        flickers, size = rng.random() < 0.5, signed(rng, *WRONG_FIX_MM)
        while start < end:
            stop = min(end, start + between(rng, MINUTE, HOUR)) if flickers else end
            error[slice(*time.searchsorted((int(start), int(stop))))] += size
            start = stop + between(rng, MINUTE, HOUR) * (rng.random() < 0.7)
            size = signed(rng, *WRONG_FIX_MM) if rng.random() < 0.5 else size
    for start in moments(rng, time, KNOCKS):
        error[time.searchsorted(start) :] += signed(rng, 10, 150)
    return error


def moments(rng, time, per_year):
    return rng.integers(time[0], time[-1], rng.poisson(per_year * (time[-1] - time[0]) / YEAR))


def observe(rng, instrument, time, truth, gaps_until):
    value = truth + noise(rng, instrument, time)
    value = np.round(value / instrument.resolution) * instrument.resolution
    kept = np.ones(len(time), bool)
    for start in moments(rng, time, GAPS):
        end = min(start + int(between(rng, 5 * MINUTE, 5 * DAY)), gaps_until)
        kept[slice(*time.searchsorted((start, end)))] = False
    aside = None
    if instrument.kind == "gnss":
        across, up = (noise(own, instrument, time)[kept] for own in rng.spawn(2))
        aside = np.hypot(across - across[0], HEIGHT_ERROR * (up - up[0]))
    return Readings.of(time[kept], value[kept], instrument.every, aside=aside)


def creep(rng, time):
    """Steady but for the seasons, which vary it by half."""
    days, speed = (time - time[0]) / DAY, between(rng, *CREEP_MM_PER_DAY) * (rng.random() < 0.5)
    season = np.sin(2 * np.pi * (days / 365 + rng.random())) * 365 / (4 * np.pi)
    return speed * (days + season - season[0])


def at_rest(seed, instrument, duration=YEAR):
    """A slope that is still or creeps, from the station's first minute."""
    rng = np.random.default_rng([seed, 0])
    time = START + rng.integers(DAY) + np.arange(0, duration, instrument.every)
    return observe(rng, instrument, time, rng.choice((-1, 1)) * creep(rng, time), time[-1])


def wandering(seed, every, duration, mm_per_day=0):
    """A new station that wanders by 10 mm, with a memory of ten minutes to two days."""
    rng = np.random.default_rng([seed, 2])
    time = START + rng.integers(DAY) + np.arange(0, duration, every)
    value = 10 * wander(rng, time, between(rng, 10 * MINUTE, 2 * DAY))
    value += rng.normal(0, rng.uniform(0.5, 3), len(time)) + mm_per_day * (time - START) / DAY
    return Readings.of(time, value, every)


@dataclass(frozen=True)
class Collapse:
    readings: Readings  # the last comes before the failure
    failure: int
    duration: int  # of the acceleration
    moved_mm: float  # in that time, up to the last reading


def collapse(seed, instrument):
    """Acceleration by Voight's law, v ∝ (time left)^(-1/(α-1)), with α from 1.7 to 2.3.

    It lasts from 30 readings (at least ten minutes) to 100 days, and covers 0.1 to 3 m in its
    first 99%. Slow collapses move further. The station has stood for an hour to 60 days when
    it begins. Gaps end at its last fifth: no criterion can warn without readings.
    """
    rng = np.random.default_rng([seed, 1])
    duration = int(between(rng, max(30 * instrument.every, 10 * MINUTE), 100 * DAY))
    distance = between(rng, max(100, 10 * duration / DAY), 3000)
    power = 1 - 1 / (rng.uniform(1.7, 2.3) - 1)
    first = START + rng.integers(DAY)
    failure = int(first + between(rng, HOUR, 60 * DAY)) + duration
    time = np.arange(first, failure, instrument.every)
    left = np.minimum((failure - time) / duration, 1)
    moved = distance * (1 - left**power) / (1 - 0.01**power)
    truth = rng.choice((-1, 1)) * (moved + creep(rng, time))
    readings = observe(rng, instrument, time, truth, failure - duration // 5)
    return Collapse(readings, failure, duration, float(moved[-1]))


def assessed(readings, kind="displacement", times=None, cleared=NEVER, **settings):
    """The criteria at each reading, or at `times`, for a sensor that never falls silent."""
    times = readings.time if times is None else np.asarray(times)
    track, silent = Track.of(kind, readings), np.zeros(len(times), bool)
    return assess_track("S", track, Criteria(**settings), times, silent, cleared)


def holding(checks, level):
    return np.any([check.state == HOLDS for check in checks if check.level == level], axis=0)
