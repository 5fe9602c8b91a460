"""NMEA 0183: GGA for the position, RMC and ZDA for the date."""

import math
from functools import lru_cache

from firmware_bridge.codecs.message import MM_PER_DEGREE, Message, midnight_ms, on_earth
from firmware_bridge.epoch import Fix

# Dead reckoning, manual entry and simulation (6 to 8; E, M, S) measure nothing.
_GGA_FIX = {
    b"1": Fix.SINGLE,
    b"2": Fix.DGPS,
    b"3": Fix.SINGLE,
    b"4": Fix.FIXED,
    b"5": Fix.FLOAT,
    b"9": Fix.DGPS,
}
_RMC_FIX = {
    b"": Fix.SINGLE,
    b"A": Fix.SINGLE,
    b"P": Fix.SINGLE,
    b"D": Fix.DGPS,
    b"F": Fix.FLOAT,
    b"R": Fix.FIXED,
}
_SIGN = {b"NE": (1, 1), b"NW": (1, -1), b"SE": (-1, 1), b"SW": (-1, -1)}


def decode(body: bytes) -> Message | None:
    """Reads what lies between "$" and "*". Raises ValueError if it is malformed."""
    read = _SENTENCES.get(body[2:6])
    if read is None or body[:1] == b"P":  # Garmin's $PGRMC is no RMC
        return None
    return read(body.split(b","))


def _gga(fields: list[bytes]) -> Message:
    _, time, lat, ns, lon, ew, quality, _, _, altitude, _, geoid, _, age = fields[:14]
    fix = _GGA_FIX.get(quality)
    if fix is None or not lat:
        return Message("GGA", _time_of_day_ms(time), None, Fix.NONE)
    height = float(altitude) + float(geoid or 0) if altitude else None
    age_s = float(age) if age else None
    if age_s is not None and not math.isfinite(age_s):
        raise ValueError("correction age")
    position, step_mm = _place(lat, ns + ew, lon)
    return Message(
        "GGA", _time_of_day_ms(time), None, fix, on_earth(*position, height), step_mm, age_s
    )


def _rmc(fields: list[bytes]) -> Message | None:
    _, time, status, lat, ns, lon, ew, _, _, day = fields[:10]
    fix = _RMC_FIX.get(fields[12] if len(fields) > 12 else b"")
    if status != b"A" or fix is None:  # a receiver without a fix makes its dates up
        return None
    position, step_mm = _place(lat, ns + ew, lon)
    return Message(
        "RMC", _time_of_day_ms(time), _midnight_ms(day), fix, on_earth(*position, None), step_mm
    )


def _zda(fields: list[bytes]) -> Message | None:
    _, time, day, month, year = fields[:5]
    if not (time and day):
        return None
    return Message("ZDA", _time_of_day_ms(time), midnight_ms(int(year), int(month), int(day)))


_SENTENCES = {b"GGA,": _gga, b"RMC,": _rmc, b"ZDA,": _zda}


# The sentences of an epoch repeat its time and place, hence the small caches.
@lru_cache(maxsize=4)
def _place(lat: bytes, quadrant: bytes, lon: bytes) -> tuple[tuple[float, float], float]:
    """(Latitude, longitude) from ddmm.mmm, and the step of the last decimal in millimetres."""
    lat_degrees, lat_minutes = divmod(float(lat), 100)
    lon_degrees, lon_minutes = divmod(float(lon), 100)
    if not (lat_minutes < 60 and lon_minutes < 60 and quadrant in _SIGN):
        raise ValueError("position")
    north, east = _SIGN[quadrant]
    place = north * (lat_degrees + lat_minutes / 60), east * (lon_degrees + lon_minutes / 60)
    return place, MM_PER_DEGREE / 60 / 10 ** len(lat.partition(b".")[2])


@lru_cache(maxsize=4)
def _time_of_day_ms(hhmmss: bytes) -> int | None:
    if not hhmmss:
        return None
    hours, minutes = divmod(int(hhmmss[:4]), 100)
    seconds = float(hhmmss[4:])
    # A leap second has no Unix time of its own, so it is dropped too.
    if not (0 <= hours < 24 and minutes < 60 and 0 <= seconds < 60):
        raise ValueError("time of day")
    return hours * 3_600_000 + minutes * 60_000 + int(seconds * 1000 + 0.01)


@lru_cache(maxsize=4)
def _midnight_ms(ddmmyy: bytes) -> int | None:
    if not ddmmyy:
        return None
    year = int(ddmmyy[4:])
    return midnight_ms(year + (1900 if year >= 80 else 2000), int(ddmmyy[2:4]), int(ddmmyy[:2]))
