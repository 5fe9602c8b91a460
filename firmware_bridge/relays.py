"""Relays that switch a siren or a barrier. Channels count from 0."""

from typing import TYPE_CHECKING, Protocol

from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import GpioRelay
from firmware_bridge.link import Link

if TYPE_CHECKING:  # a station with no Modbus device never loads pymodbus
    from firmware_bridge.modbus import Bus

__all__ = ["Coil", "GpioRelay", "Lcus", "Relay", "Waveshare"]

_ON, _OFF = 0xFF00, 0x0000
_WAVESHARE_PULSE = 0x0200  # plus the channel; the value is in tenths of a second
_WAVESHARE_MOST_TENTHS = 0x7FFF


class Relay(Protocol):
    timed: bool  # the hardware ends a pulse by itself

    def pulse(self, seconds: float) -> None:
        """Switches on. Unless `timed`, the caller must switch off."""

    def switch(self, on: bool) -> None: ...

    def is_on(self) -> bool | None:
        """None where the state cannot be read back."""


class Coil:
    """Any Modbus coil."""

    timed = False

    def __init__(self, bus: "Bus", address: int, channel: int = 0) -> None:
        self._bus = bus
        self._address = address
        self._channel = channel

    def pulse(self, seconds: float) -> None:
        self.switch(True)

    def switch(self, on: bool) -> None:
        self._bus.write_coil(self._address, self._channel, _ON if on else _OFF)

    def is_on(self) -> bool | None:
        return self._bus.read_coils(self._address, self._channel, 1)[0]


class Waveshare(Coil):
    """Waveshare's Modbus RTU Relay, which times its own pulses."""

    timed = True

    def pulse(self, seconds: float) -> None:
        # Too long a pulse is cut to the board's limit of 54 minutes: refusing it would be silence.
        tenths = max(1, round(min(seconds * 10, _WAVESHARE_MOST_TENTHS)))
        self._bus.write_coil(self._address, _WAVESHARE_PULSE + self._channel, tenths)

    def switch(self, on: bool) -> None:
        super().switch(on)
        # "Off" is not known to cancel a running pulse, but a new pulse is known to replace it.
        if not on and self.is_on():
            self.pulse(0.1)

    def is_on(self) -> bool | None:
        whole_bytes = 8 * (self._channel // 8 + 1)  # from coil 0, as the maker's examples read
        return self._bus.read_coils(self._address, 0, whole_bytes)[self._channel]


class Lcus:
    """The LCUS USB relays, which neither answer nor time anything."""

    timed = False

    def __init__(self, link: Link, channel: int = 0) -> None:
        self._link = link
        self._channel = channel

    def pulse(self, seconds: float) -> None:
        self.switch(True)

    def switch(self, on: bool) -> None:
        if not 0 <= self._channel < 255:
            raise DeviceError(f"{self._link.port}: an LCUS relay has no channel {self._channel}")
        command = bytes((0xA0, self._channel + 1, on))
        self._link.drain()  # notices a board that was replugged
        self._link.write(command + bytes((sum(command) & 0xFF,)))

    def is_on(self) -> bool | None:
        return None
