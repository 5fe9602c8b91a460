"""The expected values were computed from the files by other tools, or come from their makers."""

import numpy as np
import pytest

from rules.features import Feature
from rules.readings import Flag
from rules.screening import Quality, qualities
from rules.times import DAY, HOUR, MINUTE, SECOND, iso, parse_time
from rules.track import Track
from tests import sites


def between(readings, first, last):
    return readings[(readings.time >= parse_time(first)) & (readings.time <= parse_time(last))]


def largest_rise(readings, step):
    rise = np.where(np.diff(readings.time) == step, np.diff(readings.value), 0)
    return pytest.approx(rise.max()), iso(int(readings.time[rise.argmax() + 1]))


@pytest.fixture(scope="module")
def cleveland(data, tmp_path_factory):
    text = sites.cleveland_corral(data, sites.CLEVELAND_COLUMNS)
    return sites.load(text, tmp_path_factory.mktemp("cleveland"))[1]


@pytest.mark.parametrize(
    ("year", "total"),
    # The water years 2000, 2007 and 2013 have a dip, and 2016 starts at 20.57 mm.
    [
        (2000, 1199.64),
        (2006, 1700.02),
        (2007, 780.03),
        (2008, 715.01),
        (2013, 905.94),
        (2016, 1177.92),
    ],
)
def test_cleveland_corrals_rain_adds_up_to_each_water_years_last_total(cleveland, year, total):
    rain = between(cleveland["rain"], f"{year - 1}-10-01", f"{year}-09-30")
    assert np.nansum(rain.value) == pytest.approx(total)


def test_cleveland_corrals_wettest_and_fastest_days(cleveland):
    rain = between(cleveland["rain"], "2002-10-18", "2018-12-31")
    rain = rain[rain.span == DAY]
    assert np.nanmax(rain.value) == 135.38
    assert iso(int(rain.time[np.nanargmax(rain.value)])) == "2010-10-24T00:00:00Z"
    assert largest_rise(cleveland["middle"], DAY) == (236, "2006-04-05T00:00:00Z")


def test_cleveland_corrals_displacement_carries_on_over_its_restarts(cleveland):
    middle = cleveland["middle"]
    year = between(middle, "2005-09-30", "2006-09-30")
    assert year.value[-1] - year.value[0] == pytest.approx(2355)
    assert [iso(int(t))[:10] for t in year.time[year.flags == Flag.JOIN]] == ["2005-10-03"]
    resting = between(middle, "2006-09-30", "2008-09-30")
    assert resting.value[-1] - resting.value[0] == pytest.approx(-13)
    for name, (kind, *_) in sites.CLEVELAND_COLUMNS.items():
        assert kind != "displacement" or np.diff(cleveland[name].value).min() > -50


def test_kabasan_keeps_its_collapse_as_it_was_written(data, tmp_path):
    wires = sites.load(sites.kabasan(data), tmp_path)[1]
    wire = wires["ext3"]
    seconds = (wire.time - parse_time(sites.KABASAN_START)) // SECOND
    assert seconds.tolist() == list(range(4, 25_001))
    assert seconds[(wire.value > 1000).argmax()] == 24_628
    assert wire.value[-1] - wire.value[0] == 1610
    assert largest_rise(wire, SECOND) == (518, "2003-11-14T06:50:29Z")
    assert [wires[name].value[-1] for name in ("ext4", "ext5")] == [-61, -79]
    assert not any(readings.flags.any() for readings in wires.values())


def test_kabasan_at_100_hertz(data, tmp_path):
    wire = sites.load(sites.kabasan(data, "failure"), tmp_path)[1]["ext3"]
    assert len(wire) == 2001
    assert wire.time[(wire.value > 1000).argmax()] - parse_time(sites.KABASAN_START) == 24_627_770


def test_qili_without_its_filled_gap(data, tmp_path):
    found = sites.load(sites.qili(data), tmp_path)[1]
    rain, moved = found["rain"], found["gnss"]
    assert (len(rain), len(moved), len(found["groundwater"])) == (720 - 56, 720, 720)
    assert rain.value.sum() == pytest.approx(4263.5)
    assert (rain.span == DAY).all()
    assert moved.value[-1] - moved.value[0] == pytest.approx(71.11)
    assert largest_rise(moved, DAY) == (2.85, "2016-11-18T00:00:00Z")
    assert found["groundwater"].value[0] == 11.085


def test_achomas_uneven_steps_are_no_dropouts_and_its_scatter_no_restart(data, tmp_path):
    slide = sites.load(sites.achoma(data), tmp_path)[1]["slide"]
    assert (len(slide), slide.time[-1] - slide.time[0]) == (45, 90 * DAY)
    assert slide.value[-1] - slide.value[0] == pytest.approx(7333.9)
    assert (np.diff(slide.time) < 4 * slide.every[:-1]).all()
    assert not slide.flags.any()


@pytest.mark.parametrize(
    ("year", "rows", "metres", "azimuth"),
    [(2014, 1365, 38.296, 199.6), (2015, 4617, 67.410, 208.6)],
)
def test_bowdoins_stake_moves_the_geodesic_distance(data, tmp_path, year, rows, metres, azimuth):
    text = sites.bowdoin(data, year)
    stake = sites.load(text, tmp_path)[1]["stake"]
    assert stake.value[-1] == pytest.approx(metres * 1000, abs=1)
    assert not (stake.time % MINUTE).any()
    assert np.median(stake.every) == 15 * MINUTE
    text = text.replace('"kind"', f'"azimuth": {azimuth}, "every": "1s", "kind"')
    stake = sites.load(text, tmp_path)[1]["stake"]
    assert len(stake) == rows
    assert stake.value[-1] == pytest.approx(metres * 1000, abs=1)


def test_eight_toa5_downloads_make_one_record(data, tmp_path):
    rain = sites.load(sites.toa5(data), tmp_path)[1]["rain"]
    assert len(rain) == 76_084
    assert rain.time[0] == parse_time("2021-06-16T11:55+02:00")
    assert set(rain.span) == set(np.diff(rain.time)) == {5 * MINUTE}
    assert rain.value.sum() == pytest.approx(742.956)
    assert rain.value.max() == 9.91
    assert rain.time[rain.value.argmax()] == parse_time("2022-01-28T21:35+02:00")


@pytest.mark.parametrize(
    ("file", "start", "total"),
    [
        ("2010_h01st_prcp.csv", "2009-05-06T11:04:53", 370.078),
        ("2012_i01gp_prcp.csv", "2011-04-06T11:30:21", 313.690),
        ("20200416_A03_PRCP.csv", "2019-03-26T17:00:00", 201.168),
        ("20200416_A08_PRCP.csv", "2019-03-26T17:00:00", 183.896),
    ],
)
def test_a_hobo_log_knows_its_rain_in_every_window(data, tmp_path, file, start, total):
    rain = sites.load(sites.hobo(data, file), tmp_path)[1]["rain"]
    assert rain.time[0] == parse_time(f"{start}-06:00")
    assert rain.value.sum() == pytest.approx(total)
    assert (qualities("rain", rain) == Quality.GOOD).all()
    times = np.arange(rain.time[0] // HOUR * HOUR + 2 * HOUR + 7 * MINUTE, rain.time[-1], HOUR)
    hourly = Feature.parse("a.rain_1h").compute(Track.of("rain", rain).series, times).value
    tips = rain[rain.value > 0]
    counted = [tips.value[(tips.time > t - HOUR) & (tips.time <= t)].sum() for t in times]
    assert hourly == pytest.approx(counted)


def test_jmas_dashes_are_dry_and_its_day_numbers_are_midnights(data, tmp_path):
    rain = sites.load(sites.jma(data), tmp_path)[1]["rain"]
    assert len(rain) == 52_195 - 37 - 21 - 15 - 3
    assert rain.value.sum() == 1085.5
    assert rain.value.max() == 19.5
    assert rain.time[rain.value.argmax()] == parse_time("2011-09-10T17:40+09:00")
    assert rain.value[(rain.time + 9 * HOUR) % DAY == 0].sum() == 5.0
    assert set(rain.span) == {10 * MINUTE}
