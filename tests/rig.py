"""A real daemon on a clock that the test turns by hand, and a real broker to hear it."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from agent import acts, snapshot
from agent.commands import Command
from agent.daemon import Daemon
from agent.messages import decode_rows
from agent.remote.ledger import in_force
from agent.store import rows
from agent.store.schema import read_store
from firmware_bridge.simulators.loopback import reserved_port
from rules.times import parse_time

START = parse_time("2027-03-01")
_RESERVATIONS = ExitStack()


def wait_for(condition, seconds=30):
    deadline, pause = time.monotonic() + seconds, 0.0002
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return result


def free_port():
    """It stays reserved, so a test that runs beside this one cannot be given it too."""
    return _RESERVATIONS.enter_context(reserved_port())


def write_site(folder, text):
    """`text` is a site file without its name. The page is off unless it says otherwise."""
    path = folder / "site.yaml"
    page = "" if "page:" in text else "page: {listen: 'off'}\n"
    path.write_text(f"station: test\n{page}{text}")
    return path


class HandClock:
    def __init__(self, start=START):
        self.elapsed = 0
        self.offset = start  # change it to step the wall clock
        self.synced = True
        self.wake = 0  # when the loop next has work

    def ticks(self):
        return self.elapsed

    def wall(self):
        return self.offset + self.elapsed

    def synchronised(self):
        return self.synced

    def seconds(self, duration):
        self.wake = self.elapsed + duration
        return 60.0 if duration else 0.0


class Rig:
    """A context manager that runs the daemon in a thread. It can be entered again."""

    def __init__(self, site, clock=None):
        self.site = site
        self.clock = clock or HandClock()

    def __enter__(self):
        self.daemon = Daemon(in_force(self.site), self.clock)
        self._thread = threading.Thread(target=self.daemon.run, daemon=True)
        self._thread.start()
        self.settle()
        return self

    def __exit__(self, *_):
        alive = self._thread.is_alive()
        self.daemon.stop()
        self._thread.join(30)
        assert alive, "the loop died"

    def settle(self):
        """Until no poll or relay order is under way."""

        def idle(station):
            polled = [t for t in self.daemon._ports._threads.values() if not t.port.receivers]
            resting = all(t._work._waiters for t in polled if t.port.protocol != "button")
            asked = any(source.due is None for source in station.intake.sources.values())
            due = station.intake.next_due()
            later = due is None or due > station.ticks
            return resting and not asked and later and self.daemon._inbox.empty()

        self.daemon.ask(lambda _: None)  # a whole turn at this time, so that its orders are out
        wait_for(lambda: self.daemon.ask(idle))

    def advance(self, duration, each=None):
        """Pass through every moment at which the station has work. `each` is called before it."""
        end = self.clock.elapsed + duration
        while self.clock.elapsed < end:
            self.clock.elapsed = min(max(self.clock.wake, self.clock.elapsed + 1), end)
            if each:
                each()
            self.settle()

    def send(self, receiver, data, epochs=1):
        """Write to a simulated receiver, and wait until the loop has taken that many epochs."""
        assert receiver.opened.wait(10)
        taken, hear = [], self.daemon.station.hear

        def counting(news):
            hear(news)
            taken.extend(getattr(news, "epochs", ()))

        self.daemon.station.hear = counting
        receiver.write(data)
        wait_for(lambda: len(taken) >= epochs)
        del self.daemon.station.hear

    def command(self, action, **fields):
        command = Command(action, fields.pop("by", "tester"), **fields)
        answer = self.daemon.ask(lambda station: acts.carry_out(station, command))
        self.settle()
        return answer

    @property
    def status(self):
        return self.daemon.ask(snapshot.status)

    @property
    def faults(self):
        return {fault.fault: fault.text for fault in self.status.faults}


def stored_rows(site):
    with closing(read_store(site.parent / "site-data" / "station.db")) as db:
        return rows.rows_after(db, 0, 10**9)


def stored_events(site, *kinds):
    with closing(read_store(site.parent / "site-data" / "station.db")) as db:
        return [event.fields() for event in rows.latest_events(db, kinds)]


class Mosquitto:
    """Keeps its sessions across `stop` and `start`. `settings` follow those of an open listener."""

    def __init__(self, program, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._command = [program, "-c", folder / "mosquitto.conf"]
        (folder / "mosquitto.conf").write_text(
            f"user root\npersistence true\npersistence_location {folder}/\nlog_dest none\n"
            f"max_queued_messages 0\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self._process = subprocess.Popen(self._command)
        wait_for(listening)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None


class Subscriber:
    """Has a lasting session, so that it misses nothing while it reconnects."""

    def __init__(self, port, prepare=None, name="subscriber"):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.reconnect_delay_set(0.1, 0.1)
        subscribed = threading.Event()
        self.client.on_connect = lambda client, *_: client.subscribe("slopewatch/#", 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        if prepare:
            prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def payloads(self, leaf):
        return [m.payload for m in list(self.messages) if m.topic.endswith(f"/{leaf}")]

    def json(self, leaf):
        return [json.loads(payload) for payload in self.payloads(leaf)]

    def levels(self):
        return [alarm["level"] for alarm in {a["id"]: a for a in self.json("alarm")}.values()]

    def rows(self):
        """Each reading once."""
        found = {row[:2]: row for p in self.payloads("readings") for row in decode_rows(p)}
        return sorted(found.values(), key=lambda row: row.seq)
