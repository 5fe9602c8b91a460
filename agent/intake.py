"""When each sensor is read, and the last touches to its readings before they are stored."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import isnan

from agent import health
from agent.ports import Polled, Received
from agent.site_file import Setup
from agent.sources import FIRST_POSITION, Carried, Listening, Polling, Source, Zero
from rules.levels import Level
from rules.readings import MOVEMENT, Flag, Reading
from rules.times import SECOND
from rules.track import Track

QUICKER: dict[Level, int] = {"green": 1, "unknown": 1, "yellow": 2, "orange": 6, "red": 6}

Taken = list[tuple[str, Reading]]


class Intake:
    def __init__(
        self, setup: Setup, ticks: int, zeros: Mapping[str, Zero], carried: Mapping[str, Carried]
    ) -> None:
        self.sources: dict[str, Source] = {}
        self._zone = setup.site.timezone
        self._low: set[str] = set()  # batteries
        for path, port in setup.wiring.items():
            for name, sensor in port.receivers.items():
                self.sources[name] = Listening(name, sensor, path, ticks)
            for name, instrument in port.instruments.items():
                volatile = port.protocol == "reed"
                self.sources[name] = Polling(name, path, instrument, self._zone, volatile)
        for name, source in self.sources.items():
            if name in zeros and zeros[name].scale == source.zero.scale:
                source.resume(zeros[name], carried.get(name) or Carried())
            elif name in zeros:  # a new scale or azimuth is neither movement nor rain
                source.rezero()

    @property
    def zeros(self) -> dict[str, Zero]:
        return {name: source.zero for name, source in self.sources.items()}

    @property
    def carried(self) -> dict[str, Carried]:
        return {name: source.carried() for name, source in self.sources.items()}

    def take_over(self, old: "Intake") -> None:
        """After a change of settings. A sensor that it left alone keeps its faults and count."""
        for name in self.sources.keys() & old.sources.keys():
            source, before = self.sources[name], old.sources[name]
            source.last = before.last
            if (source.sensor, source.port, self._zone) == (before.sensor, before.port, old._zone):
                self.sources[name] = before
                before.due = before.due if isinstance(before, Listening) else 0
        self._low = old._low

    def next_due(self) -> int | None:
        return min((s.due for s in self.sources.values() if s.due is not None), default=None)

    def run_due(
        self, now: int, ticks: int, level: Level, poll: Callable[[str, tuple[str, ...]], None]
    ) -> Taken:
        """Start the polls and end the intervals that are due."""
        taken = []
        together: dict[tuple[str, object], list[str]] = defaultdict(list)
        for name, source in self.sources.items():
            if source.due is None or source.due > ticks:
                continue
            if isinstance(source, Polling):
                # One that fails is asked alone, so that it cannot take its neighbours with it.
                register = source.instrument.register
                unit = register.address if register and not source.failures else name
                together[source.port, unit].append(name)
                source.due = None
            elif isinstance(source, Listening):
                reading = None
                with _blaming(source):
                    if reading := source.close(now, ticks):
                        taken.append((name, reading))
                wait = _wait(source, now, ticks, level)
                source.due = ticks + (wait if reading else min(wait, FIRST_POSITION))
        for (port, _), names in together.items():
            poll(port, tuple(names))
        return taken

    def polled(self, news: Polled, now: int, ticks: int, level: Level) -> Taken:
        taken = []
        for place, name in enumerate(news.sensors):
            source = self.sources.get(name)
            if not isinstance(source, Polling) or source.due is not None:
                continue  # it was asked under other settings
            if news.instruments and news.instruments[place] != source.instrument:
                continue  # likewise, and a value on another scale would look like a step
            if news.error:
                source.due = ticks + source.fail(news.error)
            else:
                source.due = ticks + _wait(source, now, ticks, level)
                with _blaming(source):
                    if reading := source.take(now, news.samples[place]):
                        taken.append((name, reading))
        return taken

    def received(self, news: Received, now: int, ticks: int) -> Taken:
        source = self.sources.get(news.sensor)
        if isinstance(source, Listening):
            with _blaming(source):
                if reading := source.receive(news, now, ticks):
                    return [(news.sensor, reading)]
        return []

    def hurry(self, name: str, ticks: int, lasting: int) -> None:
        """Read a sensor as often as at red: next time, and for as long as `lasting`."""
        source = self.sources[name]
        source.hurried_until = max(source.hurried_until, ticks + lasting)
        if source.due is not None:
            source.due = min(source.due, ticks + _interval(source, "red"))

    def finish(self, name: str, reading: Reading, flags: int, last: Callable[[], float]) -> Reading:
        """Apply the sensor's zero. `last` gives its last usable value, or NaN."""
        source = self.sources[name]
        zero = source.zero
        moves = source.sensor.kind in MOVEMENT
        if not isnan(reading.value) and not flags & Flag.MAINTENANCE:
            if zero.rezero and moves and not isnan(before := last()):
                zero.offset = round(before - reading.value, 6)
            flags |= Flag.JOIN.value * zero.join
            zero.join = zero.rezero = False
        value = source.unwrapped(round(reading.value + zero.offset, 6), last)
        if value != reading.value and not isnan(value):
            reading = reading._replace(value=value, detail=reading.detail or (reading.value,))
        source.last = reading._replace(flags=reading.flags | flags) if flags else reading
        return source.last

    def examine(self, taken: Taken, tracks: Mapping[str, Track], now: int) -> None:
        """Look for the trouble that shows only over time, or beside other sensors."""
        for name, _ in taken:
            source = self.sources[name]
            if source.sensor.kind == "power":
                source.fault, source.caution = health.battery(
                    tracks[name].series, source.sensor.low_volts, name in self._low
                )
                self._low = self._low | {name} if source.fault else self._low - {name}
        if any(tracks[name].kind == "rain" and reading.value > 0 for name, reading in taken):
            gauges = {name: track.series for name, track in tracks.items() if track.kind == "rain"}
            for name in health.dry_beside_wet(gauges, now):
                self.sources[name].zero.blocked = True

    def faults(self) -> Iterator[tuple[str, str | None]]:
        for name, source in self.sources.items():
            yield f"sensor {name}", source.fault and f"{name}: {source.fault}"
            yield f"sensor {name} caution", source.caution and f"{name}: {source.caution}"


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    """Whatever one sensor sends, the others are still read."""
    try:
        yield
    except Exception as error:
        source.fault = f"what it sent could not be used ({error!r}); please report this"


def _interval(source: Source, level: Level) -> int:
    every = source.sensor.interval
    if source.sensor.kind in MOVEMENT:
        return max(every // QUICKER[level], min(every, SECOND))
    return every


def _wait(source: Source, now: int, ticks: int, level: Level) -> int:
    """Until the next whole multiple of its interval, so that neighbours are read together."""
    if ticks < source.hurried_until:
        return _interval(source, "red")
    every = _interval(source, level)
    wait = every - now % every
    return wait + every if wait < every // 10 else wait
