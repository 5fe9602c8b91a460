"""What the page knows of its station. However many people ask, the loop and the card seldom are."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from agent import snapshot
from agent.site import Site
from agent.station import Station
from agent.status import State, Status
from agent.store.rows import latest_events
from agent.store.schema import read_store
from rules.errors import BadInput
from rules.levels import RANK
from rules.series import Series
from rules.times import MINUTE

GLANCE_S = 1.0  # how long an answer is used again
DETAIL_S = 4.0
LOOP_WAIT_S = 2.0
CARD_WAIT_S = 0.5
DRILL_SHOWN = 30 * MINUTE  # people look for their phones after the siren has stopped
HISTORY = 30

Result = TypeVar("Result")
log = logging.getLogger("slopewatch")


class Ask(Protocol):
    def __call__(self, question: Callable[[Station], Result], timeout: float, /) -> Result: ...


@dataclass(frozen=True)
class Glance:
    site: Site
    state: State
    blind: bool
    drill: int | None  # when a recent one began
    taken_s: float  # on the monotonic clock


class Recent(Generic[Result]):
    """Results that are used again for a while. One thread makes one, while the others wait."""

    def __init__(self, lasts_s: float) -> None:
        self._lasts_s = lasts_s
        self._lock = threading.Lock()
        self._kept: dict[Hashable, tuple[float, Result]] = {}

    def get(self, make: Callable[[], Result], key: Hashable = None) -> Result:
        with self._lock:
            now = time.monotonic()
            self._kept = {k: kept for k, kept in self._kept.items() if now < kept[0]}
            if key not in self._kept:
                result = make()
                self._kept[key] = (time.monotonic() + self._lasts_s, result)
            return self._kept[key][1]


class Lookout:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._last: Glance | None = None
        self._glances = Recent[Glance | None](GLANCE_S)
        self._statuses = Recent[Status | None](GLANCE_S)
        self._histories = Recent[list[dict[str, Any]] | None](DETAIL_S)
        self._reader: threading.Thread | None = None

    def glance(self) -> Glance | None:
        """The latest that the loop gave, however old."""
        self._last = self._glances.get(lambda: self._in_loop(_glance)) or self._last
        return self._last

    def status(self) -> Status | None:
        return self._statuses.get(lambda: self._in_loop(_public_status))

    def series(self, sensor: str) -> Series | None:
        """A copy, so that charts are worked out away from the loop."""

        def copy(station: Station) -> Series | None:
            track = station.pipeline.tracks.get(sensor)
            return Series(track.series.table.copy()) if track else None

        return self._in_loop(copy)

    def history(self, database: Path) -> list[dict[str, Any]] | None:
        """Alarms and commands, the latest first; None if the card does not give them promptly."""
        return self._histories.get(lambda: self._read_history(database))

    def _in_loop(self, question: Callable[[Station], Result]) -> Result | None:
        deadline = time.monotonic() + LOOP_WAIT_S

        def if_still_wanted(station: Station) -> Result | None:
            return question(station) if time.monotonic() < deadline else None

        try:
            return self._ask(if_still_wanted, LOOP_WAIT_S)
        except TimeoutError:
            return None

    def _read_history(self, database: Path) -> list[dict[str, Any]] | None:
        if self._reader and self._reader.is_alive():
            return None
        found = []

        def read() -> None:
            try:
                with closing(read_store(database)) as db:
                    events = latest_events(db, ("alarm", "command"), HISTORY)
                found.append([event.fields() for event in reversed(events)])
            except (sqlite3.Error, OSError, BadInput, msgspec.DecodeError) as error:
                log.debug("The page has no history: %s", error)

        self._reader = threading.Thread(target=read, name="page history", daemon=True)
        self._reader.start()
        self._reader.join(CARD_WAIT_S)
        return found[0] if found else None


def _glance(station: Station) -> Glance:
    pattern, began = station.standing.response.signal or ("", 0)
    calm = RANK[station.level] < RANK["orange"]
    drill = began if pattern == "drill" and calm and station.now < began + DRILL_SHOWN else None
    blind = bool(station.standing.alarm.blind)
    return Glance(station.setup.site, snapshot.state(station), blind, drill, time.monotonic())


def _public_status(station: Station) -> Status:
    """Without the command token, or a complaint that may quote a line of the site file."""
    status = snapshot.status(station)
    withheld = "The site file was not reloaded; `slopewatch status` says why"
    faults = tuple(
        msgspec.structs.replace(fault, text=withheld) if fault.fault == "site file" else fault
        for fault in status.faults
    )
    return msgspec.structs.replace(status, token="", faults=faults)
