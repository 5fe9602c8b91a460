from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from heapq import merge
from math import isnan
from pathlib import Path
from typing import Any

import msgspec

from agent.records import opened
from agent.site_file import load_setup
from agent.store import rows
from agent.store.rows import Event, Row
from rules.errors import BadInput
from rules.readings import Flag
from rules.times import iso, parse_time

_IN_FORCE = ("settings", "model", "alarm")

Entry = tuple[int, dict[str, Any]]


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument("--from", dest="start", required=True, metavar="TIME")
    parser.add_argument("--to", dest="end", required=True, metavar="TIME")
    parser.add_argument("--no-readings", action="store_true", help="print only the events")
    parser.add_argument(
        "--json", action="store_true", help="print JSON lines, with the settings and model whole"
    )


def run(args: Namespace) -> int:
    site = load_setup(args.site, with_model=False).site
    start, end = (parse_time(text, site.timezone) for text in (args.start, args.end))
    if end < start:
        raise BadInput("--to is before --from")
    with opened(site.database) as db:
        before = [e for kind in _IN_FORCE for e in rows.latest_events(db, [kind], 1, before=start)]
        events = [*sorted(before, key=lambda e: e.time), *rows.events_between(db, start, end)]
        readings = iter(()) if args.no_readings else rows.rows_between(db, start, end)
        for time, entry in merge(map(_reading, readings), _events(events), key=lambda e: e[0]):
            if args.json:
                print(msgspec.json.encode(entry).decode())
            else:
                kind = entry["kind"] if time >= start else "in force"
                print(f"{entry['time']:<25} {kind:<11} {entry['summary']}")
    return 0


def _events(events: list[Event]) -> Iterator[Entry]:
    return ((event.time, event.fields()) for event in events if event.kind != "cap")


def _reading(row: Row) -> Entry:
    time, value = row.reading[:2]
    flags = [str(flag.name).lower() for flag in Flag(row.reading.flags)]
    return time, {
        "time": iso(time),
        "kind": "reading",
        "summary": " ".join([row.sensor, "no value" if isnan(value) else str(value), *flags]),
        "sensor": row.sensor,
        "value": value,
        "flags": flags,
        "detail": row.reading.detail,
    }
