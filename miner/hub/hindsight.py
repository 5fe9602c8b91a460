"""What a change of settings or model would have done to a station's past warnings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from agent.records import Records
from rules.alarm import Alarm, Verdict
from rules.levels import RANK, Check, Raised
from rules.pipeline import Logic, Pipeline, batches
from rules.times import iso, roughly

MAX_LISTED = 20

Spell = tuple[int, int]


@dataclass(frozen=True)
class Hindsight:
    readings: int
    warnings: int  # a warning is an unbroken time at or above a level
    lost: list[tuple[int, Raised]]
    delayed: list[tuple[int, Raised, int]]  # and by how long
    added: list[tuple[int, Raised]]

    @property
    def summary(self) -> str:
        if not self.readings:
            return "Past warnings: no readings are on record to try it on"
        return (
            f"Past warnings, from {self.readings:,} readings: of {self.warnings}, "
            f"{len(self.lost)} lost and {len(self.delayed)} delayed; {len(self.added)} added"
        )

    def lines(self) -> Iterator[str]:
        yield self.summary
        for listed in (
            [f"LOST     {level} of {iso(time)}" for time, level in self.lost],
            [f"DELAYED  {level} of {iso(t)}, by {roughly(by)}" for t, level, by in self.delayed],
            [f"added    {level} at {iso(time)}" for time, level in self.added],
        ):
            yield from (f"  {line}" for line in listed[:MAX_LISTED])
            if len(listed) > MAX_LISTED:
                yield f"  …and {len(listed) - MAX_LISTED} more"


class _Unlatched(Alarm):
    """Nobody clears a red in a replay, and one that stayed would hide every later warning."""

    def observe(
        self, time: int, checks: Sequence[Check], position: int, blind: str
    ) -> list[Verdict]:
        verdicts = super().observe(time, checks, position, blind)
        for cause in self.causes.values():
            cause.latched = False
        return verdicts


def compare(old: Logic, new: Logic, records: Records) -> Hindsight:
    """The gravest first."""
    before = _verdicts(old, records)
    after = before if new == old else _verdicts(new, records)
    lost, delayed, added, warnings = [], [], [], 0
    for level in reversed(get_args(Raised)):
        were, would = _spells(before, level), _spells(after, level)
        warnings += len(were)
        for start, end in were:
            first = next((s for s, e in would if s <= end and start <= e), None)
            if first is None:
                lost.append((start, level))
            elif first > start:
                delayed.append((start, level, first - start))
        added += [(s, level) for s, e in would if not any(s <= b and a <= e for a, b in were)]
    return Hindsight(sum(map(len, records.readings.values())), warnings, lost, delayed, added)


def _verdicts(logic: Logic, records: Records) -> list[Verdict]:
    pipeline = Pipeline(logic, _Unlatched())
    pipeline.outages = list(records.outages)
    history = {name: found for name, found in records.readings.items() if name in logic.kinds}
    return [each for until, piece in batches(history) for each in pipeline.advance(until, piece)]


def _spells(verdicts: Sequence[Verdict], level: Raised) -> list[Spell]:
    spells, start = [], None
    for verdict in verdicts:
        if RANK[verdict.level] >= RANK[level]:
            start = verdict.time if start is None else start
        elif start is not None:
            spells.append((start, verdict.time))
            start = None
    return spells if start is None else [*spells, (start, 2**62)]
