"""Learns before a date and scores after it: our method, beside those it must beat."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from miner.comparators import Method, at_least, rain_methods
from miner.findings import WARNING, WATCH
from miner.mining import DEFAULT, Mined, Options, Progress, mine, silent, targets
from miner.outcomes import Goal, Outcomes, outcomes, set_goal
from miner.scores import Score, score
from miner.slopes import Slope
from miner.storms import numbered
from rules.errors import BadInput
from rules.readings import MOVEMENT, Bools
from rules.times import format_duration, iso


@dataclass(frozen=True)
class Result:
    words: str  # what made it say yes
    warned: Bools
    score: Score


@dataclass(frozen=True)
class Backtest:
    slope: Slope
    split: int
    mined: Mined
    scored: Outcomes
    results: dict[str, Result]

    @property
    def goal(self) -> Goal:
        return self.mined.findings[0].goal

    @property
    def storms(self) -> int:
        return int(numbered(self.scored.times, self.scored.truth, self.goal.gap).max()) + 1

    def as_json(self) -> dict[str, Any]:
        return {
            "station": self.slope.name,
            "target": self.goal.name,
            "velocity_mm_per_day": self.goal.velocity_mm_per_day or None,
            "horizon": format_duration(self.goal.horizon),
            "split": iso(self.split),
            "rows": len(self.scored.times),
            "true_rows": int(self.scored.truth.sum()),
            "storms": self.storms,
            "model": self.mined.model.version,
            "notes": list(self.mined.findings[0].notes),
            "methods": {
                name: {**asdict(result.score), "warns_on": result.words}
                for name, result in self.results.items()
            },
        }


def backtest(
    slope: Slope, split: int, options: Options | None = None, progress: Progress = silent
) -> Backtest:
    """The model is the very one that `mine` gives with `until` at the split."""
    options = replace(options or Options(), method=DEFAULT, steps=None, until=None)
    possible = targets([slope], options)
    if None in possible:
        options = replace(options, landslides=True)
    elif len(possible) > 1:
        raise BadInput(f"name the target: one of {', '.join(map(str, possible))}")
    mined, methods = _learn(slope, split, options, progress)
    goal = mined.findings[0].goal
    found = outcomes(slope, goal)
    later = found.times >= split
    if not later.any():
        raise BadInput(f"nothing is known of {goal.name} after {iso(split)}; {_span(slope, goal)}")
    times = found.times[later]
    onsets = found.onsets[(found.onsets > times[0]) & (found.onsets <= times[-1] + goal.horizon)]
    scored = Outcomes(times, found.truth[later], found.response[later], onsets)

    results = {}
    for name, method in methods.items():
        progress(f"scoring {name}")
        warned = slope.holds(method.rules, times)
        results[name] = Result(method.words, warned, score(scored, warned, goal))
    return Backtest(slope, split, mined, scored, results)


def _learn(
    slope: Slope, split: int, options: Options, progress: Progress
) -> tuple[Mined, dict[str, Method]]:
    past = slope.before(split)
    mined = mine(past, options, progress)
    goal = mined.findings[0].goal
    if not mined.findings[0].rows:
        raise BadInput(f"nothing is known of {goal.name} before {iso(split)}; {_span(slope, goal)}")
    progress("following the first study")
    paper = mine(past, replace(options, method="paper"))
    progress("fitting thresholds and curves")
    methods = {
        DEFAULT: _mined(mined, WARNING),
        f"{DEFAULT}-rain-only": _mined(mined, WATCH),
        "paper": _mined(paper, None),
        **rain_methods(past, goal),
        "persistence": _persistence(past, goal, options),
    }
    # A fresh slope, so that the past's series are freed before the whole record's are built.
    return replace(mined, slope=replace(past)), methods


def _mined(mined: Mined, tier: str | None) -> Method:
    pairs = zip(mined.model.rules, mined.model.rules_for(mined.slope.kinds), strict=True)
    rules = [rule for written, rule in pairs if not tier or tier in written.evidence["tiers"]]
    if len(rules) > 4:
        return Method(rules, f"any of {len(rules)} rules")
    words = "; or ".join(" and ".join(map(str, rule.when)) for rule in rules)
    return Method(rules, words or "nothing: no rule was found")


def _persistence(past: Slope, goal: Goal, options: Options) -> Method:
    """It is moving fast now."""
    if goal.sensor is None:
        sensor = options.target or next(iter(past.sensors(*MOVEMENT)), None)
        if sensor is None:
            return Method((), "nothing: there is no movement on record")
        goal = set_goal([past], sensor, options.velocity_mm_per_day, None)
    return at_least(goal.speed, goal.velocity_mm_per_day, goal.direction)


def _span(slope: Slope, goal: Goal) -> str:
    times = outcomes(slope, set_goal([slope], goal.sensor, 1, goal.horizon)).times
    if not len(times):
        return "its record is empty, or too short for a day's velocity and a horizon"
    return f"choose a split well between {iso(int(times[0]))} and {iso(int(times[-1]))}"
