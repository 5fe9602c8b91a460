"""Public records, through ptys and the running daemon, to a subscriber on Mosquitto."""

import csv
from itertools import accumulate

import numpy as np
import pytest

from firmware_bridge.gauges import Register
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from rules.readings import Flag
from rules.times import DAY, HOUR, MINUTE, SECOND, parse_time
from tests.rig import START, HandClock, Rig, stored_rows, wait_for, write_site


def all_delivered(site, subscriber):
    wait_for(lambda: len(subscriber.rows()) == len(stored_rows(site)))
    return [row.reading for row in subscriber.rows()]


def test_nine_months_of_rain_pass_through_a_counter_that_wraps(data, tmp_path, broker, subscriber):
    tips = []
    for path in sorted((data / "rain" / "toa5").glob("*/*.dat")):
        with path.open(newline="") as file:
            tips += [round(float(row[9]) / 0.254) for row in list(csv.reader(file))[4:]]
    counts = list(accumulate([64_000, *tips]))  # 16 bits, so it wraps after 390 mm
    clock = HandClock()
    gauge = SimulatedRegister(
        Register(7, 0), lambda: counts[min(clock.elapsed // (5 * MINUTE), len(tips))]
    )
    relay = SimulatedRelay(lambda: clock.elapsed / SECOND)
    with SimulatedBus({7: gauge, 1: relay}) as bus:
        site = write_site(
            tmp_path,
            f"""
sensors:
  R: {{kind: rain, port: {bus.port}, address: 7, register: 0, scale: 0.254, every: 3h}}
rules: [{{name: wet week, level: yellow, when: [R.rain_7d >= 130.6, R.rain_24h > 0]}}]
siren: {{relay: waveshare, port: {bus.port}}}
mqtt: {{url: "{broker.url}", batch: 0s}}
""",
        )
        with Rig(site, clock) as rig:
            for _ in range(len(tips) // 36 + 3):
                clock.elapsed += 3 * HOUR
                rig.settle()
            readings = all_delivered(site, subscriber)
    assert max(counts) > 65_535
    assert np.nansum([r.value for r in readings]) == pytest.approx(742.956, abs=0.254)

    polled = np.diff(counts[::36]) * 0.254
    week = np.convolve(polled, np.ones(56))[: len(polled)]
    first_wet_week = START + (np.argmax(week >= 130.6) + 1) * 3 * HOUR
    yellow = next(alarm for alarm in subscriber.json("alarm") if alarm["level"] == "yellow")
    assert parse_time(yellow["time"]) == first_wet_week
    assert set(subscriber.levels()) == {"green", "yellow"}
    assert relay.frames == []


def test_a_glacier_stake_streamed_live_moves_38_metres_and_sounds_the_siren(
    data, tmp_path, broker, subscriber
):
    lines = (data / "slopes/bowdoin/B14BH1_2014_15min.dat").read_bytes().splitlines(keepends=True)
    times = [parse_time(line[:19].decode().replace("/", "-")) for line in lines]
    clock = HandClock(times[0] - MINUTE)
    relay = SimulatedRelay(lambda: clock.elapsed / SECOND)
    with SimulatedReceiver(tcp=True) as receiver, SimulatedBus({1: relay}) as bus:
        site = write_site(
            tmp_path,
            f"""
sensors:
  B: {{kind: gnss, port: "{receiver.port}", azimuth: 199.6, every: 15m}}
siren: {{relay: waveshare, port: {bus.port}}}
mqtt: {{url: "{broker.url}", batch: 0s}}
""",
        )
        with Rig(site, clock) as rig:
            for line, time in zip(lines, times, strict=True):
                clock.elapsed = max(time - clock.offset, clock.elapsed)
                rig.settle()
                rig.send(receiver, line)
                source = rig.daemon.station.intake.sources["B"]
                clock.elapsed = source.due
                rig.settle()
            readings = all_delivered(site, subscriber)
    assert 1360 <= len(readings) <= 1365  # a few epochs off the grid share an interval
    assert readings[-1].value == pytest.approx(38_296, abs=2)
    assert readings[-1].detail[2] == pytest.approx(-1131.5, abs=0.1)
    red = next(alarm for alarm in subscriber.json("alarm") if alarm["level"] == "red")
    assert parse_time(red["time"]) - times[0] < DAY / 2
    assert subscriber.levels()[-1] == "red"
    # Unit 1, function 5, the timed pulse of channel 0, 600 tenths of a second, and its CRC.
    assert bytes.fromhex("01 05 02 00 02 58 cc e8") in relay.frames


@pytest.mark.parametrize(
    ("log", "epochs", "fixed"),
    [
        ("gpsd/nmea-rtk.log", 122, True),
        ("rtklib/static-1hz.pos", 301, True),
        ("gpsd/ublox-zed-f9r.log", 30, False),  # NMEA, UBX and RTCM3 mixed; float only
        ("gpsd/ublox-neo-m8p.log", 50, False),  # RELPOSNED of 0, 0, 0
    ],
)
def test_a_receiver_log_through_a_pty_gives_a_position_only_from_fixed_epochs(
    data, tmp_path, broker, subscriber, log, epochs, fixed
):
    with SimulatedReceiver() as receiver:
        site = write_site(
            tmp_path,
            f"sensors: {{G: {{kind: gnss, port: {receiver.port}}}}}\n"
            f"mqtt: {{url: '{broker.url}', batch: 0s}}",
        )
        with Rig(site) as rig:
            rig.send(receiver, (data / "gnss" / log).read_bytes(), epochs)
            rig.advance(10 * SECOND)
            wait_for(subscriber.rows)
            (reading,) = all_delivered(site, subscriber)
            assert rig.status.level == ("green" if fixed else "unknown")
            assert ("no RTK fix" in rig.faults.get("sensor G", "")) != fixed
    assert reading.value == 0 if fixed else reading.flags == Flag.NO_FIX


def test_ten_minutes_of_a_still_antenna_with_float_spells_stay_green(data, tmp_path):
    lines = (data / "gnss/rtklib/static-10hz.pos").read_bytes().splitlines(keepends=True)
    lines = [line for line in lines if not line.startswith(b"%")]
    with SimulatedReceiver(tcp=True) as receiver:
        port = f"'{receiver.port}'"
        site = write_site(tmp_path, f"sensors: {{G: {{kind: gnss, port: {port}, every: 10s}}}}")
        with Rig(site) as rig:
            for start in range(0, 6000, 100):
                rig.send(receiver, b"".join(lines[start : start + 100]), 100)
                rig.advance(10 * SECOND)
                assert rig.status.level == "green"
    assert np.nanmax([row.reading.value for row in stored_rows(site)]) < 10
