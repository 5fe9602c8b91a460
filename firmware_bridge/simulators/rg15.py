"""A simulated Hydreon RG-15."""

from collections.abc import Callable
from pathlib import Path

from firmware_bridge.simulators.wire import Wire


class SimulatedRg15(Wire):
    """Starts in inches, as its DIP switches can make it do."""

    def __init__(self, total_mm: Callable[[], float], path: str | Path | None = None) -> None:
        super().__init__(path)
        self.total_mm = total_mm
        self.silent = False
        self.metric = False
        self.warning = ""  # such as "LensBad"

    def restart(self) -> None:
        self.metric = False
        self.write(b"Reset N\r\nSW 1.000 2020.07.06\r\n;***\r\nPwrDays 13\r\n")

    def answer(self, heard: bytearray) -> bytes:
        *commands, rest = bytes(heard).split(b"\n")
        heard[:] = rest
        if self.silent:
            return b""
        return "".join(self._obey(command.decode("latin-1")) for command in commands).encode()

    def _obey(self, command: str) -> str:
        if command in ("M", "I"):
            self.metric = command == "M"
        if command in ("P", "C", "H", "L", "M", "I"):
            return f"{command.lower()}\r\n"
        if command != "R":
            return ""
        if self.metric:
            zero, total, rate = " 0.00 mm", f"{self.total_mm():5.2f} mm", " 0.00 mmph"
        else:
            zero, total, rate = "0.000 in", f"{self.total_mm() / 25.4:.3f} in", "0.000 iph"
        line = f"Acc {zero}, EventAcc {zero}, TotalAcc {total}, RInt {rate} {self.warning}"
        return f"{line.rstrip()}\r\n"
