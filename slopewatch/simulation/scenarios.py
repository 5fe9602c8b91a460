"""Plays a scenario to a station, and tells what its level and its relays do."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from math import ceil
from pathlib import Path

from agent import snapshot
from agent.clock import FastClock, SystemClock
from agent.daemon import Daemon
from agent.site_file import Setup, load_setup
from agent.status import State
from rules.errors import BadInput
from rules.levels import RANK, Level
from rules.times import HOUR, SECOND, format_duration
from slopewatch.simulation.ground import Ground
from slopewatch.simulation.stand_ins import StandIns, stand_in

READINGS_A_SECOND = 15  # in real time and at green, which a small gateway can follow at red
SHORTEST_S = 0.3  # between readings; with less, a pause of this process looks like a dead sensor

Step = tuple[int, str, Callable[[Ground], None]]
_STORM: Step = (HOUR, "A storm begins: 48 mm an hour, for 5 hours.", Ground.start_storm)
_SLIDE: Step = (2 * HOUR, "The slope starts to move. It will fail in 5 hours.", Ground.start_moving)
SCENARIOS: dict[str, tuple[Step, ...]] = {
    "calm": (),
    "storm": (_STORM,),
    "collapse": (_STORM, _SLIDE),
}


def play(
    setup: Setup, scenario: str, speed: float, lasts: int, folder: Path, show: Callable[[str], None]
) -> None:
    wired = setup.site.wired
    if not wired:
        raise BadInput(f"{setup.path}: no sensor has a `port`; for files, use `slopewatch replay`")
    least_every = ceil(speed * max(SHORTEST_S, len(wired) / READINGS_A_SECOND)) * SECOND
    clock = FastClock(SystemClock().wall(), speed)
    ground = Ground(clock)
    with ExitStack() as stack:
        stand_ins = stand_in(setup, ground, clock, least_every, folder, stack)
        simulated = load_setup(stand_ins.site_file)
        daemon = Daemon(simulated, clock)
        loop = threading.Thread(target=daemon.run, daemon=True)
        loop.start()
        stack.callback(loop.join)
        stack.callback(daemon.stop)
        daemon.ask(snapshot.state)

        show(f"Simulated {scenario} at {setup.site.station}, {speed:g} times as fast, no broker.")
        if slowed := [name for name, sensor in wired.items() if sensor.interval < least_every]:
            show(f"To keep up, it reads {', '.join(slowed)} every {format_duration(least_every)}.")
        show(f"Meanwhile, try: slopewatch status {stand_ins.site_file}")
        show("That file also serves raise, ack, silence, clear, drill, maintenance and incident.")
        if simulated.site.page.listen != "off":
            show(f"Its page is at http://{simulated.site.page.listen}/")

        began = clock.ticks()

        def say(line: str) -> None:
            hours, minutes = divmod((clock.ticks() - began) // (60 * SECOND), 60)
            show(f"{hours:02}:{minutes:02}  {line}")

        watcher = Watcher(stand_ins, say)
        stack.callback(lambda: show(watcher.summary()))
        steps = list(SCENARIOS[scenario])
        while (elapsed := clock.ticks() - began) < lasts:
            if steps and elapsed >= steps[0][0]:
                _, line, act = steps.pop(0)
                act(ground)
                say(line)
            watcher.look(daemon.ask(snapshot.state))
            time.sleep(0.05)


class Watcher:
    """Says what has changed. A siren's blasts are told once for each level."""

    def __init__(self, stand_ins: StandIns, say: Callable[[str], None]) -> None:
        self._relays = stand_ins.relays
        self._say = say
        self._level: Level = "unknown"
        self._seen: set[Level] = set()
        self._faults: set[str] = set()
        self._closings = dict.fromkeys(self._relays, 0)
        self._told: set[str] = set()

    def look(self, state: State) -> None:
        if state.level != self._level:
            self._seen.add(state.level)
            self._level, self._told = state.level, set()
            self._say(": ".join((state.level.upper(), *state.reasons[:1])))
        for fault in state.faults:
            if fault.fault not in self._faults:
                self._say(f"Fault: {fault.text}")
        self._faults = {fault.fault for fault in state.faults}
        for name, relay in self._relays.items():
            before, self._closings[name] = self._closings[name], relay.closings[0]
            if self._closings[name] > before and name not in self._told:
                self._told.add(name)
                self._say(f"The relay of {name} closes.")

    def summary(self) -> str:
        counts = (f" Closings of {name}: {r.closings[0]}." for name, r in self._relays.items())
        highest = max(self._seen - {"unknown"}, key=RANK.__getitem__, default="unknown")
        return f"Highest level: {highest}.{''.join(counts)}"
