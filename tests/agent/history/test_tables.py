"""Files as people save them: layout, numbers, units and the choice of rows."""

import subprocess
import sys
from datetime import datetime, time

import pytest
import xlsxwriter

from agent.history import tables
from rules.errors import BadInput
from rules.times import iso
from tests import sites

CLEAN = "time,rain_mm\n2024-05-17 08:00,0\n2024-05-17 09:00,1.5\n2024-05-17 10:00,0.25\n"
TIMES = [f"2024-05-17T{hour:02}:00:00Z" for hour in (8, 9, 10)]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


def column(header, *cells, mark=","):
    rows = [f'2024-05-{13 + i}{mark}"{cell}"\n' for i, cell in enumerate(cells)]
    return f"date{mark}{header}\n{''.join(rows)}"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace(" ", "T").replace(",", "   "),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "sep=,\nGauge 7, north slope\nExported,2024-06-01\nHeight,412\n\n" + CLEAN + "Total,1.75\n",
        "time,rain\n,mm\n" + "".join(ROWS),
        "time,rain_mm\n,-\n" + "".join(ROWS),
        'time,"rain\n(mm)"\n' + "".join(ROWS),
        "".join(ROWS),
        CLEAN + "2024-05-",
        CLEAN + ",1.75\n",
        CLEAN.replace(",", ', "').replace("\n", '"\n'),
        CLEAN.replace("\n", ',5" gauge\n'),
        "date,hour,rain\n2024-05-17,8,0\n2024-05-17,9,1.5\n2024-05-17,10,.25\n",
        HEADER + ROWS[0] + "# serviced\n" + ROWS[1] + ROWS[2],
        "#,time,rain,\n" + "".join(f"{i},{row[:-1]},Device Info\n" for i, row in enumerate(ROWS)),
        "A title\nTOA5,CR1000,7\nTIMESTAMP,Rain_Tot\nTS,mm\n,Tot\n" + "".join(ROWS),
        HEADER + "".join(reversed(ROWS)),
        HEADER + ROWS[0] + ROWS[1] + HEADER + ROWS[1] + ROWS[2],
        CLEAN.replace("1.5", "１.５"),
        CLEAN.replace(" ", ",").replace("time", "Date,Time"),
        "year,month,day,hour,rain\n2024,5,17,8,0\n2024,5,17,9,1.5\n2024,5,17,10,.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    rain = read(text)
    assert [iso(int(t)) for t in rain.time] == TIMES
    assert rain.value.tolist() == [0, 1.5, 0.25]


def test_a_workbook_with_a_title_a_clock_column_and_several_sheets(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read weekly")
        for name, factor in (("North", 1), ("South", 2)):
            sheet = book.add_worksheet(name)
            sheet.write(1, 0, "Gauge 7")
            sheet.write_row(3, 0, ["Date", "Time", "Rain (mm)"])
            for row, (hour, mm) in enumerate([(8, 0), (9, 1.5), (10, 0.25)], 4):
                day = datetime.fromisoformat("2024-05-17")
                sheet.write(row, 0, day, book.add_format({"num_format": "dd/mm/yyyy"}))
                sheet.write(row, 1, time(hour), book.add_format({"num_format": "hh:mm"}))
                sheet.write(row, 2, mm * factor)
    rain = read(file="book.xlsx", sheet="south")
    assert [iso(int(t)) for t in rain.time] == TIMES
    assert rain.value.tolist() == [0, 3, 0.5]
    with pytest.raises(BadInput, match=r"\[South\], row 6: a second value.*`sheet`"):
        read(file="book.xlsx")
    with pytest.raises(BadInput, match=r"did you mean South"):
        read(file="book.xlsx", sheet="Suoth")


def test_another_encoding_is_asked_for_and_then_read(read):
    text = "日期,累计位移(毫米),水位\n2024年5月17日,3.5,1\n2024年5月18日,4,1\n".encode("gbk")
    with pytest.raises(BadInput, match=r"`encoding`|`time`"):
        read(text, kind="gnss", column="累计位移")
    assert read(text, kind="gnss", encoding="gbk").value.tolist() == [3.5, 4]


@pytest.mark.parametrize(
    ("cells", "mark", "keys", "values"),
    [
        (["1,234.5", "12"], ",", {}, [1234.5, 12]),
        (["1.234,5", "1.300"], ";", {}, [1234.5, 1300]),
        (["1 234,5", "−2"], ",", {}, [1234.5, -2]),
        (["1,234", "2"], ";", {}, [1.234, 2]),
        (["1,234", "2"], ",", {"decimal": "point"}, [1234, 2]),
        (["1", "-9999", "NAN", "", "n/a", "#DIV/0!", "INF", "--", "2"], ",", {}, [1, 2]),
        (["1", "9999", "9998", "9999"], ",", {}, [1, 9998, 9999]),
        (["1", "6.420", "E04", "2"], ",", {"missing": ["6.42", "e04"]}, [1, 2]),
    ],
)
def test_numbers_and_missing_marks(read, cells, mark, keys, values):
    assert read(column("level", *cells, mark=mark), kind="level", **keys).value.tolist() == values


@pytest.mark.parametrize(
    ("header", "keys", "millimetres"),
    [
        ("Extension", {}, 2),
        ("Extension", {"unit": "cm"}, 20),
        ("Extension (m)", {}, 2000),
        ("Extension [inches]", {}, 50.8),
        ("Extension in cm", {}, 20),
        ("ext_in", {}, 50.8),
        ("toe_extensometer_cm_toe_M1", {}, 20),
        ("Extension (cm)", {"scale": -1}, -20),
        ("Extension (cm)", {"unit": "mm", "scale": 1}, 2),
        ("Extension (mV)", {"unit": "mm", "scale": 0.5}, 1),
    ],
)
def test_the_header_or_the_site_file_settles_the_unit(read, header, keys, millimetres):
    assert read(column(header, 2, 2), kind="displacement", **keys).value[0] == millimetres


def test_toa5_gives_its_unit_on_the_third_line(read):
    text = '"TOA5","A","CR300","1","x","y","2","T"\n"TIMESTAMP","RECORD","Rain_Tot"\n'
    text += '"TS","RN","inch"\n"","","Tot"\n"2024-05-17 08:00:00",1,0.5\n'
    text += '"2024-05-17 09:00:00",2,"NAN"\n'
    assert read(text, column="Rain_Tot").value.tolist() == [12.7]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (column("ext (mV)", 1, 2), {}, "set `unit`"),
        (column("strain", 1, 2), {}, "set `unit`"),
        (column("ext (cm)", 1, 2), {"unit": "m"}, "is in cm, but `unit` is m"),
        (column("ext (cm)", 1, 2), {"scale": 10}, "set `unit`"),
        (column("ext (mm/d)", 1, 2), {}, "is a velocity"),
        (
            column("ext", 1, "about 2"),
            {},
            "log0.csv, line 3: 'about 2' under 'ext' is not a number",
        ),
        (column("ext", "1,234", 2), {}, "line 2.*set `decimal`"),
        (column("ext", "1,5", "2.5", "3,5"), {}, "line 3.*decimal comma"),
        (column("ext", "", ""), {"column": "ext"}, "holds no numbers"),
        (column("extension", 1, 2), {"column": "extnsion"}, "did you mean extension"),
        ("date,ext\n2024-05-13,1,5\n2024-05-14,2,5\n", {}, "line 2: 3 cells under a header of 2"),
        ("date,ext\n2024-05-13,1\n\n,2\n2024-05-15,3\n2024-05-16,3", {}, "line 4: '2' has no time"),
        ("date,ext A,ext B\n2024-05-13,1,5\n", {}, "set `column` to one of"),
        ("date,ext,ext\n2024-05-13,1,5\n", {"column": "ext"}, "fits both"),
        ("date,E,N\n2024-05-13,1,5\n", {}, "set `unit`"),
        ("", {}, "no table"),
        ("date,ext\n2024-05-13,1\n2024-05-14,1\nnext day,2\n", {}, "line 4: '2' has no time"),
        ("time ext note\n2024-05-13 08:00 1 ok\n", {}, "4 cells under a header of 3"),
        ("time,ext\n2024-05-13 08:00 CET,1\n", {}, "line 2: .* is not a date"),
        (CLEAN, {"file": "other.csv"}, "other.csv: no such file"),
        (CLEAN, {}, "set `column`"),
    ],
)
def test_what_a_file_cannot_settle_is_refused_with_its_cause(read, text, keys, message):
    with pytest.raises(BadInput, match=f"^GP03: .*{message}"):
        read(text, kind="displacement", **keys)


def test_files_may_overlap_and_come_in_any_order_and_unit(read):
    late = "time,rain_cm\n2024-05-17 09:00,0.15\n2024-05-17 10:00,0.025\n"
    early = HEADER + ROWS[0] + ROWS[1] + "2024-05-17 10:00,\n"
    assert read(late, "", early, column="rain").value.tolist() == [0, 1.5, 0.25]


def test_a_file_without_the_column_is_left_out_aloud(read, caplog):
    assert len(read(CLEAN, column("other", 1, 2), column="rain_mm")) == 3
    assert "log1.csv: left out of GP03" in caplog.text


def test_two_gauges_are_not_merged_though_they_agree_whenever_it_is_dry(read):
    def gauge(*wet):
        return "time,rain\n" + "".join(
            f"{iso(1715932800000 + i * 60000)},{mm}\n" for i, mm in enumerate([0] * 500 + [*wet])
        )

    with pytest.raises(BadInput, match=r"a second value"):
        read(gauge(1, 2, 1), gauge(2, 1, 3))


def test_a_long_table_gives_one_stations_rows(read):
    rows = [
        f"{s},2024-05-{d},{d + 100 * i}\n" for d in (13, 14) for i, s in enumerate(["A", "GP03"])
    ]
    text = "Station,date,ext\n" + "".join(rows)
    assert read(text, kind="gnss").value.tolist() == [113, 114]
    assert read(text, kind="gnss", where={"station": "a"}).value.tolist() == [13, 14]
    with pytest.raises(BadInput, match=r"`where: {Station: A}`"):
        read(text.replace("GP03", "B"), kind="gnss")
    with pytest.raises(BadInput, match=r"no row fits `where`"):
        read(text, kind="gnss", where={"station": "C"})


def test_sensors_that_share_a_file_parse_it_once(data, tmp_path, monkeypatch):
    opened, text = [], tables._text
    monkeypatch.setattr(tables, "_text", lambda *given: opened.append(given) or text(*given))
    tables.forget_tables()
    assert len(sites.load(sites.kabasan(data), tmp_path)[1]) == 3
    assert len(opened) == 1


def test_a_file_past_the_limit_is_refused_unread(read, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_TEXT_BYTES + 1)
    with pytest.raises(BadInput, match=r"split it"):
        read(file="huge.csv")


def test_the_keys_load_without_the_table_library():
    code = "import sys, agent.history.settings; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
