from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miner.mining import Options, mine, mine_pooled
from miner.storms import folds, numbered
from rules.errors import BadInput
from rules.model import decode_model
from rules.readings import Readings
from rules.times import DAY, HOUR
from tests.miner import simulated
from tests.miner.simulated import START, planted, rainfall, trailing, unrelated

TEN = Options(velocity_mm_per_day=10)


def watch(model):
    return [rule for rule in model.rules if "watch" in rule.evidence["tiers"]]


def conditions(model):
    return [text for rule in model.rules for text in rule.when]


def notes(model):
    return " ".join(model.about["targets"][0]["notes"])


@pytest.mark.parametrize(("seed", "every"), [(0, DAY), (1, DAY), (2, DAY), (3, HOUR)])
def test_a_planted_cause_is_recovered(seed, every):
    model = mine(planted(seed, every=every)).model
    cuts = dict(text.split(" >= ") for text in watch(model)[0].when)
    assert float(cuts["R.rain_7d"]) == pytest.approx(110, rel=0.15)
    assert len(model.rules) <= 7


def test_movement_unrelated_to_rain_gives_no_rain_rule_in_19_of_20_seeds():
    models = [mine(unrelated(seed), TEN).model for seed in range(1000, 1040)]
    assert sum(model.about["targets"][0]["storms"] >= 3 for model in models) >= 36
    assert sum(any(c.startswith("R.") for c in conditions(model)) for model in models) <= 2


def test_a_falling_reservoir_is_found_as_the_cause():
    random = np.random.default_rng(4)
    level = 170 + np.cumsum(0.03 - 0.5 * (trailing(random.random(2200) < 0.008, 8) > 0))
    falling = np.roll(trailing(np.diff(level, prepend=170), 7) < -2, 2)
    model = mine(simulated.slope(rainfall(random, 2200), 20.0 * falling, random, level=level)).model
    assert any(c.startswith("L.change") and " <= -" in c for c in watch(model)[0].when)
    assert not any(c.startswith("R.") for c in conditions(model))


def test_no_rule_rests_on_a_sensor_that_was_retired():
    moved = planted(0).readings["E"].value
    slope = planted(0, level=np.roll(np.diff(moved, prepend=0), -2))
    assert any(text.startswith("L.") for text in conditions(mine(slope).model))
    model = mine(replace(slope, readings={**slope.readings, "L": slope.readings["L"][:2000]})).model
    assert model.about["retired_sensors"] == ["L"]
    assert watch(model) and not any(text.startswith("L.") for text in conditions(model))


def test_monthly_rows_get_windows_and_a_horizon_of_months():
    random = np.random.default_rng(5)
    rain = rainfall(random, 30 * 200, 30 * DAY)
    model = mine(simulated.slope(rain, 3.0 * np.roll(rain > 200, 1), random, 30 * DAY)).model
    assert model.about["targets"][0]["horizon"] == "33d"
    feature, cut = watch(model)[0].when[0].split(" >= ")
    assert feature == "R.rain_30d" and float(cut) == pytest.approx(200, rel=0.15)


def test_a_wire_that_shortens_as_the_slope_moves_gives_the_same_watch():
    slope = planted(0)
    moved = slope.readings["E"]
    mirrored = replace(slope, readings={**slope.readings, "E": replace(moved, value=-moved.value)})
    model = mine(mirrored, TEN).model
    assert watch(model) == watch(mine(slope, TEN).model)
    assert "E.velocity_24h <= -10" in conditions(model)


def test_two_storms_are_too_little_evidence_however_many_rows_they_fill():
    random = np.random.default_rng(0)
    rain = np.zeros(24 * 400)
    rain[2000:2500] = rain[6000:6500] = 3
    model = mine(simulated.slope(rain, 20.0 * (rain > 0), random, HOUR), TEN).model
    assert not model.rules and "Too little evidence" in notes(model)


@pytest.mark.parametrize("method", ["slopewatch", "paper", "three-rivers"])
@pytest.mark.parametrize("days", [0, 1, 2, 9])
def test_a_record_that_is_all_but_empty_gives_no_rule_and_says_why(method, days):
    options = Options(method=method, until=START + days * DAY + 1)
    model = mine(planted(0, days=100), options).model
    assert method != "slopewatch" or not model.rules
    assert model.rules or notes(model)


@pytest.mark.parametrize("velocity", [None, 5])
def test_no_rule_holds_on_the_noise_of_a_receiver_at_rest(velocity):
    model = mine(planted(6, noise_mm=2.5), Options(velocity_mm_per_day=velocity)).model
    still = simulated.slope(np.zeros(1000), np.zeros(1000), np.random.default_rng(7), noise_mm=2.5)
    assert any("velocity" in text for text in conditions(model)) or velocity is None
    assert not still.holds(model.rules_for(still.kinds), still.readings["E"].time).any()


def test_orange_is_earned_by_many_storms_and_few_false_warnings():
    sure = mine(planted(0, days=6000), TEN).model
    assert any(rule.level == "orange" for rule in sure.rules)
    random = np.random.default_rng(0)
    rain = rainfall(random, 6000)
    every_other = (trailing(rain, 7) >= 110) & (np.arange(6000) // 100 % 2 == 0)
    unsure = mine(simulated.slope(rain, 20.0 * np.roll(every_other, 2), random), TEN).model
    assert {rule.level for rule in watch(unsure)} == {"yellow"}


def test_slow_creep_earns_orange_only_at_a_velocity_that_a_person_gave():
    slope = planted(0, days=6000)
    moved = slope.readings["E"]
    slow = replace(slope, readings={**slope.readings, "E": replace(moved, value=moved.value / 10)})
    assert {rule.level for rule in mine(slow).model.rules} == {"yellow"}
    assert "orange" in {r.level for r in mine(slow, Options(velocity_mm_per_day=1)).model.rules}


def test_the_same_input_gives_the_same_bytes_and_later_data_changes_none():
    slope, until = planted(0), START + 1800 * DAY
    other = planted(1).readings
    spliced = {
        name: Readings.concat([r[r.time < until], other[name][r.time >= until]])
        for name, r in slope.readings.items()
    }
    first, second = (
        mine(each, Options(until=until)).model for each in (slope, replace(slope, readings=spliced))
    )
    assert first.rules and first.encode() == second.encode()
    assert decode_model(first.encode()).version == first.version
    assert first.about["to"] == "2005-12-05T00:00:00Z"


def test_listed_landslides_are_foretold_without_a_movement_sensor():
    slope = planted(0, days=5000)
    rain = slope.readings["R"]
    events = tuple(rain.time[rain.value >= 55] + 36 * HOUR)
    model = mine(replace(slope, kinds={"R": "rain"}, events=events)).model
    assert model.rules[0].then == "a landslide within 3d"
    assert model.rules[0].lift > 10


def test_a_pooled_rule_goes_only_to_stations_with_its_attribute_and_in_their_names():
    shale = [planted(i, name=f"shale {i}", attributes={"lithology": "shale"}) for i in (0, 1)]
    granite = [
        planted(i, week_mm=1e9, name=f"granite {i}", attributes={"lithology": "granite"})
        for i in (2, 3)
    ]
    shale[1] = shale[1].renamed({"R": "gauge", "E": "wire"})
    first, second, *rest = (mined.model for mined in mine_pooled([*shale, *granite], TEN))
    assert watch(first)[0].evidence["where"] == {"lithology": "shale"}
    assert watch(second)[0].when == tuple(c.replace("R.", "gauge.") for c in watch(first)[0].when)
    assert second.rules_for(shale[1].kinds)
    assert not any(watch(model) for model in rest)


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.integers(1, 9))
def test_folds_split_no_storm_and_keep_a_horizon_between_learning_and_testing(seed, days):
    times = np.arange(1500) * DAY
    truth = trailing(np.random.default_rng(seed).random(1500) < 0.01, 12) > 0
    storm, tested = numbered(times, truth, days * DAY), np.zeros(1500, int)
    for learn, test in folds(times, truth, days * DAY, days * DAY):
        tested += test
        assert np.abs(times[learn][:, None] - times[test]).min() > days * DAY
        assert set(storm[test]) & set(storm[~test]) <= {-1}
    assert (tested == 1).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "E1"}, "did you mean E"),
        ({"target": "R"}, "no movement sensor R"),
        ({"landslides": True}, "nothing to foretell"),
        ({"horizon": HOUR}, "give a longer one"),
        ({"velocity_mm_per_day": float("nan")}, "above 0"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(BadInput, match=words):
        mine(planted(0, days=100), Options(**options))


@pytest.mark.parametrize("seed", [4, 5])
def test_a_strong_cause_is_found_in_one_wet_season(seed):
    assert watch(mine(simulated.one_wet_season(seed), TEN).model)


def test_five_years_of_months_show_a_strong_cause_and_seldom_a_false_one():
    options = Options(velocity_mm_per_day=1.5)
    assert watch(mine(simulated.monthly(0, 60), options).model)
    false = [watch(mine(simulated.monthly(s, 60, related=False), options).model) for s in range(40)]
    assert sum(map(bool, false)) <= 2


def test_a_horizon_just_short_of_a_step_reaches_the_next_reading():
    mined = mine(simulated.monthly(0, 40), Options(horizon=28 * DAY))
    assert mined.model.about["targets"][0]["horizon"] == "30d"


def test_fast_lies_between_the_two_speeds_of_a_slope_that_has_only_two():
    random = np.random.default_rng(0)
    speed = np.where(np.arange(600) % 30 < 10, random.uniform(17, 23, 600), 0)
    model = mine(simulated.slope(rainfall(random, 600), speed, random, noise_mm=0.01)).model
    assert 1 < model.about["targets"][0]["velocity_mm_per_day"] < 17
