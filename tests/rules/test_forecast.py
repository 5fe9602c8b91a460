import numpy as np
import pytest

from rules.forecast import time_left
from rules.readings import Readings
from rules.times import DAY, HOUR, MINUTE, SECOND
from tests.slopes import START, assessed


def voight(alpha, duration, every):
    """A metre in the first 99% of an acceleration that fails at START + duration."""
    time = np.arange(0, duration, every)
    power = 1 - 1 / (alpha - 1) or 1e-9
    moved = 1000 * (1 - (1 - time / duration) ** power) / (1 - 0.01**power)
    return Readings.of(START + time, moved, every)


def test_a_straight_inverse_velocity_gives_its_intercept():
    time = np.array([[-40.0, -30, -20, -10]])
    assert time_left(time, 7 / (25 - time)) == pytest.approx([25])


@pytest.mark.parametrize("velocity", [[5, 5, 5, 5], [8, 6, 4, 2], [2, 9, 3, 10]])
def test_steady_slowing_or_erratic_movement_fits_no_line(velocity):
    assert np.isnan(time_left(np.array([[-4.0, -3, -2, -1]]), np.array([velocity], float)))


@pytest.mark.parametrize(("duration", "every"), [(HOUR, SECOND), (30 * DAY, 15 * MINUTE)])
@pytest.mark.parametrize("alpha", [1.6, 2, 2.4])
def test_the_range_holds_the_failure_under_voights_law(alpha, duration, every):
    failure = START + duration
    times = failure - duration // np.array([5, 10, 30, 100])
    forecast = assessed(voight(alpha, duration, every), times=times).forecast
    for position, time in enumerate(times):
        earliest, likely, latest = forecast(position)
        assert earliest <= failure <= latest
        assert earliest <= likely <= latest < time + 15 * (failure - time)
        if alpha == 2:  # Fukuzono's straight line
            assert abs(likely - failure) < 0.2 * (failure - time)


def test_there_is_no_forecast_for_steady_movement():
    minutes = np.arange(3000)
    found = assessed(Readings.of(START + minutes * MINUTE, minutes / 10, MINUTE))
    assert found.speed_mm_per_day[-1] == pytest.approx(144)
    assert not any(map(found.forecast, minutes[::50]))


def test_the_forecast_is_withdrawn_when_the_slope_stops():
    moved = voight(2, DAY, MINUTE).value[:1300]
    moved = np.append(moved, [moved[-1]] * 600)
    found = assessed(Readings.of(START + np.arange(1900) * MINUTE, moved, MINUTE))
    assert found.forecast(1299)
    assert not any(map(found.forecast, range(1420, 1900)))
