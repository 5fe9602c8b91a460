import csv
import io
from contextlib import redirect_stdout
from math import isnan

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from rules.times import iso
from slopewatch import csv_output as out


def printed(*columns):
    with redirect_stdout(io.StringIO()) as text:
        out.print_rows(columns)
    return list(csv.reader(text.getvalue().splitlines()))


@given(st.lists(st.integers(-(10**14), 10**14).map(lambda n: n / 1e6), min_size=1))
@example([0, -0.0, 1000, 1_000_001.000_1, -0.5, 0.000_001, 20.05, float("nan")])
def test_numbers_print_as_python_would_round_them(values):
    cells = out.number_cells(np.array(values, float))
    expected = ["" if isnan(v) else f"{v + 0.0:.6f}".rstrip("0").rstrip(".") for v in values]
    assert [row[0] for row in printed(cells, cells)] == expected


def test_huge_numbers_keep_their_size():
    cells = out.number_cells(np.array([3e38, np.nan, 1.5]))
    assert [row[0] for row in printed(cells, cells)] == ["3e+38", "", "1.5"]


@given(st.lists(st.integers(-(10**12), 4 * 10**12), min_size=1), st.sampled_from([1, 1000]))
def test_times_print_as_everywhere_else(times, step):
    times = [time // step * step for time in times]
    assert printed(out.time_cells(np.array(times))) == [[iso(time)] for time in times]


def test_text_stays_text_in_a_spreadsheet():
    cells = out.word_cells(["=1+1", 'a,"b"', "雨量"], np.arange(3))
    assert printed(cells) == [["'=1+1"], ['a,"b"'], ["雨量"]]
