from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miner.backtest import backtest
from miner.mining import Options, mine
from miner.outcomes import Goal, outcomes
from miner.scores import score
from miner.slopes import Slope
from rules.errors import BadInput
from rules.levels import HOLDS, RANK
from rules.model import decode_model
from rules.pipeline import Logic, Pipeline, replay
from rules.readings import Readings
from rules.times import DAY, HOUR, parse_time
from tests import sites
from tests.miner.simulated import START, planted

TEN = Options(velocity_mm_per_day=10)
SPLIT = START + 1700 * DAY
GOAL = Goal("E", DAY, 3 * DAY, 10)


def wire(daily_mm):
    """Day 0 is at time 0. NaN is a day with no reading."""
    moved, days = np.nancumsum(daily_mm), np.flatnonzero(np.isfinite(daily_mm))
    return Slope("wire", {"E": "displacement"}, {"E": Readings.of(days * DAY, moved[days], DAY)})


@pytest.fixture(scope="module")
def simulated():
    """With a gap in each sensor and a spike after the split."""
    slope = planted(0)
    rain, moved = slope.readings["R"], slope.readings["E"]
    spiked = replace(moved, value=moved.value + 400 * (np.arange(len(moved)) == 1900))
    days = np.arange(len(moved))
    readings = {"R": rain[days // 10 != 180], "E": spiked[days // 10 != 200]}
    return backtest(replace(slope, readings=readings), SPLIT, TEN)


@pytest.fixture(scope="module")
def cleveland(data, tmp_path_factory):
    setup, readings = sites.load(sites.cleveland_corral(data), tmp_path_factory.mktemp("site"))
    slope, split = Slope("cleveland", setup.site.kinds, readings), parse_time("2010-10-01")
    return {name: backtest(slope, split, replace(TEN, target=name)) for name in ("toe", "middle")}


def test_the_truth_is_fast_movement_after_the_row_and_within_the_horizon():
    daily = np.zeros(30)
    daily[10], daily[15], daily[20:22] = 10, 9.9, np.nan
    found = outcomes(wire(daily), GOAL)
    assert (found.times[found.truth] // DAY).tolist() == [7, 8, 9]
    assert sorted({*range(30)} - {*(found.times // DAY)}) == [17, 18, 19, 20, 21, 27, 28, 29]


def test_a_leap_that_screening_held_back_is_true_on_its_own_day():
    daily = np.zeros(40)
    daily[30] = 500
    found = outcomes(wire(daily), GOAL)
    assert (found.times[found.truth] // DAY).tolist() == [27, 28, 29]


def test_rows_and_episodes_are_scored_as_counted_by_hand():
    daily = np.zeros(369)
    daily[50], daily[100:105], daily[200:205] = 12, 12, 12  # a blip and two onsets
    found = outcomes(wire(daily), GOAL)
    warned = np.isin(found.times // DAY, [95, 96, 97, 98, 99, 200, 201, 300])
    result = score(found, warned, GOAL)
    assert (result.hits, result.misses, result.false_alarms) == (5, 12, 3)
    assert (result.csi, result.pod, result.far) == (0.25, round(5 / 17, 4), 0.375)
    assert (result.onsets, result.onsets_warned, result.lead_hours) == (2, 1, 120)
    assert result.false_episodes_per_year == 1
    assert result.time_under_warning == round(8 / 366, 4)
    assert result.csi_interval[0] < 0.25 < result.csi_interval[1]


def test_caine_s_curve_is_crossed_by_103_mm_in_a_day():
    slope = planted(0)
    rain = slope.readings["R"]
    late = np.where(rain.time < SPLIT, rain.value, 0)
    late[[1900, 2000]] = 102, 104  # 14.82 × 24^0.61 = 102.98
    tested = backtest(
        replace(slope, readings={**slope.readings, "R": replace(rain, value=late)}), SPLIT, TEN
    )
    warned = tested.scored.times[tested.results["caine-1980"].warned]
    assert warned[warned > SPLIT + 10 * DAY].tolist() == [rain.time[2000]]


def test_the_model_that_is_scored_is_the_one_that_mine_gives(simulated):
    mined = mine(simulated.slope, replace(TEN, until=SPLIT))
    assert mined.model.encode() == simulated.mined.model.encode()


@pytest.mark.parametrize("site", ["simulated", "cleveland"])
def test_a_station_warns_on_exactly_the_rows_that_were_scored(site, request):
    tested = request.getfixturevalue(site)
    tested = tested["toe"] if site == "cleveland" else tested
    slope, model = tested.slope, decode_model(tested.mined.model.encode())
    rules = model.rules_for(slope.kinds)
    pipeline, last, holding = Pipeline(Logic(slope.kinds, rules)), -(2**62), []
    for time in tested.scored.times[:500].tolist():
        news = {name: r[(r.time > last) & (r.time <= time)] for name, r in slope.readings.items()}
        pipeline.advance(time, {name: r for name, r in news.items() if len(r)})
        holding.append({check.key for check in pipeline.checks if check.state[-1] == HOLDS})
        last = time
    for method, tier in (("slopewatch", "warning"), ("slopewatch-rain-only", "watch")):
        keys = {
            r.key for r, m in zip(rules, model.rules, strict=True) if tier in m.evidence["tiers"]
        }
        warned = [bool(keys & held) for held in holding]
        assert any(warned) and warned == tested.results[method].warned[:500].tolist()


@settings(max_examples=8)
@given(st.integers(100, 2200))
def test_later_data_never_changes_an_earlier_verdict(simulated, days):
    slope, end = simulated.slope, START + days * DAY
    logic = Logic(slope.kinds, simulated.mined.model.rules_for(slope.kinds))
    early = list(replay(logic, slope.before(end).readings))
    assert early and early == list(replay(logic, slope.readings))[: len(early)]


@settings(max_examples=8)
@given(st.integers(0, 10_000))
def test_more_rain_never_lowers_a_level(simulated, seed):
    slope, random = simulated.slope, np.random.default_rng(seed)
    logic = Logic(slope.kinds, simulated.mined.model.rules_for(slope.kinds))
    rain = slope.readings["R"]
    more = random.exponential(30, len(rain)) * (random.random(len(rain)) < 0.05)

    def ranks(readings):
        verdicts = list(replay(logic, readings))
        latest = np.searchsorted([verdict.time for verdict in verdicts], rain.time, "right") - 1
        return np.array([RANK[verdict.level] for verdict in verdicts])[latest]

    wetter = ranks({**slope.readings, "R": replace(rain, value=rain.value + more)})
    drier = ranks(slope.readings)
    assert (wetter >= drier).all() and (wetter > drier).any()


def test_listed_landslides_are_the_truth_and_the_onsets():
    slope = planted(0, days=5000)
    rain = slope.readings["R"]
    events = rain.time[rain.value >= 55] + 36 * HOUR
    split = START + 3500 * DAY
    tested = backtest(replace(slope, events=tuple(events)), split)
    result = tested.results["slopewatch-rain-only"].score
    assert result.onsets == (events > split).sum() and result.onsets_warned > result.onsets / 2


@pytest.mark.parametrize(("days", "side"), [(0, "before"), (2300, "after")])
def test_a_split_outside_the_record_is_refused_with_its_span(days, side):
    with pytest.raises(BadInput, match=f"known of E {side} .* between 2001-01-02.* and 2007-01"):
        backtest(planted(0), START + days * DAY, TEN)


def test_cleveland_corral_s_rows_and_baselines_agree_with_an_independent_count(cleveland):
    for name, rows, true, persistence, threshold in (
        ("toe", 2353, 150, 0.76, 0.16),
        ("middle", 2705, 59, 0.52, 0.05),
    ):
        found = cleveland[name].as_json()
        assert found["rows"] == pytest.approx(rows, rel=0.01)
        assert found["true_rows"] == pytest.approx(true, rel=0.05)
        assert found["methods"]["persistence"]["csi"] == pytest.approx(persistence, abs=0.05)
        assert found["methods"]["threshold"]["csi"] == pytest.approx(threshold, abs=0.05)
        assert found["methods"]["paper"]["time_under_warning"] == 0


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("toe", 0.35),
        pytest.param("middle", 0.18, marks=pytest.mark.xfail(reason="see docs/mining.md")),
    ],
)
def test_the_watch_reaches_its_target_on_cleveland_corral(cleveland, name, least):
    assert cleveland[name].results["slopewatch-rain-only"].score.csi >= least


@pytest.mark.parametrize("name", ["toe", "middle"])
def test_on_cleveland_corral_the_watch_leads_and_the_warning_matches_persistence(cleveland, name):
    scores = {method: result.score for method, result in cleveland[name].results.items()}
    watch = scores["slopewatch-rain-only"]
    assert watch.onsets_warned >= watch.onsets / 2 > 0
    assert watch.csi > 2 * max(scores["threshold"].csi, scores["intensity-duration"].csi)
    assert scores["slopewatch"].csi >= 0.95 * scores["persistence"].csi
