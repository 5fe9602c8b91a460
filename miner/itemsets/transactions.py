"""Transactions, held as distinct rows with weights, since monitoring rows repeat heavily."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Transactions:
    """A sparse table: row `rows[i]` holds the item `items[members[i]]`, and holds it once."""

    items: tuple[str, ...]
    rows: Ints  # never falling
    members: Ints
    weights: Ints  # how many transactions each row stands for

    def __len__(self) -> int:
        return int(self.weights.sum())


def from_codes(
    codes: ArrayLike, labels: Sequence[Sequence[str]], weights: ArrayLike | None = None
) -> Transactions:
    """From rows × columns of codes: code c in column j is the item `labels[j][c]`.

    A negative code is unknown: the row counts, and holds no item of that column.
    """
    codes = np.asarray(codes)
    items = tuple(label for column in labels for label in column)
    if len(set(items)) < len(items):
        raise ValueError("two labels have the same name")
    key, span = np.zeros(len(codes), np.int64), 1
    for column, names in zip(codes.T, labels, strict=True):
        if column.max(initial=-1) >= len(names):
            raise ValueError(f"code {column.max()} has no label among {names}")
        base = len(names) + 1
        if span * base >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key *= base
        key += np.maximum(column, -1, dtype=np.int64) + 1
        span *= base
    _, first, row_of = np.unique(key, return_index=True, return_inverse=True)
    counts = np.bincount(row_of, weights).astype(np.int64)
    distinct = codes[first]
    rows, columns = np.nonzero(distinct >= 0)
    offsets = np.cumsum([0, *map(len, labels)])
    return Transactions(items, rows, offsets[columns] + distinct[rows, columns], counts)


def from_flags(flags: ArrayLike, items: Sequence[str]) -> Transactions:
    """From rows × items of true and false, for items that overlap, as thresholds do."""
    return from_codes(np.asarray(flags, dtype=np.int8) - 1, [[item] for item in items])


def runs(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, of each length, joined end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
