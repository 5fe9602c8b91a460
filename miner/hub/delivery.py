"""Publishes what people have signed, until each station's state shows that it has come."""

from collections.abc import Callable

from agent.status import State
from miner.hub.ledger import Outgoing
from miner.hub.link import Link


class Delivery:
    def __init__(self, link: Link, done: Callable[[Outgoing], None]) -> None:
        self._link = link
        self._done = done
        self._waiting: dict[tuple[str, str], Outgoing] = {}
        self._retained: dict[tuple[str, str], int] = {}  # the serial at the broker; 0 for none

    def take(self, outgoing: Outgoing, state: State | None) -> None:
        if outgoing.kind == "command":
            self._link.publish(outgoing.station, "command", outgoing.payload)
            self._done(outgoing)
        else:
            self._waiting[outgoing.station, outgoing.kind] = outgoing
            self.deliver(outgoing.station, state)

    def reconnected(self) -> None:
        """The broker may have lost what it retained."""
        self._retained.clear()

    def deliver(self, station: str, state: State | None) -> None:
        serials = (state.settings_serial, state.model_serial) if state else (0, 0)
        for kind, seen in zip(("config", "model"), serials, strict=True):
            if not (outgoing := self._waiting.get((station, kind))):
                continue
            # What has arrived is withdrawn, or a metered link would carry it at each connection.
            wanted = outgoing.serial if seen < outgoing.serial else 0
            if self._retained.get((station, kind)) != wanted:
                self._retained[station, kind] = wanted
                self._link.publish(station, kind, outgoing.payload if wanted else b"", retain=True)
            # A station with a new card gets its model again, but keeps its installer's settings.
            if kind == "config" and not wanted:
                self._done(self._waiting.pop((station, kind)))
