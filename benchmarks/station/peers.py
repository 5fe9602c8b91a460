"""The three programs at the same job and at the same time, each with its own device and broker."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from paho.mqtt.client import Client, MQTTMessage

from benchmarks.station.broker import Broker, subscribed
from benchmarks.station.contenders import CONTENDERS, Contender
from benchmarks.station.tables import figure, progress, spread, table, verdict
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister

# Both peers happen to retry 15 s after losing the broker, so at exactly 15 s chance would decide
# between no wait and a whole period. The outages lie evenly on both sides of that.
OUTAGES_S = (14.5, 15.5, 13.5, 16.5)
RESUME_WITHIN_S = 60
CATCH_UP_S = 4  # after the last program has resumed; what has not arrived by then is lost

CPU = "CPU, s/min"
WAKE_UPS = "Wake-ups a second"
LATENCY = "Poll to subscriber, median ms"
WRITES = "Disk writes, kB/min"
RESUMING = "Resuming after an outage of about 15 s, s"
LOST = "Polls lost in it"
START = "Start to first reading, s"
MEMORY = "Resident memory, MiB"
FIRST_MEMORY = "The same, on the very first start"

# How many times Slopewatch's figure ThingsBoard's must be.
MUST = {
    CPU: 20,
    WAKE_UPS: 100,
    LATENCY: 50,
    WRITES: 4,
    RESUMING: 4,
    LOST: None,
    START: 2,
    MEMORY: 1.25,
    FIRST_MEMORY: None,
}


class Lane:
    """One program, and all that is seen of it from outside."""

    def __init__(self, contender: Contender, cache: Path, work: Path, stack: ExitStack) -> None:
        self.contender = contender
        self.figures: dict[str, list[float]] = defaultdict(list)
        self.polled: list[float] = []  # when each poll reached the device
        self.heard: dict[int, float] = {}  # when each first reached the subscriber
        folder = work / contender.name
        folder.mkdir()
        values = [self._count_poll, *[partial(random.Random(1).gauss, 5000, 20)] * 3]
        registers = [SimulatedRegister(Register(1, n), value) for n, value in enumerate(values)]
        device = stack.enter_context(SimulatedBus({1: registers}, tcp=True))
        self.broker = stack.enter_context(Broker(folder))
        stack.enter_context(subscribed(self.broker, self._hear))
        modbus = int(device.port.rpartition(":")[2])
        self.process = contender.set_up(cache, folder, modbus, self.broker.port)

    def _count_poll(self) -> int:
        self.polled.append(time.monotonic())
        return len(self.polled) - 1

    def _hear(self, client: Client, message: MQTTMessage) -> None:
        now = time.monotonic()
        for poll in self.contender.polls_in(client, message):
            self.heard.setdefault(poll, now)

    def polls(self, start: float, end: float) -> list[int]:
        return [poll for poll, when in enumerate(self.polled) if start <= when < end]

    def start(self) -> float:
        """Returns the time until a reading of this run has reached the subscriber."""
        first, began = len(self.polled), time.monotonic()

        def arrivals() -> list[float]:
            return [when for poll, when in self.heard.copy().items() if poll >= first]

        self.process.start()
        try:
            self.process.wait_for(arrivals, "reading")
        except BaseException:
            self.process.stop()
            raise
        return min(arrivals()) - began


def run(cache: Path, work: Path, quick: bool) -> None:
    starts, windows, window_s, outages = (
        (2, 2, 15, OUTAGES_S[:2]) if quick else (4, 4, 60, OUTAGES_S)
    )
    with ExitStack() as stack:
        lanes = [Lane(contender, cache, work, stack) for contender in CONTENDERS]
        for lane in lanes:
            progress(f"Starting {lane.contender.name}")
            _time_starts(lane, starts)
        for lane in lanes:
            lane.start()
            stack.callback(lane.process.stop)
        time.sleep(5 if quick else 20)
        for number in range(windows):
            progress(f"Window {number + 1} of {windows}")
            _watch(lanes, window_s)
        for seconds in outages:
            progress(f"An outage of {seconds} s")
            _interrupt(lanes, seconds)
    names = [lane.contender.name for lane in lanes]
    table(
        "The peers' job",
        "Four Modbus TCP registers a second, stored and sent at once at QoS 1, on loopback. "
        f"The median (and range) of {windows} windows of {window_s} s, {starts} restarts and "
        f"{len(outages)} outages of {min(outages)} to {max(outages)} s. "
        "A ratio is the peer's median over Slopewatch's.",
        ["Measure", *names, *(f"{name} ratio" for name in names[1:]), "Must reach"],
        (_row(measure, lanes) for measure in MUST),
    )


def _time_starts(lane: Lane, count: int) -> None:
    """The first start makes the program's files and fills the page cache, so it is not timed."""
    lane.start()
    time.sleep(2)
    lane.figures[FIRST_MEMORY].append(lane.process.resident_mib())
    lane.process.stop()
    for _ in range(count):
        lane.figures[START].append(lane.start())
        lane.process.stop(patience_s=1)


def _watch(lanes: Sequence[Lane], seconds: float) -> None:
    before = [lane.process.cost() for lane in lanes]
    time.sleep(seconds)
    for lane, earlier in zip(lanes, before, strict=True):
        cost = lane.process.cost().since(earlier)
        polls = lane.polls(earlier.seconds, earlier.seconds + seconds - 1)
        delays = [lane.heard[poll] - lane.polled[poll] for poll in polls if poll in lane.heard]
        if not 0.8 < len(delays) / (seconds - 1) < 1.2:
            raise RuntimeError(f"{lane.contender.name} sent {len(delays)} polls in {seconds} s")
        lane.figures[CPU].append(cost.cpu_s / cost.seconds * 60)
        lane.figures[WAKE_UPS].append(cost.wake_ups / cost.seconds)
        lane.figures[LATENCY].append(median(delays) * 1000)
        lane.figures[WRITES].append(cost.written_bytes / 1000 / cost.seconds * 60)
        lane.figures[MEMORY].append(lane.process.resident_mib())


def _interrupt(lanes: Sequence[Lane], seconds: float) -> None:
    down, up = {}, {}
    for lane in lanes:
        down[lane] = time.monotonic()
        lane.broker.stop()
    for lane in lanes:
        time.sleep(max(down[lane] + seconds - time.monotonic(), 0))
        up[lane] = time.monotonic()
        lane.broker.start()

    def arrivals(lane: Lane) -> list[float]:
        """Of polls that cannot have been waiting in the broker."""
        later = lane.polls(down[lane] + 1, time.monotonic())
        return [lane.heard[poll] for poll in later if poll in lane.heard]

    for lane in lanes:
        lane.process.wait_for(partial(arrivals, lane), "reading after the outage", RESUME_WITHIN_S)
    time.sleep(CATCH_UP_S)
    for lane in lanes:
        resumed = min(arrivals(lane))
        lane.figures[RESUMING].append(resumed - up[lane])
        lane.figures[LOST].append(len({*lane.polls(down[lane], resumed)} - lane.heard.keys()))


def _row(measure: str, lanes: Sequence[Lane]) -> list[str]:
    ours, *theirs = (median(lane.figures[measure]) for lane in lanes)
    ratios = [figure(each / ours) if ours and measure != LOST else "" for each in theirs]
    must = MUST[measure]
    target = verdict(f"{must:g}", theirs[0] >= must * ours) if must else ""
    return [measure, *(spread(lane.figures[measure]) for lane in lanes), *ratios, target]
