"""Feeds each wire parser mutated input: `python benchmarks/fuzz.py [--inputs N] [PARSER ...]`.

After each input a good frame must still be read, and no buffer may have grown past one frame.
Half the mutants get a new checksum, so that they reach the code behind it.
"""

import argparse
import math
import random
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import xor

from firmware_bridge.codecs import modbus, rg15
from firmware_bridge.epoch import Fix
from firmware_bridge.gnss import Decoder
from firmware_bridge.simulators.receiver import nmea_epoch, ubx_epoch, ubx_frame

MOST_PENDING = 10_250
SEED_MS = 1_700_000_000_000  # 2023-11-14 22:13:20
GOOD_MS = (1_717_220_999_000, 1_717_231_777_000)  # 2024-06-01 05:49:59 and 08:49:37
GOOD_CLOCKS = (b"05:49:59", b"08:49:37")
TOKENS = (
    *(b"nan", b"inf", b"1e999", b"-", b"9" * 320, b"$", b"*", b",", b",,", b";", b"\n", b"\0"),
    *(b"\xb5b\x01\x07\xff\x0f", b"\xd3\x03\xff", b'{"class":', b"[" * 1200, b"%", b"null"),
)
TAIL = b" 1 12 0.0024 0.0024 0.0069 0.0008 -0.0013 -0.0024 1.00 12.0\n"
POSITIONS = {
    b"latitude(deg)": b"30.000000011 110.000000022 500.0033",
    b"latitude(d'\")": b"-0 30 00.00012 110 00 00.00034 500.0033",
    b"x-ecef(m)": b"-1890923.1234 5195268.1234 3170623.1234",
    b"e-baseline(m)": b"120.0011 -45.0022 30.0033",
}
TPV = (
    b'{"class":"TPV",%s"status":3,"mode":3,"time":"%s.000Z","lat":30.000000011,'
    b'"lon":110.000000022,"altHAE":500.0033,"dgpsAge":1.0}\r\n'
)


def mutate(rng: random.Random, seed: bytes) -> bytes:
    data = bytearray(seed)
    for _ in range(1 + rng.getrandbits(2)):
        at, span = int(rng.random() * len(data)), 1 + rng.getrandbits(3)
        match rng.getrandbits(3):
            case 0 | 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2 | 3:
                data[at : at + 1] = b"%d" % (rng.random() * 10)
            case 4:
                del data[at : at + span]
            case 5:
                data[at:at] = data[at : at + span]
            case 6:
                data[at : at + span] = rng.choice(TOKENS)
            case _:
                data[at:] = rng.randbytes(span - 1)
    return bytes(data)


def nmea_mutants(rng: random.Random) -> Iterator[bytes]:
    bodies = [line[1:-3] for line in nmea_epoch(SEED_MS, 1, 2, 3).split()]
    bodies.append(b"GNZDA,221320.00,14,11,2023,00,00")
    while True:
        body = mutate(rng, rng.choice(bodies))
        yield b"$%s*%02X\r\n" % (body, reduce(xor, body, 0))
        yield mutate(rng, b"$%s*%02X\r\n" % (bodies[1], reduce(xor, bodies[1])))


def ubx_mutants(rng: random.Random) -> Iterator[bytes]:
    epoch = ubx_epoch(SEED_MS, 1, 2, 3)
    frames = [epoch[:100], epoch[100:144], epoch[144:], ubx_frame(1, 0x3C, bytes(39) + b"\x17")]
    while True:
        frame = rng.choice(frames)
        size = len(frame) - 8
        yield ubx_frame(frame[2], frame[3], mutate(rng, frame[6:-2]).ljust(size, b"\xff")[:size])
        yield mutate(rng, frame)


def rtcm3_mutants(rng: random.Random) -> Iterator[bytes]:
    # Message 1005, the worked example of RTCM 10403.
    frame = bytes.fromhex("d300133ed7d30202980edeef34b4bd62ac0941986f33360b98")
    while True:
        yield mutate(rng, frame * 2)


def rtklib_mutants(rng: random.Random) -> Iterator[bytes]:
    while True:
        column, position = rng.choice(list(POSITIONS.items()))
        header = b"%  GPST  " + column + b"\n"
        yield header + mutate(rng, b"2023/11/14 22:13:38.000 " + position + TAIL)
        yield mutate(rng, header + b"2288 252818.000 " + position + TAIL)


def gpsd_mutants(rng: random.Random) -> Iterator[bytes]:
    while True:
        device = rng.choice((b"", b"", b'"device":"/dev/ttyACM0",'))
        yield mutate(rng, TPV % (device, b"2023-11-14T22:13:20"))


def fuzz_decoder(
    mutants: Callable[[random.Random], Iterator[bytes]], good: list[bytes], rng: random.Random
) -> Iterator[None]:
    decoder = Decoder()
    for number, mutant in enumerate(mutants(rng)):
        data = mutant + good[number % 2]
        cut = int(rng.random() * len(data))
        epochs = decoder.feed(data[:cut]) + decoder.feed(data[cut:])
        assert decoder.pending_bytes <= MOST_PENDING, mutant
        epochs += decoder.pause()
        assert epochs and epochs[-1].time_ms == GOOD_MS[number % 2], mutant
        assert epochs[-1].fix is Fix.FIXED, mutant
        for epoch in epochs:
            numbers = epoch.lat, epoch.lon, epoch.height, epoch.east, epoch.correction_age_s
            assert all(map(math.isfinite, filter(None, numbers))), mutant
        yield


def fuzz_modbus_rtu(rng: random.Random) -> Iterator[None]:
    asked, good = bytes.fromhex("c00400080002"), bytes.fromhex("c004040aea00000964")
    while True:
        mutant = mutate(rng, good)
        if rng.getrandbits(1):
            mutant = modbus.rtu_frame(mutant[:-2])
        reply = modbus.rtu_reply(mutant + good, asked)
        assert reply and len(reply) >= 3 and modbus.rtu_frame(reply) in mutant + good, mutant
        yield


def fuzz_modbus_tcp(rng: random.Random) -> Iterator[None]:
    asked, good = bytes.fromhex("c00400080002"), bytes.fromhex("123400000007c004040aea0000")
    while True:
        mutant = mutate(rng, good)
        reply = modbus.tcp_reply(mutant, asked, 0x1234)
        assert reply is None or (len(reply) >= 3 and reply in mutant), mutant
        assert modbus.tcp_reply(mutant + b"\x56\x78" + good[2:], asked, 0x5678) == good[6:], mutant
        yield


def fuzz_rg15(rng: random.Random) -> Iterator[None]:
    good = b"Acc  0.01 mm, EventAcc  2.07 mm, TotalAcc 54.85 mm, RInt  2.89 mmph\r\n"
    while True:
        mutant = mutate(rng, good)
        assert 0 <= (rg15.total_mm(mutant) or 0) < math.inf, mutant
        assert rg15.total_mm(mutant + b"\r\n" + good) == 54.85, mutant
        yield


_ROWS = [
    b"\n%%  UTC latitude(deg)\n2024/06/01 %s.000 %s%s" % (clock, POSITIONS[b"latitude(deg)"], TAIL)
    for clock in GOOD_CLOCKS
]
_REPORTS = [b"\n" + TPV % (b"", b"2024-06-01T" + clock) for clock in GOOD_CLOCKS]
_SENTENCES = [nmea_epoch(time_ms, 0, 0, 0) for time_ms in GOOD_MS]
PARSERS: dict[str, Callable[[random.Random], Iterator[None]]] = {
    "nmea": partial(fuzz_decoder, nmea_mutants, _SENTENCES),
    "ubx": partial(fuzz_decoder, ubx_mutants, [ubx_epoch(t, 0, 0, 0)[:100] for t in GOOD_MS]),
    "rtcm3": partial(fuzz_decoder, rtcm3_mutants, _SENTENCES),
    "rtklib": partial(fuzz_decoder, rtklib_mutants, _ROWS),
    "gpsd": partial(fuzz_decoder, gpsd_mutants, _REPORTS),
    "modbus-rtu": fuzz_modbus_rtu,
    "modbus-tcp": fuzz_modbus_tcp,
    "rg15": fuzz_rg15,
}


def fuzz(parser: str, inputs: int, seed: int = 1) -> float:
    """Raises at the first failure. Gives the most processor seconds that one input took."""
    steps = PARSERS[parser](random.Random(seed))
    slowest, before = 0.0, time.process_time()
    for _ in range(inputs):
        next(steps)
        now = time.process_time()
        slowest, before = max(slowest, now - before), now
    return slowest


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parsers", nargs="*", default=list(PARSERS), help=", ".join(PARSERS))
    options.add_argument("--inputs", type=int, default=1_000_000)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
    for parser in args.parsers:
        slowest = fuzz(parser, args.inputs, args.seed)
        print(f"{parser}: {args.inputs} inputs passed; slowest {slowest * 1e3:.1f} ms", flush=True)


if __name__ == "__main__":
    main()
