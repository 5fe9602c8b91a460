import pytest

from agent.records import load_records
from agent.site_file import load_setup
from rules.times import DAY, HOUR, iso, parse_time
from tests import sites

DAYS = ("2024-03-30", "2024-03-31", "2024-04-01")  # Rome's clocks go forward on the 31st
AS_WRITTEN = ["2024-03-29T23", "2024-03-30T23", "2024-03-31T22"]


@pytest.fixture
def rain_times(tmp_path):
    """When rain with these dates counts as known, beside movement that is read `every` so often."""

    def call(dates, every, *, as_written=False, **keys):
        start = parse_time("2024-01-01")
        moved = "".join(f"{iso(time)},1\n" for time in range(start, start + 120 * DAY, every))
        (tmp_path / "moved.csv").write_text("time,value\n" + moved)
        (tmp_path / "rain.csv").write_text("date,rain\n" + "".join(f"{d},5\n" for d in dates))
        sensors = {
            "R": {"kind": "rain", "file": "rain.csv"} | keys,
            "E": {"kind": "displacement", "file": "moved.csv"},
        }
        (tmp_path / "site.yaml").write_text(sites.site("test", sensors, "Europe/Rome"))
        records = load_records(load_setup(tmp_path / "site.yaml"), as_written=as_written)
        return [iso(time)[:13] for time in records.readings["R"].time.tolist()]

    return call


def test_beside_hourly_movement_a_day_s_rain_is_known_when_the_day_ends(rain_times):
    assert rain_times(DAYS, HOUR) == ["2024-03-30T23", "2024-03-31T22", "2024-04-01T22"]


def test_beside_daily_movement_a_month_s_rain_is_known_when_the_month_ends(rain_times):
    months = ("2024-01", "2024-02", "2024-03")
    assert rain_times(months, DAY) == ["2024-01-31T23", "2024-02-29T23", "2024-03-31T22"]


def test_an_all_daily_site_and_the_list_of_readings_keep_their_stamps(rain_times):
    assert rain_times(DAYS, DAY) == AS_WRITTEN
    assert rain_times(DAYS, HOUR, as_written=True) == AS_WRITTEN


def test_a_written_midnight_or_a_shift_is_taken_at_its_word(rain_times):
    assert rain_times([f"{day} 00:00:00" for day in DAYS], HOUR) == AS_WRITTEN
    assert rain_times(DAYS, HOUR, shift="9h")[0] == "2024-03-30T08"
