"""The one thread that writes to the card, so that nothing else waits when the card does."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent.clock import Clock, SystemClock
from agent.outbox import Outbox
from agent.store import rows
from agent.store.rows import Event, Row
from agent.store.schema import SMALL_CACHE, error_code, is_damage, open_store, set_aside
from agent.store.spare import Spare
from agent.store.upkeep import Upkeep
from rules.readings import Reading

MAX_READINGS = 50_000  # held in memory while the card takes nothing; then the oldest are lost
MAX_EVENTS = 5_000
SPARE_ALARMS = 50
SYNC_S = 30.0  # with retries, inside the minute that a power cut may cost
BUSY_MS = 500
RETRY_S = 2.0
STALLED_S = 10.0
BETWEEN_STEPS_S = 0.02
IDLE_S = 60.0

_LOST_TOUCH = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


@dataclass
class _Pending:
    readings: deque[tuple[str, Reading]] = field(default_factory=deque)
    events: deque[Event] = field(default_factory=deque)
    state: dict[str, bytes] = field(default_factory=dict)
    checkpoint: tuple[Mapping[str, bytes], int] | None = None  # and the readings put before it
    release: bool = False


class Writer:
    """All that one `put` hands over is committed together, in order, or kept to be tried again."""

    def __init__(
        self,
        path: Path,
        run: int,
        outbox: Outbox,
        report: Callable[[str, str | None], None],
        clock: Clock | None = None,
    ) -> None:
        self.upkeep = Upkeep(path, (clock or SystemClock()).ticks, self._say)
        self._path = path
        self._run = run
        self._outbox = outbox
        self._report = report
        self._db: sqlite3.Connection | None = None
        self._spare = Spare(path)
        self._lock = threading.Condition()
        self._wake = threading.Event()
        self._pending = _Pending()
        self._put = 0  # readings handed over since the start
        self._lost = 0
        self._last_id = 0
        self._standing = b""  # the latest
        self._spared: tuple[bytes, list[Event]] = (b"", [])
        self._durable_put = self._durable_tried = 0  # counts puts of events or state
        self._troubles: dict[str, str | None] = {}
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
        events, state = list(events), state or {}
        with self._lock:
            pending = self._pending
            before = len(pending.readings)
            pending.readings.extend(readings)
            self._put += len(pending.readings) - before
            pending.events.extend(events)
            pending.state.update(state)
            pending.release |= release
            self._standing = state.get("standing", self._standing)
            if checkpoint is not None:
                pending.checkpoint = (checkpoint, self._put)
            self._shed(pending)
            if events or state:
                self._durable_put += 1
                self._lock.notify_all()
        self._wake.set()

    def flush(self, timeout: float) -> bool:
        """Waits until the events and state put so far are synced, or the card has refused them."""
        with self._lock:
            wanted = self._durable_put
            return self._lock.wait_for(lambda: self._durable_tried >= wanted, timeout)

    @property
    def stalled(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > STALLED_S

    def stop(self, timeout: float) -> None:
        with self._lock:
            self._stopping = True
            self._lock.notify_all()
        self._wake.set()
        self._thread.join(timeout)

    def turn(self) -> bool:
        """One round of the thread's work. Returns whether retention has more to do."""
        again, put = False, self._durable_put
        with self._reporting("store", self._path):
            try:
                self._commit(self._db or self._open())
            finally:
                with self._reporting("spare", self._path.parent):
                    self._write_spare()
                with self._lock:
                    self._durable_tried = put
                    self._lock.notify_all()
                if self._db:  # what is already stored can be sent even from a full card
                    self._outbox.refill(self._db, self._last_id)
            again = bool(self._db and self.upkeep.step(self._db, self._outbox.archived))
        with self._reporting("inspection", "Checking the certificates"):
            self.upkeep.inspect()
        if self._lost:  # the count is given once it is final
            done = f"{self._lost:,} readings were lost while the card took none"
            self._say("loss", "Readings are being lost" if self._troubles.get("store") else done)
        return again

    def _serve(self) -> None:
        while True:
            stopping = self._stopping
            self._wake.clear()
            self._busy_since = time.monotonic()
            again = self.turn()
            self._busy_since = None
            if stopping:
                break
            if self._troubles["store"]:
                time.sleep(BETWEEN_STEPS_S)
                with self._lock:  # an alarm does not wait to reach the spare copy
                    self._lock.wait_for(
                        lambda: self._stopping or self._durable_put > self._durable_tried, RETRY_S
                    )
            else:
                due = self._sync_by - time.monotonic() if self._sync_by else IDLE_S
                self._wake.wait(BETWEEN_STEPS_S if again else due)
        self._close()

    @contextmanager
    def _reporting(self, key: str, place: object) -> Iterator[None]:
        trouble = None
        try:
            yield
        except Exception as error:  # whatever it was, the thread must be there for the next alarm
            trouble = f"{place}: {error}"
            self._recover(error)
        self._say(key, trouble)

    def _say(self, key: str, trouble: str | None) -> None:
        if trouble != self._troubles.get(key):
            self._report(key, trouble)
        self._troubles[key] = trouble

    def _open(self) -> sqlite3.Connection:
        db = open_store(self._path)
        try:
            db.execute(f"PRAGMA busy_timeout = {BUSY_MS}")
            db.execute(SMALL_CACHE)
            if (stored := rows.last_id(db)) < self._last_id:  # a new file: the numbers carry on
                rows.put_state(db, [("dropped", self._last_id)])
            self.upkeep.opened(db)
        except BaseException:
            db.close()
            raise
        self._db, self._last_id = db, max(stored, self._last_id)
        self._outbox.opened(self._last_id)
        if self._standing:
            with self._lock:
                self._pending.state["standing"] = self._standing
        return db

    def _close(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    def _commit(self, db: sqlite3.Connection) -> None:
        with self._lock:
            batch, self._pending, put = self._pending, _Pending(), self._put
        if batch.release:
            self._outbox.release()
        now = time.monotonic()
        due = self._stopping or (self._sync_by is not None and now >= self._sync_by)
        delivered = self._outbox.delivered()
        durable = bool(due or batch.events or batch.state)
        if not (durable or batch.readings or batch.checkpoint or delivered):
            return
        last_id = self._last_id + len(batch.readings)
        state: dict[str, bytes | int] = dict(batch.state)
        if durable:
            state["sent"], state["running"] = self._outbox.sent, self.upkeep.running
            state["synced"] = time.time_ns()  # a changed page, so that the commit is a real one
        if batch.checkpoint:
            parts, covered = batch.checkpoint
            state["checkpoint"] = max(last_id - (put - covered), self._last_id)
        try:
            if durable:
                db.execute("PRAGMA synchronous = FULL")  # also syncs the commits before this one
            with db:
                db.execute("BEGIN IMMEDIATE")
                numbered = enumerate(batch.readings, self._last_id + 1)
                own = (Row(self._run, seq, *item) for seq, item in numbered)
                rows.insert_readings(db, own, own=True)
                if batch.checkpoint:
                    rows.put_checkpoint(db, parts)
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

    def _write_spare(self) -> None:
        with self._lock:
            alarms = [event for event in self._pending.events if event.kind == "alarm"]
            latest = (self._standing, alarms[-SPARE_ALARMS:])
        if latest != self._spared:
            self._spare.write(*latest)
            self._spared = latest

    def _shed(self, pending: _Pending) -> None:
        while len(pending.readings) > MAX_READINGS:
            pending.readings.popleft()
            self._lost += 1
        while len(pending.events) > MAX_EVENTS:
            lesser = (event for event in pending.events if event.kind != "alarm")
            pending.events.remove(next(lesser, pending.events[0]))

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
        if error_code(error) == sqlite3.SQLITE_FULL and self._db:
            with suppress(sqlite3.Error, OSError):  # the card is reported as full already
                self._db.execute("PRAGMA wal_checkpoint")  # so that the log's space is used again
                self.upkeep.step(self._db, self._outbox.archived, full=True)
        elif error_code(error) in _LOST_TOUCH:
            self._close()
        elif is_damage(error):
            self._close()
            try:
                self._say("damage", damage_notice(set_aside(self._path)))
            except OSError as failure:
                self._say("damage", f"{self._path} is damaged and cannot be moved: {failure}")


def damage_notice(aside: Path) -> str:
    return f"The database was damaged and is kept as {aside}; its history is lost to the station"
