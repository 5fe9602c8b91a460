"""Switches a stopped station's sirens and lights off, whatever has become of its site file."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from agent.control import Home, NotRunning, ask_status
from agent.document import Document
from agent.ports import Devices, Order, Switched
from agent.remote.ledger import in_force
from agent.site import DATABASE, Output
from agent.site_file import Setup, parse_setup, read_site_file
from agent.store.rows import latest_events
from agent.store.schema import read_store
from agent.wiring import Port
from firmware_bridge.errors import DeviceError
from rules.errors import BadInput

TRIES = 3

_UNREADABLE = (BadInput, OSError, sqlite3.Error)


def switch_off(path: Path) -> Iterator[Switched]:
    """Acts on the outputs that the station last ran with, and on those that it would run with."""
    data_dir = _data_dir(path)
    if data_dir:
        with suppress(NotRunning, OSError):
            ask_status(data_dir)
            raise BadInput("the station is running; use `slopewatch silence`, or stop it first")
    outputs = [
        (name, port, output)
        for setup in _setups(path, data_dir)
        for port in setup.wiring.values()
        for name, output in port.outputs.items()
    ]
    # What either calls a barrier is left alone.
    left = {_relay(port, output) for _, port, output in outputs if output.action == "hold"}
    done = set()
    for name, port, output in outputs:
        relay = _relay(port, output)
        if relay in left or (relay, port.baud, port.parity) in done:
            continue
        done.add((relay, port.baud, port.parity))
        yield Switched(name, Order("off"), _open(replace(port, instruments={}), name))


def _relay(port: Port, output: Output) -> tuple[object, ...]:
    """What tells one relay from another, however it is named."""
    if output.relay == "gpio":
        return ("gpio", int(port.path.rpartition(":")[2]))
    address = output.address or 1 if port.protocol == "modbus" else None
    return os.path.realpath(port.path), address, output.channel


def _open(port: Port, name: str) -> str:
    with closing(Devices(port)) as devices:
        for _ in range(TRIES):
            try:
                devices.obey(name, Order("off"))
                return ""
            except DeviceError as error:
                last = str(error)
    return last


def _setups(path: Path, data_dir: Path | None) -> list[Setup]:
    setups = []
    if data_dir:
        with suppress(*_UNREADABLE), closing(read_store(data_dir / DATABASE)) as db:
            for event in latest_events(db, ["settings"], 1):
                content = event.fields()["content"].encode()
                setups.append(parse_setup(content, path, with_model=False))
    try:
        setups.append(in_force(path))
    except _UNREADABLE:
        with suppress(*_UNREADABLE):
            wiring = _sections(path, "sensors", "siren", "outputs")
            setups.append(parse_setup(b"station: any\n" + wiring, path, with_model=False))
        if not setups:
            raise
    return setups


def _data_dir(path: Path) -> Path | None:
    with suppress(*_UNREADABLE):
        if (written := _written_data_dir(path)).is_dir():
            return written
    from_systemd = os.environ.get("STATE_DIRECTORY")
    return Path(from_systemd) if from_systemd else None


def _written_data_dir(path: Path) -> Path:
    content = read_site_file(path)
    try:
        return Document(content, path).read(Home, partly=True).data_dir
    except BadInput:
        return Document(_sections(path, "data_dir") or b"{}", path).read(Home).data_dir


def _sections(path: Path, *keys: str) -> bytes:
    """Those top-level keys with their indented lines, cut from a file that may not be YAML."""
    pattern = rf"^(?:{'|'.join(keys)}):.*(?:\n(?:[ \t#\r].*)?$)*"
    return b"\n".join(re.findall(pattern.encode(), read_site_file(path), re.MULTILINE))
