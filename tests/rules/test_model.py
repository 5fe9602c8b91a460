"""The example model against the Lishanyuan study's Tables 2 and 3."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from rules.errors import BadInput
from rules.features import Values
from rules.levels import HOLDS
from rules.model import decode_model

EXAMPLE = (Path(__file__).parents[2] / "examples/lishanyuan/model.json").read_bytes()
KINDS = {"DB01": "gnss", "DB02": "gnss", "YL01": "rain"}

# Table 2: the bounds of Low, Medium and High.
RAIN = {
    "3h": [(0, 3.6), (3.8, 19.4), (21.2, 61.4)],
    "6h": [(0, 5.0), (5.2, 24.4), (24.8, 83.8)],
    "12h": [(0, 7.2), (7.4, 32.8), (33.4, 89.2)],
    "24h": [(0, 10.4), (10.6, 43.0), (45.0, 99.4)],
    "3d": [(0, 17.2), (17.4, 68.2), (68.6, 202.2)],
    "7d": [(0, 35.2), (35.4, 122.2), (130.6, 285.8)],
}
VELOCITY = {
    "DB01": [(-3.64, 4.70), (4.78, 15.54), (16.49, 60.96)],
    "DB02": [(-3.84, 4.77), (4.79, 55.37), (59.24, 108.84)],
}
# Table 3, as the label needed of 3 h, 6 h, 12 h, 24 h, 3 d and 7 d.
RULES = [
    *("...LHH", "..LLHH", "L..LHH", ".L.LHH", "L.LLHH", ".LLLHH", "LL.LHH", "LLLLHH"),
    *("..LH.H", "..LHHH", "L.LH.H", ".LLH.H", "L.LHHH", ".LLHHH", "LLLH.H", "LLLHHH"),
]


@pytest.mark.parametrize("number", range(1, 17))
def test_a_rule_holds_inside_its_ranges_and_nowhere_else(number):
    rules = {rule.name: rule for rule in decode_model(EXAMPLE).rules_for(KINDS)}
    bounds = np.array(list(product(range(6), repeat=6))).T  # every bound of every label
    table = {
        f"YL01.rain_{window}": np.ravel(ranges)[chosen]
        for (window, ranges), chosen in zip(RAIN.items(), bounds, strict=True)
    }
    needed = zip(RULES[number - 1], bounds // 2, strict=True)
    inside = np.all([got == "LMH".find(label) for label, got in needed if label != "."], axis=0)
    check = rules[f"Table 3, rule {number}"].check(lambda f: Values(table[str(f)], table[str(f)]))
    assert inside.any() and np.array_equal(check.state == HOLDS, inside)


def test_velocities_take_the_labels_of_table_2():
    for feature, classes in decode_model(EXAMPLE).classes().items():
        if feature.sensor in VELOCITY:
            assert classes.label(np.ravel(VELOCITY[feature.sensor])).tolist() == [0, 0, 1, 1, 2, 2]


def test_the_headline_precursor_is_yellow_and_gives_its_numbers():
    model = decode_model(EXAMPLE)
    table = {"YL01.rain_7d": [130.6, 130.4, 200], "YL01.rain_24h": [0.2, 50, 0]}
    check = model.rules_for(KINDS)[0].check(lambda f: Values(*np.array([table[str(f)]] * 2)))
    assert (check.level, (check.state == HOLDS).tolist()) == ("yellow", [True, False, False])
    assert "YL01.rain_7d is 130.6 mm (>= 130.6)" in check.reason(0)
    assert model.version in check.reason(0)


def test_the_version_follows_the_content_and_not_the_layout():
    version = decode_model(EXAMPLE).version
    assert decode_model(b"\xef\xbb\xbf" + EXAMPLE.replace(b"\n", b"\r\n\t")).version == version
    assert decode_model(EXAMPLE.replace(b">= 130.6", b">= 130.7")).version != version


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"orange"', b'"red"', r"'red'.*rules\[1\].level"),
        (b'"format": 1', b'"format": 2', "format 2"),
        (b"3.7,", b"0.01,", "each cut between"),
        (b"is Low", b"is Lowish", "neither a label"),
        (b"YL01", b"YL02", "no sensor YL02"),
        (b'"rules"', b'"rules', "line 1[0-9][0-9]"),
    ],
)
def test_a_wrong_model_is_refused_with_its_cause(old, new, cause):
    with pytest.raises(BadInput, match=cause):
        decode_model(EXAMPLE.replace(old, new)).rules_for(KINDS)
