import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rules.features import Feature
from rules.readings import Flag, Readings
from rules.screening import Quality, qualities, screen
from rules.times import DAY, MINUTE, SECOND
from rules.track import Track
from tests.slopes import START

GOOD, HELD, SPIKE = Quality.GOOD, Quality.HELD, Quality.SPIKE


def spaced(values, every, **columns):
    return Readings.of(START + every * np.arange(len(values)), values, every, **columns)


def test_a_cloudburst_after_a_dry_month_survives_screening():
    # The records are 31 mm in a minute and 305 mm in 42 minutes.
    rain = [0.0] * 43_200 + [30.0] + [6.5] * 41 + [0.0] * 10
    assert (qualities("rain", spaced(rain, MINUTE, span=MINUTE)) == GOOD).all()


def test_rain_beyond_any_record_or_below_zero_is_implausible():
    found = qualities("rain", spaced([0, 6553.5, -1, 0.2], MINUTE, span=MINUTE))
    assert found.tolist() == [GOOD, Quality.IMPLAUSIBLE, Quality.IMPLAUSIBLE, GOOD]


@pytest.mark.parametrize("kind", ["displacement", "gnss"])
@pytest.mark.parametrize("mm_per_second", [0.5, 2, -3, 5, 8, 50, -1000])
@pytest.mark.parametrize("power", [1, 2])
def test_the_first_minute_of_a_sudden_collapse_survives_screening(kind, mm_per_second, power):
    for seed in range(5):
        seconds = np.maximum(np.arange(-600, 70), 0)
        noise = np.random.default_rng(seed).normal(0, 1, len(seconds))
        readings = spaced(mm_per_second * seconds**power + noise, SECOND)
        minute = slice(601, 661)
        assert (qualities(kind, readings)[minute] == GOOD).all()
        assert (screen(kind, readings).usable_from - readings.time)[minute].max() <= 2 * SECOND


def test_a_spike_is_held_and_then_refuted():
    values = [0.0] * 30 + [500, 0, 0, -400, -400, 0, 0, 300]
    found = qualities("gnss", spaced(values, MINUTE))[30:]
    assert found.tolist() == [SPIKE, GOOD, GOOD, SPIKE, SPIKE, GOOD, GOOD, HELD]


@pytest.mark.parametrize("kind", ["displacement", "gnss", "level"])
@pytest.mark.parametrize("spike", [2000, -2000])
@pytest.mark.parametrize("place", range(7))
def test_a_spike_among_a_sensor_s_first_readings_gives_it_no_speed(kind, spike, place):
    values = np.zeros(90)
    values[place] = spike
    readings = spaced(values, MINUTE)
    series = Track.of(kind, readings).series
    for name in ["S.change_5m", "S.change_1h", "S.velocity_10m", "S.velocity_1h"]:
        found = Feature.parse(name).compute(series, readings.time).value
        assert not np.nan_to_num(found).any()
        assert found[-1] == 0
    assert place == 0 or qualities(kind, readings)[place] == SPIKE


@pytest.mark.parametrize("mm_per_reading", [5, -50, 500])
def test_a_sensor_that_moves_from_its_first_reading_loses_none(mm_per_reading):
    readings = spaced(mm_per_reading * np.arange(20.0), MINUTE)
    assert (qualities("displacement", readings) == GOOD).all()
    series = Track.of("displacement", readings).series
    velocity = Feature.parse("S.velocity_10m").compute(series, readings.time).value
    assert velocity[-1] == pytest.approx(mm_per_reading * 1440)


@pytest.mark.parametrize(("every", "waits"), [(MINUTE, 2), (DAY, 1)])
def test_a_jump_is_usable_once_later_readings_confirm_it(every, waits):
    readings = spaced([0.0] * 30 + [500] * 4, every)
    screened = screen("gnss", readings)
    assert (screened.quality == GOOD).all()
    assert screened.usable_from[30] == readings.time[30 + waits]


def test_a_reading_without_a_value_says_why():
    readings = spaced([np.nan, np.nan, 1e12, 5], MINUTE, flags=[0, Flag.NO_FIX, 0, Flag.SATURATED])
    expected = [Quality.MISSING, Quality.NO_FIX, Quality.IMPLAUSIBLE, Quality.SATURATED]
    assert qualities("gnss", readings).tolist() == expected


@given(
    st.lists(
        st.sampled_from([0, 0, 0, 0, 0, 0, 1, -1, 3, -3, 6, 40, -40]), min_size=1, max_size=150
    ),
    st.integers(1, 40),
    st.sampled_from([SECOND, DAY]),
)
def test_any_batching_gives_the_same_series(changes, size, every):
    readings = spaced(np.cumsum(changes), every)
    track = Track("displacement")
    for start in range(0, len(readings), size):
        track.add(readings[start : start + size])
    assert np.array_equal(track.series.table, Track.of("displacement", readings).series.table)
    assert (np.diff(track.series.at) >= 0).all()
