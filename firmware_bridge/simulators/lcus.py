"""A simulated LCUS USB relay."""

from pathlib import Path

from firmware_bridge.simulators.wire import Wire


class SimulatedLcus(Wire):
    def __init__(self, path: str | Path | None = None) -> None:
        super().__init__(path)
        self.frames: list[bytes] = []
        self._on: dict[int, bool] = {}

    def is_on(self, channel: int = 0) -> bool:
        return self._on.get(channel + 1, False)

    def answer(self, heard: bytearray) -> bytes:
        while len(heard) >= 4:
            if heard[0] == 0xA0 and sum(heard[:3]) % 256 == heard[3]:
                self._on[heard[1]] = bool(heard[2])
                self.frames.append(bytes(heard[:4]))
                del heard[:4]
            else:
                del heard[0]
        return b""
