"""Opens each port as the station would, and hands its devices to their checks."""

import grp
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from agent.doctor.findings import Finding, Visit
from agent.doctor.instruments import check_instrument
from agent.doctor.outputs import check_output
from agent.doctor.receivers import check_receiver
from agent.doctor.search import Search
from agent.ports import Devices, Order
from agent.wiring import Wiring
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import Button

_STABLE_NAMES = Path("/dev/serial")


def check_ports(wiring: Wiring, visit: Visit) -> Iterator[Finding]:
    seen: dict[str, str] = {}
    for port in wiring.values():
        names = ", ".join(port.receivers | port.instruments | port.outputs) or "button"
        visit.progress(f"Trying {names} on {port.path}")
        first = seen.setdefault(os.path.realpath(port.path), port.path)
        if first != port.path:
            advice = "write the same name for devices that share a port"
            yield Finding("fix", names, f"{port.path} is the same device as {first}; {advice}")
            continue
        with closing(Devices(port)) as devices:
            try:
                if not port.path.startswith("gpio:"):
                    devices.link.read(0)
                yield from _check_devices(devices, wiring, visit)
            except DeviceError as error:
                yield Finding("fix", names, f"{error}{_more_about(Path(port.path), wiring)}")


def _check_devices(devices: Devices, wiring: Wiring, visit: Visit) -> Iterator[Finding]:
    port = devices.port
    if port.protocol == "button":
        with closing(Button(port.path)) as button:
            button.presses()
        yield Finding("ok", "button", f"{port.path} is free")
    for name, sensor in port.receivers.items():
        yield from check_receiver(name, sensor, devices.link, visit)
    # All are asked first, so that a search can pass over the addresses that are accounted for.
    errors = {name: _error(devices, name) for name in (*port.instruments, *port.outputs)}
    working = [name for name, error in errors.items() if not error]
    for name in working:
        if name in port.instruments:
            yield from check_instrument(name, devices, visit)
        else:
            yield check_output(name, devices, visit)
    devices.link.close()
    search = Search(port, working, wiring, visit)
    for name, error in errors.items():
        if error:
            yield Finding("fix", name, search.advice(name) or error)


def _error(devices: Devices, name: str) -> str:
    """Two tries, as one lost frame is no fault."""
    for _ in range(2):
        try:
            if name in devices.port.instruments:
                devices.read((name,))
            else:
                devices.obey(name, Order("answer"))
            return ""
        except DeviceError as error:
            last = str(error)
    return last


def _more_about(path: Path, wiring: Wiring) -> str:
    if not path.is_absolute():
        return ""
    if os.path.exists(path):  # noqa: PTH110, since Path.exists raises where it may not look
        if os.access(path, os.R_OK | os.W_OK):
            return ""
        groups = {group.gr_gid: group.gr_name for group in grp.getgrall()}
        found = path.stat()
        return f". Its group is {groups.get(found.st_gid)}, its mode {found.st_mode & 0o777:o}"
    taken = {os.path.realpath(name) for name in wiring}
    spare: dict[str, Path] = {}
    beside = [] if path.parent == Path("/dev") else [path.parent]
    for folder in (_STABLE_NAMES / "by-id", _STABLE_NAMES / "by-path", *beside):
        for each in sorted(folder.glob("*")):
            if each.is_symlink() and each.is_char_device():
                spare.setdefault(os.path.realpath(each), each)
    names = [str(name) for device, name in spare.items() if device not in taken]
    return f". Plugged in and not in the site file: {', '.join(names) or 'nothing'}"
