"""`slopewatch features SITE --every 1h`: a site's features as CSV, on a regular grid."""

import argparse
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.history.feature_rows import feature_rows
from agent.records import load_records
from agent.remote.ledger import in_force
from agent.site_file import load_setup
from rules.errors import BadInput
from rules.features import standard_features
from rules.readings import Ints
from rules.times import DAY, moment, parse_duration, stamp
from slopewatch import csv_output as out

MAX_ROWS = 500_000_000


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument("--every", default="1h", help="the time between rows (default: 1h)")
    parser.add_argument(
        "--model", type=Path, help="try this model with the site file, not what is in force"
    )
    parser.add_argument(
        "--labels", action="store_true", help="add the model's Low, Medium and High"
    )


def run(args: argparse.Namespace) -> int:
    every = parse_duration(args.every)
    if not 0 < every <= 366 * DAY:
        raise BadInput("--every must be from 1ms to 366d")
    setup = load_setup(args.site, args.model) if args.model else in_force(args.site)
    kinds = setup.site.kinds
    classes = setup.model.classes() if setup.model else {}
    classes = {feature: classes[feature] for feature in sorted(classes) if feature.sensor in kinds}
    if args.labels and not classes:
        raise BadInput("--labels needs a model with labels; `slopewatch mine` makes one")
    shown = [feature for name, kind in kinds.items() for feature in standard_features(name, kind)]
    used = [condition.feature for rule in setup.logic.rules for condition in rule.when]
    features = list(dict.fromkeys([*shown, *used, *classes]))
    labelled = classes if args.labels else {}

    history = load_records(setup).readings
    ends = [int(t) for r in history.values() if len(r) for t in (r.time.min(), r.time.max())]
    if ends and (max(ends) - min(ends)) // every > MAX_ROWS:
        raise BadInput(f"--every {args.every} would print more than {MAX_ROWS:,} rows")
    grid = _grid(min(ends), max(ends), every, setup.site.timezone) if ends else ()

    out.print_header(["time", *map(str, features), *(f"{feature}_label" for feature in labelled)])
    for times, values in feature_rows(kinds, history, features, grid):
        labels = [out.word_cells([*c.names, ""], c.label(values[f])) for f, c in labelled.items()]
        out.print_rows([out.time_cells(times), *map(out.number_cells, values.values()), *labels])
    return 0


def _grid(first: int, last: int, every: int, zone: ZoneInfo) -> Iterator[Ints]:
    """In chunks. Steps of a day or more follow the site's clock from a midnight."""
    if every < DAY:
        for start in range(-(-first // every) * every, last + 1, every * out.CHUNK):
            yield np.arange(start, min(start + every * out.CHUNK, last + 1), every)
        return
    midnight = datetime.combine(moment(first, zone).date(), time(), zone)
    midnight += timedelta(days=stamp(midnight) < first)
    steps = range((last - first) // every + 2)
    times = np.array([stamp(midnight + timedelta(milliseconds=every * step)) for step in steps])
    yield times[times <= last]
