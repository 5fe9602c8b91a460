"""What a GNSS receiver says about one instant."""

from enum import IntEnum

import msgspec

DAY_MS = 86_400_000
WEEK_MS = 7 * DAY_MS
_ROLLOVER_MS = 1024 * WEEK_MS  # GPS broadcasts its week number in ten bits


class Fix(IntEnum):
    """The quality of a position, worst first."""

    NONE = 0
    SINGLE = 1
    DGPS = 2
    FLOAT = 3
    FIXED = 4


class Epoch(msgspec.Struct, frozen=True, gc=False):
    """All the messages of one receiver epoch, merged. With `Fix.NONE` there is no position."""

    time_ms: int | None  # UTC; None until the stream gives a date that can be trusted
    time_of_day_ms: int | None  # UTC
    lat: float | None  # degrees
    lon: float | None
    height: float | None  # metres above the ellipsoid, or the geoid if that is all there is
    east: float | None  # metres from the base
    north: float | None
    up: float | None
    fix: Fix
    correction_age_s: float | None
    resolution_mm: float  # north step of the finest format; infinite without a position


def dated(epoch: Epoch, near_ms: int) -> int | None:
    """The epoch's UTC time, given roughly what the time is.

    A bare time of day gets the nearest date. A date is moved on by whole week rollovers only if
    that brings it within a year of `near_ms`, so an old log and a slow clock change nothing.
    """
    if epoch.time_ms is not None:
        rollovers = max(0, round((near_ms - epoch.time_ms) / _ROLLOVER_MS))
        corrected = epoch.time_ms + rollovers * _ROLLOVER_MS
        return corrected if abs(corrected - near_ms) <= 366 * DAY_MS else epoch.time_ms
    if epoch.time_of_day_ms is None:
        return None
    return near_ms + (epoch.time_of_day_ms - near_ms + DAY_MS // 2) % DAY_MS - DAY_MS // 2
