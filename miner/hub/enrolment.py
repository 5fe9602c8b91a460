"""Starts a hub's folder, and gives a station what it needs to join."""

import json
import secrets
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from agent.document import Document
from agent.remote.signing import public_key
from agent.site import Site
from agent.site_file import parse_setup, read_site_file
from miner.hub import mosquitto
from miner.hub.archive import open_archive
from miner.hub.folders import Folder, as_yaml, folder_of, sections, write_site_file
from miner.hub.hub_file import HubFile, is_loopback, parse_hub_file
from miner.hub.keys import ensure_key, operators, read_key, save_secret
from miner.saving import save
from rules.errors import BadInput

EMBEDDED_BROKER = "mqtt://127.0.0.1:1883"

_HUB_FILE = """\
# Paths are relative to this file. It can hold secrets, so only its owner can read it.
mqtt: {mqtt}
{broker}

# Apprise URLs. Until one of them accepts an alarm, the station takes it that nobody knows.
# notify: ["mailtos://user:password@example.org", "tgram://TOKEN/CHAT"]
# escalate: ["twilio://SID:TOKEN@FROM/TO"]

# A service elsewhere that complains when this URL is no longer fetched.
# heartbeat: https://watcher.example/ping/TOKEN
"""
_STARTING = """\
sensors:
  GP01: {kind: gnss, port: /dev/ttyACM0, baud: 115200}
  RG01: {kind: rain, port: /dev/ttyUSB0, profile: dfrobot-sen0575}

# Without a siren, nothing sounds.
# siren: {relay: waveshare, port: /dev/ttyUSB0, address: 3}
"""


def create_hub(
    path: Path, broker: str | None = None, ca: Path | None = None, *, more: str = ""
) -> HubFile:
    """Without a broker, the hub runs one itself. `more` is added to the file."""
    if path.exists():
        raise BadInput(f"{path} exists already; change the broker there")
    mqtt = {"url": broker or EMBEDDED_BROKER}
    mqtt |= {"username": "hub", "password_file": "hub.password"}
    mqtt |= {"ca": "ca.pem"} if ca else {}
    which = "archive_username: hub-archive" if broker else "embedded_broker: true"
    text = _HUB_FILE.format(mqtt=json.dumps(mqtt), broker=which) + more
    hub = parse_hub_file(text.encode(), path.absolute())
    _require_private(hub.mqtt.url)
    authority = ca and ca.read_bytes()
    (hub.folder / "stations").mkdir(parents=True, exist_ok=True)
    if authority:
        save(hub.folder / "ca.pem", authority)
    ensure_key(hub.key_file)
    if not (hub.folder / "hub.password").exists():
        save_secret(hub.folder / "hub.password", secrets.token_urlsafe(24) + "\n")
    save_secret(path, text)
    return hub


def enroll_station(
    hub: HubFile, name: str, output: Path, site: Path | None = None, broker: str | None = None
) -> Folder:
    """Writes into `output` the files to copy to the station. Its password is kept nowhere else.

    `site` is a site file to start from, and `broker` the URL if stations use another than the hub.
    A station that is enrolled again gets a new password and keeps its archive.
    """
    if not (trusted := operators(hub)):
        raise BadInput("enroll an operator first, or nobody could change the station from afar")
    folder, target = folder_of(hub, name), output / "site.yaml"
    if not name or name != name.strip() or len(folder.path.name.encode()) > 200:
        raise BadInput("a station's name is short, and has no space at either end")
    if target.exists() and not (site and site.samefile(target)):
        raise BadInput(f"{target} exists already; choose another folder, or name it with --site")
    if output.resolve().is_relative_to(folder.path.parent.resolve()):
        raise BadInput(f"{folder.path.parent} is for the archives; choose another folder")
    content = read_site_file(site) if site else f"station: new\n{_STARTING}".encode()
    own = sections(content, site or target)
    batch = Document(content, site or target).read(Site).mqtt and own["mqtt"].get("batch")
    mqtt: dict[str, Any] = {"url": broker or hub.mqtt.url, "username": mosquitto.username(folder)}
    mqtt |= {"password_file": "mqtt.password"} | ({"ca": "ca.pem"} if hub.mqtt.ca else {})
    mqtt |= {"batch": batch} if batch else {}
    keys = {"hub": public_key(read_key(hub.key_file)), "operators": trusted}
    text = _rewritten(content.decode("utf-8-sig"), {"station": name, "mqtt": mqtt, "keys": keys})
    if not parse_setup(text.encode(), target, with_model=False).site.wired:
        raise BadInput(f"{site}: no sensor has a `port`, so there is no station to enroll")
    _require_private(mqtt["url"])

    password = secrets.token_urlsafe(24)
    output.mkdir(parents=True, exist_ok=True)
    save_secret(output / "mqtt.password", password + "\n")
    if hub.mqtt.ca:
        save(output / "ca.pem", hub.mqtt.ca.read_bytes())
    save(target, text.encode())
    if not folder.site_file.exists():
        _make_folder(folder, text)
    save_secret(folder.path / mosquitto.HASH_FILE, mosquitto.hashed(password) + "\n")
    return folder


def _require_private(broker: str) -> None:
    url = urlsplit(broker)
    if url.scheme == "mqtt" and not is_loopback(url.hostname or ""):
        raise BadInput("mqtt:// would send passwords in the clear; use mqtts://")


def _rewritten(text: str, ours: dict[str, Any]) -> str:
    """With those sections replaced, and the rest, comments and all, as its writer left it."""
    root = yaml.compose(text, yaml.BaseLoader)
    assert isinstance(root, yaml.MappingNode)
    if root.flow_style or root.start_mark.column:
        return as_yaml(sections(text.encode(), Path()) | ours)
    lines = text.splitlines(keepends=True)
    for key, value in reversed(root.value):
        if key.value.strip().lower() in ours:
            while isinstance(value, yaml.MappingNode) and not value.flow_style:
                value = value.value[-1][1]  # a block's own end lies past the comments after it
            del lines[key.start_mark.line : max(value.end_mark.line, key.start_mark.line) + 1]
    kept = "".join(line for line in lines if line.rstrip() not in ("---", "...")).strip("\n")
    name, *rest = (as_yaml({key: value}, block=True) for key, value in ours.items())
    return f"{name}{kept}\n\n{''.join(rest)}"


def _make_folder(folder: Folder, text: str) -> None:
    """A running hub sees all of it or none."""
    if folder.path.exists():
        write_site_file(folder, text)
        return
    draft = Folder(folder.name, folder.path.with_name(f".{folder.path.name}"))
    shutil.rmtree(draft.path, ignore_errors=True)
    open_archive(draft.database).close()
    write_site_file(draft, text)
    draft.path.rename(folder.path)
