"""The daemon as a process of its own, on the real clock."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from tests.rig import stored_events, stored_rows, wait_for, write_site


@contextmanager
def running(site, *options):
    process = subprocess.Popen([sys.executable, "-m", "slopewatch", "run", site, *options])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def slope(tmp_path, broker):
    slope = SimpleNamespace(water=1.0, relay=SimulatedRelay())
    well = SimulatedRegister(Register(2, 0), lambda: slope.water)
    with SimulatedBus({1: slope.relay, 2: well}) as slope.bus:
        slope.site = write_site(
            tmp_path,
            f"""
sensors: {{W: {{kind: level, port: {slope.bus.port}, address: 2, register: 0, every: 100ms}}}}
rules: [{{name: flooded, level: red, when: [W.value > 50]}}]
siren: {{relay: waveshare, port: {slope.bus.port}}}
mqtt: {{url: "{broker.url}", batch: 0s}}
""",
        )
        yield slope


def level(cli, site):
    return json.loads(cli("status", site, "--json")[1])["level"]


def test_a_killed_station_with_no_broker_loses_no_reading_or_alarm(slope, broker, subscriber, cli):
    broker.stop()
    with running(slope.site) as process:
        wait_for(lambda: level(cli, slope.site) == "green" and len(stored_rows(slope.site)) > 10)
        slope.water = 99
        wait_for(lambda: any(a["level"] == "red" for a in stored_events(slope.site, "alarm")))
        before = stored_rows(slope.site)
        process.send_signal(signal.SIGKILL)
    code, out, _ = cli("status", slope.site, "--json")
    assert (code, json.loads(out)["level"], json.loads(out)["running"]) == (1, "red", False)
    slope.water = 1
    slope.relay.pulses.clear()
    with running(slope.site):
        broker.start()
        wait_for(lambda: len(subscriber.rows()) > len(before) + 10)
        assert subscriber.rows()[: len(before)] == before
        assert subscriber.levels() == ["green", "red"]
        assert level(cli, slope.site) == "red"
        assert slope.relay.pulses


def test_red_reaches_the_relay_while_the_store_is_frozen_for_30_seconds(slope, subscriber, cli):
    with running(slope.site):
        wait_for(lambda: level(cli, slope.site) == "green" and stored_rows(slope.site))
        with closing(sqlite3.connect(slope.site.parent / "site-data/station.db")) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            frozen = time.monotonic()
            count = len(stored_rows(slope.site))
            wait_for(lambda: "locked" in cli("status", slope.site)[1])
            slope.water, flooded = 99, time.monotonic()
            wait_for(lambda: slope.relay.pulses)
            assert slope.relay.pulses[0][0] - flooded < 3  # three polls, on a busy machine
            wait_for(lambda: "red" in subscriber.levels())
            time.sleep(max(frozen + 30 - time.monotonic(), 0))
            assert len(stored_rows(slope.site)) == count
        wait_for(lambda: len(stored_rows(slope.site)) > count + 150)
        assert [a["level"] for a in stored_events(slope.site, "alarm")] == ["green", "red"]
        wait_for(lambda: "locked" not in cli("status", slope.site)[1])


def test_commands_reach_the_station_and_the_incident_report_names_who_gave_them(slope, cli):
    site = slope.site
    with running(site) as process:
        wait_for(lambda: level(cli, site) == "green")
        assert "already running" in cli("run", site)[2]
        assert cli("raise", site, "--by", "patrol", "--note", "cracks")[0] == 0
        wait_for(slope.relay.is_on)
        good = site.read_text()
        site.write_text(good + "sirne: oops\n")  # a broken file must not keep the siren on
        assert cli("silence", site, "--for", "5m")[0] == 0
        wait_for(lambda: not slope.relay.is_on())
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: "did you mean siren" in cli("status", site)[1])
        site.write_text(good.replace("> 50", "> 60"))
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: "(> 60)" in cli("status", site)[1])
        code, _, error = cli("drill", site)
        assert (code, "the level is red" in error) == (2, True)
        assert cli("clear", site)[0] == 0
        process.terminate()
        assert process.wait(30) == 0
    assert cli("ack", site)[0] == 1
    report = cli("incident", site, "--from", "2020-01-01", "--to", "2100-01-01")[1]
    for fact in ("Raised by patrol: cracks", "siren: on for 60 s, done", "silenced until", "W 1.0"):
        assert fact in report
    later = cli("incident", site, "--from", "2100-01-01", "--to", "2100-01-02", "--json")[1]
    settings, alarm = map(json.loads, later.splitlines())
    assert ("> 60" in settings["content"], alarm["level"]) == (True, "green")


def test_a_log_that_nobody_reads_does_not_hold_the_siren_up(slope, cli):
    command = [sys.executable, "-m", "slopewatch", "run", slope.site]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            wait_for(lambda: level(cli, slope.site) == "green")
            for _ in range(80):  # more than a pipe holds
                assert cli("raise", slope.site, "--level", "yellow", "--note", "x" * 1000)[0] == 0
            slope.water = 99
            wait_for(lambda: slope.relay.pulses)
        finally:
            process.kill()
