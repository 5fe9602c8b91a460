"""The story: a storm, yellow, the slope moves, the broker dies, and the siren sounds anyway."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from nacl.signing import SigningKey

from agent import snapshot
from agent.clock import FastClock, SystemClock
from agent.daemon import Daemon
from agent.records import stored_records
from agent.remote.signing import public_key
from agent.site_file import load_setup
from agent.status import State
from firmware_bridge.simulators.loopback import reserved_port
from miner.broker import EmbeddedBroker
from miner.hub import enrolment, keys, orders
from miner.hub.service import Hub
from rules.model import MinedRule, Model
from rules.times import HOUR, MINUTE, moment
from slopewatch.demo.slope import AZIMUTH, PROFILE, Slope

SPEED = 900
PATIENCE_S = 45.0
STATION = "demo"

SITE = f"""\
station: {STATION}
sensors:
  DB01: {{kind: gnss, port: gnss, azimuth: {AZIMUTH}, every: 5m}}
  YL01: {{kind: rain, port: rs485, profile: {PROFILE}, every: 5m}}
siren: {{relay: waveshare, port: rs485, address: 1, fallback_after: 20m}}
page: {{listen: "127.0.0.1:0"}}
"""
MODEL = Model(
    name="example",
    rules=(MinedRule("wet week", "yellow", ("YL01.rain_7d >= 130.6", "YL01.rain_24h > 0")),),
)


class Stalled(Exception):
    """The station did not do what the story expects of it."""


class Story:
    def __init__(self, folder: Path, show: Callable[[str], None], stack: ExitStack) -> None:
        self._show = show
        self._clock = FastClock(SystemClock().wall(), SPEED)
        self._notices: list[str] = []
        self._operator = SigningKey.generate()
        self._site = folder / "site.yaml"
        self._site.write_text(SITE)
        self._start_centre(folder / "hub" / "hub.yaml", stack)
        self._slope = Slope(self._clock, folder, stack)
        self._daemon = Daemon(load_setup(self._site), self._clock)
        loop = threading.Thread(target=self._daemon.run, daemon=True)
        loop.start()
        stack.callback(loop.join)
        stack.callback(self._daemon.stop)

    def tell(self) -> None:
        say, until, relay = self._say, self._until, self._slope.relay
        self._show(f"A real station on a simulated slope. A second is {SPEED // 60} minutes there.")
        until("the first reading", lambda: self._state().level == "green")
        self._show(f"Its page is at {self._daemon.page.url if self._daemon.page else 'no address'}")
        say("GREEN. The hub sends a signed model.")
        self._answered(orders.send_model(self._hub.file, STATION, MODEL))
        say("A storm begins. An operator pushes a shorter wait for the siren.")
        self._slope.start_storm()
        changed = self._site.read_text().replace("20m", "10m")
        self._answered(orders.send_settings(self._hub.file, STATION, changed, self._operator))
        until("yellow", lambda: self._notified("YELLOW"))

        say("The slope starts to move.")
        self._slope.start_moving()
        self._pause(10 * MINUTE)
        self._broker.stop()
        say("The broker dies.")
        until("the siren", lambda: relay.pulses)
        say("The relay closes: the siren sounds with no network.")
        until("red", lambda: self._state().level == "red")
        say(f"RED at the station: {self._state().reasons[0]}")
        until("the evacuation signal", lambda: any(seconds > 30 for *_, seconds in relay.pulses))

        self._pause(HOUR)
        waiting, taken = self._state().unsent, _count(self._daemon.setup.site.database)
        say(f"The broker returns. {waiting} readings wait in the station's database.")
        self._broker.start()
        until("the red alarm", lambda: self._notified("RED"))
        until("the backlog", lambda: _count(self._hub.folders[STATION].database) >= taken)
        say("The backlog is in the hub's archive. Red stays until a person clears it.")

    def _start_centre(self, hub_file: Path, stack: ExitStack) -> None:
        # The hub would ask again for what this broker loses, but not within the story's time.
        self._broker = EmbeddedBroker(
            stack.enter_context(reserved_port()),
            admits=lambda name: name != f"slopewatch-{STATION}" or self._hub.listening.is_set(),
        )
        self._broker.start()
        stack.callback(self._broker.stop)
        more = f"notify: {_webhook(self._notice, stack)}\npage: {{listen: off}}\n"
        file = enrolment.create_hub(hub_file, self._broker.url, more=more)
        keys.add_operator(file, "operator", public_key(self._operator))
        enrolment.enroll_station(file, STATION, self._site.parent, self._site)
        self._hub = stack.enter_context(Hub(file))
        self._until("the hub", self._hub.listening.is_set)

    def _notice(self, title: str, text: str) -> None:
        if any(level in title for level in ("YELLOW", "ORANGE", "RED")):
            self._say(f"  To the duty officer: {title}. {text.splitlines()[0]}")
            self._notices.append(title)

    def _notified(self, level: str) -> bool:
        return any(level in title for title in self._notices)

    def _answered(self, sent: orders.Sent) -> None:
        result = orders.outcome(sent, PATIENCE_S)
        if result is None or result.outcome != "applied":
            raise Stalled(result.summary if result else f"no answer to the {sent.kind}")
        self._say(f"  The station answers: {result.summary}")

    def _state(self) -> State:
        return self._daemon.ask(snapshot.state)

    def _say(self, line: str) -> None:
        self._show(f"{moment(self._clock.wall()):%H:%M}  {line}")

    def _pause(self, duration: int) -> None:
        time.sleep(self._clock.seconds(duration))

    def _until(self, what: str, happened: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not happened():
            if time.monotonic() > deadline:
                raise Stalled(f"waited {PATIENCE_S:.0f} s for {what}")
            time.sleep(0.05)


def _count(database: Path) -> int:
    return sum(map(len, stored_records(database, ["DB01", "YL01"]).readings.values()))


def _webhook(notice: Callable[[str, str], None], stack: ExitStack) -> str:
    """Stands in for the duty officer's phone. Returns its Apprise URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            notice(posted["title"], posted["message"])
            self.send_response_only(200)
            self.end_headers()

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"json://127.0.0.1:{server.server_port}"
