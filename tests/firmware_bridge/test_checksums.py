import random

from firmware_bridge.codecs.checksums import crc24q_holds, fletcher, running_sums
from firmware_bridge.simulators.receiver import ubx_frame


def with_crc24q(message):
    """By long division, as RTCM 10403 defines it."""
    rest = int.from_bytes(message) << 24
    while rest >> 24:
        rest ^= 0x1864CFB << rest.bit_length() - 25
    return message + rest.to_bytes(3)


def test_the_catalogued_check_value_of_crc24q_holds():
    assert crc24q_holds(b"123456789\xcd\xe7\x03")


def test_crc24q_takes_frames_of_any_length_and_misses_no_flipped_bit():
    chance = random.Random(1)
    for length in (3, 4, 22, 255, 1026):
        frame = with_crc24q(b"\xd3" + chance.randbytes(length - 1))
        assert crc24q_holds(frame)
        flipped = (int.from_bytes(frame) ^ 1 << bit for bit in range(8 * len(frame)))
        assert not any(crc24q_holds(each.to_bytes(len(frame))) for each in flipped)


def test_fletchers_sums_do_not_depend_on_what_came_before_the_frame():
    chance = random.Random(2)
    for length in (0, 1, 92, 300, 4095):
        before = chance.randbytes(chance.randrange(1000))
        buffer = before + ubx_frame(1, 7, chance.randbytes(length))
        found = fletcher(running_sums(buffer), len(before) + 1, len(buffer) - 3)
        assert bytes(found) == buffer[-2:]
