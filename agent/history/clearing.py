"""A replay in which a person comes once a day to clear a red, and does so once that is allowed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy

from rules.alarm import Verdict
from rules.errors import BadInput
from rules.pipeline import Logic, Pipeline, batches
from rules.readings import Readings
from rules.times import DAY


def replay_clearing(
    logic: Logic, history: Mapping[str, Readings], outages: Sequence[tuple[int, int]] = ()
) -> Iterator[Verdict]:
    pipeline = Pipeline(logic)
    pipeline.outages = list(outages)
    visit = 0
    for end, piece in batches(history):
        while pipeline.alarm.judged < end:
            if pipeline.alarm.level != "red":
                # A copy runs ahead to find the next red, as a pipeline cannot go back.
                ahead = deepcopy(pipeline)
                verdicts = _advance(ahead, end, piece)
                if ahead.alarm.level != "red":
                    pipeline = ahead
                    yield from verdicts
                    break
                visit = verdicts[-1].time + DAY
            yield from _advance(pipeline, min(visit, end), piece)
            if visit <= end:
                visit += DAY
                with suppress(BadInput):  # refused while a red criterion holds
                    yield from pipeline.clear()


def _advance(pipeline: Pipeline, until: int, piece: Mapping[str, Readings]) -> list[Verdict]:
    times = [pipeline.alarm.judged, until]
    new = {name: r[slice(*r.time.searchsorted(times, "right"))] for name, r in piece.items()}
    return pipeline.advance(until, {name: r for name, r in new.items() if len(r)})
