"""Kills a real station at random, amid broker restarts, cut links and unplugged ptys.

    python -m benchmarks.torture [--kills 1000] [--seed 1]

Each life is `slopewatch run` in a process of its own, forked with its imports done so that the
kills fall on its work. It needs Mosquitto, and exits 1 if anything was lost.
"""

import argparse
import logging
import multiprocessing
import os
import random
import select
import shutil
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from agent import control
from agent.commands import Command
from agent.store import rows
from agent.store.schema import read_store
from slopewatch import cli
from tests.agent.field.plot import Plot
from tests.rig import Mosquitto, Subscriber, stored_rows, wait_for

LONGEST_LIFE_S = 0.5
WHILE_STARTING = 0.25  # the share of lives that are timed from the fork, not the first answer


class Cable:
    """Carries TCP to the broker. While it is cut, it swallows what either side sends."""

    def __init__(self, port: int) -> None:
        self.cut = False
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._carry, args=(near,), daemon=True).start()

    def _carry(self, near: socket.socket) -> None:
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            swallowed = False
            while self.cut or not swallowed:
                for end in select.select([near, far], [], [], 0.05)[0]:
                    if not (data := end.recv(65_536)):
                        return
                    swallowed |= self.cut
                    if not swallowed:
                        (far if end is near else near).sendall(data)


class Witness:
    """Notes what the station has stored or promised, while it lives."""

    def __init__(self, plot: Plot) -> None:
        self.readings: list[rows.Row] = []
        self.alarms: set[str] = set()
        self.latched = False
        self.counts: Counter[str] = Counter()
        self._plot = plot
        self._cleared_after: set[str] = set()

    def look(self) -> None:
        with suppress(sqlite3.Error), closing(read_store(self._plot.data / "station.db")) as db:
            self.readings += rows.rows_after(db, self.readings[-1].seq if self.readings else 0, -1)
            self.alarms |= {alarm.id for alarm in rows.latest_events(db, ["alarm"], 20)}
            latest = [event.fields() for event in rows.latest_events(db, ["alarm"], 1)]
            self.latched |= any(alarm["level"] == "red" for alarm in latest)

    def check_level(self) -> None:
        level = control.ask_status(self._plot.data).level
        self.counts["latched levels checked"] += self.latched
        self.counts["LOST latched levels"] += self.latched and level != "red"

    def command(self, action: str) -> None:
        self.latched &= action != "clear"
        if control.send(self._plot.data, Command(action, "torture")).ok:
            self.latched = action == "raise"
            self.counts[f"{action} commands"] += 1


def live(site: Path) -> None:
    logging.basicConfig(level=logging.ERROR)
    cli.main(["run", str(site)])


def torture(folder: Path, mosquitto: str, kills: int, seed: int) -> Counter[str]:
    chance = random.Random(seed)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["slopewatch.commands.run", "tests.agent.field.plot"])
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(mosquitto, folder))
        subscriber = stack.enter_context(Subscriber(broker.port))
        cable = stack.enter_context(closing(Cable(broker.port)))
        plot = Plot(folder, stack)
        plot.well(every="100ms")
        plot.sensor("R", "rain", every="100ms")
        plot.sensor("E", "displacement", 100, every="100ms")
        receiver = plot.receiver(every="100ms")
        plot.keys["mqtt"] = {"url": cable.url, "batch": "0s"}
        site, witness = plot.write(), Witness(plot)
        counts = witness.counts
        troubles = {
            "broker restarts": (broker.stop, broker.start),
            "cut links": (lambda: vars(cable).update(cut=True), lambda: vars(cable).update(cut=0)),
            "bus unpluggings": (plot.bus.unplug, plot.bus.plug),
            "receiver unpluggings": (receiver.unplug, receiver.plug),
            "floods": (lambda: plot.values.update(W=99), lambda: plot.values.update(W=1)),
        }
        present: set[str] = set()

        def meddle() -> None:
            receiver.write(plot.still(time.time_ns() // 10**6))
            for name, (begin, end) in troubles.items():
                if chance.random() < (0.04 if name in present else 0.012):
                    (end if name in present else begin)()
                    counts[name] += name not in present
                    present.symmetric_difference_update({name})
            with suppress(control.NotRunning, ValueError):  # killed before or during its answer
                witness.check_level()
                if chance.random() < 0.1:
                    witness.command(chance.choice(["raise", "clear"]))
                witness.look()

        def start() -> multiprocessing.process.BaseProcess:
            station = forks.Process(target=live, args=(site,))
            station.start()
            stack.callback(station.kill)
            return station

        for number in range(kills):
            station = start()
            if chance.random() > WHILE_STARTING:
                plot.status()
            killer = threading.Timer(chance.uniform(0, LONGEST_LIFE_S), station.kill)
            killer.start()
            while killer.is_alive():
                meddle()
                killer.join(0.02)
            station.join()
            counts["kills"] += 1
            counts["LOST lives, to a crash"] += station.exitcode != -9
            station._popen.close()  # its descriptors, which the stack would hold to the end
            if number % 100 == 99:
                print(f"{number + 1} kills", file=sys.stderr)

        for name in present:
            troubles[name][1]()
        station = start()
        plot.status()
        witness.check_level()
        witness.look()
        plot.bus.unplug()  # so that the backlog has an end
        with suppress(AssertionError):  # what has not arrived by then is counted below
            wait_for(lambda: "sensor E" in plot.faults() and not plot.status().unsent, 120)
            wait_for(lambda: len(subscriber.rows()) >= len(stored_rows(site)))
        station.terminate()
        station.join()
        audit(plot, witness, subscriber)
    return counts


def audit(plot: Plot, witness: Witness, subscriber: Subscriber) -> None:
    counts = witness.counts
    with closing(read_store(plot.data / "station.db")) as db:
        counts["LOST databases"] = db.execute("PRAGMA integrity_check").fetchone() != ("ok",)
        alarms = {event.id for event in rows.latest_events(db, ["alarm"])}
    counts["LOST databases"] += len(list(plot.data.glob("*damaged*")))
    stored, seen, arrived = (
        {
            repr(row._replace(reading=row.reading._replace(flags=int(row.reading.flags))))
            for row in r
        }
        for r in (stored_rows(plot.site), witness.readings, subscriber.rows())
    )
    announced = {alarm["id"] for alarm in subscriber.json("alarm")}
    counts["readings stored"], counts["alarms stored"] = len(stored), len(alarms)
    counts["LOST readings, from the store"] = len((seen | arrived) - stored)
    counts["LOST readings, on the way"] = len(stored - arrived)
    counts["LOST alarms, from the store"] = len(witness.alarms - alarms)
    counts["LOST alarms, on the way"] = len(alarms - announced)
    counts["alarms sent, but killed before they were stored"] = len(announced - alarms)


def losses(counts: Counter[str]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if name.startswith("LOST") and count}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    mosquitto = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    if not mosquitto:
        parser.error("install Mosquitto")
    with tempfile.TemporaryDirectory() as folder:
        counts = torture(Path(folder), mosquitto, args.kills, args.seed)
    for name, count in sorted(counts.items()):
        print(f"{count:8,} {name}")
    return int(bool(losses(counts)))


if __name__ == "__main__":
    sys.exit(main())
