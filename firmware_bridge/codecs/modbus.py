"""Modbus frames. A message here is the unit address, the function code and its data."""

import struct

from pymodbus.framer.base import FramerRTU, FramerSocket

READ_COILS, WRITE_COIL = 1, 5
READ_REGISTERS = {"holding": 3, "input": 4}
EXCEPTION = 0x80  # added to the function code of a refusal

_RTU = FramerRTU(is_request=False, get_mcb=None)
_TCP = FramerSocket(is_request=False, get_mcb=None)


def request(unit: int, function: int, first: int, second: int) -> bytes:
    """Packed here since pymodbus's coil request cannot carry the length of a timed pulse."""
    return struct.pack(">BBHH", unit, function, first, second)


def rtu_frame(message: bytes) -> bytes:
    return _RTU.intern_encode(message, 0)


def tcp_frame(message: bytes, transaction: int) -> bytes:
    return _TCP.intern_encode(message, transaction)


def rtu_reply(received: bytes, asked: bytes) -> bytes | None:
    """The answer to `asked`, if it has come, amid any noise, echo or other units' replies.

    pymodbus's own search is not used: it stops at a false start and logs each byte of noise.
    """
    unit, function = asked[:2]
    start = -1
    while (start := received.find(unit, start + 1, max(0, len(received) - 4))) >= 0:
        if received[start + 1] == function | EXCEPTION:
            end = start + 3
        elif received[start + 1] == function:
            end = start + (6 if function == WRITE_COIL else 3 + received[start + 2])
        else:
            continue
        if end + 2 <= len(received) and rtu_frame(received[start:end]) == received[start : end + 2]:
            return received[start:end]
    return None


def tcp_reply(received: bytes, asked: bytes, transaction: int) -> bytes | None:
    """The answer to `asked`, if it has come. Some servers do not echo the unit address."""
    header = transaction.to_bytes(2) + b"\0\0\0"
    start = -1
    while (start := received.find(header, start + 1, max(0, len(received) - 4))) >= 0:
        length, _, function = received[start + 5 : start + 8]
        if length >= 3 and function & ~EXCEPTION == asked[1]:
            frame = received[start : start + 6 + length]
            if message := _TCP.intern_decode(frame)[3]:
                return message
    return None
