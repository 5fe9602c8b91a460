"""RTKLIB solutions (.pos files and rtkrcv's streams), after `solution.c` in RTKLIB."""

import math
from bisect import bisect_right
from functools import lru_cache

from firmware_bridge.codecs.message import MM_PER_DEGREE, Message, Refused, midnight_ms, on_earth
from firmware_bridge.epoch import DAY_MS, WEEK_MS, Fix

_FORMS = {b"latitude(deg)": "llh", b"latitude(d'": "dms", b"x-ecef(m)": "xyz", b"e-baseline": "enu"}
_CLOCKS = {b"GPST": "gpst", b"UTC": "utc", b"JST": "jst"}
# What `solution` may be: the form, then the clock unless that is GPS time.
SOLUTIONS = tuple(form + clock for form in _FORMS.values() for clock in ("", "-utc", "-jst"))

# By Q. PPP (6) is good to centimetres at best, as a float solution is.
_FIX = {1: Fix.FIXED, 2: Fix.FLOAT, 3: Fix.DGPS, 4: Fix.DGPS, 5: Fix.SINGLE, 6: Fix.FLOAT}
# After the position: Q, satellites, six deviations, age and ratio; then nine for velocity.
_TAIL, _TAIL_WITH_VELOCITY = 10, 19
_SEPARATORS = bytes.maketrans(b",;|TZ", b"     ")

_GPS_START_MS = midnight_ms(1980, 1, 6)
_LEAP_MONTHS = (
    (1981, 7), (1982, 7), (1983, 7), (1985, 7), (1988, 1), (1990, 1), (1991, 1), (1992, 7),
    (1993, 7), (1994, 7), (1996, 1), (1997, 7), (1999, 1), (2006, 1), (2009, 1), (2012, 7),
    (2015, 7), (2017, 1),
)  # fmt: skip
# The GPS time from which GPS is ahead of UTC by one second more.
_LEAPS_MS = [midnight_ms(*month, 1) + 1000 * n for n, month in enumerate(_LEAP_MONTHS, 1)]
LEAP_MS = 1000 * len(_LEAPS_MS)


class Solutions:
    """Reads rows in the form that the last header, or else `solution`, stated."""

    def __init__(self, solution: str | None = None) -> None:
        if solution is not None and solution not in SOLUTIONS:
            raise ValueError(f"solution is {solution!r}; use one of {', '.join(SOLUTIONS)}")
        self._form, _, clock = (solution or "").partition("-")
        self._clock = clock or "gpst"

    def header(self, line: bytes) -> None:
        for column, form in _FORMS.items():
            if column in line:
                self._form = form
                self._clock = next((_CLOCKS[name] for name in _CLOCKS if name in line), self._clock)

    def decode(self, row: bytes) -> Message:
        """Raises ValueError for a damaged row. With no checksum, its shape is the only guard."""
        if b";" in row:
            row = row.replace(b",", b".")  # a spreadsheet's decimal commas
        day, time, *fields = row.translate(_SEPARATORS).split()
        width = len(fields) - (_TAIL_WITH_VELOCITY if len(fields) > _TAIL_WITH_VELOCITY else _TAIL)
        if width not in (3, 7):
            raise ValueError("number of columns")
        days, time_of_day = divmod(self._utc_ms(day, time), DAY_MS)
        fix = _FIX.get(int(fields[width]), Fix.NONE)
        if fix is Fix.NONE:
            return Message("RTKLIB", time_of_day, days * DAY_MS, fix)
        numbers = [float(field) for field in fields[:width]]
        age_s = abs(float(fields[width + 8]))  # negative when the base's epoch is the later one
        if not math.isfinite(sum(numbers) + age_s):
            raise ValueError("number too large")
        # A spreadsheet drops trailing zeros, so go by the longer of the two coordinates.
        pair = fields[:2] if width == 3 else (fields[2], fields[5])
        decimals = max(len(pair[0].partition(b".")[2]), len(pair[1].partition(b".")[2]))
        form = self._checked_form(numbers, decimals)
        position = baseline = None
        if form == "llh":
            position, unit_mm = on_earth(*numbers), MM_PER_DEGREE
        elif form == "dms":
            position = on_earth(_degrees(*numbers[:3]), _degrees(*numbers[3:6]), numbers[6])
            unit_mm = MM_PER_DEGREE // 3600
        elif form == "xyz":
            position, unit_mm = on_earth(*_geodetic(*numbers)), 1000
        else:
            baseline, unit_mm = (numbers[0], numbers[1], numbers[2]), 1000
        step_mm = unit_mm / 10**decimals
        return Message(
            "RTKLIB", time_of_day, days * DAY_MS, fix, position, step_mm, age_s, baseline
        )

    def _checked_form(self, numbers: list[float], decimals: int) -> str:
        """RTKLIB writes degrees with nine decimals and metres with four, which tells them apart."""
        if len(numbers) == 7:
            evident = "dms"
        elif 6.3e6 < math.hypot(*numbers) < 6.4e6:
            evident = "xyz"
        else:
            evident = "llh" if decimals > 5 else "enu"
        expected = self._form or "llh"
        if evident == expected:
            return evident
        basis = f"are stated to be {expected}" if self._form else "have no header"
        raise Refused(
            f"the RTKLIB rows {basis}, and look like the {evident} form; "
            f"turn RTKLIB's header on, or state the solution as {evident}"
        )

    def _utc_ms(self, day: bytes, time: bytes) -> int:
        if len(day) == 4:
            seconds = float(time)
            if not 0 <= seconds <= WEEK_MS / 1000:
                raise ValueError("time of week")
            stamp = _GPS_START_MS + int(day) * WEEK_MS + round(seconds * 1000)
        else:
            hours, minutes, seconds = map(float, time.split(b":"))
            if not (0 <= hours < 24 and 0 <= minutes < 60 and 0 <= seconds < 60):
                raise ValueError("time of day")
            stamp = _midnight_ms(day) + round(((hours * 60 + minutes) * 60 + seconds) * 1000)
        if self._clock == "gpst":
            return stamp - 1000 * bisect_right(_LEAPS_MS, stamp)
        return stamp - 9 * 3_600_000 if self._clock == "jst" else stamp


@lru_cache(maxsize=4)
def _midnight_ms(day: bytes) -> int:
    if len(day) != 10:
        raise ValueError("date")
    return midnight_ms(int(day[:4]), int(day[5:7]), int(day[8:]))


def _degrees(degrees: float, minutes: float, seconds: float) -> float:
    if not (0 <= minutes < 60 and 0 <= seconds <= 60):
        raise ValueError("minutes or seconds")
    return math.copysign(abs(degrees) + minutes / 60 + seconds / 3600, degrees)  # "-0" is south


def _geodetic(x: float, y: float, z: float) -> tuple[float, float, float]:
    """WGS 84 latitude, longitude and height, by Bowring's formula: microns near the ground."""
    a, flattening = 6_378_137.0, 1 / 298.257223563
    b, e2 = a * (1 - flattening), flattening * (2 - flattening)
    p = math.hypot(x, y)
    u = math.atan2(z * a, p * b)
    lat = math.atan2(z + e2 / (1 - e2) * b * math.sin(u) ** 3, p - e2 * a * math.cos(u) ** 3)
    height = p * math.cos(lat) + z * math.sin(lat) - a * math.sqrt(1 - e2 * math.sin(lat) ** 2)
    return math.degrees(lat), math.degrees(math.atan2(y, x)), height
