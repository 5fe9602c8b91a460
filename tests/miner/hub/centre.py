"""A hub's folder with real stations, a real broker and a webhook, all on loopback."""

import json
import random
import re
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import numpy as np
import trustme
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from agent.remote.signing import public_key
from agent.site_file import load_setup
from agent.status import State
from agent.store import rows
from agent.store.schema import open_store, read_store
from agent.uplink import address, new_client
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from miner.hub import keys
from miner.hub.enrolment import create_hub, enroll_station
from miner.hub.hub_file import load_hub_file
from miner.hub.mosquitto import INSTALLED, write_access
from miner.hub.service import Hub
from rules.readings import Reading
from rules.times import DAY, SECOND, iso
from tests.miner.simulated import planted
from tests.rig import HandClock, Mosquitto, Rig, wait_for

RUN = 0xABC
WET = "[{name: downpour, level: orange, when: [R.rain_1h >= 20]}]"


def now():
    return time.time_ns() // 10**9 * SECOND


def state(station, level="green", seq=1, time=None, **more):
    stamp = iso(time or now())
    fields = {
        **dict.fromkeys(("acknowledged_by", "silenced_until", "forecast", "model")),
        "reasons": (),
        "faults": (),
        "maintenance": (),
        "outputs": {},
        "sensors": {},
        "confirmed": False,
        "drill": False,
        "settings": "5e771a95",
        "unsent": 0,
        "time": stamp,
        "since": stamp,
        "alarm": rows.event_id(RUN, seq),
        "token": "t",
    }
    return State(v=1, station=station, level=level, **fields | more)


def event(station, kind, seq, time=None, run=RUN, **more):
    time = time or now()
    head = {"v": 1, "id": rows.event_id(run, seq), "station": station, "time": iso(time)}
    body = json.dumps({**head, "kind": kind, "summary": kind, **more})
    return rows.Event(run, seq, time, kind, body)


def contents(database):
    """Readings and events, as a reader finds them. A CAP message gives only whole seconds."""
    with closing(read_store(database)) as db:
        events = rows.events_between(db, 0, 2**62)
        return repr(rows.rows_after(db, 0, 10**9)), [(e.id, e.kind, e.body) for e in events]


def store(slope, readings, events=()):
    """What the station took while it could reach nobody: (run, sensor, reading) each."""
    with closing(open_store(slope.database)) as db, db:
        db.execute("BEGIN")
        numbered = enumerate(readings, rows.last_id(db) + 1)
        rows.insert_readings(db, (rows.Row(run, seq, *rest) for seq, (run, *rest) in numbered))
        rows.insert_events(db, events)


def archived(folder):
    with closing(read_store(folder.database)) as db:
        return db.execute("SELECT count(*) FROM readings").fetchone()[0]


def years_of_storms(end):
    """Simulated, up to a dry spell that ends with the wire at 100 mm."""
    rain, moved = (each.value for each in planted(1).readings.values())
    days = int(np.flatnonzero(np.convolve(rain, np.ones(20))[: len(rain)] == 0)[-1])
    for day in range(days + 1):
        time = end - (days - day + 1) * DAY
        yield 7, "R", Reading(time, float(rain[day]), DAY, DAY)
        yield 7, "E", Reading(time, float(moved[day] - moved[days] + 100), DAY)


def install_access(hub, folder):
    """Mosquitto's settings as generated, but held to loopback and to the hub's own folder."""
    rules = write_access(hub)
    text = (rules / "slopewatch.conf").read_text().replace(INSTALLED, str(rules))
    text, listeners = re.subn(r"(?m)^(listener \d+).*", r"\1 127.0.0.1", text)
    assert listeners == 1
    (folder / "mosquitto.conf").write_text(f"user root\nlog_dest none\n{text}")
    return rules


def running(centre, *names, **settings):
    centre.create(**settings)
    for name in names:
        centre.enroll(name)
    centre.start_broker()
    centre.start_hub()
    return [centre.client(name) for name in names]


class Webhook(ThreadingHTTPServer):
    """`answer` gets each notice, may take its time, and gives the HTTP status."""

    request_queue_size = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Caller)
        self.url = f"json://127.0.0.1:{self.server_port}/hook"
        self.notices, self.tries, self.beats = [], [], 0
        self.answer = lambda notice: 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def about(self, words):
        texts = (f"{notice['title']}\n{notice['message']}" for notice in list(self.notices))
        return [text for text in texts if words in text]


class _Caller(BaseHTTPRequestHandler):
    def do_POST(self):
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tries.append(notice)
        status = self.server.answer(notice)
        if status == 200:
            self.server.notices.append(notice)
        self._reply(status)

    def do_GET(self):
        self.server.beats += 1
        self._reply(200)

    def _reply(self, status):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


class Slope:
    """A rain gauge, an extensometer and a siren on one Modbus line."""

    def __init__(self, stack, every, rules):
        self.rain_mm, self.clock = 0, HandClock(now())
        self.relay = SimulatedRelay(lambda: self.clock.elapsed / SECOND)
        jitter = random.Random(1)
        devices = {
            1: self.relay,
            2: SimulatedRegister(Register(2, 0, scale=0.1), lambda: self.rain_mm),
            3: SimulatedRegister(Register(3, 0, scale=0.1), lambda: 100 + jitter.gauss(0, 0.1)),
        }
        port = stack.enter_context(SimulatedBus(devices, tcp=True)).port
        self.text = f"""\
station: unnamed
page: {{listen: "off"}}
sensors:
  R: {{kind: rain, port: "{port}", address: 2, register: 0, scale: 0.1, every: {every}}}
  E: {{kind: displacement, port: "{port}", address: 3, register: 0, scale: 0.1, every: {every}}}
siren: {{relay: waveshare, port: "{port}"}}
mqtt: {{url: "mqtt://127.0.0.1", batch: 0s}}
rules: {rules}
"""

    @property
    def database(self):
        return self.site.parent / "site-data" / "station.db"


class Centre:
    """Its Mosquitto has TLS and the generated access rules, and forgets all when it stops."""

    def __init__(self, folder, program, stack):
        self.folder, self.stack, self.slopes, self.running = folder, stack, {}, []
        self.path = folder / "hub" / "hub.yaml"
        self.webhook = stack.enter_context(Webhook())
        self.key_file = folder / "ada.key"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self._certificate = authority.issue_cert("127.0.0.1")
        self.broker = Mosquitto(program("mosquitto"), folder)
        self.url = f"mqtts://127.0.0.1:{self.broker.port}"
        stack.callback(self.broker.stop)

    def create(self, **settings):
        create_hub(self.path, self.url, self.folder / "ca.pem")
        self.configure(**settings)
        keys.add_operator(self.file, "ada", public_key(keys.ensure_key(self.key_file)))

    def configure(self, **settings):
        usual = {"notify": self.webhook.url, "gather": "0s", "page": {"listen": "off"}}
        with self.path.open("a") as file:
            file.writelines(f"{k}: {json.dumps(v)}\n" for k, v in (usual | settings).items())
        self.file = load_hub_file(self.path)

    def slope(self, name, every="10s", rules="[]"):
        """Not yet enrolled."""
        slope = self.slopes[name] = Slope(self.stack, every, rules)
        slope.site = self.folder / f"site{len(self.slopes)}" / "site.yaml"
        slope.site.parent.mkdir()
        slope.site.write_text(slope.text)
        slope.rig = Rig(slope.site, slope.clock)
        return slope

    def enroll(self, name, **how):
        slope = self.slope(name, **how)
        slope.folder = enroll_station(self.file, name, slope.site.parent, slope.site)
        return slope

    def start_broker(self):
        rules = install_access(self.file, self.folder)
        self._certificate.cert_chain_pems[0].write_to_path(rules / "broker.pem")
        self._certificate.private_key_pem.write_to_path(rules / "broker.key")
        self.broker.start()

    def start_hub(self):
        self.hub = Hub(self.file).__enter__()
        self.stack.callback(self.hub.__exit__)
        assert self.hub.listening.wait(30)
        return self.hub

    def start(self, slope):
        slope.rig.__enter__()
        self.running.append(slope)
        self.stack.callback(self.stop, slope)

    def stop(self, slope):
        if slope in self.running:
            self.running.remove(slope)
            slope.rig.__exit__()

    def until(self, condition, step=SECOND, seconds=60):
        """The stations' clocks run meanwhile."""

        def turned():
            for slope in self.running:
                slope.rig.advance(step)
            return condition()

        return wait_for(turned, seconds)

    def during(self, call, step=SECOND):
        """The stations' clocks run while a command waits for them."""
        done = []
        thread = threading.Thread(target=lambda: done.append(call()), daemon=True)
        thread.start()
        self.until(lambda: not thread.is_alive(), step, 120)
        return done[0]

    def client(self, name):
        """Connected with a station's own account."""
        mqtt = load_setup(self.slopes[name].site).site.mqtt
        return self.stack.enter_context(Speaker(new_client(mqtt, name), *address(mqtt)))


class Speaker:
    def __init__(self, client, host, port):
        self.client, self.heard = client or Client(CallbackAPIVersion.VERSION2), []
        self._subscribed = threading.Event()
        self.client.on_message = lambda _, __, message: self.heard.append(message)
        self.client.on_connect = lambda client, *_: client.subscribe("#", 1)
        self.client.on_subscribe = lambda *_: self._subscribed.set()
        self.client.connect(host, port)

    def __enter__(self):
        self.client.loop_start()
        assert self._subscribed.wait(10)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def say(self, topic, payload, retain=False):
        encoded = payload if isinstance(payload, bytes | str) else msgspec.json.encode(payload)
        self.client.publish(topic, encoded, 1, retain).wait_for_publish(10)

    def bodies(self, leaf):
        found = (m.payload for m in list(self.heard) if m.topic.endswith(f"/{leaf}") and m.payload)
        return [json.loads(payload)["body"] for payload in found]
