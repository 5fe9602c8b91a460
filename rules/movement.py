"""Movement criteria, which need no model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rules.levels import Check
from rules.readings import Bools, Floats, Ints
from rules.series import Series


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The `movement` section of the site file."""


class Forecast(NamedTuple):
    """A time of failure, as stamps."""

    earliest: int
    likely: int
    latest: int


@dataclass(frozen=True)
class Assessment:
    checks: list[Check]
    speed_mm_per_day: Floats  # the fastest speed that clears the noise, unsigned; otherwise 0
    forecast: Callable[[int], Forecast | None]


def assess(
    sensor: str,
    series: Series,
    criteria: Criteria,
    times: Ints,
    silent: Bools,
    jump_mm: Floats,
    cleared: int,
) -> Assessment:
    return Assessment([], np.zeros(len(times)), lambda position: None)
