"""Keeps the database from filling the card, one small step at a time.

Age is the time for which the station has run since a row was stored, on the monotonic clock. No
stamp is looked at, so a wrong or stepping clock deletes nothing. Rows go oldest first, by the
stretch of about an hour in which they were stored.
"""

import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from agent.store import rows
from rules.levels import RANK
from rules.times import DAY, HOUR

MB = 1_000_000
STRETCH = HOUR
ROWS_AT_ONCE = 2000
PAGES_AT_ONCE = 500
KEPT_BEFORE, KEPT_AFTER = 3 * DAY, DAY  # an orange or a red
LEAVE_FREE = 100 * MB  # with less than this on the card, the file is not to grow
FILLED = 0.95  # of the room there is, at which rows go early
AUDIT = ("alarm", "settings", "model")  # kinds of event that are never dropped


@dataclass(frozen=True)
class Policy:
    keep: int  # once sent
    max_bytes: int
    window: int  # the longest that any feature looks back
    sends: bool  # whether there is a broker to send to


class Step(NamedTuple):
    again: bool = False  # whether more may be waiting
    unsent: int = 0  # readings dropped before they were sent
    overfull: bool = False  # too large, with nothing left that may go


class _Open(msgspec.Struct):
    """The stretch under way."""

    began: int = 0
    after_reading: int = 0
    after_event: int = 0
    alarmed: bool = False  # whether it began at orange or red
    keep_until: int = -1


class _Stretch(NamedTuple):
    ended: int
    after_reading: int
    last_reading: int
    after_event: int
    last_event: int


def step(
    db: sqlite3.Connection, policy: Policy, running: int, archived: int, card_free: int
) -> Step:
    """`running` is the station's whole running time. Readings after `archived` are unsent."""
    pages, unused, size, most = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size", "max_page_count")
    )
    room = min(policy.max_bytes, most * size, pages * size + max(card_free - LEAVE_FREE, 0))
    tight = (pages - unused) * size > FILLED * room
    if unused and pages * size > policy.max_bytes:
        db.executescript(f"PRAGMA incremental_vacuum({PAGES_AT_ONCE})")
        return Step(again=True)
    with db:
        db.execute("BEGIN")
        if oldest := _oldest(db, running - max(policy.window, 0 if tight else policy.keep)):
            sent = oldest.last_reading <= archived and not _has_unsent_events(db, oldest)
            if tight or (sent and policy.sends):
                dropped_unsent = _drop(db, oldest, archived)
                return Step(again=True, unsent=dropped_unsent * policy.sends)
    return Step(overfull=tight and pages * size > policy.max_bytes)


def end_stretch(db: sqlite3.Connection, running: int) -> None:
    """If it is time to. Around an orange or a red, stretches are marked to be kept for good."""
    now = msgspec.json.decode(rows.get_state(db, "stretch") or b"{}", type=_Open)
    if running - now.began < STRETCH:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        last_event = db.execute("SELECT max(id) FROM events").fetchone()[0] or 0
        last_event, last_reading = max(last_event, now.after_event), rows.last_id(db)
        levels = db.execute(
            "SELECT json_extract(body, '$.level') FROM events NOT INDEXED "
            "WHERE id > ? AND kind = 'alarm' ORDER BY id",
            (now.after_event,),
        )
        alarmed = [now.alarmed, *(RANK[level] >= RANK["orange"] for (level,) in levels)]
        keep_until = running + KEPT_AFTER if any(alarmed) else now.keep_until
        if any(alarmed):
            db.execute(
                "UPDATE stretches SET kept = 1 WHERE NOT kept AND ended >= ?",
                (now.began - KEPT_BEFORE,),
            )
        ended = _Stretch(running, now.after_reading, last_reading, now.after_event, last_event)
        kept = now.began <= keep_until
        db.execute("INSERT OR REPLACE INTO stretches VALUES (?, ?, ?, ?, ?, ?)", (*ended, kept))
        following = _Open(running, last_reading, last_event, alarmed[-1], keep_until)
        rows.put_state(db, [("stretch", msgspec.json.encode(following)), ("running", running)])


def _oldest(db: sqlite3.Connection, ended_by: int) -> _Stretch | None:
    """The next to go. A restart needs the readings that came after the checkpoint."""
    found = db.execute(
        f"SELECT {', '.join(_Stretch._fields)} FROM stretches WHERE NOT kept AND ended <= ? "
        "ORDER BY ended LIMIT 1",
        (ended_by,),
    ).fetchone()
    oldest = _Stretch(*found) if found else None
    covered = rows.get_state(db, "checkpoint") or 0
    return oldest if oldest and oldest.last_reading <= covered else None


def _has_unsent_events(db: sqlite3.Connection, stretch: _Stretch) -> bool:
    query = "SELECT 1 FROM events WHERE NOT sent AND id > ? AND id <= ?"
    return bool(db.execute(query, (stretch.after_event, stretch.last_event)).fetchone())


def _drop(db: sqlite3.Connection, stretch: _Stretch, archived: int) -> int:
    """Drops the first rows of a stretch. Returns how many readings of them were unsent."""
    after = stretch.after_reading
    first = db.execute("SELECT min(id) FROM readings WHERE id > ?", (after,)).fetchone()[0]
    through = min((first or after + 1) - 1 + ROWS_AT_ONCE, stretch.last_reading)
    if after < archived < through:
        through = archived  # unsent readings go last
    query = "DELETE FROM readings WHERE id > ? AND id <= ?"
    dropped = db.execute(query, (after, through)).rowcount
    rows.put_state(db, [("dropped", through)])
    if through < stretch.last_reading:
        query = "UPDATE stretches SET after_reading = ? WHERE ended = ?"
        db.execute(query, (through, stretch.ended))
    else:
        db.execute(
            f"DELETE FROM events WHERE id > ? AND id <= ? AND kind NOT IN {AUDIT}",
            (stretch.after_event, stretch.last_event),
        )
        db.execute("DELETE FROM stretches WHERE ended = ?", (stretch.ended,))
    return dropped if through > archived else 0
