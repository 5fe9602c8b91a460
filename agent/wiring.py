"""Works out from a site file what hangs on each port, and refuses wiring that cannot work."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from agent.document import Document, Place, suggestion
from agent.site import Output, Sensor, Site, Wired
from firmware_bridge.gauges import PROFILES, Profile, Register

Protocol = Literal["gnss", "modbus", "rg15", "reed", "lcus", "gpio", "button"]

_SHARED: tuple[Protocol, ...] = ("modbus", "lcus")
_ON_GPIO: tuple[Protocol, ...] = ("reed", "gpio", "button")
_RELAYS: dict[str, Protocol] = {
    "waveshare": "modbus",
    "coil": "modbus",
    "lcus": "lcus",
    "gpio": "gpio",
}
_NETWORK: dict[Protocol, tuple[str, ...]] = {
    "gnss": ("tcp", "gpsd"),
    "modbus": ("tcp",),
    "rg15": ("tcp",),
}


@dataclass(frozen=True)
class Instrument:
    """A polled sensor, with its profile's facts filled in."""

    sensor: Sensor
    register: Register | None
    modulus_mm: float | None
    ceiling_mm: float | None
    mm_per_tip: float | None


@dataclass
class Port:
    path: str
    protocol: Protocol
    baud: int = 0
    parity: str = "N"
    receivers: dict[str, Sensor] = field(default_factory=dict)
    instruments: dict[str, Instrument] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)


Wiring = dict[str, Port]


def plan_wiring(site: Site, document: Document) -> Wiring:
    wiring: Wiring = {}
    stated: dict[tuple[str, str], tuple[Any, Place]] = {}

    def attach(device: Wired, protocol: Protocol, place: Place, baud: int | None = None) -> Port:
        path = _path(device.port, protocol, place, document)
        port = wiring.get(path)
        if port and (port.protocol != protocol or protocol not in _SHARED):
            user = next(iter(port.receivers | port.instruments | port.outputs))
            raise document.error((*place, "port"), f"{user} has this port and cannot share it")
        port = wiring.setdefault(path, Port(path, protocol))
        for key, value in (("baud", device.baud or baud), ("parity", device.parity)):
            if value and "://" not in path:
                first, where = stated.setdefault((path, key), (value, place))
                if first != value:
                    cause = f"{key} {value} differs from {first} of {where[-1]} on the same port"
                    raise document.error((*place, key), cause)
        return port

    for name, sensor in site.wired.items():
        place = ("sensors", name)
        if sensor.kind == "gnss":
            attach(sensor, "gnss", place).receivers[name] = sensor
            continue
        profile = _profile(sensor, place, document)
        port = attach(sensor, profile.protocol, place, profile.baud)
        port.instruments[name] = _instrument(sensor, profile, place, document)
    for name, output in site.relays.items():
        where = ("siren",) if output is site.siren else ("outputs", name)
        port = attach(output, _RELAYS[output.relay], where)
        for other, taken in port.outputs.items():
            if (taken.address or 1, taken.channel) == (output.address or 1, output.channel):
                raise document.error((*where, "channel"), f"{other} already has this channel")
        port.outputs[name] = output
    if site.button:
        attach(Wired(port=site.button), "button", ("button",))
    for path, port in wiring.items():
        usual = 115_200 if port.protocol == "gnss" else 9600
        port.baud = stated.get((path, "baud"), (usual,))[0]
        port.parity = stated.get((path, "parity"), ("none",))[0][0].upper()
    return wiring


def _path(port: str | None, protocol: Protocol, place: Place, document: Document) -> str:
    place = (*place, "port") if protocol != "button" else place
    if not port:
        raise document.error(place, "is missing")
    if protocol in _ON_GPIO:
        if not re.fullmatch(r"gpio:([^:]+:)?\d{1,3}", port):
            raise document.error(place, "write gpio:LINE, such as gpio:17, or gpio:CHIP:LINE")
        return port
    if not re.match(r"\w+:", port):
        # Not resolved: a by-id link must be followed afresh after each replug.
        return os.path.normpath(document.path.parent.absolute() / port)
    schemes = _NETWORK.get(protocol, ())
    address = re.fullmatch(r"(\w+)://([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})/?", port)
    if not address or address[1] not in schemes or not 0 < int(address[3]) < 65536:
        forms = "".join(f" or {scheme}://HOST:PORT" for scheme in schemes)
        raise document.error(place, f"write the path of a serial device{forms}")
    return port.rstrip("/")


def _profile(sensor: Sensor, place: Place, document: Document) -> Profile:
    if sensor.profile is None:
        return Profile("modbus", 0)
    if sensor.profile.lower() not in PROFILES:
        hint = suggestion(sensor.profile, PROFILES)
        raise document.error((*place, "profile"), f"'{sensor.profile}' is unknown; {hint}")
    return PROFILES[sensor.profile.lower()]


def _instrument(sensor: Sensor, profile: Profile, place: Place, document: Document) -> Instrument:
    register, modulus = profile.total, sensor.modulus or profile.modulus_mm
    if profile.protocol == "modbus":
        if register is None and sensor.register is None:
            needed = "`profile` or `register`" if sensor.kind == "rain" else "`register`"
            raise document.error(place, f"give the {needed} to read")
        if register is None and sensor.kind == "rain" and not (sensor.scale or sensor.mm_per_tip):
            raise document.error(place, "give `scale`: the millimetres of rain in one count")
        # Signed, so that a wire or a level just below zero does not read as 65535.
        usual = register or Register(1, 0, type="u16" if sensor.kind == "rain" else "i16")
        keys = ("address", "register", "function", "type", "word_order")
        given = {key: getattr(sensor, key) for key in keys if getattr(sensor, key) is not None}
        if sensor.scale:
            given["scale"] = sensor.scale * sensor.to_mm
        elif not register:
            given["scale"] = sensor.mm_per_tip or sensor.to_mm
        register = replace(usual, **given)
        if sensor.kind == "rain" and not sensor.modulus and register.type in ("u16", "u32"):
            modulus = 2 ** (16 * register.words) * register.scale
    return Instrument(
        sensor,
        register,
        modulus,
        sensor.ceiling or profile.ceiling_mm,
        sensor.mm_per_tip or profile.mm_per_tip,
    )
