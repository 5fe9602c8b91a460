"""Sudden displacements that later readings confirm, whatever the slope does next."""

import numpy as np

from rules.criteria import EVIDENCE, Criteria, Finding
from rules.levels import Raised
from rules.noise import noise_mm
from rules.readings import Bools, Floats, Ints
from rules.series import Series, edges
from rules.times import DAY, HOUR, MINUTE, SECOND, roughly
from rules.trends import FIRST_READINGS

# More than yellow takes this many readings in a row, none much short of the one before, and one
# more where they are seconds apart. Two spikes in a row are not so rare.
CONFIRMING = 3
SHORT_OF = 0.8
# A reading that is back where it stood this long ago has ended a fault, not begun a movement.
EARLIER = np.array(
    [0, 15 * SECOND, 2 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 4 * DAY, 16 * DAY]
)
NEAR_ZERO = 0.1  # of the value before
DISPLACED = 0.6  # of `gone_mm`: beyond the half metre that a knock or a wrong fix can reach


def rezeroed(before: Floats, after: Floats) -> Bools:
    return np.abs(after) <= NEAR_ZERO * np.abs(before)


def step_findings(
    series: Series,
    criteria: Criteria,
    rows: Ints,
    cleared: int,
    may_be_base: Bools,
    least_mm: float,
) -> dict[str, Finding]:
    """Compares the confirming readings with the one before them, or a minute before if older.

    A base station that surveys itself in again shifts its rovers by metres, once. So where a step
    `may_be_base`, it is red only if the readings go on moving.
    """
    time, value = series.time[rows], series.value(rows)
    confirming = CONFIRMING + (series.every[rows] < MINUTE)
    before = np.minimum(series.taken(edges(time, np.array(MINUTE))), rows - confirming)
    before = np.maximum(before, rows > 0)
    least = min(least_mm, criteria.jump_mm, DISPLACED * criteria.gone_mm)
    found = np.flatnonzero(np.abs(value - series.value(before)) >= least)
    if not len(found):
        return {}
    now, then = rows[found], before[found]
    real = (series.joined[then] == series.joined[now]) & (series.count[now] >= FIRST_READINGS)
    real &= ~rezeroed(series.value(then), value[found])
    since = series.time[then]
    elapsed = np.maximum(time[found] - since, 1)
    earlier = series.taken(edges(time[found, None], elapsed[:, None] + EARLIER))
    comparable = (earlier > 0) & (series.joined[earlier] == series.joined[now, None])
    earlier = np.where(comparable, np.minimum(earlier, then[:, None]), then[:, None])
    earlier[:, 0] = then
    back = np.minimum(np.arange(CONFIRMING + 1), confirming[found, None] - 1)
    latest = series.value(np.maximum(now[:, None] - back, 0))
    distance = np.abs(latest[:, :, None] - series.value(earlier)[:, None, :]).min(2) * real[:, None]
    held = (distance[:, :-1] >= SHORT_OF * distance[:, 1:]).all(1)
    seen, confirmed = distance[:, 0], distance.min(1) * held
    noise = noise_mm(series, criteria, time[found], series.every[now], elapsed)
    new = since >= cleared
    onward = seen - confirmed >= np.maximum(criteria.jump_mm, EVIDENCE["red"].noises * noise)
    gone = confirmed * (new & (onward | ~may_be_base[found]))

    def finding(size: Floats, level: Raised, least: float, speed: float, then: str = "") -> Finding:
        threshold = np.maximum(least, EVIDENCE[level].noises * noise)
        holds = np.zeros(len(rows), bool)
        # Over a gap, or between sparse readings, ordinary creep adds up to a step.
        holds[found] = (size >= threshold) & (size / elapsed * DAY >= speed)

        def reason(position: int, scale: float) -> str:
            i = found.searchsorted(position)
            return (
                f"moved {scale * size[i]:,.0f} mm within {roughly(elapsed[i])} "
                f"(threshold {scale * threshold[i]:,.0f} mm, noise {scale * noise[i]:.1f} mm){then}"
            )

        return Finding(holds, reason)

    c = criteria
    return {
        "step": finding(seen, "yellow", least_mm, c.moving_mm_per_day),
        "displaced": finding(confirmed, "orange", DISPLACED * c.gone_mm, c.fast_mm_per_day),
        "jumped": finding(seen * new, "orange", c.jump_mm, c.fast_mm_per_day, " and fell silent"),
        "gone": finding(gone, "red", c.gone_mm, c.very_fast_mm_per_day),
    }
