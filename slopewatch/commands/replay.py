"""`slopewatch replay SITE`: each change of level that the station would have issued."""

import argparse
import json
import sys
from pathlib import Path

from agent.history.clearing import replay_clearing
from agent.records import load_records
from agent.remote.ledger import in_force
from agent.site_file import load_setup
from rules.errors import BadInput
from rules.pipeline import replay
from rules.times import iso


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, help="the site file")
    add("--model", type=Path, help="try this model with the site file, not what is in force")
    add("--clear-red", action="store_true", help="try once a day to clear red, as a person would")
    add("--json", action="store_true", help="print a JSON line for each change")


def run(args: argparse.Namespace) -> int:
    setup = load_setup(args.site, args.model) if args.model else in_force(args.site)
    records = load_records(setup)
    count = sum(map(len, records.readings.values()))
    if not count:
        raise BadInput(f"{args.site}: no readings to replay, in files or in the station's store")
    changes, red_since = 0, ""
    play = replay_clearing if args.clear_red else replay
    for verdict in play(setup.logic, records.readings, records.outages):
        time, level, reasons = iso(verdict.time), verdict.level, verdict.reasons
        if args.json:
            print(json.dumps({"time": time, "level": level, "reasons": reasons}))
        else:
            print(f"{time}  {level:7}  {' | '.join(reasons)}".rstrip())
        changes += 1
        red_since = time if level == "red" else ""
    print(f"Readings: {count:,}. Changes of level: {changes:,}.", file=sys.stderr)
    if red_since and not args.clear_red:
        print(f"Red stays latched from {red_since}; --clear-red shows more.", file=sys.stderr)
    return 0
