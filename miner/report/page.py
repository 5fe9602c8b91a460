"""One self-contained HTML page on a model and, after a backtest, on how it scored."""

import jinja2
import numpy as np

from miner.backtest import Backtest
from miner.mining import DEFAULT, Mined
from miner.report import plots, summary
from miner.slopes import Slope, spaced
from rules.readings import Ints, overdue
from rules.times import iso, roughly

MAX_TIMES = 50_000  # at which rules are judged, for the shading
LISTED_GAPS = 3

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("miner.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def report(mined: Mined, tested: Backtest | None = None) -> str:
    slope = tested.slope if tested else mined.slope
    times, spacing = _times(slope)
    rules = mined.model.rules_for(slope.kinds)
    warned = {
        level: times[slope.holds([rule for rule in rules if rule.level == level], times)]
        for level in ("yellow", "orange")
    }
    split = tested.split if tested else None
    study = mined.model.about["method"] != DEFAULT
    return _PAGES.get_template("page.html").render(
        name=slope.name,
        model=summary.model_words(mined),
        goals=[(summary.goal_words(mined, found), found.notes) for found in mined.findings],
        rules=[] if study else summary.rule_words(mined),
        study=[summary.association_grid(mined.model.rules), summary.degree_grid(mined.findings)]
        if study
        else [],
        history=plots.history(slope, warned, spacing, split) if len(times) else "",
        events=bool(slope.events),
        tested=tested,
        scores=tested and summary.score_grid(tested),
        comparison=tested and plots.comparison(tested),
        clusters=summary.cluster_grid(mined.findings),
        histograms=plots.clusters(mined, _times(mined.slope)[0]) if mined.model.labels else "",
        gaps=gap_grid(slope),
    )


def gap_grid(slope: Slope) -> summary.Grid:
    rows = []
    for name in (name for name, kind in slope.kinds.items() if kind != "power"):
        if name not in slope.series:
            rows.append([name, "0", *"-" * 4])
            continue
        time, every = slope.series[name].time[1:], slope.series[name].every[1:]
        lengths = np.diff(time) * (overdue(time, every)[:-1] < time[1:])
        longest = [i for i in np.argsort(-lengths, kind="stable")[:LISTED_GAPS] if lengths[i]]
        rows.append(
            [
                name,
                f"{len(time):,}",
                f"{_day(time[0])} to {_day(time[-1])}",
                roughly(slope.steps[name]),
                f"{np.count_nonzero(lengths)}, {lengths.sum() / max(np.ptp(time), 1):.1%} of it",
                "; ".join(f"{roughly(lengths[i])} from {_day(time[i])}" for i in longest) or "-",
            ]
        )
    header = ["Sensor", "Usable readings", "Record", "Every", "Gaps", "Longest"]
    return summary.Grid("Gaps in the data", header, rows)


def _times(slope: Slope) -> tuple[Ints, int]:
    """When readings came, thinned evenly, and how far apart those times are."""
    if not slope.series:
        return np.zeros(0, np.int64), 1
    times = np.sort(np.concatenate([series.at[1:] for series in slope.series.values()]))
    spacing = int(np.ptp(times)) // MAX_TIMES
    return times[spaced(times, spacing)], max(spacing, min(slope.steps.values()))


def _day(time: np.int64) -> str:
    return iso(int(time))[:10]
