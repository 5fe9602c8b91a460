"""Simulated sensors that wander, on slopes that rest or move steadily, and bases that shift."""

import numpy as np
import pytest

from rules.levels import RANK
from rules.pipeline import Logic, replay
from rules.readings import Readings
from rules.times import DAY, HOUR, MINUTE, SECOND
from tests.slopes import START, wandering


def issued(value, every, kind="gnss"):
    readings = Readings.of(START + every * np.arange(len(value)), value, every)
    return list(replay(Logic({"S": kind}), {"S": readings}))


def highest(*series):
    return max((verdict.level for verdict in issued(*series)), key=RANK.get)


def days(count, every):
    return np.arange(0, count * DAY, every) / DAY


def scatter(count, deviation=0.3, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, count)


@pytest.mark.parametrize("every", [MINUTE, 10 * MINUTE, HOUR])
def test_a_new_station_that_wanders_by_10_mm_sounds_no_siren(every):
    for seed in range(25):
        assert highest(wandering(seed, every, 3 * DAY).value, every) in ("green", "yellow")


@pytest.mark.parametrize("speed", [15, -30, 60, 200])
def test_wander_on_a_steadily_moving_slope_is_not_red(speed):
    for seed in range(8):
        value = wandering(seed, 10 * MINUTE, 12 * DAY, speed).value
        assert highest(value, 10 * MINUTE) in ("yellow", "orange")


@pytest.mark.parametrize("every", [10 * MINUTE, HOUR])
@pytest.mark.parametrize("speed", [60, -200])
@pytest.mark.parametrize("phase", range(6))
def test_a_daily_cycle_on_a_fast_slope_is_not_acceleration(every, speed, phase):
    t = days(10, every)
    value = speed * t + 10 * np.sin(2 * np.pi * t + phase) + scatter(len(t))
    assert highest(value, every, "displacement") == "orange"


@pytest.mark.parametrize("seed", range(10))
def test_a_new_station_on_a_moving_slope_does_not_fall_back_to_green(seed):
    t = days(4, HOUR)
    verdicts = issued(30 * t + scatter(len(t), seed=seed), HOUR, "displacement")
    assert [verdict.level for verdict in verdicts] == ["green", "yellow"]


@pytest.mark.parametrize("kind", ["gnss", "displacement"])
@pytest.mark.parametrize("every", [SECOND, MINUTE, HOUR])
def test_a_knock_of_half_a_metre_is_yellow(kind, every):
    assert highest(800 + 500 * (np.arange(600) > 300) + scatter(600), every, kind) == "yellow"


@pytest.mark.parametrize("every", [SECOND, MINUTE, HOUR, DAY])
@pytest.mark.parametrize(("onward", "level"), [(0, "orange"), (150, "red")])
def test_a_gnss_step_of_metres_is_red_only_if_it_goes_on(every, onward, level):
    since = np.arange(600) - 300
    value = (since >= 0) * (2500 + onward * since.clip(0, 3)) + scatter(600, 3)
    assert highest(value, every) == level


def test_a_gnss_step_of_metres_is_red_on_a_slope_that_was_moving():
    t = days(10, HOUR)
    assert highest(25 * t + 2500 * (t > 9) + scatter(len(t), 2), HOUR) == "red"


def test_spikes_that_average_into_a_ramp_are_yellow_at_most():
    for first in range(300, 308):
        value = scatter(400)
        value[first : first + 2] += 1500
        value[first + 5 : first + 7] += 2500
        value[first + 9 : first + 11] += 4500
        assert highest(value, HOUR, "displacement") == "yellow"


def test_a_red_gives_its_particulars_and_its_forecast_once():
    t = days(50, HOUR)
    value = -100 * np.log(1 - (t - 30).clip(0) / 20) + scatter(len(t))
    gravest, *lesser = issued(value, HOUR)[-1].reasons
    assert "failure forecast for 2025-02-" in gravest
    assert lesser
    assert not any("forecast" in reason or "threshold" in reason for reason in lesser)
