"""Scores warning methods on the part of a site's history that they have not seen."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread

from tqdm import tqdm

from agent.site_file import load_setup
from miner.backtest import backtest
from miner.mining import Options, Progress
from miner.report.summary import backtest_lines
from miner.saving import require_writable, save
from miner.slopes import read_slope
from rules.times import parse_duration, parse_time


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE")
    parser.add_argument("--split", required=True, metavar="DATE", help="learn before, score after")
    goal_arguments(parser, "needed where there are several")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(args: argparse.Namespace) -> int:
    split = parse_time(args.split, load_setup(args.site, with_model=False).site.timezone)
    options = goal_options(args)
    if args.report:
        require_writable(args.report, [args.site])
    with stages() as progress:
        progress(f"reading {args.site.name}")
        tested = backtest(read_slope(args.site, args.events), split, options, progress)
        if args.report:
            from miner.report.page import report

            progress("drawing the report")
            save(args.report, report(tested.mined, tested).encode())
    if args.json:
        print(json.dumps(tested.as_json(), indent=2))
    else:
        print(*backtest_lines(tested), sep="\n")
    return 0


def goal_arguments(parser: argparse.ArgumentParser, target_default: str) -> None:
    """Those that `mine` takes too."""
    add = parser.add_argument
    add("--target", metavar="SENSOR", help=f"the movement sensor to foretell; {target_default}")
    add("--velocity", type=float, metavar="MM_PER_DAY", help="what is fast; default: from the data")
    add("--horizon", metavar="DURATION", help="how far ahead; default: 3d, or one reading")
    add("--events", type=Path, metavar="FILE", help="foretell these dated landslides instead")
    add("--report", type=Path, metavar="FILE.html", help="write a report with figures")


def goal_options(args: argparse.Namespace) -> Options:
    return Options(
        target=args.target,
        landslides=args.events is not None,
        velocity_mm_per_day=args.velocity,
        horizon=parse_duration(args.horizon) if args.horizon else None,
    )


@contextmanager
def stages() -> Iterator[Progress]:
    """Shows the time and the stage on standard error, once the work has taken two seconds."""
    finished = Event()
    with tqdm(bar_format="{elapsed} {desc}", delay=2, leave=False, miniters=0) as bar:

        def tick() -> None:
            while not finished.wait(1):
                bar.update(0)

        ticker = Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield partial(bar.set_description_str, refresh=False)
        finally:
            finished.set()
            ticker.join()
