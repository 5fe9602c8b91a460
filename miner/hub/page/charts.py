"""A station's latest readings, reduced to the shapes that its page draws."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from agent.status import SensorState
from rules.times import DAY, HOUR

WIDTH, HEIGHT = 576, 100
COLUMNS = 144
SPANS = {"6h": 6 * HOUR, "3d": 3 * DAY, "30d": 30 * DAY}


@dataclass(frozen=True)
class Chart:
    path: str  # for an SVG of WIDTH by HEIGHT
    low: float
    high: float
    rain: bool


def charts(
    db: sqlite3.Connection, sensors: Mapping[str, SensorState], end: int, span: int
) -> dict[str, Chart]:
    """Rain as a bar for each column, the rest as a line that breaks where readings are missing."""
    step = span // COLUMNS
    found = db.execute(
        "SELECT sensor, (time - :start) / :step AS n, total(value), avg(value), max(every) "
        "FROM readings WHERE time >= :start AND time < :end AND value IS NOT NULL "
        "GROUP BY sensor, n ORDER BY sensor, n",
        {"start": end - span, "end": end, "step": step},
    )
    drawn = {}
    for name, grouped in groupby(found, lambda column: column[0]):
        columns = [each[1:] for each in grouped if each[2] is not None and abs(each[2]) < 1e100]
        if name in sensors and columns:
            rain = sensors[name].kind == "rain"
            drawn[name] = _bars(columns) if rain else _line(columns, step)
    return drawn


def _bars(columns: list[tuple[int, float, float, int]]) -> Chart:
    high = max(max(total for _, total, _, _ in columns), 1.0)
    # A dry column is a stub, so that it differs from one in which nothing is known.
    bars = (f"M{_x(n)} {HEIGHT}v-{max(HEIGHT * total / high, 1):.1f}" for n, total, _, _ in columns)
    return Chart("".join(bars), 0, high, rain=True)


def _line(columns: list[tuple[int, float, float, int]], step: int) -> Chart:
    means = [mean for _, _, mean, _ in columns]
    low, high = min(means), max(means)
    path, last = [], None
    for n, _, mean, every in columns:
        y = HEIGHT * (high - mean) / (high - low) if high > low else HEIGHT / 2
        joined = last is not None and n - last <= 1 + 2 * every // step
        path.append(f"L{_x(n)} {y:.1f}" if joined else f"M{_x(n)} {y:.1f}h0")
        last = n
    return Chart("".join(path), low, high, rain=False)


def _x(column: int) -> int:
    return (2 * column + 1) * WIDTH // COLUMNS // 2
