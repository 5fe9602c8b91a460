"""A slope's history as the miner takes it, and the station's own features over it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from agent.records import load_records
from agent.site_file import load_setup
from rules.conditions import Rule
from rules.features import Feature, Values
from rules.levels import HOLDS
from rules.readings import MOVEMENT, Bools, Ints, Kind, Readings
from rules.series import Series
from rules.track import Track, in_order


@dataclass(frozen=True)
class Slope:
    name: str
    kinds: Mapping[str, Kind]
    readings: Mapping[str, Readings]
    events: tuple[int, ...] | None = None  # dated landslides; None where nobody keeps a list
    attributes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def series(self) -> dict[str, Series]:
        """Of each sensor that can be mined and has a usable reading."""
        found = {
            name: _whole(kind, self.readings[name])
            for name, kind in self.kinds.items()
            if kind != "power" and name in self.readings
        }
        return {name: series for name, series in found.items() if len(series) > 1}

    @cached_property
    def steps(self) -> dict[str, int]:
        """The time between readings that each sensor kept to for most of its record."""
        steps = {}
        for name, series in self.series.items():
            every, counts = np.unique(series.every[1:], return_counts=True)
            time = np.cumsum(every * counts)
            steps[name] = max(int(every[time.searchsorted(time[-1] / 2)]), 1)
        return steps

    def sensors(self, *kinds: Kind) -> list[str]:
        return [name for name in self.series if self.kinds[name] in kinds]

    def values(self, feature: Feature, times: Ints) -> Values:
        return feature.compute(self.series.get(feature.sensor) or Series(), times)

    def holds(self, rules: Iterable[Rule], times: Ints) -> Bools:
        """Where a station would have found that at least one of the rules holds."""
        values: Callable[[Feature], Values] = cache(lambda feature: self.values(feature, times))
        warned = np.zeros(len(times), bool)
        for rule in rules:
            warned |= rule.check(values).state == HOLDS
        return warned

    def rows(self, sensor: str, spacing: int) -> Ints:
        """When the sensor was read, at most once in each `spacing`."""
        if sensor not in self.series:
            return np.zeros(0, np.int64)
        times = in_order(self.readings[sensor]).time
        return times[spaced(times, spacing)]

    def before(self, time: int | None) -> "Slope":
        """All that was on record until then, so that nothing later can reach a model."""
        if time is None:
            return self
        readings = {
            name: found[: int(in_order(found).time.searchsorted(time))]
            for name, found in self.readings.items()
        }
        events = self.events and tuple(event for event in self.events if event < time)
        return replace(self, readings=readings, events=events)

    def renamed(self, names: Mapping[str, str]) -> "Slope":
        if all(old == new for old, new in names.items()):
            return self
        kinds = {names[old]: kind for old, kind in self.kinds.items()}
        readings = {names[old]: found for old, found in self.readings.items() if old in names}
        return replace(self, kinds=kinds, readings=readings)


def _whole(kind: Kind, readings: Readings) -> Series:
    """Screened in a few pieces, which gives the same series in less memory."""
    track, readings = Track(kind), in_order(replace(readings, aside=None))
    piece = max(len(readings) // 8, 100_000)
    for start in range(0, len(readings), piece):
        track.add(readings[start : start + piece])
    return track.series


def spaced(times: Ints, spacing: int) -> Bools:
    """Marks the first of the rising times in each `spacing`."""
    first = np.ones(len(times), bool)
    first[1:] = np.diff(times // max(spacing, 1)) > 0
    return first


def shared_names(slope: Slope, first: Slope) -> dict[str, str]:
    """What a slope's sensors are called when it is pooled with the first.

    Sensors match by name. Those left over match in the order of the site files, kind for kind.
    """

    def family(kind: Kind) -> str:
        return "movement" if kind in MOVEMENT else kind

    spare = {name: family(kind) for name, kind in first.kinds.items()}
    names = {n: n for n, kind in slope.kinds.items() if spare.get(n) == family(kind)}
    for name, kind in slope.kinds.items():
        free = (n for n in spare if spare[n] == family(kind) and n not in names.values())
        own = f"{name} {kind}" if name in spare else name
        names.setdefault(name, next(free, own))
    return names


def read_slope(path: Path, events: Path | None = None) -> Slope:
    """From a site file. `events` replaces its own list of landslides."""
    setup = load_setup(path, with_model=False)
    site, dated = setup.site, None
    if events := events or site.events:
        from agent.history.events import read_events

        dated = tuple(sorted(int(time) for time in read_events(events, site.timezone)))
    return Slope(site.station, site.kinds, load_records(setup).readings, dated, site.attributes)
