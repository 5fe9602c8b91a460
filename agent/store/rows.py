"""Readings, events and state, into the database and out of it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from math import nan
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rules.readings import ASIDE, Reading, Readings

PAGE = 50_000

_READING = "run, seq, sensor, time, value, every, span, flags, detail"
_EVENT = "run, seq, time, kind, body"
# NULL where `detail` is too short to hold it. Splitting each row in Python would be slow.
_ASIDE = (
    f"CASE WHEN detail LIKE '{'%,' * ASIDE}%' AND json_valid('[' || detail || ']') "
    f"THEN json_extract('[' || detail || ']', '$[{ASIDE}]') END"
)


class Row(NamedTuple):
    """A stored reading. At its own station, `seq` is also its `id`."""

    run: int
    seq: int
    sensor: str
    reading: Reading


class Event(NamedTuple):
    """An entry in the audit log. Its body is JSON, or XML for the kind `cap`, exactly as sent."""

    run: int
    seq: int
    time: int
    kind: str
    body: str

    @property
    def id(self) -> str:
        return event_id(self.run, self.seq)

    def fields(self) -> dict[str, Any]:
        return msgspec.json.decode(self.body, type=dict[str, Any])


def event_id(run: int, seq: int) -> str:
    return f"{run:012x}-{seq}"


def insert_readings(db: sqlite3.Connection, rows: Iterable[Row], *, own: bool = False) -> None:
    """A station's `own` readings take their `seq` as their id."""
    db.executemany(
        f"INSERT INTO readings (id, {_READING}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (seq if own else None, run, seq, sensor, *numbers, ",".join(map(repr, detail)))
            for run, seq, sensor, (*numbers, detail) in rows
        ),
    )


def insert_events(db: sqlite3.Connection, events: Iterable[Event]) -> None:
    db.executemany(f"INSERT OR IGNORE INTO events ({_EVENT}) VALUES (?, ?, ?, ?, ?)", events)


def mark_sent(db: sqlite3.Connection, events: Iterable[tuple[int, int]]) -> None:
    db.executemany("UPDATE events SET sent = 1 WHERE run = ? AND seq = ?", events)


def put_state(db: sqlite3.Connection, entries: Iterable[tuple[str, bytes | int]]) -> None:
    db.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", entries)


def put_checkpoint(db: sqlite3.Connection, parts: Mapping[str, bytes]) -> None:
    """Each part is streamed, since SQLite would hold two copies of a bound value."""
    db.execute("DELETE FROM state WHERE key LIKE 'checkpoint/%'")
    for key, part in parts.items():
        row = db.execute(
            "INSERT INTO state VALUES (?, zeroblob(?))", (f"checkpoint/{key}", len(part))
        )
        with db.blobopen("state", "value", row.lastrowid or 0) as blob:
            blob.write(part)


def get_state(db: sqlite3.Connection, key: str) -> Any:
    found = db.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
    return found[0] if found else None


def last_id(db: sqlite3.Connection) -> int:
    """The highest id that a reading has had, even if retention has since dropped it."""
    present: int = db.execute("SELECT coalesce(max(id), 0) FROM readings").fetchone()[0]
    return max(present, int(get_state(db, "dropped") or 0))


def has_event(db: sqlite3.Connection, event: Event) -> bool:
    return bool(db.execute("SELECT 1 FROM events WHERE run = ? AND seq = ?", event[:2]).fetchone())


def rows_after(db: sqlite3.Connection, after: int, limit: int) -> list[Row]:
    found = db.execute(
        f"SELECT {_READING} FROM readings WHERE id > ? ORDER BY id LIMIT ?", (after, limit)
    )
    return [_row(*columns) for columns in found]


def rows_between(db: sqlite3.Connection, start: int, end: int) -> Iterator[Row]:
    found = db.execute(
        f"SELECT {_READING} FROM readings WHERE time BETWEEN ? AND ? ORDER BY id", (start, end)
    )
    return (_row(*columns) for columns in found)


def _row(run: int, seq: int, sensor: str, time: int, value: float | None, *rest: Any) -> Row:
    every, span, flags, detail = rest
    numbers = tuple(map(float, detail.split(","))) if detail else ()
    reading = Reading(time, nan if value is None else value, every, span, flags, numbers)
    return Row(run, seq, sensor, reading)


def all_readings(db: sqlite3.Connection, sensors: Sequence[str]) -> dict[str, Readings]:
    """Each sensor's whole history, in the order stored."""
    parts: dict[str, list[Readings]] = {name: [] for name in sensors}
    number = " ".join(f"WHEN ? THEN {position}" for position in range(len(sensors)))
    found = db.execute(
        f"SELECT CASE sensor {number} END AS n, time, value, every, span, flags, {_ASIDE} "
        "FROM readings WHERE n IS NOT NULL ORDER BY id",
        sensors,
    )
    # Stamps are exact in 53 bits, and NULL becomes NaN.
    while len(page := np.fromiter(chain.from_iterable(islice(found, PAGE)), float)):
        owner, *columns = page.reshape(-1, len(found.description)).T
        for position, name in enumerate(sensors):
            own = np.flatnonzero(owner == position)
            parts[name].append(Readings.of(*(column[own] for column in columns)))
    return {name: Readings.concat(parts.pop(name)) for name in [*parts]}


def unsent_events(db: sqlite3.Connection, limit: int) -> list[Event]:
    found = db.execute(f"SELECT {_EVENT} FROM events WHERE NOT sent ORDER BY id LIMIT ?", (limit,))
    return [Event(*columns) for columns in found]


def latest_events(
    db: sqlite3.Connection,
    kinds: Sequence[str],
    limit: int = -1,
    *,
    before: int = 2**62,
    unsent: bool = False,
) -> list[Event]:
    """The last events of those kinds, oldest first."""
    found = db.execute(
        f"SELECT {_EVENT} FROM events WHERE kind IN ({', '.join('?' * len(kinds))}) AND time < ? "
        f"{'AND NOT sent' * unsent} ORDER BY id DESC LIMIT ?",
        (*kinds, before, limit),
    )
    return [Event(*columns) for columns in found][::-1]


def events_between(db: sqlite3.Connection, start: int, end: int) -> list[Event]:
    found = db.execute(
        f"SELECT {_EVENT} FROM events WHERE time BETWEEN ? AND ? ORDER BY id", (start, end)
    )
    return [Event(*columns) for columns in found]
