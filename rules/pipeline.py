"""Readings in, verdicts out. The station feeds it one reading at a time, a replay many thousands.

It judges whenever a reading arrives and whenever one falls overdue, and at no other time. Those
instants depend on the readings alone, which is why any batching gives the same verdicts.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_, or_

import numpy as np

from rules.alarm import Alarm, Verdict
from rules.conditions import Rule
from rules.errors import BadInput
from rules.features import Feature, Values
from rules.levels import CLEAR, HOLDS, UNKNOWN, Check
from rules.movement import Assessment, Criteria, assess_track
from rules.readings import MOVEMENT, Bools, Ints, Kind, Readings
from rules.times import HOUR, MINUTE, NEVER
from rules.track import Track, in_order

WARM_UP = 5 * MINUTE  # after a restart, before a sensor that has not answered counts as silent
BATCH = 50_000


@dataclass(frozen=True)
class Logic:
    """All that a site and its model say about judging."""

    kinds: Mapping[str, Kind]
    rules: Sequence[Rule] = ()
    criteria: Mapping[str, Criteria] = field(default_factory=dict)  # where not the defaults
    fall_after: int = HOUR

    @property
    def eyes(self) -> list[str]:
        """The station can see while one of these sensors is usable."""
        moving = [name for name, kind in self.kinds.items() if kind in MOVEMENT]
        return moving or [name for name, kind in self.kinds.items() if kind != "power"]


class Pipeline:
    def __init__(
        self, logic: Logic, alarm: Alarm | None = None, tracks: Mapping[str, Track] | None = None
    ) -> None:
        self.logic = logic
        self.alarm = alarm or Alarm()
        kept = {n: t for n, t in (tracks or {}).items() if t.kind == logic.kinds.get(n)}
        self.tracks = {name: kept.get(name) or Track(kind) for name, kind in logic.kinds.items()}
        self.masked: frozenset[str] = frozenset()  # sensors under maintenance
        self.outages: list[tuple[int, int]] = []  # when the station itself was down
        self.checks: list[Check] = []  # as last judged: read them at position -1
        self.movement: dict[str, Assessment] = {}  # likewise
        self._lapses = self._all_lapses()

    def advance(self, until: int, batches: Mapping[str, Readings]) -> list[Verdict]:
        """Take the readings up to `until`, and judge all that has happened by then."""
        judged = self.alarm.judged
        for name, readings in batches.items():
            self.tracks[name].add(readings)
            self._lapses[name] = self.tracks[name].lapses(judged)
        changed = {*batches}
        instants = [readings.time for readings in batches.values()]
        for name, lapse in self._due(judged):
            if lapse <= until:
                changed.add(name)
                instants.append(np.array([lapse]))
        verdicts = self._judge(_distinct(instants), changed) if instants else []
        for name in batches:
            self.tracks[name].thin()
        self.alarm.judged = max(until, judged)
        return verdicts + self.alarm.fall(until, self.logic.fall_after)

    def deadline(self) -> int | None:
        """When to `advance` if no reading comes first."""
        times = [lapse for _, lapse in self._due(self.alarm.judged)]
        fall = self.alarm.next_fall(self.logic.fall_after)
        return min(times if fall is None else [*times, fall], default=None)

    def rejudge(self) -> list[Verdict]:
        """Judge the present again, after a change to the logic or to what is masked."""
        return self._judge(np.array([self.alarm.judged]), {*self.tracks})

    def clear(self) -> list[Verdict]:
        """A person ends the alarm. After this, only new movement raises red."""
        now = np.array([self.alarm.judged])
        checks, usable = self._checks(now, {*self.tracks})
        recent = (c for c in checks if all(usable[name][0] for name in c.sensors))
        holding = [check for check in recent if check.state[0] == HOLDS]
        for check in holding:
            if check.level == "red":
                raise BadInput(f"red still holds. {check.reason(0)}")
        self.alarm.clear(self.alarm.judged, [check.key for check in holding])
        return self.rejudge()

    def step_clock(self, by: int, now: int) -> None:
        """The clock has stepped, and now says `now`. Time that it skipped is no silence."""
        self.alarm.step_clock(by)
        if by < 0:
            for track in self.tracks.values():
                track.rewind(self.alarm.judged, -by)
        self.outages = [(self.alarm.judged, now)]
        self._lapses = self._all_lapses()

    def is_usable(self, name: str, time: int) -> bool:
        return bool(self._usable(name, np.array([time]))[0])

    def values(self, times: Ints) -> Callable[[Feature], Values]:
        """Computes features at those times, each once."""
        known: dict[Feature, Values] = {}

        def value(feature: Feature) -> Values:
            if (found := known.get(feature)) is None:
                found = known[feature] = feature.compute(self.tracks[feature.sensor].series, times)
            return found

        return value

    def _usable(self, name: str, times: Ints) -> Bools:
        series = self.tracks[name].series
        if name in self.masked:
            return np.zeros(len(times), bool)
        return series.current(times, series.row(times))

    def _all_lapses(self) -> dict[str, list[int]]:
        return {name: t.lapses(self.alarm.judged) for name, t in self.tracks.items()}

    def _due(self, after: int) -> Iterator[tuple[str, int]]:
        for name, lapses in self._lapses.items():
            yield from ((name, lapse) for lapse in lapses if lapse > after)
        for _, end in self.outages:
            if (warm := end + WARM_UP) > after:
                for name, track in self.tracks.items():
                    if track.kind in MOVEMENT and track.heard.silent(np.array([warm]))[0]:
                        yield name, warm

    def _judge(self, times: Ints, changed: set[str]) -> list[Verdict]:
        self.checks, usable = self._checks(times, changed)
        eyes = self.logic.eyes
        sighted = reduce(or_, [usable[name] for name in eyes] or [times < NEVER])
        blind = f"No usable reading from {' or '.join(eyes) or 'any sensor'}"
        moments = [0]
        if len(times) > 1:
            states = np.array([sighted, *(check.state for check in self.checks)])
            moments += (np.flatnonzero((states[:, 1:] != states[:, :-1]).any(0)) + 1).tolist()
        verdicts = []
        for position in moments:
            time = int(times[position])
            verdicts += self.alarm.fall(time - 1, self.logic.fall_after)
            verdicts += self.alarm.observe(
                time, self.checks, position, "" if sighted[position] else blind
            )
        return verdicts

    def _checks(self, times: Ints, changed: set[str]) -> tuple[list[Check], dict[str, Bools]]:
        usable = {name: self._usable(name, times) for name in self.tracks}
        values = self.values(times)
        checks = [self._after_clear(rule.check(values), times) for rule in self.logic.rules]
        for name, kind in self.logic.kinds.items():
            if kind in MOVEMENT:
                if name in changed or name not in self.movement:
                    self.movement[name] = self._assess(name, times)
                    checks += self.movement[name].checks
                else:
                    checks += [_carried(check, len(times)) for check in self.movement[name].checks]
        return [self._on_usable_data(check, usable) for check in checks], usable

    def _assess(self, name: str, times: Ints) -> Assessment:
        track = self.tracks[name]
        silent = track.heard.silent(times)
        for start, end in self.outages:
            if start < times[-1] and times[0] < end + WARM_UP:
                silent &= (times <= start) | (times >= end + WARM_UP)
        criteria = self.logic.criteria.get(name) or Criteria()
        return assess_track(name, track, criteria, times, silent, self.alarm.cleared)

    def _after_clear(self, check: Check, times: Ints) -> Check:
        """A red rule that a person has cleared needs a newer reading to hold again."""
        if check.level != "red":
            return check
        every_series = [self.tracks[name].series for name in check.sensors]
        newest = np.max([series.at[series.row(times)] for series in every_series], axis=0)
        stale = (check.state == HOLDS) & (newest <= self.alarm.cleared)
        return replace(check, state=np.where(stale, UNKNOWN, check.state))

    def _on_usable_data(self, check: Check, usable: Mapping[str, Bools]) -> Check:
        """A check is clear only while its sensors are usable, and a masked one says nothing."""
        if not self.masked.isdisjoint(check.sensors):
            return replace(check, state=np.full_like(check.state, UNKNOWN))
        seen = reduce(and_, [usable[name] for name in check.sensors])
        if np.count_nonzero(seen) == len(seen):
            return check
        return replace(check, state=np.where((check.state == CLEAR) & ~seen, UNKNOWN, check.state))


def _distinct(instants: list[Ints]) -> Ints:
    """In order. `np.unique` is slower, and loads a megabyte of masked-array code."""
    times = np.concatenate(instants)
    times.sort(kind="stable")  # merges the ordered runs
    is_new = np.ones(len(times), bool)
    is_new[1:] = times[1:] != times[:-1]
    return times[is_new]


def _carried(check: Check, count: int) -> Check:
    """A check whose sensor has nothing new stands as it last did."""
    last = len(check.state) - 1
    state = check.state[last:].repeat(count)
    return Check(check.key, check.level, check.sensors, state, lambda _: check.reason(last))


def batches(history: Mapping[str, Readings]) -> Iterator[tuple[int, dict[str, Readings]]]:
    """A history in pieces for `Pipeline.advance`, each with the time at which it ends."""
    history = {name: in_order(readings) for name, readings in history.items() if len(readings)}
    done = dict.fromkeys(history, 0)
    while left := {n: r.time[done[n] :] for n, r in history.items() if done[n] < len(r)}:
        full = [int(times[BATCH]) for times in left.values() if len(times) > BATCH]
        until = min(full) if full else max(int(times[-1]) for times in left.values())
        piece = {}
        for name, times in left.items():
            if count := int(times.searchsorted(until, "right")):
                piece[name] = history[name][done[name] : done[name] + count]
                done[name] += count
        yield until, piece


def replay(
    logic: Logic, history: Mapping[str, Readings], outages: Sequence[tuple[int, int]] = ()
) -> Iterator[Verdict]:
    """Each change of level that a station would have issued, with nobody there to clear a red."""
    pipeline = Pipeline(logic)
    pipeline.outages = list(outages)
    for until, piece in batches(history):
        yield from pipeline.advance(until, piece)
