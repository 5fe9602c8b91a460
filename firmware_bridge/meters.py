"""Sensors that give one number when asked. A rain gauge gives its running total."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from firmware_bridge.codecs import rg15
from firmware_bridge.errors import DeviceError
from firmware_bridge.gauges import Register
from firmware_bridge.gpio import Contact
from firmware_bridge.link import Link

if TYPE_CHECKING:  # a station with no Modbus device never loads pymodbus
    from firmware_bridge.modbus import Bus

_MOST_WORDS = 16  # in one request, so that a slow line is soon free again
_RG15_TIMEOUT_S = 1.0
_RG15_MOST_BYTES = 4096
_DEBOUNCE_S = 0.1


@dataclass(frozen=True)
class Sample:
    value: float
    warning: str = ""


class Meter(Protocol):
    def read(self) -> Sample: ...


class RegisterMeter:
    def __init__(self, bus: "Bus", register: Register) -> None:
        self._bus = bus
        self._register = register

    def read(self) -> Sample:
        return Sample(read_together(self._bus, [self._register])[0])


def read_together(bus: "Bus", registers: Sequence[Register]) -> list[float]:
    """Scaled values in the order given, with one request for each run of adjacent registers."""
    values = {}
    for run in _runs(registers):
        first = run[0]
        count = max(each.register + each.words for each in run) - first.register
        data = bus.read_registers(first.address, first.function, first.register, count)
        for each in run:
            values[each] = each.decode(data[2 * (each.register - first.register) :])
            if not math.isfinite(values[each]):
                raise bus.error(
                    each.address,
                    f"holds no number in register {each.register}; "
                    "check the sensor, the type and the word order",
                )
    return [values[each] for each in registers]


def _runs(registers: Sequence[Register]) -> list[list[Register]]:
    runs: list[list[Register]] = []
    for each in sorted(registers, key=lambda r: (r.address, r.function, r.register)):
        last = runs[-1][-1] if runs else None
        if (
            last
            and (last.address, last.function) == (each.address, each.function)
            and each.register <= last.register + last.words
            and each.register + each.words <= runs[-1][0].register + _MOST_WORDS
        ):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


class Rg15:
    """Hydreon's optical gauge."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._configured = False

    def read(self) -> Sample:
        unasked = self._link.drain()
        configured = self._configured and self._link.is_open and not rg15.has_restarted(unasked)
        self._configured = False
        self._link.write(rg15.READ if configured else rg15.SETTINGS + rg15.READ)
        deadline = time.monotonic() + _RG15_TIMEOUT_S
        received = b""
        while len(received) < _RG15_MOST_BYTES and (left := deadline - time.monotonic()) > 0:
            received += self._link.read(left)
            if (total_mm := rg15.total_mm(received)) is not None:
                self._configured = not rg15.has_restarted(received)
                return Sample(total_mm, rg15.warning(unasked + received))
        if received:
            advice = "what arrives is no RG-15 reading; check the port and the baud rate"
        else:
            advice = "the RG-15 does not answer; check its power, the baud rate, and TX and RX"
        raise DeviceError(f"{self._link.port}: {advice}")


class ReedSwitch:
    """A tipping bucket between a GPIO pin and ground. Counts from the first `read`."""

    def __init__(self, port: str, mm_per_tip: float) -> None:
        self._contact = Contact(port)
        self._mm_per_tip = mm_per_tip
        self._tips = 0
        self._last_edge_s = -math.inf

    def read(self) -> Sample:
        lost_before = self._contact.lost_edges
        for time_s, closed in self._contact.edges():
            # The contact bounces as it opens too, so a tip is a closing after stillness.
            if closed and time_s - self._last_edge_s >= _DEBOUNCE_S:
                self._tips += 1
            self._last_edge_s = time_s
        lost = self._contact.lost_edges > lost_before
        warning = (
            "tips may have been missed; check the switch and cable for chatter" if lost else ""
        )
        return Sample(self._tips * self._mm_per_tip, warning)

    def close(self) -> None:
        self._contact.close()
