"""Grows a tier of rules by cross-validation in blocks of time.

The whole search is repeated in each fold. A rule is credited with what the rule in its place
did on the storms that the fold left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from miner.default_method.thresholds import Ladder, Pattern, best_pattern, holds
from miner.outcomes import Goal
from miner.scores import csi
from miner.storms import MIN_STORMS, resampled
from miner.table import Table
from rules.readings import Bools, Ints

MAX_RULES = 3  # that the search may add to a tier
MIN_LIFT = 1.5
SURE = 0.9  # the share of resamples in which a further rule must help


@dataclass(frozen=True)
class Tier:
    patterns: tuple[Pattern, ...] = ()
    unseen: tuple[Bools, ...] = ()  # for each pattern, where its stand-ins held in the folds

    def warned(self, rows: int) -> Bools:
        warned: Bools = np.logical_or.reduce([np.zeros(rows, bool), *self.unseen])
        return warned


@dataclass(frozen=True)
class Trial:
    """The rows, with their storms and folds."""

    table: Table
    goal: Goal
    storm: Ints
    folds: list[tuple[Bools, Bools]]

    def grow(self, ladders: Sequence[Ladder], given: Tier, min_confidence: float) -> Tier:
        """Adds rules to a tier for as long as each one helps on unseen storms."""
        rows = len(self.storm)
        everything = np.ones(rows, bool)
        learning = [everything, *(learn for learn, _ in self.folds)]
        tier, warned = given, [holds(given.patterns, rows)] * len(learning)
        for _ in range(MAX_RULES):
            best, best_found = tier, []
            for size in (1, 2):
                found = []
                for rows_used, already in zip(learning, warned, strict=True):
                    pattern = best_pattern(
                        ladders,
                        self.storm,
                        rows_used,
                        already,
                        size=size,
                        min_storms=MIN_STORMS - (rows_used is not everything),
                        min_confidence=min_confidence,
                    )
                    found.append(pattern)
                    if not found[0]:
                        break
                if not found[0]:
                    continue
                held = [holds([pattern] if pattern else [], rows) for pattern in found]
                tests = zip(held[1:], self.folds, strict=True)
                unseen = np.logical_or.reduce([each & test for each, (_, test) in tests])
                grown = Tier((*tier.patterns, found[0]), (*tier.unseen, unseen))
                if self._helps(tier, grown, min_confidence) and self.csi(grown) > self.csi(best):
                    best, best_found = grown, held
            if best is tier:
                break
            tier, warned = best, [a | b for a, b in zip(warned, best_found, strict=True)]
        return tier

    def csi(self, tier: Tier) -> float:
        return csi(tier.warned(len(self.storm)), self.table.truth)

    def storms(self, warned: Bools) -> int:
        return len(np.unique(self.storm[warned & self.table.truth]))

    def _helps(self, tier: Tier, grown: Tier, min_confidence: float) -> bool:
        times, truth = self.table.times, self.table.truth
        old, new = tier.warned(len(times)), grown.warned(len(times))
        added = new & ~old
        if self.storms(added) < MIN_STORMS - 1:
            return False
        if truth[added].mean() < max(min_confidence, MIN_LIFT * truth[~old].mean()):
            return False
        marks = (old & truth, old | truth, new & truth, new | truth)
        hits, tried, new_hits, new_tried = resampled(times, truth, self.goal.gap, *marks)
        return not tier.patterns or bool(np.mean(new_hits * tried > hits * new_tried) >= SURE)
