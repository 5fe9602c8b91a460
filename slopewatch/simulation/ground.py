"""A simulated slope: its rain, its movement, and what a receiver on it would send."""

import random
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import cos, log, radians, sin

from agent.clock import Clock
from firmware_bridge.simulators import SimulatedReceiver
from rules.times import HOUR, SECOND

RAIN_MM_PER_HOUR = 48.0
RAINS_FOR = 5 * HOUR
FAILS_AFTER = 5 * HOUR
EPOCHS_A_SECOND = 30  # at most, in real time


class Ground:
    """Dry and still until told otherwise."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._rain_from: int | None = None
        self._moves_from: int | None = None

    def start_storm(self) -> None:
        self._rain_from = self._clock.ticks()

    def start_moving(self) -> None:
        self._moves_from = self._clock.ticks()

    def rain_mm(self) -> float:
        return RAIN_MM_PER_HOUR * min(self._since(self._rain_from), RAINS_FOR) / HOUR

    def moved_mm(self) -> float:
        """Inverse velocity falls in a straight line to zero, as before a real collapse."""
        return -150 * log(max(1 - self._since(self._moves_from) / FAILS_AFTER, 1e-3))

    @contextmanager
    def carrying(self, azimuths: Mapping[SimulatedReceiver, float]) -> Iterator[None]:
        """Meanwhile each receiver sends its position, which slides in its own direction."""
        stopped = threading.Event()
        sender = threading.Thread(target=self._send_epochs, args=(azimuths, stopped), daemon=True)
        sender.start()
        try:
            yield
        finally:
            stopped.set()
            sender.join()

    def _since(self, start: int | None) -> int:
        return 0 if start is None else self._clock.ticks() - start

    def _send_epochs(
        self, azimuths: Mapping[SimulatedReceiver, float], stopped: threading.Event
    ) -> None:
        noise = random.Random(1)
        while not stopped.wait(max(self._clock.seconds(SECOND), 1 / EPOCHS_A_SECOND)):
            for receiver, azimuth in azimuths.items():
                east, north = (self.moved_mm() * part(radians(azimuth)) for part in (sin, cos))
                receiver.send(
                    self._clock.wall() // SECOND * SECOND,
                    east + noise.gauss(0, 3),
                    north + noise.gauss(0, 3),
                    noise.gauss(0, 6),
                )
