"""What rows mean: steps, spans, totals, tips, restarts and positions."""

from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.history.rain import from_totals
from agent.history.restarts import carried_on
from agent.history.steps import own_spans, usual_steps
from agent.site import Sensor
from rules.counter import Counter
from rules.errors import BadInput
from rules.readings import Flag, Readings
from rules.times import DAY, HOUR, MINUTE, SECOND, iso, parse_time

START = parse_time("2024-05-17")


def table(header, values, step=HOUR, at=None):
    rows = zip(at or range(len(values)), values, strict=True)
    return f"time,{header}\n" + "".join(f"{iso(START + i * step)},{v}\n" for i, v in rows)


def test_a_gap_in_increments_is_unknown_but_a_total_bridges_it(read):
    at = [0, 1, 2, 3, 4, 9, 10]
    rain = read(table("rain", [0, 1, 0, "", 2, 3, 0], at=at))
    assert (rain.span // HOUR).tolist() == [1, 1, 1, 1, 1, 1]
    rain = read(table("rain", [5, 6, 6, "", 8, 11, 11], at=at), cumulative=True)
    assert (rain.span // HOUR).tolist() == [0, 1, 1, 2, 5, 1]
    assert rain.value.tolist() == [0, 1, 0, 2, 3, 0]
    assert set(rain.every[:3]) == {HOUR}


def test_monthly_rain_covers_each_whole_month(read):
    rain = read("month,rain\n" + "".join(f"2023-{m:02},{m % 3 * 90}\n" for m in range(1, 13)))
    assert rain.span[1:].tolist() == np.diff(rain.time).tolist()
    assert (rain.every >= 28 * DAY).all()


def test_the_usual_step_ignores_a_gap_and_jitter_and_follows_a_lasting_change():
    steps = [60, 61, 59, 60, 60, 86_400, 60, 60, *[3600] * 6]
    time = np.cumsum([0, *steps]) * SECOND
    every = usual_steps(time, None, MINUTE) // SECOND
    assert set(every[:9]) <= {59, 60, 61}
    assert every[-1] == 3600
    assert usual_steps(time, 10 * MINUTE, MINUTE)[[0, -1]].tolist() == [10 * MINUTE, HOUR]


@pytest.mark.parametrize(
    "text",
    [
        table("rain", [10, 10, 10.2, 11, 11]),
        table("rain", [0, 0.2, 0.4, 0.4, *[1.0] * 20] * 3),
        table("Cumulative rain", [4, 4]),
    ],
)
def test_a_running_total_is_never_summed_unasked(read, text):
    with pytest.raises(BadInput, match="set `cumulative: true`"):
        read(text)
    assert len(read(text, cumulative=False))


def test_a_steady_storm_is_not_taken_for_a_total(read):
    assert read(table("rain", [0, 0, *[2] * 30, 0, 0, *[5] * 10, 0])).value.sum() == 110


def test_an_intensity_becomes_the_rain_in_its_step(read):
    assert read(table("rain (mm/h)", [6, 0, 12], 10 * MINUTE)).value.tolist() == [1, 0, 2]
    assert read(table("rain (mm/h)", [6, 0, 12])).value.tolist() == [6, 0, 12]


def test_dashes_are_a_gap_unless_stated_to_be_dry(read):
    text = table("rain", [1, "--", "T", 2])
    assert read(text).value.tolist() == [1, 0, 2]
    assert read(text, dry="--").value.tolist() == [1, 0, 0, 2]


def test_a_files_gauge_may_clear_itself_daily(read):
    text = table("rain", [0.9, 0.9, 0, 1.0], MINUTE, at=[-5, 0, 5, 25])
    assert read(text, cumulative=True, clears_at="00:00").value.sum() == 1.0


@given(
    st.lists(st.sampled_from([0, 0, 0.2, 0.2, 3, 7, 40, -0.4, -30, None]), min_size=1, max_size=60),
    st.sampled_from([SECOND, MINUTE, DAY]),
    st.sampled_from([{}, {"modulus": 128.0}, {"ceiling": 110.0}, {"max_mm_per_hour": 20.0}]),
)
def test_totals_from_a_file_give_what_the_station_would_have(changes, step, keys):
    totals = [100.0]
    for change in changes:
        totals.append(0.0 if change is None else totals[-1] + change)
    time, sensor = START + np.arange(len(totals)) * step, Sensor(kind="rain", **keys)
    found = from_totals(time, np.array(totals), np.full(len(time), step), sensor, ZoneInfo("UTC"))
    counter = Counter(sensor.modulus, sensor.ceiling, sensor.max_mm_per_hour)
    live = Readings.from_rows(
        [counter.take(int(t), v, step) for t, v in zip(time, totals, strict=True)]
    )
    for from_file, column in zip(found.columns, live.columns, strict=True):
        np.testing.assert_allclose(from_file, column, atol=1e-6)


def test_tip_logs_may_overlap_and_leave_the_time_between_them_unknown(read):
    header, keys = "Event (LGR S/N: 1)", {"mm_per_tip": 0.2}
    first = table(header, [7, 8, 9, 10], MINUTE, at=[0, 20, 20, 42])
    again = table(header, [7, 8, 9, 10, 11], MINUTE, at=[0, 20, 20, 42, 60])
    later = table(header, [0, 1], MINUTE, at=[600, 630])
    rain = read(later, first, again, **keys)
    assert rain.value[rain.value > 0].tolist() == [0.4, 0.2, 0.2, 0.2]
    assert rain.span.sum() == 90 * MINUTE
    with pytest.raises(BadInput, match="other rain for the same time"):
        read(again, table(header, [0, 1, 2], MINUTE, at=[1, 2, 59]), **keys)
    with pytest.raises(BadInput, match="`mm_per_tip`"):
        read(first)


def test_any_file_can_be_named_a_tip_log(read):
    rain = read(table("rain", [0.2, 0.2, 0.2], MINUTE, at=[0, 3, 120]), tip_log=True)
    assert (rain.value.sum(), rain.span.sum()) == (pytest.approx(0.6), 2 * HOUR)


@pytest.mark.parametrize(
    ("written", "carried", "joins"),
    [
        ([0, 10, 20, 30, 40, 0, 10, 20], [0, 10, 20, 30, 40, 40, 50, 60], [5]),
        ([-100, -101, -102, -103, -1, -2], [-100, -101, -102, -103, -104, -105], [4]),
        ([500, 500, 501, 501, 0, 0, 502, 502], [500, 500, 501, 501, 501, 501, 502, 502], [4, 6]),
        ([1, 2, 1, 2, 1, 2, 900, 2, 1], None, []),
        ([1, 2] * 10 + [300] * 20 + [2, 1], None, []),
        ([3, 4, 5, 6, 7, 0, 1], None, []),
    ],
)
def test_a_restart_is_told_from_a_dropout_a_spike_and_a_wrong_fix(read, written, carried, joins):
    found = read(table("extension", written), kind="displacement")
    assert found.value.tolist() == (carried or written)
    assert np.flatnonzero(found.flags == Flag.JOIN).tolist() == joins


@pytest.mark.parametrize("sigma", [5, 15, 100, 1000])
def test_noise_about_zero_never_adds_up_to_movement(sigma):
    noise = np.random.default_rng(1).normal(0, sigma, 50_000)
    value, flags = carried_on(np.arange(len(noise)) * DAY, noise)
    assert not flags.any()
    assert (value == noise).all()


@given(
    st.lists(
        st.tuples(st.sampled_from([1, 1, 1, 2, 50]), st.sampled_from([0, 1, 50, 100, 101, 102])),
        min_size=2,
        max_size=60,
    ),
    st.integers(2, 60),
)
def test_later_rows_never_change_earlier_readings(rows, cut):
    steps, values = np.array(rows).T

    def columns(count):
        time = np.cumsum(steps[:count]) * DAY
        carried = carried_on(time, values[:count].astype(float))
        return np.array([usual_steps(time, None, 1), own_spans(time, None, 1), *carried])

    assert (columns(cut) == columns(len(rows))[:, :cut]).all()


def test_east_and_north_give_distance_or_movement_along_the_azimuth(read):
    text = table(
        "Easting (m),Northing (m)", ["500000,4e6", "500000.003,", "500000.003,3999999.996"]
    )
    assert read(text, kind="gnss").value == pytest.approx([0, 5], abs=1e-5)
    assert read(text, kind="gnss", azimuth=180).value == pytest.approx([0, 4], abs=1e-5)
    keys = {"east": "y", "north": "x", "unit": "cm", "azimuth": 90}
    assert read(table("x,y", ["1,1", "9,3"]), kind="gnss", **keys).value == pytest.approx([0, 20])


def rtklib(seconds, quality=1):
    rows = (
        f"2024/05/17 00:{s // 60:02}:{s % 60:02}.000 {10 + s / 1000:.4f} 5.0000 1.0000 {quality} 9 "
        "0.001 0.001 0.002 0.000 0.000 0.000 0.00 20.0\n"
        for s in seconds
    )
    return "%  UTC  e-baseline(m) n-baseline(m) u-baseline(m) Q ns\n" + "".join(rows)


def test_a_log_gives_each_intervals_median_at_its_end(read):
    logs = rtklib(range(50, 121)), rtklib(range(1, 70)), rtklib(range(121, 130), quality=5)
    found = read(*logs, kind="gnss")
    assert ((found.time - START) // SECOND).tolist() == [60, 120, 180]
    assert found.value[:2].tolist() == [0, 60]
    assert found.flags[2] == Flag.NO_FIX


def test_a_log_without_dates_needs_a_start(read):
    def sentence(clock):
        body = f"GNGGA,{clock},4717.1139900,N,00833.9159000,E,4,12,0.6,499.6,M,48.0,M,1.0,0000"
        return f"${body}*{np.bitwise_xor.reduce(list(body.encode())):02X}\r\n"

    log = sentence("235930.00") + sentence("000030.00")
    with pytest.raises(BadInput, match="`start`"):
        read(log, kind="gnss")
    found = read(log, kind="gnss", start="2024-05-16T23:00")
    assert found.time.tolist() == [START, START + MINUTE]


@pytest.mark.parametrize("header", ["rain_mm_h", "Rain (mm h-1)", "rain mm/hr"])
def test_an_intensity_is_known_by_any_of_its_spellings(read, header):
    text = f"time,{header}\n2024-05-17 08:00,6\n2024-05-17 08:10,12\n"
    assert read(text).value.tolist() == [1, 2]


def test_a_storm_that_builds_in_steps_is_no_running_total(read):
    rain = [0] * 50 + [1] * 10 + [2] * 10 + [5] * 10 + [0] * 50
    text = "time,rain\n" + "".join(f"{1.7e9 + 3600 * h:.0f},{mm}\n" for h, mm in enumerate(rain))
    assert read(text).value.sum() == 80


def test_latitude_and_longitude_become_movement_along_the_azimuth(read):
    text = "time,lat,lon,east,north\n2024-05-17,45,7,,\n2024-05-18,45.000001,7.000001,,\n"
    # At 45° on WGS 84, a degree is 111,132 m of latitude and 78,847 m of longitude.
    assert read(text, kind="gnss", azimuth=0).value[1] == pytest.approx(111.132, abs=0.001)
    assert read(text, kind="gnss", azimuth=90).value[1] == pytest.approx(78.847, abs=0.001)


def test_coordinates_that_only_say_where_it_stands_are_not_a_still_slope(read):
    with pytest.raises(BadInput, match="never change"):
        read("time,lat,lon,value\n2024-05-17,45,7,1\n2024-05-18,45,7,9\n", kind="gnss")


@pytest.mark.parametrize(
    ("header", "form"),
    [("year,month", "{y},{m}"), ("date", "01/{m:02}/{y}"), ("date", "{m}/1/{y}")],
)
def test_monthly_rows_need_no_keys(read, header, form):
    dates = [form.format(y=y, m=m) for y in (2020, 2021) for m in range(1, 13)]
    found = read(f"{header},rain\n" + "".join(f"{date},5\n" for date in dates))
    assert found.time[[1, -1]].tolist() == [parse_time("2020-02-01"), parse_time("2021-12-01")]
