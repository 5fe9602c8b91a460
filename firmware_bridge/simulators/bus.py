"""Simulated Modbus units, on RS-485 or behind a TCP gateway."""

import math
import struct
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from firmware_bridge.gauges import Register
from firmware_bridge.simulators.wire import Wire

_NO_FUNCTION, _NO_ADDRESS, _BAD_VALUE = 1, 2, 3
_REQUEST_BYTES = 8  # on RTU, for each of the functions 1 to 6


class SimulatedRegister:
    """A gauge or any other sensor. An integer wraps at the register's width."""

    def __init__(self, register: Register, value: Callable[[], float]) -> None:
        self.register = register
        self.value = value
        self.silent = False

    def words(self, function: int) -> dict[int, bytes]:
        """What this Modbus function can read, by register number."""
        register = self.register
        if function != (3 if register.function == "holding" else 4):
            return {}
        raw = self.value() / register.scale
        if register.type == "f32":
            data = struct.pack(">f", raw)
        else:
            bits = int(register.type[1:])
            data = (round(raw) % 2**bits).to_bytes(bits // 8)
        words = [data[at : at + 2] for at in range(0, len(data), 2)]
        if register.word_order == "low_first":
            words.reverse()
        return dict(enumerate(words, register.register))


class SimulatedRelay:
    """An eight-channel Waveshare board, whose relays are also plain coils."""

    CHANNELS = 8

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self.silent = False
        self.off_cancels_pulse = True  # not known of the real board
        self.frames: list[bytes] = []  # each write request, as an RTU frame
        self.pulses: list[tuple[float, int, float]] = []  # time, channel, seconds
        self.closings = [0] * self.CHANNELS
        self._now = now
        self._on_until = [-math.inf] * self.CHANNELS

    def is_on(self, channel: int = 0) -> bool:
        return self._now() < self._on_until[channel]

    def reply(self, request: bytes) -> bytes | int:
        """The reply's data, or an exception code."""
        _, function, first, value = struct.unpack(">BBHH", request)
        if function == 1:
            if not value or first + value > self.CHANNELS:
                return _NO_ADDRESS
            return bytes((1, sum(self.is_on(first + n) << n for n in range(value))))
        if function != 5:
            return _NO_FUNCTION
        self.frames.append(request + _crc(request))
        mode, channel = divmod(first, 256)
        if mode not in (0, 2) or channel >= self.CHANNELS:
            return _NO_ADDRESS
        was_on = self.is_on(channel)
        if mode == 2 and 0 < value <= 0x7FFF:
            self._on_until[channel] = self._now() + value / 10
            self.pulses.append((self._now(), channel, value / 10))
        elif mode == 2 or value not in (0xFF00, 0):
            return _BAD_VALUE
        elif value:
            self._on_until[channel] = math.inf
        elif self.off_cancels_pulse or self._on_until[channel] == math.inf:
            self._on_until[channel] = -math.inf
        self.closings[channel] += bool(value) and not was_on
        return request[2:]


Device = SimulatedRegister | SimulatedRelay | Sequence[SimulatedRegister]


class SimulatedBus(Wire):
    """`devices` is by unit address. A list of registers is one unit that has them all."""

    def __init__(
        self, devices: Mapping[int, Device], path: str | Path | None = None, tcp: bool = False
    ) -> None:
        super().__init__(path, tcp)
        self.devices = dict(devices)
        self.requests = 0

    def answer(self, heard: bytearray) -> bytes:
        return self._answer_tcp(heard) if self._tcp else self._answer_rtu(heard)

    def _answer_rtu(self, heard: bytearray) -> bytes:
        replies = b""
        while len(heard) >= _REQUEST_BYTES:
            request = bytes(heard[:6])
            if _crc(request) != heard[6:_REQUEST_BYTES]:
                del heard[0]
                continue
            del heard[:_REQUEST_BYTES]
            if reply := self._reply(request):
                replies += reply + _crc(reply)
        return replies

    def _answer_tcp(self, heard: bytearray) -> bytes:
        replies = b""
        while len(heard) >= (end := 6 + int.from_bytes(heard[4:6])):
            header, request = bytes(heard[:4]), bytes(heard[6:end])
            del heard[:end]
            if len(request) == 6 and (reply := self._reply(request)):
                replies += header + len(reply).to_bytes(2) + reply
        return replies

    def _reply(self, request: bytes) -> bytes:
        self.requests += 1
        unit, function = request[:2]
        device = self.devices.get(unit, ())
        if isinstance(device, SimulatedRelay):
            if device.silent:
                return b""
            data = device.reply(request)
        else:
            registers = [device] if isinstance(device, SimulatedRegister) else device
            if not registers or any(each.silent for each in registers):
                return b""
            data = _read_registers(registers, request)
        if isinstance(data, int):
            return bytes((unit, function | 0x80, data))
        return request[:2] + data


def _read_registers(registers: Sequence[SimulatedRegister], request: bytes) -> bytes | int:
    _, function, first, count = struct.unpack(">BBHH", request)
    words = {number: word for each in registers for number, word in each.words(function).items()}
    if not words:
        return _NO_FUNCTION
    wanted = range(first, first + count)
    if not all(number in words for number in wanted):
        return _NO_ADDRESS
    return bytes((2 * count,)) + b"".join(words[number] for number in wanted)


def _crc(message: bytes) -> bytes:
    crc = 0xFFFF
    for byte in message:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc.to_bytes(2, "little")
