"""How well a yes or no foretold the truth: by rows, and by episodes."""

from dataclasses import dataclass

import numpy as np

from miner.outcomes import Goal, Outcomes
from miner.storms import numbered, resampled, spells
from rules.readings import Bools, Floats, Ints
from rules.times import DAY, HOUR

YEAR = 365.25 * DAY
INTERVAL = (0.05, 0.95)

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Score:
    """A ratio of nothing to nothing is None."""

    csi: float | None
    pod: float | None
    far: float | None
    csi_interval: Interval
    pod_interval: Interval
    far_interval: Interval
    hits: int
    misses: int
    false_alarms: int
    onsets: int
    onsets_warned: int
    lead_hours: float | None  # the median, from the start of the warning
    false_episodes_per_year: float
    time_under_warning: float


def csi(warned: Bools, truth: Bools) -> float:
    return float((warned & truth).sum() / max((warned | truth).sum(), 1))


def episodes(times: Ints, warned: Bools, truth: Bools, gap: int) -> tuple[int, int]:
    """How many separate warnings were right at some time, and how many there were."""
    episode = numbered(times, warned, gap)
    return len(np.unique(episode[warned & truth])), int(episode.max(initial=-1)) + 1


def score(found: Outcomes, warned: Bools, goal: Goal) -> Score:
    times, truth = found.times, found.truth
    marks = (warned & truth, ~warned & truth, warned & ~truth)
    counts = np.array([mark.sum() for mark in marks])
    ratios = [None if np.isnan(r) else round(float(r), 4) for r in _ratios(counts)]
    intervals = [_interval(r) for r in _ratios(resampled(times, truth, goal.gap, *marks))]

    yes = times[warned]
    latest = yes.searchsorted(found.onsets) - 1
    in_time = yes.searchsorted(found.onsets - goal.horizon) <= latest
    starts = spells(yes, goal.gap)[0]
    leads = found.onsets[in_time] - starts[starts.searchsorted(yes[latest[in_time]], "right") - 1]
    right, issued = episodes(times, warned, truth, goal.gap)
    lasting = np.minimum(np.diff(times, append=times[-1] + goal.step), goal.gap)
    return Score(
        csi=ratios[0],
        pod=ratios[1],
        far=ratios[2],
        csi_interval=intervals[0],
        pod_interval=intervals[1],
        far_interval=intervals[2],
        hits=int(counts[0]),
        misses=int(counts[1]),
        false_alarms=int(counts[2]),
        onsets=len(found.onsets),
        onsets_warned=len(leads),
        lead_hours=round(float(np.median(leads)) / HOUR, 1) if len(leads) else None,
        false_episodes_per_year=round(float((issued - right) * YEAR / lasting.sum()), 2),
        time_under_warning=round(float(lasting[warned].sum() / lasting.sum()), 4),
    )


def _ratios(counts: Floats) -> list[Floats]:
    hits, misses, false = counts
    with np.errstate(invalid="ignore"):
        return [hits / (hits + misses + false), hits / (hits + misses), false / (hits + false)]


def _interval(ratios: Floats) -> Interval:
    if np.isnan(ratios).all():
        return None
    low, high = np.nanquantile(ratios, INTERVAL).round(4).tolist()
    return low, high
