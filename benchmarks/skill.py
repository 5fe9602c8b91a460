"""Warning skill on the public records: the scores in docs/mining.md.

python -m benchmarks.skill
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import sites

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOPEWATCH = [sys.executable, "-m", "slopewatch"]

# (site, target, split, mm/day)
CASES = [
    (sites.cleveland_corral, "toe", "2010-10-01", 10),
    (sites.cleveland_corral, "middle", "2010-10-01", 10),
    (sites.qili, "gnss", "2016-10-01", 1),
    (sites.qili, "gnss", "2017-01-01", 0.5),
]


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


def shown(share: float | None) -> str:
    return "–" if share is None else f"{share:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public records")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        skill(args.data.resolve(), Path(scratch))
