"""Switches a stopped station's sirens and lights off, whatever has become of its site file."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from agent.control import NotRunning, ask_status, data_dir_of
from agent.last_good import last_good
from agent.ports import Devices, Order, Switched
from agent.remote.ledger import in_force
from agent.site import Output
from agent.site_file import Setup
from agent.wiring import Port
from firmware_bridge.errors import DeviceError
from rules.errors import BadInput

TRIES = 3


def switch_off(path: Path, data_dir: Path | None = None) -> Iterator[Switched]:
    """Acts on the outputs that the station last ran with, and on those that it would run with."""
    with suppress(BadInput, OSError):
        data_dir = data_dir or data_dir_of(path)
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
    kept = last_good(path, data_dir) if data_dir else None
    setups = [kept] if kept else []
    try:
        return [*setups, in_force(path)]
    except (BadInput, OSError):
        if not setups:
            raise
        return setups
