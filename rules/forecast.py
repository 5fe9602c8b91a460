"""The time of failure by inverse velocity (Fukuzono 1985): 1/v falls to zero along a line."""

from typing import NamedTuple

import numpy as np

from rules.readings import Floats, Ints

LEAST_FIT = 0.8  # the share of the variance of 1/v that the line must explain
# 1/v is seldom quite straight. Under Voight's law the true time left is 1/(α − 1) of what the
# tangent gives: 2/3 to 2 for α from 2.5 to 1.5. The range adds a margin for noise to that.
SOONER, LATER = 0.5, 3.0
COARSEST = 4  # times the finest window that fits; coarser ones tell of an earlier stage


class Forecast(NamedTuple):
    """A time of failure, as stamps."""

    earliest: int
    likely: int
    latest: int


def time_left(time: Floats, velocity: Floats) -> Floats:
    """For each row of positive velocities, when 1/v reaches zero; NaN where no line fits.

    Each velocity is stamped at the middle of its interval. The inverse of a slow velocity is
    mostly noise, so each is weighted by its square.
    """
    weight = velocity**2
    weight /= weight.sum(1, keepdims=True)
    inverse = 1 / velocity
    mean_time, mean_inverse = (weight * time).sum(1), (weight * inverse).sum(1)
    x, y = time - mean_time[:, None], inverse - mean_inverse[:, None]
    xx, xy, yy = (weight * x * x).sum(1), (weight * x * y).sum(1), (weight * y * y).sum(1)
    fits = (xy < 0) & (xy**2 >= LEAST_FIT * xx * yy)
    zero: Floats = mean_time - mean_inverse * xx / np.where(fits, xy, np.nan)
    return zero


def combine(now: int, failures: Floats, steps: Ints) -> Forecast:
    """One range from the windows that fit. A window cannot resolve less than its own step."""
    left = np.maximum(failures - now, 0)
    likely = left[steps.argmin()]
    left = left[steps <= COARSEST * steps.min()]
    return Forecast(
        now + int(SOONER * left.min()),
        now + int(likely),
        now + int(LATER * left.max() + steps.min()),
    )
