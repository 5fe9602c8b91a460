"""`hub.db`: what the hub last knew of each station, and what people have signed for it to send.

Commands read and write this file, so they need no account at the broker. If it is lost, the
stations' retained states fill it again.
"""

import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal, NamedTuple, TypeVar

import msgspec

from agent.remote.signing import Kind
from agent.status import FaultState, State
from agent.store.schema import is_damage, set_aside
from miner.hub.hub_file import HubFile
from rules.errors import BadInput
from rules.levels import RANK, Level

DATABASE = "hub.db"
STALE_S = 30.0  # a running hub stamps the file more often than this

Posted = Kind | Literal["ack"]  # the last is for the hub itself, and is not signed
Kept = TypeVar("Kept")

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS stations (name TEXT PRIMARY KEY, seen BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outgoing (
    id INTEGER PRIMARY KEY AUTOINCREMENT, station TEXT NOT NULL, kind TEXT NOT NULL,
    serial INTEGER NOT NULL, payload BLOB NOT NULL);
"""

log = logging.getLogger("slopewatch")


class Alarm(msgspec.Struct, frozen=True):
    """A station's present level, and what the centre has done about it."""

    id: str
    level: Level
    time: int  # by the station's clock
    reasons: tuple[str, ...]
    arrived: int
    accepted: bool = False  # by a notification channel
    acknowledged_by: str = ""
    escalations: int = 0


class Seen(msgspec.Struct, frozen=True):
    state: State | None = None
    alarm: Alarm | None = None
    heard: int | None = None
    offline_since: int | None = None
    silent: bool = False
    told: tuple[str, ...] = ()  # the latest alarms that people were told of
    faults: dict[str, int | None] = {}  # likewise, each with the time at which it ended
    refused: str = ""
    refused_at: int = 0

    @property
    def reported(self) -> Level:
        latest = self.alarm or self.state
        return latest.level if latest else "unknown"

    @property
    def level(self) -> Level:
        """A station that is silent cannot vouch for green, but its warning stands."""
        return "unknown" if self.silent and self.reported == "green" else self.reported

    @property
    def reasons(self) -> tuple[str, ...]:
        latest = self.alarm or self.state
        return latest.reasons if latest else ()

    @property
    def present_faults(self) -> list[FaultState]:
        """A state that has arrived shows that the link works, whatever it says of it."""
        return [each for each in self.state.faults if each.fault != "link"] if self.state else []

    @property
    def present(self) -> bool:
        return self.state is not None and self.offline_since is None and not self.silent

    @property
    def awaits_ack(self) -> bool:
        raised = RANK[self.reported] >= RANK["yellow"]
        return raised and self.alarm is not None and not self.alarm.acknowledged_by

    @property
    def severity(self) -> tuple[int, bool, bool, bool]:
        return RANK[self.level], self.awaits_ack, self.silent, bool(self.present_faults)


class Outgoing(NamedTuple):
    id: int
    station: str
    kind: Posted
    serial: int  # 0 for a command or an ack
    payload: bytes


def connect(hub: HubFile) -> sqlite3.Connection:
    db = sqlite3.connect(hub.folder / DATABASE, 10, check_same_thread=False)
    try:
        db.executescript(_SCHEMA)
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def opened(hub: HubFile) -> Iterator[sqlite3.Connection]:
    """For a command: one transaction, whose errors name the file."""
    try:
        with closing(connect(hub)) as db, db:
            stamped = db.execute("SELECT value FROM kept WHERE key = 'stamp'").fetchone()
            if stamped and time.time() - stamped[0] > STALE_S and is_running(hub):
                raise sqlite3.Error("the hub cannot keep it up to date; use the fleet page")
            yield db
    except sqlite3.Error as error:
        raise BadInput(f"{hub.folder / DATABASE}: {error}") from None


def everyone(db: sqlite3.Connection) -> dict[str, Seen]:
    found = db.execute("SELECT name, seen FROM stations")
    return {name: msgspec.json.decode(seen, type=Seen) for name, seen in found}


def seen_of(db: sqlite3.Connection, station: str) -> Seen:
    found = db.execute("SELECT seen FROM stations WHERE name = ?", (station,)).fetchone()
    return msgspec.json.decode(found[0], type=Seen) if found else Seen()


def remember(db: sqlite3.Connection, stations: dict[str, Seen], notices: object | None) -> None:
    encoded = ((name, msgspec.json.encode(seen)) for name, seen in stations.items())
    db.executemany("INSERT OR REPLACE INTO stations VALUES (?, ?)", encoded)
    if notices:
        query = "INSERT OR REPLACE INTO kept VALUES ('notices', ?)"
        db.execute(query, (msgspec.json.encode(notices),))


def stamp(db: sqlite3.Connection) -> None:
    """Without this, a command would show an old green as the present on a full disk."""
    db.execute("INSERT OR REPLACE INTO kept VALUES ('stamp', ?)", (time.time(),))


def recall(hub: HubFile, unsent: type[Kept]) -> tuple[dict[str, Seen], Kept]:
    """For a hub that starts. Alarms need none of this, so nothing here keeps it from starting."""
    try:
        with closing(connect(hub)) as db:
            notices = db.execute("SELECT value FROM kept WHERE key = 'notices'").fetchone()
            return everyone(db), msgspec.json.decode(notices[0] if notices else b"{}", type=unsent)
    except (sqlite3.Error, msgspec.DecodeError) as error:
        log.warning("The hub starts without %s: %s", hub.folder / DATABASE, error)
        if is_damage(error):
            with suppress(OSError):  # its writer reports a file that it cannot use
                log.warning("It is kept as %s", set_aside(hub.folder / DATABASE))
    return {}, unsent()


def resume(hub: HubFile) -> sqlite3.Connection:
    """For the hub. Commands that waited for it are dropped: their moment has passed."""
    with closing(connect(hub)) as db, db:
        db.execute("DELETE FROM outgoing WHERE kind = 'command'")
        stamp(db)
    return connect(hub)


def post(db: sqlite3.Connection, station: str, kind: Posted, serial: int, payload: bytes) -> None:
    """Settings and a model each replace the one before."""
    if serial:
        db.execute("DELETE FROM outgoing WHERE station = ? AND kind = ?", (station, kind))
    db.execute("INSERT INTO outgoing VALUES (NULL, ?, ?, ?, ?)", (station, kind, serial, payload))


def last_serial(db: sqlite3.Connection, station: str, kind: Kind) -> int:
    query = "SELECT coalesce(max(serial), 0) FROM outgoing WHERE station = ? AND kind = ?"
    return int(db.execute(query, (station, kind)).fetchone()[0])


def posted_after(db: sqlite3.Connection, after: int) -> list[Outgoing]:
    found = db.execute("SELECT * FROM outgoing WHERE id > ? ORDER BY id", (after,))
    return [Outgoing(*columns) for columns in found]


def drop(db: sqlite3.Connection, outgoing: Outgoing) -> None:
    db.execute("DELETE FROM outgoing WHERE id = ?", (outgoing.id,))


@contextmanager
def locked(hub: HubFile, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """A running hub holds this lock. Raises BlockingIOError if one does."""
    folder = os.open(hub.folder, os.O_RDONLY)
    try:
        fcntl.flock(folder, how | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)


def is_running(hub: HubFile) -> bool:
    try:
        with locked(hub, fcntl.LOCK_SH):
            return False
    except BlockingIOError:
        return True
