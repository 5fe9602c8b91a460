"""A column's cells as numbers, with NaN for what is missing."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from agent.history.tables import Table
from rules.readings import Floats

# Campbell loggers write ±6999 and ±7999 for a value out of range.
_NINES = (99999, 9999.99, 9999.9, 9999, 7999, 6999, 999.99, 999.9)
MISSING = (*_NINES, *(-mark for mark in _NINES), -999)
# The Japan Meteorological Agency follows a doubtful value with ), ] or #.
_DOUBTFUL = r"^(--|[-\d.,]+) ?[)\]#]$"
_SPREADSHEET_ERROR = r"^(#DIV/0!|Err:\d+)$"
_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"


def numbers(
    table: Table,
    column: int,
    decimal: str | None = None,
    missing: Sequence[str] = (),
    zero: Sequence[str] = (),
) -> Floats:
    """A cell with no digit is missing. One with digits that is no number is an error."""
    cells = table.cells(column)
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count() or decimal == "comma":
        marks = [mark.lower() for mark in missing]
        distinct = cells.drop_nulls().unique()
        numeric = distinct.filter(
            distinct.str.contains(r"\d")
            & ~distinct.str.contains(f"{_DOUBTFUL}|{_SPREADSHEET_ERROR}")
            & ~distinct.str.to_lowercase().is_in(marks)
        )
        found = _parsed(table, column, numeric, decimal)
        values = cells.replace_strict(numeric, found, default=None, return_dtype=pl.Float64)
    if zero:
        values = values.set(cells.is_in(list(zero)).fill_null(False), 0.0)
    result: Floats = values.to_numpy(writable=True)
    stated = pl.Series(missing, dtype=pl.String).str.replace(",", ".", literal=True)
    gaps = stated.cast(pl.Float64, strict=False).drop_nulls().to_list()
    result[np.isin(result, gaps) | np.isinf(result)] = np.nan
    return result


def without_usual_marks(values: Floats) -> Floats:
    """-9999 and the like are missing, unless the series was about to pass that number anyway."""
    marked = np.isin(values, MISSING)
    if not marked.any():
        return values
    before = pl.Series(np.where(marked, np.nan, values)).fill_nan(None).forward_fill().to_numpy()
    return np.where(marked & ~(abs(values - before) < 0.02 * abs(values)), np.nan, values)


def dry_marks(table: Table, column: int) -> list[str]:
    """A trace is no measurable rain. `--` is none only in JMA's files; elsewhere it is a gap."""
    named = re.search(
        "(?<![a-z])jma|降水量", f"{table.path.name} {table.title} {table.names}".lower()
    )
    japanese = named or table.rows[str(column)].str.contains(r"^\s*-- ?[)\]]").any()
    return ["T", "Tr", "TR", "tr", "Trace", "trace", "TRACE", *(["--"] if japanese else [])]


def _parsed(table: Table, column: int, cells: pl.Series, decimal: str | None) -> pl.Series:
    def refuse(wrong: pl.Series, cause: str) -> Exception:
        row = table.cells(column).is_in(cells.filter(wrong).to_list()).arg_true()[0]
        cell = table.cells(column)[row][:40]
        return table.error(row, f"'{cell}' under '{table.names[column]}' {cause}")

    plain = cells.str.normalize("NFKC").str.replace("−", "-", literal=True).str.strip_chars("'\"")
    plain = plain.str.replace_all(r"(\d)[\s'’](\d{3})", "$1$2")
    point, comma = plain.str.contains(_WITH_POINT), plain.str.contains(_WITH_COMMA)
    if not (point | comma).all():
        raise refuse(~(point | comma), "is not a number; correct it, or list it under `missing`")
    if decimal is None:
        commas = plain.str.contains(",", literal=True)
        if point.all() and comma.all() and commas.any() and table.separator != ";":
            raise refuse(commas, "can be read two ways; set `decimal` to point or comma")
        decimal = "comma" if commas.any() and comma.sum() >= point.sum() else "point"
    if decimal == "comma":
        fits, plain = comma, plain.str.replace_all(".", "", literal=True).str.replace(",", ".")
    else:
        fits, plain = point, plain.str.replace_all(",", "", literal=True)
    if not fits.all():
        raise refuse(~fits, f"does not fit a column of numbers with a decimal {decimal}")
    values = plain.cast(pl.Float64, strict=False)
    if values.has_nulls():
        raise refuse(values.is_null(), "is not a number")
    return values
