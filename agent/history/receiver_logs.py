"""RTKLIB solutions and receiver logs, as the readings that a station would have taken."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.epochs import position
from agent.history.steps import usual_steps
from agent.site import Sensor
from firmware_bridge.epoch import Epoch, dated
from firmware_bridge.gnss import Decoder, read_log
from rules.errors import BadInput
from rules.positions import Antenna, Frame, Position
from rules.readings import Floats, Readings
from rules.times import parse_time

HEAD_BYTES = 200_000
_FRAMES: tuple[Frame, ...] = ("baseline", "geodetic")
_NO_POSITION = (-1, 0, 0, 0, 0, 0)


def is_log(path: Path, solution: str | None = None) -> bool:
    decoder = Decoder(solution)
    with path.open("rb") as file:
        return bool(decoder.feed(file.read(HEAD_BYTES)) or decoder.flush() or decoder.refused)


def read_logs(paths: Sequence[Path], sensor: Sensor, zone: ZoneInfo) -> Readings:
    """One reading for each interval in which the receiver was heard, stamped at its end."""
    epochs = _in_order(paths, sensor, zone)
    antenna, interval = Antenna(sensor.azimuth), sensor.interval
    readings, end = [], 0
    for row in epochs:
        time, frame, a, b, c, fixed, resolution_mm = row.tolist()
        if time > end:
            readings.append(antenna.close(end, interval))
            end = -(-int(time) // interval) * interval
        known = frame >= 0 and Position(_FRAMES[int(frame)], (a, b, c), bool(fixed), resolution_mm)
        antenna.add(int(time), known or None)
    readings.append(antenna.close(end, interval))
    found = Readings.from_rows([reading for reading in readings if reading])
    return replace(found, every=usual_steps(found.time, interval, interval))


def _in_order(paths: Sequence[Path], sensor: Sensor, zone: ZoneInfo) -> Floats:
    """Packed into rows of numbers, since a month of epochs as objects would take a gigabyte."""
    packed = array("d")
    for path in paths:
        if len(paths) > 1 and not path.stat().st_size:
            continue
        for time, epoch in _dated(path, sensor, zone, alone=len(paths) == 1):
            at = position(epoch, sensor.max_correction_age)
            fields = (_FRAMES.index(at.frame), *at.vector, *at[2:]) if at else _NO_POSITION
            packed.extend((time + sensor.shift, *fields))
    rows = np.frombuffer(packed).reshape(-1, 7)
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


def _dated(path: Path, sensor: Sensor, zone: ZoneInfo, alone: bool) -> Iterator[tuple[int, Epoch]]:
    near = parse_time(sensor.start, sensor.timezone or zone) if sensor.start else None
    found = False
    try:
        for epoch in read_log(path, sensor.solution):
            usable = near is not None and (alone or epoch.time_ms is not None)
            time = dated(epoch, near or 0) if usable else epoch.time_ms
            if time is not None:
                found, near = True, time if epoch.fix or near is None else near
                yield time, epoch
    except ValueError as error:
        raise BadInput(str(error)) from None
    if not found:
        raise BadInput(
            f"{path}: its epochs have no dates; give it as the sensor's only `file`, "
            "and set `start` to about when it began"
        )
