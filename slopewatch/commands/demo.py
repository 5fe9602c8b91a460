import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from slopewatch.demo.story import Stalled, Story


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="run unattended, and exit 0 only if the alarm arrived and the relay closed",
    )


def run(args: Namespace) -> int:
    logging.getLogger("slopewatch").addHandler(logging.NullHandler())  # the story says it all
    with TemporaryDirectory(prefix="slopewatch-demo-") as folder, ExitStack() as stack:
        try:
            Story(Path(folder), partial(print, flush=True), stack).tell()
        except Stalled as error:
            print(f"slopewatch: the demo failed: {error}", file=sys.stderr)
            return 1
    if args.check:
        print("Checked: the alarm arrived and the relay closed.")
    return 0
