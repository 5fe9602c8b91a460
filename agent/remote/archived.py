"""Compares the hub's receipt with the store: what is safe at the centre, and what went astray.

A broker acknowledges what it may then lose, so with a hub only its receipts count.
"""

import sqlite3
import time
from collections.abc import Iterable

from agent.remote.protocol import Range, Receipt
from agent.store import rows

EVENTS_AT_ONCE = 5000
CALM_S = 30.0  # so that a replayed receipt cannot have the same rows sent over and over


class Archived:
    """Used by the store's writer alone."""

    def __init__(self) -> None:
        self.readings = 0  # the id up to which the hub has them all
        self._resent: tuple[object, float] = (None, 0.0)

    def load(self, db: sqlite3.Connection) -> None:
        self.readings = rows.get_state(db, "archived") or 0

    def take(self, db: sqlite3.Connection, receipt: Receipt, due: int, connection: int) -> bool:
        """Marks lost events as unsent, and returns whether readings must be sent again.

        `due` is the id of the last reading that has had time to arrive.
        """
        self.readings = _readings_archived(db, self.readings, receipt.readings)
        before = rows.get_state(db, "archived events") or 0
        events, lacking = _events_archived(db, before, receipt.events)
        where, now = (self.readings, events, connection), time.monotonic()
        again = where != self._resent[0] or now > self._resent[1] + CALM_S
        lost = self.readings < due or _shows_gap(db, self.readings, receipt.readings)
        if again and (lost or lacking):
            self._resent = (where, now)
        with db:
            db.execute("BEGIN IMMEDIATE")
            rows.put_state(db, [("archived", self.readings), ("archived events", events)])
            if again:
                db.executemany("UPDATE events SET sent = 0 WHERE id = ?", zip(lacking))
        return again and lost


def _readings_archived(db: sqlite3.Connection, archived: int, ranges: Iterable[Range]) -> int:
    """The id up to which the hub now has every reading."""
    for run, first, last in sorted(ranges, key=lambda each: each[1]):
        following = db.execute(
            "SELECT run, id FROM readings WHERE id > ? ORDER BY id LIMIT 1", (archived,)
        ).fetchone()
        if following and f"{following[0]:012x}" == run and first <= following[1] <= last:
            # After a power cut the hub may hold more of that run than the store does.
            (archived,) = db.execute(
                "SELECT id FROM readings WHERE id <= ? AND run = ? ORDER BY id DESC LIMIT 1",
                (last, following[0]),
            ).fetchone()
    return archived


def _shows_gap(db: sqlite3.Connection, archived: int, ranges: Iterable[Range]) -> bool:
    """Whether the hub has a later reading of ours, and so lacks those before it."""
    later = ((run, first) for run, first, _ in ranges if first > archived)
    query = "SELECT 1 FROM readings WHERE id = ? AND printf('%012x', run) = ?"
    return any(db.execute(query, (first, run)).fetchone() for run, first in later)


def _events_archived(
    db: sqlite3.Connection, archived: int, ranges: Iterable[Range]
) -> tuple[int, list[int]]:
    """The id up to which the hub has every event, and the ids of later ones that it lacks."""
    by_run: dict[str, list[range]] = {}
    for run, first, last in ranges:
        by_run.setdefault(run, []).append(range(first, last + 1))
    lacking: list[int] = []
    query = "SELECT id, printf('%012x', run), seq FROM events WHERE id > ? ORDER BY id LIMIT ?"
    for number, run, seq in db.execute(query, (archived, EVENTS_AT_ONCE)).fetchall():
        if not any(seq in stretch for stretch in by_run.get(run, ())):
            lacking.append(number)
        elif not lacking:
            archived = number
    return archived, lacking
