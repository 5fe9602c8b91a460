from zoneinfo import ZoneInfo

import numpy as np
import pytest

from agent.history.events import read_events
from rules.errors import BadInput
from rules.times import HOUR, MINUTE, iso, moment, parse_time


@pytest.fixture
def times(read):
    def call(*cells, header="time", **keys):
        text = f"{header};level\n" + "".join(f"{cell};{i}\n" for i, cell in enumerate(cells))
        return [iso(int(time)) for time in read(text, kind="level", **keys).time]

    return call


@pytest.mark.parametrize(
    "cell",
    [
        "2024-05-17 20:30",
        "2024-05-17T11:30:00Z",
        "2024-05-17 11:30:00 UTC",
        "2024-05-17T13:30:00.000+02:00",
        "2024-05-17 03:30:00-0800",
        "2024/5/17 20:30",
        "17.05.2024 20:30:00,000",
        "17/5/2024 20:30",
        "5/17/2024 8:30 PM",
        "05/17/24 08:30:00.0 pm",
        "17-May-2024 20:30",
        "17-MAY-24 20:30",
        "May 17, 2024 20:30",
        "2024年5月17日 20:30",
        "20240517T203000",
        "202405172030",
        "20240517203000",
        "45429.8541666667",
        "1715945400",
        "1715945400000",
    ],
)
def test_a_time_in_tokyo_however_it_is_spelled(times, cell):
    assert times(cell, zone="Asia/Tokyo") == ["2024-05-17T11:30:00Z"]


def test_spellings_may_mix_and_a_day_may_end_at_24(times):
    found = times("17/05/2024 23:00", "17/05/2024 24:00", "2024-05-19", "45432")
    assert [time[8:13] for time in found] == ["17T23", "18T00", "19T00", "20T00"]


@pytest.mark.parametrize("cells", [("2024-05", "2024-06"), ("May 2024", "June 2024")])
def test_months_start_on_their_first_day(times, cells):
    assert times(*cells) == ["2024-05-01T00:00:00Z", "2024-06-01T00:00:00Z"]


def test_day_and_month_are_never_guessed(times):
    with pytest.raises(BadInput, match=r"line 3: '01/02/2024'.*`date_order` to dmy or mdy"):
        times("01/01/2024", "01/02/2024", "01/03/2024")
    assert times("01/02/2024", date_order="mdy") == ["2024-01-02T00:00:00Z"]
    assert times("01/02/2024", "13/02/2024")[0] == "2024-02-01T00:00:00Z"
    assert times("24/05/17", "24/05/18", "24/05/19")[0] == "2024-05-17T00:00:00Z"


def test_a_long_file_settles_its_order_as_a_short_one_does(times):
    true = range(parse_time("2024-01-01"), parse_time("2024-08-01"), HOUR)
    assert times(*(f"{moment(t):%d/%m/%y %R}" for t in true)) == [iso(t) for t in true]


def test_one_file_settles_the_order_for_its_fellows(read):
    found = read("date,level\n02/01/2024,1\n", "date,level\n02/13/2024,2\n", kind="level")
    assert iso(int(found.time[0])) == "2024-02-01T00:00:00Z"


@pytest.mark.parametrize("wrong", ["2024-02-30", "2024-05-1x", "05/13/2024", "0024-05-15"])
def test_a_date_that_cannot_be_is_refused_by_its_line(times, wrong):
    with pytest.raises(BadInput, match=f"line 4: '{wrong}'"):
        times("13/05/2024", "14/05/2024", wrong, "16/05/2024")


def test_the_sensors_zone_outranks_the_headers_and_that_the_sites(times):
    keys = {"header": "Time (UTC+8)", "zone": "Europe/Rome"}
    assert times("2024-05-17 12:00", **keys) == ["2024-05-17T04:00:00Z"]
    assert times("2024-05-17 12:00", timezone="UTC-3", **keys) == ["2024-05-17T15:00:00Z"]


@pytest.mark.parametrize("step", [10 * MINUTE, HOUR])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_times_stay_evenly_spaced_through_both_clock_changes(read, step, direction):
    true = np.concatenate(
        [parse_time(day) + np.arange(0, 30 * HOUR, step) for day in ("2024-03-30", "2024-10-26")]
    )
    local = [f"{moment(int(t), ZoneInfo('Europe/Rome')):%F %R},{i}\n" for i, t in enumerate(true)]
    found = read("time,level\n" + "".join(local[::direction]), kind="level", zone="Europe/Rome")
    assert found.time.tolist() == true.tolist()
    assert found.value.tolist() == list(range(len(true)))


def test_a_logger_that_keeps_no_summer_time_is_noticed(times):
    with pytest.raises(BadInput, match=r"line 3.*`timezone`"):
        times("2024-03-31 01:30", "2024-03-31 02:30", zone="Europe/Rome")
    assert times("2018-11-04", zone="America/Sao_Paulo") == ["2018-11-04T03:00:00Z"]


def test_elapsed_time_needs_its_start_and_unit(times):
    assert times("0", "1,5", header="Time (h)", start="2024-05-17")[1] == "2024-05-17T01:30:00Z"
    assert times("9999", header="t", start="2024-05-17", elapsed="s") == ["2024-05-17T02:46:39Z"]
    with pytest.raises(BadInput, match=r"`start`.*`elapsed`"):
        times("0", "1", header="t")
    with pytest.raises(BadInput, match=r"`start`"):
        times("45429", "45430", header="TIMER_(sec)")


def test_shift_moves_a_days_row_to_its_end(times):
    assert times("2024-05-17", shift="24h") == ["2024-05-18T00:00:00Z"]


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-17\n2023-01-02\n",
        "Date\n17/05/2024\n02/01/2023\n17/05/2024\n",
        "id;place;when\n1;Km 4, north;17 May 2024\n2;Km 9;2 Jan 2023\n",
    ],
)
def test_a_list_of_landslides_gives_sorted_stamps(tmp_path, text):
    (tmp_path / "slides.csv").write_text(text)
    found = read_events(tmp_path / "slides.csv", ZoneInfo("Asia/Shanghai"))
    assert found.tolist() == [parse_time(f"{d}T00:00+08:00") for d in ("2023-01-02", "2024-05-17")]


@pytest.mark.parametrize(
    ("cell", "message"), [("03/04/2024", "write dates as 2024"), ("spring 2024", "line 3")]
)
def test_a_landslide_with_an_unclear_date_is_refused(tmp_path, cell, message):
    (tmp_path / "slides.csv").write_text(f"date,place\n2023-01-02,a\n{cell},b\n2024-06-17,c\n")
    with pytest.raises(BadInput, match=message):
        read_events(tmp_path / "slides.csv", ZoneInfo("UTC"))
