"""Finds centroids and rules in the history of one site or several, and writes their models."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from agent.site_file import load_setup
from miner.mapper import Mapper
from miner.mining import DEFAULT, METHODS, Mined, Options, Progress, mine_pooled, mine_site
from miner.report.summary import mining_lines
from miner.saving import require_writable, save
from miner.slopes import read_slope
from miner.studies.steps import STUDIES, Steps
from rules.errors import BadInput
from rules.times import parse_time
from slopewatch.commands.backtest import goal_arguments, goal_options, stages


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sites", nargs="+", type=Path, metavar="SITE", help="several are pooled")
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="for several, a folder")
    goal_arguments(parser, "default: every movement sensor")
    add("--until", metavar="DATE", help="use only what was on record before this")
    add("--method", choices=METHODS, default=DEFAULT, help="ours, or one of the two studies'")
    add("--separately", action="store_true", help="mine each site from its own history alone")
    add("--cluster", metavar="ADDRESS", help="work on this Dask scheduler's workers")
    add = parser.add_argument_group("a study's steps, each in place of its own").add_argument
    add("--screening", choices=["3-sigma", "none"])
    add("--selection", choices=["grey", "shifted", "none"])
    add("--clustering", choices=["pso", "exact", "mean"])
    add("--classes", type=int, choices=[2, 3])
    add("--min-support", type=float, metavar="SHARE", help="such as 0.001")
    add("--min-confidence", type=float, metavar="SHARE", help="such as 0.8")


def run(args: argparse.Namespace) -> int:
    sites = [load_setup(path, with_model=False).site for path in args.sites]
    stations = [site.station for site in sites]
    if twice := [name for name in set(stations) if stations.count(name) > 1]:
        raise BadInput(f"two of the sites are called {min(twice)}")
    if len(sites) > 1 and args.events:
        raise BadInput("with several sites, give each its own `events` in its site file")
    models = _paths(args.output, stations, ".json", args.sites)
    reports = _paths(args.report, stations, ".html", [*args.sites, *models]) if args.report else []
    until = parse_time(args.until, sites[0].timezone) if args.until else None
    options = replace(goal_options(args), method=args.method, until=until, steps=_steps(args))

    with stages() as progress:
        if args.cluster is None:
            results = _mine(args, args.sites, options, progress, map)
        else:
            from miner.workers import connect

            with connect(args.cluster) as workers:
                paths = [path.resolve() for path in args.sites]
                results = _mine(args, paths, options, progress, workers.map)
        for mined, path in zip(results, models, strict=True):
            save(path, mined.model.encode())
        for mined, path in zip(results, reports, strict=False):
            from miner.report.page import report

            progress("drawing the report")
            save(path, report(mined).encode())
    print("\n\n".join("\n".join(mining_lines(mined)) for mined in results))
    return 0


def _mine(
    args: argparse.Namespace,
    paths: Sequence[Path],
    options: Options,
    progress: Progress,
    mapper: Mapper,
) -> list[Mined]:
    events = args.events and args.events.resolve()
    task: Callable[..., Any] = (
        partial(mine_site, options=options) if args.separately else read_slope
    )
    each, done = iter(mapper(partial(task, events=events), paths)), []
    for path in paths:
        progress(f"{'mining' if args.separately else 'reading'} {path.name}")
        done.append(next(each))
    return done if args.separately else mine_pooled(done, options, progress, mapper)


def _steps(args: argparse.Namespace) -> Steps | None:
    chosen = {step.name: getattr(args, step.name) for step in fields(Steps)}
    chosen = {name: choice for name, choice in chosen.items() if choice is not None}
    if args.method in STUDIES:
        return replace(STUDIES[args.method], **chosen)
    if chosen:
        flag = next(iter(chosen)).replace("_", "-")
        raise BadInput(f"--{flag} is a step of the studies; add --method {' or '.join(STUDIES)}")
    return None


def _paths(path: Path, stations: Sequence[str], suffix: str, taken: Sequence[Path]) -> list[Path]:
    """The path itself for one station; for several, a file each in that folder."""
    paths = [path]
    if len(stations) > 1:
        path.mkdir(exist_ok=True)
        paths = [path / (quote(name, safe=" ") + suffix) for name in stations]
    for each in paths:
        require_writable(each, taken)
    return paths
