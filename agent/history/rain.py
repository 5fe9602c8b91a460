"""Rain in its three written forms, as increments that each know the time they cover."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from agent.site import Sensor
from rules.counter import Counter
from rules.readings import Floats, Ints, Readings
from rules.times import MINUTE

DRY_STEP = 5 * MINUTE  # fine enough for a window of an hour to be known at any instant
MAX_DRY_READINGS = 10_000_000


def looks_cumulative(values: Floats) -> bool:
    """After a wet row, increments fall as often as they rise. A total hardly ever falls."""
    change = np.diff(values)[values[:-1] > 0]
    rises, falls = int((change > 0).sum()), int((change < 0).sum())
    # A storm may build in a few steps. A total that is mostly zero has to show more than that.
    least = 2 if 2 * len(change) >= len(values) else 6
    return rises >= least and rises > 1.5 * falls and falls <= 0.1 * len(change)


def from_totals(time: Ints, total: Floats, every: Ints, sensor: Sensor, zone: ZoneInfo) -> Readings:
    """What a station's `Counter` makes of them. It is asked only where there is any doubt."""
    counter = Counter(sensor.modulus, sensor.ceiling, sensor.max_mm_per_hour)
    rise = np.diff(total, prepend=np.nan)
    rain, span = np.round(rise, 6), np.diff(time, prepend=time[0])
    flags = np.zeros(len(time), np.int64)
    row = 0
    for doubtful in np.flatnonzero(~counter.is_plain(rise, total)).tolist():
        if doubtful > row:
            counter.skip_to(int(time[doubtful - 1]), float(total[doubtful - 1]))
            row = doubtful
        while row < len(time) and (row == doubtful or counter.total != total[row - 1]):
            now = int(time[row])
            due = counter.clear_due(now, sensor.clears_at, zone)
            reading = counter.take(now, float(total[row]), int(every[row]), due)
            rain[row], span[row], flags[row] = reading.value, reading.span, reading.flags
            row += 1
    return Readings(time, rain, every, span, flags)


def from_tips(logs: Sequence[tuple[Ints, Floats]], every: int | None) -> Readings:
    """Each log is the times of its rows and the rain at each. Between logs, rain is unknown."""
    step = every or DRY_STEP
    parts: list[Readings] = []
    for time, rain in sorted(logs, key=lambda log: log[0][0]):
        start, end = int(time[0]), int(time[-1])
        overlaps = bool(parts) and start <= parts[-1].time[-1]
        start = int(parts[-1].time[-1]) if overlaps else start
        if overlaps and end <= start:
            continue
        dry = np.arange(start // step * step + step, end, step)
        new = time > start if overlaps else time >= start
        times, place = np.unique(np.concatenate([time[new], dry]), return_inverse=True)
        sums = np.bincount(place[: new.sum()], rain[new], len(times))
        parts.append(Readings.of(times, sums.round(6), step, np.diff(times, prepend=start)))
    return Readings.concat(parts)


def tips_between(count: Floats) -> Floats:
    """From a running count, whose first row is only its baseline. A relaunch counts from 0."""
    rise = np.diff(count, prepend=count[0])
    return np.where(rise < 0, np.where(count < (count - rise) / 2, count, 0), rise)
