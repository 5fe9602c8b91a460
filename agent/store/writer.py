"""The one thread that touches the card, so that nothing else waits when the card does."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agent.outbox import Outbox
from agent.store import rows
from agent.store.rows import Event, Row
from agent.store.schema import is_damage, open_store, set_aside
from rules.errors import BadInput
from rules.readings import Reading

MAX_READINGS = 50_000  # held in memory while the card takes nothing; then the oldest are lost
MAX_EVENTS = 5_000
SYNC_S = 30.0  # with one retry, inside the minute that a power cut may cost
RETRY_S = 2.0
STALLED_S = 10.0


@dataclass
class _Pending:
    readings: deque[tuple[str, Reading]] = field(default_factory=deque)
    events: deque[Event] = field(default_factory=deque)
    state: dict[str, bytes | int] = field(default_factory=dict)
    checkpoint: tuple[Mapping[str, bytes], int] | None = None  # and the readings put before it
    release: bool = False


class Writer:
    """All that one `put` hands over is committed together, in order, or kept to be tried again."""

    def __init__(
        self, path: Path, run: int, outbox: Outbox, report: Callable[[str, str | None], None]
    ) -> None:
        self._path = path
        self._run = run
        self._outbox = outbox
        self._report = report
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._pending = _Pending()
        self._put = 0  # readings handed over since the start
        self._lost = 0
        self._last_id = 0
        self._sync_by: float | None = None
        self._busy_since: float | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="store", daemon=True)
        outbox.wake_writer = self._wake.set

    def start(self) -> None:
        self._thread.start()

    def put(
        self,
        readings: Iterable[tuple[str, Reading]] = (),
        events: Iterable[Event] = (),
        state: Mapping[str, bytes] | None = None,
        checkpoint: Mapping[str, bytes] | None = None,
        release: bool = False,
    ) -> None:
        """Never waits. Events and state are synced to the card at once, readings soon after.

        With `release`, the readings so far go to the broker once they are committed.
        """
        with self._lock:
            pending = self._pending
            before = len(pending.readings)
            pending.readings.extend(readings)
            self._put += len(pending.readings) - before
            pending.events.extend(events)
            pending.state.update(state or {})
            pending.release |= release
            if checkpoint is not None:
                pending.checkpoint = (checkpoint, self._put)
            self._shed(pending)
        self._wake.set()

    @property
    def stalled(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > STALLED_S

    @property
    def lost(self) -> int:
        """Readings that memory could not hold until the card took them."""
        return self._lost

    def stop(self, timeout: float) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(timeout)

    def _shed(self, pending: _Pending) -> None:
        while len(pending.readings) > MAX_READINGS:
            pending.readings.popleft()
            self._lost += 1
        while len(pending.events) > MAX_EVENTS:
            lesser = (event for event in pending.events if event.kind != "alarm")
            pending.events.remove(next(lesser, pending.events[0]))

    def _serve(self) -> None:
        failed = False
        while True:
            stopping = self._stopping
            self._wake.clear()
            self._busy_since = time.monotonic()
            try:
                self._work(stopping)
                trouble = None
            except (sqlite3.Error, OSError, BadInput) as error:
                trouble = f"{self._path}: {error}"
                self._recover(error)
            self._busy_since = None
            if trouble or failed:
                self._report("store", trouble)
            failed = trouble is not None
            if stopping:
                break
            if failed:
                time.sleep(RETRY_S)
            else:
                self._wake.wait(self._sync_by and self._sync_by - time.monotonic())
        if self._db:
            self._db.close()

    def _work(self, stopping: bool) -> None:
        if self._db is None:
            self._db = open_store(self._path)
            self._last_id = rows.last_id(self._db)
            self._outbox.opened(self._last_id)
        try:
            self._commit(self._db, stopping)
        finally:  # what is already stored can be sent even from a full card
            self._outbox.refill(self._db, self._last_id)

    def _commit(self, db: sqlite3.Connection, stopping: bool) -> None:
        with self._lock:
            batch, self._pending, put = self._pending, _Pending(), self._put
        if batch.release:
            self._outbox.release()
        now = time.monotonic()
        due = stopping or (self._sync_by is not None and now >= self._sync_by)
        delivered = self._outbox.delivered()
        durable = bool(due or batch.events or batch.state)
        if not (durable or batch.readings or batch.checkpoint or delivered):
            return
        last_id = self._last_id + len(batch.readings)
        state = dict(batch.state)
        if durable:
            state["sent"] = self._outbox.sent
            state["synced"] = time.time_ns()  # a changed page, so that the commit is a real one
        if batch.checkpoint:
            parts, covered = batch.checkpoint
            state.update({f"checkpoint/{key}": part for key, part in parts.items()})
            state["checkpoint"] = max(last_id - (put - covered), self._last_id)
        try:
            if durable:
                db.execute("PRAGMA synchronous = FULL")  # also syncs the commits before this one
            with db:
                db.execute("BEGIN IMMEDIATE")
                numbered = enumerate(batch.readings, self._last_id + 1)
                rows.insert_readings(db, (Row(self._run, seq, *item) for seq, item in numbered))
                if batch.checkpoint:
                    db.execute("DELETE FROM state WHERE key LIKE 'checkpoint/%'")
                if state or delivered:
                    rows.insert_events(db, batch.events)
                    rows.mark_sent(db, delivered)
                    rows.put_state(db, state.items())
        except BaseException:
            self._put_back(batch)
            raise
        self._last_id = last_id
        self._outbox.committed(delivered, new_events=bool(batch.events))
        self._sync_by = None if durable else self._sync_by or now + SYNC_S
        if durable:
            db.execute("PRAGMA synchronous = NORMAL")

    def _put_back(self, batch: _Pending) -> None:
        with self._lock:
            batch.readings.extend(self._pending.readings)
            batch.events.extend(self._pending.events)
            batch.state.update(self._pending.state)
            batch.release |= self._pending.release
            batch.checkpoint = self._pending.checkpoint  # a large one must not block the rest
            self._shed(batch)
            self._pending = batch

    def _recover(self, error: Exception) -> None:
        if not is_damage(error):
            return
        if self._db:
            self._db.close()
        self._db = None
        try:
            self._report("damage", damage_notice(set_aside(self._path)))
        except OSError as failure:
            self._report("damage", f"{self._path} is damaged and cannot be moved: {failure}")


def damage_notice(aside: Path) -> str:
    return f"The database was damaged and is kept as {aside}; earlier history counts as unknown"
