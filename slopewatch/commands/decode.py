"""`slopewatch decode FILE`: a receiver log as CSV, one row per epoch."""

import argparse
import sys
from datetime import UTC, date, datetime, time
from functools import lru_cache
from pathlib import Path

from firmware_bridge.epoch import Epoch, Fix, dated
from firmware_bridge.gnss import SOLUTIONS, Decoder, read_with
from rules.errors import BadInput

_FIX_NAMES = {fix: fix.name.lower() for fix in Fix}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a log of NMEA, UBX, RTKLIB or gpsd output")
    parser.add_argument(
        "--solution",
        choices=SOLUTIONS,
        metavar="FORM",
        help="the form of RTKLIB rows with no header: llh (the default), dms, xyz or enu; "
        "add -utc or -jst unless they are in GPS time",
    )
    parser.add_argument(
        "--date",
        type=date.fromisoformat,
        metavar="YYYY-MM-DD",
        help="the UTC day on which the log starts, if it has no dates or they are 1024 weeks out",
    )


def run(args: argparse.Namespace) -> int:
    decoder = Decoder(args.solution)
    near_ms = args.date and int(datetime.combine(args.date, time(12), UTC).timestamp()) * 1000
    rows = undated = 0
    try:
        for epoch in read_with(decoder, args.file):
            if not rows:
                print("time,lat,lon,height,east,north,up,fix")
            time_ms = epoch.time_ms
            if near_ms:
                time_ms = dated(epoch, near_ms)
                near_ms = time_ms if epoch.fix and time_ms else near_ms
            sys.stdout.write(_row(time_ms, epoch))
            rows += 1
            undated += time_ms is None
    except ValueError as error:
        raise BadInput(str(error)) from error
    notes = [f"{rows} epochs"]
    if undated:
        notes.append(f"{undated} without a date (see --date)")
    if decoder.noise_bytes:
        notes.append(f"{decoder.noise_bytes} bytes of noise skipped")
    if decoder.refused:
        notes.append(f"{decoder.refused} messages left out: {decoder.refusal}")
    print(f"{args.file}: {'; '.join(notes)}", file=sys.stderr)
    return 0


def _row(time_ms: int | None, epoch: Epoch) -> str:
    stamp = "" if time_ms is None else _stamp(time_ms)
    place = "," if epoch.lat is None else f"{epoch.lat:.9f},{epoch.lon:.9f}"
    height = "" if epoch.height is None else f"{epoch.height:.4f}"
    baseline = ",," if epoch.east is None else f"{epoch.east:.4f},{epoch.north:.4f},{epoch.up:.4f}"
    return f"{stamp},{place},{height},{baseline},{_FIX_NAMES[epoch.fix]}\n"


def _stamp(time_ms: int) -> str:
    minute, ms = divmod(time_ms, 60_000)
    return f"{_minute(minute)}:{ms / 1000:06.3f}Z"


@lru_cache(maxsize=1)
def _minute(minute: int) -> str:
    return f"{datetime.fromtimestamp(minute * 60, UTC):%Y-%m-%dT%H:%M}"
