"""What people have done about an alarm, and what the siren must therefore be doing.

A pattern is a function of the time since it began. That time is stored, so a restart neither
starts the long first blast again nor resets the fallback timers.
"""

from typing import Literal, NamedTuple, Self

import msgspec

from rules.levels import RANK, Level, Raised
from rules.times import HOUR, MINUTE, NEVER, SECOND

Pattern = Literal["evacuation", "warning", "all-clear", "drill"]

ACKNOWLEDGE_WITHIN = 10 * MINUTE
FASTER = 2.0  # a silence ends at this many times the speed at which it began,
FASTER_BY_MM_PER_DAY = 10.0  # and at least this much more

# One burst of each pattern: (start, length) of its blasts, in seconds.
BURSTS: dict[Pattern, tuple[tuple[int, int], ...]] = {
    "evacuation": ((0, 60),),
    "warning": ((0, 5), (10, 5), (20, 5)),
    "all-clear": ((0, 1), (3, 1)),
    "drill": ((0, 1), (2, 4), (10, 1), (12, 4), (20, 1), (22, 4)),
}
# (From this time on, a burst begins this often). Later bursts are rarer, to spare the battery.
REPEATS: dict[Pattern, tuple[tuple[int, int], ...]] = {
    "evacuation": ((0, 75 * SECOND), (10 * MINUTE, 5 * MINUTE), (2 * HOUR, 30 * MINUTE)),
    "warning": ((0, 5 * MINUTE), (15 * MINUTE, HOUR)),
}
SIGNAL_LASTS = 30 * SECOND


class Blast(NamedTuple):
    pattern: Pattern
    start: int
    end: int


class Response(msgspec.Struct, frozen=True):
    alarm: str = ""  # the id of the message that announced the present level
    level: Level = "unknown"
    since: int = NEVER
    confirmed: bool = False
    acknowledged_by: str = ""
    silenced_by: str = ""
    silenced_until: int = NEVER
    silenced_at_mm_per_day: float = 0.0
    held: Level = "green"  # the highest level since the last clear
    was_cleared: bool = False
    signal: tuple[Pattern, int] | None = None  # a drill or an all-clear, and when it began

    def announced(self, alarm: str, level: Level, time: int) -> Self:
        """A rise asks for a new response. After a fall there is nothing new to respond to."""
        held = max(self.held, level, key=RANK.__getitem__)
        if RANK[level] < RANK[self.level]:
            return self.but(alarm=alarm, level=level, held=held)
        signal = None if RANK[level] >= RANK["orange"] else self.signal
        return type(self)(
            alarm, level, time, held=held, was_cleared=self.was_cleared, signal=signal
        )

    def cleared(self, by: str, time: int, was: Level) -> Self:
        """Call this once the level after the clear has been `announced`."""
        # Only a station that can see that the danger has passed says so.
        all_clear = RANK[was] >= RANK["orange"] and self.level in ("green", "yellow")
        signal: tuple[Pattern, int] | None = ("all-clear", time) if all_clear else None
        return self.but(
            acknowledged_by=by,
            silenced_until=NEVER,
            held=self.level,
            was_cleared=True,
            signal=signal,
        )

    def has_quietened(self, time: int) -> bool:
        """Whether the siren is silenced, or past its first and most urgent repeats."""
        return time < self.silenced_until or time - self.since >= REPEATS["evacuation"][1][0]

    def moving_at(self, speed_mm_per_day: float, time: int) -> Self:
        before = self.silenced_at_mm_per_day
        faster = speed_mm_per_day > max(FASTER * before, before + FASTER_BY_MM_PER_DAY)
        return self.but(silenced_until=time) if faster and time < self.silenced_until else self

    def clock_stepped(self, by: int) -> Self:
        signal = self.signal and (self.signal[0], self.signal[1] + by)
        return self.but(
            since=self.since + by, silenced_until=self.silenced_until + by, signal=signal
        )

    def but(self, **changes: object) -> Self:
        return msgspec.structs.replace(self, **changes)

    def blast(
        self, time: int, lowest: Raised, fallback_after: int, needs_person: bool
    ) -> Blast | None:
        """For a siren that acts from level `lowest`: the blast under way, or else the next."""
        blasts = []
        if self.signal:
            blasts.append(_blast(*self.signal, time))
        if RANK[self.level] >= RANK[lowest]:
            waits = [0] * (self.level == "red")
            waits += [fallback_after] * (not self.confirmed)
            waits += [ACKNOWLEDGE_WITHIN] * (needs_person and not self.acknowledged_by)
            if waits:
                began = max(self.since + min(waits), self.silenced_until)
                blasts.append(
                    _blast("evacuation" if self.level == "red" else "warning", began, time)
                )
        return min(filter(None, blasts), key=lambda blast: blast.start, default=None)


def _blast(pattern: Pattern, began: int, time: int) -> Blast | None:
    elapsed = max(time - began, 0)
    bursts = [0]
    for start, period in REPEATS.get(pattern, ()):
        if elapsed >= start:
            latest = elapsed - (elapsed - start) % period
            bursts = [latest, latest + period]
    for burst in bursts:
        for start, length in BURSTS[pattern]:
            begins = began + burst + start * SECOND
            if time < begins + length * SECOND:
                return Blast(pattern, begins, begins + length * SECOND)
    return None
