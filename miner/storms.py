"""Storms, the unit of evidence. Rows within one are nearly copies, so none is ever split.

A storm is a spell of rows that fast movement, or a landslide, followed.
"""

from collections.abc import Iterator

import numpy as np

from rules.readings import Bools, Floats, Ints

MIN_STORMS = 3
FOLDS = 5
QUIET_BLOCKS = 40  # a long calm is cut into blocks of this share of the record
RESAMPLES = 1000


def spells(times: Ints, gap: int) -> tuple[Ints, Ints]:
    """The first and last time of each run that has no break longer than `gap`."""
    times = np.sort(times)
    if not len(times):
        return times, times
    breaks = np.flatnonzero(np.diff(times) > gap)
    return times[np.append(0, breaks + 1)], times[np.append(breaks, -1)]


def numbered(times: Ints, marked: Bools, gap: int) -> Ints:
    """The spell of each marked row, and −1 for the rest. Pooled sites share their storms."""
    return np.where(marked, spells(times[marked], gap)[0].searchsorted(times, "right") - 1, -1)


def block_edges(times: Ints, truth: Bools, gap: int) -> Ints:
    """Cuts time into blocks that each hold one storm, with the calm about it, or none."""
    starts, ends = spells(times[truth], gap)
    even = np.linspace(times.min(), times.max(), QUIET_BLOCKS + 1)[1:-1].astype(np.int64)
    calm = (starts - gap).searchsorted(even) == (ends + gap).searchsorted(even)
    return np.union1d((ends[:-1] + starts[1:]) // 2, even[calm])


def folds(times: Ints, truth: Bools, gap: int, horizon: int) -> Iterator[tuple[Bools, Bools]]:
    """Rows to learn from and rows to test on, never closer than one horizon."""
    edges = block_edges(times, truth, gap)
    block = edges.searchsorted(times)
    stormy = np.bincount(block, truth, len(edges) + 1) > 0
    fold = np.where(stormy, stormy.cumsum(), (~stormy).cumsum()) % FOLDS
    first, last = edges.searchsorted(times - horizon), edges.searchsorted(times + horizon)
    for number in range(FOLDS):
        tested = np.append(0, np.cumsum(fold == number))
        yield tested[last + 1] == tested[first], fold[block] == number


def resampled(times: Ints, truth: Bools, gap: int, *marks: Bools) -> Floats:
    """How many rows bear each mark, by (mark, resample), with blocks drawn with replacement."""
    block = np.unique(block_edges(times, truth, gap).searchsorted(times), return_inverse=True)[1]
    counts = np.array([np.bincount(block, mark) for mark in marks])
    blocks = counts.shape[1]
    draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    totals: Floats = counts @ draws.T
    return totals
