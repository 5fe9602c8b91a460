"""Turns a table of categories into transactions: each cell is the item COLUMN=VALUE."""

import csv
from collections import Counter
from pathlib import Path
from unicodedata import normalize

import numpy as np
import polars as pl

from miner.itemsets.transactions import Ints, Transactions, from_codes
from rules.errors import BadInput

UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null", "-9999"}
SEPARATORS = "\t;,|"
SAMPLE_ROWS = 200
NO_HEADER = "Name every column, or give --format lines if each line is a list of items"


def read_delimited(path: Path, sample: str) -> Transactions:
    """`sample` is the start of the file, from which the separator and the width are found."""
    line_end = "\r" if sample.count("\r") > 2 * sample.count("\n") else "\n"
    lines = [line for line in sample.split(line_end) if line.strip()][:SAMPLE_ROWS]
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    try:
        width = max(map(len, csv.reader(lines, delimiter=separator)), default=1)
        cells = pl.scan_csv(
            path,
            separator=separator,
            eol_char=line_end,
            has_header=False,
            schema={f"column_{i + 1}": pl.String for i in range(width)},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        return _transactions(path, cells)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise BadInput(f"{path}: cannot be read as a table: {cause}") from None


def read_workbook(path: Path) -> Transactions:
    """Reads the first sheet."""
    import fastexcel

    try:
        sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, dtypes="string")
        return _transactions(path, sheet.to_polars().lazy())
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise BadInput(f"{path}: cannot be read as a workbook: {cause}") from None


def _transactions(path: Path, cells: pl.LazyFrame) -> Transactions:
    # Everything after this step works on distinct rows, which keep the file's order.
    table = cells.group_by(pl.all(), maintain_order=True).len("rows").collect(engine="streaming")
    weights = table["rows"].to_numpy().astype(np.int64)
    table = table.select(pl.exclude("rows").fill_null("").str.strip_chars())
    table = table.select(column for column in table if (column != "").any())
    if table.is_empty():
        return from_codes(np.empty((0, 0), np.int64), [])
    filled = (table != "").to_numpy()
    top = int(np.argmax(2 * filled.sum(axis=1) > table.width))  # a title fills few cells
    names = _column_names(path, table, top)
    like_header = np.column_stack([(column == column[top]).to_numpy() for column in table])
    is_data = filled.any(axis=1) & ~like_header.all(axis=1) & (np.arange(table.height) > top)
    if 2 * like_header[is_data].any(axis=0).sum() > table.width:
        raise BadInput(f"{path}: the first row holds values, not column names. {NO_HEADER}")
    table, weights = table.filter(is_data), weights[is_data]
    coded = [_coded(name, table[:, i], weights) for i, name in enumerate(names) if name]
    codes, labels = zip(*coded, strict=True)
    return from_codes(np.array(codes).T, labels, weights)


def _column_names(path: Path, table: pl.DataFrame, top: int) -> tuple[str, ...]:
    """Only the first column may go unnamed: R and pandas write row numbers there."""
    names = table.row(top)
    if "" in names[1:]:
        raise BadInput(f"{path}: column {names.index('', 1) + 1} has no name. {NO_HEADER}")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise BadInput(f"{path}: {times} columns are named {name!r}. {NO_HEADER}")
    return names


def _coded(name: str, cells: pl.Series, weights: Ints) -> tuple[Ints, list[str]]:
    """Values that differ only in case or width are one category, in its commonest spelling."""
    spellings = cells.unique(maintain_order=True)
    spelling_of = cells.cast(pl.Enum(spellings)).to_physical().to_numpy()
    texts = spellings.to_list()
    codes = np.full(len(texts), -1)
    categories: dict[str, tuple[int, str]] = {}
    for i in np.argsort(-np.bincount(spelling_of, weights), kind="stable").tolist():
        if (key := normalize("NFKC", texts[i]).casefold()) not in UNKNOWN:
            codes[i], _ = categories.setdefault(key, (len(categories), f"{name}={texts[i]}"))
    return codes[spelling_of], [label for _, label in categories.values()]
