"""Rows that have only a date, beside a slope's finer record of movement.

Such a row is stamped at the start of its day. Left so, a day's rain would be known before it
fell, and would seem to foretell the movement that it caused.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.history.columns import has_clock, value_columns
from agent.history.sensor import in_logs
from agent.history.tables import find_files, read_tables
from agent.site import Sensor
from rules.readings import Readings
from rules.times import DAY, moment, stamp

FINER = 0.75  # of a step; less would take a day of 23 hours for a finer record


def known_at_end(
    name: str,
    sensor: Sensor,
    readings: Readings,
    beside: Iterable[Readings],
    folder: Path,
    zone: ZoneInfo,
) -> Readings:
    """Moved to the end of their day, or of their month, if any record `beside` them is finer."""
    step = np.median(readings.every)
    if sensor.shift or step < FINER * DAY:
        return readings
    zone = sensor.timezone or zone
    days = [moment(each, zone).date() for each in readings.time.tolist()]
    monthly = sensor.kind == "rain" and step >= 28 * DAY and all(day.day == 1 for day in days)
    period = step if monthly else DAY
    if not any(_step_during(other, readings) < FINER * period for other in beside):
        return readings
    paths = find_files(sensor.file, folder)
    if in_logs(paths, sensor):
        return readings
    tables = value_columns(name, sensor, read_tables(paths, sensor.sheet, sensor.encoding))
    if any(has_clock(table, sensor.time) for table, _ in tables):
        return readings
    ends = ((day + timedelta(31)).replace(day=1) if monthly else day + timedelta(1) for day in days)
    times = np.array([stamp(datetime.combine(end, time(), zone)) for end in ends])
    return replace(readings, time=times)


def _step_during(other: Readings, readings: Readings) -> float:
    steps = other.every[(other.time >= readings.time[0]) & (other.time <= readings.time[-1])]
    return float(np.median(steps)) if len(steps) else np.inf
