"""Scores the default movement criteria, with no model, and prints Markdown.

    python benchmarks/alarms.py [rest] [wander] [collapse] [public] [cost] [--seed N] [--count N]

The first three are simulated (tests/slopes.py); `public` needs the records in --data.
"""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from rules.levels import HOLDS, RANK
from rules.movement import Criteria, assess_track
from rules.pipeline import Logic, Pipeline, batches, replay
from rules.times import DAY, MINUTE, NEVER, SECOND, iso, moment, parse_time, roughly
from rules.track import Track
from tests import sites
from tests.slopes import GNSS, INSTRUMENTS, YEAR, assessed, at_rest, collapse, holding, wandering


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def seeds(args, instrument):
    first = args.seed + INSTRUMENTS.index(instrument)
    return range(first, args.seed + args.count, len(INSTRUMENTS))


def verdicts(instrument, readings):
    return list(replay(Logic({"S": instrument.kind}), {"S": readings}))


def rest(args):
    rows = []
    for instrument in INSTRUMENTS:
        reds, oranges, yellows = 0, [], []
        for seed in seeds(args, instrument):
            rises = [
                new
                for old, new in pairwise(verdicts(instrument, at_rest(seed, instrument)))
                if RANK[new.level] > RANK[old.level]
            ]
            levels = [verdict.level for verdict in rises]
            reds += levels.count("red")
            oranges.append(levels.count("orange"))
            yellows.append(levels.count("yellow"))
            for verdict in rises:
                if verdict.level in ("orange", "red"):
                    print(f"- seed {seed}, {verdict.level}: {verdict.reasons[0]}")
        yearly = f"{np.mean(yellows):.0f}"
        rows.append([instrument.name, len(oranges), reds, sum(oranges), max(oranges), yearly])
    table(["Sensor", "Years", "Red", "Orange", "Most orange in a year", "Yellow a year"], rows)


def wander(args):
    rows = []
    for speed in (0, 5, 15, 30, 60, 200):
        highest = []
        for seed in range(args.seed, args.seed + args.count):
            readings = wandering(seed, (1, 10, 30, 60)[seed % 4] * MINUTE, 10 * DAY, speed)
            highest.append(max((v.level for v in verdicts(GNSS, readings)), key=RANK.get))
        rows.append([speed, *map(highest.count, ("green", "yellow", "orange", "red"))])
    table(["Steady mm/day", "Green", "Yellow", "Orange", "Red"], rows)


def collapses(args):
    rows = []
    for instrument in INSTRUMENTS:
        leads, shares, held, given = [], [], 0, 0
        for seed in seeds(args, instrument):
            slope = collapse(seed, instrument)
            reds = [v.time for v in verdicts(instrument, slope.readings) if v.level == "red"]
            lead = slope.failure - reds[0] if reds else 0
            if not 0 < lead <= slope.duration:
                what = f"{slope.moved_mm:.0f} mm in {roughly(slope.duration)}"
                print(f"- seed {seed}, {'red too early' if lead else 'missed'}: {what}")
                continue
            leads.append(lead)
            shares.append(lead / slope.duration)
            times = np.linspace(slope.failure - slope.duration // 10, slope.failure, 20, dtype=int)
            forecast = assessed(slope.readings, instrument.kind, times).forecast
            ranges = [found for found in map(forecast, range(len(times))) if found]
            given += len(ranges)
            held += sum(found.earliest <= slope.failure <= found.latest for found in ranges)
        rows.append(
            [
                instrument.name,
                f"{len(leads)} of {len(seeds(args, instrument))}",
                *(roughly(lead) for lead in np.quantile(leads, (0, 0.5, 1))),
                f"{np.median(shares):.0%}",
                f"{held / given:.0%}",
            ]
        )
    leads = ["Least lead", "Median", "Greatest", "Median share of the acceleration"]
    table(["Sensor", "Red in time", *leads, "Forecast ranges right"], rows)


def public(args):
    with tempfile.TemporaryDirectory() as folder:

        def read(text):
            setup, readings = sites.load(text, Path(folder))
            kinds = setup.logic.kinds
            return [(name, kinds[name], readings[name]) for name in setup.logic.eyes]

        failures = {
            sites.kabasan: parse_time(sites.KABASAN_START) + 24_628 * SECOND,
            sites.achoma: parse_time(sites.ACHOMA_START) + 92 * DAY,
            sites.qili: None,
            sites.bowdoin: None,
        }
        rows = []
        for site, failure in failures.items():
            for name, kind, readings in read(site(args.data)):
                issued = list(replay(Logic({name: kind}), {name: readings}))
                row = [site.__name__, name, iso(int(readings.time[0]))]
                for level in ("yellow", "orange", "red"):
                    first = next((v.time for v in issued if RANK[v.level] >= RANK[level]), None)
                    if first is None:
                        row.append("never")
                    else:
                        row.append(f"{roughly(failure - first)} ahead" if failure else iso(first))
                rows.append(row)
        table(["Slope", "Sensor", "First reading", "Yellow", "Orange", "Red"], rows)

        wires = [n for n, (kind, *_) in sites.CLEVELAND_COLUMNS.items() if kind == "displacement"]
        rows = []
        for name, kind, readings in read(sites.cleveland_corral(args.data, wires)):
            checks = assessed(readings, kind).checks
            years = np.array([moment(t + 92 * DAY).year for t in readings.time.tolist()])
            red, orange = holding(checks, "red"), holding(checks, "orange")
            for year in np.unique(years):
                days = years == year
                rows.append([year, name, (orange & ~red)[days].sum(), red[days].sum()])
        raised = sorted(row for row in rows if row[2] or row[3])
        table(["Water year", "Wire", "Days at orange", "Days at red"], raised)
        print(f"Neither in the other {len(rows) - len(raised)} wire-years.\n")


def cost(args):
    readings = at_rest(args.seed, GNSS, 10 * YEAR)
    pipeline = Pipeline(Logic({"S": "gnss"}))
    start = time.process_time()
    for until, piece in batches({"S": readings}):
        pipeline.advance(until, piece)
    rows = [["Replay of ten years of minutes", f"{time.process_time() - start:.0f} s"]]
    for name, some in ("at rest", readings[:100_000]), ("failing", collapse(5, GNSS).readings):
        track, now = Track.of("gnss", some), some.time[-1:]
        track.thin()
        start = time.process_time()
        for _ in range(1000):
            found = assess_track("S", track, Criteria(), now, np.zeros(1, bool), NEVER)
        held = sum(check.state[0] == HOLDS for check in found.checks)
        rows.append([f"One reading, {name} ({held} hold)", f"{time.process_time() - start:.1f} ms"])
    table(["Work", "CPU time"], rows)


if __name__ == "__main__":
    parts = {"rest": rest, "wander": wander, "collapse": collapses, "public": public, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=400_000, help="the first of --count in a row")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data"
    )
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args)
