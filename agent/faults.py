"""What is wrong with the station itself. A fault never sets a level or sounds a siren."""

import logging
from collections.abc import Iterator

import msgspec

from rules.times import DAY, MINUTE

CALM = 10 * MINUTE  # a fault that comes and goes is announced at most this often
SETTLE = 6 * MINUTE  # after a start, by when a fault that is still there has shown again
# These have happened and nothing can end them, so they stand for a time, across restarts.
NOTICES = ("damage", "loss", "dropped", "internal")
NOTICE_LASTS = 7 * DAY

log = logging.getLogger("slopewatch")


class Fault(msgspec.Struct, frozen=True):
    text: str
    since: int


class Notice(msgspec.Struct, frozen=True):
    fault: Fault
    until: int


class Announced(msgspec.Struct):
    """What must outlive a restart."""

    keys: list[str] = []  # the faults that the centre takes to be present
    notices: dict[str, Notice] = {}


class Faults:
    def __init__(self, announced: Announced | None = None, ticks: int = 0) -> None:
        self._announced = announced or Announced()
        self.present = {key: notice.fault for key, notice in self._announced.notices.items()}
        self.revision = 0
        self._inherited = set(self._announced.keys)
        self._renewed: set[str] = set()  # notices of which there is more to tell
        self._settled_at = ticks + SETTLE
        self._quiet_until: dict[str, int] = {}
        self._traced: list[type] = []

    def set(self, key: str, text: str | None, now: int) -> None:
        """Without text, the fault has ended."""
        before = self.present.get(key)
        if text:
            self.present[key] = Fault(text, before.since if before else now)
            self._inherited.discard(key)
            if key in NOTICES and (not before or before.text != text):
                self._announced.notices[key] = Notice(self.present[key], now + NOTICE_LASTS)
                self._renewed.add(key)
        elif before:
            del self.present[key]
            self._inherited.discard(key)
            self._announced.notices.pop(key, None)
        self.revision += bool(text) != bool(before)

    def internal(self, error: Exception, now: int) -> None:
        """An error that nothing foresaw. Each kind is traced in the log once."""
        kind = type(error)
        text = f"An error in Slopewatch itself ({kind.__name__}); please report it, with the log"
        self.set("internal", text, now)
        if kind not in self._traced:
            self._traced.append(kind)
            log.error("An error in Slopewatch itself", exc_info=error)

    def news(self, now: int, ticks: int) -> Iterator[tuple[str, str | None]]:
        """Each fault that has begun or ended since it was last announced."""
        announced = self._announced
        for key in [key for key, notice in announced.notices.items() if notice.until <= now]:
            self.set(key, None, now)
        self._renewed &= self.present.keys()
        for key in sorted(self.present.keys() ^ announced.keys | self._renewed):
            if key in self.present:
                if ticks >= self._quiet_until.get(key, ticks):
                    announced.keys = sorted({*announced.keys, key})
                    self._renewed.discard(key)
                    self._quiet_until[key] = ticks + CALM
                    yield key, self.present[key].text
            elif key not in self._inherited or ticks >= self._settled_at:
                announced.keys.remove(key)
                yield key, None

    def clock_stepped(self, by: int) -> None:
        notices = self._announced.notices
        notices.update({key: Notice(old.fault, old.until + by) for key, old in notices.items()})
