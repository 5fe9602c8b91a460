"""Frequent itemsets by Apriori, with one map and one reduce for each size (IAprioriMR)."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miner.itemsets.counting import Candidates, count_candidates, count_items
from miner.itemsets.transactions import Ints, runs
from miner.mapper import Mapper
from rules.errors import BadInput

MEMORY_LIMIT_BYTES = 1 << 30
WORKING_COPIES = 4  # the peak of a round, as a multiple of the itemsets and candidates held
JOIN_BATCH = 1 << 18


class SearchTooLarge(BadInput):
    """The search would pass its memory limit. The message says what to change."""


@dataclass(frozen=True, eq=False)
class Level:
    """The frequent itemsets of one size, in rising order."""

    members: Candidates
    subsets: NDArray[np.int32]  # [i, j] is the row, one level down, of itemset i without member j
    counts: Ints


@dataclass(frozen=True, eq=False)
class Itemsets:
    items: tuple[str, ...]  # the frequent ones
    levels: tuple[Level, ...]  # of size 1, 2, …
    transactions: int
    min_count: int

    def __len__(self) -> int:
        return sum(self.by_size())

    def __iter__(self) -> Iterator[tuple[tuple[str, ...], int]]:
        """Each itemset and its count, smaller itemsets first."""
        for level in self.levels:
            for start in range(0, len(level.counts), 10_000):
                part = slice(start, start + 10_000)
                counts = level.counts[part].tolist()
                yield from zip(self.named(level.members[part]), counts, strict=True)

    def by_size(self) -> list[int]:
        return [len(level.counts) for level in self.levels]

    def named(self, members: Candidates) -> Iterator[tuple[str, ...]]:
        return zip(*np.array(self.items, dtype=object)[members.T].tolist(), strict=True)


def least_count(support: float, transactions: int) -> int:
    """The smallest count that has at least this support, taken as the decimal that was typed.

    In floats 0.07 × 100 is a little over 7, which would lose the itemsets that occur 7 times.
    """
    return math.ceil(Fraction(str(support)) * transactions)


def frequent_itemsets(
    partitions: Sequence[Any],
    *,
    min_support: float = 0.0,
    min_count: int = 1,
    max_size: int | None = None,
    given: str | None = None,
    mapper: Mapper = map,
) -> Itemsets:
    """Every non-empty itemset that reaches both minimums in the pooled partitions.

    With `given`, only the transactions that hold that item are searched, for the other items.
    """
    transactions, totals = item_counts(partitions, mapper, given)
    min_count = max(1, min_count, least_count(min_support, transactions))
    frequent = (item for item, count in totals.items() if count >= min_count and item != given)
    items = tuple(sorted(frequent, key=_numbers_by_value))
    singles = np.arange(len(items), dtype=np.int32)[:, None]
    level = Level(singles, np.zeros_like(singles), np.array([totals[i] for i in items], np.int64))
    levels: list[Level] = []
    while len(level.counts):
        levels.append(level)
        if len(levels) == max_size:
            break
        members, subsets = _candidates(levels, len(items), min_count)
        counts = pooled_counts(partitions, mapper, items, members, given)
        kept = counts >= min_count
        level = Level(members[kept], subsets[kept], counts[kept])
    return Itemsets(items, tuple(levels), transactions, min_count)


def item_counts(
    partitions: Sequence[Any], mapper: Mapper, given: str | None = None
) -> tuple[int, Counter[str]]:
    """The first round: how many transactions there are, and how many hold each item."""
    transactions, totals = 0, Counter[str]()
    for count, counts in mapper(partial(count_items, given), partitions):
        transactions += count
        totals.update(counts)
    return transactions, totals


def pooled_counts(
    partitions: Sequence[Any],
    mapper: Mapper,
    items: Sequence[str],
    candidates: Candidates,
    given: str | None = None,
) -> Ints:
    """A later round: each partition counts the candidates, and the counts are summed."""
    total = np.zeros(len(candidates), np.int64)
    if len(candidates):
        for counts in mapper(partial(count_candidates, items, candidates, given), partitions):
            total += counts
    return total


def _numbers_by_value(item: str) -> tuple[float, str]:
    return len(item) if item.isdecimal() else math.inf, item


def _candidates(
    levels: Sequence[Level], width: int, min_count: int
) -> tuple[Candidates, NDArray[np.int32]]:
    """Joins itemsets that differ in the last item, where all subsets of the union are frequent."""
    level, size = levels[-1], len(levels) + 1
    prefix, last = level.subsets[:, -1].astype(np.int64), level.members[:, -1]
    keys = prefix * width + last
    partners = np.searchsorted(prefix, prefix, side="right") - np.arange(len(keys)) - 1
    ends = np.searchsorted(np.cumsum(partners), np.arange(JOIN_BATCH, partners.sum(), JOIN_BATCH))
    held = sum(2 * each.members.nbytes + each.counts.nbytes for each in levels)
    members, subsets = [], []
    for batch in np.split(np.arange(len(keys)), ends):
        a, b = np.repeat(batch, partners[batch]), runs(batch + 1, partners[batch])
        below = np.empty((size, len(a)), np.int32)
        below[-2], below[-1] = b, a
        for j in range(size - 2):
            wanted = level.subsets[:, j].take(a) * np.int64(width) + last.take(b)
            below[j] = found = np.searchsorted(keys, wanted)
            if not (kept := keys.take(found, mode="clip") == wanted).all():
                a, b, below = a[kept], b[kept], below.compress(kept, axis=1)
        members.append(np.column_stack([level.members.take(a, axis=0), last.take(b)]))
        subsets.append(below.T)
        held += 2 * below.nbytes + 8 * len(a)
        if held * WORKING_COPIES > MEMORY_LIMIT_BYTES:
            raise SearchTooLarge(
                f"{sum(len(each.counts) for each in levels):,} itemsets of up to {size - 1} items "
                f"occur at least {min_count:,} times, and the next size would need more than "
                f"{MEMORY_LIMIT_BYTES >> 20:,} MiB. Raise the minimum support, use fewer columns, "
                f"or set the maximum size to {size - 1}"
            )
    return np.concatenate(members), np.concatenate(subsets)
