"""What is wrong with the station itself. A fault never sets a level or sounds a siren."""

from collections.abc import Iterator

import msgspec

from rules.times import MINUTE

CALM = 10 * MINUTE  # a fault that comes and goes is announced at most this often


class Fault(msgspec.Struct, frozen=True):
    text: str
    since: int


class Faults:
    def __init__(self) -> None:
        self.present: dict[str, Fault] = {}
        self.revision = 0
        self._announced: set[str] = set()
        self._quiet_until: dict[str, int] = {}

    def set(self, key: str, text: str | None, now: int) -> None:
        """Without text, the fault has ended."""
        before = self.present.get(key)
        if text:
            self.present[key] = Fault(text, before.since if before else now)
        elif before:
            del self.present[key]
        self.revision += bool(text) != bool(before)

    def news(self, ticks: int) -> Iterator[tuple[str, str | None]]:
        """Each fault that has begun or ended since it was last announced."""
        for key in sorted(self._announced ^ self.present.keys()):
            if key not in self.present:
                self._announced.remove(key)
                yield key, None
            elif ticks >= self._quiet_until.get(key, ticks):
                self._announced.add(key)
                self._quiet_until[key] = ticks + CALM
                yield key, self.present[key].text
