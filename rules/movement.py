"""Movement criteria, which need no model.

    moving        yellow   sustained movement above the noise
    step          yellow   a sudden displacement
    fast          orange   sustained and fast
    accelerating  orange   sustained, speeding up, and well above the steady creep
    displaced     orange   a step too large for a wrong fix
    jumped        orange   a large jump, then silence
    very fast     red      far above the noise, and very fast
    failing       red      far above the noise, fast and accelerating
    gone          red      a step so large that the slope has gone, unless a GNSS base may have
    lost          red      silence while orange and accelerating

They keep no state, so asking about one time or a million gives the same answers. An antenna's
movement aside meets the same criteria, at ASIDE_ERROR times their sizes and speeds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rules.criteria import EVIDENCE, SUBSIDED, Criteria
from rules.forecast import Forecast
from rules.levels import CLEAR, HOLDS, RANK, UNKNOWN, Check, Raised
from rules.motion import Motion
from rules.positions import ASIDE_ERROR
from rules.readings import Bools, Floats, Ints
from rules.series import LONGEST_LOOK_BACK, Series, edges
from rules.steps import rezeroed, step_findings
from rules.times import DAY
from rules.track import Track
from rules.trends import FIRST_READINGS, find_trends

__all__ = ["Assessment", "Criteria", "Forecast", "assess_track"]


@dataclass(frozen=True)
class Assessment:
    checks: list[Check]
    speed_mm_per_day: Floats  # the fastest speed that clears the noise, unsigned; otherwise 0
    forecast: Callable[[int], Forecast | None]


def assess_track(
    sensor: str, track: Track, criteria: Criteria, times: Ints, silent: Bools, cleared: int
) -> Assessment:
    """Judge one sensor at each of `times`, which ascend.

    Only movement since `cleared` can be red.
    """
    along = _assess(sensor, track, criteria, times, silent, cleared, aside=False)
    if track.aside is None:
        return along
    aside = _assess(sensor, track.aside, criteria, times, silent, cleared, aside=True)
    return Assessment(
        along.checks + aside.checks,
        np.maximum(along.speed_mm_per_day, aside.speed_mm_per_day),
        lambda at: along.forecast(at) or aside.forecast(at),
    )


def _assess(
    sensor: str,
    track: Track,
    criteria: Criteria,
    times: Ints,
    silent: Bools,
    cleared: int,
    *,
    aside: bool,
) -> Assessment:
    kind, series = track.kind, track.series
    jump_mm = track.heard.jump[track.heard.last(times)]  # one that screening still holds
    subject, scale = (f"{sensor} (in height or sideways)", ASIDE_ERROR) if aside else (sensor, 1.0)
    latest = series.row(times)
    current = series.current(times, latest)
    fresh = np.append(True, latest[1:] != latest[:-1])
    rows, index = latest[fresh], fresh.cumsum() - 1

    trends = find_trends(
        series, rows, EVIDENCE["yellow"].share * criteria.least_mm, criteria.slowest
    )
    motion = Motion(kind, series, criteria, rows, trends) if trends else None
    speed = motion.speed() if motion else np.zeros(len(rows))
    may_be_base = (speed < criteria.accelerating_mm_per_day) & (kind == "gnss")
    least_step = criteria.jump_mm if aside else criteria.least_mm  # or wrong fixes count twice
    found = step_findings(series, criteria, rows, cleared, may_be_base, least_step)
    found |= motion.findings(cleared) if motion else {}
    unconfirmed = silent & (np.abs(jump_mm) >= criteria.jump_mm)
    if unconfirmed.any():
        last = series.value(latest)
        unconfirmed &= ~rezeroed(last, last + jump_mm) & (series.at[latest] > cleared)
        unconfirmed &= series.count[latest] >= FIRST_READINGS

    gravest = np.zeros(len(times), np.int8)  # the rank of the highest level that holds

    def reason(name: str, level: Raised, position: int) -> str:
        if name == "jumped" and unconfirmed[position]:
            size, threshold = scale * abs(jump_mm[position]), scale * criteria.jump_mm
            return f"{subject} jumped {size:,.0f} mm (threshold {threshold:g} mm) and fell silent"
        text = found[name].reason(int(index[position]), scale)
        if gravest[position] > RANK[level]:
            text = text.partition(" (")[0]  # the graver check gives the particulars
        return f"{subject} {text}"

    def check(name: str, level: Raised, watched: Bools, applies: Bools = current) -> Check:
        state = np.where(watched, np.int8(CLEAR), np.int8(UNKNOWN))
        if name in found:
            state[found[name].holds[index] & applies] = HOLDS
        if name == "jumped":
            state[unconfirmed] = HOLDS
        gravest[state == HOLDS] = RANK[level]
        return Check(f"{subject} {name}", level, (sensor,), state, partial(reason, name, level))

    slow, fast, accelerating, sudden = _watched(series, criteria, rows)[:, index] & current
    if motion:
        accelerating &= ~motion.quickening()[index]
    checks = [  # in rising order
        check("moving", "yellow", slow),
        check("step", "yellow", sudden),
        check("fast", "orange", fast),
        check("accelerating", "orange", accelerating),
        check("displaced", "orange", sudden),
        check("jumped", "orange", sudden, applies=silent),
        check("very fast", "red", fast),
        check("failing", "red", fast),
        check("gone", "red", sudden),
        check("lost", "red", sudden, applies=silent),
    ]
    return Assessment(
        checks,
        scale * speed[index] * current,
        lambda at: motion.forecast(int(index[at])) if motion and current[at] else None,
    )


def _watched(series: Series, criteria: Criteria, rows: Ints) -> Bools:
    """Whether finding nothing means anything: for slow, fast, accelerating and sudden movement.

    Each speed takes a time to show, in which there must have been no long gap and no join.
    Slow and fast movement must also be seen to have slowed, however young the sensor, since
    a trend that is near the noise comes and goes.
    """
    c = criteria
    speeds = np.array([c.moving_mm_per_day, c.fast_mm_per_day, c.accelerating_mm_per_day, np.inf])
    time, takes = series.time[rows], (c.least_mm / speeds * DAY).astype(np.int64)
    third = np.maximum(takes[:, None] // 3, 3 * series.every[rows]).clip(max=LONGEST_LOOK_BACK // 3)
    one, two, three = series.taken(edges(time, np.arange(1, 4)[:, None, None] * third))
    watched: Bools = ((two < one) | (one == 0)) & ((three < two) | (two == 0))
    watched &= (time - series.joined[rows] >= 2 * third) & (series.count[rows] >= FIRST_READINGS)
    old, new = series.means(two[:2], one[:2], rows), series.means(one[:2], rows, rows)
    limit = SUBSIDED * speeds[:2, None] * (new.time - old.time) / DAY
    watched[:2] &= (old.count > 0) & (np.abs(new.value - old.value) < limit)
    return watched
