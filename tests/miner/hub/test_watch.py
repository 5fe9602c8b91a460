"""Whom the hub tells, and when, on a clock that the test turns."""

import msgspec
import pytest

from agent.site import Mqtt
from agent.status import FaultState, MaintenanceState
from miner.hub.hub_file import HubFile
from miner.hub.incoming import Announcement
from miner.hub.ledger import Seen
from miner.hub.watch import Watch
from rules.errors import BadInput
from rules.times import DAY, HOUR, MINUTE, SECOND
from tests.miner.hub.centre import event, state

T = 1_800_000_000_000


class Desk:
    def __init__(self, stations=None):
        self.notices, self.delays, self.lines, self.sent, self.now = [], [], [], [], T
        hub = HubFile(mqtt=Mqtt(url="mqtt://127.0.0.1"))
        stations = stations or {"north": Seen(), "unheard": Seen()}
        self.watch = Watch(hub, stations, self, lambda *message: self.sent.append(message[2]))
        self.watch.listening_since = T
        self.mention = self.lines.append

    def post(self, notice, delay=0):
        self.notices.append(notice)
        self.delays.append(delay)

    def awaits(self, key):
        return False

    @property
    def titles(self):
        return [notice.title for notice in self.notices]

    def state(self, level, seq, time=None, **more):
        self.watch.heard("north", self.now)
        self.watch.described(
            "north", state("north", level, seq, time or self.now, **more), self.now
        )

    def alarm(self, level, seq, time=None):
        said = event("north", "alarm", seq, time or self.now, level=level, reasons=["why"])
        self.watch.announced("north", msgspec.json.decode(said.body, type=Announcement), self.now)
        self.watch.archived("north", [said], self.now)

    def wait(self, duration, step=MINUTE):
        for _ in range(duration // step):
            self.now += step
            self.watch.turn(self.now)


@pytest.fixture
def desk():
    desk = Desk()
    desk.state("green", 1)
    return desk


def test_an_alarm_is_told_once_and_confirmed_only_when_a_channel_has_it(desk):
    desk.alarm("orange", 2)
    desk.state("orange", 2)
    desk.alarm("orange", 2)
    assert (desk.titles, desk.sent) == (["ORANGE at north (was green)"], [])
    desk.watch.accepted(desk.notices[0])
    desk.state("orange", 2)  # the first receipt was lost
    desk.state("orange", 2, confirmed=True)
    assert [(r.alarm, r.level) for r in desk.sent] == [("000000000abc-2", "orange")] * 2


def test_a_notice_of_an_earlier_alarm_does_not_confirm_a_later_one(desk):
    desk.alarm("yellow", 2)
    desk.alarm("orange", 3)
    desk.watch.accepted(desk.notices[0])
    assert desk.sent == []


def test_a_state_that_lags_behind_an_alarm_does_not_undo_it(desk):
    desk.alarm("red", 3)
    desk.state("orange", 2)
    assert (desk.titles, desk.watch.stations["north"].level) == (
        ["RED at north (was green)"],
        "red",
    )


def test_a_late_backlog_is_history(desk):
    for seq, level in enumerate(("orange", "red", "green"), 2):
        desk.alarm(level, seq, T - 9 * DAY + seq)
    desk.state("green", 4)
    desk.wait(MINUTE)
    assert desk.titles == []
    assert len(desk.lines) == 1
    assert "History from north: while out of contact it was red" in desk.lines[0]


@pytest.mark.parametrize("clock_error", [-3000 * DAY, 0, 40 * DAY])
def test_an_alarm_that_stands_is_an_emergency_whatever_the_station_s_clock(desk, clock_error):
    desk.alarm("red", 2, T + clock_error)
    desk.state("red", 2, T + clock_error)
    desk.wait(MINUTE)
    assert (desk.titles, desk.lines) == (["RED at north (was green)"], [])


def test_reminders_grow_rarer_and_stop_at_an_ack(desk):
    desk.state("orange", 2)
    desk.wait(16 * MINUTE)
    reminders = [notice.title.partition(":")[0] for notice in desk.notices if notice.escalated]
    assert reminders == ["UNACKNOWLEDGED for 5 min", "UNACKNOWLEDGED for 15 min"]
    desk.state("orange", 2, acknowledged_by="Bo")
    desk.wait(30 * MINUTE)
    desk.state("green", 3)
    assert desk.titles[3:] == ["GREEN at north (was orange)"]
    assert desk.notices[3].escalated


def test_an_ack_at_the_hub_is_repeated_until_the_station_shows_it(desk):
    desk.state("orange", 2)
    desk.watch.acknowledge("north", "000000000abc-2", "Bo")
    desk.state("orange", 2, token="after a restart")
    desk.state("orange", 2, acknowledged_by="Bo")
    desk.state("red", 3)
    assert [order.token for order in desk.sent] == ["t", "after a restart"]
    assert desk.watch.stations["north"].awaits_ack
    with pytest.raises(BadInput, match="replaced; north is now red"):
        desk.watch.acknowledge("north", "000000000abc-2", "Bo")


def test_a_silent_station_is_not_green(desk):
    desk.wait(34 * MINUTE)
    assert desk.lines == []
    desk.wait(HOUR)
    assert desk.lines == ["north is SILENT: last heard 35 min ago, at green"]
    assert desk.watch.stations["north"].level == "unknown"


def test_a_station_lost_at_orange_wakes_everyone_within_a_minute(desk):
    desk.state("orange", 2)
    desk.watch.offline("north", desk.now)
    desk.watch.archived("north", [], desk.now)  # readings that were still on their way
    desk.wait(MINUTE, SECOND)
    assert (desk.titles[-1], desk.notices[-1].escalated) == ("north is SILENT at ORANGE", True)


def test_nobody_is_silent_while_the_hub_is_deaf(desk):
    desk.watch.listening_since = None
    desk.wait(DAY, HOUR)
    desk.watch.listening_since = desk.now
    desk.wait(30 * MINUTE)
    assert desk.lines == []


def test_a_fault_that_comes_and_goes_is_told_once(desk):
    faults = (FaultState("sensor R", "R does not answer", "x"), FaultState("link", "down", "x"))
    for minute in range(8):
        desk.state("green", 1, faults=faults * (1 - minute % 2))
        desk.wait(MINUTE)
    desk.wait(10 * MINUTE)
    assert desk.lines == ["FAULT at north: R does not answer", "Fault ended at north: sensor R"]


def test_drills_and_maintenance_are_told_as_such(desk):
    acts = [event("north", "command", 2, T, ok=True, action=a) for a in ("drill", "maintenance")]
    old = event("north", "command", 4, T - DAY, ok=True, action="drill")
    desk.watch.archived("north", [*acts, old], T)
    assert [line.split()[0] for line in desk.lines] == ["DRILL", "MAINTENANCE"]
    desk.state("yellow", 5, maintenance=(MaintenanceState("E", "later", "Bo", ""),))
    assert "Under maintenance: E" in desk.notices[0].body


def test_a_restart_repeats_only_an_alarm_that_no_channel_accepted(desk):
    desk.state("red", 2)
    assert Desk(dict(desk.watch.stations)).titles == ["RED at north"]
    desk.watch.accepted(desk.notices[0])
    again = Desk(dict(desk.watch.stations))
    again.state("red", 2)
    assert (again.titles, len(again.sent)) == ([], 1)


def test_a_station_that_floods_alarms_is_slowed(desk):
    for seq in range(2, 32):
        desk.state("red", seq)
    assert desk.delays == [0] * 20 + [MINUTE] * 10


def test_a_flood_of_lesser_alarms_does_not_slow_a_red(desk):
    for seq in range(2, 32):
        desk.state("yellow", seq)
    desk.state("red", 32)
    assert desk.delays[-2:] == [MINUTE, 0]


@pytest.mark.parametrize("accepted", [False, True])
def test_a_warning_that_ends_while_the_channels_are_down_is_still_told(desk, accepted):
    desk.state("orange", 2, reasons=("E moves fast",))
    if accepted:
        desk.watch.accepted(desk.notices[0])
    desk.state("yellow", 3)
    desk.state("green", 4)
    assert ["orange" in line and "E moves fast" in line for line in desk.lines] == [True] * (
        not accepted
    )


def test_a_notice_of_a_lower_level_does_not_confirm_a_higher(desk):
    desk.state("yellow", 2)
    desk.state("orange", 2, T + SECOND)
    desk.watch.accepted(desk.notices[0])
    assert (desk.titles[-1], desk.sent) == ("ORANGE at north (was yellow)", [])
