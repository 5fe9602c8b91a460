"""What the writer does between commits: retention, and a look at the card and the certificates."""

import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from shutil import disk_usage

from agent.store import retention, rows
from agent.store.retention import LEAVE_FREE, MB, Policy
from rules.times import DAY, HOUR, MINUTE

NEARLY_FULL = 2 * LEAVE_FREE
LOOK_EVERY = MINUTE
INSPECT_EVERY = HOUR

Inspection = Callable[[], Mapping[str, str | None]]  # faults by key, found by reading files


class Upkeep:
    def __init__(
        self, path: Path, ticks: Callable[[], int], say: Callable[[str, str | None], None]
    ) -> None:
        self._path = path
        self._ticks = ticks
        self._say = say  # passes on only what has changed
        self._policy: Policy | None = None
        self._inspection: Inspection = dict
        self._ran_before = -ticks()
        self._look_at = self._inspect_at = self._tell_at = 0
        self._dropped = 0  # unsent readings, in this run

    def follow(self, policy: Policy, inspection: Inspection = dict) -> None:
        """From any thread. Until it is called, nothing is dropped."""
        self._policy, self._inspection = policy, inspection
        self._look_at = self._inspect_at = 0

    @property
    def running(self) -> int:
        """How long the station has run, in all, on this database."""
        return self._ran_before + self._ticks()

    def opened(self, db: sqlite3.Connection) -> None:
        self._ran_before = (rows.get_state(db, "running") or 0) - self._ticks()

    def inspect(self) -> None:
        if (ticks := self._ticks()) >= self._inspect_at:
            self._inspect_at = ticks + INSPECT_EVERY
            for key, text in self._inspection().items():
                self._say(key, text)

    def step(self, db: sqlite3.Connection, archived: int, *, full: bool = False) -> bool:
        """Returns whether more may be waiting."""
        if self._policy is None or (self._ticks() < self._look_at and not full):
            return False
        free = disk_usage(self._path.parent).free
        low = f"The card is nearly full: under {NEARLY_FULL // MB} MB are free; delete other files"
        self._say("card", low if free < NEARLY_FULL else None)
        again, unsent, overfull = retention.step(
            db, self._policy, self.running, archived, 0 if full else free
        )
        self._dropped += unsent
        if again:
            return True
        self._look_at = self._ticks() + LOOK_EVERY
        large = "The database is over `retention.max_mb` with what may not be dropped; raise it"
        self._say("retention", large if overfull else None)
        if self._dropped and self._ticks() >= self._tell_at:
            self._tell_at = self._ticks() + DAY
            lost = f"{self._dropped:,} readings were dropped before they were sent, to make room"
            self._say("dropped", lost)
        retention.end_stretch(db, self.running)
        return False
