"""Stamps and durations, both whole milliseconds, and how people write them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from rules.errors import BadInput

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = -(2**60)  # before every stamp, and safe to add a duration to

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {
    **dict.fromkeys(("ms",), 1),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), SECOND),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}


def parse_duration(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]+)", text.strip().lower())
    if not match or match[2] not in _UNITS:
        raise BadInput(f"'{text}' is not a duration; write it with a unit: 30s, 10m, 24h or 7d")
    return round(float(match[1]) * _UNITS[match[2]])


def format_duration(duration: int) -> str:
    """The exact spelling used in feature names: 90m, 24h, 3d."""
    if duration > DAY and duration % DAY == 0:
        return f"{duration // DAY}d"
    for unit in ("h", "m", "s"):
        if duration % _UNITS[unit] == 0 and (duration or unit == "s"):
            return f"{duration // _UNITS[unit]}{unit}"
    return f"{duration}ms"


def roughly(duration: float) -> str:
    """A duration for a sentence: 40 s, 12 min, 5 h, 3 d."""
    for size, unit in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if abs(duration) >= 2 * size:
            return f"{duration / size:.0f} {unit}"
    return f"{duration / SECOND:.0f} s"


def stamp(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def moment(time: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(milliseconds=time)).astimezone(zone)


def iso(time: int) -> str:
    precision = "milliseconds" if time % SECOND else "seconds"
    return moment(time).isoformat(timespec=precision).replace("+00:00", "Z")


def parse_time(text: str, zone: tzinfo = UTC) -> int:
    """An ISO 8601 date or time, taken to be in `zone` unless it names its own."""
    try:
        parsed = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise BadInput(f"'{text}' is not a time; write 2024-05-17 or 2024-05-17T08:30Z") from None
    return stamp(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone))
