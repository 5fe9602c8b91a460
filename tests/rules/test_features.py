import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rules.conditions import Condition
from rules.errors import BadInput
from rules.features import RAIN_WINDOWS, Feature
from rules.levels import CLEAR, HOLDS, UNKNOWN
from rules.readings import Flag, Readings
from rules.times import DAY, HOUR, MINUTE, SECOND
from rules.track import Track

T0 = 20_000 * DAY


def values(name, kind, readings, times):
    return Feature.parse(f"S.{name}").compute(Track.of(kind, readings).series, np.array(times))


def hourly_rain(amounts, missing=()):
    kept = np.array([hour not in missing for hour in range(len(amounts))])
    return Readings.of(T0 + np.arange(len(amounts)) * HOUR, amounts, HOUR, HOUR)[kept]


@given(st.integers(0, 2**32), st.sampled_from([MINUTE, 5 * MINUTE, 20 * MINUTE, HOUR]))
def test_a_rain_window_leaves_out_its_start_and_takes_in_its_end(seed, step):
    random = np.random.default_rng(seed)
    times = T0 + np.arange(9 * DAY // step) * step
    amounts = random.integers(0, 4, len(times)) * 0.2
    series = Track.of("rain", Readings.of(times, amounts, step, step)).series
    asked = T0 + 7 * DAY + np.sort(random.integers(0, 47, 4)) * HOUR
    for window in RAIN_WINDOWS:
        expected = [amounts[(times > t - window) & (times <= t)].sum() for t in asked]
        assert Feature("S", "rain", window).compute(series, asked).value == pytest.approx(expected)


def test_a_window_with_too_much_missing_is_unknown_unless_the_rain_seen_settles_it():
    found = values("rain_24h", "rain", hourly_rain([2.0] * 24, range(10, 16)), [T0 + 23 * HOUR])
    assert np.isnan(found.value[0]) and found.at_least[0] == 36
    verdicts = {">= 30": HOLDS, "< 30": CLEAR, ">= 40": UNKNOWN, "< 40": UNKNOWN}
    for test, state in verdicts.items():
        assert Condition.parse(f"S.rain_24h {test}", {}).judge(found)[0] == state


def test_rain_that_a_counter_saw_during_an_outage_is_not_a_cloudburst():
    readings = Readings.of([T0, T0 + 3 * DAY], [0, 120], MINUTE, [MINUTE, 3 * DAY])
    after = [T0 + 3 * DAY]
    assert values("rain_3h", "rain", readings, after).at_least[0] == 0
    assert np.isnan(values("rain_3h", "rain", readings, after).value[0])
    assert values("rain_3d", "rain", readings, after).value[0] == 120


@pytest.mark.parametrize("step", [10 * SECOND, 15 * MINUTE, HOUR, DAY])
@pytest.mark.parametrize("mm_per_day", [7.5, -30.0])
def test_velocity_is_the_slope_in_millimetres_a_day(step, mm_per_day):
    times = T0 + np.arange(3 * DAY // step + 1) * step
    readings = Readings.of(times, (times - T0) / DAY * mm_per_day, step)
    found = values("velocity_24h", "displacement", readings, [T0, times[-1], times[-1] + 2 * DAY])
    assert found.value == pytest.approx([np.nan, mm_per_day, np.nan], nan_ok=True, abs=1e-4)


def test_no_rate_is_fitted_across_a_join():
    hours = np.arange(72)
    flags = (hours == 30) * Flag.JOIN.value
    readings = Readings.of(T0 + hours * HOUR, (hours >= 30) * 500.0, HOUR, flags=flags)
    found = values("velocity_24h", "gnss", readings, readings.time).value
    assert np.nanmax(np.abs(found)) == 0 and found[-1] == 0


@given(st.integers(0, 2**32), st.sampled_from(["rain", "gnss", "level"]))
def test_a_thinned_series_fed_in_pieces_gives_the_features_of_the_whole(seed, kind):
    random = np.random.default_rng(seed)
    pace = np.repeat(random.choice([300, 7 * SECOND, 4 * MINUTE, 2 * HOUR], 12), 500)
    gaps = random.integers(1, 2 * pace) * np.where(random.random(6000) < 0.003, 500, 1)
    if kind == "rain":
        measured = random.integers(0, 3, 6000) * 0.2
        names = ["rain_5m", "rain_3h", "rain_7d", "rain_30d", "rain_24h_lag_3d"]
    else:
        measured = random.normal(0.1, 1, 6000).cumsum() + 300 * (random.random(6000) < 0.02)
        names = ["change_10m", "change_3d"]
        names += ["velocity_5m", "velocity_24h", "velocity_20d"] * (kind == "gnss")
    readings = Readings.of(T0 + gaps.cumsum(), measured, pace, gaps)
    whole, track = Track.of(kind, readings).series, Track(kind)
    ends = np.unique([*random.integers(1, 6000, 12), 6000])
    for start, end in zip([0, *ends], ends, strict=False):
        track.add(readings[start:end])
        track.series.thin()
        track = Track.load(track.dump())
        now = readings.time[end - 1 : end]
        for feature in (Feature.parse(f"S.{name}") for name in names):
            np.testing.assert_equal(feature.compute(track.series, now), feature.compute(whole, now))


def test_half_a_year_at_one_hertz_takes_under_a_megabyte():
    track = Track("rain")
    for day in range(0, 180, 5):
        times = T0 + day * DAY + np.arange(5 * 86_400) * SECOND
        track.add(Readings.of(times, np.full(len(times), 0.001), SECOND, SECOND))
        track.series.thin()
    assert len(track.dump()) < 1_000_000
    total = Feature("S", "rain", 170 * DAY).compute(track.series, times[-1:] + SECOND).value
    assert total[0] == pytest.approx(170 * 86.4, abs=0.002)


@pytest.mark.parametrize("name", ["rain", "S.rain", "S.rainfall_3h", "S.value_3h", "S.rain_900d"])
def test_a_name_that_is_no_feature_is_refused(name):
    with pytest.raises(BadInput, match=name):
        Feature.parse(name)
