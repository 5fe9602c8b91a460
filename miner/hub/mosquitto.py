"""Mosquitto's files, which keep each station to its own topics: see mosquitto.conf(5)."""

import secrets
from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import pbkdf2_hmac, sha256
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

from agent.messages import topic
from agent.remote.signing import Kind
from agent.uplink import address
from miner.hub.folders import Folder, enrolled
from miner.hub.hub_file import HubFile
from miner.hub.incoming import MAX_BYTES
from miner.hub.keys import save_secret
from miner.saving import save

HASH_FILE = "broker-password.hash"
FROM_STATION = ("readings", "alarm", "cap", "result", "event", "state", "online")
ITERATIONS = 101  # Mosquitto's own; the passwords are random, and too long to search

INSTALLED = "/etc/mosquitto/slopewatch"

_CONF = """\
# Written by `slopewatch enroll`.
allow_anonymous false
password_file {folder}/passwords
acl_file {folder}/acl
max_packet_size {max_bytes}
# Room for a whole fleet that comes back at once. What still overflows is sent again.
max_queued_messages 100000
max_queued_bytes 200000000
set_tcp_nodelay true

listener {listener}
# Or a station could throw another off by taking its client id.
use_username_as_clientid true
"""


def username(folder: Folder) -> str:
    """It has no colon or space, and is never the hub's."""
    spelled = folder.path.name
    return f"station-{spelled if spelled.isascii() else sha256(spelled.encode()).hexdigest()[:16]}"


def hashed(password: str) -> str:
    salt = secrets.token_bytes(12)
    digest = pbkdf2_hmac("sha512", password.encode(), salt, ITERATIONS)
    return f"$7${ITERATIONS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def write_access(hub: HubFile) -> Path:
    """For all who are enrolled. Returns the folder of the files."""
    mqtt, folder = hub.mqtt, hub.folder / "mosquitto"
    folder.mkdir(exist_ok=True)
    password = mqtt.password_file.read_text().strip() if mqtt.password_file else mqtt.password
    ours = sorted({name for name in (mqtt.username, hub.archive_username) if name})
    hashes = {name: hashed(password) for name in ours if password}
    rules = [line for name in ours for line in _rules(name, "slopewatch/+/", "read", "write")]
    for station in enrolled(hub).values():
        if (station.path / HASH_FILE).exists():
            hashes[username(station)] = (station.path / HASH_FILE).read_text().strip()
        rules += _rules(username(station), topic(station.name, ""), "write", "read")
    save_secret(folder / "passwords", _lines(f"{name}:{each}" for name, each in hashes.items()))
    save(folder / "acl", _lines(rules).encode())
    listener = f"{address(mqtt)[1]} 127.0.0.1"  # passwords in the clear stay on this machine
    if urlsplit(mqtt.url).scheme == "mqtts":
        listener = (
            f"{address(mqtt)[1]}\ncertfile {INSTALLED}/broker.pem\nkeyfile {INSTALLED}/broker.key"
        )
    conf = _CONF.format(folder=INSTALLED, max_bytes=MAX_BYTES, listener=listener)
    save(folder / "slopewatch.conf", conf.encode())
    return folder


def _rules(user: str, prefix: str, upward: str, downward: str) -> Iterator[str]:
    yield f"user {user}"
    yield from (f"topic {upward} {prefix}{leaf}" for leaf in FROM_STATION)
    yield from (f"topic {downward} {prefix}{leaf}" for leaf in get_args(Kind))
    yield ""


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
