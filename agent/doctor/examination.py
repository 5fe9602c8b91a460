"""Runs every check in turn. The devices and the broker of a running station are left to it."""

from collections.abc import Iterator

from agent.control import NotRunning, ask_status
from agent.doctor.broker import check_broker
from agent.doctor.findings import Finding, Visit
from agent.doctor.gateway import check_clock, check_disk
from agent.doctor.ports import check_ports
from agent.doctor.service import check_data_dir
from agent.site_file import Setup, cautions
from agent.status import Status

_UNSAFE = ("after a reboot", "reach nobody")  # other cautions may be the owner's choice


def examine(setup: Setup, visit: Visit) -> Iterator[Finding]:
    site = setup.site
    if not site.wired:
        yield Finding("fix", "site file", "no sensor has a `port`, so there is nothing to watch")
    for caution in cautions(setup):
        unsafe = any(words in caution for words in _UNSAFE)
        yield Finding("fix" if unsafe else "note", "site file", caution)
    yield from check_data_dir(setup)
    try:
        status = ask_status(site.data_dir)
    except (NotRunning, NotADirectoryError):
        yield from check_ports(setup.wiring, visit)
        yield check_clock(visit.receiver_lead)
        if site.mqtt:
            yield check_broker(site.mqtt, site.station, visit)
    else:
        yield from _as_reported(setup, status, visit)
    yield check_disk(site)


def _as_reported(setup: Setup, status: Status, visit: Visit) -> Iterator[Finding]:
    yield Finding(
        "note",
        "station",
        "is running and has the ports in use, so this is its own report; for the full check, "
        "first run `sudo systemctl stop slopewatch`",
    )
    if visit.sound:
        yield Finding("fix", "station", "nothing was sounded; while it runs, use `drill`")
    if status.settings != setup.version:
        advice = "runs on other settings; run `sudo systemctl reload slopewatch`"
        yield Finding("fix", "station", advice)
    for fault in status.faults:
        yield Finding("fix", "station", fault.text)
    faulty = {fault.fault for fault in status.faults}
    for name, sensor in status.sensors.items():
        if sensor.usable:
            yield Finding("ok", name, f"{sensor.value:g} {sensor.unit} at {sensor.time}")
        elif f"sensor {name}" not in faulty:
            yield Finding("fix", name, "has no usable reading; see `slopewatch status`")
