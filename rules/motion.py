"""Weighs a sensor's trends against its noise, its creep and the thresholds."""

from functools import partial
from math import atan, degrees, radians, tan
from typing import NamedTuple

import numpy as np

from rules.criteria import EVIDENCE, SUBSIDED, Criteria, Finding
from rules.forecast import Forecast, combine
from rules.noise import creep_mm_per_day, noise_mm
from rules.readings import Bools, Floats, Ints, Kind
from rules.series import Series, edges
from rules.times import DAY, SECOND, iso, roughly
from rules.trends import STALEST, Trends

WANDER_MM = 10.0  # noise up to this may be correlated, so averaging is not trusted to reduce it
GNSS_MM = 4.0  # the least noise for orange and red: multipath can be too smooth to measure
MOST_AVERAGED = 9  # readings, for noise beyond that
LURCHING = 25.0  # times the least movement, beyond which lurches cannot be wrong fixes
LEAST_CREEP = 1.0  # mm/day; against less, any movement would be a right angle
# Steady movement lifts a sensor clear of its noise, but says nothing of whether it is faster than
# a threshold, or than before. Each of those must clear the noise by itself, this many times.
PROOF = 3.0
FAILING_BEND, FAILING_SUSTAINED = 7.0, 9.0  # times the noise; both together make a red


class Demand(NamedTuple):
    """Met by those `among` the trends whose speed is at least `least` mm/day."""

    among: Bools
    speed: Floats
    least: float
    angle: float | None = None  # if set, they must also accelerate, to this atan(v / v₀)


class Motion:
    """Positions are those of `rows`. Nothing here reads the series after it is made."""

    def __init__(
        self, kind: Kind, series: Series, criteria: Criteria, rows: Ints, trends: Trends
    ) -> None:
        self.criteria, self.trends, self.now = criteria, trends, series.time[rows]
        every = series.every[trends.row]
        self.noise = noise_mm(series, criteria, trends.end, every, trends.end - trends.start)
        averaged = self.noise / np.sqrt(np.minimum(trends.readings, MOST_AVERAGED))
        measured = np.maximum(np.minimum(self.noise, WANDER_MM), averaged)
        noise = np.maximum(measured, GNSS_MM * (kind == "gnss" and criteria.noise_mm is None))
        self.evident = {}
        for level, (share, noises) in EVIDENCE.items():
            loud = level != "yellow"
            burden = np.where(trends.lurching & loud, LURCHING, trends.burden)
            least = np.maximum(
                share * criteria.least_mm * burden, noises * (noise if loud else measured)
            )
            self.evident[level] = trends.sustained_mm >= least
        proven = (trends.recent_mm - PROOF * noise) / trends.recent_days
        self.proven_speed = np.minimum(trends.speed, proven)
        bend = np.maximum(PROOF * noise, np.minimum(criteria.least_mm, trends.net_mm / 4))
        self.speeding = ~np.isnan(trends.failure) & (trends.bend_mm >= bend)
        self.runaway = _runaway(trends, noise, criteria.least_mm)
        self.imminent = trends.failure - trends.end <= np.maximum(criteria.horizon, 3 * every)
        self.creep = np.full(len(trends), criteria.creep_mm_per_day or LEAST_CREEP)
        if criteria.creep_mm_per_day is None and self.speeding.any():
            creep = creep_mm_per_day(series, trends.end[self.speeding])
            self.creep[self.speeding] = np.maximum(creep, LEAST_CREEP)
        self.ongoing = _ongoing(series, trends, np.maximum(criteria.least_mm, 10 * self.noise))

    def findings(self, cleared: int) -> dict[str, Finding]:
        c, trends = self.criteria, self.trends
        yellow, orange, red = self.evident.values()
        new = (trends.start >= cleared) & self.ongoing
        moving = Demand(yellow, trends.speed, c.moving_mm_per_day)
        fast = Demand(orange, self.proven_speed, c.fast_mm_per_day)
        accelerating = Demand(orange, trends.speed, c.accelerating_mm_per_day, c.orange_angle)
        very_fast = Demand(red & new, self.proven_speed, c.very_fast_mm_per_day)
        failing = Demand(
            self.runaway & new & self.imminent, trends.latest_speed, c.fast_mm_per_day, c.red_angle
        )
        # Fast movement is orange already, so it need only speed up, at whatever angle.
        hastening = self._met(accelerating) | (self._met(fast) & self.speeding)
        lost = Demand(new & hastening, trends.speed, min(accelerating.least, fast.least))
        table = {
            "moving": (moving, "is moving"),
            "fast": (fast, "is moving fast"),
            "accelerating": (accelerating, "is accelerating"),
            "very fast": (very_fast, "is moving very fast"),
            "failing": (failing, "is fast and accelerating"),
            "lost": (lost, "fell silent while accelerating"),
        }
        return {
            name: Finding(trends.spread(met, len(self.now)), partial(self._reason, demand, words))
            for name, (demand, words) in table.items()
            if (met := self._met(demand)).any()
        }

    def quickening(self) -> Bools:
        """Where movement is close enough to accelerating that it cannot be said to have stopped."""
        c, trends = self.criteria, self.trends
        least = np.maximum(c.accelerating_mm_per_day, tan(radians(c.orange_angle)) * self.creep)
        near = self.evident["yellow"] & (trends.speed >= SUBSIDED * least)
        near &= trends.speed >= trends.earlier_speed / SUBSIDED
        return trends.spread(near, len(self.now))

    def speed(self) -> Floats:
        """The fastest that clears the noise at each position, or 0."""
        chosen = self.evident["yellow"]
        first = self.trends.first[chosen]
        length = self.trends.last[chosen] - first + 1
        positions = np.repeat(first - length.cumsum() + length, length) + np.arange(length.sum())
        fastest = np.zeros(len(self.now))
        np.maximum.at(fastest, positions, np.repeat(self.trends.speed[chosen], length))
        return fastest

    def forecast(self, position: int) -> Forecast | None:
        trends, now = self.trends, int(self.now[position])
        fits = trends.at(position) & self.evident["yellow"] & self.ongoing & ~trends.lurching
        fits &= trends.failure > now - trends.step  # a line that the slope has outlived is wrong
        return combine(now, trends.failure[fits], trends.step[fits]) if fits.any() else None

    def _met(self, demand: Demand) -> Bools:
        met = demand.among & (demand.speed >= demand.least)
        if demand.angle is not None:
            met &= self.speeding & (demand.speed >= tan(radians(demand.angle)) * self.creep)
        return met

    def _reason(self, demand: Demand, words: str, position: int, scale: float) -> str:
        trends = self.trends
        i = np.where(self._met(demand) & trends.at(position), demand.speed, 0).argmax()
        speed = max(demand.speed[i], trends.speed[i])  # as measured, with nothing off for noise
        text = (
            f"{words}: {_rounded(scale * speed)} mm/day (threshold {scale * demand.least:g}), "
            f"{scale * trends.net_mm[i]:,.0f} mm in {roughly(trends.end[i] - trends.start[i])} "
            f"(noise {scale * self.noise[i]:.1f} mm)"
        )
        if demand.angle is not None:
            angle = degrees(atan(speed / self.creep[i]))
            text += (
                f", up from {_rounded(scale * trends.earlier_speed[i])} mm/day; "
                f"tangent angle {angle:.0f}° (threshold {demand.angle:g}°)"
            )
            if forecast := self.forecast(position):
                text += f"; failure forecast for {iso(forecast.likely // SECOND * SECOND)}"
        return text


def _rounded(speed: float) -> str:
    return f"{speed:,.{int(speed < 10)}f}"


def _runaway(trends: Trends, noise: Floats, least_mm: float) -> Bools:
    """Whether each trend is large enough, and bent enough, for its acceleration to be red."""
    least = least_mm * np.where(trends.lurching, LURCHING, trends.burden)
    # A daily cycle, perhaps not yet measured, can bend half a day by the least movement.
    cycle = least_mm * np.minimum(2 * (trends.end - trends.start) / DAY, 1)
    large = trends.sustained_mm >= np.maximum(least, FAILING_SUSTAINED * noise)
    wander = FAILING_BEND * np.minimum(noise, WANDER_MM)
    runaway: Bools = large & (trends.bend_mm >= np.maximum(cycle, wander))
    return runaway


def _ongoing(series: Series, trends: Trends, visible_mm: Floats) -> Bools:
    """Whether the latest readings still show each trend, which a long window only remembers."""
    takes = (visible_mm / trends.speed * DAY).astype(np.int64)
    then = series.taken(edges(trends.end, np.maximum(takes, series.every[trends.row]), STALEST))
    then = np.minimum(then, trends.row)
    moved = (series.value(trends.row) - series.value(then)) * trends.direction
    expected = trends.speed * (series.time[trends.row] - series.time[then]) / DAY
    ongoing: Bools = (then == 0) | (moved >= expected / 4)
    return ongoing
