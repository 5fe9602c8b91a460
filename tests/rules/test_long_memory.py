import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rules.errors import BadInput
from rules.features import Feature
from rules.readings import Readings
from rules.times import DAY, HOUR, MINUTE, parse_time
from rules.track import Track

START = parse_time("2024-03-01")
NAMES = ["R.decayed_rain_3h", "R.decayed_rain_24h", "R.decayed_rain_7d", "R.soil_water"]


def gauge(rain, every):
    return Readings.of(START + every * np.arange(1, len(rain) + 1), rain, every, every)


def values(name, readings, times):
    return Feature.parse(name).compute(Track.of("rain", readings).series, np.array(times))


def showers(seed, count=6000):
    """Uneven readings with outages, after some of which a counter tells the total."""
    random = np.random.default_rng(seed)
    every = int(random.choice([MINUTE, 7 * MINUTE, HOUR]))
    gaps = every + random.integers(0, 2000, count)
    gaps[random.integers(0, count, 4)] = random.integers(HOUR, 3 * DAY, 4)
    span = np.where(random.random(count) < 0.7, gaps, every)
    rain = np.round(random.exponential(1, count) * (random.random(count) < 0.2), 1)
    return Readings.of(START + gaps.cumsum(), rain, every, span)


@pytest.mark.parametrize("every", [MINUTE, 10 * MINUTE, HOUR])
def test_soil_water_gives_the_reference_values_for_six_hours_of_heavy_rain(every):
    hourly = np.concatenate([np.zeros(240), np.full(6, 20.0), np.zeros(24)])
    readings = gauge(np.repeat(hourly * every / HOUR, HOUR // every), every)
    times = START + 10 * DAY + np.array([1, 6, 30]) * HOUR
    found = values("R.soil_water", readings, times).value
    assert found == pytest.approx([19.983, 100.832, 55.595], abs=0.001)


def test_soil_water_stays_close_to_tanks_that_are_never_emptied():
    rain = np.repeat(showers(1, 1500).value, 6) / 2
    one = two = three = 0.0
    expected = []
    for fallen in rain:
        side = 0.1 * max(one - 15, 0) + 0.15 * max(one - 60, 0)
        one, two, three = (
            one + fallen - (side + 0.12 * one) / 6,
            two + (0.12 * one - 0.05 * max(two - 15, 0) - 0.05 * two) / 6,
            three + (0.05 * two - 0.01 * max(three - 15, 0) - 0.01 * three) / 6,
        )
        expected.append(one + two + three)
    readings = gauge(rain, 10 * MINUTE)
    assert values("R.soil_water", readings, readings.time).at_least == pytest.approx(
        expected, abs=0.5
    )


def test_soil_water_is_unknown_from_daily_totals():
    found = values("R.soil_water", gauge(np.full(40, 50.0), DAY), [START + 40 * DAY])
    assert np.isnan(found.value[0]) and found.at_least[0] == 0


def test_decayed_rain_halves_with_each_half_life_and_ends_after_six():
    rain = np.zeros(24 * 100)
    rain[24 * 50] = 100
    times = START + 50 * DAY + HOUR + np.array([0, 4, 8, 23, 24]) * DAY + 12 * HOUR
    found = values("R.decayed_rain_4d", gauge(rain, HOUR), times).value
    assert found == pytest.approx([*(100 * 0.5 ** (np.array([0.5, 4.5, 8.5, 23.5]) / 4)), 0])


def test_rain_told_after_an_outage_is_no_fresh_storm():
    before = gauge(np.zeros(24 * 30), HOUR)
    told = Readings.of([START + 60 * DAY], [400.0], HOUR, 30 * DAY)
    for name in ("R.decayed_rain_24h", "R.soil_water"):
        found = values(name, Readings.concat([before, told]), told.time)
        assert np.isnan(found.value[0]) and found.at_least[0] == 0


def test_a_half_life_that_looks_back_too_far_is_refused():
    with pytest.raises(BadInput, match="looks back at most"):
        Feature.parse("R.decayed_rain_200d")


@settings(max_examples=8)
@given(st.integers(0, 10_000))
def test_a_thinned_series_at_one_time_gives_what_the_whole_gives_at_many(seed):
    readings = showers(seed)
    track, times, live = Track("rain"), [], {name: [] for name in NAMES}
    for end in range(300, len(readings), 300):
        track.add(readings[end - 300 : end])
        track.series.thin()
        for time in (readings.time[end - 1], readings.time[end] - 1):
            times.append(time)
            for name in NAMES:
                live[name].append(Feature.parse(name).compute(track.series, np.array([time])))
    for name in NAMES:
        np.testing.assert_array_equal(np.hstack(live[name]), values(name, readings, times))


@settings(max_examples=8)
@given(st.integers(0, 10_000))
def test_more_rain_never_lowers_a_long_memory(seed):
    dry = showers(seed, 1500)
    wet = Readings.of(dry.time, dry.value + showers(seed + 1, 1500).value, dry.every, dry.span)
    for name in NAMES:
        assert (values(name, wet, dry.time).at_least >= values(name, dry, dry.time).at_least).all()
