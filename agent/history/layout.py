"""Finds the header and the first row of data among a table's first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from agent.history.headers import is_time
from agent.history.spellings import is_stamp

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_UNIT = re.compile(r"[(\[].*[)\]]|[cm]?m(/\w+)?|in|inch(es)?|ft|k?pa|v|s|sec|-", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    title: str  # all that stands above the header
    first: int  # the position of the first row of data
    fit: tuple[int, ...]  # the greater, the better the rows were split into cells


def find_layout(rows: list[list[str]]) -> Layout | None:
    """The data are the commonest sort of row, going by where its first date or number stands."""
    filled = [(i, [cell.strip() for cell in row]) for i, row in enumerate(rows)]
    filled = [(i, row) for i, row in filled if any(row)]
    sorts = [_sort(row) for _, row in filled]
    counts = Counter(sort for sort in reversed(sorts) if sort)
    if not counts:
        return None
    usual = max(counts, key=lambda sort: counts[sort] * (3 if sort[0] else 1))
    dated, column = usual
    start = _start([row for _, row in filled], [sort == usual for sort in sorts], column)
    while start and _is_data(filled[start - 1][1], column):
        start -= 1
    above = [row for _, row in filled[:start]]
    width = _width(filled[start][1])
    names, title = _header(above, width)
    fit = (
        dated and width > 1 and len(names) != 1,
        len(names) > 1,
        len(names) >= width,
        counts[usual],
        width > 1,
    )
    if not any(names):
        names = [""] * max(_width(row) for _, row in filled[start:])
    return Layout(
        [name or f"column {i + 1}" for i, name in enumerate(names)],
        " ".join(cell for row in title for cell in row if cell),
        filled[start][0],
        fit,
    )


def _start(rows: list[list[str]], usual: list[bool], column: int) -> int:
    """A lone row of the usual sort, such as "Exported,2024-05-17", is part of the title,
    unless it is the last to stand under a heading of time.
    """
    alike = [i for i, fits in enumerate(usual) if fits]
    run = next((i for i, after in pairwise(alike) if after == i + 1), alike[-1])
    headed = [i for i in alike if 0 < i <= run and is_time("".join(rows[i - 1][column:][:1]))]
    return headed[-1] if headed and _width(rows[headed[-1] - 1]) >= _width(rows[run]) else run


def _sort(row: list[str]) -> tuple[bool, int] | None:
    for dated, test in ((True, is_stamp), (False, NUMBER.fullmatch)):
        for column, cell in enumerate(row):
            if test(cell):
                return dated, column
    return None


def _is_data(row: list[str], column: int) -> bool:
    """A row just above the usual ones whose time is spelled another way, or mistyped."""
    return column < len(row) and bool(re.fullmatch(r"\d[\d\W]+", row[column]))


def _width(row: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _header(above: list[list[str]], width: int) -> tuple[list[str], list[list[str]]]:
    """The names, each with its unit if a second line gives one, and the rows of the title."""
    for line, row in enumerate(above[1:], 1):
        if row[0].upper() == "TS" and is_time(above[line - 1][0]):  # TOA5's line of units
            return _with_units(above[line - 1], row), above[: line - 1]
    while len(above) > 1 and _width(above[-1]) == 1 < width:  # a remark under the header
        above = above[:-1]
    if not above:
        return [], []
    last = above[-1]
    if len(above) > 1 and _width(above[-2]) >= _width(last) and any(map(_UNIT.fullmatch, last)):
        return _with_units(above[-2], last), above[:-2]
    return [last[0].lstrip("#% ") or last[0], *last[1 : _width(last)]], above[:-1]


def _with_units(names: list[str], units: list[str]) -> list[str]:
    pairs = zip_longest(names[: _width(names)], units[: _width(names)], fillvalue="")
    return [f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name for name, unit in pairs]
