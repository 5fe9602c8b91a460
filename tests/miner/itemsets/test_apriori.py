import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from miner.itemsets import apriori, counting
from miner.itemsets.apriori import SearchTooLarge, frequent_itemsets, least_count
from miner.itemsets.associations import Association, association_rules
from miner.itemsets.transaction_files import Piece, read
from miner.itemsets.transactions import from_codes, from_flags

baskets = st.dictionaries(st.frozensets(st.sampled_from("abcdefg")), st.integers(1, 300))


def partitioned(weighted, parts):
    """Each partition numbers its items in its own order, as separately read files do."""
    partitions = []
    for part in range(parts):
        rows = list(weighted)[part::parts]
        names = sorted(set().union(*rows), reverse=part % 2)
        codes = [[0 if name in row else -1 for name in names] for row in rows]
        codes = np.array(codes, int).reshape(len(rows), len(names))
        partitions.append(from_codes(codes, [[n] for n in names], [weighted[r] for r in rows]))
    return partitions


def brute_force(weighted, min_count):
    counts = Counter()
    for row, weight in weighted.items():
        for size in range(1, len(row) + 1):
            for subset in combinations(sorted(row), size):
                counts[subset] += weight
    return {subset: count for subset, count in counts.items() if count >= min_count}


@pytest.mark.parametrize(
    ("name", "support", "transactions", "min_count", "by_size"),
    [
        ("chess", 0.9, 3196, 2877, [13, 68, 167, 203, 128, 39, 4]),
        ("mushroom", 0.4, 8124, 3250, [21, 97, 185, 170, 76, 15, 1]),
        ("retail", 0.01, 88162, 882, [70, 58, 25, 6]),
        ("T10I4D100K", 0.01, 100000, 1000, [375, 9, 1]),
    ],
)
def test_the_fimi_sets_give_their_known_counts(
    data, name, support, transactions, min_count, by_size
):
    partition = read(Piece(data / "itemsets" / f"{name}.dat.gz"))
    found = frequent_itemsets([partition], min_support=support)
    assert (found.transactions, found.min_count) == (transactions, min_count)
    assert found.by_size() == by_size


@pytest.mark.parametrize("pair_cost", [-1, 10**9], ids=["listed pairs", "bitsets"])
@given(baskets, st.integers(1, 400), st.integers(1, 3))
def test_itemsets_equal_brute_force(pair_cost, weighted, min_count, parts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "PAIR_COST", pair_cost)
        patch.setattr(counting, "BATCH_WORDS", 64)
        patch.setattr(apriori, "JOIN_BATCH", 5)
        found = frequent_itemsets(partitioned(weighted, parts), min_count=min_count)
    assert dict(found) == brute_force(weighted, min_count)


@given(
    baskets,
    st.integers(1, 400),
    st.integers(0, 100),
    st.none() | st.lists(st.sampled_from("abz")),
    st.none() | st.integers(1, 4),
)
def test_rules_equal_brute_force(weighted, min_count, percent, consequents, max_size):
    counts, total = brute_force(weighted, min_count), sum(weighted.values())
    expected = [
        Association(rest, item, count, counts[rest], counts[item,], total)
        for both, count in counts.items()
        for item in both
        if (rest := tuple(other for other in both if other != item))
        and 100 * count >= percent * counts[rest]
        and (consequents is None or item in consequents)
        and len(both) <= (max_size or 99)
    ]
    found = association_rules(
        partitioned(weighted, 2),
        min_confidence=percent / 100,
        min_count=min_count,
        consequents=consequents,
        max_size=max_size,
    )
    assert Counter(found) == Counter(expected)


@pytest.mark.parametrize(
    ("support", "transactions", "count"), [(0.07, 100, 7), (0.001, 5196, 6), (1e-5, 300000, 3)]
)
def test_support_is_taken_as_the_decimal_that_was_typed(support, transactions, count):
    assert least_count(support, transactions) == count


def test_an_unknown_code_is_no_item_and_its_row_still_counts():
    table = from_codes([[0, -1], [0, 1], [0, 1], [-1, -1]], [["dry", "wet"], ["slow", "fast"]])
    found = frequent_itemsets([table])
    assert (found.transactions, len(table.weights)) == (4, 3)
    assert dict(found) == {("dry",): 3, ("fast",): 2, ("dry", "fast"): 2}


def test_rows_stay_distinct_in_a_table_too_wide_for_one_key():
    flags = np.vstack([np.eye(200), np.eye(200)])
    assert from_flags(flags, [str(i) for i in range(200)]).weights.tolist() == [2] * 200


@pytest.mark.parametrize("width", [60, 50_000], ids=["dense", "many items"])
def test_a_search_that_would_explode_stops_with_advice_within_its_limit(width, tmp_path):
    (tmp_path / "all.dat").write_text(" ".join(map(str, range(width))))
    partition = read(Piece(tmp_path / "all.dat"))
    tracemalloc.start()
    try:
        with pytest.raises(SearchTooLarge, match="Raise the minimum support"):
            frequent_itemsets([partition])
        assert tracemalloc.get_traced_memory()[1] < apriori.MEMORY_LIMIT_BYTES
    finally:
        tracemalloc.stop()
