"""The station's time. A gateway has no clock battery, so its clock may be wrong and may step."""

import ctypes
import time
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from rules.times import MINUTE, NEVER, SECOND, iso

EARLIEST = 1_767_225_600_000  # 2026: a receiver that says less has lost count of its weeks
DRIFT = 2 * SECOND  # the system clock is followed quietly within this
RECEIVER_LAG = 30 * SECOND  # solutions arrive late, so a receiver is followed only beyond this
STEADY_FOR = 3 * SECOND  # a receiver is believed once its time has kept pace for this long
SET_WITHIN = 5 * MINUTE  # of a start
_TIME_ERROR = 5  # from adjtimex(2): nothing disciplines the clock


class Clock(Protocol):
    def ticks(self) -> int:
        """Monotonic milliseconds."""

    def wall(self) -> int: ...

    def synchronised(self) -> bool: ...

    def seconds(self, duration: int) -> float:
        """How long to sleep for that many milliseconds to pass."""


class SystemClock:
    def __init__(self) -> None:
        self._adjtimex = ctypes.CDLL(None).ntp_adjtime

    def ticks(self) -> int:
        return time.monotonic_ns() // 1_000_000

    def wall(self) -> int:
        return time.time_ns() // 1_000_000

    def synchronised(self) -> bool:
        query = ctypes.create_string_buffer(512)  # a `struct timex` whose mode, 0, only reads
        return bool(0 <= self._adjtimex(query) != _TIME_ERROR)

    def seconds(self, duration: int) -> float:
        return duration / SECOND


class FastClock:
    """Simulated time, which runs `speed` times as fast as the real one."""

    def __init__(self, start: int, speed: float) -> None:
        self._start = start
        self._speed = speed
        self._began = time.monotonic()

    def ticks(self) -> int:
        return round((time.monotonic() - self._began) * self._speed * SECOND)

    def wall(self) -> int:
        return self._start + self.ticks()

    def synchronised(self) -> bool:
        return True

    def seconds(self, duration: int) -> float:
        return duration / self._speed / SECOND


@dataclass
class _Witness:
    """A receiver whose time keeps pace with the monotonic clock."""

    offset: int
    since: int
    heard: int


class Anchor(NamedTuple):
    """How far the system's clock and the station's are ahead of the monotonic one."""

    system: int
    station: int


class StationTime:
    """Runs on the monotonic clock, and changes pace only in steps that `check` announces."""

    def __init__(self, clock: Clock, not_before: int = NEVER) -> None:
        self.clock = clock
        self.is_set = False
        self.disagreement = ""  # between a receiver and a synchronised clock
        self._started = ticks = clock.ticks()
        self._system_offset = clock.wall() - ticks
        self._last = not_before + 1
        self._offset = max(self._system_offset, self._last - ticks)
        self._witnesses: dict[str, _Witness] = {}

    def resume(self, anchor: Anchor | None) -> bool:
        """If only the process has restarted, carry on with its time, which measures the gap."""
        if anchor is None or abs(anchor.system - self._system_offset) > 2 * DRIFT:
            return False
        if anchor.station + self.clock.ticks() < self._last - 2 * DRIFT:
            return False  # another boot, from the same wrong time
        self._offset = anchor.station
        return True

    def anchor(self, before: Anchor | None) -> Anchor:
        """`before` while that is near enough, so that it is seldom stored."""
        latest = Anchor(self._system_offset, self._offset)
        if before and all(abs(a - b) <= DRIFT // 2 for a, b in zip(before, latest, strict=True)):
            return before
        return latest

    def now(self) -> int:
        self._last = max(self._last, self.clock.ticks() + self._offset)
        return self._last

    def fault(self) -> str | None:
        if not self.is_set and self.clock.ticks() - self._started > SET_WITHIN:
            return "Neither the network nor a receiver has set the clock"
        return self.disagreement or None

    def hear(self, receiver: str, time: int) -> None:
        """Take the time of an epoch that has a fix and a date."""
        ticks = self.clock.ticks()
        witness = self._witnesses.get(receiver)
        if time < EARLIEST:
            self._witnesses.pop(receiver, None)
        elif witness and abs(time - ticks - witness.offset) <= DRIFT:
            witness.heard = ticks
        else:
            self._witnesses[receiver] = _Witness(time - ticks, ticks, ticks)

    def check(self) -> int:
        """Follow the best clock there is. Returns the step that this took, or 0."""
        ticks = self.clock.ticks()
        system_offset = self.clock.wall() - ticks
        if self.clock.ticks() - ticks > DRIFT // 4:
            return 0  # interrupted between the two clocks, so their difference means nothing
        moved = abs(system_offset - self._system_offset) > DRIFT
        self._system_offset = system_offset
        steady = {
            name: witness.offset
            for name, witness in self._witnesses.items()
            if witness.heard - witness.since >= STEADY_FOR and ticks - witness.heard < 10 * MINUTE
        }
        errors = {name: offset - self._offset for name, offset in steady.items()}
        nearest = min(errors.values(), key=abs, default=0)
        if self.clock.synchronised():
            step = system_offset - self._offset
        elif steady:
            step = nearest if abs(nearest) > RECEIVER_LAG else 0
        else:
            step = system_offset - self._offset if moved else 0
        self.is_set = self.clock.synchronised() or bool(steady) or (self.is_set and not moved)
        self._offset += step
        self.disagreement = next(
            (
                f"{name} gives the time as {iso((ticks + steady[name]) // MINUTE * MINUTE)}, "
                "which is not the station's"
                for name, error in errors.items()
                if abs(error - step) > RECEIVER_LAG
            ),
            "",
        )
        if abs(step) <= DRIFT:
            return 0
        self._last += step
        return step
