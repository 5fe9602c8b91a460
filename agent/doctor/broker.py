"""Logs in to the broker under a client id of its own, with no will, and publishes nothing."""

import secrets
import time
from dataclasses import replace

from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.doctor.findings import Finding, Visit
from agent.site import Mqtt
from agent.uplink import address, explain, new_client

ANSWER_S = 15.0


def check_broker(mqtt: Mqtt, station: str, visit: Visit) -> Finding:
    visit.progress(f"Calling {mqtt.url}")
    if mqtt.password or mqtt.password_file:
        mqtt = replace(mqtt, username=mqtt.username or station)
    try:
        answer = _log_in(mqtt)
    except (OSError, ValueError) as error:
        cause = explain(error)
        advice = "" if "check" in cause else "; check the `mqtt` section and the network"
        return Finding("fix", "broker", f"{mqtt.url}: {cause}{advice}")
    if answer is None:
        advice = "check the port, whether it needs mqtts://, and whether it needs a `certificate`"
        return Finding("fix", "broker", f"{mqtt.url} does not answer in MQTT; {advice}")
    if answer.is_failure:
        advice = "check `username` and the password"
        return Finding("fix", "broker", f"{mqtt.url} refuses the station ({answer}); {advice}")
    return Finding("ok", "broker", f"{mqtt.url} accepts the station's login")


def _log_in(mqtt: Mqtt) -> ReasonCode | None:
    answers: list[ReasonCode] = []
    client = new_client(mqtt, f"doctor-{secrets.token_hex(2)}")
    client.on_connect = lambda _client, _data, _flags, code, _properties: answers.append(code)
    client.connect(*address(mqtt))
    deadline = time.monotonic() + ANSWER_S
    while not answers and time.monotonic() < deadline:
        if client.loop(0.5) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            break
    client.disconnect()
    return answers[0] if answers else None
