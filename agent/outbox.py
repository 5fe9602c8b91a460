"""What is to be published next. Three threads meet here, and none waits under its lock.

The loop hands over alarms and state, which go first and need no card. The store's writer tops up
a small window from the backlog. The uplink takes messages and says which were acknowledged.
"""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import NamedTuple

from agent.messages import encode_rows
from agent.remote.archived import Archived
from agent.remote.protocol import Receipt
from agent.store import rows
from agent.store.rows import Event

URGENT = ("alarm", "cap", "result")  # kinds of event with a topic of their own
MAX_URGENT = 200  # older ones wait in the store with the rest
ROWS = 400  # in one message: a few seconds ahead of an alarm on the slowest link
WINDOW = 4  # messages from the backlog that may await acknowledgement


class Message(NamedTuple):
    leaf: str
    payload: bytes
    retain: bool = False
    event: Event | None = None
    through: int = 0  # the id of the last reading in it


class Outbox:
    def __init__(self, sent: int = 0, urgent: Iterable[Event] = ()) -> None:
        self.sent = sent  # every reading up to this id has been acknowledged
        self.wake_writer: Callable[[], None] = lambda: None
        self.wake_uplink: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._urgent = {event[:2]: event for event in urgent}
        self._state: Message | None = None
        self._delivered: list[tuple[int, int]] = []  # not yet marked so in the store
        self._connection = 0  # counts connections; 0 while there is none
        self._connections = 0
        self._first: deque[Message] = deque()
        self._backlog: deque[Message] = deque()
        self._open: dict[int | tuple[int, int], bool] = {}  # backlog handed out: acknowledged?
        self._handed = sent
        self._last_id = sent
        self._release = False  # whether readings have gathered for long enough
        self._events_wait = True
        self.has_hub = False
        self._archived = Archived()
        self._receipts: deque[Receipt] = deque(maxlen=8)
        self._due = sent  # what the hub's next receipt should cover
        self._opened = True

    @property
    def archived(self) -> int:
        """The id up to which readings are safe elsewhere."""
        return self._archived.readings if self.has_hub else self.sent

    @property
    def unsent(self) -> int:
        return max(self._last_id - self.sent, 0)

    # For the loop.

    def announce(self, event: Event) -> None:
        with self._lock:
            self._urgent[event[:2]] = event
            if len(self._urgent) > MAX_URGENT:
                del self._urgent[next(iter(self._urgent))]
            if self._connection:
                self._first.append(_message(event))
        self.wake_uplink()

    def show(self, state: bytes) -> None:
        with self._lock:
            self._state = Message("state", state, retain=True)
            if self._connection:
                self._first = deque(m for m in self._first if m.leaf != "state")
                self._first.append(self._state)
        self.wake_uplink()

    # For the store's writer.

    def release(self) -> None:
        self._release = True

    def opened(self, last_id: int) -> None:
        with self._lock:
            self._opened = True
            if last_id < self._handed:  # a new database, or one that lost its end
                self.sent = self._handed = min(self.sent, last_id)
                self._open.clear()

    def delivered(self) -> list[tuple[int, int]]:
        return list(self._delivered)

    def committed(self, delivered: list[tuple[int, int]], new_events: bool) -> None:
        with self._lock:
            del self._delivered[: len(delivered)]
            self._events_wait |= new_events

    def refill(self, db: sqlite3.Connection, last_id: int) -> None:
        self._last_id = last_id
        if self._opened:
            self._archived.load(db)
            self._opened = False
        while self._receipts:
            self._take_receipt(db, self._receipts.popleft())
        while (connection := self._connection) and len(self._open) < WINDOW:
            message = self._next_event(db) or self._next_readings(db, last_id)
            if message is None:
                return
            with self._lock:
                if connection != self._connection:
                    continue
                self._backlog.append(message)
                self._open[message.event[:2] if message.event else message.through] = False
                self._handed = message.through or self._handed
            self.wake_uplink()

    def _take_receipt(self, db: sqlite3.Connection, receipt: Receipt) -> None:
        lost = self._archived.take(db, receipt, self._due, self._connection)
        with self._lock:
            if lost:
                self.sent = self._handed = self._archived.readings
                self._backlog = deque(message for message in self._backlog if message.event)
                self._open = {key: False for key in self._open if not isinstance(key, int)}
                self._release = True
            self._due, self._events_wait = self.sent, True

    def _next_event(self, db: sqlite3.Connection) -> Message | None:
        if not self._events_wait:
            return None
        with self._lock:
            self._events_wait = False
            taken = {*self._urgent, *self._open, *self._delivered}
        for event in rows.unsent_events(db, len(taken) + 1):
            if event[:2] not in taken:
                self._events_wait = True
                return _message(event)
        return None

    def _next_readings(self, db: sqlite3.Connection, last_id: int) -> Message | None:
        if not self._release:
            return None
        self._release = False
        found = rows.rows_after(db, self._handed, ROWS) if self._handed < last_id else []
        if not found:
            return None
        one_run = list(takewhile(lambda row: row.run == found[0].run, found))
        self._release |= one_run[-1].seq < last_id
        return Message("readings", encode_rows(one_run), through=one_run[-1].seq)

    # For the uplink.

    def connected(self) -> None:
        with self._lock:
            self._connections += 1
            self._connection = self._connections
            self._first = deque(map(_message, self._urgent.values()))
            self._first.extend([self._state] if self._state else [])
            self._backlog.clear()
            self._open.clear()
            self._handed = self._due = self.sent
            self._release = self._events_wait = True
        self.wake_writer()

    def disconnected(self) -> None:
        self._connection = 0

    def reconcile(self, receipt: Receipt) -> None:
        self._receipts.append(receipt)
        self.wake_writer()

    def take(self) -> Message | None:
        with self._lock:
            queue = self._first or self._backlog
            return queue.popleft() if queue else None

    def acknowledged(self, message: Message) -> None:
        with self._lock:
            if message.event:
                self._urgent.pop(message.event[:2], None)
                self._open.pop(message.event[:2], None)
                self._delivered.append(message.event[:2])
            elif message.through in self._open:
                self._open[message.through] = True
                for through in [key for key in self._open if isinstance(key, int)]:
                    if not self._open[through]:
                        break
                    self.sent = through
                    del self._open[through]
        if message.event or self._release or self._events_wait:
            self.wake_writer()


def _message(event: Event) -> Message:
    leaf = event.kind if event.kind in URGENT else "event"
    return Message(leaf, event.body.encode(), event=event)
