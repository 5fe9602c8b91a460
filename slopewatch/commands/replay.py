"""`slopewatch replay SITE`: each change of level that the station would have issued."""

import argparse
import json
import sys
from pathlib import Path

from agent.records import load_records
from agent.site_file import load_setup
from rules.errors import BadInput
from rules.pipeline import replay
from rules.times import iso


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument("--model", type=Path, help="in place of the site file's model")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each change")


def run(args: argparse.Namespace) -> int:
    setup = load_setup(args.site, args.model)
    records = load_records(setup)
    count = sum(map(len, records.readings.values()))
    if not count:
        raise BadInput(f"{args.site}: no readings to replay, in files or in the station's store")
    changes, red_since = 0, ""
    for verdict in replay(setup.logic, records.readings, records.outages):
        time, level, reasons = iso(verdict.time), verdict.level, verdict.reasons
        if args.json:
            print(json.dumps({"time": time, "level": level, "reasons": reasons}))
        else:
            print(f"{time}  {level:7}  {' | '.join(reasons)}".rstrip())
        changes += 1
        red_since = red_since or (time if level == "red" else "")
    print(f"Readings: {count:,}. Changes of level: {changes:,}.", file=sys.stderr)
    if red_since:
        print(f"Red stays latched from {red_since}: nobody clears it in a replay.", file=sys.stderr)
    return 0
