"""Short runs of the long benchmarks, which count work and not time."""

import pytest

from agent.memory import remember
from agent.saving import CHECKPOINT_EVERY
from agent.site_file import load_setup
from agent.store import rows
from benchmarks import longevity, torture
from rules.times import DAY
from tests.rig import START


def test_random_kills_lose_no_stored_reading_alarm_or_latched_level(tmp_path, program):
    counts = torture.torture(tmp_path, program("mosquitto"), kills=15, seed=1)
    assert (torture.losses(counts), counts["kills"]) == ({}, 15)
    assert counts["readings stored"] and counts["alarms stored"]


def test_an_ageing_station_keeps_as_many_readings_and_no_larger_a_database(tmp_path):
    periods = list(longevity.years(tmp_path, days=96, sets=1, every="6h", keep="10d"))
    middle, last = periods[3], periods[-1]
    assert last.readings == 2 * middle.readings
    assert last.stored_rows == middle.stored_rows
    grown = (last.window_rows - middle.window_rows) * 80 / 1e6  # the checkpoint, until it thins
    assert last.database_mb - middle.database_mb < 2 * grown


@pytest.mark.parametrize("days", [1, 4])
def test_a_start_reads_as_few_rows_however_long_the_history(plot, monkeypatch, days):
    plot.sensor("E", "displacement", every="1s")
    longevity.write_history(plot.data / "station.db", days * 86_400, START)
    read, rows_after = [], rows.rows_after
    monkeypatch.setattr(rows, "rows_after", lambda *a: read.append(rows_after(*a)) or read[-1])
    series = remember(load_setup(plot.write())).tracks["E"].series
    assert sum(map(len, read)) == CHECKPOINT_EVERY
    assert series.time[1] < START - days * DAY + 3_600_000
    assert len(series) < 6000  # 15 min of seconds, 2 days of minutes, then every fifth minute
