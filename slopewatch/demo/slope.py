"""The demo's slope, with a receiver, a rain gauge and a siren relay on real ptys."""

from contextlib import ExitStack
from pathlib import Path

from agent.clock import Clock
from firmware_bridge.gauges import PROFILES
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from rules.times import SECOND
from slopewatch.simulation.ground import Ground

AZIMUTH = 210
PROFILE = "dfrobot-sen0575"


class Slope(Ground):
    def __init__(self, clock: Clock, folder: Path, stack: ExitStack) -> None:
        super().__init__(clock)
        gauge = PROFILES[PROFILE].total
        assert gauge
        self.relay = SimulatedRelay(now=lambda: clock.ticks() / SECOND)
        counter = SimulatedRegister(gauge, self.rain_mm)
        self.bus = stack.enter_context(
            SimulatedBus({gauge.address: counter, 1: self.relay}, folder / "rs485")
        )
        self.receiver = stack.enter_context(SimulatedReceiver(folder / "gnss"))
        stack.enter_context(self.carrying({self.receiver: AZIMUTH}))
