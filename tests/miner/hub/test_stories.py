"""Real stations, the hub and its commands, on Mosquitto with TLS and access rules."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

from miner.hub import orders
from miner.hub.folders import folder_of
from rules.readings import Reading
from rules.times import DAY, HOUR, MINUTE, SECOND, iso
from tests.miner.hub.centre import WET, archived, contents, event, store, years_of_storms
from tests.rig import free_port, wait_for


def caught_up(centre, slope):
    """After its clock has raced ahead, until the hub has the token that it now expects."""
    name, lately = slope.rig.status.station, iso(slope.clock.wall() - 15 * MINUTE)
    slope.rig.advance(2 * SECOND)
    wait_for(
        lambda: (said := orders.seen_at(centre.file, name).state).confirmed and said.time > lately
    )


def being_written(database):
    with closing(sqlite3.connect(database, timeout=0)) as db:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_from_enrolment_through_mining_to_an_alarm_and_remote_commands(centre, cli):
    hub, key, north = centre.path, ("--key", centre.key_file), centre.slope("north", every="1h")
    assert cli("enroll", hub, "--broker", centre.url, "--ca", centre.folder / "ca.pem")[0] == 0
    assert cli("enroll", hub, "--operator", "ada", *key)[0] == 0
    joining = ("--station", "north", "--site", north.site, "-o", north.site.parent)
    assert cli("enroll", hub, *joining)[0] == 0
    centre.configure()
    folder, history = folder_of(centre.file, "north"), list(years_of_storms(north.clock.wall()))
    store(north, history)
    centre.start_broker()
    centre.start_hub()
    centre.start(north)
    centre.until(lambda: archived(folder) > len(history) and folder.settings())

    code, review, _ = cli("promote", hub, "north", "--mine", "--dry-run")
    assert code == 0
    assert "R.rain_" in folder.proposal.read_text()
    assert "Backtest of E" in review
    assert "0 lost and 0 delayed" in review
    assert north.rig.status.model is None  # nothing is promoted by itself
    code, out, _ = cli("promote", hub, "north", "--yes")
    assert (code, "applied" in out) == (0, True)
    version = north.rig.status.model
    assert f"model {version}," in review
    centre.until(folder.model_file.exists)

    for _ in range(8):
        north.rain_mm += 30
        north.rig.advance(HOUR)
    level = north.rig.status.level
    assert level in ("yellow", "orange")
    notice = wait_for(lambda: centre.webhook.about(f"{level.upper()} at north"))[0]
    assert f"model north {version}" in notice
    centre.until(lambda: north.rig.status.confirmed)
    caught_up(centre, north)

    done = cli("ack", hub, "--station", "north", *key)
    assert done == (0, f"north: ada acknowledged the {level} alarm\n", "")
    assert north.rig.status.acknowledged_by == "ada"
    assert cli("raise", hub, "--station", "north", "--note", "cracks in the road", *key)[0] == 0
    assert north.rig.status.level == "red"
    centre.until(north.relay.is_on)
    assert "Raised by ada: cracks in the road" in wait_for(lambda: centre.webhook.about("RED"))[0]
    code, _, err = cli("clear", hub, "--station", "north", "--key", centre.file.key_file)
    assert (code, "needs an operator's key" in err) == (2, True)

    centre.until(lambda: contents(folder.database) == contents(north.database))
    span = ("--from", iso(north.clock.offset), "--to", iso(north.clock.wall()), "--no-readings")
    assert cli("incident", folder.site_file, *span) == cli("incident", north.site, *span)
    assert f"model north {version}" in cli("replay", folder.site_file)[1]
    assert json.loads(cli("status", hub, "--station", "north", "--json")[1])["level"] == "red"

    code, out, _ = cli("promote", hub, "north", "--rollback", "--yes")
    assert (code, "LOST" in out) == (0, True)
    assert north.rig.daemon.setup.model.rules == ()


def test_a_duty_officer_s_night(centre, cli):
    centre.create(offline_after="1s")
    hub, key, told = centre.path, ("--key", centre.key_file), centre.webhook.about
    north, east, south = (
        centre.enroll(name, every="1m", rules=WET) for name in ("north", "east", "south")
    )
    centre.start_broker()
    centre.start_hub()
    for slope in (north, east, south):
        centre.start(slope)
    centre.until(lambda: cli("status", hub, "--fleet")[1].count("GREEN") == 3)

    for _ in range(15):
        north.rain_mm += 1.8
        north.rig.advance(MINUTE)
    assert "downpour" in wait_for(lambda: told("ORANGE at north"))[0]
    centre.until(lambda: north.rig.status.confirmed)
    caught_up(centre, north)
    centre.stop(south)
    wait_for(lambda: told("south is SILENT"))
    lines = wait_for(lambda: "SILENT" in (out := cli("status", hub, "--fleet")[1]) and out)
    assert [line.split()[:2] for line in lines.splitlines()] == [
        ["ORANGE", "north"],
        ["UNKNOWN", "south"],
        ["GREEN", "east"],
    ]
    assert "out of reach" in cli("raise", hub, "--station", "south", *key)[2]

    assert cli("ack", hub, "--station", "north", "--by", "Bo")[0] == 0  # with the hub's key
    assert north.rig.status.acknowledged_by == "Bo (key of the hub)"
    north.rig.advance(11 * MINUTE)
    assert not north.rig.status.outputs["siren"]

    good = {slope: slope.rig.status.settings for slope in (north, east)}
    edited = {slope: slope.site.with_name("new.yaml") for slope in (east, north, south)}
    for slope, path in edited.items():
        path.write_text(slope.site.read_text().replace(centre.url[-6:], f":{free_port()}"))
    pushing = ("push", hub, *edited.values(), "--first", "1", "--yes", *key)
    code, out, _ = centre.during(lambda: cli(*pushing), step=5 * SECOND)
    assert code == 1
    assert "reverted: the broker was not reached" in out
    assert "Nothing was sent to north, south" in out
    assert {slope: slope.rig.status.settings for slope in good} == good
    wait_for(lambda: told("Settings rolled back at east"))

    for slope, path in edited.items():
        path.write_text(slope.site.read_text().replace(">= 20", ">= 40"))
    centre.until(lambda: orders.seen_at(centre.file, "east").present)
    code, out, _ = centre.during(lambda: cli(*pushing))
    assert "LOST     orange of" in out
    assert (code, out.count("applied"), "south: away" in out) == (1, 2, True)
    centre.start(south)
    centre.until(lambda: ">= 40" in south.folder.site_file.read_text())
    wait_for(lambda: told("south is back"))
    assert len(told("ORANGE at north")) == 1


def test_a_month_s_outage_a_forgetful_broker_and_a_killed_hub_lose_nothing(centre):
    centre.create()
    north = centre.enroll("north")
    began, minutes = north.clock.wall() - 30 * DAY, 30 * 24 * 60
    backlog = [
        (1 + minute // 10_000, "E", Reading(began + minute * MINUTE, 100 + minute % 3 / 4, MINUTE))
        for minute in range(minutes)
    ]
    past = [
        event("north", "alarm", seq, began + seq * DAY, run=1, level=level, reasons=["long ago"])
        for seq, level in enumerate(("orange", "green"), 1)
    ]
    store(north, backlog, past)
    centre.start(north)
    north.rig.command("raise", note="fresh")
    at_alarm, starts = [], count()

    def note(notice):
        at_alarm.extend([archived(north.folder)] * notice["title"].startswith("RED"))
        return 200

    def start_hub():
        log = centre.folder / f"hub{next(starts)}.log"
        with log.open("w") as errors:
            command = [sys.executable, "-m", "slopewatch", "hub", centre.path]
            process = subprocess.Popen(command, stderr=errors)
        centre.stack.callback(process.wait)
        centre.stack.callback(process.kill)
        wait_for(lambda: "Listening" in log.read_text(), 60)
        return process

    centre.webhook.answer = note
    centre.stop(north)
    centre.start_broker()
    hub = start_hub()
    centre.start(north)
    wait_for(lambda: at_alarm)
    wait_for(lambda: being_written(north.folder.database))
    hub.send_signal(signal.SIGKILL)
    hub.wait()
    assert at_alarm[0] <= archived(north.folder) < minutes

    centre.until(lambda: north.rig.status.unsent == 0)  # to a broker with nobody listening
    centre.broker.stop()
    centre.start_broker()
    centre.start_hub()
    centre.until(lambda: archived(north.folder) > minutes)
    wait_for(lambda: contents(north.folder.database) == contents(north.database), 60)
    centre.until(lambda: north.rig.status.confirmed)
    assert not centre.webhook.about("ORANGE")
    wait_for(lambda: north.rig.daemon.station.outside.outbox.archived > minutes)
