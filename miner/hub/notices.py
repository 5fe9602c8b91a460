"""Gets notices to people through Apprise, and tries each channel until it accepts.

The loop owns all of this. Only the sending itself happens in other threads, one for each try.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import zip_longest

import msgspec
from apprise import Apprise, NotifyFormat, NotifyType

from miner.hub.hub_file import HubFile
from rules.errors import BadInput
from rules.levels import RANK, Level
from rules.times import MINUTE, SECOND

AT_ONCE = 24  # tries under way on one channel
KEPT_FOR_URGENT = 8  # of those, for orange and red
LONGEST_RETRY = MINUTE
FAILING_AFTER = 3  # tries in a row
MAX_LINES = 30
MAX_DIGESTS = 20  # that wait for a dead channel
# These accept with nobody there, and would have every alarm confirmed.
UNHEARD = ("syslog", "rsyslog", "dbus", "kde", "qt", "glib", "gio", "gnome", "macosx", "windows")

log = logging.getLogger("slopewatch")


class Notice(msgspec.Struct, frozen=True):
    key: str  # a newer notice replaces one with its key that has yet to go
    title: str
    body: str
    level: Level | None = None  # None for routine news
    station: str = ""
    alarm: str = ""  # to confirm once a channel accepts it
    escalated: bool = False


class Unsent(msgspec.Struct):
    """What outlasts a restart."""

    notices: dict[str, list[Notice]] = {}
    lines: dict[str, list[str]] = {}  # by their subject, which is what precedes the colon
    tested: int = 0


@dataclass
class _Errand:
    notice: Notice
    due: int = 0  # in ticks
    tries: int = 0
    under_way: bool = False


@dataclass
class Channel:
    label: str  # its URL is a secret
    url: str
    escalation: bool
    errands: dict[str, _Errand] = field(default_factory=dict)
    busy: Counter[str] = field(default_factory=Counter)  # tries under way, by key
    failures: int = 0

    @property
    def id(self) -> str:
        return sha256(self.url.encode()).hexdigest()[:16]

    @property
    def failing(self) -> bool:
        return self.failures >= FAILING_AFTER


def channels_of(hub: HubFile) -> list[Channel]:
    logging.getLogger("apprise").disabled = True  # its complaints can quote a URL
    channels: dict[str, Channel] = {}
    for key, urls in (("notify", hub.notify), ("escalate", hub.escalate)):
        for number, url in enumerate(urls, 1):
            entry, scheme = f"the hub file's `{key}`, entry {number}", url.partition("://")[0]
            if scheme.strip().lower() in UNHEARD:
                raise BadInput(f"{entry}: a log or a desktop cannot tell that anyone is there")
            if not Apprise().add(url):
                raise BadInput(f"{entry}: not a URL of Apprise's")
            label = f"{key} {number} ({scheme})"
            channels.setdefault(url, Channel(label, url, key == "escalate"))
    return list(channels.values())


class Notifier:
    def __init__(
        self,
        hub: HubFile,
        unsent: Unsent,
        later: Callable[[Callable[[], object]], None],
        accepted: Callable[[Notice], None],
    ) -> None:
        self.channels = channels_of(hub)
        self.revision = 0  # rises whenever `unsent` would differ
        self._hub = hub
        self._later = later
        self._accepted = accepted
        self._lines = unsent.lines
        self._tested = unsent.tested
        self._digest_due = 0
        self._ticks = 0
        for channel in self.channels:
            channel.errands = {n.key: _Errand(n) for n in unsent.notices.get(channel.id, ())}

    def post(self, notice: Notice, delay: int = 0) -> None:
        log.log(logging.WARNING if notice.level else logging.DEBUG, "%s", notice.title)
        self.revision += 1
        for channel in self.channels:
            before = channel.errands.pop(notice.key, None)
            if notice.escalated or not channel.escalation:
                held = delay and before and not before.under_way
                due = before.due if before and held else self._ticks + delay
                channel.errands[notice.key] = _Errand(notice, due)

    def mention(self, line: str) -> None:
        """Routine news goes out together, so that a bad night is not a thousand messages."""
        log.info("%s", line)
        self.revision += 1
        if not self._lines:
            self._digest_due = max(self._digest_due, self._ticks + min(self._hub.gather, SECOND))
        alike = self._lines.setdefault(line.partition(": ")[0], [])
        alike[MAX_LINES - 1 :] = [line]

    def awaits(self, key: str) -> bool:
        return any(key in channel.errands for channel in self.channels)

    def unsent(self) -> Unsent:
        notices = {c.id: [errand.notice for errand in c.errands.values()] for c in self.channels}
        lines = {subject: list(alike) for subject, alike in self._lines.items()}
        return Unsent(notices, lines, self._tested)

    def turn(self, ticks: int, now: int, summary: Callable[[], str]) -> None:
        self._ticks = ticks
        if not 0 <= now - self._tested < self._hub.test_every:
            self._tested = now
            body = f"This channel works. {summary()}"
            self.post(Notice("test", "Slopewatch: test message", body, escalated=True))
        if self._lines and ticks >= self._digest_due:
            self._digest(now)
        for channel in self.channels:
            self._dispatch(channel)

    def _digest(self, now: int) -> None:
        # The subjects take turns, so that one talkative station cannot crowd out another.
        lines = [line for turn in zip_longest(*self._lines.values()) for line in turn if line]
        self._lines = {}
        self._digest_due = self._ticks + self._hub.gather
        title = lines[0].partition(": ")[0] + f", and {len(lines) - 1} more" * (len(lines) > 1)
        rest = ["…and more; see the fleet page"]
        body = "\n".join(lines[:MAX_LINES] + rest * (len(lines) > MAX_LINES))
        self.post(Notice(f"news {now} {self.revision}", f"Slopewatch: {title}", body))
        for channel in self.channels:
            for key in [k for k in channel.errands if k.startswith("news ")][:-MAX_DIGESTS]:
                del channel.errands[key]

    def _dispatch(self, channel: Channel) -> None:
        busy = channel.busy.total()
        if busy >= AT_ONCE:
            return
        due = [e for e in channel.errands.values() if e.due <= self._ticks and not e.under_way]
        for errand in sorted(due, key=lambda errand: (-_rank(errand.notice), errand.tries)):
            rank, key = _rank(errand.notice), errand.notice.key
            room = AT_ONCE - KEPT_FOR_URGENT * (rank < RANK["orange"]) if rank >= 0 else 2
            # A rise does not wait behind the notice before it. A fall does, to arrive last.
            if busy < room and channel.busy[key] < (3 if rank >= RANK["orange"] else 1):
                errand.under_way = True
                channel.busy[key] += 1
                busy += 1
                threading.Thread(target=self._send, args=(channel, errand), daemon=True).start()

    def _send(self, channel: Channel, errand: _Errand) -> None:
        notice, accepted = errand.notice, False
        rank = _rank(notice)
        kind = NotifyType.WARNING if rank > RANK["green"] else NotifyType.INFO
        try:
            accepted = bool(
                Apprise(channel.url).notify(
                    "\n".join(filter(None, (notice.body, self._hub.page.url))),
                    notice.title,
                    NotifyType.FAILURE if rank >= RANK["orange"] else kind,
                    NotifyFormat.TEXT,  # so that a station's words are never taken as markup
                )
            )
        finally:
            self._later(partial(self._tried, channel, errand, accepted))

    def _tried(self, channel: Channel, errand: _Errand, accepted: bool) -> None:
        notice, was_failing = errand.notice, channel.failing
        channel.busy -= Counter([notice.key])
        channel.failures = 0 if accepted else channel.failures + 1
        errand.under_way = False
        errand.tries += 1
        errand.due = self._ticks + min(SECOND << min(errand.tries - 1, 10), LONGEST_RETRY)
        if channel.failing != was_failing:
            how = "accepts no messages" if channel.failing else "works again"
            self.mention(f"Channel {channel.label} {how}")
        if accepted:
            if channel.errands.get(notice.key) is errand:
                del channel.errands[notice.key]
                self.revision += 1
            self._accepted(notice)


def _rank(notice: Notice) -> int:
    return RANK[notice.level] if notice.level else -1
