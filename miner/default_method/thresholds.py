"""Finds the one or two thresholds that add most to a warning's critical success index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.findings import Attribute
from miner.outcomes import rounded
from rules.features import Feature
from rules.readings import Bools, Floats, Ints

# The shares of rows at or above the cuts that are tried: close together among the rare values.
SHARES = np.concatenate([np.linspace(0.7, 0.3, 5), np.geomspace(0.25, 0.002, 22)])


@dataclass(frozen=True, eq=False)
class Ladder:
    """The thresholds on one feature, or the one step of having an attribute."""

    subject: Feature | Attribute
    sign: int  # −1 where the threshold is "at most"
    cuts: Floats  # rising, after multiplying by the sign
    rungs: NDArray[np.uint8]  # how many of them each row reaches


class Item(NamedTuple):
    ladder: Ladder
    rung: int  # from 1

    def __str__(self) -> str:
        cut = self.ladder.sign * float(self.ladder.cuts[self.rung - 1]) + 0.0
        number = np.format_float_positional(cut, trim="-")
        return f"{self.ladder.subject} {'>=' if self.ladder.sign > 0 else '<='} {number}"


Pattern = tuple[Item, ...]


def ladder(subject: Feature | Attribute, sign: int, cuts: Iterable[float], seen: Floats) -> Ladder:
    rising = np.unique(np.fromiter(cuts, float))
    rungs = np.where(np.isnan(seen), 0, rising.searchsorted(sign * seen, "right"))
    return Ladder(subject, sign, rising, rungs.astype(np.uint8))


def round_cuts(values: Floats) -> list[float]:
    """Cuts with few digits, spread over the known values. None lets every row through."""
    values = values[np.isfinite(values)]
    if not len(values):
        return []
    cuts = np.quantile(values, 1 - SHARES)
    # A reservoir at 175 m needs more digits than rain does.
    extra = np.log10(max(np.abs(cuts).max() / (np.ptp(cuts) or np.inf), 1))
    rounds = (rounded(float(cut), 3 + round(extra)) for cut in cuts)
    return [cut for cut in rounds if cut > values.min()]


def holds(patterns: Iterable[Pattern], rows: int) -> Bools:
    """The rows in which at least one of the patterns holds."""
    found = np.zeros(rows, bool)
    for pattern in patterns:
        found |= np.logical_and.reduce([item.ladder.rungs >= item.rung for item in pattern])
    return found


def best_pattern(
    ladders: Sequence[Ladder],
    storm: Ints,
    learning: Bools,
    warned: Bools,
    *,
    size: int,
    min_storms: int,
    min_confidence: float,
) -> Pattern | None:
    """Of up to `size` items, judged on the `learning` rows that are not `warned` of already.

    `storm` is −1 in the rows that nothing followed. A pattern is scored together with its
    neighbouring cuts, so that one which works only at one exact number loses.
    """
    truth = storm >= 0
    hits, tried = (learning & warned & truth).sum(), (learning & (warned | truth)).sum()
    true, false = learning & ~warned & truth, learning & ~warned & ~truth
    storms = np.unique(storm[true], return_inverse=True)[1]
    rungs = {each: (each.rungs[true], each.rungs[false]) for each in ladders}
    best, best_score = None, hits / max(tried, 1)
    for group in (g for n in range(1, size + 1) for g in combinations(ladders, n)):
        subjects = {each.subject for each in group}
        if len(subjects) < len(group) or not any(isinstance(s, Feature) for s in subjects):
            continue
        shape = tuple(len(each.cuts) + 1 for each in group)
        cells = [_cells([rungs[each][side] for each in group], shape) for side in (0, 1)]
        more, wrong = (_reaching(np.bincount(c, minlength=np.prod(shape)), shape) for c in cells)
        index = (hits + more) / np.maximum(tried + wrong, 1)
        if index.max() <= best_score:
            continue
        seen = np.zeros((storms.max() + 1, *shape), bool)
        seen.reshape(len(seen), -1)[storms, cells[0]] = True
        for axis in range(1, seen.ndim):
            seen = np.flip(np.logical_or.accumulate(np.flip(seen, axis), axis), axis)
        allowed = (seen.sum(0)[(slice(1, None),) * len(shape)] >= min_storms) & (
            more >= min_confidence * (more + wrong)
        )
        score = np.minimum(_blurred(index), index) * allowed
        if score.max() > best_score:
            place = np.unravel_index(score.argmax(), score.shape)
            best = tuple(Item(each, int(i) + 1) for each, i in zip(group, place, strict=True))
            best_score = score.max()
    return best


def _cells(rungs: Sequence[NDArray[np.uint8]], shape: tuple[int, ...]) -> NDArray[np.integer]:
    return rungs[0] if len(rungs) == 1 else rungs[0].astype(np.uint16) * shape[1] + rungs[1]


def _reaching(counts: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """From the rows in each cell to the rows at or above each rung."""
    counts = np.flip(counts.reshape(shape))
    for axis in range(len(shape)):
        counts = counts.cumsum(axis)
    return np.flip(counts)[(slice(1, None),) * len(shape)]


def _blurred(grid: Floats) -> Floats:
    """A weighted mean over three cuts on either side."""
    for axis, length in [*enumerate(grid.shape)] * 3:
        near = (np.arange(length) + shift for shift in (-1, 1))
        grid = (2 * grid + sum(grid.take(i, axis, mode="clip") for i in near)) / 4
    return grid
