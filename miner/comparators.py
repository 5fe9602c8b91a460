"""The simple methods that ours must beat, as rules that a station could run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from miner import candidates
from miner.outcomes import Goal
from miner.slopes import Slope
from miner.table import tabulate
from rules.conditions import Condition, Rule
from rules.features import RAIN_WINDOWS, Feature
from rules.readings import Bools, Floats
from rules.times import DAY, HOUR

# I = a·D^−b, in mm/h and hours.
CURVES = {"caine-1980": (14.82, 0.39), "guzzetti-2008": (2.20, 0.44)}
EXPONENTS = np.arange(1, 10) / 10
DURATIONS = tuple(sorted({HOUR, *RAIN_WINDOWS, 2 * DAY, 5 * DAY, 10 * DAY}))


@dataclass(frozen=True)
class Method:
    rules: Sequence[Rule]  # it says yes while any holds
    words: str


NO_GAUGE = Method((), "nothing: there is no rain on record")


def rain_methods(slope: Slope, goal: Goal) -> dict[str, Method]:
    """Thresholds and intensity–duration curves, fitted to the slope's rows where they can be."""
    steps = candidates.paces([slope], "rain")
    durations = [
        [Feature(name, "rain", window) for window in candidates.resolved(DURATIONS, step)]
        for name, step in steps.items()
    ]
    short = [f for f in candidates.published([slope], goal) if f.sensor in steps]
    every = [f for f in candidates.causes([slope]) if f.sensor in steps]
    timed = [feature for gauge in durations for feature in gauge]
    table = tabulate([slope], goal, list(dict.fromkeys([*short, *every, *timed])))

    def threshold(features: Sequence[Feature]) -> Method:
        fits = [(*_best_cut(table.at_least[f], table.truth), f) for f in features]
        skill, cut, feature = max(fits, key=lambda fit: fit[0])
        return at_least(feature, cut) if skill else Method((), "nothing: no cut fits")

    def fitted() -> Method:
        fits = []
        for gauge in durations:
            for b in EXPONENTS:
                a = np.max([table.at_least[f] / (f.window / HOUR) ** (1 - b) for f in gauge], 0)
                fits.append((*_best_cut(a, table.truth), b, gauge))
        skill, a, b, gauge = max(fits, key=lambda fit: fit[0])
        return _curve(gauge, a, b) if skill else Method((), "nothing: no curve fits")

    return {
        "threshold": threshold(short) if short else NO_GAUGE,
        "threshold-long-memory": threshold(every) if every else NO_GAUGE,
        "intensity-duration": fitted() if timed else NO_GAUGE,
        **{name: _curve(timed, *curve) if timed else NO_GAUGE for name, curve in CURVES.items()},
    }


def at_least(feature: Feature, cut: float, sign: int = 1) -> Method:
    condition = Condition.parse(f"{feature} {'>=' if sign > 0 else '<='} {sign * cut:.6g}", {})
    return Method((Rule(str(condition), "yellow", (condition,)),), str(condition))


def _curve(features: Sequence[Feature], a: float, b: float) -> Method:
    rules = [at_least(f, a * (f.window / HOUR) ** (1 - b)).rules[0] for f in features]
    return Method(rules, f"I >= {a:.4g} D^-{b:g} (mm/h, h)")


def _best_cut(values: Floats, truth: Bools) -> tuple[float, float]:
    """The highest CSI that any cut above zero gives, and that cut."""
    cuts, place = np.unique(values, return_inverse=True)
    hits, false = (np.bincount(place, side)[::-1].cumsum()[::-1] for side in (truth, ~truth))
    skill = hits / np.maximum(truth.sum() + false, 1) * (cuts > 0)
    if not skill.any():
        return 0.0, 0.0
    best = int(skill.argmax())
    return float(skill[best]), float(cuts[max(best - 1, 0) : best + 1].mean())
