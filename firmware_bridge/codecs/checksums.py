"""The checksums of NMEA, UBX and RTCM3, without a Python step for each byte."""

from functools import cache

_CRC24Q = 0x1864CFB
_CRC_BITS = 24
_LONGEST_RTCM3 = 1029


def running_xor(buffer: bytes) -> bytes:
    """The XOR of bytes (a, b] of the buffer is that of places a and b of this."""
    import numpy as np  # only once a receiver is read

    return np.bitwise_xor.accumulate(np.frombuffer(buffer, np.uint8)).tobytes()


def running_sums(buffer: bytes) -> tuple[bytes, bytes]:
    """The two sums of Fletcher's checksum, from the buffer's start to each byte."""
    import numpy as np

    first = np.add.accumulate(np.frombuffer(buffer, np.uint8), dtype=np.uint8)
    return first.tobytes(), np.add.accumulate(first, dtype=np.uint8).tobytes()


def fletcher(sums: tuple[bytes, bytes], after: int, last: int) -> tuple[int, int]:
    """Of bytes (after, last], from their buffer's `running_sums`."""
    first, second = sums
    before = first[after]
    return (
        (first[last] - before) & 0xFF,
        (second[last] - second[after] - (last - after) * before) & 0xFF,
    )


def crc24q_holds(frame: bytes) -> bool:
    """A sound frame is a multiple of the polynomial, so each bit of the remainder is even."""
    bits = int.from_bytes(frame)
    for mask in _parity_masks():  # noqa: SIM110, as a generator would take a third longer
        if (bits & mask).bit_count() & 1:
            return False
    return True


@cache
def _parity_masks() -> list[int]:
    """Mask k picks the bits of a frame that set the remainder's top bit after k more steps.

    Those 24 top bits are all zero only if the remainder is.
    """
    tops, power = 0, 1
    for place in range(8 * _LONGEST_RTCM3 + _CRC_BITS):
        top = power >> _CRC_BITS - 1
        tops |= top << place
        power = power << 1 ^ _CRC24Q * top
    return [tops >> steps for steps in range(_CRC_BITS)]
