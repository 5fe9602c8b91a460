"""Trouble is reported before it bites, once, and its end is reported too."""

import logging
from datetime import timedelta
from math import sin, tau
from types import SimpleNamespace

import pytest
import trustme

from agent import intake, snapshot
from agent.store import upkeep
from rules import pipeline, steps
from rules.times import DAY, HOUR, MINUTE, SECOND, moment
from rules.track import Track
from tests.rig import START, free_port, wait_for


def leap(plot, rig, duration, step, each=lambda: None):
    """Quicker than `advance`, for sensors that are read every `step`."""
    for _ in range(duration // step):
        plot.clock.elapsed += step
        each()
        rig.settle()


def test_a_battery_is_low_only_after_more_than_a_dip_and_until_it_has_recovered(plot):
    plot.sensor("B", "power", 12.6)
    with plot.rig() as rig:
        lows = []
        for plot.values["B"] in (12.6, 11.2, 12.5, 11.7, 11.7, 11.7, 11.9, 12.3, 12.3, 12.3):
            rig.advance(MINUTE)
            lows.append(int("low" in rig.faults.get("sensor B", "")))
    assert lows == [0, 0, 0, 0, 0, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("daily", [0, 0.1])
def test_a_battery_that_sinks_under_its_daily_cycle_is_reported_days_ahead(plot, daily):
    plot.sensor("B", "power", 12.8, scale=0.01, every="2h")

    def sun():
        days = plot.clock.elapsed / DAY
        plot.values["B"] = 12.8 - daily * days + 0.4 * sin(days * tau)

    with plot.rig() as rig:
        leap(plot, rig, 5 * DAY, 2 * HOUR, sun)
        assert ("sinks by 0.10 V a day" in rig.faults.get("sensor B caution", "")) == bool(daily)
        assert "sensor B" not in rig.faults


def test_a_wire_is_reported_near_its_end_and_at_its_end_is_no_evidence_of_calm(plot):
    plot.sensor("E", "displacement", 2, scale=0.01, unit="cm", travel=[0, 10], every="1d")
    del plot.keys["siren"]
    with plot.rig() as rig:
        for plot.values["E"], faults in ((0.5, ["sensor E caution"]), (5, []), (9.5, None)):
            leap(plot, rig, DAY, DAY)
            assert faults is None or list(rig.faults) == faults
        assert "5 mm of travel left" in rig.faults["sensor E caution"]
        for plot.values["E"] in (10, 9.97, 10, 9.97, 10, 9.97):
            leap(plot, rig, DAY, DAY)
        assert "end of its travel" in rig.faults["sensor E"]
    with plot.rig() as rig:
        assert (rig.status.level, rig.status.sensors["E"].usable) == ("unknown", False)


def test_a_wire_set_near_one_end_is_no_trouble(plot):
    plot.sensor("E", "displacement", 20, travel=[0, 1000])
    with plot.rig() as rig:
        plot.values["E"] = 35
        rig.advance(10 * SECOND)
        assert not rig.faults


def test_a_slope_that_pulls_the_wire_to_its_end_at_once_is_red(plot):
    plot.sensor("E", "displacement", 100, travel=[0, 2000])
    with plot.rig() as rig:
        rig.advance(3 * MINUTE)
        plot.values["E"] = 2000
        rig.advance(2 * MINUTE)
        assert (rig.status.level, bool(plot.relay.pulses)) == ("red", True)


def test_a_wire_that_runs_out_while_accelerating_is_red(plot):
    plot.sensor("E", "displacement", 10, travel=[0, 70], every="1h")
    plot.keys["movement"] = {"fast_mm_per_day": 5000, "very_fast_mm_per_day": 50_000}
    del plot.keys["siren"]

    def creep():
        plot.values["E"] = min(
            10 + 20 * (1 / max(1 - plot.clock.elapsed / (3 * DAY), 0.01) - 1), 70
        )

    with plot.rig() as rig:
        leap(plot, rig, 60 * HOUR, HOUR, creep)
        assert "fell silent while accelerating" in rig.status.reasons[0]
    assert plot.levels()[-2:] == ["orange", "red"]


def test_a_gauge_that_stays_dry_beside_a_wet_one_is_no_evidence_until_it_tips(plot):
    for name in ("wet", "dry"):
        plot.sensor(name, "rain", every="15m")

    def rain():
        plot.values["wet"] += 1

    with plot.rig() as rig:
        leap(plot, rig, 4 * HOUR, 15 * MINUTE, rain)
        assert list(rig.faults) == ["sensor dry"]
    with plot.rig() as rig:
        assert "funnel" in rig.faults["sensor dry"]
        assert rig.status.features["dry.rain_3h"].value is None
        plot.values["dry"] = 0.2
        leap(plot, rig, HOUR, 15 * MINUTE, rain)
        assert (rig.faults, rig.status.sensors["dry"].usable) == ({}, True)


@pytest.mark.parametrize("days", [20, 40, 10_000])  # from 2050, the date has another form
def test_certificates_are_reported_a_month_before_they_expire(plot, days):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(plot.folder / "ca.pem")
    issued = authority.issue_cert("station.example", not_after=moment(START) + timedelta(days))
    issued.private_key_and_cert_chain_pem.write_to_path(plot.folder / "own.pem")
    plot.well(every="1d")
    url = f"mqtts://127.0.0.1:{free_port()}"
    plot.keys["mqtt"] = {"url": url, "ca": "ca.pem", "certificate": "own.pem"}
    with plot.rig() as rig:
        plot.clock.elapsed += (days - 20) * DAY
        text = wait_for(lambda: rig.faults.get("certificate"))
        assert f"expires at {moment(START) + timedelta(days):%Y-%m-%d}" in text
    assert (plot.announced("certificate"), plot.announced("ca")) == ([True], [])


def test_an_authority_about_to_expire_is_reported_unless_its_successor_is_there(plot):
    old = trustme.CA().issue_cert("old.example", not_after=moment(START + DAY)).cert_chain_pems[0]
    old.write_to_path(plot.folder / "ca.pem")
    plot.well(every="1h")
    plot.keys["mqtt"] = {"url": f"mqtts://127.0.0.1:{free_port()}", "ca": "ca.pem"}
    with plot.rig() as rig:
        wait_for(lambda: "2027-03-02" in rig.faults.get("ca", ""))
        trustme.CA().cert_pem.write_to_path(plot.folder / "ca.pem", append=True)
        plot.clock.elapsed += HOUR
        wait_for(lambda: "ca" not in rig.faults)


def test_a_card_nearly_full_is_reported(plot, monkeypatch):
    card = SimpleNamespace(free=150_000_000)
    monkeypatch.setattr(upkeep, "disk_usage", lambda _: card)
    plot.well()
    with plot.rig() as rig:
        wait_for(lambda: "nearly full" in rig.faults.get("card", ""))
        card.free *= 2
        wait_for(lambda: rig.advance(MINUTE) or not rig.faults)


@pytest.mark.parametrize("mended", [True, False])
def test_a_fault_from_before_a_restart_is_ended_or_carried_on_but_not_repeated(plot, mended):
    plot.sensor("R", "rain", 50, ceiling=50)
    with plot.rig() as rig:
        rig.advance(MINUTE)
    if mended:
        del plot.keys["sensors"]["R"]
        plot.well(every="1m")
    with plot.rig() as rig:
        rig.advance(10 * MINUTE)
    assert plot.announced("sensor R") == [True, False][: 1 + mended]


@pytest.mark.parametrize("broken", ["criteria", "history", "conversion"])
def test_an_error_with_one_sensor_is_a_fault_while_the_others_sound_the_siren(
    plot, monkeypatch, caplog, broken
):
    plot.sensor("E", "displacement", 100)
    plot.well()
    owner, name, picks = {
        "criteria": (pipeline, "assess_track", lambda *_: True),
        "history": (Track, "add", lambda track, _: track.kind == "displacement"),
        "conversion": (intake.Polling, "take", lambda source, *_: source.name == "E"),
    }[broken]
    sound = getattr(owner, name)
    with plot.rig() as rig:
        rig.advance(MINUTE)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda *a: 1 / 0 if picks(*a) else sound(*a))
            rig.advance(MINUTE)
            assert "ZeroDivisionError" in rig.faults["sensor E"]
            assert rig.status.level == "unknown"
            plot.values["W"] = 99
            rig.advance(30 * SECOND)
            assert plot.relay.is_on()
        rig.advance(20 * SECOND)
        assert ("sensor E" in rig.faults, rig.status.sensors["E"].usable) == (False, True)
    assert caplog.text.count("Traceback") <= 1


def test_what_a_sensor_raised_stands_while_it_cannot_be_judged(plot, monkeypatch):
    plot.sensor("E", "displacement", 100)
    plot.keys["fall_after"] = "10s"
    with plot.rig() as rig:
        rig.advance(3 * MINUTE)
        plot.values["E"] = 160
        wait_for(lambda: rig.advance(SECOND) or rig.status.level == "yellow")
        monkeypatch.setattr(pipeline, "assess_track", lambda *_: 1 / 0)
        rig.advance(3 * MINUTE)
        assert rig.status.level == "yellow"


def test_red_sounds_even_if_its_reason_cannot_be_put_into_words(plot, monkeypatch):
    monkeypatch.setattr(steps, "roughly", lambda _: 1 / 0)
    plot.sensor("E", "displacement", 100)
    with plot.rig() as rig:
        rig.advance(3 * MINUTE)
        plot.values["E"] = 2000
        rig.advance(MINUTE)
        assert plot.relay.pulses
        assert any(reason.startswith("E gone holds") for reason in rig.status.reasons)
        assert list(rig.faults) == ["internal"]


@pytest.mark.parametrize("place", [(pipeline.Pipeline, "_judge"), (snapshot, "_sensor")])
def test_a_person_can_sound_the_siren_whatever_else_has_broken(plot, monkeypatch, place):
    plot.well()
    with plot.rig() as rig:
        with monkeypatch.context() as patch:
            patch.setattr(*place, lambda *_: 1 / 0)
            rig.advance(20 * SECOND)
            rig.command("raise")
            assert plot.relay.is_on()
        assert "ZeroDivisionError" in rig.faults["internal"]


def test_the_log_is_short_holds_no_password_and_does_not_repeat(plot, caplog):
    caplog.set_level(logging.DEBUG, "slopewatch")
    plot.well(every="1m")
    plot.keys["mqtt"] = {"url": f"mqtt://127.0.0.1:{free_port()}", "password": "s3cret"}
    plot.bus.unplug()
    with plot.rig() as rig:
        wait_for(lambda: "link" in rig.faults)
        plot.site.write_text(plot.site.read_text().replace("s3cret", "[s3cret"))
        rig.daemon.reload()
        rig.advance(HOUR)
        assert "site file" in rig.faults
    assert len(caplog.messages) == len(set(caplog.messages)) <= 8
    assert max(map(len, caplog.messages)) < 300
    assert "s3cret" not in caplog.text


def test_new_settings_end_no_fault_and_lose_no_tip_of_a_device_that_they_leave_alone(plot, board):
    plot.well()
    plot.keys["sensors"]["R"] = {"kind": "rain", "port": "gpio:17", "profile": "reed-switch"}
    plot.bus.unplug()
    with plot.rig() as rig:
        rig.advance(10 * SECOND)
        board.requests[0].play(0, 50)
        plot.keys["fall_after"] = "2h"
        plot.write()
        rig.daemon.reload()
        rig.advance(MINUTE)
    assert (plot.announced("sensor W"), plot.announced("relay siren")) == ([True], [True])
    assert sum(reading.value for reading in plot.readings("R")) == 0.2794
