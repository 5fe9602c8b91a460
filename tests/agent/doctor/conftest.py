import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from agent.clock import SystemClock
from firmware_bridge.epoch import Fix
from firmware_bridge.gauges import PROFILES
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from firmware_bridge.simulators.receiver import nmea_epoch
from tests.rig import write_site

SITE = """\
retention: {max_mb: 10}
sensors:
  DB01: {kind: gnss, port: gnss}
  YL01: {kind: rain, port: rs485, profile: dfrobot-sen0575}
siren: {relay: waveshare, port: rs485, address: 1}
"""


@pytest.fixture
def pole(tmp_path, monkeypatch):
    """A station's devices, wired as `SITE` says. `site(old, new)` writes it with a change."""
    monkeypatch.setattr(SystemClock, "synchronised", lambda _: pole.synchronised)
    pole = SimpleNamespace(rain_mm=12.5, synchronised=True, relay=SimulatedRelay())
    pole.epoch = lambda now: nmea_epoch(now, now % 7, now % 11, 0, Fix.FIXED)
    pole.site = lambda old="", new="": write_site(tmp_path, SITE.replace(old, new, 1))
    gauge = SimulatedRegister(PROFILES["dfrobot-sen0575"].total, lambda: pole.rain_mm)
    stopped = threading.Event()

    def send():
        while not stopped.wait(0.03):
            pole.receiver.write(pole.epoch(time.time_ns() // 10**6))

    with ExitStack() as stack:
        pole.bus = stack.enter_context(
            SimulatedBus({192: gauge, 1: pole.relay}, tmp_path / "rs485")
        )
        pole.receiver = stack.enter_context(SimulatedReceiver(tmp_path / "gnss"))
        pole.bus.baud, pole.receiver.baud = 9600, 115_200
        sender = threading.Thread(target=send)
        sender.start()
        stack.callback(sender.join)
        stack.callback(stopped.set)
        yield pole
