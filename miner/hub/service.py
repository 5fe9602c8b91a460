"""Puts the threads around the watch, and runs its loop.

Alarms and states have a connection of their own, so no backlog can queue ahead of them at the
broker. The loop touches neither the disk nor the network.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Self, TypeVar

import msgspec
from paho.mqtt.client import MQTTMessage

from agent.clock import Clock, SystemClock
from agent.commands import Command
from agent.remote.signing import Kind, seal
from agent.status import State
from agent.uplink import address
from miner.hub import heartbeat, incoming, ledger, scheduled_mining
from miner.hub.archive_writer import Archived, ArchiveWriter
from miner.hub.delivery import Delivery
from miner.hub.folders import Folder, enrolled
from miner.hub.hub_file import HubFile
from miner.hub.keys import read_key
from miner.hub.ledger import Outgoing, Seen
from miner.hub.ledger_writer import LedgerWriter
from miner.hub.link import Link
from miner.hub.notices import Notifier, Unsent
from miner.hub.watch import Watch
from rules.errors import BadInput
from rules.levels import RANK
from rules.times import SECOND

TURN = SECOND // 4
MAX_WAITING = 5000  # jobs for the loop, beyond which the broker holds the rest
TROUBLE_LASTS = 30 * SECOND  # before people are told of it

Result = TypeVar("Result")

log = logging.getLogger("slopewatch")


class Hub:
    """A context manager. Other threads reach the loop through `later` and `ask`."""

    def __init__(self, file: HubFile, clock: Clock | None = None) -> None:
        self.file = file
        self.clock = clock or SystemClock()
        self.folders: dict[str, Folder] = {}
        self.troubles: dict[str, tuple[str, int]] = {}  # the hub's own, each with when it began
        self.counts: Counter[str] = Counter(readings=0, events=0, refused=0, strangers=0)
        self.listening = threading.Event()
        self._key = read_key(file.key_file)
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._told: set[str] = set()
        self._stopping = threading.Event()
        self._turned = time.monotonic()
        self._kept = -1
        self._thread = threading.Thread(target=self._loop, name="hub", daemon=True)
        bulk = replace(file.mqtt, username=file.archive_username or file.mqtt.username)
        self._urgent = Link(
            file.mqtt,
            ("alarm", "state", "online", "result"),
            self._hear,
            partial(self._soon, self._linked, "alarms"),
        )
        self._bulk = Link(
            bulk,
            ("readings", "event", "cap"),
            self._hear,
            partial(self._soon, self._linked, "readings"),
        )
        self.archive_writer = ArchiveWriter(
            lambda name, receipt: self._send(name, "receipt", receipt, self._bulk),
            partial(self._soon, self._archived),
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def later(self, job: Callable[[], object]) -> None:
        self._inbox.put(job)

    def ask(self, question: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()

        def answer() -> None:
            try:
                future.set_result(question())
            except Exception as error:
                future.set_exception(error)

        self.later(answer)
        return future.result(30)

    @property
    def stations(self) -> dict[str, Seen]:
        return self.watch.stations.copy()

    @property
    def turning(self) -> bool:
        return time.monotonic() - self._turned < 30

    def complaints(self) -> list[str]:
        """What is wrong with the hub itself."""
        found = [text for text, _ in self.troubles.copy().values()]
        channels = self.notifier.channels
        found += [f"Channel {each.label} accepts no messages" for each in channels if each.failing]
        if all(each.escalation for each in channels):
            found.append("The hub file has no `notify`, so nobody is told and no alarm confirmed")
        return found + ["The hub's loop has stopped"] * (not self.turning)

    def _start(self, stack: ExitStack) -> None:
        file = self.file
        try:
            stack.enter_context(ledger.locked(file))
        except BlockingIOError:
            raise BadInput(f"a hub is already running in {file.folder}") from None
        (file.folder / "stations").mkdir(exist_ok=True)
        self.folders = enrolled(file)
        known, unsent = ledger.recall(file, Unsent)
        self.notifier = Notifier(file, unsent, self.later, lambda each: self.watch.accepted(each))
        stations = {name: known.get(name, Seen()) for name in self.folders}
        self.watch = Watch(file, stations, self.notifier, self._send)
        self._ledger_writer = LedgerWriter(
            file,
            partial(self._soon, self._posted),
            partial(self._soon, self._enrolled),
            partial(self._soon, self._trouble, "ledger"),
        )
        self._delivery = Delivery(self._urgent, self._drop)
        for link in ("alarms", "readings"):
            self._trouble(link, f"The hub is connecting to {file.mqtt.url} for {link}")
        if file.page.address:
            from miner.hub.page.server import serving  # it imports this module

            stack.enter_context(serving(self))
        if file.embedded_broker:
            from miner.broker import EmbeddedBroker  # needs the `demo` extra

            broker = EmbeddedBroker(address(file.mqtt)[1])
            broker.start()
            stack.callback(broker.stop)
        self._ledger_writer.start()
        stack.callback(self._ledger_writer.stop)
        self._thread.start()
        stack.callback(self._thread.join, 10)
        stack.callback(self._stopping.set)
        for part in (self._urgent, self._bulk, self.archive_writer):
            part.start()
            stack.callback(part.stop)
        report = partial(self._soon, self._trouble, "heartbeat")
        mention = partial(self._soon, self.notifier.mention)
        for chore in (
            partial(heartbeat.beat, file, self._is_well, report),
            partial(scheduled_mining.remine, file, lambda: self.folders.values(), mention),
        ):
            thread = threading.Thread(target=chore, args=(self._stopping,), daemon=True)
            thread.start()
            stack.callback(thread.join, 1)
        stack.callback(self._stopping.set)

    def _loop(self) -> None:
        next_turn = 0
        while not self._stopping.is_set():
            jobs = []
            with suppress(Empty):
                jobs.append(self._inbox.get(timeout=TURN / SECOND))
                while len(jobs) < 200:
                    jobs.append(self._inbox.get_nowait())
            if (ticks := self.clock.ticks()) >= next_turn:
                next_turn = ticks + TURN
                jobs.append(self._turn)
            jobs.append(partial(self.notifier.turn, ticks, self.clock.wall(), self._summary))
            for job in jobs:
                try:
                    job()
                except Exception:  # one bad message must not cost the next alarm
                    log.exception("The hub could not handle something")
            if self._ledger_writer.idle:
                self._keep()
        self._keep()

    def _turn(self) -> None:
        self.watch.turn(self.clock.wall())
        for key, (text, since) in self.troubles.items():
            if key not in self._told and self.clock.ticks() - since >= TROUBLE_LASTS:
                self._told.add(key)
                self.notifier.mention(f"HUB FAULT: {text}")
        self._turned = time.monotonic()

    def _keep(self) -> None:
        """In one transaction, so that a restart finds a notice for each thing marked as told."""
        watch, notifier = self.watch, self.notifier
        changed = {name: watch.stations[name] for name in watch.changed & watch.stations.keys()}
        unsent = notifier.unsent() if notifier.revision != self._kept else None
        if changed or unsent:
            watch.changed, self._kept = set(), notifier.revision
            self._ledger_writer.write(partial(ledger.remember, stations=changed, notices=unsent))

    def _soon(self, job: Callable[..., object], *given: object) -> None:
        self.later(partial(job, *given))

    def _hear(self, message: MQTTMessage) -> None:
        """In a link's thread."""
        name, leaf = incoming.split_topic(message.topic)
        if not (folder := self.folders.get(name)):
            self.counts["strangers"] += 1
            return
        if not (payload := bytes(message.payload)):  # it only removes a retained message
            return
        while self._inbox.qsize() > MAX_WAITING and not self._stopping.wait(0.01):
            pass
        try:
            news = incoming.read_news(name, leaf, payload)
        except incoming.MALFORMED as error:
            self._soon(self._refused, name, f"A message on `{leaf}` was refused: {error}")
            return
        if news is not None:
            self._soon(self._take, folder, news, message.retain)
        if leaf not in ("state", "online"):
            self.archive_writer.put(folder, leaf, payload)

    def _take(self, folder: Folder, news: incoming.News, old: bool) -> None:
        name, now, watch = folder.name, self.clock.wall(), self.watch
        if name not in watch.stations:
            return
        if news is False:
            watch.offline(name, now)
            self.archive_writer.excuse(folder)
            return
        if not old:
            watch.heard(name, now)
        if news is True:
            watch.online(name)
            watch.answer(name)
            self.archive_writer.vouch_soon(folder)
        elif isinstance(news, State):
            watch.described(name, news, now)
            self._delivery.deliver(name, news)
        else:
            watch.announced(name, news, now)

    def _archived(self, news: Archived) -> None:
        self.counts.update(readings=news.readings, events=len(news.events))
        if news.station not in self.watch.stations:
            return
        self._trouble(f"archive of {news.station}", news.trouble)
        self.watch.archived(news.station, news.events, self.clock.wall())
        if news.refused:
            self._refused(news.station, news.refused)

    def _refused(self, name: str, why: str) -> None:
        self.counts["refused"] += 1
        self.watch.refused(name, why, self.clock.wall())

    def _linked(self, link: str, why_not: str) -> None:
        self._trouble(link, why_not and f"The hub gets no {link}: {why_not}")
        if link == "alarms":
            self.watch.listening_since = None if why_not else self.clock.wall()
            self._delivery.reconnected()
        elif not why_not:
            for name, seen in self.watch.stations.items():
                if seen.present:
                    self.archive_writer.vouch_soon(self.folders[name])
        if self.troubles.keys().isdisjoint(("alarms", "readings")):
            log.info("Listening to %s", self.file.mqtt.url)
            self.listening.set()
        else:
            self.listening.clear()

    def _posted(self, outgoing: Outgoing) -> None:
        if outgoing.kind != "ack":
            self._delivery.take(outgoing, self.watch.stations.get(outgoing.station, Seen()).state)
            return
        self._drop(outgoing)
        ack = msgspec.json.decode(outgoing.payload, type=Command)
        with suppress(BadInput):  # the command that posted it sees that it did not count
            self.watch.acknowledge(outgoing.station, ack.alarm, ack.by)

    def _drop(self, outgoing: Outgoing) -> None:
        self._ledger_writer.write(partial(ledger.drop, outgoing=outgoing))

    def _enrolled(self, folders: dict[str, Folder]) -> None:
        for name in self.folders.keys() - folders.keys():
            del self.watch.stations[name]
            self._trouble(f"archive of {name}", "")
            self.archive_writer.excuse(self.folders[name])
        added = folders.keys() - self.folders.keys()
        self.watch.stations.update(dict.fromkeys(added, Seen()))
        self.folders = folders
        for name in added:  # it may have been talking already
            self._urgent.recall(name)

    def _trouble(self, key: str, text: str) -> None:
        before = self.troubles.get(key)
        if text:
            self.troubles[key] = (text, before[1] if before else self.clock.ticks())
            if self._thread.is_alive() and (not before or before[0] != text):
                log.warning("%s", text)
        elif self.troubles.pop(key, None) and key in self._told:
            self._told.remove(key)
            self.notifier.mention(f"Hub fault ended: {key}")

    def _send(self, name: str, kind: Kind, body: msgspec.Struct, link: Link | None = None) -> None:
        (link or self._urgent).publish(name, kind, seal(self._key, name, kind, body))

    def _is_well(self) -> bool:
        own = self.troubles.get("heartbeat", ("", 0))[0]
        return set(self.complaints()) <= {own}

    def _summary(self) -> str:
        stations = self.watch.stations.values()
        raised = sum(RANK[seen.level] >= RANK["yellow"] for seen in stations)
        silent = sum(seen.silent for seen in stations)
        return f"Stations: {len(stations)}. In alarm: {raised}. Silent: {silent}."
