"""Decides what the store is handed at the end of each turn of the loop."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

import msgspec

from agent.intake import Taken
from agent.memory import Memory, Standing
from agent.store.rows import Event
from rules.readings import Reading
from rules.times import DAY

CHECKPOINT_EVERY = 5000  # readings for each sensor
CHECKPOINT_WITHIN = 3 * DAY


class Store(Protocol):
    def put(
        self,
        readings: Iterable[tuple[str, Reading]],
        events: Iterable[Event],
        state: Mapping[str, bytes] | None,
        checkpoint: Mapping[str, bytes] | None,
        release: bool,
    ) -> None: ...


class Saving:
    """Its times are monotonic ticks."""

    def __init__(self, store: Store, memory: Memory, ticks: int) -> None:
        self.taken: Taken = []
        self.revision = 0  # rises whenever the standing is stored
        self._store = store
        self._unstored = memory.unstored
        self._stored: object = None
        self._since_checkpoint = memory.recalled
        self._checkpoint_at = ticks + CHECKPOINT_WITHIN
        self._release_at = ticks
        self._gathering = False

    @property
    def release_due(self) -> int | None:
        """When the readings that have gathered are to be sent."""
        return self._release_at if self._gathering else None

    def checkpoint_now(self) -> None:
        self._checkpoint_at = 0

    def release_now(self) -> None:
        self._release_at = 0

    def save(
        self,
        ticks: int,
        standing: Standing,
        events: list[Event],
        checkpoint: Callable[[], Mapping[str, bytes]],
        batch: int | None,
    ) -> None:
        """`batch` is how long readings gather, or None with no broker."""
        state = None
        unjudged = msgspec.json.encode(msgspec.structs.replace(standing, alarm=None, serial=0))
        if (latest := (standing.alarm.revision, unjudged)) != self._stored:
            standing.serial += 1
            self._stored, state = latest, {"standing": msgspec.json.encode(standing)}
            self.revision += 1
        taken, events = self.taken, self._unstored + events
        self.taken, self._unstored = [], []
        self._since_checkpoint += len(taken)
        parts = None
        many = self._since_checkpoint > CHECKPOINT_EVERY * len(standing.zeros)
        if many or ticks >= self._checkpoint_at:
            self._checkpoint_at, self._since_checkpoint = ticks + CHECKPOINT_WITHIN, 0
            parts = checkpoint()
        waiting = batch is not None and bool(taken or self._gathering)
        release = waiting and ticks >= self._release_at
        self._gathering = waiting and not release
        if release:
            self._release_at = ticks + (batch or 0)
        if taken or events or state or parts or release:
            self._store.put(taken, events, state, parts, release)
