"""Takes new models, and puts new settings on trial. It has a thread of its own."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from queue import Empty, Queue
from typing import Protocol, TypeVar

import msgspec

from agent.last_good import keep_last_good
from agent.remote.ledger import Ledger, digest, read_ledger, write_ledger
from agent.remote.protocol import ModelUpdate, Outcome, SettingsUpdate
from agent.remote.vetting import vet
from agent.site_file import Setup, parse_setup, read_site_file
from agent.station import Station
from rules.errors import BadInput
from rules.times import MINUTE

TRIAL = 5 * MINUTE
SHORTEST_TRIAL_S = 3.0  # time for a relay or a broker that will not answer to show it
LOOK_S = 0.2

Result = TypeVar("Result")


class Host(Protocol):
    """The daemon."""

    setup: Setup
    station: Station

    def later(self, job: Callable[[], object]) -> None: ...

    def ask(self, question: Callable[[Station], Result]) -> Result: ...

    def reconfigure(self, setup: Setup) -> None: ...

    def acknowledged_at(self) -> float:
        """When the present broker last acknowledged anything, on the monotonic clock."""


def answer(station: Station, about: str, reference: object, outcome: Outcome, why: str) -> None:
    summary = " ".join(filter(None, (f"Remote {about}", str(reference), f"{outcome}: {why}")))
    station.record("result", summary, about=about, reference=str(reference), outcome=outcome)


@dataclass(frozen=True)
class _Trial:
    update: SettingsUpdate
    setup: Setup
    fallback: Setup
    sensors: dict[str, int]  # those that worked before, and the time of their last usable reading
    relays: frozenset[str]
    began_s: float
    ends: int  # in the station's ticks


class Updates:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._data_dir = host.setup.site.data_dir
        self._queue: Queue[tuple[ModelUpdate | SettingsUpdate, str, bool] | None] = Queue(8)
        self._trial: _Trial | None = None
        self._unreadable = ""
        self.receipt_at = 0.0  # when the hub was last heard, on the monotonic clock
        try:
            self.ledger = read_ledger(self._data_dir)
        except BadInput as error:
            self.ledger, self._unreadable = Ledger(), str(error)
        threading.Thread(target=self._serve, name="updates", daemon=True).start()

    def offer(self, update: ModelUpdate | SettingsUpdate, signer: str, retained: bool) -> None:
        if self._queue.full():
            raise BadInput("too many changes are waiting")
        self._queue.put((update, signer, retained))

    def stop(self) -> None:
        if not self._queue.full():
            self._queue.put(None)

    def _serve(self) -> None:
        if self._unreadable:
            fault = f"{self._unreadable}; remote changes are refused until it is removed"
            self._host.later(lambda: (s := self._host.station).faults.set("ledger", fault, s.now))
        serial = self.ledger.settings_serial
        if self.ledger.on_trial:
            self._attempt(
                "config", serial, self._end_trial, "the station restarted during the trial"
            )
        while True:
            try:
                item = self._queue.get(timeout=LOOK_S if self._trial else None)
            except Empty:
                self._attempt("config", self.ledger.settings_serial, self._watch_trial)
                continue
            if item is None:
                return
            about = "model" if isinstance(item[0], ModelUpdate) else "config"
            self._attempt(about, item[0].serial, self._take, *item)

    def _attempt(self, about: str, serial: int, step: Callable[..., None], *given: object) -> None:
        try:
            step(*given)
        except Exception as error:  # whatever it was, the centre hears of it and can try again
            self._answer(about, serial, "refused", str(error) or type(error).__name__)

    def _take(self, update: ModelUpdate | SettingsUpdate, signer: str, retained: bool) -> None:
        is_model = isinstance(update, ModelUpdate)
        seen = self.ledger.model_serial if is_model else self.ledger.settings_serial
        if update.serial == seen and retained:
            return  # the broker repeats it at every connection
        if self._unreadable:
            raise BadInput(self._unreadable)
        if update.serial <= seen:
            raise BadInput(f"its serial is not above {seen}, which was already seen")
        if isinstance(update, ModelUpdate):
            self._take_model(update, signer)
        else:
            self._begin_trial(update, signer)

    def _take_model(self, update: ModelUpdate, signer: str) -> None:
        """Each set of settings that may soon be in force must be able to compute its features."""
        self._note(model_serial=update.serial)
        current, trial = self._host.setup, self._trial
        update.model.rules_for({name: s.kind for name, s in current.site.wired.items()})
        setup = parse_setup(current.content, current.path, update.model)
        if trial:
            fallback = parse_setup(trial.fallback.content, current.path, update.model)
            trial = replace(trial, setup=setup, fallback=fallback)
        self._note(model=update.model)
        self._trial = trial
        self._host.ask(lambda _: self._host.reconfigure(setup))
        keep_last_good(trial.fallback if trial else setup)
        self._answer("model", update.serial, "applied", f"{update.model.version}, from {signer}")

    def _begin_trial(self, update: SettingsUpdate, signer: str) -> None:
        if self._trial:
            self._end_trial(f"settings {update.serial} arrived during the trial")
        self._note(settings_serial=update.serial)
        old, content = self._host.setup, update.content.encode()
        vet(parse_setup(content, old.path, with_model=False), old, update.rotate)
        new = parse_setup(content, old.path, self.ledger.model)
        self._note(on_trial=True)

        def begin(station: Station) -> _Trial:
            sensors = {
                name: int(track.series.at[-1])
                for name, track in station.pipeline.tracks.items()
                if name in new.site.wired and station.pipeline.is_usable(name, station.now)
            }
            relays = frozenset(n for n, driver in station.drivers.items() if not driver.failures)
            self._host.reconfigure(new)
            answer(station, "config", update.serial, "trial", f"{new.version}, from {signer}")
            patience = max([TRIAL, *(4 * new.site.sensors[name].interval for name in sensors)])
            ends = station.ticks + patience
            return _Trial(update, new, old, sensors, relays, time.monotonic(), ends)

        self._trial = self._host.ask(begin)

    def _watch_trial(self) -> None:
        trial = self._trial
        if trial is None or time.monotonic() < trial.began_s + SHORTEST_TRIAL_S:
            return
        if self._host.setup.content != trial.setup.content:
            self._trial = None
            self._end_trial("the site file was reloaded at the station")
            return
        lacking, ticks = self._host.ask(
            lambda station: (self._lacking(trial, station), station.ticks)
        )
        if lacking and ticks >= trial.ends:
            self._end_trial(lacking)
        elif not lacking:
            try:
                replaces = digest(read_site_file(trial.setup.path))
                self._note(on_trial=False, settings=trial.update.content, replaces=replaces)
            except OSError as error:
                self._end_trial(f"they cannot be saved ({error})")
                return
            self._trial = None
            keep_last_good(trial.setup)
            self._answer("config", trial.update.serial, "applied", trial.setup.version)

    def _lacking(self, trial: _Trial, station: Station) -> str:
        """What the new settings have yet to prove."""
        if self._host.acknowledged_at() < trial.began_s:
            return "the broker was not reached"
        new, old = trial.setup.site, trial.fallback.site
        new_way = new.mqtt != old.mqtt and new.mqtt and old.mqtt and new.mqtt.url != old.mqtt.url
        if new_way and new.keys.hub and self.receipt_at < trial.began_s:
            return "the hub did not answer through the new broker"
        for name, last in trial.sensors.items():
            if station.pipeline.tracks[name].series.at[-1] <= last:
                return f"{name} gave no usable reading"
        lost = [n for n, driver in station.drivers.items() if n in trial.relays and driver.failures]
        return f"the relay of {lost[0]} did not answer" if lost else ""

    def _end_trial(self, why: str) -> None:
        trial, self._trial = self._trial, None
        if trial:
            self._host.ask(lambda _: self._host.reconfigure(trial.fallback))
        self._answer("config", self.ledger.settings_serial, "reverted", why)
        self._note(on_trial=False)

    def _note(self, **changes: object) -> None:
        ledger = msgspec.structs.replace(self.ledger, **changes)
        write_ledger(self._data_dir, ledger)
        self.ledger = ledger

    def _answer(self, about: str, serial: int, outcome: Outcome, why: str) -> None:
        self._host.later(lambda: answer(self._host.station, about, serial, outcome, why))
