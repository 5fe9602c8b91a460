"""A real writer and database, turned by hand an hour at a time."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from agent.memory import retention_policy
from agent.outbox import Outbox
from agent.site_file import load_setup
from agent.store import retention, rows, upkeep
from agent.store.retention import MB, Policy
from agent.store.rows import Event
from agent.store.schema import read_store
from agent.store.writer import Writer
from rules.readings import Reading
from rules.times import DAY, HOUR, MINUTE
from tests.rig import HandClock, write_site


class Store:
    """The value of each reading is the hour in which it was stored."""

    def __init__(self, folder, keep=2 * DAY, max_bytes=100 * MB, window=DAY, sends=True):
        self.path, self.policy = folder / "station.db", Policy(keep, max_bytes, window, sends)
        self.clock, self.faults = HandClock(), {}
        self.hour = self.seq = 0
        self.start()

    def start(self):
        self.outbox = Outbox()
        self.writer = Writer(self.path, self.hour, self.outbox, self.faults.__setitem__, self.clock)
        self.writer.upkeep.follow(self.policy)
        self.writer.turn()

    def event(self, kind, **fields):
        self.seq += 1
        self.writer.put(events=[Event(0, self.seq, self.clock.wall(), kind, json.dumps(fields))])

    def run(self, hours, each=1, online=True, checkpoint=True):
        self.outbox.connected() if online else self.outbox.disconnected()
        for _ in range(hours):
            self.hour += 1
            self.clock.elapsed += HOUR
            taken = [("W", Reading(self.clock.wall(), self.hour, MINUTE))] * each
            self.writer.put(taken, checkpoint={"part": b""} if checkpoint else None, release=True)
            while self.writer.turn() | self.acknowledge():
                pass

    def acknowledge(self):
        messages = list(iter(self.outbox.take, None))
        for message in messages:
            self.outbox.acknowledged(message)
        return bool(messages)

    def column(self, query):
        with closing(read_store(self.path)) as db:
            return [value for (value,) in db.execute(query)]

    @property
    def hours(self):
        return self.column("SELECT DISTINCT value FROM readings ORDER BY id")

    @property
    def size(self):
        return self.column("PRAGMA page_count")[0] * self.column("PRAGMA page_size")[0]


def hours(first, last):
    return list(range(first, last + 1))


def test_sent_readings_go_once_they_are_older_than_keep(tmp_path):
    store = Store(tmp_path)
    store.run(100)
    assert (store.hours, store.faults) == (hours(53, 100), {})


def test_unsent_readings_outlast_keep_until_they_are_sent(tmp_path):
    store = Store(tmp_path)
    store.run(10)
    store.run(90, online=False)
    assert store.hours == hours(11, 100)
    store.run(2)
    assert (store.hours, store.faults) == (hours(55, 102), {})


def test_with_a_hub_only_its_receipt_makes_a_reading_sent(tmp_path):
    store = Store(tmp_path)
    store.outbox.has_hub = True
    store.run(60)
    assert store.hours == hours(1, 60)


def test_what_the_longest_window_or_a_restart_needs_stays_whatever_the_limits(tmp_path):
    store = Store(tmp_path, keep=HOUR, max_bytes=50_000)
    store.run(30, each=100)
    assert store.hours == hours(7, 30)
    assert "max_mb" in store.faults["retention"]
    store.run(30, checkpoint=False)
    assert store.hours == hours(31, 60)


def test_a_full_database_drops_sent_readings_first_and_reports_the_unsent(tmp_path):
    store = Store(tmp_path, keep=400 * DAY, max_bytes=200_000, window=HOUR)
    store.run(40, each=100)
    store.run(30, each=100, online=False)
    assert (1 < store.hours[0] <= 41, store.faults) == (True, {})
    store.run(100, each=100, online=False)
    assert store.size <= 200_000
    told = int(store.faults["dropped"].split()[0].replace(",", ""))
    assert 0 <= 100 * (store.hours[0] - 41) - told <= 2400  # it is told once a day
    store.run(1)
    assert store.outbox.unsent == 0


def test_with_no_broker_readings_stay_while_there_is_room(tmp_path):
    store = Store(tmp_path, max_bytes=200_000, window=HOUR, sends=False)
    store.run(100, online=False)
    assert store.hours == hours(1, 100)
    store.run(100, each=100, online=False)
    assert (store.size <= 200_000, store.faults) == (True, {})


def test_the_database_stops_growing_before_the_card_is_full(tmp_path, monkeypatch):
    store = Store(tmp_path, keep=400 * DAY, window=HOUR)
    room = retention.LEAVE_FREE + 200_000
    monkeypatch.setattr(upkeep, "disk_usage", lambda _: SimpleNamespace(free=room - store.size))
    store.run(150, each=100)
    assert 150_000 < store.size <= 210_000
    assert "nearly full" in store.faults["card"]


def test_a_lowered_limit_gives_the_space_back_in_small_steps(tmp_path):
    store = Store(tmp_path, keep=400 * DAY, window=HOUR)
    store.run(8, each=5000)
    store.writer.upkeep.follow(Policy(400 * DAY, 600_000, HOUR, True))
    counts = store.column("SELECT count(*) FROM readings")
    while store.writer.turn():
        counts += store.column("SELECT count(*) FROM readings")
        assert counts[-2] - counts[-1] <= retention.ROWS_AT_ONCE
    assert 400_000 < store.size <= 600_000


def test_readings_from_three_days_before_an_orange_to_a_day_after_it_are_kept(tmp_path):
    store = Store(tmp_path)
    store.policy = Policy(4 * DAY, 100 * MB, DAY, True)
    store.start()
    store.run(100)
    store.event("alarm", level="orange")
    store.event("relay")
    store.run(30)
    store.start()
    store.event("alarm", level="green")
    store.run(40)
    store.event("alarm", level="yellow")
    store.run(130)
    assert store.hours == hours(100 - 72, 131 + 25) + hours(205, 300)
    assert "relay" in store.column("SELECT kind FROM events")


def test_routine_events_go_with_their_readings_and_the_audit_stays(tmp_path):
    store = Store(tmp_path)
    for kind in ("start", "settings", "model", "fault", "alarm", "clock"):
        store.event(kind, level="green")
    store.run(60, online=False)
    assert len(store.column("SELECT kind FROM events")) == 6
    store.run(2)
    assert store.column("SELECT kind FROM events ORDER BY id") == ["settings", "model", "alarm"]


@pytest.mark.parametrize("step", [7000 * DAY, -7000 * DAY])
def test_a_step_of_the_clock_or_a_reboot_deletes_nothing(tmp_path, step):
    store = Store(tmp_path)
    store.run(20)
    store.clock.offset += step
    store.run(10)
    store.clock.elapsed = 0
    store.start()
    store.run(10)
    assert store.hours == hours(1, 40)
    store.run(10)
    assert store.hours == hours(3, 50)


def test_an_id_is_not_used_again_after_every_reading_has_gone(tmp_path):
    store = Store(tmp_path)
    store.run(5)
    store.run(60, each=0)
    assert store.hours == []
    store.start()
    store.run(1)
    with closing(read_store(store.path)) as db:
        assert [row.seq for row in rows.rows_after(db, 0, 10)] == [rows.last_id(db)] == [6]


@pytest.mark.parametrize(
    ("feature", "days"),
    [("rain_3h", 7), ("rain_30d_lag_3d", 33), ("decayed_rain_10d", 60), ("soil_water", 21)],
)
def test_the_longest_window_is_that_of_the_sites_rules(tmp_path, feature, days):
    text = (
        "sensors: {R: {kind: rain, port: /gauge, profile: hydreon-rg15}}\n"
        f"rules: [{{name: wet, level: yellow, when: [R.{feature} > 1]}}]\nretention: {{max_mb: 5}}"
    )
    policy = retention_policy(load_setup(write_site(tmp_path, text)))
    assert policy == Policy(400 * DAY, 5_000_000, days * DAY, sends=False)
