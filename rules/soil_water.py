"""The Japan Meteorological Agency's soil water index: the water in three stacked tanks.

The tanks never quite forget, so they are started empty two to three weeks back, on a weekly
grid. All times in one week then share one run, and the look-back is finite. By then the slowest
tank has lost over 96% of what it held.
"""

from functools import lru_cache
from typing import TypeVar

import numpy as np

from rules.readings import Floats, Ints
from rules.series import Series, edge
from rules.times import DAY, HOUR, MINUTE

Water = TypeVar("Water", float, Floats)

STEP = 10 * MINUTE
STEPS = HOUR // STEP
WEEK = 7 * DAY
SPIN_UP = 2 * WEEK
LOOK_BACK = SPIN_UP + WEEK
LONGEST_SPAN = 3 * HOUR  # rain that cannot be placed this closely is left out


def soil_water_index(series: Series, times: Ints) -> tuple[Floats, Floats]:
    """Millimetres in the tanks, and the share of the last week for which rain was measured."""
    weeks, week = np.unique(times // WEEK, return_inverse=True)
    starts = weeks * WEEK - SPIN_UP
    hour = (times - starts[week]) // HOUR
    offsets = np.arange(hour.max(initial=0) + 1)[:, None] * HOUR
    rain, covered = _placed(series, series.row(edge(starts + offsets, 0)))
    run = _one_run(rain.tobytes()) if len(weeks) == 1 else _runs(rain)
    tanks = tuple(run[hour, :, week].T)

    # Since the last whole hour the rain is read step by step, and the very latest has not drained.
    marks = times // HOUR * HOUR + np.arange(STEPS + 1)[:, None] * STEP
    latest, _ = _placed(series, series.row(np.minimum(edge(marks, 0), times)))
    steps = times % HOUR // STEP
    for step in range(steps.max(initial=0)):
        stepped = _step(tanks[0], tanks[1], tanks[2], latest[step])
        tanks = tuple(np.where(step < steps, stepped, tanks))
    index = tanks[0] + tanks[1] + tanks[2] + latest[steps, np.arange(len(times))]

    measured = np.vstack([np.zeros(len(weeks), np.int64), covered]).cumsum(axis=0)
    return np.round(index, 6), (measured[hour, week] - measured[hour - WEEK // HOUR, week]) / WEEK


def _placed(series: Series, bounds: Ints) -> tuple[Floats, Ints]:
    """The rain between each two rows, and the time that it covers."""
    covered = series.covered(bounds[:-1], bounds[1:])
    placed = covered <= LONGEST_SPAN
    return series.total(bounds[:-1], bounds[1:]) * placed, covered * placed


def _step(top: Water, middle: Water, bottom: Water, rain: Water) -> tuple[Water, Water, Water]:
    """Ten minutes. Rates are per hour, and x + |x| is twice the water above an outlet."""
    a, b, c, d = top - 15, top - 60, middle - 15, bottom - 15
    down, deeper = top * (0.12 / STEPS), middle * (0.05 / STEPS)
    return (
        top + rain - down - (a + abs(a)) * (0.10 / 2 / STEPS) - (b + abs(b)) * (0.15 / 2 / STEPS),
        middle + down - deeper - (c + abs(c)) * (0.05 / 2 / STEPS),
        bottom + deeper - bottom * (0.01 / STEPS) - (d + abs(d)) * (0.01 / 2 / STEPS),
    )


def _hours(empty: Water, rain: list[Water]) -> list[tuple[Water, Water, Water]]:
    tanks = (empty, empty, empty)
    run = [tanks]
    for fallen in rain:
        share = fallen / STEPS
        for _ in range(STEPS):
            tanks = _step(*tanks, share)
        run.append(tanks)
    return run


def _runs(rain: Floats) -> Floats:
    """From rain by (hour, week) to water by (hour, tank, week)."""
    return np.array(_hours(np.zeros(rain.shape[1]), list(rain)))


@lru_cache(maxsize=8)
def _one_run(rain: bytes) -> Floats:
    """A station asks about the same hours again and again, and plain floats suit one run."""
    return np.array(_hours(0.0, np.frombuffer(rain).tolist()))[:, :, None]
