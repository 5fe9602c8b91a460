"""Weighs a sensor's trends against its noise, its creep and the thresholds."""

from functools import partial
from math import atan, degrees, radians, tan
from typing import NamedTuple

import numpy as np

from rules.criteria import EVIDENCE, SUBSIDED, Criteria, Finding
from rules.forecast import Forecast, combine
from rules.noise import creep_mm_per_day, noise_mm
from rules.readings import Bools, Floats, Ints
from rules.series import Series, edges
from rules.times import DAY, SECOND, iso, roughly
from rules.trends import STALEST, Trends

WANDER_MM = 10.0  # noise up to this may be correlated, so averaging is not trusted to reduce it
MOST_AVERAGED = 9  # readings, for noise beyond that
LURCHING = 25.0  # times the least movement, beyond which lurches cannot be wrong fixes
LEAST_CREEP = 1.0  # mm/day; against less, any movement would be a right angle


class Demand(NamedTuple):
    """Met by those `among` the trends whose speed is at least `least` mm/day."""

    among: Bools
    speed: Floats
    least: float
    angle: float | None = None  # if set, they must also accelerate, to this atan(v / v₀)


class Motion:
    """Positions are those of `rows`. Nothing here reads the series after it is made."""

    def __init__(self, series: Series, criteria: Criteria, rows: Ints, trends: Trends) -> None:
        self.criteria, self.trends, self.now = criteria, trends, series.time[rows]
        every = series.every[trends.row]
        self.noise = noise_mm(series, criteria, trends.end, every)
        averaged = self.noise / np.sqrt(np.minimum(trends.readings, MOST_AVERAGED))
        noise = np.maximum(np.minimum(self.noise, WANDER_MM), averaged)
        self.evident = {}
        for level, (share, noises) in EVIDENCE.items():
            burden = np.where(trends.lurching & (level != "yellow"), LURCHING, trends.burden)
            least = np.maximum(share * criteria.least_mm * burden, noises * noise)
            self.evident[level] = trends.sustained_mm >= least
        self.speeding = ~np.isnan(trends.failure)
        self.imminent = trends.failure - trends.end <= np.maximum(criteria.horizon, 3 * every)
        self.creep = np.full(len(trends), criteria.creep_mm_per_day or LEAST_CREEP)
        if criteria.creep_mm_per_day is None and self.speeding.any():
            measured = creep_mm_per_day(series, trends.end[self.speeding])
            self.creep[self.speeding] = np.maximum(measured, LEAST_CREEP)
        self.ongoing = _ongoing(series, trends, np.maximum(criteria.least_mm, 10 * self.noise))

    def findings(self, cleared: int) -> dict[str, Finding]:
        c, trends = self.criteria, self.trends
        yellow, orange, red = self.evident.values()
        new = (trends.start >= cleared) & self.ongoing
        moving = Demand(yellow, trends.speed, c.moving_mm_per_day)
        fast = Demand(orange, trends.speed, c.fast_mm_per_day)
        accelerating = Demand(orange, trends.speed, c.accelerating_mm_per_day, c.orange_angle)
        very_fast = Demand(red & new, trends.speed, c.very_fast_mm_per_day)
        failing = Demand(
            red & new & self.imminent, trends.latest_speed, c.fast_mm_per_day, c.red_angle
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

    def _reason(self, demand: Demand, words: str, position: int) -> str:
        trends = self.trends
        i = np.where(self._met(demand) & trends.at(position), demand.speed, 0).argmax()
        text = (
            f"{words}: {_rounded(demand.speed[i])} mm/day (threshold {demand.least:g}), "
            f"{trends.net_mm[i]:,.0f} mm in {roughly(trends.end[i] - trends.start[i])} "
            f"(noise {self.noise[i]:.1f} mm)"
        )
        if demand.angle is not None:
            angle = degrees(atan(demand.speed[i] / self.creep[i]))
            text += (
                f", up from {_rounded(trends.earlier_speed[i])} mm/day; "
                f"tangent angle {angle:.0f}° (threshold {demand.angle:g}°)"
            )
        if forecast := self.forecast(position):
            earliest, likely, latest = (iso(time // SECOND * SECOND) for time in forecast)
            text += f"; failure forecast for {likely}, between {earliest} and {latest}"
        return text


def _rounded(speed: float) -> str:
    return f"{speed:,.{int(speed < 10)}f}"


def _ongoing(series: Series, trends: Trends, visible_mm: Floats) -> Bools:
    """Whether the latest readings still show each trend, which a long window only remembers."""
    takes = (visible_mm / trends.speed * DAY).astype(np.int64)
    then = series.taken(edges(trends.end, np.maximum(takes, series.every[trends.row]), STALEST))
    then = np.minimum(then, trends.row)
    moved = (series.value(trends.row) - series.value(then)) * trends.direction
    expected = trends.speed * (series.time[trends.row] - series.time[then]) / DAY
    ongoing: Bools = (then == 0) | (moved >= expected / 4)
    return ongoing
