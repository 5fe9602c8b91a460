"""A fleet of simulated stations returns all at once, each with a backlog, to one hub.

    python -m benchmarks.fleet [--stations 1000] [--backlog 1000]

The broker is Mosquitto on loopback, with the access rules from `enroll` and without TLS. The
stations speak the real protocol but have no sensors, store or siren.
"""

import argparse
import json
import random
import resource
import selectors
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import msgspec

from agent.messages import encode_rows, topic
from agent.outbox import ROWS
from agent.site_file import load_setup
from agent.store import rows
from agent.store.schema import read_store
from agent.uplink import address, new_client
from miner.hub import keys
from miner.hub.enrolment import create_hub, enroll_station
from rules.readings import Reading
from tests.miner.hub.centre import RUN, Webhook, event, install_access, now, state
from tests.rig import Mosquitto, free_port, wait_for


class Station:
    def __init__(self, folder, site):
        self.folder, self.name, self.mqtt = folder, folder.name, load_setup(site).site.mqtt
        self.began = now() - 10**8
        self.taken = self.sent = self.due = self.archived = self.resent = 0
        self.level, self.seq, self.raised = "green", 1, None
        self.confirmed = self.client = None
        self._batch = cache(lambda after, through: encode_rows(self.rows(after, through)))

    def rows(self, after, through):
        return [
            rows.Row(RUN, n, "GP01", Reading(self.began + 10_000 * n, n % 997 / 8, 10_000))
            for n in range(after + 1, through + 1)
        ]

    def take(self, count):
        """Encodes them now, so that the simulator is not what gets timed."""
        for after in range(self.taken, self.taken + count, ROWS):
            self._batch(after, min(after + ROWS, self.taken + count))
        self.taken += count

    def connect(self):
        self.client = new_client(self.mqtt, self.name)
        self.client.will_set(topic(self.name, "online"), b"false", 1, retain=True)
        self.client.on_connect, self.client.on_message = self._connected, self._receipt
        self.client.connect(*address(self.mqtt), keepalive=600)

    def raise_alarm(self):
        self.level, self.seq, self.raised = "orange", self.seq + 1, time.monotonic()
        self._say("alarm", event(self.name, "alarm", self.seq, level="orange", reasons=[]).body)
        self._show()

    def _connected(self, client, *_):
        client.subscribe(topic(self.name, "receipt"), 1)
        self._say("online", b"true", retain=True)
        self._show()
        self.due = self.sent
        self._send_backlog()

    def _receipt(self, _client, _data, message):
        body = json.loads(message.payload)["body"]
        if "alarm" in body:
            self.confirmed = self.confirmed or time.monotonic()
            return
        ranges = body.get("readings", [])
        self.archived = next((last for _, first, last in ranges if first == 1), 0)
        if self.archived < self.due or any(first > 1 for _, first, _ in ranges):
            self.resent += self.sent - self.archived
            self.sent = self.archived
        self.due = self.sent
        self._send_backlog()

    def _send_backlog(self):
        while self.sent < self.taken:
            through = min(self.sent + ROWS, self.taken)
            self._say("readings", self._batch(self.sent, through))
            self.sent = through

    def _show(self):
        self._say("state", msgspec.json.encode(state(self.name, self.level, self.seq)), retain=True)

    def _say(self, leaf, payload, retain=False):
        self.client.publish(topic(self.name, leaf), payload, 1, retain)


def serve(stations, done, each=lambda: None):
    """Connects them all, and drives their clients from this one thread."""
    with selectors.DefaultSelector() as selector:
        for station in stations:
            if station.client is None:
                station.connect()
            selector.register(station.client.socket(), selectors.EVENT_READ, station.client)
        deadline = time.monotonic() + 900
        while not done():
            assert time.monotonic() < deadline, "the fleet did not settle"
            for key, _ in selector.select(0.01):
                key.data.loop_read()
                if key.data.want_write():
                    key.data.loop_write()
                each()
            each()


def latencies(label, stations, notified):
    for what, times in (
        ("a channel", [notified[s.name] - s.raised for s in stations]),
        ("the station's receipt", [s.confirmed - s.raised for s in stations]),
    ):
        middle, worst = median(times) * 1000, max(times) * 1000
        print(f"Alarm to {what}, {label}: median {middle:.0f} ms, worst {worst:.0f} ms")


def fetch(port, path):
    times = []
    for _ in range(5):
        began = time.monotonic()
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200 and response.read()
        times.append(time.monotonic() - began)
    print(f"GET {path}: median {median(times) * 1000:.0f} ms")


def measure(folder, count, backlog, stack):
    webhook, notified, port = stack.enter_context(Webhook()), {}, free_port()

    def note(notice):
        if notice["title"].startswith("ORANGE"):
            notified.setdefault(notice["title"].split()[2], time.monotonic())
        return 200

    webhook.answer = note
    broker = Mosquitto(shutil.which("mosquitto") or "/usr/sbin/mosquitto", folder)
    more = f"notify: {webhook.url}\npage: {{listen: '127.0.0.1:{port}'}}\n"
    hub = create_hub(folder / "hub.yaml", broker.url, more=more)
    keys.add_operator(hub, "nobody", "A" * 43 + "=")
    sites = {f"s{n:04}": folder / "sites" / str(n) for n in range(count)}
    stations = [Station(enroll_station(hub, n, at), at / "site.yaml") for n, at in sites.items()]
    install_access(hub, folder)
    stack.enter_context(broker)
    log = folder / "hub.log"
    command = [sys.executable, "-m", "slopewatch", "hub", folder / "hub.yaml"]
    process = subprocess.Popen(command, stderr=stack.enter_context(log.open("w")))
    stack.callback(process.wait)
    stack.callback(process.terminate)
    wait_for(lambda: "Listening" in log.read_text(), 120)
    own, most_files = Path(f"/proc/{process.pid}"), 0

    def facts():
        return dict(line.split(":") for line in (own / "status").read_text().splitlines())

    def settled():
        nonlocal most_files
        most_files = max(most_files, len(list((own / "fd").iterdir())))
        return all(s.archived == s.taken and (s.confirmed or not s.raised) for s in stations)

    for station in stations:
        station.take(10)
    serve(stations, settled)
    chosen = random.Random(1).sample(stations, count // 10)
    quiet, busy = chosen[::2], chosen[1::2]
    for station in quiet:
        station.raise_alarm()
        serve([station], lambda station=station: station.confirmed)
    latencies("fleet at rest", quiet, notified)
    print(f"Hub memory at rest: {int(facts()['VmRSS'].split()[0]) / 1024:.0f} MB")

    broker.stop()
    for station in stations:
        station.client.socket().close()
        station.client = None
        station.take(backlog)
    broker.start()
    wait_for(lambda: log.read_text().count("Listening") > 1, 120)
    began, waiting = time.monotonic(), list(busy)

    def raise_the_next():
        """Five a second, while the backlog pours in."""
        if waiting and time.monotonic() - began > (len(busy) - len(waiting)) / 5:
            ready = next((each for each in waiting if each.client.is_connected()), None)
            if ready:
                waiting.remove(ready)
                ready.raise_alarm()

    serve(stations, lambda: settled() and not waiting, raise_the_next)
    took, again = time.monotonic() - began, sum(station.resent for station in stations)
    print(
        f"{count:,} stations back at once: {count * backlog:,} readings receipted in {took:.0f} s"
    )
    latencies("meanwhile", busy, notified)
    for path in ("/", "/?all", "/station?name=s0001", "/metrics"):
        fetch(port, path)
    peak, threads = int(facts()["VmHWM"].split()[0]) / 1024, facts()["Threads"].strip()
    print(f"Hub peak memory {peak:.0f} MB; {threads} threads; at most {most_files} open files")
    wrong = 0
    for station in stations:
        with closing(read_store(station.folder.database)) as db:
            wrong += rows.rows_after(db, 0, 10**9) != station.rows(0, station.taken)
    print(f"Archives that differ from their station: {wrong}. Readings sent twice: {again:,}")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--backlog", type=int, default=1000, help="readings for each")
    args = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        return int(bool(measure(Path(folder), args.stations, args.backlog, stack)))


if __name__ == "__main__":
    sys.exit(main())
