"""A table's time column as UTC stamps."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from agent.history import headers
from agent.history.columns import MONTH, time_columns
from agent.history.layout import NUMBER
from agent.history.numbers import numbers
from agent.history.settings import DateOrder, FileSettings
from agent.history.spellings import formats, is_stamp, names_its_zone
from agent.history.tables import Table
from rules.errors import BadInput
from rules.readings import Bools, Floats, Ints
from rules.times import DAY, HOUR, NEVER, SECOND, parse_time

MAX_SPELLINGS = 24  # in one column
SAMPLE = 2000
EARLIEST, LATEST = parse_time("1700-01-01"), parse_time("2200-01-01")
EXCEL_ZERO = parse_time("1899-12-30")


class OrderUnsettled(BadInput):
    """The dates read as well with the day first as with the month first."""


def stamps_of(tables: Sequence[Table], keys: FileSettings, zone: ZoneInfo) -> list[Ints]:
    """NEVER for rows with no time. A file that cannot settle its date order takes the others'."""
    how = (keys.time, keys.date_order, keys.timezone, keys.start, keys.elapsed, keys.decimal, zone)
    orders: set[DateOrder | None] = set()
    unsettled = []
    for table in tables:
        if how not in table.parsed:
            try:
                table.parsed[how], order = _stamps(table, keys, zone, keys.date_order)
                orders |= {order} - {None}
            except OrderUnsettled:
                unsettled.append(table)
    for table in unsettled:
        shared = next(iter(orders)) if len(orders) == 1 else None
        table.parsed[how], _ = _stamps(table, keys, zone, shared)
    return [table.parsed[how] for table in tables]


def _stamps(
    table: Table, keys: FileSettings, zone: ZoneInfo, order: DateOrder | None
) -> tuple[Ints, DateOrder | None]:
    columns = time_columns(table, keys.time)
    name = " ".join(table.names[column] for column in columns)
    cells = _joined(table, columns)
    zone = keys.timezone or zone
    sample = [cell for cell in cells.drop_nulls().head(50) if re.search(r"\d", cell)]
    counted = bool(sample) and all(map(NUMBER.fullmatch, sample))
    if counted and (keys.start or keys.elapsed):
        return _elapsed(table, columns[0], keys, zone), None
    if counted and not all(map(is_stamp, sample)):
        serial = numbers(table, columns[0], keys.decimal)
        time, zoned = _from_serials(serial)
        lost = ((time == NEVER) & ~np.isnan(serial)).any()
        if lost or not (zoned.any() or (headers.is_time(name) and not headers.elapsed_unit(name))):
            return _elapsed(table, columns[0], keys, zone), None
    else:
        time, zoned, order = _from_text(table, cells, order)
    local = (time != NEVER) & ~zoned
    offset = None if keys.timezone else headers.utc_offset(name)
    if offset is not None:
        time[local] -= offset
    elif zone.key != "UTC" and local.any():
        time[local] = _from_local(table, time, np.flatnonzero(local), zone)
    return time, order


def _joined(table: Table, columns: list[int]) -> pl.Series:
    first, *rest = (table.cells(column) for column in columns)
    if len(rest) == 1 and not re.fullmatch(MONTH, headers.words(table.names[columns[1]])):
        # A workbook gives a date its midnight, and a time of day a date
        clock = rest[0].str.replace(r"^(1899|1900|1904)-\S+ ", "").str.replace(r"^\d\d?$", "$0:00")
        return first.str.replace(r" 00:00:00$", "") + " " + clock
    if rest:  # year and month, and perhaps day, hour and minute
        for mark, part in zip("-- ::", rest, strict=False):
            first = first + mark + part.str.zfill(2)
        return first + ":00" if len(rest) == 3 else first
    return first


def _elapsed(table: Table, column: int, keys: FileSettings, zone: ZoneInfo) -> Ints:
    name = table.names[column]
    unit = keys.elapsed or headers.elapsed_unit(name)
    if not (unit and keys.start):
        needs = ["`start` to the time of its zero"] * (not keys.start)
        needs += [f"`elapsed` to one of {', '.join(headers.ELAPSED)}"] * (not unit)
        raise BadInput(
            f"{table.path}: '{name}' holds no dates; if it is elapsed time, set "
            f"{' and '.join(needs)}; otherwise set `time` to the right column"
        )
    time = (
        parse_time(keys.start, zone) + numbers(table, column, keys.decimal) * headers.ELAPSED[unit]
    )
    if (wild := (time < EARLIEST) | (time > LATEST)).any():
        raise table.error(
            int(wild.argmax()), f"'{name}' is centuries from `start`; check `elapsed`"
        )
    return np.where(np.isnan(time), NEVER, np.rint(time)).astype(np.int64)


def _from_serials(serial: Floats) -> tuple[Ints, Bools]:
    """Excel's day numbers, which are local, and Unix seconds or milliseconds, which are not."""
    days = (serial > 20_000) & (serial < 80_000)
    seconds = (serial > 3e8) & (serial < 1.9e9)
    millis = (serial > 3e11) & (serial < 4e12)
    choices = [EXCEL_ZERO + np.rint(serial * (DAY / SECOND)) * SECOND, serial * SECOND, serial]
    time = np.select([days, seconds, millis], choices, NEVER)
    return np.rint(time).astype(np.int64), seconds | millis


def _from_text(
    table: Table, cells: pl.Series, stated: DateOrder | None
) -> tuple[Ints, Bools, DateOrder | None]:
    orders: list[DateOrder] = [stated] if stated else ["dmy", "mdy", "ymd"]
    if len(cells) > 2 * SAMPLE:  # rule out what a sample can, before reading it all
        sample = cells.sample(SAMPLE, seed=0)
        failures = {order: (_spelled(sample, order)[0] == NEVER).sum() for order in orders}
        orders = [order for order in orders if failures[order] < min(failures.values()) + 20]
    read = {}
    for order in orders:
        time, zoned, ordered = _spelled(cells, order)
        read[order] = time, zoned
        if not ordered:
            return *_complete(table, cells, time, zoned), None
    unread = {order: int((time == NEVER).sum()) for order, (time, _) in read.items()}
    best = [order for order in read if unread[order] == min(unread.values())]
    if "ymd" in best:
        # With two-digit years, taking the day for the year makes rows leap about by decades.
        travel = {o: abs(np.diff(read[o][0][read[o][0] != NEVER])).sum() for o in best}
        year_first = travel.pop("ymd")
        if travel and year_first > 10 * min(travel.values()):
            best.remove("ymd")
        elif travel and 10 * year_first < min(travel.values()):
            best = ["ymd"]
    best = [order for order in best if _is_monthly(read[order][0])] or best
    time, zoned = _complete(table, cells, *read[best[0]])
    for other in best[1:]:
        if (differs := read[other][0] != time).any():
            row = int(differs.argmax())
            cause = f"'{cells[row]}' can be read two ways; set `date_order` to {' or '.join(best)}"
            raise OrderUnsettled(table.error(row, cause))
    return time, zoned, best[0] if len(best) == 1 else None


def _is_monthly(time: Ints) -> bool:
    """Read the other way, over a year of months would be twelve days of each January."""
    days = np.abs(np.diff(time[time != NEVER])) / DAY
    return len(days) >= 12 and bool(((days >= 28) & (days <= 31)).all())


def _spelled(cells: pl.Series, order: DateOrder) -> tuple[Ints, Bools, bool]:
    """Read all that is spelled like the first cell still unread, and so on."""
    time, zoned = np.full(len(cells), NEVER), np.zeros(len(cells), bool)
    left = pl.DataFrame({"cell": cells}).with_row_index("row").drop_nulls()
    ordered = False
    for turn in range(MAX_SPELLINGS):
        if turn == 1:  # the rarer cases, now that few cells are left
            left = left.filter(pl.col("cell").str.contains(r"\d"))
            text = left["cell"].str.replace(",", ".", literal=True)
            rows = left["row"].to_numpy()
            time[rows], zoned[rows] = _from_serials(text.cast(pl.Float64, strict=False).to_numpy())
            left = left.filter(time[rows] == NEVER)
        found = next(filter(None, map(formats, left["cell"].head(1000))), None)
        form = found and (found.get(None) or found.get(order))
        ordered |= bool(found and None not in found)
        if not form:
            if turn:
                break
            continue
        parsed = _parse(left["cell"], form)
        good = (parsed > EARLIEST) & (parsed < LATEST)
        rows = left["row"].to_numpy()[good]
        time[rows], zoned[rows] = parsed[good], names_its_zone(form)
        if turn and not good.any():
            break
        left = left.filter(~good)
    return time, zoned, ordered


def _parse(cells: pl.Series, form: str) -> Ints:
    def attempt(text: pl.Series) -> pl.Series:
        return text.str.to_datetime(form, time_unit="ms", strict=False, cache=False).dt.epoch("ms")

    if "%d" not in form:
        cells, form = cells + " 1", form + " %d"
    time = attempt(cells)
    if time.has_nulls():  # 24:00 ends a day, and a comma may mark a fraction of a second
        mended = cells.str.replace(r"([ T])24:00", "${1}00:00")
        late = (mended != cells).cast(pl.Int64) * DAY
        time = time.fill_null(attempt(mended.str.replace(r"(:\d\d),", "$1.")) + late)
    return time.fill_null(NEVER).to_numpy()


def _complete(table: Table, cells: pl.Series, time: Ints, zoned: Bools) -> tuple[Ints, Bools]:
    """Refuse a cell that sets out to be a date and is not. Other text is a remark."""
    unread = np.flatnonzero(time == NEVER)
    wrong = unread[cells.gather(unread).str.contains(r"^\d+[-/.]").fill_null(False).to_numpy()]
    if len(table.names) > 1 and sum(map(bool, table.row(len(table) - 1))) == 1:
        wrong = wrong[wrong < len(table) - 1]  # the logger lost power in mid-line
    if len(wrong) or len(unread) == len(time):
        row = int(wrong[0]) if len(wrong) else 0
        raise table.error(
            row,
            f"'{(cells[row] or '')[:40]}' is not a date like the others, or like "
            "2024-05-17 08:30; correct it, or check `time` and `date_order`",
        )
    return time, zoned


def _from_local(table: Table, time: Ints, rows: Ints, zone: ZoneInfo) -> Ints:
    def utc(local: Ints, which: str) -> Ints:
        naive = pl.Series(local).cast(pl.Datetime("ms"))
        aware = naive.dt.replace_time_zone(
            zone.key, ambiguous=pl.Series([which]), non_existent="null"
        )
        return aware.dt.epoch("ms").fill_null(NEVER).to_numpy(writable=True)

    local = time[rows]
    result = utc(local, "null")
    odd = np.flatnonzero(result == NEVER)
    if local[0] > local[-1]:
        odd = odd[::-1]
    early, late = utc(local[odd], "earliest"), utc(local[odd], "latest")
    skipped = early == NEVER
    if skipped.any() and (local % DAY).any():
        raise table.error(
            rows[odd[skipped][0]],
            f"the clocks of {zone.key} skipped this time, so the logger keeps no daylight saving; "
            "set the sensor's `timezone` to its fixed offset, such as UTC-8",
        )
    # The hour that comes twice: its second pass begins where the clock stops advancing.
    second = np.zeros(len(odd), bool)
    for night in np.split(np.arange(len(odd)), np.flatnonzero(abs(np.diff(local[odd])) > DAY) + 1):
        second[night[1:]] = np.logical_or.accumulate(np.diff(local[odd[night]]) <= 0)
    result[odd] = np.where(second, late, early)
    result[odd[skipped]] = utc(local[odd[skipped]] + HOUR, "earliest")  # a day with no midnight
    return result
