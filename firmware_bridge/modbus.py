"""A Modbus master: RTU on a serial link, Modbus TCP on tcp://."""

import re
import struct
import time

from firmware_bridge.codecs import modbus as codec
from firmware_bridge.errors import DeviceError
from firmware_bridge.link import Link

# One attempt and a short wait, because the siren's relay may be next in line.
_SERIAL_TIMEOUT_S = 0.3
_TCP_TIMEOUT_S = 1.0
_QUIET_AFTER_TIMEOUT_S = 0.1
_BITS_PER_BYTE = 11
_MOST_BYTES = 1024  # four of the longest frames; more is a flood
_GNSS = re.compile(rb"\$G[A-Z]{4},|\xb5\x62\x01")
_REFUSALS = {
    1: "does not have that function; check holding or input",
    2: "has no such register or coil; check its number, which counts from 0",
    3: "refused the value or count; check the type, or the kind of relay",
    4: "reports a failure of its own",
    6: "is busy",
    10: "cannot be reached by its gateway; check the gateway's settings",
    11: "does not answer its gateway; check the address, baud rate and wiring",
}


class Bus:
    """For one thread at a time. Every failure is a DeviceError."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self._transaction = 0
        self._free_at = 0.0
        self._unanswered: dict[int, bytes] = {}

    def read_registers(self, address: int, function: str, first: int, count: int) -> bytes:
        reply = self._ask(address, codec.READ_REGISTERS[function], first, count)
        return self._counted(address, reply, 2 * count)

    def read_coils(self, address: int, first: int, count: int) -> list[bool]:
        reply = self._ask(address, codec.READ_COILS, first, count)
        bits = int.from_bytes(self._counted(address, reply, (count + 7) // 8), "little")
        return [bool(bits >> coil & 1) for coil in range(count)]

    def write_coil(self, address: int, coil: int, value: int) -> None:
        if self._ask(address, codec.WRITE_COIL, coil, value) != struct.pack(">HH", coil, value):
            raise self.error(address, "did not confirm the command; check the kind of relay")

    def error(self, address: int, what: str) -> DeviceError:
        return DeviceError(f"{self.link.port}: unit {address} {what}")

    def _counted(self, address: int, reply: bytes, size: int) -> bytes:
        if reply[0] != size or len(reply) != 1 + size:
            raise self.error(
                address, f"sent {len(reply) - 1} bytes for {size}; check the register and its type"
            )
        return reply[1:]

    def _ask(self, address: int, function: int, first: int, second: int) -> bytes:
        try:
            request = codec.request(address, function, first, second)
        except struct.error as error:
            raise self.error(address, "or its register is out of Modbus's range") from error
        overdue = self._unanswered.pop(address, request)
        reply = self._exchange(request)
        if overdue != request and overdue[1] == function:
            # An RTU reply does not name its register, so that may have been the overdue one.
            self._free_at = time.monotonic() + _QUIET_AFTER_TIMEOUT_S
            reply = self._exchange(request)
        if reply[1] & codec.EXCEPTION:
            raise self.error(address, _REFUSALS.get(reply[2], f"sent exception {reply[2]}"))
        return reply[2:]

    def _exchange(self, request: bytes) -> bytes:
        if (wait := self._free_at - time.monotonic()) > 0:
            time.sleep(wait)
        unasked = self.link.drain()
        if self.link.scheme == "serial":
            return self._exchange_rtu(request, unasked)
        self._transaction = self._transaction % 0xFFFF + 1
        self.link.write(codec.tcp_frame(request, self._transaction))
        deadline = time.monotonic() + _TCP_TIMEOUT_S
        received = b""
        while data := self._more(received, deadline):
            received += data
            if reply := codec.tcp_reply(received, request, self._transaction):
                return reply
        self.link.close()  # it may be half open
        raise self._unheard(request[0], unasked + received)

    def _exchange_rtu(self, request: bytes, unasked: bytes) -> bytes:
        self.link.write(codec.rtu_frame(request))
        byte_s = _BITS_PER_BYTE / max(self.link.baud, 1)
        deadline = time.monotonic() + _SERIAL_TIMEOUT_S + 8 * byte_s
        received = b""
        while data := self._more(received, deadline + min(len(received), 64) * byte_s):
            received += data
            if reply := codec.rtu_reply(received, request):
                # The silence between frames: Modbus over serial line 1.02, section 2.5.1.1.
                self._free_at = time.monotonic() + max(3.5 * byte_s, 0.00175)
                return reply
        self._unanswered[request[0]] = request
        self._free_at = time.monotonic() + _QUIET_AFTER_TIMEOUT_S
        raise self._unheard(request[0], unasked + received)

    def _more(self, received: bytes, deadline: float) -> bytes:
        left = deadline - time.monotonic()
        if left <= 0 or len(received) >= _MOST_BYTES:
            return b""
        return self.link.read(left, _MOST_BYTES)

    def _unheard(self, address: int, received: bytes) -> DeviceError:
        if _GNSS.search(received):
            what = "is not here: a GNSS receiver's NMEA or UBX arrives; are two ports swapped?"
        elif self.link.scheme != "serial":
            what = "does not answer; check its address, and that the server speaks Modbus TCP"
        elif received:
            what = (
                f"sent no valid reply; check the baud rate ({self.link.baud}), parity and "
                "termination, and that no other unit has this address"
            )
        else:
            what = (
                f"does not answer; check its power, its address, the baud rate ({self.link.baud}) "
                "and the wiring (A and B may be swapped)"
            )
        return self.error(address, what)
