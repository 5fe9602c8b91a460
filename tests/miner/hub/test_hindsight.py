import numpy as np

from agent.records import Records
from miner.hub.hindsight import compare
from rules.conditions import Condition, Rule
from rules.pipeline import Logic
from rules.readings import Readings
from rules.times import HOUR

T = 1_800_000_000_000


def logic(level, threshold):
    return Logic(
        {"W": "level"}, [Rule("high", level, (Condition.parse(f"W.value >= {threshold}", {}),))]
    )


def floods(*peaks):
    """A well that rises and falls by 1 an hour, and rests for a day between floods."""
    values = np.concatenate([[0] * 24 + [*range(p), *range(p, 0, -1)] for p in peaks] + [[0] * 24])
    return Records({"W": Readings.of(T + HOUR * np.arange(len(values)), values, HOUR)})


def test_a_higher_threshold_loses_the_small_flood_and_delays_the_large():
    found = compare(logic("yellow", 10), logic("yellow", 15), floods(12, 20))
    assert found.lost == [(T + 34 * HOUR, "yellow")]
    assert found.delayed == [(T + (24 + 24 + 24 + 10) * HOUR, "yellow", 5 * HOUR)]
    assert (found.warnings, found.added) == (2, [])


def test_an_early_red_does_not_hide_the_loss_of_a_later_one():
    found = compare(logic("red", 10), logic("red", 15), floods(20, 12))
    assert found.lost[0] == (T + (24 + 40 + 24 + 10) * HOUR, "red")
