"""Warning skill on the public records, and the cost of `mine` on simulated ones.

python -m benchmarks.skill            # the scores in docs/mining.md
python -m benchmarks.skill --scale    # time and memory, from files to a model
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rules.times import DAY, HOUR, MINUTE, format_duration
from tests import sites
from tests.miner import simulated

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOPEWATCH = [sys.executable, "-m", "slopewatch"]

# (site, target, split, mm/day)
CASES = [
    (sites.cleveland_corral, "toe", "2010-10-01", 10),
    (sites.cleveland_corral, "middle", "2010-10-01", 10),
    (sites.qili, "gnss", "2016-10-01", 1),
    (sites.qili, "gnss", "2017-01-01", 0.5),
]
SIZES = [(10 * MINUTE, 100_000), (10 * MINUTE, 1_000_000), (HOUR, 100_000), (HOUR, 1_000_000)]


def skill(data: Path, folder: Path) -> None:
    site = folder / "site.yaml"
    for write, target, split, velocity in CASES:
        site.write_text(write(data))
        options = ["--target", target, "--split", split, "--velocity", str(velocity)]
        command = [*SLOPEWATCH, "backtest", str(site), *options, "--horizon", "3d", "--json"]
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"\n{found['station']} {' '.join(options)}: {found['rows']:,} rows, ", end="")
        print(f"{found['true_rows']} true, {found['storms']} storms\n")
        print("| Method | CSI | 5–95% | POD | FAR | Onsets warned | False episodes a year |")
        print("|---" * 7 + "|")
        for name, score in found["methods"].items():
            cells = [
                f"`{name}`",
                shown(score["csi"]),
                "–".join(map(shown, score["csi_interval"] or ())),
                shown(score["pod"]),
                shown(score["far"]),
                f"{score['onsets_warned']} of {score['onsets']}",
                f"{score['false_episodes_per_year']:.1f}",
            ]
            print(f"| {' | '.join(cells)} |")


def scale(folder: Path) -> None:
    print("| Rows | Every | Method | Seconds | CPU seconds | Peak MiB |\n" + "|---" * 6 + "|")
    for every, rows in SIZES:
        # Made in a child, since a process's peak memory starts from its parent's.
        if os.fork() == 0:
            slope = simulated.planted(0, -(-rows * every // DAY), every, week_mm=80)
            moved = slope.readings["E"]
            level = simulated.trailing(slope.readings["R"].value, 20 * DAY // every) / 100
            more = {"F": replace(moved, value=moved.value / 2), "L": replace(moved, value=level)}
            kinds = {**slope.kinds, "F": "gnss", "L": "level"}
            slope = replace(slope, kinds=kinds, readings={**slope.readings, **more})
            simulated.site_file(slope, folder).rename(folder / "scale.yaml")
            os._exit(0)
        os.wait()
        for method in ("slopewatch", "paper"):
            words = ["mine", folder / "scale.yaml", "-o", folder / "m.json", "--method", method]
            words += ["--target", "E"]
            start = time.perf_counter()
            child = subprocess.Popen([*SLOPEWATCH, *words], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise SystemExit(f"mine failed on {rows:,} rows")
            print(
                f"| {rows:,} | {format_duration(every)} | `{method}` "
                f"| {time.perf_counter() - start:.1f} | {usage.ru_utime + usage.ru_stime:.1f} "
                f"| {usage.ru_maxrss >> 10} |"
            )


def shown(share: float | None) -> str:
    return "–" if share is None else f"{share:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public records")
    parser.add_argument("--scale", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scale(Path(scratch)) if args.scale else skill(args.data.resolve(), Path(scratch))
