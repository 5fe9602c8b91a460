"""A simulated plot of ground: devices on one bus, and a station to run on them."""

import json
import random
import subprocess
import sys
from contextlib import contextmanager, suppress

import yaml

from agent.control import NotRunning, ask_status
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from firmware_bridge.simulators.receiver import nmea_epoch
from rules.times import SECOND
from tests.rig import HandClock, Rig, stored_events, stored_rows, wait_for, write_site

FLOODED = {"name": "flooded", "level": "red", "when": ["W.value > 50"]}


class Plot:
    """Add devices and keys, then run `rig()` or `process()`. Sensors read from `values`."""

    def __init__(self, folder, stack):
        self.folder, self.data = folder, folder / "site-data"
        self.plug = stack.enter_context
        self.clock = HandClock()
        self.relay = SimulatedRelay(lambda: self.clock.elapsed / SECOND)
        self.bus = self.plug(SimulatedBus({1: self.relay}, folder / "bus"))
        self.values, self.units = {}, {}
        self.keys = {"sensors": {}, "siren": {"relay": "waveshare", "port": self.bus.port}}
        self._noise = random.Random(1)

    def sensor(self, name, kind, value=0.0, scale=0.1, type="i32", **keys):
        address = len(self.bus.devices) + 1
        self.values[name] = value
        register = Register(address, 0, type=type, scale=scale)
        unit = SimulatedRegister(register, lambda: self.values[name])
        self.units[name] = self.bus.devices[address] = unit
        wiring = {"port": self.bus.port, "address": address, "register": 0, "type": type}
        self.keys["sensors"][name] = {"kind": kind, "scale": scale, **wiring, **keys}

    def well(self, every="10s"):
        """A water level W, which is red above 50."""
        self.sensor("W", "level", 1, every=every)
        self.rule(**FLOODED)

    def receiver(self, name="G", **keys):
        receiver = self.plug(SimulatedReceiver(self.folder / name))
        self.keys["sensors"][name] = {"kind": "gnss", "port": receiver.port, "azimuth": 0, **keys}
        return receiver

    def rule(self, name, level, when):
        self.keys.setdefault("rules", []).append({"name": name, "level": level, "when": when})

    @property
    def site(self):
        return self.folder / "site.yaml"

    def write(self):
        return write_site(self.folder, yaml.safe_dump(json.loads(json.dumps(self.keys))))

    def rig(self):
        return Rig(self.write(), self.clock)

    @contextmanager
    def process(self, *python):
        """On the real clock, and killed at the end. `python` replaces `python -m slopewatch`."""
        command = python or (sys.executable, "-m", "slopewatch")
        process = subprocess.Popen([*command, "run", self.write()])
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def status(self):
        """Of a `process`, once it answers."""

        def answer():
            with suppress(NotRunning):
                return ask_status(self.data)

        return wait_for(answer)

    def faults(self):
        return {fault.fault: fault.text for fault in self.status().faults}

    def still(self, time, north_mm=0.0, **fix):
        """An epoch with the scatter of a real antenna."""
        east, north = self._noise.gauss(0, 1), self._noise.gauss(north_mm, 1)
        return nmea_epoch(time, east, north, 0, **fix)

    def stream(self, rig, receiver, count, epoch=None, step=5 * SECOND):
        """`epoch` gives the bytes for a time."""
        for _ in range(count):
            rig.send(receiver, (epoch or self.still)(self.clock.wall()))
            rig.advance(step)

    def readings(self, name):
        return [row.reading for row in stored_rows(self.site) if row.sensor == name]

    def levels(self):
        return [alarm["level"] for alarm in stored_events(self.site, "alarm")]

    def announced(self, key):
        """Whether each event about that fault began or ended it."""
        return [e["active"] for e in stored_events(self.site, "fault") if e["fault"] == key]
