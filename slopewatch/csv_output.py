"""Prints CSV a column at a time, several times faster than row by row, with numpy alone.

A column of cells is a matrix of bytes, a row for each cell, padded anywhere with NULs.
"""

import csv
import io
import sys
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rules.readings import Floats, Ints
from rules.times import DAY, SECOND

Cells = NDArray[np.uint8]

CHUNK = 50_000  # rows to print at once
_LARGEST = 1e12  # whose millionths fit in 64 bits


def print_header(names: Sequence[str]) -> None:
    print(",".join(map(_quoted, names)))


def print_rows(columns: Sequence[Cells]) -> None:
    comma = np.full((len(columns[0]), 1), ord(","), np.uint8)
    rows = np.hstack([part for cells in columns for part in (cells, comma)])
    rows[:, -1] = ord("\n")
    sys.stdout.write(rows.tobytes().translate(None, b"\0").decode())


def word_cells(words: Sequence[str], chosen: Ints) -> Cells:
    return _pick(np.array([_quoted(word).encode() for word in words]), chosen)


def time_cells(times: Ints) -> Cells:
    """As `rules.times.iso` writes them."""
    days, day = np.unique(times // DAY, return_inverse=True)
    minute, millisecond = np.divmod(times % DAY, 60 * SECOND)
    return np.hstack(
        [
            _pick(days.astype("datetime64[D]").astype("S10"), day),
            _pick(_minutes(), minute),
            _pick(_seconds(), millisecond),
        ]
    )


def number_cells(values: Floats) -> Cells:
    """To six decimals, without trailing zeros. NaN is empty."""
    known = ~np.isnan(values)
    size = np.abs(np.where(known, values, 0))
    if (size >= _LARGEST).any():
        texts = np.array([b"" if np.isnan(value) else b"%.15g" % value for value in values])
        return _pick(texts, np.arange(len(values)))
    millionths = np.rint(size * 1e6).astype(np.int64)
    whole, fraction = np.divmod(millionths, 1_000_000)
    thousandths, rest = np.divmod(fraction, 1000)
    leading, trailing = _digits()
    parts = [((values < 0) & (millionths > 0))[:, None] * np.uint8(ord("-"))]
    for power in reversed(range((len(str(whole.max(initial=0))) + 2) // 3)):
        above, group = np.divmod(whole // 1000**power, 1000)
        shown = (above > 0) | (group > 0) | (known & (power == 0))
        parts.append(_pick(leading, np.where(shown, group + 1000 * (above > 0), -1)))
    parts.append((fraction > 0)[:, None] * np.uint8(ord(".")))
    parts += [_pick(trailing, thousandths + 1000 * (rest > 0)), _pick(trailing, rest)]
    return np.hstack(parts)


def _pick(texts: NDArray[np.bytes_], chosen: Ints) -> Cells:
    return texts[chosen].view(np.uint8).reshape(len(chosen), texts.itemsize)


def _quoted(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    line = io.StringIO()
    csv.writer(line).writerow(["'" + text if text.startswith(tuple("=+-@\t\r")) else text, ""])
    return line.getvalue().removesuffix(",\r\n")


@cache
def _digits() -> tuple[NDArray[np.bytes_], NDArray[np.bytes_]]:
    """Groups of three digits: 0 to 999 without leading or trailing zeros, then again in full."""
    full = [b"%03d" % number for number in range(1000)]
    leading = [b"%d" % number for number in range(1000)]
    trailing = [digits.rstrip(b"0") for digits in full]
    return np.array([*leading, *full, b""], "S4"), np.array([*trailing, *full], "S4")


@cache
def _minutes() -> NDArray[np.bytes_]:
    return np.array([b"T%02d:%02d:" % divmod(minute, 60) for minute in range(24 * 60)], "S8")


@cache
def _seconds() -> NDArray[np.bytes_]:
    seconds = np.array([b"%02d" % second for second in range(60)])
    endings = np.array([b"Z", *(b".%03dZ" % millisecond for millisecond in range(1, SECOND))])
    return np.strings.add(seconds[:, None], endings).ravel().astype("S8")
