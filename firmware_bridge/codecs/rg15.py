"""The Hydreon RG-15's text protocol, from the manual for firmware 1.000."""

import re

SETTINGS = b"P\nH\nM\n"  # polled, high resolution, metric
READ = b"R\n"

# There is no checksum, so the total counts only between its two neighbours.
_TOTAL = re.compile(
    rb"(?:mm|in), {0,8}TotalAcc {0,8}([0-9]{1,7}\.[0-9]{1,3}) {0,8}(mm|in),"
    rb" {0,8}RInt[ -~]{0,80}[\r\n]"
)
_WARNINGS = {
    b"LensBad": "too little light passes the lens; clean or replace it",
    b"EmSat": "the emitter is saturated; check the lens",
}


def total_mm(received: bytes) -> float | None:
    """`TotalAcc` of the last whole reading. `Acc` is no use: a lost line would lose rain."""
    readings = _TOTAL.findall(received)
    if not readings:
        return None
    amount, unit = readings[-1]
    return float(amount) * (25.4 if unit == b"in" else 1)


def has_restarted(received: bytes) -> bool:
    return b"Reset" in received or b"PwrDays" in received


def warning(received: bytes) -> str:
    return "; ".join(text for word, text in _WARNINGS.items() if word in received)
