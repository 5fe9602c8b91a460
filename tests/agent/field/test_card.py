"""The siren and the latched level, with the card full, damaged or gone."""

import re
import resource
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from agent import control
from agent.commands import Command
from agent.store import writer
from rules.times import DAY, HOUR, MINUTE, SECOND
from tests.rig import stored_events, stored_rows, wait_for


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(writer, "RETRY_S", 0.05)


def stored(plot):
    """Nothing until the first commit, which the spare copy follows."""
    return stored_rows(plot.site) if (plot.data / "standing.0").exists() else []


def spoil(database):
    with database.open("r+b") as file:
        file.write(b"junk" * 256)


def test_a_corrupt_database_is_set_aside_and_the_siren_still_works(plot):
    plot.well(every="30m")
    plot.sensor("R", "rain", every="30m")
    with plot.rig() as rig:
        rig.advance(4 * HOUR)
        assert rig.status.features["R.rain_3h"].value == 0
    spoil(plot.data / "station.db")
    (plot.data / "station.db-wal").write_bytes(b"its log")
    plot.values["W"] = 99
    with plot.rig() as rig:
        assert "station.db.damaged-1" in rig.faults["damage"]
        assert (plot.relay.is_on(), rig.status.features["R.rain_3h"].value) == (True, None)
    assert (plot.data / "station.db.damaged-1").read_bytes().startswith(b"junk")
    assert (plot.data / "station.db.damaged-1-wal").exists()
    assert (plot.levels()[0], plot.levels()[-1]) == ("unknown", "red")
    assert plot.announced("damage") == [True]
    assert len(stored_events(plot.site, "settings")) == 1


@pytest.mark.parametrize(
    "damage", ["first page", "deleted", "standing", "checkpoint/track/W", "later"]
)
def test_a_latched_red_outlives_the_database(plot, damage):
    plot.well()
    with plot.rig() as rig:
        rig.command("raise", note="cracks")
    database = plot.data / "station.db"
    if damage == "first page":
        spoil(database)
    elif damage == "deleted":
        database.unlink()
    else:
        with closing(sqlite3.connect(database, isolation_level=None)) as db:
            if damage == "later":
                db.execute("PRAGMA user_version = 99")
            else:
                db.execute("UPDATE state SET value = x'00' WHERE key = ?", (damage,))
    for _ in range(2):
        plot.clock.elapsed += SECOND
        with plot.rig() as rig:
            assert (rig.status.level, plot.relay.is_on()) == ("red", True)
            assert "cracks" in rig.status.reasons[0]
            assert "damage" in rig.faults


def test_a_notice_of_damage_outlives_a_restart_and_ends_after_a_week(plot):
    plot.well(every="1d")
    del plot.keys["siren"]
    plot.data.mkdir()
    (plot.data / "station.db").write_bytes(b"junk" * 256)
    for wait, stands in ((0, True), (6 * DAY, True), (2 * DAY, False)):
        plot.clock.elapsed += wait
        with plot.rig() as rig:
            assert ("damage" in rig.faults) == stands
    assert plot.announced("damage") == [True, False]


def test_damage_found_while_running_gives_a_new_database_all_that_a_restart_needs(
    plot, monkeypatch
):
    plot.well()
    with plot.rig() as rig:
        rig.command("raise")
        rig.advance(MINUTE)
        wait_for(lambda: len(stored(plot)) == 7)
        insert, error = writer.rows.insert_readings, sqlite3.DatabaseError("malformed")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT

        def once(*_, **__):
            monkeypatch.setattr(writer.rows, "insert_readings", insert)
            raise error

        monkeypatch.setattr(writer.rows, "insert_readings", once)
        rig.advance(20 * SECOND)
        wait_for(lambda: "damage" in rig.faults)
    assert [row.seq for row in stored_rows(plot.site)] == [8, 9]  # the centre has 1 to 7
    assert len(stored_events(plot.site, "settings")) == 1
    for spare in plot.data.glob("standing.*"):
        spare.unlink()
    with plot.rig() as rig:
        assert rig.status.level == "red"


def test_with_the_card_full_the_siren_sounds_the_alarm_is_sent_and_writing_resumes(
    plot, broker, subscriber
):
    plot.well(every="1s")
    plot.keys["mqtt"] = {"url": broker.url, "batch": "0s"}
    with plot.rig() as rig:
        wait_for(subscriber.rows)
        store = rig.daemon.station.outside.store._db
        store.execute("PRAGMA max_page_count = 1")  # SQLite takes that as the present size
        wait_for(lambda: rig.advance(SECOND) or "full" in rig.faults.get("store", ""))
        plot.values["W"] = 99
        rig.advance(5 * SECOND)
        assert plot.relay.is_on()
        wait_for(lambda: subscriber.levels() == ["green", "red"])
        wait_for(lambda: any(f["fault"] == "store" for f in subscriber.json("state")[-1]["faults"]))
        store.execute("PRAGMA max_page_count = 1000000")
        taken = plot.clock.elapsed // SECOND + 1
        wait_for(lambda: "store" not in rig.faults and len(subscriber.rows()) == taken)
    assert sum(len(batch["readings"]["W"]) for batch in subscriber.json("readings")) == taken
    assert (len(subscriber.json("alarm")), plot.levels()) == (2, ["green", "red"])


def test_a_red_raised_on_a_full_card_and_its_alarm_survive_a_kill(plot):
    plot.well(every="100ms")
    with plot.process() as process:
        wait_for(lambda: plot.status() and stored(plot) and plot.levels() == ["green"])
        size = max(file.stat().st_size for file in plot.data.iterdir())  # no file can grow
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        with closing(sqlite3.connect(plot.data / "station.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM readings")  # nor can the log start again
            wait_for(lambda: "store" in plot.faults())
            assert control.send(plot.data, Command("raise", "patrol")).ok
            process.kill()
    assert plot.levels() == ["green"]
    plot.relay.pulses.clear()
    with plot.process():
        assert plot.status().level == "red"
        wait_for(lambda: plot.relay.pulses and plot.levels() == ["green", "red"])


def test_the_siren_sounds_with_no_data_folder_at_all(plot):
    plot.well()
    plot.data.write_text("a file where the folder should be")
    plot.values["W"] = 99
    with plot.rig() as rig:
        assert plot.relay.is_on()
        wait_for(lambda: rig.faults.keys() >= {"control", "store"})


def test_readings_that_memory_could_not_hold_are_counted_as_lost(plot, monkeypatch):
    monkeypatch.setattr(writer, "MAX_READINGS", 5)
    monkeypatch.setattr(writer, "BUSY_MS", 1)
    plot.well()
    with plot.rig() as rig:
        wait_for(lambda: stored(plot))
        with closing(sqlite3.connect(plot.data / "station.db")) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            rig.advance(2 * MINUTE)
            wait_for(lambda: "being lost" in rig.faults.get("loss", ""))
        wait_for(lambda: "7 readings were lost" in rig.faults["loss"])
    with plot.rig() as rig:
        assert "7 readings were lost" in rig.faults["loss"]


def test_what_was_synced_keeps_the_promise_about_power_cuts(plot, program):
    """A write is safe from a power cut once its file has been synced, and no sooner.

    The wait between syncs is cut to a thirtieth, so that the promised minute is two seconds.
    """
    plot.well(every="100ms")
    trace = plot.folder / "trace"
    calls = "trace=write,pwrite64,fsync,fdatasync,sendto"
    strace = (program("strace"), "-DD", "--seccomp-bpf", "-fytttq", "-s2000", "-e", calls)
    hurried = "import agent.store.writer as w, slopewatch.cli as c; w.SYNC_S /= 30; c.main()"
    with plot.process(*strace, "-o", trace, sys.executable, "-c", hurried) as process:
        wait_for(lambda: plot.status().level == "green" and stored(plot))
        assert control.send(plot.data, Command("raise", "patrol", level="yellow")).ok
        plot.keys["fall_after"] = "77m"
        plot.write()
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: len(stored_events(plot.site, "settings")) == 2)
        changed = time.time()
        wait_for(lambda: stored_rows(plot.site)[-1].reading.time > (changed + 4) * SECOND)
    lines = [line.split(maxsplit=2)[1:] for line in trace.read_text().splitlines()]
    log = [(float(at), call) for at, call in lines if "station.db-wal>" in call]
    syncs = [at for at, call in log if re.match("f(data)?sync", call)]

    def unsynced_for(at):
        return min((sync for sync in syncs if sync >= at), default=log[-1][0]) - at

    assert max(unsynced_for(at) for at, _ in log) < 2
    assert 2 <= sum(sync > changed + 0.5 for sync in syncs) <= 6  # for some 40 readings
    for words in ("Raised by patrol", "77m"):
        written = next(at for at, call in log if words in call)
        assert unsynced_for(written) < 0.5
    answered = next(float(at) for at, call in lines if re.match("sendto.*raised yellow", call))
    assert any(next(at for at, c in log if "Raised by" in c) < sync < answered for sync in syncs)
    assert any(re.match(r"fdatasync.*standing\.", call) for _, call in lines)
