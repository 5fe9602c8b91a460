"""The alarm's promises, under any order of readings, commands, restarts and clock steps."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from rules.levels import RANK
from rules.times import HOUR, MINUTE, SECOND, parse_time
from tests.rig import HandClock, Rig, stored_rows, write_site

SITE = """
sensors:
  X: {{kind: displacement, port: "{0}", address: 2, register: 0, type: f32, every: {1}}}
  W: {{kind: level, port: "{0}", address: 3, register: 0, type: f32, every: 5m}}
rules:
  - {{name: damp, level: yellow, when: [W.value > 10]}}
  - {{name: soaked, level: orange, when: [W.value > 20]}}
siren: {{relay: waveshare, port: "{0}"}}
fall_after: 20m
"""


class Slope:
    """A wire, a well and a siren. A sensor that is `lost` answers with no number."""

    def __init__(self, folder, stack, every="5m"):
        self.clock = clock = HandClock()
        self.water, self.lost = 0.0, set()
        self._moved, self._since, self.mm_per_hour = 100.0, 0, 0.0
        self.relay = SimulatedRelay(lambda: clock.elapsed / SECOND)
        devices = {
            1: self.relay,
            2: self._sensor("X", 2, self.moved),
            3: self._sensor("W", 3, lambda: self.water),
        }
        port = stack.enter_context(SimulatedBus(devices, tcp=True)).port
        self.rig = stack.enter_context(Rig(write_site(folder, SITE.format(port, every)), clock))

    def _sensor(self, name, address, value):
        register = Register(address, 0, type="f32")
        return SimulatedRegister(register, lambda: float("nan") if name in self.lost else value())

    def moved(self):
        return self._moved + self.mm_per_hour * (self.clock.elapsed - self._since) / HOUR

    def move(self, mm_per_hour, step=0.0):
        self._moved, self._since = self.moved() + step, self.clock.elapsed
        self.mm_per_hour = mm_per_hour


class AlarmMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.slope = Slope(
            Path(self.stack.enter_context(tempfile.TemporaryDirectory())), self.stack
        )
        self.rig, self.clock = self.slope.rig, self.slope.clock
        self.level = "unknown"  # the level that nothing so far has allowed to fall
        self.quiet_from = 0  # when red began, or its silence ends, whichever is later
        self.blind_from = None
        self.all_lost_from = None

    def teardown(self):
        self.stack.close()

    @rule(minutes=st.sampled_from([1, 12, 35]))
    def time_passes(self, minutes):
        self.rig.advance(minutes * MINUTE)

    @rule(water=st.sampled_from([0.0, 15.0, 25.0]), mm_per_hour=st.sampled_from([0, 0, 4, -300]))
    def the_slope_changes(self, water, mm_per_hour):
        self.slope.water = water
        self.slope.move(mm_per_hour)
        self.rig.advance(21 * MINUTE)

    @rule(lost=st.sampled_from(["", "X", "W", "XW"]))
    def sensors_come_and_go(self, lost):
        now = self.clock.elapsed
        if "X" not in lost or self.blind_from is None:
            self.blind_from = now if "X" in lost else None
        if lost != "XW" or self.all_lost_from is None:
            self.all_lost_from = now if lost == "XW" else None
        self.slope.lost = set(lost)
        self.rig.advance(21 * MINUTE)

    @rule(action=st.sampled_from(["raise", "raise", "ack", "silence", "clear", "drill"]))
    def a_person_acts(self, action):
        done = self.rig.command(action).ok
        if done and action == "silence":
            self.quiet_from = self.clock.elapsed + 15 * MINUTE
        if done and action == "clear":
            self.level = self.rig.status.level
            assert self.level != "red"
        if action == "raise":
            assert self.rig.status.level == "red" and self.slope.relay.is_on()

    @rule(action=st.sampled_from(["maintenance", "rezero"]), sensor=st.sampled_from("XW"))
    def a_technician_works(self, action, sensor):
        assert self.rig.command(action, sensors=(sensor,), duration=10 * MINUTE).ok

    @rule(killed=st.booleans(), minutes=st.sampled_from([0, 3]))
    def the_station_restarts(self, killed, minutes):
        if killed:
            self.rig.daemon.station.stop = lambda: None
        self.rig.__exit__()
        self.clock.elapsed += minutes * MINUTE + SECOND
        self.quiet_from += minutes * MINUTE
        self.rig.__enter__()

    @rule(hours=st.sampled_from([-1, 6, -24 * 400, 24 * 400]))
    def the_clock_steps(self, hours):
        self.clock.offset += hours * HOUR
        self.rig.settle()

    @invariant()
    def the_promises_hold(self):
        status, now = self.rig.status, self.clock.elapsed
        if self.level == "red":
            assert status.level == "red", "red was lost"
            last = self.slope.relay.pulses[-1][0] * SECOND
            assert now - max(last, self.quiet_from) <= 31 * MINUTE, "red is mute"
        if status.silenced_until:
            assert parse_time(status.silenced_until) - parse_time(status.time) <= 15 * MINUTE
        if self.blind_from is not None and now - self.blind_from > 20 * MINUTE:
            assert status.level != "green", "blind, yet green"
        if self.all_lost_from is not None and now - self.all_lost_from > 21 * MINUTE:
            assert RANK[status.level] >= RANK[self.level], "a level fell on missing data"
        self.level = status.level


TestAlarmMachine = AlarmMachine.TestCase
TestAlarmMachine.settings = settings(max_examples=25, stateful_step_count=20)


@pytest.fixture
def slope(tmp_path):
    with ExitStack() as stack:
        yield Slope(tmp_path, stack, every="1m")


def until(slope, level, limit=3 * HOUR):
    start = slope.clock.elapsed
    while slope.rig.status.level != level:
        assert slope.clock.elapsed - start < limit
        slope.rig.advance(MINUTE)
    return slope.clock.elapsed - start


def test_a_level_rises_at_once_and_falls_slowly(slope):
    slope.water = 9.96  # so that crossing the threshold is no jump for screening to hold
    slope.rig.advance(HOUR)
    slope.water = 10.04
    assert until(slope, "yellow") == 5 * MINUTE
    slope.water = 9.96
    assert until(slope, "green") == 25 * MINUTE


def test_a_level_does_not_fall_while_the_sensor_that_raised_it_is_lost(slope):
    slope.water = 25
    until(slope, "orange")
    slope.lost = {"W"}
    slope.rig.advance(2 * HOUR)
    assert slope.rig.status.level == "orange"


def test_a_fault_alone_never_sounds_the_siren(slope):
    slope.lost = {"X", "W"}
    slope.rig.advance(HOUR)
    assert (slope.rig.status.level, slope.relay.frames) == ("unknown", [])
    assert {"sensor X", "sensor W"} <= slope.rig.faults.keys()


def test_clear_is_refused_while_the_slope_moves_and_then_only_new_movement_is_red(slope):
    slope.rig.advance(30 * MINUTE)
    slope.move(600)
    until(slope, "red")
    assert "red still holds" in slope.rig.command("clear").text
    slope.move(0)
    slope.rig.advance(HOUR)
    assert slope.rig.status.level == "red"
    assert slope.rig.command("clear").ok
    slope.rig.advance(HOUR)
    assert slope.rig.status.level != "red"
    slope.move(600)
    until(slope, "red")


def test_a_branch_on_the_wire_is_masked_and_the_rest_stays_armed(slope):
    slope.rig.advance(30 * MINUTE)
    slope.move(600)
    until(slope, "red")
    slope.rig.command("maintenance", sensors=("X",), duration=HOUR, note="a branch")
    assert slope.rig.command("clear").ok
    status = slope.rig.status
    assert (status.level, status.maintenance[0].note) == ("unknown", "a branch")
    slope.water = 15
    until(slope, "yellow", 30 * MINUTE)
    slope.water = 0
    slope.move(0, step=-400)
    slope.rig.advance(2 * HOUR)
    assert (slope.rig.status.level, slope.rig.status.maintenance) == ("green", ())


def test_after_a_rezero_the_total_carries_on_and_nothing_is_raised(slope):
    slope.rig.advance(30 * MINUTE)
    slope.move(0, step=2500)
    slope.rig.command("rezero", sensors=("X",))
    slope.rig.advance(HOUR)
    assert (slope.rig.status.level, slope.rig.status.sensors["X"].value) == ("green", 100)
    assert [row for row in stored_rows(slope.rig.site) if row.reading.detail == (2600,)]


def test_sampling_quickens_as_the_level_rises(slope):
    def readings_in_ten_minutes():
        slope.rig.advance(MINUTE)
        count = slope.rig.daemon.station.pipeline.tracks["X"].series.count[-1]
        slope.rig.advance(10 * MINUTE)
        return slope.rig.daemon.station.pipeline.tracks["X"].series.count[-1] - count

    slope.rig.advance(5 * MINUTE)
    assert readings_in_ten_minutes() == 10
    slope.rig.command("raise", level="yellow")
    assert readings_in_ten_minutes() == 20
    slope.rig.command("raise")
    assert readings_in_ten_minutes() == 60


def test_a_new_sensor_is_read_quickly_until_its_criteria_are_armed(slope):
    slope.rig.advance(2 * MINUTE)
    slope.move(0, step=2000)
    assert until(slope, "red") <= 2 * MINUTE


def test_a_station_that_has_lost_its_history_and_its_sensor_is_not_green(slope):
    slope.rig.advance(MINUTE)
    slope.rig.__exit__()
    for part in slope.rig.site.parent.glob("site-data/station.db*"):
        part.unlink()
    slope.lost = {"X", "W"}
    assert slope.rig.__enter__().status.level == "unknown"


def test_a_collapse_ends_the_silence_of_a_red_that_stood_already(slope):
    slope.rig.advance(30 * MINUTE)
    slope.rig.command("raise")
    slope.rig.command("silence", duration=2 * HOUR)
    slope.move(0, step=2500)
    slope.rig.advance(MINUTE)
    assert slope.relay.is_on()


def test_clearing_an_orange_that_still_holds_rests_the_siren_only_for_a_while(slope):
    slope.water = 25
    until(slope, "orange")
    assert "orange still holds" in slope.rig.command("clear").text
    slope.rig.advance(14 * MINUTE)
    assert not slope.relay.pulses
    slope.rig.advance(2 * MINUTE)
    assert slope.relay.pulses
