from math import isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rules.positions import MAX_EPOCHS, Antenna, Origin, Position
from rules.readings import ASIDE, Flag
from rules.times import MINUTE, SECOND


def at(east_mm=0.0, north_mm=0.0, fixed=True, resolution_mm=0.1, up_mm=0.0):
    vector = (100 + east_mm / 1000, north_mm / 1000, 5 + up_mm / 1000)
    return Position("baseline", vector, fixed, resolution_mm)


def interval(antenna, *positions, time=0):
    for position in positions:
        antenna.add(time, position)
    return antenna.close(time, MINUTE)


def started(azimuth=0):
    antenna = Antenna(azimuth)
    interval(antenna, at())
    return antenna


@pytest.mark.parametrize(
    ("latitude", "north_m", "east_m"),
    [(0, 110_574, 111_320), (45, 111_132, 78_847), (-75, 111_618, 28_902)],
)
def test_a_degree_has_its_length_on_wgs_84(latitude, north_m, east_m):
    origin = Origin("geodetic", (latitude, 179.9999995, 0), (0, 0, 0))
    moved = origin.offset_mm((latitude + 1e-6, -179.9999995, 0.002))
    assert moved == pytest.approx((east_m / 1000, north_m / 1000, 2), abs=0.002)


@pytest.mark.parametrize(
    ("azimuth", "mm", "aside"), [(0, 40, 30), (90, 30, 40), (180, -40, 30), (None, 50, 0)]
)
def test_displacement_is_along_the_slide_or_else_the_distance(azimuth, mm, aside):
    reading = interval(started(azimuth), at(30, 40))
    assert (reading.value, reading.detail) == (mm, (30, 40, 0, aside))


@pytest.mark.parametrize(("azimuth", "aside"), [(0, 130), (None, 120)])
def test_what_displacement_cannot_show_is_measured_as_movement_aside(azimuth, aside):
    assert interval(started(azimuth), at(50, 7, up_mm=-120)).detail[ASIDE] == aside


@given(st.lists(st.floats(-3000, 3000), max_size=9), st.randoms())
def test_a_minority_of_wrong_fixes_does_not_move_a_reading(wrong, chance):
    positions = [at(0, 7)] * 10 + [at(0, mm) for mm in wrong]
    chance.shuffle(positions)
    assert interval(started(), *positions).value == 7


def test_silence_is_no_reading_and_epochs_without_a_fix_are_an_unusable_one():
    antenna = started()
    assert interval(antenna) is None
    reading = interval(antenna, None, at(0, 3000, fixed=False))
    assert (isnan(reading.value), reading.flags) == (True, Flag.NO_FIX)


def test_float_epochs_count_only_far_beyond_their_noise_and_move_no_origin():
    antenna = started()
    for second in range(61):
        antenna.add(second * 1000, at(0, 12_000 + second, fixed=False))
        reading = antenna.close(second * 1000, 1000)
        assert reading.flags == (Flag.FLOAT if second == 60 else Flag.NO_FIX)
    assert reading.value == 12_060
    assert interval(antenna, at(0, 1)).value == 1


def test_three_far_epochs_in_a_row_do_not_wait_for_the_intervals_end():
    antenna, sudden = started(), []
    for north_mm in (0, 0, 0, 0, 0, 500, 500, 1, 500, 501, 502):
        antenna.add(0, at(0, north_mm))
        sudden.append(antenna.moved_suddenly())
    assert sudden == [False] * 10 + [True]
    assert antenna.close(0, MINUTE, sudden=True).value == 501


def test_a_change_of_format_is_a_join_and_no_movement():
    antenna = started()
    interval(antenna, at(0, 25))
    reading = interval(antenna, Position("geodetic", (30.0, 110.0, 500.0), True, 0.2))
    assert (reading.value, reading.flags) == (25, Flag.JOIN)


def test_a_coarse_format_hides_one_step_of_flicker_but_not_two_of_creep():
    antenna = started()
    values = [interval(antenna, at(0, 18.5 * n, True, 18.5)).value for n in (1, 0, 1, 2)]
    assert values == [0, 0, 0, 37]
    sunk = [interval(antenna, at(0, 37, True, 18.5, -100 * n)).detail[ASIDE] for n in (1, 0, 1, 2)]
    assert sunk == [0, 0, 0, 200]


def test_a_precise_position_that_never_changes_is_frozen_until_it_does():
    antenna = started()
    flags = [interval(antenna, *[at()] * 10, time=n * MINUTE).flags for n in range(1, 7)]
    assert flags == [0] * 4 + [Flag.FROZEN] * 2
    assert interval(antenna, at(0, 0.1), time=7 * MINUTE).flags == 0


def test_a_flood_of_epochs_is_judged_by_its_latest():
    old, new = [at(0, 1)] * 2 * MAX_EPOCHS, [at(0, 2)] * MAX_EPOCHS
    assert interval(started(), *old, *new, time=SECOND).value == 2
