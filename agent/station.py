"""The one owner of the alarm and the siren. It decides in memory, and never waits.

Each turn of the loop is `begin`, then any news or command, then `finish`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import nan
from typing import Protocol

import msgspec

from agent.clock import StationTime
from agent.faults import Faults
from agent.intake import QUICKER, Intake, Taken
from agent.isolation import IsolatingPipeline
from agent.journal import Journal
from agent.memory import Memory, checkpoint
from agent.outbox import Outbox
from agent.ports import News, Order, Polled, Received, Switched, Trouble
from agent.saving import Saving, Store
from agent.siren import Driver
from agent.site_file import Setup, live_logic
from firmware_bridge.epoch import Fix, dated
from rules.alarm import Verdict
from rules.levels import RANK, Level
from rules.movement import Assessment
from rules.readings import Flag, Readings
from rules.times import MINUTE, NEVER, iso, roughly
from rules.trends import FIRST_READINGS


class Ports(Protocol):
    def poll(self, port: str, sensors: tuple[str, ...]) -> None: ...

    def order(self, port: str, output: str, order: Order) -> None: ...


@dataclass(frozen=True)
class Outside:
    """None of these ever blocks."""

    time: StationTime
    ports: Ports
    store: Store
    outbox: Outbox
    run: int


class Station:
    def __init__(self, setup: Setup, memory: Memory, outside: Outside) -> None:
        self.outside = outside
        self.standing = memory.standing
        self.journal = Journal(outside.run, outside.outbox.announce)
        # After a reboot, only a clock that has been set can say how long the station was down.
        self._gap_is_known = outside.time.resume(self.standing.anchor) or not memory.tracks
        self.now, self.ticks = outside.time.now(), outside.time.clock.ticks()
        self.faults = Faults(self.standing.faults, self.ticks)
        self._saving = Saving(outside.store, memory, self.ticks)
        self._build(setup, memory)
        down_from = self.standing.alarm.judged
        for key, text in memory.faults.items():
            self.faults.set(key, text, self.now)
        self._take_time()
        since = {}
        if down_from != NEVER:
            self.pipeline.outages.append((min(down_from, self.now), self.now))
            since["down_from"] = iso(min(down_from, self.now))
        self.record("start", f"Started, at {self.standing.alarm.level}", **since)
        self._record_versions()
        if down_from != NEVER:  # its sensors, or what it knew of them, may be gone
            self.issue(self.pipeline.rejudge())

    def reconfigure(self, setup: Setup) -> None:
        """Take new settings or a new model. Windows, alarm and timers carry on."""
        outages, intake, drivers = self.pipeline.outages, self.intake, self.drivers
        self.standing.zeros = intake.zeros
        self._build(setup, Memory(self.standing, self.pipeline.tracks, intake.carried))
        self.pipeline.outages = outages
        self.intake.take_over(intake)
        for name, driver in drivers.items():
            if driver.output == setup.site.relays.get(name):
                self.drivers[name] = driver
            else:
                self.faults.set(f"relay {name}", None, self.now)
        for key in dict(intake.faults()).keys() - dict(self.intake.faults()):
            self.faults.set(key, None, self.now)
        self._saving.checkpoint_now()
        self._record_versions()
        self.issue(self.pipeline.rejudge())

    def begin(self) -> None:
        """Read the clock, and judge what has fallen due."""
        self._take_time()
        if ended := [n for n, work in self.standing.maintenance.items() if work.until <= self.now]:
            for name in ended:
                del self.standing.maintenance[name]
            self.record("maintenance", f"Maintenance of {', '.join(ended)} has ended")
            self.mask()
        deadline = self.pipeline.deadline()
        if deadline is not None and deadline < self.now:
            self.issue(self.pipeline.advance(self.now - 1, {}))

    def hear(self, news: News) -> None:
        match news:
            case Polled():
                self._judge(self.intake.polled(news, self.now, self.ticks, self.level))
            case Received():
                last = news.epochs[-1] if news.epochs else None
                if last and last.time_ms and last.fix != Fix.NONE:
                    self.outside.time.hear(news.sensor, dated(last, self.now) or last.time_ms)
                self._judge(self.intake.received(news, self.now, self.ticks))
            case Switched() if driver := self.drivers.get(news.output):
                driver.switched(news, self.now)
                fault = f"{news.output}: {news.error}" if driver.failures > 1 else None
                self.faults.set(f"relay {news.output}", fault, self.now)
                if driver.is_news(news):
                    outcome = f"failed: {news.error}" if news.error else "done"
                    summary = f"Relay {news.output}: {news.order}, {outcome}"
                    self.record("relay", summary, output=news.output, ok=not news.error)
            case Trouble():
                self.faults.set(news.key, news.text, self.now)
                if news.key == "damage":  # the new database has neither windows nor settings
                    self.standing.settings = self.standing.model = ""
                    self._record_versions()
                    self._saving.checkpoint_now()

    def confirm(self, alarm: str, by: str) -> None:
        """That alarm has been delivered, as surely as the site's `confirm` asks."""
        response = self.standing.response
        if alarm == response.alarm and not response.confirmed:
            self.standing.response = response.but(confirmed=True)
            if RANK[self.level] >= RANK["yellow"]:
                self.record("confirmed", f"The {by} confirmed the {self.level} alarm", alarm=alarm)

    def finish(self) -> int:
        """Act on all that was decided. Returns how long the loop may sleep."""
        with self.guarded():
            poll = self.outside.ports.poll
            self._judge(self.intake.run_due(self.now, self.ticks, self.level, poll))
        needs_person = self.setup.site.confirm == "hub"
        response = self.standing.response
        times = [driver.drive(response, self.now, needs_person) for driver in self.drivers.values()]
        self._note_faults()
        self._store()
        times += [work.until for work in self.standing.maintenance.values()]
        if (deadline := self.pipeline.deadline()) is not None:
            times.append(deadline + 1)
        dues = (self.intake.next_due(), self._saving.release_due)
        times += [self.now + due - self.ticks for due in dues if due is not None]
        return max(min(times, default=self.now + MINUTE) - self.now, 0)

    def stop(self) -> None:
        """Sirens and lights go off. A barrier stays as it is."""
        for driver in self.drivers.values():
            driver.stop()
        self.record("stop", "Stopped")
        self._saving.checkpoint_now()
        self._saving.release_now()
        self._store()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """An error in here becomes a fault, since a station that keeps crashing sounds nothing."""
        try:
            yield
        except Exception as error:
            self.faults.internal(error, self.now)

    @property
    def revision(self) -> int:
        """Rises whenever the standing is stored."""
        return self._saving.revision

    @property
    def level(self) -> Level:
        return self.standing.alarm.level

    def record(self, kind: str, summary: str, **fields: object) -> None:
        self.journal.record(self.setup.site, self.now, kind, summary, **fields)

    def catch_up(self) -> None:
        """Before a command, which acts on the present."""
        self.issue(self.pipeline.advance(self.now, {}))

    def mask(self) -> None:
        """After a change to `standing.maintenance`."""
        masked = frozenset(self.standing.maintenance) & self.intake.sources.keys()
        for name in self.pipeline.masked - masked:
            self.intake.sources[name].zero.join = True
        self.catch_up()
        self.pipeline.masked = frozenset(masked)
        self.issue(self.pipeline.rejudge())

    def speed_mm_per_day(self) -> float:
        return max((float(each.speed_mm_per_day[-1]) for each in self._moving()), default=0.0)

    def forecast(self) -> dict[str, str] | None:
        """The earliest time of failure that any sensor gives, with its range."""
        with self.guarded():
            forecasts = (each.forecast(len(each.speed_mm_per_day) - 1) for each in self._moving())
            if first := min(filter(None, forecasts), default=None):
                return {key: iso(time) for key, time in first._asdict().items()}
        return None

    def issue(self, verdicts: Iterable[Verdict]) -> None:
        site, standing = self.setup.site, self.standing
        for time, level, reasons in map(msgspec.structs.astuple, verdicts):
            alarm = self.journal.record(
                site,
                time,
                "alarm",
                f"{level.upper()}{': ' * bool(reasons)}{'; '.join(reasons)}",
                level=level,
                previous=standing.response.level,
                reasons=reasons,
                model=standing.model or None,
                forecast=self.forecast(),
                maintenance=sorted(standing.maintenance),
            )
            standing.response = standing.response.announced(alarm, level, self.now)
            if standing.cap_references or RANK[level] >= RANK["yellow"]:
                with self.guarded():
                    earlier = standing.cap_references
                    latest = self.journal.alert(site, time, level, reasons, earlier)
                    standing.cap_references = () if level == "green" else (*earlier[-9:], latest)
            self._saving.release_now()
            if RANK[level] >= RANK["orange"]:  # without waiting out a slower interval
                for name in self.intake.sources:
                    self.intake.hurry(name, self.ticks, lasting=0)

    def _moving(self) -> list[Assessment]:
        movement = self.pipeline.movement
        return [movement[name] for name in movement.keys() - self.pipeline.masked]

    def _build(self, setup: Setup, memory: Memory) -> None:
        self.setup = setup
        self.intake = Intake(setup, self.ticks, self.standing.zeros, memory.carried)
        self.pipeline = IsolatingPipeline(live_logic(setup), self.standing.alarm, memory.tracks)
        self.pipeline.masked = frozenset(self.standing.maintenance.keys() & self.intake.sources)
        self.drivers = {
            name: Driver(output, partial(self.outside.ports.order, path, name))
            for path, port in setup.wiring.items()
            for name, output in port.outputs.items()
        }

    def _record_versions(self) -> None:
        setup, standing = self.setup, self.standing
        if setup.version != standing.settings:
            standing.settings = setup.version
            summary = f"Settings {setup.version} are in force"
            self.record("settings", summary, version=setup.version, content=setup.public_text())
        if (version := setup.model.version if setup.model else "") != standing.model:
            standing.model = version
            summary = f"Model {version} is in force" if version else "No model is in force"
            self.record("model", summary, version=version, content=setup.model)

    def _take_time(self) -> None:
        time = self.outside.time
        step = time.check()
        self.now, self.ticks = time.now(), time.clock.ticks()
        if not step:
            return
        self.pipeline.step_clock(step, self.now)
        self.standing.response = self.standing.response.clock_stepped(step)
        if step < 0:  # maintenance may end early, but never lasts longer than it was given
            for name, work in self.standing.maintenance.items():
                self.standing.maintenance[name] = msgspec.structs.replace(
                    work, until=work.until + step
                )
        self.faults.clock_stepped(step)
        for source in self.intake.sources.values():
            source.clock_stepped(step)
        for driver in self.drivers.values():
            driver.clock_stepped(step)
        self._saving.checkpoint_now()
        direction = "forward" if step > 0 else "back"
        self.record("clock", f"The clock stepped {direction} {roughly(abs(step))}", step_ms=step)

    def _judge(self, taken: Taken) -> None:
        if not taken:
            return
        unsynced = 0 if self.outside.time.is_set else Flag.UNSYNCED.value
        batches = {}
        for name, reading in taken:
            source = self.intake.sources[name]
            source.zero.join |= bool(unsynced and source.last is None and not self._gap_is_known)
            flags = unsynced | Flag.MAINTENANCE.value * (name in self.pipeline.masked)
            finished = self.intake.finish(name, reading, flags, partial(self._last_value, name))
            self._saving.taken.append((name, finished))
            batches[name] = Readings.from_rows([finished])
        alarm, known = self.standing.alarm, {*self.standing.alarm.causes}
        verdicts = self.pipeline.advance(self.now, batches)
        graver = any(alarm.causes[key].level == "red" for key in alarm.causes.keys() - known)
        if graver and not verdicts and self.standing.response.has_quietened(self.now):
            verdicts = [alarm.verdict(self.now)]  # red already, but now the slope may be going
        self.issue(verdicts)
        for name in batches.keys() & self.pipeline.movement:
            track = self.pipeline.tracks[name]
            if track.is_jumping():
                self.intake.hurry(name, self.ticks, lasting=MINUTE)
            elif 0 < track.series.count[-1] < FIRST_READINGS:  # to arm the criteria
                self.intake.hurry(name, self.ticks, lasting=0)
        if self.now < self.standing.response.silenced_until:
            response = self.standing.response.moving_at(self.speed_mm_per_day(), self.now)
            if response is not self.standing.response:
                self.standing.response = response
                self.record("silence", "The silence has ended: the slope moves markedly faster")
        self.intake.examine(taken, self.pipeline.tracks, self.now)

    def _last_value(self, name: str) -> float:
        series = self.pipeline.tracks[name].series
        return float(series.value(series.row(series.at[-1:]))[0]) if len(series) > 1 else nan

    def _note_faults(self) -> None:
        pipeline = self.pipeline
        if error := pipeline.error:
            pipeline.error = None
            self.faults.internal(error, self.now)
        faults = {**dict(self.intake.faults()), "clock": self.outside.time.fault()}
        for name, (cause, _) in pipeline.failing.items():
            faults[f"sensor {name}"] = f"{name}: cannot be judged ({cause}), so it is not used"
        for key, text in faults.items():
            self.faults.set(key, text, self.now)
        for key, text in self.faults.news(self.now, self.ticks):
            summary = f"Fault: {text}" if text else f"Fault ended: {key}"
            self.record("fault", summary, fault=key, active=bool(text))

    def _store(self) -> None:
        standing, mqtt = self.standing, self.setup.site.mqtt
        standing.zeros = self.intake.zeros
        standing.anchor = self.outside.time.anchor(standing.anchor)
        self._saving.save(
            self.ticks,
            standing,
            self.journal.take(),
            lambda: checkpoint(self.pipeline.tracks, self.intake.carried),
            mqtt.batch // QUICKER[self.level] if mqtt else None,
        )
