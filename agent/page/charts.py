"""A sensor's recent past as SVG, from the series that the station judges by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from agent.page.frame import Visit
from agent.page.markup import Markup, tag
from rules.features import Feature
from rules.readings import MOVEMENT, Bools, Floats, Ints, Kind
from rules.series import Series
from rules.times import DAY, HOUR, MINUTE, format_duration, moment


class Span(NamedTuple):
    length: int
    step: int  # between points: a multiple of the grid that a series keeps at that age
    window: int  # of a velocity
    bar: int  # of rain
    tick: int


SPANS = {
    "1h": Span(HOUR, MINUTE, 5 * MINUTE, 2 * MINUTE, 15 * MINUTE),
    "24h": Span(DAY, 5 * MINUTE, HOUR, 30 * MINUTE, 6 * HOUR),
    "7d": Span(7 * DAY, 30 * MINUTE, 6 * HOUR, 3 * HOUR, 2 * DAY),
    "30d": Span(30 * DAY, 3 * HOUR, DAY, 12 * HOUR, 7 * DAY),
    "180d": Span(180 * DAY, 12 * HOUR, 3 * DAY, 2 * DAY, 45 * DAY),
}
USUAL_SPAN = "24h"
SIZE = 1000  # of the plot, each way; the browser stretches it


@dataclass(frozen=True)
class Trace:
    """Each point stands for the time since the one before it."""

    measure: str
    window: int
    times: Ints
    values: Floats  # NaN in a gap


def traces(kind: Kind, series: Series, span: Span, now: int) -> list[Trace]:
    every = int(series.every[-1])
    step = span.bar * max(ceil(every / span.bar), 1) if kind == "rain" else span.step
    ends = np.arange((now - span.length) // step * step, now + step, step)
    times = np.minimum(ends, now)
    rows = series.row(times)
    seen = series.current(times, rows) | (np.diff(rows, prepend=rows[0]) > 0)

    def trace(measure: str, window: int, values: Floats) -> Trace:
        return Trace(measure, window, times, np.where(seen, values, np.nan))

    if kind == "rain":
        return [trace("rain", step, Feature("", "rain", step).compute(series, ends).at_least)]
    if kind not in MOVEMENT:
        return [trace(kind, 0, series.value(rows))]
    window = max(span.window, ceil(3 * every / span.window) * span.window)
    velocity = Feature("", "velocity", window).compute(series, times).value
    return [trace("displacement", 0, series.value(rows)), trace("velocity", window, velocity)]


def chart(visit: Visit, sensor: str, unit: str, trace: Trace, span: Span) -> Markup:
    now, known = int(trace.times[-1]), ~np.isnan(trace.values)
    marks = _marks(trace)
    x = np.clip((trace.times - now) / span.length + 1, 0, 1) * SIZE
    y = (marks[-1] - trace.values) / (marks[-1] - marks[0]) * SIZE
    gaps = "".join(
        f"M{x[max(first - 1, 0)]:.0f} 0H{x[last]:.0f}V{SIZE}H{x[max(first - 1, 0)]:.0f}z"
        for first, last in _runs(~known)
    )
    draw: Callable[[Floats, Floats], str] = _bars if trace.measure == "rain" else _line
    plot = tag(
        "svg",
        tag("path.gap", d=gaps),
        tag(f"path.trace.{trace.measure}", d=draw(x, y)),
        viewBox=f"0 0 {SIZE} {SIZE}",
        preserveAspectRatio="none",
    )
    name = visit.say(f"chart.{trace.measure}", window=format_duration(trace.window))
    unit = "mm/day" if trace.measure == "velocity" else unit
    caption = tag("figcaption", tag("strong", sensor), f" {name} ", tag("span.soft", unit))
    empty = tag("text.empty", visit.say("chart.gap"), x="50%", y="50%")
    drawing = tag(
        "svg.chart",
        _value_axis(marks) if known.any() else None,
        _time_axis(visit, span, now),
        plot,
        None if known.any() else empty,
        role="img",
        aria_label=f"{sensor} {name}",
    )
    return tag("figure", caption, drawing)


def _runs(mask: Bools) -> Iterator[tuple[int, int]]:
    """The first and last position of each stretch that is true."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return zip(changes[::2].tolist(), (changes[1::2] - 1).tolist(), strict=True)


def _line(x: Floats, y: Floats) -> str:
    stretches = (
        " ".join(f"{x[i]:.0f} {y[i]:.0f}" for i in range(first, last + 1))
        for first, last in _runs(~np.isnan(y))
    )
    return "".join(f"M{points}h0" for points in stretches)  # h0 makes a lone point a dot


def _bars(x: Floats, y: Floats) -> str:
    return "".join(
        f"M{x[i - 1]:.0f} {SIZE}V{y[i]:.0f}h{0.85 * (x[i] - x[i - 1]):.1f}V{SIZE}z"
        for i in range(1, len(x))
        if y[i] < SIZE
    )


def _marks(trace: Trace) -> list[float]:
    """Round values that take in the trace, and are far enough apart for noise to look small."""
    values = trace.values[~np.isnan(trace.values)].tolist()
    if trace.measure in ("rain", "velocity") or not values:
        values.append(0.0)
    low = min(values)
    high = max(*values, low + (0.1 if trace.measure in ("level", "power") else 2.0))
    power = 10.0 ** floor(log10((high - low) / 4))
    step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= (high - low) / 4)
    return [step * each for each in range(floor(low / step), ceil(high / step) + 1)]


def _value_axis(marks: list[float]) -> Iterator[Markup]:
    for number, mark in enumerate(marks):
        y = f"{1 - number / (len(marks) - 1):.1%}"
        yield tag("line", x2="100%", y1=y, y2=y)
        yield tag("text.value", f"{mark:.7g}", x=-8, y=y, dy=4)


def _time_axis(visit: Visit, span: Span, now: int) -> Iterator[Markup]:
    offset = moment(now, visit.site.timezone).utcoffset()
    ahead = round(offset.total_seconds() * 1000) if offset else 0
    for time in range(now - (now + ahead) % span.tick, now - span.length, -span.tick):
        x = f"{(time - now) / span.length + 1:.1%}"
        # Midday names the right date on either side of a change to or from summer time.
        daily = span.tick >= DAY
        label = visit.local(time + 12 * HOUR, "%m-%d") if daily else visit.local(time, "%H:%M")
        yield tag("line", x1=x, x2=x, y2="100%")
        yield tag("text", label, x=x, y="100%", dy=18)
