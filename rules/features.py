"""Features: each is one function of a series and an array of times, with a finite look-back.

The station asks for one time and the miner for a million. A window is (t − w, t].
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rules.errors import BadInput
from rules.readings import MOVEMENT, Floats, Ints, Kind
from rules.series import LONGEST_LOOK_BACK, Series, edge
from rules.soil_water import soil_water_index
from rules.times import DAY, HOUR, MINUTE, format_duration, parse_duration

MIN_COVERAGE = 0.9  # of a rain window, below which its sum is unknown
PARTS = 12  # block means to which a velocity is fitted
CHUNK = 50_000
HALF_LIVES = 6  # the look-back of decayed rain, where its weight is down to 1/64
STEPS_PER_HALF_LIFE = 4

_DECAY_STEPS = np.arange(1, HALF_LIVES * STEPS_PER_HALF_LIFE + 1)[:, None]
_DECAY_MIX = -np.diff(0.5 ** ((_DECAY_STEPS - 0.5) / STEPS_PER_HALF_LIFE), axis=0, append=0)


class Values(NamedTuple):
    value: Floats  # NaN where unknown
    at_least: Floats  # what the readings that we do have prove; NaN where they prove nothing


def _exact(value: Floats) -> Values:
    return Values(value, value)


def rain(series: Series, times: Ints, window: int, lag: int) -> Values:
    """Millimetres in the window that ended `lag` ago."""
    last = series.row(edge(times, lag) if lag else times)
    seen, covered = _fallen(series, series.row(edge(times, lag + window)), last, window)
    return Values(np.where(covered >= MIN_COVERAGE * window, seen, np.nan), seen)


def _fallen(series: Series, before: Ints, last: Ints, window: int | Ints) -> tuple[Floats, Ints]:
    """The rain in rows (before, last], and the time for which it was measured."""
    before = np.minimum(before, last)
    # After an outage a counter tells how much fell, but not when. Such a reading counts only in
    # windows that hold nearly all of its span.
    first = np.minimum(before + 1, last)
    unplaced = (series.covered(before, last) > 1.25 * window) & (
        series.covered(before, first) > 0.25 * window
    )
    before = np.where(unplaced, first, before)
    return series.total(before, last), series.covered(before, last)


def decayed_rain(series: Series, times: Ints, half_life: int, _lag: int) -> Values:
    """Millimetres, each counting half as much for every half-life of its age.

    The weight falls in steps, so this is a mix of the sums over ever longer windows.
    """
    windows = _DECAY_STEPS * half_life // STEPS_PER_HALF_LIFE
    look_back = HALF_LIVES * half_life
    starts = series.row(edge(times + (look_back - windows), look_back))
    seen, covered = _fallen(series, starts, series.row(times), windows)
    # Added in order, since `sum` adds one column in another order than many.
    total = np.round((_DECAY_MIX * seen).cumsum(axis=0)[-1], 6)
    # Windows under one half-life may be shorter than the time between readings.
    long = slice(STEPS_PER_HALF_LIFE - 1, None)
    spare = _DECAY_MIX * (np.minimum(covered, windows) - MIN_COVERAGE * windows)
    return Values(np.where(spare[long].cumsum(axis=0)[-1] >= 0, total, np.nan), total)


def soil_water(series: Series, times: Ints, _window: int, _lag: int) -> Values:
    """Millimetres in the three tanks. It needs readings at most three hours apart."""
    index, coverage = soil_water_index(series, times)
    return Values(np.where(coverage >= MIN_COVERAGE, index, np.nan), index)


def velocity(series: Series, times: Ints, window: int, _lag: int) -> Values:
    """Millimetres a day: the least-squares slope over the window that ends at the last reading."""
    rows = series.row(times)
    end, every = series.at[rows], series.every[rows]
    blocks = series.blocks(rows, window, PARTS)
    # Sparse readings do not fill the window; the one before it then gives the slope its start.
    before = series.row(edge(end, window))
    reach = series.time[before] - end
    borrowed = (
        (_extent(blocks.count, blocks.time) < 0.75 * window)
        & (reach >= -2 * window)
        & (series.joined[before] == series.joined[rows])
    )
    weight = np.vstack([borrowed, blocks.count])
    time = np.vstack([reach * borrowed, blocks.time])
    value = np.vstack([series.value(before) - series.value(rows), blocks.value])
    known = (
        (_extent(weight, time) >= window / 2)
        & (
            2 * np.count_nonzero(weight, axis=0)
            >= np.minimum(PARTS, window // np.maximum(every, 1))
        )
        & (times - series.time[rows] < np.maximum(every, window // 4))
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = time - (weight * time).sum(0) / weight.sum(0)
        slope = (weight * centred * value).sum(0) / (weight * centred**2).sum(0)
    # Rounded, since numpy adds one column in another order than many.
    return _exact(np.where(known, np.round(slope * DAY, 6) + 0.0, np.nan))


def _extent(count: Ints, time: Floats) -> Floats:
    """The time from the first occupied part to the last."""
    extent: Floats = np.where(count, time, -np.inf).max(0) - np.where(count, time, np.inf).min(0)
    return extent


def latest(series: Series, times: Ints, _window: int = 0, _lag: int = 0) -> Values:
    """The last reading, while it is current."""
    rows = series.row(times)
    return _exact(np.where(series.current(times, rows), series.value(rows), np.nan))


def change(series: Series, times: Ints, window: int, _lag: int) -> Values:
    """The last reading less the one that was current a window ago."""
    now, then = series.row(times), series.row(edge(times, window))
    difference = latest(series, times).value - latest(series, edge(times, window)).value
    known = (now != then) & (series.joined[now] == series.joined[then])
    return _exact(np.where(known, np.round(difference, 6), np.nan))


@dataclass(frozen=True)
class Measure:
    compute: Callable[[Series, Ints, int, int], Values]
    kinds: tuple[Kind, ...]
    unit: str  # empty for the sensor's own
    windowed: bool = True
    lagged: bool = False
    windows_back: int = 1  # its look-back, in windows


MEASURES = {
    "rain": Measure(rain, ("rain",), "mm", lagged=True),
    "decayed_rain": Measure(decayed_rain, ("rain",), "mm", windows_back=HALF_LIVES),
    "soil_water": Measure(soil_water, ("rain",), "mm", windowed=False),
    "velocity": Measure(velocity, MOVEMENT, "mm/day"),
    "displacement": Measure(latest, MOVEMENT, "mm", windowed=False),
    "value": Measure(latest, ("level", "power"), "", windowed=False),
    "change": Measure(change, ("level", *MOVEMENT), ""),
}

_NAME = re.compile(r"([a-z_]+?)(?:_(\d+[a-z]+))?(?:_lag_(\d+[a-z]+))?")


@dataclass(frozen=True, order=True)
class Feature:
    """Written SENSOR.measure, SENSOR.measure_WINDOW or SENSOR.measure_WINDOW_lag_LAG."""

    sensor: str
    measure: str
    window: int = 0
    lag: int = 0

    @classmethod
    def parse(cls, name: str) -> Self:
        sensor, _, rest = name.strip().rpartition(".")
        match = _NAME.fullmatch(rest.lower())
        measure = MEASURES.get(match[1]) if match else None
        if not (sensor and match and measure and measure.windowed == bool(match[2])):
            forms = (f"SENSOR.{key}{'_24h' * m.windowed}" for key, m in MEASURES.items())
            raise BadInput(f"'{name}' is not a feature; the forms are {', '.join(forms)}")
        window, lag = (parse_duration(text) if text else 0 for text in match.groups()[1:])
        if lag and not measure.lagged:
            raise BadInput(f"'{name}': {match[1]} cannot have a lag")
        look_back = window * measure.windows_back + lag
        if measure.windowed and not (window >= MINUTE and look_back <= LONGEST_LOOK_BACK):
            longest = format_duration(LONGEST_LOOK_BACK)
            raise BadInput(f"'{name}': a window is at least 1m, and looks back at most {longest}")
        return cls(sensor, match[1], window, lag)

    def __str__(self) -> str:
        window = f"_{format_duration(self.window)}" if self.window else ""
        lag = f"_lag_{format_duration(self.lag)}" if self.lag else ""
        return f"{self.sensor}.{self.measure}{window}{lag}"

    @property
    def unit(self) -> str:
        return MEASURES[self.measure].unit

    def compute(self, series: Series, times: Ints) -> Values:
        measure = MEASURES[self.measure].compute
        if len(times) <= CHUNK:
            return measure(series, times, self.window, self.lag)
        parts = [self.compute(series, times[i : i + CHUNK]) for i in range(0, len(times), CHUNK)]
        return Values(*map(np.concatenate, zip(*parts, strict=True)))


RAIN_WINDOWS = (3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY, 7 * DAY)


def standard_features(sensor: str, kind: Kind) -> list[Feature]:
    """What is shown for a sensor whether or not a rule uses it."""
    if kind == "rain":
        return [Feature(sensor, "rain", window) for window in RAIN_WINDOWS]
    if kind in MOVEMENT:
        return [Feature(sensor, "displacement"), Feature(sensor, "velocity", DAY)]
    if kind == "level":
        return [Feature(sensor, "value"), Feature(sensor, "change", DAY)]
    return [Feature(sensor, "value")]
