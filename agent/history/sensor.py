"""One sensor's history files as readings."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, isclose, radians, sin
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.history import headers, rain
from agent.history.columns import in_degrees, own_rows, value_columns
from agent.history.layout import NUMBER
from agent.history.numbers import dry_marks, numbers, without_usual_marks
from agent.history.receiver_logs import is_log, read_logs
from agent.history.restarts import carried_on
from agent.history.stamps import stamps_of
from agent.history.steps import own_spans, usual_steps
from agent.history.tables import Table, find_files, read_tables
from agent.history.units import factor
from agent.site import Sensor
from rules.errors import BadInput
from rules.positions import Origin
from rules.readings import MOVEMENT, Floats, Ints, Readings
from rules.times import NEVER, iso

MAX_DISAGREEING = 0.05  # of the rows that are not zero; more are another sensor's

log = logging.getLogger(__name__)


class RunningTotal(BadInput):
    """A column of rain seems to be a total, and the site file does not say."""


class Disagreement(BadInput):
    """Many times have two values."""


@dataclass(frozen=True)
class Part:
    """A sensor's rows in one table, in order of time."""

    table: Table
    header: str
    rows: Ints
    time: Ints
    values: Floats  # a column, or east and north; NaN where missing
    degrees: bool  # east and north are longitude and latitude


def read_sensor(name: str, sensor: Sensor, folder: Path, zone: ZoneInfo) -> Readings:
    """In order of time, in millimetres or a level's own unit, and without the missing cells."""
    try:
        paths = find_files(sensor.file, folder)
        if in_logs(paths, sensor):
            return read_logs(paths, sensor, zone)
        parts = _parts(name, sensor, read_tables(paths, sensor.sheet, sensor.encoding), zone)
        if sensor.kind == "rain":
            return _rain(parts, sensor, sensor.timezone or zone)
        return _positions(parts, sensor)
    except BadInput as error:
        raise type(error)(f"{name}: {error}") from None


def in_logs(paths: Sequence[Path], sensor: Sensor) -> bool:
    tabular = sensor.kind != "gnss" or sensor.column or sensor.east
    return not tabular and any(is_log(path, sensor.solution) for path in paths)


def _parts(name: str, sensor: Sensor, tables: Sequence[Table], zone: ZoneInfo) -> list[Part]:
    picked = [(own_rows(name, sensor, t), c) for t, c in value_columns(name, sensor, tables)]
    picked = [(table, columns) for table, columns in picked if len(table)]
    if not picked:
        raise BadInput(f"{tables[0].path}: no row fits `where`")
    times = stamps_of([table for table, _ in picked], sensor, zone)
    parts = [_part(sensor, *pick, time) for pick, time in zip(picked, times, strict=True)]
    parts = [part for part in parts if len(part.time)]
    if all(np.isnan(part.values).all() for part in parts):
        table, columns = picked[0]
        raise BadInput(f"{table.path}: '{table.names[columns[0]]}' holds no numbers")
    return parts


def _part(sensor: Sensor, table: Table, columns: list[int], time: Ints) -> Part:
    if (time == NEVER).any():
        _refuse_lost_values(table.only(time == NEVER), columns[0], table.rows["line"][-1])
        table, time = table.only(time != NEVER), time[time != NEVER]
    zero = [*sensor.dry, *dry_marks(table, columns[0])] if sensor.kind == "rain" else []
    zero = [mark for mark in zero if mark not in sensor.missing]
    degrees = in_degrees(table, columns)
    values = np.column_stack(
        [
            without_usual_marks(numbers(table, column, sensor.decimal, sensor.missing, zero))
            * (1 if degrees else factor(sensor, table, column, coordinate=len(columns) > 1))
            for column in columns
        ]
    )
    if len(columns) > 1 and "fix" in table.names:  # as `decode` writes it
        values[(table.cells(table.names.index("fix")) != "fixed").to_numpy() != 0] = np.nan
    values[np.isnan(values).any(axis=1)] = np.nan
    rows = np.arange(len(time))
    if (time[1:] < time[:-1]).any():
        rows = rows[:: -1 if time[0] > time[-1] else 1]
        rows = rows[np.argsort(time[rows], kind="stable")]
        time, values = time[rows], values[rows]
    return Part(table, table.names[columns[0]], rows, time + sensor.shift, values, degrees)


def _refuse_lost_values(timeless: Table, column: int, last_line: int) -> None:
    """Rows with no time may be remarks, totals or a repeated header, but not readings."""
    numeric = timeless.cells(column).str.contains(f"^{NUMBER.pattern}$")
    for row in numeric.arg_true():
        cells = timeless.row(row)
        total = timeless.rows["line"][row] == last_line and not cells[0]
        if not total and not re.search(r"(?i)^(#|TOA5)|total|sum|mean|average|max|min", cells[0]):
            raise timeless.error(row, f"'{cells[column]}' has no time that can be read")


def _merged(parts: Sequence[Part]) -> tuple[Ints, Floats]:
    """One row for each time. Of rows that share one, the first with a value stands."""
    parts = sorted(parts, key=lambda part: part.time[0])
    time = np.concatenate([part.time for part in parts])
    values = np.concatenate([part.values for part in parts])
    if (np.diff(time) > 0).all():
        return time, values
    order = np.lexsort((np.isnan(values[:, 0]), time))
    time, values = time[order], values[order]
    first = np.diff(time, prepend=NEVER) > 0
    change = np.abs(np.diff(values, axis=0, prepend=0))
    disagreeing = np.flatnonzero(
        ~first & (change > (1e-11 if parts[0].degrees else 1e-6)).any(axis=1)
    )
    if len(disagreeing):
        place = int(order[disagreeing[0]])
        for part in parts:
            if place < len(part.rows):
                break
            place -= len(part.rows)
        cause = f"a second value for {iso(int(time[disagreeing[0]]))} ({len(disagreeing):,} such)"
        found = part.table.error(part.rows[place], cause)
        if len(disagreeing) > max(MAX_DISAGREEING * (abs(values[first, 0]) > 0).sum(), 1):
            raise Disagreement(
                f"{found}; pick one sensor's rows with `file`, `sheet` or `where`, "
                "or check `time` and `timezone`"
            )
        log.warning("%s; the first value stands", found)
    return time[first], values[first]


def _positions(parts: Sequence[Part], sensor: Sensor) -> Readings:
    if len({(part.values.shape[1], part.degrees) for part in parts}) > 1:
        raise BadInput("its files give positions in different ways; set `column`")
    time, values = _merged(parts)
    known = ~np.isnan(values[:, 0])
    time, values = time[known], values[known]
    value, flags = values[:, 0], np.zeros(1, np.int64)
    if values.shape[1] == 2:
        value = _along(_in_mm(values) if parts[0].degrees else values - values[0], sensor.azimuth)
    elif sensor.kind in MOVEMENT:
        value, flags = carried_on(time, value)
    every = usual_steps(time, sensor.every, sensor.interval)
    return Readings.of(time, value.round(6) + 0.0, every, 0, flags)


def _in_mm(degrees: Floats) -> Floats:
    """East and north of the first position, converted as at a station."""
    if (degrees == degrees[0]).all():
        raise BadInput("its latitude and longitude never change; set `column`")
    origin = Origin("geodetic", (degrees[0, 1], degrees[0, 0], 0), (0, 0, 0))
    return np.array([origin.offset_mm((lat, lon, 0))[:2] for lon, lat in degrees.tolist()])


def _along(moved: Floats, azimuth: float | None) -> Floats:
    east, north = moved.T
    along: Floats = (
        np.hypot(east, north)
        if azimuth is None
        else east * sin(radians(azimuth)) + north * cos(radians(azimuth))
    )
    return along


def _rain(parts: Sequence[Part], sensor: Sensor, zone: ZoneInfo) -> Readings:
    place = f"{parts[0].table.path}: '{parts[0].header}'"
    hobo = headers.is_hobo_event(parts[0].header)
    if hobo if sensor.tip_log is None else sensor.tip_log:
        return _tips(parts, sensor, hobo)
    all_times, values = _merged(parts)
    known = ~np.isnan(values[:, 0])
    time, value = all_times[known], values[known, 0]
    every = usual_steps(time, sensor.every, sensor.interval)
    if sensor.cumulative:
        return rain.from_totals(time, value, every, sensor, zone)
    _refuse_unstated_total(place, parts[0].header, value, sensor)
    span = own_spans(all_times, sensor.every, sensor.interval)[known]
    if period := headers.per(parts[0].header, rain=True):
        # An intensity, unless each row is one period.
        value = np.where(abs(span - period) < period / 2, value, value * span / period)
    return Readings.of(time, value.round(6), every, span)


def _tips(parts: Sequence[Part], sensor: Sensor, hobo: bool) -> Readings:
    logs = []
    for part in parts:
        known = ~np.isnan(part.values[:, 0])
        fallen, written = np.zeros(len(known)), part.values[known, 0]
        if len(written) and (hobo if sensor.cumulative is None else sensor.cumulative):
            written = rain.tips_between(written)
        else:
            _refuse_unstated_total(f"{part.table.path}: '{part.header}'", "", written, sensor)
        fallen[known] = written
        logs.append((part.time, fallen))
        if part.time[-1] - part.time[0] > rain.MAX_DRY_READINGS * (sensor.every or rain.DRY_STEP):
            raise BadInput(f"{part.table.path}: too long a log for so short an `every`")
    readings = rain.from_tips(logs, sensor.every)
    for part, (time, fallen) in zip(parts, logs, strict=True):
        kept = readings.value[(readings.time > time[0]) & (readings.time <= time[-1])].sum()
        if not isclose(kept, fallen[time > time[0]].sum(), rel_tol=MAX_DISAGREEING):
            raise Disagreement(
                f"{part.table.path}: another file has other rain for the same time; "
                "pick one gauge's files with `file`"
            )
    return readings


def _refuse_unstated_total(place: str, header: str, values: Floats, sensor: Sensor) -> None:
    if sensor.cumulative is None and (rain.looks_cumulative(values) or headers.is_total(header)):
        raise RunningTotal(
            f"{place} looks like a running total; set `cumulative: true`, "
            "or false if each row holds only its own rain"
        )
