"""The station, with a thinned series and restarts, must judge exactly as a replay does."""

from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rules.levels import HOLDS
from rules.pipeline import Logic, Pipeline
from rules.readings import Flag, Readings
from rules.times import DAY, HOUR, MINUTE, SECOND
from rules.track import Track
from tests.slopes import START, assessed

LOGIC = Logic({"S": "gnss"})
COUNT = 6000


def eventful(rng, every):
    """Jittered readings with gaps, bursts, joins, spikes, steps and spells of acceleration."""
    spacing = every * rng.uniform(0.9, 1.1, COUNT)
    spacing[rng.integers(COUNT, size=8)] *= rng.uniform(3, 300, 8)
    burst = rng.integers(COUNT)
    spacing[burst : burst + 100] /= 20
    change = np.zeros(COUNT)
    for length in rng.integers(10, 2500, 5):
        start = rng.integers(COUNT - length)
        size = rng.choice([-300, 20, 100, 2000])
        change[start : start + length] += size / np.arange(length + 2, 2, -1)
    change[rng.integers(COUNT, size=6)] += rng.choice([-2000, -60, 150, 700], 6)
    value = change.cumsum() + rng.normal(0, rng.choice([0.2, 2]), COUNT)
    value[rng.integers(COUNT, size=10)] += 400
    value[rng.integers(COUNT, size=10)] = np.nan
    flags = np.where(rng.random(COUNT) < 1 / 3000, Flag.JOIN.value, 0)
    time = START + np.maximum(spacing.astype(int), 1).cumsum()
    return Readings.of(time, value, every, flags=flags)


def summary(found, position):
    reasons = [c.reason(position) for c in found.checks if c.state[position] == HOLDS]
    states = [c.state[position] for c in found.checks]
    return states, reasons, found.speed_mm_per_day[position], found.forecast(position)


@settings(max_examples=20)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [100, SECOND, 7 * SECOND, MINUTE, 7 * MINUTE, 90 * SECOND, HOUR, 25 * HOUR, DAY]
    ),
)
def test_batch_size_thinning_and_restarts_change_nothing(seed, every):
    rng = np.random.default_rng(seed)
    readings = eventful(rng, every)
    whole = assessed(readings, "gnss")
    expected = Pipeline(LOGIC).advance(int(readings.time[-1]), {"S": readings})

    pipeline, issued, done = Pipeline(LOGIC), [], 0
    while done < COUNT:
        piece = readings[done : done + rng.choice([1, 1, 1, 1, 2, 30, 400])]
        done += len(piece)
        issued += pipeline.advance(int(piece.time[-1]), {"S": piece})
        if rng.random() < 0.3:
            track = Track.load(pipeline.tracks["S"].dump())
            track.series.thin()
            pipeline = Pipeline(LOGIC, pipeline.alarm, {"S": track})
            pipeline.advance(pipeline.alarm.judged, {})
            issued += pipeline.rejudge()
        assert summary(pipeline.movement["S"], -1) == summary(whole, done - 1)
    assert [(v.time, v.level) for v in issued] == [(v.time, v.level) for v in expected]


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([SECOND, MINUTE, HOUR]))
def test_movement_aside_sounds_the_siren_as_a_third_of_it_would_along_the_azimuth(seed, every):
    rng = np.random.default_rng(seed)
    along = eventful(rng, every)
    along = replace(along, value=(along.value * 8).round() / 8)  # so that 3 × and ÷ 3 are exact
    sinking = replace(along, value=0 * along.value, aside=3 * along.value)
    expected = Pipeline(LOGIC).advance(int(along.time[-1]), {"S": along})

    pipeline, issued, done = Pipeline(LOGIC), [], 0
    while done < COUNT:
        piece = sinking[done : done + rng.choice([1, 2, 30, 400])]
        done += len(piece)
        issued += pipeline.advance(int(piece.time[-1]), {"S": piece})
        pipeline.tracks["S"] = Track.load(pipeline.tracks["S"].dump())

    def warnings(verdicts):
        raised = [(v.time, v.level if v.level in ("orange", "red") else "") for v in verdicts]
        return [next(same) for _, same in groupby(raised, key=itemgetter(1))]

    assert warnings(issued) == warnings(expected)
