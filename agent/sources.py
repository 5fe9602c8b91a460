"""One wired sensor: turns what its port reports into readings, and says what is wrong with it."""

from collections.abc import Callable
from math import isnan, nan
from zoneinfo import ZoneInfo

import msgspec

from agent.epochs import position
from agent.health import AT_END, NEAR_END, OFF_END, travel_left
from agent.ports import Received
from agent.site import Sensor
from agent.wiring import Instrument
from firmware_bridge.epoch import Fix, dated
from firmware_bridge.meters import Sample
from rules.counter import Counter
from rules.positions import COARSE_MM, Antenna, Frame, Origin, Vector
from rules.readings import ASIDE, Flag, Reading
from rules.times import HOUR, NEVER, SECOND, roughly

SHOWN_FOR = HOUR  # a fault of one reading, so that someone can see it
JUMP_MM = 20.0
JUMP_READINGS = 8  # enough for screening and the criteria to confirm a jump to a wire's end
LONGEST_RETRY = 30 * SECOND
FIRST_POSITION = 5 * SECOND
SUDDEN_EVERY = 10 * SECOND  # so that a few seconds of wrong fixes cannot confirm themselves
QUIET_RECEIVER = 15 * SECOND


class Zero(msgspec.Struct):
    """What a sensor's values are measured from. It is stored whenever it changes."""

    scale: str  # the settings that give its numbers their meaning
    offset: float = 0.0
    origins: dict[Frame, Origin] = {}
    join: bool = False  # no rate may span the time before its next reading
    rezero: bool = False  # its next value carries on from its last
    start_mm: float | None = None  # where a wire stood when it was set
    blocked: bool = False  # a gauge that stayed dry beside a wet one, until it shows rain


class Carried(msgspec.Struct):
    """What follows from the readings, and is kept in checkpoints to save going through them."""

    counter: Counter | None = None
    last_mm: Vector | None = None
    wire_mm: float | None = None


class Source:
    """Its schedule is in monotonic ticks."""

    def __init__(self, name: str, sensor: Sensor, port: str, scale: str) -> None:
        self.name = name
        self.sensor = sensor
        self.port = port
        self.zero = Zero(scale)
        self.due: int | None = 0  # None while a poll is under way
        self.hurried_until = NEVER
        self.last: Reading | None = None  # in this run
        self.fault: str | None = None
        self.caution: str | None = None

    def carried(self) -> Carried:
        return Carried()

    def resume(self, zero: Zero, carried: Carried) -> None:
        self.zero = zero

    def recall(self, reading: Reading) -> None:
        """Take up a reading that was stored after the checkpoint."""

    def unwrapped(self, value: float, last: Callable[[], float]) -> float:
        """`last` gives the last usable value, on the same zero."""
        return value

    def rezero(self) -> None:
        self.zero.join = self.zero.rezero = True
        self.zero.start_mm, self.zero.blocked = None, False

    def clock_stepped(self, by: int) -> None:
        self.zero.join |= self.last is not None or by < 0


class Polling(Source):
    def __init__(
        self, name: str, port: str, instrument: Instrument, zone: ZoneInfo, volatile: bool
    ) -> None:
        """`volatile` is for a total that this process counts, and so starts again with it."""
        sensor = instrument.sensor
        super().__init__(name, sensor, port, f"{sensor.kind} {instrument.register or ''}")
        self.instrument = instrument
        self.failures = 0
        self._zone = zone
        self._volatile = volatile
        self._counter = Counter(
            instrument.modulus_mm, instrument.ceiling_mm, sensor.max_mm_per_hour
        )
        self._leapt = self._restarted = NEVER
        self._wire_mm: float | None = None  # where it stood last, or first stood at its end
        self._counted_at_end = 0  # how many more readings at the end of its travel are to count

    def carried(self) -> Carried:
        return Carried(counter=self._counter, wire_mm=self._wire_mm)

    def resume(self, zero: Zero, carried: Carried) -> None:
        self.zero, self._wire_mm = zero, carried.wire_mm
        if (old := carried.counter) and not self._volatile:
            new = self._counter
            old.modulus_mm, old.ceiling_mm = new.modulus_mm, new.ceiling_mm
            old.max_mm_per_hour = new.max_mm_per_hour
            self._counter = old

    def recall(self, reading: Reading) -> None:
        if self.sensor.kind == "rain" and reading.detail and not self._volatile:
            self._counter.total = self._counter.total if reading.span else None  # a new baseline
            self._rain(reading.time, reading.detail[0])
        elif self.sensor.travel:
            self._wire_mm = (*reading.detail, reading.value)[0]

    def clock_stepped(self, by: int) -> None:
        super().clock_stepped(by)
        if self.last is not None or by < 0:
            self._counter.time += by

    def take(self, now: int, sample: Sample) -> Reading | None:
        self.failures, self.fault, self.caution = 0, None, sample.warning or None
        value = round(sample.value, 6)
        if self.sensor.kind == "rain":
            return self._take_total(now, value)
        register = self.instrument.register
        if self.sensor.kind == "displacement" and register and register.is_limit(sample.value):
            self.fault = "its register is at its limit; check the sensor, `type` and `scale`"
            return None
        if self.sensor.travel and not self._wire_counts(value):
            return None
        return Reading(now, value, self.sensor.interval)

    def unwrapped(self, value: float, last: Callable[[], float]) -> float:
        """A wire that passes the end of its register has moved one count, not all the way back."""
        register = self.instrument.register
        if self.sensor.kind != "displacement" or not register or register.type == "f32":
            return value
        width = abs(register.scale) * 2 ** (16 * register.words)
        turns = (last() - value) / width
        near = not isnan(turns) and abs(turns - round(turns)) < 1 / 16
        return round(value + round(turns) * width, 6) if near else value

    def fail(self, error: str) -> int:
        """Returns how long to wait. One lost frame is no fault."""
        self.failures += 1
        self.fault = error if self.failures > 1 else self.fault
        longest = max(self.sensor.interval, LONGEST_RETRY)
        return min(SECOND << min(self.failures - 1, 20), longest)

    def _take_total(self, now: int, total: float) -> Reading:
        if self.zero.rezero:
            self._counter.total = None
        reading = self._rain(now, total)
        self._leapt = now if reading.flags & Flag.IMPLAUSIBLE else self._leapt
        if reading.flags & Flag.RESET and not self.sensor.clears_at:
            self._restarted = now
        if abs(now - self._restarted) < SHOWN_FOR:
            self.caution = self.caution or "its total started again; check the gauge's power"
        if reading.value > 0:
            self.zero.blocked = False
        if reading.flags & Flag.SATURATED:
            self.fault = f"its total is stuck at {total:g} mm; clear or replace the gauge"
        elif abs(now - self._leapt) < SHOWN_FOR:
            self.fault = "its total leapt beyond `max_mm_per_hour`; that rain is not counted"
        elif self.zero.blocked:
            self.fault = "it stayed dry while another gauge was wet; clear its funnel"
        if self.zero.blocked:
            return reading._replace(value=nan, flags=reading.flags | Flag.FROZEN.value)
        return reading

    def _rain(self, now: int, total: float) -> Reading:
        clear_due = self._counter.clear_due(now, self.sensor.clears_at, self._zone)
        return self._counter.take(now, total, self.sensor.interval, clear_due)

    def _wire_counts(self, value: float) -> bool:
        """A wire at its end looks still. It is taken as silent, once its way there has counted."""
        low, high = sorted(end * self.sensor.to_mm for end in self.sensor.travel)
        ends = low, max(high, low + 1)
        if self.zero.start_mm is None:
            self.zero.start_mm = value
        left, before = travel_left(value, ends), self._wire_mm
        was_at_end = before is not None and travel_left(before, ends) <= AT_END
        if left > (OFF_END if was_at_end else AT_END):
            # A wire that is set near one end, and moves away from it, is as it should be.
            outwards = (value - self.zero.start_mm) * (1 if value > (low + high) / 2 else -1)
            if left < NEAR_END and outwards > OFF_END * (high - low):
                self.caution = f"its wire has {left * (high - low):.0f} mm of travel left; reset it"
            self._wire_mm = value
            return True
        self.fault = "its wire is at the end of its travel, or has snapped; reset it"
        if not was_at_end:
            arriving = JUMP_READINGS if before is not None and abs(value - before) >= JUMP_MM else 1
            self._wire_mm, self._counted_at_end = value, arriving * (before is not None)
        self._counted_at_end -= 1
        return self._counted_at_end >= 0


class Listening(Source):
    def __init__(self, name: str, sensor: Sensor, port: str, ticks: int) -> None:
        super().__init__(name, sensor, port, f"gnss {sensor.azimuth}")
        self.due = ticks + min(FIRST_POSITION, sensor.interval)
        self.noise_bytes = 0
        self._antenna = Antenna(sensor.azimuth, self.zero.origins)
        self._heard = ticks
        self._noise_when_heard = 0
        self._epoch_time: int | None = None
        self._spacings = (sensor.every or SECOND,) * 3
        self._error = ""
        self._sudden_at = NEVER
        self._sees_sky = True
        self._coarse: str | None = None

    def carried(self) -> Carried:
        return Carried(last_mm=self._antenna.last_mm)

    def resume(self, zero: Zero, carried: Carried) -> None:
        self.zero = zero
        self._antenna = Antenna(self.sensor.azimuth, zero.origins, carried.last_mm)

    def recall(self, reading: Reading) -> None:
        if len(reading.detail) >= ASIDE and not reading.flags & Flag.FLOAT:
            east, north, up = reading.detail[:ASIDE]
            self._antenna.last_mm = (east, north, up)

    def rezero(self) -> None:
        super().rezero()
        self.zero.origins.clear()
        self._antenna = Antenna(self.sensor.azimuth, self.zero.origins, self._antenna.last_mm)

    def receive(self, news: Received, now: int, ticks: int) -> Reading | None:
        """A reading only if the antenna has moved too far to wait for the interval's end."""
        self.noise_bytes, self._error = news.noise_bytes, news.error
        self.fault = news.error or self.fault
        for epoch in news.epochs:
            # Lost corrections leave a position of some kind. A buried antenna gives none at all.
            self._sees_sky = epoch.fix != Fix.NONE
            if not self._sees_sky:
                continue
            time = dated(epoch, now)
            if time is not None and self._epoch_time is not None:
                if time == self._epoch_time:
                    continue  # a receiver that has hung repeats itself
                # By both clocks, so that wild times cannot make one reading stand for days.
                spacing = min(max(time - self._epoch_time, 0), ticks - self._heard)
                self._spacings = (*self._spacings[1:], spacing)
            self._epoch_time, self._heard = time, ticks
            self._noise_when_heard = news.noise_bytes
            self._antenna.add(ticks, found := position(epoch, self.sensor.max_correction_age))
            if found:
                self._coarse = _coarse(found.resolution_mm)
        rested = self.last is not None and abs(now - self.last.time) >= SECOND
        if not (
            rested and ticks - self._sudden_at >= SUDDEN_EVERY and self._antenna.moved_suddenly()
        ):
            return None
        self._sudden_at, self.due = ticks, ticks + min(SUDDEN_EVERY, self.sensor.interval)
        return self.close(now, ticks, sudden=True)

    def close(self, now: int, ticks: int, sudden: bool = False) -> Reading | None:
        spacing = sorted(self._spacings)[1]
        reading = self._antenna.close(ticks, max(self.sensor.interval, spacing), sudden=sudden)
        if reading is None:
            if ticks - self._heard > max(QUIET_RECEIVER, 3 * spacing):
                self.fault = self._error or self._silence(ticks)
            return None
        if reading.flags & Flag.FROZEN:
            self.fault = f"{self.port}: the position has stopped changing; restart the receiver"
        elif isnan(reading.value):
            self.fault = f"{self.port}: no RTK fix; check the corrections and the view of the sky"
        else:
            self.fault = self._error or None
        astray = "it has moved mostly across its `azimuth`; correct or remove that key"
        self.caution = astray if self._antenna.is_off_course() else self._coarse
        return reading._replace(time=now)

    def _silence(self, ticks: int) -> str:
        if not self._sees_sky:
            return f"{self.port}: the receiver has no position; check its antenna and the sky"
        noisy = self.noise_bytes > self._noise_when_heard
        check = "bytes arrive, so check the baud rate" if noisy else "check its power and cable"
        return f"{self.port}: no new position for {roughly(ticks - self._heard)}; {check}"


def _coarse(resolution_mm: float) -> str | None:
    if resolution_mm < COARSE_MM:
        return None
    return (
        f"its coordinates come in steps of {resolution_mm:.0f} mm, too coarse to show creep; "
        "switch on high-precision NMEA or NAV-HPPOSLLH"
    )
