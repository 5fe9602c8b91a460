"""The story: a storm, yellow, the slope moves, the broker dies, and the siren sounds anyway."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from agent import snapshot
from agent.clock import FastClock, SystemClock
from agent.daemon import Daemon
from agent.messages import decode_rows
from agent.site_file import load_setup
from miner.broker import EmbeddedBroker
from rules.times import HOUR, MINUTE, moment
from slopewatch.demo.slope import AZIMUTH, PROFILE, Slope

SPEED = 900
PATIENCE_S = 45.0

SITE = """\
station: demo
sensors:
  DB01: {{kind: gnss, port: gnss, azimuth: {azimuth}, every: 5m}}
  YL01: {{kind: rain, port: rs485, profile: {profile}, every: 5m}}
rules:
  - {{name: wet week, level: yellow, when: [YL01.rain_7d >= 130.6, YL01.rain_24h > 0]}}
siren: {{relay: waveshare, port: rs485, address: 1, fallback_after: 10m}}
mqtt: {{url: "{url}", batch: 10m}}
confirm: broker
page: {{listen: "127.0.0.1:0"}}
"""


class Stalled(Exception):
    """The station did not do what the story expects of it."""


class Office:
    """An ordinary MQTT subscriber."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.listening = threading.Event()
        self.levels: list[str] = []
        self.readings: set[int] = set()
        self._say = say
        self._client = Client(CallbackAPIVersion.VERSION2, "office")
        self._client.on_connect = lambda client, *_: client.subscribe("slopewatch/demo/#", 1)
        self._client.on_subscribe = lambda *_: self.listening.set()
        self._client.on_message = self._hear

    def connect(self, port: int) -> None:
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()

    def disconnect(self) -> None:
        self.listening.clear()
        self._client.disconnect()
        self._client.loop_stop()

    def _hear(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic.endswith("/readings"):
            self.readings.update(row.seq for row in decode_rows(bytes(message.payload)))
        elif message.topic.endswith("/alarm"):
            alarm = json.loads(message.payload)
            why = "".join(f": {reason}" for reason in alarm["reasons"][:1])
            self._say(f"  MQTT alarm of {alarm['time'][11:16]}, {alarm['level'].upper()}{why}")
            self.levels.append(alarm["level"])


def tell(folder: Path, show: Callable[[str], None]) -> None:
    clock = FastClock(SystemClock().wall(), SPEED)

    def say(line: str) -> None:
        show(f"{moment(clock.wall()):%H:%M}  {line}")

    def until(what: str, happened: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not happened():
            if time.monotonic() > deadline:
                raise Stalled(f"waited {PATIENCE_S:.0f} s for {what}")
            time.sleep(0.05)

    with ExitStack() as stack:
        office = Office(say)
        # This broker keeps no messages for absent subscribers, so the office goes in first.
        broker = EmbeddedBroker(admits=lambda name: name == "office" or office.listening.is_set())
        broker.start()
        stack.callback(broker.stop)
        office.connect(broker.port)
        stack.callback(office.disconnect)
        slope = Slope(clock, folder, stack)
        site = folder / "site.yaml"
        site.write_text(SITE.format(azimuth=AZIMUTH, profile=PROFILE, url=broker.url))
        daemon = Daemon(load_setup(site), clock)
        loop = threading.Thread(target=daemon.run, daemon=True)
        loop.start()
        stack.callback(loop.join)
        stack.callback(daemon.stop)

        show(
            f"A real station on a simulated slope. One second here is {SPEED // 60} minutes there."
        )
        until("the first reading", lambda: "green" in office.levels)
        show(f"Its page is at {daemon.page.url if daemon.page else 'no address'}")
        time.sleep(clock.seconds(HOUR))
        say("A storm begins.")
        slope.start_storm()
        until("yellow", lambda: "yellow" in office.levels)
        say("The slope starts to move.")
        slope.start_moving()
        time.sleep(clock.seconds(10 * MINUTE))
        office.disconnect()
        broker.stop()
        say("The broker dies.")
        until("the siren", lambda: slope.relay.pulses)
        say("The relay closes: the siren sounds with no network.")
        until("red", lambda: daemon.ask(snapshot.state).level == "red")
        say(f"RED at the station: {daemon.ask(snapshot.state).reasons[0]}")
        until("the evacuation signal", lambda: any(p[2] > 30 for p in slope.relay.pulses))
        time.sleep(clock.seconds(HOUR))
        waiting = daemon.ask(snapshot.state).unsent
        stored = daemon.ask(lambda station: station.outside.outbox.sent) + waiting
        say(f"The broker returns. {waiting} readings wait in the station's database.")
        broker.start()
        office.connect(broker.port)
        until("the red alarm", lambda: "red" in office.levels)
        until(
            "the backlog", lambda: office.readings.issuperset(range(stored - waiting + 1, stored))
        )
        say("The backlog has arrived, after the alarm. Red stays until a person clears it.")
