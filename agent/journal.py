"""Writes the station's events: each goes to the audit log and the broker as the same bytes."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from agent import cap
from agent.messages import VERSION
from agent.outbox import URGENT
from agent.site import Site
from agent.store.rows import Event, event_id
from rules.levels import Level
from rules.times import iso

log = logging.getLogger("slopewatch")


class Journal:
    def __init__(self, run: int, announce: Callable[[Event], None]) -> None:
        self._run = run
        self._seq = 0
        self._announce = announce
        self._unstored: list[Event] = []

    def record(self, site: Site, time: int, kind: str, summary: str, **fields: Any) -> str:
        """Returns the event's id. `summary` is for people, here and in the system log."""
        self._seq += 1
        head = {"v": VERSION, "id": event_id(self._run, self._seq), "station": site.station}
        body = {**head, "time": iso(time), "kind": kind, "summary": summary, **fields}
        event = Event(self._run, self._seq, time, kind, msgspec.json.encode(body).decode())
        self._add(event)
        log.log(logging.WARNING if kind in ("alarm", "fault") else logging.INFO, "%s", summary)
        return event.id

    def alert(
        self,
        site: Site,
        time: int,
        level: Level,
        reasons: Sequence[str],
        references: Sequence[str] = (),
        status: Literal["Actual", "Exercise"] = "Actual",
    ) -> str:
        """A CAP message. Returns the reference by which later ones name it."""
        self._seq += 1
        identifier = event_id(self._run, self._seq)
        alert = cap.alert(site, identifier, time, level, reasons, references, status)
        self._add(Event(self._run, self._seq, time, "cap", alert.xml))
        return alert.reference

    def take(self) -> list[Event]:
        """The events that have yet to be handed to the store."""
        events, self._unstored = self._unstored, []
        return events

    def _add(self, event: Event) -> None:
        self._unstored.append(event)
        if event.kind in URGENT:
            self._announce(event)
