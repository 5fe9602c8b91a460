"""Picks a sensor's columns and rows out of a table."""

import logging
import re
from collections.abc import Callable, Sequence

from agent.document import suggestion
from agent.history import headers
from agent.history.layout import NUMBER
from agent.history.spellings import CLOCK, is_stamp
from agent.history.tables import Table
from agent.site import Sensor
from rules.errors import BadInput
from rules.readings import MOVEMENT

MONTH = "month|mo|mon|月"
_CALENDAR = ("year|yr|yyyy|年", MONTH, "day|dy|dd|日", "hour|hr|hh|时", "minute|min|分")
_NUMERIC = r'^[\s"]*[-+−]?[\d.,]+([eE][-+]?\d+)?([\s"]|$)'
_DEGREES = ("longitude", "latitude")
_COUNTERS = r"|record( rn)?|index|id|no|row|column 1"

log = logging.getLogger(__name__)


def column_named(table: Table, wanted: str, key: str) -> int:
    found = headers.matching(wanted, table.names)
    if not found:
        raise _no_column(table, wanted, key)
    return _only(table, found, wanted, key)


def time_columns(table: Table, stated: Sequence[str] = ()) -> list[int]:
    """One column, or a date and a clock, or a year, month, day and so on."""
    everything = range(len(table.names))
    chosen = [column_named(table, name, "time") for name in stated]
    if len(chosen) > 1:
        return chosen
    samples = [_sample(table, column) for column in everything]
    dates = [c for c in everything if _mostly(samples[c], is_stamp)]
    clock = re.compile(rf"((1899|1900|1904)-\S+ )?{CLOCK}", re.IGNORECASE)
    clocks = [c for c in everything if _mostly(samples[c], clock.fullmatch)]
    dates = [c for c in dates if c not in clocks]
    if chosen and chosen[0] in clocks and dates:
        return [dates[0], *chosen]
    named = [c for c in everything if headers.is_time(table.names[c]) and samples[c]]
    if not chosen:
        written = [c for c in dates if c in named or not _mostly(samples[c], NUMBER.fullmatch)]
        # Of the two ends of an interval, a reading is known only at the later.
        ends = [c for c in written if re.search(r"\b(end|to)\b", headers.words(table.names[c]))]
        timed = [c for c in written if any(":" in s and s[-8:] != "00:00:00" for s in samples[c])]
        chosen = (ends or timed or written)[:1] or _calendar(table, 3 if named else 2) or named[:1]
    if not chosen:
        raise BadInput(f"{table.path}: no column of dates; set `time` to one of {_listed(table)}")
    clocks += [c for c in everything if re.fullmatch(_CALENDAR[3], headers.words(table.names[c]))]
    undated = all(":" not in s or s.endswith(" 00:00:00") for s in samples[chosen[0]])
    return chosen + clocks[:1] if len(chosen) == 1 and chosen[0] in dates and undated else chosen


def has_clock(table: Table, stated: Sequence[str] = ()) -> bool:
    """Whether its times are more than dates. A workbook gives every date a midnight."""
    columns = time_columns(table, stated)
    sample = [cell for column in columns for cell in _sample(table, column)]
    if not table.separator:
        sample = [cell.removesuffix(" 00:00:00") for cell in sample]
    # Of numbers, Unix times are long, and a day's fraction is its clock.
    return len(columns) > 3 or any(re.search(r":|\dT\d|^\d{9}|^\d+[.,]\d+$", c) for c in sample)


def measured_columns(table: Table, stated_time: Sequence[str] = ()) -> list[int]:
    """The columns of numbers that are neither times nor names nor row counters."""
    times = time_columns(table, stated_time)
    return [
        column
        for column, name in enumerate(table.names)
        if column not in times
        and not headers.is_station(name)
        and not re.fullmatch(_COUNTERS, headers.words(name))
        and table.rows[str(column)].str.contains(_NUMERIC).any()
    ]


def axes(table: Table) -> list[int]:
    """The east and north columns, or else longitude and latitude, if it has one of each."""
    for pair in (("east", "north"), _DEGREES):
        found = [
            [c for c, name in enumerate(table.names) if headers.is_axis(name, axis)]
            for axis in pair
        ]
        if all(len(c) == 1 and table.cells(c[0]).count() for c in found):
            return [columns[0] for columns in found]
    return []


def in_degrees(table: Table, columns: Sequence[int]) -> bool:
    names = [table.names[column] for column in columns]
    return len(names) == 2 and all(map(headers.is_axis, names, _DEGREES))


def value_columns(
    name: str, sensor: Sensor, tables: Sequence[Table]
) -> list[tuple[Table, list[int]]]:
    """The tables that hold the sensor, each with its column, or its east and north columns."""
    if bool(sensor.east) != bool(sensor.north) or (sensor.east and sensor.column):
        raise BadInput("give either `column`, or both `east` and `north`")
    keys = {"column": sensor.column, "east": sensor.east, "north": sensor.north}
    stated = {key: wanted for key, wanted in keys.items() if wanted}
    if not stated:
        return [(table, _evident(name, sensor, table)) for table in tables]
    every_name = [*dict.fromkeys(name for table in tables for name in table.names)]
    meant = {key: headers.matching(wanted, every_name) for key, wanted in stated.items()}
    for key, names in meant.items():
        if not names:
            raise _no_column(tables[0], stated[key], key, every_name)
    # The same name in another letter case is the same column.
    folded = {key: {headers.words(name) for name in names} for key, names in meant.items()}
    found = []
    for table in tables:
        here = {key: [n for n in table.names if headers.words(n) in folded[key]] for key in stated}
        if all(here.values()):
            found.append((table, [_only(table, here[key], stated[key], key) for key in stated]))
        else:
            log.warning("%s: left out of %s, as it has no such column", table.path, name)
    return found


def stations(table: Table, stated_time: Sequence[str] = ()) -> dict[str, list[str]]:
    """The columns that make it a long table, each with the names in it."""
    found = {}
    for column, name in enumerate(table.names):
        if headers.is_station(name):
            cells = table.cells(column).filter(
                table.cells(time_columns(table, stated_time)[0]).str.contains(r"\d")
            )
            names = cells.drop_nulls().unique(maintain_order=True).to_list()
            if len({name.lower() for name in names}) > 1:
                found[name] = names
    return found


def own_rows(name: str, sensor: Sensor, table: Table) -> Table:
    """A long table's rows for one sensor: by `where`, or else by the sensor's own name."""
    where = dict(sensor.where)
    for header, names in ({} if where else stations(table, sensor.time)).items():
        if name.lower() not in (other.lower() for other in names):
            raise BadInput(
                f"{table.path}: its rows are of {', '.join(names[:8])}; "
                f"pick one, as in `where: {{{header}: {names[0]}}}`"
            )
        where[header] = name
    for header, wanted in where.items():
        cells = table.cells(column_named(table, header, "where"))
        table = table.only(cells.str.to_lowercase() == wanted.lower())
    return table


def _evident(name: str, sensor: Sensor, table: Table) -> list[int]:
    columns = measured_columns(table, sensor.time)
    pair = axes(table) if sensor.kind in MOVEMENT else []
    if pair and not in_degrees(table, pair):
        return pair
    kind = "displacement" if sensor.kind == "gnss" else sensor.kind
    kinds = {column: headers.kind_of(table.names[column]) for column in columns}
    for candidates in (
        [c for c in columns if headers.bare(table.names[c]) == headers.words(name)],
        [c for c in columns if kinds[c] == kind],
        columns if not any(kinds.values()) else [],
    ):
        if len(candidates) == 1:
            return candidates
    if pair and sensor.kind == "gnss" and kind not in kinds.values():
        return pair
    keys = "`column`, or `east` and `north`," if sensor.kind == "gnss" else "`column`"
    raise BadInput(f"{table.path}: set {keys} to one of {_listed(table)}")


def _only(table: Table, found: list[str], wanted: str, key: str) -> int:
    exact = [column for column, name in enumerate(table.names) if name == wanted]
    columns = exact or [column for column, name in enumerate(table.names) if name in found]
    if len(columns) > 1:
        names = " and ".join(f"'{table.names[column]}'" for column in columns)
        raise BadInput(f"{table.path}: `{key}: {wanted}` fits both {names}")
    return columns[0]


def _no_column(table: Table, wanted: str, key: str, names: Sequence[str] = ()) -> BadInput:
    hint = suggestion(wanted, names or table.names)
    if "\ufffd" in "".join(table.names):
        hint += "; the file is not UTF-8, so set its `encoding`"
    return BadInput(f"{table.path}: `{key}: {wanted}` is not the name of one column; {hint}")


def _calendar(table: Table, least: int) -> list[int]:
    found = []
    for part in _CALENDAR:
        names = [name for name in table.names if re.fullmatch(part, headers.words(name))]
        if not names:
            break
        found.append(table.names.index(names[0]))
    return found if len(found) >= least else []


def _sample(table: Table, column: int) -> list[str]:
    cells = table.rows[str(column)].head(200).drop_nulls().head(20)
    return [cell.strip() for cell in cells if cell.strip()]


def _mostly(sample: list[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in sample) > len(sample)


def _listed(table: Table) -> str:
    return ", ".join(f"'{name}'" for name in table.names[:40])
