"""The Lishanyuan study's readings are unpublished, so these rows are built to fit its tables."""

import numpy as np
import pytest

from miner.itemsets import associations
from miner.itemsets.apriori import SearchTooLarge
from miner.itemsets.associations import association_rules
from miner.itemsets.transactions import from_codes, from_flags

TABLE_2 = {  # rows that are Low, Medium and High
    "3h": (4962, 217, 17),
    "6h": (4830, 333, 33),
    "12h": (4656, 494, 46),
    "24h": (4429, 698, 69),
    "3d": (3736, 1284, 176),
    "7d": (3554, 1450, 192),
    "DB01": (4887, 253, 56),
    "DB02": (4669, 507, 20),
}
TABLE_3 = {  # antecedent: confidence %, support %, lift
    "DB01": {
        "24h-L 3d-H 7d-H": (86.36, 0.37, 80.13),
        "12h-L 24h-L 3d-H 7d-H": (86.36, 0.37, 80.13),
        "24h-L 3d-H 3h-L 7d-H": (90.48, 0.37, 83.95),
        "24h-L 3d-H 6h-L 7d-H": (86.36, 0.37, 80.13),
        "12h-L 24h-L 3d-H 3h-L 7d-H": (90.48, 0.37, 83.95),
        "12h-L 24h-L 3d-H 6h-L 7d-H": (86.36, 0.37, 80.13),
        "24h-L 3d-H 3h-L 6h-L 7d-H": (90.48, 0.37, 83.95),
        "12h-L 24h-L 3d-H 3h-L 6h-L 7d-H": (90.48, 0.37, 83.95),
    },
    "DB02": {
        "12h-L 24h-H 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3d-H 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3h-L 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 6h-L 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3d-H 3h-L 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3d-H 6h-L 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3h-L 6h-L 7d-H": (83.33, 0.10, 216.50),
        "12h-L 24h-H 3d-H 3h-L 6h-L 7d-H": (83.33, 0.10, 216.50),
    },
}
PLANTED = {  # labels in the order of Table 2: rows
    "LLLLHH HL": 19,
    "LLLLHH LL": 2,
    "MLLLHH LL": 1,
    "LLLHHH LH": 5,
    "LLLHHH LL": 1,
    # Slow rows that miss one condition each, so that no shorter rule reaches 80%.
    "LLLLHM LL": 5,
    "LLLLMH LL": 5,
    "LLLMHH LL": 5,
    "LLLHHM LL": 5,
    "LLMHHH LL": 5,
}


def lishanyuan(station):
    rows = [["LMH".index(label) for label in row.replace(" ", "")] for row in PLANTED]
    planted = np.repeat(rows, list(PLANTED.values()), axis=0)
    rest = np.transpose(
        [
            np.repeat([0, 1, 2], counts - np.bincount(column, minlength=3))
            for counts, column in zip(TABLE_2.values(), planted.T, strict=True)
        ]
    )
    rest[:, 6:] = rest[::-1, 6:]  # the other fast rows fall in dry weather, where no rule arises
    codes = np.vstack([planted, rest])
    assert [tuple(np.bincount(column)) for column in codes.T] == list(TABLE_2.values())
    columns = [*range(6), list(TABLE_2).index(station)]
    labels = [[f"{list(TABLE_2)[i]}-{label}" for label in "LMH"] for i in columns]
    return [from_codes(codes[:, columns], labels)]


@pytest.mark.parametrize(
    ("station", "minimum"), [("DB01", {"min_support": 0.003}), ("DB02", {"min_count": 5})]
)
def test_rows_that_fit_the_studys_tables_yield_its_rules_and_no_others(station, minimum):
    rules = association_rules(
        lishanyuan(station), min_confidence=0.8, consequents=[f"{station}-H"], **minimum
    )
    assert {rule.transactions for rule in rules} == {5196}
    assert len(rules) == 8
    assert TABLE_3[station] == {
        " ".join(rule.antecedent): tuple(
            round(figure, 2) for figure in (100 * rule.confidence, 100 * rule.support, rule.lift)
        )
        for rule in rules
    }


def test_five_rows_in_5196_fall_short_of_the_studys_stated_support():
    search = {"min_confidence": 0.8, "min_support": 0.001, "consequents": ["DB02-H"]}
    assert association_rules(lishanyuan("DB02"), **search) == []


def test_too_many_rules_are_refused_with_advice(monkeypatch):
    monkeypatch.setattr(associations, "MAX_RULES", 100)
    with pytest.raises(SearchTooLarge, match="name the consequents"):
        association_rules([from_flags([[1] * 8], "abcdefgh")], min_confidence=0.5)
