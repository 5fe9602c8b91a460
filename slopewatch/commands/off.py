import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.doctor.off import switch_off


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument(
        "--fall-back",
        type=Path,
        metavar="DATA_DIR",
        help="where the last good settings are kept, should the site file no longer say",
    )


def run(args: Namespace) -> int:
    """Exits with 1 if an output may still be on."""
    failed = False
    for news in switch_off(args.site, args.fall_back):
        if news.error:
            failed = True
            print(f"slopewatch: {news.output} may still be on: {news.error}", file=sys.stderr)
        else:
            print(f"Switched {news.output} off.", flush=True)
    return int(failed)
