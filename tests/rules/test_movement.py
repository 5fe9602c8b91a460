from dataclasses import replace

import numpy as np
import pytest

from rules.errors import BadInput
from rules.levels import CLEAR, HOLDS, RANK, UNKNOWN
from rules.movement import Criteria
from rules.noise import noise_mm
from rules.pipeline import Logic, Pipeline, replay
from rules.readings import Flag, Readings
from rules.times import DAY, HOUR, MINUTE, SECOND
from rules.track import Track
from tests.slopes import START, assessed, holding

SPACINGS = [SECOND, 10 * SECOND, MINUTE, 15 * MINUTE, HOUR, DAY]


def slope(shape, every, before, after, noise=1.0, seed=0):
    """Readings of `shape(days since START)`, which is held at its first value until then."""
    time = np.arange(-before // every * every, after, every)
    value = shape(np.maximum(time, 0) / DAY) + np.random.default_rng(seed).normal(
        0, noise, len(time)
    )
    return Readings.of(START + time, value, every)


def verdicts(readings, **settings):
    logic = Logic({"S": "displacement"}, criteria={"S": Criteria(**settings)})
    return list(replay(logic, {"S": readings}))


def highest(readings, **settings):
    return max((v.level for v in verdicts(readings, **settings)), key=RANK.get)


def station(readings):
    pipeline = Pipeline(Logic({"S": "displacement"}))
    pipeline.advance(int(readings.time[-1]), {"S": readings})
    return pipeline


def state(checks, name):
    return next(check.state for check in checks if check.key == f"S {name}")


def hyperbola(size, days):
    return lambda t: -size * np.log(1 - t / days)


@pytest.mark.parametrize("every", [MINUTE, 15 * MINUTE, HOUR, DAY])
@pytest.mark.parametrize(
    ("speed", "level"),
    [(0, "green"), (1, "green"), (-6, "yellow"), (30, "yellow"), (-80, "orange"), (900, "red")],
)
def test_steady_speed_sets_the_level_from_the_first_day(every, speed, level):
    assert highest(slope(lambda t: 5000 + speed * t, every, 0, 20 * DAY, noise=0.5)) == level


def test_absolute_speed_is_armed_in_a_stations_first_minutes():
    readings = slope(lambda t: 20_000 * t, SECOND, 0, 3 * MINUTE, noise=0.3)
    assert highest(readings) == "red"


@pytest.mark.parametrize("every", [SECOND, 10 * SECOND])
@pytest.mark.parametrize("mm_per_second", [2, -10, 300])
def test_a_sudden_collapse_is_red_within_about_a_minute(every, mm_per_second):
    readings = slope(lambda t: mm_per_second * 86_400 * t, every, HOUR, 71 * SECOND)
    assert verdicts(readings)[-1].level == "red"


def test_quickened_gnss_readings_show_a_collapse_within_a_minute():
    calm = slope(lambda t: 0 * t, MINUTE, DAY, 0, noise=3)
    seconds = np.arange(3, 60, 3)
    sudden = Readings.of(START + seconds * SECOND, 40.0 * seconds, MINUTE)
    assert verdicts(Readings.concat([calm, sudden]))[-1].level == "red"


@pytest.mark.parametrize("every", SPACINGS)
@pytest.mark.parametrize(
    ("size", "level"), [(5, "green"), (-60, "yellow"), (700, "orange"), (-3000, "red")]
)
def test_a_step_that_holds_is_judged_by_its_size(every, size, level):
    readings = slope(lambda t: size * (t > 0), every, 300 * every, 300 * every, noise=0.5)
    assert highest(readings) == level


def test_a_metre_of_scatter_in_sparse_satellite_readings_sounds_no_siren():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        days = rng.choice([1, 1, 1, 2, 2, 3, 5, 7], 300).cumsum()
        readings = Readings.of(START + days * DAY, rng.normal(0, 400, 300), 2 * DAY)
        assert RANK[highest(readings)] < RANK["orange"]


def test_a_step_on_a_creeping_slope_is_not_acceleration():
    readings = slope(lambda t: 8 * t + 90 * (t > 30), 15 * MINUTE, 0, 45 * DAY, noise=2)
    assert highest(readings) == "yellow"


def test_wrong_fixes_that_average_into_a_ramp_are_yellow_at_most():
    def flicker(t):
        wrong = (t * 1440 % 40) < 40 * t * 4  # for ever more of each 40 minutes
        return 150.0 * wrong

    assert highest(slope(flicker, MINUTE, DAY, 8 * HOUR, noise=2)) == "yellow"


def test_a_slope_that_moves_far_in_lurches_is_not_missed():
    assert highest(slope(lambda t: 60 * (t * 24 // 1), MINUTE, DAY, DAY)) == "red"


@pytest.mark.parametrize("every", SPACINGS)
def test_a_return_to_zero_is_no_movement(every):
    readings = slope(lambda t: 2400.0 * (t == 0), every, 300 * every, 300 * every, noise=0.5)
    assert highest(readings) == "green"


def test_a_wire_that_reads_zero_for_hours_and_recovers_has_not_moved():
    readings = slope(lambda t: 2400.0 * ((t == 0) | (t > 0.3)), MINUTE, DAY, DAY)
    assert highest(readings) == "green"


def test_no_movement_is_measured_across_a_join():
    readings = slope(lambda t: 5000.0 * (t > 0), MINUTE, DAY, DAY)
    flags = np.where(readings.time == START + MINUTE, Flag.JOIN.value, 0)
    assert highest(replace(readings, flags=flags)) == "green"


@pytest.mark.parametrize("by", [-30 * DAY, -HOUR, HOUR, 30 * DAY])
def test_a_clock_step_neither_speeds_a_slope_up_nor_hides_its_collapse(by):
    readings = slope(lambda t: 20 * t + 9000 * np.maximum(t - 6, 0), MINUTE, 0, 7 * DAY)
    pipeline, rest = station(readings[:7200]), readings[7200:]
    pipeline.step_clock(by, pipeline.alarm.judged + by)
    flags = np.where(np.arange(len(rest)) == 0, Flag.JOIN.value, 0)
    rest = replace(rest, time=rest.time + by, flags=flags)
    issued = pipeline.advance(int(rest.time[-1]), {"S": rest})
    loud = [v.time - by - START for v in issued if v.level in ("orange", "red")]
    assert pipeline.alarm.level == "red"
    assert 6 * DAY < loud[0] < 6 * DAY + 15 * MINUTE


def test_creep_during_a_long_gap_is_not_a_collapse():
    readings = slope(lambda t: 20 * t, HOUR, 0, 100 * DAY)
    kept = (readings.time < START + 20 * DAY) | (readings.time > START + 90 * DAY)
    assert highest(readings[kept]) == "yellow"


def test_acceleration_passes_through_each_level_and_says_why():
    issued = verdicts(slope(hyperbola(-100, 20), HOUR, 30 * DAY, 20 * DAY))
    assert [v.level for v in issued] == ["green", "yellow", "orange", "red"]
    assert issued[-1].time < START + 19 * DAY
    for words in "S is fast and", "(threshold 48)", "noise", "tangent angle", "for 2025-01-2":
        assert words in issued[-1].reasons[0]


def test_the_tangent_angle_is_taken_against_the_slopes_own_creep():
    def speeds_up(creep):
        def shape(t):
            return creep * t + hyperbola(150, 20)(np.maximum(t - 200, 0))

        return state(assessed(slope(shape, HOUR, 0, 217 * DAY)).checks, "accelerating").max()

    # It reaches 50 mm/day more than its creep: 80° needs 5.67 times the creep.
    assert speeds_up(0) == HOLDS != speeds_up(15)


@pytest.mark.parametrize(
    ("settings", "level"),
    [
        ({}, "orange"),
        ({"very_fast_mm_per_day": 60}, "red"),
        ({"fast_mm_per_day": 100}, "yellow"),
        ({"noise_mm": 500}, "green"),
        ({"least_mm": 1000}, "green"),
    ],
)
def test_thresholds_can_be_set(settings, level):
    assert highest(slope(lambda t: 80 * t, HOUR, DAY, 3 * DAY), **settings) == level


@pytest.mark.parametrize("every", [10 * SECOND, HOUR, DAY])
def test_noise_is_measured_and_movement_does_not_raise_it(every):
    def measured(shape, seed):
        readings = slope(shape, every, 0, 9000 * every, noise=4, seed=seed)
        series = Track.of("gnss", readings).series
        return noise_mm(series, Criteria(), series.time[-1:], series.every[-1:], every)[0]

    still = np.median([measured(lambda t: 0 * t, seed) for seed in range(9)])
    assert still == pytest.approx(4, rel=0.3)
    assert measured(hyperbola(5000, 9001 * every / DAY), 0) <= measured(lambda t: 0 * t, 0) * 1.1


def test_silence_while_accelerating_is_red_until_cleared():
    readings = slope(hyperbola(100, 20), HOUR, 30 * DAY, 17 * DAY)
    pipeline = station(readings)
    assert pipeline.alarm.level == "orange"
    (verdict,) = pipeline.advance(START + 18 * DAY, {})
    assert verdict.level == "red"
    assert "S fell silent while accelerating" in verdict.reasons[0]
    pipeline.clear()
    pipeline.advance(START + 30 * DAY, {})
    pipeline.rejudge()
    assert pipeline.alarm.level == "unknown"


def test_a_lost_fix_while_accelerating_is_not_silence():
    pipeline = station(slope(hyperbola(100, 20), HOUR, 30 * DAY, 17 * DAY))
    time = START + 17 * DAY + HOUR * np.arange(24)
    no_fix = Readings.of(time, np.full(24, np.nan), HOUR, flags=Flag.NO_FIX)
    pipeline.advance(int(time[-1]), {"S": no_fix})
    assert pipeline.alarm.level == "orange"


def test_silence_after_steady_movement_keeps_the_level():
    pipeline = station(slope(lambda t: 80 * t, HOUR, 0, 10 * DAY))
    pipeline.advance(START + 50 * DAY, {})
    assert pipeline.alarm.level == "orange"


@pytest.mark.parametrize("every", [SECOND, MINUTE, HOUR])
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(("size", "loud"), [(50, False), (-400, True)])
def test_a_large_jump_and_then_silence_is_orange(every, count, size, loud):
    pipeline = station(slope(lambda t: size * (t > 0), every, 100 * every, (count + 1) * every))
    pipeline.advance(START + DAY, {})
    assert (pipeline.alarm.level == "orange") == loud
    pipeline.clear()
    assert state(pipeline.checks, "jumped")[-1] == UNKNOWN


@pytest.mark.parametrize("spike", [2000, -2000])
@pytest.mark.parametrize("place", range(5))
def test_a_spike_among_the_first_readings_raises_nothing(spike, place):
    readings = slope(lambda t: spike * (np.arange(len(t)) == place), MINUTE, 0, DAY)
    assert highest(readings) == "green"


@pytest.mark.parametrize(("steady", "loud"), [(1, False), (4, False), (9, False), (10, True)])
def test_a_new_wire_that_is_pulled_and_unplugged_is_judged_only_after_ten_readings(steady, loud):
    pipeline = station(
        Readings.of(START + MINUTE * np.arange(steady + 1), [0] * steady + [300], MINUTE)
    )
    pipeline.advance(START + DAY, {})
    assert (pipeline.alarm.level == "orange") == loud


def test_red_can_be_cleared_soon_after_the_slope_stops_and_new_movement_raises_it_again():
    def shape(t):
        return 1000 * (np.minimum(t, 10) + np.maximum(t - 11, 0))

    readings = slope(shape, MINUTE, DAY, 12 * DAY)
    moving, stopped, again = np.searchsorted(
        readings.time, START + np.array([10 * DAY, 10 * DAY + 2 * HOUR, 11 * DAY])
    )
    pipeline = station(readings[:moving])
    with pytest.raises(BadInput, match="red still holds"):
        pipeline.clear()
    pipeline.advance(int(readings.time[stopped - 1]), {"S": readings[moving:stopped]})
    pipeline.clear()
    pipeline.advance(int(readings.time[again - 1]), {"S": readings[stopped:again]})
    assert pipeline.alarm.level != "red"
    later = pipeline.advance(int(readings.time[-1]), {"S": readings[again:]})
    assert later[-1].level == "red"
    assert later[-1].time < START + 11 * DAY + 2 * HOUR


@pytest.mark.parametrize("every", [MINUTE, HOUR, DAY])
def test_every_check_clears_once_the_slope_is_seen_to_be_still(every):
    def shape(t):
        return hyperbola(500, 20)(np.minimum(t, 19.5))

    found = assessed(slope(shape, every, 10 * DAY, 50 * DAY))
    assert holding(found.checks, "red").any()
    assert [check.state[-1] for check in found.checks] == [CLEAR] * 10
    assert found.speed_mm_per_day[-1] == 0


def test_a_few_readings_after_a_gap_do_not_clear_a_check():
    readings = slope(lambda t: 80 * t, MINUTE, 0, 10 * DAY, noise=3)
    readings = readings[(readings.time < START + 2 * DAY) | (readings.time > START + 8 * DAY)]
    fast = state(assessed(readings).checks, "fast")[readings.time > START + 8 * DAY]
    assert (fast[:120] == UNKNOWN).all()
    assert fast[-1] == HOLDS
    levels = [v.level for v in verdicts(readings)]
    assert levels[levels.index("orange") :] == ["orange"]


def test_nothing_is_known_before_the_first_reading():
    found = assessed(Readings.from_rows([]), times=[START])
    assert {check.state[0] for check in found.checks} == {UNKNOWN}
    assert found.forecast(0) is None
