"""A simulated RTK receiver that wanders about one place."""

import math
import struct
from datetime import UTC, datetime
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Literal

from firmware_bridge.epoch import Fix
from firmware_bridge.simulators.wire import Wire

LAT, LON, HEIGHT = 30.0, 110.0, 500.0
BASELINE = (120.0, -45.0, 30.0)  # metres east, north and up from the base to that place
_GEOID = -20.0
# A degree at 30° on WGS 84, lengthened for the height.
_MM_PER_DEGREE_NORTH = 110_852_442 * (1 + HEIGHT / 6_351_377)
_MM_PER_DEGREE_EAST = 96_486_280 * (1 + HEIGHT / 6_383_481)
_GGA_QUALITY = {Fix.NONE: 0, Fix.SINGLE: 1, Fix.DGPS: 2, Fix.FLOAT: 5, Fix.FIXED: 4}
_RMC_MODE = {Fix.NONE: "N", Fix.SINGLE: "A", Fix.DGPS: "D", Fix.FLOAT: "F", Fix.FIXED: "R"}
_CARRIER = {Fix.FLOAT: 1, Fix.FIXED: 2}


class SimulatedReceiver(Wire):
    def __init__(
        self,
        path: str | Path | None = None,
        tcp: bool = False,
        protocol: Literal["nmea", "ubx"] = "nmea",
    ) -> None:
        super().__init__(path, tcp)
        self.heard = b""  # the last bytes that a driver sent
        self._encode = nmea_epoch if protocol == "nmea" else ubx_epoch

    def send(
        self, time_ms: int, east_mm: float, north_mm: float, up_mm: float, fix: Fix = Fix.FIXED
    ) -> None:
        self.write(self._encode(time_ms, east_mm, north_mm, up_mm, fix))

    def answer(self, heard: bytearray) -> bytes:
        self.heard = bytes(heard)
        return super().answer(heard)


def sentence(body: str) -> bytes:
    return f"${body}*{reduce(xor, body.encode(), 0):02X}\r\n".encode()


def ubx_frame(message_class: int, message_id: int, payload: bytes) -> bytes:
    body = struct.pack("<BBH", message_class, message_id, len(payload)) + payload
    a = b = 0
    for byte in body:
        a = (a + byte) % 256
        b = (b + a) % 256
    return b"\xb5\x62" + body + bytes((a, b))


def nmea_epoch(
    time_ms: int, east_mm: float, north_mm: float, up_mm: float, fix: Fix = Fix.FIXED
) -> bytes:
    """RMC and GGA, as a ZED-F9P writes them in high-precision mode."""
    lat, lon, height = _place(east_mm, north_mm, up_mm)
    when = datetime.fromtimestamp(time_ms // 1000, UTC)
    clock = f"{when:%H%M%S}.{time_ms % 1000 // 10:02}"
    place = f"{_minutes(lat, 2)},N,{_minutes(lon, 3)},E" if fix else ",,,"
    status, age = "A" if fix else "V", "1.0" if fix >= Fix.DGPS else ""
    rmc = f"GNRMC,{clock},{status},{place},0.004,,{when:%d%m%y},,,{_RMC_MODE[fix]},V"
    heights = f"{height - _GEOID:.3f},M,{_GEOID:.3f},M"
    gga = f"GNGGA,{clock},{place},{_GGA_QUALITY[fix]},12,0.55,{heights},{age},0000"
    return sentence(rmc) + sentence(gga)


def ubx_epoch(
    time_ms: int, east_mm: float, north_mm: float, up_mm: float, fix: Fix = Fix.FIXED
) -> bytes:
    """NAV-PVT, NAV-HPPOSLLH and NAV-RELPOSNED version 1."""
    lat, lon, height = _place(east_mm, north_mm, up_mm)
    week_ms = (time_ms - 315_964_800_000 + 18_000) % 604_800_000
    when = datetime.fromtimestamp(time_ms // 1000, UTC).timetuple()[:6]
    coarse, fine = zip(
        _split(lon * 1e9, 100), _split(lat * 1e9, 100), _split(height * 1e4, 10), strict=True
    )
    flags = bool(fix) | (fix >= Fix.DGPS) << 1
    carrier = _CARRIER.get(fix, 0)

    pvt = bytearray(92)
    struct.pack_into("<IH5BB", pvt, 0, week_ms, *when, 7)
    struct.pack_into("<iBB", pvt, 16, time_ms % 1000 * 10**6, 3 if fix else 0, flags | carrier << 6)
    struct.pack_into("<3i", pvt, 24, *coarse)
    pvt[78] = 2 if fix else 1  # corrections under a second old, or no position

    precise = bytearray(36)
    struct.pack_into("<BI3i", precise, 3, not fix, week_ms, *coarse)
    struct.pack_into("<3b", precise, 24, *fine)

    relative = bytearray(64)
    struct.pack_into("<B3xI", relative, 0, 1, week_ms)
    relative[60] = flags | bool(carrier) << 2 | carrier << 3
    if carrier:
        east, north, up = BASELINE
        vector_mm = (north * 1e3 + north_mm, east * 1e3 + east_mm, -up * 1e3 - up_mm)
        coarse, fine = zip(*(_split(mm * 10, 100) for mm in vector_mm), strict=True)
        struct.pack_into("<3i", relative, 8, *coarse)
        struct.pack_into("<3b", relative, 32, *fine)
    payloads = {0x07: pvt, 0x14: precise, 0x3C: relative}
    return b"".join(ubx_frame(0x01, number, bytes(data)) for number, data in payloads.items())


def _place(east_mm: float, north_mm: float, up_mm: float) -> tuple[float, float, float]:
    lat, lon = LAT + north_mm / _MM_PER_DEGREE_NORTH, LON + east_mm / _MM_PER_DEGREE_EAST
    return lat, lon, HEIGHT + up_mm / 1000


def _minutes(degrees: float, digits: int) -> str:
    whole, steps = divmod(round(degrees * 60e7), 60 * 10**7)
    return f"{whole:0{digits}}{steps / 1e7:010.7f}"


def _split(value: float, per_unit: int) -> tuple[int, int]:
    """Whole units and the remainder, both with the sign of the value."""
    units = math.trunc(round(value) / per_unit)
    return units, round(value) - units * per_unit
