"""`init`, `readings`, `features` and `replay`."""

import csv
import json
import subprocess
import sys

import pytest

from agent.remote.ledger import Ledger, write_ledger
from agent.site_file import load_model, load_setup
from rules.labels import Classes
from rules.model import MinedRule, Model
from rules.times import HOUR, iso, parse_time
from tests import sites

START = parse_time("2024-03-29")


def rows(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def site(tmp_path):
    """Four days of 1 mm of rain an hour, and of 0.01 mm of creep with one spike."""
    lines = [f"{iso(START + h * HOUR)},1,{900 if h == 30 else h / 100}\n" for h in range(97)]
    (tmp_path / "log.csv").write_text("time,rain,extension\n" + "".join(lines))
    sensors = {
        n: {"kind": k, "file": "log.csv"} for n, k in (("RG", "rain"), ("EX", "displacement"))
    }
    path = tmp_path / "site.yaml"
    path.write_text(sites.site("test", sensors, "Europe/Rome"))
    return path


@pytest.fixture
def model(tmp_path):
    labels = {"RG.rain_48h": Classes((0, 100), (48,)), "RG.rain_2h": Classes((0, 1, 9), (1, 5))}
    rule = MinedRule("soaked", "yellow", ("RG.rain_48h is High", "RG.rain_5h > 0"))
    path = tmp_path / "model.json"
    path.write_bytes(Model(name="test", labels=labels, rules=(rule,)).encode())
    return path


def test_readings_come_in_order_of_time_with_their_quality(cli, site):
    code, out, _ = cli("readings", site)
    assert code == 0
    assert out.splitlines()[:4] == [
        "time,sensor,value,quality",
        "2024-03-29T00:00:00Z,RG,1,good",
        "2024-03-29T00:00:00Z,EX,0,good",
        "2024-03-29T01:00:00Z,RG,1,good",
    ]
    assert [row["value"] for row in rows(out) if row["quality"] != "good"] == ["900"]


def test_a_slice_of_readings_is_screened_as_part_of_the_whole(cli, site):
    words = ("--sensor", "EX", "--from", "2024-03-30T07:00", "--to", "2024-03-30T07:00Z")
    found = rows(cli("readings", site, *words)[1])
    assert [(row["value"], row["quality"]) for row in found] == [("900", "spike"), ("0.31", "good")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("readings", "--sensor", "EXX"), "did you mean EX"),
        (("readings", "--from", "May"), "is not a time"),
        (("features", "--every", "0s"), "--every"),
        (("features", "--labels"), "needs a model"),
    ],
)
def test_a_bad_argument_is_named(cli, site, words, message):
    code, out, err = cli(words[0], site, *words[1:])
    assert (code, out) == (2, "")
    assert message in err


def test_features_are_empty_until_known(cli, site):
    found = rows(cli("features", site, "--every", "1h")[1])
    assert len(found) == 97
    assert [found[hour]["RG.rain_24h"] for hour in (5, 40)] == ["", "24"]
    assert float(found[80]["EX.velocity_24h"]) == pytest.approx(0.24)


def test_daily_features_keep_to_the_sites_midnight_through_a_clock_change(cli, site):
    found = rows(cli("features", site, "--every", "1d")[1])
    assert [row["time"][5:13] for row in found] == ["03-29T23", "03-30T23", "03-31T22", "04-01T22"]


def test_a_grid_longer_than_a_chunk_has_no_seam(cli, site):
    times = [row[:20] for row in cli("features", site, "--every", "5s")[1].splitlines()[1:]]
    assert times == [iso(time) for time in range(START, START + 96 * HOUR + 1, 5000)]


def test_features_include_what_the_model_uses_and_its_labels(cli, site, model):
    found = rows(cli("features", site, "--model", model, "--labels")[1])
    assert found[60]["RG.rain_5h"] == "5"
    assert [found[hour]["RG.rain_2d_label"] for hour in (0, 45, 60)] == ["", "Low", "High"]
    assert found[60]["RG.rain_2h_label"] == "Medium"


def test_replay_gives_each_change_with_its_reasons(cli, site, model):
    changes = [
        json.loads(line) for line in cli("replay", site, "--model", model, "--json")[1].splitlines()
    ]
    assert [change["level"] for change in changes] == ["green", "yellow"]
    assert changes[1]["time"] == iso(START + 47 * HOUR)
    assert "soaked" in changes[1]["reasons"][0]
    assert f"{changes[1]['time']}  yellow" in cli("replay", site, "--model", model)[1]


def test_replay_says_that_red_stays_latched(cli, site):
    site.write_text(site.read_text() + "rules: [{name: wet, level: red, when: [RG.rain_3h > 2]}]")
    assert "Red stays latched from 2024-03-29T02:00:00Z" in cli("replay", site)[2]


def test_the_template_is_a_valid_site_and_is_never_overwritten(cli, tmp_path):
    path = tmp_path / "site.yaml"
    assert cli("init", "-o", path)[0] == 0
    assert set(load_setup(path).site.kinds.values()) == {"gnss", "rain"}
    path.write_text("mine")
    assert cli("init", "-o", path)[0] == 2
    assert path.read_text() == "mine"


def test_a_gateway_needs_no_table_library(cli, tmp_path):
    path = tmp_path / "site.yaml"
    cli("init", "-o", path)
    code = (
        "import sys; sys.modules['polars'] = None; from slopewatch.cli import main; "
        "print([main([c, sys.argv[1]]) for c in ('readings', 'features', 'replay')], "
        "main(['init']))"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.stdout.endswith("[0, 0, 2] 0\n")
    assert "no readings to replay" in done.stderr


def test_cleveland_corral_as_published_becomes_a_site_that_reads(cli, data, tmp_path):
    code, text, notes = cli("init", *sorted((data / "slopes/cleveland_corral").iterdir()))
    assert code == 0
    assert "a running total" in notes
    assert "Not settled" not in notes
    (tmp_path / "site.yaml").write_text(text)
    kinds = load_setup(tmp_path / "site.yaml").site.kinds
    assert [kinds[n] for n in ("mid_R", "toe_E5_C", "mid_P1")] == ["rain", "displacement", "level"]
    assert "2010-10-24T00:00:00Z,mid_R,135.38,good" in cli("readings", tmp_path / "site.yaml")[1]


def test_init_says_what_it_assumed_and_what_it_could_not_settle(cli, tmp_path):
    (tmp_path / "a.csv").write_text("date,crack,colour\n2024-05-13,1,7\n2024-05-14,2,7\n")
    (tmp_path / "b.csv").write_text("date,rain_mm\n01/02/2024,1\n01/03/2024,0\n")
    code, _, notes = cli("init", tmp_path, "-o", tmp_path / "site.yaml")
    assert code == 0
    assert all(said in notes for said in ("taken as mm", "'colour'", "`date_order`"))
    sensors = load_setup(tmp_path / "site.yaml").site.sensors
    assert [sensor.file for sensor in sensors.values()] == [("a.csv",), ("b.csv",)]


def test_init_tells_stations_apart_by_column_or_by_file(cli, tmp_path):
    for name, mm in (("north", 1), ("south", 2)):
        (tmp_path / f"{name}.csv").write_text(f"date,rain\n2024-05-13,{mm}\n2024-05-14,{mm}\n")
    (tmp_path / "long.csv").write_text(
        "date,point,displacement\n"
        + "".join(f"2024-05-{d},{p},{d}\n" for d in (13, 14) for p in "AB")
    )
    cli("init", tmp_path, "-o", tmp_path / "site.yaml")
    found = rows(cli("readings", tmp_path / "site.yaml")[1])
    assert [row["sensor"] for row in found[:4]] == ["A", "B", "north_rain", "south_rain"]


def test_a_cleared_red_lets_later_storms_show(cli, tmp_path):
    rain = [5 * (day in (2, 3, 4, 20)) for day in range(30) for _ in range(24)]
    lines = [f"{iso(START + h * HOUR)},{mm}\n" for h, mm in enumerate(rain)]
    (tmp_path / "log.csv").write_text("time,rain\n" + "".join(lines))
    site = tmp_path / "site.yaml"
    site.write_text(
        "station: test\nsensors: {RG: {kind: rain, file: log.csv}}\n"
        "rules: [{name: wet, level: red, when: [RG.rain_3h > 12]}]"
    )

    def changes(*words):
        found = map(json.loads, cli("replay", site, "--json", *words)[1].splitlines())
        return [((parse_time(c["time"]) - START) / HOUR, c["level"]) for c in found]

    assert changes() == [(0, "green"), (50, "red")]
    # Refused at hours 74 and 98, while it still rains.
    assert changes("--clear-red") == [*changes(), (122, "green"), (482, "red"), (506, "green")]


def test_a_synced_model_is_used_unless_another_is_given(cli, site, model):
    site.write_text(site.read_text() + "data_dir: .\n")
    write_ledger(site.parent, Ledger(model=load_model(model)))
    assert "soaked" in cli("replay", site)[1]
    assert "RG.rain_5h" in cli("features", site)[1]
    model.write_bytes(Model(name="empty", rules=()).encode())
    assert "soaked" not in cli("replay", site, "--model", model)[1]


def test_features_of_a_history_in_many_batches_are_those_of_the_whole(cli, site, monkeypatch):
    whole = cli("features", site, "--every", "25m")[1]
    monkeypatch.setattr("rules.pipeline.BATCH", 7)
    assert cli("features", site, "--every", "25m")[1] == whole
