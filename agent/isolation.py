"""Keeps an error in judging one sensor from stopping the others, or the siren.

That sensor counts as unusable and what it raised stands. It is tried again at each reading.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from rules.alarm import Alarm, Verdict
from rules.levels import UNKNOWN, Check
from rules.movement import Assessment
from rules.pipeline import Logic, Pipeline
from rules.readings import Bools, Ints, Readings
from rules.times import MINUTE
from rules.track import Track

AFRESH_AFTER = 10 * MINUTE  # a history that has not been judged for this long is given up


class IsolatingPipeline(Pipeline):
    def __init__(self, logic: Logic, alarm: Alarm, tracks: Mapping[str, Track]) -> None:
        self.failing: dict[str, tuple[str, int]] = {}  # by sensor: the error, and since when
        self.error: Exception | None = None  # the last, for whoever reports it
        self._whole = logic
        self._wary = False  # after an error, even the wording of a reason is not trusted
        super().__init__(logic, alarm, tracks)

    def advance(self, until: int, batches: Mapping[str, Readings]) -> list[Verdict]:
        for name in self.failing.keys() & batches.keys():
            self._try_again(name, until)
        return self._guarded(lambda: Pipeline.advance(self, until, batches), until, batches)

    def rejudge(self) -> list[Verdict]:
        return self._guarded(super().rejudge, self.alarm.judged, {})

    def _guarded(
        self, judge: Callable[[], list[Verdict]], until: int, batches: Mapping[str, Readings]
    ) -> list[Verdict]:
        level = self.alarm.level
        try:
            return judge()
        except Exception as error:
            self.error, self._wary = error, True
        self.alarm.judged = until = max(until, self.alarm.judged)
        for name in self.tracks:
            if cause := self._take_alone(name, batches.get(name)) or self._judge_alone(name):
                self.failing.setdefault(name, (repr(cause), until))
        self._leave_out_failing()
        try:
            self._lapses = self._all_lapses()
            super().rejudge()
        except Exception as error:  # no one sensor is to blame
            self._lapses = {}
            self.alarm.observe(until, self._standing([], 1), 0, f"Judging has failed: {error!r}")
        self.alarm.fall(until, self.logic.fall_after)
        return [self.alarm.verdict(until)] if self.alarm.level != level else []

    def _take_alone(self, name: str, readings: Readings | None) -> Exception | None:
        """The error may have come before this sensor's readings were taken, or from them."""
        track = self.tracks[name]
        try:
            if readings is not None and track.heard.time[-1] < readings.time[-1]:
                track.add(readings)
            track.lapses(self.alarm.judged)
        except Exception as error:
            self.tracks[name] = Track(track.kind)
            return error
        return None

    def _judge_alone(self, name: str) -> Exception | None:
        logic = replace(self._whole, kinds={name: self._whole.kinds[name]}, rules=())
        alarm = Alarm(judged=self.alarm.judged, cleared=self.alarm.cleared)
        now = np.array([alarm.judged])
        try:
            alone = Pipeline(logic, alarm, self.tracks)
            alone._checks(now, {name})
            values = alone.values(now)
            for rule in self._whole.rules:
                for condition in rule.when:
                    if condition.feature.sensor == name:
                        condition.judge(values(condition.feature))
        except Exception as error:
            return error
        return None

    def _try_again(self, name: str, now: int) -> None:
        if self._judge_alone(name) is None:
            del self.failing[name]
        elif abs(now - self.failing[name][1]) >= AFRESH_AFTER:
            self.tracks[name] = Track(self.tracks[name].kind)
            self.failing[name] = (self.failing[name][0], now)
        self._leave_out_failing()

    def _leave_out_failing(self) -> None:
        sound = [r for r in self._whole.rules if self.failing.keys().isdisjoint(r.sensors)]
        self.logic = replace(self._whole, rules=sound)
        self.movement = {n: each for n, each in self.movement.items() if n not in self.failing}

    def _standing(self, checks: list[Check], count: int) -> list[Check]:
        """Checks that hold up the causes for which none could be made."""
        made, unknown = {check.key for check in checks}, np.full(count, np.int8(UNKNOWN))
        causes = self.alarm.causes.items()
        return [Check(key, c.level, (), unknown, str) for key, c in causes if key not in made]

    def _checks(self, times: Ints, changed: set[str]) -> tuple[list[Check], dict[str, Bools]]:
        checks, usable = super()._checks(times, changed)
        if self._wary:
            checks = [replace(check, reason=partial(_reason, check)) for check in checks]
        return checks + self._standing(checks, len(times)) if self.failing else checks, usable

    def _usable(self, name: str, times: Ints) -> Bools:
        if name in self.failing:
            return np.zeros(len(times), bool)
        return super()._usable(name, times)

    def _assess(self, name: str, times: Ints) -> Assessment:
        if name in self.failing:
            return Assessment([], np.zeros(len(times)), lambda _: None)
        return super()._assess(name, times)


def _reason(check: Check, position: int) -> str:
    try:
        return check.reason(position)
    except Exception as error:
        return f"{check.key} holds; its figures cannot be given ({error!r})"
