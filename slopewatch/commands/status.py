from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agent.control import NotRunning, ask_status, data_dir_of
from agent.status import Status

_HOLDS = {True: "holds", False: "no", None: "unknown"}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file, or at the centre the hub file")
    parser.add_argument("--json", action="store_true", help="print it all as JSON")
    centre = parser.add_mutually_exclusive_group()
    centre.add_argument("--station", metavar="NAME", help="what the hub knows of this station")
    centre.add_argument("--fleet", action="store_true", help="a line for each station of the hub")


def run(args: Namespace) -> int:
    """Exits with 1 if the station is not running."""
    if args.station is not None or args.fleet:
        from slopewatch.commands import remote  # the local form must start at once

        return remote.status(args.site, args.station, args.json, _lines)
    try:
        status = ask_status(data_dir_of(args.site))
    except NotRunning as error:
        return _stopped(args, error)
    print(msgspec.json.encode(status).decode() if args.json else "\n".join(_lines(status)))
    return 0


def _stopped(args: Namespace, error: NotRunning) -> int:
    from agent.records import last_warning  # slow to import, and seldom needed

    level, standing = last_warning(data_dir_of(args.site))
    reasons = (f"The station is not running: {error}", *standing)
    report = {"level": level, "running": False, "reasons": reasons}
    print(
        msgspec.json.encode(report).decode()
        if args.json
        else "\n  ".join((level.upper(), *reasons))
    )
    return 1


def _lines(status: Status) -> Iterator[str]:
    since = f" since {status.since}" if status.since else ""
    yield f"{status.station}: {status.level.upper()}{since} (as of {status.time})"
    yield from (f"  {reason}" for reason in status.reasons)
    if status.forecast:
        yield "  Failure forecast: {likely} (from {earliest} to {latest})".format(**status.forecast)
    if status.level in ("yellow", "orange", "red"):
        delivery = "confirmed" if status.confirmed else "not confirmed"
        yield f"  Alarm {status.alarm}: {delivery}; seen by {status.acknowledged_by or 'nobody'}"
    if status.silenced_until:
        yield f"  Silenced until {status.silenced_until}"
    if status.drill:
        yield "  A drill is under way"
    for work in status.maintenance:
        yield f"MAINTENANCE: {work.sensor} is masked until {work.until}, by {work.by} {work.note}"
    yield from (f"FAULT since {fault.since}: {fault.text}" for fault in status.faults)
    yield "Sensors"
    for name, sensor in status.sensors.items():
        last = f"{sensor.value:g} {sensor.unit} at {sensor.time}" if sensor.time else "no reading"
        noise = f"; {sensor.noise_bytes:,} bytes of line noise" if sensor.noise_bytes else ""
        yield f"  {name:<12} {'usable' if sensor.usable else 'UNUSABLE':<9} {last}{noise}"
    if status.features:
        yield "Features"
    for name, feature in status.features.items():
        value = "unknown" if feature.value is None else f"{feature.value:g} {feature.unit}"
        yield f"  {name:<28} {value} {feature.label or ''}".rstrip()
    for rule in status.rules:
        yield f"Rule '{rule.name}' ({rule.level}): {_HOLDS[rule.holds]}"
        for condition in rule.conditions:
            near = f", at {condition.share:.0%}" if condition.share and not condition.holds else ""
            yield f"  {_HOLDS[condition.holds]:<8} {condition.text}{near}"
    yield from (f"Output {name}: {why or 'at rest'}" for name, why in status.outputs.items())
    yield f"Settings {status.settings}; model {status.model or 'none'}; {status.unsent:,} unsent"
