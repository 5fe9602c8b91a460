"""The station's commands and `status`, given at the centre."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from agent.commands import Command
from agent.remote.signing import public_key
from agent.status import Status
from miner.hub import keys, ledger, orders
from miner.hub.folders import enrolled
from miner.hub.hub_file import load_hub_file
from miner.hub.incoming import plain
from rules.errors import BadInput

PATIENCE_S = 30


def act(path: Path, station: str, command: Command, key_file: Path | None, by: str | None) -> int:
    """Exits with 1 if it is not known to have been done."""
    hub = load_hub_file(path)
    keyless = command.action == "ack" and not key_file and not keys.own_key_file().exists()
    key = keys.read_key(hub.key_file if keyless else key_file or keys.own_key_file())
    names = (name for name, public in keys.operators(hub).items() if public == public_key(key))
    command = msgspec.structs.replace(command, by=by or next(names, command.by))
    if command.action == "ack" and not orders.seen_at(hub, station).present:
        if who := orders.acknowledge(hub, station, command, PATIENCE_S):
            print(f"{station}: {who} acknowledged; it is away, and will hear when it returns")
            return 0
        print("slopewatch: no answer from the hub", file=sys.stderr)
        return 1
    result = orders.outcome(orders.send_command(hub, station, command, key), PATIENCE_S)
    if result is None:
        print(f"slopewatch: no answer from {station}; it may or may not be done", file=sys.stderr)
        return 1
    if result.outcome != "applied":
        raise BadInput(f"{station}: {result.summary}")
    print(f"{station}: {command.by} {result.summary.partition(': ')[2]}")
    return 0


def status(
    path: Path, station: str | None, as_json: bool, lines: Callable[[Status], Iterable[str]]
) -> int:
    """Of one station, or of all, the gravest first. Exits with 1 if it may be out of date."""
    hub = load_hub_file(path)
    if station is None:
        with ledger.opened(hub) as db:
            known = ledger.everyone(db)
        stations = {name: known.get(name, ledger.Seen()) for name in enrolled(hub)}
    else:
        stations = {station: orders.seen_at(hub, station)}
    if not (running := ledger.is_running(hub)):
        print("slopewatch: the hub is not running; this is what it last knew", file=sys.stderr)
        stations = {n: msgspec.structs.replace(s, silent=True) for n, s in stations.items()}
    for name, seen in sorted(stations.items(), key=lambda each: each[1].severity, reverse=True):
        said = msgspec.structs.asdict(seen.state) if seen.state else {}
        said |= {"station": name, "level": seen.level, "reasons": seen.reasons, "token": ""}
        if as_json:
            contact = {"silent": seen.silent, "present": seen.present}
            print(msgspec.json.encode(said | contact).decode())
        elif station is None or not seen.state:
            notes = [orders.contact(seen), *["unacknowledged"] * seen.awaits_ack, *seen.reasons[:1]]
            notes += [f"fault: {fault.text}" for fault in seen.present_faults[:1]]
            print(plain(f"{seen.level.upper():<8} {name:<20} {'; '.join(notes)}"))
        else:
            print(*(plain(line, 1000) for line in lines(Status(**said))), sep="\n")
            print(f"Contact: {orders.contact(seen)}")
    return 0 if running and (station is None or stations[station].present) else 1
