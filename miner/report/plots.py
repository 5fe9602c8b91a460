"""The report's figures, as SVG."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from miner.backtest import Backtest
from miner.mining import DEFAULT, Mined
from miner.slopes import Slope
from miner.storms import spells
from rules.features import MEASURES, Feature
from rules.readings import MOVEMENT, Floats, Ints
from rules.times import DAY, HOUR

COLUMNS = 1200  # a figure has no more points across than this, however long the record
COLOURS = {"yellow": "#f2cf4a", "orange": "#f08a3c", "rain": "#2f6fb0", "ink": "#26313b"}
STYLE: Any = {
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "slopewatch",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@matplotlib.rc_context(STYLE)
def history(slope: Slope, warned: Mapping[str, Ints], step: int, split: int | None) -> str:
    """A panel for each sensor, shaded at the times when each level's rules held."""
    start = min(int(series.time[1]) for series in slope.series.values())
    end = max(int(series.time[-1]) for series in slope.series.values())
    width = max((end - start) // COLUMNS, 1)
    figure = Figure((10, 0.5 + 1.6 * len(slope.series)), layout="constrained")
    panels = figure.subplots(len(slope.series), sharex=True, squeeze=False)[:, 0]
    for panel, (name, series) in zip(panels, slope.series.items(), strict=True):
        times, values = series.time[1:], series.value(np.arange(1, len(series)))
        if slope.kinds[name] == "rain":
            period = DAY if end - start > 10 * DAY else HOUR
            periods, place = np.unique(times // period, return_inverse=True)
            totals = np.bincount(place, values).astype(float)
            at, _, high = _envelope(periods * period, totals, width)
            panel.vlines(_dates(at), 0, high, COLOURS["rain"], linewidth=0.7)
            unit = "mm a day" if period == DAY else "mm an hour"
        else:
            at, low, high = _envelope(times, values, width)
            gaps = 2 * np.flatnonzero(np.diff(at) > 4 * max(width, slope.steps[name])) + 2
            x, y = at.repeat(2), np.column_stack([low, high]).ravel()
            x, y = np.insert(x, gaps, x[gaps]), np.insert(y, gaps, np.nan)
            panel.plot(_dates(x), y, color=COLOURS["ink"], linewidth=0.9)
            unit = "mm" if slope.kinds[name] in MOVEMENT else "level"
        panel.set_title(f"{name} ({unit})", loc="left", fontsize=9, fontweight="bold")
        for level, held in warned.items():
            for first, last in zip(*spells(held, 2 * max(width, step)), strict=True):
                edges = _dates(np.array([first, last + max(width, step)]))
                panel.axvspan(*edges, color=COLOURS[level], linewidth=0, zorder=0)
        for event in (e for e in slope.events or () if start <= e <= end):
            panel.axvline(_dates(np.array([event]))[0], color="#b3261e", linewidth=0.8)
        if split is not None and start < split < end:
            panel.axvline(_dates(np.array([split]))[0], color=COLOURS["ink"], linestyle="--")
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    panels[-1].margins(x=0.005)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def comparison(tested: Backtest) -> str:
    figure = Figure((10, 0.7 + 0.27 * len(tested.results)), layout="constrained")
    panel = figure.subplots()
    for name, result in reversed(tested.results.items()):
        colour = COLOURS["rain"] if name.startswith(DEFAULT) else "#aab4bd"
        panel.barh(name, result.score.csi or 0, color=colour)
        if interval := result.score.csi_interval:
            panel.plot(interval, [name, name], color=COLOURS["ink"], linewidth=1, marker="|")
    panel.set(xlim=(0, 1), xlabel="Critical success index, with 5-95% over resampled storms")
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def clusters(mined: Mined, times: Ints) -> str:
    """Each labelled feature's histogram, cut into its classes."""
    labels: dict[Feature, Any] = mined.model.classes()
    lines = -(-len(labels) // 4)
    figure = Figure((10, 1.7 * lines), layout="constrained")
    for number, (feature, classes) in enumerate(labels.items(), 1):
        panel = figure.add_subplot(lines, 4, number)
        values = mined.slope.values(feature, times).value
        counts, edges = np.histogram(values[np.isfinite(values)], 40)
        panel.stairs(np.log10(counts + 1), edges, fill=True, color="#aab4bd")
        for cut in classes.cuts:
            panel.axvline(cut, color=COLOURS["ink"], linewidth=0.9)
        panel.set_title(str(feature), fontsize=9)
        panel.set(yticks=[], xlabel=MEASURES[feature.measure].unit)
    return _svg(figure)


def _envelope(times: Ints, values: Floats, width: int) -> tuple[Ints, Floats, Floats]:
    """The least and the greatest value in each column, so that no peak is lost."""
    firsts = np.unique(times // width, return_index=True)[1]
    return times[firsts], np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)


def _dates(times: Ints) -> Any:
    return times.astype("datetime64[ms]")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # only measured here; the browser has the fonts
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    return "<svg" + text.getvalue().partition("<svg")[2]
