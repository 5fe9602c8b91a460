"""The thread that keeps `hub.db` and looks for new stations, so that alarms need no disk."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from queue import SimpleQueue

from miner.hub import ledger
from miner.hub.folders import Folder, enrolled
from miner.hub.hub_file import HubFile
from miner.hub.ledger import Outgoing

LOOK_S = 0.05
ROLL_CALL_S = 5.0

Entry = Callable[[sqlite3.Connection], object]


class LedgerWriter:
    def __init__(
        self,
        hub: HubFile,
        posted: Callable[[Outgoing], None],
        roll: Callable[[dict[str, Folder]], None],
        report: Callable[[str], None],
    ) -> None:
        self._hub = hub
        self._posted = posted
        self._roll = roll
        self._report = report
        self._entries: SimpleQueue[Entry] = SimpleQueue()
        self._unwritten: list[Entry] = []
        self._last_posted = 0
        self._stamp_due = 0.0
        self._listed: tuple[int, float] = (0, 0.0)
        self.idle = True
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="ledger_writer", daemon=True)

    @cached_property
    def _db(self) -> sqlite3.Connection:
        """Tried at each use until it opens, which it does not on a full disk."""
        return ledger.resume(self._hub)

    def start(self) -> None:
        with suppress(sqlite3.Error):  # before the hub listens, so that no new command is dropped
            self._read_posted()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def write(self, entry: Entry) -> None:
        """It is tried until it is committed."""
        self._entries.put(entry)
        self.idle = False

    def _serve(self) -> None:
        troubled = stopping = False
        while not stopping:
            stopping = self._stopping.wait(LOOK_S)
            trouble = ""
            for chore in (self._read_posted, self._write, self._call_roll):
                try:
                    chore()
                except (sqlite3.Error, OSError) as error:
                    trouble = f"{self._hub.folder / ledger.DATABASE}: {error}"
            if bool(trouble) != troubled:
                troubled = bool(trouble)
                self._report(trouble)
        with suppress(sqlite3.Error):
            self._db.close()

    def _read_posted(self) -> None:
        for outgoing in ledger.posted_after(self._db, self._last_posted):
            self._last_posted = outgoing.id
            self._posted(outgoing)

    def _write(self) -> None:
        while not self._entries.empty():
            self._unwritten.append(self._entries.get())
        with self._db:
            for entry in self._unwritten:
                entry(self._db)
            if due := time.monotonic() >= self._stamp_due:
                ledger.stamp(self._db)
        if due:
            self._stamp_due = time.monotonic() + ledger.STALE_S / 6
        self._unwritten.clear()
        self.idle = True

    def _call_roll(self) -> None:
        changed = (self._hub.folder / "stations").stat().st_mtime_ns
        if changed != self._listed[0]:
            self._listed = changed, time.monotonic() + ROLL_CALL_S
            self._roll(enrolled(self._hub))
        elif 0 < self._listed[1] < time.monotonic():  # the folder may have been half copied
            self._listed = changed, 0.0
            self._roll(enrolled(self._hub))
