import json
import subprocess
from itertools import count

import pytest
import trustme

from agent.messages import topic
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister
from rules.times import MINUTE, SECOND
from tests.rig import Mosquitto, Rig, Subscriber, free_port, stored_rows, wait_for, write_site


@pytest.fixture
def sensors():
    counter = count()
    with SimulatedBus(
        {1: SimulatedRegister(Register(1, 0), lambda: next(counter))}, tcp=True
    ) as bus:
        yield f"sensors: {{P: {{kind: level, port: '{bus.port}', register: 0, every: 1s}}}}\n"


def test_state_is_retained_and_the_will_says_offline(tmp_path, sensors, broker, subscriber):
    with Rig(write_site(tmp_path, f"{sensors}mqtt: {{url: '{broker.url}'}}")):
        wait_for(lambda: [s for s in subscriber.json("state") if s["level"] == "green"])
        assert subscriber.json("online") == [True]
    wait_for(lambda: subscriber.json("online") == [True, False])
    with Subscriber(broker.port, name="late") as late:
        wait_for(lambda: len(late.messages) == 2)
        assert late.json("online") == [False]
        assert late.json("state")[0]["level"] == "green"
    assert {message.qos for message in subscriber.messages} == {1}


def test_readings_gather_for_the_batch_time(tmp_path, sensors, broker, subscriber):
    with Rig(write_site(tmp_path, f"{sensors}mqtt: {{url: '{broker.url}', batch: 30s}}")) as rig:
        wait_for(subscriber.rows)
        rig.advance(29 * SECOND)
        assert len(subscriber.rows()) == 1
        rig.advance(SECOND)
        wait_for(lambda: len(subscriber.rows()) >= 30)
        second = subscriber.json("readings")[1]["readings"]["P"]
        assert [row[:2] for row in second[:2]] == [
            [rig.clock.offset + 1000, 1],
            [rig.clock.offset + 2000, 2],
        ]


def test_an_alarm_overtakes_the_backlog_of_an_outage(tmp_path, sensors, broker, subscriber):
    broker.stop()
    site = write_site(tmp_path, f"{sensors}mqtt: {{url: '{broker.url}', batch: 0s}}")
    with Rig(site) as rig:
        rig.advance(17 * MINUTE)
        rig.command("raise")
        assert "refused" in rig.faults["link"]
        broker.start()
        wait_for(lambda: len(subscriber.rows()) == 1021)
        wait_for(lambda: "link" not in rig.faults and rig.status.unsent == 0)
    leaves = [message.topic.rpartition("/")[2] for message in subscriber.messages]
    assert subscriber.levels() == ["green", "red"]
    assert "alarm" not in leaves[leaves.index("readings") :]
    assert [row.reading for row in subscriber.rows()] == [row.reading for row in stored_rows(site)]


def test_what_was_acknowledged_is_not_sent_again_after_a_restart(
    tmp_path, sensors, broker, subscriber
):
    rig = Rig(write_site(tmp_path, f"{sensors}mqtt: {{url: '{broker.url}', batch: 0s}}"))
    for runs in (1, 2):
        with rig:
            rig.advance(5 * SECOND)
            wait_for(lambda runs=runs: len(subscriber.rows()) == 6 * runs)
            wait_for(lambda: rig.status.unsent == 0)
        rig.clock.elapsed += SECOND
    assert sum(len(batch["readings"]["P"]) for batch in subscriber.json("readings")) == 12
    assert len(subscriber.json("alarm")) == 1


@pytest.fixture
def secure(tmp_path, program):
    """An open listener for the subscriber, one that wants a password and one a certificate."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other-ca.pem")
    for name, holder in (("broker", "127.0.0.1"), ("station", "station.example")):
        issued = authority.issue_cert(holder, common_name=holder)
        issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    passwords = tmp_path / "passwords"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "test", "s3cret"], check=True
    )
    (tmp_path / "password").write_text("s3cret\n")
    ports = {"password": free_port(), "certificate": free_port()}
    tls = f"cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.pem"
    settings = f"""allow_anonymous true
listener {ports["password"]} 127.0.0.1\n{tls}\npassword_file {passwords}
listener {ports["certificate"]} 127.0.0.1\n{tls}\nrequire_certificate true
use_identity_as_username true"""
    broker = Mosquitto(program("mosquitto"), tmp_path, settings)
    config = tmp_path / "mosquitto.conf"
    config.write_text("per_listener_settings true\n" + config.read_text())
    with broker, Subscriber(broker.port) as subscriber:
        yield ports, subscriber


@pytest.mark.parametrize(
    ("listener", "keys", "fault"),
    [
        ("password", "ca: ca.pem, password_file: password", None),
        ("password", "ca: ca.pem, username: test, password: s3cret", None),
        ("certificate", "ca: ca.pem, certificate: station.pem", None),
        ("password", "ca: ca.pem, password: wrong", "check the name and password"),
        ("password", "ca: other-ca.pem, password: s3cret", "its certificate is refused"),
        ("password", "ca: ca.pem, password_file: absent", "absent: No such file"),
    ],
)
def test_tls_with_a_password_or_a_certificate(tmp_path, sensors, secure, listener, keys, fault):
    ports, subscriber = secure
    url = f"mqtts://127.0.0.1:{ports[listener]}"
    with Rig(write_site(tmp_path, f"{sensors}mqtt: {{url: '{url}', {keys}}}")) as rig:
        if fault:
            assert fault in wait_for(lambda: rig.faults.get("link"))
            assert not subscriber.messages
        else:
            wait_for(lambda: subscriber.levels() == ["green"] and subscriber.rows())
            events = wait_for(
                lambda: [e for e in subscriber.json("event") if e["kind"] == "settings"]
            )
            assert "s3cret" not in json.dumps(events)
            assert "ca: ca.pem" in events[0]["content"]


def test_a_station_name_stays_one_level_of_the_topic():
    assert topic("a/b #1+", "alarm") == "slopewatch/a%2Fb %231%2B/alarm"
