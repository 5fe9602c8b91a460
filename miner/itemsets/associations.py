"""Association rules with one item as the consequent (Lishanyuan study, equations 9 to 11)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.itemsets.apriori import (
    Itemsets,
    SearchTooLarge,
    frequent_itemsets,
    item_counts,
    least_count,
    pooled_counts,
)
from miner.itemsets.counting import Candidates
from miner.itemsets.transactions import Ints
from miner.mapper import Mapper

MAX_RULES = 1_000_000

# The itemsets that name the members, the antecedents, their consequents, then for each rule
# the count of both sides and the count of the antecedent.
Batch = tuple[Itemsets, Candidates, Any, Ints, Ints]


@dataclass(frozen=True, slots=True)
class Association:
    antecedent: tuple[str, ...]  # never empty
    consequent: str
    count: int  # transactions that hold both sides
    antecedent_count: int
    consequent_count: int
    transactions: int

    @property
    def support(self) -> float:
        return self.count / self.transactions

    @property
    def confidence(self) -> float:
        return self.count / self.antecedent_count

    @property
    def lift(self) -> float:
        return self.count * self.transactions / (self.antecedent_count * self.consequent_count)


def association_rules(
    partitions: Sequence[Any],
    *,
    min_confidence: float,
    min_support: float = 0.0,
    min_count: int = 1,
    consequents: Sequence[str] | None = None,
    max_size: int | None = None,
    mapper: Mapper = map,
) -> list[Association]:
    """Rules that reach every minimum: most confident first, then commonest, then shortest.

    Support and `min_count` are of both sides together, and `max_size` counts the consequent.
    Naming the consequents confines the search to their transactions, which is far less work.
    """
    transactions, totals = item_counts(partitions, mapper)
    min_count = max(min_count, least_count(min_support, transactions))
    if max_size == 1:
        return []
    if consequents is None:
        batches = _for_any(partitions, mapper, min_count, max_size)
    else:
        batches = _for_each(consequents, partitions, mapper, min_count, max_size)
    rules: list[Association] = []
    for itemsets, antecedents, results, counts, antecedent_counts in batches:
        kept = np.flatnonzero(counts / antecedent_counts >= min_confidence)
        if len(rules) + len(kept) > MAX_RULES:
            raise SearchTooLarge(
                f"there are more than {MAX_RULES:,} rules. Raise the minimum support or "
                "confidence, name the consequents, or set a maximum size"
            )
        rules += (
            Association(antecedent, result, count, antecedent_count, totals[result], transactions)
            for antecedent, result, count, antecedent_count in zip(
                itemsets.named(antecedents[kept]),
                results[kept].tolist(),
                counts[kept].tolist(),
                antecedent_counts[kept].tolist(),
                strict=True,
            )
        )
    return sorted(rules, key=lambda rule: (-rule.confidence, -rule.count, len(rule.antecedent)))


def _for_any(
    partitions: Sequence[Any], mapper: Mapper, min_count: int, max_size: int | None
) -> Iterator[Batch]:
    itemsets = frequent_itemsets(partitions, min_count=min_count, max_size=max_size, mapper=mapper)
    names = np.array(itemsets.items, dtype=object)
    for below, level in zip(itemsets.levels, itemsets.levels[1:], strict=False):
        for member, rest in zip(level.members.T, level.subsets.T, strict=True):
            yield itemsets, below.members[rest], names[member], level.counts, below.counts[rest]


def _for_each(
    consequents: Sequence[str],
    partitions: Sequence[Any],
    mapper: Mapper,
    min_count: int,
    max_size: int | None,
) -> Iterator[Batch]:
    longest = max_size and max_size - 1
    for consequent in dict.fromkeys(consequents):
        itemsets = frequent_itemsets(
            partitions, min_count=min_count, max_size=longest, given=consequent, mapper=mapper
        )
        for level in itemsets.levels:
            overall = pooled_counts(partitions, mapper, itemsets.items, level.members)
            results = np.array([consequent], dtype=object).repeat(len(overall))
            yield itemsets, level.members, results, level.counts, overall
