"""What is to be foretold: fast movement, or a listed landslide, within a horizon."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from miner.clustering import exact_kmeans
from miner.slopes import Slope, spaced
from miner.storms import MIN_STORMS, spells
from rules.errors import BadInput
from rules.features import Feature
from rules.readings import Bools, Floats, Ints
from rules.series import LONGEST_LOOK_BACK
from rules.times import DAY, HOUR, format_duration, roughly

HORIZON = 3 * DAY
LANDSLIDES = "landslides"
NOISE_DEVIATIONS = 4
DISTINCT = 1.3  # times Medium's speed, for High to count as another state
COVERED = 0.75  # of a horizon, below which "nothing happened" is not known
QUIET = 7 * DAY  # before an onset


@dataclass(frozen=True)
class Goal:
    sensor: str | None  # None for listed landslides
    step: int  # between rows
    horizon: int
    velocity_mm_per_day: float = 0.0
    direction: int = 1  # −1 for a sensor that reads less as the slope moves
    noise_mm_per_day: float = 0.0
    derived: bool = False  # the velocity came from the data, not from a person

    @property
    def name(self) -> str:
        return self.sensor or LANDSLIDES

    @property
    def speed(self) -> Feature:
        return Feature(self.name, "velocity", speed_window(self.step))

    @property
    def gap(self) -> int:
        """The quiet time that parts one storm from the next."""
        return max(self.horizon, HORIZON, self.step * 3 // 2)

    def __str__(self) -> str:
        what = f"{self.sensor} moves at least {self.velocity_mm_per_day:g} mm/day"
        return f"{what if self.sensor else 'a landslide'} within {format_duration(self.horizon)}"


@dataclass(frozen=True)
class Outcomes:
    """The rows whose truth is known."""

    times: Ints
    truth: Bools
    response: Floats  # the truth by degrees: the coming speed as a share of "fast"
    onsets: Ints


def speed_window(step: int) -> int:
    """A day, or one step where that is longer."""
    return min(max(round(step / DAY), 1) * DAY, LONGEST_LOOK_BACK // 2)


def rounded(value: float, digits: int = 2, *, up: bool = False) -> float:
    """To as many digits as a person would write."""
    places = digits - 1 - floor(log10(abs(value) or 1))
    return round(ceil(round(value * 10**places, 6)) / 10**places if up else value, places)


def noise(times: Ints, speeds: Floats, window: int) -> float:
    """The speed that scatter alone does not reach. A slope never runs uphill: that is all noise."""
    known = np.isfinite(speeds)
    if not known.any():
        return 0.0
    apart = speeds[known][spaced(times[known], window)]
    changes = np.abs(np.diff(apart)) if len(apart) > 1 else np.abs(apart)
    deviation = 1.4826 * np.median(changes) / 2**0.5
    uphill = -np.quantile(speeds[known], 0.005)
    return rounded(float(max(NOISE_DEVIATIONS * deviation, 1.25 * uphill, 0.01)), up=True)


def direction(speeds: Floats) -> int:
    """Downhill is where both the whole record and its fastest moments went."""
    return -1 if np.nansum(speeds) < 0 and np.nansum(speeds**3) < 0 else 1


def set_goal(
    slopes: Sequence[Slope], sensor: str | None, velocity: float | None, horizon: int | None
) -> Goal:
    """Fills in from the data whatever was not given."""
    step = max((s.steps.get(sensor or _clock(s), 1) for s in slopes), default=1)
    if horizon is None:
        horizon = HORIZON if step <= HORIZON else ceil(1.1 * step / DAY) * DAY
    if sensor is None:
        return Goal(None, step, horizon)
    if 0.9 * step <= horizon < step:  # 30d is meant to reach the next monthly reading
        horizon = step
    if horizon < step:
        raise BadInput(
            f"{sensor} is read every {roughly(step)}, so nothing is known within a horizon of "
            f"{format_duration(horizon)}; give a longer one"
        )
    goal = Goal(sensor, step, horizon)
    each = [hindsight(slope, goal) for slope in slopes]
    times, speeds = (np.concatenate(column) for column in zip(*each, strict=True))
    sign = direction(speeds)
    least = max(noise(t, sign * v, goal.speed.window) for t, v in each)
    fast = velocity or _fast(times, sign * speeds, least, goal.gap + horizon)
    return Goal(sensor, step, horizon, fast, sign, least, velocity is None)


def _fast(times: Ints, speeds: Floats, noise: float, gap: int) -> float:
    """Where High begins, or Medium if High came too seldom to learn from. Never creep or noise."""
    creep = max(float(np.median(speeds)), 0) if len(speeds) else 0
    least = max(creep + noise, 1.25 * creep, 0.01)
    found = exact_kmeans(speeds)
    # A slope with two speeds still gets three clusters, and one may only halve the faster.
    alike = len(found.cuts) == 2 and found.centroids[2] < DISTINCT * found.centroids[1]
    cuts = [rounded(max(cut, least), up=True) for cut in found.cuts[: 2 - alike] or (least,)]
    often = [cut for cut in cuts if len(spells(times[speeds >= cut], gap)[0]) >= MIN_STORMS]
    return max(often or cuts[:1])


def rows(slope: Slope, goal: Goal) -> Ints:
    """Readings that are seconds apart say the same about the next days, so most are skipped."""
    return slope.rows(goal.sensor or _clock(slope), min(goal.horizon // 72, HOUR))


def _clock(slope: Slope) -> str:
    """Without a target, rows follow the sensor that saw the longest stretch of time."""
    seen = {name: int(series.every.sum()) for name, series in slope.series.items()}
    return max(slope.sensors("rain") or seen, key=seen.__getitem__, default="")


def hindsight(slope: Slope, goal: Goal) -> tuple[Ints, Floats]:
    """The target's speed wherever it is known, with held readings put back in their place."""
    times = rows(slope, goal)
    if not len(times):
        return times, np.zeros(0)
    series = copy(slope.series[goal.name])
    series.at = series.time
    speeds = goal.direction * goal.speed.compute(series, times).value
    return times[np.isfinite(speeds)], speeds[np.isfinite(speeds)]


def outcomes(slope: Slope, goal: Goal) -> Outcomes:
    """The truth at t is whether it happened in (t, t + horizon]."""
    times = rows(slope, goal)
    if goal.sensor is None:
        events = np.unique(np.array(slope.events or (), np.int64))
        truth = events.searchsorted(times + goal.horizon, "right") > events.searchsorted(
            times, "right"
        )
        # A list is taken to be complete for as long as the sensors ran.
        known = (truth | (times + goal.horizon <= times[-1:])) & (slope.events is not None)
        return Outcomes(times[known], truth[known], truth[known].astype(float), events)

    at, speeds = hindsight(slope, goal)
    share = speeds / goal.velocity_mm_per_day
    first, last = at.searchsorted(times, "right"), at.searchsorted(times + goal.horizon, "right")
    truth = _sums(share >= 1, first, last) > 0
    speaks_for = np.minimum(np.diff(at, prepend=at[:1] - goal.step), goal.speed.window)
    needed = COVERED * (goal.horizon // goal.step) * goal.step
    known = truth | (_sums(speaks_for, first, last) >= needed)
    response = _sums(np.clip(share, -1, 1), first, last) / np.maximum(last - first, 1)
    return Outcomes(times[known], truth[known], response[known], _onsets(at, share, goal))


def _onsets(at: Ints, share: Floats, goal: Goal) -> Ints:
    """The first fast row after a quiet week, where the week from it nets four fast days."""
    week = max(QUIET, goal.step * 3 // 2)
    starts = spells(at[share >= 1], week)[0]
    first = at.searchsorted(starts)
    last = at.searchsorted(starts + QUIET)
    watched = at.searchsorted(starts - week) < first
    onsets: Ints = starts[watched & (_sums(share, first, last) >= 4 / 7 * (last - first) - 1e-9)]
    return onsets


def _sums(values: Bools | Ints | Floats, first: Ints, last: Ints) -> Floats:
    running = np.concatenate([[0.0], np.cumsum(values)])
    sums: Floats = running[last] - running[first]
    return sums
