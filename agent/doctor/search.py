"""Looks for a polled device that does not answer as the site file says. It only ever reads."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import NamedTuple

from agent.doctor.findings import Visit
from agent.doctor.receivers import BAUDS as RECEIVER_BAUDS
from agent.doctor.receivers import EPOCH_S, receiver_baud
from agent.wiring import Port, Wiring
from firmware_bridge.codecs import modbus as codec
from firmware_bridge.errors import DeviceError
from firmware_bridge.gauges import PROFILES
from firmware_bridge.link import Link
from firmware_bridge.meters import Rg15

BAUDS = (9600, 4800, 19_200, 38_400, 115_200, 57_600, 2400)
PARITIES = {"N": "none", "E": "even", "O": "odd"}
FACTORY = (1, 2, 3, *(each.total.address for each in PROFILES.values() if each.total), 255)
ADDRESSES = range(1, 256)
TURNAROUND_S = 0.025  # a reply that comes later is still heard, while the next unit is asked
LINGER_S = 0.1


class Read(NamedTuple):
    address: int
    function: int
    first: int
    size: int


class Line(NamedTuple):
    path: str
    baud: int
    parity: str


class Search:
    """`working` names the port's devices that do answer. The port must be closed."""

    def __init__(self, port: Port, working: list[str], wiring: Wiring, visit: Visit) -> None:
        self._port = port
        self._line = Line(port.path, port.baud, port.parity)
        self._working = working
        self._wiring = wiring
        self._visit = visit

    def advice(self, name: str) -> str | None:
        port = self._port
        if port.protocol not in ("modbus", "rg15"):
            return None
        self._visit.progress(f"Looking for {name}")
        if self._receiver_baud:
            owners = [name for each in self._wiring.values() for name in each.receivers]
            swapped = f"is it swapped with that of {' or '.join(owners)}?" if owners else "check it"
            return f"a GNSS receiver is on {port.path}, at {self._receiver_baud} baud; {swapped}"
        return self._find_rg15() if port.protocol == "rg15" else self._find_unit(name)

    @cached_property
    def _receiver_baud(self) -> int | None:
        """Polled devices speak only when spoken to, so whatever comes unasked is a receiver's."""
        if self._working or not _is_serial(self._port.path):
            return None
        with closing(Link(*self._line)) as link, suppress(DeviceError):
            if link.read(min(EPOCH_S, self._visit.wait_s)):
                link.close()
                return receiver_baud(link.port, RECEIVER_BAUDS, self._visit)
        return None

    def _find_rg15(self) -> str | None:
        for baud in BAUDS if _is_serial(self._port.path) else ():
            with closing(Link(self._port.path, baud)) as link, suppress(DeviceError):
                Rg15(link).read()
                return f"the RG-15 answers at {baud} baud; set `baud: {baud}`"
        return None

    def _find_unit(self, name: str) -> str | None:
        read, here = _read_for(self._port, name), self._line
        replies = _scan(here, read, [read.address])
        if replies.get(read.address):
            return None  # it is there, and its driver has said what is wrong with its answer
        if replies and name in self._port.instruments:
            kind, function = next(k for k in codec.READ_REGISTERS.items() if k[1] != read.function)
            if _scan(here, read._replace(function=function), [read.address]).get(read.address):
                return (
                    f"unit {read.address} has it among its {kind} registers; set `function: {kind}`"
                )
        taken = {_read_for(self._port, each).address for each in self._working}
        # A unit that refuses the read is probably the right one, unless it is another device.
        if replies and read.address not in taken:
            return None
        for line, addresses in self._places(read.address, taken):
            if len(addresses) > len(FACTORY) + 1:
                self._visit.progress(f"Asking every address on {line.path}")
            for address, has_data in _scan(line, read, addresses).items():
                if has_data:
                    return self._changes(line, read.address, address)
        return None

    def _places(self, address: int, taken: set[int]) -> Iterator[tuple[Line, Sequence[int]]]:
        """The likeliest first."""
        here = self._line
        likely = [each for each in dict.fromkeys((address, *FACTORY)) if each not in taken]
        yield here, likely
        if _is_serial(here.path):
            for port in self._wiring.values():
                if port is not self._port and _is_serial(port.path) and not _has(port, address):
                    yield here._replace(path=port.path), [address]
            others = [here._replace(baud=baud) for baud in BAUDS if baud != here.baud]
            yield from ((line, [address]) for line in others)
            parities = (parity for parity in PARITIES if parity != here.parity)
            for parity in parities:
                yield from ((line._replace(parity=parity), [address]) for line in (here, *others))
            yield from ((line, likely) for line in others)
        yield here, [each for each in ADDRESSES if each not in taken]

    def _changes(self, line: Line, written: int, address: int) -> str:
        if line.path != self._port.path:
            return f"it answers on {line.path}; the ports are swapped, so set `port: {line.path}`"
        keys = {
            "address": (written, address),
            "baud": (self._port.baud, line.baud),
            "parity": (PARITIES[self._port.parity], PARITIES[line.parity]),
        }
        changes = [f"`{key}: {new}`" for key, (old, new) in keys.items() if old != new]
        found = f"a unit like it answers at address {address}"
        found += f", {line.baud} baud" * _is_serial(line.path)
        if not changes:
            return f"{found}, but only at times; check the wiring and the termination"
        if self._working and line != self._line:
            return (
                f"{found}, parity {PARITIES[line.parity]}, unlike {self._working[0]} on the same "
                "bus; set the devices alike with their maker's tool, or give it its own adapter"
            )
        return f"{found}; set {' and '.join(changes)}"


def _is_serial(path: str) -> bool:
    return path.startswith("/")


def _has(port: Port, address: int) -> bool:
    """Whether an answer there would prove nothing. A USB relay is sent no stray bytes."""
    if port.protocol != "modbus":
        return port.protocol == "lcus"
    return any(_read_for(port, n).address == address for n in (*port.instruments, *port.outputs))


def _read_for(port: Port, name: str) -> Read:
    if name in port.instruments and (register := port.instruments[name].register):
        function = codec.READ_REGISTERS[register.function]
        return Read(register.address, function, register.register, register.words)
    output = port.outputs[name]
    first, size = (0, 8) if output.relay == "waveshare" else (output.channel, 1)
    return Read(output.address or 1, codec.READ_COILS, first, size)


def _scan(line: Line, read: Read, addresses: Iterable[int]) -> dict[int, bool]:
    """The units that reply, up to the first that gives data, and whether each did.

    The driver would wait 0.4 s for each absent unit, which makes 100 s for a whole bus.
    """
    serial = _is_serial(line.path)
    each_s = TURNAROUND_S + serial * 17 * 11 / line.baud  # a request and its reply, in bits
    asked: dict[int, bytes] = {}
    replies: dict[int, bool] = {}
    received = b""

    def hears_data(link: Link, seconds: float) -> bool:
        nonlocal received
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if not (data := link.read(left)):
                continue
            received = received[-256:] + data
            for unit, request in asked.items():
                if reply := (
                    codec.rtu_reply(received, request)
                    if serial
                    else codec.tcp_reply(received, request, unit)
                ):
                    replies[unit] = not reply[1] & codec.EXCEPTION
            if any(replies.values()):
                return True
        return False

    with closing(Link(*line)) as link, suppress(DeviceError):  # an adapter may lack this setting
        for unit in addresses:
            asked[unit] = request = codec.request(unit, *read[1:])
            link.write(codec.rtu_frame(request) if serial else codec.tcp_frame(request, unit))
            if hears_data(link, each_s):
                return replies
        hears_data(link, LINGER_S)
    return replies
