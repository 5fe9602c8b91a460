"""What a station publishes: its topics, and its readings as JSON."""

from collections.abc import Sequence
from math import isnan, nan

import msgspec

from agent.store.rows import Row
from rules.readings import Reading

VERSION = 1

_Table = dict[str, list[list[float | None]]]


def topic(station: str, leaf: str) -> str:
    """A name stays one level of the topic, whatever it holds."""
    level = "".join(f"%{ord(c):02X}" if c in "%/+#" else c for c in station)
    return f"slopewatch/{level}/{leaf}"


class Batch(msgspec.Struct, omit_defaults=True):
    """Consecutive readings of one run: [epoch_ms, value, seq - first, flags, every, span, ...].

    Those without a value travel apart, so that a client can sum or plot `readings` as it is.
    """

    v: int
    run: str
    first: int
    readings: _Table
    unusable: _Table = {}


def encode_rows(rows: Sequence[Row]) -> bytes:
    first = rows[0].seq
    batch = Batch(VERSION, f"{rows[0].run:012x}", first, {})
    for _, seq, sensor, (time, value, every, span, flags, detail) in rows:
        table = batch.unusable if isnan(value) else batch.readings
        table.setdefault(sensor, []).append([time, value, seq - first, flags, every, span, *detail])
    return msgspec.json.encode(batch)


def decode_rows(payload: bytes) -> list[Row]:
    """In the order taken. Raises ValueError, or TypeError, for what is not a batch."""
    batch = msgspec.json.decode(payload, type=Batch)
    rows = []
    for sensor, table in (*batch.readings.items(), *batch.unusable.items()):
        for entry in table:
            time, value, place, flags, every, span, *detail = (
                nan if number is None else number for number in entry
            )
            reading = Reading(int(time), value, int(every), int(span), int(flags), tuple(detail))
            rows.append(Row(int(batch.run, 16), batch.first + int(place), sensor, reading))
    return sorted(rows, key=lambda row: row.seq)
