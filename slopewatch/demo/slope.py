"""A simulated slope, with a receiver, a rain gauge and a siren relay on real ptys."""

import random
import threading
from contextlib import ExitStack
from math import cos, log, radians, sin
from pathlib import Path

from agent.clock import Clock
from firmware_bridge.gauges import PROFILES
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from rules.times import HOUR, MINUTE, SECOND

AZIMUTH = 210
PROFILE = "dfrobot-sen0575"
RAIN_MM_PER_HOUR = 48.0
FAILS_AFTER = 5 * HOUR


class Slope:
    """Dry and still until told otherwise."""

    def __init__(self, clock: Clock, folder: Path, stack: ExitStack) -> None:
        self._clock = clock
        self._rain_from: int | None = None
        self._moves_from: int | None = None
        gauge = PROFILES[PROFILE].total
        assert gauge
        self.relay = SimulatedRelay(now=lambda: clock.ticks() / SECOND)
        counter = SimulatedRegister(gauge, self._rain_mm)
        self.bus = stack.enter_context(
            SimulatedBus({gauge.address: counter, 1: self.relay}, folder / "rs485")
        )
        self.receiver = stack.enter_context(SimulatedReceiver(folder / "gnss"))
        stopped = threading.Event()
        sender = threading.Thread(target=self._send_epochs, args=(stopped,), daemon=True)
        sender.start()
        stack.callback(sender.join)
        stack.callback(stopped.set)

    def start_storm(self) -> None:
        self._rain_from = self._clock.ticks()

    def start_moving(self) -> None:
        self._moves_from = self._clock.ticks()

    def _since(self, start: int | None) -> int:
        return 0 if start is None else self._clock.ticks() - start

    def _rain_mm(self) -> float:
        return RAIN_MM_PER_HOUR * min(self._since(self._rain_from) / HOUR, 5)

    def _send_epochs(self, stopped: threading.Event) -> None:
        noise = random.Random(1)
        while not stopped.wait(self._clock.seconds(MINUTE // 2)):
            # Inverse velocity falls in a straight line to zero, as before a real collapse.
            moved_mm = -150 * log(max(1 - self._since(self._moves_from) / FAILS_AFTER, 1e-3))
            east, north = (moved_mm * part(radians(AZIMUTH)) for part in (sin, cos))
            self.receiver.send(
                self._clock.wall() // SECOND * SECOND,
                east + noise.gauss(0, 3),
                north + noise.gauss(0, 3),
                noise.gauss(0, 6),
            )
