"""The live station, one that is restarted or killed on the way, and `replay` all agree."""

import json
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.records import load_records
from agent.site_file import load_setup
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister
from rules.features import Feature
from rules.pipeline import replay
from rules.times import MINUTE, iso
from rules.track import Track
from tests.rig import HandClock, Rig, stored_events, write_site

STEP, STEPS = 10 * MINUTE, 200
SITE = """
sensors:
  R: {{kind: rain, port: "{0}", address: 1, register: 0, scale: 0.2, every: 10m}}
  X: {{kind: displacement, port: "{0}", address: 1, register: 1, type: f32, every: 10m}}
rules:
  - {{name: downpour, level: yellow, when: [R.rain_3h >= 20]}}
  - {{name: wet and moving, level: orange, when: [R.rain_12h > 40, X.velocity_3h > 30]}}
"""
FEATURES = ["R.rain_3h", "R.rain_24h", "R.rain_7d", "X.velocity_3h", "X.velocity_24h"]


def simulated_storm(seed):
    """Showers on a counter that wraps and is misread, and a slope that moves in fits."""
    random = np.random.default_rng(seed)
    tips = 65_400 + (random.poisson(9, STEPS) * np.repeat(random.random(10) < 0.5, 20)).cumsum()
    tips[random.integers(0, STEPS, 2)] = 0
    speed = np.repeat(random.choice([0, 0, 0.3, 1.0], 5), 40)
    moved = speed.cumsum() + random.normal(0, 0.2, STEPS) + 80 * (random.random(STEPS) < 0.03)
    gap = random.integers(0, STEPS)
    moved[gap : gap + 12] = np.nan
    return tips * 1.0, moved


def live(folder, storm, stops):
    """`stops` says at which steps the station stops, and whether it is killed."""
    clock = HandClock()
    registers = [Register(1, 0), Register(1, 1, type="f32")]
    unit = [
        SimulatedRegister(register, lambda record=record: record[clock.elapsed // STEP])
        for register, record in zip(registers, storm, strict=True)
    ]
    seen = []
    with SimulatedBus({1: unit}, tcp=True) as bus:
        rig = Rig(write_site(folder, SITE.format(bus.port)), clock)
        for end in [*sorted(stops), STEPS]:
            clock.elapsed = len(seen) * STEP
            with rig:
                while len(seen) < end:
                    clock.elapsed = len(seen) * STEP
                    rig.settle()
                    seen.append(rig.daemon.ask(features_now))
                if stops.get(end):
                    rig.daemon.station.stop = lambda: None  # so there is no last checkpoint
    return rig.site, np.array(seen)


def features_now(station):
    values = station.pipeline.values(np.array([station.now]))
    return [
        station.now,
        *(column[0] for name in FEATURES for column in values(Feature.parse(name))),
    ]


def changes(site):
    alarms = stored_events(site, "alarm")
    return [(a["time"], a["level"]) for a in alarms if a["level"] != a["previous"]]


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.dictionaries(st.integers(1, STEPS - 1), st.booleans(), min_size=3))
def test_restarts_and_replay_change_no_feature_and_no_level(seed, stops):
    storm = simulated_storm(seed)
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        steady, seen = live(Path(one), storm, {})
        restarted, seen_with_restarts = live(Path(other), storm, stops)
        np.testing.assert_array_equal(seen_with_restarts, seen)
        assert changes(restarted) == changes(steady)

        setup = load_setup(restarted)
        records = load_records(setup)
        replayed = replay(setup.logic, records.readings, records.outages)
        assert [(iso(verdict.time), verdict.level) for verdict in replayed] == changes(steady)
        columns = []
        for feature in map(Feature.parse, FEATURES):
            track = Track.of(setup.site.kinds[feature.sensor], records.readings[feature.sensor])
            columns += feature.compute(track.series, seen[:, 0].astype(np.int64))
        np.testing.assert_array_equal(np.transpose(columns), seen[:, 1:])


def test_the_replay_command_gives_what_the_station_issued(tmp_path, cli):
    site, _ = live(tmp_path, simulated_storm(1), {50: True})
    lines = map(json.loads, cli("replay", site, "--json")[1].splitlines())
    assert [(line["time"], line["level"]) for line in lines] == changes(site)
    assert {"green", "yellow", "orange"} <= {level for _, level in changes(site)}
