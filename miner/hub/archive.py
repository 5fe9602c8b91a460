"""A station's store as the hub keeps it: each row once, and in the order taken.

Readers take rows by `id`, so here an id is the rank of the row's run followed by its `seq`. A row
that fills a gap late falls into its place, and a repeat meets itself. Two tables beside the
station's own hold the ranks and the stretches that have arrived.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal

from agent.remote.protocol import Range, Receipt
from agent.store.rows import Event, Row
from agent.store.schema import open_store
from miner.hub.incoming import SEQ_BITS

Stream = Literal["readings", "events"]

MAX_RANGES = 1000
# A late run moves every row after it. Once so many are written, the rest is asked for again.
MAX_CHANGES = 200_000
LATEST_RANGES = 8  # are in every receipt, in case the one before did not reach the station

_BESIDE = """
BEGIN;
CREATE TABLE IF NOT EXISTS hub_runs (
    stream TEXT, run INTEGER, rank INTEGER, seq INTEGER, time INTEGER,
    PRIMARY KEY (stream, run)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS hub_stretches (
    stream TEXT, run INTEGER, first INTEGER, last INTEGER, touched INTEGER,
    PRIMARY KEY (stream, run, first)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hub_readings_by_time ON readings (time);
COMMIT;
"""


def open_archive(path: Path) -> sqlite3.Connection:
    db = open_store(path)
    try:
        db.execute("PRAGMA synchronous = FULL")  # a receipt says that rows are on the disk
        db.executescript(_BESIDE)
    except BaseException:
        db.close()
        raise
    return db


def add(
    db: sqlite3.Connection, readings: Sequence[Row], events: Sequence[Event], now: int
) -> tuple[list[Event], bool]:
    """One transaction. Returns the events that are new, and whether a gap or a new run showed."""
    new: list[Event] = []
    gap, enough = False, db.total_changes + MAX_CHANGES
    with db:
        db.execute("BEGIN IMMEDIATE")
        for run, grouped in groupby(readings, lambda row: row.run):
            if db.total_changes > enough:
                return new, True
            of_run = list(grouped)
            seqs = sorted({row.seq for row in of_run})
            base = _base(db, "readings", run, seqs, of_run[0].reading.time)
            db.executemany(
                "INSERT OR IGNORE INTO readings "
                "(id, run, seq, sensor, time, value, every, span, flags, detail) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (base + seq, run, seq, sensor, *taken[:-1], ",".join(map(repr, taken.detail)))
                    for _, seq, sensor, taken in of_run
                ),
            )
            for first, last in _stretches(seqs):
                gap |= _cover(db, "readings", run, first, last, now)
        for event in events:
            if db.total_changes > enough:
                return new, True
            base = _base(db, "events", event.run, [event.seq], event.time)
            if db.execute(
                "INSERT OR IGNORE INTO events (id, run, seq, time, kind, body, sent) "
                "VALUES (?, ?, ?, ?, ?, ?, 1)",
                (base + event.seq, *event),
            ).rowcount:
                new.append(event)
            gap |= _cover(db, "events", event.run, event.seq, event.seq, now)
    return new, gap


def receipt(db: sqlite3.Connection, since: int) -> Receipt:
    """Covers all that has arrived since then, repeats included."""

    def ranges(stream: Stream) -> tuple[Range, ...]:
        found = db.execute(
            "SELECT run, first, last, touched FROM hub_stretches WHERE stream = ? "
            "ORDER BY touched DESC LIMIT ?",
            (stream, MAX_RANGES),
        )
        return tuple(
            (f"{run:012x}", first, last)
            for number, (run, first, last, touched) in enumerate(found)
            if touched >= since or number < LATEST_RANGES
        )

    return Receipt(readings=ranges("readings"), events=ranges("events"))


def _base(db: sqlite3.Connection, stream: Stream, run: int, seqs: list[int], time: int) -> int:
    """What to add to a `seq` of this run to make its id."""
    known = db.execute("SELECT rank FROM hub_runs WHERE stream = ? AND run = ?", (stream, run))
    if found := known.fetchone():
        db.execute(
            "UPDATE hub_runs SET seq = ?, time = ? WHERE stream = ? AND run = ? AND seq > ?",
            (seqs[0], time, stream, run, seqs[0]),
        )
        return int(found[0]) << SEQ_BITS
    runs = db.execute(
        "SELECT seq, time FROM hub_runs WHERE stream = ? ORDER BY rank", (stream,)
    ).fetchall()
    later = (n for n, start in enumerate(runs) if _precedes(stream, seqs, time, *start))
    rank = next(later, len(runs))
    if rank < len(runs):
        db.execute(
            "UPDATE hub_runs SET rank = rank + 1 WHERE stream = ? AND rank >= ?", (stream, rank)
        )
        # By way of negative ids, as SQLite checks uniqueness after each row.
        db.execute(f"UPDATE {stream} SET id = -id WHERE id >= ?", (rank << SEQ_BITS,))
        db.execute(f"UPDATE {stream} SET id = ? - id WHERE id < 0", (1 << SEQ_BITS,))
    db.execute("INSERT INTO hub_runs VALUES (?, ?, ?, ?, ?)", (stream, run, rank, seqs[0], time))
    return rank << SEQ_BITS


def _precedes(stream: Stream, seqs: list[int], time: int, other_seq: int, other_time: int) -> bool:
    """Whether a run seen for the first time came before one that is known to start so.

    An event's seq begins anew in each run, which leaves only the clock. A reading's rises from run
    to run until the station gets a new card, and neither it nor the clock is believed alone.
    """
    if stream == "events":
        return time < other_time
    return seqs[-1] + 1 == other_seq or (seqs[0] < other_seq and time < other_time)


def _stretches(seqs: Iterable[int]) -> Iterator[tuple[int, int]]:
    for _, together in groupby(enumerate(seqs), lambda pair: pair[1] - pair[0]):
        numbers = [seq for _, seq in together]
        yield numbers[0], numbers[-1]


def _cover(
    db: sqlite3.Connection, stream: Stream, run: int, first: int, last: int, now: int
) -> bool:
    """Joins a stretch to those that it touches. Returns whether nothing leads up to it."""
    of_run = "FROM hub_stretches WHERE stream = ? AND run = ?"
    # So that a run full of gaps is not scanned from its start each time.
    (before,) = db.execute(
        f"SELECT max(first) {of_run} AND first <= ?", (stream, run, first)
    ).fetchone()
    touching = f"{of_run} AND first BETWEEN ? AND ? AND last >= ?"
    where = (stream, run, before or first, last + 1, first - 1)
    low, high = db.execute(f"SELECT min(first), max(last) {touching}", where).fetchone()
    db.execute(f"DELETE {touching}", where)
    db.execute(
        "INSERT INTO hub_stretches VALUES (?, ?, ?, ?, ?)",
        (stream, run, min(first, low or first), max(last, high or last), now),
    )
    return low is None or low > first
