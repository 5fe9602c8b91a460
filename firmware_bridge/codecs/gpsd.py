"""gpsd's JSON: the request for reports, and TPV reports."""

from datetime import datetime
from typing import Annotated

import msgspec

from firmware_bridge.codecs.message import MM_PER_DEGREE, Message, Refused, midnight_ms, on_earth
from firmware_bridge.epoch import Fix

# By `status`. Dead reckoning (5) and simulation (8) measure nothing.
_FIX = {2: Fix.DGPS, 3: Fix.FIXED, 4: Fix.FLOAT, 5: Fix.NONE, 8: Fix.NONE}


class _Tpv(msgspec.Struct):
    device: str = ""
    mode: int = 0
    status: int = 1
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    lat: float | None = None
    lon: float | None = None
    altHAE: float | None = None
    dgpsAge: float | None = None


_TPV = msgspec.json.Decoder(_Tpv)


def watch(device: str = "") -> bytes:
    """Asks for the reports of one receiver, or of all."""
    request = {"enable": True, "json": True} | ({"device": device} if device else {})
    return b"?WATCH=" + msgspec.json.encode(request) + b";\n"


class Reports:
    """Refuses a mix of receivers, since a change of antenna would look like movement."""

    def __init__(self) -> None:
        self._devices: set[str] = set()

    def decode(self, line: bytes) -> Message | None:
        if b'"TPV"' not in line[:16]:
            return None
        try:
            report = _TPV.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(str(error)) from error
        if report.device and len(self._devices) < 2:
            self._devices.add(report.device)
        if report.device and len(self._devices) > 1:
            raise Refused(
                f"gpsd reports two receivers, {sorted(self._devices)}; "
                "name one in the port, as in gpsd://localhost:2947/dev/ttyACM0"
            )
        time_of_day = midnight = None
        if (time := report.time) and not time.utcoffset():
            seconds = (time.hour * 60 + time.minute) * 60 + time.second
            time_of_day = seconds * 1000 + time.microsecond // 1000
            midnight = midnight_ms(time.year, time.month, time.day)
        if report.mode < 2 or report.lat is None or report.lon is None:
            return Message("TPV", time_of_day, midnight, Fix.NONE)
        fix = _FIX.get(report.status, Fix.SINGLE)
        position = on_earth(report.lat, report.lon, report.altHAE)
        step_mm = MM_PER_DEGREE / 1e9
        return Message("TPV", time_of_day, midnight, fix, position, step_mm, report.dgpsAge)
