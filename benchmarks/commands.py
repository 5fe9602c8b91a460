"""Wall time and peak memory of the commands as users call them, on simulated inputs.

python -m benchmarks.commands              # every part
python -m benchmarks.commands mine decode  # only these

Inputs are made in a temporary folder, which needs about 1 GB. Output is thrown away.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from dataclasses import replace
from itertools import count
from multiprocessing import get_context
from pathlib import Path

from rules.times import DAY, HOUR, MINUTE, SECOND, format_duration

LOG_BYTES = 100_000_000
MINED = [(10 * MINUTE, 100_000), (10 * MINUTE, 1_000_000), (HOUR, 100_000), (HOUR, 1_000_000)]

Runs = Iterator[tuple[str, list[str]]]  # what the input is, and the command's words


def start(_args: argparse.Namespace) -> Runs:
    yield "", ["--help"]
    yield "", ["init", "-o", "site.yaml"]
    yield "The template", ["check", "site.yaml"]


def csv(args: argparse.Namespace) -> Runs:
    apart(write_csv, args.days * DAY // MINUTE, MINUTE, False)
    yield from history(f"{args.days:,} days of minutes, 2 sensors, CSV", args.days)


def store(args: argparse.Namespace) -> Runs:
    apart(write_store, args.days)
    yield from history(f"{args.days:,} days of minutes, 2 sensors, store", args.days)


def decode(_args: argparse.Namespace) -> Runs:
    for form in ("NMEA", "UBX"):
        apart(write_log, form)
        yield f"{LOG_BYTES // 10**6} MB of {form}", ["decode", "receiver.log"]


def mine(_args: argparse.Namespace) -> Runs:
    for every, rows in MINED:
        apart(write_csv, rows, every, True)
        for method in ("slopewatch", "paper"):
            words = ["mine", "site.yaml", "-o", "model.json", "--target", "E", "--method", method]
            yield f"{rows:,} rows every {format_duration(every)}, 4 sensors, `{method}`", words


PARTS = {part.__name__: part for part in (start, csv, store, decode, mine)}


def history(label: str, days: int) -> Runs:
    for command in ("readings", "features", "replay"):
        yield label, [command, "site.yaml"]
    split = f"{2001 + round(0.6 * days / 365)}-01-01"
    yield label, ["backtest", "site.yaml", "--split", split, "--velocity", "10"]


def apart(write: Callable[..., None], *args: object) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with get_context("fork").Pool(1) as pool:
        pool.apply(write, args)


def write_csv(rows: int, every: int, four_sensors: bool) -> None:
    from tests.miner import simulated

    slope = simulated.planted(0, -(-rows * every // DAY), every, week_mm=80)
    if four_sensors:
        moved = slope.readings["E"]
        level = simulated.trailing(slope.readings["R"].value, 20 * DAY // every) / 100
        more = {"F": replace(moved, value=moved.value / 2), "L": replace(moved, value=level)}
        kinds = {**slope.kinds, "F": "gnss", "L": "level"}
        slope = replace(slope, kinds=kinds, readings={**slope.readings, **more})
    simulated.site_file(slope, Path()).rename("site.yaml")


def write_store(days: int) -> None:
    from agent.site import DATABASE
    from agent.store.rows import Row, insert_readings
    from agent.store.schema import open_store
    from rules.readings import Reading
    from tests.miner import simulated

    readings = simulated.planted(0, days, MINUTE, week_mm=80).readings
    times, seq = readings["R"].time.tolist(), count(1)
    rain, moved = (found.value.round(3).tolist() for found in readings.values())
    noise = random.Random(0).gauss
    heights = (round(noise(0, 3), 1) for _ in times)
    taken = [
        (("R", Reading(time, mm, MINUTE, MINUTE)) for time, mm in zip(times, rain, strict=True)),
        (
            ("E", Reading(time, mm, MINUTE, detail=(round(mm, 1), 0.0, up, abs(up))))
            for time, mm, up in zip(times, moved, heights, strict=True)
        ),
    ]
    with closing(open_store(Path(DATABASE))) as db:
        db.execute("BEGIN")
        rows = (Row(1, next(seq), *each) for minute in zip(*taken, strict=True) for each in minute)
        insert_readings(db, rows, own=True)
        db.execute("COMMIT")
    Path("site.yaml").write_text(
        "station: simulated\ndata_dir: .\nsensors:\n"
        "  R: {kind: rain, port: /dev/ttyUSB0, profile: dfrobot-sen0575}\n"
        "  E: {kind: gnss, port: /dev/ttyACM0}\n"
    )


def write_log(form: str) -> None:
    from firmware_bridge.simulators.receiver import nmea_epoch, ubx_epoch
    from tests.miner.simulated import START

    epoch = nmea_epoch if form == "NMEA" else ubx_epoch
    with Path("receiver.log").open("wb") as log:
        for second in count():
            log.write(epoch(START + second * SECOND, second / 1000, second % 7, second % 5))
            if log.tell() >= LOG_BYTES:
                return


def measure(words: list[str]) -> str:
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as said:
        command = [sys.executable, "-m", "slopewatch", *words]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            said.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{said.read()}")
    wall_s, cpu_s = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{wall_s:.2f} | {cpu_s:.2f} | {usage.ru_maxrss >> 10:,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--days", type=int, default=3653, help="of one-minute readings")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"{min(unknown)} is not one of {', '.join(PARTS)}")
    print("| Command | Input | Seconds | CPU seconds | Peak MiB |\n" + "|---" * 5 + "|")
    for name in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for label, words in PARTS[name](args):
                print(f"| `{words[0]}` | {label} | {measure(words)} |", flush=True)


if __name__ == "__main__":
    main()
