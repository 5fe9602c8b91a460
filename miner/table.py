"""The rows to learn from: features as the station would have seen them, and what followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from miner.mapper import Mapper
from miner.outcomes import Goal, outcomes
from miner.slopes import Slope, spaced
from rules.features import Feature
from rules.readings import Bools, Floats, Ints

ROWS_PER_HORIZON = 12


@dataclass(frozen=True)
class Table:
    """One slope's rows after another's."""

    slope: Ints
    times: Ints
    truth: Bools
    response: Floats
    at_least: dict[Feature, Floats]  # what a threshold is compared with
    known: dict[Feature, Bools]

    def value(self, feature: Feature) -> Floats:
        return np.where(self.known[feature], self.at_least[feature], np.nan)


def tabulate(
    slopes: Sequence[Slope], goal: Goal, features: Sequence[Feature], mapper: Mapper = map
) -> Table:
    parts: list[Table] = list(mapper(partial(_rows, goal, features), slopes))
    if len(parts) == 1:
        return parts[0]
    return Table(
        np.repeat(np.arange(len(parts)), [len(part.times) for part in parts]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.truth for part in parts]),
        np.concatenate([part.response for part in parts]),
        {f: np.concatenate([part.at_least[f] for part in parts]) for f in features},
        {f: np.concatenate([part.known[f] for part in parts]) for f in features},
    )


def _rows(goal: Goal, features: Sequence[Feature], slope: Slope) -> Table:
    found = outcomes(slope, goal)
    # The last horizon is left out: of its rows, only the true ones could be known.
    end = max((int(series.time[-1]) for series in slope.series.values()), default=0)
    kept = spaced(found.times, goal.horizon // ROWS_PER_HORIZON)
    kept &= found.times + goal.horizon <= end
    times = found.times[kept]
    at_least, known = {}, {}
    for feature in features:
        value, at_least[feature] = slope.values(feature, times)
        known[feature] = np.isfinite(value)
    return Table(
        np.zeros(len(times), np.int64),
        times,
        found.truth[kept],
        found.response[kept],
        at_least,
        known,
    )
