import gzip

import pytest
import xlsxwriter

from miner.itemsets.apriori import frequent_itemsets
from miner.itemsets.transaction_files import pieces, read
from rules.errors import BadInput

TABLE = "rain,rock\nHigh,Slate\nHigh,Slate\nLow,Slate\nHigh,\n"
TABLE_COUNTS = {
    ("rain=High",): 3,
    ("rain=Low",): 1,
    ("rock=Slate",): 3,
    ("rain=High", "rock=Slate"): 2,
    ("rain=Low", "rock=Slate"): 1,
}


def mined(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = frequent_itemsets([read(piece) for piece in pieces([path], **options)])
    return found.transactions, dict(found)


@pytest.mark.parametrize(
    "text",
    [
        "2 10\n2\n10 2\n",
        "\ufeff2 10 \r\n\r\n2\r\n10\t2",
        "2 10\r2\r10 2\r",
        "# baskets\n2,10\n2 2\n10;2\n",
    ],
)
def test_lines_as_people_save_them_give_one_result(tmp_path, text):
    assert mined(tmp_path / "a.dat", text) == (3, {("2",): 3, ("10",): 2, ("2", "10"): 2})


def test_blocks_of_any_size_hold_each_line_once(tmp_path):
    whole = mined(tmp_path / "a.dat", "1 2 3\n22 1\r\n\n1 2 3\n3\n1 22 3 4")
    for size in range(1, 32):
        assert mined(tmp_path / "a.dat", block_bytes=size) == whole


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TABLE),
        ("a [1].CSV", "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n")),
        ("a.csv", TABLE.replace("\n", "\r")),
        ("a.tsv", TABLE.replace(",", "\t")),
        ("a.csv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        ("a.csv", "Survey of 2012\n\n" + TABLE + ",\n\n"),
        ("a.csv", 'rain, rock,\nHigh,"Slate",\n high ,ＳLATE,\nrain,rock\nLow,Slate\nHigh,NA,\n'),
        ("a.csv", ",rain,rock\n0,High,Slate\n1,High,Slate\n2,Low,Slate\n3,High,\n"),
    ],
    ids=["plain", "windows", "mac", "tabs", "gzip", "title", "typed", "row numbers"],
)
def test_tables_as_people_save_them_give_one_result(tmp_path, name, content):
    assert mined(tmp_path / name, content) == (4, TABLE_COUNTS)


def test_a_workbook_reads_like_its_csv(tmp_path):
    rows = [["Survey"], [], ["rain", "class"], ["High", 1], ["High", 1], ["Low", 2.5], ["Low"]]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 1, row)
    text = "\n".join(",".join(map(str, row)) for row in rows)
    assert mined(tmp_path / "a.xlsx") == mined(tmp_path / "a.csv", text)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "High,Slate\nHigh,Clay\nLow,Slate\n", "not column names"),
        ("a.csv", "rain,rain\nHigh,Low\n", "2 columns are named 'rain'"),
        ("a.csv", "milk,bread\ntea,jam,milk\n", "column 3 has no name"),
        ("a.csv", TABLE + "High,Slate\n" * 300 + "1,2,3\n", "cannot be read as a table"),
        ("a.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("a.txt", TABLE, "--format table"),
        ("a.dat", "My baskets\n1 2\n1 3\n", "like a title"),
        ("a.dat.gz", gzip.compress(b"1 2\n" * 99)[:-9], "cannot be decompressed"),
        ("a.xlsx", TABLE, "cannot be read as a workbook"),
    ],
    ids=range(9),
)
def test_a_file_in_doubt_is_refused_by_name_and_cause(tmp_path, name, content, cause):
    with pytest.raises(BadInput, match=f"{name}: .*{cause}"):
        mined(tmp_path / name, content)


def test_a_stated_layout_outranks_the_files_name(tmp_path):
    assert mined(tmp_path / "a.txt", TABLE, layout="table") == (4, TABLE_COUNTS)
    assert mined(tmp_path / "a.csv", "a,b\nb\n", layout="lines")[1][("b",)] == 2
