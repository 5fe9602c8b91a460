"""Puts the threads around a station, and runs its loop."""

import fcntl
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import TypeVar

import msgspec

from agent import acts, snapshot
from agent.clock import Clock, StationTime, SystemClock
from agent.commands import Answer, Command
from agent.control import ControlServer
from agent.health import certificate_faults
from agent.last_good import keep_last_good
from agent.memory import remember, retention_policy
from agent.outbox import Outbox
from agent.page.server import PageServer
from agent.page.texts import load_texts
from agent.port_threads import PortThreads
from agent.ports import News, Pressed, Received, Trouble
from agent.remote.inbound import Inbound
from agent.remote.ledger import in_force
from agent.remote.signing import Kind
from agent.seeding import seed
from agent.site_file import Setup
from agent.station import Outside, Station
from agent.status import Status
from agent.store.rows import Event
from agent.store.writer import Writer
from agent.systemd import notify
from agent.uplink import Uplink
from rules.errors import BadInput
from rules.times import MINUTE, SECOND

LONGEST_SLEEP_S = 5.0  # a clock step or a stalled card is noticed within this
MAX_WAITING = 200  # news in the loop's queue, beyond which a receiver waits
STATE_EVERY = 15 * MINUTE
STATE_CALM = 2 * SECOND

Result = TypeVar("Result")


class Daemon:
    """`run` is the loop. Other threads and signal handlers reach it through `later` and `ask`."""

    station: Station

    def __init__(self, setup: Setup, clock: Clock | None = None) -> None:
        self.setup = setup
        self._clock = clock or SystemClock()
        self._inbox: SimpleQueue[News | Callable[[], object]] = SimpleQueue()
        self._ports = PortThreads(self._post)
        self._uplink: Uplink | None = None
        self.page: PageServer | None = None
        self._page_lock = threading.Lock()
        self._stopping = False
        self._shown: tuple[str, int] | None = None
        self._shown_at = -STATE_EVERY
        self._fed_at = 0.0

    def later(self, job: Callable[[], object]) -> None:
        self._inbox.put(job)

    def ask(self, question: Callable[[Station], Result], timeout: float = 10.0) -> Result:
        """Runs a short function in the loop, and waits until its effects are on their way."""
        future: Future[Result] = Future()

        def answer() -> None:
            try:
                result = question(self.station)
                self.later(lambda: future.set_result(result))
            except Exception as error:
                future.set_exception(error)

        self.later(answer)
        return future.result(timeout)

    def stop(self) -> None:
        self._stopping = True
        self.later(lambda: None)

    def reload(self) -> None:
        """Read the site file again, outside the loop. If it is wrong, the old one stays."""
        try:
            setup = in_force(self.setup.path)
            self.ask(lambda _: self.reconfigure(setup))
            self.report("site file", None)
            keep_last_good(setup)
            self._serve_page()  # its texts may have changed, or its port come free
        except (BadInput, OSError) as error:
            self.report("site file", f"The site file was not reloaded: {error}")

    def reconfigure(self, setup: Setup) -> None:
        """In the loop."""
        old = self.setup
        if (setup.site.station, setup.site.data_dir) != (old.site.station, old.site.data_dir):
            raise BadInput("a change to `station` or `data_dir` needs a restart")
        if (setup.content, setup.model) == (old.content, old.model):
            return
        self.setup = setup
        for name, driver in self.station.drivers.items():
            if setup.site.relays.get(name) != old.site.relays[name]:
                driver.stop()
        self._ports.rewire(setup.wiring)
        self.station.reconfigure(setup)
        self._arrange_upkeep()
        self.station.outside.outbox.has_hub = bool(setup.site.keys.hub)
        if setup.site.mqtt != old.site.mqtt:
            self._connect()
        if (setup.site.page, setup.site.timezone) != (old.site.page, old.site.timezone):
            threading.Thread(target=self._serve_page, daemon=True).start()

    def run(self) -> None:
        with ExitStack() as stack:
            self._start(stack)
            notify("READY=1")
            sleep_s = 0.0
            while not self._stopping:
                try:
                    item = self._inbox.get(timeout=sleep_s)
                except Empty:
                    item = None
                sleep_s = min(self._clock.seconds(self._turn(item)), LONGEST_SLEEP_S)
            notify("STOPPING=1")

    def _turn(self, item: News | Callable[[], object] | None) -> int:
        station = self.station
        with station.guarded():
            station.begin()
        with station.guarded():
            if isinstance(item, Pressed):
                acts.press(station, item.long)
            elif callable(item):
                item()
            elif item is not None:
                station.hear(item)
        stalled = "The card has stalled; readings wait in memory" if self._writer.stalled else None
        station.faults.set("stall", stalled, station.now)
        sleep = station.finish()
        if time.monotonic() - self._fed_at > 1:
            self._fed_at = time.monotonic()
            notify("WATCHDOG=1")
        with station.guarded():
            return min(sleep, self._show_state())
        return sleep

    def _arrange_upkeep(self) -> None:
        mqtt, station = self.setup.site.mqtt, self.station
        policy = retention_policy(self.setup)
        self._writer.upkeep.follow(policy, lambda: certificate_faults(mqtt, station.now))

    def _show_state(self) -> int:
        """Publishes the state if that is due. Returns how long it can wait."""
        station = self.station
        ledger = self._inbound.updates.ledger
        serials = ledger.settings_serial + ledger.model_serial
        latest = (station.level, station.revision + station.faults.revision + serials)
        if self._shown and latest[0] == self._shown[0]:
            due = self._shown_at + (STATE_EVERY if latest == self._shown else STATE_CALM)
            if station.ticks < due:
                return due - station.ticks
        self._shown, self._shown_at = latest, station.ticks
        state = self._inbound.stamp(snapshot.state(station), station.ticks)
        station.outside.outbox.show(msgspec.json.encode(state))
        return STATE_EVERY

    def _start(self, stack: ExitStack) -> None:
        site = self.setup.site
        try:
            site.data_dir.mkdir(parents=True, exist_ok=True)
            folder = os.open(site.data_dir, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stack.callback(ControlServer(site.data_dir, self._answer).close)
        except BlockingIOError:
            raise BadInput(f"a station is already running in {site.data_dir}") from None
        except OSError as error:  # a card gone read-only must not stop the siren
            self.report("control", f"{site.data_dir}: {error.strerror}; no command can arrive")
        memory = remember(self.setup)
        if not memory.tracks:  # now, so that a new database is not left empty while this loads
            import_module("agent.store.migrations")
        seed(self.setup, memory, self._clock.wall())
        run = secrets.randbits(48)
        outbox = Outbox(memory.sent, memory.unsent_alarms)
        self._writer = Writer(site.database, run, outbox, self.report, self._clock)
        station_time = StationTime(self._clock, memory.standing.alarm.judged)
        outside = Outside(station_time, self._ports, self._writer, outbox, run)
        self.station = Station(self.setup, memory, outside)
        self._ports.rewire(self.setup.wiring)
        outbox.has_hub = bool(site.keys.hub)
        self._arrange_upkeep()
        self._writer.start()
        self._inbound = Inbound(self)
        stack.callback(self._inbound.updates.stop)
        self._connect()
        stack.callback(self._shut_down)
        copier = threading.Thread(target=keep_last_good, args=(self.setup,), daemon=True)
        copier.start()
        stack.callback(copier.join, 1)
        self._serve_page()
        stack.callback(self._serve_page, wanted=False)

    def _serve_page(self, wanted: bool = True) -> None:
        with self._page_lock:
            if self.page:
                self.page.close()
            self.page, listen, trouble = None, self.setup.site.page.listen, None
            try:
                load_texts(self.setup.site.page)
            except BadInput as error:
                trouble = f"The page and CAP do without the site's texts: {error}"
            if wanted and listen.lower() != "off":
                try:
                    self.page = PageServer(self.setup, self.ask)
                    logging.getLogger("slopewatch").info("The page is at %s", self.page.url)
                except OSError as error:
                    trouble = f"The page cannot be served at {listen}: {error.strerror}"
            self.report("page", trouble)

    def _shut_down(self) -> None:
        try:
            self.station.stop()
        finally:
            self._ports.stop(timeout=3)
            if self._uplink:
                self._uplink.stop(timeout=1)
            self._writer.stop(timeout=10)

    def _connect(self) -> None:
        site, old = self.setup.site, self._uplink
        if old:
            old.stop(timeout=0, wait=False)
        self.report("link", None)
        self._uplink = None
        if site.mqtt:
            outbox = self.station.outside.outbox
            self._uplink = Uplink(site.mqtt, site.station, outbox, self)
            self._uplink.start(after=old)

    def _post(self, news: News) -> None:
        while isinstance(news, Received) and self._inbox.qsize() > MAX_WAITING:
            if self._stopping:
                return
            time.sleep(0.05)
        self._inbox.put(news)

    def report(self, key: str, text: str | None) -> None:
        self._post(Trouble(key, text))

    def delivered(self, alarm: Event) -> None:
        if self.setup.site.confirm == "broker":
            self.later(lambda: self.station.confirm(alarm.id, "broker"))

    def receive(self, kind: Kind, payload: bytes, retained: bool) -> None:
        self._inbound.receive(kind, payload, retained)

    def acknowledged_at(self) -> float:
        return self._uplink.acknowledged_at if self._uplink else 0.0

    def _answer(self, command: Command | None) -> Answer | Status:
        if command is None:
            return self.ask(snapshot.status)
        answer = self.ask(lambda station: acts.carry_out(station, command))
        self._writer.flush(timeout=3)  # whoever is told "done" may pull the plug
        return answer
