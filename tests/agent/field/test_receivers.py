"""Receivers that misbehave, on a pty of the real daemon."""

import json
from datetime import UTC, datetime
from itertools import cycle

import pytest

from firmware_bridge.epoch import WEEK_MS, Fix
from firmware_bridge.simulators import SimulatedReceiver
from firmware_bridge.simulators.receiver import nmea_epoch, sentence
from rules.readings import Flag
from rules.times import DAY, HOUR, MINUTE, SECOND, iso
from tests.rig import START, stored_events, wait_for


def gga(time, latitude, quality=4, age=1):
    clock = f"{datetime.fromtimestamp(time // 1000, UTC):%H%M%S}.00"
    longitude = "12118.85961" + "00" * (len(latitude) > 10)
    rest = f"{quality},12,0.5,1113.000,M,-21.300,M,{age},0000"
    return sentence(f"GNGGA,{clock},{latitude},N,{longitude},W,{rest}")


@pytest.mark.parametrize("lag", [-SECOND, SECOND])
def test_sentences_without_a_date_are_stored_on_the_right_day_across_midnight(plot, lag):
    receiver = plot.receiver(every="5s")
    plot.clock.offset = START - 15 * SECOND
    with plot.rig() as rig:
        plot.stream(rig, receiver, 6, lambda time: gga(time + lag, "4404.1306024"))
        assert not rig.faults
    readings = plot.readings("G")
    times = [reading.time - START for reading in readings]
    assert (len(times), sorted(times), times[0]) == (6, times, -10 * SECOND)
    assert 0 < times[-1] <= 15 * SECOND
    assert {reading.every for reading in readings} == {5 * SECOND}
    assert not stored_events(plot.site, "clock")


def test_a_receiver_1024_weeks_behind_sets_the_clock_to_the_right_year(plot):
    receiver = plot.receiver(every="5s")
    plot.clock.synced, plot.clock.offset = False, START - DAY
    with plot.rig() as rig:
        plot.stream(rig, receiver, 4, lambda time: plot.still(time + DAY - 1024 * WEEK_MS))
        assert rig.status.time == iso(START + 20 * SECOND)
    assert min(reading.time for reading in plot.readings("G")) > START - DAY


def test_a_receiver_with_a_wrong_date_does_not_move_a_synchronised_clock(plot):
    receiver = plot.receiver(every="5s")
    with plot.rig() as rig:
        plot.stream(rig, receiver, 4, lambda time: plot.still(time + 40 * DAY))
        assert rig.status.time == iso(START + 20 * SECOND)
        assert "G gives the time as 2027-04-10" in rig.faults["clock"]


def test_coarse_coordinates_are_warned_of_and_their_flicker_is_no_movement(plot):
    receiver = plot.receiver(every="10s")
    latitudes = cycle(["4404.13060"] * 3 + ["4404.13061"] * 3)
    with plot.rig() as rig:
        plot.stream(rig, receiver, 40, lambda time: gga(time, next(latitudes)), 10 * SECOND)
        assert "steps of 19 mm" in rig.faults["sensor G caution"]
    assert ({reading.value for reading in plot.readings("G")}, plot.levels()) == ({0}, ["green"])


def test_ten_millimetres_in_precise_coordinates_survive_storage(plot):
    receiver = plot.receiver(every="5s")
    latitudes = iter(["4404.1306024", "4404.1306078"])
    with plot.rig() as rig:
        plot.stream(rig, receiver, 2, lambda time: gga(time, next(latitudes)))
    assert [reading.value for reading in plot.readings("G")] == pytest.approx([0, 10], abs=0.1)


def test_stalled_corrections_are_a_fault_and_never_movement(plot):
    receiver = plot.receiver(every="5s")
    here, near, far = "4404.1306024", "4404.1307644", "4404.1316824"  # 0.3 m and 2 m north
    ageing = [(here if age <= 30 else near, 4, age) for age in range(5, 61, 5)]
    epochs = iter([*ageing, *[(near, 5, 60)] * 6, *[(far, 1, "")] * 6, *[(here, 4, 1)] * 2])
    with plot.rig() as rig:
        plot.stream(rig, receiver, 24, lambda time: gga(time, *next(epochs)))
        assert ("no RTK fix" in rig.faults["sensor G"], rig.status.level) == (True, "unknown")
        plot.stream(rig, receiver, 2, lambda time: gga(time, *next(epochs)))
    usable = [reading.value for reading in plot.readings("G") if not reading.flags & Flag.NO_FIX]
    assert usable == [0] * 8
    assert plot.levels() == ["green", "unknown", "green"]
    assert plot.announced("sensor G") == [True, False]


@pytest.mark.parametrize(
    ("failure", "fault"),
    [("quiet", "no new position"), ("repeats", "no new position"), ("frozen", "stopped changing")],
)
def test_a_silent_or_frozen_rover_is_a_fault_while_rain_alarms_go_on(plot, failure, fault):
    receiver = plot.receiver(every="10s")
    plot.sensor("R", "rain")
    plot.rule("wet", "yellow", ["R.rain_3h >= 3"])
    with plot.rig() as rig:
        plot.stream(rig, receiver, 4)
        last = nmea_epoch(plot.clock.wall(), 1, 1, 0)
        for _ in range(38):
            if failure == "frozen":
                rig.send(receiver, nmea_epoch(plot.clock.wall(), 1, 1, 0))
            elif failure == "repeats":
                receiver.write(last)
            rig.advance(10 * SECOND)
        assert (fault in rig.faults["sensor G"], rig.status.level) == (True, "unknown")
        plot.values["R"] = 4
        rig.advance(MINUTE)
        assert rig.status.level == "yellow"


def test_coarse_output_that_repeats_is_not_frozen(plot):
    receiver = plot.receiver(every="10s")
    with plot.rig() as rig:
        plot.stream(rig, receiver, 38, lambda time: gga(time, "4404.13060"), 10 * SECOND)
        assert ("sensor G" in rig.faults, rig.status.level) == (False, "green")


def test_wild_times_do_not_make_a_silent_receiver_look_current(plot):
    receiver = plot.receiver(every="5s")
    with plot.rig() as rig:
        plot.stream(rig, receiver, 5, lambda time: plot.still(time + plot.clock.elapsed * 3600))
        rig.advance(MINUTE)
        assert rig.status.level == "unknown"


def test_a_receiver_without_a_fix_does_not_set_the_clock(plot):
    receiver = plot.receiver(every="5s")
    plot.clock.synced = False
    with plot.rig() as rig:
        plot.stream(rig, receiver, 4, lambda time: plot.still(time + HOUR, fix=Fix.NONE))
        assert rig.status.time == iso(START + 20 * SECOND)


def test_positions_are_read_from_gpsd(plot):
    gpsd = plot.plug(SimulatedReceiver(tcp=True))
    port = gpsd.port.replace("tcp", "gpsd")
    plot.keys["sensors"]["G"] = {"kind": "gnss", "port": port, "azimuth": 0, "every": "5s"}
    latitudes = iter([30.0, 30.00000009])  # a degree is 110,852 m there

    def report(time):
        place = {"lat": next(latitudes), "lon": 110.0, "altHAE": 500.0}
        tpv = {"class": "TPV", "mode": 3, "status": 3, "time": iso(time), **place}
        return json.dumps(tpv, separators=(",", ":")).encode() + b"\r\n"

    with plot.rig() as rig:
        wait_for(lambda: gpsd.heard.startswith(b"?WATCH="))
        plot.stream(rig, gpsd, 2, report)
    assert [reading.value for reading in plot.readings("G")] == pytest.approx([0, 9.98], abs=0.02)
