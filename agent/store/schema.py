"""Opens the database, at the format that `migrations` leads to."""

import sqlite3
from pathlib import Path

from rules.errors import BadInput

FORMAT = 1
BUSY_S = 5.0
DAMAGED_KEPT = 2
SMALL_CACHE = "PRAGMA cache_size = -256"  # KiB; a station only appends, and reads in order


def open_store(path: Path) -> sqlite3.Connection:
    """For writing: creates the file or brings it up to date. Transactions are the caller's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, BUSY_S, isolation_level=None, check_same_thread=False)
    try:
        if _format(connection, path) < FORMAT:
            connection.execute("PRAGMA page_size = 1024")  # each commit writes a whole page
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            _migrate(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 4000000")
    except BaseException:
        connection.close()
        raise
    return connection


def read_store(path: Path) -> sqlite3.Connection:
    """For reading, also beside a running station. A file that has no tables yet reads as empty."""
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", BUSY_S, uri=True)
    try:
        if _format(connection, path):
            return connection
    except BaseException:
        connection.close()
        raise
    connection.close()
    empty = sqlite3.connect(":memory:", isolation_level=None)
    _migrate(empty)
    return empty


def error_code(error: BaseException) -> int:
    """SQLite's primary result code, or 0 for an error that is not SQLite's."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_damage(error: BaseException) -> bool:
    return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> Path:
    """Keeps a damaged database, with its log. Only the latest are kept, or they fill the card."""
    names = (each.name.rpartition("-")[2] for each in path.parent.glob(f"{path.name}.damaged-*"))
    earlier = sorted(int(number) for number in names if number.isdecimal())
    aside = path.with_name(f"{path.name}.damaged-{max(earlier, default=0) + 1}")
    for suffix in ("-wal", "-shm", ""):
        for number in earlier[: 1 - DAMAGED_KEPT]:
            path.with_name(f"{path.name}.damaged-{number}{suffix}").unlink(missing_ok=True)
        if (part := path.with_name(path.name + suffix)).exists():
            part.rename(aside.with_name(aside.name + suffix))
    return aside


def _migrate(connection: sqlite3.Connection) -> None:
    from agent.store.migrations import migrate  # sqlite-utils takes 4 MiB

    migrate(connection)


def _format(connection: sqlite3.Connection, path: Path) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise BadInput(f"{path}: format {found} is from a later Slopewatch; this one has {FORMAT}")
    return found
