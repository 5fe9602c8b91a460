"""u-blox UBX: NAV-PVT, NAV-HPPOSLLH and NAV-RELPOSNED."""

from collections.abc import Callable
from functools import partial
from struct import Struct

from firmware_bridge.codecs.message import MM_PER_DEGREE, Message, midnight_ms, on_earth
from firmware_bridge.epoch import DAY_MS, Fix

_PVT = Struct("<IH5BB4xiBB2x3i42xB")
_HPPOSLLH = Struct("<3xBI3i4x3b")
_RELPOSNED_V0 = Struct("<4xI3i3b13xI")
_RELPOSNED_V1 = Struct("<4xI3i12x3b25xI")
_PAYLOAD = 6

# NAV-PVT gives the age of corrections as a class. These are their upper ends; 12 has none.
_AGE_S = dict(enumerate((1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0, 45.0, 60.0, 90.0, 120.0, 240.0), 1))


def decode(frame: bytes) -> Message | None:
    """Reads a whole frame. Raises ValueError if its values are impossible."""
    read = _MESSAGES.get(frame[2:_PAYLOAD])
    return read(frame) if read else None


def _fix(differential: int, carrier: int) -> Fix:
    return {1: Fix.FLOAT, 2: Fix.FIXED}.get(carrier, Fix.DGPS if differential else Fix.SINGLE)


def _pvt(frame: bytes) -> Message:
    values = _PVT.unpack_from(frame, _PAYLOAD)
    week_ms, year, month, day, hour, minute, second, valid, nanoseconds = values[:9]
    fix_type, flags, lon, lat, height_mm, flags3 = values[9:]
    time_of_day = midnight = None
    # Date valid, time valid and fully resolved; and not a leap second.
    if valid & 7 == 7 and hour < 24 and minute < 60 and second < 60:
        since_midnight = ((hour * 60 + minute) * 60 + second) * 1000 + round(nanoseconds / 1e6)
        days, time_of_day = divmod(since_midnight, DAY_MS)
        midnight = midnight_ms(year, month, day) + days * DAY_MS
    if not flags & 1 or not 2 <= fix_type <= 5 or flags3 & 1:
        return Message("PVT", time_of_day, midnight, Fix.NONE, time_of_week_ms=week_ms)
    # A base (type 5, time only) repeats the position that it was given: never a measured fix.
    fix = _fix(flags & 2, 0 if fix_type == 5 else flags >> 6)
    position = on_earth(lat / 1e7, lon / 1e7, height_mm / 1e3)
    age_s = _AGE_S.get(flags3 >> 1 & 15)
    return Message(
        "PVT", time_of_day, midnight, fix, position, MM_PER_DEGREE / 1e7, age_s, None, week_ms
    )


def _hpposllh(frame: bytes) -> Message:
    flags, week_ms, lon, lat, height, *fine = _HPPOSLLH.unpack_from(frame, _PAYLOAD)
    if flags & 1:
        return Message("HPPOSLLH", time_of_week_ms=week_ms)
    position = on_earth(
        (lat * 100 + fine[1]) / 1e9, (lon * 100 + fine[0]) / 1e9, (height * 10 + fine[2]) / 1e4
    )
    return Message(
        "HPPOSLLH", position=position, resolution_mm=MM_PER_DEGREE / 1e9, time_of_week_ms=week_ms
    )


def _relposned(version: int, layout: Struct, frame: bytes) -> Message | None:
    if frame[_PAYLOAD] != version:
        return None
    week_ms, *parts, flags = layout.unpack_from(frame, _PAYLOAD)
    if flags & 5 != 5:  # without a solution the receiver sends 0, 0, 0 with gnssFixOK set
        return Message("RELPOSNED", time_of_week_ms=week_ms)
    north, east, down = (parts[axis] * 100 + parts[axis + 3] for axis in range(3))
    return Message(
        "RELPOSNED",
        fix=_fix(flags & 2, flags >> 3 & 3),
        baseline=(east / 1e4, north / 1e4, -down / 1e4),
        resolution_mm=0.1,
        time_of_week_ms=week_ms,
    )


# By class, id and payload length.
_MESSAGES: dict[bytes, Callable[[bytes], Message | None]] = {
    bytes((0x01, 0x07, 92, 0)): _pvt,
    bytes((0x01, 0x14, 36, 0)): _hpposllh,
    bytes((0x01, 0x3C, 40, 0)): partial(_relposned, 0, _RELPOSNED_V0),
    bytes((0x01, 0x3C, 64, 0)): partial(_relposned, 1, _RELPOSNED_V1),
}
