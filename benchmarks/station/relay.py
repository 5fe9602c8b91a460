"""The time from the byte that decides on red to the frame that closes the siren's relay.

The real job gains an extensometer and a red rule on it. Its step is too small for screening to
hold, so one Modbus reply decides, after passing through the movement criteria and the model.
"""

import random
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from agent.commands import Command
from agent.control import NotRunning, ask_status, send
from benchmarks.station import slope
from benchmarks.station.centre import centre
from benchmarks.station.contenders import station
from benchmarks.station.processes import Process
from benchmarks.station.tables import figure, progress, table, verdict
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay

DAYS = 365
STEP_MM = 1.5
EVACUATION_S = 30  # no other pattern has so long a blast
BACKLOG = 5000  # a trial counts as under load if this many readings still wait after it


class Trials:
    def __init__(self, data_dir: Path) -> None:
        self.relay = SimulatedRelay()
        self._data_dir = data_dir
        self._stepped = False
        self._replies: list[float] = []  # when each that showed the step was made

    def extension_mm(self) -> float:
        if not self._stepped:
            return 0.0
        self._replies.append(time.monotonic())
        return STEP_MM

    def is_green(self) -> bool:
        with suppress(NotRunning):
            return ask_status(self._data_dir).level == "green"
        return False

    def once(self, process: Process) -> float:
        """In milliseconds."""
        time.sleep(random.uniform(0, 0.1))
        self._replies.clear()
        self.relay.pulses.clear()
        self._stepped = True

        def blasts() -> list[float]:
            return [when for when, _, seconds in self.relay.pulses if seconds > EVACUATION_S]

        process.wait_for(blasts, "siren")
        delay_s = blasts()[0] - self._replies[0]
        self._stepped = False
        time.sleep(0.12)
        process.wait_for(lambda: send(self._data_dir, Command("clear", "benchmark")).ok, "clear")
        return 1000 * delay_s


def run(cache: Path, work: Path, quick: bool) -> None:
    count, data_dir = 100 if quick else 300, work / "data"
    progress(f"Storing {DAYS} days")
    stored = slope.store_past(data_dir, slope.KINDS | {"EX01": "displacement"}, DAYS)
    trials = Trials(data_dir)
    wire = SimulatedRegister(Register(1, 0, scale=0.01), trials.extension_mm)
    with (
        slope.devices(trials.relay) as site,
        SimulatedBus({1: wire}) as bus,
        centre(work) as far_end,
    ):
        sensor = {"kind": "displacement", "port": bus.port, "register": 0, "scale": 0.01}
        site["sensors"]["EX01"] = sensor | {"unit": "mm", "every": "100ms"}
        site["rules"] = [{"name": "trial", "level": "red", "when": ["EX01.displacement > 1"]}]
        process = station(cache, work, site | far_end.site)
        progress("Trials at rest")
        with process:
            process.wait_for(trials.is_green, "green")
            at_rest = [trials.once(process) for _ in range(count)]
        draining: list[float] = []
        peak = 0.0
        while (before := len(draining)) < count:
            progress(f"Trials while the backlog drains: {before} of {count}")
            slope.mark_unsent(data_dir)
            sent = far_end.messages["readings"]
            with process:
                process.wait_for(lambda sent=sent: far_end.messages["readings"] > sent, "backlog")
                process.wait_for(trials.is_green, "green")
                while len(draining) < count:
                    delay = trials.once(process)
                    if ask_status(data_dir).unsent < BACKLOG:
                        break
                    draining.append(delay)
                peak = max(peak, process.resident_mib("VmHWM"))
            if len(draining) == before:
                raise RuntimeError("the backlog drained before a trial was over")
    table(
        "From the deciding byte to the relay frame",
        "The real job, and an extensometer whose Modbus reply makes a red rule hold. The relay "
        f"has a pty of its own, which takes no time to send. The backlog is {stored:,} readings, "
        f"drained over TLS as fast as loopback takes them, in {figure(peak)} MiB at most.",
        ["Milliseconds", "Trials", "Median", "p99", "Longest", "Target"],
        [_row("At rest", at_rest), _row(f"While {DAYS} days drain", draining)],
    )


def _row(name: str, delays: list[float]) -> list[str]:
    half, p99, longest = np.percentile(delays, [50, 99, 100], method="inverted_cdf")
    figures = map(figure, (len(delays), half, p99, longest))
    return [name, *figures, verdict("p99 under 50", p99 < 50)]
