"""Shows that a station costs no more as it ages. All sensors are simulated.

    python -m benchmarks.longevity years [--days 730] [--sets 10] [--every 6h]
    python -m benchmarks.longevity start

`years` turns a real Station, Writer and Outbox by hand, with no threads, ports or broker.
`start` runs `slopewatch run` on a week and on 180 days of a sensor that is read each second.
"""

import argparse
import logging
import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from agent import acts
from agent.clock import StationTime
from agent.commands import Command
from agent.memory import checkpoint, remember, retention_policy
from agent.outbox import Outbox
from agent.ports import Order, Polled, Received, Trouble
from agent.saving import CHECKPOINT_EVERY
from agent.site_file import load_setup
from agent.station import Outside, Station
from agent.store import rows
from agent.store.schema import open_store
from agent.store.writer import Writer
from firmware_bridge.epoch import Epoch, Fix
from firmware_bridge.meters import Sample
from rules.readings import Readings
from rules.times import DAY, SECOND, parse_duration
from rules.track import Track
from tests.agent.field.plot import Plot
from tests.rig import HandClock, write_site

PERIODS = 8


class Period(NamedTuple):
    day: int
    readings: int
    memory_mb: float
    cpu_ms_per_reading: float
    database_mb: float
    stored_rows: int
    window_rows: int


class Simulation:
    """Sets of a receiver, a wire, a gauge and a well on a creeping slope, with a broker."""

    def __init__(self, folder: Path, sets: int, every: str, keep: str) -> None:
        wired = f"port: /bus, register: 0, scale: 0.1, every: {every}"
        sensors = "".join(
            f"  G{n}: {{kind: gnss, port: /receiver{n}, azimuth: 0, every: {every}}}\n"
            f"  E{n}: {{kind: displacement, address: {3 * n + 1}, {wired}}}\n"
            f"  R{n}: {{kind: rain, address: {3 * n + 2}, {wired}}}\n"
            f"  W{n}: {{kind: level, address: {3 * n + 3}, {wired}}}\n"
            for n in range(sets)
        )
        rest = (
            "rules: [{name: wet week, level: yellow, when: [R0.rain_7d >= 60]}]\n"
            f"mqtt: {{url: 'mqtt://127.0.0.1:1883'}}\nretention: {{keep: {keep}}}\n"
        )
        self.setup = load_setup(write_site(folder, f"sensors:\n{sensors}{rest}"))
        self.clock, self.outbox = HandClock(), Outbox()
        self.readings = 0
        self._every = parse_duration(every)
        self._chance = random.Random(1)
        self._rain_mm = 0.0
        self._news: list[Polled | Trouble] = []
        self.writer = Writer(self.setup.site.database, 1, self.outbox, self._report, self.clock)
        self.writer.upkeep.follow(retention_policy(self.setup))
        outside = Outside(StationTime(self.clock), self, self.writer, self.outbox, 1)
        self.station = Station(self.setup, remember(self.setup), outside)
        self.outbox.connected()

    def poll(self, port: str, sensors: tuple[str, ...]) -> None:
        values = {"E": self._moved_mm(0.1), "R": self._rain_mm, "W": self._chance.gauss(3, 0.01)}
        self._news.append(Polled(sensors, tuple(Sample(values[name[0]]) for name in sensors)))

    def order(self, port: str, output: str, order: Order) -> None:
        raise AssertionError("this site has no relay")

    def run(self, duration: int) -> None:
        station = self.station
        for _ in range(duration // self._every):
            self.clock.elapsed += self._every
            self._rain_mm += self._chance.expovariate(0.2) * (self._chance.random() < 0.1)
            station.begin()
            for name in station.intake.sources:
                if name[0] == "G":
                    place = (0.0, self._moved_mm(2) / 1000, 0.0)
                    epoch = Epoch(station.now, 0, None, None, None, *place, Fix.FIXED, 1.0, 0.1)
                    station.hear(Received(name, [epoch], 0))
            station.finish()
            while self._news:
                station.hear(self._news.pop(0))
            station.finish()
            while self.writer.turn():
                pass
            while message := self.outbox.take():
                self.outbox.acknowledged(message)
            self.readings += len(station.intake.sources)

    def _moved_mm(self, noise_mm: float) -> float:
        return self._chance.gauss(0.2 * self.clock.elapsed / DAY, noise_mm)

    def _report(self, key: str, text: str | None) -> None:
        self._news.append(Trouble(key, text))


def years(folder: Path, days: int, sets: int, every: str, keep: str) -> Iterator[Period]:
    """A red is raised and cleared after the first period, so its readings are kept."""
    simulation = Simulation(folder, sets, every, keep)
    station, database = simulation.station, simulation.setup.site.database
    for period in range(PERIODS):
        began, before = time.process_time(), simulation.readings
        simulation.run(-(-days // PERIODS) * DAY)
        cpu_s = time.process_time() - began
        if period == 0:
            for action in ("raise", "clear"):
                acts.carry_out(station, Command(action, "benchmark"))
        with closing(open_store(database)) as db:
            pages, size, stored = db.execute(
                "SELECT page_count, page_size, (SELECT count(*) FROM readings) "
                "FROM pragma_page_count, pragma_page_size"
            ).fetchone()
            assert rows.last_id(db) == simulation.readings
        assert not station.faults.present, station.faults.present
        yield Period(
            simulation.clock.elapsed // DAY,
            simulation.readings,
            memory_mb("self", "VmRSS"),
            1000 * cpu_s / (simulation.readings - before),
            pages * size / 1e6,
            stored,
            sum(len(track.series) for track in station.pipeline.tracks.values()),
        )


def write_history(database: Path, seconds: int, end: int) -> None:
    """Of a wire E, read each second. Its checkpoint is as old as one can be."""
    first, covered = end - seconds * SECOND, seconds - CHECKPOINT_EVERY
    track = Track("displacement")
    for start in range(1, covered + 1, 200_000):
        number = np.arange(start, min(start + 200_000, covered + 1))
        track.add(Readings.of(first + number * SECOND, 100 + number % 3 / 10, SECOND))
        track.thin()
    with closing(open_store(database)) as db, db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            "INSERT INTO readings SELECT i, 1, i, 'E', ? + i * 1000, 100 + i % 3 / 10.0, "
            "1000, 0, 0, '' FROM n",
            (seconds, first),
        )
        rows.put_checkpoint(db, checkpoint({"E": track}, {}))
        rows.put_state(db, [("checkpoint", covered)])
        db.execute("PRAGMA journal_mode = WAL")


def start_up(folder: Path, repeats: int = 7) -> Iterator[tuple[int, float, float, float]]:
    """Days of history, the database's MB, and the median CPU seconds and peak MB of a start."""
    with ExitStack() as stack:
        plots, found = {}, {}
        for days in (180, 7):
            (folder / str(days)).mkdir()
            plots[days] = plot = Plot(folder / str(days), stack)
            plot.sensor("E", "displacement", 100, every="1s")
            write_history(plot.data / "station.db", days * 86_400, time.time_ns() // 10**6)
        for days, plot in [*plots.items()] * repeats:  # by turns, so that both meet the same load
            with plot.process() as process:
                velocity = plot.status().features["E.velocity_24h"].value
                measured = cpu_seconds(process.pid), memory_mb(process.pid, "VmHWM")
            assert velocity is not None, "the history was not taken up"
            found.setdefault(days, []).append(measured)
        for days, plot in plots.items():
            seconds, memory = map(median, zip(*found[days], strict=True))
            yield days, (plot.data / "station.db").stat().st_size / 1e6, seconds, memory


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_mb(process: int | str, field: str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["years", "start"])
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--every", default="6h")
    parser.add_argument("--keep", default="90d")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "years":
            print(*Period._fields, sep="\t")
            table = years(Path(folder), args.days, args.sets, args.every, args.keep)
        else:
            print("days", "database_mb", "cpu_seconds", "memory_mb", sep="\t")
            table = start_up(Path(folder))
        for row in table:
            print(*(round(number, 2) for number in row), sep="\t", flush=True)


if __name__ == "__main__":
    main()
