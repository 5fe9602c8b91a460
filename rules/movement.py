"""Movement criteria, which need no model.

    moving        yellow   sustained movement above the noise
    step          yellow   a sudden displacement that held
    fast          orange   sustained and fast
    accelerating  orange   sustained, speeding up, and well above the steady creep
    displaced     orange   a step too large for a wrong fix
    jumped        orange   a large unconfirmed jump, then silence
    very fast     red      far above the noise, and very fast
    failing       red      far above the noise, fast and accelerating
    gone          red      a step of a metre
    lost          red      silence while accelerating

All are functions of the series alone, so one time or a million give the same answers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import atan, degrees, radians, tan

import numpy as np

from rules.forecast import Forecast, combine
from rules.levels import CLEAR, HOLDS, UNKNOWN, Check, Raised
from rules.noise import creep_mm_per_day, noise_mm
from rules.readings import Bools, Floats, Ints
from rules.series import Series, edges
from rules.settings import setting
from rules.steps import find_steps, rezeroed
from rules.times import DAY, iso, roughly
from rules.trends import STALEST, Trends, find_trends

__all__ = ["Assessment", "Criteria", "Forecast", "assess"]


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The `movement` section of the site file."""

    moving_mm_per_day: float = setting(
        3.0, "Sustained movement at this speed is yellow.", low=0.1, high=10_000
    )
    accelerating_mm_per_day: float = setting(
        10.0, "From this speed, accelerating movement is orange.", low=0.1, high=10_000
    )
    fast_mm_per_day: float = setting(
        48.0, "This speed is orange if steady, and red if accelerating.", low=1, high=100_000
    )
    very_fast_mm_per_day: float = setting(
        500.0, "This speed is red even if steady.", low=1, high=1_000_000
    )
    orange_angle: float = setting(
        80.0, "The tangent angle, in degrees, that acceleration needs for orange.", low=45, high=89
    )
    red_angle: float = setting(
        85.0, "The tangent angle, in degrees, that acceleration needs for red.", low=45, high=89
    )
    least_mm: float = setting(
        20.0,
        "The least movement that can be red. Orange needs three quarters of it, yellow half.",
        low=1,
        high=10_000,
    )
    jump_mm: float = setting(
        100.0, "An unconfirmed jump this large, then silence, is orange.", low=5, high=100_000
    )
    gone_mm: float = setting(
        1000.0, "A confirmed step this large is red, and half of it orange.", low=20, high=100_000
    )
    noise_mm: float | None = setting(
        None, "The standard deviation of readings at rest. Measured if unset.", low=0, high=10_000
    )
    creep_mm_per_day: float | None = setting(
        None, "The steady creep, for the tangent angle. Measured if unset.", low=0.01, high=10_000
    )


# What each level asks of a movement: a share of `least_mm`, and a multiple of the noise.
EVIDENCE: dict[Raised, tuple[float, float]] = {
    "yellow": (0.5, 6.0),
    "orange": (0.75, 9.0),
    "red": (1.0, 11.0),
}
WANDER_MM = 10.0  # noise up to this may be correlated, so averaging is not trusted to reduce it
MOST_AVERAGED = 9
LEAST_CREEP = 1.0  # mm/day; against less, any movement would be a right angle


@dataclass(frozen=True)
class Assessment:
    checks: list[Check]
    speed_mm_per_day: Floats  # the fastest speed that clears the noise, unsigned; otherwise 0
    forecast: Callable[[int], Forecast | None]


@dataclass(frozen=True)
class Finding:
    """Where a criterion is met, and why, by position among the distinct rows."""

    holds: Bools
    reason: Callable[[int], str]


def assess(
    sensor: str,
    series: Series,
    criteria: Criteria,
    times: Ints,
    silent: Bools,
    jump_mm: Floats,
    cleared: int,
) -> Assessment:
    """Judge one sensor at each of `times`, which ascend."""
    every_row = series.row(times)
    fresh = np.append(True, every_row[1:] != every_row[:-1])
    rows, index = every_row[fresh], fresh.cumsum() - 1
    current = series.current(times, every_row)
    motion = Motion(series, criteria, rows, cleared)
    found = motion.findings() | _steps(series, criteria, rows, cleared)
    moving, accelerating, fast, seen = _watched(series, criteria, rows)[:, index] & current

    def check(name: str, level: Raised, watched: Bools, live: Bools = current) -> Check:
        state = np.where(watched, np.int8(CLEAR), np.int8(UNKNOWN))
        if name in found:
            state[found[name].holds[index] & live] = HOLDS
        return Check(f"{sensor} {name}", level, (sensor,), state, partial(reason, name))

    def reason(name: str, position: int) -> str:
        if name == "jumped":
            return (
                f"{sensor} jumped {abs(jump_mm[position]):.0f} mm "
                f"(threshold {criteria.jump_mm:g} mm) and then fell silent"
            )
        return f"{sensor} {found[name].reason(int(index[position]))}"

    jumped = check("jumped", "orange", current)
    if silent.any():
        last = series.value(every_row)
        large = (np.abs(jump_mm) >= criteria.jump_mm) & ~rezeroed(last, last + jump_mm)
        jumped.state[silent & large & (series.at[every_row] > cleared)] = HOLDS
    checks = [
        check("moving", "yellow", moving),
        check("step", "yellow", seen),
        check("fast", "orange", fast),
        check("accelerating", "orange", accelerating),
        check("displaced", "orange", seen),
        jumped,
        check("very fast", "red", fast),
        check("failing", "red", fast),
        check("gone", "red", seen),
        check("lost", "red", current, live=silent),
    ]
    return Assessment(
        checks,
        motion.speed()[index] * current,
        lambda position: motion.forecast(int(index[position])) if current[position] else None,
    )


def _noise(series: Series, criteria: Criteria, ends: Ints, rows: Ints) -> Floats:
    if criteria.noise_mm is not None:
        return np.full(len(ends), criteria.noise_mm)
    return noise_mm(series, ends, series.every[rows], STALEST)


def _watched(series: Series, criteria: Criteria, rows: Ints) -> Bools:
    """Whether there has been no long gap in the time that each speed takes to show.

    The speeds are moving, accelerating, fast and sudden.
    """
    speeds = criteria.moving_mm_per_day, criteria.accelerating_mm_per_day, criteria.fast_mm_per_day
    takes = np.array([*(int(criteria.least_mm / speed * DAY) for speed in speeds), 0])
    time = series.time[rows]
    third = np.maximum(takes[:, None] // 3, 3 * series.every[rows])
    bounds = series.taken(edges(time, np.arange(1, 4)[:, None, None] * third))
    filled = (bounds[1:] < bounds[:-1]) | (bounds[:-1] == 0)
    watched: Bools = filled.all(0) & (time - series.joined[rows] >= 2 * third)
    watched &= series.count[rows] >= 8
    return watched


def _steps(series: Series, criteria: Criteria, rows: Ints, cleared: int) -> dict[str, Finding]:
    steps = find_steps(series, rows, min(criteria.least_mm, criteria.gone_mm / 2))
    if not len(steps.position):
        return {}
    stepped = rows[steps.position]
    noise = _noise(series, criteria, series.time[stepped], stepped)

    def finding(level: Raised, least: float, speed: float) -> Finding:
        limit = np.maximum(least, EVIDENCE[level][1] * noise)
        met = (steps.size_mm >= limit) & (steps.speed >= speed)
        if level == "red":
            met &= steps.since >= cleared

        def reason(position: int) -> str:
            i = steps.position.searchsorted(position)
            within = roughly(series_time[i] - steps.since[i])
            return (
                f"moved {steps.size_mm[i]:.0f} mm within {within} "
                f"(threshold {limit[i]:.0f} mm, noise {noise[i]:.1f} mm)"
            )

        holds = np.zeros(len(rows), bool)
        holds[steps.position[met]] = True
        return Finding(holds, reason)

    series_time = series.time[stepped]
    return {
        "step": finding("yellow", criteria.least_mm, criteria.moving_mm_per_day),
        "displaced": finding("orange", criteria.gone_mm / 2, criteria.fast_mm_per_day),
        "gone": finding("red", criteria.gone_mm, criteria.very_fast_mm_per_day),
    }


class Motion:
    """A sensor's trends, weighed against its noise and creep."""

    def __init__(self, series: Series, criteria: Criteria, rows: Ints, cleared: int) -> None:
        self.criteria, self.count, self.now = criteria, len(rows), series.time[rows]
        slowest = min(
            criteria.moving_mm_per_day,
            criteria.accelerating_mm_per_day,
            criteria.fast_mm_per_day,
            criteria.very_fast_mm_per_day,
        )
        least = EVIDENCE["yellow"][0] * criteria.least_mm
        self.trends = trends = find_trends(series, rows, least, slowest)
        if trends is None:
            return
        self.noise = _noise(series, criteria, trends.end, trends.row)
        averaged = self.noise / np.sqrt(np.minimum(trends.readings, MOST_AVERAGED))
        noise = np.maximum(np.minimum(self.noise, WANDER_MM), averaged)
        self.evident = {
            level: trends.sustained_mm
            >= np.maximum(share * criteria.least_mm * trends.burden, multiple * noise)
            for level, (share, multiple) in EVIDENCE.items()
        }
        self.speeding = ~np.isnan(trends.failure)
        self.creep = np.full(len(trends), criteria.creep_mm_per_day or LEAST_CREEP)
        if criteria.creep_mm_per_day is None and self.speeding.any():
            measured = creep_mm_per_day(series, trends.end[self.speeding])
            self.creep[self.speeding] = np.maximum(measured, LEAST_CREEP)
        self.new = trends.start >= cleared
        self.ongoing = _ongoing(series, trends, np.maximum(criteria.least_mm, 10 * self.noise))

    def findings(self) -> dict[str, Finding]:
        if self.trends is None:
            return {}
        trends, c, evident = self.trends, self.criteria, self.evident
        red = evident["red"] & self.new & self.ongoing
        accelerating = evident["orange"] & self._steeper(trends, c.orange_angle)
        failing = red & self._steeper(trends, c.red_angle)
        # Fast movement that speeds up is orange already, whatever its angle.
        lost = evident["orange"] & self.speeding & self.new & self.ongoing
        lost &= accelerating | (trends.speed >= c.fast_mm_per_day)
        slower = min(c.accelerating_mm_per_day, c.fast_mm_per_day)
        table = {
            "moving": (evident["yellow"], c.moving_mm_per_day, "is moving", None),
            "fast": (evident["orange"], c.fast_mm_per_day, "is moving fast", None),
            "accelerating": (
                accelerating,
                c.accelerating_mm_per_day,
                "is accelerating",
                c.orange_angle,
            ),
            "very fast": (red, c.very_fast_mm_per_day, "is moving very fast", None),
            "failing": (failing, c.fast_mm_per_day, "is fast and accelerating", c.red_angle),
            "lost": (lost, slower, "fell silent while accelerating", None),
        }
        found = {}
        for name, (chosen, speed, words, angle) in table.items():
            if (met := chosen & (trends.speed >= speed)).any():
                reason = partial(self._reason, trends, met, words, speed, angle)
                found[name] = Finding(trends.spread(met, self.count), reason)
        return found

    def speed(self) -> Floats:
        fastest = np.zeros(self.count)
        if self.trends is not None:
            chosen = self.evident["yellow"]
            first, length = self.trends.first[chosen], (self.trends.last - self.trends.first + 1)
            length = length[chosen]
            positions = np.repeat(first - length.cumsum() + length, length) + np.arange(
                length.sum()
            )
            np.maximum.at(fastest, positions, np.repeat(self.trends.speed[chosen], length))
        return fastest

    def forecast(self, position: int) -> Forecast | None:
        if (trends := self.trends) is None:
            return None
        fits = trends.at(position) & self.speeding & self.evident["yellow"] & self.ongoing
        if not fits.any():
            return None
        return combine(int(self.now[position]), trends.failure[fits], trends.step[fits])

    def _steeper(self, trends: Trends, angle: float) -> Bools:
        steeper: Bools = self.speeding & (trends.speed >= tan(radians(angle)) * self.creep)
        return steeper

    def _reason(
        self,
        trends: Trends,
        met: Bools,
        words: str,
        threshold: float,
        angle: float | None,
        position: int,
    ) -> str:
        i = np.where(met & trends.at(position), trends.speed, 0).argmax()
        text = (
            f"{words}: {trends.speed[i]:,.0f} mm/day (threshold {threshold:g}), "
            f"{trends.net_mm[i]:,.0f} mm in {roughly(trends.end[i] - trends.start[i])} "
            f"(noise {self.noise[i]:.1f} mm)"
        )
        if angle is not None:
            reached = degrees(atan(trends.speed[i] / self.creep[i]))
            text += (
                f", up from {trends.earlier_speed[i]:,.0f} mm/day; "
                f"tangent angle {reached:.0f}° (threshold {angle:g}°)"
            )
        if forecast := self.forecast(position):
            earliest, likely, latest = (iso(time // 1000 * 1000) for time in forecast)
            text += f"; failure forecast for {likely}, between {earliest} and {latest}"
        return text


def _ongoing(series: Series, trends: Trends, visible_mm: Floats) -> Bools:
    """Whether the latest readings still show each trend, which a long window only remembers."""
    takes = (visible_mm / trends.speed * DAY).astype(np.int64)
    then = series.taken(edges(trends.end, np.maximum(takes, series.every[trends.row]), STALEST))
    then = np.minimum(then, trends.row)
    moved = (series.value(trends.row) - series.value(then)) * trends.direction
    expected = trends.speed * (series.time[trends.row] - series.time[then]) / DAY
    ongoing: Bools = (then == 0) | (moved >= expected / 4)
    return ongoing
