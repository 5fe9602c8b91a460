"""Keeps each relay doing what the response calls for, and notices one that does not."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.ports import Order, Switched
from agent.site import Output
from rules.levels import RANK
from rules.response import Response
from rules.times import MINUTE, SECOND

CHECK_EVERY = MINUTE
CHECK_SOUNDING = 5 * SECOND  # the siren's own draw can reset its relay
RETRY_ON = SECOND // 2
RETRY_OFF = 2 * SECOND
RETRY_IDLE = 15 * SECOND


@dataclass(frozen=True)
class Wish:
    order: Order
    why: str  # the pattern or the level; empty when at rest
    until: int | None = None  # when it may next differ


def wish(output: Output, response: Response, now: int, needs_person: bool) -> Wish:
    if output.action == "hold":
        if RANK[response.held] >= RANK[output.level]:
            return Wish(Order("on"), response.held)
        # With no clear on record, a barrier that is down stays down: the record may be lost.
        return Wish(Order("off" if response.was_cleared else "answer"), "")
    if output.action == "light" and RANK[response.level] >= RANK[output.level]:
        return Wish(Order("on"), response.level)
    blast = response.blast(now, output.level, output.fallback_after, needs_person)
    if blast is None or now < blast.start:
        return Wish(Order("off"), "", blast.start if blast else None)
    return Wish(Order("pulse", (blast.end - now) / SECOND), blast.pattern, blast.end)


class Driver:
    """One output. Its times are the station's, and `clock_stepped` keeps them true."""

    def __init__(self, output: Output, send: Callable[[Order], None]) -> None:
        self.output = output
        self._send = send
        self.wish: Wish | None = None
        self.failures = 0
        self._maybe_on = False
        self._again = 0
        self._logged = ("off", False)

    def drive(self, response: Response, now: int, needs_person: bool) -> int:
        """Returns when to call again."""
        before, wanted = self.wish, wish(self.output, response, now, needs_person)
        self.wish = wanted
        sounding = wanted.order.action == "pulse"
        changed = (
            before is None
            or before.order.action != wanted.order.action
            or (sounding and before.until != wanted.until)
        )
        if changed or now >= self._again:
            # A relay that may be closed is opened without asking, as its answer may be lost.
            routine = not (changed or self.failures) if wanted.why else not self._maybe_on
            self._send(Order(wanted.order.action, wanted.order.seconds, routine))
            self._maybe_on |= bool(wanted.why)
            self._again = now + (CHECK_SOUNDING if sounding else CHECK_EVERY)
        return min(self._again, wanted.until or self._again)

    def switched(self, news: Switched, now: int) -> None:
        self.failures = self.failures + 1 if news.error else 0
        wanted_on = bool(self.wish and self.wish.why)
        if not news.error:
            self._maybe_on = wanted_on or news.order.action in ("on", "pulse")
        elif wanted_on:
            self._again = now + min(RETRY_ON * (self.failures - 1), RETRY_OFF)
        else:
            self._again = now + (RETRY_OFF if self._maybe_on or self.failures < 2 else RETRY_IDLE)

    def is_news(self, news: Switched) -> bool:
        """Whether it belongs in the audit log: routine checks and repeated failures do not."""
        before, self._logged = self._logged, (news.order.action, bool(news.error))
        if news.order.action == "pulse" and not news.error:
            return not news.order.routine
        closing = ("on", "pulse")
        return self._logged != before and (before[0] in closing or news.order.action in closing)

    def stop(self) -> None:
        if self.output.action != "hold":
            self._send(Order("off", routine=not self._maybe_on))

    def clock_stepped(self, by: int) -> None:
        self._again += by
        if self.wish and self.wish.until:
            self.wish = Wish(self.wish.order, self.wish.why, self.wish.until + by)
