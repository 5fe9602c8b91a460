"""Listens to a GNSS receiver: its baud rate, fix, corrections and resolution."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from statistics import median_low

from agent.clock import SystemClock
from agent.doctor.findings import Finding, Visit
from agent.epochs import position
from agent.site import Sensor
from firmware_bridge.epoch import Epoch, Fix, dated
from firmware_bridge.errors import DeviceError
from firmware_bridge.link import Link
from firmware_bridge.receiver import Receiver
from rules.positions import COARSE_MM

BAUDS = (115_200, 38_400, 9600, 460_800, 230_400, 57_600, 19_200, 4800, 921_600)
ENOUGH = 5  # epochs
EPOCH_S = 1.5  # receivers send at least once a second unless they are told otherwise

_ADVICE = {
    Fix.NONE: "has no fix; check the antenna, its cable and its view of the sky",
    Fix.SINGLE: "has only a single-point fix, so no corrections arrive; check the base and link",
    Fix.DGPS: "has only a DGPS fix; check that the base sends RTCM3 observations and its position",
    Fix.FLOAT: "has only an RTK float fix; wait some minutes, then check its view of the sky",
    Fix.FIXED: "has corrections older than `max_correction_age`; check the link to the base",
}


def check_receiver(name: str, sensor: Sensor, link: Link, visit: Visit) -> Iterator[Finding]:
    receiver = Receiver(link, sensor.solution)
    epochs: list[Epoch] = []
    deadline = time.monotonic() + visit.wait_s
    while len(epochs) < ENOUGH and time.monotonic() < deadline:
        epochs += (new := receiver.read())
        if new and new[-1].time_ms and new[-1].fix:
            now = SystemClock().wall()
            visit.receiver_lead[name] = (dated(new[-1], now) or now) - now
    if not epochs:
        yield Finding("fix", name, f"{link.port}: {_why_none(receiver, link, visit)}")
        return
    positions = [position(epoch, sensor.max_correction_age) for epoch in epochs]
    fixed = sum(bool(each and each.fixed) for each in positions)
    if 2 * fixed > len(epochs):
        yield Finding("ok", name, f"RTK fixed in {fixed} of {len(epochs)} epochs")
    else:
        yield Finding("fix", name, _ADVICE[median_low(epoch.fix for epoch in epochs)])
    if steps := [epoch.resolution_mm for epoch in epochs if epoch.fix]:
        text = f"its coordinates come in steps of {(step := median_low(steps)):.1f} mm"
        if step < COARSE_MM:
            yield Finding("ok", name, text)
        else:
            advice = "switch on high-precision NMEA (CFG-NMEA-HIGHPREC) or NAV-HPPOSLLH"
            yield Finding("fix", name, f"{text}, too coarse to show creep; {advice}")


def receiver_baud(path: str, bauds: tuple[int, ...], visit: Visit) -> int | None:
    """The first of these rates at which a receiver's frames arrive."""
    for baud in bauds:
        with closing(Link(path, baud)) as link, suppress(DeviceError):
            receiver = Receiver(link)
            deadline = time.monotonic() + min(EPOCH_S, visit.wait_s)
            while time.monotonic() < deadline:
                receiver.read()
                if _has_frames(receiver):
                    return baud
    return None


def _has_frames(receiver: Receiver) -> bool:
    return any(count for kind, count in receiver.frames.items() if kind != "comment")


def _why_none(receiver: Receiver, link: Link, visit: Visit) -> str:
    if _has_frames(receiver):
        return (
            "messages arrive, but no position; switch on GGA and RMC, or NAV-PVT, "
            "and check that this is the rover and not the base"
        )
    if not receiver.noise_bytes:
        return (
            f"nothing arrived in {visit.wait_s:g} s; check that the receiver is on this port, "
            "its power, and TX and RX. For a slow receiver, use --wait"
        )
    if link.scheme == "serial":
        link.close()
        visit.progress("Trying other baud rates")
        if baud := receiver_baud(link.port, tuple(b for b in BAUDS if b != link.baud), visit):
            return f"the receiver sends at {baud} baud, not {link.baud}; set `baud: {baud}`"
    return "what arrives is not NMEA, UBX or RTKLIB; check that the receiver is on this port"
