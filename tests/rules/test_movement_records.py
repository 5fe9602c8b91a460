"""The default criteria, with no model, on public records and on simulated slopes."""

import numpy as np
import pytest

from rules.levels import RANK
from rules.pipeline import Logic, replay
from rules.times import DAY, HOUR, MINUTE, SECOND, moment, parse_time
from tests import sites
from tests.slopes import INSTRUMENTS, YEAR, assessed, at_rest, collapse, holding

SPRINKLING = parse_time(sites.KABASAN_START)
KABASAN_FAILS = SPRINKLING + 24_628 * SECOND
ACHOMA_FAILS = parse_time(sites.ACHOMA_START) + 92 * DAY
# Water years in which a wire at Cleveland Corral ran out by more than 20 cm.
MOVING_YEARS = (1998, 1999, 2003, 2005, 2006, 2010, 2011, 2017)


def first(level, readings, kind="displacement"):
    issued = replay(Logic({"S": kind}), {"S": readings})
    return next((v.time for v in issued if RANK[v.level] >= RANK[level]), None)


@pytest.fixture(scope="module")
def kabasan(data, tmp_path_factory):
    return sites.load(sites.kabasan(data), tmp_path_factory.mktemp("kabasan"))[1]


@pytest.mark.parametrize(("wire", "lead"), [("ext3", 20 * MINUTE), ("ext4", 0), ("ext5", 0)])
def test_kabasan_is_red_before_it_fails_and_quiet_long_before(kabasan, wire, lead):
    assert first("red", kabasan[wire]) < KABASAN_FAILS - lead
    assert first("orange", kabasan[wire]) > SPRINKLING + 15_000 * SECOND


@pytest.mark.parametrize("wire", ["ext3", "ext4"])
def test_the_forecast_holds_kabasans_failure_over_the_last_ten_minutes(kabasan, wire):
    times = KABASAN_FAILS - np.arange(600, 0, -1) * SECOND
    forecast = assessed(kabasan[wire], times=times).forecast
    for position in range(600):
        earliest, _, latest = forecast(position)
        assert earliest <= KABASAN_FAILS <= latest < KABASAN_FAILS + HOUR


def test_achoma_is_orange_from_five_days_ahead(data, tmp_path):
    setup, readings = sites.load(sites.achoma(data), tmp_path)
    issued = list(replay(setup.logic, readings))
    early = [v for v in issued if v.time <= ACHOMA_FAILS - 5 * DAY]
    assert all(RANK[v.level] >= RANK["orange"] for v in issued[len(early) - 1 :])
    assert first("red", readings["slide"]) < ACHOMA_FAILS


def test_qili_never_passes_yellow(data, tmp_path):
    _, readings = sites.load(sites.qili(data), tmp_path)
    assert first("orange", readings["gnss"], "gnss") is None


def test_cleveland_corrals_resting_years_never_pass_yellow(data, tmp_path):
    wires = [name for name, (kind, *_) in sites.CLEVELAND_COLUMNS.items() if kind == "displacement"]
    _, records = sites.load(sites.cleveland_corral(data, wires), tmp_path)
    warned = set()
    for readings in records.values():
        checks = assessed(readings).checks
        loud = readings.time[holding(checks, "orange") | holding(checks, "red")]
        warned |= {moment(time + 92 * DAY).year for time in loud.tolist()}
    assert {2005, 2006, 2011, 2017} <= warned <= {*MOVING_YEARS}


@pytest.mark.parametrize("year", [2014, 2015])
def test_a_glacier_at_a_metre_a_day_is_red(data, tmp_path, year):
    stake = sites.load(sites.bowdoin(data, year), tmp_path)[1]["stake"]
    assert first("red", stake, "gnss") is not None
    assert holding(assessed(stake, "gnss").checks, "red").mean() > 0.8


@pytest.mark.parametrize("file", ["static-1hz.pos", "static-10hz.pos"])
@pytest.mark.parametrize("keys", [{}, {"every": "1s"}])
def test_a_still_antenna_raises_nothing(data, tmp_path, file, keys):
    sensor = {"kind": "gnss", "file": data / "gnss/rtklib" / file, **keys}
    setup, readings = sites.load(sites.site("still", {"S": sensor}), tmp_path)
    assert {v.level for v in replay(setup.logic, readings)} - {"unknown"} == {"green"}


@pytest.mark.parametrize("instrument", INSTRUMENTS, ids=lambda instrument: instrument.name)
def test_simulated_noise_sounds_no_siren(instrument):
    for seed in range(3):
        readings = at_rest(seed, instrument, min(YEAR, 150_000 * instrument.every))
        assert first("orange", readings, instrument.kind) is None


@pytest.mark.parametrize("instrument", INSTRUMENTS, ids=lambda instrument: instrument.name)
def test_simulated_collapses_are_red_before_they_fail(instrument):
    for seed in range(4):
        slope = collapse(seed, instrument)
        red = first("red", slope.readings, instrument.kind)
        assert slope.failure - slope.duration < red < slope.failure
