"""The one thread that writes the archives and vouches for them. It has one open at a time."""

import logging
import random
import shutil
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from operator import itemgetter

from agent.remote.protocol import Receipt
from agent.store.rows import Event, Row
from agent.store.schema import is_damage, set_aside
from miner.hub import archive, incoming
from miner.hub.folders import Folder, follow

MAX_WAITING_BYTES = 32_000_000  # beyond this the broker holds them, or the station sends them again
BITE_BYTES = 500_000  # of one station's messages, before the next has its turn
SOON_S = 1.0  # lets what is on its way arrive, so that the station does not send it twice
CALM_S = 3.0
# A station tells that its last rows were lost only by the receipt after the one that lacked them.
FOLLOW_UPS_S = (5.0, 35.0)
EVERY_S = 600.0
PATIENCE_S = 60.0  # a receipt waits this long for the hub to catch up with its messages
RETRY_S = 30.0
RESERVE_BYTES = 200_000_000  # of the disk, for `hub.db`, the broker and the log
URGENT = ("alarm", "result")  # a person may be waiting for these

log = logging.getLogger("slopewatch")


@dataclass(frozen=True)
class Archived:
    """News for the loop."""

    station: str
    events: list[Event] = field(default_factory=list)  # not seen before
    readings: int = 0
    refused: str = ""  # why something that the station sent was of no use
    trouble: str = ""  # why its archive cannot be written


class ArchiveWriter:
    def __init__(
        self, vouch: Callable[[str, Receipt], None], tell: Callable[[Archived], None]
    ) -> None:
        self.waiting_bytes = 0
        self._vouch = vouch
        self._tell = tell
        self._changed = threading.Condition()
        self._waiting: OrderedDict[Folder, list[tuple[str, bytes]]] = OrderedDict()
        self._due: dict[Folder, float] = {}  # of each station's next receipt
        self._vouched: dict[Folder, tuple[float, int]] = {}  # the last: monotonic, and as stamped
        self._follow_ups: dict[Folder, Iterator[float]] = {}
        self._hurried: Folder | None = None  # has just gone first, so cannot do so again
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="archive_writer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._thread.join(10)

    def put(self, folder: Folder, leaf: str, payload: bytes) -> None:
        """Waits for room, unless it is urgent. What is dropped is asked for again."""
        with self._changed:
            if urgent := leaf in URGENT:
                ahead = takewhile(lambda each: each[0] in URGENT, self._waiting.get(folder, ()))
                if sum(_weight(each) for _, each in ahead) > BITE_BYTES:
                    return
            else:
                self._changed.wait_for(
                    lambda: self.waiting_bytes < MAX_WAITING_BYTES or self._stopping
                )
            if self.waiting_bytes < 2 * MAX_WAITING_BYTES:
                self.waiting_bytes += _weight(payload)
                waiting = self._waiting.setdefault(folder, [])
                waiting.insert(0 if urgent else len(waiting), (leaf, payload))
                if urgent and folder != self._hurried:
                    self._waiting.move_to_end(folder, last=False)
                self._changed.notify_all()

    def vouch_soon(self, folder: Folder) -> None:
        last, _ = self._vouched.get(folder, (-CALM_S, 0))
        soon = max(time.monotonic() + SOON_S, last + CALM_S)
        with self._changed:
            self._due[folder] = min(self._due.get(folder, soon), soon)
            self._follow_ups[folder] = iter(FOLLOW_UPS_S)
            self._changed.notify_all()

    def excuse(self, folder: Folder) -> None:
        """The station is not there to hear a receipt."""
        with self._changed:
            self._due.pop(folder, None)

    def _serve(self) -> None:
        while job := self._next():
            folder, messages = job
            try:
                if messages:
                    self._archive(folder, messages)
                else:
                    self._send_receipt(folder)
            except Exception as error:  # one station's archive must not stop the rest
                self._fail(folder, error)

    def _next(self) -> tuple[Folder, list[tuple[str, bytes]]] | None:
        """A station and its messages, or without any, one that is due a receipt."""
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                first = min(self._due.items(), key=itemgetter(1), default=None)
                if first and first[1] + PATIENCE_S * bool(self._waiting) <= now:
                    usual_s = EVERY_S * random.uniform(0.9, 1.1)
                    follow_ups = self._follow_ups.get(first[0], iter(()))
                    self._due[first[0]] = now + next(follow_ups, usual_s)
                    return first[0], []
                if self._waiting:
                    return self._bite()
                self._changed.wait(first and first[1] - now)
        return None

    def _bite(self) -> tuple[Folder, list[tuple[str, bytes]]]:
        folder, messages = self._waiting.popitem(last=False)
        self._hurried = folder if messages[0][0] in URGENT else None
        size = count = 0
        while count < len(messages) and size < BITE_BYTES:
            size += _weight(messages[count][1])
            count += 1
        if messages[count:]:
            self._waiting[folder] = messages[count:]
        self.waiting_bytes -= size
        self._changed.notify_all()
        return folder, messages[:count]

    def _archive(self, folder: Folder, messages: list[tuple[str, bytes]]) -> None:
        rows: list[Row] = []
        events: list[Event] = []
        refused = ""
        if trouble := _crowding(folder):
            urgent = [each for each in messages if each[0] in URGENT]
            messages = [] if _crowding(folder, share=2) else urgent
        for leaf, payload in messages:
            try:
                if leaf == "readings":
                    rows += incoming.read_rows(payload)
                else:
                    events.append(incoming.read_event(folder.name, leaf, payload))
            except incoming.MALFORMED as error:
                refused = f"A message on `{leaf}` was refused: {error}"
        with self._open(folder) as db:
            new, gap = archive.add(db, rows, events, time.time_ns())
        if gap or folder not in self._due:
            self.vouch_soon(folder)
        if any(event.kind in ("settings", "model") for event in new):
            try:
                follow(folder)
            except incoming.MALFORMED as error:
                refused = f"The hub's copy of its site file is out of date: {error}"
        self._tell(Archived(folder.name, new, len(rows), refused, trouble))

    def _send_receipt(self, folder: Folder) -> None:
        if _crowding(folder):  # a receipt would have it send again what cannot be kept
            return
        _, since = self._vouched.get(folder, (0, 0))
        now = time.time_ns()
        with self._open(folder) as db:
            self._vouch(folder.name, archive.receipt(db, since if since <= now else 0))
        self._vouched[folder] = time.monotonic(), now

    def _open(self, folder: Folder) -> closing[sqlite3.Connection]:
        folder.site_file.stat()  # a folder that was taken away is not made again
        return closing(archive.open_archive(folder.database))

    def _fail(self, folder: Folder, error: Exception) -> None:
        trouble = f"{folder.database}: {error}"
        if not isinstance(error, sqlite3.Error | OSError):
            log.exception("Archiving %s failed", folder.name)
        try:
            if is_damage(error):
                trouble += f"; it is kept as {set_aside(folder.database).name}"
        except OSError as failure:
            trouble += f"; it cannot be moved: {failure}"
        with self._changed:
            self._due[folder] = time.monotonic() + RETRY_S
        self._tell(Archived(folder.name, trouble=trouble))


def _crowding(folder: Folder, share: int = 1) -> str:
    """Why its archive may not grow, if so. It stops at `share` times the room that is left.

    So one station cannot take the disk from the rest, and no quota has to be chosen.
    """
    size = sum(part.stat().st_size for part in folder.path.glob(folder.database.name))
    free = shutil.disk_usage(folder.path).free
    if size < (free - RESERVE_BYTES) * share:
        return ""
    return (
        f"The disk is too full to archive {folder.name}: its archive has {size // 10**6:,} MB, "
        f"and under {free // 10**8 * 100 + 100:,} MB are free. The station keeps its rows meanwhile"
    )


def _weight(payload: bytes) -> int:
    return len(payload) + 200  # an empty message takes memory too
