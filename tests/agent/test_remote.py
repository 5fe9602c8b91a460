"""Signed messages through Mosquitto to a running station."""

import secrets
from contextlib import ExitStack

import pytest
from nacl.signing import SigningKey

from agent.commands import Command
from agent.remote import updates
from agent.remote.protocol import ModelUpdate, Receipt, RemoteCommand, SettingsUpdate
from agent.remote.signing import public_key, seal
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from rules.model import MinedRule, Model
from rules.times import MINUTE, SECOND
from tests.agent.test_durability import running
from tests.rig import Rig, free_port, stored_events, stored_rows, wait_for, write_site

HUB, ADA, STRANGER = (SigningKey(bytes([n]) * 32) for n in range(3))


class Centre:
    """A station with one well and a siren, and the means to send it anything."""

    def __init__(self, folder, broker, subscriber, stack):
        self.broker, self.subscriber, self.water = broker, subscriber, 10
        self.relay = SimulatedRelay(lambda: self.rig.clock.elapsed / SECOND)
        self.well = SimulatedRegister(Register(2, 0), lambda: self.water)
        port = stack.enter_context(SimulatedBus({1: self.relay, 2: self.well}, tcp=True)).port
        self.site = write_site(
            folder,
            f"""
sensors: {{W: {{kind: level, port: "{port}", address: 2, register: 0, every: 10s}}}}
rules: [{{name: high water, level: orange, when: [W.value > 50]}}]
siren: {{relay: waveshare, port: "{port}"}}
mqtt: {{url: "{broker.url}", batch: 0s}}
keys: {{hub: "{public_key(HUB)}", operators: {{ada: "{public_key(ADA)}"}}}}
""",
        )
        self.text = self.site.read_text()
        self.rig = Rig(self.site)

    def publish(self, kind, payload, retain=False):
        self.subscriber.client.publish(f"slopewatch/test/{kind}", payload, 1, retain)

    def results(self):
        return list({result["id"]: result for result in self.subscriber.json("result")}.values())

    def send(self, kind, payload, retain=False):
        """Gives the station's first answer."""
        wait_for(lambda: self.subscriber.json("online")[-1:] == [True])
        before = len(self.results())
        self.publish(kind, payload, retain)
        result = wait_for(lambda: self.results()[before:])[0]
        self.rig.settle()
        return f"{result['outcome']}: {result['summary']}"

    def command(self, action, key=ADA, station="test", **fields):
        token = wait_for(lambda: self.subscriber.json("state"))[-1]["token"]
        remote = RemoteCommand(secrets.token_hex(8), token, Command(action, "ada", **fields))
        return seal(key, station, "command", remote)

    def push(self, serial, text, key=ADA, rotate=False):
        update = SettingsUpdate(serial, text, rotate)
        return self.send("config", seal(key, "test", "config", update), retain=True)

    def outcome(self, serial, step=10 * SECOND):
        def ended():
            self.rig.advance(step)
            mine = (r for r in self.results() if r["reference"] == str(serial))
            return next((r for r in mine if r["outcome"] != "trial"), None)

        result = wait_for(ended, 60)
        return f"{result['outcome']}: {result['summary']}"

    def go_orange(self):
        self.water = 99
        while self.rig.status.level != "orange":
            self.rig.advance(SECOND)
        return self.rig.status.alarm

    def confirm(self, alarm):
        self.publish("receipt", seal(HUB, "test", "receipt", Receipt(alarm, "orange")))
        wait_for(lambda: self.rig.status.confirmed)


@pytest.fixture
def centre(tmp_path, broker, subscriber, monkeypatch):
    monkeypatch.setattr(updates, "SHORTEST_TRIAL_S", 0.5)
    with ExitStack() as stack:
        yield Centre(tmp_path, broker, subscriber, stack)


def model(feature="W.value"):
    return Model(name="m", rules=(MinedRule("damp", "yellow", (f"{feature} > 5",)),))


def test_what_cannot_be_trusted_is_refused_with_a_reason(centre):
    with centre.rig as rig:
        drill = centre.command("drill")
        settings = SettingsUpdate(1, centre.text)
        for kind, payload, reason in [
            ("command", b'{"action": "raise"}', "not a signed message"),
            ("command", b"[" * 100_000, "not a signed message"),
            ("command", drill.replace(b"drill", b"raise"), "it was altered"),
            ("command", centre.command("raise", station="other"), "for another station"),
            ("config", drill, "another station or topic"),
            ("command", centre.command("raise", STRANGER), "does not trust its key"),
            ("command", centre.command("silence", HUB, alarm="x"), "needs an operator's key"),
            ("config", seal(HUB, "test", "config", settings), "need an operator's key"),
            ("receipt", seal(ADA, "test", "receipt", Receipt()), "only the hub's key"),
            ("command", centre.command("clear"), "names no alarm"),
        ]:
            answer = centre.send(kind, payload)
            assert answer.startswith("refused") and reason in answer
        assert (rig.status.level, centre.relay.pulses) == ("green", [])
        assert centre.send("command", drill).startswith("applied")
        assert "already carried out" in centre.send("command", drill)
        late = centre.command("raise")
        rig.advance(21 * MINUTE)
        assert "expired" in centre.send("command", late)
        assert rig.status.level == "green"


def test_with_no_key_every_remote_change_is_refused(centre):
    centre.site.write_text(centre.text.partition("keys:")[0])
    with centre.rig:
        assert "trusts no key" in centre.send("command", centre.command("raise"))


def test_a_retained_command_never_acts_again(centre):
    with centre.rig as rig:
        rig.command("raise")
        silence = centre.command("silence", alarm=rig.status.alarm, duration=SECOND)
        assert centre.send("command", silence, retain=True).startswith("applied")
        rig.advance(2 * SECOND)
        for answers in (2, 3):
            centre.broker.stop()
            centre.broker.start()
            wait_for(lambda answers=answers: len(centre.results()) == answers)
    with centre.rig as rig:
        wait_for(lambda: len(centre.results()) == 4)
        assert all("left retained" in result["summary"] for result in centre.results()[1:])
        assert "expired" in centre.send("command", silence)
        assert rig.status.silenced_until is None and centre.relay.is_on()


def test_neither_the_broker_nor_a_forged_receipt_holds_the_siren_back(centre):
    with centre.rig as rig:
        alarm = centre.go_orange()
        forged = seal(STRANGER, "test", "receipt", Receipt(alarm, "orange"))
        for receipt in (Receipt(alarm, "yellow"), Receipt("another", "orange")):
            centre.publish("receipt", seal(HUB, "test", "receipt", receipt))
        assert centre.send("receipt", forged).startswith("refused")
        rig.advance(59 * SECOND)
        assert not centre.relay.pulses
        rig.advance(SECOND)
        assert centre.relay.is_on()


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_confirmed_orange_sounds_after_ten_minutes_unless_a_person_answers(centre, acknowledged):
    with centre.rig as rig:
        alarm = centre.go_orange()
        centre.confirm(alarm)
        if acknowledged:
            assert "applied" in centre.send("command", centre.command("ack", HUB, alarm=alarm))
            assert rig.status.acknowledged_by == "ada (key of the hub)"
        rig.advance(5 * MINUTE)
    with centre.rig as rig:  # a restart does not reset the timer
        rig.advance(5 * MINUTE - SECOND)
        assert not centre.relay.pulses
        rig.advance(SECOND)
        assert centre.relay.is_on() != acknowledged


def test_a_late_clear_cannot_end_a_newer_red(centre):
    with centre.rig as rig:
        rig.command("raise")
        late = centre.command("clear", alarm=rig.status.alarm)
        rig.command("clear")
        rig.command("raise")
        assert "has been replaced" in centre.send("command", late)
        assert rig.status.level == "red"


def test_a_model_is_checked_swapped_in_and_outlives_the_database(centre):
    def offer(serial, feature):
        update = ModelUpdate(serial, model(feature))
        return centre.send("model", seal(HUB, "test", "model", update), retain=True)

    with centre.rig as rig:
        assert "no sensor R" in offer(4, "R.rain_24h")
        assert offer(5, "W.value").startswith("applied")
        assert (rig.status.level, rig.status.model) == ("yellow", model().version)
    for part in (centre.site.parent / "site-data").glob("station.db*"):
        part.unlink()
    wait_for(lambda: centre.subscriber.json("online")[-1] is False)
    with centre.rig as rig:
        assert rig.status.model == model().version
        assert "not above 5" in offer(3, "W.change_1h")


def test_a_station_that_was_away_gets_the_latest_model_when_it_returns(centre):
    centre.publish("model", seal(HUB, "test", "model", ModelUpdate(1, model())), retain=True)
    with centre.rig as rig:
        wait_for(lambda: rig.status.model == model().version)


def test_new_settings_keep_the_backlog_the_windows_and_the_alarm(centre):
    with centre.rig as rig:
        assert centre.push(1, centre.text).startswith("trial")
        assert centre.outcome(1).startswith("applied")
        assert len(stored_events(centre.site, "settings")) == 1  # the same text did nothing
        centre.broker.stop()
        alarm = centre.go_orange()
        rig.advance(5000 * SECOND)
        centre.broker.start()
        changed = centre.text.replace("W.value > 50", "W.value > 60, W.change_1h > -1")
        centre.publish("config", seal(ADA, "test", "config", SettingsUpdate(2, changed)), True)
        assert centre.outcome(2).startswith("applied")
        wait_for(lambda: len(centre.subscriber.rows()) == len(stored_rows(centre.site)) > 500)
        assert (rig.status.alarm, rig.status.rules[0].holds) == (alarm, True)
    with centre.rig as rig:
        assert "(> 60)" in rig.status.rules[0].conditions[0].text
    centre.site.write_text(centre.text + "# edited at the pole\n")
    with centre.rig as rig:
        assert "(> 50)" in rig.status.rules[0].conditions[0].text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: text[: text.index("level: orange")], "not valid YAML"),
        (lambda text: text + "model: /etc/hostname", "a new local path"),
        (lambda text: text.replace("batch:", "password_file: site.yaml, batch:"), "local path"),
        (lambda text: text + "data_dir: elsewhere", "cannot be changed from afar"),
        (lambda text: text + "outputs: {x: {relay: lcus, port: site.yaml}}", "not a serial device"),
        (lambda text: text.replace(public_key(HUB), public_key(STRANGER)), "not a signed rotation"),
        (lambda text: text.partition("keys:")[0], "nobody could reach the station"),
    ],
)
def test_settings_that_would_do_harm_are_refused(centre, change, reason):
    with centre.rig as rig:
        version = rig.status.settings
        answer = centre.push(1, change(centre.text))
        assert answer.startswith("refused") and reason in answer
        assert rig.status.settings == version


def test_a_signed_rotation_replaces_a_key(centre):
    with centre.rig:
        centre.push(1, centre.text.replace(public_key(ADA), public_key(STRANGER)), rotate=True)
        assert centre.outcome(1).startswith("applied")
        assert "does not trust" in centre.push(2, centre.text, rotate=True)


@pytest.mark.parametrize("lost", ["broker", "sensor", "relay"])
def test_settings_that_lose_something_are_undone_and_not_tried_again(centre, lost):
    old, new, reason = {
        "broker": (centre.broker.url, f"mqtt://127.0.0.1:{free_port()}", "broker was not reached"),
        "sensor": ("register: 0", "register: 9", "W gave no usable reading"),
        "relay": ("waveshare,", "waveshare, channel: 9,", "relay of siren did not answer"),
    }[lost]
    with centre.rig as rig:
        good = rig.status.settings
        update = SettingsUpdate(7, centre.text.replace(old, new))
        centre.publish("config", seal(ADA, "test", "config", update), retain=True)
        wait_for(lambda: rig.status.settings != good)
        assert rig.command("raise", level="yellow").ok
        answer = centre.outcome(7, MINUTE)
        assert answer.startswith("reverted") and reason in answer
    with centre.rig as rig:
        rig.advance(MINUTE)
        assert "not above 7" in centre.send("config", seal(ADA, "test", "config", update))
        assert (rig.status.settings, rig.status.level) == (good, "yellow")


def test_a_station_killed_during_a_trial_starts_on_its_last_good_settings(centre):
    stranding = centre.text.replace(centre.broker.url, f"mqtt://127.0.0.1:{free_port()}")
    centre.publish("config", seal(ADA, "test", "config", SettingsUpdate(1, stranding)), True)
    with running(centre.site):
        wait_for(lambda: centre.subscriber.json("online")[-1:] == [False])
    with running(centre.site):
        undone = wait_for(lambda: [r for r in centre.results() if r["outcome"] == "reverted"])
        assert "restarted during the trial" in undone[0]["summary"]


def test_what_the_hub_lacks_is_sent_again(centre):
    with centre.rig as rig:
        rig.advance(90 * SECOND)
        run = f"{wait_for(lambda: centre.subscriber.rows()[9:])[0].run:012x}"
        wait_for(lambda: rig.status.unsent == 0 and centre.subscriber.json("alarm"))
        centre.subscriber.messages.clear()
        holding = Receipt(readings=((run, 1, 4), (run, 8, 10)), events=((run, 1, 2),))
        centre.publish("receipt", seal(HUB, "test", "receipt", holding))
        wait_for(lambda: [row.seq for row in centre.subscriber.rows()] == [5, 6, 7, 8, 9, 10])
        wait_for(lambda: centre.subscriber.levels() == ["green"])
        assert rig.daemon.station.outside.outbox.archived == 4


def test_a_huge_retained_message_is_refused_and_alarms_still_get_out(centre):
    centre.publish("model", bytes(20_000_000), retain=True)
    wait_for(lambda: centre.subscriber.payloads("model"))
    with centre.rig as rig:
        assert "over the limit" in wait_for(lambda: rig.faults.get("inbound"))
        rig.command("raise")
        wait_for(lambda: "red" in centre.subscriber.levels())
        rig.advance(MINUTE)
        assert centre.relay.pulses
