from datetime import UTC, time
from math import isnan, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rules.counter import Counter
from rules.readings import Flag
from rules.times import DAY, HOUR, MINUTE, parse_time

START = parse_time("2024-05-17T12:00")


def taken(totals, every=MINUTE, **keys):
    counter = Counter(**keys)
    return [counter.take(START + i * every, total, every) for i, total in enumerate(totals)]


def fallen(readings):
    assert not any(reading.value < 0 for reading in readings)
    return pytest.approx(np.nansum([reading.value for reading in readings]))


def test_one_zero_in_a_large_total_is_flagged_and_no_cloudburst():
    readings = taken([1588.0, 0.0, 1588.0, 1588.2], 5 * MINUTE)
    assert fallen(readings) == 0.2
    assert readings[1].flags == Flag.SUSPECT
    assert sum(r.span for r in readings if not isnan(r.value)) == 15 * MINUTE


@pytest.mark.parametrize("every", [MINUTE, HOUR, DAY])
def test_a_run_of_misread_zeros_is_no_cloudburst_either(every):
    assert fallen(taken([1588.0, 0, 0, 0, 1590.0, 1590.2], every)) == 2.2


def test_a_daily_total_that_happens_to_match_the_one_before_a_restart_counts():
    assert fallen(taken([10.0, 0, 0, 0, 10.4], DAY)) == 10.4


@pytest.mark.parametrize("tip", [0.1, 0.2, 0.254, 0.5])
@pytest.mark.parametrize(
    ("modulus", "counts", "tips", "resets"),
    [(128, [115, 49, 115], 0, 0), (128, [126, 2, 3], 5, 0), (65536, [5000, 0, 1, 2], 2, 1)],
)
def test_a_glitch_a_wrap_and_a_reset_are_told_apart(tip, modulus, counts, tips, resets):
    readings = taken([count * tip for count in counts], modulus_mm=modulus * tip)
    assert fallen(readings) == tips * tip
    assert sum(bool(r.flags & Flag.RESET) for r in readings) == resets


@pytest.mark.parametrize(
    ("totals", "rain"),
    [({-5: 0.9, 0: 0.9, 5: 0.0, 25: 1.0}, 1.0), ({-5: 25.0, 5: 1.4, 10: 2.0}, 2.0)],
)
def test_a_gauge_that_clears_at_midnight_loses_and_repeats_nothing(totals, rain):
    counter, readings = Counter(), []
    for minutes, total in totals.items():
        now = parse_time("2024-05-18") + minutes * MINUTE
        readings.append(counter.take(now, total, 5 * MINUTE, counter.clear_due(now, time(0), UTC)))
    assert fallen(readings) == rain
    assert not counter.clear_due(now + HOUR, time(12), UTC)


def test_rain_is_unknown_once_the_total_sticks_at_its_ceiling():
    readings = taken([9999.5, *[9999.9] * 61], ceiling_mm=9999.9)
    assert fallen(readings) == 0.4
    assert all(isnan(r.value) and r.flags == Flag.SATURATED for r in readings[2:])


@pytest.mark.parametrize("minutes", [9, 10])
def test_six_millimetres_a_minute_is_all_counted(minutes):
    totals = [100 + 6 * min(minute, minutes) for minute in range(15)]
    assert fallen(taken(totals)) == 6 * minutes


def test_rain_beyond_the_stated_limit_is_refused_visibly():
    readings = taken([100, 106, 112, 112], max_mm_per_hour=120)
    assert fallen(readings) == 0
    assert readings[2].flags == Flag.IMPLAUSIBLE


def test_a_small_dip_is_made_up_before_more_counts():
    readings = taken([42.93, 41.4, 41.4, 45.0], DAY)
    assert [r.value for r in readings] == [0, 0, 0, 2.07]


def test_a_silence_counts_as_measured_unless_the_total_restarted_in_it():
    for before, rain, span in ((10.0, 23.0, 40 * DAY), (844.0, 3.0, DAY)):
        counter = Counter()
        counter.take(START, before, DAY)
        readings = [counter.take(START + d * DAY, t, DAY) for d, t in ((39, 30.0), (40, 33.0))]
        assert fallen(readings) == rain
        assert sum(r.span for r in readings if not isnan(r.value)) == span


def test_a_total_that_is_no_number_changes_nothing():
    assert fallen(taken([nan, 10.0, nan, float("inf"), 10.4])) == 0.4


@given(
    st.lists(st.sampled_from([0, 0, 0.2, 1.0, 4.0]), min_size=4, max_size=40),
    st.sampled_from([0.0, 77.0, 6553.5, 3000.0]),
    st.data(),
)
def test_one_wild_total_anywhere_leaves_the_sum_unchanged(rain, wild, data):
    totals = list(500 + np.cumsum([0, *rain, 0, 0]))
    totals[data.draw(st.integers(1, len(rain)))] = wild
    assert fallen(taken(totals)) == sum(rain)
