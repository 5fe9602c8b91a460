"""Trouble that can be seen coming: the battery, the wires, the gauges and the certificates."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

import numpy as np

from agent.site import Mqtt
from rules.features import rain
from rules.series import Series
from rules.times import DAY, HOUR, iso, roughly, stamp

RECOVERED_VOLTS = 0.2  # above `low_volts`, so that a battery on the edge is one fault
SINKING_VOLTS = 0.03  # a day, for three days
SINKING_WITHIN = 10 * DAY
NEAR_END = 0.1  # of a wire's travel
AT_END, OFF_END = 0.002, 0.01  # apart, so that noise at the end is not taken for a free wire
WET_MM = 10.0  # in a gauge's neighbour, while it saw nothing at all
WET_WITHIN = (3 * HOUR, DAY)
RENEW_WITHIN = 30 * DAY

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----(.+?)-----END", re.DOTALL)
# RFC 5280, 4.1.2.5: a sequence of two times, each a UTCTime or a GeneralizedTime.
_VALIDITY = re.compile(
    rb"\x30[\x1e\x20\x22](?:\x17\x0d|\x18\x0f)\d+Z(?:\x17\x0d(\d{12})|\x18\x0f(\d{14}))Z"
)


def battery(series: Series, low_volts: float, was_low: bool) -> tuple[str | None, str | None]:
    """Whether it is low, and whether it is sinking. A dip under the siren's load is neither."""
    last = np.arange(max(len(series) - 3, 1), len(series))
    if len(last) < 3:
        return None, None
    volts = series.value(last)
    if volts.max() < low_volts or (was_low and volts.min() < low_volts + RECOVERED_VOLTS):
        return f"the battery is low, under {low_volts:g} V; check the panel and the charger", None
    days = series.blocks(last[-1:], 4 * DAY, 4)  # whole days, so that the sun averages out
    means = days.value[:, 0] + volts[-1]
    if not days.count.all() or np.diff(means).max() > -SINKING_VOLTS:
        return None, None
    daily = (means[0] - means[-1]) / 3
    left = max(means[-1] - low_volts, 0) / daily * DAY
    sinking = (
        f"the battery sinks by {daily:.2f} V a day, and will be low in about {roughly(left)}; "
        "check the panel and the charger"
    )
    return None, sinking if left < SINKING_WITHIN else None


def travel_left(value_mm: float, ends_mm: tuple[float, float]) -> float:
    """To the nearer end, as a share of the whole travel. Negative beyond it."""
    low, high = ends_mm
    return min(value_mm - low, high - value_mm) / (high - low)


def dry_beside_wet(gauges: Mapping[str, Series], now: int) -> Iterator[str]:
    """Gauges that measured no rain at all, through a time in which another measured much."""
    for window in WET_WITHIN if len(gauges) > 1 else ():
        fallen = {name: rain(each, np.array([now]), window, 0) for name, each in gauges.items()}
        if any(values.value[0] >= WET_MM for values in fallen.values()):
            yield from (name for name, values in fallen.items() if values.value[0] == 0)


def certificate_faults(mqtt: Mqtt | None, now: int) -> dict[str, str | None]:
    """Reads files, so it is not for the loop."""
    chain, authorities = map(_expiries, (mqtt.certificate, mqtt.ca) if mqtt else (None, None))
    # A chain needs every link. A list of authorities may hold an old one beside its successor.
    return {
        "certificate": _expiring("client certificate", min(chain, default=None), now),
        "ca": _expiring("`ca` certificate", max(authorities, default=None), now),
    }


def _expiring(what: str, expiry: int | None, now: int) -> str | None:
    if expiry is None or expiry - now > RENEW_WITHIN:
        return None
    return f"The {what} {'expires' if expiry > now else 'expired'} at {iso(expiry)}; renew it"


def _expiries(path: Path | None) -> list[int]:
    try:
        certificates = list(map(b64decode, _PEM.findall(path.read_bytes()))) if path else []
    except (OSError, ValueError):
        return []  # the uplink reports a file that it cannot use
    times = (found[2] or b"20" + found[1] for found in map(_VALIDITY.search, certificates) if found)
    return [stamp(datetime.strptime(f"{time.decode()}Z", "%Y%m%d%H%M%S%z")) for time in times]
