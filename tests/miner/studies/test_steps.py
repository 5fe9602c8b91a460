from dataclasses import replace

import numpy as np
import pytest

from miner.mining import Options, mine, mine_pooled
from miner.studies.steps import STUDIES, three_sigma
from rules.readings import Readings
from rules.times import DAY, HOUR
from tests.miner import simulated
from tests.miner.simulated import planted, rainfall, trailing

PAPER = Options(method="paper")


@pytest.fixture(scope="module")
def slope():
    """Simulated: its speed over a day follows three days' rain."""
    random = np.random.default_rng(0)
    rain = rainfall(random, 700, HOUR)
    return simulated.slope(rain, np.roll(trailing(rain, 72), -12) / 4, random, HOUR)


def test_three_sigma_removes_a_spike_and_keeps_steady_movement():
    values = np.arange(200.0)
    values[100] += 80
    kept = three_sigma(Readings.of(np.arange(200) * HOUR, values, HOUR)).value
    assert np.flatnonzero(np.isnan(kept)).tolist() == [100]


def test_the_first_study_has_its_six_rain_windows_and_three_classes(slope):
    model = mine(slope, PAPER).model
    windows = ("3h", "6h", "12h", "24h", "3d", "7d")
    assert list(model.labels) == ["E.velocity_24h", *(f"R.rain_{w}" for w in windows)]
    assert all(len(classes.centroids) == 3 for classes in model.labels.values())
    assert {rule.level for rule in model.rules} == {"yellow"}


def test_a_rule_s_figures_are_those_that_the_station_s_code_counts(slope):
    mined = mine(slope, replace(PAPER, steps=replace(STUDIES["paper"], screening="none")))
    times, speed = slope.readings["E"].time, mined.findings[0].goal.speed
    labels = mined.model.classes()[speed].label(slope.values(speed, times).value)
    times, fast = times[labels >= 0], labels[labels >= 0] == 2
    assert any("R.rain_3d is High" in rule.when for rule in mined.model.rules)
    for written, rule in zip(mined.model.rules, mined.model.rules_for(slope.kinds), strict=True):
        held = slope.holds([rule], times)
        assert written.confidence == pytest.approx(fast[held].mean(), abs=1e-4)
        assert written.support == pytest.approx((fast & held).mean(), abs=1e-6)


def test_grey_selection_keeps_an_unrelated_level_and_shifted_selection_drops_it(slope):
    times = slope.readings["R"].time
    level = Readings.of(times, np.random.default_rng(1).normal(5, 0.01, len(times)), HOUR)
    slope = replace(
        slope, kinds={**slope.kinds, "L": "level"}, readings={**slope.readings, "L": level}
    )
    shifted = replace(PAPER, steps=replace(STUDIES["paper"], selection="shifted"))
    assert "L.value" in mine(slope, PAPER).model.labels
    assert {"L.value", "R.rain_3d"} & {*mine(slope, shifted).model.labels} == {"R.rain_3d"}


def test_a_second_target_with_other_rows_keeps_its_own_cuts(slope):
    late = slope.readings["E"][8000:]
    both = replace(
        slope, kinds={**slope.kinds, "F": "gnss"}, readings={**slope.readings, "F": late}
    )
    alone, together = (mine(both, replace(PAPER, target=target)).model for target in ("F", None))
    second = [rule for rule in together.rules_for(both.kinds) if rule.name.startswith("F")]
    held = both.holds(second, late.time)
    assert held.any() and (held == both.holds(alone.rules_for(both.kinds), late.time)).all()


def test_the_second_study_relates_two_classes_and_lithology_to_landslides():
    slopes = []
    for seed, rock in enumerate(["slate", "gravel"]):
        level = 5 + np.sin(np.arange(2200) / 9)
        slope = planted(seed, name=rock, level=level, attributes={"lithology": rock})
        rain = slope.readings["R"]
        slides = (level > 5) & (trailing(rain.value, 7) > 25) & (rock == "slate")
        slopes.append(replace(slope, events=tuple(rain.time[slides] + DAY)))
    options = Options(method="three-rivers", landslides=True)
    slate, gravel = (mined.model for mined in mine_pooled(slopes, options))
    assert all(len(classes.centroids) == 2 for classes in slate.labels.values())
    rule = next(r for r in slate.rules if set(r.when) == {"L.value is High", "R.rain_7d is High"})
    assert rule.evidence["where"] == {"lithology": "slate"} and rule.confidence > 0.9
    assert not gravel.rules
