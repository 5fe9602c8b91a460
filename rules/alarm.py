"""The level, and the causes that keep it up.

    a check is   its cause
    holding      stands, and the level rises at once
    clear        ends after `fall_after` of that without a break; a red one never does
    unknown      stands: no level falls on missing data

A person may raise a cause, and only a person ends a red one or a raised one.
"""

from collections.abc import Iterable, Sequence

import msgspec

from rules.levels import CLEAR, HOLDS, RANK, Check, Level, Raised
from rules.times import NEVER


class Verdict(msgspec.Struct, frozen=True):
    time: int
    level: Level
    reasons: tuple[str, ...]


class Cause(msgspec.Struct):
    level: Raised
    reason: str
    latched: bool
    clear_since: int | None = None


class Alarm(msgspec.Struct):
    """All of it is stored whenever `revision` rises, so a restart carries on from here."""

    level: Level = "unknown"
    since: int = NEVER
    causes: dict[str, Cause] = {}
    blind: str = "No reading has been taken yet"  # why the station cannot see; empty if it can
    judged: int = NEVER  # the time up to which all of this is true
    cleared: int = NEVER  # when a person last cleared it
    revision: int = 0

    def reasons(self) -> tuple[str, ...]:
        """The gravest first."""
        causes = sorted(self.causes.items(), key=lambda item: (-RANK[item[1].level], item[0]))
        return (*(cause.reason for _, cause in causes), *([self.blind] if self.blind else []))

    def verdict(self, time: int) -> Verdict:
        return Verdict(time, self.level, self.reasons())

    def observe(
        self, time: int, checks: Sequence[Check], position: int, blind: str
    ) -> list[Verdict]:
        """Take the checks as they stand at one position."""
        states = {check.key: check.state[position] for check in checks}
        for check in checks:
            if states[check.key] == HOLDS:
                self.revision += check.key not in self.causes
                cause = Cause(check.level, check.reason(position), check.level == "red")
                cause.clear_since = self.causes.get(check.key, cause).clear_since
                self.causes[check.key] = cause
        for key, cause in self.causes.items():
            # A rule that the site no longer has counts as clear.
            clear = states.get(key, CLEAR) == CLEAR and not cause.latched
            if clear == (cause.clear_since is None):
                cause.clear_since = time if clear else None
                self.revision += 1
        self.revision += blind != self.blind
        self.blind = blind
        return self._settle(time)

    def next_fall(self, fall_after: int) -> int | None:
        starts = [c.clear_since for c in self.causes.values() if c.clear_since is not None]
        return min(starts) + fall_after if starts else None

    def fall(self, until: int, fall_after: int) -> list[Verdict]:
        """End the causes that have been clear for long enough by then."""
        verdicts = []
        while (time := self.next_fall(fall_after)) is not None and time <= until:
            self._keep(k for k, c in self.causes.items() if c.clear_since != time - fall_after)
            verdicts += self._settle(time)
        return verdicts

    def raise_(self, time: int, level: Raised, reason: str) -> list[Verdict]:
        self.causes[f"raised {level}"] = Cause(level, reason, latched=True)
        self.revision += 1
        return self._settle(time)

    def clear(self, time: int, holding: Iterable[str]) -> None:
        """End every cause but those still `holding`. The next `observe` gives the level."""
        self._keep(holding)
        self.cleared = time

    def step_clock(self, by: int) -> None:
        """The clock was set: time that did not pass must not run a timer down."""
        for cause in self.causes.values():
            if cause.clear_since is not None:
                cause.clear_since += by
        self.judged += min(by, 0)
        self.since += by
        self.cleared = min(self.cleared, self.judged)
        self.revision += 1

    def _keep(self, keys: Iterable[str]) -> None:
        self.causes = {key: self.causes[key] for key in keys if key in self.causes}
        self.revision += 1

    def _settle(self, time: int) -> list[Verdict]:
        levels: list[Level] = [cause.level for cause in self.causes.values()]
        levels.append("unknown" if self.blind else "green")
        level = max(levels, key=RANK.__getitem__)
        if level == self.level:
            return []
        self.level, self.since = level, time
        return [self.verdict(time)]
