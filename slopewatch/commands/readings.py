"""`slopewatch readings SITE`: every reading on record as CSV, with its quality."""

import argparse
from pathlib import Path

import numpy as np

from agent.document import suggestion
from agent.records import load_records
from agent.site_file import load_setup
from rules.errors import BadInput
from rules.screening import Quality, qualities
from rules.times import NEVER, parse_time
from slopewatch import csv_output as out


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument("--sensor", action="append", help="only this one; may be repeated")
    zone = "in the site's zone unless it names its own"
    parser.add_argument("--from", dest="start", metavar="TIME", help=f"from this time on, {zone}")
    parser.add_argument("--to", dest="end", metavar="TIME", help="up to and including this time")


def run(args: argparse.Namespace) -> int:
    setup = load_setup(args.site, with_model=False)
    site = setup.site
    for name in args.sensor or ():
        if name not in site.sensors:
            raise BadInput(f"{args.site} has no sensor '{name}'; {suggestion(name, site.sensors)}")
    start = parse_time(args.start, site.timezone) if args.start else NEVER
    end = parse_time(args.end, site.timezone) if args.end else -NEVER
    if start > end:
        raise BadInput("--from is later than --to")
    history = load_records(setup, args.sensor, as_written=True).readings
    parts = []
    names = list(history)
    for number, name in enumerate(names):
        readings = history.pop(name)
        rows = (readings.time >= start) & (readings.time <= end)
        quality = qualities(site.kinds[name], readings)[rows].astype(np.int8)
        sensor = np.full(len(quality), number, np.int16)
        parts.append((readings.time[rows], sensor, readings.value[rows], quality))
    out.print_header(["time", "sensor", "value", "quality"])
    if not parts:
        return 0
    times, sensors, values, grades = map(np.concatenate, zip(*parts, strict=True))
    del parts, readings
    order = np.argsort(times, kind="stable")
    words = [quality.name.lower() for quality in sorted(Quality)]
    for first in range(0, len(order), out.CHUNK):
        chunk = order[first : first + out.CHUNK]
        out.print_rows(
            [
                out.time_cells(times[chunk]),
                out.word_cells(names, sensors[chunk]),
                out.number_cells(values[chunk]),
                out.word_cells(words, grades[chunk]),
            ]
        )
    return 0
