"""The database's tables. A change is a new migration at the end, and a higher `schema.FORMAT`."""

import sqlite3

from sqlite_utils import Database, Migrations

migrations = Migrations("slopewatch")


@migrations()
def format_1(db: Database) -> None:
    # `run` is drawn at each start. With `seq` it names a row for good, whatever the clock did.
    # Readings have no index: one would double what the card must write for each of them.
    db.execute(
        """CREATE TABLE readings (
            id INTEGER PRIMARY KEY, run INTEGER NOT NULL, seq INTEGER NOT NULL,
            sensor TEXT NOT NULL, time INTEGER NOT NULL, value REAL, every INTEGER NOT NULL,
            span INTEGER NOT NULL, flags INTEGER NOT NULL, detail TEXT NOT NULL)"""
    )
    db.execute(
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, seq INTEGER NOT NULL,
            time INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
            sent INTEGER NOT NULL DEFAULT 0, UNIQUE (run, seq))"""
    )
    db.execute("CREATE INDEX events_by_kind ON events (kind, time)")
    db.execute("CREATE INDEX unsent_events ON events (id) WHERE NOT sent")
    db.execute("CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
    # A station's readings and events by the hour of running time in which they were stored.
    db.execute(
        """CREATE TABLE stretches (
            ended INTEGER PRIMARY KEY, after_reading INTEGER NOT NULL,
            last_reading INTEGER NOT NULL, after_event INTEGER NOT NULL,
            last_event INTEGER NOT NULL, kept INTEGER NOT NULL)"""
    )
    db.execute("CREATE INDEX routine_stretches ON stretches (ended) WHERE NOT kept")
    db.execute("PRAGMA user_version = 1")


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(Database(connection, execute_plugins=False))
