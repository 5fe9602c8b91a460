"""The running hub, and clients that speak with stations' own accounts."""

import json
import threading

import pytest

from agent.messages import encode_rows, topic
from agent.site_file import load_setup
from agent.status import FaultState
from agent.store.rows import Row
from agent.uplink import address, new_client
from miner.hub import keys, ledger, orders
from miner.hub.enrolment import create_hub, enroll_station
from miner.hub.service import Hub
from rules.errors import BadInput
from rules.model import MinedRule, Model
from rules.readings import Reading
from rules.times import DAY, MINUTE
from tests.miner.hub.centre import (
    Speaker,
    Webhook,
    archived,
    contents,
    event,
    now,
    running,
    state,
    store,
    years_of_storms,
)
from tests.rig import wait_for

MODEL = Model(name="m", rules=(MinedRule("wet", "yellow", ("R.rain_24h >= 50",)),))


def batch(seq=1, sensor="E", time=None):
    return encode_rows([Row(1, seq, sensor, Reading(time or now(), 1.0, MINUTE))])


def receipts(client):
    return [body["level"] for body in client.bodies("receipt") if "alarm" in body]


def test_one_station_cannot_write_or_read_as_another(centre):
    odd = "坡 1/#+: user"
    north, south, other = running(centre, "north", "south", odd)
    for name in ("south", odd):
        north.say(topic(name, "state"), state(name, "red"))
        north.say(topic(name, "readings"), batch())
        for leaf in ("command", "config", "model", "receipt"):
            north.say(topic(name, leaf), "{}")
    north.say("slopewatch/north/state", state("south", "red"))
    north.say("slopewatch/north/receipt", "{}")
    south.say("slopewatch/south/state", state("south", "yellow"))
    other.say(topic(odd, "state"), state(odd, "orange"))
    wait_for(lambda: receipts(south) and receipts(other) and centre.hub.counts["refused"])
    levels = {name: seen.level for name, seen in centre.hub.stations.items()}
    assert levels == {"north": "unknown", "south": "yellow", odd: "orange"}
    assert [archived(slope.folder) for slope in centre.slopes.values()] == [0, 0, 0]
    assert (north.heard, len(south.heard), len(other.heard)) == ([], 1, 1)


def test_bad_messages_are_refused_and_good_ones_still_archived(centre):
    (north,) = running(centre, "north")
    good = json.loads(event("north", "note", 1).body)
    settings = "station: north\nevents: /x/e.csv\nsensors: {A: {kind: level, file: /x/a.csv}, "
    settings += "B: {kind: level, port: /dev/ttyS0, register: 1, File: /x/b.csv}}"
    for leaf, payload in [
        *((leaf, b"\xff[") for leaf in ("readings", "event", "alarm", "cap", "state", "online")),
        ("readings", batch(seq=2**40)),
        ("readings", batch(time=10**17)),
        ("readings", batch(sensor="../x")),
        ("readings", '{"v":1,"run":"1","first":1,"readings":{"E":[[null,1,0,0,1,0]]}}'),
        ("event", good | {"id": "../../x"}),
        ("event", good | {"time": "0001-01-01T00:00+23:00"}),
        ("event", good | {"kind": "alarm", "level": "purple"}),
        ("event", json.dumps(good)[:-1] + ',"deep":' + "[" * 10**5 + "]" * 10**5 + "}"),
        ("cap", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
        ("state", state("north", reasons=("x" * 300_000,))),
        ("event", event("north", "settings", 2, content=settings, version="v").body),
        ("readings", batch()),
    ]:
        north.say(f"slopewatch/north/{leaf}", payload)
    folder = centre.slopes["north"].folder
    wait_for(lambda: archived(folder) and "B:" in folder.site_file.read_text())
    assert archived(folder) == 1
    assert [kind for _, kind, _ in contents(folder.database)[1]] == ["settings"]
    assert "/x/" not in folder.site_file.read_text()
    assert centre.hub.stations["north"].state is None
    assert len(wait_for(lambda: centre.webhook.about("Bad data from north"))) == 1


def test_an_alarm_that_no_channel_accepts_is_retried_escalated_and_not_confirmed(centre):
    chief = centre.stack.enter_context(Webhook())
    centre.webhook.answer = chief.answer = lambda _: 503
    (north,) = running(centre, "north", escalate=chief.url, escalate_after="1s")
    north.say("slopewatch/north/state", state("north", "orange"))
    wait_for(lambda: sum("ORANGE" in notice["title"] for notice in chief.tries) > 1)
    assert receipts(north) == []
    wait_for(lambda: "notify 1 (json) accepts no" in "".join(centre.hub.complaints()))
    chief.answer = lambda _: 200
    assert wait_for(lambda: receipts(north)) == ["orange"]
    assert chief.about("ORANGE")[0].startswith("UNACKNOWLEDGED")


def test_a_slow_channel_holds_up_neither_intake_nor_another_alarm(centre):
    release = threading.Event()
    centre.stack.callback(release.set)
    centre.webhook.answer = lambda n: 200 if "south" in n["title"] or release.wait(60) else 500
    north, south = running(centre, "north", "south", notify=f"{centre.webhook.url}?rto=60")
    north.say("slopewatch/north/state", state("north", "red"))
    wait_for(lambda: any("north" in notice["title"] for notice in centre.webhook.tries))
    south.say("slopewatch/south/state", state("south", "orange"))
    north.say("slopewatch/north/readings", batch())
    wait_for(lambda: receipts(south) and archived(centre.slopes["north"].folder))
    assert receipts(north) == []
    release.set()
    wait_for(lambda: receipts(north))


def test_an_archive_that_cannot_be_written_stops_receipts_and_heartbeat_but_no_alarm(centre):
    beat = f"http://127.0.0.1:{centre.webhook.server_port}/beat"
    (north,) = running(centre, "north", heartbeat=beat, heartbeat_every="100ms")
    wait_for(lambda: centre.webhook.beats and centre.webhook.about("test message"))
    database = centre.slopes["north"].folder.database
    database.unlink()
    database.mkdir()
    north.say("slopewatch/north/readings", batch())
    wait_for(centre.hub.complaints)
    beats = centre.webhook.beats
    north.say("slopewatch/north/alarm", event("north", "alarm", 1, level="red", reasons=[]).body)
    wait_for(lambda: receipts(north))
    threading.Event().wait(0.5)
    assert len(north.bodies("receipt")) == 1
    assert centre.webhook.beats <= beats + 1


def test_a_model_waits_for_a_station_through_a_forgetful_broker_and_a_lost_ledger(centre):
    centre.create()
    north = centre.enroll("north")
    centre.start_broker()
    with Hub(centre.file) as hub:
        assert hub.listening.wait(30)
        with pytest.raises(BadInput, match="already running"), Hub(centre.file):
            pass
        first = orders.send_model(centre.file, "north", MODEL)
        centre.broker.stop()
        centre.start_broker()
        centre.start(north)
        centre.until(lambda: north.rig.status.model == MODEL.version)
        centre.until(lambda: hub.stations["north"].state.model_serial)
    for part in centre.file.folder.glob("hub.db*"):
        part.unlink()
    second = orders.send_model(centre.file, "north", Model(name="mute", rules=()))
    assert int(second.reference) > int(first.reference)
    centre.start_hub()
    assert orders.outcome(second).outcome == "applied"


def test_the_hub_proposes_a_model_on_schedule_and_sends_nothing(centre):
    centre.create(mine_every="1s")
    north = centre.enroll("north")
    north.folder.database.unlink()
    store(north.folder, years_of_storms(now() - DAY))
    centre.start_broker()
    centre.start_hub()
    client = centre.client("north")
    notice = wait_for(lambda: centre.webhook.about("is proposed for north"), 240)[0]
    assert "0 lost and 0 delayed" in notice
    assert "slopewatch-rain-only" in north.folder.review.read_text()
    assert client.heard == []


def test_the_embedded_broker_serves_a_station_enrolled_while_the_hub_runs(centre):
    file = create_hub(centre.path, more=f"notify: {centre.webhook.url}\npage: {{listen: off}}\n")
    keys.add_operator(file, "ada", "A" * 43 + "=")
    hub = centre.stack.enter_context(Hub(file))
    assert hub.listening.wait(30)
    client = centre.stack.enter_context(Speaker(None, *address(file.mqtt)))
    client.say("slopewatch/north/state", state("north", "orange"), retain=True)
    client.say("slopewatch/north/readings", batch())
    wait_for(lambda: hub.counts["strangers"] == 2)
    assert list((file.folder / "stations").iterdir()) == []
    enroll_station(file, "north", centre.folder / "north")
    wait_for(lambda: receipts(client) and centre.webhook.about("ORANGE at north"))


def test_a_hub_that_cannot_open_its_database_starts_and_tells_alarms(centre):
    centre.create()
    centre.enroll("north")
    (blocked := centre.file.folder / ledger.DATABASE).mkdir()
    centre.start_broker()
    hub, north = centre.start_hub(), centre.client("north")
    north.say("slopewatch/north/state", state("north", "red"))
    wait_for(lambda: receipts(north) and ledger.DATABASE in "".join(hub.complaints()))
    blocked.rmdir()
    wait_for(lambda: orders.seen_at(centre.file, "north").level == "red" and not hub.complaints())


def test_a_station_that_is_away_can_be_acknowledged_and_hears_on_its_return(centre, cli):
    (north,) = running(centre, "north")
    north.say("slopewatch/north/state", state("north", "red"))
    north.say("slopewatch/north/online", "false")
    wait_for(lambda: orders.seen_at(centre.file, "north").offline_since)
    ack = ("ack", centre.path, "--station", "north", "--by", "Bo")
    assert "has been replaced" in cli(*ack, "--alarm", "000000000abc-9")[2]
    assert centre.hub.stations["north"].awaits_ack
    assert cli(*ack)[0] == 0
    assert not centre.hub.stations["north"].awaits_ack
    north.heard.clear()
    north.say("slopewatch/north/online", "true")
    assert wait_for(lambda: north.bodies("command"))[0]["command"]["by"] == "Bo"


def test_a_station_cannot_throw_another_off_by_its_client_id(centre):
    (south,) = running(centre, "south", "north")[:1]
    mqtt = load_setup(centre.slopes["north"].site).site.mqtt
    centre.stack.enter_context(Speaker(new_client(mqtt, "south"), *address(mqtt)))
    south.say("slopewatch/south/state", state("south", "orange"))
    wait_for(lambda: receipts(south))


def test_notices_that_no_channel_took_outlast_a_restart(centre):
    centre.webhook.answer = lambda _: 503
    centre.create()
    centre.enroll("north")
    centre.start_broker()
    north, fault = centre.client("north"), FaultState("R", "R does not answer", "2027")
    with Hub(centre.file) as hub:
        assert hub.listening.wait(30)
        north.say("slopewatch/north/state", state("north", "red", faults=(fault,)))
        wait_for(lambda: hub.stations["north"].faults)
    centre.webhook.answer = lambda _: 200
    centre.start_hub()
    wait_for(lambda: centre.webhook.about("R does not answer") and centre.webhook.about("RED at"))
    north.say("slopewatch/north/state", state("north", "red", faults=(fault,)))
    wait_for(lambda: receipts(north))
