"""The mappers of IAprioriMR: what one partition contributes to one round of counting.

They keep nothing between rounds, so a partition that a worker lost can be counted on another.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from miner.itemsets.transactions import Ints, Transactions, runs

Candidates = NDArray[np.int32]  # one itemset a row, as rising indices; rows in rising order
Bits = NDArray[np.uint64]

WORD = 64
BITSET_WORDS = 1 << 22  # 32 MiB of bitsets at a time
BATCH_WORDS = 1 << 16  # intersections are made in batches that stay in the processor's cache
PAIR_COST = 8  # listing one pair of a row takes about as long as intersecting so many words


def count_items(given: str | None, partition: Transactions) -> tuple[int, dict[str, int]]:
    """How many transactions hold `given` (all, if None), and how many of those hold each item."""
    weights = _weights(partition, given)
    counts = np.bincount(partition.members, weights[partition.rows], len(partition.items))
    return int(weights.sum()), dict(zip(partition.items, map(int, counts.tolist()), strict=True))


def count_candidates(
    items: Sequence[str], candidates: Candidates, given: str | None, partition: Transactions
) -> Ints:
    """How many transactions hold each candidate, among those that hold `given`."""
    size = candidates.shape[1]
    wanted = np.zeros(len(items), bool)
    wanted[candidates] = True
    names = [items[i] for i in np.flatnonzero(wanted).tolist()]
    table = _narrowed(partition, names, given, size)
    candidates = (np.cumsum(wanted, dtype=np.int32) - 1)[candidates]
    lengths = np.bincount(table.rows, minlength=len(table.weights))
    if size == 2 and len(names) ** 2 <= 4 * len(candidates):
        pairs = (lengths * (lengths - 1) // 2).sum()
        if pairs * PAIR_COST < len(candidates) * len(lengths) // WORD:
            return _count_listed_pairs(table, lengths, candidates)
    return _count_intersections(table, lengths, candidates)


def _weights(partition: Transactions, given: str | None) -> Ints:
    if given is None:
        return partition.weights
    weights = np.zeros_like(partition.weights)
    if given in partition.items:
        rows = partition.rows[partition.members == partition.items.index(given)]
        weights[rows] = partition.weights[rows]
    return weights


def _narrowed(
    partition: Transactions, items: Sequence[str], given: str | None, size: int
) -> Transactions:
    """Only these items, numbered in this order, and only the rows that could hold a candidate."""
    number = {item: i for i, item in enumerate(items)}
    numbers = np.array([number.get(item, -1) for item in partition.items], np.int64)
    entries = np.flatnonzero((numbers >= 0)[partition.members])
    rows, weights = partition.rows[entries], _weights(partition, given)
    useful = (np.bincount(rows, minlength=len(weights)) >= size) & (weights > 0)
    kept = useful[rows]
    members = numbers[partition.members[entries[kept]]]
    return Transactions(tuple(items), (np.cumsum(useful) - 1)[rows[kept]], members, weights[useful])


def _count_listed_pairs(table: Transactions, lengths: Ints, candidates: Candidates) -> Ints:
    """For short rows and many items: each row emits its pairs, as in the study's Algorithm 1."""
    width = len(table.items)
    counts = np.zeros(width * width, np.int64)
    weights = table.weights[table.rows]
    left = np.arange(len(table.rows))
    following = np.cumsum(lengths)[table.rows] - left - 1
    for distance in range(1, lengths.max(initial=0)):
        left = left[following[left] >= distance]
        pairs = table.members[left] * width + table.members[left + distance]
        np.add.at(counts, pairs, weights[left])
    square, (a, b) = counts.reshape(width, width), candidates.T
    return np.asarray(square[a, b] + square[b, a])


def _count_intersections(table: Transactions, lengths: Ints, candidates: Candidates) -> Ints:
    counts = np.zeros(len(candidates), np.int64)
    slots, word_weights = _slots(table.weights)
    # An empty row, at index −1, fills the slots that are left over.
    starts, lengths = np.append(np.cumsum(lengths) - lengths, 0), np.append(lengths, 0)
    new_prefix = np.ones(len(candidates), bool)
    new_prefix[1:] = (candidates[1:, :-1] != candidates[:-1, :-1]).any(axis=1)
    block = min(max(1, BITSET_WORDS // max(1, len(table.items))), BATCH_WORDS // 32)
    for word in range(0, len(word_weights), block):
        rows, weights = slots[word * WORD : (word + block) * WORD], word_weights[word:][:block]
        bits = np.zeros(len(table.items) * len(weights), np.uint64)
        slot = np.repeat(np.arange(len(rows)), lengths[rows])
        places = table.members[runs(starts[rows], lengths[rows])] * len(weights) + (slot >> 6)
        np.add.at(bits, places, np.uint64(1) << (slot & 63).astype(np.uint64))
        bitsets, step = bits.reshape(-1, len(weights)), BATCH_WORDS // len(weights)
        for i in range(0, len(candidates), step):
            common = _intersect(bitsets, candidates[i : i + step], new_prefix[i : i + step])
            counts[i : i + step] += (np.bitwise_count(common) @ weights).astype(np.int64)
    return counts


def _slots(weights: Ints) -> tuple[Ints, NDArray[np.float64]]:
    """The row that each bit of a bitset stands for, and the weight of each word.

    A row takes one bit for each power of two in its weight, and all bits of a word weigh the same,
    so a weighted count is a population count for each word. Floats hold such sums exactly.
    """
    powers = range(int(weights.max(initial=1)).bit_length())
    planes = [np.flatnonzero(weights >> power & 1) for power in powers]
    planes = [np.append(rows, np.full(-len(rows) % WORD, -1)) for rows in planes]
    words = [len(rows) // WORD for rows in planes]
    return np.concatenate(planes), np.repeat(2.0 ** np.array(powers), words)


def _intersect(bitsets: Bits, candidates: Candidates, new_prefix: NDArray[np.bool]) -> Bits:
    """Neighbouring candidates often differ in their last item alone, and share the other work."""
    new_prefix = np.append(True, new_prefix[1:])
    prefixes = np.bitwise_and.reduce(bitsets.take(candidates[new_prefix, :-1].T, axis=0))
    common: Bits = bitsets.take(candidates[:, -1], axis=0)
    common &= prefixes.take(np.cumsum(new_prefix) - 1, axis=0)
    return common
