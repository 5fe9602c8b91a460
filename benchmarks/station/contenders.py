"""Each program, set up for one job: read four registers a second, store them, send them at QoS 1.

The first register counts the polls, so a message says which poll it came from.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from benchmarks.station.broker import ports
from benchmarks.station.processes import Process

REGISTERS = ("PZ00", "PZ01", "PZ02", "PZ03")
COUNTER = REGISTERS[0]


class Contender(NamedTuple):
    name: str
    set_up: Callable[[Path, Path, int, int], Process]  # cache, folder, Modbus port, MQTT port
    polls_in: Callable[[Client, MQTTMessage], list[int]]


def station(cache: Path, folder: Path, site: dict[str, Any]) -> Process:
    _write(folder / "site.yaml", {"station": "bench", "data_dir": "data", **site})
    return Process([cache / "slopewatch/bin/slopewatch", "run", "site.yaml"], folder)


def _slopewatch(cache: Path, folder: Path, modbus: int, mqtt: int) -> Process:
    sensor = {"kind": "level", "port": f"tcp://127.0.0.1:{modbus}", "type": "u16", "every": "1s"}
    site = {
        "sensors": {name: sensor | {"register": n} for n, name in enumerate(REGISTERS)},
        "mqtt": {"url": f"mqtt://127.0.0.1:{mqtt}", "batch": "0s"},
    }
    return station(cache, folder, site)


def _slopewatch_polls(_: Client, message: MQTTMessage) -> list[int]:
    if not message.topic.endswith("/readings"):
        return []
    return [int(row[1]) for row in json.loads(message.payload)["readings"].get(COUNTER, ())]


def _thingsboard(cache: Path, folder: Path, modbus: int, mqtt: int) -> Process:
    """Its SQLite store, and no statistics or remote configuration, which would cost it more."""
    home, settings = cache / "thingsboard", folder / "settings"
    settings.mkdir()
    (folder / "queue").mkdir()
    shutil.copy(
        next(home.glob("lib/*/site-packages/thingsboard_gateway/config/logs.json")), settings
    )
    server = {"host": "127.0.0.1", "port": mqtt, "qos": 1}
    server |= {"security": {"type": "accessToken", "accessToken": "simulated"}}
    server |= {"statistics": {"enable": False}, "reportStrategy": {"type": "ON_RECEIVED"}}
    server |= {"remoteConfiguration": False, "remoteShell": False}
    connector = {"name": "registers", "type": "modbus", "configuration": "registers.json"}
    storage = {"type": "sqlite", "data_file_path": f"{folder}/queue/"}
    _write(
        settings / "tb_gateway.json",
        {"thingsboard": server, "storage": storage, "connectors": [connector]},
    )
    # As a range they take one request, as they do the other two programs.
    series = {"address": "0-3", "tag": "PZ0${address}", "functionCode": 3, "objectsCount": 1}
    unit = {"deviceName": "bench", "unitId": 1, "host": "127.0.0.1", "port": modbus, "type": "tcp"}
    unit |= {"method": "socket", "byteOrder": "BIG", "wordOrder": "BIG", "pollPeriod": 1000}
    unit |= {"timeseries": [series | {"type": "16uint"}], "attributes": []}
    _write(settings / "registers.json", {"name": "registers", "master": {"slaves": [unit]}})
    # Its update check cannot be switched off, so it is sent to a closed port.
    launch = (
        "import thingsboard_gateway.tb_utility.tb_updater as updates;"
        f"updates.UPDATE_SERVICE_BASE_URL = 'http://127.0.0.1:{next(ports)}';"
        "import thingsboard_gateway.tb_gateway as gateway; gateway.main()"
    )
    return Process(
        [home / "bin/python", "-c", launch], folder, {"TB_GW_CONFIG_DIR": f"{settings}/"}
    )


def _thingsboard_polls(client: Client, message: MQTTMessage) -> list[int]:
    if b"getSessionLimits" in message.payload:  # it sends nothing until its server answers this
        unlimited = {"maxInflightMessages": 100, "maxPayloadSize": 65_536}
        answer = json.dumps(unlimited | {"gatewayRateLimits": {}, "rateLimits": {}})
        client.publish(message.topic.replace("/request/", "/response/"), answer, qos=1)
    if message.topic != "v1/gateway/telemetry":
        return []
    values = (entry.get("values", entry) for entry in json.loads(message.payload).get("bench", ()))
    return [each[COUNTER] for each in values if COUNTER in each]


def _node_red(cache: Path, folder: Path, modbus: int, mqtt: int) -> Process:
    """It appends to a file, but has no outbox on the disk: its job is the easier one."""
    home = cache / "node-red"
    for name in ("node_modules", "package.json"):
        (folder / name).symlink_to(home / "user" / name)
    device = {"clienttype": "tcp", "tcpHost": "127.0.0.1", "tcpPort": modbus, "tcpType": "DEFAULT"}
    device |= {"unit_id": 1, "bufferCommands": True, "commandDelay": 1, "clientTimeout": 1000}
    broker = {"broker": "127.0.0.1", "port": mqtt, "protocolVersion": 4, "keepalive": 60}
    broker |= {"clientid": "bench", "cleansession": False, "autoConnect": True}
    poll = {"server": "device", "unitid": 1, "dataType": "HoldingRegister", "adr": 0, "quantity": 4}
    poll |= {"rate": 1, "rateUnit": "s", "wires": [["stamp"], []]}
    code = "msg.payload = JSON.stringify([Date.now(), ...msg.payload]); return msg;"
    file = {"filename": "readings.txt", "filenameType": "str", "overwriteFile": "false"}
    nodes = {
        "device": ("modbus-client", device),
        "broker": ("mqtt-broker", broker),
        "poll": ("modbus-read", poll),
        "stamp": ("function", {"func": code, "outputs": 1, "wires": [["store", "send"]]}),
        "store": ("file", file | {"appendNewline": True, "wires": [[]]}),
        "send": ("mqtt out", {"broker": "broker", "topic": "readings", "qos": "1", "wires": []}),
    }
    flow = [{"id": name, "type": kind, "z": "job", **rest} for name, (kind, rest) in nodes.items()]
    _write(folder / "flows.json", [{"id": "job", "type": "tab"}, *flow])
    settings = {"uiHost": "127.0.0.1", "uiPort": next(ports), "credentialSecret": False}
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)};")
    red = home / "user/node_modules/node-red/red.js"
    command = [home / "bin/node", red, "--no-telemetry", "--userDir", folder, "flows.json"]
    return Process(command, folder)


def _node_red_polls(_: Client, message: MQTTMessage) -> list[int]:
    return [json.loads(message.payload)[1]]


def _write(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=1))


CONTENDERS = (
    Contender("Slopewatch", _slopewatch, _slopewatch_polls),
    Contender("ThingsBoard", _thingsboard, _thingsboard_polls),
    Contender("Node-RED", _node_red, _node_red_polls),
)
