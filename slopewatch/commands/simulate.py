import logging
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.site_file import load_setup
from rules.errors import BadInput
from rules.times import parse_duration
from slopewatch.simulation.scenarios import SCENARIOS, play

FASTEST = 3600


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, help="the site file; its devices, broker and data are not touched")
    add("--scenario", choices=SCENARIOS, default="collapse", help="default: collapse")
    add("--speed", type=float, default=600, help="times as fast as real time (default 600)")
    add("--for", dest="duration", default="8h", help="simulated time (default 8h)")


def run(args: Namespace) -> int:
    if not 1 <= args.speed <= FASTEST:
        raise BadInput(f"--speed must be from 1 to {FASTEST}")
    setup, lasts = load_setup(args.site), parse_duration(args.duration)
    logging.getLogger("slopewatch").addHandler(logging.NullHandler())  # `play` tells what happens
    with TemporaryDirectory(prefix="slopewatch-simulate-") as folder:
        play(setup, args.scenario, args.speed, lasts, Path(folder), partial(print, flush=True))
    return 0
