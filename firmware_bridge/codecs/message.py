"""What one GNSS message adds to its epoch, in the same terms for every format."""

import math
from datetime import date

import msgspec

from firmware_bridge.epoch import DAY_MS, Fix

MM_PER_DEGREE = 111_120_000  # of latitude: a minute is a nautical mile
_UNIX_DAY = date(1970, 1, 1).toordinal()


class Message(msgspec.Struct, frozen=True, gc=False):
    """None means that the message does not say."""

    kind: str
    time_of_day_ms: int | None = None  # UTC
    midnight_ms: int | None = None  # the UTC date
    fix: Fix | None = None
    position: tuple[float, float, float | None] | None = None  # latitude, longitude, height
    resolution_mm: float = math.inf
    correction_age_s: float | None = None
    baseline: tuple[float, float, float] | None = None  # east, north, up
    time_of_week_ms: int | None = None  # GPS time


class Refused(ValueError):
    """A sound message that cannot be used until a person changes a setting."""


def midnight_ms(year: int, month: int, day: int) -> int:
    """Raises ValueError for a date that does not exist or lies outside the era of GNSS."""
    if not 1980 <= year < 2200:
        raise ValueError(f"year {year}")
    return (date(year, month, day).toordinal() - _UNIX_DAY) * DAY_MS


def on_earth(lat: float, lon: float, height: float | None) -> tuple[float, float, float | None]:
    """The position, or ValueError if there is no such place. NaN fails every comparison."""
    if -90 <= lat <= 90 and -180 <= lon <= 180 and (height is None or -1e5 < height < 1e5):
        return lat, lon, height
    raise ValueError("not a place on Earth")
