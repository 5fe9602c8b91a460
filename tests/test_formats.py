"""What each format's first release wrote, from simulated sensors. Never rewrite these files."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from agent.site_file import load_model
from firmware_bridge.simulators import SimulatedBus, SimulatedRelay
from miner.hub import keys, ledger
from miner.hub.hub_file import load_hub_file
from miner.hub.notices import Unsent, channels_of
from rules.positions import ASIDE_ERROR
from rules.times import HOUR, MINUTE
from tests.rig import START, HandClock, Rig, stored_events


@pytest.fixture
def site(tmp_path):
    """Four hours of 6 mm/h, then a re-zero, a raised red and maintenance."""
    return shutil.copytree(Path(__file__).with_name("formats") / "1", tmp_path / "1") / "site.yaml"


def test_a_station_of_format_1_carries_on_where_it_stopped(site):
    relay = SimulatedRelay()
    clock = HandClock(START + 4 * HOUR + MINUTE // 2)
    with SimulatedBus({1: relay}, site.with_name("rs485")), Rig(site, clock) as rig:
        status = rig.status
        assert (status.level, status.reasons[0]) == ("red", "Raised by patrol: cracks")
        assert relay.pulses and relay.is_on(1)
        rain = status.features["YL01.rain_3h"]
        assert (rain.value, rain.label, status.model) == (18, "Medium", "84255998")
        assert [work.sensor for work in status.maintenance] == ["EX01"]
        assert rig.daemon.station.standing.zeros["EX01"].rezero
        assert rig.daemon._inbound.updates.ledger.model_serial == 9
        assert "damage" not in rig.faults


def test_its_records_and_its_model_open_whole(site, cli):
    assert load_model(site.with_name("model.json")).version == "84255998"
    rows = [line.split(",") for line in cli("readings", site)[1].splitlines()[1:]]
    assert (len(rows), Counter(row[1] for row in rows)["YL01"]) == (126, 25)
    assert sum(float(row[2]) for row in rows if row[1] == "YL01") == 24
    assert [alarm["level"] for alarm in stored_events(site, "alarm")] == ["green", "yellow", "red"]


def test_a_receiver_of_format_1_remembers_how_far_it_has_sunk(site, cli):
    """It stood still for 19 minutes, and then dropped by 2.5 m."""
    sunken = site.with_name("receiver.yaml")
    assert "ORANGE" in cli("replay", sunken)[1].upper()
    with Rig(sunken, HandClock(START + 20 * MINUTE)) as rig:
        series = rig.daemon.station.pipeline.tracks["DB01"].aside.series
        assert ASIDE_ERROR * series.value(-1) == pytest.approx(2500, abs=20)
        assert (rig.status.level, "damage" in rig.faults) == ("orange", False)


def test_a_hub_of_format_1_keeps_its_archives_and_all_that_it_had_yet_to_send(site, cli):
    """North had 30 mm of rain while the channel refused. South was away, with settings waiting."""
    hub = load_hub_file(site.with_name("hub") / "hub.yaml")
    stations, unsent = ledger.recall(hub, Unsent)
    assert (stations["north"].level, stations["north"].awaits_ack) == ("orange", True)
    assert (stations["south"].level, stations["south"].silent) == ("unknown", True)
    (notice,) = unsent.notices[channels_of(hub)[0].id]
    assert notice.title.startswith("ORANGE at north")
    with ledger.opened(hub) as db:
        (waiting,) = ledger.posted_after(db, 0)
    assert (waiting.station, waiting.kind, b">= 40" in waiting.payload) == ("south", "config", True)
    assert list(keys.operators(hub)) == ["ada"]

    north = hub.folder / "stations/north/site.yaml"
    rows = [line.split(",") for line in cli("readings", north)[1].splitlines()[1:]]
    assert sum(float(row[2] or 0) for row in rows if row[1] == "R") == pytest.approx(30)
    assert "downpour" in cli("replay", north)[1]
